//! `cryptmark pick`

use bench::pick::{self, Wishes};
use results::analysis::advice::{
    AdviceOptions, SectorChoice, parse_unlock_memory, parse_unlock_time,
};
use std::path::PathBuf;
use system::error::{Exit, Result};
use system::macros::words;
use system::ui;
use system::units::{Bytes, Time};
use volume::live::installed_grub;

words! { PickFormat, "format" { Table = "table", Json = "json" } }

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The device that will be formatted, for its sector size; it is not changed
    device: Option<PathBuf>,
    /// Keep to what GRUB can unlock, for a volume that will hold /boot
    #[arg(long)]
    grub: bool,
    /// Memory of the machine that will unlock the volume, like 512m [default: this one's]
    #[arg(long, value_name = "SIZE", value_parser = parse_unlock_memory)]
    unlock_memory: Option<Bytes>,
    /// How long unlocking may take [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = parse_unlock_time)]
    unlock_time: Option<Time>,
    /// table prints the options on one line, and the reasons on stderr
    #[arg(long, default_value = "table", ignore_case = true)]
    format: PickFormat,
}

pub fn main(args: Args) -> Result<Exit> {
    let wishes = Wishes {
        sectors: args
            .device
            .as_deref()
            .map_or(Ok(SectorChoice::Unknown), pick::sectors_for)?,
        grub: args.grub.then(|| installed_grub(std::path::Path::new("/"))),
        may_trim: args.device.as_deref().is_none_or(pick::may_trim),
        options: AdviceOptions {
            unlock_memory: args.unlock_memory,
            unlock_time: args.unlock_time,
            disk_speed: None,
        },
    };
    let picked = pick::pick(wishes)?;

    ui::print(match args.format {
        PickFormat::Json => format!("{:#}\n", report::pick::json(&picked)),
        PickFormat::Table => {
            report::pick::reasons(&picked).iter().for_each(ui::say);
            picked.arguments.join(" ") + "\n"
        }
    })?;
    Ok(Exit::Done)
}

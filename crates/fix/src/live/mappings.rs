//! What has to follow a change above and beside the volume's mapping.

use super::terminal::done;
use system::dm::{self, TableLine};
use system::error::Result;
use system::host::tool::{self, command};
use system::text::list;
use system::ui;
use system::units::Bytes;
use volume::Volume;
use zeroize::Zeroizing;

const CAN_TRIM: [&str; 6] = ["ext4", "xfs", "btrfs", "f2fs", "vfat", "bcachefs"];

/// A table as dmsetup reads it. It may hold keys, so it goes through a pipe.
pub fn text_of(lines: &[TableLine]) -> Zeroizing<String> {
    let mut table = Zeroizing::new(String::with_capacity(
        lines.iter().map(|line| line.parameters.len() + 80).sum(),
    ));
    let mut start = 0;
    for line in lines {
        table.push_str(&format!("{start} {} {} ", line.size.sectors(), line.kind));
        table.push_str(&line.parameters);
        table.push('\n');
        start += line.size.sectors();
    }
    table
}

/// dmsetup keeps udev in step, which a user's mapping needs.
pub fn load(name: &str, lines: &[TableLine], resume_options: &[&str]) -> Result<()> {
    let mut reload = command!["dmsetup", "reload"];
    if dm::find(name).is_some_and(|mapping| mapping.dev.is_read_only()) {
        reload.push("--readonly".into());
    }
    tool::run_with_input(
        &[reload, command!["--", name]].concat(),
        text_of(lines).as_bytes(),
    )?;

    let mut resume = command!["dmsetup", "resume"];
    resume.extend(resume_options.iter().map(ToString::to_string));
    tool::run(&[resume, command!["--", name]].concat()).map(drop)
}

/// `lvchange --refresh` skips a table that has not changed. Loading it again works while it is mounted,
/// and without freezing the filesystem, which may hold this very program.
pub fn reload_above(volume: &Volume) -> Result<()> {
    let Some(above) = volume.mapping.as_ref().map(|mapping| &mapping.above) else {
        return Ok(());
    };
    for name in &above.linear_volumes {
        load(name, &dm::table(name)?, &["--nolockfs"])?;
    }
    if above.devices.len() > above.linear_volumes.len() {
        ui::say("Some devices on top of the volume take up the change only at the next boot.");
    }
    if !above.linear_volumes.is_empty() {
        done("The logical volumes have taken up the change");
    }
    Ok(())
}

/// A filesystem that cannot be trimmed yet is no reason to take the fix back.
pub fn trim(volume: &Volume) {
    let mounts = volume
        .mapping
        .iter()
        .flat_map(|mapping| &mapping.above.mounts);
    let mut seen = Vec::new();
    let mut results = Vec::new();
    for (point, _) in mounts.filter(|(_, kind)| CAN_TRIM.contains(&kind.as_str())) {
        let devices = system::host::mounts::devices_of_folder(point);
        if seen.contains(&devices) {
            continue;
        }
        seen.push(devices);
        match tool::run(&command!["fstrim", "--verbose", point.display()]) {
            Ok(printed) => {
                let bytes = lazy_regex::regex!(r"([0-9]+) bytes\)").captures(&printed);
                let bytes = Bytes(bytes.and_then(|found| found[1].parse().ok()).unwrap_or(0));
                results.push(format!("{bytes} on {}", point.display()));
            }
            Err(error) => ui::warn(error),
        }
    }
    if !results.is_empty() {
        done(&format!("fstrim released {}", list(&results, "and")));
    }
}

pub fn set_timer(is_on: bool) -> Result<()> {
    if is_on {
        tool::run(&command!["systemctl", "enable", "--now", "fstrim.timer"])?;
        done("fstrim.timer sends TRIM every week");
    } else {
        tool::run(&command!["systemctl", "disable", "--now", "fstrim.timer"])?;
        done("fstrim.timer is stopped");
    }
    Ok(())
}

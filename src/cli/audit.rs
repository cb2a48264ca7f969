//! `cryptmark audit`

use super::Print;
use crate::analysis::audit::{self, Finding};
use crate::error::{Error, Exit, Result};
use crate::import::volumes::{self, Volume};
use crate::stack::inspect::{self, Inspection};
use crate::{host, report, text};
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A device, a LUKS image, or text from luksDump, cryptsetup status, dmsetup table, geli list or /proc/crypto; - is stdin [default: every active volume]
    #[arg(value_name = "DEVICE|FILE")]
    source: Option<PathBuf>,
    #[command(flatten)]
    print: Print,
}

fn is_volume(path: &Path) -> bool {
    let Ok(kind) = path.metadata().map(|metadata| metadata.file_type()) else { return false };
    let mut magic = [0; 6];
    let is_image = kind.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"LUKS\xba\xbe";
    is_image || kind.is_block_device() || (kind.is_char_device() && host::tool::is_freebsd())
}

/// The text is never quoted back: it may hold a key.
fn pasted(path: &Path) -> Result<(Vec<Volume>, Vec<Finding>, Vec<String>)> {
    let text = text::read(path)?;
    let (volumes, implementations) = (volumes::parse(&text), volumes::implementations(&text));
    if volumes.is_empty() && implementations.is_empty() {
        return Err(Error::usage(format!("{} describes no encrypted volume", path.display()))
            .help("give the output of cryptsetup luksDump or status, dmsetup table, geli list, or /proc/crypto"));
    }
    if volumes.len() > volumes::MOST {
        return Err(Error::usage(format!("{} describes more than {} volumes", path.display(), volumes::MOST))
            .help("audit it in parts"));
    }
    let (winners, mut findings) = audit::drivers(&implementations);
    findings.extend(volumes.iter().flat_map(|volume| audit::volume(volume, None)));
    let mut remarks: Vec<String> = winners
        .iter()
        .map(|one| format!("{} would run on {} (priority {}).", one.name, one.driver, one.priority))
        .collect();
    remarks.extend(
        (winners.is_empty() && volumes.is_empty()).then(|| "The text lists no driver of xts(aes) or cbc(aes).".into()),
    );
    Ok((volumes, findings, remarks))
}

pub fn main(args: Args) -> Result<Exit> {
    let (volumes, mut findings, remarks) = match args.source.as_deref() {
        Some(path) if !is_volume(path) => pasted(path)?,
        device => {
            let Inspection { volumes, mut gaps } = inspect::volumes(device)?;
            let has_aes = host::describe().has_aes();
            let findings = volumes.iter().flat_map(|volume| audit::volume(volume, has_aes)).collect();
            gaps.extend(volumes.is_empty().then(|| "There is no active encrypted volume.".into()));
            (volumes, findings, gaps)
        }
    };
    findings.sort_by_key(|finding| finding.severity);
    args.print.page(&report::audit::page(&volumes, &findings, remarks))
}

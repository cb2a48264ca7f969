//! The sector size for a device that is about to be formatted. The device is never written to.

use results::analysis::advice::SectorChoice;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use system::error::{Context, Error, Result};
use system::host;
use system::host::block::Dev;
use volume::SectorRisk;
use volume::suits::LARGE_SECTOR;

fn choose(physical_sector: Option<u32>, is_aligned: bool) -> SectorChoice {
    match SectorRisk::of(LARGE_SECTOR, physical_sector) {
        SectorRisk::Torn => SectorChoice::SmallDisk,
        _ if !is_aligned => SectorChoice::Unaligned,
        SectorRisk::None => SectorChoice::Large,
        SectorRisk::Unknown => SectorChoice::Unknown,
    }
}

/// For a block device, or for an image file, which goes by the disk that it lies on.
pub fn sectors_for(path: &Path) -> Result<SectorChoice> {
    let metadata = path
        .metadata()
        .or_usage(format!("cannot find {}", path.display()))?;
    let is_whole = |bytes: u64| bytes.is_multiple_of(LARGE_SECTOR.into());
    if metadata.is_file() {
        return Ok(choose(
            host::disk::of_folder(path).0.physical_sector,
            is_whole(metadata.len()),
        ));
    }
    if !metadata.file_type().is_block_device() {
        return Err(Error::usage(format!(
            "{} is not a block device or an image file",
            path.display()
        ))
        .help("name the device that will be formatted, or none"));
    }

    let in_sysfs = Dev::of_node(path).and_then(|dev| {
        let starts_whole = dev
            .attribute("alignment_offset")
            .is_none_or(|offset| offset == "0");
        Some((
            dev.queue("physical_block_size")? as u32,
            starts_whole && is_whole(dev.size()?.0),
        ))
    });
    let probed =
        in_sysfs.or_else(|| ask_device(path).map(|(physical, size)| (physical, is_whole(size))));
    Ok(
        probed.map_or(SectorChoice::Unknown, |(physical, is_aligned)| {
            choose(Some(physical), is_aligned)
        }),
    )
}

pub fn may_trim(path: &Path) -> bool {
    Dev::of_node(path).and_then(|dev| dev.queue("discard_max_bytes")) != Some(0)
}

/// The physical sector size and the size, for a chroot without /sys.
#[cfg(target_os = "linux")]
fn ask_device(path: &Path) -> Option<(u32, u64)> {
    use std::io::{Seek, SeekFrom};
    let mut device = std::fs::File::open(path).ok()?;
    Some((
        rustix::fs::ioctl_blkpbszget(&device).ok()?,
        device.seek(SeekFrom::End(0)).ok()?,
    ))
}

#[cfg(not(target_os = "linux"))]
fn ask_device(_: &Path) -> Option<(u32, u64)> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_sectors_need_a_disk_that_has_them_and_a_size_that_fits() {
        let size = |physical, is_aligned| choose(physical, is_aligned).size();
        assert_eq!(
            [Some(4096), Some(512), None].map(|physical| size(physical, true)),
            [Some(4096), Some(512), None]
        );
        assert_eq!(
            [Some(4096), None].map(|physical| size(physical, false)),
            [Some(512); 2]
        );
    }
}

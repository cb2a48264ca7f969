//! Facts about block devices, and which of them hold a folder.

use crate::model::BackingDevice;
use std::path::{Path, PathBuf};
use system::host::block::Dev;

/// The path by which people know a device.
pub fn device_path(dev: Dev) -> String {
    match dev.dm_name() {
        Some(name) => format!("/dev/mapper/{name}"),
        None => dev.node().display().to_string(),
    }
}

pub fn backing(dev: Dev) -> BackingDevice {
    BackingDevice {
        path: Some(device_path(dev)),
        below: dev
            .with_all_below()
            .into_iter()
            .skip(1)
            .map(device_path)
            .collect(),
        size: dev.size(),
        physical_sector: dev
            .queue("physical_block_size")
            .and_then(|size| size.try_into().ok()),
        starts_mid_sector: dev
            .attribute("alignment_offset")
            .is_some_and(|bytes| bytes != "0"),
        stripe: dev.geometry().map(|geometry| geometry.stripe),
    }
}

/// The path of a device as crypttab writes it.
pub fn resolve(written: &str) -> PathBuf {
    if let Some((tag, value)) = written.split_once('=')
        && !written.starts_with('/')
    {
        let value = value.trim_matches('"');
        return format!("/dev/disk/by-{}/{value}", tag.to_lowercase()).into();
    }
    written.into()
}

/// Reading a suspended mapping would wait until it is resumed.
pub fn is_suspended(dev: Dev) -> bool {
    dev.with_all_below().into_iter().any(Dev::is_suspended)
}

/// The device that `path` is, or the loop device that an image file is attached to.
pub fn device_at(path: &Path) -> Option<Dev> {
    Dev::of_node(path).or_else(|| {
        let file = path.canonicalize().ok().filter(|path| path.is_file())?;
        let mut loops = Dev::all().into_iter().filter(|dev| *dev == dev.whole());
        loops.find(|dev| dev.backing_file().as_ref() == Some(&file))
    })
}

//! Facts about block devices, and which of them hold a folder.

use crate::host::block::Dev;
use crate::host::{entries, tool};
use crate::volume::model::BackingDevice;
use lazy_regex::regex;
use std::path::{Path, PathBuf};

/// The path by which people know a device.
pub fn device_path(dev: Dev) -> String {
    match dev.attribute("dm/name") {
        Some(name) => format!("/dev/mapper/{name}"),
        None => tool::dev(&dev.name()).display().to_string(),
    }
}

pub fn backing(dev: Dev) -> BackingDevice {
    BackingDevice {
        path: Some(device_path(dev)),
        stable_path: stable_path(dev),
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

/// The kernel may number disks differently at the next boot, but udev's links and mappings' names stay.
fn stable_path(dev: Dev) -> Option<String> {
    let links =
        ["by-uuid", "by-partuuid", "by-id"].map(|kind| entries(format!("/dev/disk/{kind}")));
    let mapping = dev
        .attribute("dm/name")
        .map(|name| PathBuf::from(format!("/dev/mapper/{name}")));
    let mut paths = links.into_iter().flatten().chain(mapping);
    paths
        .find(|path| Dev::of_node(path) == Some(dev))?
        .to_str()
        .map(String::from)
}

/// The path of a device as crypttab writes it.
pub fn resolve(written: &str) -> PathBuf {
    match written
        .split_once('=')
        .filter(|_| !written.starts_with('/'))
    {
        Some((tag, value)) => format!(
            "/dev/disk/by-{}/{}",
            tag.to_lowercase(),
            value.trim_matches('"')
        )
        .into(),
        None => written.into(),
    }
}

pub fn dm_uuid(dev: Dev) -> String {
    dev.attribute("dm/uuid").unwrap_or_default()
}

/// Whether a device is a mapping that is not plainly something else.
pub fn may_encrypt(dev: Dev) -> bool {
    dev.attribute("dm/name").is_some()
        && !regex!("^(?:LVM|mpath|part[0-9]+)-").is_match(&dm_uuid(dev))
}

/// Reading a suspended mapping would wait until it is resumed.
pub fn is_suspended(dev: Dev) -> bool {
    let is_suspended = |dev: &Dev| dev.attribute("dm/suspended").as_deref() == Some("1");
    dev.with_all_below().iter().any(is_suspended)
}

/// The device that `path` is, or the loop device that an image file is attached to.
pub fn device_at(path: &Path) -> Option<Dev> {
    Dev::of_node(path).or_else(|| {
        let file = path.canonicalize().ok().filter(|path| path.is_file())?;
        let is_on_it = |dev: &Dev| {
            dev.attribute("loop/backing_file")
                .is_some_and(|one| file == Path::new(&one))
        };
        Dev::all().into_iter().find(is_on_it)
    })
}

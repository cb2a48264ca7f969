//! Finds the encryption under a folder or a device, through LVM, md, partitions, loops and pools.

use super::above::with_all_above;
use super::devices::device_path;
use super::{files, freebsd, mapping, superblock};
use crate::{Filesystem, Storage};
use indexmap::{IndexMap, IndexSet};
use std::collections::HashSet;
use std::path::Path;
use system::dm;
use system::error::Result;
use system::host::block::{Dev, Kind};
use system::host::freebsd::Tracer;
use system::host::mounts::{self, Mount};
use system::host::tool::is_freebsd;
use system::host::zfs::Dataset;

#[derive(Default)]
pub struct Below {
    /// The mappings that encrypt, from the top down.
    pub mappings: IndexSet<Dev>,
    /// The encrypted datasets and folders that hold a zvol or a loop device's file.
    others: IndexSet<String>,
    /// Disks and partitions that were reached without passing any encryption.
    plain: IndexSet<Dev>,
    /// Devices, each with whether encryption lay above it on the way there.
    visited: HashSet<(Dev, bool)>,
}

/// Asking the kernel needs root, which a folder on plain LVM should not.
fn encrypts(dev: Dev) -> bool {
    if dev.kind() != Kind::OtherMapping {
        return dev.kind() == Kind::Crypt && !mapping::is_helper(dev);
    }
    // One that cannot be read is taken for a volume, and reading that then says what is needed.
    let table = dm::table(&dev.dm_name().unwrap_or_default());
    table.map_or(true, |lines| {
        lines.iter().any(|line| line.kind.ends_with("crypt"))
    })
}

impl Below {
    pub fn devices(devices: impl IntoIterator<Item = Dev>) -> Self {
        let mut below = Self::default();
        for dev in devices {
            below.descend(dev, false);
        }
        below
    }

    fn descend_from(&mut self, path: &Path) {
        if let Some(dev) = Dev::of_node(path) {
            return self.descend(dev, false);
        }
        if let Some(name) = files::name_of_encryption(path) {
            self.others.insert(name);
            return;
        }
        for dev in all_devices_of_folder(path) {
            self.descend(dev, false);
        }
    }

    fn descend(&mut self, dev: Dev, is_covered: bool) {
        if !self.visited.insert((dev, is_covered)) {
            return;
        }
        if encrypts(dev) {
            self.mappings.insert(dev);
        }
        let is_covered = is_covered || self.mappings.contains(&dev);
        let members = dev.members();
        for member in &members {
            self.descend(*member, is_covered);
        }
        // A volume in an image file is not also that of the folder that holds the image.
        if is_covered || !members.is_empty() || dev.kind() == Kind::Memory {
            return;
        }

        match (dev.backing_file(), files::encrypted_zvol(dev)) {
            (Some(file), _) if has_storage(&file) => self.descend_from(&file),
            (_, Some(dataset)) => _ = self.others.insert(dataset),
            (_, None) => _ = self.plain.insert(dev),
        }
    }

    pub fn storage(&self) -> Storage {
        let names = self.mappings.iter().filter_map(|dev| dev.dm_name());
        Storage {
            volumes: names.chain(self.others.iter().cloned()).collect(),
            plain: self.plain.iter().copied().map(device_path).collect(),
        }
    }
}

/// What lies under a device, or under the filesystem that holds a file or folder. Empty if that is not known.
pub fn storage_of_path(path: &Path) -> Storage {
    if is_freebsd() {
        return freebsd::storage(Tracer::default().path(path).unwrap_or_default());
    }
    let mut below = Below::default();
    below.descend_from(path);
    below.storage()
}

pub fn storage_of_pool(dataset: &Dataset) -> Storage {
    if is_freebsd() {
        return freebsd::storage(Tracer::default().pool(dataset.pool()).unwrap_or_default());
    }
    Below::devices(dataset.devices()).storage()
}

fn has_storage(file: &Path) -> bool {
    Dev::of_node(file).is_some() || !mounts::devices_of_folder(file).is_empty()
}

/// The nearest mappings that are stored on `dev` and encrypt.
pub fn mappings_on(dev: Dev) -> Vec<Dev> {
    if encrypts(dev) {
        return vec![dev];
    }
    [dev.partitions(), dev.holders()]
        .concat()
        .into_iter()
        .flat_map(mappings_on)
        .collect()
}

pub fn all_devices_of_folder(path: &Path) -> Vec<Dev> {
    mounts::holding(path).iter().flat_map(all_devices).collect()
}

/// A filesystem's devices, with any that holds only its journal or its log.
fn all_devices(mount: &Mount) -> Vec<Dev> {
    let mut devices = mounts::devices_of_mount(mount);
    for option in &mount.options {
        let path = option
            .strip_prefix("logdev=")
            .or(option.strip_prefix("rtdev="));
        devices.extend(path.and_then(|path| Dev::of_node(Path::new(path))));
    }
    if mount.filesystem.starts_with("ext") {
        devices.extend(
            mount
                .block_device()
                .into_iter()
                .flat_map(superblock::companions),
        );
    }
    devices
}

/// The unencrypted disks that share something with one of the mappings: an array, a logical volume or a
/// filesystem, whether that is mounted or not.
pub fn plain_beside(mappings: &[Dev]) -> Vec<String> {
    if mappings.is_empty() {
        return Vec::new();
    }
    // Finding a filesystem's devices reads superblocks or runs zpool, so it is done once for all mappings.
    let filesystems = by_filesystem();
    let mounted: Vec<(&Mount, Vec<Dev>)> = filesystems
        .values()
        .map(|mounts| (&mounts[0], all_devices(&mounts[0])))
        .collect();

    let mut plain = Vec::new();
    for mapping in mappings {
        let stack = with_all_above(*mapping);
        let mut tops: Vec<Dev> = stack
            .iter()
            .copied()
            .filter(|dev| dev.holders().is_empty())
            .collect();
        tops.extend(tops.clone().into_iter().flat_map(superblock::companions));
        for (mount, devices) in &mounted {
            if devices.iter().any(|dev| stack.contains(dev))
                && files::name_of_encryption(&mount.point).is_none()
            {
                tops.extend(devices);
            }
        }
        plain.extend(Below::devices(tops).storage().plain);
    }
    plain
}

/// The mounts that can be reached, with bind mounts and subvolumes beside the first of their filesystem.
fn by_filesystem() -> IndexMap<Dev, Vec<Mount>> {
    let latest: IndexMap<_, Mount> = mounts::here()
        .into_iter()
        .map(|mount| (mount.point.clone(), mount))
        .collect();
    let mut all: IndexMap<Dev, Vec<Mount>> = IndexMap::new();
    for mount in latest
        .into_values()
        .filter(|mount| mount.block_device().is_some() || files::may_encrypt(mount))
    {
        all.entry(mount.device).or_default().push(mount);
    }
    all
}

/// Every filesystem that lies on a block device, or encrypts by itself.
pub fn filesystems() -> Result<Vec<Filesystem>> {
    if is_freebsd() {
        return freebsd::filesystems();
    }
    Ok(by_filesystem().into_values().map(filesystem).collect())
}

fn filesystem(mounts: Vec<Mount>) -> Filesystem {
    let first = &mounts[0];
    let mut points: Vec<_> = mounts.iter().map(|mount| mount.point.clone()).collect();
    points.sort_by_key(|point| point.as_os_str().len());
    Filesystem {
        storage: storage_of_path(&points[0]),
        kind: first.filesystem.clone(),
        is_writable: first.options.iter().any(|option| option == "rw"),
        points,
    }
}

pub fn swaps() -> Result<Vec<Filesystem>> {
    if is_freebsd() {
        return freebsd::swaps();
    }
    let areas = mounts::swaps().into_iter();
    Ok(areas
        .map(|path| Filesystem::swap(storage_of_path(&path), path))
        .collect())
}

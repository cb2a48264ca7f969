//! What is built on an open volume, and what is mounted from it.

use super::devices::{device_path, is_suspended};
use super::lvm;
use super::superblock::{self, Signature};
use crate::{Above, Stored};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use system::dm;
use system::host::block::{Dev, Kind};
use system::host::mounts;
use system::host::mounts::{devices_of_folder, devices_of_mount};

/// `with_contents` also reads the superblocks, to tell whether larger sectors would do.
pub fn survey(dev: Dev, with_contents: bool) -> Above {
    let stack = with_all_above(dev);
    let is_on_it = |devices: Vec<Dev>| devices.iter().any(|dev| stack.contains(dev));

    // A pool's many datasets have the same devices, and asking for those runs a program.
    let mut by_source: HashMap<PathBuf, bool> = HashMap::new();
    let mut mounted: Vec<(PathBuf, String)> = Vec::new();
    for mount in mounts::here() {
        let is_here = match mount.source.iter().next() {
            Some(pool) if mount.filesystem == "zfs" => *by_source
                .entry(pool.into())
                .or_insert_with(|| is_on_it(devices_of_mount(&mount))),
            _ => is_on_it(devices_of_mount(&mount)),
        };
        if is_here {
            mounted.push((mount.point, mount.filesystem));
        }
    }

    if is_on_it(
        mounts::swaps()
            .iter()
            .filter_map(|path| Dev::of_node(path))
            .collect(),
    ) {
        mounted.push(("[SWAP]".into(), "swap".into()));
    }

    Above {
        devices: stack[1..].iter().copied().map(device_path).collect(),
        mounts: mounted,
        linear_volumes: stack[1..]
            .iter()
            .filter_map(|dev| linear_volume(*dev))
            .collect(),
        contents: with_contents.then(|| contents(dev)),
    }
}

pub fn holds_folder(stack: &[Dev], folder: &Path) -> bool {
    devices_of_folder(folder)
        .iter()
        .any(|dev| stack.contains(dev))
}

/// The name of its mapping, if it is a logical volume that only maps ranges of other devices.
fn linear_volume(dev: Dev) -> Option<String> {
    let name = dev
        .dm_name()
        .filter(|_| dev.kind() == Kind::LogicalVolume)?;
    let table = dm::table(&name).ok()?;
    table
        .iter()
        .all(|line| line.kind == "linear")
        .then_some(name)
}

/// A device, and everything that is built on it, lowest first.
pub fn with_all_above(dev: Dev) -> Vec<Dev> {
    let mut stack = vec![dev];
    let mut next = 0;
    while let Some(&lower) = stack.get(next) {
        for upper in [lower.partitions(), lower.holders()].concat() {
            if !stack.contains(&upper) {
                stack.push(upper);
            }
        }
        next += 1;
    }
    stack
}

fn contents(dev: Dev) -> Vec<Stored> {
    if is_suspended(dev) {
        return vec![Stored::Unknown];
    }

    match superblock::probe(dev) {
        Signature::PhysicalVolume if lvm::is_all_in_view(dev) => {
            dev.holders().into_iter().flat_map(contents).collect()
        }
        Signature::PhysicalVolume => vec![Stored::UnseenLvm],
        Signature::PartitionTable => vec![Stored::PartitionTable],
        // With something else built on the device, a superblock is a leftover or a member's.
        Signature::Filesystem { unit } if dev.holders().is_empty() => {
            vec![Stored::Filesystem { unit }]
        }
        Signature::Filesystem { .. } | Signature::Unknown => vec![Stored::Unknown],
    }
}

//! The layers under and over an open volume, and how far discards get through them.

use super::above::with_all_above;
use crate::VolumeFormat;
use crate::{Discards, Issuer, LayerKind, StackLayer, Volume};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use system::host::block::{Dev, Kind};
use system::host::mounts;
use system::text::list;

fn layer(dev: Dev) -> StackLayer {
    let kind = match dev.kind() {
        Kind::Array => LayerKind::Raid,
        Kind::LogicalVolume => LayerKind::Lvm,
        Kind::Crypt => LayerKind::Crypt,
        Kind::Integrity => LayerKind::Integrity,
        Kind::Passthrough
        | Kind::OtherMapping
        | Kind::Loop
        | Kind::Memory
        | Kind::Zvol
        | Kind::Disk => LayerKind::Other,
    };
    StackLayer {
        name: dev.dm_name().unwrap_or_else(|| dev.name()),
        kind,
    }
}

/// The granularity can be set without support, so only the largest request tells.
fn accepts(dev: Dev) -> bool {
    dev.queue("discard_max_bytes")
        .is_some_and(|bytes| bytes > 0)
}

/// `allows` says whether the mapping's own table lets discards through.
pub fn discards(mapping: Dev, allows: bool) -> Discards {
    let mut below = mapping.with_all_below();
    below.reverse();
    let above = with_all_above(mapping);
    let disk_accepts = mapping.leaves().into_iter().any(accepts);

    let mut dropped_by = Vec::new();
    for &dev in below
        .iter()
        .chain(&above[1..])
        .unique()
        .filter(|_| disk_accepts)
    {
        let drops = !accepts(dev) && dev.members().into_iter().any(accepts);
        // The mapping is named even where a lower layer drops them as well.
        if dev == mapping && (drops || !allows) {
            dropped_by.push(StackLayer {
                kind: LayerKind::Crypt,
                ..layer(dev)
            });
        } else if drops {
            dropped_by.push(layer(dev));
        }
    }
    Discards {
        disk_accepts,
        dropped_by,
        issuer: Some(issuer(&above)),
    }
}

fn issuer(stack: &[Dev]) -> Issuer {
    let exists = |folders: &[&str], name: &str| {
        folders
            .iter()
            .any(|folder| Path::new(folder).join(name).exists())
    };
    let units = [
        "/etc/systemd/system",
        "/usr/lib/systemd/system",
        "/lib/systemd/system",
    ];
    let has_option = mounts::here().iter().any(|mount| {
        mount.block_device().is_some_and(|dev| stack.contains(&dev))
            && mount
                .options
                .iter()
                .any(|option| option.starts_with("discard"))
    });

    if exists(&units, "timers.target.wants/fstrim.timer") {
        Issuer::Timer
    } else if exists(
        &["/etc/cron.weekly", "/etc/cron.daily", "/etc/cron.d"],
        "fstrim",
    ) {
        Issuer::Cron
    } else if has_option {
        Issuer::MountOption
    } else {
        Issuer::Nothing {
            has_timer_unit: exists(&units, "fstrim.timer")
                && Path::new("/run/systemd/system").exists(),
        }
    }
}

/// The stack from the top down, with no name that its owner chose.
pub fn describe(volume: &Volume, mapping: Dev, mounts: &[(PathBuf, String)]) -> Vec<String> {
    let filesystems = mounts.iter().map(|(_, kind)| kind).unique();
    let disks = mapping.leaves().into_iter().map(|dev| dev.whole().name());
    let below = mapping.with_all_below().into_iter().skip(1);
    let format = volume.format.map_or("dm-crypt", VolumeFormat::word);

    let mut layers = vec![list(filesystems, "and")];
    layers.extend(
        with_all_above(mapping)
            .into_iter()
            .skip(1)
            .rev()
            .filter_map(stacked_kind),
    );
    layers.push(format.into());
    layers.extend(below.filter_map(stacked_kind));
    layers.push(list(disks, "and"));
    layers.retain(|layer| !layer.is_empty());
    layers.dedup();
    layers
}

/// Such as `LVM` or `RAID1`. `None` for a device that lies on no other.
fn stacked_kind(dev: Dev) -> Option<String> {
    dev.members().first()?;
    let level = dev.whole().attribute("md/level");
    Some(level.map_or(layer(dev).kind.to_string(), |level| level.to_uppercase()))
}

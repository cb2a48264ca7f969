//! Describes the disk under a folder or behind a device.

use super::block::{Dev, Kind};
use super::tool::is_freebsd;
use super::{encrypted, freebsd, mounts};
use crate::facts::{Disk, Medium};
use itertools::Itertools;
use std::path::Path;

pub fn of_devices(devices: &[Dev]) -> Disk {
    let leaves: Vec<Dev> = devices.iter().flat_map(|dev| dev.leaves()).collect();
    let medium = if leaves.iter().all(|leaf| leaf.kind() == Kind::Memory) {
        Medium::Ram
    } else if leaves.iter().all(|leaf| leaf.is_on_network()) {
        Medium::Network
    } else {
        Medium::Disk
    };
    let model = |leaf: &Dev| {
        leaf.whole()
            .attribute("device/model")
            .or_else(|| leaf.whole().attribute("device/name"))
    };
    let single = devices.first().filter(|_| devices.len() == 1);
    Disk {
        name: Some(devices.iter().map(|dev| dev.name()).join(", ")),
        model: leaves.iter().find_map(model),
        medium: Some(medium),
        size: single.and_then(|dev| dev.size()),
        physical_sector: devices
            .iter()
            .filter_map(|dev| dev.queue("physical_block_size"))
            .max()
            .map(|size| size as u32),
        geometry: single.and_then(|dev| dev.geometry()),
        encrypted: devices.iter().copied().any(encrypted::under),
        opal: leaves.iter().copied().any(super::hardware::has_opal),
        inline_encryption: leaves
            .iter()
            .copied()
            .any(super::hardware::has_inline_encryption),
        ..Disk::default()
    }
}

/// The disk under a folder, and its device if it has one.
pub fn of_folder(folder: &Path) -> (Disk, Option<Dev>) {
    let mount = mounts::holding(folder).filter(|_| !is_freebsd());
    let (filesystem, device) = match &mount {
        Some(mount) => (mount.filesystem.clone(), mount.block_device()),
        None => (
            filesystem_without_proc(folder).unwrap_or_else(|| "an unknown filesystem".into()),
            None,
        ),
    };
    let disk = device
        .map(|device| of_devices(&[device]))
        .unwrap_or_default();
    let medium = match filesystem.as_str() {
        "tmpfs" | "ramfs" | "rootfs" | "devtmpfs" => Medium::Ram,
        "overlay" | "aufs" | "unionfs" | "fuse.fuse-overlayfs" => Medium::Overlay,
        "nfs" | "nfs4" | "cifs" | "smb3" | "smbfs" | "9p" | "virtiofs" | "hostfs" | "ceph"
        | "fuse.sshfs" => Medium::Network,
        _ => disk.medium.unwrap_or(Medium::Disk),
    };
    let mut devices = mount.iter().flat_map(mounts::devices_of_mount);
    let on_volume = devices.any(encrypted::under) || (is_freebsd() && is_on_geli(folder));
    let only_files_encrypted = !on_volume && encrypted::by_filesystem(folder, mount.as_ref());
    // The filesystem decides where a scratch file lies, so the device's size and stripes say nothing of it.
    (
        Disk {
            filesystem: Some(filesystem),
            medium: Some(medium),
            size: None,
            geometry: None,
            encrypted: on_volume || only_files_encrypted,
            only_files_encrypted,
            ..disk
        },
        device,
    )
}

fn is_on_geli(folder: &Path) -> bool {
    freebsd::MountedFilesystem::holding(folder)
        .and_then(|filesystem| freebsd::Tracer::default().under(&filesystem))
        .is_ok_and(|layers| layers.has_encryption())
}

/// Whether the ext4 on `device` is mounted with `data=journal`.
pub fn journals_data(device: Dev) -> bool {
    super::read(format!("/proc/fs/ext4/{}/options", device.name()))
        .is_some_and(|options| options.lines().any(|option| option == "data=journal"))
}

fn filesystem_without_proc(folder: &Path) -> Option<String> {
    if is_freebsd() {
        return Some(freebsd::MountedFilesystem::holding(folder).ok()?.kind);
    }
    // An initramfs is one of these two; the numbers are linux/magic.h's.
    let magic = format!("{:x}", rustix::fs::statfs(folder).ok()?.f_type);
    [("1021994", "tmpfs"), ("858458f6", "ramfs")]
        .iter()
        .find(|(known, _)| *known == magic)
        .map(|(_, name)| name.to_string())
}

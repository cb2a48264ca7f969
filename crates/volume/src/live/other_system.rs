//! Whether a volume belongs to another installation, whose boot loader and initramfs cannot be seen.

use super::above::with_all_above;
use super::devices::device_at;
use super::superblock;
use crate::Volume;
use std::path::{Path, PathBuf};
use system::host;
use system::host::block::Dev;
use system::host::mounts::{self, devices_of_mount};

/// Where an installation other than the one at `root` is mounted from it. A snapshot of that one is not.
pub fn mounted_from<'a>(volume: &'a Volume, root: &Path) -> Option<&'a PathBuf> {
    let mounts = volume
        .mapping
        .iter()
        .flat_map(|mapping| &mapping.above.mounts);
    mounts
        .map(|(point, _)| point)
        .find(|point| is_other_root(point, root) || is_other_boot(point, root))
}

fn is_other_root(point: &Path, root: &Path) -> bool {
    let id = |root: &Path| host::read(root.join("etc/machine-id"));
    // btrfs keeps a root in a subvolume.
    let mut folders = [point.into(), point.join("@"), point.join("root")].into_iter();
    folders.any(|folder| {
        folder.join("etc/fstab").exists()
            && folder != root
            && (id(&folder).is_none() || id(&folder) != id(root))
    })
}

fn is_other_boot(point: &Path, root: &Path) -> bool {
    point != root.join("boot")
        && ["grub", "grub2"]
            .iter()
            .any(|name| point.join(name).join("grub.cfg").exists())
}

/// Whether what is out of sight on it could be a system. A disk of its own with one filesystem is
/// taken for data, as an image file is.
pub fn may_hold_one(volume: &Volume) -> bool {
    let path = volume.backing.path.as_deref().map(Path::new);
    let is_laid_out_to_boot = path
        .and_then(Dev::of_node)
        .is_some_and(|dev| dev.with_all_below().into_iter().any(is_on_boot_disk));
    let Some(mapping) = &volume.mapping else {
        return is_laid_out_to_boot;
    };

    let mut in_use: Vec<Dev> = mounts::here()
        .iter()
        .filter(|mount| mount.filesystem != "zfs")
        .flat_map(devices_of_mount)
        .collect();
    in_use.extend(mounts::swaps().iter().filter_map(|path| device_at(path)));
    let stack = with_all_above(mapping.dev);
    let is_unseen = |dev: &&Dev| dev.holders().is_empty() && !in_use.contains(dev);
    let mut unseen = stack.iter().filter(is_unseen);
    unseen.any(|dev| {
        is_laid_out_to_boot || super::is_suspended(*dev) || superblock::may_be_a_system(*dev)
    })
}

/// An installer leaves several partitions, or at least boot code in the first sector.
fn is_on_boot_disk(dev: Dev) -> bool {
    let disk = dev.whole();
    disk != dev && (disk.partitions().len() > 1 || superblock::has_boot_code(disk))
}

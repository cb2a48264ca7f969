//! Where data and keys lie, and what encrypts them there.

use std::path::{Path, PathBuf};

/// The type that a swap area is listed with.
pub const SWAP: &str = "swap";

/// What lies under a filesystem or a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    /// The names of the volumes and datasets that encrypt it.
    pub volumes: Vec<String>,
    /// The disks that it reaches without passing any encryption.
    pub plain: Vec<String>,
}

/// A mounted filesystem, or a swap area.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filesystem {
    /// Its mount points, or the device or file that is swapped to.
    pub points: Vec<PathBuf>,
    /// Such as `ext4`. A paste may not show it.
    pub kind: String,
    pub is_writable: bool,
    pub storage: Storage,
}

pub(crate) fn is_in_any(path: &Path, folders: &[&str]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

impl Filesystem {
    pub fn swap(storage: Storage, path: PathBuf) -> Self {
        Self {
            points: vec![path],
            kind: SWAP.into(),
            is_writable: true,
            storage,
        }
    }

    pub fn is_swap(&self) -> bool {
        self.kind == SWAP
    }

    pub fn name(&self) -> String {
        self.points
            .first()
            .map(|point| point.display().to_string())
            .unwrap_or_default()
    }

    /// Whether it is /boot or an EFI partition, which the firmware and most boot loaders have to read.
    pub(crate) fn is_for_booting(&self) -> bool {
        let points = || self.points.iter();
        let is_efi = self.kind == "vfat" && points().any(|point| point.join("EFI").is_dir());
        // One btrfs can have subvolumes for /boot and for data. Ubuntu and ostree mount /boot a second time.
        let has_boot = points().any(|point| is_in_any(point, &["/boot", "/efi"]));
        let boot_folders = ["/boot", "/efi", "/run/mnt", "/sysroot/boot"];
        is_efi || (has_boot && points().all(|point| is_in_any(point, &boot_folders)))
    }

    /// Of several, the one with the deepest mount point above `path`.
    pub fn holding<'a>(all: &'a [Self], path: &Path) -> Option<&'a Self> {
        let points = all
            .iter()
            .flat_map(|one| one.points.iter().map(move |point| (point, one)));
        let above = points.filter(|(point, _)| path.starts_with(point));
        above
            .max_by_key(|(point, _)| point.as_os_str().len())
            .map(|(_, one)| one)
    }
}

/// Data that is stored without encryption.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unencrypted {
    /// A device that shares a filesystem, an array or a logical volume with encrypted ones.
    Member,
    /// A path that was asked about.
    Path,
    /// A ZFS dataset below an encrypted one.
    Dataset,
    Swap,
    Mount,
}

/// One copy of a volume's key file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyCopy {
    /// The key file, or the initramfs that holds it.
    pub path: PathBuf,
    pub is_initramfs: bool,
    /// Empty for a file in memory, and for one that was not found.
    pub storage: Storage,
    pub is_readable_by_others: bool,
}

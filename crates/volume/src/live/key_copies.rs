//! Finds where a volume's key file can be read: on a disk, and inside the initramfs.

use super::devices::resolve;
use super::loader::Loader;
use super::{below, image};
use crate::{BootEntry, BootSource, KeyCopy, Volume};
use indexmap::IndexSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use system::host::block::Dev;

pub fn find(volume: &mut Volume) {
    let on_system = volume
        .boot_entries()
        .filter(|entry| entry.source != BootSource::Initramfs);
    let files: IndexSet<PathBuf> = on_system
        .filter_map(place_of_key)
        .chain(volume.dataset_key.clone())
        .collect();
    let mut copies: Vec<KeyCopy> = files
        .iter()
        .filter_map(|path| copy_at(path, false))
        .collect();
    copies.extend(image_with_key(volume).and_then(|path| copy_at(&path, true)));
    volume.key_copies = copies;
}

/// The key file, or the device that holds it where the entry names one, before or after a colon.
fn place_of_key(entry: &BootEntry) -> Option<PathBuf> {
    if let Some(file) = entry.key_file() {
        return Some(file.path);
    }
    let key = entry.key.as_ref().filter(|key| key.contains(':'))?;
    key.split(':')
        .map(resolve)
        .find(|path| Dev::of_node(path).is_some())
}

fn copy_at(path: &Path, is_initramfs: bool) -> Option<KeyCopy> {
    let real = path.canonicalize().ok()?;
    Some(KeyCopy {
        path: path.into(),
        is_initramfs,
        storage: below::storage_of_path(&real),
        is_readable_by_others: real.is_file() && others_can_read(&real),
    })
}

/// `bit` is the permission as it stands for everyone. A group other than root's counts as other users.
fn others_may(metadata: &Metadata, bit: u32) -> bool {
    metadata.mode() & bit != 0 || (metadata.gid() != 0 && metadata.mode() & (bit << 3) != 0)
}

fn others_can_read(file: &Path) -> bool {
    let allows = |path: &Path, bit| {
        path.metadata()
            .is_ok_and(|metadata| others_may(&metadata, bit))
    };
    allows(file, 0o4) && file.ancestors().skip(1).all(|folder| allows(folder, 0o1))
}

/// The image that will boot, if it holds the key. It can, even where the volume is unlocked only later.
fn image_with_key(volume: &Volume) -> Option<PathBuf> {
    let mut names: Vec<PathBuf> = volume
        .boot_entries()
        .filter_map(|entry| Some(entry.key_file()?.path))
        .collect();
    names.extend(volume.dataset_key.clone());
    // dracut puts /dev/urandom into the image.
    names.retain(|name| !name.starts_with("/dev"));
    if names.is_empty() {
        return None;
    }
    // Debian's hook gives its copy the volume's name.
    names.extend(
        volume
            .boot_entries()
            .map(|entry| format!("/cryptroot/keyfiles/{}.key", entry.name).into()),
    );

    let root = Path::new("/");
    let image = image::cached(root, &Loader::find(root).entry?).ok()?;
    let is_inside = names.iter().any(|name| {
        image
            .files
            .contains(name.to_string_lossy().trim_start_matches('/'))
    });
    image.paths.last().cloned().filter(|_| is_inside)
}

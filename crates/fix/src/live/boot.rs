//! Edits the boot's settings, and rebuilds and checks its image.

use super::store::write_atomically;
use crate::action::Action;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use system::error::{Context, Error, Result};
use system::facts::Version;
use system::host::tool::{self, command};
use system::text::list;
use system::ui;
use volume::{BootEntry, Initramfs, Volume, live, next_boot};

/// A file that is not there is empty.
pub fn read_file(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.or_refused(format!("cannot read {}", path.display())),
    }
}

pub fn edit(path: &Path, from: &str, to: &str) -> Result<()> {
    let now = read_file(path)?;
    if now == to {
        return Ok(());
    }
    if now != from {
        return Err(Error::refused(format!(
            "something else has changed {}",
            path.display()
        )));
    }
    let real = path.canonicalize().unwrap_or(path.into());
    let copy = PathBuf::from(format!("{}.before-cryptmark", real.display()));
    let like = real.metadata().ok();
    write_atomically(&copy, from, like.as_ref())?;
    write_atomically(&real, to, like.as_ref())?;
    super::terminal::done(&format!(
        "{} is edited. The old one is kept as {}",
        path.display(),
        copy.display()
    ));
    Ok(())
}

pub fn check(volume: &Volume, needs_proof: bool, cryptsetup: Version) -> Result<()> {
    let mut volume = volume.clone();
    live::try_key_file(&mut volume, Some(cryptsetup));
    match next_boot::failures(&volume) {
        Ok(all) if all.is_empty() => Ok(()),
        Ok(all) => Err(Error::failed(format!(
            "the next boot could not unlock the volume: {}",
            list(all, "and")
        ))),
        Err(_) if needs_proof => Err(Error::failed(
            "it cannot be shown that the next boot can unlock the volume",
        )),
        Err(_) => Ok(()),
    }
}

/// `trying` is the volume as it would be with the new image.
fn check_own_volume(action: &Action, trying: &Volume, cryptsetup: Version) -> Result<()> {
    check(trying, true, cryptsetup).map_err(|error| error.within("with a new initramfs"))?;
    let new = trying.image();
    let Some(new) = new.filter(|new| !new.is_sealed && action.is_done(trying) == Some(true)) else {
        return Err(Error::failed("a new initramfs does not have the change"));
    };
    if new
        .layouts
        .as_ref()
        .is_some_and(|layouts| layouts.rebuild_mends)
    {
        return Err(Error::failed(
            "a new initramfs does not have the console's keyboard layout",
        ));
    }
    Ok(())
}

/// The one image has to unlock every volume that is needed early, and every one that the old image did.
fn check_other_volumes(
    trying: &Volume,
    draft: &Path,
    old: &[BootEntry],
    cryptsetup: Version,
) -> Result<()> {
    for other in live::of_targets(&[], None)?.volumes {
        if other.is_needed_early() && other.uuid != trying.uuid {
            check(&live::with_image(&other, draft), false, cryptsetup)
                .map_err(|error| error.within(format!("{}, with a new initramfs", other.name)))?;
        }
    }

    let listed = volume::read::crypttab::entries(
        &read_file(Path::new("/etc/crypttab"))?,
        Default::default(),
    );
    let new = trying.image();
    for BootEntry { name, .. } in old {
        let is_listed = listed.iter().any(|entry| entry.name == *name);
        let is_kept = new.is_some_and(|new| new.crypttab.iter().any(|entry| entry.name == *name));
        if is_listed && !is_kept {
            return Err(Error::failed(format!(
                "a new initramfs would no longer unlock {name}"
            )));
        }
    }
    Ok(())
}

/// The new image takes the place of the old one only once it has been checked, and in one step.
pub fn rebuild(action: &Action, volume: &Volume, cryptsetup: Version) -> Result<()> {
    let system = volume.system.as_ref().filter(|system| system.is_running());
    let image = system
        .and_then(|system| system.image())
        .filter(|image| image.can_be_rebuilt);
    let found = image.and_then(|image| Some((image, image.paths.last()?, image.release.as_ref()?)));
    let (old, path, release) = found.ok_or_else(|| {
        Error::refused("the initramfs can only be rebuilt on its own running system")
    })?;
    let draft = path.with_file_name(".cryptmark-initramfs");

    let replace = || {
        ui::say("Building a new initramfs.");
        tool::run_patiently(&match old.builder {
            Some(Initramfs::Dracut) => command!["dracut", "--force", draft.display(), release],
            Some(Initramfs::Debian | Initramfs::Mkinitcpio) | None => {
                command!["mkinitramfs", "-o", draft.display(), release]
            }
        })?;
        let trying = live::with_image(volume, &draft);
        check_own_volume(action, &trying, cryptsetup)?;
        check_other_volumes(&trying, &draft, &old.crypttab, cryptsetup)?;
        install(&draft, path).or_failed(format!("cannot replace {}", path.display()))
    };
    replace().inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// An image can hold keys, so the new one is no more readable than the old.
fn install(draft: &Path, path: &Path) -> std::io::Result<()> {
    let own = draft.metadata()?.permissions().mode();
    let stricter = own & path.metadata()?.permissions().mode();
    if stricter != own {
        fs::set_permissions(draft, Permissions::from_mode(stricter))?;
    }
    fs::File::open(draft)?.sync_all()?;
    fs::rename(draft, path)?;
    // GRUB does not replay a filesystem's journal.
    rustix::fs::sync();
    Ok(())
}

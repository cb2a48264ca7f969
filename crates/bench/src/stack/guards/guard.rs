//! Decides whether a device may be written to.

use super::device::{Device, NOT_THIS_ONE};
use super::probe::{self, Probed};
use super::{remains, signature};
use crate::load::{Buffer, set_direct};
use crate::stack::build::geom;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use system::error::{Error, Result};
use system::host::block::Dev;
use system::host::mounts;
use system::host::mounts::Mount;
use system::units::{Bytes, MIB};

/// Opens the very device that was looked at. For writing, nothing else may have it or a part of it.
pub fn open(device: &Device, write: bool) -> Result<File> {
    if let Some(why) = device.dev.and_then(Dev::unsteady) {
        return Err(Error::refused(why)
            .help("an array is measured only when it is whole and idle; see /proc/mdstat"));
    }
    if write
        && let Some(why) = device
            .dev
            .map_or_else(|| geom::use_of(&device.path), use_of)
    {
        return Err(device.refusal(why));
    }
    // Closing a device that was open for writing makes udev probe it, so checks use a read-only handle.
    let exclusive = if write && device.dev.is_some() {
        libc::O_EXCL
    } else {
        0
    };
    let opened = File::options()
        .read(true)
        .custom_flags(exclusive)
        .open(&device.path);
    let file = match opened {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::ResourceBusy => {
            return Err(device.refusal("is in use: the kernel or another program holds it"));
        }
        Err(error) => {
            let path = device.path.display();
            return Err(
                Error::refused(format!("cannot open {path}: {error}")).help("devices need root")
            );
        }
    };
    device.check_same(&file)?;
    set_direct(&file, true);
    Ok(file)
}

/// Refuses a device that holds anything. Every byte that may be written is read, from `least` to `most`
/// as time allows; the length that was found blank is returned.
pub fn check_empty(
    device: &Device,
    file: &File,
    overwrite_unknown: bool,
    least: Bytes,
    most: Bytes,
) -> Result<Bytes> {
    let size = device.size.round_down(device.sector.into()).0;
    let read = |buffer: &mut [u8], at: u64| {
        file.read_exact_at(buffer, at)
            .map_err(|error| device.refusal(format!("cannot be probed: {error}")))
    };
    let window = signature::WINDOW.min(size);
    let mut head = Buffer::new(window as usize)?;
    let mut tail = Buffer::new(window as usize)?;
    read(&mut head, 0)?;
    read(&mut tail, size - window)?;
    let probed = match signature::find(&head, &tail) {
        Some(_) if !remains::luks_headers(&head).is_empty() => {
            return Err(device
                    .refusal("holds the LUKS header and test data of a cryptmark run that was cut off")
                    .help("nothing was changed; if you have put nothing on it since, add --overwrite-unknown"));
        }
        Some(name) => Probed::Found(name.into()),
        None => probe::device(&device.path),
    };
    system::interrupt::check()?;
    match &probed {
        Probed::Found(found) => {
            let help = format!("{NOT_THIS_ONE}; if its data is worthless, wipe it yourself first");
            return Err(device.refusal(format!("holds {found}")).help(help));
        }
        Probed::Nothing if overwrite_unknown => return Ok(most),
        Probed::Nothing | Probed::Failed(_) => {}
    }

    let blank = |bytes: &[u8], at: u64| {
        match &probed {
            _ if signature::is_blank(bytes) => Ok(()),
            Probed::Failed(why) => Err(device
                .refusal(format!("is not blank near byte {at}, and could not be probed for signatures: {why}"))
                .help(format!("nothing was changed; {}", probe::remedy()))),
            Probed::Found(_) | Probed::Nothing => Err(device.refusal(format!("is not blank near byte {at}, though it has no signature")).help(
                "an encrypted volume with no visible header, such as VeraCrypt's, looks like this; nothing was changed; \
                 if you are sure that it is worthless, add --overwrite-unknown",
            )),
        }
    };
    blank(&head, 0)?;
    blank(&tail, size - window)?;
    for at in (0..256)
        .map(|part| (size / 256 * part) & !(MIB - 1))
        .filter(|at| at + 65536 <= size)
    {
        read(&mut head[..65536], at)?;
        blank(&head[..65536], at)?;
    }
    let start = Instant::now();
    let mut checked = 0;
    while checked < most.0 && (checked < least.0 || start.elapsed() < Duration::from_secs(2)) {
        system::interrupt::check()?;
        read(&mut head[..MIB as usize], checked)?;
        blank(&head[..MIB as usize], checked)?;
        checked += MIB;
    }
    Ok(Bytes(checked))
}

/// Erases a LUKS header that one of our runs left, so that the guards can see what else is there.
pub fn erase_own_header(device: &Device) -> Result<()> {
    let mut head = Buffer::new(64 << 10)?;
    let is_ours = open(device, true)?.read_exact_at(&mut head, 0).is_ok()
        && !remains::luks_headers(&head).is_empty();

    if is_ours && remains::erase_luks_headers(&device.open_to_write()?)? {
        system::ui::say(format!(
            "Erased the LUKS header that an earlier run had left on {}.",
            device.path.display()
        ));
    }
    Ok(())
}

/// What uses a Linux device or one of its partitions.
fn use_of(device: Dev) -> Option<String> {
    let mounts = [mounts::here(), mounts::elsewhere()];
    if let Some(why) = direct_use_of(device, &mounts) {
        return Some(why);
    }
    let partitions = device.partitions();
    for part in &partitions {
        if let Some(why) = direct_use_of(*part, &mounts) {
            return Some(format!("has the partition {}, which {why}", part.name()));
        }
    }
    if let Some(why) = direct_use_of(device.whole(), &mounts) {
        return Some(format!("is part of {}, which {why}", device.whole().name()));
    }
    if let Some(first) = partitions.first() {
        return Some(format!("has a partition table, with {}", first.name()));
    }
    device.is_read_only().then(|| "is read-only".into())
}

/// `mounts` are those of this namespace, and then those of the others.
fn direct_use_of(dev: Dev, mounts: &[Vec<Mount>; 2]) -> Option<String> {
    for (mounts, place) in mounts.iter().zip(["", " in another mount namespace"]) {
        if let Some(mount) = mounts.iter().find(|one| one.block_device() == Some(dev)) {
            let point = mount.point.display();
            return Some(format!(
                "is mounted on {point} ({}){place}",
                mount.filesystem
            ));
        }
    }
    let is_it = |path: PathBuf| Dev::of_node(&path) == Some(dev);
    if mounts::swaps().into_iter().any(is_it) {
        return Some("is in use as swap".into());
    }
    let mut loops = Dev::all();
    loops.retain(|other| other.backing_file().is_some_and(is_it));
    let holder = dev.holders().into_iter().chain(loops).next()?;
    Some(match holder.dm_name() {
        Some(name) => format!("is held by {} (the mapping {name})", holder.name()),
        None => format!("is held by {}", holder.name()),
    })
}

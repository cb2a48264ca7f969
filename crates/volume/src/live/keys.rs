//! Tries the secrets that need nobody to type them.

use super::image;
use crate::next_boot::boot_reads;
use crate::plan::Tools;
use crate::policy::{EMPTY_PASSPHRASE_TIME, LARGEST_KEY_FILE};
use crate::{BootEntry, EmptyPassphrase, KeyFile, Keyslot, Volume};
use cipher::kdf::Cost;
use std::fs::File;
use std::io::{self, Read};
use std::time::Instant;
use system::facts::Version;
use system::{cryptsetup, ui};
use zeroize::Zeroizing;

impl KeyFile {
    pub fn read(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        self.key_in(File::open(&self.path)?)
    }

    fn key_in(&self, mut file: impl Read) -> io::Result<Zeroizing<Vec<u8>>> {
        io::copy(
            &mut (&mut file).take(self.offset.unwrap_or(0)),
            &mut io::sink(),
        )?;
        // With room for any key, no copy is left behind by growing.
        let mut key = Zeroizing::new(Vec::with_capacity(LARGEST_KEY_FILE as usize + 1));
        let size = self.size.filter(|size| *size > 0).unwrap_or(u64::MAX);
        file.take(size.min(LARGEST_KEY_FILE + 1))
            .read_to_end(&mut key)?;
        if key.len() as u64 > LARGEST_KEY_FILE {
            return Err(io::Error::other("a key file has at most 8 MiB"));
        }
        Ok(key)
    }
}

/// Notes whether the key file that the next boot will use opens the volume.
pub fn try_key_file(volume: &mut Volume, cryptsetup: Option<Version>) {
    let opens = key_file_opens(volume, cryptsetup);
    if let Some(system) = &mut volume.system {
        system.key_file_opens = opens;
    }
}

fn key_file_opens(volume: &Volume, cryptsetup: Option<Version>) -> Option<bool> {
    // In mid re-encryption, a slot has only one of the two keys.
    let header = volume
        .header
        .path
        .as_ref()
        .filter(|_| volume.reencryption.is_none())?;
    let key = match volume.system.as_ref()?.image() {
        Some(image) => {
            let file = boot_reads(volume).find_map(BootEntry::key_file)?;
            file.key_in(&image::file_in(image, &file.path)?[..]).ok()?
        }
        // A file that is not there may be on a stick that is plugged in for the boot.
        None => volume.key_file()?.read().ok()?,
    };
    let only = boot_reads(volume).find_map(BootEntry::slot);
    Some(
        cryptsetup::slot_opened(header, &key, only, cryptsetup)
            .ok()?
            .is_some(),
    )
}

/// Tries each key slot with no passphrase, the cheapest first, for as long as the time allows.
pub fn try_empty_passphrase(volume: &mut Volume, tools: &Tools) {
    let Some(header) = volume.header.path.clone().filter(|_| volume.is_luks()) else {
        return;
    };
    let deadline = Instant::now() + EMPTY_PASSPHRASE_TIME.max(tools.unlock_time.0 * 2);
    let seconds = |slot: &Keyslot| {
        slot.cost()
            .and_then(|cost| tools.rates.seconds(&cost))
            .unwrap_or(0.0)
    };
    let mut slots: Vec<&mut Keyslot> = volume
        .header
        .keyslots
        .iter_mut()
        .filter(|slot| !slot.unbound)
        .collect();
    slots.sort_by(|one, other| seconds(one).total_cmp(&seconds(other)));

    let spinner = ui::Spinner::start();
    for slot in slots {
        slot.empty_passphrase = EmptyPassphrase::NotTried;
        let time_left = deadline.saturating_duration_since(Instant::now());
        if seconds(slot) > time_left.as_secs_f64() || !fits_in_memory(slot) {
            continue;
        }
        spinner.show(format!(
            "Trying key slot {} of {} with an empty passphrase",
            slot.number.unwrap_or_default(),
            volume.name
        ));
        let is_late = &mut || Instant::now() > deadline;
        if let Ok(opened) =
            cryptsetup::slot_opened_unless(is_late, &header, b"", slot.number, tools.cryptsetup)
        {
            slot.empty_passphrase = if opened.is_some() {
                EmptyPassphrase::Opens
            } else {
                EmptyPassphrase::Rejected
            };
        }
    }
}

/// A daily check must not push a busy machine out of memory.
fn fits_in_memory(slot: &Keyslot) -> bool {
    match (slot.cost(), system::host::spare_memory()) {
        (Some(Cost::Argon2 { memory, .. }), Some(spare)) => memory.0 <= spare.0 / 2,
        _ => true,
    }
}

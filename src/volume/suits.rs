//! Whether a change suits a volume. Each check fails closed: the header, the tokens, the way the
//! volume is unlocked and what lies on it all have to be recognised, as far as the change can
//! affect them.

use super::boot::Dependence;
use super::keyslot::{HOMED_TOKEN, Keyslot, Token};
use super::model::{HeaderPlace, MOST_ITEMS, Seen, Stored, Volume, VolumeFormat};
use super::reason::{Reason, Withheld};
use crate::cipher::catalog;

pub const LARGE_SECTOR: u32 = 4096;

pub type Check = Result<(), Withheld>;

fn refuse_if(condition: bool, reason: Reason) -> Check {
    if condition {
        Err(reason.into())
    } else {
        Ok(())
    }
}

fn refuse_any(subject: Option<impl ToString>, reason: Reason) -> Check {
    subject.map_or(Ok(()), |subject| Err(reason.about(subject)))
}

/// `cryptsetup reencrypt` to a new key, which moves every key slot to a new number.
pub fn new_key(volume: &Volume) -> Check {
    rewrite(volume)?;

    // It needs the secret of every slot, and takes a key file only if there is a single slot.
    let header = &volume.header;
    let bound = header.bound_slots();
    let mut tokens = bound.iter().flat_map(|slot| header.tokens_of(slot));
    let untyped = tokens.find(|token| !token.can_be_typed());
    refuse_any(untyped.map(|token| &token.kind), Reason::TokenSlots)?;
    for entry in volume.boot_entries().filter(|entry| entry.has_key_file()) {
        if bound.len() > 1 || entry.key_file().is_none() {
            refuse_any(
                entry.key.as_ref().map(|key| entry.describe(key)),
                Reason::KeyFile,
            )?;
        }
    }
    has_room(volume, bound.len() + 1)?;

    no_option_depends_on(volume, Dependence::SlotNumbers, Reason::PinnedSlot)?;
    no_option_depends_on(volume, Dependence::VolumeKey, Reason::PinnedKey)?;
    no_derived_keys(volume)?;
    let is_named = volume.boot_entries().any(|entry| !entry.device.is_empty());
    match &volume.system {
        None => refuse_if(!is_named, Reason::BootNotSeen),
        Some(system) if system.is_needed_early => {
            refuse_if(!is_named, Reason::UnknownBoot)?;
            refuse_if(system.initramfs.is_none(), Reason::UnknownInitramfs)
        }
        Some(_) => Ok(()),
    }
}

/// `cryptsetup reencrypt --sector-size 4096`, which itself checks only a filesystem right on top.
pub fn large_sectors(volume: &Volume) -> Check {
    rewritable_format(volume)?;
    refuse_if(
        volume.sector_size() >= Some(LARGE_SECTOR),
        Reason::AlreadyLargeSectors,
    )?;
    let mapping = volume.mapping.as_ref().ok_or(Reason::NotOpen)?;
    rewrite(volume)?;

    let backing = &volume.backing;
    let is_aligned = [volume.size, volume.offset(), backing.size]
        .iter()
        .all(|bytes| bytes.is_some_and(|bytes| bytes.0.is_multiple_of(LARGE_SECTOR.into())));
    refuse_if(!is_aligned || backing.starts_mid_sector, Reason::Unaligned)?;

    let contents = mapping
        .above
        .contents
        .as_ref()
        .ok_or(Reason::UnknownContent)?;
    contents.iter().try_for_each(|stored| match stored {
        Stored::Filesystem {
            unit: LARGE_SECTOR..,
        } => Ok(()),
        Stored::Filesystem { .. } => Err(Reason::SmallFilesystemBlocks.into()),
        Stored::PartitionTable => Err(Reason::PartitionTable.into()),
        Stored::UnseenLvm => Err(Reason::UnseenLvm.into()),
        Stored::Unknown => Err(Reason::UnknownContent.into()),
    })
}

/// `cryptsetup refresh`, which changes the flags of the open mapping. It is for LUKS only: with a
/// mistyped passphrase it would give a plain mapping a wrong key.
pub fn refresh(volume: &Volume) -> Check {
    luks(volume)?;
    refuse_if(volume.reencryption.is_some(), Reason::Reencrypting)?;
    refuse_if(volume.opal().is_some(), Reason::Opal)?;
    refuse_if(volume.has_integrity(), Reason::Integrity)?;
    refuse_if(volume.flags.is_none(), Reason::NotOpen)?;
    refuse_if(
        volume.header_place() == HeaderPlace::Detached,
        Reason::DetachedHeader,
    )?;
    refuse_if(is_read_only(volume), Reason::ReadOnly)?;
    known_boot(volume)?;

    // The flags in force include the stored ones, so a pasted status is enough.
    let header = &volume.header;
    if volume.system.is_none() && header.seen == Seen::Nothing {
        return Ok(());
    }
    settled_header(volume)?;
    has_known_secret(volume)?;
    let would_lose_flags = header.flags.iter().any(|flags| !flags.other.is_empty());
    refuse_if(would_lose_flags, Reason::HeaderNotUnderstood)
}

/// `cryptsetup reencrypt --resume-only`. However the volume is unlocked, it has to be finished.
pub fn resume(volume: &Volume) -> Check {
    let state = volume.reencryption.unwrap_or_default();
    refuse_if(state.legacy, Reason::LegacyReencryption)?;
    refuse_if(state.mid_write, Reason::MidWrite)?;
    understood_header(volume)?;
    refuse_if(state.mode.is_none(), Reason::HeaderNotUnderstood)?;
    refuse_if(is_read_only(volume), Reason::ReadOnly)
}

/// A new key derivation for one slot, which keeps its number and its secret.
pub fn convert_key(volume: &Volume, slot: &Keyslot) -> Check {
    luks(volume)?;
    settled_header(volume)?;
    let header = &volume.header;
    refuse_if(
        header.keyslots.iter().any(|slot| slot.is_clear),
        Reason::ClearKey,
    )?;
    known_tokens(header.tokens_of(slot))?;
    refuse_if(!header.has_known_secret(slot), Reason::NoKnownSecret)?;
    refuse_if(slot.cost().is_none(), Reason::HeaderNotSeen)?;
    known_boot(volume)
}

/// `cryptsetup config --priority`, which changes the order in which slots and tokens are tried.
pub fn prioritise(volume: &Volume) -> Check {
    luks2(volume)?;
    settled_header(volume)?;
    known_tokens(volume.header.tokens.iter())?;
    known_boot(volume)
}

/// `cryptsetup convert --type luks2`, of a LUKS1 volume.
pub fn convert_header(volume: &Volume) -> Check {
    refuse_if(volume.format != Some(VolumeFormat::Luks1), Reason::NotLuks)?;
    refuse_if(volume.reencryption.is_some(), Reason::Reencrypting)?;
    refuse_if(
        volume.header_place() == HeaderPlace::Copy,
        Reason::HeaderCopy,
    )?;
    refuse_if(grub_unlocks(volume), Reason::HoldsBoot)?;
    let (Some(spec), Some(bits), Some(offset)) =
        (volume.spec(), volume.key_bits(), volume.offset())
    else {
        return Err(Reason::HeaderNotSeen.into());
    };

    // The slots keep the data's cipher, and LUKS2 takes fewer ciphers for them than LUKS1.
    let is_taken = matches!(
        spec.cipher.as_str(),
        "aes" | "serpent" | "twofish" | "camellia"
    ) && catalog::BLOCK_MODES.contains(&spec.mode.as_str())
        && spec.api.is_none();
    refuse_if(!is_taken, Reason::UnsupportedCipher)?;
    // The eight slots move up to make room for two headers. A file of its own can grow.
    let needed = LUKS2_HEADERS + 8 * slot_bytes(bits);
    refuse_if((1..needed).contains(&offset.0), Reason::NoRoomInHeader)?;

    known_boot(volume)?;
    // LUKS2 keeps the key in the kernel's keyring, where decrypt_derived cannot read it.
    no_derived_keys(volume)?;
    let Some(mapping) = &volume.mapping else {
        return Ok(());
    };
    let is_idle = mapping.above.mounts.is_empty() && mapping.above.devices.is_empty();
    refuse_if(!is_idle || mapping.read_only, Reason::InUse)?;
    refuse_if(
        volume.header_place() == HeaderPlace::Detached,
        Reason::DetachedHeader,
    )
}

/// The size of the two copies of the smallest LUKS2 header.
pub const LUKS2_HEADERS: u64 = 32 << 10;

/// Any `cryptsetup reencrypt`.
fn rewrite(volume: &Volume) -> Check {
    rewritable_format(volume)?;
    settled_header(volume)?;
    // Nothing ties a detached header to its data, so a slip in the device's name destroys both.
    refuse_if(
        volume.header_place() == HeaderPlace::Detached,
        Reason::DetachedHeader,
    )?;
    refuse_if(is_read_only(volume), Reason::ReadOnly)?;
    // GRUB cannot open a volume whose re-encryption was interrupted.
    refuse_if(grub_unlocks(volume), Reason::HoldsBoot)?;
    let spec = volume.spec().ok_or(Reason::HeaderNotUnderstood)?;
    refuse_if(spec.api.is_some(), Reason::UnsupportedCipher)?;

    let header = &volume.header;
    refuse_if(
        header.bound_slots().iter().any(|slot| slot.is_clear),
        Reason::ClearKey,
    )?;
    known_tokens(header.tokens.iter())?;
    has_known_secret(volume)?;
    // One slot holds the state of the re-encryption.
    has_room(volume, 1)?;
    known_boot(volume)
}

fn luks(volume: &Volume) -> Check {
    match volume.format {
        Some(VolumeFormat::Luks1 | VolumeFormat::Luks2) => {}
        None if volume.mapping.is_none() => return Err(Reason::HeaderNotSeen.into()),
        _ => return Err(Reason::NotLuks.into()),
    }
    let mut tokens = volume.header.tokens.iter();
    refuse_if(tokens.any(|token| token.kind == HOMED_TOKEN), Reason::Homed)
}

fn luks2(volume: &Volume) -> Check {
    luks(volume)?;
    refuse_if(volume.format == Some(VolumeFormat::Luks1), Reason::Luks1)
}

/// What rules out any re-encryption, even where little else is known. LUKS1 is left out: it
/// re-encrypts through files in the current folder, and is lost with them.
fn rewritable_format(volume: &Volume) -> Check {
    refuse_if(volume.reencryption.is_some(), Reason::Reencrypting)?;
    luks2(volume)?;
    refuse_if(volume.opal().is_some(), Reason::Opal)?;
    refuse_if(volume.has_integrity(), Reason::Integrity)?;
    refuse_if(
        volume.encryption().is_some_and(|one| one.has_wrapped_key()),
        Reason::WrappedKey,
    )
}

fn understood_header(volume: &Volume) -> Check {
    let header = &volume.header;
    if header.seen != Seen::Whole {
        refuse_if(
            header.place == Some(HeaderPlace::Detached),
            Reason::DetachedHeader,
        )?;
        return Err(Reason::HeaderNotSeen.into());
    }
    refuse_if(volume.offset().is_none(), Reason::HeaderNotSeen)?;
    refuse_if(
        header.trouble.is_some() || !header.unknown.is_empty(),
        Reason::HeaderNotUnderstood,
    )?;
    refuse_if(
        volume.header_place() == HeaderPlace::Copy,
        Reason::HeaderCopy,
    )
}

fn settled_header(volume: &Volume) -> Check {
    refuse_if(volume.reencryption.is_some(), Reason::Reencrypting)?;
    understood_header(volume)?;
    refuse_if(volume.segments.len() != 1, Reason::HeaderNotUnderstood)
}

fn known_tokens<'a>(mut tokens: impl Iterator<Item = &'a Token>) -> Check {
    let unknown = tokens.find(|token| !token.is_understood());
    refuse_any(unknown.map(|token| &token.kind), Reason::UnknownToken)
}

fn has_known_secret(volume: &Volume) -> Check {
    let (header, bound) = (&volume.header, volume.header.bound_slots());
    refuse_if(bound.is_empty(), Reason::NoKeyslot)?;
    refuse_if(
        !bound.iter().any(|slot| header.has_known_secret(slot)),
        Reason::NoKnownSecret,
    )
}

/// Everything that was seen of the volume's boot is understood, and nothing is known to be missing.
fn known_boot(volume: &Volume) -> Check {
    if let Some(system) = &volume.system {
        refuse_any(system.unreadable.as_ref(), Reason::BootNotSeen)?;
        refuse_any(system.other_system.as_ref(), Reason::OtherSystem)?;
    }
    no_option_depends_on(volume, Dependence::Unknown, Reason::UnknownOption)
}

fn no_option_depends_on(volume: &Volume, dependence: Dependence, reason: Reason) -> Check {
    volume.boot_entries().try_for_each(|entry| {
        let found = entry
            .options
            .iter()
            .find(|one| Dependence::of(one) == dependence);
        refuse_any(found.map(|option| entry.describe(option)), reason)
    })
}

fn no_derived_keys(volume: &Volume) -> Check {
    let derived = volume
        .system
        .as_ref()
        .and_then(|system| system.derived.first());
    refuse_any(derived, Reason::DerivedKey)
}

fn has_room(volume: &Volume, more_slots: usize) -> Check {
    let slots = volume.header.keyslots.len() + more_slots;
    let area = volume.header.keyslot_area.ok_or(Reason::HeaderNotSeen)?;
    let fits = slots <= MOST_ITEMS && slots as u64 * slot_bytes(512) <= area.0;
    refuse_if(!fits, Reason::NoRoomInHeader)
}

fn is_read_only(volume: &Volume) -> bool {
    volume
        .mapping
        .as_ref()
        .is_some_and(|mapping| mapping.read_only)
}

fn grub_unlocks(volume: &Volume) -> bool {
    volume.grub().is_some()
}

/// A slot holds its key spread over 4000 stripes.
fn slot_bytes(key_bits: u32) -> u64 {
    (u64::from(key_bits) / 8 * 4000).next_multiple_of(4096)
}

//! Whether a change suits a volume. Each check fails closed: the header, the tokens, the way the
//! volume is unlocked and what lies on it all have to be recognised, as far as the change can
//! affect them.

use super::boot::Dependence;
use super::keyslot::Keyslot;
use super::model::{HeaderPlace, HeaderTrouble, MOST_ITEMS, Seen, Stored, Volume, VolumeFormat};
use super::plan::{FlagSettings, Operation, Rewrite};
use super::reason::{Reason, Withheld};
use super::token::{HOMED_TOKEN, Token};
use super::{BootSource, Initramfs, VolumeFlags, next_boot, policy};
use cipher::{Flag, Keyed, catalog};
use system::facts::Version;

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

/// The one judge. `cryptsetup` is the installed version.
pub fn operation(volume: &Volume, operation: &Operation, cryptsetup: Option<Version>) -> Check {
    match operation {
        Operation::RepairHeader => repair_header(volume),
        Operation::FinishReencryption => resume(volume),
        Operation::RebuildInitramfs => rebuild(volume),
        Operation::Convert {
            to: VolumeFormat::Luks1,
        } => convert_back(volume),
        Operation::Convert { .. } => convert_header(volume),
        Operation::Slot { slot, settings } => {
            convert_key(volume, volume.header.slot(*slot).ok_or(Reason::NoKeyslot)?)?;
            let is_new_to_grub =
                matches!(settings.cost, cipher::kdf::Cost::Argon2 { .. }) && grub_unlocks(volume);
            refuse_if(
                is_new_to_grub && !volume.header.slot(*slot).is_some_and(Keyslot::is_argon2),
                Reason::HoldsBoot,
            )
        }
        Operation::Priority { .. } => prioritise(volume),
        Operation::Flags(settings) => {
            refresh(volume).and_then(|()| lasting_flags(volume, settings))
        }
        Operation::Reencrypt(change) => reencrypt(volume, change),
    }?;
    version(operation, cryptsetup)
}

pub(crate) fn version(operation: &Operation, cryptsetup: Option<Version>) -> Check {
    let needs = operation.needs();
    if !needs.is_in(cryptsetup) {
        return Err(Reason::OldCryptsetup.about(needs.since()));
    }
    Ok(())
}

fn reencrypt(volume: &Volume, change: &Rewrite) -> Check {
    match change.sector_size {
        Some(LARGE_SECTOR) => large_sectors(volume)?,
        _ => rewrite(volume)?,
    }
    if change.new_key {
        new_key(volume)?;
    }
    change
        .cipher
        .iter()
        .try_for_each(|keyed| new_cipher(volume, keyed))
}

/// Only Debian's initramfs can be without a cipher's modules, and there they can be added.
fn new_cipher(volume: &Volume, keyed: &Keyed) -> Check {
    let Some(image) = volume.image() else {
        return Ok(());
    };
    if image.lacks_modules_for(&keyed.spec).is_empty() {
        return Ok(());
    }
    refuse_if(
        image.builder != Some(Initramfs::Debian),
        Reason::UnknownInitramfs,
    )?;
    rebuild(volume)
}

/// A new volume key, which moves every key slot to a new number.
fn new_key(volume: &Volume) -> Check {
    let header = &volume.header;
    let bound = header.bound_slots();
    let mut tokens = bound.iter().flat_map(|slot| header.tokens_of(slot));
    let untyped = tokens.find(|token| !token.can_be_typed());
    refuse_any(untyped.map(|token| &token.kind), Reason::TokenSlots)?;
    // Beside other slots, a key file's slot is away until the end. An initramfs would not boot meanwhile.
    for entry in volume.boot_entries().filter(|entry| entry.has_key_file()) {
        if bound.len() > 1 && volume.is_needed_early() {
            refuse_any(
                entry.key.as_ref().map(|key| entry.describe(key)),
                Reason::KeyFile,
            )?;
        }
    }
    has_room(volume, bound.len() + 1)?;

    no_option_depends_on(volume, Dependence::SlotNumbers, Reason::PinnedSlot)?;
    no_option_depends_on(volume, Dependence::VolumeKey, Reason::PinnedKey)?;
    no_policy_depends_on(volume, &policy::VOLUME_KEY_PCRS)?;
    no_derived_keys(volume)
}

fn no_policy_depends_on(volume: &Volume, pcrs: &[u32]) -> Check {
    let mut tokens = volume.system.iter().flat_map(|system| &system.tokens);
    refuse_if(
        tokens.any(|source| source.may_depend_on(pcrs)),
        Reason::TpmPolicy,
    )
}

/// A new initramfs, in place of the one that will boot.
fn rebuild(volume: &Volume) -> Check {
    let system = volume.system.as_ref().ok_or(Reason::BootNotSeen)?;
    system.unseen.clone().map_or(Ok(()), Err)?;
    refuse_if(!system.is_running(), Reason::NotRunning)?;
    let image = system.image.as_ref().ok_or(Reason::UnknownInitramfs)?;
    let image = image
        .as_ref()
        .map_err(|why| Reason::ImageNotSeen.about(why))?;
    refuse_if(image.is_sealed, Reason::SignedImage)?;
    refuse_if(!image.can_be_rebuilt, Reason::UnknownInitramfs)?;
    no_policy_depends_on(volume, &policy::INITRAMFS_PCRS)
}

/// For a change that the initramfs has to cope with. Only the kinds that our tests boot are trusted.
fn proven_boot(volume: &Volume) -> Check {
    known_boot(volume)?;
    if !volume.is_needed_early() {
        return Ok(());
    }
    next_boot::failures(volume)?;
    let builder = volume.image().and_then(|image| image.builder);
    refuse_if(
        !matches!(builder, Some(Initramfs::Debian | Initramfs::Dracut)),
        Reason::UnknownInitramfs,
    )
}

/// The flags have to be the same after a reboot. Of the places that set them, only crypttab is edited.
fn lasting_flags(volume: &Volume, settings: &FlagSettings) -> Check {
    let now = FlagSettings::of(volume);
    let own_line = volume.crypttab.as_ref().map(|entry| &entry.line);
    for entry in volume.boot_entries() {
        if entry.source == BootSource::Initramfs || Some(entry) == own_line {
            continue;
        }
        let is_unwanted = !settings
            .in_force
            .includes(&VolumeFlags::among(&entry.options));
        // Options on the command line replace those of crypttab.
        let overrides = settings.stored.is_none() && !entry.options.is_empty();
        if is_unwanted || overrides {
            return Err(Reason::UneditableEntry.about(&entry.source));
        }
    }
    if settings.stored.is_none() {
        refuse_if(
            settings
                .in_force
                .performance
                .0
                .contains(&Flag::HighPriority),
            Reason::Luks1,
        )?;
        let has_no_line = volume.crypttab.is_none() && settings.in_force != now.in_force;
        refuse_if(
            has_no_line && volume.is_needed_early(),
            Reason::UneditableEntry,
        )?;
    }
    if settings.in_crypttab != now.in_crypttab && volume.is_needed_early() {
        rebuild(volume)?;
        proven_boot(volume)?;
    }
    Ok(())
}

fn repair_header(volume: &Volume) -> Check {
    let header = &volume.header;
    refuse_if(
        header.trouble != Some(HeaderTrouble::DamagedCopy) || !header.unknown.is_empty(),
        Reason::HeaderNotUnderstood,
    )?;
    not_a_copy(volume)?;
    refuse_if(volume.reencryption.is_some(), Reason::Reencrypting)
}

/// `cryptsetup reencrypt --sector-size 4096`, which itself checks only a filesystem right on top.
fn large_sectors(volume: &Volume) -> Check {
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
    attached_header(volume)?;
    refuse_if(volume.is_read_only(), Reason::ReadOnly)?;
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
fn resume(volume: &Volume) -> Check {
    let state = volume.reencryption.unwrap_or_default();
    refuse_if(state.legacy, Reason::LegacyReencryption)?;
    understood_header(volume)?;
    refuse_if(state.mode.is_none(), Reason::HeaderNotUnderstood)?;
    // Only an open mapping shows which device a detached header belongs to.
    let is_detached = volume.header_place() == HeaderPlace::Detached;
    refuse_if(
        is_detached && volume.system.is_some() && volume.mapping.is_none(),
        Reason::DetachedHeader,
    )?;
    refuse_if(volume.is_read_only(), Reason::ReadOnly)
}

/// A new key derivation for one slot, which keeps its number and its secret.
pub(crate) fn convert_key(volume: &Volume, slot: &Keyslot) -> Check {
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
    refuse_if(slot.unbound, Reason::UnboundSlot)?;
    // A spare slot keeps the volume open to its secret while this one is written.
    if volume.format == Some(VolumeFormat::Luks1) {
        refuse_if(
            header.keyslots.len() >= LUKS1_SLOTS as usize,
            Reason::NoRoomInHeader,
        )?;
    } else {
        has_room(volume, 2)?;
    }
    known_boot(volume)
}

/// `cryptsetup config --priority`, which changes the order in which slots and tokens are tried.
fn prioritise(volume: &Volume) -> Check {
    luks2(volume)?;
    settled_header(volume)?;
    known_tokens(volume.header.tokens.iter())?;
    known_boot(volume)
}

/// `cryptsetup convert --type luks2`, of a LUKS1 volume.
fn convert_header(volume: &Volume) -> Check {
    refuse_if(volume.format != Some(VolumeFormat::Luks1), Reason::NotLuks)?;
    refuse_if(volume.reencryption.is_some(), Reason::Reencrypting)?;
    not_a_copy(volume)?;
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

    refuse_any(
        volume.header.tokens.first().map(|token| &token.kind),
        Reason::UnknownToken,
    )?;
    // LUKS2 keeps the key in the kernel's keyring, where decrypt_derived cannot read it.
    no_derived_keys(volume)?;
    can_be_converted(volume)
}

/// cryptsetup itself refuses a header that has what LUKS1 lacks.
fn convert_back(volume: &Volume) -> Check {
    luks2(volume)?;
    settled_header(volume)?;
    refuse_if(grub_unlocks(volume), Reason::HoldsBoot)?;
    can_be_converted(volume)
}

fn can_be_converted(volume: &Volume) -> Check {
    proven_boot(volume)?;
    let system = volume.system.as_ref();
    refuse_if(
        system.is_some_and(|system| system.is_in_lvm_devices_file),
        Reason::LvmDevicesFile,
    )?;
    if volume.mapping.is_none() {
        return Ok(());
    }
    // From a rescue system, it is judged while it is mounted, and converted once it no longer is.
    let can_wait = system.is_some_and(|system| !system.is_running());
    refuse_if(
        volume.is_read_only() || (volume.is_in_use() && !can_wait),
        Reason::InUse,
    )?;
    attached_header(volume)
}

pub const LUKS1_SLOTS: u32 = 8;

/// The size of the two copies of the smallest LUKS2 header.
pub(crate) const LUKS2_HEADERS: u64 = 32 << 10;

/// Any `cryptsetup reencrypt`.
fn rewrite(volume: &Volume) -> Check {
    rewritable_format(volume)?;
    settled_header(volume)?;
    // Nothing ties a detached header to its data, so a slip in the device's name destroys both.
    attached_header(volume)?;
    refuse_if(volume.is_read_only(), Reason::ReadOnly)?;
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
    // With this option, systemd cannot open a volume whose re-encryption was interrupted.
    for entry in volume.boot_entries() {
        if entry.value("tpm2-measure-pcr").is_some() {
            return Err(Reason::PinnedKey.about(entry.describe("tpm2-measure-pcr")));
        }
    }
    proven_boot(volume)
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
    not_a_copy(volume)
}

fn attached_header(volume: &Volume) -> Check {
    let is_detached = volume.header_place() == HeaderPlace::Detached;
    refuse_if(is_detached, Reason::DetachedHeader)
}

fn not_a_copy(volume: &Volume) -> Check {
    let is_copy = volume.header_place() == HeaderPlace::Copy;
    refuse_if(is_copy, Reason::HeaderCopy)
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
    let header = &volume.header;
    let bound = volume.header.bound_slots();
    refuse_if(bound.is_empty(), Reason::NoKeyslot)?;
    refuse_if(
        !bound.iter().any(|slot| header.has_known_secret(slot)),
        Reason::NoKnownSecret,
    )
}

/// Everything that was seen of the volume's boot is understood, and nothing is known to be missing or
/// broken. That is enough for a change to the header that keeps every slot's number and secret.
fn known_boot(volume: &Volume) -> Check {
    if let Some(system) = &volume.system {
        system.unseen.clone().map_or(Ok(()), Err)?;
        refuse_if(
            next_boot::failures(volume).is_ok_and(|all| !all.is_empty()),
            Reason::NextBootFails,
        )?;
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

fn grub_unlocks(volume: &Volume) -> bool {
    volume.grub().is_some()
}

/// A slot holds its key spread over 4000 stripes.
fn slot_bytes(key_bits: u32) -> u64 {
    (u64::from(key_bits) / 8 * 4000).next_multiple_of(4096)
}

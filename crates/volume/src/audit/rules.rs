//! The rules that every volume is held to. A new one is a `Fault`, a function and a list entry.

use super::exposure;
use super::fault::{Fault, Finding, Remedy, Severity};
use super::keyslots::{clear_key, hashed_passphrase, luks1, slow_unlock, weak_kdf};
use super::review::Review;
use super::unjudged::{self, Unjudged};
use crate::methods::{self, Method};
use crate::plan::Change;
use crate::suits::LARGE_SECTOR;
use crate::{
    Content, HeaderPlace, HeaderTrouble, LayerKind, Mode, SectorRisk, Segment, SegmentEncryption,
    StackLayer, Volume, VolumeFormat, next_boot,
};
use cipher::Security;
use cipher::drivers::Acceleration;
use itertools::Itertools;
use lazy_regex::regex;
use system::units::Bytes;

/// Among findings of one severity, those of earlier rules matter more.
pub const RULES: &[fn(&mut Review)] = &[
    key_exposed,
    not_encrypted,
    exposure::key_file,
    exposure::empty_passphrase,
    exposure::tpm_unbound,
    next_boot,
    keyboard_layout,
    exposure::no_recovery,
    exposure::token_unused,
    reencrypting,
    header_damaged,
    clear_key,
    hardware_only,
    short_iv,
    weak_cipher,
    luks1,
    weak_kdf,
    hashed_passphrase,
    trim_blocked,
    slow_unlock,
    small_sectors,
    misaligned,
    generic_driver,
    swap_by_name,
    implicit_cipher,
    slow_cipher,
    discards,
    not_judged,
];

fn key_exposed(review: &mut Review) {
    if review.volume.key_exposed {
        review.add_with(Severity::Critical, Fault::KeyExposed, [Change::Key]);
    }
}

fn not_encrypted(review: &mut Review) {
    let volume = review.volume;
    let (plain, encrypted): (Vec<&Segment>, Vec<&Segment>) = volume
        .current_segments()
        .partition(|one| one.content == Content::Plaintext);
    if plain.is_empty() {
        return;
    }

    let mode = volume.reencryption.and_then(|state| state.mode);
    let fault = Fault::Plaintext {
        plain: amount(volume, &plain, &encrypted),
        encrypted: amount(volume, &encrypted, &plain),
        mode,
    };

    // Resuming a decryption is no remedy for plaintext.
    let can_resume = volume.reencryption.is_some() && mode != Some(Mode::Decrypt);
    review.add_with(
        Severity::Critical,
        fault,
        can_resume.then_some(Change::Resume),
    );
}

/// The bytes in some of a volume's segments. If one runs to the end, they are what the others leave.
fn amount(volume: &Volume, segments: &[&Segment], others: &[&Segment]) -> Option<Bytes> {
    Segment::total(segments).or_else(|| {
        volume
            .size?
            .0
            .checked_sub(Segment::total(others)?.0)
            .map(Bytes)
    })
}

fn reencrypting(review: &mut Review) {
    if let Some(state) = review.volume.reencryption {
        let requirements = review.volume.header.requirements.clone();
        let fault = Fault::Reencrypting {
            state,
            requirements,
        };
        review.add_with(Severity::Warning, fault, [Change::Resume]);
    }
}

fn next_boot(review: &mut Review) {
    let failures = next_boot::failures(review.volume).unwrap_or_default();
    if failures.is_empty() {
        return;
    }
    let rebuild = next_boot::rebuild_should_mend(review.volume, &failures)
        .then_some(Change::RebuildInitramfs);
    review.add_with(Severity::Critical, Fault::NextBoot(failures), rebuild);
}

/// The boot fails only for a passphrase with a key that differs, which cannot be known.
fn keyboard_layout(review: &mut Review) {
    let volume = review.volume;
    let is_typed = methods::of(volume).contains(&Method::Passphrase)
        && !next_boot::boot_reads(volume).any(|entry| entry.has_key_file());
    if is_typed && let Some(layouts) = volume.image().and_then(|image| image.layouts.clone()) {
        let rebuild = layouts.rebuild_mends.then_some(Change::RebuildInitramfs);
        review.add_with(Severity::Warning, Fault::KeyboardLayout(layouts), rebuild);
    }
}

fn header_damaged(review: &mut Review) {
    if review.volume.header.trouble == Some(HeaderTrouble::DamagedCopy) {
        review.add_with(
            Severity::Warning,
            Fault::HeaderDamaged,
            [Change::RepairHeader],
        );
    }
}

fn hardware_only(review: &mut Review) {
    let mut segments = review.volume.current_segments();
    if segments.any(|one| one.content == Content::HardwareOnly) {
        review.add(Severity::Warning, Fault::HardwareOnly);
    }
}

/// Each cipher that holds data now, or will when a re-encryption ends.
fn ciphers(volume: &Volume) -> impl Iterator<Item = &SegmentEncryption> {
    let all = volume.lasting_segments().filter_map(Segment::encryption);
    all.unique_by(|one| &one.cipher)
}

fn short_iv(review: &mut Review) {
    let Some(encryption) = ciphers(review.volume).find(|one| one.has_short_iv()) else {
        return;
    };
    let unit = encryption
        .sector_size
        .filter(|_| encryption.iv_large_sectors)
        .unwrap_or(512);
    let reach = Bytes(u64::from(unit) << 32);
    let size = review.volume.size;

    let severity = match size {
        Some(size) if size > reach => Severity::Critical,
        Some(_) => Severity::Suggestion,
        None => Severity::Warning,
    };
    let change = Change::Cipher(review.new_cipher.clone());
    review.add_with(severity, Fault::ShortIv { reach, size }, [change]);
}

fn weak_cipher(review: &mut Review) {
    for encryption in ciphers(review.volume) {
        let Some((cipher, rating)) = encryption.cipher.clone().zip(encryption.rating()) else {
            continue;
        };
        let change = Change::Cipher(review.new_cipher.clone());
        let security = rating.security;
        let fault = Fault::Cipher { cipher, rating };
        match security {
            Security::Sound => {}
            // Not knowing a cipher is no reason to rewrite every sector.
            Security::Unknown => review.add(Severity::Suggestion, fault),
            Security::Legacy => review.add_with(Severity::Warning, fault, [change]),
            Security::Broken => review.add_with(Severity::Critical, fault, [change]),
        }
    }
}

fn small_sectors(review: &mut Review) {
    let volume = review.volume;
    let has_choice = matches!(
        volume.format,
        None | Some(
            VolumeFormat::Luks1 | VolumeFormat::Luks2 | VolumeFormat::Plain | VolumeFormat::Geli
        )
    );
    let could_divide = volume.size.is_none_or(|size| size.0.is_multiple_of(4096));
    if volume.sector_size() != Some(512) || volume.has_integrity() || !has_choice {
        return;
    }
    // A line of crypttab alone says nothing of the disk or of what is on it.
    if volume.crypttab.is_some() && volume.offset().is_none() {
        return;
    }

    let severity = match SectorRisk::of(LARGE_SECTOR, volume.backing.physical_sector) {
        // The boot loader rules the change out, and perhaps LUKS2 with it.
        SectorRisk::None if volume.grub().is_some() => Severity::Suggestion,
        SectorRisk::None => Severity::Warning,
        SectorRisk::Unknown if could_divide && volume.grub().is_none() => Severity::Suggestion,
        SectorRisk::Torn | SectorRisk::Unknown => return,
    };
    let fault = Fault::SmallSectors {
        disk_is_known: volume.backing.physical_sector.is_some(),
    };
    review.add_with(severity, fault, [Change::SectorSize]);
}

fn misaligned(review: &mut Review) {
    let volume = review.volume;
    // dm-integrity puts its tags between the data, so no offset lines up.
    if let Some((offset, stripe)) = volume.offset().zip(volume.backing.stripe)
        && !offset.0.is_multiple_of(stripe.0)
        && !volume.has_integrity()
    {
        review.add(Severity::Warning, Fault::Misaligned { offset, stripe });
    }
}

fn generic_driver(review: &mut Review) {
    let volume = review.volume;
    if let Some(driver) = volume.aes_driver() {
        review.findings.extend(slow_driver(
            &volume.name,
            driver,
            Acceleration::of(driver),
            review.has_aes,
        ));
    }
}

/// `driver` is one of AES. Without AES instructions there is nothing better to load.
pub fn slow_driver(
    subject: &str,
    driver: &str,
    kind: Acceleration,
    has_aes: Option<bool>,
) -> Option<Finding> {
    let is_slow = [Acceleration::None, Acceleration::BlockByBlock].contains(&kind);
    if !is_slow || has_aes == Some(false) {
        return None;
    }
    let cpu_has_aes = has_aes == Some(true);
    let severity = if cpu_has_aes {
        Severity::Warning
    } else {
        Severity::Suggestion
    };
    let fault = Fault::GenericDriver {
        driver: driver.into(),
        cpu_has_aes,
        is_geli: driver == "software",
        is_block_by_block: kind == Acceleration::BlockByBlock,
    };
    Some(Finding::new(subject, severity, fault))
}

fn swap_by_name(review: &mut Review) {
    // The kernel hands these names out in the order in which it finds the disks.
    let unstable =
        regex!(r"^/dev/(?:(?:[shv]|xv)d[a-z]|dasd[a-z]|(?:nvme|mmcblk|dm-|md|loop)[0-9])");
    if let Some(entry) = &review.volume.crypttab
        && entry.formats
        && unstable.is_match(&entry.line.device)
    {
        let device = entry.line.device.clone();
        review.add(Severity::Warning, Fault::SwapByName { device });
    }
}

fn implicit_cipher(review: &mut Review) {
    let one_time_key = review.volume.one_time_key;
    if let Some(entry) = &review.volume.crypttab
        && !entry.implicit.is_empty()
    {
        let severity = if one_time_key {
            Severity::Suggestion
        } else {
            Severity::Warning
        };
        let fault = Fault::ImplicitCipher {
            missing: entry.implicit.clone(),
            one_time_key,
        };
        review.add(severity, fault);
    }
}

fn slow_cipher(review: &mut Review) {
    let volume = review.volume;
    if volume.format == Some(VolumeFormat::Zfs)
        && volume.spec().is_some_and(|spec| spec.mode == "ccm")
    {
        review.add(Severity::Suggestion, Fault::SlowCipher);
    }
}

fn trim_blocked(review: &mut Review) {
    let volume = review.volume;
    let discards = &review.volume.discards;
    let mut layers = discards.dropped_by.clone();

    // A paste seldom shows the disk, but NVMe drives accept discards.
    let is_nvme = volume
        .backing
        .path
        .as_ref()
        .is_some_and(|path| path.starts_with("/dev/nvme"));
    let is_blocking = volume
        .flags
        .as_ref()
        .is_some_and(|flags| !flags.allow_discards);
    if layers.is_empty()
        && is_blocking
        && volume.mapping.is_none()
        && (discards.disk_accepts || is_nvme)
    {
        layers.push(StackLayer {
            name: volume.name.clone(),
            kind: LayerKind::Crypt,
        });
    }
    if layers.is_empty() {
        return;
    }

    let is_reloadable = |layer: &StackLayer| {
        let mapping = volume.mapping.as_ref();
        mapping.is_some_and(|mapping| mapping.above.linear_volumes.contains(&layer.name))
    };
    let is_own = |layer: &StackLayer| layer.kind == LayerKind::Crypt && layer.name == volume.name;
    let can_fix = volume.is_luks()
        && layers
            .iter()
            .all(|layer| is_own(layer) || is_reloadable(layer));
    let fault = Fault::TrimBlocked {
        layers,
        issuer: discards.issuer,
    };
    review.add_with(
        Severity::Warning,
        fault,
        can_fix.then_some(Change::Discards),
    );
}

fn discards(review: &mut Review) {
    let at_boot = review.volume.crypttab.as_ref().map(|entry| &entry.flags);
    let is_allowed = review
        .volume
        .flags
        .iter()
        .chain(at_boot)
        .any(|flags| flags.allow_discards);
    let is_blocked = review
        .findings
        .iter()
        .any(|one| matches!(one.fault, Fault::TrimBlocked { .. }));
    if is_allowed && !is_blocked {
        review.add(Severity::Suggestion, Fault::Discards);
    }
}

fn not_judged(review: &mut Review) {
    let volume = review.volume;
    let parts = unjudged::of(volume);
    if parts.is_empty() {
        return;
    }

    let has_dump = matches!(
        volume.format,
        None | Some(
            VolumeFormat::Luks1
                | VolumeFormat::Luks2
                | VolumeFormat::BitLocker
                | VolumeFormat::Tcrypt
        )
    );
    let names_header = volume
        .crypttab
        .as_ref()
        .is_some_and(|entry| entry.header.is_some());

    // Over dm-integrity the data starts at 0 although the header is on the same device.
    let starts_at_zero = volume.header_place() == HeaderPlace::Detached && !volume.has_integrity();
    let detached = names_header || (volume.is_luks() && starts_at_zero);
    let is_in_geli_dump =
        volume.format == Some(VolumeFormat::Geli) && parts.contains(&Unjudged::Iterations);
    let needs_dump = is_in_geli_dump || (has_dump && parts.iter().any(Unjudged::is_in_a_dump));
    let mut finding = Finding::new(&volume.name, Severity::Suggestion, Fault::NotJudged(parts));
    if needs_dump {
        finding.remedy = Remedy::Dump {
            format: volume.format,
            detached,
        };
    }
    review.findings.push(finding);
}

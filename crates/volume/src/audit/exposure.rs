//! The rules about volumes that open without anybody's secret, and about the tokens that open them.

use super::fault::{Fault, Severity};
use super::review::Review;
use crate::{EmptyPassphrase, KeyCopy, Seen, Survey, Volume, VolumeFormat, methods};
use std::collections::HashSet;
use std::path::Path;

/// How someone else can get at a volume's key file.
#[derive(Clone, Debug, PartialEq)]
pub enum KeyLeak {
    /// Every machine has this key.
    Constant,
    Unencrypted(KeyCopy),
    /// It lies on the named volume, which opens without a secret.
    OnExposedVolume(KeyCopy, String),
    ReadableByOthers(KeyCopy),
}

fn has_constant_key(volume: &Volume) -> bool {
    let constant = ["/dev/zero", "/dev/null", "/dev/full"].map(Path::new);
    let mut files = volume.boot_entries().filter_map(|entry| entry.key_file());
    volume.has_constant_key || files.any(|file| constant.contains(&file.path.as_path()))
}

/// A key file that no longer opens the volume gives nothing away.
fn key_copies(volume: &Volume) -> &[KeyCopy] {
    let is_stale = volume
        .system
        .as_ref()
        .is_some_and(|system| system.key_file_opens == Some(false))
        && volume.boot_entries().all(|entry| entry.slot().is_none());
    if is_stale { &[] } else { &volume.key_copies }
}

fn opens_by_itself(volume: &Volume) -> bool {
    let mut slots = volume.header.keyslots.iter();
    has_constant_key(volume)
        || volume.key_exposed
        || slots.any(|slot| slot.is_clear || slot.empty_passphrase == EmptyPassphrase::Opens)
        || methods::enrolled(volume).any(|token| token.source.is_unbound())
        || key_copies(volume)
            .iter()
            .any(|copy| !copy.storage.plain.is_empty())
}

/// The names of the volumes that whoever has the machine can open, by themselves or with a key from another.
pub fn exposed_volumes(survey: &Survey) -> HashSet<&str> {
    let mut exposed = HashSet::new();
    loop {
        let count = exposed.len();
        for volume in survey.volumes.iter().chain(&survey.others) {
            let mut copies = key_copies(volume).iter();
            if opens_by_itself(volume)
                || copies.any(|copy| exposed_holder(copy, &exposed).is_some())
            {
                exposed.insert(volume.name.as_str());
            }
        }
        if exposed.len() == count {
            return exposed;
        }
    }
}

/// A ZFS dataset shares the key of the encryption root above it.
fn exposed_holder<'a>(copy: &'a KeyCopy, exposed: &HashSet<&str>) -> Option<&'a str> {
    let mut names = copy.storage.volumes.iter().flat_map(|name| {
        let ancestors = name.match_indices('/').map(|(end, _)| &name[..end]);
        ancestors
            .chain([name.as_str()])
            .filter(|name| !name.is_empty())
    });
    names.find(|name| exposed.contains(name))
}

pub fn key_file(review: &mut Review) {
    let volume = review.volume;
    if has_constant_key(volume) {
        return review.add(Severity::Critical, Fault::KeyFile(KeyLeak::Constant));
    }
    for copy in key_copies(volume) {
        let holder = exposed_holder(copy, review.exposed).filter(|name| *name != volume.name);
        let (severity, leak) = if !copy.storage.plain.is_empty() {
            (Severity::Critical, KeyLeak::Unencrypted(copy.clone()))
        } else if let Some(holder) = holder {
            (
                Severity::Critical,
                KeyLeak::OnExposedVolume(copy.clone(), holder.into()),
            )
        } else if copy.is_readable_by_others {
            (Severity::Warning, KeyLeak::ReadableByOthers(copy.clone()))
        } else {
            continue;
        };
        review.add(severity, Fault::KeyFile(leak));
    }
}

pub fn empty_passphrase(review: &mut Review) {
    let slots = review.volume.header.bound_slots().into_iter();
    for slot in slots.filter(|slot| slot.empty_passphrase == EmptyPassphrase::Opens) {
        review.add(Severity::Critical, Fault::EmptyPassphrase(slot.number));
    }
}

pub fn tpm_unbound(review: &mut Review) {
    for token in methods::enrolled(review.volume).filter(|token| token.source.is_unbound()) {
        review.add(Severity::Critical, Fault::TpmUnbound(token.kind.clone()));
    }
}

pub fn no_recovery(review: &mut Review) {
    let header = &review.volume.header;
    let slots = header.bound_slots();
    let needs_hardware = slots.iter().all(|slot| {
        header
            .tokens_of(slot)
            .any(|token| token.source.needs_hardware())
    });
    let is_whole =
        header.seen == Seen::Whole && review.volume.format != Some(VolumeFormat::BitLocker);
    if is_whole && !slots.is_empty() && needs_hardware {
        review.add(Severity::Warning, Fault::NoRecovery);
    }
}

pub fn token_unused(review: &mut Review) {
    for token in methods::enrolled(review.volume) {
        if let Some(why) = methods::unusable(review.volume, token) {
            review.add(
                Severity::Warning,
                Fault::TokenUnused(token.source.clone(), why),
            );
        }
    }
}

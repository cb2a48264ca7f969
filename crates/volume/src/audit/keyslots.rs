//! The rules about key slots: how well they resist guessing, and how long they take to open.

use super::fault::SlotTime;
use super::fault::{Fault, Severity, SlowUnlock, WeakKdf};
use super::review::Review;
use crate::Volume;
use crate::methods::{self, Method};
use crate::plan::Change;
use crate::policy::WORTH_PRIORITY;
use crate::policy::{FEWEST_PBKDF2_ITERATIONS, SLOW_UNLOCK, TOLERANCE};
use crate::unlock::Wait;
use crate::{Keyslot, Protection, Seen, Token, VolumeFormat, unlock};
use cipher::kdf::Rates;
use cipher::kdf::{Argon2, Cost};

pub fn clear_key(review: &mut Review) {
    let is_bitlocker = review.volume.format == Some(VolumeFormat::BitLocker);
    let slots = review.volume.header.keyslots.iter();
    for slot in slots.filter(|slot| slot.is_clear) {
        let fault = Fault::ClearKey {
            slot: slot.clone(),
            is_bitlocker,
        };
        review.add(Severity::Critical, fault);
    }
}

pub fn luks1(review: &mut Review) {
    if review.volume.format == Some(VolumeFormat::Luks1) {
        let slots_seen = review.volume.header.seen != Seen::Nothing;
        let is_needed = review.volume.grub().is_some_and(|grub| !grub.has_luks2());
        let severity = if is_needed {
            Severity::Suggestion
        } else {
            Severity::Warning
        };
        review.add_with(
            severity,
            Fault::Luks1 { slots_seen },
            [Change::HeaderVersion],
        );
    }
}

fn kdf_weakness(slot: &Keyslot) -> Option<(Severity, WeakKdf)> {
    Some(match slot.protection {
        Protection::Pbkdf2 {
            iterations: Some(few @ ..FEWEST_PBKDF2_ITERATIONS),
            ..
        } => (Severity::Critical, WeakKdf::FewIterations(few)),
        Protection::TrueCrypt => (Severity::Critical, WeakKdf::TrueCrypt),
        Protection::Pbkdf2 { .. } => (Severity::Warning, WeakKdf::Pbkdf2),
        Protection::Argon2 {
            memory: Some(memory),
            ..
        } if memory < Cost::LEAST_MEMORY => (Severity::Warning, WeakKdf::LittleMemory(memory)),
        Protection::Argon2 {
            variant: Argon2::I, ..
        } => (Severity::Suggestion, WeakKdf::Argon2i),
        Protection::Argon2 { .. } | Protection::BitLocker(_) | Protection::Unknown => return None,
    })
}

fn reaches_floor(slot: &Keyslot) -> bool {
    matches!(slot.cost(), Some(Cost::Pbkdf2 { hash, iterations, .. }) if iterations >= Cost::least_iterations(&hash))
}

pub fn weak_kdf(review: &mut Review) {
    let volume = review.volume;
    let has_only_pbkdf2 = matches!(volume.format, Some(VolumeFormat::Zfs | VolumeFormat::Geli));
    let mut slots: Vec<&Keyslot> = volume.header.keyslots.iter().collect();
    slots.sort_by_key(|slot| slot.number);

    for slot in slots {
        let Some((severity, weakness)) = kdf_weakness(slot) else {
            continue;
        };
        // The `luks1` finding covers LUKS1. For ZFS, GELI, GRUB and FIPS, enough iterations are the best there is.
        let is_unavoidable = volume.format == Some(VolumeFormat::Luks1)
            || ((has_only_pbkdf2 || volume.must_keep_pbkdf2()) && reaches_floor(slot));
        let tokens: Vec<&Token> = volume.header.tokens_of(slot).collect();
        if (weakness == WeakKdf::Pbkdf2 && is_unavoidable)
            || tokens.iter().any(|token| token.supplies_random_key())
            || volume.header.may_have_unseen_token(slot)
        {
            continue;
        }

        let tokens = tokens.iter().map(|token| token.kind.clone()).collect();
        let fault = Fault::WeakKdf {
            slot: slot.number,
            weakness,
            tokens,
            format: volume.format,
        };
        let change = Change::StrongerKdf { slot: slot.number };
        review.add_with(severity, fault, (!has_only_pbkdf2).then_some(change));
    }
}

pub fn hashed_passphrase(review: &mut Review) {
    let volume = review.volume;
    if volume.format == Some(VolumeFormat::Plain)
        && methods::of(volume).contains(&Method::Passphrase)
    {
        let fault = Fault::WeakKdf {
            slot: None,
            weakness: WeakKdf::SingleHash,
            tokens: Vec::new(),
            format: volume.format,
        };
        review.add(Severity::Critical, fault);
    }
}

fn cannot_be_lowered(cost: &Cost) -> bool {
    let Cost::Pbkdf2 {
        hash, iterations, ..
    } = cost
    else {
        return false;
    };
    *iterations <= Cost::least_iterations(hash)
}

/// A key slot, with what one try of it adds to a wait.
fn slot_time(volume: &Volume, number: u32, rates: &Rates) -> Option<SlotTime> {
    let slot = volume.header.slot(number)?;
    let in_grub = volume
        .grub()
        .map_or(0.0, |grub| grub.slowdown(slot.is_argon2()));
    Some(SlotTime {
        slot: number,
        cost: slot.least_cost()?,
        seconds: unlock::slot_seconds(volume, slot, rates)? * (1.0 + in_grub),
    })
}

/// The first slot in daily use that waits behind `slowest`, and is much quicker by itself.
fn held_up_slot(volume: &Volume, waits: &[Wait], slowest: &SlotTime, rates: &Rates) -> Option<u32> {
    // GRUB takes no notice of priorities, and LUKS1 has none.
    if volume.format != Some(VolumeFormat::Luks2) || volume.grub().is_some() {
        return None;
    }
    let behind = waits
        .iter()
        .filter(|wait| wait.tried_first.contains(&slowest.slot));
    let mut times = behind.filter_map(|wait| slot_time(volume, wait.slot, rates));
    Some(
        times
            .find(|own| own.seconds < slowest.seconds * WORTH_PRIORITY)?
            .slot,
    )
}

pub fn slow_unlock(review: &mut Review) {
    let volume = review.volume;
    let rates = &review.tools.rates;
    let aim = review.tools.unlock_time.0.as_secs_f64() * TOLERANCE;
    let limit = SLOW_UNLOCK.max(aim);
    let waits = unlock::waits(volume, rates).unwrap_or_default();
    let too_long = waits.iter().filter(|wait| wait.seconds > limit);
    let Some(longest) = too_long.max_by(|one, other| one.seconds.total_cmp(&other.seconds)) else {
        return;
    };

    let numbers = longest.tried_first.iter().chain([&longest.slot]);
    let mut tried: Vec<SlotTime> = numbers
        .filter_map(|number| slot_time(volume, *number, rates))
        .collect();
    tried.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    let Some(slowest) = tried.first().cloned() else {
        return;
    };

    let held_up = held_up_slot(volume, &waits, &slowest, rates);
    let mut changes = Vec::from_iter(held_up.map(|slot| Change::Priority { slot }));
    for slow in tried.iter().filter(|one| one.seconds > aim) {
        changes.push(Change::FasterKdf { slot: slow.slot });
    }

    let is_at_floor = tried.len() == 1 && cannot_be_lowered(&slowest.cost);
    // If the first slot is quick, only someone who uses a later one waits.
    let severity = if waits[0].seconds > limit && !is_at_floor {
        Severity::Warning
    } else {
        Severity::Suggestion
    };
    let mut slots = volume.header.keyslots.iter();
    let evidence = SlowUnlock {
        waits,
        slowest,
        is_lower_bound: slots.any(|slot| slot.cost() != slot.least_cost()),
        is_measured: rates.is_measured,
    };
    review.add_with(severity, Fault::SlowUnlock(evidence), changes);
}

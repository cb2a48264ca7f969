//! How long a volume takes to unlock: each slot's key derivation, added up in the order in which
//! cryptsetup, and GRUB before it, try the slots.

use super::boot::Loader;
use super::keyslot::{Keyslot, Priority};
use super::model::Volume;
use super::policy::SLOW_UNLOCK;
use super::token::Token;
use cipher::kdf::Rates;
use itertools::Itertools;

/// The wait for someone whose passphrase is in one slot.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub slot: u32,
    /// In all, with GRUB's part.
    pub seconds: f64,
    pub in_grub: f64,
    /// The other slots that are tried before it.
    pub tried_first: Vec<u32>,
}

/// One try of this slot alone in cryptsetup, with the check of the key that it gives.
pub fn slot_seconds(volume: &Volume, slot: &Keyslot, rates: &Rates) -> Option<f64> {
    let digest = volume
        .header
        .digest
        .as_ref()
        .and_then(|cost| rates.seconds(cost));
    Some(rates.seconds(&slot.least_cost()?)? + digest.unwrap_or(0.0))
}

/// The slots that cryptsetup tries at boot, in its order.
fn linux_order(volume: &Volume) -> Vec<&Keyslot> {
    let header = &volume.header;
    if let Some(only) = volume.boot_entries().find_map(|entry| entry.slot()) {
        return Vec::from_iter(header.slot(only));
    }
    let mut slots = usable(volume);
    slots.sort_by_key(|slot| slot.priority);
    slots
}

/// GRUB skips ignored slots and those it has no function for, and takes no notice of `prefer`.
fn grub_order(volume: &Volume) -> Vec<&Keyslot> {
    let Some(grub) = volume.grub() else {
        return Vec::new();
    };
    let mut slots = usable(volume);
    // With nothing but Argon2 it has to be a patched GRUB.
    if !grub.has_argon2() && !slots.iter().all(|slot| slot.is_argon2()) {
        slots.retain(|slot| !slot.is_argon2());
    }
    slots
}

fn usable(volume: &Volume) -> Vec<&Keyslot> {
    let slots = volume.header.keyslots.iter();
    slots
        .filter(|slot| !slot.unbound && slot.priority != Priority::Ignore)
        .collect()
}

fn up_to<'a>(order: &[&'a Keyslot], last: &Keyslot) -> Vec<&'a Keyslot> {
    let end = order.iter().position(|slot| slot.number == last.number);
    order[..end.map_or(order.len(), |at| at + 1)].to_vec()
}

pub fn wait_for(volume: &Volume, slot: &Keyslot, rates: &Rates) -> Option<Wait> {
    let in_linux = up_to(&linux_order(volume), slot);
    let in_grub = up_to(&grub_order(volume), slot);
    let seconds = |slot: &&Keyslot| slot_seconds(volume, slot, rates);
    let in_grub_seconds =
        |slot: &&Keyslot| Some(seconds(slot)? * volume.grub()?.slowdown(slot.is_argon2()));
    let linux: f64 = in_linux.iter().map(seconds).sum::<Option<f64>>()?;
    let grub: f64 = in_grub.iter().map(in_grub_seconds).sum::<Option<f64>>()?;

    let tried = in_grub
        .iter()
        .chain(&in_linux)
        .filter(|one| one.number != slot.number);
    let tried_first = tried.filter_map(|one| one.number).unique().collect();
    Some(Wait {
        slot: slot.number?,
        seconds: rates.overhead + linux + grub,
        in_grub: grub,
        tried_first,
    })
}

/// The slots that may be the one in daily use. A token goes straight to its own slot, and whoever
/// gave a slot priority meant that one.
pub(crate) fn daily_slots(volume: &Volume) -> Vec<&Keyslot> {
    let mut slots = if volume.grub().is_some() {
        grub_order(volume)
    } else {
        linux_order(volume)
    };
    // clevis types its key in as a passphrase, and so pays for every slot before its own.
    let header = &volume.header;
    if volume.grub().is_none()
        && let Some(own) = slots
            .iter()
            .find(|slot| header.tokens_of(slot).any(|token| token.kind == "clevis"))
    {
        return vec![own];
    }
    slots.retain(|slot| !header.may_have_unseen_token(slot));
    slots.retain(|slot| !header.tokens_of(slot).any(Token::supplies_random_key));
    if slots.iter().any(|slot| slot.priority == Priority::Prefer) && volume.grub().is_none() {
        slots.retain(|slot| slot.priority == Priority::Prefer);
    }
    slots
}

/// The wait for each of those, in the order in which they are tried. `None` if a cost is not known.
pub fn waits(volume: &Volume, rates: &Rates) -> Option<Vec<Wait>> {
    daily_slots(volume)
        .into_iter()
        .map(|slot| wait_for(volume, slot, rates))
        .collect()
}

/// Where the boot loader is not shown: the wait for the first slot if GRUB unlocks it, should that be long.
pub fn wait_if_grub(volume: &Volume, rates: &Rates) -> Option<Wait> {
    if volume.system.is_some() || volume.loader != Loader::Unseen || !volume.is_luks() {
        return None;
    }
    let with_grub = Volume {
        loader: Loader::Grub,
        ..volume.clone()
    };
    let slot = *daily_slots(&with_grub).first()?;
    let wait = wait_for(&with_grub, slot, rates)?;
    // GRUB seldom has Argon2, so such a slot is only worth the remark if it is slow anyway.
    let seconds = if slot.is_argon2() {
        wait.seconds - wait.in_grub
    } else {
        wait.in_grub
    };
    (seconds > SLOW_UNLOCK).then_some(wait)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BootEntry, Grub, Protection, System};
    use system::facts::Version;

    /// Slots that take so many seconds, in the header's order.
    fn volume(slots: &[(u32, u64, Priority)]) -> Volume {
        let slot = |&(number, seconds, priority): &(u32, u64, Priority)| Keyslot {
            number: Some(number),
            protection: Protection::Pbkdf2 {
                hash: Some("sha256".into()),
                iterations: Some(seconds * 4_000_000),
            },
            key_bits: Some(256),
            priority,
            ..Keyslot::default()
        };
        let mut volume = Volume::default();
        volume.header.keyslots = slots.iter().map(slot).collect();
        volume
    }

    fn seconds(volume: &Volume) -> Vec<(u32, f64)> {
        let waits = waits(volume, &Rates::typical()).unwrap();
        waits.iter().map(|wait| (wait.slot, wait.seconds)).collect()
    }

    #[test]
    fn slots_add_up_in_the_order_in_which_they_are_tried() {
        use Priority::{Ignore, Normal, Prefer};
        assert_eq!(
            seconds(&volume(&[(1, 2, Normal), (0, 9, Normal)])),
            [(1, 2.0), (0, 11.0)]
        );
        assert_eq!(
            seconds(&volume(&[(0, 9, Ignore), (1, 2, Normal)])),
            [(1, 2.0)]
        );

        let mut preferred = volume(&[(0, 9, Normal), (1, 2, Prefer)]);
        assert_eq!(seconds(&preferred), [(1, 2.0)]);

        let entries = vec![BootEntry {
            options: vec!["key-slot=0".into()],
            ..BootEntry::default()
        }];
        preferred.system = Some(System {
            entries,
            ..System::default()
        });
        assert_eq!(seconds(&preferred), [(0, 9.0)]);

        let grub = Some(Grub {
            version: Some(Version([2, 6, 0])),
            ..Grub::default()
        });
        preferred.system = Some(System {
            grub,
            ..System::default()
        });
        assert_eq!(seconds(&preferred), [(0, 101.0), (1, 112.0)]);
    }
}

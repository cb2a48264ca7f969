//! Chooses a new key derivation for a slot.

use super::{Operation, Tools};
use crate::{Keyslot, Reason, Volume, VolumeFormat, Withheld, policy, suits};
use cipher::Keyed;
use cipher::kdf::{Cost, Rates};
use serde::{Deserialize, Serialize};

/// All that has to be said to write a slot. Whatever is left out goes back to cryptsetup's default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotSettings {
    pub cost: Cost,
    /// LUKS1 uses the data's.
    pub cipher: Option<Keyed>,
}

impl SlotSettings {
    pub fn of(slot: &Keyslot) -> Option<Self> {
        Some(Self {
            cost: slot.cost()?,
            cipher: slot.cipher.clone(),
        })
    }

    /// Any initramfs can open a slot in AES-XTS, without a kernel module or AF_ALG.
    pub fn portable(mut self) -> Self {
        let portable = Keyed::built_in(cipher::DEFAULT);
        if self
            .cipher
            .as_ref()
            .is_some_and(|keyed| keyed.spec != portable.spec)
        {
            if let Cost::Pbkdf2 { key_bits, .. } = &mut self.cost {
                *key_bits = portable.bits;
            }
            self.cipher = Some(portable);
        }
        self
    }

    /// cryptsetup lowers the number of threads to that of the CPUs.
    pub fn describes(&self, slot: &Keyslot) -> bool {
        let mut found = Self::of(slot);
        if let (
            Some(Self {
                cost: Cost::Argon2 { threads, .. },
                ..
            }),
            Cost::Argon2 {
                threads: wanted, ..
            },
        ) = (&mut found, &self.cost)
        {
            *threads = *wanted;
        }
        found.as_ref() == Some(self)
    }
}

/// The slot's present cost, and its new settings.
fn retune(
    volume: &Volume,
    number: Option<u32>,
    tools: &Tools,
) -> Result<(Cost, SlotSettings), Withheld> {
    let slot = number
        .and_then(|number| volume.header.slot(number))
        .cloned()
        .unwrap_or_default();
    suits::convert_key(volume, &slot)?;
    let old = slot.cost().ok_or(Reason::HeaderNotSeen)?;
    let mut settings = SlotSettings {
        cost: new_cost(volume, &old, tools)?,
        cipher: slot.cipher,
    };
    // GRUB's core image has the modules for the present cipher, and perhaps no others.
    if volume.grub().is_none() {
        settings = settings.portable();
    }
    Ok((old, settings))
}

fn new_cost(volume: &Volume, old: &Cost, tools: &Tools) -> Result<Cost, Withheld> {
    let slowdown = volume.grub().map_or(0.0, |grub| {
        grub.slowdown(matches!(old, Cost::Argon2 { .. }))
    });
    let seconds = tools.unlock_time.0.as_secs_f64() / (1.0 + slowdown);

    let most_memory = match old {
        Cost::Pbkdf2 { hash, key_bits, .. } if volume.must_keep_pbkdf2() => {
            return Ok(tools.rates.pbkdf2_for(seconds, hash, *key_bits));
        }
        // Whatever unlocks the volume is known to have the memory that it needs now.
        Cost::Argon2 { memory, .. } if *memory >= Cost::LEAST_MEMORY => {
            tools.unlock_memory.min(*memory)
        }
        _ if volume.grub().is_some() => return Err(Reason::HoldsBoot.into()),
        Cost::Pbkdf2 { .. } | Cost::Argon2 { .. } => tools.unlock_memory,
    };
    let cost = tools.rates.argon2_for(seconds, most_memory);
    Ok(cost
        .or(Rates::typical().argon2_for(seconds, most_memory))
        .ok_or(Reason::HeaderNotSeen)?)
}

pub fn stronger(volume: &Volume, slot: Option<u32>, tools: &Tools) -> Result<Operation, Withheld> {
    let (old, settings) = retune(volume, slot, tools)?;
    if matches!(settings.cost, Cost::Pbkdf2 { .. })
        && settings.cost.guesses_per_second() >= old.guesses_per_second()
    {
        if volume.format == Some(VolumeFormat::Luks1) {
            return Err(Reason::Luks1.into());
        }
        return Err(Reason::HoldsBoot.into());
    }
    Ok(Operation::Slot {
        slot: slot.ok_or(Reason::HeaderNotSeen)?,
        settings,
    })
}

pub fn faster(volume: &Volume, slot: u32, tools: &Tools) -> Result<Operation, Withheld> {
    let (old, settings) = retune(volume, Some(slot), tools)?;
    if let Some(new) = tools.rates.seconds(&settings.cost)
        && let Some(old) = tools.rates.seconds(&old)
        && new < policy::WORTHWHILE_SHARE * old
    {
        return Ok(Operation::Slot { slot, settings });
    }
    Err(Reason::AtLowestCost.into())
}

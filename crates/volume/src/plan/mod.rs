//! Turns the changes that are wanted of a volume into operations, in an order that works, or says why
//! one is withheld. `audit`, `advise`, `tune` and `fix` all go by this one judgement.

mod flags;
mod keyslots;
mod operation;
#[cfg(test)]
mod tests;

pub use flags::{FlagSettings, boot_options};
pub use keyslots::SlotSettings;
pub use operation::{Operation, Rewrite};

use crate::suits::{self, LARGE_SECTOR};
use crate::{Priority, Volume, VolumeFormat, Withheld, unlock};
use cipher::kdf::{Cost, Rates};
use cipher::{Flags, Keyed};
use system::facts::Version;
use system::units::{Bytes, Time};

/// Something that a finding, or the user, wants of a volume.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    RepairHeader,
    Resume,
    RebuildInitramfs,
    HeaderVersion,
    /// A fragment of a header may not show the slot's number.
    StrongerKdf {
        slot: Option<u32>,
    },
    FasterKdf {
        slot: u32,
    },
    /// The slot is to be tried first.
    Priority {
        slot: u32,
    },
    Discards,
    /// Exactly these performance flags.
    Flags(Flags),
    Cipher(Keyed),
    Key,
    SectorSize,
}

/// What is known of the machine that unlocks the volume.
#[derive(Clone, Debug)]
pub struct Tools {
    /// Not known for a paste.
    pub cryptsetup: Option<Version>,
    pub rates: Rates,
    /// What a new key derivation aims for, and the most memory that it may need.
    pub unlock_time: Time,
    pub unlock_memory: Bytes,
}

impl Tools {
    /// For a machine that is not known.
    pub fn typical() -> Self {
        Self {
            cryptsetup: None,
            rates: Rates::typical(),
            unlock_time: Cost::USUAL_TIME,
            unlock_memory: Cost::MOST_MEMORY,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fix {
    pub operation: Operation,
    /// The changes that it makes.
    pub changes: Vec<Change>,
    /// The volume as the earlier fixes leave it.
    pub volume: Volume,
    /// How long unlocking through the changed slot should take on this machine.
    pub unlock_seconds: Option<f64>,
}

#[derive(Default)]
pub struct FixPlan {
    /// In the order in which to apply them.
    pub fixes: Vec<Fix>,
    /// For each change, the place of its fix, or why it has none.
    outcomes: Vec<(Change, Result<usize, Withheld>)>,
}

impl FixPlan {
    pub fn outcome(&self, change: &Change) -> Option<&Result<usize, Withheld>> {
        let found = self.outcomes.iter().find(|(own, _)| own == change);
        found.map(|(_, outcome)| outcome)
    }
}

impl Change {
    /// Changes with the same key share one fix. The header's format comes before the key slots, which
    /// may need LUKS2. Those come early, since every later step unlocks. The rewrite comes last, since
    /// it renumbers the slots and outdates the backups.
    fn order(&self) -> (u8, Option<u32>) {
        match self {
            Self::RepairHeader => (0, None),
            Self::Resume => (1, None),
            Self::RebuildInitramfs => (2, None),
            Self::HeaderVersion => (3, None),
            Self::StrongerKdf { slot } => (4, *slot),
            Self::FasterKdf { slot } => (4, Some(*slot)),
            Self::Priority { slot } => (5, Some(*slot)),
            Self::Discards => (6, None),
            Self::Flags(_) => (7, None),
            Self::Cipher(_) | Self::Key | Self::SectorSize => (8, None),
        }
    }
}

/// The operation that makes one change, if it suits the volume.
pub fn judge(volume: &Volume, change: &Change, tools: &Tools) -> Result<Operation, Withheld> {
    let rewrite = Rewrite::default();
    let operation = match change {
        Change::RepairHeader => Operation::RepairHeader,
        Change::Resume => Operation::FinishReencryption,
        Change::RebuildInitramfs => Operation::RebuildInitramfs,
        Change::HeaderVersion => Operation::Convert {
            to: VolumeFormat::Luks2,
        },
        Change::StrongerKdf { slot } => keyslots::stronger(volume, *slot, tools)?,
        Change::FasterKdf { slot } => keyslots::faster(volume, *slot, tools)?,
        Change::Priority { slot } => Operation::Priority {
            slot: *slot,
            priority: Priority::Prefer,
        },
        Change::Discards => flags::with_discards(volume),
        Change::Flags(performance) => flags::with_performance(volume, performance),
        Change::Cipher(keyed) => Operation::Reencrypt(Rewrite {
            cipher: Some(keyed.clone()),
            new_key: true,
            ..rewrite
        }),
        Change::Key => Operation::Reencrypt(Rewrite {
            new_key: true,
            ..rewrite
        }),
        Change::SectorSize => Operation::Reencrypt(Rewrite {
            sector_size: Some(LARGE_SECTOR),
            ..rewrite
        }),
    };
    suits::operation(volume, &operation, tools.cryptsetup)?;
    Ok(operation)
}

/// A fix that was planned earlier, for the volume as it is now.
pub fn again(volume: &Volume, fix: &Fix, tools: &Tools) -> Result<Fix, Withheld> {
    let mut plan = plan(volume, &fix.changes, tools);
    if let Some((_, Err(why))) = plan.outcomes.first() {
        return Err(why.clone());
    }
    Ok(plan.fixes.remove(0))
}

/// Each fix is planned for the volume as the earlier ones leave it.
pub fn plan(volume: &Volume, wanted: &[Change], tools: &Tools) -> FixPlan {
    let mut plan = FixPlan::default();
    let mut volume = volume.clone();
    let mut wanted = wanted.to_vec();
    wanted.sort_by_key(Change::order);

    for changes in wanted.chunk_by(|one, other| one.order() == other.order()) {
        let mut shared: Option<Operation> = None;
        let mut served = Vec::new();
        for change in changes {
            let outcome = judge(&volume, change, tools);
            plan.outcomes
                .push((change.clone(), outcome.clone().map(|_| plan.fixes.len())));
            if let Ok(operation) = outcome {
                shared = Some(operation.merged_with(shared));
                served.push(change.clone());
            }
        }
        let Some(operation) = shared else {
            continue;
        };

        let before = volume.clone();
        operation.predict(&mut volume);
        let slot = operation
            .slot()
            .and_then(|number| volume.header.slot(number));
        let wait = slot
            .filter(|_| tools.rates.is_measured)
            .and_then(|slot| unlock::wait_for(&volume, slot, &tools.rates));
        plan.fixes.push(Fix {
            operation,
            changes: served,
            volume: before,
            unlock_seconds: wait.map(|wait| wait.seconds),
        });
    }
    plan
}

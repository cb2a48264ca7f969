//! What a fix is made of.

use crate::cipher::{Flags, Keyed};
use crate::facts::Version;
use crate::kdf::Rates;
use crate::macros::words;
use crate::units::Time;
use crate::volume::{Reason, Withheld};
use serde::Serialize;

/// Something that a finding, or the user, wants of a volume.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Resume,
    HeaderVersion,
    /// The slot is to be tried first.
    Priority {
        slot: u32,
    },
    /// A fragment of a header may not show the slot's number.
    StrongerKdf {
        slot: Option<u32>,
    },
    FasterKdf {
        slot: u32,
    },
    Discards,
    /// Exactly these performance flags.
    Flags(Flags),
    Cipher(Keyed),
    Key,
    SectorSize,
}

/// What is known of the machine on which the steps will run.
#[derive(Clone, Debug)]
pub struct Tools {
    /// Not known for a paste.
    pub cryptsetup: Option<Version>,
    pub rates: Rates,
    /// What a new key derivation aims for.
    pub unlock_time: Time,
}

impl Tools {
    /// cryptsetup's own default.
    pub const USUAL_UNLOCK_TIME: Time = Time::millis(2000);

    /// An unknown cryptsetup is taken to be a current one, and the fix says which it needs.
    pub(super) fn has(&self, version: [u32; 3]) -> bool {
        self.cryptsetup
            .is_none_or(|installed| installed >= Version(version))
    }

    /// Withholds a fix that the installed cryptsetup is too old for.
    pub(super) fn require(&self, version: [u32; 3]) -> Result<(), Withheld> {
        match self.has(version) {
            true => Ok(()),
            false => Err(Reason::OldCryptsetup.about(Version(version))),
        }
    }
}

words! {
    StepRole, "role" {
        Check = "check", Backup = "backup", Change = "change", Persist = "persist", Verify = "verify",
        Reboot = "reboot",
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FixStep {
    pub role: StepRole,
    pub text: String,
    /// A line for a root shell, which fails if the step does. `None` for a step done by hand.
    pub command: Option<String>,
}

impl StepRole {
    pub(super) fn run(self, text: impl Into<String>, command: impl Into<String>) -> FixStep {
        FixStep {
            role: self,
            text: text.into(),
            command: Some(command.into()),
        }
    }

    pub(super) fn by_hand(self, text: impl Into<String>) -> FixStep {
        FixStep {
            role: self,
            text: text.into(),
            command: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Fix {
    /// What it does, starting with a verb.
    pub title: String,
    /// Such as "seconds".
    pub duration: String,
    /// Such as "your passphrase".
    pub asks_for: Option<String>,
    /// The trade-offs and risks to know of first.
    pub cautions: Vec<String>,
    /// The oldest cryptsetup that has its commands.
    pub needs: Option<Version>,
    pub steps: Vec<FixStep>,
    /// Empty if it cannot be undone.
    pub undo: Vec<FixStep>,
    /// Its main command, where that is safe without the other steps.
    pub safe_alone: Option<String>,
}

impl Fix {
    pub fn is_reversible(&self) -> bool {
        !self.undo.is_empty()
    }
}

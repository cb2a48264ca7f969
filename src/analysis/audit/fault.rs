//! What an audit can find, and what it proposes.

use super::gaps::Gap;
use crate::cipher::{Rating, Security};
use crate::fix::Change;
use crate::kdf::Cost;
use crate::macros::words;
use crate::units::Bytes;
use crate::volume::unlock::Wait;
use crate::volume::{
    Issuer, Keyslot, Mode, Reencryption, SegmentCipher, StackLayer, VolumeFormat, Withheld,
};

words! {
    Severity, "severity" { Critical = "critical", Warning = "warning", Suggestion = "suggestion" }
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// The name of the volume, or of the algorithm or device where there is no volume.
    pub subject: String,
    pub severity: Severity,
    pub fault: Fault,
    pub remedy: Remedy,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// Changes to the volume, the cheapest first.
    Change(Vec<Proposal>),
    /// A command that only reads, and shows what the audit lacked.
    Dump {
        format: Option<VolumeFormat>,
        detached: bool,
    },
    ListDrivers,
    /// It follows from the fault, and has no steps.
    Manual,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub change: Change,
    pub format: Option<VolumeFormat>,
    /// The place of its fix among all of the audit's, or why it has none.
    pub outcome: Result<usize, Withheld>,
}

impl Finding {
    pub fn proposals(&self) -> &[Proposal] {
        match &self.remedy {
            Remedy::Change(proposals) => proposals,
            _ => &[],
        }
    }

    /// The places of its fixes.
    pub fn fixes(&self) -> impl Iterator<Item = usize> {
        self.proposals()
            .iter()
            .filter_map(|one| one.outcome.as_ref().ok().copied())
    }
}

/// What is wrong, with the evidence.
#[derive(Clone, Debug)]
pub enum Fault {
    KeyExposed,
    /// An amount is unknown where its segment runs to the end of the device.
    Plaintext {
        plain: Option<Bytes>,
        encrypted: Option<Bytes>,
        mode: Option<Mode>,
    },
    PlainMember,
    /// The path that was asked about.
    PlainPath,
    PlainSwap,
    Reencrypting {
        state: Reencryption,
        requirements: Vec<String>,
    },
    ClearKey {
        slot: Keyslot,
        is_bitlocker: bool,
    },
    HardwareOnly,
    ShortIv {
        reach: Bytes,
        size: Option<Bytes>,
    },
    Cipher {
        cipher: SegmentCipher,
        rating: Rating,
    },
    Luks1 {
        slots_seen: bool,
    },
    /// `tokens` open the slot, and do not excuse it.
    WeakKdf {
        slot: Option<u32>,
        weakness: WeakKdf,
        tokens: Vec<String>,
        is_zfs: bool,
    },
    SmallSectors {
        disk_is_known: bool,
    },
    Misaligned {
        offset: Bytes,
        stripe: Bytes,
    },
    GenericDriver {
        driver: String,
        cpu_has_aes: bool,
        is_geli: bool,
        is_block_by_block: bool,
    },
    SwapByName {
        device: String,
    },
    ImplicitCipher {
        missing: Vec<&'static str>,
        one_time_key: bool,
    },
    /// ZFS's CCM mode.
    SlowCipher,
    TrimBlocked {
        /// Lowest first.
        layers: Vec<StackLayer>,
        issuer: Option<Issuer>,
    },
    SlowUnlock(SlowUnlock),
    Discards,
    NotJudged(Vec<Gap>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WeakKdf {
    FewIterations(u64),
    TrueCrypt,
    Pbkdf2,
    LittleMemory(Bytes),
    Argon2i,
}

#[derive(Clone, Debug)]
pub struct SlowUnlock {
    /// For each slot that may be the one in daily use, in the order in which they are tried.
    pub waits: Vec<Wait>,
    /// The slot that adds most to the longest wait, with its cost and its own seconds.
    pub slowest: (u32, Cost, f64),
    /// False if the times are those of a typical machine.
    pub is_measured: bool,
}

impl Fault {
    /// Whether it says that something could not be judged.
    pub fn is_undecided(&self) -> bool {
        matches!(self.name(), "not-judged" | "unknown-cipher")
    }

    /// The fixed word for scripts.
    pub fn name(&self) -> &'static str {
        match self {
            Self::KeyExposed => "key-exposed",
            Self::Plaintext { .. } | Self::PlainMember | Self::PlainPath => "not-encrypted",
            Self::PlainSwap => "plain-swap",
            Self::SlowCipher => "slow-cipher",
            Self::TrimBlocked { .. } => "trim-blocked",
            Self::SlowUnlock(_) => "slow-unlock",
            Self::Reencrypting { .. } => "reencrypting",
            Self::ClearKey { .. } => "clear-key",
            Self::HardwareOnly => "hardware-only",
            Self::ShortIv { .. } => "iv-32-bit",
            Self::Cipher { rating, .. } => match rating.security {
                Security::Broken => "broken-cipher",
                Security::Legacy => "legacy-cipher",
                Security::Unknown | Security::Sound => "unknown-cipher",
            },
            Self::Luks1 { .. } => "luks1",
            Self::WeakKdf { .. } => "weak-kdf",
            Self::SmallSectors { .. } => "small-sectors",
            Self::Misaligned { .. } => "misaligned",
            Self::GenericDriver { .. } => "generic-driver",
            Self::SwapByName { .. } => "swap-by-name",
            Self::ImplicitCipher { .. } => "implicit-cipher",
            Self::Discards => "discards",
            Self::NotJudged(_) => "not-judged",
        }
    }
}

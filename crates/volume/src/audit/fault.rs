//! What an audit can find, and what it proposes.

use super::exposure::KeyLeak;
use super::unjudged::Unjudged;
use crate::methods::Unusable;
use crate::next_boot::Layouts;
use crate::plan::Change;
use crate::unlock::Wait;
use crate::{
    Issuer, KeySource, Keyslot, Mode, Reencryption, SegmentCipher, StackLayer, Unencrypted,
    VolumeFormat, Withheld,
};
use cipher::kdf::Cost;
use cipher::{Rating, Security};
use system::macros::words;
use system::units::Bytes;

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
    /// The user knows of it, and has said that it does not count.
    pub is_accepted: bool,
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
    /// The place of its fix among all of the audit's, or why it has none. `None` if it was not planned.
    pub outcome: Option<Result<usize, Withheld>>,
}

impl Finding {
    pub fn new(subject: &str, severity: Severity, fault: Fault) -> Self {
        Self {
            subject: subject.into(),
            severity,
            fault,
            remedy: Remedy::Manual,
            is_accepted: false,
        }
    }

    /// Whether it is something to mend, and can fail a check.
    pub fn counts(&self) -> bool {
        self.fault.is_a_problem() && !self.is_accepted
    }

    pub fn proposals(&self) -> &[Proposal] {
        match &self.remedy {
            Remedy::Change(proposals) => proposals,
            Remedy::Dump { .. } | Remedy::ListDrivers | Remedy::Manual => &[],
        }
    }

    /// The places of its fixes.
    pub fn fixes(&self) -> impl Iterator<Item = usize> {
        self.proposals()
            .iter()
            .filter_map(|one| one.outcome.clone()?.ok())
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
    Unencrypted(Unencrypted),
    KeyFile(KeyLeak),
    EmptyPassphrase(Option<u32>),
    /// With the token's type.
    TpmUnbound(String),
    NoRecovery,
    TokenUnused(KeySource, Unusable),
    /// A paste shows that initramfs-tools skipped the option for this kind of token.
    OptionIgnored(KeySource),
    /// The lowest sector that failed its check, and how many did.
    IntegrityError {
        first: u64,
        count: usize,
    },
    /// With the slot that needs most, if it is shown.
    UnlockMemory(Option<(Option<u32>, Bytes)>),
    KeyboardLayout(Layouts),
    NextBoot(Vec<crate::next_boot::BootFailure>),
    HeaderDamaged,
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
        format: Option<VolumeFormat>,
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
    NotJudged(Vec<Unjudged>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WeakKdf {
    FewIterations(u64),
    TrueCrypt,
    /// Plain mode hashes a passphrase once, without a salt.
    SingleHash,
    Pbkdf2,
    LittleMemory(Bytes),
    Argon2i,
}

#[derive(Clone, Debug)]
pub struct SlowUnlock {
    /// For each slot that may be the one in daily use, in the order in which they are tried.
    pub waits: Vec<Wait>,
    /// The slot that adds most to the longest wait.
    pub slowest: SlotTime,
    /// A paste lacks a slot's hash or key size, so the times are the least that they can be.
    pub is_lower_bound: bool,
    /// False if the times are those of a typical machine.
    pub is_measured: bool,
}

/// What one try of a key slot adds to a wait.
#[derive(Clone, Debug)]
pub struct SlotTime {
    pub slot: u32,
    pub cost: Cost,
    pub seconds: f64,
}

words! {
    /// The fixed word for scripts.
    FindingName, "finding" {
        NotEncrypted = "not-encrypted", PlainSwap = "plain-swap", ClearKey = "clear-key", KeyExposed = "key-exposed",
        PlainMount = "plain-mount", KeyFileExposed = "key-file-exposed", EmptyPassphrase = "empty-passphrase",
        TpmUnbound = "tpm-unbound", NoRecovery = "no-recovery", TokenUnused = "token-unused",
        NextBoot = "next-boot", HeaderDamaged = "header-damaged",
        IntegrityError = "integrity-error", UnlockMemory = "unlock-memory",
        BrokenCipher = "broken-cipher", LegacyCipher = "legacy-cipher", UnknownCipher = "unknown-cipher", ShortIv = "iv-32-bit",
        WeakKdf = "weak-kdf", SlowUnlock = "slow-unlock", TrimBlocked = "trim-blocked", Discards = "discards", Luks1 = "luks1",
        Reencrypting = "reencrypting", HardwareOnly = "hardware-only", SmallSectors = "small-sectors", Misaligned = "misaligned",
        GenericDriver = "generic-driver", SlowCipher = "slow-cipher", SwapByName = "swap-by-name",
        ImplicitCipher = "implicit-cipher", NotJudged = "not-judged",
        /// Stands for the changes that the user asked for by an option.
        Requested = "requested",
    }
}

impl Fault {
    /// Whether it says that something could not be judged.
    pub fn is_undecided(&self) -> bool {
        matches!(
            self.name(),
            FindingName::NotJudged | FindingName::UnknownCipher
        )
    }

    /// That TRIM is on is a trade-off to know of, and nothing to mend.
    pub(crate) fn is_a_problem(&self) -> bool {
        self.name() != FindingName::Discards
    }

    pub fn name(&self) -> FindingName {
        match self {
            Self::KeyExposed => FindingName::KeyExposed,
            Self::Plaintext { .. }
            | Self::Unencrypted(Unencrypted::Member | Unencrypted::Path | Unencrypted::Dataset) => {
                FindingName::NotEncrypted
            }
            Self::Unencrypted(Unencrypted::Swap) => FindingName::PlainSwap,
            Self::Unencrypted(Unencrypted::Mount) => FindingName::PlainMount,
            Self::KeyFile(_) => FindingName::KeyFileExposed,
            Self::EmptyPassphrase(_) => FindingName::EmptyPassphrase,
            Self::TpmUnbound(_) => FindingName::TpmUnbound,
            Self::NoRecovery => FindingName::NoRecovery,
            Self::TokenUnused(..) | Self::OptionIgnored(_) => FindingName::TokenUnused,
            Self::IntegrityError { .. } => FindingName::IntegrityError,
            Self::UnlockMemory(_) => FindingName::UnlockMemory,
            Self::NextBoot(_) | Self::KeyboardLayout(_) => FindingName::NextBoot,
            Self::HeaderDamaged => FindingName::HeaderDamaged,
            Self::SlowCipher => FindingName::SlowCipher,
            Self::TrimBlocked { .. } => FindingName::TrimBlocked,
            Self::SlowUnlock(_) => FindingName::SlowUnlock,
            Self::Reencrypting { .. } => FindingName::Reencrypting,
            Self::ClearKey { .. } => FindingName::ClearKey,
            Self::HardwareOnly => FindingName::HardwareOnly,
            Self::ShortIv { .. } => FindingName::ShortIv,
            Self::Cipher { rating, .. } => match rating.security {
                Security::Broken => FindingName::BrokenCipher,
                Security::Legacy => FindingName::LegacyCipher,
                Security::Unknown | Security::Sound => FindingName::UnknownCipher,
            },
            Self::Luks1 { .. } => FindingName::Luks1,
            Self::WeakKdf { .. } => FindingName::WeakKdf,
            Self::SmallSectors { .. } => FindingName::SmallSectors,
            Self::Misaligned { .. } => FindingName::Misaligned,
            Self::GenericDriver { .. } => FindingName::GenericDriver,
            Self::SwapByName { .. } => FindingName::SwapByName,
            Self::ImplicitCipher { .. } => FindingName::ImplicitCipher,
            Self::Discards => FindingName::Discards,
            Self::NotJudged(_) => FindingName::NotJudged,
        }
    }
}

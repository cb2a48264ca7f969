//! Everything that advice can say. `report` puts it into words.

use crate::analysis::stats::Estimate;
use crate::case::{Caveats, Direction, Engine, Parameters, Setup};
use crate::cipher::Keyed;
use crate::facts::{Disk, Version};
use crate::kdf::Kdf;
use crate::macros::words;
use crate::plan::search::Purpose;
use crate::scheme::Recipe;
use crate::units::{Bytes, Speed, Time};
use crate::volume::{Checked, Reason};

words! {
    /// What a claim rests on, from most to least sure.
    Confidence, "confidence" {
        /// Real mappings, with intervals.
        Measured = "measured",
        /// Another engine or tool, too few samples, or rows with a caveat that matters.
        Estimated = "estimated",
        /// What is known in general, not this result.
        General = "general",
    }
}

#[derive(Clone, Debug)]
pub struct Advice {
    pub claim: Claim,
    pub confidence: Confidence,
    /// Of the rows that it rests on.
    pub caveats: Caveats,
}

#[derive(Clone, Debug)]
pub enum Claim {
    /// Use this cipher, as its scheme spells it.
    Cipher {
        keyed: Keyed,
        basis: Basis,
    },
    /// AES-256's speed over AES-128's.
    KeySize(Estimate),
    /// The share of the baseline's speed that is kept, in large and in small requests.
    Keeps {
        setup: Setup,
        large: Vec<Share>,
        small: Vec<Share>,
    },
    /// Speeds with no baseline to set them against. `not_a_disk` is the filesystem that they were taken on.
    Speeds {
        setup: Setup,
        speeds: Vec<Throughput>,
        not_a_disk: Option<String>,
    },
    Limit {
        limit: Limit,
        speeds: Vec<Throughput>,
    },
    /// The limit on a disk whose speed the user has given.
    LimitAgainst {
        disk: Speed,
        cipher: Speed,
        limit: Limit,
    },
    NotKnown(Gap),
    OwnTest(OwnTest),
    Commit(Commit),
    Rivalry(Rivalry),
    /// What the schemes of these setups leave readable.
    Protection(Vec<Setup>),
    /// How to make a whole stack. `is_answer` says that nothing else will be made.
    MakeStack {
        setup: Setup,
        recipe: Recipe,
        is_answer: bool,
    },
    /// The commands of several stacks are too many to end a run with.
    SeeStacks,
    /// These look faster, and are not sound.
    PassedOver(Vec<Setup>),
    /// No cost can be given, since there is encryption under the baseline.
    EncryptedBaseline(Option<Box<Disk>>),
    /// What the user's volume runs.
    InUse {
        setup: Setup,
        volume: Option<Box<Checked>>,
    },
    /// Its speed through a scratch file, and its cipher's with no disk.
    OwnWrites {
        setup: Setup,
        work: Parameters,
        speed: Speed,
        ceiling: Option<Speed>,
    },
    InPlace(InPlace),
    Search(Search),
    /// Other settings were measured outside a search, and one or none did clearly better.
    Variant(Option<Gain>),
    /// cryptsetup's own offset is right for the array.
    OwnOffset {
        offset: Bytes,
        stripe: Bytes,
    },
    NoFlagsOnFaith,
    Sectors(Sectors),
    Unlock(Unlocking),
    BootLoader,
    /// How to make the volume. With `on_any_system`, other systems' schemes are worth showing too.
    Make {
        engine: Engine,
        recipe: Recipe,
        on_any_system: bool,
    },
}

impl Claim {
    pub(super) fn is_about_formatting(&self) -> bool {
        matches!(
            self,
            Self::Make { .. }
                | Self::MakeStack { .. }
                | Self::SeeStacks
                | Self::Sectors(_)
                | Self::Unlock(_)
        )
    }

    pub(super) fn with(self, confidence: Confidence) -> Advice {
        Advice {
            claim: self,
            confidence,
            caveats: Caveats::default(),
        }
    }

    pub(super) fn general(self) -> Advice {
        self.with(Confidence::General)
    }
}

#[derive(Clone, Debug)]
pub enum Basis {
    /// It clearly beat a more standard cipher.
    Beats {
        loser: Setup,
        ratio: Estimate,
    },
    /// Nothing clearly beat it. `rival` is the fastest other sound cipher, with its speed over this one's.
    Holds {
        setup: Setup,
        speed: Speed,
        is_default: bool,
        slow_aes: bool,
        /// More samples might let a rival win.
        is_close: bool,
        rival: Option<(Setup, Estimate)>,
    },
    Unmeasured(Unmeasured),
}

/// What speaks for a cipher that has no figure.
#[derive(Clone, Debug)]
pub enum Unmeasured {
    Nothing,
    SlowAes(SlowAes),
    /// AES in another mode ran as only its instructions can.
    FastAes(Setup, Vec<Throughput>),
    ShorterKey(Setup, Vec<Throughput>),
}

/// Stacks that could take each other's place.
#[derive(Clone, Debug)]
pub struct Rivalry {
    pub chosen: Setup,
    /// It beat the one that a tie would have gone to.
    pub is_by_speed: bool,
    pub all: Vec<Setup>,
    pub leads: Vec<Lead>,
}

/// The fastest stack at one kind of work, against the next.
#[derive(Clone, Debug)]
pub struct Lead {
    pub work: Parameters,
    pub direction: Direction,
    pub first: crate::case::Layout,
    pub second: crate::case::Layout,
    pub ratio: Estimate,
    pub is_clear: bool,
}

/// The microseconds that encryption adds to a flushed write.
#[derive(Clone, Debug)]
pub struct Commit {
    pub setup: Setup,
    pub block: Bytes,
    /// At the median.
    pub added: Estimate,
    /// What it adds at p99, and that p99 itself.
    pub tail: Option<(Estimate, Estimate)>,
}

/// A user's plain and encrypted runs of another tool.
#[derive(Clone, Debug)]
pub struct OwnTest {
    pub pairs: Vec<TestPair>,
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Copy, Debug)]
pub struct TestPair {
    pub direction: Direction,
    pub is_random: bool,
    pub plain: Speed,
    pub encrypted: Speed,
}

/// What makes such a test misleading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    OneRequest,
    PageCache,
    Sizes,
    Depths,
}

/// How it is known that a CPU has no AES instructions.
#[derive(Clone, Copy, Debug)]
pub enum SlowAes {
    NotListed,
    RanAt(Speed),
}

#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub direction: Direction,
    pub factor: Estimate,
}

#[derive(Clone, Copy, Debug)]
pub struct Throughput {
    pub direction: Direction,
    pub speed: Speed,
    pub lower_bound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Disk,
    /// The disk, but the cipher is not much faster.
    DiskOnlyJust,
    Cipher,
    /// The cipher, since there is no disk.
    CipherOnRam,
    Unclear,
}

/// What a result cannot say.
#[derive(Clone, Copy, Debug)]
pub enum Gap {
    NoDisk,
    NoBaseline,
    NotADisk,
    Estimate,
    KernelCipherOnly,
    Pasted,
    BusyDisk,
    VolumeUnmeasured,
    Opal,
    InlineEncryption,
    Emulated,
}

/// What can be done to a volume in use.
#[derive(Clone, Debug)]
pub enum InPlace {
    /// `compared` other setups have an interval against it.
    Nothing { is_best: bool, compared: usize },
    Change {
        way: Way,
        gain: Box<Gain>,
        /// The cipher in use is not sound.
        for_safety: bool,
        hindrance: Option<Hindrance>,
        volume: Option<Box<Checked>>,
    },
    /// The cipher is not sound, and no sound one was measured.
    SeeAudit,
}

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Refresh,
    Reencrypt,
}

/// Why a change gets no command.
#[derive(Clone, Copy, Debug)]
pub enum Hindrance {
    Volume(Reason),
    /// With the version that it needs.
    OldCryptsetup(Version),
    OtherSectorSize,
}

/// `new` settings against `old`.
#[derive(Clone, Debug)]
pub struct Gain {
    pub new: Setup,
    pub old: Setup,
    pub ratio: Estimate,
}

#[derive(Clone, Debug)]
pub enum Search {
    NothingToTry,
    Undecided(crate::analysis::tuning::Unfinished),
    /// The gain has its 99% interval.
    Judged {
        purpose: Purpose,
        gain: Box<Gain>,
        rounds: usize,
        is_gain: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Sectors {
    OnlyLuks1,
    /// The device is not a multiple of this size.
    DoNotFit(u32),
    /// `gain` is the speed of 4096-byte sectors over 512-byte ones.
    Use {
        size: u32,
        physical: Option<u32>,
        gain: Option<Estimate>,
    },
}

#[derive(Clone, Debug)]
pub enum Unlocking {
    /// cryptsetup's own calibration will do.
    Usual,
    OnlyPbkdf2,
    Limited {
        memory: Bytes,
    },
    Scaled {
        memory: Bytes,
        passes: u64,
        time: Time,
        from: Kdf,
    },
}

//! What a result holds: a header, and entries.
//!
//! Released files open forever. So a field may be added, with a default, but never renamed or given
//! another meaning; anything else needs a new `FORMAT`, a migration in `file`, and a fixture.

use crate::case::{Case, Caveats, Direction, Setup, Status};
use crate::record::Event;
use crate::settings::{Purpose, Settings, Strategy};
use cipher::kdf::Kdf;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ops::Not;
use std::rc::Rc;
use system::facts::{Disk, Host};
use system::macros::words;
use system::paste::Unread;
use volume::Checked;

pub const FORMAT: u32 = 1;
/// In a result of `versus`, a round's number divided by this is its turn's.
pub const ROUNDS_IN_TURN: u32 = 10_000;
/// The most times that `versus` looks whether it may stop. They share an interval's risk.
pub const LOOKS_AT_TURNS: u32 = 10;

/// The first line of a result file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: u32,
    pub tool: String,
    pub started: Option<String>,
    pub label: Option<String>,
    /// The command line, with stand-ins for paths.
    pub command: Option<String>,
    pub series: Option<Series>,
    pub host: Host,
    pub disk: Option<Disk>,
    /// The volume in use, where that is what was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<Checked>,
    pub identity: Option<Identity>,
    /// What was not understood in each source of an import.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<Unread>,
    #[serde(with = "super::wire::settings")]
    pub settings: Settings,
    /// Entries name a case by its index here. `file` writes them, one at a time.
    #[serde(skip_serializing)]
    pub cases: Vec<Case>,
}

impl Header {
    pub fn physical_sector(&self) -> Option<u32> {
        self.disk.as_ref()?.physical_sector
    }

    pub fn new() -> Self {
        Self {
            format: FORMAT,
            tool: concat!("cryptmark ", env!("CARGO_PKG_VERSION")).into(),
            ..Self::default()
        }
    }

    /// The user's own mapping, if that is what was measured.
    pub fn setup_in_use(&self) -> Option<&Setup> {
        let mut setups = self.cases.iter().map(|case| &case.setup);
        setups.find(|setup| setup.is_in_use())
    }

    /// A search cannot go on later, and by then a volume in use has changed, and a tired disk has rested.
    pub fn can_resume(&self) -> bool {
        matches!(
            self.settings.strategy,
            Strategy::Fixed | Strategy::Paired { .. }
        ) && self.volume.is_none()
            && self.series.is_none()
    }

    /// The one boot in which it was measured, where that is known.
    pub fn boot(&self) -> Option<&str> {
        let spans_boots = self.series.as_ref().is_some_and(|series| series.boots);
        self.identity
            .as_ref()
            .filter(|_| !spans_boots)?
            .boot
            .as_deref()
    }
}

/// The result is one side of `versus`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Series {
    /// Random, and the same on the sides that took turns with each other.
    pub id: String,
    /// Each turn was a boot of a guest.
    pub boots: bool,
}

/// Salted hashes that let a resumed run recognise its machine and storage, and tell nobody else anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub salt: String,
    pub machine: String,
    pub storage: String,
    /// Unsalted, to tell whether two results are of one machine and of one boot, and too short to name either.
    pub mark: Option<String>,
    pub boot: Option<String>,
}

/// Every later line.
#[derive(Clone, Debug, Serialize, Deserialize, strum::EnumTryAs)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Proof(Proof),
    #[serde(rename = "verdict")]
    Exclusion(Exclusion),
    Screening(Screening),
    Sample(Sample),
    Summary(Imported),
    Reference(Reference),
    Kdf(Kdf),
    Trial(Trial),
    Stretch(Stretch),
    Event(Event),
    /// A remark on imported figures, or one that an earlier release wrote.
    Note(String),
    /// The CPU was slowed down at some time in the run.
    Throttled {},
    End(Ending),
}

/// The case's cipher was proved, and ran on this implementation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub case: usize,
    pub driver: Option<String>,
    /// The kernel modules behind the driver.
    pub modules: Option<Vec<String>>,
    pub lower_bound: bool,
}

/// The case has no figures, whatever samples came before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exclusion {
    pub case: usize,
    pub status: Status,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub case: usize,
    pub round: u32,
    pub direction: Direction,
    pub bytes: u64,
    pub seconds: f64,
    pub operations: u64,
    /// Pairs of nanoseconds and how many requests took about that long, rising.
    pub latency: Option<Vec<(u64, u64)>>,
    pub cpu_seconds: Option<f64>,
    pub load: Option<f64>,
    /// No device counter could confirm that the bytes moved.
    #[serde(default)]
    pub unconfirmed: bool,
    /// Other programs used the disk meanwhile.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub disturbed: bool,
    /// What a background write wrote meanwhile. It counts against the run's limit, and is not saved.
    #[serde(skip)]
    pub background: u64,
}

impl Sample {
    /// Of the first case in the first round, with nothing known beside its speed.
    pub fn new(direction: Direction, bytes: u64, seconds: f64, operations: u64) -> Self {
        Self {
            case: 0,
            round: 0,
            direction,
            bytes,
            seconds,
            operations,
            latency: None,
            cpu_seconds: None,
            load: None,
            unconfirmed: false,
            disturbed: false,
            background: 0,
        }
    }

    pub fn written(&self) -> u64 {
        self.background
            + if self.direction.encrypts() {
                self.bytes
            } else {
                0
            }
    }

    pub fn speed(&self) -> f64 {
        self.bytes as f64 / self.seconds
    }
}

/// The figures of one row, worked out from samples or read from another tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub bytes_per_second: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub samples: Option<u64>,
    pub seconds: Option<f64>,
    pub factor: Option<f64>,
    pub iops: Option<f64>,
    pub p50_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub cpu_percent: Option<f64>,
    pub load: Option<f64>,
}

/// A row that came without samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Imported {
    pub case: usize,
    pub direction: Direction,
    pub status: Status,
    pub reason: Option<String>,
    pub figures: Option<Rc<Figures>>,
    /// Boxed, since few of an import's many rows have one.
    pub factor_interval: Option<Box<(f64, f64)>>,
    #[serde(default)]
    pub unconfirmed: bool,
    #[serde(default, skip_serializing_if = "enumset::EnumSet::is_empty")]
    pub caveats: Caveats,
    /// The name of the result that it came from, where a source has rows of several.
    pub label: Option<String>,
    pub pairing: Option<Pairing>,
}

/// The part that a pasted run has in what its author's test says encryption costs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pairing {
    /// It was encrypted, and this case did the same work on the same storage without.
    Against(usize),
    /// Another run with its title and much the same speed stands for it.
    Repeat,
}

/// Unencrypted writing that shows how a disk's speed changes, and belongs to no row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub bytes: u64,
    pub seconds: f64,
}

/// The speed in memory of a case's cipher, which shows whether it could be faster on the disk.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Screening {
    pub case: usize,
    pub bytes_per_second: f64,
}

/// One timing of the fixed loop that tells how fast the machine itself was.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub round: u32,
    pub steps_per_second: f64,
}

/// A search has picked its challenger. Only rounds from `first_round` on may judge it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub purpose: Purpose,
    /// The cases of each side, workload for workload.
    pub defaults: Vec<usize>,
    pub challenger: Vec<usize>,
    /// How much each workload counts.
    pub weights: Vec<f64>,
    pub first_round: u32,
}

words! { Ending, "ending" { Complete = "complete", Interrupted = "interrupted", Budget = "budget", Error = "error" } }

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub header: Header,
    pub entries: Vec<Entry>,
}

/// Defines an iterator over the entries of one kind.
macro_rules! kinds {
    ($($name:ident: $variant:ident($type:ty)),*) => {$(
        pub fn $name(&self) -> impl DoubleEndedIterator<Item = &$type> {
            self.entries.iter().filter_map(|entry| if let Entry::$variant(one) = entry { Some(one) } else { None })
        }
    )*};
}

impl Record {
    pub fn new(header: Header) -> Self {
        let entries = Vec::new();
        Self { header, entries }
    }
    kinds!(samples: Sample(Sample), exclusions: Exclusion(Exclusion), references: Reference(Reference), proofs: Proof(Proof));
    kinds!(imported: Summary(Imported), kdfs: Kdf(Kdf), trials: Trial(Trial), notes: Note(String));
    kinds!(events: Event(Event), screenings: Screening(Screening));

    /// For each case, the number of rounds in which it has samples.
    pub fn rounds_taken(&self) -> Vec<u32> {
        let cases = &self.header.cases;
        let mut taken: HashSet<(usize, u32)> =
            self.samples().map(|one| (one.case, one.round)).collect();

        // A round that was cut off between a case's two directions does not count.
        if let (None, Some(last)) = (self.ending(), self.samples().next_back())
            && cases[last.case].workload.directions().last() != Some(&last.direction)
        {
            taken.remove(&(last.case, last.round));
        }

        let mut rounds = vec![0; cases.len()];
        taken.into_iter().for_each(|(case, _)| rounds[case] += 1);
        rounds
    }

    /// How many times the run could have stopped because of what it had measured.
    pub fn looks(&self) -> u32 {
        /// Results that do not say took this many with `--precision`, and otherwise one.
        const UNSTATED: u32 = 10;

        let stated = self
            .events()
            .filter_map(|event| event.clone().try_as_looks());
        let unstated = self.header.settings.precision.map_or(1, |_| UNSTATED);
        stated
            .reduce(u32::saturating_add)
            .unwrap_or(unstated)
            .max(1)
    }

    /// `None` for a file that was cut off.
    pub fn ending(&self) -> Option<Ending> {
        self.entries.last()?.try_as_end_ref().copied()
    }
}

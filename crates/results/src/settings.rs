//! How a plan's cases are run.

pub use super::purpose::{COMMIT, Purpose, STALL};
use crate::case::Case;
use system::group::grouped;
use system::macros::words;
use system::units::{Bytes, Percent, Time};

/// The fewest samples that give a 95% interval.
pub const LEAST_ROUNDS: u32 = 6;

/// How a run spends its time. It is chosen once, with the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    /// Every case gets the same number of samples.
    #[default]
    Fixed,
    /// Ciphers are sampled beside the baseline until the answer is precise. With `in_slices`, the run
    /// chooses the length of a sample too.
    Paired { in_slices: bool },
    /// Finds the best settings for one cipher.
    Search(Purpose),
    /// The same, by switching the options of the user's own mapping.
    Live(Purpose),
    /// Writes until the disk's speed is steady, and measures only then.
    Sustained,
}

impl Strategy {
    /// What is searched for, if this is a search of either kind.
    pub fn purpose(self) -> Option<Purpose> {
        match self {
            Self::Search(purpose) | Self::Live(purpose) => Some(purpose),
            Self::Fixed | Self::Paired { .. } | Self::Sustained => None,
        }
    }
}

/// What is `None` is chosen to fit, and then recorded.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub strategy: Strategy,
    pub preset: Option<String>,
    pub rounds: Option<u32>,
    pub time: Option<Time>,
    pub budget: Option<Time>,
    /// Sampling goes on until the deciding factors are this close.
    pub precision: Option<Percent>,
    pub size: Option<Bytes>,
    pub view: Option<View>,
    pub kdf: bool,
    /// The user chose the time, so a writing sample may write more to last that long.
    pub long_writes: bool,
    /// No cipher was named, so those that cannot be the answer need few samples.
    pub short_list: bool,
    /// No queue depth was named, so a slow disk may get a shorter queue.
    pub usual_depth: bool,
}

words! {
    /// Which figures a table shows.
    View, "view" { Speed = "speed", Cost = "cost", Latency = "latency", Scaling = "scaling" }
}

/// The cases of each candidate of a search, the defaults first. What is only there for reference is
/// left out: the baseline, and the volume in use unless it is what the search changes.
pub fn candidates(cases: &[Case], strategy: Strategy) -> Vec<Vec<usize>> {
    let is_live = matches!(strategy, Strategy::Live(_));
    let workloads = grouped(cases, |case| case.workload).len().max(1);
    let mut all: Vec<Vec<usize>> = Vec::from_iter(0..cases.len())
        .chunks(workloads)
        .map(Vec::from)
        .collect();

    // Earlier releases took the volume in use for the defaults.
    all.retain(|own| {
        let setup = &cases[own[0]].setup;
        own[0] == 0 || (!setup.is_baseline() && setup.is_in_use() == is_live)
    });
    all
}

/// The presets that can be run on a volume in use.
pub const VOLUME_PRESETS: [&str; 2] = ["desktop", "database"];

//! How a plan's cases are run.

use super::purpose::Purpose;
use super::request::Request;
use super::values::View;
use crate::case::Case;
use crate::group::grouped;
use crate::units::{Bytes, Percent, Time};

/// The fewest samples that give a 95% interval.
pub const LEAST_ROUNDS: u32 = 6;
/// With more setups, a round is too long for its samples to be neighbours.
const MOST_PAIRED_SETUPS: usize = 32;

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
    fn choose(request: &Request, cases: &[Case]) -> Self {
        let has_usual_pace = request.rounds.is_none() && request.time.is_none();
        let can_pair = cases.iter().any(|case| case.setup.is_baseline())
            && cases.iter().all(|case| case.setup.layout().is_plain())
            && grouped(cases, |case| &case.setup).len() <= MOST_PAIRED_SETUPS;

        if request.sustained {
            Self::Sustained
        } else if request.precision.is_some() || (has_usual_pace && can_pair) {
            Self::Paired {
                in_slices: has_usual_pace && can_pair,
            }
        } else {
            Self::Fixed
        }
    }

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

impl Settings {
    /// What `request` says, of which `options` came from the command line.
    pub(super) fn of(request: &Request, options: &Request, cases: &[Case]) -> Self {
        Self {
            strategy: Strategy::choose(request, cases),
            preset: None,
            rounds: request.rounds.map(|rounds| rounds.0),
            time: request.time,
            budget: request.budget,
            precision: request.precision,
            size: request.size.map(|size| size.0),
            view: request.view,
            kdf: request.kdf,
            long_writes: options.time.is_some(),
            usual_depth: request.iodepth.is_empty(),
            short_list: false,
        }
    }
}

//! What a search for the best settings found.

use crate::analysis::Estimate;
use crate::analysis::tuning::{SearchOutcome, Unfinished};
use crate::case::Setup;
use crate::policy::MARGIN;
use crate::record::Record;
use crate::settings::Purpose;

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
    Undecided(Unfinished),
    /// The gain has its 99% interval.
    Judged {
        purpose: Purpose,
        gain: Box<Gain>,
        rounds: usize,
        is_gain: bool,
    },
}

impl Search {
    pub fn of(record: &Record) -> Option<Self> {
        if let Some(unfinished) = Unfinished::of(record) {
            return Some(Self::Undecided(unfinished));
        }
        let outcome = SearchOutcome::of(record)?;
        let old = record.header.cases[outcome.trial.defaults[0]].setup.clone();
        let new = record.header.cases[outcome.trial.challenger[0]]
            .setup
            .clone();
        let Some(ratio) = outcome.gain.filter(|_| old != new) else {
            return Some(Self::NothingToTry);
        };
        Some(Self::Judged {
            purpose: outcome.trial.purpose,
            gain: Box::new(Gain { new, old, ratio }),
            rounds: outcome.rounds,
            is_gain: outcome.is_gain(),
        })
    }

    /// The gain, if it was confirmed.
    pub fn confirmed(&self) -> Option<&Gain> {
        match self {
            Self::Judged {
                gain,
                is_gain: true,
                ..
            } => Some(gain),
            Self::Judged { .. } | Self::NothingToTry | Self::Undecided(_) => None,
        }
    }

    /// Whether the samples leave room for a gain that would be worth having.
    pub fn is_open(&self) -> bool {
        match self {
            Self::NothingToTry => false,
            Self::Undecided(_) => true,
            Self::Judged { gain, is_gain, .. } => !is_gain && gain.ratio.bounds().1 > MARGIN,
        }
    }
}

//! Judges a search's challenger against the defaults.

use super::measure::Measure;
use super::stats::{self, Estimate};
use crate::policy::{LEAST_GAIN, MARGIN};
use crate::record::{Record, Sample, Trial};
use crate::settings;
use crate::settings::Strategy;
use std::collections::{BTreeSet, HashMap};

fn merit(record: &Record, sample: &Sample) -> Option<f64> {
    let work = record.header.cases[sample.case].workload.parameters();
    Measure::of(work, sample.direction, false).score(sample)
}

/// The challenger's weighted merit over the defaults', in each of the trial's rounds.
pub fn gains(record: &Record, trial: &Trial) -> Vec<f64> {
    let fresh = || {
        record
            .samples()
            .filter(|sample| sample.round >= trial.first_round)
    };
    let merits: HashMap<(usize, u32), f64> = fresh()
        .filter_map(|sample| Some(((sample.case, sample.round), merit(record, sample)?)))
        .collect();
    let gain = |round| {
        let parts = trial
            .challenger
            .iter()
            .zip(&trial.defaults)
            .zip(&trial.weights);
        let logs = parts.map(|((new, old), weight)| {
            Some(weight * (merits.get(&(*new, round))? / merits.get(&(*old, round))?).ln())
        });
        Some((logs.sum::<Option<f64>>()? / trial.weights.iter().sum::<f64>()).exp())
    };
    fresh()
        .map(|sample| sample.round)
        .collect::<BTreeSet<u32>>()
        .into_iter()
        .filter_map(gain)
        .collect()
}

/// The usual gain, by which a search ranks its candidates.
pub fn score(record: &Record, trial: &Trial) -> f64 {
    stats::median(gains(record, trial)).unwrap_or(0.0)
}

/// How far a search got that can say nothing for or against the defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unfinished {
    /// Of the candidates other than the defaults.
    pub tried: usize,
    pub candidates: usize,
}

impl Unfinished {
    /// A confirmed gain stands by itself. Keeping the defaults also takes every candidate to have been tried.
    pub fn of(record: &Record) -> Option<Self> {
        let cases = &record.header.cases;
        let outcome = SearchOutcome::of(record);
        if outcome.is_none() && record.header.settings.strategy.purpose().is_none() {
            return None;
        }

        let sampled: BTreeSet<usize> = record.samples().map(|sample| sample.case).collect();
        let ended: BTreeSet<usize> = record.exclusions().map(|verdict| verdict.case).collect();
        let mut field = settings::candidates(cases, record.header.settings.strategy);
        field.retain(|candidate| {
            candidate[0] != 0 && !candidate.iter().any(|case| ended.contains(case))
        });
        let tried = field
            .iter()
            .filter(|candidate| candidate.iter().all(|case| sampled.contains(case)))
            .count();

        let decided = outcome.is_some_and(|outcome| {
            let judged = outcome.gain.is_some_and(|gain| gain.interval.is_some());
            outcome.is_gain()
                || (tried == field.len()
                    && (judged || outcome.trial.challenger == outcome.trial.defaults))
        });
        (!decided).then_some(Self {
            tried,
            candidates: field.len(),
        })
    }
}

pub struct SearchOutcome<'a> {
    pub trial: &'a Trial,
    /// With its 99% interval.
    pub gain: Option<Estimate>,
    pub rounds: usize,
    least_gain: f64,
}

impl<'a> SearchOutcome<'a> {
    pub fn of(record: &'a Record) -> Option<Self> {
        let trial = record.trials().next_back()?;
        let failed = record.exclusions().any(|verdict| {
            trial.challenger.contains(&verdict.case) || trial.defaults.contains(&verdict.case)
        });
        let gains = if failed {
            Vec::new()
        } else {
            gains(record, trial)
        };
        Some(Self {
            trial,
            rounds: gains.len(),
            gain: Estimate::of(gains, 0.99),
            // A live search takes its rounds in a few long blocks, between which the disk can drift.
            least_gain: match record.header.settings.strategy {
                Strategy::Live(_) => MARGIN,
                Strategy::Fixed
                | Strategy::Paired { .. }
                | Strategy::Search(_)
                | Strategy::Sustained => LEAST_GAIN,
            },
        })
    }

    pub fn is_gain(&self) -> bool {
        self.gain.is_some_and(|gain| gain.is_above(self.least_gain))
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::Fake;
    use super::*;
    use crate::record::Entry;
    use crate::settings::Purpose;

    fn is_gain(defaults: &[f64], challenger: &[f64], first_round: u32) -> bool {
        let flags =
            |setup: &mut crate::record::wire::Setup| setup.flags = "same_cpu_crypt".parse().ok();
        let mut record = Fake::disk()
            .row("aes-xts-plain64", 512, defaults)
            .row_with("aes-xts-plain64", 512, challenger, flags)
            .record;
        let trial = Trial {
            purpose: Purpose::Nas,
            defaults: vec![0, 1],
            challenger: vec![2, 3],
            weights: vec![1.0; 2],
            first_round,
        };
        record.entries.push(Entry::Trial(trial));
        SearchOutcome::of(&record).unwrap().is_gain()
    }

    #[test]
    fn the_rounds_that_chose_the_winner_do_not_judge_it() {
        let lucky_at_first = [
            [200.0; 40].as_slice(),
            &[100.0, 90.0, 100.0, 110.0, 100.0, 95.0, 105.0, 100.0],
        ]
        .concat();
        assert!(is_gain(&[100.0; 40], &lucky_at_first[..40], 0));

        assert!(!is_gain(&[100.0; 48], &lucky_at_first, 40));
    }

    #[test]
    fn noise_is_rarely_a_gain() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut noise = || {
            (0..12)
                .map(|_| 50.0 + 100.0 * random.f64())
                .collect::<Vec<f64>>()
        };
        assert!((0..500).filter(|_| is_gain(&noise(), &noise(), 0)).count() <= 5);
    }
}

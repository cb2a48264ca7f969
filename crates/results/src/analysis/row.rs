//! The figures of one case in one direction, and how rows are set against each other.

use super::measure::Measure;
use super::stats::{self, Estimate};
use crate::case::{Case, Caveats, Direction, Parameters, Setup, Status};
use crate::record::{Figures, Proof};
use cipher::Security;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// The case's index in the record.
    pub index: usize,
    pub case: &'a Case,
    pub direction: Direction,
    pub status: Status,
    /// Why there are no figures, or why they are in doubt.
    pub reason: Option<&'a str>,
    pub figures: Option<Rc<Figures>>,
    /// The speed in each round, in order. Empty for an imported row.
    pub rounds: Box<[(u32, f64)]>,
    /// The same speeds, without the time for which other work had the CPU.
    pub on_cpu: Box<[f64]>,
    /// Where its work is judged by latency.
    pub latency: Option<Rc<Latency>>,
    /// The place of its baseline among the result's rows.
    pub baseline: Option<u32>,
    /// Its speed over the baseline's.
    pub factor: Option<Estimate>,
    pub proof: Option<&'a Proof>,
    pub unconfirmed: bool,
    pub caveats: Caveats,
    /// The name of the result that it belongs to.
    pub label: Option<&'a str>,
    pub strength: Option<u32>,
    pub security: Option<Security>,
}

#[derive(Debug)]
pub struct Latency {
    pub measure: Measure,
    /// Over all its requests.
    pub micros: f64,
    /// The score in each round, in order.
    pub rounds: Box<[(u32, f64)]>,
}

impl<'a> Row<'a> {
    pub fn setup(&self) -> &'a Setup {
        &self.case.setup
    }

    pub fn work(&self) -> Parameters {
        self.case.workload.parameters()
    }

    pub fn figure<T>(&self, pick: impl FnOnce(&Figures) -> Option<T>) -> Option<T> {
        pick(self.figures.as_ref()?)
    }

    pub fn speed(&self) -> Option<f64> {
        self.figure(|figures| Some(figures.bytes_per_second))
    }

    /// The confidence interval of its speed.
    pub fn interval(&self) -> Option<(f64, f64)> {
        self.figure(|figures| figures.low.zip(figures.high))
    }

    pub fn driver(&self) -> Option<&'a str> {
        self.setup()
            .pinned_driver()
            .or(self.proof.and_then(|proof| proof.driver.as_deref()))
    }

    pub fn is_lower_bound(&self) -> bool {
        self.proof.is_some_and(|proof| proof.lower_bound)
    }

    /// Whether its samples cannot tell it from the baseline.
    pub fn ties_with_baseline(&self) -> bool {
        let holds_one = |factor: Estimate| {
            factor.interval.is_some() && !factor.is_above(1.0) && !factor.is_below(1.0)
        };
        !self.setup().is_baseline() && self.factor.is_some_and(holds_one)
    }

    pub fn measure(&self) -> Measure {
        self.latency
            .as_ref()
            .map_or(Measure::Speed, |latency| latency.measure)
    }

    /// The measure in which it can be set against `other`.
    pub(crate) fn measure_with(&self, other: &Row) -> Measure {
        if self.measure() == other.measure() {
            self.measure()
        } else {
            Measure::Speed
        }
    }

    fn latency_in(&self, measure: Measure) -> Option<&Latency> {
        self.latency
            .as_deref()
            .filter(|latency| latency.measure == measure)
    }

    /// Its latency in microseconds, where its work is judged by that.
    pub fn micros(&self) -> Option<f64> {
        Some(self.latency.as_ref()?.micros)
    }

    /// Its figure in a form of which more is better: the speed, or one over the latency.
    pub fn score(&self, measure: Measure) -> Option<f64> {
        self.latency_in(measure)
            .map(|latency| 1.0 / latency.micros)
            .or(self.speed())
    }

    /// The same for each round.
    pub(crate) fn scores(&self, measure: Measure) -> &[(u32, f64)] {
        self.latency_in(measure)
            .map_or(&self.rounds, |latency| &latency.rounds)
    }

    fn score_in(&self, measure: Measure, round: u32) -> Option<f64> {
        let scores = self.scores(measure);
        let at = scores
            .binary_search_by_key(&round, |(round, _)| *round)
            .ok()?;
        Some(scores[at].1)
    }
}

/// The one comparison: how much better the first of each pair does, taken together. `Effect` gives its verdict.
///
/// The ratio is that of the rows' own figures, so it agrees with them wherever they are shown. The interval
/// comes from samples of the same round, since machines drift. Rows without rounds give none.
pub fn ratio(pairs: &[(&Row, &Row)]) -> Option<Estimate> {
    let of_figures = mean_ratio(pairs, |row, other| row.score(row.measure_with(other)))?;
    let (first, second) = pairs.first()?;
    let rounds = first.scores(first.measure_with(second)).iter();
    let in_rounds = rounds.filter_map(|(round, _)| {
        mean_ratio(pairs, |row, other| {
            row.score_in(row.measure_with(other), *round)
        })
    });
    Some(Estimate::around(
        of_figures,
        Estimate::of(in_rounds.collect(), 0.95),
    ))
}

/// `score` gives a row's figure, in the measure that it shares with the other of its pair.
fn mean_ratio(pairs: &[(&Row, &Row)], score: impl Fn(&Row, &Row) -> Option<f64>) -> Option<f64> {
    let ratios = pairs
        .iter()
        .map(|(one, other)| Some(score(one, other)? / score(other, one)?));
    stats::geometric_mean(ratios.collect::<Option<Vec<f64>>>()?)
}

/// The median of a row's speed over its baseline's, in the rounds that they share.
pub(super) fn paired_factor(row: &Row, baseline: &Row, confidence: f64) -> Option<Estimate> {
    let each = row.rounds.iter();
    let each =
        each.filter_map(|(round, speed)| Some(speed / baseline.score_in(Measure::Speed, *round)?));
    Estimate::of(each.collect(), confidence)
}

/// One setup's rows. There is always at least one.
#[derive(Clone)]
pub struct Group<'a> {
    pub setup: &'a Setup,
    pub rows: Vec<&'a Row<'a>>,
}

impl<'a> Group<'a> {
    pub(super) fn of(rows: Vec<&'a Row<'a>>) -> Self {
        let setup = rows[0].setup();
        Self { setup, rows }
    }

    /// Each of this setup's rows with `other`'s for the same work.
    pub fn pairs(&self, other: &Self) -> Vec<(&'a Row<'a>, &'a Row<'a>)> {
        let key = |row: &Row| (row.case.workload, row.direction);
        let theirs: HashMap<_, _> = other.rows.iter().map(|row| (key(row), *row)).collect();

        self.rows
            .iter()
            .filter_map(|row| Some((*row, *theirs.get(&key(row))?)))
            .collect()
    }

    /// How much faster this setup is than `other`, over all the work that both did.
    pub fn against(&self, other: &Self) -> Option<Estimate> {
        ratio(&self.pairs(other))
    }

    pub fn speed(&self) -> f64 {
        stats::geometric_mean(self.rows.iter().filter_map(|row| row.speed())).unwrap_or(0.0)
    }
}

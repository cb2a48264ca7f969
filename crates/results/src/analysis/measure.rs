//! Which figure stands for a kind of work: its speed, or how long its requests take.

use super::stats;
use crate::case::{Case, Direction, Parameters};
use crate::record::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Speed,
    /// What a database waits for at each commit.
    MedianLatency,
    /// The 99th percentile, which is what is felt as a stall.
    TailLatency,
}

impl Measure {
    /// With `is_about_stalls`, reads of an idle disk are there to be set against those during a write.
    pub fn of(work: Parameters, direction: Direction, is_about_stalls: bool) -> Self {
        match direction {
            Direction::Read if work.background || is_about_stalls => Self::TailLatency,
            Direction::Write if work.fdatasync => Self::MedianLatency,
            Direction::Read | Direction::Write | Direction::Encrypt | Direction::Decrypt => {
                Self::Speed
            }
        }
    }

    /// The quantile of the latencies that it takes.
    pub(crate) fn quantile(self) -> Option<f64> {
        match self {
            Self::Speed => None,
            Self::MedianLatency => Some(0.5),
            Self::TailLatency => Some(0.99),
        }
    }

    /// One sample's figure, of which more is better.
    pub fn score(self, sample: &Sample) -> Option<f64> {
        let latency = self.quantile().zip(sample.latency.as_ref());
        let score = match latency {
            Some((share, latencies)) => 1.0 / stats::latency(latencies, share)?,
            None => sample.speed(),
        };
        Some(score).filter(|score| score.is_normal())
    }
}

/// Whether a plan has only small reads, with and without a large write beside them.
pub fn is_about_stalls(cases: &[Case]) -> bool {
    let mut works = cases.iter().map(|case| case.workload.parameters());
    works.clone().any(|work| work.background)
        && works.all(|work| work.is_random() && work.reads() == 100)
}

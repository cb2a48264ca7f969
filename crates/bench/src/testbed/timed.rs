//! Timed passes of work, and the samples that they become once the device's counters agree.

use crate::load::Outcome;
use crate::policy::{CONFIRMED_SHARE, SERVED_BY_CACHE};
use results::case::{Case, Direction, Target};
use results::record::Sample;
use system::error::{Error, Result};
use system::host::usage::{self, Meter};
use system::units::Bytes;

/// Runs `work`, and returns with its result how many cores were busy on average. That is over all of its
/// time, of which only a part may count for the sample.
pub fn metered<T>(meter: Meter, work: impl FnOnce() -> Result<T>) -> Result<(T, Option<f64>)> {
    let begun = std::time::Instant::now();
    let before = meter.read();
    let done = work()?;
    let used = meter
        .read()
        .zip(before)
        .map(|(after, before)| after - before);
    let cores = used.map(|used| used / begun.elapsed().as_secs_f64());

    // A sample that was cut short is no sample.
    system::interrupt::check()?;
    Ok((done, cores))
}

/// One or more passes of I/O, with what the machine saw of them.
pub struct Timed {
    pub outcome: Outcome,
    pub cpu_seconds: Option<f64>,
    /// The bytes that the device's counters saw: reads, then writes.
    pub counted: Option<[u64; 2]>,
    /// The bytes that other programs moved on the disks under a volume in use.
    pub others: u64,
}

impl Timed {
    pub fn bytes(&self) -> u64 {
        self.outcome.tallies.iter().map(|tally| tally.bytes).sum()
    }

    pub fn written(&self) -> u64 {
        self.outcome.tallies[1].bytes + self.outcome.background
    }

    pub fn add(&mut self, more: Self) -> Result<()> {
        self.cpu_seconds = self
            .cpu_seconds
            .zip(more.cpu_seconds)
            .map(|(one, other)| one + other);
        self.counted = self
            .counted
            .zip(more.counted)
            .map(|(one, other)| [0, 1].map(|way| one[way] + other[way]));
        self.others += more.others;
        self.outcome.add(&more.outcome)
    }

    /// One sample for each direction. The caller fills in the case and the round.
    pub fn samples(&self, case: &Case) -> Result<Vec<Sample>> {
        let Outcome {
            seconds, tallies, ..
        } = &self.outcome;

        let disturbed = self.others > (self.bytes() / 50).max(Bytes::kib(64).0);

        let mut samples = Vec::new();
        for (way, direction) in [Direction::Read, Direction::Write].into_iter().enumerate() {
            let tally = &tallies[way];
            if tally.bytes == 0 || *seconds <= 0.0 {
                continue;
            }

            let share = self
                .counted
                .map(|counted| counted[way] as f64 / tally.bytes as f64);
            if let Some(share) = share.filter(|share| *share < SERVED_BY_CACHE) {
                let percent = (share * 100.0).round();
                return Err(Error::failed(format!(
                    "the device's counters saw {percent}% of the bytes: a cache served the {direction}s"
                )));
            }
            samples.push(Sample {
                latency: Some(tally.latency()),
                disturbed,
                background: if samples.is_empty() {
                    self.outcome.background
                } else {
                    0
                },
                // Memory has no counters, and no cache to stand in for it either.
                unconfirmed: share.map_or(case.setup.target() != Some(Target::Ram), |share| {
                    share < CONFIRMED_SHARE
                }),
                cpu_seconds: self.cpu_seconds,
                load: usage::load(),
                ..Sample::new(direction, tally.bytes, *seconds, tally.operations)
            });
        }
        Ok(samples)
    }
}

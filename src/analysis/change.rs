//! Whether a row really changed between two runs.
//!
//! Runs differ by more than the samples within one suggest, so each interval is widened by an allowance
//! for that, and a verdict also needs the reference loop to show that the machine was not the cause.

use super::Row;
use super::stats::{self, Estimate, outside};
use crate::macros::words;
use crate::record::Record;

/// A change whose whole interval lies within this is `same`.
pub const MARGIN: f64 = 0.15;
/// What identical runs may differ by beyond their own samples' spread: in memory, and on storage.
const DRIFT: [f64; 2] = [1.03, 1.08];
/// The chance of any false verdict that is shared out among a comparison's rows.
const RISK: f64 = 0.05;

words! { Verdict, "verdict" { Faster = "faster", Slower = "slower", Same = "same", Unknown = "unknown" } }

/// After over before.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub point: f64,
    pub interval: Option<(f64, f64)>,
}

impl Ratio {
    fn verdict(self) -> Verdict {
        match self.interval {
            Some((low, high)) if low >= 1.0 - MARGIN && high <= 1.0 + MARGIN => Verdict::Same,
            Some((_, high)) if high < 1.0 - MARGIN / 2.0 => Verdict::Slower,
            Some((low, _)) if low > 1.0 + MARGIN / 2.0 => Verdict::Faster,
            _ => Verdict::Unknown,
        }
    }
}

/// The reference loop's speed in each round of a run.
#[derive(Default)]
pub struct Machine(std::collections::HashMap<u32, f64>);

impl Machine {
    pub fn of(record: &Record) -> Self {
        let mut rounds: std::collections::HashMap<u32, Vec<f64>> = Default::default();
        record
            .references()
            .for_each(|reference| rounds.entry(reference.round).or_default().push(reference.steps_per_second));
        Self(rounds.into_iter().filter_map(|(round, speeds)| Some((round, stats::median(speeds)?))).collect())
    }

    pub fn speed(&self) -> Option<f64> {
        stats::median(self.0.values().copied())
    }
}

/// The median of some values, and bounds for it that fail with the chance `risk`, or as rarely as their number allows.
fn level(mut values: Vec<f64>, risk: f64) -> Option<Estimate> {
    values.sort_by(f64::total_cmp);
    let cut = outside(values.len(), 0.5, risk).or(outside(values.len(), 0.5, 0.025).map(|_| 0));
    Some(Estimate {
        median: stats::quantile(&values, 0.5)?,
        interval: cut.map(|cut| (values[cut], values[values.len() - 1 - cut])),
    })
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub raw: Ratio,
    /// With the machine's own change of speed taken out.
    pub normalised: Option<Ratio>,
    pub verdict: Verdict,
}

impl Change {
    /// `rows` is how many comparisons are made together. On another CPU, the machine's speed is the change.
    pub fn of(sides: [(&Row, &Machine); 2], rows: usize, same_cpu: bool) -> Option<Self> {
        let in_memory = sides[0].0.setup().in_memory();
        // Both sides' bounds have to fail at once for the interval to miss.
        let (risk, drift) = ((RISK / rows.max(1) as f64).sqrt() / 2.0, DRIFT[usize::from(!in_memory)]);
        let ratio = |[before, after]: [Option<Estimate>; 2]| {
            let (before, after) = (before?, after?);
            let interval = before
                .interval
                .zip(after.interval)
                .map(|(before, after)| (after.0 / before.1 / drift, after.1 / before.0 * drift));
            Some(Ratio { point: after.median / before.median, interval })
        };
        let raw = ratio(sides.map(|(row, _)| match &row.figures {
            Some(figures) if row.rounds.is_empty() => Some(Estimate {
                median: figures.bytes_per_second,
                interval: figures.low.zip(figures.high).filter(|(low, _)| *low > 0.0),
            }),
            _ => level(row.rounds.iter().map(|(_, speed)| *speed).collect(), risk),
        }))?;
        let normalised = ratio(sides.map(|(row, machine)| {
            level(row.rounds.iter().filter_map(|(round, speed)| Some(speed / machine.0.get(round)?)).collect(), risk)
        }));
        let verdict = match (raw.verdict(), normalised.filter(|_| same_cpu).map(Ratio::verdict)) {
            (raw, None) => raw,
            (raw, Some(normalised)) if raw == normalised => raw,
            (Verdict::Same, _) => Verdict::Same,
            (_, Some(Verdict::Same)) if in_memory => Verdict::Same,
            _ => Verdict::Unknown,
        };
        Some(Self { raw, normalised, verdict })
    }
}

#[cfg(test)]
mod tests {
    use super::super::Results;
    use super::super::testing::{Fake, around};
    use super::*;

    fn verdict(before: (&[f64], f64), after: (&[f64], f64)) -> Verdict {
        let [before, after] = [before, after].map(|(speeds, machine)| {
            Fake::memory().row("aes-xts-plain64", 512, speeds).reference(&around(machine, speeds.len())).record
        });
        let (rows, machines) = ([&before, &after].map(Results::of), [&before, &after].map(Machine::of));
        Change::of([(&rows[0].rows[0], &machines[0]), (&rows[1].rows[0], &machines[1])], 16, true).unwrap().verdict
    }

    #[test]
    fn a_slower_cipher_is_told_from_a_slower_machine() {
        let before = (&around(1000.0, 20)[..], 1.0);
        assert_eq!(verdict(before, (&around(1020.0, 20), 1.0)), Verdict::Same);
        assert_eq!(verdict(before, (&around(600.0, 20), 1.0)), Verdict::Slower);
        assert_eq!(verdict(before, (&around(1500.0, 20), 1.0)), Verdict::Faster);
        assert_ne!(verdict(before, (&around(600.0, 20), 0.6)), Verdict::Slower);
    }

    #[test]
    fn too_few_samples_give_no_verdict() {
        assert_eq!(verdict((&around(1000.0, 5), 1.0), (&around(100.0, 5), 1.0)), Verdict::Unknown);
    }
}

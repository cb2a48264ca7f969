//! Whether a row really changed between two runs.
//!
//! Runs differ by more than the samples within one suggest, so each interval is widened by an allowance
//! for that. A verdict also has to show that the machine was not the cause: on storage by the baseline
//! beside each row, and elsewhere by the reference loop.

use crate::analysis::stats::{self, Estimate, outside};
use crate::analysis::{Measure, Row};
use crate::policy::{CIPHER_BOUND, DRIFT, FACTOR_DRIFT, HIGH_MARGIN, RISK, UNDISTURBED};
use crate::record::Record;
use crate::settings::LEAST_ROUNDS;
use distrs::Normal;
use itertools::Itertools;
use std::collections::HashMap;
use system::macros::words;

/// How small a change a comparison speaks of.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// A change whose whole interval lies within this is `same`.
    pub margin: f64,
    /// A change is real only if its whole interval lies beyond this.
    least: f64,
}

impl Scale {
    pub(crate) const RUNS: Self = Self {
        margin: 0.10,
        least: 0.025,
    };
    /// A virtual machine shares its disk and its memory, whose speeds so move by a fifth between identical runs.
    pub(crate) const VIRTUAL_STORAGE: Self = Self {
        least: 0.25,
        ..Self::RUNS
    };
    /// Turns share the machine's drift, and so can tell less apart.
    pub(crate) const TURNS: Self = Self {
        margin: 0.04,
        least: 0.01,
    };
}

words! { Verdict, "verdict" { Faster = "faster", Slower = "slower", Same = "same", Unknown = "unknown" } }

/// After over before.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub point: f64,
    pub interval: Option<(f64, f64)>,
}

impl Ratio {
    pub fn verdict(self, Scale { margin, least }: Scale) -> Verdict {
        match self.interval {
            Some((_, high)) if high < 1.0 - least => Verdict::Slower,
            Some((low, _)) if low > 1.0 + least => Verdict::Faster,
            Some((low, high)) if low > 1.0 - margin && high < 1.0 / (1.0 - margin) => Verdict::Same,
            _ => Verdict::Unknown,
        }
    }

    /// Of two factors, whose errors are independent. Each factor's interval has the risk `own`, and this one `risk`.
    fn of_factors(before: Estimate, after: Estimate, own: f64, risk: f64) -> Option<Self> {
        let ((old_low, old_high), (new_low, new_high)) = before.interval.zip(after.interval)?;
        let score = |risk: f64| Normal::ppf(1.0 - risk / 2.0, 0.0, 1.0);
        let reach = |one: f64, other: f64| {
            let own = one.ln().hypot(other.ln()) * score(risk) / score(own);
            own.hypot(FACTOR_DRIFT.ln()).exp()
        };

        let point = after.median / before.median;
        let low = point / reach(after.median / new_low, old_high / before.median);
        let high = point * reach(new_high / after.median, before.median / old_low);
        Some(Self {
            point,
            interval: Some((low, high)),
        })
        .filter(|_| low > 0.0 && high.is_finite())
    }
}

/// The reference loop's speed in each round of a run.
#[derive(Default)]
pub struct MachineSpeed(HashMap<u32, f64>);

impl MachineSpeed {
    pub fn of(record: &Record) -> Self {
        let speeds = record
            .references()
            .map(|one| (one.round, one.steps_per_second));
        let rounds = speeds.into_group_map().into_iter();
        let medians = rounds.filter_map(|(round, speeds)| Some((round, stats::median(speeds)?)));
        Self(medians.collect())
    }

    pub fn speed(&self) -> Option<f64> {
        stats::median(self.0.values().copied())
    }
}

/// A speed, and the bounds on it if there are samples enough.
type SpeedLevel = (f64, Option<(f64, f64)>);

/// The `share` quantile. Each bound fails with the chance `risk`, or as rarely as six samples allow.
fn level(mut values: Vec<f64>, share: f64, risk: f64) -> Option<SpeedLevel> {
    values.sort_by(f64::total_cmp);
    let cut = |share| {
        outside(values.len(), share, risk).or((values.len() >= LEAST_ROUNDS as usize).then_some(0))
    };
    let bounds = cut(share)
        .zip(cut(1.0 - share))
        .map(|(low, high)| (values[low], values[values.len() - 1 - high]));
    Some((stats::quantile(&values, share)?, bounds))
}

#[derive(Clone, Copy, Debug)]
pub struct SpeedChange {
    /// Of the figures that are shown, in the measure below. More is better.
    pub raw: Ratio,
    pub measure: Measure,
    /// With the machine's own change of speed, and its other work, taken out.
    pub normalised: Option<Ratio>,
    /// The change that the verdict is about.
    pub size: f64,
    pub verdict: Verdict,
    /// What the case itself can have changed by: the lowest that no measure excludes, and the highest that any allows.
    pub bounds: Option<(f64, f64)>,
    /// How many boots or turns on each side would be likely to settle an `unknown`.
    pub repeats_wanted: Option<usize>,
}

impl SpeedChange {
    /// One of its ratios as that of the figures that are shown. A latency falls as its score rises.
    pub fn shown(&self, ratio: f64) -> f64 {
        if self.measure == Measure::Speed {
            ratio
        } else {
            ratio.recip()
        }
    }

    /// The plain difference, where nothing says how much of it is chance.
    pub(crate) fn untested(before: &Row, after: &Row) -> Option<Self> {
        let measure = before.measure_with(after);
        let point = after.score(measure)? / before.score(measure)?;
        Some(Self {
            measure,
            raw: Ratio {
                point,
                interval: None,
            },
            normalised: None,
            size: point,
            verdict: Verdict::Unknown,
            bounds: None,
            repeats_wanted: None,
        })
    }

    /// Judges by the factors, out of which the storage's own drift cancels. Their intervals hold over so many
    /// `looks`. `count` and `same_cpu` are as for `of`.
    pub(crate) fn by_factors(
        self,
        [before, after]: [Estimate; 2],
        looks: u32,
        count: usize,
        same_cpu: bool,
    ) -> Option<Self> {
        // To be the same, each bound has to hold by itself, and so gets the whole risk. An alarm shares it among all rows.
        let ratio = Ratio::of_factors(before, after, RISK / f64::from(looks), 2.0 * RISK)?;
        let (low, high) =
            Ratio::of_factors(before, after, RISK, RISK / count.max(1) as f64)?.interval?;

        // A faster disk lowers the factor of a cipher that runs just as it did, and so does a slower CPU.
        let own = self
            .normalised
            .filter(|_| same_cpu)
            .unwrap_or(self.raw)
            .point;
        let own = if before.median.min(after.median) < CIPHER_BOUND {
            own.clamp(ratio.point.min(1.0), ratio.point.max(1.0))
        } else {
            ratio.point
        };
        let shown = Ratio {
            point: own,
            interval: Some((low * own / ratio.point, high * own / ratio.point)),
        };

        let verdict = match [shown, ratio].map(|ratio| ratio.verdict(Scale::RUNS)) {
            [Verdict::Slower, _] if self.raw.point < 1.0 => Verdict::Slower,
            [Verdict::Faster, _] if self.raw.point > 1.0 => Verdict::Faster,
            [_, Verdict::Same] => Verdict::Same,
            // A noisy baseline does not undo a change that the row shows by itself, if the factor has moved with it.
            _ if self.verdict == Verdict::Faster && ratio.point > HIGH_MARGIN => Verdict::Faster,
            _ if self.verdict == Verdict::Slower && ratio.point < HIGH_MARGIN.recip() => {
                Verdict::Slower
            }
            _ => Verdict::Unknown,
        };
        Some(Self {
            normalised: Some(ratio),
            size: ratio.point,
            verdict,
            bounds: ratio.interval,
            ..self
        })
    }

    /// `rows` is how many comparisons are made together. On another CPU, the machine's speed is the change.
    pub fn of(
        sides: [(&Row, &MachineSpeed); 2],
        rows: usize,
        same_cpu: bool,
        scale: Scale,
    ) -> Option<Self> {
        let in_memory = sides[0].0.setup().in_memory();
        let measure = sides[0].0.measure_with(sides[1].0);
        // Both sides' bounds have to fail at once for the interval to miss.
        let risk = (RISK / rows.max(1) as f64).sqrt() / 2.0;
        let drift = DRIFT[usize::from(!in_memory)];
        let ratio = |of: &dyn Fn(&Row, &MachineSpeed) -> Option<SpeedLevel>| {
            let before = of(sides[0].0, sides[0].1)?;
            let after = of(sides[1].0, sides[1].1)?;
            let interval = before
                .1
                .zip(after.1)
                .map(|(old, new)| (new.0 / old.1 / drift, new.1 / old.0 * drift));
            Some(Ratio {
                point: after.0 / before.0,
                interval,
            })
        };
        let speeds = |row: &Row, unit: f64| row.on_cpu.iter().map(|speed| speed / unit).collect();
        let raw = ratio(&|row, _| {
            let figure = row.score(measure)?;
            let interval = match row.scores(measure) {
                [] => row
                    .interval()
                    .filter(|(low, _)| *low > 0.0 && measure == Measure::Speed),
                rounds => level(rounds.iter().map(|(_, score)| *score).collect(), 0.5, risk)?.1,
            };
            Some((
                figure,
                interval.map(|(low, high)| (low.min(figure), high.max(figure))),
            ))
        })?;
        let (plain, normalised) = if in_memory
            && sides
                .iter()
                .all(|(row, _)| row.rounds.len() >= UNDISTURBED.1)
        {
            let top = |machine: &MachineSpeed| {
                Some(level(machine.0.values().copied().collect(), UNDISTURBED.0, risk)?.0)
            };
            let plain = ratio(&|row, _| level(speeds(row, 1.0), UNDISTURBED.0, risk))?;
            (
                plain,
                ratio(&|row, machine| level(speeds(row, top(machine)?), UNDISTURBED.0, risk)),
            )
        } else {
            let in_steps = |row: &Row, machine: &MachineSpeed| {
                row.rounds
                    .iter()
                    .filter_map(|(round, speed)| Some(speed / machine.0.get(round)?))
                    .collect()
            };
            (
                raw,
                ratio(&|row, machine| level(in_steps(row, machine), 0.5, risk))
                    .filter(|_| measure == Measure::Speed),
            )
        };
        let verdict = match (
            plain.verdict(scale),
            normalised
                .filter(|_| same_cpu)
                .map(|ratio| ratio.verdict(scale)),
        ) {
            (plain, None) => plain,
            (plain, Some(normalised)) if plain == normalised => plain,
            (Verdict::Same, _) => Verdict::Same,
            (_, Some(Verdict::Same)) if in_memory => Verdict::Same,
            _ => Verdict::Unknown,
        };
        let bounds = match (
            plain.interval,
            normalised
                .filter(|_| same_cpu)
                .and_then(|ratio| ratio.interval),
        ) {
            // A slower machine slows a cipher in memory, and is no regression. It excuses no disk.
            (Some(plain), Some(normalised)) => Some((
                if in_memory {
                    plain.0.max(normalised.0)
                } else {
                    plain.0
                },
                plain.1.max(normalised.1),
            )),
            (plain, _) => plain,
        };
        Some(Self {
            raw,
            measure,
            normalised,
            size: plain.point,
            verdict,
            bounds,
            repeats_wanted: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Results;
    use crate::analysis::testing::{Fake, around};

    fn verdict(before: (&[f64], f64), after: (&[f64], f64)) -> Verdict {
        let [before, after] = [before, after].map(|(speeds, machine)| {
            Fake::memory()
                .row("aes-xts-plain64", 512, speeds)
                .reference(&around(machine, speeds.len()))
                .record
        });
        let rows = [&before, &after].map(Results::of);
        let machines = [&before, &after].map(MachineSpeed::of);
        SpeedChange::of(
            [
                (&rows[0].rows[0], &machines[0]),
                (&rows[1].rows[0], &machines[1]),
            ],
            16,
            true,
            Scale::RUNS,
        )
        .unwrap()
        .verdict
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
    fn a_neighbour_that_is_busy_for_most_of_a_run_changes_nothing() {
        let quiet = around(1000.0, 100);
        let busy = [around(1000.0, 35), around(500.0, 65)].concat();
        assert_eq!(verdict((&quiet, 1.0), (&busy, 1.0)), Verdict::Same);
        assert_eq!(
            verdict((&busy, 1.0), (&around(600.0, 100), 1.0)),
            Verdict::Slower
        );
    }

    #[test]
    fn on_storage_a_slower_cipher_is_told_from_a_drifting_disk() {
        use crate::analysis::compare::comparison::{Comparison, Side};
        let run = |disk: f64, factor: f64| {
            let plain: Vec<f64> = (0..20)
                .map(|round| disk * [0.8, 1.0, 1.2, 0.9, 1.1][round % 5])
                .collect();
            let encrypted: Vec<f64> = plain
                .iter()
                .zip(around(factor, 20))
                .map(|(plain, factor)| plain * factor)
                .collect();
            Fake::disk()
                .row("none", 0, &plain)
                .row("aes-xts-plain64", 512, &encrypted)
                .record
        };
        let between = |before: Record, after: Record| {
            let results = [&before, &after].map(Results::of);
            let [before, after] = [0, 1].map(|at| Side::whole(String::new(), &results[at]));
            Comparison::of(&before, &after, None).pairs[2]
                .change
                .verdict
        };

        let verdict = |after| between(run(100.0, 0.9), after);

        assert_eq!(verdict(run(85.0, 0.9)), Verdict::Same);
        assert_eq!(verdict(run(100.0, 0.81)), Verdict::Slower);
        // The cipher is as fast as it was, and the disk is faster.
        assert_eq!(verdict(run(120.0, 0.76)), Verdict::Unknown);

        // A cipher that is the limit: 2% slower beside a faster disk, and then 20% slower.
        assert_eq!(between(run(100.0, 0.5), run(122.0, 0.4)), Verdict::Unknown);
        assert_eq!(between(run(100.0, 0.5), run(100.0, 0.4)), Verdict::Slower);
    }

    #[test]
    fn a_shared_disk_may_drift_further_than_a_machines_own() {
        use crate::analysis::compare::comparison::{Comparison, Side};
        let verdicts = |hypervisor: Option<&str>, disk: f64| {
            let records = [100.0, disk].map(|disk| {
                let mut record = Fake::disk()
                    .row("none", 0, &around(disk, 20))
                    .row("aes-xts-plain64", 512, &around(0.9 * disk, 20))
                    .record;
                record.header.host.hypervisor = hypervisor.map(Into::into);
                record
            });
            let results = records.each_ref().map(Results::of);
            let [before, after] = [0, 1].map(|at| Side::whole(String::new(), &results[at]));
            let pairs = Comparison::of(&before, &after, None).pairs;
            [0, 2].map(|at| pairs[at].change.verdict)
        };

        assert_eq!(verdicts(None, 75.0), [Verdict::Slower; 2]);
        assert_eq!(
            verdicts(Some("KVM"), 75.0),
            [Verdict::Unknown, Verdict::Same]
        );
        assert_eq!(verdicts(Some("KVM"), 50.0), [Verdict::Slower; 2]);
    }

    #[test]
    fn too_few_samples_give_no_verdict() {
        assert_eq!(
            verdict((&around(1000.0, 5), 1.0), (&around(100.0, 5), 1.0)),
            Verdict::Unknown
        );
    }
}

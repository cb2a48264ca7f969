//! Turns a record's samples into one row for each case and direction.

use super::caveats;
use super::effect::Effect;
use super::measure::{Measure, is_about_stalls};
use super::row::{Group, Latency, Row, paired_factor, ratio};
use super::stats::{self, Estimate};
use crate::case::{Case, Caveat, Caveats, Direction, Status};
use crate::policy::{BUSY_THREADS, COST_DRIFT, FEWEST_FOR_P99, LEAST_DRIFT, RISK, TICK_ERROR};
use crate::record::{Entry, Figures, Imported, Record, Sample};
use crate::settings::Strategy;
use std::collections::HashMap;
use std::rc::Rc;
use system::group::grouped;

pub struct Results<'a> {
    pub record: &'a Record,
    pub rows: Vec<Row<'a>>,
    /// How many rows should have had figures: those that failed, and those that the run did not reach.
    pub missing: usize,
    /// Other programs kept the CPUs busy.
    pub was_machine_busy: bool,
    /// Other programs used the disk under a volume in use.
    pub was_disk_busy: bool,
}

fn on_cpu(case: &Case, samples: &[&Sample]) -> Vec<f64> {
    let threads = f64::from(case.workload.threads());
    let share = |sample: &Sample| {
        sample.cpu_seconds.map_or(1.0, |used| {
            (used / threads / sample.seconds).clamp(0.05, 1.0)
        })
    };

    // Only a cipher that runs in our own threads, and can keep them busy, is slowed by just that share.
    let in_process = case.setup.in_memory() && !case.setup.source.makes_volumes();
    let applies = in_process && samples.iter().any(|sample| share(sample) > BUSY_THREADS);
    samples
        .iter()
        .map(|sample| sample.speed() / if applies { share(sample) } else { 1.0 })
        .collect()
}

/// The clock's ticks can make a short sample seem a little busier than is possible. Far more than that
/// is the time of other work, which earlier releases counted with a background write.
fn cpu_percent(busy: f64, cores: Option<u32>) -> Option<f64> {
    let most = cores.map_or(f64::INFINITY, f64::from);
    (busy <= TICK_ERROR * most).then(|| 100.0 * busy.min(most))
}

fn all_latencies(samples: &[&Sample]) -> Vec<(u64, u64)> {
    let each = samples.iter().filter_map(|sample| sample.latency.as_ref());
    let mut all: Vec<(u64, u64)> = each.flatten().copied().collect();
    all.sort_unstable();
    all
}

fn latency(measure: Measure, samples: &[&Sample]) -> Option<Rc<Latency>> {
    let share = measure.quantile()?;
    let rounds = samples
        .iter()
        .filter_map(|sample| Some((sample.round, measure.score(sample)?)));
    Some(Rc::new(Latency {
        measure,
        micros: stats::latency(&all_latencies(samples), share).filter(|micros| *micros > 0.0)?,
        rounds: rounds.collect(),
    }))
}

fn imported_latency(measure: Measure, figures: &Figures) -> Option<Rc<Latency>> {
    let micros = match measure {
        Measure::Speed => None,
        Measure::MedianLatency => figures.p50_us,
        Measure::TailLatency => figures.p99_us,
    };
    Some(Rc::new(Latency {
        measure,
        micros: micros.filter(|micros| *micros > 0.0)?,
        rounds: Box::default(),
    }))
}

fn figures(samples: &[&Sample], cores: Option<u32>) -> Option<Figures> {
    let speed = Estimate::of(samples.iter().map(|sample| sample.speed()).collect(), 0.95)?;
    let seconds: f64 = samples.iter().map(|sample| sample.seconds).sum();
    let operations = samples
        .iter()
        .fold(0u64, |sum, sample| sum.saturating_add(sample.operations));
    let cpu_seconds: Option<f64> = samples.iter().map(|sample| sample.cpu_seconds).sum();

    let latency = all_latencies(samples);

    Some(Figures {
        bytes_per_second: speed.median,
        low: speed.interval.map(|(low, _)| low),
        high: speed.interval.map(|(_, high)| high),
        samples: Some(samples.len() as u64),
        seconds: Some(seconds),
        factor: None,
        iops: stats::median(
            samples
                .iter()
                .map(|sample| sample.operations as f64 / sample.seconds),
        ),
        p50_us: stats::latency(&latency, 0.5),
        p99_us: stats::latency(&latency, 0.99).filter(|_| operations as f64 >= FEWEST_FOR_P99),
        cpu_percent: cpu_seconds.and_then(|used| cpu_percent(used / seconds, cores)),
        load: stats::median(samples.iter().filter_map(|sample| sample.load)),
    })
}

/// Pairs cancel the drift that a cipher and its baseline share, but not that of the cipher's own cost.
/// That is too slow to show within a brief run, so the interval is no narrower than it.
fn with_drift(factor: Estimate) -> Estimate {
    let least = factor.median * (COST_DRIFT * (1.0 - factor.median)).max(LEAST_DRIFT);
    let widened = |(low, high): (f64, f64)| {
        (
            low.min(factor.median - least),
            high.max(factor.median + least),
        )
    };
    Estimate {
        interval: factor.interval.map(widened),
        ..factor
    }
}

fn sampled<'a>(
    blank: Row<'a>,
    samples: &[&Sample],
    measure: Measure,
    cores: Option<u32>,
) -> Row<'a> {
    Row {
        latency: latency(measure, samples),
        figures: figures(samples, cores).map(Rc::new),
        rounds: samples
            .iter()
            .map(|sample| (sample.round, sample.speed()))
            .collect(),
        on_cpu: on_cpu(blank.case, samples).into(),
        unconfirmed: samples.iter().any(|sample| sample.unconfirmed),
        ..blank
    }
}

fn imported<'a>(blank: Row<'a>, row: &'a Imported, measure: Measure) -> Row<'a> {
    let figures = row
        .figures
        .clone()
        .filter(|figures| row.status == Status::Ok && figures.bytes_per_second > 0.0);
    let factor = figures.as_ref().and_then(|figures| figures.factor);

    Row {
        latency: figures
            .as_ref()
            .and_then(|figures| imported_latency(measure, figures)),
        figures,
        factor: factor.map(|median| {
            let interval = row.factor_interval.as_deref().copied();
            let interval = interval.filter(|(low, high)| (*low..=*high).contains(&median));
            Estimate { median, interval }
        }),
        unconfirmed: row.unconfirmed,
        caveats: row.caveats,
        label: row.label.as_deref().or(blank.label),
        ..blank
    }
}

/// `items` in the order of their cases, and a way to take those of each case in turn.
fn by_case<'a, T>(
    items: impl Iterator<Item = &'a T>,
    case: fn(&T) -> usize,
) -> impl FnMut(usize) -> Vec<&'a T>
where
    T: 'a,
{
    let mut items: Vec<&T> = items.collect();
    items.sort_by_key(|item| case(item));

    let mut items = items.into_iter().peekable();
    move |index| std::iter::from_fn(|| items.next_if(|item| case(item) == index)).collect()
}

/// What a row's baseline may be, the closest first. In a paste of several disks, each disk has a baseline
/// under its own name.
fn baseline_cases(row: &Row) -> [Case; 2] {
    let mut own = row.case.baseline();
    own.setup.run.clone_from(&row.setup().run);
    [own, row.case.baseline()]
}

/// Makes a row's speed its factor times `plain`, the baseline's speed, so that the three agree wherever they
/// are shown. A precise paired factor is free of the machine's drift, and so corrects the speed. Otherwise the
/// speed stays, and gives the factor.
fn set_factor(row: &mut Row, plain: f64, paired: Option<Estimate>) {
    let Some(figures) = &mut row.figures else {
        return;
    };
    let Some(factor) = paired.filter(|factor| Effect::of(*factor).is_known()) else {
        row.factor = Some(Estimate::around(figures.bytes_per_second / plain, paired));
        return;
    };

    let figures = Rc::make_mut(figures);
    let speed = factor.median * plain;
    figures.iops = figures
        .iops
        .map(|iops| iops * speed / figures.bytes_per_second);
    figures.bytes_per_second = speed;
    figures.low = figures.low.map(|low| low.min(speed));
    figures.high = figures.high.map(|high| high.max(speed));
    row.factor = Some(factor);
}

impl<'a> Results<'a> {
    pub fn of(record: &'a Record) -> Self {
        let mut samples_of = by_case(
            record.samples().filter(|sample| sample.bytes > 0),
            |sample| sample.case,
        );
        let mut imported_of = by_case(record.imported(), |row| row.case);
        let verdicts: HashMap<_, _> = record
            .exclusions()
            .map(|verdict| (verdict.case, verdict))
            .collect();
        let proofs: HashMap<_, _> = record.proofs().map(|proof| (proof.case, proof)).collect();

        let mut rows = Vec::new();
        let mut safeties = HashMap::new();
        let is_about_stalls = is_about_stalls(&record.header.cases);
        for (index, case) in record.header.cases.iter().enumerate() {
            let safety = case.setup.crypt().and_then(|crypt| {
                let rated = || {
                    case.setup
                        .safety()
                        .map(|(strength, rating)| (strength, rating.security))
                };
                *safeties
                    .entry((case.setup.source, &crypt.ciphers))
                    .or_insert_with(rated)
            });
            let blank = |direction, status, reason| Row {
                index,
                case,
                direction,
                status,
                reason,
                figures: None,
                rounds: Box::default(),
                on_cpu: Box::default(),
                latency: None,
                baseline: None,
                factor: None,
                proof: proofs.get(&index).copied(),
                unconfirmed: false,
                caveats: Caveats::default(),
                label: record.header.label.as_deref(),
                strength: safety.and_then(|(strength, _)| strength),
                security: safety
                    .map(|(_, security)| security)
                    .filter(|_| status != Status::Impossible),
            };

            let measure =
                |direction| Measure::of(case.workload.parameters(), direction, is_about_stalls);
            let summaries = imported_of(index);
            let mut samples = samples_of(index);
            samples.sort_by_key(|sample| sample.round);
            rows.extend(summaries.iter().map(|row| {
                imported(
                    blank(row.direction, row.status, row.reason.as_deref()),
                    row,
                    measure(row.direction),
                )
            }));

            for &direction in case
                .workload
                .directions()
                .iter()
                .filter(|_| summaries.is_empty())
            {
                let own: Vec<&Sample> = samples
                    .iter()
                    .copied()
                    .filter(|sample| sample.direction == direction)
                    .collect();
                rows.push(match verdicts.get(&index) {
                    Some(verdict) => blank(direction, verdict.status, Some(&verdict.reason)),
                    None if own.is_empty() => blank(
                        direction,
                        Status::Skipped,
                        Some("the run ended before it was measured"),
                    ),
                    None => sampled(
                        blank(direction, Status::Ok, None),
                        &own,
                        measure(direction),
                        record.header.host.cores,
                    ),
                });
            }
        }

        let missing = rows
            .iter()
            .filter(|row| [Status::Failed, Status::Skipped].contains(&row.status))
            .count();
        let mut results = Self {
            record,
            rows,
            missing,
            was_machine_busy: caveats::was_machine_busy(record),
            was_disk_busy: caveats::was_disk_busy(record),
        };
        results.add_factors();
        results.add_caveats();
        results
    }

    fn add_caveats(&mut self) {
        let mut entries = self.record.entries.iter();
        let throttled = entries.any(|entry| matches!(entry, Entry::Throttled {}));

        for row in self.rows.iter_mut().filter(|row| row.figures.is_some()) {
            row.caveats = caveats::of(row, &self.record.header, throttled);
            // One cipher against two would be taken for what encryption costs.
            row.factor
                .take_if(|_| row.caveats.contains(Caveat::EncryptedBaseline));
        }
    }

    /// Whether there was encryption under the baseline too.
    pub fn has_encrypted_baseline(&self) -> bool {
        self.ok()
            .any(|row| row.caveats.contains(Caveat::EncryptedBaseline))
    }

    fn add_factors(&mut self) {
        let is_baseline = |row: &Row| row.figures.is_some() && row.setup().is_baseline();
        let baselines: HashMap<(&Case, Direction), usize> = self
            .rows
            .iter()
            .zip(0..)
            .filter(|(row, _)| is_baseline(row))
            .map(|(row, at)| ((row.case, row.direction), at))
            .collect();
        if baselines.is_empty() {
            return;
        }

        // A run that could have stopped at any of its looks needs intervals that hold at all of them.
        let settings = &self.record.header.settings;
        let looks = self.record.looks();
        let is_brief =
            matches!(settings.strategy, Strategy::Paired { .. }) && settings.precision.is_none();
        for at in 0..self.rows.len() {
            let row = &self.rows[at];
            if row.figures.is_none() || row.setup().member().is_some() {
                continue;
            }
            let cases = baseline_cases(row);
            let Some(&place) = cases
                .iter()
                .find_map(|case| baselines.get(&(case, row.direction)))
            else {
                continue;
            };

            let baseline = &self.rows[place];
            let paired = paired_factor(row, baseline, 1.0 - RISK / f64::from(looks))
                .filter(|factor| factor.interval.is_some())
                .or_else(|| paired_factor(row, baseline, 1.0 - RISK))
                .map(|factor| if is_brief { with_drift(factor) } else { factor });
            let plain = baseline.speed();

            let row = &mut self.rows[at];
            row.baseline = u32::try_from(place).ok();
            if let (None, Some(plain)) = (row.factor, plain) {
                set_factor(row, plain, paired);
            }
        }
    }

    pub fn baseline_of(&self, row: &Row) -> Option<&Row<'a>> {
        self.rows.get(row.baseline? as usize)
    }

    /// How an encrypted row does beside its baseline, in the measure of its work.
    pub fn change(&self, row: &Row) -> Option<Estimate> {
        let factor = row.factor.filter(|_| !row.setup().is_baseline())?;
        match self.baseline_of(row) {
            Some(baseline) if row.measure() != Measure::Speed => ratio(&[(row, baseline)]),
            _ => Some(factor),
        }
    }

    /// The rows that hold figures.
    pub fn ok(&self) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(|row| row.figures.is_some())
    }

    /// The rows with figures, grouped by setup in the order of the plan.
    pub(crate) fn by_setup(&self) -> Vec<Group<'_>> {
        let groups = grouped(self.ok(), |row| row.setup());
        groups.into_iter().map(Group::of).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::Fake;
    use super::*;
    use crate::record::{Entry, Exclusion};

    #[test]
    fn a_factor_is_the_ratio_of_the_speeds_beside_it() {
        let drifting = [100.0, 400.0, 100.0, 400.0, 100.0, 400.0, 400.0];
        for (encrypted, expected) in [
            (&[100.0][..], 0.25),
            (&drifting.map(|speed| speed / 2.0)[..6], 0.5),
        ] {
            let run = Fake::disk().row("none", 0, &drifting);
            let record = run.row("aes-xts-plain64", 512, encrypted).record;
            let rows = Results::of(&record).rows;
            let of_speeds = rows[2].speed().unwrap() / rows[0].speed().unwrap();
            assert_eq!([rows[2].factor.unwrap().median, of_speeds], [expected; 2]);
        }
    }

    #[test]
    fn each_disk_of_a_paste_is_set_against_its_own_baseline() {
        let mut paste = Fake::disk();
        for (disk, plain) in [("sda", 100.0), ("sdb", 400.0)] {
            for (cipher, speed) in [("none", plain), ("aes-xts-plain64", 80.0)] {
                paste =
                    paste.row_with(cipher, 512, &[speed], |setup| setup.run = Some(disk.into()));
            }
        }
        let results = Results::of(&paste.record);

        for (row, factor) in [(&results.rows[2], 0.8), (&results.rows[6], 0.2)] {
            let baseline = results.baseline_of(row).unwrap();
            assert_eq!(baseline.setup().run, row.setup().run);
            assert!((row.factor.unwrap().median - factor).abs() < 1e-9);
        }
    }

    #[test]
    fn a_factor_comes_from_the_same_rounds() {
        // The machine speeds up all the while, and the cipher missed the fast rounds.
        let mut record = Fake::disk()
            .row(
                "none",
                0,
                &[100.0, 200.0, 300.0, 400.0, 500.0, 600.0, 900.0, 900.0],
            )
            .row(
                "aes-xts-plain64",
                512,
                &[50.0, 100.0, 150.0, 200.0, 250.0, 300.0],
            )
            .record;
        assert_eq!(
            Results::of(&record).rows[2]
                .factor
                .map(|factor| (factor.median * 1000.0).round()),
            Some(500.0)
        );

        record.entries.push(Entry::Exclusion(Exclusion {
            case: 2,
            status: Status::Failed,
            reason: "I/O error".into(),
        }));
        assert_eq!(
            Results::of(&record).rows[2].figures,
            None,
            "a failed row kept its earlier samples' figures"
        );
    }
}

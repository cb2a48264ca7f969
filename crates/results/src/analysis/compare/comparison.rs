//! Matches the cases of two runs, and says what else differs between them.

use super::basis::Basis;
use super::caveats::{self, Circumstances, ComparisonCaveat, Pair};
use super::change::{MachineSpeed, Scale, SpeedChange, Verdict};
use super::pool::{self, ResultSet};
use super::repeats::{self, LeastSpread};
use crate::analysis::{Results, Row};
use crate::case::{Case, Ciphers, Crypt, Direction, Setup};
use crate::record::Header;
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};
use system::error::Exit;
use system::facts::{Disk, Medium};
use system::group::grouped;
use system::units::Speed;

/// One run among those compared.
pub struct Side<'r, 'a> {
    pub name: String,
    pub results: &'r Results<'a>,
    /// Each row with figures, under the key that it is matched by.
    pub rows: Vec<(Case, &'r Row<'a>)>,
    pub machine: MachineSpeed,
    pool: Option<&'r ResultSet<'a>>,
}

impl<'r, 'a> Side<'r, 'a> {
    pub fn of(pool: &'r ResultSet<'a>) -> Self {
        Self {
            pool: Some(pool),
            ..Self::whole(pool.name.clone(), &pool.results)
        }
    }

    /// How many results it has, and how many boots.
    pub fn size(&self) -> (usize, usize) {
        self.pool.map_or((1, 1), |pool| (pool.members, pool.boots))
    }

    fn repeats(&self, row: &Row) -> Vec<f64> {
        self.pool
            .map_or_else(|| Vec::from_iter(row.speed()), |pool| pool.repeats(row))
    }

    pub fn whole(name: String, results: &'r Results<'a>) -> Self {
        // The volume in use is compared with itself, whatever its owner has changed.
        let volume = results
            .record
            .header
            .setup_in_use()
            .map(|setup| &setup.encryption);
        let key = |row: &Row| {
            if Some(&row.setup().encryption) == volume {
                let any = Crypt {
                    in_use: true,
                    ..Crypt::of(Ciphers::named("any", None))
                };
                Case {
                    setup: row.setup().with_crypt(|crypt| *crypt = any),
                    workload: row.case.workload,
                }
            } else {
                row.case.clone()
            }
        };
        let rows = results.ok().map(|row| (key(row), row)).collect();
        Self {
            name,
            results,
            rows,
            machine: MachineSpeed::of(results.record),
            pool: None,
        }
    }

    /// The runs in one paste, each as a side of its own.
    pub fn runs(results: &'r Results<'a>) -> Vec<Self> {
        let key = |row: &Row| Case {
            setup: Setup {
                run: None,
                ..row.setup().clone()
            },
            workload: row.case.workload,
        };
        let side = |rows: Vec<&'r Row<'a>>| Self {
            name: rows[0].setup().run.clone().unwrap_or_else(|| "#1".into()),
            results,
            rows: rows.into_iter().map(|row| (key(row), row)).collect(),
            machine: MachineSpeed::default(),
            pool: None,
        };

        grouped(results.ok(), |row| &row.setup().run)
            .into_iter()
            .map(side)
            .collect()
    }

    pub fn header(&self) -> &'a Header {
        &self.results.record.header
    }

    fn has_cpu_of(&self, other: &Side) -> bool {
        self.header().host.cpu == other.header().host.cpu
    }

    /// What it ran on, unless that was memory.
    fn disk(&self) -> Option<&'a Disk> {
        let disk = self.header().disk.as_ref();
        disk.filter(|disk| disk.medium == Some(Medium::Disk))
    }

    /// The fastest that this run's disk went unencrypted.
    fn disk_speed(&self) -> Option<f64> {
        self.disk()?;
        self.rows
            .iter()
            .filter(|(case, _)| case.setup.is_baseline())
            .filter_map(|(_, row)| row.speed())
            .max_by(f64::total_cmp)
    }
}

pub struct Comparison<'r, 'a> {
    pub pairs: Vec<Pair<'r, 'a>>,
    pub caveats: Vec<ComparisonCaveat>,
    /// How many rows could hide a regression, for want of a figure to trust on both sides.
    pub unjudged: usize,
    pub basis: Basis,
}

fn basis(sides: [&Side; 2], matched: &[(&Row, &Row)]) -> Basis {
    let ([old, new], sizes) = (sides.map(Side::header), sides.map(Side::size));
    let is_single = sizes.iter().all(|(members, _)| *members == 1);
    if let Some(series) = old
        .series
        .as_ref()
        .filter(|_| is_single && old.series == new.series)
    {
        let shared = |(before, after): &(&Row, &Row)| {
            let turns: BTreeSet<u32> = pool::turns(before).iter().map(|(turn, _)| *turn).collect();
            pool::turns(after)
                .iter()
                .filter(|(turn, _)| turns.contains(turn))
                .count()
        };
        return Basis::Turns {
            count: matched.iter().map(shared).max().unwrap_or(0),
            boots: series.boots,
        };
    }

    if sizes != [(1, 1); 2] {
        let counts = sizes.map(|(members, boots)| if boots > 1 { boots } else { members });
        return Basis::Repeats {
            counts,
            boots: counts == sizes.map(|(_, boots)| boots),
        };
    }

    let was_rebooted =
        (&old.host.kernel, &old.host.mitigations) != (&new.host.kernel, &new.host.mitigations);
    let is_same_boot = old
        .boot()
        .zip(new.boot())
        .map_or(old.started == new.started, |(old, new)| old == new);
    let emulated = old.host.emulated || new.host.emulated;
    let has_samples = matched
        .iter()
        .all(|(before, after)| !before.rounds.is_empty() && !after.rounds.is_empty());
    if has_samples && (was_rebooted || (emulated && !is_same_boot)) {
        Basis::OneBootEach { emulated }
    } else {
        Basis::Samples
    }
}

/// `rows` is how many are judged together.
fn change(
    basis: Basis,
    sides: [&Side; 2],
    [old, new]: [&Row; 2],
    rows: usize,
) -> Option<SpeedChange> {
    let [before, after] = sides;
    let is_emulated = sides.iter().any(|side| side.header().host.emulated);

    match basis {
        Basis::Turns { boots, .. } => {
            let least = if boots && is_emulated {
                LeastSpread::EMULATED_BOOTS
            } else {
                LeastSpread::TURNS
            };
            repeats::in_turns([&pool::turns(old), &pool::turns(new)], rows, least)
                .or_else(|| SpeedChange::untested(old, new))
        }
        Basis::Repeats { .. } => {
            let least = if is_emulated {
                LeastSpread::EMULATED_BOOTS
            } else if old.setup().in_memory() {
                LeastSpread::MEMORY
            } else {
                LeastSpread::STORAGE
            };
            repeats::apart([&before.repeats(old), &after.repeats(new)], rows, least)
        }
        Basis::OneBootEach { emulated: true } => SpeedChange::untested(old, new),
        Basis::OneBootEach { .. } | Basis::Samples => {
            let is_shared = |side: &&Side| side.header().host.hypervisor.is_some();
            let scale = if !old.setup().in_memory() && sides.iter().any(is_shared) {
                Scale::VIRTUAL_STORAGE
            } else {
                Scale::RUNS
            };
            SpeedChange::of(
                [(old, &before.machine), (new, &after.machine)],
                rows,
                before.has_cpu_of(after),
                scale,
            )
        }
    }
}

/// What is left of a case when tools differ: cipher and mode, key, direction and the kind of work.
fn loose(row: &Row) -> impl std::hash::Hash + Eq + use<> {
    let setup = row.setup();
    let family = setup
        .spec()
        .filter(|spec| spec.known().is_some())
        .map_or_else(|| setup.cipher_name(), |spec| spec.family());

    (
        family,
        setup.key_bits(),
        row.direction.encrypts(),
        setup.in_memory(),
        row.work().is_random(),
        setup.pinned_driver().map(String::from),
        setup.flags().cloned(),
        setup.member(),
    )
}

/// How unlike two rows' work is.
fn distance(one: &Row, other: &Row) -> (bool, u32) {
    let size = |row: &Row| row.case.unit().max(1).ilog2();
    (
        one.work().threads != other.work().threads || one.setup().spec() != other.setup().spec(),
        size(one).abs_diff(size(other)),
    )
}

impl<'r, 'a> Comparison<'r, 'a> {
    pub fn of(before: &Side<'r, 'a>, after: &Side<'r, 'a>, disk_speed: Option<Speed>) -> Self {
        let mut matched = match_cases(before, after);
        let trusted = |(old, new): &&(&Row, &Row)| {
            old.reason.is_none() && new.reason.is_none() && (old.unconfirmed || !new.unconfirmed)
        };
        // A row that failed only in the later run is both missing there, and unmatched.
        let unjudged = (before.rows.len() - matched.iter().filter(trusted).count()
            + before.results.missing)
            .max(after.results.missing);

        let has_common_cases = !matched.is_empty();
        if !has_common_cases {
            matched = match_loosely(before, after);
        }
        let basis = basis([before, after], &matched);
        let is_by_samples = has_common_cases
            && matches!(
                basis,
                Basis::Samples | Basis::OneBootEach { emulated: false }
            );
        let pair = |&(old, new): &(&'r Row<'a>, &'r Row<'a>)| {
            let change = if has_common_cases {
                change(basis, [before, after], [old, new], matched.len())?
            } else {
                SpeedChange::untested(old, new)?
            };
            Some(Pair {
                before: old,
                after: new,
                change,
            })
        };
        let mut pairs: Vec<Pair> = matched.iter().filter_map(pair).collect();

        let of_baselines = pairs
            .iter()
            .filter(|pair| pair.before.setup().is_baseline());
        let baselines: HashMap<_, _> = of_baselines
            .map(|pair| {
                (
                    (pair.before.case.baseline(), pair.before.direction),
                    pair.change.verdict,
                )
            })
            .collect();
        let same_cpu = before.has_cpu_of(after);
        let looks = before
            .results
            .record
            .looks()
            .min(after.results.record.looks());
        for pair in pairs.iter_mut().filter(|_| is_by_samples) {
            // Drift cancels out of the factors only while the baseline's change is no more than drift.
            let baseline = baselines.get(&(pair.before.case.baseline(), pair.before.direction));
            let factors = before
                .results
                .change(pair.before)
                .zip(after.results.change(pair.after));
            if let (Some((old, new)), Some(Verdict::Same | Verdict::Unknown)) = (factors, baseline)
                && pair.before.measure() == pair.after.measure()
            {
                pair.change = pair
                    .change
                    .by_factors([old, new], looks, matched.len(), same_cpu)
                    .unwrap_or(pair.change);
            }
        }

        let runs = Circumstances {
            has_common_cases,
            emulated: [before, after].map(|side| side.header().host.emulated),
            machine_ratio: before
                .machine
                .speed()
                .zip(after.machine.speed())
                .map(|(old, new)| new / old)
                .filter(|_| is_by_samples),
            basis,
            rows: before.rows.len() + after.rows.len(),
            disk_speed: disk_speed
                .map(|speed| speed.0)
                .or(after.disk_speed())
                .or(before.disk_speed()),
        };
        Self {
            caveats: caveats::all(&pairs, runs),
            pairs,
            unjudged,
            basis,
        }
    }

    /// The exit code for `--fail-on-regression`: 0 only where a slowdown of `percent` is excluded for every case.
    pub fn regression(&self, percent: f64) -> Exit {
        let limit = 1.0 - percent / 100.0;
        let changes = || self.pairs.iter().map(|pair| pair.change);
        let is_excluded = |change: SpeedChange| change.bounds.is_some_and(|(low, _)| low > limit);
        let is_shown = |change: SpeedChange| {
            (change.verdict == Verdict::Slower && change.size <= limit)
                || change.bounds.is_some_and(|(_, high)| high <= limit)
        };

        if changes().any(is_shown) {
            Exit::Regression
        } else if changes().all(is_excluded) && !self.pairs.is_empty() && self.unjudged == 0 {
            Exit::Done
        } else {
            Exit::Undecided
        }
    }
}

/// The one value that a side's encrypted rows have for a part of their encryption, if they have just one.
fn only<T: PartialEq>(side: &Side, part: impl Fn(&Crypt) -> T) -> Option<T> {
    let setups = side.rows.iter().map(|(case, _)| &case.setup);
    let ours = setups.filter(|setup| setup.engine().is_some() && !setup.is_in_use());
    let parts = ours.filter_map(Setup::crypt).map(part);
    parts.into_iter().all_equal_value().ok()
}

/// Pairs the rows of the same case. A setting that each run kept to throughout is what the runs are compared
/// for, and does not keep its rows apart.
fn match_cases<'r, 'a>(
    before: &Side<'r, 'a>,
    after: &Side<'r, 'a>,
) -> Vec<(&'r Row<'a>, &'r Row<'a>)> {
    let sector_size =
        only(before, |crypt| crypt.sector_size).and(only(after, |crypt| crypt.sector_size));
    let flags =
        only(before, |crypt| crypt.flags.clone()).and(only(after, |crypt| crypt.flags.clone()));
    let integrity = |crypt: &Crypt| (crypt.integrity, crypt.no_journal);
    let integrity = only(before, integrity).and(only(after, integrity));
    let as_later = |crypt: &mut Crypt| {
        if !crypt.in_use {
            crypt.sector_size = sector_size.unwrap_or(crypt.sector_size);
            crypt.flags = flags.clone().unwrap_or(crypt.flags.clone());
            (crypt.integrity, crypt.no_journal) =
                integrity.unwrap_or((crypt.integrity, crypt.no_journal));
        }
    };

    let theirs: HashMap<(&Case, Direction), &Row> = after
        .rows
        .iter()
        .map(|(case, row)| ((case, row.direction), *row))
        .collect();
    let mut matched = Vec::new();
    for (case, row) in &before.rows {
        let later = Case {
            setup: case.setup.with_crypt(as_later),
            workload: case.workload,
        };
        let other = theirs
            .get(&(case, row.direction))
            .or(theirs.get(&(&later, row.direction)));
        matched.extend(other.map(|other| (*row, *other)));
    }
    matched
}

/// Pairs the most alike rows of each cipher.
fn match_loosely<'r, 'a>(
    before: &Side<'r, 'a>,
    after: &Side<'r, 'a>,
) -> Vec<(&'r Row<'a>, &'r Row<'a>)> {
    /// Enough for any tool's list of sizes.
    const MOST: usize = 64;
    let theirs = after.rows.iter().map(|(_, row)| *row);
    let theirs = theirs.into_group_map_by(|row| loose(row));
    let mut matched = Vec::<(&Row, &Row)>::new();
    let mut places = HashMap::new();
    for (_, row) in &before.rows {
        let Some(nearest) = theirs.get(&loose(row)).and_then(|rows| {
            rows.iter()
                .take(MOST)
                .min_by_key(|other| distance(row, other))
        }) else {
            continue;
        };
        let place = *places.entry(loose(row)).or_insert(matched.len());
        match matched.get_mut(place) {
            Some(pair) if distance(row, nearest) < distance(pair.0, pair.1) => {
                *pair = (row, nearest)
            }
            Some(_) => {}
            None => matched.push((row, nearest)),
        }
    }
    matched
}

//! What a user's own runs of another tool say, and how they mislead.

use crate::analysis::{Results, Row};
use crate::case::{Direction, Parameters, Source, Storage, Tool};
use crate::policy::{FAR_BELOW_CIPHER, NEAR_CIPHER, NO_COST, SAME_SIZE};
use crate::record::Pairing;
use std::collections::{BTreeSet, HashMap, HashSet};
use system::units::Speed;

#[derive(Clone, Debug)]
pub struct OwnTest {
    pub pairs: Vec<TestPair>,
    /// The runs that are in no pair.
    pub others: Vec<TestRun>,
    /// A table of ciphers in the same paste, against the fastest run that may have been encrypted.
    pub cipher: Option<CipherLimit>,
    pub caveats: Vec<TestCaveat>,
}

#[derive(Clone, Debug)]
pub struct TestRun {
    pub title: Option<String>,
    pub work: Parameters,
    pub direction: Direction,
    pub speed: Speed,
    pub is_plain: bool,
    /// Why its figure is in doubt.
    pub reason: Option<String>,
}

#[derive(Clone, Debug)]
pub struct TestPair {
    pub plain: TestRun,
    pub encrypted: TestRun,
    pub cost: TestCost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestCost {
    /// With the share of the speed that is kept.
    Slower(f64),
    NotMeasurable,
    /// The encrypted run was so much faster that something else must have differed.
    NotComparable,
}

#[derive(Clone, Debug)]
pub struct CipherLimit {
    /// Such as `aes-xts`.
    pub family: String,
    pub speed: Speed,
    /// `None` where the figures leave that open.
    pub is_the_limit: Option<bool>,
}

/// What makes such a test misleading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestCaveat {
    OneRequest,
    PageCache,
    Sizes,
    /// The block size is not shown.
    UnseenWork,
    /// One baseline stands for several runs, which may have been on other disks.
    SharedBaseline,
    /// The paste has repeats, of which the middle one is quoted.
    Repeats,
}

fn run(row: &Row) -> TestRun {
    TestRun {
        title: row.setup().run.clone(),
        work: row.work(),
        direction: row.direction,
        speed: Speed(row.speed().unwrap_or_default()),
        is_plain: row.setup().is_baseline(),
        reason: row.reason.map(String::from),
    }
}

fn pair(plain: &Row, encrypted: &Row) -> TestPair {
    let plain = run(plain);
    let encrypted = run(encrypted);
    let ratio = encrypted.speed.0 / plain.speed.0;
    let cost = if NO_COST.contains(&ratio) {
        TestCost::NotMeasurable
    } else if ratio < 1.0 {
        TestCost::Slower(ratio)
    } else {
        TestCost::NotComparable
    };
    TestPair {
        plain,
        encrypted,
        cost,
    }
}

fn caveats(plain: &Row, encrypted: &Row) -> Vec<TestCaveat> {
    let work = encrypted.work();
    let bytes = |row: &Row| row.figure(|figures| Some(figures.bytes_per_second * figures.seconds?));
    // The other tools run for a time, and so move less where they are slower.
    let is_dd = plain.setup().source == Source::Tool(Tool::Dd);
    let sizes = bytes(plain).zip(bytes(encrypted)).filter(|_| is_dd);
    let is_one_request = work.iodepth.is_some() && encrypted.case.workload.in_flight() == 1;

    let mut caveats = Vec::new();
    if is_one_request && !work.is_random() && !work.fdatasync {
        caveats.push(TestCaveat::OneRequest);
    }
    if work.buffered && !work.fdatasync {
        caveats.push(TestCaveat::PageCache);
    }
    if sizes.is_some_and(|(one, other)| !SAME_SIZE.contains(&(one / other))) {
        caveats.push(TestCaveat::Sizes);
    }
    if work.block_size.is_none() {
        caveats.push(TestCaveat::UnseenWork);
    }
    caveats
}

/// Sets the fastest run against its cipher, or else the usual one, in cryptsetup's table. An unencrypted run
/// counts only if there is no other.
fn cipher_limit(results: &Results, runs: &[&Row]) -> Option<CipherLimit> {
    let runs = runs.iter().filter(|row| row.reason.is_none());
    let fastest = runs.max_by_key(|row| {
        (
            !row.setup().is_baseline(),
            row.speed().map(|speed| speed as u64),
        )
    })?;
    let named = fastest.setup().spec().filter(|spec| spec.known().is_some());
    let family = named.map_or("aes-xts".into(), |spec| spec.family());
    let is_own = |row: &&Row| {
        row.setup().source == Source::Tool(Tool::Cryptsetup)
            && row
                .setup()
                .spec()
                .is_some_and(|spec| spec.family() == family)
    };
    let speeds = results.ok().filter(is_own).filter_map(Row::speed);
    let slowest = speeds.min_by(f64::total_cmp)?;
    let quoted = results
        .ok()
        .filter(is_own)
        .filter(|row| row.direction.encrypts());
    let quoted = quoted.filter_map(Row::speed).min_by(f64::total_cmp);

    let share = fastest.speed()? / slowest;
    let is_the_limit = if share < FAR_BELOW_CIPHER {
        Some(false)
    } else {
        let outruns_it = fastest.setup().is_baseline() && share > 1.0;
        (outruns_it || NEAR_CIPHER.contains(&share)).then_some(true)
    };
    Some(CipherLimit {
        family,
        speed: Speed(quoted.unwrap_or(slowest)),
        is_the_limit,
    })
}

pub fn of(results: &Results) -> Option<OwnTest> {
    let is_pasted = |row: &&Row| {
        matches!(row.setup().storage, Storage::Reported(_)) && row.setup().engine().is_none()
    };
    let rows: Vec<&Row> = results.ok().filter(is_pasted).collect();
    let by_index: HashMap<_, &Row> = rows
        .iter()
        .map(|row| ((row.index, row.direction), *row))
        .collect();
    let pairings: HashMap<_, Pairing> = results
        .record
        .imported()
        .filter_map(|row| Some(((row.case, row.direction), row.pairing?)))
        .collect();
    // Earlier releases, and CSV, give a baseline no title, or that of its encrypted run.
    let baselines: HashMap<_, &Row> = rows
        .iter()
        .filter(|row| row.setup().is_baseline())
        .map(|row| {
            (
                (
                    row.setup().source,
                    row.case.workload,
                    row.direction,
                    row.setup().run.as_deref(),
                ),
                *row,
            )
        })
        .collect();
    let by_title = |row: &Row, title| {
        baselines.get(&(row.setup().source, row.case.workload, row.direction, title))
    };

    let mut pairs = Vec::new();
    let mut found = BTreeSet::new();
    let mut used = HashSet::new();
    for row in &rows {
        let key = (row.index, row.direction);
        let baseline = match pairings.get(&key) {
            Some(Pairing::Against(case)) => by_index.get(&(*case, row.direction)),
            Some(Pairing::Repeat) => {
                found.insert(TestCaveat::Repeats);
                used.insert(key);
                None
            }
            None if row.setup().is_baseline() => None,
            None => by_title(row, row.setup().run.as_deref()).or(by_title(row, None)),
        };
        if let Some(baseline) = baseline {
            used.insert(key);
            if !used.insert((baseline.index, baseline.direction)) {
                found.insert(TestCaveat::SharedBaseline);
            }
            found.extend(caveats(baseline, row));
            pairs.push(pair(baseline, row));
        }
    }

    let others = rows
        .iter()
        .filter(|row| !used.contains(&(row.index, row.direction)));
    // Runs of a stated cipher are evidence for the usual advice.
    if pairs.is_empty() && rows.iter().all(|row| row.strength.is_some()) {
        return None;
    }
    Some(OwnTest {
        pairs,
        others: others.map(|row| run(row)).collect(),
        cipher: cipher_limit(results, &rows),
        caveats: found.into_iter().collect(),
    })
}

//! What makes a comparison of two runs mean less than it seems to.

use super::basis::Basis;
use super::change::{SpeedChange, Verdict};
use crate::analysis::Row;
use crate::policy::MACHINE_CHANGED;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use system::units::Speed;

pub struct Pair<'r, 'a> {
    pub before: &'r Row<'a>,
    pub after: &'r Row<'a>,
    pub change: SpeedChange,
}

/// A field of the case in which two rows differ, with its value in each.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub field: String,
    pub values: [Option<String>; 2],
}

/// The fields come from the case's own record, so a new one cannot be forgotten here.
fn mismatches(pair: &Pair) -> Vec<Mismatch> {
    let fields = |row: &Row| -> BTreeMap<String, String> {
        let case = serde_json::to_value(row.case).unwrap_or_default();
        let parts = case
            .as_object()
            .into_iter()
            .flat_map(|parts| parts.values());
        let text = |value: &serde_json::Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        parts
            .filter_map(|part| part.as_object())
            .flatten()
            .map(|(name, value)| (name.clone(), text(value)))
            .collect()
    };
    let both = [fields(pair.before), fields(pair.after)];
    let names: BTreeSet<&String> = both.iter().flat_map(BTreeMap::keys).collect();
    let mismatch = |field: &String| Mismatch {
        field: field.clone(),
        values: both.each_ref().map(|fields| fields.get(field).cloned()),
    };
    // Tools spell one cipher differently, and a run's name is no setting.
    let all = names
        .into_iter()
        .filter(|name| !["cipher", "run"].contains(&name.as_str()))
        .map(mismatch);
    all.filter(|one| one.values[0] != one.values[1]).collect()
}

pub enum ComparisonCaveat {
    /// No case is the same in both runs, so the nearest ones are set side by side, without a verdict.
    Differs(Vec<Mismatch>),
    /// Which of the two runs are emulated. One at least is.
    Emulated([bool; 2]),
    /// The reference loop's speed after, over before.
    MachineChanged(f64),
    /// A median moved, and the verdict is `same`.
    MediansMoved,
    NoSpread,
    /// Each side is of one boot, whose luck may be part of the change.
    OneBootEach {
        emulated: bool,
    },
    /// The kernels ran as guests.
    Guests,
    /// Some verdict is `unknown`. So many boots or turns on each side would settle half of those.
    Unsettled {
        basis: Basis,
        wanted: Option<usize>,
    },
    Unmatched(usize),
    /// These ciphers changed, and are faster than the disk either way.
    BeyondDisk {
        ciphers: BTreeSet<String>,
        disk: Speed,
    },
}

/// What is known of two runs as a whole.
pub struct Circumstances {
    pub has_common_cases: bool,
    pub basis: Basis,
    pub emulated: [bool; 2],
    pub machine_ratio: Option<f64>,
    /// Rows with figures, in both together.
    pub rows: usize,
    pub disk_speed: Option<f64>,
}

pub fn all(pairs: &[Pair], runs: Circumstances) -> Vec<ComparisonCaveat> {
    let mut all = Vec::new();
    if !runs.has_common_cases {
        let fields = pairs.iter().take(1000).flat_map(mismatches);
        let fields = fields.unique_by(|one| one.field.clone());
        all.push(ComparisonCaveat::Differs(fields.collect()));
    }

    let any = |test: &dyn Fn(&SpeedChange) -> bool| pairs.iter().any(|pair| test(&pair.change));
    let unmatched = runs.rows.saturating_sub(2 * pairs.len());
    if runs.emulated.contains(&true) {
        all.push(ComparisonCaveat::Emulated(runs.emulated));
    }
    if let Some(ratio) = runs.machine_ratio
        && (ratio - 1.0).abs() > MACHINE_CHANGED
    {
        all.push(ComparisonCaveat::MachineChanged(ratio));
    }
    let margin = runs.basis.scale().margin;
    if any(&|one| one.verdict == Verdict::Same && (one.raw.point - 1.0).abs() > margin) {
        all.push(ComparisonCaveat::MediansMoved);
    }
    let mut wanted: Vec<usize> = pairs
        .iter()
        .filter_map(|pair| pair.change.repeats_wanted)
        .collect();
    wanted.sort_unstable();
    let unsettled = ComparisonCaveat::Unsettled {
        basis: runs.basis,
        wanted: wanted.get(wanted.len() / 2).copied(),
    };
    if let Basis::Turns { boots: true, .. } = runs.basis {
        all.push(ComparisonCaveat::Guests);
    }
    all.extend(match runs.basis {
        _ if !runs.has_common_cases => None,
        Basis::OneBootEach { emulated } => Some(ComparisonCaveat::OneBootEach { emulated }),
        Basis::Samples if any(&|change| change.raw.interval.is_none()) => {
            Some(ComparisonCaveat::NoSpread)
        }
        Basis::Samples | Basis::Repeats { .. } | Basis::Turns { .. } => {
            any(&|change| change.verdict == Verdict::Unknown).then_some(unsettled)
        }
    });
    all.extend((unmatched > 0).then_some(ComparisonCaveat::Unmatched(unmatched)));

    if let Some(disk) = runs.disk_speed {
        let is_moot = |pair: &&Pair| {
            pair.before.setup().in_memory()
                && [Verdict::Faster, Verdict::Slower].contains(&pair.change.verdict)
                && [pair.before, pair.after]
                    .iter()
                    .all(|row| row.speed() > Some(disk))
        };
        let ciphers: BTreeSet<String> = pairs
            .iter()
            .filter(is_moot)
            .map(|pair| pair.after.setup().name())
            .collect();
        if !ciphers.is_empty() {
            let disk = Speed(disk);
            all.push(ComparisonCaveat::BeyondDisk { ciphers, disk });
        }
    }
    all
}

//! Cases and figures in words.

use crate::policy::LEAST_TWO_DECIMALS;
use crate::sentences::figures::precise_latency;
use cipher::{DEFAULT, OLD_DEFAULT};
use itertools::Itertools;
use results::analysis::{Estimate, Measure, Row};
use results::case::{Caveat, Parameters, Rw, Setting, Setup, Source, Target, Tool};
use system::text::{capitalised, count};
use system::units::{Speed, significant};

/// Whether a setting is worth a place in a title, where every setup is like this one.
fn is_notable(setting: Setting, setup: &Setup) -> bool {
    setting != Setting::Run
        && (setting != Setting::Offset || setup.offset().is_some_and(|offset| offset.0 > 0))
}

/// Splits what describes some setups into what they share, and what has to be said of each.
pub struct Labels {
    varying: Vec<Setting>,
    pub shared: Vec<String>,
    baseline: &'static str,
    has_baseline: bool,
}

impl Labels {
    pub fn of(rows: &[&Row]) -> Self {
        Self::of_setups(rows.iter().map(|row| row.setup()), rows)
    }

    /// `setups` stand for `rows`.
    pub fn of_setups<'a>(setups: impl Iterator<Item = &'a Setup> + Clone, rows: &[&Row]) -> Self {
        let mut varying = Vec::new();
        let mut shared = Vec::new();

        // The layers are named in the title.
        for axis in Setting::all().filter(|axis| !axis.is_of_layout()) {
            // A baseline has no sector size, nor a bare member a chunk, and that is no difference.
            let lacks = |setup: &&Setup| {
                axis != Setting::Member && setup.is_baseline() && axis.value(setup).is_none()
            };
            let mut having = setups.clone().filter(|setup| !lacks(setup));
            let Some(first) = having.next() else { continue };

            let label = axis.value(first);
            if having.any(|setup| axis.value(setup) != label) {
                varying.push(axis);
            } else if is_notable(axis, first) {
                shared.extend(label);
            }
        }
        let is_encrypted = rows
            .iter()
            .any(|row| row.caveats.contains(Caveat::EncryptedBaseline));
        let baseline = if is_encrypted {
            "no added cipher"
        } else {
            "unencrypted"
        };
        Self {
            varying,
            shared,
            baseline,
            has_baseline: rows.iter().any(|row| row.setup().is_baseline()),
        }
    }

    fn after(&self, name: String, setup: &Setup) -> String {
        let settings = self.varying.iter().filter_map(|axis| axis.value(setup));
        [name].into_iter().chain(settings).join(", ")
    }

    /// The cipher, marked if it is a default, with the settings that tell it apart.
    pub fn cipher(&self, setup: &Setup) -> String {
        let own_default = match setup.source {
            Source::Engine(engine) => engine.default_cipher,
            Source::Tool(Tool::Cryptsetup) => ("aes-xts", DEFAULT.1),
            Source::Tool(_) => DEFAULT,
        };

        let mark = if setup.is_in_use() {
            " (in use)"
        } else if setup.is_cipher(DEFAULT) || setup.is_cipher(own_default) {
            " (default)"
        } else if setup.is_cipher(OLD_DEFAULT) {
            " (old)"
        } else if setup.is_baseline() && setup.member().is_none() {
            " (baseline)"
        } else {
            ""
        };
        let name = match &setup.ciphers()[..] {
            [] | [_] => setup.cipher_name(),
            each => each.iter().map(ToString::to_string).join(" + "),
        };
        self.after(name + mark, setup)
    }

    /// Only what tells it apart, for where the cipher is named above.
    pub fn settings(&self, setup: &Setup) -> String {
        let baseline = setup.is_baseline().then(|| self.baseline.into());
        let own = self.varying.iter().filter_map(|axis| axis.value(setup));
        let in_use = setup.is_in_use().then(|| "as in use".into());
        let words: Vec<String> = baseline.into_iter().chain(own).chain(in_use).collect();
        if !words.is_empty() {
            return words.join(", ");
        }
        // Another tool's run is known to be encrypted only beside one that is known not to be.
        let is_unknown = self.varying.contains(&Setting::Run) && !self.has_baseline;
        if is_unknown { "#1" } else { "encrypted" }.into()
    }

    /// As `cipher`, for where there is no column for the key.
    pub fn full(&self, setup: &Setup) -> String {
        self.after(
            if setup.is_baseline() {
                self.baseline.into()
            } else if setup.is_in_use() {
                setup.name() + " (in use)"
            } else {
                setup.name()
            },
            setup,
        )
    }
}

/// A workload without its direction, so that reading and writing can share a line.
pub fn undirected(workload: &Parameters) -> Parameters {
    let one_way = workload.rw.is_some() && workload.reads().is_multiple_of(100);
    let rw = if workload.is_random() {
        Rw::RandRead
    } else {
        Rw::Read
    };
    if one_way {
        Parameters {
            rw: Some(rw),
            read_percent: None,
            ..*workload
        }
    } else {
        *workload
    }
}

pub fn workload(workload: &Parameters) -> Vec<String> {
    if workload.rw == Some(Rw::Files) {
        return Vec::from_iter(
            workload
                .block_size
                .map(|size| format!("files of {size}, so that IOPS are files a second")),
        );
    }
    let pattern = workload.rw.map(|rw| {
        if rw.is_random() {
            "random"
        } else {
            "sequential"
        }
        .to_string()
    });
    let parts = [
        pattern,
        workload.rw.filter(|rw| rw.is_mixed()).map(|_| {
            workload
                .read_percent
                .map_or("mixed".into(), |share| format!("{share}% reads"))
        }),
        workload.block_size.map(|size| format!("{size} blocks")),
        workload
            .threads
            .filter(|threads| *threads > 1 || workload.rw.is_none())
            .map(|threads| count(threads as usize, "thread")),
        workload.iodepth.map(|depth| format!("depth {depth}")),
        workload.buffered.then(|| "buffered".into()),
        workload.fdatasync.then(|| "each flushed".into()),
        workload.background.then(|| "beside a large write".into()),
    ];
    parts.into_iter().flatten().collect()
}

/// Where a setup ran, as far as a title needs to say it.
pub fn place(setup: &Setup, with_engine: bool, with_target: bool) -> Vec<String> {
    let target = setup
        .target()
        .filter(|target| with_target || *target == Target::Memory)
        .map(|target| match target {
            Target::Memory => "in memory",
            Target::Ram => "on RAM",
            Target::File if setup.is_in_use() => "through the filesystem",
            Target::File | Target::Device => "on the disk",
            Target::Volume => "on the volume's blocks",
        });
    let stack = setup
        .stack()
        .map(|stack| &stack.layout)
        .filter(|stack| !stack.is_plain())
        .map(|stack| match setup.members() {
            Some(members @ 2..) => format!("{stack} of {members}"),
            _ => stack.to_string(),
        });
    [
        target.map(String::from),
        with_engine.then(|| setup.source.to_string()),
        stack,
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn sentence(parts: Vec<String>) -> String {
    capitalised(&parts.join(", "))
}

/// The wider side of the interval, as a share of the median.
pub fn spread(row: &Row) -> Option<f64> {
    Estimate {
        median: row.speed()?,
        interval: row.interval(),
    }
    .reach()
}

/// MiB/s, with digits enough to agree with a change beside it.
pub fn speed(row: &Row) -> Option<String> {
    let value = Speed(row.speed()?).mib();
    // Another tool's figure is shown as that tool gave it.
    let digits = if row.rounds.is_empty() && value >= 10.0 {
        format!("{value:.1}")
    } else {
        significant(value, 3)
    };
    let mark = if row.unconfirmed || row.reason.is_some() {
        "?"
    } else {
        ""
    };
    Some(format!(
        "{}{digits}{mark}",
        if row.is_lower_bound() { "≥" } else { "" }
    ))
}

pub fn interval(row: &Row) -> Option<String> {
    spread(row).map(|spread| format!("±{:.0}%", (spread * 100.0).ceil()))
}

pub fn factor(row: &Row) -> Option<String> {
    let factor = row.factor?;
    let tied = row.ties_with_baseline();
    let digits = if factor.median < LEAST_TWO_DECIMALS {
        significant(factor.median, 1)
    } else {
        format!("{:.2}", factor.median)
    };
    Some(format!("{}{digits}", if tied { "≈" } else { "" }))
}

/// A row's figure in a measure: MiB/s, or a latency with its unit.
pub fn figure(row: &Row, measure: Measure) -> Option<String> {
    match &row.latency {
        Some(latency) if latency.measure == measure => Some(precise_latency(latency.micros)),
        _ => speed(row),
    }
}

pub fn unit(measure: Measure) -> &'static str {
    match measure {
        Measure::Speed => "MiB/s",
        Measure::MedianLatency => "median latency",
        Measure::TailLatency => "latency of the slowest 1%",
    }
}

//! Cases and figures in words.

use crate::analysis::Row;
use crate::cipher::{DEFAULT, OLD_DEFAULT};
use crate::plan::{Engine, Rw, Setup, Target, Workload};
use crate::text::count;
use crate::units::{Speed, significant};

pub const UNENCRYPTED: &str = "unencrypted";

type Axis = fn(&Setup) -> Option<String>;

/// What can tell two setups of one cipher apart.
const AXES: [Axis; 10] = [
    |setup| setup.member.map(|number| format!("member {number}")),
    |setup| setup.sector_size.map(|size| format!("sector {size}")),
    |setup| setup.flags.as_ref().map(|flags| flags.to_string().replace('+', " ")),
    |setup| setup.driver.clone(),
    |setup| setup.integrity.map(|mode| mode.to_string()),
    |setup| setup.chunk.map(|chunk| format!("chunk {chunk}")),
    |setup| setup.stripe_cache.map(|pages| format!("cache {pages}")),
    |setup| setup.offset.map(|offset| format!("offset {offset}")),
    |setup| setup.checksum.map(|checksum| checksum.to_string()),
    |setup| setup.run.clone(),
];

/// The axis that names a run, and describes nothing.
const RUN: usize = AXES.len() - 1;

/// Splits what describes some setups into what they share, and what has to be said of each.
pub struct Labels {
    varies: [bool; AXES.len()],
    pub shared: Vec<String>,
}

impl Labels {
    pub fn of<'a>(setups: impl Iterator<Item = &'a Setup> + Clone) -> Self {
        let mut shared = Vec::new();
        let varies = std::array::from_fn(|at| {
            // A baseline has no sector size, nor a bare member a chunk, and that is no difference.
            let lacks = |setup: &&Setup| at > 0 && setup.is_baseline() && AXES[at](setup).is_none();
            let mut values = setups.clone().filter(|setup| !lacks(setup)).map(AXES[at]);
            let first = values.next().flatten();
            let varies = values.any(|value| value != first);
            shared.extend(first.filter(|value| !varies && at != RUN && value != "offset 0 B"));
            varies
        });
        Self { varies, shared }
    }

    pub fn settings(&self, setup: &Setup) -> Vec<String> {
        AXES.iter().zip(self.varies).filter(|(_, varies)| *varies).filter_map(|(axis, _)| axis(setup)).collect()
    }

    /// The cipher, marked if it is a default, with the settings that tell it apart.
    pub fn cipher(&self, setup: &Setup) -> String {
        let is = |(spec, bits): (&str, u32)| setup.cipher == spec && setup.key_bits == Some(bits);
        let mark = match () {
            () if is(DEFAULT)
                || (is(("aes-xts", 512)) && setup.engine == Engine::Cryptsetup)
                || (is(("aes-xts", 256)) && setup.engine == Engine::Geli) =>
            {
                " (default)"
            }
            () if is(OLD_DEFAULT) => " (old)",
            () if setup.is_baseline() && setup.member.is_none() => " (baseline)",
            () => "",
        };
        [setup.cipher.replace('+', " + ") + mark].into_iter().chain(self.settings(setup)).collect::<Vec<_>>().join(", ")
    }

    /// As `cipher`, for where there is no column for the key.
    pub fn full(&self, setup: &Setup) -> String {
        let name = if setup.is_baseline() { UNENCRYPTED.into() } else { crate::analysis::findings::name(setup) };
        [name].into_iter().chain(self.settings(setup)).collect::<Vec<_>>().join(", ")
    }
}

/// A workload without its direction, so that reading and writing can share a line.
pub fn undirected(workload: &Workload) -> Workload {
    let one_way = workload.rw.is_some() && workload.reads().is_multiple_of(100);
    let rw = if workload.is_random() { Rw::RandRead } else { Rw::Read };
    if one_way { Workload { rw: Some(rw), read_percent: None, ..*workload } } else { *workload }
}

pub fn workload(workload: &Workload) -> Vec<String> {
    let pattern = workload.rw.map(|rw| if rw.is_random() { "random" } else { "sequential" }.to_string());
    let parts = [
        pattern,
        workload
            .rw
            .filter(|rw| rw.is_mixed())
            .map(|_| workload.read_percent.map_or("mixed".into(), |share| format!("{share}% reads"))),
        workload.block_size.map(|size| format!("{size} blocks")),
        workload
            .threads
            .filter(|threads| *threads > 1 || workload.rw.is_none())
            .map(|threads| count(threads as usize, "thread")),
        workload.iodepth.map(|depth| format!("depth {depth}")),
        workload.buffered.then(|| "buffered".into()),
        workload.background.then(|| "beside a large write".into()),
    ];
    parts.into_iter().flatten().collect()
}

/// Where a setup ran, as far as a title needs to say it.
pub fn place(setup: &Setup, with_engine: bool, with_target: bool) -> Vec<String> {
    let target = setup.target.filter(|target| with_target || *target == Target::Memory).map(|target| match target {
        Target::Memory => "in memory",
        Target::Ram => "on RAM",
        Target::File | Target::Device => "on the disk",
    });
    let stack = setup.stack.as_ref().filter(|stack| !stack.is_plain()).map(|stack| match setup.members {
        Some(members @ 2..) => format!("{stack} of {members}"),
        _ => stack.to_string(),
    });
    [target.map(String::from), with_engine.then(|| setup.engine.to_string()), stack].into_iter().flatten().collect()
}

pub fn sentence(parts: Vec<String>) -> String {
    let text = parts.join(", ");
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

/// The wider side of the interval, as a share of the median.
pub fn spread(row: &Row) -> Option<f64> {
    let figures = row.figures.as_ref()?;
    Some((figures.high? / figures.bytes_per_second - 1.0).max(1.0 - figures.low? / figures.bytes_per_second))
}

/// MiB/s, with only the digits that the interval supports.
pub fn speed(row: &Row) -> Option<String> {
    let value = Speed(row.speed()?).mib();
    let digits = match spread(row) {
        Some(spread) if spread < 0.05 => significant(value, 3),
        Some(_) => significant(value, 2),
        // Another tool's figure is shown as that tool gave it.
        None if row.rounds.is_empty() && value >= 10.0 => format!("{value:.1}"),
        None => significant(value, 3),
    };
    let doubt = if row.unconfirmed || row.reason.is_some() { "?" } else { "" };
    Some(format!("{}{digits}{doubt}", if row.is_lower_bound() { "≥" } else { "" }))
}

pub fn interval(row: &Row) -> Option<String> {
    spread(row).map(|spread| format!("±{:.0}%", (spread * 100.0).ceil()))
}

pub fn factor(row: &Row) -> Option<String> {
    let factor = row.factor?;
    let tied =
        factor.interval.is_some() && !factor.is_above(1.0) && !factor.is_below(1.0) && !row.setup().is_baseline();
    let digits = if factor.median < 0.01 { significant(factor.median, 1) } else { format!("{:.2}", factor.median) };
    Some(format!("{}{digits}", if tied { "≈" } else { "" }))
}

//! What encryption costs in each column of the grid, and what the limit is.

use super::caveats::{AnswerCaveat, Support};
use crate::analysis::stats::{self, Estimate};
use crate::analysis::{Grid, Group, Measure, Results, Row, Work, weight};
use crate::case::{Direction, Parameters, Setup, Target};
use crate::policy::{CIPHER_HAS_HEADROOM, DISK_IS_THE_LIMIT, LIMIT_LEEWAY, NOTICED_STALL};
use system::facts::Medium;
use system::units::Speed;

pub struct Cost<'a> {
    pub setup: &'a Setup,
    pub works: Vec<WorkCost<'a>>,
    /// Its speeds for the work that decides.
    pub speeds: Vec<Throughput>,
    pub limit: Option<Limit>,
    /// The speed of a disk that the user has given, the cipher's, and which of them is the limit.
    pub against_disk: Option<(Speed, Speed, Limit)>,
    /// The filesystem that was measured, if no disk lies under it.
    pub not_a_disk: Option<String>,
    pub support: Support,
}

pub struct WorkCost<'a> {
    pub work: Work,
    pub row: &'a Row<'a>,
    pub baseline: Option<&'a Row<'a>>,
    pub change: Option<Estimate>,
    /// The microseconds that encryption adds to a latency. The volume in use has no baseline for writes, so
    /// there it is measured over RAM.
    pub added: Option<Estimate>,
    /// The 99th percentile of a flushed write, where there were flushes enough.
    pub tail: Option<Estimate>,
    /// For reads during a large write, their latency without it.
    pub when_idle: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Throughput {
    pub direction: Direction,
    pub speed: Speed,
    pub lower_bound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Disk,
    /// The disk, but the cipher is not much faster.
    DiskOnlyJust,
    Cipher,
    /// The cipher, since there is no disk.
    CipherOnRam,
    Unclear,
}

pub fn speeds(group: &Group) -> Vec<Throughput> {
    let speed = |row: &&Row| {
        Some(Throughput {
            direction: row.direction,
            speed: Speed(row.speed()?),
            lower_bound: row.is_lower_bound(),
        })
    };
    group.rows.iter().filter_map(speed).collect()
}

fn added(results: &Results, row: &Row) -> Option<Estimate> {
    let is_over_ram = |other: &&Row| {
        other.setup().target() == Some(Target::Ram)
            && other.case.workload == row.case.workload
            && !other.setup().is_baseline()
    };
    let compared = if row.setup().is_in_use() {
        results.ok().find(is_over_ram)?
    } else {
        row
    };
    let micros = compared.micros()?;
    let change = results.change(compared)?;
    Some(change.map(|ratio| micros * (1.0 - ratio)))
}

fn tail(results: &Results, row: &Row) -> Option<Estimate> {
    let micros = row
        .figure(|all| all.p99_us)
        .filter(|_| row.measure() == Measure::MedianLatency)?;
    let own = results
        .record
        .samples()
        .filter(|one| one.case == row.index && one.direction == row.direction);
    let rounds = own.filter_map(|one| stats::latency(one.latency.as_ref()?, 0.99));
    Some(Estimate::around(
        micros,
        Estimate::of(rounds.collect(), 0.95),
    ))
}

fn when_idle(line: &Group, row: &Row) -> Option<f64> {
    let without_write = Parameters {
        background: false,
        ..row.work()
    };
    let idle = line
        .rows
        .iter()
        .find(|other| row.work().background && other.work() == without_write)?;
    idle.micros().or(idle.figure(|all| all.p99_us))
}

/// Only sequential I/O through the cipher alone shows whether the disk or the cipher is the limit. Where each
/// request waits for the one before it, neither is, and integrity has costs of its own.
fn limit(results: &Results, setup: &Setup, works: &[WorkCost]) -> Option<Limit> {
    let disk = results.record.header.disk.clone().unwrap_or_default();
    let is_streaming = |one: &&WorkCost| {
        one.work.measure == Measure::Speed
            && !one.work.parameters.is_random()
            && !one.row.case.workload.is_files()
    };
    let factors: Vec<Estimate> = works
        .iter()
        .filter(is_streaming)
        .filter_map(|one| one.change)
        .collect();
    if disk.cached
        || setup.integrity().is_some()
        || factors.iter().all(|factor| factor.interval.is_none())
    {
        return None;
    }

    let keeps_up = |factor: &Estimate| {
        factor.median >= DISK_IS_THE_LIMIT && factor.is_above(DISK_IS_THE_LIMIT - LIMIT_LEEWAY)
    };
    let falls_behind = |factor: &Estimate| {
        factor.median < DISK_IS_THE_LIMIT && factor.is_below(DISK_IS_THE_LIMIT + LIMIT_LEEWAY)
    };
    Some(if disk.medium == Some(Medium::Ram) {
        Limit::CipherOnRam
    } else if factors.iter().all(keeps_up) {
        Limit::Disk
    } else if factors.iter().any(falls_behind) {
        Limit::Cipher
    } else {
        Limit::Unclear
    })
}

fn against_disk(speeds: &[Throughput], disk: Speed) -> Option<(Speed, Speed, Limit)> {
    let slowest = speeds
        .iter()
        .min_by(|one, other| one.speed.0.total_cmp(&other.speed.0))?;
    let limit = match slowest.speed.0 / disk.0 {
        CIPHER_HAS_HEADROOM.. => Limit::Disk,
        1.0.. => Limit::DiskOnlyJust,
        _ if slowest.lower_bound => Limit::Unclear,
        _ => Limit::Cipher,
    };
    Some((disk, slowest.speed, limit))
}

impl<'a> Cost<'a> {
    /// Of the grid's subject. `disk_speed` is that of a disk that was not measured.
    pub fn of(grid: &Grid<'a>, disk_speed: Option<Speed>) -> Option<Self> {
        let results = grid.results;
        let line = grid.subject()?;
        let disk = results.record.header.disk.clone().unwrap_or_default();

        let mut works = Vec::new();
        for work in &grid.works {
            let row = work.in_line(line)?;
            let change = results
                .change(row)
                .filter(|_| !disk.misleads() || work.measure != Measure::Speed);
            works.push(WorkCost {
                work: work.clone(),
                row,
                baseline: change.and(results.baseline_of(row)),
                change,
                added: added(results, row),
                tail: tail(results, row),
                when_idle: when_idle(line, row),
            });
        }

        let most = works.iter().map(|one| weight(one.row)).max();
        let deciding = works
            .iter()
            .map(|one| one.row)
            .filter(|row| Some(weight(row)) == most && row.measure() == Measure::Speed);
        let speeds = speeds(&Group {
            setup: line.setup,
            rows: deciding.collect(),
        });
        let lacks_disk =
            line.setup.in_memory() || disk.misleads() || disk.medium == Some(Medium::Ram);
        Some(Self {
            setup: line.setup,
            limit: limit(results, line.setup, &works),
            against_disk: disk_speed
                .filter(|_| lacks_disk)
                .and_then(|disk| against_disk(&speeds, disk)),
            not_a_disk: disk.filesystem.clone().filter(|_| disk.misleads()),
            support: Support::of(results, &[line.setup]),
            works,
            speeds,
        })
    }

    /// The columns that are judged by their speed.
    pub fn of_speed(&self) -> impl Iterator<Item = &WorkCost<'a>> {
        self.works
            .iter()
            .filter(|one| one.work.measure == Measure::Speed)
    }

    /// The reads during a large write, if they wait long enough to be felt.
    pub fn stall(&self) -> Option<&WorkCost<'a>> {
        self.works.iter().find(|one| one.is_stall())
    }

    /// Why there is no cost to give, if there is none.
    pub(super) fn caveat(&self) -> Option<AnswerCaveat> {
        if self.against_disk.is_some()
            || self.speeds.is_empty()
            || self.works.iter().any(|one| one.change.is_some())
        {
            None
        } else if self.setup.in_memory() {
            Some(AnswerCaveat::NoDisk)
        } else if self.not_a_disk.is_some() {
            Some(AnswerCaveat::NotADisk)
        } else {
            Some(AnswerCaveat::NoBaseline)
        }
    }
}

impl WorkCost<'_> {
    pub fn is_stall(&self) -> bool {
        self.work.parameters.background && self.row.micros() >= Some(NOTICED_STALL)
    }
}

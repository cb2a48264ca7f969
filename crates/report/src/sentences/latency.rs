//! The time of a flushed write, and of small reads during a large write.

use super::figures::{added, precise_latency};
use super::line::Line;
use crate::names;
use results::analysis::advice::{Cost, WorkCost};
use results::analysis::{Effect, Estimate, Measure};
use system::text::{count, list};
use system::units::Bytes;

/// etcd's check writes so much at a time, and wants its p99 under so many microseconds.
const ETCD: (Bytes, f64) = (Bytes(2300), 10_000.0);

fn etcd(median: f64, tail: Option<Estimate>) -> String {
    if median >= ETCD.1 {
        return " This is etcd's disk check, and over its limit of 10 ms.".into();
    }
    let Some(tail) = tail else {
        return " There were too few flushes to judge etcd's limit of 10 ms.".into();
    };
    let verdict = match tail.bounds() {
        (_, high) if high < ETCD.1 => "within",
        (low, _) if low >= ETCD.1 => "over",
        _ => "sometimes within and sometimes over",
    };
    format!(
        " The slowest 1% take {}, which is {verdict} etcd's limit of 10 ms.",
        precise_latency(tail.median)
    )
}

fn commit(cost: &WorkCost, median: f64) -> Line {
    let setup = cost.row.setup();
    let share = match cost.added.map(|micros| added(micros, median)) {
        None => String::new(),
        Some(None) => "; the times varied too much to say how much of that is encryption".into(),
        Some(Some(amount)) if setup.is_in_use() => {
            format!("; by an estimate over RAM, encryption adds {amount}")
        }
        Some(Some(amount)) => format!(", to which encryption adds {amount}"),
    };
    let workload = cost.row.case.workload;
    let block = workload.block();
    let mut text = format!("A flushed write of {block}");
    if workload.in_flight() > 1 {
        text += &format!(
            " by one of {}",
            count(workload.in_flight() as usize, "writer")
        );
    }
    if setup.layout().encrypts_files() {
        text += &format!(" with {}", names::stack(setup));
    }
    text += &format!(" takes {}{share}.", precise_latency(median));
    if block == ETCD.0 {
        text += &etcd(median, cost.tail);
    }

    let mut evidence = String::from("The median latency of a write and its flush.");
    if let Some((tail, plain)) = cost
        .tail
        .zip(cost.baseline.and_then(|row| row.figure(|all| all.p99_us)))
    {
        evidence += &format!(
            " The 99th percentile is {}, against {} without encryption.",
            precise_latency(tail.median),
            precise_latency(plain)
        );
    }
    Line::new("cost", text).because(evidence)
}

fn stall(cost: &WorkCost, tail: f64) -> Line {
    let verdict = if cost.is_stall() {
        "Reads stall"
    } else {
        "Reads do not stall noticeably"
    };
    let plain = cost.baseline.and_then(|row| row.micros());
    let others = [
        plain.map(|micros| format!("{} without encryption", precise_latency(micros))),
        cost.when_idle
            .map(|micros| format!("{} on an idle disk", precise_latency(micros))),
    ];
    let against = match list(others.into_iter().flatten(), "and") {
        none if none.is_empty() => none,
        others => format!(", against {others}"),
    };
    let cause = match cost.change.filter(|_| cost.is_stall()).map(Effect::of) {
        Some(Effect::Slower) => " Encryption makes the stalls longer.",
        Some(Effect::Same | Effect::Faster | Effect::AtMostSlower) => {
            " The disk causes them, and not the encryption."
        }
        Some(Effect::Rough | Effect::Unknown) => {
            " The times varied too much to say whether encryption is a cause."
        }
        None => "",
    };
    let text = format!(
        "{verdict} during a large write: the slowest 1% take {}{against}.{cause}",
        precise_latency(tail)
    );
    Line::new("cost", text).because("The 99th percentile of the latency of 4 KiB random reads.")
}

/// A stall first, since it is felt most.
pub fn lines(cost: &Cost) -> Vec<Line> {
    let mut lines = Vec::new();
    for one in &cost.works {
        match (one.work.measure, one.row.micros()) {
            (Measure::MedianLatency, Some(median)) => lines.push(commit(one, median)),
            (Measure::TailLatency, Some(tail)) if one.is_stall() => {
                lines.insert(0, stall(one, tail))
            }
            (Measure::TailLatency, Some(tail)) if one.work.parameters.background => {
                lines.push(stall(one, tail))
            }
            (Measure::Speed | Measure::MedianLatency | Measure::TailLatency, _) => {}
        }
    }
    lines
        .into_iter()
        .map(|line| line.resting_on(cost.support))
        .collect()
}

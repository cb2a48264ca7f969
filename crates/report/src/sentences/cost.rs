//! What a cipher costs, and what the limit is.

use super::figures::{compared, times};
use super::line::{Line, subject};
use crate::names;
use crate::policy::ROUGHLY_SAME;
use itertools::Itertools;
use results::analysis::advice::{Cost, Limit, Throughput, WorkCost};
use results::analysis::{Effect, Estimate};
use system::text::{capitalised, list};
use system::units::Speed;

/// Encryption adds work, so a higher figure with it only shows that it costs nothing there.
fn is_free(factor: Estimate) -> bool {
    match Effect::of(factor) {
        Effect::Same | Effect::Faster => true,
        Effect::Rough => factor.median > 1.0 - ROUGHLY_SAME,
        Effect::Slower | Effect::AtMostSlower | Effect::Unknown => false,
    }
}

fn evidence(cost: &WorkCost) -> Option<String> {
    let factor = cost.change?;
    let ran = format!(
        "{} ran at {}",
        names::work(&cost.work),
        Speed(cost.row.speed()?)
    );
    Some(if Effect::of(factor) == Effect::Unknown {
        format!("{ran}, too unevenly to compare")
    } else {
        format!("{ran}, {} the unencrypted speed", times(factor))
    })
}

/// Nothing, where no cost is known.
pub fn costs(cost: &Cost) -> Option<Line> {
    let all = cost
        .of_speed()
        .filter_map(|one| Some((names::work(&one.work), one.change?)));
    let known = all.filter(|(_, factor)| Effect::of(*factor) != Effect::Unknown);
    let (free, slower): (Vec<_>, Vec<_>) = known.partition(|(_, factor)| is_free(*factor));

    let who = capitalised(&subject(cost.setup, "encryption"));
    let slowdowns = list(
        slower
            .iter()
            .map(|(work, factor)| format!("{work} {}", compared(*factor))),
        "and",
    );
    let unaffected = |last| list(free.iter().map(|(work, _)| work), last);
    let text = match (slower.is_empty(), free.is_empty()) {
        (true, true) => return None,
        (true, false) => format!("{who} does not slow down {}.", unaffected("or")),
        (false, true) => format!("{who} makes {slowdowns}."),
        (false, false) => format!(
            "{who} makes {slowdowns}. {} are not slower.",
            capitalised(&unaffected("and"))
        ),
    };
    let evidence = cost.of_speed().filter_map(evidence).join("; ");
    Some(
        Line::new("cost", text)
            .because(capitalised(&evidence) + ".")
            .resting_on(cost.support),
    )
}

/// "reads at 100 MiB/s and writes at 90 MiB/s".
pub fn moves(speeds: &[Throughput]) -> String {
    let one = |one: &Throughput| {
        format!(
            "{}s at {}{}",
            one.direction,
            one.speed,
            if one.lower_bound { " or more" } else { "" }
        )
    };
    list(speeds.iter().map(one), "and")
}

/// The speeds alone, where there is no baseline to set them against.
pub fn speeds(cost: &Cost) -> Option<Line> {
    if cost.speeds.is_empty() || cost.of_speed().any(|one| one.change.is_some()) {
        return None;
    }
    let place = match &cost.not_a_disk {
        Some(filesystem) => format!("on {filesystem}, "),
        None if cost.setup.in_memory() => "in memory, ".into(),
        None => String::new(),
    };
    let text = format!(
        "{place}{} {}.",
        subject(cost.setup, "it"),
        moves(&cost.speeds)
    );
    Some(Line::new("cost", capitalised(&text)).resting_on(cost.support))
}

pub fn limit(cost: &Cost) -> Option<Line> {
    let text = match cost.limit? {
        Limit::Disk | Limit::DiskOnlyJust => {
            "The disk is the limit for sequential I/O, so a faster cipher would gain little."
        }
        Limit::Cipher => "The cipher is the limit for sequential I/O: the disk could go faster.",
        Limit::CipherOnRam => "On RAM, the cipher is the limit.",
        Limit::Unclear => {
            "It is not clear whether the disk or the cipher is the limit for sequential I/O."
        }
    };
    Some(
        Line::new("limit", text)
            .because(format!("With encryption, it {}.", moves(&cost.speeds)))
            .resting_on(cost.support),
    )
}

pub fn limit_against(cost: &Cost) -> Option<Line> {
    let (disk, cipher, limit) = cost.against_disk?;
    let verdict = match limit {
        Limit::Disk => "the disk is the limit",
        Limit::DiskOnlyJust => "the disk is the limit, but only just: expect one core to be busy",
        Limit::Cipher | Limit::CipherOnRam => {
            "the cipher is the limit on one core; the kernel uses more cores for large requests"
        }
        Limit::Unclear => "the limit is not known, since the kernel may be faster at this cipher",
    };
    let line = Line::new("limit", format!("With a disk of {disk}, {verdict}."));
    Some(
        line.because(format!("The cipher's slower direction ran at {cipher}."))
            .estimated(),
    )
}

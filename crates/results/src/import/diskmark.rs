//! The text reports of KDiskMark, and of CrystalDiskMark from version 3 on.

use super::numbers::{decimal, exact_scale, last_before};
use super::reading::{Found, Origin, Reading, on_storage};
use crate::case::{Direction, Parameters, Rw, Tool};
use lazy_regex::regex;
use regex::Captures;
use system::units::Bytes;

fn workload(row: &Captures, direction: Direction) -> Parameters {
    let number = |name| row.name(name).and_then(|found| found.as_str().parse().ok());
    let is_random = row["pattern"].starts_with(['r', 'R']);
    let size = row.name("size").and_then(|size| size.as_str().parse().ok());

    Parameters {
        rw: Some(Rw::of(direction, is_random)),
        // Before version 7 a sequential row gave no size: 128 KiB with a queue, and 1 MiB without.
        block_size: size
            .or((!is_random).then(|| Bytes::kib(number("depth").map_or(1024, |_: u32| 128)))),
        threads: number("threads").or(Some(1)),
        iodepth: number("depth").or(Some(1)),
        ..Parameters::default()
    }
}

pub fn read(text: &str, reading: &mut Reading) {
    let row = regex!(
        r"(?ix) (?-u:\b) (?<pattern>sequential|seq|random|rnd) [\ \t]* (?<direction>read|write)? [\ \t]*
        (?<size>[0-9]{1,4} \ ? [km]i?b)? [\ \t]*
        (?: \( \s* (?: qd? \s* = \s* (?<depth>[0-9]{1,4}) )? [\s,]* (?: t \s* = \s* (?<threads>[0-9]{1,3}) )? \s* \) )?
        \s* : \s* (?<speed>[0-9][0-9.,]*) \s* (?<unit>[kmg]i?b)/s
        (?: \s* \[ \s* (?<iops>[0-9][0-9.,]*) \s* iops \s* \] )?"
    );
    // A mix has one figure for both directions, which no row can hold. It is left to be warned of.
    let sections = regex!(r"(?i)\[(read|write|mix)\]").captures_iter(text);
    let sections: Vec<(usize, Option<Direction>)> = sections
        .map(|title| (title.get_match().start(), title[1].parse().ok()))
        .collect();

    // What a run was of stands below its rows.
    let targets = regex!(r"(?im)^[ \t]*(?:target|comment):(.*)").captures_iter(text);
    let targets: Vec<_> = targets
        .map(|line| {
            (
                line.get_match().start(),
                Origin::of_job(line[1].trim(), None),
            )
        })
        .collect();

    for row in row.captures_iter(text) {
        let range = row.get_match().range();
        let own = row
            .name("direction")
            .and_then(|word| word.as_str().parse().ok());
        let Some(direction) = own.or_else(|| last_before(&sections, range.start)?.1) else {
            continue;
        };

        let speed = decimal(&row["speed"]).map(|speed| speed * exact_scale(&row["unit"]));
        let iops = row.name("iops").and_then(|iops| decimal(iops.as_str()));
        let work = workload(&row, direction);
        let found = Found::new(
            range.start,
            on_storage(Tool::Diskmark),
            work,
            direction,
            speed,
        );

        let target = targets.get(targets.partition_point(|(at, _)| *at < range.start));
        let is_own = |(at, _): &&(usize, Origin)| {
            let between = sections.partition_point(|(start, _)| *start < range.start);
            let between = sections[between..]
                .iter()
                .take_while(|(start, _)| start < at)
                .take(3);
            !between
                .into_iter()
                .any(|(_, direction)| *direction == Some(Direction::Read))
        };
        reading.add(Found {
            origin: target
                .filter(is_own)
                .map(|(_, origin)| origin.clone())
                .unwrap_or_default(),
            ..found.with(|figures| figures.iops = iops)
        });
        reading.understood.push(range);
        if reading.is_full() {
            return;
        }
    }
}

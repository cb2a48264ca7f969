//! PostgreSQL's `pg_test_fsync`. Only one row is taken: a single write with fdatasync, which is how a
//! commit reaches the disk on Linux and FreeBSD by default.

use super::numbers::{decimal, last_before};
use super::reading::{Found, Origin, Reading, on_storage};
use crate::case::{Direction, Io, Tool, Workload};
use crate::settings::COMMIT;
use lazy_regex::regex;
use system::units::Bytes;

pub fn read(text: &str, reading: &mut Reading) {
    let sections = regex!(r"(?i)sync\s+methods\s+using\s+(one|two)\s+([0-9]{1,2})\s*kB\s+write")
        .captures_iter(text);
    let sections: Vec<(usize, Option<u64>)> = sections
        .map(|title| {
            (
                title.get_match().start(),
                title[2]
                    .parse()
                    .ok()
                    .filter(|_| title[1].eq_ignore_ascii_case("one")),
            )
        })
        .collect();
    let commands =
        regex!(r"(?i)pg_test_fsync(?:[^\n]*?\s(?:-f|--filename)[ =]?(\S+))?").captures_iter(text);
    let places: Vec<(usize, Origin)> = commands
        .map(|command| {
            (
                command.get_match().start(),
                Origin::at(command.get(1).map(|path| path.as_str())),
            )
        })
        .collect();

    for row in
        regex!(r"(?i)(?-u:\b)fdatasync[\s|;]+([0-9]+(?:[.,][0-9]+)?)\s+ops/sec").captures_iter(text)
    {
        let range = row.get_match().range();
        // A paste that was cut down to the row has the usual size.
        let Some(block) = last_before(&sections, range.start)
            .map_or(Some(8), |(_, kib)| *kib)
            .map(Bytes::kib)
        else {
            continue;
        };
        let work = Workload::Io(Io { block, ..COMMIT }).parameters();
        let rate = decimal(&row[1]);
        let found = Found::new(
            range.start,
            on_storage(Tool::PgTestFsync),
            work,
            Direction::Write,
            rate.map(|rate| rate * block.0 as f64),
        );
        reading.add(Found {
            origin: last_before(&places, range.start)
                .map(|(_, origin)| origin.clone())
                .unwrap_or_default(),
            ..found.with(|figures| {
                (figures.iops, figures.p50_us) = (rate, rate.map(|rate| 1e6 / rate))
            })
        });
        reading.note("Of pg_test_fsync, only fdatasync with one write is read. Its mean latency stands in for the median.");
        reading.understood.push(range);
        if reading.is_full() {
            return;
        }
    }
}

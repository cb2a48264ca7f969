//! `hdparm -t` and `-T`.

use super::numbers::{decimal, last_before, scale};
use super::reading::{Found, Origin, Reading, on_storage};
use crate::case::{Direction, Parameters, Rw, Tool};
use lazy_regex::regex;
use system::units::Bytes;

pub fn read(text: &str, reading: &mut Reading) {
    let timing = regex!(
        r"(?ix) Timing \s+ (?<direct>O_DIRECT \s+)? (?: (?<cached>cached|buffer-cache) | (?:buffered \s+)? disk ) \s+ reads: \s*
        [0-9]+ \s* [kmg]b \s+ in \s+ (?<seconds>[0-9]+(?:[.,][0-9]+)?) \s+ seconds \s* = \s*
        (?<speed>[0-9]+(?:[.,][0-9]+)?) \s* (?<unit>[kmg]b)/sec"
    );
    // Its own line for the device, or a command that names only one.
    let devices = regex!(
        r"(?m)(/dev/[^\s:]+):[ \t]*(?:$|Timing)|hdparm(?:[ \t]+-\S+)+[ \t]+(/dev/\S+)[ \t]*$"
    );
    let devices: Vec<_> = devices
        .captures_iter(text)
        .map(|line| (line.get_match().start(), line.get(1).or(line.get(2))))
        .collect();

    let mut previous = None;
    for timing in timing.captures_iter(text) {
        let range = timing.get_match().range();
        reading.understood.push(range.clone());
        if timing.name("cached").is_some() {
            reading.note("hdparm's cached reads are left out: they time memory, not the disk.");
            continue;
        }

        // It empties the page cache first, reads 2 MiB at a time, and means MiB by MB.
        let work = Parameters {
            buffered: timing.name("direct").is_none(),
            ..Parameters::one_at_a_time(Rw::Read, Bytes::mib(2))
        };
        let speed = decimal(&timing["speed"]).map(|speed| speed * scale(&timing["unit"], 1024.0));
        let found = Found::new(
            range.start,
            on_storage(Tool::Hdparm),
            work,
            Direction::Read,
            speed,
        );
        // Each timing has a line for its device, so an earlier timing's is not this one's.
        let device = last_before(&devices, range.start).filter(|(at, _)| Some(*at) > previous);
        previous = Some(range.start);
        reading.add(Found {
            origin: Origin::at(device.and_then(|(_, path)| Some((*path)?.as_str()))),
            ..found.with(|figures| figures.seconds = decimal(&timing["seconds"]))
        });
        if reading.is_full() {
            return;
        }
    }
}

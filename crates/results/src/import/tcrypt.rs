//! The kernel log of the tcrypt module's speed tests.

use super::numbers::last_before;
use super::reading::{Found, Reading, in_memory};
use crate::case::{Direction, Parameters, Tool, Unmeasured};
use cipher::Spec;
use lazy_regex::regex;
use std::collections::HashSet;
use system::units::Bytes;

pub fn read(text: &str, reading: &mut Reading) {
    let family = |algorithm: &str| Spec::of_algorithm(&algorithm.to_lowercase()).family();
    let header = regex!(
        r"(?i)testing\s+speed\s+of\s+(?:async\s+|sync\s+|multibuffer\s+)?(\S+)(?:\s+\((\S+)\))?(?:\s+(en|de)cryption)?"
    );
    let headers: Vec<_> = header
        .captures_iter(text)
        .map(|header| (header.get_match().start(), header))
        .take(super::reading::MOST_ROWS)
        .collect();
    // A test that counts cycles has no speed without the clock rate, and is reported as not understood.
    let test = regex!(
        r"(?ix) test \s+ [0-9]+ \s+ \( ([0-9]{1,5}) \s+ bit \s+ key, \s+ ([0-9]{1,9}) \s+ byte \s+ blocks\): \s+
          ([0-9]{1,18}) \s+ operations \s+ in \s+ ([1-9][0-9]{0,5}) \s+ seconds"
    );
    for test in test.captures_iter(text) {
        let range = test.get_match().range();
        let Some((_, header)) = last_before(&headers, range.start) else {
            continue;
        };
        let Some(way) = header.get(3) else { continue };
        let direction = if way.as_str().eq_ignore_ascii_case("de") {
            Direction::Decrypt
        } else {
            Direction::Encrypt
        };
        // The byte count behind the row overflows on 32-bit machines, so it is worked out again.
        let [block, operations, seconds] =
            [2, 3, 4].map(|index| test[index].parse::<f64>().unwrap_or(0.0));
        let setup = in_memory(Tool::Tcrypt, &family(&header[1]), test[1].parse().ok());
        let workload = Parameters::in_memory(Bytes(block as u64));
        let found = Found::new(
            range.start,
            setup,
            workload,
            direction,
            Some(operations * block / seconds),
        );
        let driver = header.get(2).map(|driver| driver.as_str().to_lowercase());
        reading.add(Found {
            driver,
            ..found.with(|figures| {
                (figures.seconds, figures.iops) = (Some(seconds), Some(operations / seconds))
            })
        });
        reading.understood.push(range);
        if reading.is_full() {
            return;
        }
    }
    let mut missing = HashSet::new();
    for failure in regex!(r"(?i)failed\s+to\s+load\s+transform\s+for\s+(\S+):")
        .captures_iter(text)
        .take(super::reading::MOST_ROWS)
    {
        if missing.insert(family(&failure[1])) {
            let setup = in_memory(Tool::Tcrypt, &family(&failure[1]), None);
            let found = Found::new(
                failure.get_match().start(),
                setup,
                Parameters::default(),
                Direction::Encrypt,
                None,
            );
            reading.add(Found {
                outcome: Err(Unmeasured::unavailable("that kernel could not load it")),
                ..found
            });
        }
    }
}

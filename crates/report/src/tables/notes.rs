//! What stands under the tables: the meaning of their marks and caveats, and why a row has no figure.

use crate::labels::{self, Labels};
use crate::policy::MOST_UNMEASURED;
use crate::render::document::{Block, Cell, Kind, Table, Tone};
use crate::sentences;
use indexmap::{IndexMap, IndexSet};
use results::analysis::Row;
use results::case::{Caveats, Setup, Status};
use std::collections::HashSet;
use system::group::grouped;

/// What the marks in these rows mean.
pub fn legend(rows: &[&Row]) -> Option<Block> {
    let any = |test: fn(&Row) -> bool, text: &'static str| {
        rows.iter().any(|row| test(row)).then_some(text)
    };
    let marks = [
        any(
            |row| labels::spread(row).is_some(),
            "±: the 95% confidence interval of this run's median",
        ),
        any(
            |row| row.factor.is_some(),
            "×: the factor, which is the speed over the unencrypted baseline's",
        ),
        any(
            |row| row.ties_with_baseline(),
            "≈: its interval includes 1, so it may not differ from the baseline",
        ),
        any(
            |row| row.is_lower_bound(),
            "≥: the kernel may be faster than this portable code",
        ),
        any(
            |row| row.unconfirmed,
            "?: no device counter showed that all the bytes moved",
        ),
        any(
            |row| row.setup().is_cipher(cipher::OLD_DEFAULT),
            "(old) the default before cryptsetup 1.6",
        ),
    ];
    let marks: Vec<&str> = marks.into_iter().flatten().collect();
    (!marks.is_empty()).then(|| Block::Note(marks.join("; ") + "."))
}

/// What the caveats of these rows mean.
pub fn caveats<'r, 'a: 'r>(rows: impl Iterator<Item = &'r Row<'a>>) -> Option<Block> {
    let all: Caveats = rows.flat_map(|row| row.caveats.iter()).collect();
    let explained = |caveat| format!("{caveat}: {}", sentences::caveats::meaning(caveat));

    let each: Vec<String> = all.iter().map(explained).collect();
    (!all.is_empty()).then(|| Block::Note(each.join("; ") + "."))
}

/// The rows that have a reason: those without figures, and those in doubt.
/// Of a long list that is unavailable for one reason, the rest are only counted.
pub fn reasons(rows: &[&Row]) -> Vec<Block> {
    let labels = Labels::of(rows);
    let measured = rows.iter().filter(|row| row.reason.is_none());
    let measured: HashSet<&Setup> = measured.map(|row| row.setup()).collect();
    let line = |same: Vec<&&Row>| {
        let row = same[0];
        let status = same[0].status;
        let word = if status == Status::Ok {
            "in doubt"
        } else {
            status.word()
        };
        let tone = if status == Status::Failed {
            Tone::Bad
        } else {
            Tone::Doubtful
        };
        let directions: IndexSet<String> = same
            .iter()
            .map(|row| format!("{}s", row.direction))
            .collect();
        // A setup that has figures for other work is not unavailable as a whole.
        let part = if measured.contains(row.setup()) {
            format!(", some {}", system::text::list(directions, "and"))
        } else {
            String::new()
        };
        vec![
            Cell::new(labels.cipher(row.setup()) + &part),
            Cell::maybe(row.setup().key_bits()),
            Cell::new(word).tone(tone),
            Cell::maybe(row.reason),
        ]
    };
    let mut all = grouped(rows.iter().filter(|row| row.reason.is_some()), |row| {
        (row.setup(), row.reason)
    });
    let mut unavailable: IndexMap<&str, usize> = IndexMap::new();
    all.retain(|same| match (same[0].status, same[0].reason) {
        (Status::Unavailable | Status::Skipped, Some(reason)) => {
            let count = unavailable.entry(reason).or_default();
            *count += 1;
            *count <= MOST_UNMEASURED
        }
        _ => true,
    });
    let rest = unavailable
        .into_iter()
        .filter(|(_, count)| *count > MOST_UNMEASURED);
    let rest = rest.map(|(reason, count)| {
        Block::Note(format!(
            "{} more: {reason}. `--format csv` lists them all.",
            count - MOST_UNMEASURED
        ))
    });

    let lines: Vec<_> = all.into_iter().map(line).collect();
    let columns = [
        ("cipher", Kind::Prose),
        ("key", Kind::Number),
        ("status", Kind::Word),
        ("reason", Kind::Prose),
    ];
    let table = (!lines.is_empty()).then(|| Block::Table(Table::new(&columns, lines)));
    table.into_iter().chain(rest).collect()
}

//! Many results at once: a grid of kernels and settings, or a fleet of hosts.

use super::MOST_COLUMNS;
use crate::render::document::{Block, Cell, Kind, Table};
use crate::sentences::figures::signed;
use itertools::Itertools;
use results::analysis::compare::{Comparison, Difference, Fleet, HostGroup, Side, Verdict};
use results::analysis::stats;
use system::units::{Speed, percent};

/// Where the runs vary in two things, such as kernel and mitigations, their overall speed laid out by both.
pub fn grid(
    sides: &[Side],
    comparisons: &[Comparison],
    differences: &[Difference],
) -> Option<Block> {
    let facts = |at: usize| {
        let (fact, values) = differences.get(at)?;
        let values = values.iter().map(|one| one.clone().unwrap_or_default());
        Some((fact.clone(), values.collect()))
    };
    // A pasted table has no facts, but names its runs by them.
    let words: Option<Vec<(String, String)>> = sides
        .iter()
        .map(|side| {
            side.name
                .split_once(' ')
                .map(|(one, other)| (one.into(), other.into()))
        })
        .collect();
    let named = words
        .map(|words| words.into_iter().unzip())
        .map(|(down, across)| ((String::new(), down), (String::new(), across)));
    let by_facts = facts(0).zip(facts(1));
    [by_facts, named]
        .into_iter()
        .flatten()
        .find_map(|axes| laid_out(sides, comparisons, axes))
}

/// A fact's name, and its value on each side.
type GridAxis = (String, Vec<String>);

fn laid_out(
    sides: &[Side],
    comparisons: &[Comparison],
    axes: (GridAxis, GridAxis),
) -> Option<Block> {
    let ((down_name, down), (across_name, across)) = axes;
    let lines = down.iter().unique().cloned().collect_vec();
    let columns = across.iter().unique().cloned().collect_vec();
    if lines.len() * columns.len() != sides.len()
        || lines.len() == 1
        || !(2..=MOST_COLUMNS).contains(&columns.len())
    {
        return None;
    }
    let first = stats::geometric_mean(sides[0].rows.iter().filter_map(|(_, row)| row.speed()))?;
    let cell = |line: &String, column: &String| {
        let place =
            (0..sides.len()).find(|place| down[*place] == *line && across[*place] == *column)?;
        let Some(comparison) = place.checked_sub(1).map(|place| &comparisons[place]) else {
            return Some(Speed(first).to_string());
        };
        let changes = || comparison.pairs.iter().map(|pair| pair.change);
        let unknown = changes()
            .filter(|change| change.verdict == Verdict::Unknown)
            .count();
        let mark = if 2 * unknown > comparison.pairs.len() {
            " unknown"
        } else {
            ""
        };
        stats::geometric_mean(changes().map(|change| change.raw.point))
            .map(|ratio| signed(ratio) + mark)
    };
    let rows = lines
        .iter()
        .map(|line| {
            [Cell::new(line)]
                .into_iter()
                .chain(columns.iter().map(|column| Cell::maybe(cell(line, column))))
                .collect()
        })
        .collect();
    let titles: Vec<String> = columns
        .iter()
        .map(|column| format!("{across_name} {column}").trim().into())
        .collect();
    let header: Vec<(&str, Kind)> = [(down_name.as_str(), Kind::Prose)]
        .into_iter()
        .chain(titles.iter().map(|title| (title.as_str(), Kind::Number)))
        .collect();
    let title = "All cases together, against run 1";
    Some(Block::Table(Table::titled(title, &header, rows)))
}

pub fn fleet(sides: &[Side], fleet: &Fleet) -> (Block, Vec<String>) {
    let row = |kind: &HostGroup| {
        let (low, high) = stats::range(kind.hosts.iter().map(|(_, one)| *one));
        vec![
            Cell::new(&kind.cpu),
            Cell::new(&kind.kernel),
            Cell::new(kind.hosts.len()),
            Cell::new(format!("{:.2}×", kind.median)),
            Cell::new(format!("{low:.2} to {high:.2}")),
        ]
    };
    let columns = [
        ("cpu", Kind::Prose),
        ("kernel", Kind::Prose),
        ("hosts", Kind::Number),
        ("median", Kind::Number),
        ("range", Kind::Number),
    ];
    let title = "Speed against the median of all runs";
    let table = Table::titled(title, &columns, fleet.kinds.iter().map(row).collect());
    let odd = |(place, ratio, peers): &(usize, f64, &str)| {
        format!(
            "Odd one out: {} is {} {} than the others with {peers}.",
            sides[*place].name,
            percent(*ratio),
            if *ratio < 1.0 { "slower" } else { "faster" }
        )
    };
    (Block::Table(table), fleet.odd.iter().map(odd).collect())
}

//! The page of a comparison: two runs side by side, a grid of several, or a fleet.

mod chart;
mod machines;
mod sheet;

use crate::page::{Format, Page};
use crate::policy::{MOST_PLUS_MINUS, WIDEST_SHOWN};
use crate::render::document::{Block, Cell, Kind, Section, Table, Tone};
use crate::sentences::figures::{signed, span};
use crate::tables::{Part, parts};
use crate::{labels, sentences};
use chart::chart;
use indexmap::IndexSet;
use itertools::Itertools;
use machines::{fleet, grid};
use results::analysis::compare::{
    Basis, Comparison, Difference, Fleet, Pair, Ratio, Side, SpeedChange, Verdict, differences,
};
use results::analysis::{Measure, Row};
use results::case::Setting;
use sheet::sheet;
use std::collections::HashMap;
use system::group::grouped;

/// More runs than this no longer fit side by side.
const MOST_COLUMNS: usize = 6;

fn range(change: &SpeedChange, (one, other): (f64, f64)) -> String {
    let [one, other] = [one, other].map(|bound| change.shown(bound));
    let (low, high) = (one.min(other), one.max(other));
    // Boots that disagree can give bounds of any size, and their digits mean nothing.
    if high > WIDEST_SHOWN * low {
        "very wide".into()
    } else {
        span(signed(low), signed(high))
    }
}

fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Faster => Tone::Good,
        Verdict::Slower => Tone::Bad,
        Verdict::Same => Tone::Plain,
        Verdict::Unknown => Tone::Quiet,
    }
}

/// What to warn of, each thing once.
pub fn warnings(sides: &[Side], comparisons: &[Comparison]) -> Vec<String> {
    let all = comparisons
        .iter()
        .zip(&sides[1..])
        .flat_map(|(comparison, after)| {
            comparison.caveats.iter().map(|warning| {
                sentences::comparison::sentence(warning, [&sides[0].name, &after.name])
            })
        });
    all.unique().take(20).collect()
}

/// Each run with the facts in which the runs differ.
fn runs(sides: &[Side], differences: &[Difference]) -> Block {
    let shown = |value: &Option<String>| Cell::new(value.as_deref().unwrap_or("not stated"));
    if let [before, after] = sides {
        let names = vec![
            Cell::new("run").tone(Tone::Quiet),
            Cell::new(&before.name),
            Cell::new(&after.name),
        ];
        let facts = differences.iter().map(|(fact, values)| {
            [Cell::new(fact).tone(Tone::Quiet)]
                .into_iter()
                .chain(values.iter().map(shown))
                .collect()
        });
        return Block::Table(Table::new(
            &[
                ("", Kind::Word),
                ("before", Kind::Prose),
                ("after", Kind::Prose),
            ],
            [names].into_iter().chain(facts).collect(),
        ));
    }
    let row = |(place, side): (usize, &Side)| {
        let facts: Vec<String> = differences
            .iter()
            .map(|(fact, values)| format!("{fact} {}", shown(&values[place]).text))
            .collect();
        vec![
            Cell::new(place + 1),
            Cell::new(&side.name),
            Cell::new(facts.join("; ")),
        ]
    };
    Block::Table(Table::new(
        &[
            ("run", Kind::Number),
            ("name", Kind::Prose),
            ("what differs", Kind::Prose),
        ],
        sides.iter().enumerate().map(row).collect(),
    ))
}

/// A later run may have other settings, so no title names those in which the runs differ.
fn parts_of_both<'r, 'a>(rows: &[&'r Row<'a>], pairs: &[Pair]) -> Vec<Part<'r, 'a>> {
    let mut changed = IndexSet::new();
    for pair in pairs
        .iter()
        .filter(|pair| pair.before.setup().encryption != pair.after.setup().encryption)
    {
        let differing = Setting::all()
            .filter(|setting| setting.differs(pair.before.setup(), pair.after.setup()));
        changed.extend(differing.filter_map(|setting| setting.value(pair.before.setup())));
    }
    let mut all = parts(rows, |row| row.work());
    all.iter_mut()
        .for_each(|part| part.title.retain(|word| !changed.contains(word)));
    all
}

fn label(part: &Part, row: &Row) -> String {
    let is_volume = |other: &&&Row| other.setup().is_in_use() && other.direction == row.direction;
    if row.setup().is_in_use() && part.rows.iter().filter(is_volume).count() == 1 {
        "your volume".into()
    } else {
        part.labels.full(row.setup())
    }
}

/// Sections of the first run's rows, each line filled in by `figures`.
fn table(
    rows: &[&Row],
    comparison: &Comparison,
    columns: &[(&str, Kind)],
    figures: impl Fn(&Row) -> Vec<Cell>,
) -> Block {
    let pairs = by_row(comparison);
    let mut sections = Vec::new();
    for part in parts_of_both(rows, &comparison.pairs) {
        for rows in grouped(part.rows.iter().copied(), |row| row.direction) {
            let title = labels::sentence(
                [rows[0].direction.to_string()]
                    .into_iter()
                    .chain(part.title.iter().cloned())
                    .collect(),
            );
            let line = |row: &&Row| {
                [Cell::new(label(&part, row))]
                    .into_iter()
                    .chain(figures(row))
                    .collect()
            };
            sections.push(Section {
                title: Some(format!(
                    "{title} ({})",
                    labels::unit(measure(&pairs, rows[0]))
                )),
                rows: rows.iter().map(line).collect(),
            });
        }
    }
    Block::Table(Table::in_sections(
        &[&[("cipher", Kind::Name)], columns].concat(),
        sections,
    ))
}

type ByRow<'c, 'r, 'a> = HashMap<(usize, results::case::Direction), &'c Pair<'r, 'a>>;

/// What a row of the first run is compared by.
fn measure(pairs: &ByRow, row: &Row) -> Measure {
    pairs
        .get(&(row.index, row.direction))
        .map_or(Measure::Speed, |pair| pair.change.measure)
}

fn by_row<'c, 'r, 'a>(comparison: &'c Comparison<'r, 'a>) -> ByRow<'c, 'r, 'a> {
    comparison
        .pairs
        .iter()
        .map(|pair| ((pair.before.index, pair.before.direction), pair))
        .collect()
}

fn two(comparison: &Comparison) -> Block {
    let pairs = by_row(comparison);
    let number = Kind::Number;
    let columns = [
        ("before", number),
        ("after", number),
        ("change", number),
        ("interval", number),
        ("normalised", number),
        ("verdict", Kind::Word),
    ];
    let rows = comparison
        .pairs
        .iter()
        .map(|pair| pair.before)
        .collect_vec();
    table(&rows, comparison, &columns, |row| {
        cells(pairs[&(row.index, row.direction)])
    })
}

fn normalised(change: &SpeedChange) -> Option<String> {
    let Ratio { point, interval } = change.normalised?;
    let shown = signed(change.shown(point));
    match interval.map(|(low, high)| (100.0 * (high - point).max(point - low)).ceil()) {
        Some(reach) if reach < MOST_PLUS_MINUS => Some(format!("{shown} ±{reach:.0}")),
        Some(_) | None => Some(shown),
    }
}

fn cells(pair: &Pair) -> Vec<Cell> {
    let change = &pair.change;
    let [before, after] = [pair.before, pair.after].map(|row| {
        Cell::maybe(labels::figure(row, change.measure)).value(row.score(change.measure))
    });
    vec![
        before,
        after,
        Cell::new(signed(change.shown(change.raw.point))).value(Some(change.raw.point)),
        Cell::maybe(change.raw.interval.map(|bounds| range(change, bounds))).tone(Tone::Quiet),
        Cell::maybe(normalised(change)),
        Cell::new(change.verdict).tone(tone(change.verdict)),
    ]
}

/// The first run's speed, and each other run's change from it.
fn several(first: &Side, comparisons: &[Comparison]) -> Block {
    let pairs: Vec<_> = comparisons.iter().map(by_row).collect();
    let titles: Vec<String> = (1..=comparisons.len() + 1)
        .map(|number| format!("run {number}"))
        .collect();
    let rows: Vec<&Row> = first
        .rows
        .iter()
        .map(|(_, row)| *row)
        .filter(|row| {
            pairs
                .iter()
                .any(|pairs| pairs.contains_key(&(row.index, row.direction)))
        })
        .collect();
    let columns = titles.iter().map(|title| (title.as_str(), Kind::Number));
    table(&rows, &comparisons[0], &columns.collect_vec(), |row| {
        let mut cells = vec![Cell::maybe(labels::figure(row, measure(&pairs[0], row)))];
        for pairs in &pairs {
            cells.push(match pairs.get(&(row.index, row.direction)) {
                Some(pair) => Cell::new(verdict(&pair.change)).tone(tone(pair.change.verdict)),
                None => Cell::new(""),
            });
        }
        cells
    })
}

/// "-12% slower".
fn verdict(change: &SpeedChange) -> String {
    let amount = signed(change.shown(change.raw.point));
    format!("{amount} {}", change.verdict)
}

/// `comparisons` set each later side against the first.
pub fn page(
    sides: &[Side],
    comparisons: &[Comparison],
    warnings: &[String],
    format: Format,
) -> Page {
    let differences = differences(sides);
    let hosts = Some(Fleet::of(sides)).filter(|hosts| {
        sides.len() > MOST_COLUMNS
            || (sides.len() > 2
                && (hosts
                    .kinds
                    .iter()
                    .any(|kind| kind.cpu != hosts.kinds[0].cpu)
                    || !hosts.odd.is_empty()))
    });
    let (summary, odd) = hosts.map(|hosts| fleet(sides, &hosts)).unzip();
    let mut blocks = Vec::new();
    let answer = |(comparison, after): (&Comparison, &Side)| {
        sentences::changes::sentence(comparison, [&sides[0].name, &after.name])
    };
    let mut answers: Vec<String> = comparisons.iter().zip(&sides[1..]).map(answer).collect();
    if sides.len() > MOST_COLUMNS && !matches!(comparisons[0].basis, Basis::Turns { .. }) {
        answers.clear();
    }
    if let [only] = comparisons {
        let changes = sentences::changes::of_settings(only).into_iter();
        answers.splice(..0, changes.chain(sentences::changes::of_latency(only)));
    }
    answers.extend(odd.iter().flatten().cloned());
    // A terminal ends with the answer, and a page starts with it.
    let mut answer = (!answers.is_empty()).then_some(Block::List(answers));
    blocks.extend(answer.take_if(|_| format.is_published()));

    if sides.len() <= MOST_COLUMNS {
        blocks.push(runs(sides, &differences));
        blocks.extend(warnings.iter().cloned().map(Block::Note));
    }
    let pairs = comparisons.iter().flat_map(|one| &one.pairs);
    blocks.extend(super::tables::caveats(
        pairs.flat_map(|pair| [pair.before, pair.after]),
    ));
    blocks.extend(grid(sides, comparisons, &differences).or(summary));

    if sides.len() <= MOST_COLUMNS {
        blocks.extend((format.has_charts()).then(|| chart(sides, comparisons)));
        blocks.push(if let [only] = comparisons {
            two(only)
        } else {
            several(&sides[0], comparisons)
        });
    } else {
        blocks.push(Block::Note(
            "For every case of every run against the first, use --format csv.".into(),
        ));
    }
    blocks.extend(answer);

    let facts: serde_json::Map<_, _> = differences
        .into_iter()
        .map(|(fact, values)| (fact, values.into()))
        .collect();
    let names: Vec<&String> = sides.iter().map(|side| &side.name).collect();
    let sheet = sheet(sides, comparisons)
        .with("runs", names)
        .with("differences", facts)
        .with("warnings", warnings)
        .with("odd", odd.unwrap_or_default());
    Page {
        is_narrow: false,
        title: "cryptmark comparison".into(),
        blocks,
        sheet,
    }
    .with_origins(
        sides.iter().take(2 * MOST_COLUMNS).map(Side::header),
        format,
    )
}

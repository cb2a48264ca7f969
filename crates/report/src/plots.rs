//! The charts of a result: its grid as bars, and lines along each axis that it varied.

use super::labels::{self, Labels};
use super::render::chart::{Bar, Chart, MOST_SERIES, Panel, Shape};
use super::render::document::{Block, Tone};
use super::sentences::findings;
use super::tables::{Part, parts};
use super::{names, screen};
use itertools::Itertools;
use results::analysis::findings::Stages;
use results::analysis::{Effect, Grid, Row};
use results::case::{Parameters, Setup};
use system::group::grouped;
use system::units::{Bytes, Speed, significant};

/// The full table holds the rest.
const MOST_BARS: usize = 20;
const MOST_CHARTS: usize = 8;

fn title(row: &Row, what: &str) -> String {
    labels::sentence(vec![format!("{} {what}", row.direction)])
}

fn section(heading: &str, mut charts: Vec<Chart>) -> Vec<Block> {
    let more = charts.len().saturating_sub(MOST_CHARTS);
    charts.truncate(MOST_CHARTS);
    if charts.is_empty() {
        return Vec::new();
    }
    let note = (more > 0).then(|| {
        Block::Note(format!(
            "The full table holds the figures of {more} more charts."
        ))
    });
    [Block::Heading(heading.into()), Block::Charts(charts)]
        .into_iter()
        .chain(note)
        .collect()
}

/// One chart for each part and direction, as `chart` makes it.
fn each<'r, 'a>(
    parts: &[Part<'r, 'a>],
    chart: impl Fn(&Part, Vec<&'r Row<'a>>) -> Option<Chart>,
) -> Vec<Chart> {
    parts
        .iter()
        .flat_map(|part| {
            grouped(part.rows.iter().copied(), |row| row.direction)
                .into_iter()
                .filter_map(|rows| chart(part, rows))
        })
        .collect()
}

fn bar(grid: &Grid, label: &str, row: &Row) -> Option<Bar> {
    let [figure, change] = screen::table::cell(grid, row);
    let value = |row: &Row| row.micros().or(row.speed());
    let interval = row.interval().filter(|_| row.latency.is_none());
    Some(Bar {
        label: label.into(),
        shown: format!("{figure}  {change}").trim().into(),
        value: value(row)?,
        interval,
        baseline: grid
            .results
            .change(row)
            .and(grid.results.baseline_of(row))
            .and_then(value),
        tone: row.security.into(),
    })
}

/// The screen's table as bars. Reads and writes of the same kind share their scale.
pub fn main_chart(grid: &Grid) -> Option<Chart> {
    let labels = names::lines(grid);
    let mut panels = Vec::new();
    for work in &grid.works {
        let lines = grid.lines.iter().zip(&labels).take(MOST_BARS);
        let bars = lines.filter_map(|(line, label)| bar(grid, label, work.in_line(line)?));
        let title = labels::sentence(vec![names::work(work), screen::table::unit(work).into()]);
        panels.push((work, Panel::new(Some(title), bars.collect())));
    }
    let mut alike = grouped(panels, |(work, _)| {
        (work.measure, work.parameters.block_size)
    });
    for panels in &mut alike {
        let scale = panels
            .iter()
            .map(|(_, panel)| panel.scale)
            .fold(0.0, f64::max);
        panels.iter_mut().for_each(|(_, panel)| panel.scale = scale);
    }

    let subject = grid.subject()?;
    let header = &grid.results.record.header;
    let has_changes = subject
        .rows
        .iter()
        .any(|row| grid.results.change(row).is_some());
    let mut rows = grid
        .lines
        .iter()
        .take(MOST_BARS)
        .flat_map(|line| &line.rows);
    let is_noisy = rows.any(|row| screen::table::effect(grid, row) == Some(Effect::Unknown));
    let subtitle = [
        header.host.emulated.then(|| "emulated CPU".into()),
        (grid.lines.len() > MOST_BARS)
            .then(|| format!("the safest and fastest {MOST_BARS} of {}", grid.lines.len())),
        has_changes.then(|| "grey marks are unencrypted".into()),
        is_noisy.then(|| "? is too noisy to say".into()),
        subject
            .setup
            .in_memory()
            .then(|| "in memory, with no disk".into()),
    ];
    Some(Chart {
        title: if has_changes {
            "What encryption costs"
        } else {
            "Speed with encryption"
        }
        .into(),
        subtitle: labels::sentence(subtitle.into_iter().flatten().collect()),
        shape: Shape::Bars(
            alike
                .into_iter()
                .flatten()
                .map(|(_, panel)| panel)
                .collect(),
        ),
    })
}

/// "4K" for an axis, where there is little room.
pub fn short_size(Bytes(bytes): Bytes) -> String {
    let units = [(30, "G"), (20, "M"), (10, "K")];
    let (shift, unit) = units
        .into_iter()
        .find(|(shift, _)| bytes >> shift > 0)
        .unwrap_or((0, "B"));
    format!(
        "{}{unit}",
        (bytes as f64 / f64::from(1 << shift) * 10.0).round() / 10.0
    )
}

/// Something that a run can vary: its value in a row, its name for a value, and a case without it.
struct PlotAxis {
    name: &'static str,
    value: fn(&Row) -> Option<u64>,
    tick: fn(u64) -> String,
    work: fn(&Row) -> Parameters,
    setup: fn(&Setup) -> Setup,
}

const AXES: [PlotAxis; 3] = [
    PlotAxis {
        name: "block size",
        value: |row| row.work().block_size.map(|size| size.0),
        tick: |bytes| short_size(Bytes(bytes)),
        work: |row| Parameters {
            block_size: None,
            ..row.work()
        },
        setup: |setup| {
            setup.with_crypt(|crypt| {
                crypt.sector_size = crypt.sector_size.filter(|_| !setup.in_memory())
            })
        },
    },
    PlotAxis {
        name: "threads",
        value: |row| row.work().threads.map(u64::from),
        tick: |threads| threads.to_string(),
        work: |row| Parameters {
            threads: None,
            ..row.work()
        },
        setup: Setup::clone,
    },
    PlotAxis {
        name: "offset",
        value: |row| row.setup().offset().map(|offset| offset.0),
        tick: |bytes| Bytes(bytes).to_string(),
        work: |row| row.work(),
        setup: |setup| setup.with_stack(|stack| stack.offset = Bytes(0)),
    },
];

fn lines(axis: &PlotAxis, part: &Part, rows: Vec<&Row>) -> Option<Chart> {
    let values: Vec<u64> = rows
        .iter()
        .filter_map(|row| (axis.value)(row))
        .sorted()
        .dedup()
        .take(64)
        .collect();
    let mut series = grouped(rows.iter().copied(), |row| (axis.setup)(row.setup()));
    series.retain(|rows| rows.len() > 1);
    series.sort_by_key(|rows| rows[0].setup().member().is_some());
    let left_out = (series.len() > MOST_SERIES)
        .then(|| format!("the first {MOST_SERIES} of {}", series.len()));
    series.truncate(MOST_SERIES);
    let setups: Vec<Setup> = series
        .iter()
        .map(|rows| (axis.setup)(rows[0].setup()))
        .collect();
    let labels = Labels::of_setups(setups.iter(), &rows);
    let at = |rows: &[&Row], value: u64| {
        rows.iter()
            .find(|row| (axis.value)(row) == Some(value))
            .and_then(|row| Some(Speed(row.speed()?).mib()))
    };
    let series: Vec<_> = series
        .iter()
        .zip(&setups)
        .map(|(rows, setup)| {
            (
                labels.full(setup),
                values.iter().map(|value| at(rows, *value)).collect(),
            )
        })
        .collect();
    (values.len() > 1 && !series.is_empty()).then(|| Chart {
        title: title(rows[0], &format!("speed by {}, MiB/s", axis.name)),
        subtitle: labels::sentence(left_out.into_iter().chain(part.title.clone()).collect()),
        shape: Shape::Lines {
            ticks: values.iter().map(|value| (axis.tick)(*value)).collect(),
            series,
            has_baseline: setups[0].is_baseline(),
        },
    })
}

fn stages(stages: Stages) -> Chart {
    let bar = |(name, speed, has_cipher): (&str, f64, bool)| {
        let tone = if has_cipher { Tone::Good } else { Tone::Quiet };
        Bar {
            label: name.into(),
            shown: significant(Speed(speed).mib(), 3),
            value: speed,
            interval: None,
            baseline: None,
            tone,
        }
    };
    let shape = Shape::Bars(vec![Panel::new(
        None,
        findings::stages(&stages).map(bar).into(),
    )]);
    Chart {
        title: "From the cipher to the disk, MiB/s".into(),
        subtitle: format!("{}, the mean of both directions", stages.cipher),
        shape,
    }
}

pub fn charts(grid: &Grid, rows: &[&Row]) -> Vec<Block> {
    let mut blocks = section("Speed", Vec::from_iter(main_chart(grid)));
    blocks.extend(section(
        "Where the speed goes",
        Vec::from_iter(Stages::of(grid.results).map(stages)),
    ));
    for axis in &AXES {
        blocks.extend(section(
            &format!("Speed by {}", axis.name),
            each(&parts(rows, axis.work), |part, rows| {
                lines(axis, part, rows)
            }),
        ));
    }
    blocks
}

//! The one table of a screen: a grid's setups by its kinds of work.

use crate::policy::WIDEST_SPEED;
use crate::render::document::{Block, Cell, Kind, Table};
use crate::render::terminal;
use crate::sentences::figures::{mark, precise_latency};
use crate::{labels, names};
use indexmap::IndexSet;
use itertools::Itertools;
use results::analysis::{Effect, Grid, Group, Measure, Row, Work};
use results::case::Rw;
use system::group::grouped;
use system::text::{capitalised, count, list};
use system::ui::NARROW;
use system::units::{Speed, significant};

/// Beside a subject that has intervals, a change from a few samples would pass for as sure, so it counts as unknown.
pub fn effect(grid: &Grid, row: &Row) -> Option<Effect> {
    let effect = Effect::of(grid.results.change(row)?);
    if effect == Effect::Rough && has_intervals(grid) {
        return Some(Effect::Unknown);
    }
    Some(effect)
}

fn has_intervals(grid: &Grid) -> bool {
    grid.subject().is_some_and(|line| {
        let mut changes = line.rows.iter().filter_map(|row| grid.results.change(row));
        changes.all(|change| change.interval.is_some())
    })
}

/// A row's figure, and its change from the baseline. A figure that means nothing is left out.
pub fn cell(grid: &Grid, row: &Row) -> [String; 2] {
    let change = grid.results.change(row);
    let is_unknown = effect(grid, row) == Some(Effect::Unknown);
    let figure = match &row.latency {
        Some(latency) => Some(precise_latency(latency.micros)),
        None if is_unknown && labels::spread(row).is_none_or(|spread| spread > WIDEST_SPEED) => {
            None
        }
        None if row.case.workload.is_files() => row
            .figure(|all| all.iops)
            .map(|files| significant(files, 3)),
        None => row.speed().map(|speed| significant(Speed(speed).mib(), 3)),
    };
    let mark = change.map(|change| {
        if is_unknown {
            "?".into()
        } else {
            mark(change, row.measure())
        }
    });
    [figure, mark].map(Option::unwrap_or_default)
}

pub fn unit(work: &Work) -> &'static str {
    if work.measure == Measure::Speed && work.parameters.rw == Some(Rw::Files) {
        return "files a second";
    }
    labels::unit(work.measure)
}

fn size(work: &Work) -> Option<String> {
    let pattern = match work.parameters.rw {
        None => "blocks",
        Some(Rw::Files) => "files",
        Some(_) if work.parameters.fdatasync => "flushed",
        Some(rw) if rw.is_random() => "random",
        Some(_) => "sequential",
    };
    let size = work
        .parameters
        .block_size
        .filter(|_| work.siblings.is_empty())?;
    Some(format!("{size} {pattern}"))
}

fn title(grid: &Grid, has_changes: bool) -> String {
    let units: IndexSet<&str> = grid.works.iter().map(unit).collect();
    let mut title = capitalised(if units.len() == 1 {
        units[0]
    } else {
        "MiB/s or latency"
    });
    let is_of_volume = grid.subject().is_some_and(|line| line.setup.is_in_use());
    // Beside the bare disk's own column, a change needs no explanation.
    if has_changes && !is_of_volume {
        title += if grid.lines[0].setup.is_baseline() {
            ", and change from no encryption"
        } else {
            ", and change from the same stack unencrypted"
        };
    }
    let sizes: IndexSet<String> = grid.works.iter().filter_map(size).collect();
    if !sizes.is_empty() {
        title += &format!(" ({})", sizes.into_iter().join(", "));
    }
    title
}

/// A column is headed by its kind of work, or where two are of one kind, by what tells them apart.
fn head(work: &Work, among: &[Work]) -> String {
    let name = names::kind_of_work(work, true);
    if among
        .iter()
        .filter(|other| names::kind_of_work(other, true) == name)
        .count()
        > 1
    {
        names::details(work).join(", ")
    } else if work.measure == Measure::TailLatency && !work.parameters.background {
        "idle disk".into()
    } else {
        name
    }
}

/// A figure and its change share a column, and each lines up with those above it.
fn table(
    title: String,
    down: &[String],
    across: &[String],
    cell: impl Fn(usize, usize) -> [String; 2],
) -> Table {
    let mut rows: Vec<Vec<Cell>> = down.iter().map(|label| vec![Cell::new(label)]).collect();
    for column in 0..across.len() {
        let cells: Vec<[String; 2]> = (0..down.len()).map(|line| cell(line, column)).collect();
        let widest = cells
            .iter()
            .map(|[_, change]| change.len())
            .max()
            .unwrap_or(0);
        let width = if widest > 0 { widest + 1 } else { 0 };
        for (row, [figure, change]) in rows.iter_mut().zip(cells) {
            row.push(Cell::new(format!("{figure}{change:>width$}")));
        }
    }
    let mut columns = vec![("", Kind::Prose)];
    columns.extend(across.iter().map(|head| (head.as_str(), Kind::Number)));
    Table::titled(&title, &columns, rows)
}

fn legend(grid: &Grid, rows: &[&Row]) -> Option<String> {
    let effects: Vec<Effect> = rows.iter().filter_map(|row| effect(grid, row)).collect();
    let marks = [
        (Effect::Same, "~0: within 5%"),
        (Effect::AtMostSlower, "<N%: at most N% slower"),
        (Effect::Unknown, "?: too noisy to say"),
    ];
    let used: Vec<&str> = marks
        .into_iter()
        .filter(|(effect, _)| effects.contains(effect))
        .map(|(_, meaning)| meaning)
        .collect();
    (!used.is_empty()).then(|| used.join("; ") + ".")
}

fn more(grid: &Grid, shown: &[Group], report: &str) -> Option<String> {
    let subject = grid.subject().filter(|line| !line.setup.is_in_use())?.setup;
    let is_hidden = |row: &&Row| {
        !row.setup().is_baseline() && shown.iter().all(|line| line.setup != row.setup())
    };
    let hidden = grouped(grid.results.ok().filter(is_hidden), |row| row.setup());
    let are_ciphers = hidden
        .iter()
        .all(|rows| rows[0].setup().ciphers() != subject.ciphers());
    let what = if are_ciphers {
        "other cipher"
    } else {
        "other setup"
    };
    (!hidden.is_empty()).then(|| format!("`{report}` also shows {}.", count(hidden.len(), what)))
}

/// The table with the first `most` lines, and its notes. `report` is the command that shows the rest.
pub fn blocks(grid: &Grid, most: usize, report: Option<&str>) -> Vec<Block> {
    let works = &grid.works;
    let lines = &grid.lines[..most.min(grid.lines.len())];
    let labels = &names::lines(grid)[..lines.len()];
    let rows: Vec<&Row> = lines
        .iter()
        .flat_map(|line| works.iter().filter_map(|work| work.in_line(line)))
        .collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let title = title(
        grid,
        rows.iter().any(|row| grid.results.change(row).is_some()),
    );
    let at = |line: usize, work: usize| {
        works[work]
            .in_line(&lines[line])
            .map(|row| cell(grid, row))
            .unwrap_or_default()
    };
    let mut notes = Vec::from_iter(legend(grid, &rows));

    // Long names of work need a line each, if the setups then fit across.
    let heads: Vec<String> = works.iter().map(|work| head(work, works)).collect();
    let names: Vec<String> = works
        .iter()
        .map(|work| capitalised(&names::work(work)))
        .collect();
    let hides_details = works
        .iter()
        .zip(&heads)
        .any(|(work, head)| !work.siblings.is_empty() && *head == names::kind_of_work(work, true));
    let turned = table(title.clone(), &names, labels, |work, line| at(line, work));
    let is_of_volume = lines.last().is_some_and(|line| line.setup.is_in_use())
        && lines.len() <= 2
        && works.len() > 2;
    let table = if (hides_details || is_of_volume) && terminal::natural_width(&turned) <= NARROW {
        turned
    } else {
        notes.extend(
            hides_details
                .then(|| format!("Shown are {}.", list(works.iter().map(names::work), "and"))),
        );
        table(title, labels, &heads, at)
    };

    let portable = lines.iter().filter(|line| line.rows[0].is_lower_bound());
    let portable: IndexSet<String> = portable
        .filter_map(|line| line.setup.ciphers().first().map(names::mode))
        .collect();
    if !portable.is_empty() {
        notes.push(format!(
            "{} ran as portable code; the kernel's may be faster.",
            list(portable, "and")
        ));
    }
    if lines[0].setup.is_baseline()
        && rows
            .iter()
            .any(|row| row.setup().is_in_use() && row.direction.encrypts())
    {
        notes.push(
            "Writes went to a scratch file; on the bare disk they would destroy data.".into(),
        );
    }
    notes.extend(report.and_then(|report| more(grid, lines, report)));

    let mut blocks = vec![Block::Table(table)];
    blocks.extend((!notes.is_empty()).then(|| Block::Note(notes.join(" "))));
    blocks
}

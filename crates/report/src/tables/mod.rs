//! A result's rows as tables: one section for each kind of work, one line for each setup.

mod notes;

pub use notes::{caveats, legend, reasons};

use crate::labels::{self, Labels};
use crate::page::Format;
use crate::policy::MOST_UNGROUPED;
use crate::render::document::{Block, Cell, Kind, Section, Table, Tone};
use crate::select::Sort;
use cipher::kdf::Kdf;
use indexmap::IndexSet;
use itertools::Itertools;
use results::analysis::{Row, ratio, stats};
use results::case::{Caveats, Direction, Parameters, Target};
use results::settings::View;
use std::collections::HashMap;
use system::group::grouped;
use system::units::{Bytes, significant};

/// Rows that did the same work in the same place, with that in words.
pub struct Part<'r, 'a> {
    pub title: Vec<String>,
    pub labels: Labels,
    /// With its rating, where several setups differ only in their settings.
    pub cipher: Option<String>,
    pub rows: Vec<&'r Row<'a>>,
}

impl Part<'_, '_> {
    /// Its title with the one cipher, if it has only one.
    fn whole_title(&self) -> impl Iterator<Item = String> {
        self.title.iter().cloned().chain(self.cipher.clone())
    }

    fn who(&self, row: &Row) -> Vec<Cell> {
        if self.cipher.is_none() {
            return who(row, &self.labels);
        }
        let mut cells = vec![Cell::new(""); WHO.len()];
        cells[0] = Cell::new(self.labels.settings(row.setup()));
        cells
    }

    /// What follows a section's title, if its rows have caveats.
    fn caveats(&self) -> String {
        let all: Caveats = self
            .rows
            .iter()
            .flat_map(|row| row.caveats.iter())
            .collect();
        if all.is_empty() {
            String::new()
        } else {
            format!(" [{all}]")
        }
    }
}

fn sole_cipher(rows: &[&Row]) -> Option<String> {
    let mut encrypted = rows.iter().filter(|row| !row.setup().is_baseline());
    let first = encrypted.next()?;
    let name = first.setup().name();

    let has_variants = encrypted.clone().any(|row| row.setup() != first.setup());
    let rating = first
        .security
        .map(|security| format!(" ({security})"))
        .unwrap_or_default();
    (has_variants && encrypted.all(|row| row.setup().name() == name)).then(|| name + &rating)
}

pub fn parts<'r, 'a>(rows: &[&'r Row<'a>], work: impl Fn(&Row) -> Parameters) -> Vec<Part<'r, 'a>> {
    let engines = !rows.iter().map(|row| row.setup().source).all_equal();
    let targets = !rows.iter().map(|row| row.setup().target()).all_equal();

    // Bare members belong beside the array that they make up.
    let layout = |row: &Row<'a>| row.setup().stack().map(|stack| &stack.layout);
    let array = rows
        .iter()
        .find_map(|row| layout(row).filter(|layout| layout.joins()));
    let key = |row: &&Row<'a>| {
        let setup = row.setup();
        (
            setup.source,
            setup.target(),
            if setup.member().is_some() {
                array
            } else {
                layout(row)
            },
            setup.members(),
            work(row),
        )
    };
    let part = |rows: Vec<&'r Row<'a>>| {
        let labels = Labels::of(&rows);
        let last = rows[rows.len() - 1];
        Part {
            title: [
                labels::place(last.setup(), engines, targets),
                labels::workload(&work(last)),
                labels.shared.clone(),
            ]
            .concat(),
            cipher: sole_cipher(&rows),
            labels,
            rows,
        }
    };
    grouped(rows.iter().copied(), key)
        .into_iter()
        .map(part)
        .collect()
}

/// Numbers the drivers, so that a terminal's narrow column can name them.
struct Drivers<'a> {
    /// `None` where there is room for their names.
    numbered: Option<IndexSet<&'a str>>,
}

impl<'a> Drivers<'a> {
    fn column(&self) -> (&'static str, Kind) {
        match self.numbered {
            Some(_) => ("drv", Kind::Number),
            None => ("driver", Kind::Word),
        }
    }

    fn cell(&mut self, row: &Row<'a>) -> Cell {
        match &mut self.numbered {
            Some(all) => Cell::maybe(row.driver().map(|driver| all.insert_full(driver).0 + 1))
                .tone(Tone::Quiet),
            None => Cell::maybe(row.driver()),
        }
    }
}

const WHO: [(&str, Kind); 4] = [
    ("cipher", Kind::Name),
    ("key", Kind::Number),
    ("strength", Kind::Number),
    ("security", Kind::Word),
];

fn who(row: &Row, labels: &Labels) -> Vec<Cell> {
    vec![
        Cell::new(labels.cipher(row.setup())),
        Cell::maybe(row.setup().key_bits()),
        Cell::maybe(row.strength),
        Cell::maybe(row.security).tone(row.security),
    ]
}

fn speed(row: &Row) -> Vec<Cell> {
    vec![
        Cell::maybe(labels::speed(row)).value(row.speed()),
        Cell::maybe(labels::interval(row)).tone(Tone::Quiet),
        Cell::maybe(labels::factor(row)),
    ]
}

fn figure(value: Option<f64>, digits: i32) -> Cell {
    Cell::maybe(value.map(|value| significant(value, digits))).value(value)
}

/// The lines of a part in order, cut at each strength if they are ranked by it.
fn ordered<'r, 'a>(
    mut lines: Vec<Vec<&'r Row<'a>>>,
    sort: Option<Sort>,
) -> Vec<(Option<String>, Vec<Vec<&'r Row<'a>>>)> {
    let ciphers = grouped(&lines, |line| {
        line[0].setup().crypt().map(|crypt| &crypt.ciphers)
    })
    .len();
    let Some(sort) = sort.or((ciphers > MOST_UNGROUPED).then_some(Sort::Strength)) else {
        return vec![(None, lines)];
    };
    let rank = |line: &[&Row]| {
        stats::geometric_mean(line.iter().filter_map(|row| row.speed())).unwrap_or(0.0)
    };
    lines.sort_by(|one, other| sort.order((one[0], rank(one)), (other[0], rank(other))));
    if sort != Sort::Strength {
        return vec![(None, lines)];
    }
    let named = |lines: Vec<Vec<&'r Row<'a>>>| {
        (
            lines[0][0]
                .strength
                .map(|bits| format!("{bits}-bit strength")),
            lines,
        )
    };
    grouped(lines, |line| line[0].strength)
        .into_iter()
        .map(named)
        .collect()
}

/// Both directions on one line, each with its bar.
fn speed_table<'a>(rows: &[&Row<'a>], sort: Option<Sort>, drivers: &mut Drivers<'a>) -> Table {
    let directions = if rows[0].setup().in_memory() {
        [Direction::Encrypt, Direction::Decrypt]
    } else {
        [Direction::Read, Direction::Write]
    };
    let side = |row: &Row| usize::from(row.direction.encrypts() != directions[0].encrypts());
    let mut sections = Vec::new();
    for part in parts(rows, |row| labels::undirected(&row.work())) {
        let most = [0, 1].map(|at| {
            part.rows
                .iter()
                .filter(|row| side(row) == at)
                .filter_map(|row| row.speed())
                .fold(0.0, f64::max)
        });
        // The same work under two names, such as read and rw with 100% reads, gets a line each.
        let lines = grouped(part.rows.iter().copied(), |row| {
            (row.setup(), row.work().rw.is_some_and(|rw| rw.is_mixed()))
        });
        for (strength, lines) in ordered(lines, sort) {
            let mut cells = |line: &Vec<&Row<'a>>| {
                let mut cells = part.who(line[0]);
                for (at, most) in most.iter().enumerate() {
                    let row = line.iter().find(|row| side(row) == at);
                    cells.extend(row.map_or_else(|| vec![Cell::new(""); 3], |row| speed(row)));
                    cells.push(
                        Cell::new("")
                            .value(row.and_then(|row| Some(row.speed()? / most)))
                            .tone(line[0].security),
                    );
                }
                cells.push(drivers.cell(line[0]));
                cells
            };
            let title = labels::sentence(part.whole_title().chain(strength).collect());
            sections.push(Section {
                title: Some(format!("{title} (MiB/s){}", part.caveats()).trim().into()),
                rows: lines.iter().map(&mut cells).collect(),
            });
        }
    }
    let figures = directions.iter().flat_map(|direction| {
        [
            (direction.word(), Kind::Number),
            ("", Kind::Number),
            ("×", Kind::Number),
            ("", Kind::Bar),
        ]
    });
    Table::in_sections(
        &WHO.into_iter()
            .chain(figures)
            .chain([drivers.column()])
            .collect::<Vec<_>>(),
        sections,
    )
}

/// One direction a section, with the figures of `view` beside the speed.
fn detail_table<'a>(
    rows: &[&Row<'a>],
    view: View,
    sort: Option<Sort>,
    drivers: &mut Drivers<'a>,
) -> Table {
    let titles = match view {
        View::Latency => ["IOPS", "p50 µs", "p99 µs"],
        View::Scaling => ["threads", "speed-up", "per core"],
        View::Cost | View::Speed => ["seconds", "CPU %", "load"],
    };
    let work = |row: &Row| Parameters {
        threads: row.work().threads.filter(|_| view != View::Scaling),
        ..row.work()
    };
    let mut sections = Vec::new();
    for part in parts(rows, work) {
        let alone: HashMap<_, &Row> = part
            .rows
            .iter()
            .filter(|row| row.work().threads == Some(1))
            .map(|row| ((row.setup(), row.direction), *row))
            .collect();
        let details = |row: &Row| match (view, &row.figures) {
            (View::Scaling, _) => {
                let threads = row.work().threads;
                let gain = alone
                    .get(&(row.setup(), row.direction))
                    .and_then(|one| ratio(&[(row, one)]));
                let efficiency = gain.zip(threads).map(|(gain, threads)| {
                    format!("{:.0}%", 100.0 * gain.median / f64::from(threads))
                });
                vec![
                    Cell::maybe(threads),
                    Cell::maybe(gain.map(|gain| format!("{:.2}", gain.median))),
                    Cell::maybe(efficiency),
                ]
            }
            (View::Latency, Some(figures)) => {
                vec![
                    figure(figures.iops, 3),
                    figure(figures.p50_us, 3),
                    figure(figures.p99_us, 3),
                ]
            }
            (_, figures) => figures
                .iter()
                .flat_map(|figures| {
                    [
                        figure(figures.seconds, 2),
                        figure(figures.cpu_percent, 2),
                        figure(figures.load, 2),
                    ]
                })
                .collect(),
        };
        for rows in grouped(part.rows.iter().copied(), |row| row.direction) {
            let direction = rows[0].direction.to_string();
            for (strength, lines) in ordered(rows.into_iter().map(|row| vec![row]).collect(), sort)
            {
                let cells = lines.iter().map(|line| {
                    [
                        part.who(line[0]),
                        speed(line[0]),
                        details(line[0]),
                        vec![drivers.cell(line[0])],
                    ]
                    .concat()
                });
                let title = [direction.clone()]
                    .into_iter()
                    .chain(part.whole_title())
                    .chain(strength)
                    .collect();
                sections.push(Section {
                    title: Some(labels::sentence(title) + &part.caveats()),
                    rows: cells.collect(),
                });
            }
        }
    }
    let figures = ["MiB/s", "", "×"]
        .into_iter()
        .chain(titles)
        .map(|title| (title, Kind::Number))
        .chain([drivers.column()]);
    Table::in_sections(
        &WHO.into_iter().chain(figures).collect::<Vec<_>>(),
        sections,
    )
}

/// The tables of the rows that have figures.
pub fn measured<'a>(
    rows: &[&Row<'a>],
    view: View,
    sort: Option<Sort>,
    format: Format,
) -> Vec<Block> {
    let mut drivers = Drivers {
        numbered: (format == Format::Table).then(IndexSet::new),
    };
    let table = |rows: Vec<&Row<'a>>, drivers: &mut Drivers<'a>| {
        Block::Table(if view == View::Speed {
            speed_table(&rows, sort, drivers)
        } else {
            detail_table(&rows, view, sort, drivers)
        })
    };
    let mut blocks: Vec<Block> = grouped(rows.iter().copied(), |row| {
        // A volume in use has no writes, and its labels need the room.
        (
            row.setup().in_memory(),
            row.setup().target() == Some(Target::Volume),
        )
    })
    .into_iter()
    .map(|rows| table(rows, &mut drivers))
    .collect();
    blocks.extend(legend(rows));
    blocks.extend(caveats(rows.iter().copied()));
    let named: Vec<String> = drivers
        .numbered
        .iter()
        .flatten()
        .zip(1..)
        .map(|(driver, number)| format!("{number}={driver}"))
        .collect();
    blocks.extend(
        (!named.is_empty()).then(|| Block::Note(format!("Drivers (drv): {}.", named.join(", ")))),
    );
    blocks
}

/// Every row and figure in one list, for a page that can sort it.
pub fn full(rows: &[&Row]) -> Block {
    let labels = Labels::of(rows);
    let places = grouped(rows, |row| labels::place(row.setup(), true, true)).len() > 1;
    let line = |row: &&Row| {
        let work = [
            if places {
                labels::place(row.setup(), true, true)
            } else {
                Vec::new()
            },
            labels::workload(&row.work()),
        ]
        .concat();
        let figures = row.figures.clone().unwrap_or_default();
        let latency = [
            figure(figures.p50_us, 3),
            figure(figures.p99_us, 3),
            figure(figures.cpu_percent, 2),
        ];
        let rest = [
            Cell::maybe(row.driver()),
            Cell::new(
                row.caveats
                    .iter()
                    .map(|caveat| caveat.to_string())
                    .join(", "),
            ),
            Cell::maybe(row.reason.map(|reason| format!("{}: {reason}", row.status))),
        ];
        let mut cells = [
            who(row, &labels),
            vec![Cell::new(work.join(", ")), Cell::new(row.direction)],
            speed(row),
            latency.to_vec(),
            rest.to_vec(),
        ]
        .concat();
        cells[8].value = row.factor.map(|factor| factor.median);
        cells
    };
    let figures =
        ["MiB/s", "±", "factor", "p50 µs", "p99 µs", "CPU %"].map(|title| (title, Kind::Number));
    let columns = [
        &WHO[..],
        &[("work", Kind::Word), ("direction", Kind::Word)],
        &figures,
        &[
            ("driver", Kind::Word),
            ("caveats", Kind::Prose),
            ("status", Kind::Prose),
        ],
    ]
    .concat();
    Block::Table(Table::new(&columns, rows.iter().map(line).collect()))
}

pub fn kdfs<'a>(kdfs: impl Iterator<Item = &'a Kdf>) -> Option<Block> {
    let line = |kdf: &Kdf| {
        let iterations = kdf
            .iterations
            .map_or("N/A".into(), |count| count.to_string());
        let memory = kdf.memory_kib.map(|kib| Bytes(kib.saturating_mul(1024)));
        vec![
            Cell::new(&kdf.name),
            Cell::new(iterations),
            Cell::maybe(kdf.milliseconds),
            Cell::maybe(memory),
            Cell::maybe(kdf.threads),
            Cell::new(&kdf.source),
        ]
    };
    let lines: Vec<_> = kdfs.map(line).collect();
    let figures = ["iterations", "in ms", "memory", "threads"].map(|title| (title, Kind::Number));
    let columns = [
        &[("key derivation", Kind::Word)],
        &figures[..],
        &[("source", Kind::Word)],
    ]
    .concat();
    (!lines.is_empty()).then(|| Block::Table(Table::new(&columns, lines)))
}

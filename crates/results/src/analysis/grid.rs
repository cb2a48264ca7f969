//! A result as a grid: the setups that were varied, by the kinds of work. The table, the chart and the
//! answer all take their figures from it, and so cannot disagree.

use super::effect::Effect;
use super::measure::Measure;
use super::row::{Group, Row};
use super::rows::Results;
use super::tuning::Unfinished;
use crate::case::{Case, Direction, Parameters, Setting, Setup};
use crate::record::Record;
use std::cmp::Reverse;
use system::group::grouped;
use system::units::MIB;

/// So many columns fit on a screen. The volume in use has only its baseline beside it, and so has room for more.
const MOST_WORKS: usize = 4;
const MOST_WORKS_OF_VOLUME: usize = 6;

/// One kind of work.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub parameters: Parameters,
    pub direction: Direction,
    pub measure: Measure,
    /// The other workloads of its kind in the result, from which its name has to tell it.
    pub siblings: Vec<Parameters>,
}

impl Work {
    fn of(row: &Row, among: &[&Row]) -> Self {
        let siblings = among
            .iter()
            .filter(|other| kind(other) == kind(row) && other.work() != row.work());
        Self {
            parameters: row.work(),
            direction: row.direction,
            measure: row.measure(),
            siblings: siblings.map(|other| other.work()).collect(),
        }
    }

    /// The cell of this work in a line of the grid.
    pub fn in_line<'a>(&self, line: &Group<'a>) -> Option<&'a Row<'a>> {
        let mut rows = line.rows.iter().copied();
        rows.find(|row| {
            row.work() == self.parameters
                && row.direction == self.direction
                && row.measure() == self.measure
        })
    }
}

/// Rows of one kind differ only in sizes, depths and the like.
fn kind(row: &Row) -> impl std::hash::Hash + Ord + use<> {
    let work = row.work();
    (
        work.background,
        work.fdatasync,
        work.is_random(),
        row.direction,
    )
}

/// The kind of work that decides: on the real disk, large sequential requests, and one thread.
pub fn weight(row: &Row) -> impl Ord + use<> {
    let work = row.work();
    let is_plain = !work.is_random()
        && !work.background
        && work.read_percent.is_none_or(|share| share % 100 == 0);
    (
        row.setup().target(),
        is_plain,
        !work.buffered,
        work.block_size.map(|size| size.0.min(MIB)),
        Reverse(work.threads),
        work.iodepth,
    )
}

/// The settings that a plan varies. One that only follows from another, as the chunk size does from the
/// RAID level and the sector size from the block size, is not among them.
pub fn varied(cases: &[Case]) -> Vec<Setting> {
    let encrypted = cases.iter().filter(|case| !case.setup.is_baseline());
    let by_place = grouped(encrypted.clone(), |case| {
        (case.workload, case.setup.target())
    });
    let by_stack = grouped(encrypted, |case| {
        (
            case.workload,
            case.setup.target(),
            case.setup.layout(),
            case.setup.source,
        )
    });
    let varies_in = |setting: Setting, cases: &[&Case]| {
        cases
            .iter()
            .any(|case| setting.differs(&case.setup, &cases[0].setup))
    };

    let mut all: Vec<Setting> = Setting::all().collect();
    all.retain(|setting| {
        let groups = if setting.is_of_layout() {
            &by_place
        } else {
            &by_stack
        };
        groups.iter().any(|cases| varies_in(*setting, cases))
    });
    all
}

/// Of a search that is decided, only the finalists and the baseline have samples enough to show; CSV has the rest.
pub fn worth_showing<'r, 'a>(record: &Record, mut rows: Vec<&'r Row<'a>>) -> Vec<&'r Row<'a>> {
    let trial = record.trials().next_back();
    if let Some(trial) = trial.filter(|_| Unfinished::of(record).is_none()) {
        rows.retain(|row| {
            row.setup().is_baseline()
                || trial.defaults.contains(&row.index)
                || trial.challenger.contains(&row.index)
        });
    }
    rows
}

pub struct Grid<'a> {
    pub results: &'a Results<'a>,
    /// The baseline if all share one, the subject, and then the others, the most telling first.
    pub lines: Vec<Group<'a>>,
    /// The subject's place among them.
    subject: usize,
    /// So many of the first lines are what the answer speaks of.
    pub essential: usize,
    pub works: Vec<Work>,
}

/// The volume in use is one line, though its reads and its writes are of two setups.
fn lines<'a>(results: &'a Results<'a>) -> Vec<Group<'a>> {
    let rows = worth_showing(results.record, results.ok().collect());
    let groups = grouped(rows, |row| {
        let setup = row.setup();
        (
            setup.source,
            &setup.encryption,
            &setup.run,
            Some(&setup.storage).filter(|_| !setup.is_in_use()),
        )
    });
    groups.into_iter().map(Group::of).collect()
}

/// For each kind of work, the row that loses most surely where the cost is the question, and else the one that
/// counts most. Flushed writes of each size are a kind of their own.
fn works(results: &Results, line: &Group, shows_worst: bool) -> Vec<Work> {
    let best_case = |row: &Row| {
        let change = results
            .change(row)
            .filter(|change| shows_worst && Effect::of(*change) != Effect::Unknown);
        change.map_or(f64::INFINITY, |change| change.bounds().1)
    };
    let mut kinds = grouped(line.rows.iter().copied(), |row| {
        (
            kind(row),
            Some(row.work()).filter(|_| row.measure() == Measure::MedianLatency),
        )
    });
    kinds.sort_by_key(|rows| kind(rows[0]));

    let shown = kinds.iter().filter_map(|rows| {
        rows.iter().min_by(|one, other| {
            best_case(one)
                .total_cmp(&best_case(other))
                .then(weight(other).cmp(&weight(one)))
        })
    });
    let most = if line.setup.is_in_use() {
        MOST_WORKS_OF_VOLUME
    } else {
        MOST_WORKS
    };
    shown
        .take(most)
        .map(|row| Work::of(row, &line.rows))
        .collect()
}

fn fewest_rounds(line: &Group) -> usize {
    line.rows
        .iter()
        .map(|row| row.rounds.len())
        .min()
        .unwrap_or(0)
}

impl<'a> Grid<'a> {
    /// The subject alone. Without one that has figures, it is the first setup on the storage nearest a real disk.
    pub fn of(results: &'a Results<'a>, subject: Option<&Setup>, shows_worst: bool) -> Self {
        let mut all = lines(results);
        all.sort_by_key(|line| {
            let is_subject = line.rows.iter().any(|row| Some(row.setup()) == subject);
            (
                !is_subject,
                line.setup.is_baseline(),
                Reverse(line.setup.target()),
            )
        });
        all.truncate(1);
        Self {
            results,
            works: all
                .first()
                .map(|line| works(results, line, shows_worst))
                .unwrap_or_default(),
            essential: all.len(),
            lines: all,
            subject: 0,
        }
    }

    pub fn subject(&self) -> Option<&Group<'a>> {
        self.lines.get(self.subject)
    }

    /// Leaves out the lines that the user's filters do, but for the subject.
    pub fn keep(&mut self, is_kept: impl Fn(&Row) -> bool) {
        let rest = self.lines.split_off(self.essential.min(self.lines.len()));
        self.lines
            .extend(rest.into_iter().filter(|line| is_kept(line.rows[0])));
    }

    /// Adds the `rivals` that the answer speaks of, the baseline, and whatever else did the same work there.
    pub fn with_others(mut self, rivals: &[&Setup]) -> Self {
        let Some(subject) = self.lines.pop() else {
            return self;
        };
        let (baselines, mut others): (Vec<Group>, Vec<Group>) = lines(self.results)
            .into_iter()
            .filter(|line| {
                line.setup != subject.setup && line.setup.target() == subject.setup.target()
            })
            .filter(|line| self.works.iter().any(|work| work.in_line(line).is_some()))
            .partition(|line| line.setup.is_baseline());

        // What could not be the answer may have had few samples, whose figures would only mislead.
        let is_telling = |line: &Group| {
            let mut changes = line
                .rows
                .iter()
                .filter_map(|row| self.results.change(row))
                .peekable();
            fewest_rounds(line) >= fewest_rounds(&subject)
                || changes.peek().is_none()
                || changes.any(|change| Effect::of(change).is_known())
        };
        others.retain(|line| rivals.contains(&line.setup) || is_telling(line));
        let place = |line: &Group| {
            let among_rivals = rivals.iter().position(|rival| *rival == line.setup);
            (
                among_rivals.unwrap_or(usize::MAX),
                line.setup.ciphers() != subject.setup.ciphers(),
                line.rows[0].security,
            )
        };
        others.sort_by(|one, other| {
            place(one)
                .cmp(&place(other))
                .then(other.speed().total_cmp(&one.speed()))
        });

        let is_one_stack = others
            .iter()
            .all(|line| line.setup.layout() == subject.setup.layout());
        let own = subject
            .rows
            .iter()
            .find_map(|row| self.results.baseline_of(row))
            .map(Row::setup);
        self.lines.extend(
            baselines
                .into_iter()
                .find(|line| is_one_stack && Some(line.setup) == own),
        );
        self.subject = self.lines.len();
        self.essential = self.subject
            + 1
            + others
                .iter()
                .filter(|line| rivals.contains(&line.setup))
                .count();
        self.lines.push(subject);
        self.lines.extend(others);
        self
    }
}

//! What the readers make of one text.

use super::{headings, unread};
use crate::case::{
    Case, Caveats, Direction, Encryption, Parameters, Setup, Source, Storage, Tool, Unmeasured,
};
use crate::record::Figures;
use cipher::kdf::Kdf;
use indexmap::IndexSet;
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;
use system::paste::Unread;
use system::text::excerpt;
use volume::Survey;

/// The cipher column where a source does not say.
pub const UNKNOWN: &str = "unknown";
/// More rows than any benchmark prints.
pub const MOST_ROWS: usize = 500_000;

/// More figures than these are a log, and get no titles.
pub const MOST_TITLED: usize = 4096;
/// So many unread lines are quoted in warnings.
const MOST_QUOTED: usize = 20;

/// What a paste shows of a figure beside its work.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub heading: Option<Rc<str>>,
    pub job: Option<Rc<str>>,
    /// The file, folder or device that was tested.
    pub path: Option<Rc<str>>,
    /// Options that change the work, and that no column holds.
    pub method: Option<Rc<str>>,
}

impl Origin {
    pub fn at(path: Option<&str>) -> Self {
        Self {
            path: path.map(|path| path.chars().take(200).collect::<String>().into()),
            ..Self::default()
        }
    }

    pub fn of_job(job: &str, path: Option<&str>) -> Self {
        Self {
            job: Some(excerpt(job).into()),
            ..Self::at(path)
        }
    }
}

/// One figure of another tool.
#[derive(Clone, Debug)]
pub struct Found {
    /// Its place in the text, which orders the rows.
    pub at: usize,
    pub origin: Origin,
    /// The name of its table of ciphers, where a paste has several.
    pub table: Option<Rc<str>>,
    /// It has been sorted as one of a user's own runs.
    pub is_run: bool,
    pub case: Case,
    pub direction: Direction,
    pub outcome: Result<Rc<Figures>, Unmeasured>,
    pub factor_interval: Option<Box<(f64, f64)>>,
    pub driver: Option<String>,
    pub lower_bound: bool,
    /// Why the figure should not be taken as it stands.
    pub reason: Option<String>,
    pub unconfirmed: bool,
    pub caveats: Caveats,
    pub label: Option<String>,
}

impl Found {
    pub fn new(
        at: usize,
        setup: Setup,
        work: Parameters,
        direction: Direction,
        speed: Option<f64>,
    ) -> Self {
        let figures = speed.filter(|speed| *speed > 0.0).map(|bytes_per_second| {
            Rc::new(Figures {
                bytes_per_second,
                samples: Some(1),
                ..Figures::default()
            })
        });

        Self {
            at,
            origin: Origin::default(),
            table: None,
            is_run: false,
            case: Case {
                setup,
                workload: work.into(),
            },
            direction,
            outcome: figures
                .ok_or_else(|| Unmeasured::unavailable("the source has no figure for it (N/A)")),
            factor_interval: None,
            driver: None,
            lower_bound: false,
            reason: None,
            unconfirmed: false,
            caveats: Caveats::default(),
            label: None,
        }
    }

    /// Whether its tool does not say what encryption, if any, it ran on.
    pub fn lacks_cipher(&self) -> bool {
        let ciphers = self.case.setup.crypt().map(|crypt| &crypt.ciphers);
        matches!(ciphers, Some(crate::case::Ciphers::Reported { name, .. }) if name == UNKNOWN)
    }

    pub fn figures_mut(&mut self) -> Option<&mut Figures> {
        self.outcome.as_mut().ok().map(Rc::make_mut)
    }

    pub fn with(mut self, more: impl FnOnce(&mut Figures)) -> Self {
        self.figures_mut().map(more);
        self
    }

    pub fn change_work(&mut self, change: impl FnOnce(&mut Parameters)) {
        let mut work = self.case.workload.parameters();
        change(&mut work);
        self.case.workload = work.into();
    }
}

pub fn in_memory(tool: Tool, cipher: &str, key_bits: Option<u32>) -> Setup {
    Setup::new(
        Source::Tool(tool),
        Encryption::named(cipher, key_bits),
        Storage::Memory,
    )
}

/// What a tool that times I/O ran on, which it does not say.
pub fn on_storage(tool: Tool) -> Setup {
    Setup::new(
        Source::Tool(tool),
        Encryption::named(UNKNOWN, None),
        Storage::Reported(None),
    )
}

#[derive(Debug, Default)]
pub struct Reading {
    pub(super) rows: Vec<Found>,
    pub(super) kdfs: Vec<Kdf>,
    /// The parts of the text that some reader has understood.
    pub(super) understood: Vec<Range<usize>>,
    pub(super) notes: IndexSet<String>,
    /// Where each table of ciphers starts.
    pub(super) headers: Vec<usize>,
    /// What the paste shows of volumes and mounts, which tells what its runs were on.
    pub(super) survey: Option<Box<Survey>>,
    pub(super) unread: Unread,
    /// Some row's direction is a guess.
    pub(super) guessed_direction: bool,
    /// Each one once, to be shared by the rows that have it.
    encryptions: HashSet<Encryption>,
    /// Lines that look like data and were not understood.
    pub warnings: Vec<String>,
}

impl Reading {
    pub fn has_speeds(&self) -> bool {
        !self.rows.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows.len() + self.kdfs.len() > MOST_ROWS
    }

    pub(super) fn add(&mut self, mut found: Found) {
        share(&mut self.encryptions, &mut found.case.setup.encryption);
        self.rows.push(found);
    }

    pub(super) fn note(&mut self, note: &str) {
        self.notes.insert(note.into());
    }

    /// Puts the rows in the text's order under their headings, and notes what no reader took.
    pub(super) fn finish(&mut self, text: &str) {
        if !self.rows.is_sorted_by_key(|row| row.at) {
            self.rows.sort_by_key(|row| row.at);
        }
        let mut understood = std::mem::take(&mut self.understood);
        understood.sort_by_key(|range| range.start);
        if self.rows.len() <= MOST_TITLED {
            headings::read(text, &understood, &mut self.rows);
            if self.rows.iter().any(|row| row.origin.path.is_some()) {
                self.survey = Some(volume::read::pasted(text).survey.into());
            }
        }

        let lines = unread::lines(text, &understood);
        for (number, line) in lines.iter().take(MOST_QUOTED) {
            let what = if system::paste::is_complaint(line) {
                "has an error or a warning, which is not taken into account"
            } else {
                "looks like data, and was not understood"
            };
            self.warnings
                .push(format!("line {number} {what}: {}", excerpt(line)));
        }
        if lines.len() > MOST_QUOTED {
            self.warnings
                .push(format!("and {} more like that", lines.len() - MOST_QUOTED));
        }
        self.unread.extend(lines.iter().map(|(number, _)| *number));
    }
}

/// Swaps `encryption` for an equal one that is in use already.
pub fn share(known: &mut HashSet<Encryption>, encryption: &mut Encryption) {
    match known.get(encryption) {
        Some(same) => *encryption = same.clone(),
        None => drop(known.insert(encryption.clone())),
    }
}

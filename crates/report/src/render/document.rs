//! A page's content, free of any format. Its text is raw: each renderer escapes it.

use super::chart::Chart;
pub use super::tone::Tone;
use std::fmt::Display;

#[derive(Clone)]
pub enum Block {
    Heading(String),
    Text(String),
    /// Sentences that belong together, each on a line of its own.
    List(Vec<String>),
    /// Numbered items, each perhaps with a command.
    Numbered(Vec<(String, Option<String>)>),
    /// Small print.
    Note(String),
    Command(String),
    Table(Table),
    /// Shown only where there is room for pictures.
    Charts(Vec<Chart>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Number,
    /// What a row of figures is of. In a terminal it stays on their line.
    Name,
    /// May wrap when the table is too wide.
    Prose,
    /// Each cell's value, from 0 to 1, is drawn.
    Bar,
}

#[derive(Clone)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// What it is sorted or drawn by.
    pub value: Option<f64>,
}

impl Cell {
    pub fn new(text: impl Display) -> Self {
        Self {
            text: text.to_string(),
            tone: Tone::Plain,
            value: None,
        }
    }

    /// Empty where there is nothing to show.
    pub fn maybe(text: Option<impl Display>) -> Self {
        text.map_or_else(|| Self::new(""), Self::new)
    }

    pub fn tone(self, tone: impl Into<Tone>) -> Self {
        Self {
            tone: tone.into(),
            ..self
        }
    }

    pub fn value(self, value: Option<f64>) -> Self {
        Self { value, ..self }
    }
}

#[derive(Clone)]
pub struct Section {
    pub title: Option<String>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone)]
pub struct Table {
    pub columns: Vec<(String, Kind)>,
    pub sections: Vec<Section>,
}

impl Table {
    pub fn new(columns: &[(&str, Kind)], rows: Vec<Vec<Cell>>) -> Self {
        Self::in_sections(columns, vec![Section { title: None, rows }])
    }

    pub fn titled(title: &str, columns: &[(&str, Kind)], rows: Vec<Vec<Cell>>) -> Self {
        let title = Some(title.into());
        Self::in_sections(columns, vec![Section { title, rows }])
    }

    /// Leaves out the columns that have nothing in them.
    pub fn in_sections(columns: &[(&str, Kind)], mut sections: Vec<Section>) -> Self {
        let filled = |cell: &Cell| !cell.text.is_empty() || cell.value.is_some();
        let used: Vec<bool> = (0..columns.len())
            .map(|at| {
                sections
                    .iter()
                    .flat_map(|section| &section.rows)
                    .any(|row| row.get(at).is_some_and(filled))
            })
            .collect();
        for row in sections.iter_mut().flat_map(|section| &mut section.rows) {
            let mut used = used.iter();
            row.retain(|_| used.next() == Some(&true));
        }
        let columns = columns
            .iter()
            .zip(&used)
            .filter(|(_, used)| **used)
            .map(|((title, kind), _)| (title.to_string(), *kind))
            .collect();
        Self { columns, sections }
    }

    /// Names and their values.
    pub fn facts(facts: impl IntoIterator<Item = (impl Display, Option<String>)>) -> Self {
        let rows = facts.into_iter().filter_map(|(name, value)| {
            Some(vec![Cell::new(name).tone(Tone::Quiet), Cell::new(value?)])
        });
        Self::new(&[("", Kind::Word), ("", Kind::Prose)], rows.collect())
    }

    pub fn has_header(&self) -> bool {
        self.columns.iter().any(|(title, _)| !title.is_empty())
    }
}

/// A bar of `width` characters, filled to `share` in eighths.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = ((share.clamp(0.0, 1.0) * width as f64 * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

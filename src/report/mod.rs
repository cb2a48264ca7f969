//! Shows results. Each kind of result becomes a [`Page`], and each format renders any page.

pub mod advice;
pub mod audit;
mod chart;
pub mod compare;
mod document;
mod html;
mod labels;
mod markdown;
pub mod offers;
mod plots;
pub mod result;
mod select;
mod sheet;
mod tables;
mod terminal;

pub use select::Selection;

use crate::error::Result;
use crate::macros::words;
use document::Block;
use sheet::Sheet;

words! { Format, "format" { Table = "table", Json = "json", Csv = "csv", Markdown = "markdown", Html = "html" } }

impl Format {
    fn is_data(self) -> bool {
        matches!(self, Self::Json | Self::Csv)
    }
}

/// One command's output: blocks for people, and a sheet for programs.
#[derive(Default)]
pub struct Page {
    title: String,
    blocks: Vec<Block>,
    sheet: Sheet,
}

impl Page {
    /// Puts another page of the same kind after this one.
    pub fn then(mut self, other: Self) -> Self {
        self.blocks.extend(other.blocks);
        self.sheet.append(other.sheet);
        self
    }

    pub fn render(&self, format: Format) -> Result<String> {
        match format {
            Format::Table => Ok(terminal::render(&self.blocks)),
            Format::Markdown => Ok(markdown::render(&self.blocks)),
            Format::Html => html::render(&self.title, &self.blocks),
            Format::Csv => self.sheet.csv(),
            Format::Json => self.sheet.json(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::testing::{Fake, around};

    #[test]
    fn text_from_a_file_stays_text_in_every_format() {
        let hostile = "=cmd|<script>alert(1)</script>\x1b[2J[a](b)";
        let mut record = Fake::disk().row("none", 0, &around(9.0, 6)).row(hostile, 256, &around(5.0, 6)).record;
        (record.header.label, record.header.host.cpu) = (Some(hostile.into()), Some(hostile.into()));
        let render =
            |format| result::page(&record, &Selection::default(), &Default::default(), format).render(format).unwrap();
        for format in Format::ALL {
            assert!(render(*format).contains("alert") && !render(*format).contains('\x1b'), "{format}");
        }
        assert!(!render(Format::Html).contains("<script>alert"));
        assert!(!render(Format::Markdown).contains("<script") && !render(Format::Markdown).contains("[a](b)"));
        assert!(render(Format::Csv).contains(",'=cmd") && !render(Format::Csv).contains(",=cmd"));
    }
}

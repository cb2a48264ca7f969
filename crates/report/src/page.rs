//! One command's output, and the formats that it comes in.

use super::origin;
use super::render::chart::Chart;
use super::render::document::Block;
use super::render::sheet::Sheet;
use super::render::{html, markdown, terminal};
use results::record::Header;
use std::io::{self, Write};
use system::error::{Error, Result};
use system::macros::words;

words! {
    Format, "format" {
        Table = "table", Json = "json", Csv = "csv", Markdown = "markdown", Html = "html",
        /// The main chart alone.
        Svg = "svg",
    }
}

impl Format {
    /// Whether it is read by people who did not see the run.
    pub fn is_published(self) -> bool {
        matches!(self, Self::Markdown | Self::Html)
    }

    pub(crate) fn has_charts(self) -> bool {
        matches!(self, Self::Html | Self::Svg)
    }

    pub fn is_data(self) -> bool {
        matches!(self, Self::Json | Self::Csv)
    }
}

/// Blocks for people, and a sheet for programs.
#[derive(Default)]
pub struct Page {
    pub(super) title: String,
    pub(super) blocks: Vec<Block>,
    pub(super) sheet: Sheet,
    /// It keeps to the narrowest terminal.
    pub(super) is_narrow: bool,
}

impl Page {
    /// Ends a page for publishing with the results that it rests on.
    pub fn with_origins<'a>(
        mut self,
        headers: impl IntoIterator<Item = &'a Header>,
        format: Format,
    ) -> Self {
        if format.is_published() {
            self.blocks.extend(origin::in_brief(headers));
        }
        self
    }

    pub fn signed(mut self, header: &Header) -> Self {
        let [when, command] =
            [&header.started, &header.command].map(|fact| fact.as_deref().unwrap_or_default());
        let tool = &header.tool;
        let machine = origin::machine(&header.host);
        self.blocks.push(Block::Note(format!(
            "Written by {tool} at {when}, on {machine}, for: {command}"
        )));
        self
    }

    /// Puts another page of the same kind after this one.
    pub fn then(mut self, other: Self) -> Self {
        self.blocks.extend(other.blocks);
        self.sheet.append(other.sheet);
        self
    }

    /// The first chart, which is what `--format svg` gives.
    pub fn main_chart(&self) -> Result<&Chart> {
        let first = self.blocks.iter().find_map(|block| {
            if let Block::Charts(charts) = block {
                charts.first()
            } else {
                None
            }
        });
        first.ok_or_else(|| {
            Error::usage("there is no chart of this")
                .help("--format svg is for measured speeds; choose another format")
        })
    }

    pub fn write(&self, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let text = match format {
            Format::Csv => return self.sheet.write_csv(to),
            Format::Json => return self.sheet.write_json(to),
            Format::Table if self.is_narrow => terminal::render(&self.blocks, system::ui::NARROW),
            Format::Table => terminal::render(&self.blocks, system::ui::WIDTH),
            Format::Svg => self
                .main_chart()
                .and_then(|chart| chart.svg())
                .map_err(|error| io::Error::other(error.cause))?,
            Format::Markdown => markdown::render(&self.blocks),
            Format::Html => html::render(&self.title, &self.blocks)
                .map_err(|error| io::Error::other(error.cause))?,
        };
        to.write_all(text.as_bytes())
    }

    pub fn render(&self, format: Format) -> String {
        let mut bytes = Vec::new();
        // Writing to memory cannot fail.
        let _ = self.write(format, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

//! Markdown that pastes into a forum or a bug report.

use super::document::{Block, Cell, Kind, Table};
use itertools::Itertools;
use lazy_regex::regex;
use system::text::printable;

fn escape(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('<', "&lt;");
    // An underscore inside a word is no emphasis, and flags read better without backslashes.
    regex!(r"[\\`*\[\]|~$@]|\b_|_\b|^[#>+=-]")
        .replace_all(&text, r"\$0")
        .into_owned()
}

/// What heads a column that a terminal leaves bare.
fn title((title, kind): &(String, Kind)) -> String {
    match kind {
        _ if !title.is_empty() => escape(title),
        Kind::Number => "±".into(),
        Kind::Word | Kind::Name => "item".into(),
        Kind::Prose | Kind::Bar => "detail".into(),
    }
}

fn table(table: &Table) -> String {
    // Bars are left out: block characters have no fixed width on a page.
    let line = |cells: Vec<String>| {
        let shown = cells
            .into_iter()
            .zip(&table.columns)
            .filter(|(_, (_, kind))| *kind != Kind::Bar);
        format!("| {} |", shown.map(|(cell, _)| cell).join(" | "))
    };
    let align =
        |(_, kind): &(String, Kind)| if *kind == Kind::Number { "--:" } else { "---" }.into();
    let header = line(table.columns.iter().map(title).collect());
    let rule = line(table.columns.iter().map(align).collect());
    let cell = |cell: &Cell| escape(&cell.text);

    let mut sections = table.sections.iter().map(|section| {
        let rows = section
            .rows
            .iter()
            .map(|row| line(row.iter().map(cell).collect()));
        let title = section
            .title
            .as_ref()
            .map(|title| format!("**{}**\n", escape(title)));
        title
            .into_iter()
            .chain([header.clone(), rule.clone()])
            .chain(rows)
            .join("\n")
    });
    sections.join("\n\n")
}

fn numbered(items: &[(String, Option<String>)]) -> String {
    let item = |((text, command), number): (&(String, Option<String>), usize)| {
        let fence = command
            .as_ref()
            .map(|command| format!("\n    ```\n    {}\n    ```", printable(command)));
        format!("{number}. {}{}", escape(text), fence.unwrap_or_default())
    };
    items.iter().zip(1..).map(item).join("\n")
}

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => Some(format!("### {}", escape(text))),
        Block::Text(text) | Block::Note(text) => Some(escape(text)),
        Block::List(lines) => Some(
            lines
                .iter()
                .map(|line| format!("- {}", escape(line)))
                .join("\n"),
        ),
        Block::Numbered(items) => Some(numbered(items)),
        // A fence is closed only by a line of its own, and the text is one line that starts otherwise.
        Block::Command(text) => Some(format!("```\n{}\n```", printable(text))),
        Block::Table(content) => Some(table(content)),
        Block::Charts(_) => None,
    };
    blocks.iter().filter_map(block).join("\n\n") + "\n"
}

//! Plain text within a given width, coloured only on a terminal that wants it.

use super::document::{Block, Cell, Kind, Table, Tone, bar};
use console::{Style, style};
use itertools::Itertools;
use system::text::printable;
use system::ui::{WIDTH, wrap};
use textwrap::core::display_width;

const BAR: std::ops::RangeInclusive<usize> = 3..=16;
const LEAST_PROSE: usize = 30;

fn paint(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => Style::new().cyan(),
        Tone::Doubtful => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
        Tone::Quiet => Style::new().dim(),
    }
}

pub fn render(blocks: &[Block], width: usize) -> String {
    let mut output = String::new();
    let mut previous: Option<&Block> = None;
    for block in blocks {
        let text = match block {
            Block::Heading(text) => style(wrap(text, width, "")).bold().to_string(),
            Block::Text(text) => wrap(text, width, ""),
            Block::List(lines) => lines.iter().map(|line| wrap(line, width, "  ")).join("\n"),
            Block::Numbered(items) => numbered(items, width),
            Block::Note(text) => style(wrap(text, width, "  ")).dim().to_string(),
            Block::Command(text) => style(command(&printable(text), width)).bold().to_string(),
            Block::Table(table) => self::table(table, width),
            Block::Charts(_) => continue,
        };
        let joined = matches!(
            (previous, block),
            (None | Some(Block::Heading(_)), _)
                | (
                    Some(Block::Text(_) | Block::List(_) | Block::Note(_) | Block::Command(_)),
                    Block::Note(_) | Block::Command(_) | Block::Numbered(_)
                )
        );
        output += if joined { "" } else { "\n" };
        output += &text;
        output.push('\n');
        previous = Some(block);
    }
    output
}

/// A step's command stays on one line, however long, so that it can be copied.
fn numbered(items: &[(String, Option<String>)], width: usize) -> String {
    let mut lines = Vec::new();
    for ((text, command), number) in items.iter().zip(1..) {
        let label = format!("{number}. ");
        let indent = " ".repeat(label.len());
        lines.push(wrap(&format!("{label}{text}"), width, &indent));
        lines.extend(
            command
                .iter()
                .map(|command| format!("{indent}  {}", style(printable(command)).bold())),
        );
    }
    lines.join("\n")
}

/// A command that can be copied. Only a narrow page breaks it, before an option or a device, as a shell allows.
fn command(text: &str, width: usize) -> String {
    let mut lines = vec!["  ".to_string()];
    let may_break =
        width < WIDTH && display_width(text) + 2 > width && !text.contains(['\'', '"', '#']);

    // An option stays with its value.
    let mut parts: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match parts.last_mut() {
            Some(last) if !word.starts_with("--") && !word.starts_with("/dev/") => {
                *last += &format!(" {word}")
            }
            _ => parts.push(word.into()),
        }
    }
    for (number, part) in parts.iter().enumerate() {
        let last = lines.len() - 1;
        if number == 0 {
            lines[last] += part;
        } else if may_break && display_width(&lines[last]) + display_width(part) + 3 > width {
            lines.push(format!("    {part}"));
        } else {
            lines[last] += &format!(" {part}");
        }
    }
    lines.join(" \\\n")
}

/// How wide a table comes out if none of its cells is wrapped, and its gaps are narrow.
pub fn natural_width(table: &Table) -> usize {
    let (widths, _) = widths(table, usize::MAX);
    widths.iter().sum::<usize>() + widths.len().saturating_sub(1)
}

/// Each column's width, and the gap between them. What gives way is the gaps, then bars and prose.
/// A row of figures is never wrapped.
fn widths(table: &Table, width: usize) -> (Vec<usize>, usize) {
    let rows = || table.sections.iter().flat_map(|section| &section.rows);
    let natural = |(at, (title, kind)): (usize, &(String, Kind))| match kind {
        Kind::Bar => *BAR.start(),
        Kind::Word | Kind::Number | Kind::Name | Kind::Prose => rows()
            .map(|row| display_width(&printable(&row[at].text)))
            .chain([display_width(title)])
            .max()
            .unwrap_or(0)
            .min(WIDTH),
    };
    let mut widths: Vec<usize> = table.columns.iter().enumerate().map(natural).collect();
    let total = |widths: &[usize], gap: usize| {
        widths.iter().sum::<usize>() + gap * widths.len().saturating_sub(1)
    };
    let bars: Vec<usize> = (0..widths.len())
        .filter(|at| table.columns[*at].1 == Kind::Bar)
        .collect();
    let has_name = table.columns.iter().any(|(_, kind)| *kind == Kind::Name);
    let has_figures = has_name || table.columns.iter().any(|(_, kind)| *kind == Kind::Number);
    let gap = if (widths.len() <= 5 && !has_figures) || total(&widths, 2) + 3 * bars.len() <= width
    {
        2
    } else {
        1
    };
    let spare = width.saturating_sub(total(&widths, gap));
    bars.iter()
        .for_each(|at| widths[*at] = (BAR.start() + spare / bars.len()).min(*BAR.end()));
    while total(&widths, gap) > width {
        let can_give =
            |at: &usize| table.columns[*at].1 == Kind::Prose && widths[*at] > LEAST_PROSE;
        let widest = (0..widths.len())
            .filter(can_give)
            .max_by_key(|at| widths[*at])
            .or(bars
                .iter()
                .copied()
                .max_by_key(|at| widths[*at])
                .filter(|at| widths[*at] > 1))
            .or((0..widths.len())
                .filter(|_| !has_name)
                .max_by_key(|at| widths[*at]));
        let Some(at) = widest.filter(|at| widths[*at] > 1) else {
            break;
        };
        widths[at] -= 1;
    }
    (widths, gap)
}

fn table(table: &Table, width: usize) -> String {
    let (widths, gap) = widths(table, width);
    let line = |cells: &[Cell], lines: &mut Vec<String>| {
        let parts = |((cell, (_, kind)), width): ((&Cell, &(String, Kind)), &usize)| match (
            kind,
            printable(&cell.text),
        ) {
            (Kind::Bar, _) => vec![
                cell.value
                    .map(|share| bar(share, *width))
                    .unwrap_or_default(),
            ],
            (_, text) if display_width(&text) <= *width => vec![text.into_owned()],
            (_, text) => wrap(&text, *width, "").lines().map(String::from).collect(),
        };
        let columns: Vec<Vec<String>> = cells
            .iter()
            .zip(&table.columns)
            .zip(&widths)
            .map(parts)
            .collect();
        for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
            let mut text = String::new();
            for (at, parts) in columns.iter().enumerate() {
                let part = parts.get(row).map_or("", String::as_str);
                let pad = " ".repeat(widths[at].saturating_sub(display_width(part)));
                let shown = if part.is_empty() {
                    String::new()
                } else {
                    paint(cells[at].tone).apply_to(part).to_string()
                };
                let (left, right) = if table.columns[at].1 == Kind::Number {
                    (&pad, &shown)
                } else {
                    (&shown, &pad)
                };
                text.extend([left, right, &"  "[..gap]]);
            }
            lines.push(text.trim_end().into());
        }
    };
    let header: Vec<Cell> = table
        .columns
        .iter()
        .map(|(title, _)| Cell::new(title).tone(Tone::Quiet))
        .collect();
    let mut lines = Vec::new();
    for (number, section) in table.sections.iter().enumerate() {
        lines.extend((number > 0).then(String::new));
        lines.extend(
            section
                .title
                .as_ref()
                .map(|title| style(wrap(title, width, "  ")).bold().to_string()),
        );
        if table.has_header() {
            line(&header, &mut lines);
        }
        section.rows.iter().for_each(|row| line(row, &mut lines));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::document::Section;

    #[test]
    fn bars_shrink_before_a_name_is_broken() {
        let kinds = [
            Kind::Prose,
            Kind::Number,
            Kind::Number,
            Kind::Number,
            Kind::Bar,
            Kind::Bar,
        ];
        let table = Table {
            columns: kinds.map(|kind| (String::new(), kind)).into(),
            sections: vec![Section {
                title: None,
                rows: vec![
                    [30, 20, 20, 21, 0, 0]
                        .map(|width| Cell::new("x".repeat(width)))
                        .into(),
                ],
            }],
        };
        assert_eq!(widths(&table, WIDTH), (vec![30, 20, 20, 21, 2, 2], 1));
    }
}

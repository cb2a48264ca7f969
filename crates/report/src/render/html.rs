//! One self-contained page. It needs no script; the one that it has only adds sorting.

use super::chart::Chart;
use super::document::{Block, Kind, Table, Tone};
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use system::error::Result;
use system::text::printable;

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
        Tone::Quiet => "quiet",
    }
}

/// What stands between a pair of backticks is code.
fn prose(text: &str) -> Markup {
    let text = printable(text);
    let parts: Vec<&str> = text.split('`').collect();
    html! { @for (place, part) in parts.iter().enumerate() {
        @if place % 2 == 0 { (part) } @else if place + 1 < parts.len() { code { (part) } } @else { "`" (part) }
    } }
}

fn table(table: &Table) -> Markup {
    let align = |kind: Kind| match kind {
        Kind::Word => "word",
        Kind::Number => "number",
        Kind::Name | Kind::Prose => "prose",
        Kind::Bar => "bar",
    };
    html! {
        @for section in &table.sections {
            @if let Some(title) = &section.title { h3 { (printable(title)) } }
            div.scroll { table {
                @if table.has_header() {
                    thead { tr { @for (title, kind) in &table.columns { th class=(align(*kind)) scope="col" { (printable(title)) } } } }
                }
                tbody { @for row in &section.rows { tr { @for (cell, (_, kind)) in row.iter().zip(&table.columns) {
                    td class={ (align(*kind)) " " (class(cell.tone)) } data-value=[cell.value] {
                        @match cell.value.filter(|_| *kind == Kind::Bar) {
                            Some(share) => span style={ "width:" ((share.clamp(0.0, 1.0) * 100.0).round()) "%" } {},
                            None => (prose(&cell.text)),
                        }
                    }
                } } } }
            } }
        }
    }
}

fn figure(chart: &Chart) -> Result<Markup> {
    let svg = chart.svg()?;
    let title = printable(&chart.title);
    let file = format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(&svg));
    Ok(html! {
        figure {
            div role="img" aria-label=(title) { (PreEscaped(svg)) }
            figcaption { a href=(file) download="cryptmark-chart.svg" { "Save as SVG" } }
        }
    })
}

pub fn render(title: &str, blocks: &[Block]) -> Result<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (printable(title)) }
                @for block in blocks {
                    @match block {
                        Block::Heading(text) => h2 { (printable(text)) },
                        Block::Text(text) => p { (prose(text)) },
                        Block::List(lines) => ul { @for line in lines { li { (prose(line)) } } },
                        Block::Numbered(items) => ol { @for (text, command) in items { li {
                            (prose(text))
                            @if let Some(command) = command { pre { code { (printable(command)) } } }
                        } } },
                        Block::Note(text) => p.quiet.small { (prose(text)) },
                        Block::Command(text) => pre { code { (printable(text)) } },
                        Block::Table(content) => (table(content)),
                        Block::Charts(charts) => div.charts { @for chart in charts { (figure(chart)?) } },
                    }
                }
                script { (PreEscaped(include_str!("sort.js"))) }
            }
        }
    };
    Ok(page.into_string() + "\n")
}

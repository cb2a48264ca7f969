//! The page of `advise`: the answer, then its evidence, and then the details.

use super::page::Page;
use super::render::document::Block;
use super::render::sheet::{Sheet, cells};
use super::screen;
use super::sentences::{self, Line, Wording};
use indexmap::IndexSet;
use results::analysis::Results;
use results::analysis::advice::Answer;
use results::case::Caveats;

/// Every statement, for programs.
pub(super) fn sheet(wording: &Wording, machine: Option<&str>) -> Sheet {
    let Wording {
        found,
        caveats,
        next,
        details,
    } = wording;
    let lines: Vec<&Line> = [found, caveats, next, details]
        .into_iter()
        .flatten()
        .collect();
    let rows = lines.iter().flat_map(|line| {
        let commands: Vec<Option<&String>> = if line.commands.is_empty() {
            vec![None]
        } else {
            line.commands.iter().map(Some).collect()
        };
        commands.into_iter().map(move |command| {
            cells![
                line.topic,
                line.text,
                line.evidence,
                line.confidence,
                command,
                Some(line.caveats).filter(|all| !all.is_empty()),
                machine
            ]
        })
    });
    Sheet::new(
        &[
            "topic",
            "advice",
            "evidence",
            "confidence",
            "command",
            "caveats",
            "machine",
        ],
        rows,
    )
}

fn under(heading: &str, blocks: Vec<Block>) -> Vec<Block> {
    let heading = (!blocks.is_empty()).then(|| Block::Heading(heading.into()));
    heading.into_iter().chain(blocks).collect()
}

/// What was found, and the next step, for a page that has its own tables.
pub(super) fn brief(answer: &Answer) -> Vec<Block> {
    under("Advice", screen::in_full(answer, &Wording::of(answer)))
}

fn evidence(lines: &[Line]) -> Vec<Block> {
    let caveats: Caveats = lines.iter().flat_map(|line| line.caveats.iter()).collect();
    let mut all: IndexSet<String> = lines
        .iter()
        .filter_map(|line| line.evidence.clone())
        .collect();
    all.extend(caveats.iter().map(|caveat| {
        format!(
            "Caveat ({caveat}): {}.",
            sentences::caveats::meaning(caveat)
        )
    }));
    Vec::from_iter((!all.is_empty()).then(|| Block::List(all.into_iter().collect())))
}

/// The page for one machine. `name` tells it from the others in the same paste.
pub fn page(results: &Results, answer: &Answer, name: Option<&str>) -> Page {
    let wording = Wording::of(answer);
    let blocks = [
        Vec::from_iter(name.map(|name| Block::Heading(name.into()))),
        screen::figures(answer, answer.grid.essential.clamp(5, 24), None),
        Vec::from_iter(
            super::plots::main_chart(&answer.grid).map(|chart| Block::Charts(vec![chart])),
        ),
        screen::in_full(answer, &wording),
        under("Evidence", evidence(&wording.found)),
        under("Details", screen::with_commands(&wording.details)),
    ];
    Page {
        title: super::origin::title(&results.record.header),
        blocks: blocks.concat(),
        sheet: sheet(&wording, name),
        is_narrow: true,
    }
}

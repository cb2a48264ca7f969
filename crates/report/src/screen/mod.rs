//! What a run shows when it ends: what was measured, one table, the answer, and one next step.

mod heading;
pub(crate) mod table;

pub use table::cell;

use super::page::Page;
use super::render::document::Block;
use super::render::terminal;
use super::sentences::{self, Line, Wording};
use super::{audit, names, sustained};
use indexmap::IndexSet;
use results::analysis::advice::{Answer, NextStep, Problem, Question, Reply};
use results::analysis::{Curve, Effect, Measure, Results, Row, findings};
use results::case::Status;
use system::group::grouped;
use system::text::{count, list_or_count};
use system::ui::NARROW;

/// With what a run has said on the way, that makes a screen of 30.
const USUAL_LINES: usize = 24;
const MOST_LINES: usize = 30;
const MOST_SETUPS: usize = 8;
const MOST_PROBLEMS: usize = 4;
const RANGES: &str = "Ranges are 95% confidence intervals.";

fn problem(problem: &Problem, answer: &Answer) -> (String, Option<String>) {
    match problem {
        Problem::Fault(fault) => (audit::headline(fault), None),
        Problem::Stall => {
            let volume = answer.grid.results.record.header.volume.as_ref();
            let volume = volume.filter(|_| !matches!(answer.next, Some(NextStep::TuneLive { .. })));
            let text = "Reads stall while large files are written, which is felt as stutter.";
            (
                text.into(),
                volume.map(|volume| sentences::next_step::tune_live(&volume.device)),
            )
        }
    }
}

/// What is wrong with the volume, a line for each.
fn problems(answer: &Answer) -> Vec<Block> {
    let lines: IndexSet<_> = answer
        .problems
        .iter()
        .map(|one| problem(one, answer))
        .collect();
    let order = match lines.len() {
        0 if answer.was_audited => {
            return vec![Block::Text(
                "An audit of the volume found no problems.".into(),
            )];
        }
        0 => return Vec::new(),
        1 => String::new(),
        2..=MOST_PROBLEMS => ", most important first".into(),
        _ => format!(", of which these {MOST_PROBLEMS} are the most important"),
    };
    vec![
        Block::Text(format!("{}{order}:", count(lines.len(), "problem"))),
        Block::Numbered(lines.into_iter().take(MOST_PROBLEMS).collect()),
    ]
}

fn found(answer: &Answer, wording: &Wording) -> IndexSet<String> {
    let results = answer.grid.results;
    let mut all: IndexSet<String> = Curve::of(results.record)
        .iter()
        .map(sustained::sentence)
        .collect();
    all.extend(
        findings::all(results)
            .iter()
            .map(sentences::findings::sentence),
    );
    all.extend(wording.found.iter().map(|line| line.text.clone()));
    all
}

/// Whether a sentence may give a difference with its range.
fn has_ranges(answer: &Answer) -> bool {
    let mut ratios: Vec<_> = answer
        .cost()
        .iter()
        .flat_map(|cost| &cost.works)
        .filter(|one| one.work.measure != Measure::TailLatency)
        .filter_map(|one| one.change)
        .collect();
    if let Reply::NewVolume(new) = &answer.reply {
        let rivals = new.variations.iter().flat_map(|one| &one.rivals);
        ratios.extend(
            rivals
                .flat_map(|rival| &rival.ratios)
                .map(|(_, ratio)| *ratio),
        );
    }
    answer.question != Question::Tuning
        && ratios.into_iter().any(|ratio| Effect::of(ratio).is_clear())
}

/// What was `found`, how sure that is, and what is wrong.
fn conclusion(answer: &Answer, wording: &Wording, mut found: Vec<String>) -> Vec<Block> {
    found.extend(wording.caveats.iter().map(|line| line.text.clone()));
    let mut blocks = Vec::from_iter((!found.is_empty()).then_some(Block::List(found)));
    blocks.extend(problems(answer));
    blocks
}

/// The whole answer and its next step, for a page that has room for them.
pub(super) fn in_full(answer: &Answer, wording: &Wording) -> Vec<Block> {
    let mut found = Vec::from_iter(found(answer, wording));
    found.extend(has_ranges(answer).then(|| RANGES.into()));
    [
        conclusion(answer, wording, found),
        with_commands(&wording.next),
    ]
    .concat()
}

pub(super) fn with_commands(lines: &[Line]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for line in lines {
        blocks.push(Block::Text(line.text.clone()));
        blocks.extend(line.commands.iter().cloned().map(Block::Command));
    }
    blocks
}

/// What has no figures although it was asked for. A cipher of the short list that this machine lacks is no news.
fn shortfalls(results: &Results) -> Vec<Block> {
    let record = results.record;
    let is_news = |row: &&Row| match row.status {
        Status::Failed | Status::Impossible => true,
        Status::Ok => row.reason.is_some(),
        Status::Skipped => false,
        Status::Unavailable => {
            let is_whole_cipher = results.ok().all(|other| other.setup() != row.setup())
                && !row.setup().is_baseline();
            !(record.header.settings.short_list && is_whole_cipher)
        }
    };
    let mut reasons = grouped(results.rows.iter().take(10_000).filter(is_news), |row| {
        row.reason
    });
    reasons.sort_by_key(|rows| rows[0].status != Status::Failed);

    let name = |row: &&Row| {
        let setup = row.setup();
        let whole = if setup.layout().holds_files() {
            names::stack(setup)
        } else {
            names::cipher(setup)
        };
        match results.ok().any(|other| other.setup() == setup) {
            true if setup.is_baseline() => format!("unencrypted {}s", row.direction),
            true if setup.ciphers().is_empty() => match &setup.run {
                Some(title) => format!("the {}s of \"{title}\"", row.direction),
                None => format!("the {}s", row.direction),
            },
            true => format!("{}s with {whole}", row.direction),
            false if setup.is_baseline() && !setup.layout().holds_files() => "the baseline".into(),
            false => match results.ok().find(|other| {
                other.setup().ciphers() == setup.ciphers() && other.setup().storage == setup.storage
            }) {
                Some(other) => names::settings(setup, other.setup()),
                None => whole,
            },
        }
    };
    let note = |rows: &Vec<&Row>| {
        let names: IndexSet<String> = rows.iter().map(name).collect();
        let names = list_or_count(2, names.iter(), "setup");
        let state = if rows[0].status == Status::Ok {
            "In doubt"
        } else {
            "Not measured"
        };
        Block::Note(format!(
            "{state}: {names}, because {}.",
            rows[0].reason.unwrap_or_default()
        ))
    };
    reasons.iter().take(2).map(note).collect()
}

/// The heading and the table, with at most so many setups. `report` is the command that shows the rest.
pub(super) fn figures(answer: &Answer, most: usize, report: Option<&str>) -> Vec<Block> {
    let results = answer.grid.results;
    let mut blocks = heading::blocks(results, answer);
    match answer.question {
        Question::OwnTest if !answer.has_pasted_ciphers() => {}
        Question::UnlockTime => blocks.extend(super::tables::kdfs(results.record.kdfs())),
        Question::SustainedSpeed => blocks
            .extend(Curve::of(results.record).map(|curve| sustained::table(&curve, MOST_SETUPS))),
        Question::OwnTest
        | Question::Cipher
        | Question::Alternatives
        | Question::Latency
        | Question::Volume
        | Question::Tuning => blocks.extend(table::blocks(&answer.grid, most, report)),
    }
    blocks.extend(shortfalls(results));
    blocks
}

fn height(blocks: &[Block]) -> usize {
    terminal::render(blocks, NARROW).lines().count()
}

/// `file` is what follows `cryptmark report` or `cryptmark advise` to name this result, if it was saved.
///
/// The lines of the table that the answer speaks of, its caveats and the next step always have their place. The
/// findings take what room is left, in their order, and then more of the table does.
pub fn page(answer: &Answer, file: Option<&str>) -> Page {
    let wording = Wording::of(answer);
    let report = file.map(|file| format!("cryptmark report{file}"));
    // The commands for a whole stack are too many to end a run with.
    let next = match file.filter(|_| wording.next.iter().any(|line| line.topic == "stack")) {
        Some(file) => vec![
            Block::Text("For the commands that set it up:".into()),
            Block::Command(format!("cryptmark advise{file}")),
        ],
        None => with_commands(&wording.next),
    };
    let whole = |setups, said| {
        [
            figures(answer, setups, report.as_deref()),
            conclusion(answer, &wording, said),
            next.clone(),
        ]
        .concat()
    };

    let setups = answer.grid.essential.clamp(2, MOST_SETUPS);
    // An empty finding holds the place of the line before the list.
    let mut used = height(&whole(setups, vec![" ".into()]));
    let mut said = Vec::new();
    let mut say = |text: String| {
        let needed = height(&[Block::List(vec![text.clone()])]) - usize::from(said.is_empty());
        let fits = used + needed <= MOST_LINES;
        if fits {
            used += needed;
            said.push(text);
        }
        fits
    };
    let mut is_whole = true;
    for text in found(answer, &wording) {
        is_whole &= say(text);
    }
    // This note never takes the room of a sentence that has a range.
    if is_whole && has_ranges(answer) {
        say(RANGES.into());
    }
    let setups = (setups + USUAL_LINES.saturating_sub(used)).min(MOST_SETUPS);
    Page {
        blocks: whole(setups, said),
        is_narrow: true,
        ..Page::default()
    }
}

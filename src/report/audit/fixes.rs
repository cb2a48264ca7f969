//! Fixes as numbered steps, and as JSON.

use crate::analysis::audit::{Audit, VolumeFix};
use crate::fix::{DEVICE, Fix, FixStep, Tools};
use crate::report::render::document::Block;
use serde_json::{Value, json};

/// A fix's main command, if it needs neither its other steps nor an earlier fix.
pub fn safe_alone(audit: &Audit, place: usize) -> Option<String> {
    let own = &audit.fixes[place];
    let is_needed_first =
        |other: &VolumeFix| other.volume == own.volume && other.findings.contains(&"luks1");
    own.fix
        .safe_alone
        .clone()
        .filter(|_| !audit.fixes[..place].iter().any(is_needed_first))
}

fn overview(fix: &Fix, tools: &Tools) -> String {
    let asks = fix.asks_for.as_deref().unwrap_or("nothing");
    let undo = if fix.is_reversible() { "can" } else { "cannot" };
    let version = fix.needs.filter(|_| tools.cryptsetup.is_none());
    let version = version.map(|version| format!(" It needs cryptsetup {version} or later."));
    format!(
        "It takes {}. It asks for {asks}, and {undo} be undone.{}",
        fix.duration,
        version.unwrap_or_default()
    )
}

fn numbered(steps: &[FixStep]) -> Block {
    Block::Numbered(
        steps
            .iter()
            .map(|step| (step.text.clone(), step.command.clone()))
            .collect(),
    )
}

/// What the placeholders in the commands stand for.
fn preface(fixes: &[VolumeFix]) -> String {
    let steps = || {
        fixes
            .iter()
            .flat_map(|one| one.fix.steps.iter().chain(&one.fix.undo))
    };
    let is_used = |word: &&str| {
        steps().any(|step| {
            step.command
                .as_ref()
                .is_some_and(|command| command.contains(word))
        })
    };

    let mut text = "Run the steps in order in a root shell, and stop if one fails.".to_string();
    if is_used(&"BACKUP") {
        text += " First set BACKUP to a folder on another disk, as in `BACKUP=/media/usb`.";
    }
    let placeholders: Vec<&str> = [DEVICE, "YOUR_MAPPING", "YOUR_HEADER", "YOUR_KEY_FILE"]
        .into_iter()
        .filter(is_used)
        .collect();
    if !placeholders.is_empty() {
        text += &format!(
            " Replace {} with your own. `sudo cryptmark audit` on that machine fills them in, and checks more.",
            crate::text::list(placeholders, "and")
        );
    }
    text
}

pub fn blocks(fixes: &[VolumeFix], tools: &Tools) -> Vec<Block> {
    if fixes.is_empty() {
        return Vec::new();
    }
    let mut blocks = vec![
        Block::Heading("How to fix it".into()),
        Block::Text(preface(fixes)),
    ];
    for (VolumeFix { fix, .. }, number) in fixes.iter().zip(1..) {
        blocks.push(Block::Heading(format!(
            "Fix {number} of {}: {}",
            fixes.len(),
            fix.title
        )));
        blocks.push(Block::List(
            [vec![overview(fix, tools)], fix.cautions.clone()].concat(),
        ));
        blocks.push(numbered(&fix.steps));
        if fix.is_reversible() {
            blocks.extend([Block::Text("To undo it:".into()), numbered(&fix.undo)]);
        }
    }
    blocks
}

pub fn json(fixes: &[VolumeFix]) -> Vec<Value> {
    let one = |VolumeFix {
                   volume,
                   findings,
                   fix,
               }: &VolumeFix| {
        json!({
            "volume": volume, "findings": findings, "title": fix.title, "duration": fix.duration,
            "asks_for": fix.asks_for, "cautions": fix.cautions, "cryptsetup": fix.needs,
            "reversible": fix.is_reversible(), "steps": fix.steps, "undo": fix.undo,
        })
    };
    fixes.iter().map(one).collect()
}

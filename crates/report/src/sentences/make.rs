//! The commands that make the advised volume or stack.

use super::line::Line;
use crate::names;
use indexmap::IndexSet;
use results::analysis::advice::{Confidence, NewFormat};
use results::case::Setup;
use results::engine::{self, Instruction, Recipe};

/// What each scheme leaves readable.
pub fn protection(format: &NewFormat) -> Vec<Line> {
    let engines: IndexSet<_> = format
        .stacks
        .iter()
        .filter_map(|(setup, _)| setup.engine())
        .collect();
    let each = engines
        .into_iter()
        .map(|engine| engine.description().protection());
    each.filter(|text| !text.is_empty())
        .map(|text| Line::new("stack", text))
        .collect()
}

/// Which of the schemes notice changes to the disk, if any does.
pub fn tampering(format: &NewFormat) -> Option<Line> {
    let engines = format.stacks.iter().filter_map(|(setup, _)| setup.engine());
    let detecting: IndexSet<&str> = engines
        .filter(|engine| engine.authenticates())
        .map(|engine| engine.0.name)
        .collect();
    let text = format!(
        "Tampering is detected only by {}.",
        system::text::list(&detecting, "and")
    );
    (!detecting.is_empty()).then(|| Line::new("stack", text))
}

fn stack(setup: &Setup, recipe: &Recipe) -> Option<Line> {
    let scheme = setup.engine()?.description();
    let stack = setup.stack()?;
    let commands = engine::commands::of_stack(scheme, recipe, stack)?;
    let condition = scheme
        .condition(recipe)
        .map(|text| format!("{text} "))
        .unwrap_or_default();

    let devices = if stack.members > 1 {
        "the devices"
    } else {
        "a device"
    };
    let text = format!(
        "{condition}To make {} (`{}`) on {devices}, erasing all that is there:",
        names::stack(setup),
        stack.layout
    );
    Some(Line {
        commands,
        ..Line::new("stack", text)
    })
}

fn instruction(instruction: Instruction) -> Line {
    Line {
        evidence: instruction.evidence.map(Into::into),
        confidence: if instruction.measured {
            Confidence::Measured
        } else {
            Confidence::General
        },
        commands: instruction.commands,
        is_essential: instruction.is_essential,
        ..Line::new(instruction.topic, instruction.text)
    }
}

/// The lines for what is advised, and those for everything else.
pub fn lines(format: &NewFormat) -> (Vec<Line>, Vec<Line>) {
    let others = engine::engines().filter(|other| format.on_any_system && *other != format.engine);
    let alternatives = others.filter_map(|other| other.description().alternative(&format.recipe));
    let own = format.engine.description().instructions(&format.recipe);
    let volume = own.into_iter().chain(alternatives).map(instruction);

    let mut stacks = format
        .stacks
        .iter()
        .filter_map(|(setup, recipe)| stack(setup, recipe));
    match stacks.next() {
        Some(advised) => (vec![advised], stacks.chain(volume).collect()),
        None => (volume.collect(), Vec::new()),
    }
}

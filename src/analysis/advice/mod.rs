//! Advice from a result alone: each line with its evidence, and how sure it is.

mod choice;
mod commands;
mod cost;
mod settings;
#[cfg(test)]
mod tests;
mod unlock;

pub use choice::undecided;

use super::Results;
use crate::macros::words;
use crate::units::{Bytes, Speed, Time};

words! {
    /// What a line of advice rests on.
    Confidence, "confidence" {
        /// Real mappings, with intervals.
        Measured = "measured",
        /// Another engine or tool, or too few samples.
        Estimated = "estimated",
        /// What is known in general, not this result.
        General = "general",
    }
}

/// What the user knows and the result does not.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Advice")]
pub struct Wishes {
    /// Judge a memory-only result against a disk of this speed, like 550MB/s
    #[arg(long, value_name = "SPEED")]
    pub disk_speed: Option<Speed>,
    /// Memory of the machine that will unlock the volume, like 512m
    #[arg(long, value_name = "SIZE", value_parser = unlock::parse_memory)]
    pub unlock_memory: Option<Bytes>,
    /// How long unlocking may take [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = unlock::parse_time)]
    pub unlock_time: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub topic: &'static str,
    pub text: String,
    pub evidence: Option<String>,
    pub confidence: Confidence,
    /// One of the few sentences that end a run.
    pub brief: bool,
    pub commands: Vec<String>,
}

impl Line {
    fn new(topic: &'static str, confidence: Confidence, text: impl Into<String>) -> Self {
        Self { topic, text: text.into(), evidence: None, confidence, brief: false, commands: Vec::new() }
    }

    fn because(self, evidence: impl Into<String>) -> Self {
        Self { evidence: Some(evidence.into()), ..self }
    }

    fn brief(self) -> Self {
        Self { brief: true, ..self }
    }

    fn run(self, commands: Vec<String>) -> Self {
        Self { commands, ..self }
    }
}

pub fn advise(results: &Results, wishes: &Wishes) -> Vec<Line> {
    let (groups, header) = (results.by_setup(), &results.record.header);
    let choice = choice::choose(results, &groups, wishes);
    let mut lines = choice.lines.clone();
    lines.extend(cost::lines(results, &choice, wishes));
    let settings = settings::choose(results, &groups, &choice, &mut lines);
    let unlock = unlock::choose(results.record, wishes, &mut lines);
    lines.extend(commands::lines(header, &choice, &settings, &unlock));
    lines
}

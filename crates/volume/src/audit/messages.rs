//! The findings that come from errors and warnings in a paste.

use super::fault::{Fault, Finding, Severity};
use crate::{Message, Survey};
use itertools::Itertools;
use std::collections::BTreeSet;

/// `known` are the findings so far, which may cover a message already.
pub fn findings(survey: &Survey, known: &[Finding]) -> Vec<Finding> {
    let volumes = || survey.volumes.iter();
    let mut all = Vec::new();
    let mut add = |name: &str, fault| all.push(Finding::new(name, Severity::Warning, fault));
    let mut sectors = BTreeSet::new();
    let unused = known
        .iter()
        .filter(|one| matches!(one.fault, Fault::TokenUnused(..)));
    let mut told: BTreeSet<&str> = unused.map(|one| one.subject.as_str()).collect();

    for message in &survey.messages {
        match message {
            Message::IntegrityError { sector } => _ = sectors.insert(*sector),
            Message::IgnoredOption { volume, source } => {
                if told.insert(volume) {
                    add(volume, Fault::OptionIgnored(source.clone()));
                }
            }
            Message::TooLittleMemory => {}
        }
    }
    if let Some(first) = sectors.first() {
        let volume = volumes()
            .filter(|volume| volume.has_integrity())
            .exactly_one();
        let fault = Fault::IntegrityError {
            first: *first,
            count: sectors.len(),
        };
        add(volume.map_or("", |volume| &volume.name), fault);
    }
    if survey.messages.contains(&Message::TooLittleMemory) {
        let volume = volumes()
            .filter(|volume| !volume.header.keyslots.is_empty())
            .exactly_one();
        let slots = volume.iter().flat_map(|volume| volume.header.bound_slots());
        let largest = slots
            .filter_map(|slot| Some((slot.number, slot.memory()?)))
            .rev()
            .max_by_key(|(_, memory)| *memory);
        add(
            volume.map_or("", |volume| &volume.name),
            Fault::UnlockMemory(largest),
        );
    }
    all
}

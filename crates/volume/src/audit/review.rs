//! One volume's findings, gathered before their fixes are planned together.

use super::fault::{Fault, Finding, Proposal, Remedy, Severity};
use crate::Volume;
use crate::plan::{Change, Tools};
use cipher::Keyed;
use std::collections::HashSet;

pub struct Review<'a> {
    pub volume: &'a Volume,
    /// Whether the CPU that it runs on has AES instructions.
    pub has_aes: Option<bool>,
    pub tools: &'a Tools,
    /// What a weak cipher is replaced with.
    pub new_cipher: Keyed,
    /// The names of the volumes that open without anybody's secret.
    pub exposed: &'a HashSet<&'a str>,
    pub findings: Vec<Finding>,
}

impl Review<'_> {
    /// Adds a finding that the user has to see to by hand.
    pub fn add(&mut self, severity: Severity, fault: Fault) {
        self.add_with(severity, fault, []);
    }

    /// Adds a finding with the changes that would settle it, the cheapest first.
    pub fn add_with(
        &mut self,
        severity: Severity,
        fault: Fault,
        changes: impl IntoIterator<Item = Change>,
    ) {
        let mut finding = Finding::new(&self.volume.name, severity, fault);
        let proposals: Vec<Proposal> = changes
            .into_iter()
            .map(|change| self.proposal(change))
            .collect();
        if !proposals.is_empty() {
            finding.remedy = Remedy::Change(proposals);
        }
        self.findings.push(finding);
    }

    /// A change that is not planned yet.
    pub fn proposal(&self, change: Change) -> Proposal {
        Proposal {
            change,
            format: self.volume.format,
            outcome: None,
        }
    }
}

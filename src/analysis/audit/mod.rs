//! What is wrong with volumes that exist, and the fixes for it.

mod drivers;
mod fault;
mod gaps;
mod keyslots;
mod review;
mod rules;

pub use drivers::DriverChoice;
pub use fault::{Fault, Finding, Proposal, Remedy, Severity, SlowUnlock, WeakKdf};
pub use gaps::Gap;

use crate::cipher::drivers::Implementation;
use crate::cipher::{self, Keyed};
use crate::fix::{self, Change, Fix, Tools};
use crate::volume::Volume;
use crate::volume::live::Survey;
use indexmap::IndexSet;
use review::Review;

/// Everything that an audit goes by.
pub struct Evidence {
    pub survey: Survey,
    /// The entries of /proc/crypto.
    pub drivers: Vec<Implementation>,
    /// Whether the CPU has AES instructions.
    pub has_aes: Option<bool>,
    pub tools: Tools,
}

pub struct VolumeFix {
    pub volume: String,
    /// The names of the findings that it settles. None for a change that the user asked for.
    pub findings: Vec<&'static str>,
    pub fix: Fix,
}

#[derive(Default)]
pub struct Audit {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// In the order in which to apply them.
    pub fixes: Vec<VolumeFix>,
    /// The changes that the user asked for, each with its volume's name.
    pub requests: Vec<(String, Proposal)>,
    /// The drivers that new AES volumes would get.
    pub choices: Vec<DriverChoice>,
}

/// `requested` are changes that the user wants the steps for, whatever is found.
pub fn audit(evidence: &Evidence, requested: &[Change]) -> Audit {
    let (choices, findings) = drivers::judge(&evidence.drivers);
    let mut audit = Audit {
        findings,
        choices,
        ..Audit::default()
    };
    for volume in &evidence.survey.volumes {
        audit.add_volume(volume, evidence, requested);
    }

    let survey = &evidence.survey;
    let mut add = |subject: &str, severity, fault| {
        audit.findings.push(Finding {
            subject: subject.into(),
            severity,
            fault,
            remedy: Remedy::Manual,
        });
    };
    for device in &survey.plain_devices {
        add(device, Severity::Critical, Fault::PlainMember);
    }
    if let Some(path) = &survey.plain_path {
        add(path, Severity::Critical, Fault::PlainPath);
    }
    for swap in &survey.plain_swap {
        add(swap, Severity::Warning, Fault::PlainSwap);
    }
    if let Some(error) = &survey.crypttab_error {
        add(
            "",
            Severity::Suggestion,
            Fault::NotJudged(vec![Gap::Crypttab(error.clone())]),
        );
    }

    audit.findings.sort_by_key(|finding| finding.severity);
    audit
}

impl Audit {
    fn add_volume(&mut self, volume: &Volume, evidence: &Evidence, requested: &[Change]) {
        let chosen_cipher = requested.iter().find_map(|change| match change {
            Change::Cipher(keyed) => Some(keyed.clone()),
            _ => None,
        });
        let mut review = Review {
            volume,
            has_aes: evidence.has_aes,
            tools: &evidence.tools,
            new_cipher: chosen_cipher.unwrap_or_else(|| Keyed::built_in(cipher::DEFAULT)),
            findings: Vec::new(),
        };
        rules::RULES.iter().for_each(|rule| rule(&mut review));

        let mut requests: Vec<Proposal> = requested
            .iter()
            .map(|change| review.proposal(change.clone()))
            .collect();
        let mut proposals: Vec<&mut Proposal> = requests.iter_mut().collect();
        for finding in &mut review.findings {
            if let Remedy::Change(own) = &mut finding.remedy {
                proposals.extend(own);
            }
        }
        let wanted: Vec<Change> = proposals.iter().map(|one| one.change.clone()).collect();
        let (plan, first) = (
            fix::plan(volume, &wanted, &evidence.tools),
            self.fixes.len(),
        );
        for proposal in proposals {
            if let Some(outcome) = plan.outcome(&proposal.change) {
                proposal.outcome = outcome.clone().map(|place| first + place);
            }
        }

        for (fix, place) in plan.fixes.into_iter().zip(first..) {
            let settled = review
                .findings
                .iter()
                .filter(|finding| finding.fixes().any(|own| own == place));
            let names: IndexSet<&str> = settled.map(|finding| finding.fault.name()).collect();
            self.fixes.push(VolumeFix {
                volume: volume.name.clone(),
                findings: names.into_iter().collect(),
                fix,
            });
        }
        self.requests.extend(
            requests
                .into_iter()
                .map(|request| (volume.name.clone(), request)),
        );
        self.findings.extend(review.findings);
    }
}

//! What is wrong with volumes that exist, and the fixes for it.

mod drivers;
mod exposure;
mod fault;
mod keyslots;
mod messages;
mod review;
mod rules;
mod unjudged;

pub use drivers::DriverChoice;
pub use exposure::KeyLeak;
pub use fault::{
    Fault, Finding, FindingName, Proposal, Remedy, Severity, SlotTime, SlowUnlock, WeakKdf,
};
pub use unjudged::Unjudged;

use crate::plan::{self, Change, Fix, Tools};
use crate::{Survey, Unencrypted, Volume};
use cipher::Keyed;
use cipher::drivers::Implementation;
use itertools::Itertools;
use review::Review;
use std::collections::HashSet;

/// Everything that an audit goes by.
pub struct Evidence {
    pub survey: Survey,
    /// The entries of /proc/crypto.
    pub drivers: Vec<Implementation>,
    /// Whether the CPU has AES instructions.
    pub has_aes: Option<bool>,
    pub tools: Tools,
}

/// What the user asks of the fixes.
#[derive(Default)]
pub struct Wishes {
    /// Changes to make, whatever is found.
    pub requested: Vec<Change>,
    /// If it is not empty, only these findings get fixes.
    pub only: Vec<FindingName>,
    pub accepted: Vec<Accepted>,
}

/// A finding that the user accepts, on every volume or on the named one.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub finding: FindingName,
    pub subject: Option<String>,
}

impl Accepted {
    fn covers(&self, finding: &Finding) -> bool {
        self.finding == finding.fault.name()
            && self.subject.iter().all(|name| *name == finding.subject)
    }
}

impl std::str::FromStr for Accepted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.splitn(2, ':');
        Ok(Self {
            finding: parts.next().unwrap_or_default().parse()?,
            subject: parts.next().map(String::from),
        })
    }
}

impl Wishes {
    fn accept(&self, finding: &Finding) -> bool {
        self.accepted.iter().any(|one| one.covers(finding))
    }

    /// What a weak cipher is replaced with.
    fn cipher(&self) -> Keyed {
        for change in &self.requested {
            if let Change::Cipher(keyed) = change {
                return keyed.clone();
            }
        }
        Keyed::built_in(cipher::DEFAULT)
    }

    pub fn include(&self, name: FindingName) -> bool {
        self.only.is_empty() || self.only.contains(&name)
    }
}

pub struct VolumeFix {
    /// The place of its volume in the survey.
    pub volume: usize,
    /// The findings that it settles.
    pub findings: Vec<FindingName>,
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

pub fn audit(evidence: &Evidence, wishes: &Wishes) -> Audit {
    let (choices, findings) = drivers::judge(&evidence.drivers);
    let mut audit = Audit {
        findings,
        choices,
        ..Audit::default()
    };
    let survey = &evidence.survey;
    let exposed = exposure::exposed_volumes(survey);
    for place in 0..survey.volumes.len() {
        audit.add_volume(place, evidence, &exposed, wishes);
    }

    for (subject, kind) in &survey.unencrypted {
        let severity = match kind {
            Unencrypted::Member | Unencrypted::Path | Unencrypted::Dataset => Severity::Critical,
            Unencrypted::Swap | Unencrypted::Mount => Severity::Warning,
        };
        audit
            .findings
            .push(Finding::new(subject, severity, Fault::Unencrypted(*kind)));
    }
    audit
        .findings
        .extend(messages::findings(survey, &audit.findings));
    let mut unjudged = Vec::from_iter(survey.crypttab_error.clone().map(Unjudged::Crypttab));
    if survey.unread.count > 0 {
        unjudged.push(Unjudged::Lines(survey.unread.clone()));
    }
    if !unjudged.is_empty() {
        let fault = Fault::NotJudged(unjudged);
        audit
            .findings
            .push(Finding::new("", Severity::Suggestion, fault));
    }

    for finding in &mut audit.findings {
        finding.is_accepted = wishes.accept(finding);
    }
    audit.findings.sort_by_key(|finding| finding.severity);
    audit
}

/// Repeating a command after an interruption must not rewrite the disk a second time.
fn is_made_already(volume: &Volume, change: &Change) -> bool {
    matches!(change, Change::Cipher(keyed) if volume.has_cipher(keyed))
        || (*change == Change::SectorSize
            && volume.sector_size() == Some(crate::suits::LARGE_SECTOR))
}

impl Audit {
    fn add_volume(
        &mut self,
        place: usize,
        evidence: &Evidence,
        exposed: &HashSet<&str>,
        wishes: &Wishes,
    ) {
        let volume = &evidence.survey.volumes[place];
        let mut review = Review {
            volume,
            has_aes: evidence.has_aes,
            tools: &evidence.tools,
            new_cipher: wishes.cipher(),
            exposed,
            findings: Vec::new(),
        };
        rules::RULES.iter().for_each(|rule| rule(&mut review));

        let mut requests: Vec<Proposal> = wishes
            .requested
            .iter()
            .filter(|change| !is_made_already(volume, change))
            .map(|change| review.proposal(change.clone()))
            .collect();
        let mut proposals: Vec<(FindingName, &mut Proposal)> = requests
            .iter_mut()
            .map(|one| (FindingName::Requested, one))
            .collect();
        for finding in review
            .findings
            .iter_mut()
            .filter(|finding| !wishes.accept(finding))
        {
            if let Remedy::Change(own) = &mut finding.remedy {
                proposals.extend(own.iter_mut().map(|one| (finding.fault.name(), one)));
            }
        }
        proposals.retain(|(name, _)| wishes.include(*name));

        let wanted: Vec<Change> = proposals
            .iter()
            .map(|(_, one)| one.change.clone())
            .collect();
        let plan = plan::plan(volume, &wanted, &evidence.tools);
        let first = self.fixes.len();
        for (_, proposal) in &mut proposals {
            proposal.outcome = plan
                .outcome(&proposal.change)
                .map(|outcome| outcome.clone().map(|at| first + at));
        }
        for fix in plan.fixes {
            let served = proposals
                .iter()
                .filter(|(_, one)| fix.changes.contains(&one.change));
            self.fixes.push(VolumeFix {
                volume: place,
                findings: served.map(|(name, _)| *name).unique().collect(),
                fix,
            });
        }
        for request in requests {
            self.requests.push((volume.name.clone(), request));
        }
        self.findings.extend(review.findings);
    }
}

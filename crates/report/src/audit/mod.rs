//! The page of an audit: each volume in brief, the problems, and the one command that fixes them.

mod evidence;
mod findings;
pub mod fixes;
mod metrics;
mod notes;
mod reasons;
mod remarks;
mod remedies;
mod summary;
mod unlocking;
mod unread;
mod volumes;

pub use metrics::metrics;
pub use reasons::reason;

use super::page::Page;
use super::render::document::Block;
use super::render::sheet::{Sheet, cells};
use indexmap::IndexSet;
use std::time::SystemTime;
use system::text::{capitalised, command_line, count};
use volume::audit::{Audit, Evidence, Fault, Finding, Severity};

const COLUMNS: &[&str] = &[
    "volume", "severity", "finding", "reason", "remedy", "command", "accepted",
];

/// What the audit was asked, which the command for its fixes repeats.
pub struct Asked {
    /// `None` for a paste.
    pub targets: Option<Vec<String>>,
    /// The options that `fix` takes too.
    pub options: Vec<String>,
    pub is_verbose: bool,
}

pub(crate) fn headline(fault: &Fault) -> String {
    findings::of(fault).headline
}

/// A finding that `fix` does not settle, with what to do instead.
pub fn unfixed(finding: &Finding, names_subject: bool) -> String {
    format!(
        "{} {}",
        problem(finding, names_subject),
        remedies::advise(finding)
    )
}

fn problem(finding: &Finding, names_subject: bool) -> String {
    let wording = findings::of(&finding.fault);
    let mut parts = Vec::new();
    if finding.severity == Severity::Critical {
        parts.push("Critical:".into());
    }
    if names_subject && !finding.subject.is_empty() {
        parts.push(format!("{}:", finding.subject));
    }
    parts.push(wording.headline);
    if matches!(
        finding.fault,
        Fault::NotJudged(_)
            | Fault::NextBoot(_)
            | Fault::KeyboardLayout(_)
            | Fault::KeyFile(_)
            | Fault::TokenUnused(..)
            | Fault::OptionIgnored(_)
            | Fault::IntegrityError { .. }
            | Fault::UnlockMemory(_)
    ) {
        parts.push(wording.reason);
    }
    parts.join(" ")
}

/// The changes that the user asked for and that are withheld, each with the reason.
pub fn withheld_requests(audit: &Audit) -> Vec<String> {
    let withheld = audit
        .requests
        .iter()
        .filter(|(_, request)| matches!(request.outcome, Some(Err(_))));
    withheld
        .map(|(volume, request)| format!("{volume}: {}", remedies::proposal(request)))
        .collect()
}

fn problems(evidence: &Evidence, audit: &Audit, asked: &Asked) -> Vec<Block> {
    let volumes = &evidence.survey.volumes;
    let problems: Vec<&Finding> = audit
        .findings
        .iter()
        .filter(|finding| finding.counts())
        .collect();
    if problems.is_empty() {
        let verdict = if audit.findings.is_empty() {
            "No findings."
        } else {
            "No problems."
        };
        let was_judged = !volumes.is_empty() || !audit.choices.is_empty();
        return Vec::from_iter(Some(Block::Text(verdict.into())).filter(|_| was_judged));
    }

    let item = |finding: &&Finding| {
        let is_obvious = matches!(&volumes[..], [only] if only.name == finding.subject);
        let text = if asked.targets.is_none() {
            format!(
                "{} {}",
                problem(finding, !is_obvious),
                remedies::for_a_paste(finding)
            )
        } else if finding.fixes().next().is_some() {
            problem(finding, !is_obvious)
        } else {
            unfixed(finding, !is_obvious)
        };
        (text, None)
    };
    let order = if problems.len() > 1 {
        ", most important first"
    } else {
        ""
    };
    vec![
        Block::Heading(format!("{}{order}:", count(problems.len(), "problem"))),
        Block::Numbered(problems.iter().map(item).collect()),
    ]
}

fn accepted(audit: &Audit) -> Option<Block> {
    let findings = audit.findings.iter().filter(|finding| finding.is_accepted);
    let names: IndexSet<String> = findings.map(title).collect();
    (!names.is_empty())
        .then(|| Block::Text(format!("Accepted: {}.", system::text::list(names, "and"))))
}

fn title(finding: &Finding) -> String {
    if finding.subject.is_empty() {
        finding.fault.name().to_string()
    } else {
        format!("{} on {}", finding.fault.name(), finding.subject)
    }
}

fn next_step(audit: &Audit, asked: &Asked) -> Vec<Block> {
    let Some(targets) = &asked.targets else {
        let mut proposals = audit
            .findings
            .iter()
            .flat_map(Finding::proposals)
            .chain(audit.requests.iter().map(|(_, one)| one));
        if !proposals.any(|one| one.format.is_none_or(|format| format.is_luks())) {
            return Vec::new();
        }
        return vec![Block::Text(
            "On that machine, `sudo cryptmark fix` checks which changes are safe, and makes them."
                .into(),
        )];
    };
    if audit.fixes.is_empty() {
        return Vec::new();
    }

    let mut words = vec!["sudo".into(), "cryptmark".into(), "fix".into()];
    words.extend(targets.iter().chain(&asked.options).cloned());
    if audit
        .findings
        .iter()
        .any(|finding| finding.is_accepted && !finding.proposals().is_empty())
    {
        let wanted: IndexSet<_> = audit.fixes.iter().flat_map(|one| &one.findings).collect();
        words.extend(
            wanted
                .iter()
                .flat_map(|name| ["--only".into(), name.to_string()]),
        );
    }
    if audit
        .fixes
        .iter()
        .any(|one| one.fix.operation.needs_backup())
    {
        words.extend(["--backup".into(), "FOLDER_ON_ANOTHER_DISK".into()]);
    }
    let problems = audit.findings.iter().filter(|finding| finding.counts());
    let fixed: Vec<usize> = (1..)
        .zip(problems.clone())
        .filter(|(_, one)| one.fixes().next().is_some())
        .map(|(number, _)| number)
        .collect();
    let lead = match fixed.len() {
        0 => "To make the change:".into(),
        1 if problems.clone().count() == 1 => "To fix it:".into(),
        all if all == problems.count() => "To fix them:".into(),
        _ => format!("To fix {}:", system::text::list(fixed, "and")),
    };
    vec![Block::Text(lead), Block::Command(command_line(&words))]
}

fn details(evidence: &Evidence, audit: &Audit, notes: &[String]) -> Vec<Block> {
    let mut blocks = volumes::blocks(&evidence.survey.volumes, &evidence.tools.rates);
    blocks.extend(notes.iter().cloned().map(Block::Text));
    for finding in &audit.findings {
        blocks.push(Block::Heading(format!(
            "{}: {}",
            finding.severity,
            title(finding)
        )));
        blocks.push(Block::Text(format!(
            "{} {}",
            findings::of(&finding.fault).reason,
            remedies::advise(finding)
        )));
    }
    for (one, number) in audit.fixes.iter().zip(1..) {
        blocks.push(Block::Heading(format!(
            "Fix {number}: {}",
            capitalised(&fixes::title(&one.fix))
        )));
        blocks.push(Block::List(
            [vec![fixes::overview(&one.fix)], fixes::cautions(&one.fix)].concat(),
        ));
    }
    blocks
}

fn row(finding: &Finding, audit: &Audit, asked: &Asked) -> Vec<serde_json::Value> {
    // A script that runs these must not start a re-encryption by that alone.
    let fixes = finding.fixes().map(|place| &audit.fixes[place]);
    let mut fixes =
        fixes.filter(|one| !matches!(one.fix.operation, volume::plan::Operation::Reencrypt(_)));
    let command = fixes
        .next()
        .and_then(|one| fixes::command(one, &asked.options));
    cells![
        finding.subject,
        finding.severity,
        finding.fault.name(),
        findings::of(&finding.fault).reason,
        remedies::advise(finding),
        command,
        finding.is_accepted
    ]
}

pub fn page(evidence: &Evidence, audit: &Audit, asked: &Asked, time: SystemTime) -> Page {
    let volumes = &evidence.survey.volumes;
    let mut notes = notes::all(evidence, audit);
    let mut blocks = summary::blocks(evidence);
    if volumes.is_empty() && !asked.is_verbose {
        blocks.extend(notes.iter().cloned().map(Block::Text));
    }
    blocks.extend(problems(evidence, audit, asked));
    blocks.extend(accepted(audit));
    if asked.is_verbose {
        blocks.extend(details(evidence, audit, &notes));
    }
    blocks.extend(withheld_requests(audit).into_iter().map(Block::Text));
    blocks.extend(next_step(audit, asked));

    for volume in volumes {
        notes.extend(remarks::all(volume, &evidence.tools.rates));
    }
    notes.extend(withheld_requests(audit));
    let sheet = Sheet::new(
        COLUMNS,
        audit
            .findings
            .iter()
            .map(|finding| row(finding, audit, asked)),
    )
    .with(
        "volumes",
        volumes::sheet(volumes, &evidence.tools.rates).objects(),
    )
    .with(
        "filesystems",
        summary::filesystems(&evidence.survey.filesystems).objects(),
    )
    .with("notes", notes)
    .with(
        "fixes",
        audit
            .fixes
            .iter()
            .map(|one| fixes::json(one, &asked.options))
            .collect::<Vec<_>>(),
    )
    .with("time", humantime::format_rfc3339_seconds(time).to_string());
    Page {
        is_narrow: !asked.is_verbose,
        title: "cryptmark audit".into(),
        blocks,
        sheet,
    }
}

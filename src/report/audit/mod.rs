//! The page of an audit: a short list of findings, then the volumes, the details and the fixes.

mod findings;
pub mod fixes;
mod headlines;
mod notes;
mod remedies;
mod volumes;

pub use headlines::headline;
pub use remedies::reason;

use super::page::Page;
use super::render::document::Block;
use super::render::sheet::{Sheet, cells};
use crate::analysis::audit::{Audit, Evidence, Finding};
use crate::text::count;
use std::time::SystemTime;

const COLUMNS: &[&str] = &[
    "volume", "severity", "finding", "reason", "remedy", "command",
];

fn summary(audit: &Audit, has_several_volumes: bool) -> Vec<Block> {
    let line = |finding: &Finding| {
        let place = match has_several_volumes && !finding.subject.is_empty() {
            true => format!("{}: ", finding.subject),
            false => String::new(),
        };
        let fix = remedies::fix_numbers(finding).map(|fixes| format!(", {fixes}"));
        format!(
            "{place}{} ({}{})",
            headline(&finding.fault),
            finding.severity,
            fix.unwrap_or_default()
        )
    };
    let order = if audit.findings.len() > 1 {
        ", most important first"
    } else {
        ""
    };
    vec![
        Block::Heading(format!("{}{order}", count(audit.findings.len(), "finding"))),
        Block::Numbered(
            audit
                .findings
                .iter()
                .map(|finding| (line(finding), None))
                .collect(),
        ),
    ]
}

pub fn page(evidence: &Evidence, audit: &Audit, time: SystemTime) -> Page {
    let volumes = &evidence.survey.volumes;
    let mut blocks = Vec::new();
    if !audit.findings.is_empty() {
        let is_about_another =
            |finding: &Finding| volumes.iter().any(|volume| volume.name != finding.subject);
        blocks.extend(summary(audit, audit.findings.iter().any(is_about_another)));
    } else if !volumes.is_empty() || !audit.choices.is_empty() {
        blocks.push(Block::Heading("No findings.".into()));
    }

    let notes = notes::all(evidence, audit);
    blocks.extend(volumes::blocks(volumes, &evidence.tools.rates));
    blocks.extend(notes.iter().cloned().map(Block::Text));

    let mut rows = Vec::new();
    for finding in &audit.findings {
        let (name, subject) = (finding.fault.name(), &finding.subject);
        let (reason, remedy) = (findings::explain(&finding.fault), remedies::advise(finding));
        let place = if subject.is_empty() {
            String::new()
        } else {
            format!(" on {subject}")
        };
        blocks.push(Block::Heading(format!(
            "{}: {name}{place}",
            finding.severity
        )));
        blocks.push(Block::Text(format!("{reason} {remedy}")));

        let reading = remedies::reading_command(finding);
        blocks.extend(reading.clone().map(Block::Command));
        let changing = finding
            .fixes()
            .next()
            .and_then(|place| fixes::safe_alone(audit, place));
        rows.push(cells![
            subject,
            finding.severity,
            name,
            reason,
            remedy,
            reading.or(changing)
        ]);
    }
    blocks.extend(fixes::blocks(&audit.fixes, &evidence.tools));

    let sheet = Sheet::new(COLUMNS, rows)
        .with(
            "volumes",
            volumes::sheet(volumes, &evidence.tools.rates).objects(),
        )
        .with("notes", notes)
        .with("fixes", fixes::json(&audit.fixes))
        .with("time", humantime::format_rfc3339_seconds(time).to_string());
    Page {
        is_narrow: false,
        title: "cryptmark audit".into(),
        blocks,
        sheet,
    }
}

//! An audit in Prometheus's text format.

use super::{unlocking, volumes};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::time::{SystemTime, UNIX_EPOCH};
use system::text::printable;
use volume::audit::{Audit, Evidence, Severity};

type Labels = Vec<(&'static str, String)>;

/// Samples with the same labels are added up, since a series may appear only once.
fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, u64)>) -> String {
    let mut series: IndexMap<String, u64> = IndexMap::new();
    for (labels, value) in samples {
        let pairs: Vec<String> = labels
            .iter()
            .map(|(name, value)| format!("{name}=\"{}\"", escaped(value)))
            .collect();
        let labels = if pairs.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", pairs.join(","))
        };
        *series.entry(labels).or_default() += value;
    }
    let name = format!("cryptmark_audit_{name}");
    let lines: String = series
        .iter()
        .map(|(labels, value)| format!("{name}{labels} {value}\n"))
        .collect();
    format!("# HELP {name} {help}\n# TYPE {name} gauge\n{lines}")
}

fn escaped(value: &str) -> String {
    printable(value)
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n")
}

pub fn metrics(evidence: &Evidence, audit: &Audit, time: SystemTime) -> String {
    let problems = Severity::ALL.iter().map(|severity| {
        let found = audit
            .findings
            .iter()
            .filter(|finding| finding.counts() && finding.severity == *severity);
        (
            vec![("severity", severity.to_string())],
            found.count() as u64,
        )
    });
    let findings = audit.findings.iter().map(|finding| {
        let labels = vec![
            ("volume", finding.subject.clone()),
            ("finding", finding.fault.name().to_string()),
            ("severity", finding.severity.to_string()),
            ("accepted", finding.is_accepted.to_string()),
        ];
        (labels, 1)
    });
    let volumes = evidence.survey.volumes.iter().map(|volume| {
        let methods = unlocking::json(volume);
        let methods: IndexSet<&str> = methods
            .iter()
            .filter_map(|one| one["method"].as_str())
            .collect();
        let labels = vec![
            ("volume", volume.name.clone()),
            ("format", volumes::format(volume).unwrap_or_default().into()),
            ("cipher", volumes::cipher(volume).unwrap_or_default()),
            ("unlocked_by", methods.into_iter().join(",")),
        ];
        (labels, 1)
    });
    let filesystems = evidence.survey.filesystems.iter().map(|filesystem| {
        let labels = vec![
            ("mountpoint", filesystem.name()),
            ("fstype", filesystem.kind.clone()),
        ];
        (labels, u64::from(filesystem.storage.plain.is_empty()))
    });
    let seconds = time
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();

    [
        gauge(
            "problems",
            "Problems that have not been accepted.",
            problems,
        ),
        gauge(
            "findings",
            "Findings of each kind on each volume.",
            findings,
        ),
        gauge("volume_info", "Each encrypted volume.", volumes),
        gauge(
            "filesystem_protected",
            "1 if nothing of this filesystem or swap area reaches a disk unencrypted.",
            filesystems,
        ),
        gauge(
            "timestamp_seconds",
            "When the audit was made.",
            [(Vec::new(), seconds)],
        ),
    ]
    .concat()
}

//! Where a published page's figures come from.

use super::render::document::{Block, Table};
use indexmap::IndexSet;
use itertools::Itertools;
use results::case::{Fidelity, Source};
use results::record::Header;
use results::settings::Strategy;
use system::facts::Host;
use system::text::{count, list};

pub fn machine(host: &Host) -> String {
    let facts = [
        host.cpu.clone(),
        host.cores.map(|cores| count(cores as usize, "core")),
        host.emulated.then(|| "emulated".into()),
        host.on_battery.then(|| "on battery".into()),
        host.kernel
            .as_ref()
            .map(|kernel| format!("{} {kernel}", host.os.as_deref().unwrap_or("kernel"))),
    ];
    facts.into_iter().flatten().join(", ")
}

/// What was measured, and on what.
pub fn title(header: &Header) -> String {
    let disk = header.disk.as_ref().and_then(|disk| {
        disk.model
            .as_ref()
            .or(disk.name.as_ref())
            .or(disk.filesystem.as_ref())
    });
    let mut title = if header.cases.is_empty() {
        "Key derivation speed".into()
    } else if header.cases.iter().all(|case| case.setup.in_memory()) {
        "Cipher speed in memory".into()
    } else {
        let what = if header.volume.is_some() {
            "Speed of an encrypted volume"
        } else {
            "Disk encryption speed"
        };
        disk.map_or(what.into(), |disk| format!("{what} on {disk}"))
    };

    if let Some(cpu) = &header.host.cpu {
        title += &format!(", {cpu}");
    }
    match &header.label {
        Some(label) => format!("{label}: {title}"),
        None => title,
    }
}

/// The label, machine, disk and engine in one line.
pub fn line(header: &Header) -> String {
    let engines: IndexSet<Source> = header.cases.iter().map(|case| case.setup.source).collect();
    let engine = |engine: &Source| match engine.fidelity() {
        Some(Fidelity::Estimate) => format!("{engine} (an estimate)"),
        _ => engine.to_string(),
    };
    let how = if header.identity.is_some() {
        "engine:"
    } else {
        "imported from"
    };

    let parts = [
        header.label.clone(),
        Some(machine(&header.host)),
        header.disk.as_ref().map(ToString::to_string),
        (!engines.is_empty()).then(|| format!("{how} {}", list(engines.iter().map(engine), "and"))),
    ];
    parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .join("; ")
}

fn run(header: &Header) -> [(&'static str, Option<String>); 3] {
    let stated = |fact: &Option<String>| Some(fact.clone().unwrap_or_else(|| "not stated".into()));
    [
        ("Started", stated(&header.started)),
        ("Tool", Some(header.tool.clone())),
        ("Command", stated(&header.command)),
    ]
}

/// A few lines on each of several results.
pub fn in_brief<'a>(headers: impl IntoIterator<Item = &'a Header>) -> Vec<Block> {
    let one = |header: &Header| {
        Block::Table(Table::facts(
            [("Result", Some(line(header)))]
                .into_iter()
                .chain(run(header)),
        ))
    };
    [Block::Heading("Where the figures come from".into())]
        .into_iter()
        .chain(headers.into_iter().map(one))
        .collect()
}

pub fn in_full(header: &Header) -> Vec<Block> {
    let host = &header.host;
    let settings = &header.settings;
    let samples =
        settings
            .rounds
            .zip(settings.time)
            .map(|(rounds, time)| match settings.strategy {
                _ if header.series.is_some() => format!("{time} each, in turns with another side"),
                Strategy::Paired { .. } => "encrypted and unencrypted, taken in turns".into(),
                Strategy::Fixed | Strategy::Search(_) | Strategy::Live(_) | Strategy::Sustained => {
                    format!("{} of {time}", count(rounds as usize, "round"))
                }
            });
    let facts = [
        ("CPU", host.cpu.clone()),
        ("Cores", host.cores.map(|cores| cores.to_string())),
        (
            "Instructions",
            host.features.as_ref().map(|features| features.join(" ")),
        ),
        ("Memory", host.memory.map(|memory| memory.to_string())),
        ("Kernel", host.kernel.clone()),
        ("Mitigations", host.mitigations.clone()),
        ("Microcode", host.microcode.clone()),
        ("Governor", host.governor.clone()),
        ("Hypervisor", host.hypervisor.clone()),
        ("Storage", header.disk.as_ref().map(ToString::to_string)),
        ("Space used", settings.size.map(|size| size.to_string())),
        ("Samples", samples),
    ];

    let method = match header.identity {
        Some(_) => {
            "Each cipher was checked against known plaintext before it was timed. Cases ran in shuffled rounds; a speed is the median of \
             its samples, with a 95% interval for this run's median, and a factor, which is a speed over the unencrypted baseline's, sets samples of the same round against each other. \
             Writes are timed until they are flushed."
        }
        None => {
            "These figures were read from another tool's output. Nothing shows that they belong to their labels, or how much they vary."
        }
    };
    vec![
        Block::Heading("Host and method".into()),
        Block::Table(Table::facts(facts.into_iter().chain(run(header)))),
        Block::Text(method.into()),
    ]
}

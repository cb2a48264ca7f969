//! The page of an audit.

use super::Page;
use super::document::{Block, Cell, Kind, Table};
use super::sheet::{Sheet, cells};
use crate::analysis::audit::Finding;
use crate::import::volumes::Volume;

const VOLUME: &[&str] = &["volume", "format", "cipher", "key_bits", "sector_size", "offset", "size", "driver", "kdf"];

fn kdfs(volume: &Volume) -> Option<String> {
    let slots = volume.keyslots.iter().map(|slot| match slot.memory {
        Some(memory) => format!("{} {} KiB", slot.function, memory.0 >> 10),
        None => slot.function.clone(),
    });
    Some(slots.collect::<Vec<_>>().join(", ")).filter(|slots| !slots.is_empty())
}

/// `remarks` say what else was seen, and what could not be.
pub fn page(volumes: &[Volume], findings: &[Finding], remarks: Vec<String>) -> Page {
    let spec = |volume: &Volume| volume.cipher.as_ref().map(ToString::to_string);
    let line = |one: &Volume| {
        vec![
            Cell::new(&one.name),
            Cell::maybe(one.format),
            Cell::maybe(spec(one)),
            Cell::maybe(one.key_bits),
            Cell::maybe(one.sector_size),
            Cell::maybe(one.driver.as_ref()),
            Cell::maybe(kdfs(one)),
        ]
    };
    let (word, number, prose) = (Kind::Word, Kind::Number, Kind::Prose);
    let columns = [
        ("volume", prose),
        ("format", word),
        ("cipher", word),
        ("key", number),
        ("sector", number),
        ("driver", prose),
        ("key slots", prose),
    ];
    let mut blocks: Vec<Block> = (!volumes.is_empty())
        .then(|| Block::Table(Table::new(&columns, volumes.iter().map(line).collect())))
        .into_iter()
        .collect();
    blocks.extend(remarks.iter().cloned().map(Block::Text));
    for finding in findings {
        let volume = if finding.volume.is_empty() { String::new() } else { format!(" on {}", finding.volume) };
        blocks.push(Block::Heading(format!("{}: {}{volume}", finding.severity, finding.code)));
        blocks.push(Block::Text(format!("{} {}", finding.reason, finding.remedy)));
        blocks.extend(finding.command.clone().map(Block::Command));
    }
    blocks.extend(findings.is_empty().then(|| Block::Text("No findings.".into())));

    let seen = volumes.iter().map(|one| {
        cells![
            one.name,
            one.format,
            spec(one),
            one.key_bits,
            one.sector_size,
            one.offset,
            one.size,
            one.driver,
            kdfs(one)
        ]
    });
    let rows =
        findings.iter().map(|one| cells![one.volume, one.severity, one.code, one.reason, one.remedy, one.command]);
    let sheet = Sheet::new(&["volume", "severity", "finding", "reason", "remedy", "command"], rows);
    Page {
        title: "cryptmark audit".into(),
        blocks,
        sheet: sheet.with("volumes", Sheet::new(VOLUME, seen).objects()).with("notes", remarks),
    }
}

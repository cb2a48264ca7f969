//! Reads LUKS2's JSON, from a header or from `luksDump --dump-json-metadata`.

use super::builder::{Builder, SegmentFields, SlotFields};
use crate::encryption::{IntegrityTag, SegmentCipher, SegmentEncryption};
use crate::{HeaderTrouble, MOST, Priority, Volume};
use lazy_regex::regex;
use serde_json::{Deserializer, Value};
use std::collections::HashSet;
use system::units::Bytes;

/// Twice the largest metadata area, to allow for indentation.
const LONGEST: usize = 8 << 20;

/// Every header's JSON in a paste.
pub fn find(text: &str) -> Vec<Volume> {
    let start = regex!(r#"\{\s*"(?:keyslots|tokens|segments|digests|config)"\s*:\s*\{"#);
    let mut volumes = Vec::new();
    let mut at = 0;

    while let Some(found) = start.find_at(text, at).filter(|_| volumes.len() <= MOST) {
        let rest = &text.as_bytes()[found.start()..];
        let mut values = Deserializer::from_slice(&rest[..rest.len().min(LONGEST)]).into_iter();
        let Some(Ok(json)) = values.next() else {
            if text[found.start()..].contains(r#""keyslots""#) {
                let mut broken = Builder::default().finish(false);
                broken.header.trouble = Some(HeaderTrouble::BrokenJson);
                volumes.push(broken);
            }
            break;
        };

        volumes.extend(read(&json));
        at = found.start() + values.byte_offset();
    }
    volumes
}

pub fn read(json: &Value) -> Option<Volume> {
    let mut builder = Builder::default();
    let config = &json["config"];
    if config.is_object() {
        builder.flags(words(&config["flags"]));
    }
    builder.requirements(words(&config["requirements"]["mandatory"]));
    builder.header.keyslot_area = number(&config["keyslots_size"]).map(Bytes);

    let segments = items(&json["segments"]);
    for (_, fields) in &segments {
        builder.segment(segment(fields));
    }

    let bound = bound_slots(json, &segments);
    for (id, fields) in members(&json["keyslots"]) {
        let unbound = json["digests"].is_object() && !bound.contains(&id);
        builder.keyslot(keyslot(id, unbound, fields));
    }
    for (id, token) in items(&json["tokens"]) {
        builder.token(
            id,
            token["type"].as_str().unwrap_or_default(),
            super::tokens::of_json(token),
            ids(&token["keyslots"]),
        );
    }

    for (_, digest) in items(&json["digests"]) {
        builder.digest(digest["hash"].as_str(), number(&digest["iterations"]));
        builder
            .header
            .key_ids
            .extend(digest["salt"].as_str().map(String::from));
    }

    let sections = ["keyslots", "tokens", "segments", "digests", "config"];
    let is_whole = sections.iter().all(|name| json[name].is_object());
    (!builder.is_empty()).then(|| builder.finish(is_whole))
}

/// The slots whose key a digest ties to a segment that holds data.
fn bound_slots(json: &Value, segments: &[(u32, &Value)]) -> HashSet<u32> {
    let is_backup =
        |segment: &Value| words(&segment["flags"]).any(|flag| flag.starts_with("backup-"));
    let current = segments.iter().filter(|(_, segment)| !is_backup(segment));
    let current: HashSet<u32> = current.map(|(id, _)| *id).collect();

    items(&json["digests"])
        .into_iter()
        .filter(|(_, digest)| ids(&digest["segments"]).any(|id| current.contains(&id)))
        .flat_map(|(_, digest)| ids(&digest["keyslots"]))
        .collect()
}

fn segment(json: &Value) -> SegmentFields<'_> {
    let integrity = &json["integrity"];
    SegmentFields {
        kind: json["type"].as_str().unwrap_or_default(),
        offset: number(&json["offset"]).map(Bytes),
        length: number(&json["size"]).map(Bytes),
        encryption: SegmentEncryption {
            cipher: json["encryption"].as_str().and_then(SegmentCipher::parse),
            sector_size: number(&json["sector_size"]),
            integrity: integrity["type"]
                .as_str()
                .map(|name| IntegrityTag::of(name, bits(&integrity["key_size"]))),
            ..SegmentEncryption::default()
        },
        opal_key_bits: bits(&json["opal_key_size"]),
        flags: words(&json["flags"]).collect(),
    }
}

fn keyslot(id: u32, unbound: bool, json: &Value) -> SlotFields<'_> {
    SlotFields {
        number: Some(id),
        kind: json["type"].as_str().unwrap_or_default(),
        unbound,
        key_bits: bits(&json["key_size"]),
        cipher: json["area"]["encryption"].as_str(),
        kdf: json["kdf"]["type"].as_str(),
        iterations: number(&json["kdf"]["iterations"]),
        hash: json["kdf"]["hash"].as_str(),
        memory_kib: number(&json["kdf"]["memory"]),
        passes: number(&json["kdf"]["time"]),
        threads: number(&json["kdf"]["cpus"]),
        cipher_bits: bits(&json["area"]["key_size"]),
        priority: match number::<u32>(&json["priority"]) {
            Some(0) => Priority::Ignore,
            Some(2) => Priority::Prefer,
            _ => Priority::Normal,
        },
        salt: json["kdf"]["salt"].as_str(),
        mode: json["mode"].as_str(),
    }
}

/// An object's members with the numbers that name them, in the order in which they are written.
fn members(json: &Value) -> Vec<(u32, &Value)> {
    let members = json.as_object().into_iter().flatten();
    members
        .filter_map(|(id, item)| Some((id.parse().ok()?, item)))
        .collect()
}

/// The same, in the order of the numbers.
fn items(json: &Value) -> Vec<(u32, &Value)> {
    let mut items = members(json);
    items.sort_by_key(|(id, _)| *id);
    items
}

fn words(json: &Value) -> impl Iterator<Item = &str> {
    json.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

fn ids(json: &Value) -> impl Iterator<Item = u32> {
    words(json).filter_map(|id| id.parse().ok())
}

/// LUKS2 writes its 64-bit numbers as strings.
fn number<T: TryFrom<u64>>(json: &Value) -> Option<T> {
    let whole = json
        .as_f64()
        .filter(|number| number.fract() == 0.0 && *number >= 0.0);
    let number = json.as_u64().or(whole.map(|number| number as u64));
    let number = number.or_else(|| json.as_str()?.parse().ok())?;
    number.try_into().ok()
}

fn bits(bytes: &Value) -> Option<u32> {
    number::<u32>(bytes)?.checked_mul(8)
}

//! What an audit saw of each volume.

use crate::policy::NOTICEABLE_SECONDS;
use crate::render::document::{Block, Cell, Kind, Table};
use crate::render::sheet::{Sheet, cells};
use cipher::kdf::Rates;
use indexmap::IndexSet;
use system::text::list;
use system::units::about_seconds;
use volume::{Content, HeaderPlace, Keyslot, Priority, Protection, Volume, VolumeFlags, unlock};

const COLUMNS: &[&str] = &[
    "volume",
    "format",
    "cipher",
    "key_bits",
    "sector_size",
    "offset",
    "size",
    "driver",
    "kdf",
    "strength",
    "device",
    "mounts",
    "flags",
    "stored_flags",
    "keyslots",
    "unlocked_by",
    "integrity",
    "integrity_key_bits",
];

/// A table of all the volumes, and then the details of each.
pub fn blocks(volumes: &[Volume], rates: &Rates) -> Vec<Block> {
    let columns = [
        ("volume", Kind::Prose),
        ("format", Kind::Word),
        ("cipher", Kind::Word),
        ("key", Kind::Number),
        ("sector", Kind::Number),
        ("integrity", Kind::Word),
        ("driver", Kind::Prose),
    ];
    let row = |volume: &Volume| {
        vec![
            Cell::new(&volume.name),
            Cell::maybe(format(volume)),
            Cell::maybe(cipher(volume)),
            Cell::maybe(volume.key_bits()),
            Cell::maybe(volume.sector_size()),
            Cell::maybe(
                volume
                    .encryption()
                    .and_then(|one| one.integrity.as_ref()?.name.as_ref()),
            ),
            Cell::maybe(volume.driver.as_ref()),
        ]
    };

    let summary = Table::new(&columns, volumes.iter().map(row).collect());
    let mut blocks = Vec::from_iter(summary.has_header().then_some(Block::Table(summary)));
    for volume in volumes {
        let details = Table::facts(details(volume, rates));
        if details.columns.is_empty() {
            continue;
        }

        if volumes.len() > 1 {
            let name = if volume.name.is_empty() {
                "(no name)"
            } else {
                &volume.name
            };
            blocks.push(Block::Heading(name.into()));
        }
        blocks.push(Block::Table(details));
    }
    blocks
}

pub fn sheet(volumes: &[Volume], rates: &Rates) -> Sheet {
    let row = |volume: &Volume| {
        let slots = by_number(volume);
        let kdfs = joined(slots.iter().map(|slot| kdf(&slot.protection)));
        let keyslot = |slot: &Keyslot| {
            let tokens: Vec<&str> = volume
                .header
                .tokens_of(slot)
                .map(|one| one.kind.as_str())
                .collect();
            let (memory, passes, threads, iterations) = match slot.protection {
                Protection::Argon2 {
                    memory,
                    passes,
                    threads,
                    ..
                } => (memory, passes, threads, None),
                Protection::Pbkdf2 { iterations, .. } => (None, None, None, iterations),
                Protection::TrueCrypt | Protection::BitLocker(_) | Protection::Unknown => {
                    Default::default()
                }
            };
            let seconds = unlock::slot_seconds(volume, slot, rates)
                .filter(|_| rates.is_measured && volume.is_luks());
            serde_json::json!({
                "slot": slot.number, "kdf": kdf(&slot.protection), "key_bits": slot.key_bits,
                "unbound": slot.unbound, "tokens": tokens, "priority": slot.priority,
                "passes": passes, "memory": memory, "threads": threads, "iterations": iterations,
                "unlock_seconds": seconds.map(|seconds| ((seconds + rates.overhead) * 1000.0).round() / 1000.0),
            })
        };
        let mounts = volume.mapping.as_ref().map(|mapping| {
            let mounts = mapping.above.mounts.iter();
            mounts
                .map(|(point, _)| point.display().to_string())
                .collect::<Vec<_>>()
        });
        let integrity = volume.encryption().and_then(|one| one.integrity.as_ref());

        cells![
            volume.name,
            format(volume),
            cipher(volume),
            volume.key_bits(),
            volume.sector_size(),
            volume.offset(),
            volume.size,
            volume.driver,
            kdfs,
            volume.encryption().and_then(|one| one.strength()),
            volume.backing.path,
            mounts,
            volume.flags.as_ref().map(VolumeFlags::words),
            volume.header.flags.as_ref().map(VolumeFlags::words),
            slots.into_iter().map(keyslot).collect::<Vec<_>>(),
            super::unlocking::json(volume),
            integrity.and_then(|tag| tag.name.as_ref()),
            integrity.map(|tag| tag.key_bits).filter(|bits| *bits > 0),
        ]
    };
    Sheet::new(COLUMNS, volumes.iter().map(row))
}

fn details(volume: &Volume, rates: &Rates) -> Vec<(String, Option<String>)> {
    let above = volume.mapping.as_ref().map(|mapping| &mapping.above);
    let mounted = above.map(|above| {
        let mounts = above
            .mounts
            .iter()
            .map(|(point, kind)| format!("{} ({kind})", point.display()));
        joined(mounts).unwrap_or("nothing".into())
    });
    let place = match volume.header.place {
        Some(HeaderPlace::Detached) => Some("detached from the data".into()),
        Some(HeaderPlace::Copy) => Some("a copy, with no data after it".into()),
        _ => None,
    };
    let flags = |flags: Option<&VolumeFlags>| joined(flags?.words());

    let facts = [
        ("strength", strength(volume)),
        ("hardware", hardware(volume)),
        ("size", volume.size.map(|size| size.to_string())),
        ("header", place),
        ("sits on", sits_on(volume)),
        (
            "holds",
            above.and_then(|above| joined(above.devices.iter().cloned())),
        ),
        ("mounted", mounted),
        ("listed in", listed_in(volume)),
        (
            "flags",
            volume
                .flags
                .as_ref()
                .map(|one| flags(Some(one)).unwrap_or("none".into())),
        ),
        ("stored flags", flags(volume.header.flags.as_ref())),
        (
            "crypttab flags",
            flags(volume.crypttab.as_ref().map(|entry| &entry.flags)),
        ),
    ];
    let facts = facts.map(|(name, value)| (name.to_string(), value));

    let slots = by_number(volume).into_iter().map(|slot| {
        let name = slot
            .number
            .map_or("slot".into(), |number| format!("slot {number}"));
        (name, Some(keyslot(volume, slot, rates)))
    });
    let idle = volume
        .header
        .tokens
        .iter()
        .filter(|token| token.slots.is_empty());
    let idle = idle.map(|token| {
        (
            format!("token {}", token.number),
            Some(format!("{}, opens no slot", token.kind)),
        )
    });
    facts.into_iter().chain(slots).chain(idle).collect()
}

fn joined(words: impl IntoIterator<Item = String>) -> Option<String> {
    let words: Vec<String> = words.into_iter().collect();
    (!words.is_empty()).then(|| words.join(", "))
}

pub fn format(volume: &Volume) -> Option<&'static str> {
    let says_luks = volume
        .crypttab
        .as_ref()
        .is_some_and(|entry| entry.says_luks);
    volume
        .format
        .map(|format| format.word())
        .or(says_luks.then_some("LUKS"))
}

pub fn cipher(volume: &Volume) -> Option<String> {
    Some(volume.encryption()?.cipher.as_ref()?.to_string())
}

fn strength(volume: &Volume) -> Option<String> {
    let encryption = volume.encryption()?;
    let layers = encryption.cipher.as_ref()?.layers().len();

    let mut parts = vec![match encryption.strength() {
        _ if encryption.has_wrapped_key() => {
            "that of the AES key inside a wrapped key (s390 protected key)".into()
        }
        Some(bits) if layers > 1 => format!("{bits} bits in each of a cascade of {layers} ciphers"),
        Some(bits) => format!("{bits} bits"),
        None => "not known".into(),
    }];
    parts.extend(
        encryption
            .integrity
            .as_ref()
            .map(|_| "authenticated".into()),
    );
    parts.extend(
        encryption
            .rating()
            .map(|rating| format!("cipher rated {}", rating.security)),
    );
    if volume
        .current_segments()
        .any(|one| one.content == Content::Plaintext)
    {
        parts.push("but only where it is encrypted".into());
    }
    joined(parts)
}

fn hardware(volume: &Volume) -> Option<String> {
    let key = volume
        .opal()?
        .key_bits
        .map(|bits| format!(" with a {bits}-bit key"));
    let software = if volume.encryption().is_some() {
        "under dm-crypt"
    } else {
        "and no software cipher"
    };
    Some(format!("OPAL{}, {software}", key.unwrap_or_default()))
}

fn sits_on(volume: &Volume) -> Option<String> {
    let path = volume.backing.path.as_ref()?;
    match &volume.backing.below[..] {
        [] => (*path != volume.name).then(|| path.clone()),
        below => Some(format!("{path}, over {}", list(below, "and"))),
    }
}

fn kdf(protection: &Protection) -> String {
    let (name, memory) = match protection {
        Protection::Pbkdf2 { .. } | Protection::TrueCrypt => ("pbkdf2", &None),
        Protection::Argon2 {
            variant, memory, ..
        } => (variant.word(), memory),
        Protection::BitLocker(protector) => (protector.word(), &None),
        Protection::Unknown => ("unknown", &None),
    };
    memory.map_or(name.into(), |memory| {
        format!("{name} {} KiB", memory.0 >> 10)
    })
}

fn by_number(volume: &Volume) -> Vec<&Keyslot> {
    let mut slots: Vec<&Keyslot> = volume.header.keyslots.iter().collect();
    slots.sort_by_key(|slot| slot.number);
    slots
}

fn listed_in(volume: &Volume) -> Option<String> {
    let entries = volume
        .boot_entries()
        .filter(|entry| !entry.device.is_empty());
    joined(
        entries
            .map(|entry| entry.source.to_string())
            .collect::<IndexSet<String>>(),
    )
}

fn keyslot(volume: &Volume, slot: &Keyslot, rates: &Rates) -> String {
    let mut parts = vec![kdf(&slot.protection)];
    match slot.protection {
        Protection::Pbkdf2 { iterations, .. } => {
            parts.extend(iterations.map(|count| format!("{count} iterations")))
        }
        Protection::Argon2 { passes, .. } => {
            parts.extend(passes.map(|count| format!("{count} passes")))
        }
        Protection::TrueCrypt | Protection::BitLocker(_) | Protection::Unknown => {}
    }
    let seconds = unlock::slot_seconds(volume, slot, rates).filter(|seconds| {
        *seconds >= NOTICEABLE_SECONDS && volume.is_luks() && slot.cost().is_some()
    });
    let machine = if rates.is_measured {
        "to try"
    } else {
        "on a typical laptop"
    };
    parts.extend(seconds.map(|seconds| format!("{} {machine}", about_seconds(seconds))));
    parts
        .extend((slot.priority != Priority::Normal).then(|| format!("priority {}", slot.priority)));
    parts.extend(slot.unbound.then(|| "unbound".into()));

    let tokens = volume.header.tokens_of(slot);
    parts.extend(tokens.map(|token| format!("opened by token {} ({})", token.number, token.kind)));
    parts.join(", ")
}

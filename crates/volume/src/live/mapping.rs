//! Reads one device-mapper mapping as a volume.

use super::boot::{self, Boot};
use super::devices::{backing, is_suspended};
use super::{above, layers};
use crate::encryption::{SegmentCipher, SegmentEncryption};
use crate::read::luks::header;
use crate::read::table;
use crate::{join, *};
use cipher::{CryptTable, crypto};
use lazy_regex::regex;
use std::path::Path;
use system::dm;
use system::error::Result;
use system::host::block::Dev;

/// Whether cryptsetup made this mapping only to put another on it.
pub fn is_helper(dev: Dev) -> bool {
    let uuid = dev.dm_uuid();
    let name = dev.dm_name().unwrap_or_default();
    let is_under = |prefix| {
        dev.holders()
            .iter()
            .any(|upper| upper.dm_uuid().starts_with(prefix))
    };

    regex!("^CRYPT-(?:SUBDEV|TEMP)-").is_match(&uuid)
        || (uuid.starts_with("CRYPT-INTEGRITY-") && name.ends_with("_dif"))
        || (regex!("^CRYPT-TCRYPT-.*_[12]$").is_match(&uuid) && is_under("CRYPT-TCRYPT-"))
}

/// `None` if it encrypts nothing, or is only a part of another volume.
pub fn read(mapping: &dm::Mapping, boot: &mut Boot) -> Result<Option<Volume>> {
    if dm::is_ours(mapping) || is_helper(mapping.dev) {
        return Ok(None);
    }
    let kind = mapping
        .uuid
        .strip_prefix("CRYPT-")
        .and_then(|rest| rest.split('-').next());
    let mut volume = Volume {
        name: mapping.name.clone(),
        format: kind.and_then(VolumeFormat::of_type),
        ..Volume::default()
    };

    let lines = dm::table(&mapping.name)?;
    for line in &lines {
        table::add_line(&mut volume, &line.kind, line.size, &line.parameters);
        volume.has_constant_key |=
            line.kind == "crypt" && table::has_constant_key(&line.parameters);
    }
    // LUKS2 has no crypt line over OPAL alone, nor before its first sector is encrypted.
    if volume.encryption().is_none() && volume.format != Some(VolumeFormat::Luks2) {
        return Ok(None);
    }

    let below = mapping.dev.with_all_below();
    let Some(depth) = below.iter().skip(1).position(|dev| !is_helper(*dev)) else {
        return Ok(None);
    };
    let helpers = &below[1..=depth];
    let disk = below[depth + 1];
    volume.backing = backing(disk);
    volume.driver = volume.driver.take().or_else(|| driver(&volume));
    add_helpers(&mut volume, mapping, helpers)?;

    let uuid = regex!("^CRYPT-LUKS[12]-(?:OPAL-)?([0-9a-f]{32})-").captures(&mapping.uuid);
    let opened_as = uuid.as_ref().map(|found| &found[1]);
    let is_it = boot::matcher(opened_as, Some(disk));
    let entry = boot.claim(&mapping.name, &is_it);
    volume.one_time_key = entry.as_ref().is_some_and(|entry| entry.one_time_key);
    volume.crypttab = entry.and_then(|entry| entry.crypttab);
    if volume.is_luks() {
        add_header(&mut volume, &mapping.uuid, disk);
    }

    let could_grow = volume.is_luks()
        && volume.sector_size().is_some_and(|size| size < 4096)
        && !volume.has_integrity();
    let above = above::survey(mapping.dev, could_grow);
    volume.mapping = Some(OpenMapping {
        name: mapping.name.clone(),
        dev: mapping.dev,
        backing: disk,
        table: match &lines[..] {
            [line] if line.kind == "crypt" => CryptTable::parse(&line.parameters),
            _ => None,
        },
        read_only: mapping.dev.is_read_only(),
        layers: layers::describe(&volume, mapping.dev, &above.mounts),
        above,
    });

    let allows_discards = volume
        .flags
        .as_ref()
        .is_none_or(|flags| flags.allow_discards);
    volume.discards = layers::discards(mapping.dev, allows_discards);
    volume.system = Some(match changed_uuid(&volume, disk) {
        None => boot.system_for(&volume, &is_it),
        Some(now) => {
            let has_old_uuid = boot::matcher(opened_as, None);
            let is_it = boot::matcher(Some(&now), Some(disk));
            boot.system_for(&volume, &|written| is_it(written) && !has_old_uuid(written))
        }
    });
    Ok(Some(volume))
}

/// The UUID that the next boot will find on the disk, where that has changed since the volume was opened.
fn changed_uuid(volume: &Volume, disk: Dev) -> Option<String> {
    let entry = volume.crypttab.as_ref()?;
    if entry.header.is_some() || volume.header.place != Some(HeaderPlace::Detached) {
        return None;
    }
    header::read(&disk.node()).ok()??.uuid
}

/// The driver in use for the cipher. /proc/crypto counts users, but does not say whose they are.
fn driver(volume: &Volume) -> Option<String> {
    let loaded = crypto::loaded();
    let taken = crypto::taken(&[], &loaded, &volume.spec()?.algorithm())?;
    Some(taken.driver.clone())
}

/// Adds what the table does not show: OPAL, a cascade's inner ciphers, a running re-encryption.
fn add_helpers(volume: &mut Volume, mapping: &dm::Mapping, helpers: &[Dev]) -> Result<()> {
    let names: Vec<String> = helpers.iter().filter_map(|dev| dev.dm_name()).collect();
    if names.iter().any(|name| name.ends_with("-overlay")) {
        table::mark_rewriting(volume);
    }

    if mapping.uuid.starts_with("CRYPT-LUKS2-OPAL-") {
        for segment in &mut volume.segments {
            segment.opal = Some(Opal::default());
            if segment.content == Content::Plaintext {
                segment.content = Content::HardwareOnly;
            }
        }
    }

    if volume.format == Some(VolumeFormat::Tcrypt) {
        for name in names {
            let inner = dm::table(&name)?
                .pop()
                .and_then(|line| CryptTable::parse(&line.parameters));
            if let (Some(inner), [segment]) = (inner, &mut volume.segments[..]) {
                add_inner_layer(segment, &inner);
            }
        }
    }
    Ok(())
}

fn add_inner_layer(segment: &mut Segment, inner: &CryptTable) {
    let Content::Encrypted(outer) = &mut segment.content else {
        return;
    };
    let names: String = outer
        .layers()
        .iter()
        .map(|spec| format!("{}-", spec.cipher))
        .collect();

    *outer = SegmentEncryption {
        cipher: SegmentCipher::parse(&format!("{names}{}", inner.cipher)),
        key_bits: outer
            .key_bits
            .zip(inner.key_bits)
            .map(|(outer, inner)| outer + inner),
        ..outer.clone()
    };
    segment.offset = Some(inner.offset);
}

/// Takes a header only if the mapping's UUID names it: the device may still hold an old one.
fn own_header(path: &Path, dm_uuid: &str) -> std::io::Result<Option<Volume>> {
    let Some(mut found) = header::read(path)? else {
        return Ok(None);
    };
    let uuid = found.uuid.as_deref().unwrap_or_default().replace('-', "");
    if uuid.is_empty() || !dm_uuid.contains(&uuid.to_lowercase()) {
        return Ok(None);
    }
    found.header.path = Some(path.display().to_string());
    Ok(Some(found))
}

fn add_header(volume: &mut Volume, dm_uuid: &str, disk: Dev) {
    let read = |path: &Path| own_header(path, dm_uuid);

    let named = volume
        .crypttab
        .as_ref()
        .and_then(|entry| entry.header.clone());
    let (found, place) = match named {
        Some(path) if path.is_file() || Dev::of_node(&path).is_some() => {
            (read(&path), HeaderPlace::Detached)
        }
        Some(_) => (Ok(None), HeaderPlace::Detached),
        None if is_suspended(disk) => (
            Err(std::io::Error::other("its device is suspended")),
            HeaderPlace::WithData,
        ),
        None => (read(&disk.node()), HeaderPlace::WithData),
    };

    match found {
        Ok(Some(header)) => {
            join::absorb(volume, header);
            volume.header.place.get_or_insert(place);
        }
        Ok(None) => volume.header.place = Some(HeaderPlace::Detached),
        Err(error) => volume.header.trouble = Some(HeaderTrouble::Unreadable(error.to_string())),
    }
}

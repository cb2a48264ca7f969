//! Each volume in a line or two.

use super::{remarks, unlocking, volumes};
use crate::names;
use crate::render::document::Block;
use crate::render::sheet::{Sheet, cells};
use cipher::Keyed;
use itertools::Itertools;
use system::text::list;
use volume::audit::Evidence;
use volume::{Filesystem, Storage, Volume};

/// More mount points than these are only counted.
const MOST_POINTS: usize = 4;

pub fn blocks(evidence: &Evidence) -> Vec<Block> {
    let survey = &evidence.survey;
    let mut blocks = Vec::new();
    for volume in &survey.volumes {
        let lines = [description(volume, &survey.filesystems)]
            .into_iter()
            .chain(unlocking::sentence(volume))
            .chain(remarks::all(volume, &evidence.tools.rates));
        blocks.push(Block::List(lines.collect()));
    }

    let plain = survey
        .filesystems
        .iter()
        .filter(|one| !one.storage.plain.is_empty());
    let (writable, read_only): (Vec<&Filesystem>, Vec<_>) = plain.partition(|one| one.is_writable);
    let mut names: Vec<String> = writable.into_iter().map(label).collect();
    if !read_only.is_empty() {
        names.push(format!(
            "{} (read-only)",
            places(read_only.into_iter().map(label).collect())
        ));
    }
    let in_memory = survey
        .filesystems
        .iter()
        .filter(|one| one.storage == Storage::default());
    let mut lines = Vec::new();
    for (title, names) in [
        ("Not encrypted", names),
        ("In memory", in_memory.map(label).collect()),
    ] {
        if !names.is_empty() {
            lines.push(format!("{title}: {}", list(names, "and")));
        }
    }
    if !lines.is_empty() {
        blocks.push(Block::List(lines));
    }
    blocks
}

fn label(filesystem: &Filesystem) -> String {
    if filesystem.is_swap() {
        format!("swap on {}", filesystem.name())
    } else {
        filesystem.name()
    }
}

/// Every filesystem and swap area, and what protects it.
pub fn filesystems(all: &[Filesystem]) -> Sheet {
    let row = |one: &Filesystem| {
        cells![
            one.points,
            one.kind,
            one.is_writable,
            one.storage.volumes,
            one.storage.plain
        ]
    };
    Sheet::new(
        &[
            "mounts",
            "type",
            "writable",
            "encrypted_by",
            "unencrypted_on",
        ],
        all.iter().map(row),
    )
}

fn places(points: Vec<String>) -> String {
    if points.len() > MOST_POINTS {
        return system::text::list_first(MOST_POINTS - 1, points.iter());
    }
    list(points, "and")
}

fn cipher(volume: &Volume) -> Option<String> {
    match volume
        .spec()
        .cloned()
        .zip(volume.encryption()?.cipher_key_bits())
    {
        Some((spec, bits)) => Some(names::keyed(&Keyed { spec, bits })),
        None => volumes::cipher(volume),
    }
}

/// Such as "/ and /home: ext4 on LVM on LUKS2 (root), AES-XTS".
fn description(volume: &Volume, filesystems: &[Filesystem]) -> String {
    if volume.type_is_unseen {
        return format!(
            "{}: a mapping whose type the paste does not show",
            volume.name
        );
    }
    let format = volumes::format(volume).unwrap_or("dm-crypt");
    let mounts = volume
        .mapping
        .iter()
        .flat_map(|mapping| &mapping.above.mounts);
    let mut points: Vec<String> = mounts
        .map(|(point, kind)| {
            if kind == "swap" {
                kind.clone()
            } else {
                point.display().to_string()
            }
        })
        .collect();
    // Swap files, loop devices, datasets and the mounts of a paste are known only this way.
    for filesystem in filesystems
        .iter()
        .filter(|one| one.storage.volumes.contains(&volume.name))
    {
        let name = if filesystem.is_swap() {
            filesystem.kind.clone()
        } else {
            filesystem.name()
        };
        if !points.contains(&name) && name != volume.name {
            points.push(name);
        }
    }
    let layers = volume.mapping.iter().flat_map(|mapping| &mapping.layers);
    let above: String = layers
        .take_while(|layer| *layer != format)
        .map(|layer| format!("{layer} on "))
        .collect();
    let start = if !points.is_empty() {
        format!("{}: {above}{format} ({})", places(points), volume.name)
    } else if volume.name.is_empty() {
        format!("A {format} volume")
    } else {
        format!("{}: {format}", volume.name)
    };
    [start].into_iter().chain(cipher(volume)).join(", ")
}

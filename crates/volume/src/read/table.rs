//! Reads device-mapper tables, from the kernel or from `dmsetup table`.

use crate::encryption::SegmentEncryption;
use crate::model::MOST_ITEMS;
use crate::{Content, MOST, Reencryption, Segment, Volume, VolumeFlags, fields};
use cipher::CryptTable;
use lazy_regex::regex;
use system::units::{Bytes, SECTOR};

/// Adds a table's next line to its volume. `parameters` may hold the key, which goes no further.
pub fn add_line(volume: &mut Volume, target: &str, length: Bytes, parameters: &str) {
    let segment = match (target, CryptTable::parse(parameters)) {
        ("crypt" | "inlinecrypt", Some(table)) => {
            let flags = volume.flags.get_or_insert_with(VolumeFlags::default);
            for option in parameters.split_whitespace().skip(5) {
                flags.add(option);
            }
            Segment {
                offset: Some(table.offset),
                ..Segment::encrypted(SegmentEncryption::of_table(&table))
            }
        }
        ("crypt" | "inlinecrypt", None) => Segment::encrypted(SegmentEncryption::default()),
        ("linear", _) => Segment {
            content: Content::Plaintext,
            ..Segment::default()
        },
        // BitLocker's own metadata is mapped to `zero`.
        _ => Segment::default(),
    };

    if target == "inlinecrypt" {
        volume.driver = Some("inline encryption".into());
    }

    let size = volume.size.unwrap_or_default();
    volume.size = Some(Bytes(size.0.saturating_add(length.0)));
    if target != "zero" && volume.segments.len() < MOST_ITEMS {
        volume.segments.push(Segment {
            length: Some(length),
            ..segment
        });
    }
}

/// Only for the kernel's own table: dmsetup prints zeros in place of any key.
pub(crate) fn has_constant_key(parameters: &str) -> bool {
    let key = parameters.split(' ').nth(1).unwrap_or_default().as_bytes();
    key.len() > 2 && key.chunks(2).all(|byte| byte == &key[..2])
}

/// Notes that cryptsetup is rewriting the volume: linear lines may then lead to its own mappings.
pub(crate) fn mark_rewriting(volume: &mut Volume) {
    volume
        .segments
        .retain(|segment| segment.encryption().is_some());
    volume.reencryption = Some(Reencryption {
        mid_write: true,
        ..Reencryption::default()
    });
}

/// Every mapping in a paste that has a crypt line.
pub fn find(text: &str) -> Vec<Volume> {
    // Mail wraps a line, so its fields may lie on several.
    let line = regex!(
        r"(?imx-u)
        (?: (?:^|[\ \t]) (?<name>[\w.@+-]+): \s+ )?
        \b (?<start>[0-9]{1,16}) \s+ (?<length>[0-9]{1,16}) \s+
        (?: (?<other>linear|zero) \b
          | (?<crypt>(?:inline)?crypt) \s+ (?<fixed> (?u:\S+) \s+ (?<key>(?u:\S+)) \s+ [0-9]+ \s+ (?u:\S+) \s+ [0-9]+ )
            (?<options> \s+ [1-9] (?: \s+ [a-z]+[_:][\w:(),-]*[\w)] )+ )? )"
    );

    let mut volumes: Vec<Volume> = Vec::new();
    let is_encrypted =
        |volume: &Volume| volume.segments.iter().any(|one| one.encryption().is_some());
    let mut at = 0;
    while let Some(line) = line.captures_at(text, at).filter(|_| volumes.len() <= MOST) {
        let part = |name| line.name(name).map_or("", |found| found.as_str());
        let bytes = |name| Bytes(part(name).parse::<u64>().unwrap_or(0) * SECTOR);
        let name = fields::name(part("name"));
        let options = counted_options(part("options"));
        // The next line's name can look like one more option.
        at = line.get_match().end() - (part("options").len() - options.len());

        let continues = |last: &Volume| last.name == name && last.size == Some(bytes("start"));
        if !volumes.last().is_some_and(continues) {
            volumes.pop_if(|last| !is_encrypted(last));
            volumes.push(Volume {
                name,
                ..Volume::default()
            });
        }
        let Some(volume) = volumes.last_mut() else {
            break;
        };

        let target = format!("{}{}", part("other"), part("crypt"));
        let parameters = format!("{}{options}", part("fixed")).to_lowercase();
        add_line(volume, &target.to_lowercase(), bytes("length"), &parameters);
        note_key(volume, part("key"));
    }

    volumes.retain(is_encrypted);
    for volume in &mut volumes {
        if volume.name.ends_with("-overlay") && volume.segments.len() > 1 {
            mark_rewriting(volume);
        }
    }
    volumes
}

/// A volume of which nothing is known, if the text has more crypt lines than `found` accounts for.
pub fn unread(text: &str, found: &[Volume]) -> Option<Volume> {
    let lines = regex!(r"(?i-u)[0-9][ \t]+[0-9]+[ \t]+(?:inline)?crypt\s").find_iter(text);
    let segments = found.iter().flat_map(|volume| &volume.segments);
    let read = segments.filter_map(Segment::encryption);

    (lines.count() > read.count()).then(|| Volume {
        segments: vec![Segment::encrypted(SegmentEncryption::default())],
        ..Volume::default()
    })
}

/// The count of options, and no more of them than that.
fn counted_options(text: &str) -> &str {
    let count: usize = fields::leading(text.trim_start()).unwrap_or(0);
    let last = regex!(r"\S+").find_iter(text).take(count + 1).last();
    &text[..last.map_or(0, |word| word.end())]
}

fn note_key(volume: &mut Volume, key: &str) {
    // dmsetup prints zeros unless it is given --showkeys.
    volume.key_exposed |= key.bytes().all(|digit| digit.is_ascii_hexdigit())
        && key.bytes().any(|digit| digit != b'0');

    // LUKS2 names its keys in the kernel's keyring after the header.
    if let Some(found) = regex!(r":cryptsetup:([0-9a-f-]{36})-d").captures(key) {
        volume.uuid = Some(fields::name(&found[1]));
    }
}

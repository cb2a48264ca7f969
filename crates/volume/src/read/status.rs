//! Reads `cryptsetup status`.

use crate::encryption::{IntegrityTag, SegmentCipher, SegmentEncryption};
use crate::{
    BackingDevice, Content, Opal, Reencryption, Segment, Volume, VolumeFlags, VolumeFormat, fields,
};
use lazy_regex::regex;

pub fn read(piece: &str) -> Option<Volume> {
    let format = fields::text(piece, "type").and_then(VolumeFormat::of_type);
    let hardware = fields::text(piece, "encryption").filter(|text| text.contains("OPAL"));
    let title = regex!(r"(?i)([^/\s]+) is active").captures(piece);
    let has_cipher = fields::text(piece, "cipher").is_some();
    let is_status = title.is_some() || fields::text(piece, "keysize").is_some();
    if format.is_none() && hardware.is_none() && !(has_cipher && is_status) {
        return None;
    }

    let content = match hardware {
        Some(text) if text.ends_with("only") => Content::HardwareOnly,
        _ => Content::Encrypted(encryption(piece, format)),
    };
    let segment = Segment {
        content,
        offset: fields::sectors(piece, "offset"),
        opal: hardware.map(|_| Opal {
            key_bits: fields::number(piece, "OPAL keysize"),
        }),
        ..Segment::default()
    };

    Some(Volume {
        name: title
            .map(|found| fields::name(&found[1]))
            .unwrap_or_default(),
        format,
        size: fields::sectors(piece, "size"),
        segments: vec![segment],
        reencryption: fields::text(piece, "reencryption").map(|_| Reencryption::default()),
        flags: flags(piece),
        backing: BackingDevice {
            path: fields::text(piece, "device").map(fields::name),
            ..BackingDevice::default()
        },
        ..Volume::default()
    })
}

fn encryption(piece: &str, format: Option<VolumeFormat>) -> SegmentEncryption {
    let integrity_bits = fields::number(piece, "integrity keysize");
    let fixed_sector = (format == Some(VolumeFormat::Luks1)).then_some(512);

    SegmentEncryption {
        cipher: fields::text(piece, "cipher").and_then(SegmentCipher::parse),
        key_bits: fields::number(piece, "keysize"),
        sector_size: fields::number(piece, "sector size").or(fixed_sector),
        integrity: fields::text(piece, "integrity")
            .map(|name| IntegrityTag::of(name, integrity_bits)),
        ..SegmentEncryption::default()
    }
}

/// The line is left out when there are none, so its absence counts only where `mode` is shown.
fn flags(piece: &str) -> Option<VolumeFlags> {
    let line = fields::text(piece, "flags").or(fields::text(piece, "mode").map(|_| ""))?;
    // cryptsetup 2.8 prints no space before this one.
    let line = line.replace("high_priority", " high_priority");

    let mut flags = VolumeFlags::default();
    for word in line.split_whitespace() {
        flags.add(word);
    }
    Some(flags)
}

//! Reads `cryptsetup luksDump` of a LUKS1 header, and of either version with `--dump-volume-key`.

use crate::encryption::{SegmentCipher, SegmentEncryption};
use crate::{
    BackingDevice, Keyslot, Protection, Seen, Segment, Volume, VolumeFormat, VolumeHeader, fields,
};
use cipher::kdf::Cost;
use lazy_regex::regex;

const SLOTS: usize = 8;

pub fn read(piece: &str) -> Option<Volume> {
    let slots: Vec<&str> = fields::cut_at(piece, regex!(r"(?i-u)Key Slot [0-7]: *(?:EN|DIS)ABLED"))
        .take(SLOTS)
        .collect();
    let key_exposed = fields::has_key_dump(piece);
    if fields::text(piece, "Cipher name").is_none() && slots.is_empty() && !key_exposed {
        return None;
    }

    let is_luks1 = fields::number(piece, "Version") == Some(1) || !slots.is_empty();
    let encryption = SegmentEncryption {
        cipher: fields::cipher_spec(piece, "Cipher name")
            .and_then(|spec| SegmentCipher::parse(&spec)),
        key_bits: fields::number(piece, "MK bits"),
        sector_size: is_luks1.then_some(512),
        ..SegmentEncryption::default()
    };
    let segment = Segment {
        offset: fields::sectors(piece, "Payload offset"),
        ..Segment::encrypted(encryption)
    };
    let header = VolumeHeader {
        seen: match slots.len() {
            SLOTS if has_each_slot(&slots) => Seen::Whole,
            // A dump of the key says no more of the header than a mapping does.
            0 if key_exposed && !is_luks1 => Seen::Nothing,
            _ => Seen::Part,
        },
        keyslots: slots
            .into_iter()
            .filter_map(|slot| enabled_slot(slot, piece))
            .collect(),
        digest: hash(piece)
            .zip(fields::number(piece, "MK iterations"))
            .map(|(hash, iterations)| Cost::digest(hash, iterations)),
        ..VolumeHeader::default()
    };

    let path = fields::dumped_device(piece);
    Some(Volume {
        name: path.clone().unwrap_or_default(),
        format: is_luks1.then_some(VolumeFormat::Luks1),
        uuid: fields::text(piece, "UUID").map(fields::name),
        segments: vec![segment],
        header,
        backing: BackingDevice {
            path,
            ..BackingDevice::default()
        },
        key_exposed,
        ..Volume::default()
    })
}

/// Whether the slots are in order, and each has its own count and no other's.
fn has_each_slot(slots: &[&str]) -> bool {
    slots.iter().enumerate().all(|(number, text)| {
        let counts = regex!(r"(?im)^\s*Iterations:").find_iter(text).count();
        let is_enabled = regex!(r"(?i)^Key Slot .: *ENABLED").is_match(text);
        text.as_bytes()["Key Slot ".len()] == b'0' + number as u8
            && counts <= usize::from(is_enabled)
    })
}

fn hash(piece: &str) -> Option<String> {
    fields::text(piece, "Hash spec").map(fields::hash)
}

fn enabled_slot(text: &str, piece: &str) -> Option<Keyslot> {
    let title = regex!(r"(?i)^Key Slot ([0-7]): *ENABLED").captures(text)?;
    Some(Keyslot {
        number: title[1].parse().ok(),
        protection: Protection::Pbkdf2 {
            hash: hash(piece),
            iterations: fields::number(text, "Iterations"),
        },
        key_bits: fields::number(piece, "MK bits"),
        ..Keyslot::default()
    })
}

//! Reads `cryptsetup bitlkDump`.

use crate::encryption::{SegmentCipher, SegmentEncryption};
use crate::model::MOST_ITEMS;
use crate::{
    Keyslot, Protection, Protector, Seen, Segment, Volume, VolumeFormat, VolumeHeader, fields,
};
use lazy_regex::regex;

pub fn read(piece: &str) -> Option<Volume> {
    if !regex!(r"(?i)Info for BITLK|BITLK header|VMK protected with").is_match(piece) {
        return None;
    }
    let encryption = SegmentEncryption {
        cipher: fields::cipher_spec(piece, "Cipher name")
            .and_then(|spec| SegmentCipher::parse(&spec)),
        key_bits: fields::number(piece, "Cipher key").or(fields::number(piece, "MK bits")),
        sector_size: fields::number(piece, "Sector size"),
        ..SegmentEncryption::default()
    };

    let mut slots: Vec<&str> = fields::cut_at(piece, regex!(r"(?i)[0-9]+: +VMK")).collect();
    if slots.is_empty() {
        slots = fields::cut_at(piece, regex!(r"(?i)Protection:")).collect();
    }
    // The data's own key is listed after the last protector.
    let is_whole = fields::text(piece, "Keyslots").is_some()
        && regex!(r"(?i)[0-9]: +FVEK").is_match(piece)
        && slots.len() <= MOST_ITEMS;
    let header = VolumeHeader {
        seen: if is_whole { Seen::Whole } else { Seen::Part },
        keyslots: slots.into_iter().take(MOST_ITEMS).map(keyslot).collect(),
        ..VolumeHeader::default()
    };

    Some(Volume {
        name: fields::dumped_device(piece).unwrap_or_default(),
        format: Some(VolumeFormat::BitLocker),
        size: fields::bytes(piece, "Volume size"),
        segments: vec![Segment::encrypted(encryption)],
        header,
        key_exposed: fields::has_key_dump(piece),
        ..Volume::default()
    })
}

fn keyslot(text: &str) -> Keyslot {
    let protector: Option<Protector> = regex!(r"(?i)protected with (.+)")
        .captures(text)
        .and_then(|found| found[1].parse().ok());

    Keyslot {
        number: text.split(':').next().and_then(fields::leading),
        protection: protector.map_or(Protection::Unknown, Protection::BitLocker),
        is_clear: protector == Some(Protector::ClearKey),
        ..Keyslot::default()
    }
}

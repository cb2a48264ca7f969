//! Reads `cryptsetup tcryptDump`, of TrueCrypt and VeraCrypt volumes.

use crate::encryption::{SegmentCipher, SegmentEncryption};
use crate::{Keyslot, Protection, Seen, Segment, Volume, VolumeFormat, VolumeHeader, fields};

pub fn read(piece: &str) -> Option<Volume> {
    fields::text(piece, "Cipher chain")?;
    let encryption = SegmentEncryption {
        cipher: fields::cipher_spec(piece, "Cipher chain")
            .and_then(|spec| SegmentCipher::parse(&spec)),
        key_bits: fields::number(piece, "MK bits"),
        sector_size: fields::number(piece, "Sector size"),
        ..SegmentEncryption::default()
    };
    let segment = Segment {
        offset: fields::bytes(piece, "MK offset").or(fields::sectors(piece, "Payload offset")),
        ..Segment::encrypted(encryption)
    };

    // A dump with the key says TCRYPT of both kinds, and has no version.
    let is_veracrypt = piece.contains("VERACRYPT header");
    let is_truecrypt = piece.contains("TCRYPT header") && fields::text(piece, "Version").is_some();
    let slot = Keyslot {
        protection: Protection::TrueCrypt,
        ..Keyslot::default()
    };
    let header = VolumeHeader {
        seen: if is_truecrypt || is_veracrypt {
            Seen::Whole
        } else {
            Seen::Part
        },
        keyslots: is_truecrypt.then_some(slot).into_iter().collect(),
        ..VolumeHeader::default()
    };

    Some(Volume {
        name: fields::dumped_device(piece).unwrap_or_default(),
        format: Some(if is_veracrypt {
            VolumeFormat::VeraCrypt
        } else {
            VolumeFormat::Tcrypt
        }),
        size: fields::bytes(piece, "Volume size"),
        segments: vec![segment],
        header,
        key_exposed: fields::has_key_dump(piece),
        ..Volume::default()
    })
}

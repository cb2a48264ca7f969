//! Reads `geli list` and `geli dump`.

use super::pieces;
use crate::encryption::{IntegrityTag, SegmentEncryption};
use crate::{
    BackingDevice, Keyslot, Protection, Seen, Segment, Volume, VolumeFormat, VolumeHeader, fields,
    join,
};
use cipher::Keyed;
use cipher::geli::Algorithm;
use lazy_regex::regex;

/// Every provider in the output of `geli list`, which that of `geli dump` for any of them may follow.
pub fn parse(text: &str) -> Vec<Volume> {
    let pieces = pieces::split(text).into_iter();
    join::same_volumes(pieces.filter_map(read).collect())
}

pub(crate) fn read(piece: &str) -> Option<Volume> {
    read_list(piece).or_else(|| read_dump(piece))
}

fn encryption(
    name: &str,
    length: Option<u32>,
    sector_size: Option<u32>,
    mac: Option<&str>,
) -> SegmentEncryption {
    let keyed = if name.eq_ignore_ascii_case("null") {
        Keyed::parse("null", 0)
    } else {
        Algorithm {
            name: fields::name(name),
            length: length.unwrap_or(0),
        }
        .keyed()
    };
    let keyed = keyed.ok();
    SegmentEncryption {
        key_bits: keyed
            .as_ref()
            .map(|keyed| keyed.bits)
            .filter(|bits| *bits > 0),
        cipher: keyed.map(|keyed| keyed.spec.into()),
        sector_size,
        // Its key is derived, and is no part of the key's length.
        integrity: mac.map(|name| IntegrityTag::of(name, Some(0))),
        ..SegmentEncryption::default()
    }
}

/// The metadata in a provider's last sector. Its "Master Key" is encrypted.
fn read_dump(piece: &str) -> Option<Volume> {
    let name = fields::text(piece, "ealgo")?;
    let encryption = encryption(
        name,
        fields::number(piece, "keylen"),
        fields::number(piece, "sectorsize"),
        fields::text(piece, "aalgo"),
    );
    // -1 stands for key files alone, and 0 for a passphrase that is used as it is.
    let iterations: Option<u64> = fields::number(piece, "iterations");
    let has_no_passphrase = fields::text(piece, "iterations") == Some("-1");
    let slot = Keyslot {
        protection: Protection::Pbkdf2 {
            hash: Some("sha512".into()),
            iterations,
        },
        key_bits: Some(512),
        ..Keyslot::default()
    };
    let mut header = VolumeHeader::default();
    if iterations.is_some() || has_no_passphrase {
        header.seen = Seen::Whole;
        header.keyslots.extend(iterations.map(|_| slot));
    }

    let title = regex!(r"(?i)Metadata on (?:/dev/)?(\S+):").captures(piece);
    let path = title.map(|found| fields::name(&found[1]));
    Some(Volume {
        name: path
            .as_ref()
            .map(|path| format!("{path}.eli"))
            .unwrap_or_default(),
        format: Some(VolumeFormat::Geli),
        segments: vec![Segment::encrypted(encryption)],
        header,
        backing: BackingDevice {
            path,
            ..BackingDevice::default()
        },
        ..Volume::default()
    })
}

fn read_list(piece: &str) -> Option<Volume> {
    let name = fields::text(piece, "EncryptionAlgorithm")?;
    let consumers = regex!("(?i)Consumers:").find(piece);
    let (provider, consumer) = piece.split_at(consumers.map_or(piece.len(), |found| found.start()));
    let encryption = encryption(
        name,
        fields::number(piece, "KeyLength"),
        fields::number(provider, "Sectorsize"),
        fields::text(piece, "AuthenticationAlgorithm"),
    );
    // GEOM gives a 512e disk's physical sector as its stripe size.
    let stripe = fields::number(consumer, "Stripesize").filter(|size| *size == 4096);
    let backing = BackingDevice {
        path: fields::text(consumer, "1. Name").map(fields::name),
        physical_sector: stripe.or(fields::number(consumer, "Sectorsize")),
        ..BackingDevice::default()
    };

    Some(Volume {
        name: fields::text(piece, "Geom name")
            .map(fields::name)
            .unwrap_or_default(),
        format: Some(VolumeFormat::Geli),
        size: fields::bytes(provider, "Mediasize"),
        segments: vec![Segment::encrypted(encryption)],
        driver: fields::text(piece, "Crypto").map(|driver| fields::name(driver).to_lowercase()),
        backing,
        one_time_key: fields::text(piece, "Flags").is_some_and(|flags| flags.contains("ONETIME")),
        ..Volume::default()
    })
}

//! What an audit would need to know of a volume, and does not.

use crate::{
    Content, EmptyPassphrase, HeaderPlace, HeaderTrouble, KeySource, Protection, Seen, Token,
    Volume, VolumeFormat, Withheld, methods, next_boot,
};
use crate::{Keyslot, Segment, SegmentEncryption};
use system::paste::Unread;

#[derive(Clone, Debug, PartialEq)]
pub enum Unjudged {
    /// Whether a mapping is an encrypted one at all.
    Type,
    /// Whether a token's random key opens a slot with few iterations.
    SlotToken,
    Lines(Unread),
    DataCipher,
    KeySize,
    SectorSize,
    Keyslots,
    /// Some of the header was shown.
    RestOfHeader,
    /// How a slot that was shown is protected.
    SlotCost,
    /// For every format but GELI, no dump that cryptmark reads has them.
    Iterations,
    DetachedHeader,
    Header(HeaderTrouble),
    /// Parts of a header, by their names.
    Unknown(Vec<String>),
    UnknownSegment,
    Priorities,
    AesDrivers,
    Crypttab(String),
    /// Whether these slots open with no passphrase.
    EmptyPassphrase(Vec<u32>),
    /// What a token demands before it gives the key.
    TokenPolicy,
    /// Where the key of a plain mapping came from.
    KeySource,
    NextBoot(Withheld),
}

impl Unjudged {
    /// Whether a whole dump of the header would show it.
    pub(super) fn is_in_a_dump(&self) -> bool {
        match self {
            Self::DataCipher
            | Self::Type
            | Self::SlotToken
            | Self::KeySize
            | Self::SectorSize
            | Self::Keyslots
            | Self::RestOfHeader
            | Self::SlotCost
            | Self::DetachedHeader => true,
            Self::Header(trouble) => *trouble == HeaderTrouble::BrokenJson,
            Self::Iterations
            | Self::Unknown(_)
            | Self::UnknownSegment
            | Self::Priorities
            | Self::AesDrivers
            | Self::Crypttab(_)
            | Self::Lines(_)
            | Self::EmptyPassphrase(_)
            | Self::TokenPolicy
            | Self::KeySource
            | Self::NextBoot(_) => false,
        }
    }
}

pub fn of(volume: &Volume) -> Vec<Unjudged> {
    if volume.type_is_unseen {
        return vec![Unjudged::Type];
    }
    [of_data(volume), of_header(volume), of_unlocking(volume)].concat()
}

fn of_unlocking(volume: &Volume) -> Vec<Unjudged> {
    let mut parts = Vec::new();
    let slots = volume.header.bound_slots().into_iter();
    let untried: Vec<u32> = slots
        .filter(|slot| slot.empty_passphrase == EmptyPassphrase::NotTried)
        .filter_map(|slot| slot.number)
        .collect();
    if !untried.is_empty() {
        parts.push(Unjudged::EmptyPassphrase(untried));
    }
    // Other kinds of TPM token keep their policy outside the header, and always have one.
    let hides_policy = |token: &Token| {
        token.source == KeySource::Clevis
            || (token.kind == "systemd-tpm2" && token.source == KeySource::Tpm(None))
    };
    if methods::enrolled(volume).any(hides_policy) {
        parts.push(Unjudged::TokenPolicy);
    }
    if volume.format == Some(VolumeFormat::Plain)
        && volume.crypttab.is_none()
        && !volume.has_constant_key
    {
        parts.push(Unjudged::KeySource);
    }
    if volume.is_needed_early() {
        parts.extend(next_boot::failures(volume).err().map(Unjudged::NextBoot));
    }
    parts
}

fn of_data(volume: &Volume) -> Vec<Unjudged> {
    let encrypted: Vec<&SegmentEncryption> = volume
        .lasting_segments()
        .filter_map(Segment::encryption)
        .collect();
    let is_unseen = volume.segments.is_empty();
    let mut parts = Vec::new();
    if is_unseen || encrypted.iter().any(|one| one.cipher.is_none()) {
        parts.push(Unjudged::DataCipher);
    }
    let is_null = volume
        .encryption()
        .is_some_and(|one| one.strength() == Some(0));
    if !is_null && encrypted.iter().any(|one| one.key_bits.is_none()) {
        parts.push(Unjudged::KeySize);
    }
    let has_sectors = !volume.format.is_some_and(VolumeFormat::encrypts_files);
    if has_sectors && (is_unseen || encrypted.iter().any(|one| one.sector_size.is_none())) {
        parts.push(Unjudged::SectorSize);
    }
    let mut segments = volume.lasting_segments();
    if segments.any(|one| one.content == Content::Unknown) && volume.header.unknown.is_empty() {
        parts.push(Unjudged::UnknownSegment);
    }
    parts
}

fn cost_is_unseen(slot: &Keyslot) -> bool {
    match slot.protection {
        Protection::Unknown => true,
        Protection::Pbkdf2 { iterations, .. } => iterations.is_none(),
        Protection::Argon2 { .. } => slot.cost().is_none(),
        Protection::TrueCrypt | Protection::BitLocker(_) => false,
    }
}

fn of_header(volume: &Volume) -> Vec<Unjudged> {
    let header = &volume.header;
    let slots = &header.keyslots;
    let mut parts = Vec::new();
    if let Some(trouble) = &header.trouble
        && *trouble != HeaderTrouble::DamagedCopy
    {
        parts.push(Unjudged::Header(trouble.clone()));
    }
    if !header.unknown.is_empty() {
        parts.push(Unjudged::Unknown(header.unknown.clone()));
    }
    if slots.iter().any(cost_is_unseen) {
        parts.push(Unjudged::SlotCost);
    }
    if slots.iter().any(|slot| header.may_have_unseen_token(slot)) {
        parts.push(Unjudged::SlotToken);
    }

    parts.extend(match (volume.format, header.seen) {
        _ if volume.one_time_key || header.trouble.is_some() => None,
        (Some(VolumeFormat::Geli), Seen::Whole) => None,
        (
            Some(
                VolumeFormat::Geli
                | VolumeFormat::VeraCrypt
                | VolumeFormat::FileVault
                | VolumeFormat::Fscrypt
                | VolumeFormat::Stacked
                | VolumeFormat::Bcachefs,
            ),
            _,
        ) => Some(Unjudged::Iterations),
        (Some(VolumeFormat::Plain | VolumeFormat::LoopAes), _) | (_, Seen::Whole) => None,
        // A mapping made without cryptsetup has no header to ask for.
        (None, _) if volume.mapping.is_some() => None,
        (_, Seen::Nothing) if header.place == Some(HeaderPlace::Detached) => {
            Some(Unjudged::DetachedHeader)
        }
        // Every LUKS1 slot is PBKDF2, which the `luks1` finding judges.
        (Some(VolumeFormat::Luks1), Seen::Nothing) => None,
        _ if header.keyslots.is_empty() => Some(Unjudged::Keyslots),
        _ => Some(Unjudged::RestOfHeader),
    });
    parts
}

//! What an audit would need to know of a volume, and does not.

use crate::{
    Content, EmptyPassphrase, HeaderPlace, HeaderTrouble, KeySource, Protection, Role, Seen, Token,
    Volume, VolumeFormat, Withheld, methods, next_boot,
};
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
    let segments = || {
        volume
            .segments
            .iter()
            .filter(|one| one.role != Role::Previous)
    };
    let encrypted = || segments().filter_map(|one| one.encryption());
    let has_sectors = !matches!(
        volume.format,
        Some(
            VolumeFormat::Zfs
                | VolumeFormat::Fscrypt
                | VolumeFormat::Stacked
                | VolumeFormat::Bcachefs
        )
    );
    let is_unseen = volume.segments.is_empty();
    let is_null = volume
        .encryption()
        .is_some_and(|one| one.strength() == Some(0));
    let has_unknown = segments().any(|one| one.content == Content::Unknown);

    let parts = [
        (
            is_unseen || encrypted().any(|one| one.cipher.is_none()),
            Unjudged::DataCipher,
        ),
        (
            !is_null && encrypted().any(|one| one.key_bits.is_none()),
            Unjudged::KeySize,
        ),
        (
            has_sectors && (is_unseen || encrypted().any(|one| one.sector_size.is_none())),
            Unjudged::SectorSize,
        ),
        (
            has_unknown && volume.header.unknown.is_empty(),
            Unjudged::UnknownSegment,
        ),
    ];
    parts
        .into_iter()
        .filter_map(|(applies, part)| applies.then_some(part))
        .collect()
}

fn of_header(volume: &Volume) -> Vec<Unjudged> {
    let header = &volume.header;
    let mut parts = Vec::from_iter(
        header
            .trouble
            .clone()
            .filter(|trouble| *trouble != HeaderTrouble::DamagedCopy)
            .map(Unjudged::Header),
    );
    if !header.unknown.is_empty() {
        parts.push(Unjudged::Unknown(header.unknown.clone()));
    }

    let cost_is_unseen = |protection: &Protection| {
        matches!(
            protection,
            Protection::Unknown
                | Protection::Pbkdf2 {
                    iterations: None,
                    ..
                }
                | Protection::Argon2 { memory: None, .. }
                | Protection::Argon2 { passes: None, .. }
                | Protection::Argon2 { threads: None, .. }
        )
    };
    if header
        .keyslots
        .iter()
        .any(|slot| cost_is_unseen(&slot.protection))
    {
        parts.push(Unjudged::SlotCost);
    }

    if header
        .keyslots
        .iter()
        .any(|slot| header.may_have_unseen_token(slot))
    {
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

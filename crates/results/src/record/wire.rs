//! A case as format 1 spells it: flat, with every field that does not apply left out.

use crate::case::{
    self, Case, Checksum, Ciphers, Crypt, Encryption, Integrity, Layout, Parameters, Rw, Stack,
    Storage, Target,
};
use crate::engine;
use cipher::{BASELINE, Flags};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::skip_serializing_none;
use std::ops::Not;
use system::units::Bytes;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub engine: String,
    /// A spec; `none`; or `spec/bits+spec/bits`, one for each member.
    pub cipher: String,
    pub key_bits: Option<u32>,
    pub sector_size: Option<u32>,
    /// Only where it was pinned.
    pub driver: Option<String>,
    pub flags: Option<Flags>,
    pub integrity: Option<Integrity>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub no_journal: bool,
    pub target: Option<Target>,
    pub stack: Option<Layout>,
    pub members: Option<u32>,
    pub member: Option<u32>,
    pub chunk: Option<Bytes>,
    pub stripe_cache: Option<u32>,
    pub offset: Option<Bytes>,
    pub checksum: Option<Checksum>,
    pub run: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_use: bool,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(remote = "Parameters")]
struct Workload {
    rw: Option<Rw>,
    read_percent: Option<u32>,
    block_size: Option<Bytes>,
    threads: Option<u32>,
    iodepth: Option<u32>,
    #[serde(default, skip_serializing_if = "Not::not")]
    buffered: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    background: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    fdatasync: bool,
}

impl From<&case::Setup> for Setup {
    fn from(setup: &case::Setup) -> Self {
        Self {
            engine: setup.source.to_string(),
            cipher: setup.cipher_name(),
            key_bits: setup.key_bits(),
            sector_size: setup.sector_size(),
            driver: setup.pinned_driver().map(Into::into),
            flags: setup.flags().cloned(),
            integrity: setup.integrity(),
            no_journal: setup.lacks_journal(),
            target: setup.target(),
            stack: setup.stack().map(|stack| stack.layout.clone()),
            members: setup.members(),
            member: setup.member(),
            chunk: setup.chunk(),
            stripe_cache: setup.stripe_cache(),
            offset: setup.offset(),
            checksum: setup.checksum(),
            run: setup.run.clone(),
            in_use: setup.is_in_use(),
        }
    }
}

impl TryFrom<Setup> for case::Setup {
    type Error = String;

    fn try_from(flat: Setup) -> Result<Self, String> {
        let encryption = match flat.cipher.as_str() {
            BASELINE => Encryption::None,
            name => Encryption::from(Crypt {
                ciphers: Ciphers::named(name, flat.key_bits),
                sector_size: flat.sector_size,
                driver: flat.driver,
                flags: flat.flags.unwrap_or_default(),
                integrity: flat.integrity,
                no_journal: flat.no_journal,
                in_use: flat.in_use,
            }),
        };

        let members = flat.members.unwrap_or(1);
        let storage = match (flat.target, flat.member, flat.stack) {
            (Some(Target::Memory), ..) => Storage::Memory,
            (Some(target), Some(number), _) => Storage::Member {
                target,
                number,
                of: members,
            },
            (Some(target), None, Some(layout)) => Storage::Stack(Stack {
                target,
                layout,
                members,
                offset: flat.offset.unwrap_or_default(),
                chunk: flat.chunk,
                stripe_cache: flat.stripe_cache,
                checksum: flat.checksum,
            }),
            (target, ..) => Storage::Reported(target),
        };
        Ok(Self {
            source: engine::source_named(&flat.engine)?,
            encryption,
            storage,
            run: flat.run,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct FlatCase {
    setup: Setup,
    #[serde(with = "Workload")]
    workload: Parameters,
}

impl Serialize for Case {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        FlatCase {
            setup: (&self.setup).into(),
            workload: self.workload.parameters(),
        }
        .serialize(to)
    }
}

impl<'de> Deserialize<'de> for Case {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let FlatCase { setup, workload } = FlatCase::deserialize(from)?;
        Ok(Self {
            setup: setup.try_into().map_err(serde::de::Error::custom)?,
            workload: workload.into(),
        })
    }
}

/// A header's settings as format 1 spells them, with a flag or a preset's name for the strategy.
pub mod settings {
    use crate::settings::{Purpose, Settings, Strategy, View};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use system::units::{Bytes, Percent, Time};

    const SEARCH: &str = "tune";

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct FlatSettings {
        preset: Option<String>,
        rounds: Option<u32>,
        time: Option<Time>,
        budget: Option<Time>,
        precision: Option<Percent>,
        size: Option<Bytes>,
        view: Option<View>,
        kdf: bool,
        sustained: bool,
        paired: bool,
        long_writes: bool,
        short_list: bool,
        live: bool,
        purpose: Option<Purpose>,
    }

    pub fn serialize<S: Serializer>(settings: &Settings, to: S) -> Result<S::Ok, S::Error> {
        let purpose = settings.strategy.purpose();
        let flat = FlatSettings {
            preset: purpose.map(|_| SEARCH.into()).or(settings.preset.clone()),
            rounds: settings.rounds,
            time: settings.time,
            budget: settings.budget,
            precision: settings.precision,
            size: settings.size,
            view: settings.view,
            kdf: settings.kdf,
            sustained: settings.strategy == Strategy::Sustained,
            paired: settings.strategy == Strategy::Paired { in_slices: true },
            long_writes: settings.long_writes,
            short_list: settings.short_list,
            live: matches!(settings.strategy, Strategy::Live(_)),
            purpose,
        };
        flat.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
        let flat = FlatSettings::deserialize(from)?;
        let purpose = flat.purpose.unwrap_or(Purpose::Desktop);
        let strategy = if flat.live {
            Strategy::Live(purpose)
        } else if flat.preset.as_deref() == Some(SEARCH) {
            Strategy::Search(purpose)
        } else if flat.sustained {
            Strategy::Sustained
        } else if flat.paired || flat.precision.is_some() {
            Strategy::Paired {
                in_slices: flat.paired,
            }
        } else {
            Strategy::Fixed
        };

        Ok(Settings {
            strategy,
            preset: flat.preset,
            rounds: flat.rounds,
            time: flat.time,
            budget: flat.budget,
            precision: flat.precision,
            size: flat.size,
            view: flat.view,
            kdf: flat.kdf,
            long_writes: flat.long_writes,
            short_list: flat.short_list,
            usual_depth: false,
        })
    }
}

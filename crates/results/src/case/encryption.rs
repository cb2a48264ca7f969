//! What encrypts in a case, and with which settings.

use super::values::Integrity;
use cipher::{BASELINE, Flags, Keyed, Rating, Security, Spec};
use itertools::Itertools;
use std::fmt::{self, Display};
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Encryption {
    /// The baseline.
    None,
    /// Shared, because a large result repeats a few of these very often.
    Encrypted(Rc<Crypt>),
}

impl Encryption {
    /// What another tool or a file calls `name`.
    pub fn named(name: &str, key_bits: Option<u32>) -> Self {
        match name {
            BASELINE => Self::None,
            _ => Crypt::of(Ciphers::named(name, key_bits)).into(),
        }
    }
}

impl From<Crypt> for Encryption {
    fn from(crypt: Crypt) -> Self {
        Self::Encrypted(Rc::new(crypt))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Crypt {
    pub ciphers: Ciphers,
    /// `None` where a block is one call of the cipher, or a source does not say.
    pub sector_size: Option<u32>,
    /// Only where it was pinned.
    pub driver: Option<String>,
    pub flags: Flags,
    pub integrity: Option<Integrity>,
    /// dm-integrity writes data and tags in place, which a crash can leave out of step.
    pub no_journal: bool,
    /// It is the user's own mapping, which is measured as it is.
    pub in_use: bool,
}

impl Crypt {
    pub fn of(ciphers: Ciphers) -> Self {
        Self {
            ciphers,
            sector_size: None,
            driver: None,
            flags: Flags::default(),
            integrity: None,
            no_journal: false,
            in_use: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ciphers {
    One(Keyed),
    /// One for each member of an array or mirror.
    PerMember(Vec<Keyed>),
    /// As another tool put it, which may lack the key size, or be no cipher at all.
    Reported {
        name: String,
        spec: Option<Spec>,
        key_bits: Option<u32>,
    },
}

impl Ciphers {
    /// Reads the `cipher` and `key_bits` columns. Whatever they hold is displayed as it was.
    pub fn named(name: &str, key_bits: Option<u32>) -> Self {
        let member = |text: &str| {
            let (spec, bits) = text.split_once('/')?;
            Keyed::parse(spec, bits.parse().ok()?).ok()
        };
        let spec: Option<Spec> = name.parse().ok();

        let typed = match key_bits {
            Some(bits) => spec.clone().map(|spec| Self::One(Keyed { spec, bits })),
            None => name
                .split('+')
                .map(member)
                .collect::<Option<_>>()
                .map(Self::PerMember),
        };
        typed
            .filter(|typed| typed.to_string() == name)
            .unwrap_or_else(|| Self::Reported {
                name: name.into(),
                spec,
                key_bits,
            })
    }

    /// The spec, where there is just one.
    pub fn spec(&self) -> Option<&Spec> {
        match self {
            Self::One(keyed) => Some(&keyed.spec),
            Self::PerMember(_) => None,
            Self::Reported { spec, .. } => spec.as_ref(),
        }
    }

    pub fn key_bits(&self) -> Option<u32> {
        match self {
            Self::One(keyed) => Some(keyed.bits),
            Self::PerMember(_) => None,
            Self::Reported { key_bits, .. } => *key_bits,
        }
    }

    /// Each cipher whose spec and key size are both known.
    pub fn keyed(&self) -> Vec<Keyed> {
        match self {
            Self::PerMember(all) => all.clone(),
            Self::One(keyed) => vec![keyed.clone()],
            Self::Reported { spec, key_bits, .. } => {
                let known = spec.clone().zip(*key_bits);
                Vec::from_iter(known.map(|(spec, bits)| Keyed { spec, bits }))
            }
        }
    }

    /// The strength and rating of the weakest.
    pub fn safety(&self) -> (Option<u32>, Rating) {
        let all = self.keyed();
        let strength = all.iter().map(Keyed::strength).min().flatten();

        let worst = all
            .iter()
            .map(Keyed::rating)
            .max_by_key(|rating| rating.security);
        let rating = worst.unwrap_or_else(|| match self.spec() {
            Some(spec) if spec.known().is_some() => spec.rating(None),
            _ => Rating {
                security: Security::Unknown,
                reasons: vec!["the cipher is not known".into()],
            },
        });
        (strength, rating)
    }
}

impl Display for Ciphers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(keyed) => keyed.spec.fmt(f),
            Self::PerMember(all) => f.write_str(&all.iter().map(Keyed::to_string).join("+")),
            Self::Reported { name, .. } => f.write_str(name),
        }
    }
}

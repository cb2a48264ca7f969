//! What makes a figure mean less than its label says.

use enumset::{EnumSet, EnumSetType};
use itertools::Itertools;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Debug, EnumSetType, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Caveat {
    EncryptedBaseline,
    LoopDevice,
    Cached,
    CopyOnWrite,
    Emulated,
    Throttled,
    SmallPool,
}

/// A set, which is written with `+` between its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Caveats(EnumSet<Caveat>);

impl std::ops::Deref for Caveats {
    type Target = EnumSet<Caveat>;

    fn deref(&self) -> &EnumSet<Caveat> {
        &self.0
    }
}

impl FromIterator<Caveat> for Caveats {
    fn from_iter<I: IntoIterator<Item = Caveat>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl FromStr for Caveats {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text
            .split('+')
            .map(str::trim)
            .filter(|word| !word.is_empty());
        let unknown = |word| format!("unknown caveat `{}`", system::text::excerpt(word));
        words
            .map(|word| word.parse::<Caveat>().map_err(|_| unknown(word)))
            .collect()
    }
}

impl Display for Caveats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|caveat| caveat.to_string()).join("+"))
    }
}

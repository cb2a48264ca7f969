//! The grammar of cipher specs, as cryptsetup and the kernel read them.

use super::catalog::{self, Cipher};
use lazy_regex::regex;
use std::fmt::{self, Display};
use std::str::FromStr;
use system::macros::words;
use system::text::{excerpt, nearest};

words! {
    /// The kernel's IV generators.
    Iv, "IV generator" {
        Plain64 = "plain64", Plain = "plain", Plain64be = "plain64be", Null = "null", Benbi = "benbi",
        Essiv = "essiv", Eboiv = "eboiv", Elephant = "elephant", Lmk = "lmk", Tcw = "tcw", Random = "random",
    }
}

/// A spec that is well formed. It may still be impossible: see [`Keyed::check`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub cipher: String,
    /// Loop-AES cuts the key into this many parts, used in turn.
    pub key_count: u32,
    /// Empty for a cipher that has no mode, such as AEGIS.
    pub mode: String,
    /// Missing for ECB, and where another tool left it out.
    pub iv: Option<Iv>,
    /// ESSIV's hash.
    pub iv_option: Option<String>,
    /// The crypto API name of a `capi:` spec, which may name a driver.
    pub api: Option<String>,
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let spec = if !regex!(r"^[a-z0-9][a-z0-9_,:()-]{0,126}$").is_match(&text) {
            None
        } else if let Some(api) = text.strip_prefix("capi:") {
            Self::from_api(api)?
        } else {
            Self::from_classic(&text)?
        };
        spec.ok_or_else(|| {
            format!(
                "`{}` is not a cipher spec; write cipher-mode-iv, like aes-xts-plain64",
                excerpt(&text)
            )
        })
    }
}

impl Spec {
    fn from_classic(text: &str) -> Result<Option<Self>, String> {
        let text = match text {
            "null" | catalog::NULL => "cipher_null-ecb",
            other => other,
        };
        let grammar = regex!(
            r"^([a-z0-9_,]+)(?::([0-9]{1,3}))?(?:-([a-z0-9_]+)(?:-([a-z0-9]+)(?::([a-z0-9_-]+))?)?)?$"
        );
        let Some(parts) = grammar.captures(text) else {
            return Ok(None);
        };
        let part = |index| parts.get(index).map(|found| found.as_str());
        if part(3).is_some_and(|bits| bits.parse::<u32>().is_ok()) {
            return Err(format!(
                "`{text}` is OpenSSL's spelling; write it like aes-xts-plain64, with the key size in -s"
            ));
        }
        let (mode, iv) = match (part(3), part(4)) {
            (None | Some("plain"), None) => ("cbc", Some("plain")),
            (Some("random"), None) => ("", Some("random")),
            (mode, iv) => (mode.unwrap_or_default(), iv),
        };
        Ok(Some(Self {
            cipher: parts[1].into(),
            key_count: part(2).and_then(|count| count.parse().ok()).unwrap_or(1),
            mode: mode.into(),
            iv: iv.map(str::parse).transpose()?,
            iv_option: part(5).map(Into::into),
            api: None,
        }))
    }

    /// The kernel splits options off at the last colon, then the IV generator at the last dash.
    fn from_api(text: &str) -> Result<Option<Self>, String> {
        let (rest, option) = text
            .rsplit_once(':')
            .map_or((text, None), |(rest, option)| (rest, Some(option)));
        let (api, iv) = match rest.rsplit_once('-') {
            Some((api, iv)) if !iv.contains(')') => (api, Some(iv.parse()?)),
            _ => (rest, None),
        };
        let balanced = api.matches('(').count() == api.matches(')').count();
        Ok(
            (balanced && !api.is_empty() && !api.contains(':')).then(|| Self {
                iv,
                iv_option: option.map(Into::into),
                api: Some(api.into()),
                ..Self::of_algorithm(api)
            }),
        )
    }

    /// The cipher and mode in a crypto API or driver name, such as `xts(ecb(aes-generic))`.
    pub fn of_algorithm(name: &str) -> Self {
        let words: Vec<&str> = name.split(['(', ')', ',', '-']).collect();
        // A mode built on ECB or CTR names those too, after itself.
        let mode = words
            .iter()
            .find(|word| catalog::modes().any(|mode| mode == **word))
            .unwrap_or(&"");
        let block = words.iter().find(|word| catalog::find(word).is_some());
        let cipher = match (words.iter().find(|word| word.starts_with("xchacha")), block) {
            (Some(stream), Some(block)) => format!("{stream},{block}"),
            (None, Some(block)) => block.to_string(),
            (_, None) => words
                .iter()
                .find(|word| *word != mode)
                .unwrap_or(&name)
                .to_string(),
        };
        Self {
            cipher,
            key_count: 1,
            mode: mode.to_string(),
            iv: None,
            iv_option: None,
            api: None,
        }
    }

    pub fn known(&self) -> Option<&'static Cipher> {
        catalog::find(&self.cipher)
    }

    /// The name that the kernel looks up, such as `xts(aes)`.
    pub fn algorithm(&self) -> String {
        match &self.api {
            Some(api) => api.clone(),
            None if self.mode.is_empty() => self.cipher.clone(),
            None => format!("{}({})", self.mode, self.cipher),
        }
    }

    /// As `algorithm`, inside the template that the kernel uses for ESSIV.
    pub fn full_algorithm(&self) -> String {
        match (self.iv, &self.iv_option) {
            (Some(Iv::Essiv), Some(hash)) => format!("essiv({},{hash})", self.algorithm()),
            _ => self.algorithm(),
        }
    }

    /// Cipher and mode without the IV, as `cryptsetup benchmark` prints them.
    pub fn family(&self) -> String {
        if self.mode.is_empty() {
            self.cipher.clone()
        } else {
            format!("{}-{}", self.cipher, self.mode)
        }
    }

    /// One spelling for specs that encrypt alike: the kernel drops ECB's IV generator.
    pub fn folded(mut self) -> Self {
        if self.mode == "ecb" && self.iv != Some(Iv::Essiv) {
            (self.iv, self.iv_option) = (None, None);
        }
        self
    }

    pub fn is_authenticated(&self) -> bool {
        catalog::AEAD_MODES.contains(&self.mode.as_str()) || self.iv == Some(Iv::Random)
    }

    /// The key size that cryptsetup uses when none is given, or the nearest that the cipher takes.
    pub(crate) fn default_bits(&self) -> u32 {
        let one = match self.known() {
            Some(cipher) => cipher.keys.max.min(256),
            None if self.cipher == "aegis128" => 128,
            None => 256,
        };
        self.volume_bits(one)
    }

    /// The volume key that gives the cipher a key of `bits`.
    pub fn volume_bits(&self, bits: u32) -> u32 {
        self.key_count.max(1)
            * match self.mode.as_str() {
                "xts" => 2 * bits,
                "lrw" => bits + 128,
                _ => bits,
            }
    }

    /// A message if an unknown name in the spec is close to a known one.
    pub fn likely_typo(&self) -> Option<String> {
        let slip = |what: &str, typed: &str, names: Vec<&'static str>| {
            let known =
                typed.is_empty() || names.contains(&typed) || catalog::LOOKALIKES.contains(&typed);
            let name = nearest(typed, names).filter(|_| !known && self.api.is_none())?;
            Some(format!("unknown {what} `{typed}`; did you mean `{name}`?"))
        };
        slip(
            "cipher",
            &self.cipher,
            catalog::CIPHERS.iter().map(|cipher| cipher.name).collect(),
        )
        .or_else(|| slip("mode", &self.mode, catalog::modes().collect()))
    }
}

impl Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(api) = &self.api {
            write!(f, "capi:{api}")?;
        } else {
            f.write_str(&self.cipher)?;
            if self.key_count != 1 {
                write!(f, ":{}", self.key_count)?;
            }
            if !self.mode.is_empty() {
                write!(f, "-{}", self.mode)?;
            }
        }
        self.iv.iter().try_for_each(|iv| write!(f, "-{iv}"))?;
        self.iv_option
            .iter()
            .try_for_each(|option| write!(f, ":{option}"))
    }
}

/// A spec with the length of its volume key, counted as cryptsetup's `-s` counts it.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, serde_with::SerializeDisplay, serde_with::DeserializeFromStr,
)]
pub struct Keyed {
    pub spec: Spec,
    pub bits: u32,
}

impl Keyed {
    pub fn parse(spec: &str, bits: u32) -> Result<Self, String> {
        Ok(Self {
            spec: spec.parse()?,
            bits,
        })
    }

    /// One of the constants in this module's parent.
    pub fn built_in((spec, bits): (&str, u32)) -> Self {
        Self::parse(spec, bits).expect("built-in specs are well formed")
    }

    pub fn key_bytes(&self) -> usize {
        self.bits as usize / 8
    }
}

impl FromStr for Keyed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (spec, bits) = text.rsplit_once('/').ok_or("the key size is missing")?;
        Self::parse(
            spec,
            bits.parse().map_err(|_| "the key size is not a number")?,
        )
    }
}

impl Display for Keyed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.spec, self.bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn spec(text: &str) -> Spec {
        text.parse().unwrap()
    }

    #[test]
    fn shorthands_get_their_full_spelling() {
        for (short, full) in [
            ("aes", "aes-cbc-plain"),
            ("AES-plain", "aes-cbc-plain"),
            ("null", "cipher_null-ecb"),
            ("aes-ecb-benbi", "aes-ecb"),
            ("aes:64-cbc-lmk", "aes:64-cbc-lmk"),
            ("aegis128-random", "aegis128-random"),
            ("aes-cbc-essiv:sha3-256", "aes-cbc-essiv:sha3-256"),
        ] {
            assert_eq!(spec(short).folded().to_string(), full);
        }
    }

    #[test]
    fn api_and_driver_names_reveal_cipher_and_mode() {
        for (text, family) in [
            ("capi:xts(aes)-plain64", "aes-xts"),
            ("capi:xts-aes-aesni-plain64", "aes-xts"),
            ("capi:xts(ecb(aes-generic))-plain64", "aes-xts"),
            (
                "capi:authenc(hmac(sha256),cbc(aes))-essiv:sha256",
                "aes-cbc",
            ),
            (
                "capi:adiantum(xchacha12,aes)-plain64",
                "xchacha12,aes-adiantum",
            ),
            ("capi:xts(paes)-plain64", "paes-xts"),
        ] {
            assert_eq!(
                (
                    spec(text).family().as_str(),
                    spec(text).to_string().as_str()
                ),
                (family, text)
            );
        }
    }

    #[test]
    fn slips_get_the_nearest_name() {
        assert!(
            "aes-xts-plian64"
                .parse::<Spec>()
                .unwrap_err()
                .contains("`plain64`")
        );
        assert!(
            "aes-256-xts"
                .parse::<Spec>()
                .unwrap_err()
                .contains("OpenSSL")
        );
        assert!(
            spec("serpnet-xts-plain64")
                .likely_typo()
                .unwrap()
                .contains("`serpent`")
        );
        assert_eq!(spec("paes-xts-plain64").likely_typo(), None);
    }

    proptest! {
        #[test]
        fn a_printed_spec_reads_back(text in "(capi:)?(aes|xts|plain|essiv|sha1|2|[-:(),]){1,8}", bits in 0..600u32) {
            if let Ok(first) = text.parse::<Spec>() {
                prop_assert_eq!(&spec(&first.to_string()), &first);
                let keyed = Keyed { spec: first, bits };
                prop_assert!(keyed.check().is_err() || keyed.strength().is_none_or(|strength| strength <= bits));
            }
        }
    }
}

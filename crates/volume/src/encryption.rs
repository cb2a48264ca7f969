//! How a segment is encrypted, and how strong that is.

use super::fields;
use cipher::{CryptTable, Iv, Keyed, Rating, Security, Spec, catalog};
use lazy_regex::regex;
use std::fmt::{self, Display};

/// One spec, or a TrueCrypt cascade of several with a key each. Never empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SegmentCipher(Vec<Spec>);

impl SegmentCipher {
    pub fn parse(text: &str) -> Option<Self> {
        // A bare word is a valid spec, so a key in the wrong field would pass as one.
        if fields::may_hold_key(text) {
            return None;
        }

        let text = text.trim().to_lowercase();
        let cascade =
            regex!(r"^((?:(?:aes|serpent|twofish|camellia|kuznyechik|blowfish_le)-){2,3})(.+)$");
        let Some(parts) = cascade.captures(&text) else {
            return text.parse::<Spec>().ok().map(Self::from);
        };
        let layer = |name| format!("{name}-{}", &parts[2]).parse().ok();
        let layers: Option<_> = parts[1].split_terminator('-').map(layer).collect();
        layers.map(Self)
    }

    pub fn single(&self) -> Option<&Spec> {
        self.0.first().filter(|_| self.0.len() == 1)
    }

    pub fn layers(&self) -> &[Spec] {
        &self.0
    }
}

impl From<Spec> for SegmentCipher {
    fn from(spec: Spec) -> Self {
        Self(vec![spec])
    }
}

impl Display for SegmentCipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((last, outer)) = self.0.split_last() else {
            return Ok(());
        };
        for spec in outer {
            write!(f, "{}-", spec.cipher)?;
        }
        write!(f, "{last}")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SegmentEncryption {
    pub cipher: Option<SegmentCipher>,
    /// Of the whole key that the software gets, with that of any HMAC.
    pub key_bits: Option<u32>,
    pub sector_size: Option<u32>,
    pub iv_large_sectors: bool,
    pub integrity: Option<IntegrityTag>,
}

/// Sectors are authenticated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IntegrityTag {
    /// Such as `hmac(sha256)`. ZFS, whose cipher makes the tag, has none.
    pub name: Option<String>,
    /// Its share of the volume key.
    pub key_bits: u32,
}

impl IntegrityTag {
    /// From a name such as `hmac(sha256)` or `aead`, and the key's length if that is stated.
    pub(super) fn of(name: &str, stated_bits: Option<u32>) -> Self {
        let is_used = |(hash, _): &&(&str, u32)| name.contains(&format!("hmac({hash})"));
        let digest_bits = catalog::HASHES.iter().find(is_used).map(|(_, bits)| *bits);
        Self {
            name: Some(fields::hash(name)),
            key_bits: stated_bits.or(digest_bits).unwrap_or(0),
        }
    }
}

impl SegmentEncryption {
    pub(super) fn of_table(table: &CryptTable) -> Self {
        Self {
            cipher: SegmentCipher::parse(&table.cipher),
            key_bits: table.key_bits,
            sector_size: Some(table.sector_size),
            iv_large_sectors: table.iv_large_sectors,
            integrity: table.integrity.then(|| {
                let hmac = regex!(r"hmac\([a-z0-9-]+\)").find(&table.cipher);
                IntegrityTag::of(hmac.map_or("aead", |name| name.as_str()), None)
            }),
        }
    }

    pub(super) fn layers(&self) -> &[Spec] {
        self.cipher.as_ref().map_or(&[], SegmentCipher::layers)
    }

    /// The key's length without that of an HMAC.
    pub fn cipher_key_bits(&self) -> Option<u32> {
        let hmac_bits = self.integrity.as_ref().map_or(0, |tag| tag.key_bits);
        self.key_bits?.checked_sub(hmac_bits)
    }

    /// IBM Z's protected-key AES: the volume key is a blob that only that machine can unwrap.
    pub fn has_wrapped_key(&self) -> bool {
        self.layers().iter().any(|spec| spec.cipher == "paes")
    }

    /// Whether the IV counts sectors in 32 bits.
    pub(crate) fn has_short_iv(&self) -> bool {
        let is_short = |spec: &Spec| spec.iv == Some(Iv::Plain) && spec.mode != "ecb";
        self.layers().iter().any(is_short)
    }

    /// Bits of key that an attacker has to search. A cascade counts as its strongest layer.
    pub fn strength(&self) -> Option<u32> {
        let layers = self.layers().iter();
        layers.filter_map(|spec| self.layer_strength(spec)).max()
    }

    /// That of the best layer. The IV's width is left out: the volume's size decides on that.
    pub fn rating(&self) -> Option<Rating> {
        let ratings = self.layers().iter().map(|spec| self.layer_rating(spec));
        ratings.min_by_key(|rating| rating.security)
    }

    fn layer_strength(&self, spec: &Spec) -> Option<u32> {
        let bits = self.cipher_key_bits()? / self.layers().len() as u32;

        match spec.cipher.as_str() {
            "aegis128" => (bits == 128).then_some(bits),
            _ => Keyed {
                spec: spec.clone(),
                bits,
            }
            .strength(),
        }
    }

    fn layer_rating(&self, spec: &Spec) -> Rating {
        let mut rated = spec.clone();
        if rated.iv == Some(Iv::Plain) {
            rated.iv = Some(Iv::Plain64);
        }

        let is_aegis = spec.cipher == "aegis128" && spec.iv == Some(Iv::Random);
        // ZFS derives a new key before a nonce could repeat.
        let is_zfs = spec.is_authenticated() && spec.iv.is_none() && self.integrity.is_some();
        // The catalog has only what can be benchmarked, which these cannot.
        match (spec.cipher.as_str(), spec.iv) {
            _ if is_aegis || is_zfs => {
                return Rating {
                    security: Security::Sound,
                    reasons: Vec::new(),
                };
            }
            // ChaCha20-Poly1305 has GCM's 96-bit nonce, and so its fault.
            ("chacha20" | "rfc7539", Some(Iv::Random)) => {
                (rated.cipher, rated.mode) = ("aes".into(), "gcm".into());
            }
            ("paes", _) => rated.cipher = "aes".into(),
            _ => {}
        }
        rated.rating(self.layer_strength(spec))
    }
}

//! The ciphers, modes and hashes that cryptmark knows. A new one is a new row.

use super::Security::{self, Broken, Legacy, Sound};
use system::text::list;

/// Key lengths in bits: `min` to `max`, in steps.
#[derive(Clone, Copy)]
pub struct Keys {
    pub min: u32,
    pub max: u32,
    step: u32,
}

impl Keys {
    pub fn allow(self, bits: u32) -> bool {
        (self.min..=self.max).contains(&bits) && (bits - self.min).is_multiple_of(self.step)
    }

    /// The lengths in words, after `scale` turns each into a volume key's length.
    pub fn describe(self, scale: impl Fn(u32) -> u32) -> String {
        let all: Vec<u32> = (self.min..=self.max)
            .step_by(self.step as usize)
            .map(&scale)
            .collect();
        match all[..] {
            [first, second, _, _, _, _, .., last] => {
                format!("{first} to {last} bits in steps of {}", second - first)
            }
            _ => format!("{} bits", list(all, "or")),
        }
    }
}

pub struct Cipher {
    pub name: &'static str,
    /// Bytes per block; 1 for a stream cipher.
    pub block: usize,
    pub keys: Keys,
    /// The best that any spec with this cipher can be rated, and why it is not `Sound`.
    pub security: Security,
    pub remark: &'static str,
}

const fn cipher(
    name: &'static str,
    block: usize,
    (min, max, step): (u32, u32, u32),
    security: Security,
    remark: &'static str,
) -> Cipher {
    Cipher {
        name,
        block,
        keys: Keys { min, max, step },
        security,
        remark,
    }
}

const USUAL: (u32, u32, u32) = (128, 256, 64);
const ONLY_128: (u32, u32, u32) = (128, 128, 8);
const OBSOLETE: &str = "the cipher is little studied, and Linux marks it obsolete";
const SHORT_KEY: &str = "its 56-bit key falls to brute force";

pub const NULL: &str = "cipher_null";

pub const CIPHERS: &[Cipher] = &[
    cipher("aes", 16, USUAL, Sound, ""),
    cipher("serpent", 16, (0, 256, 8), Sound, ""),
    cipher("twofish", 16, USUAL, Sound, ""),
    cipher("camellia", 16, USUAL, Sound, ""),
    cipher("aria", 16, USUAL, Sound, ""),
    cipher("sm4", 16, ONLY_128, Sound, ""),
    cipher(
        "cast6",
        16,
        (128, 256, 32),
        Legacy,
        "CAST-256 has had little study since it lost the AES contest",
    ),
    cipher(
        "tnepres",
        16,
        (0, 256, 8),
        Legacy,
        "it is Serpent with a byte-order mistake, and Linux has removed it",
    ),
    cipher("anubis", 16, (128, 320, 32), Legacy, OBSOLETE),
    cipher("seed", 16, ONLY_128, Legacy, OBSOLETE),
    cipher("cast5", 8, (40, 128, 8), Legacy, ""),
    cipher("blowfish", 8, (32, 448, 8), Legacy, ""),
    cipher(
        "des3_ede",
        8,
        (192, 192, 8),
        Legacy,
        "NIST has disallowed Triple DES for encryption since 2024",
    ),
    cipher("khazad", 8, ONLY_128, Legacy, OBSOLETE),
    cipher("xtea", 8, ONLY_128, Legacy, OBSOLETE),
    cipher(
        "xeta",
        8,
        ONLY_128,
        Legacy,
        "it is XTEA with a programming mistake, and Linux marks it obsolete",
    ),
    cipher(
        "tea",
        8,
        ONLY_128,
        Broken,
        "TEA has equivalent keys and falls to related-key attacks",
    ),
    cipher("des", 8, (64, 64, 8), Broken, SHORT_KEY),
    cipher("fcrypt", 8, (64, 64, 8), Broken, SHORT_KEY),
    cipher(
        "arc4",
        1,
        (8, 2048, 8),
        Broken,
        "RC4's keystream is biased, and is reused whenever a sector is rewritten",
    ),
    cipher(
        "salsa20",
        1,
        (128, 256, 128),
        Broken,
        "a stream cipher reuses its keystream when a sector is rewritten",
    ),
    cipher("xchacha12,aes", 16, (256, 256, 8), Sound, ""),
    cipher("xchacha20,aes", 16, (256, 256, 8), Sound, ""),
    cipher(NULL, 1, (0, 0, 8), Broken, "it does not encrypt"),
];

pub fn find(name: &str) -> Option<&'static Cipher> {
    CIPHERS.iter().find(|cipher| cipher.name == name)
}

/// The spec of each cipher in the best mode that it can have.
pub fn in_best_modes() -> Vec<String> {
    let specs = CIPHERS
        .iter()
        .flat_map(|cipher| match (cipher.name, cipher.block) {
            ("aes", _) => vec!["aes-xts-plain64".into(), "aes-hctr2-plain64".into()],
            (name, _) if name.contains(',') => vec![format!("{name}-adiantum-plain64")],
            (name @ (NULL | "arc4"), _) => vec![format!("{name}-ecb")],
            (name, 16) => vec![format!("{name}-xts-plain64")],
            (name, 8) => vec![format!("{name}-cbc-eboiv")],
            (name, _) => vec![format!("{name}-cbc-plain64")],
        });
    specs.collect()
}

/// Modes that chain one cipher's blocks.
pub const BLOCK_MODES: [&str; 6] = ["xts", "cbc", "lrw", "pcbc", "ctr", "ecb"];
/// Modes that treat a sector as one block.
pub const WIDE_MODES: [&str; 2] = ["adiantum", "hctr2"];
/// Authenticated modes, which need dm-integrity underneath.
pub(crate) const AEAD_MODES: [&str; 2] = ["gcm", "ccm"];

pub fn modes() -> impl Iterator<Item = &'static str> {
    BLOCK_MODES.into_iter().chain(WIDE_MODES).chain(AEAD_MODES)
}

/// Real names that look like slips for the ones above.
pub(crate) const LOOKALIKES: [&str; 6] = ["paes", "chacha20", "cts", "cfb", "ofb", "xctr"];

/// Hashes by their kernel name, with the digest's length in bits.
pub const HASHES: [(&str, u32); 11] = [
    ("sha256", 256),
    ("sha3-256", 256),
    ("sm3", 256),
    ("wp256", 256),
    ("md5", 128),
    ("sha1", 160),
    ("rmd160", 160),
    ("sha224", 224),
    ("sha384", 384),
    ("sha512", 512),
    ("wp512", 512),
];

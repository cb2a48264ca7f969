//! The parameters of a dm-crypt table line.

use itertools::Itertools;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;
use system::cryptsetup::Feature;
use system::macros::words;
use system::units::{Bytes, SECTOR};
use zeroize::Zeroizing;

words! {
    /// The options of dm-crypt that affect speed.
    Flag, "dm-crypt flag" {
        SameCpuCrypt = "same_cpu_crypt", SubmitFromCryptCpus = "submit_from_crypt_cpus",
        NoReadWorkqueue = "no_read_workqueue", NoWriteWorkqueue = "no_write_workqueue", HighPriority = "high_priority",
    }
}

impl Flag {
    /// The minor version of the crypt target that brought the flag.
    pub fn since_target(self) -> u32 {
        match self {
            Self::SameCpuCrypt | Self::SubmitFromCryptCpus => 14,
            Self::NoReadWorkqueue | Self::NoWriteWorkqueue => 22,
            Self::HighPriority => 26,
        }
    }

    pub fn feature(self) -> Feature {
        match self {
            Self::SameCpuCrypt | Self::SubmitFromCryptCpus => Feature::CpuFlags,
            Self::NoReadWorkqueue | Self::NoWriteWorkqueue => Feature::WorkqueueFlags,
            Self::HighPriority => Feature::HighPriority,
        }
    }
}

#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct Flags(pub BTreeSet<Flag>);

impl Flags {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for Flags {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self::default());
        }
        // crypttab spells them with dashes, and cryptsetup with a prefix.
        let one = |word: &str| {
            word.trim()
                .trim_start_matches("--")
                .trim_start_matches("perf-")
                .replace('-', "_")
                .parse()
        };
        text.split('+').map(one).collect::<Result<_, _>>().map(Self)
    }
}

impl Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        write!(f, "{}", self.0.iter().format("+"))
    }
}

/// Everything in a table line but the key itself, which never enters this type.
#[derive(Clone, Debug, PartialEq)]
pub struct CryptTable {
    pub cipher: String,
    /// Unknown where a paste has had its key cut out.
    pub key_bits: Option<u32>,
    pub device: String,
    pub offset: Bytes,
    pub sector_size: u32,
    pub flags: Flags,
    pub iv_large_sectors: bool,
    pub integrity: bool,
}

impl CryptTable {
    /// Reads what follows the word `crypt`.
    pub fn parse(parameters: &str) -> Option<Self> {
        let words: Vec<&str> = parameters.split_whitespace().collect();
        let [cipher, key, _iv_offset, device, offset, ref options @ ..] = words[..] else {
            return None;
        };
        let key_bytes = match key.strip_prefix(':') {
            Some(reference) => reference.split(':').next()?.parse().ok(),
            None if key == "-" => Some(0),
            None => u16::try_from(key.len() / 2)
                .ok()
                .filter(|_| key.bytes().all(|byte| byte.is_ascii_hexdigit())),
        };
        let sector_size = options
            .iter()
            .find_map(|option| option.strip_prefix("sector_size:"))
            .unwrap_or("512");
        Some(Self {
            cipher: cipher.into(),
            key_bits: key_bytes.map(|bytes| u32::from(bytes) * 8),
            device: device.into(),
            offset: Bytes(offset.parse::<u64>().ok()?.checked_mul(SECTOR)?),
            sector_size: sector_size.parse().ok()?,
            flags: Flags(
                options
                    .iter()
                    .filter_map(|option| option.parse().ok())
                    .collect(),
            ),
            iv_large_sectors: options.contains(&"iv_large_sectors"),
            integrity: options
                .iter()
                .any(|option| option.starts_with("integrity:")),
        })
    }

    /// The line for the kernel, with `key` as it is to be spelled there.
    pub fn parameters(&self, key: &str) -> Zeroizing<String> {
        let mut options: Vec<String> = self.flags.0.iter().map(Flag::to_string).collect();
        if self.sector_size != 512 {
            options.push(format!("sector_size:{}", self.sector_size));
        }
        let tail = if options.is_empty() {
            String::new()
        } else {
            format!(" {} {}", options.len(), options.join(" "))
        };
        let key = if key.is_empty() { "-" } else { key };
        Zeroizing::new(format!(
            "{} {key} 0 {} {}{tail}",
            self.cipher,
            self.device,
            self.offset.sectors()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reads_back_as_written() {
        let line = "aes-xts-plain64 00ff00ff 0 7:1 2048 2 no_read_workqueue sector_size:4096";
        let table = CryptTable::parse(line).unwrap();
        assert_eq!(
            (table.key_bits, table.offset, table.sector_size),
            (Some(32), Bytes::mib(1), 4096)
        );
        assert_eq!(*table.parameters("00ff00ff"), line);
    }

    #[test]
    fn only_the_length_of_a_key_is_kept() {
        let bits = |key| {
            CryptTable::parse(&format!("aes {key} 0 7:1 0"))
                .unwrap()
                .key_bits
        };
        assert_eq!(
            [":64:logon:cryptsetup:x-d0", "-", "<hidden>"].map(bits),
            [Some(512), Some(0), None]
        );
    }
}

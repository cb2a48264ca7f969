//! What a result says of its machine and disk. People post these files: no names or serial numbers.

use crate::macros::words;
use crate::raid::Geometry;
use crate::units::Bytes;
use lazy_regex::regex;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub os: Option<String>,
    pub kernel: Option<String>,
    pub arch: Option<String>,
    pub cpu: Option<String>,
    pub cores: Option<u32>,
    pub memory: Option<Bytes>,
    /// The CPU's instructions that matter to ciphers. `None` where they are not known.
    pub features: Option<Vec<String>>,
    pub microcode: Option<String>,
    pub governor: Option<String>,
    /// `off`, or the setting in force.
    pub mitigations: Option<String>,
    /// The kernel's word on each CPU flaw that this CPU has.
    pub vulnerabilities: BTreeMap<String, String>,
    pub hypervisor: Option<String>,
    pub emulated: bool,
    pub on_battery: bool,
    pub cryptsetup: Option<Version>,
    /// Without AF_ALG, cryptsetup cannot use every cipher for its key slots.
    pub lacks_af_alg: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zfs: Option<OpenZfs>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenZfs {
    pub version: String,
    /// Its own implementations of AES and GCM, with the chosen one in brackets.
    pub aes: Option<String>,
    pub gcm: Option<String>,
}

impl Host {
    pub fn has_aes(&self) -> Option<bool> {
        self.features
            .as_ref()
            .map(|features| features.iter().any(|feature| feature == "aes"))
    }
}

words! { Medium, "medium" { Disk = "disk", Ram = "ram", Overlay = "overlay", Network = "network" } }

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Disk {
    /// The kernel's names for the devices.
    pub name: Option<String>,
    pub model: Option<String>,
    pub medium: Option<Medium>,
    /// Where a scratch file was used.
    pub filesystem: Option<String>,
    pub size: Option<Bytes>,
    pub physical_sector: Option<u32>,
    pub geometry: Option<Geometry>,
    /// There is encryption under the baseline too.
    pub encrypted: bool,
    /// That encryption is the filesystem's own, with no dm-crypt under it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_files_encrypted: bool,
    pub read_only: bool,
    pub slow: bool,
    /// Reads may be answered from a cache, such as the ARC.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    /// It can encrypt by itself, in these two ways.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub opal: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inline_encryption: bool,
    /// The scratch file is copied on write.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub copy_on_write: bool,
}

impl Disk {
    pub fn is_loop(&self) -> bool {
        self.name.as_ref().is_some_and(|name| name.contains("loop"))
    }

    /// A scratch file that is not on a disk, or that stays in ZFS's cache, says nothing of any disk.
    pub fn misleads(&self) -> bool {
        self.filesystem
            .as_ref()
            .is_some_and(|name| self.medium != Some(Medium::Disk) || (name == "zfs" && self.cached))
    }
}

impl Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match (&self.name, &self.model) {
            (Some(name), Some(model)) => Some(format!("{name} ({model})")),
            (name, _) => name.clone(),
        };
        match (&self.filesystem, name) {
            (Some(filesystem), Some(name)) => write!(f, "a scratch file on {filesystem} on {name}"),
            (Some(filesystem), None) => write!(f, "a scratch file on {filesystem}"),
            (None, Some(name)) => write!(
                f,
                "{name}{}",
                if self.read_only { ", read-only" } else { "" }
            ),
            (None, None) => f.write_str("a RAM disk"),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub struct Version(pub [u32; 3]);

impl FromStr for Version {
    type Err = String;

    /// The first version number in `text`.
    fn from_str(text: &str) -> Result<Self, String> {
        let parts = regex!(r"([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?")
            .captures(text)
            .ok_or("no version number")?;
        Ok(Self([1, 2, 3].map(|index| {
            parts
                .get(index)
                .and_then(|part| part.as_str().parse().ok())
                .unwrap_or(0)
        })))
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0[0], self.0[1], self.0[2])
    }
}

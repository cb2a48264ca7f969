//! Linux block devices, as sysfs shows them.

use super::{entries, file_name, number, read};
use crate::raid::{Geometry, Level};
use crate::units::{Bytes, SECTOR};
use lazy_regex::regex;
use std::fmt::{self, Display};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dev {
    pub major: u32,
    pub minor: u32,
}

/// Bytes that a device has moved since boot.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moved {
    pub read: u64,
    pub written: u64,
}

impl Moved {
    /// What has moved between two readings, if both could be taken.
    pub fn between(before: Option<Self>, after: Option<Self>) -> Option<Self> {
        Some(Self {
            read: after?.read.saturating_sub(before?.read),
            written: after?.written.saturating_sub(before?.written),
        })
    }
}

impl std::iter::Sum for Moved {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            read: sum.read + one.read,
            written: sum.written + one.written,
        })
    }
}

/// What a device is, as far as that can be told without root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A mapping that cryptsetup made to encrypt another device.
    Crypt,
    Integrity,
    LogicalVolume,
    /// A mapping of multipath or kpartx.
    Passthrough,
    /// Any other mapping, which may encrypt.
    OtherMapping,
    Array,
    Loop,
    /// A RAM disk or zram.
    Memory,
    Zvol,
    Disk,
}

impl Dev {
    pub fn kind(self) -> Kind {
        let whole = self.whole();
        if let Some(name) = self.dm_name() {
            let uuid = self.dm_uuid();
            return match uuid.split('-').take(2).collect::<Vec<_>>()[..] {
                ["CRYPT", "INTEGRITY"] => Kind::Integrity,
                ["CRYPT", "SUBDEV"] if name.ends_with("_dif") => Kind::Integrity,
                ["CRYPT", "VERITY"] => Kind::OtherMapping,
                ["CRYPT", _] => Kind::Crypt,
                ["LVM", _] => Kind::LogicalVolume,
                [owner, _] if regex!("^(?:mpath|part[0-9]+)$").is_match(owner) => Kind::Passthrough,
                _ => Kind::OtherMapping,
            };
        }
        if whole.attribute("md/level").is_some() {
            return Kind::Array;
        }
        match whole.name().trim_end_matches(|c: char| c.is_ascii_digit()) {
            "loop" => Kind::Loop,
            "ram" | "zram" => Kind::Memory,
            "zd" => Kind::Zvol,
            _ => Kind::Disk,
        }
    }

    pub(crate) fn is_on_network(self) -> bool {
        regex!("^[nr]bd").is_match(&self.name())
    }

    /// Its name, if it is a mapping.
    pub fn dm_name(self) -> Option<String> {
        self.attribute("dm/name")
    }

    pub fn dm_uuid(self) -> String {
        self.attribute("dm/uuid").unwrap_or_default()
    }

    pub fn is_read_only(self) -> bool {
        self.attribute("ro").as_deref() == Some("1")
    }

    pub fn is_suspended(self) -> bool {
        self.attribute("dm/suspended").as_deref() == Some("1")
    }

    /// The file behind a loop device.
    pub fn backing_file(self) -> Option<PathBuf> {
        self.whole()
            .attribute("loop/backing_file")
            .map(PathBuf::from)
    }

    pub fn from_raw(raw: u64) -> Self {
        Self {
            major: rustix::fs::major(raw),
            minor: rustix::fs::minor(raw),
        }
    }

    /// The device that a path names, through any symlinks.
    pub fn of_node(path: &Path) -> Option<Self> {
        let metadata = path
            .metadata()
            .ok()
            .filter(|metadata| metadata.file_type().is_block_device())?;
        Some(Self::from_raw(metadata.rdev()))
    }

    pub fn of_folder(folder: &Path) -> Option<Self> {
        read(folder.join("dev"))?.parse().ok()
    }

    pub fn all() -> Vec<Self> {
        entries("/sys/class/block")
            .iter()
            .filter_map(|folder| Self::of_folder(folder))
            .collect()
    }

    pub fn sysfs(self) -> PathBuf {
        format!("/sys/dev/block/{self}").into()
    }

    pub fn attribute(self, name: &str) -> Option<String> {
        read(self.sysfs().join(name))
    }

    pub fn name(self) -> String {
        self.sysfs()
            .canonicalize()
            .map_or_else(|_| self.to_string(), |path| file_name(&path))
    }

    /// Its path by the kernel's own name.
    pub fn node(self) -> PathBuf {
        super::tool::dev(&self.name())
    }

    /// The disk that a partition is on, or the device itself.
    pub fn whole(self) -> Self {
        self.attribute("partition")
            .and_then(|_| Self::of_folder(&self.sysfs().join("..")))
            .unwrap_or(self)
    }

    pub fn queue(self, name: &str) -> Option<u64> {
        number(self.whole().sysfs().join("queue").join(name))
    }

    pub fn logical_sector(self) -> u32 {
        self.queue("logical_block_size").unwrap_or(512) as u32
    }

    pub fn size(self) -> Option<Bytes> {
        Some(Bytes(number(self.sysfs().join("size"))? * SECTOR))
    }

    fn linked(self, folder: &str) -> Vec<Self> {
        entries(self.sysfs().join(folder))
            .iter()
            .filter_map(|entry| Self::of_folder(entry))
            .collect()
    }

    pub fn partitions(self) -> Vec<Self> {
        self.linked("")
            .into_iter()
            .filter(|part| *part != self && part.whole() == self)
            .collect()
    }

    pub fn holders(self) -> Vec<Self> {
        self.linked("holders")
    }

    pub fn members(self) -> Vec<Self> {
        self.whole().linked("slaves")
    }

    /// This device and everything under it.
    pub fn with_all_below(self) -> Vec<Self> {
        [self]
            .into_iter()
            .chain(self.members().into_iter().flat_map(Self::with_all_below))
            .collect()
    }

    /// The devices at the bottom of that.
    pub fn leaves(self) -> Vec<Self> {
        let mut all = self.with_all_below();
        all.retain(|dev| dev.members().is_empty());
        all
    }

    /// `None` where the device keeps no count, as a RAM disk does not.
    pub fn moved(self) -> Option<Moved> {
        if self.queue("iostats") != Some(1) {
            // A stacked device may have its counters off. One device under it sees the same bytes,
            // but the members of a mirror or a cache do not.
            return match self.members()[..] {
                [only] => only.moved(),
                _ => None,
            };
        }

        let stat = self.attribute("stat")?;
        let sectors = |index| stat.split_whitespace().nth(index)?.parse::<u64>().ok();
        Some(Moved {
            read: sectors(2)? * SECTOR,
            written: sectors(6)? * SECTOR,
        })
    }

    /// The striping of this array, or of the one that it maps.
    pub fn geometry(self) -> Option<Geometry> {
        let md = |name: &str| self.whole().attribute(&format!("md/{name}"));
        if let Some(level) = md("level").and_then(|level| level.parse::<Level>().ok()) {
            let chunk = md("chunk_size")?
                .parse()
                .ok()
                .filter(|chunk| *chunk > 0 && level != Level::Raid1)?;
            return Some(Geometry::of(
                level,
                md("raid_disks")?.split(' ').next()?.parse().ok()?,
                Bytes(chunk),
            ));
        }
        // Some USB bridges report an optimal size that is no stripe, so a real chunk has to divide it.
        let chunk = self.queue("minimum_io_size")?;
        let stripe = self.queue("optimal_io_size")?;
        (chunk >= 16384 && stripe > chunk && stripe % chunk == 0).then_some(Geometry {
            chunk: Bytes(chunk),
            stripe: Bytes(stripe),
        })
    }

    /// Why an array here or below would give a wrong figure now.
    pub fn unsteady(self) -> Option<String> {
        for dev in self.with_all_below().into_iter().map(Self::whole) {
            let name = dev.name();
            if dev.attribute("md/degraded").is_some_and(|gone| gone != "0") {
                return Some(format!("the array {name} is degraded"));
            }
            if let Some(action) = dev.attribute("md/sync_action").filter(|one| one != "idle") {
                return Some(format!("the array {name} is not idle ({action})"));
            }
        }
        None
    }
}

impl FromStr for Dev {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (major, minor) = text.split_once(':').ok_or(())?;
        Ok(Self {
            major: major.parse().map_err(drop)?,
            minor: minor.parse().map_err(drop)?,
        })
    }
}

impl Display for Dev {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.major, self.minor)
    }
}

//! The layers of a storage stack, and the orders in which they make sense.

use super::source::{Engine, FileScheme};
use itertools::Itertools;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt::{self, Display};
use std::str::FromStr;
use system::macros::words;
use system::raid::Level;
use system::text::{list, unknown};
use system::units::{Bytes, MIB};

words! { Filesystem, "filesystem" { Ext4 = "ext4", Xfs = "xfs", Btrfs = "btrfs", F2fs = "f2fs" }
}

words! {
    /// How a ZFS pool joins its disks.
    PoolLayout, "pool" { Stripe = "zfs", Mirror = "zfs-mirror", Raidz1 = "zfs-raidz1", Raidz2 = "zfs-raidz2" }
}

impl PoolLayout {
    /// OpenZFS charges each dirty byte 24 times against the free space, and stalls the writer beyond that.
    /// From the smaller of these sizes on, a file that is worth measuring stays clear of that.
    pub const USUAL_MEMBER: Bytes = Bytes::mib(1024);
    pub const LEAST_ROOMY_MEMBER: Bytes = Bytes::mib(384);

    /// The largest file that can be rewritten on members of this size without stalls.
    pub fn file_size(member: Bytes) -> Option<Bytes> {
        /// What a pool keeps for itself.
        const RESERVED: Bytes = Bytes::mib(128);
        (member >= Self::LEAST_ROOMY_MEMBER)
            .then(|| Bytes((member.0 - RESERVED.0) / 28).round_down(MIB))
    }

    /// Its word in `zpool create`.
    pub fn vdev(self) -> Option<&'static str> {
        self.word().strip_prefix("zfs-")
    }

    fn least_members(self) -> u32 {
        match self {
            Self::Stripe => 1,
            Self::Mirror => 2,
            Self::Raidz1 => 3,
            Self::Raidz2 => 4,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumTryAs)]
pub enum Layer {
    Crypt,
    Luks2,
    /// A scheme that encrypts files.
    Files(Engine),
    Raid(Level),
    Filesystem(Filesystem),
    Pool(PoolLayout),
}

impl Layer {
    fn all() -> impl Iterator<Item = Self> {
        let raids = Level::ALL.iter().copied().map(Self::Raid);
        let filesystems = Filesystem::ALL.iter().copied().map(Self::Filesystem);
        [Self::Crypt, Self::Luks2]
            .into_iter()
            .chain(crate::engine::engines().filter_map(Engine::layer))
            .chain(PoolLayout::ALL.iter().copied().map(Self::Pool))
            .chain(raids)
            .chain(filesystems)
    }

    fn word(self) -> &'static str {
        match self {
            Self::Crypt => "crypt",
            Self::Luks2 => "luks2",
            Self::Raid(level) => level.word(),
            Self::Filesystem(filesystem) => filesystem.word(),
            Self::Pool(pool) => pool.word(),
            Self::Files(engine) => engine.0.name,
        }
    }

    /// Its name in a sentence.
    pub fn title(self) -> String {
        match self {
            Self::Crypt => "dm-crypt".into(),
            Self::Luks2 => "LUKS2".into(),
            Self::Files(engine) => self
                .file_scheme()
                .map_or(engine.name, |files| files.title)
                .into(),
            Self::Raid(level) => format!("RAID-{}", level.word().trim_start_matches("raid")),
            Self::Filesystem(kind) => kind.to_string(),
            Self::Pool(pool) => pool
                .vdev()
                .map_or("ZFS".into(), |shape| format!("ZFS {shape}")),
        }
    }

    pub fn encrypts(self) -> bool {
        match self {
            Self::Crypt | Self::Luks2 | Self::Files(_) => true,
            Self::Raid(_) | Self::Filesystem(_) | Self::Pool(_) => false,
        }
    }

    pub fn file_scheme(self) -> Option<&'static FileScheme> {
        self.try_as_files()?.0.files.as_ref()
    }

    /// Whether it can lie directly on `below`.
    fn fits_on(self, below: Option<Self>) -> bool {
        match self.file_scheme() {
            Some(files) => below.is_some_and(|below| files.goes_on.contains(&below)),
            None => below.is_none_or(|below| !below.holds_files() && below.file_scheme().is_none()),
        }
    }

    fn joins(self) -> bool {
        matches!(self, Self::Raid(_) | Self::Pool(_))
    }

    pub fn holds_files(self) -> bool {
        matches!(self, Self::Filesystem(_) | Self::Pool(_))
    }
}

/// Layers, bottom first. Exactly one of them encrypts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Layout(Vec<Layer>);

impl Layout {
    pub fn only(layer: Layer) -> Self {
        Self(vec![layer])
    }

    pub fn layers(&self) -> &[Layer] {
        &self.0
    }

    pub fn has(&self, layer: Layer) -> bool {
        self.0.contains(&layer)
    }

    /// A single plain mapping.
    pub fn is_plain(&self) -> bool {
        self.0 == [Layer::Crypt]
    }

    pub fn raid(&self) -> Option<Level> {
        self.0.iter().find_map(|layer| layer.try_as_raid())
    }

    pub fn pool(&self) -> Option<PoolLayout> {
        self.0.iter().find_map(|layer| layer.try_as_pool())
    }

    pub fn filesystem(&self) -> Option<Filesystem> {
        self.0.iter().find_map(|layer| layer.try_as_filesystem())
    }

    pub fn file_scheme(&self) -> Option<&'static FileScheme> {
        self.0.iter().find_map(|layer| layer.file_scheme())
    }

    /// Whether files are encrypted above the filesystem, and no mapping under it.
    pub fn encrypts_files(&self) -> bool {
        self.file_scheme().is_some()
    }

    /// The simplest stack that has `layer` for its encryption.
    pub fn around(layer: Layer) -> Self {
        let below = layer
            .file_scheme()
            .and_then(|files| files.goes_on.first().copied());
        Self(below.into_iter().chain([layer]).collect())
    }

    /// The array that the encryption sits on, if it does.
    pub fn raid_below(&self) -> Option<Level> {
        self.0.first()?.try_as_raid()
    }

    pub fn joins(&self) -> bool {
        self.0.iter().any(|layer| layer.joins())
    }

    pub fn holds_files(&self) -> bool {
        self.0.iter().any(|layer| layer.holds_files())
    }

    pub fn least_members(&self) -> u32 {
        self.raid()
            .map(Level::least_members)
            .or(self.pool().map(PoolLayout::least_members))
            .unwrap_or(1)
    }

    /// The smallest member on which every layer can be made.
    pub fn least_size(&self, members: u32, offset: Bytes) -> Bytes {
        let top: u64 = match self.0.iter().find(|layer| layer.holds_files()) {
            Some(Layer::Filesystem(Filesystem::Xfs)) => 320,
            Some(Layer::Filesystem(Filesystem::Btrfs)) => 160,
            Some(Layer::Pool(_) | Layer::Filesystem(Filesystem::F2fs)) => 96,
            Some(Layer::Filesystem(Filesystem::Ext4)) => 16,
            _ => 4,
        };
        let (share, superblock) = self
            .raid()
            .map_or((1, 0), |level| (level.data_members(members).into(), 4));
        let offset = offset
            .0
            .div_ceil(MIB)
            .div_ceil(if self.raid_below().is_some() {
                share
            } else {
                1
            });
        Bytes::mib(top.div_ceil(share) + offset + superblock)
    }
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let layer = |word: &str| {
            let found = Layer::all().find(|layer| layer.word().eq_ignore_ascii_case(word.trim()));
            found.ok_or_else(|| {
                unknown(
                    "layer",
                    word,
                    &Layer::all().map(Layer::word).collect::<Vec<_>>(),
                )
            })
        };
        let layers: Vec<Layer> = text.split('+').map(layer).collect::<Result<_, _>>()?;
        let count = |test: fn(Layer) -> bool| layers.iter().filter(|layer| test(**layer)).count();
        let belows = [None].into_iter().chain(layers.iter().copied().map(Some));
        let misfit = layers
            .iter()
            .zip(belows)
            .find(|(layer, below)| !layer.fits_on(*below));

        if count(Layer::encrypts) != 1 {
            let words = list(
                Layer::all()
                    .filter(|layer| layer.encrypts())
                    .map(Layer::word),
                "or",
            );
            Err(format!(
                "a stack has one {words} layer, as in crypt+zfs-mirror; the baseline is added without it"
            ))
        } else if let Some((layer, _)) = misfit {
            Err(match layer.file_scheme() {
                Some(files) => {
                    let places = list(files.goes_on.iter().map(|below| below.word()), "or");
                    format!(
                        "{} goes on {places}, as in {}",
                        layer.word(),
                        Self::around(*layer)
                    )
                }
                None => {
                    "layers go bottom first, and a filesystem or ZFS comes last, as in crypt+zfs"
                        .into()
                }
            })
        } else if count(Layer::joins) > 1 {
            Err("a stack has at most one RAID or ZFS layer".into())
        } else {
            Ok(Self(layers))
        }
    }
}

impl Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|layer| layer.word()).join("+"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use system::raid::Geometry;

    #[test]
    fn only_orders_that_make_sense_parse() {
        for text in [
            "crypt",
            "raid5+crypt+xfs",
            "luks2+raid1+ext4",
            "crypt+zfs-mirror",
        ] {
            assert_eq!(text.parse::<Layout>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "raid5",
            "ext4+crypt",
            "crypt+luks2",
            "raid0+crypt+zfs-mirror",
        ] {
            assert!(text.parse::<Layout>().is_err(), "{text}");
        }
    }

    #[test]
    fn luks2_data_starts_on_a_full_stripe() {
        let offset = |members| {
            Geometry::luks2_offset(Some(Geometry::of(Level::Raid5, members, Bytes::kib(512))))
        };
        assert_eq!(
            [4, 5, 6].map(offset),
            [Bytes::kib(16896), Bytes::mib(16), Bytes::kib(17920)]
        );
    }
}

//! The ways in which setups can differ, other than their cipher. Labels, verdicts and `compare` all go by this list.

use super::layout::Layer;
use super::setup::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Setting {
    /// What encrypts, such as dm-crypt or fscrypt.
    Scheme,
    /// Whether the encryption lies above the array, or on each of its disks.
    Placement,
    Array,
    Filesystem,
    Member,
    Integrity,
    SectorSize,
    Flags,
    Driver,
    Chunk,
    StripeCache,
    Offset,
    Checksum,
    Run,
}

impl Setting {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        <Self as strum::VariantArray>::VARIANTS.iter().copied()
    }

    /// Whether it is a part of the layout, which `--stack` gives.
    pub fn is_of_layout(self) -> bool {
        [Self::Scheme, Self::Placement, Self::Array, Self::Filesystem].contains(&self)
    }

    /// Whether speed alone should decide it. The others also change what is stored, or how safely.
    pub fn is_chosen_by_speed(self) -> bool {
        match self {
            Self::Scheme
            | Self::Placement
            | Self::SectorSize
            | Self::Flags
            | Self::Chunk
            | Self::StripeCache
            | Self::Offset => true,
            Self::Array
            | Self::Filesystem
            | Self::Member
            | Self::Integrity
            | Self::Driver
            | Self::Checksum
            | Self::Run => false,
        }
    }

    /// Its value in a setup, as labels show it. `None` where it is not set, or does not apply.
    pub fn value(self, setup: &Setup) -> Option<String> {
        let layout = || Some(&setup.stack()?.layout);
        Some(match self {
            Self::Scheme => {
                let layer = layout()?.layers().iter().find(|layer| layer.encrypts())?;
                if *layer == Layer::Crypt && setup.source.makes_volumes() {
                    return Some(setup.engine()?.title().into());
                }
                layer.title()
            }
            Self::Placement => match (layout()?.raid(), layout()?.raid_below()) {
                (None, _) => return None,
                (Some(_), Some(_)) => "encryption of the array".into(),
                (Some(_), None) => "encryption of each disk".into(),
            },
            Self::Array => Layer::Raid(layout()?.raid()?).title(),
            Self::Filesystem => layout()?
                .layers()
                .iter()
                .find(|layer| layer.holds_files())?
                .title(),
            Self::Member => format!("member {}", setup.member()?),
            Self::Integrity if setup.lacks_journal() => {
                format!("{} integrity (no journal)", setup.integrity()?)
            }
            Self::Integrity => format!("{} integrity", setup.integrity()?),
            Self::SectorSize => format!("{}-byte sectors", setup.sector_size()?),
            Self::Flags => system::text::list(&setup.flags()?.0, "and"),
            Self::Driver => setup.pinned_driver()?.into(),
            Self::Chunk => format!("chunk {}", setup.stack()?.chunk?),
            Self::StripeCache => format!("stripe cache {}", setup.stripe_cache()?),
            Self::Offset => format!("offset {}", setup.offset()?),
            Self::Checksum => format!("{} checksums", setup.stack()?.checksum?),
            Self::Run => setup.run.clone()?,
        })
    }

    pub fn differs(self, one: &Setup, other: &Setup) -> bool {
        self.value(one) != self.value(other)
    }
}

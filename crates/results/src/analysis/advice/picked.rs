//! What `pick` has chosen.

use crate::analysis::advice::{CipherAdvice, Unlocking};
use cipher::Keyed;
use system::units::Time;
use volume::Grub;
use volume::suits::LARGE_SECTOR;

/// Key derivation that GRUB can open, and bear.
pub struct ForGrub {
    pub grub: Grub,
    /// What GRUB is expected to take.
    pub seconds: f64,
    /// What cryptsetup may take, or `None` where that would be below the lowest safe cost.
    pub calibrated: Option<Time>,
}

pub struct Picked {
    pub keyed: Keyed,
    pub sectors: SectorChoice,
    pub pbkdf: &'static str,
    pub arguments: Vec<String>,
    pub modules: Vec<String>,
    pub crypttab_options: Vec<&'static str>,
    pub is_in_fips_mode: bool,
    /// The grounds for the cipher and the key derivation, where the choice was free.
    pub cipher: Option<CipherAdvice>,
    pub unlocking: Option<Unlocking>,
    /// The advised cipher, if this kernel cannot load it.
    pub missing: Option<Keyed>,
    pub for_grub: Option<ForGrub>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SectorChoice {
    Large,
    /// The disk's own sectors are smaller.
    SmallDisk,
    /// The device's size or start is not a multiple of a large sector.
    Unaligned,
    Luks1,
    /// The device was not named, or could not be probed.
    Unknown,
}

impl SectorChoice {
    pub fn size(self) -> Option<u32> {
        match self {
            Self::Large => Some(LARGE_SECTOR),
            Self::SmallDisk | Self::Unaligned | Self::Luks1 => Some(512),
            Self::Unknown => None,
        }
    }
}

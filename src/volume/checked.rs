//! What a result keeps of the volume that it measured: no name that its owner chose, and no UUID.

use super::model::Volume;
use super::reason::Reason;
use super::suits::{self, Check};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suitability {
    Suits,
    Unsuited(Reason),
}

impl From<Check> for Suitability {
    fn from(checked: Check) -> Self {
        checked.map_or_else(|why| Self::Unsuited(why.reason), |()| Self::Suits)
    }
}

/// No check has a default, so a damaged file cannot pass for a volume that suits a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    /// The kernel's name for the backing device.
    pub device: String,
    /// The same, of the other volumes under the filesystem.
    pub others: Vec<String>,
    /// The stack from the filesystem down to the disk.
    #[serde(default)]
    pub layers: Vec<String>,
    #[serde(default)]
    pub allow_discards: bool,
    pub refresh: Suitability,
    pub reencrypt: Suitability,
    pub large_sectors: Suitability,
}

impl Checked {
    pub fn of(volume: &Volume, others: &[Volume]) -> Self {
        let device = |volume: &Volume| Some(volume.mapping.as_ref()?.backing.name());
        let flags = [&volume.flags, &volume.header.flags];

        Self {
            device: device(volume).unwrap_or_default(),
            others: others.iter().filter_map(device).collect(),
            layers: volume
                .mapping
                .iter()
                .flat_map(|mapping| mapping.layers.clone())
                .collect(),
            allow_discards: flags.into_iter().flatten().any(|one| one.allow_discards),
            refresh: suits::refresh(volume).into(),
            reencrypt: suits::new_key(volume).into(),
            large_sectors: suits::large_sectors(volume).into(),
        }
    }
}

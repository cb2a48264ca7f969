//! What a result keeps of the volume that it measured: no name that its owner chose, and no UUID.

use super::model::Volume;
use super::plan::{self, Change, FlagSettings, Operation, Rewrite, Tools};
use super::reason::{Reason, Withheld};
use cipher::{Flag, Flags, Keyed};
use serde::{Deserialize, Serialize};
use system::facts::Version;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suitability {
    Suits,
    Unsuited(Reason),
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

fn judged(volume: &Volume, change: Change) -> Suitability {
    match plan::judge(volume, &change, &Tools::typical()) {
        Ok(_) => Suitability::Suits,
        Err(why) => Suitability::Unsuited(why.reason),
    }
}

impl Checked {
    /// What the judge said when the volume was measured. Every one of the changes has to suit it.
    pub fn allows(&self, changes: &[Change], cryptsetup: Option<Version>) -> Result<(), Withheld> {
        for change in changes {
            let (verdict, operation) = match change {
                Change::Flags(flags) => {
                    let mut settings = FlagSettings::of(&Volume::default());
                    settings.in_force.performance = flags.clone();
                    (self.refresh, Operation::Flags(settings))
                }
                Change::Cipher(_) => (
                    self.reencrypt,
                    Operation::Reencrypt(Rewrite {
                        new_key: true,
                        ..Rewrite::default()
                    }),
                ),
                Change::SectorSize => {
                    (self.large_sectors, Operation::Reencrypt(Rewrite::default()))
                }
                // A measurement proposes none of these, so a result has no verdict on them.
                Change::RepairHeader
                | Change::Resume
                | Change::RebuildInitramfs
                | Change::HeaderVersion
                | Change::StrongerKdf { .. }
                | Change::FasterKdf { .. }
                | Change::Priority { .. }
                | Change::Discards
                | Change::Key => return Err(Reason::HeaderNotSeen.into()),
            };
            if let Suitability::Unsuited(reason) = verdict {
                return Err(reason.into());
            }
            super::suits::version(&operation, cryptsetup)?;
        }
        Ok(())
    }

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
            refresh: judged(volume, Change::Flags(Flags([Flag::NoReadWorkqueue].into()))),
            reencrypt: judged(volume, Change::Cipher(Keyed::built_in(cipher::DEFAULT))),
            large_sectors: judged(volume, Change::SectorSize),
        }
    }
}

//! One change to a volume, as the state that it is to have afterwards.

use super::flags::FlagSettings;
use super::keyslots::SlotSettings;
use crate::suits::LUKS2_HEADERS;
use crate::{Priority, Volume, VolumeFormat};
use cipher::Keyed;
use serde::{Deserialize, Serialize};
use system::cryptsetup::Feature;
use system::units::Bytes;

/// The journal of `fix` stores these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    RepairHeader,
    FinishReencryption,
    RebuildInitramfs,
    Convert {
        to: VolumeFormat,
    },
    /// The slot keeps its number and its secret.
    Slot {
        slot: u32,
        settings: SlotSettings,
    },
    Priority {
        slot: u32,
        priority: Priority,
    },
    Flags(FlagSettings),
    Reencrypt(Rewrite),
}

/// What one re-encryption changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub cipher: Option<Keyed>,
    pub new_key: bool,
    pub sector_size: Option<u32>,
}

impl Operation {
    /// One re-encryption serves every change that needs one.
    pub(super) fn merged_with(self, earlier: Option<Self>) -> Self {
        match (self, earlier) {
            (Self::Reencrypt(own), Some(Self::Reencrypt(other))) => Self::Reencrypt(Rewrite {
                cipher: other.cipher.or(own.cipher),
                new_key: own.new_key || other.new_key,
                sector_size: own.sector_size.or(other.sector_size),
            }),
            (own, _) => own,
        }
    }

    pub fn slot(&self) -> Option<u32> {
        match self {
            Self::Slot { slot, .. } | Self::Priority { slot, .. } => Some(*slot),
            Self::RepairHeader
            | Self::FinishReencryption
            | Self::RebuildInitramfs
            | Self::Convert { .. }
            | Self::Flags(_)
            | Self::Reencrypt(_) => None,
        }
    }

    pub fn needs_backup(&self) -> bool {
        match self {
            Self::Convert { .. } | Self::Slot { .. } | Self::Reencrypt(_) => true,
            Self::RepairHeader
            | Self::FinishReencryption
            | Self::RebuildInitramfs
            | Self::Priority { .. }
            | Self::Flags(_) => false,
        }
    }

    pub fn needs_secret(&self) -> bool {
        match self {
            Self::RepairHeader | Self::RebuildInitramfs => false,
            Self::FinishReencryption
            | Self::Convert { .. }
            | Self::Slot { .. }
            | Self::Priority { .. }
            | Self::Flags(_)
            | Self::Reencrypt(_) => true,
        }
    }

    pub fn rewrites_data(&self) -> bool {
        match self {
            Self::FinishReencryption | Self::Reencrypt(_) => true,
            Self::RepairHeader
            | Self::RebuildInitramfs
            | Self::Convert { .. }
            | Self::Slot { .. }
            | Self::Priority { .. }
            | Self::Flags(_) => false,
        }
    }

    /// Whether other changes are withheld until it is done, so that the volume then has to be judged again.
    pub fn clears_the_way(&self) -> bool {
        match self {
            Self::RepairHeader | Self::FinishReencryption | Self::RebuildInitramfs => true,
            Self::Convert { .. }
            | Self::Slot { .. }
            | Self::Priority { .. }
            | Self::Flags(_)
            | Self::Reencrypt(_) => false,
        }
    }

    /// The newest feature of cryptsetup that it uses.
    pub fn needs(&self) -> Feature {
        match self {
            Self::RepairHeader
            | Self::RebuildInitramfs
            | Self::Convert { .. }
            | Self::Priority { .. } => Feature::Luks2,
            Self::Slot { .. } => Feature::KeyslotCipher,
            Self::Flags(settings) => {
                let flags = settings
                    .in_force
                    .performance
                    .0
                    .iter()
                    .map(|flag| flag.feature());
                flags
                    .chain([Feature::Refresh])
                    .max_by_key(|feature| feature.since())
                    .unwrap_or(Feature::Refresh)
            }
            Self::FinishReencryption | Self::Reencrypt(Rewrite { new_key: true, .. }) => {
                Feature::Reencrypt
            }
            Self::Reencrypt(_) => Feature::KeepKey,
        }
    }

    /// The operation that brings `volume` back to what it is now.
    pub fn undoing(&self, volume: &Volume) -> Option<Self> {
        Some(match self {
            Self::RepairHeader
            | Self::FinishReencryption
            | Self::RebuildInitramfs
            | Self::Reencrypt(Rewrite { new_key: true, .. }) => return None,
            Self::Convert { .. } => Self::Convert { to: volume.format? },
            Self::Slot { slot, .. } => Self::Slot {
                slot: *slot,
                settings: SlotSettings::of(volume.header.slot(*slot)?)?,
            },
            Self::Priority { slot, .. } => Self::Priority {
                slot: *slot,
                priority: volume.header.slot(*slot)?.priority,
            },
            Self::Flags(settings) => Self::Flags(FlagSettings {
                trim_timer: settings.trim_timer.map(|is_on| !is_on),
                ..FlagSettings::of(volume)
            }),
            Self::Reencrypt(_) => Self::Reencrypt(Rewrite {
                sector_size: Some(volume.sector_size()?),
                ..Rewrite::default()
            }),
        })
    }

    /// Makes of the model what the operation will make of the volume, as far as later fixes depend on it.
    pub(super) fn predict(&self, volume: &mut Volume) {
        let is_luks2 = volume.format == Some(VolumeFormat::Luks2);
        match self {
            Self::RepairHeader => volume.header.trouble = None,
            Self::FinishReencryption | Self::RebuildInitramfs | Self::Reencrypt(_) => {}
            Self::Convert { to } => {
                let cipher = volume.spec().cloned().zip(volume.key_bits());
                for slot in &mut volume.header.keyslots {
                    slot.cipher = cipher.clone().map(|(spec, bits)| Keyed { spec, bits });
                }
                let area = volume
                    .offset()
                    .and_then(|offset| offset.0.checked_sub(LUKS2_HEADERS));
                volume.header.keyslot_area = area.map(Bytes);
                volume.header.flags = Some(Default::default());
                volume.format = Some(*to);
            }
            Self::Slot { slot, settings } => {
                let slots = &mut volume.header.keyslots;
                if let Some(at) = slots.iter().position(|one| one.number == Some(*slot)) {
                    slots[at].protection = settings.cost.clone().into();
                    slots[at].cipher = settings.cipher.clone();
                    // LUKS2 moves a slot that is written anew to the end of the header.
                    if is_luks2 {
                        slots[at..].rotate_left(1);
                    }
                }
            }
            Self::Priority { slot, priority } => {
                for one in volume
                    .header
                    .keyslots
                    .iter_mut()
                    .filter(|one| one.number == Some(*slot))
                {
                    one.priority = *priority;
                }
            }
            Self::Flags(settings) => {
                volume.flags = Some(settings.in_force.clone());
                volume.header.flags = settings.stored.clone();
                if let Some(entry) = &mut volume.crypttab {
                    entry.flags = settings.in_crypttab.clone();
                }
            }
        }
    }
}

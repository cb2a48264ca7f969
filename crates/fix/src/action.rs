//! The steps of a fix. Each describes a state to reach, tells whether a volume has it, and has an inverse.

use cipher::Keyed;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};
use std::path::PathBuf;
use volume::plan::{Rewrite, SlotSettings};
use volume::{BootSource, KeyFile, Priority, Volume, VolumeFlags, VolumeFormat, next_boot};

/// The journal stores these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    BackUp,
    /// With `needs_proof`, a boot that cannot be inspected fails the check too.
    CheckBoot {
        needs_proof: bool,
        is_last: bool,
    },
    AddSlot(ExtraSlot),
    RemoveSlot(ExtraSlot),
    /// cryptsetup may wipe a slot before it writes it, so `spare` has to hold the same secret meanwhile.
    RewriteSlot {
        slot: u32,
        spare: u32,
        from: SlotSettings,
        to: SlotSettings,
        priority: Priority,
    },
    SetPriority {
        slot: u32,
        from: Priority,
        to: Priority,
    },
    /// With `store`, the flags are written to the header too.
    Refresh {
        from: VolumeFlags,
        to: VolumeFlags,
        store: bool,
    },
    /// A logical volume keeps the sector size and discard support that it was activated with.
    ReloadAbove,
    Trim,
    SetTimer {
        is_on: bool,
    },
    EditFile {
        path: PathBuf,
        from: String,
        to: String,
    },
    /// The image is to agree with crypttab, and to have the modules for this cipher too.
    RebuildInitramfs {
        cipher: Option<Keyed>,
    },
    Close {
        name: String,
        flags: VolumeFlags,
    },
    Open {
        name: String,
        flags: VolumeFlags,
    },
    Convert {
        from: VolumeFormat,
        to: VolumeFormat,
    },
    RepairHeader,
    /// `unbound` are the unbound slots that the volume had before.
    BeginReencryption {
        rewrite: Rewrite,
        unbound: Vec<u32>,
    },
    /// A re-encryption that dies before it has begun leaves unbound slots for its new key.
    RemoveUnbound {
        except: Vec<u32>,
    },
    FinishReencryption {
        expected: Rewrite,
    },
    /// A new key gives the slots new numbers and no priorities. These are the old slots, by rising number.
    RestorePriorities(Vec<OldSlot>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExtraSlot {
    pub slot: u32,
    pub settings: SlotSettings,
    pub priority: Priority,
    pub secret: SlotSecret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotSecret {
    SameAs(u32),
    File(KeyFile),
}

/// What a slot keeps through a re-encryption, and so is recognised by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldSlot {
    pub settings: SlotSettings,
    pub tokens: Vec<u32>,
    pub priority: Priority,
}

impl Action {
    /// `None` where the model of the volume does not show it. Those actions check their own work.
    pub(crate) fn is_done(&self, volume: &Volume) -> Option<bool> {
        let header = &volume.header;
        Some(match self {
            Self::AddSlot(ExtraSlot { slot, settings, .. })
            | Self::RewriteSlot {
                slot, to: settings, ..
            } => header
                .slot(*slot)
                .is_some_and(|found| settings.describes(found)),
            Self::RemoveSlot(extra) => header.slot(extra.slot).is_none(),
            Self::SetPriority { slot, to, .. } => header
                .slot(*slot)
                .is_some_and(|found| found.priority == *to),
            // cryptsetup leaves out a flag that the kernel lacks, and can fail to store any, without a word.
            Self::Refresh { to, store, .. } => {
                volume.flags.as_ref() == Some(to) && (!store || header.flags.as_ref() == Some(to))
            }
            Self::RebuildInitramfs { cipher } => image_is_current(volume, cipher.as_ref()),
            Self::Close { .. } => volume.mapping.is_none(),
            Self::Open { .. } => volume.mapping.is_some(),
            Self::Convert { to, .. } => volume.format == Some(*to),
            Self::RepairHeader => header.trouble.is_none(),
            Self::BeginReencryption { .. } => volume.reencryption.is_some(),
            Self::RemoveUnbound { except } => unbound_slots(volume)
                .iter()
                .all(|slot| except.contains(slot)),
            Self::FinishReencryption { expected } => {
                volume.reencryption.is_none()
                    && expected.cipher.iter().all(|keyed| volume.has_cipher(keyed))
                    && expected
                        .sector_size
                        .is_none_or(|size| volume.sector_size() == Some(size))
            }
            Self::BackUp
            | Self::CheckBoot { .. }
            | Self::ReloadAbove
            | Self::Trim
            | Self::SetTimer { .. }
            | Self::EditFile { .. }
            | Self::RestorePriorities(_) => return None,
        })
    }

    /// What takes it back, from any point of it. `None` if it changes nothing that has to be taken back.
    fn inverse(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::AddSlot(extra) => Self::RemoveSlot(extra),
            Self::RemoveSlot(extra) => Self::AddSlot(extra),
            Self::RewriteSlot {
                slot,
                spare,
                from,
                to,
                priority,
            } => Self::RewriteSlot {
                slot,
                spare,
                from: to,
                to: from,
                priority,
            },
            Self::SetPriority { slot, from, to } => Self::SetPriority {
                slot,
                from: to,
                to: from,
            },
            Self::Refresh { from, to, store } => Self::Refresh {
                from: to,
                to: from,
                store,
            },
            Self::SetTimer { is_on } => Self::SetTimer { is_on: !is_on },
            Self::EditFile { path, from, to } => Self::EditFile {
                path,
                from: to,
                to: from,
            },
            Self::RebuildInitramfs { .. } => Self::RebuildInitramfs { cipher: None },
            Self::Close { name, flags } => Self::Open { name, flags },
            Self::Open { name, flags } => Self::Close { name, flags },
            Self::Convert { from, to } => Self::Convert { from: to, to: from },
            Self::BeginReencryption { unbound, .. } => Self::RemoveUnbound { except: unbound },
            Self::ReloadAbove => Self::ReloadAbove,
            Self::BackUp
            | Self::CheckBoot { .. }
            | Self::Trim
            | Self::RepairHeader
            | Self::RemoveUnbound { .. }
            | Self::FinishReencryption { .. }
            | Self::RestorePriorities(_) => return None,
        })
    }

    pub(crate) fn changes_something(&self) -> bool {
        !matches!(self, Self::BackUp | Self::CheckBoot { .. })
    }
}

/// The actions that take back `begun`. Those that only pass other changes on come last again.
pub fn rollback(begun: &[Action]) -> Vec<Action> {
    let mut inverses: Vec<Action> = begun.iter().rev().filter_map(Action::inverse).collect();
    // An image is replaced only once it has been checked, so it is out of date only after an edit.
    if !begun
        .iter()
        .any(|action| matches!(action, Action::EditFile { .. }))
    {
        inverses.retain(|action| !matches!(action, Action::RebuildInitramfs { .. }));
    }
    inverses.sort_by_key(|action| {
        matches!(
            action,
            Action::ReloadAbove | Action::RebuildInitramfs { .. }
        )
    });
    inverses
}

pub fn unbound_slots(volume: &Volume) -> Vec<u32> {
    let slots = volume.header.keyslots.iter();
    slots
        .filter(|slot| slot.unbound)
        .filter_map(|slot| slot.number)
        .collect()
}

fn image_is_current(volume: &Volume, cipher: Option<&Keyed>) -> bool {
    let Some(image) = volume.image() else {
        return false;
    };
    let mut copies = volume
        .boot_entries()
        .filter(|entry| entry.source == BootSource::Initramfs);
    let flags = volume.crypttab.as_ref().map(|entry| &entry.flags);
    copies.all(|copy| flags.is_none_or(|flags| VolumeFlags::among(&copy.options) == *flags))
        && next_boot::failures(volume).is_ok_and(|all| all.is_empty())
        && cipher.is_none_or(|keyed| image.lacks_modules_for(&keyed.spec).is_empty())
}

/// Names the operation of cryptsetup, but is nothing that could be pasted into a shell.
impl Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BackUp => write!(
                f,
                "back up the header, and unlock through the backup (luksHeaderBackup)"
            ),
            Self::CheckBoot { .. } => write!(f, "check that the next boot can unlock the volume"),
            Self::AddSlot(ExtraSlot {
                slot,
                secret: SlotSecret::SameAs(other),
                ..
            }) => {
                write!(
                    f,
                    "add key slot {slot} as a spare for slot {other} (luksAddKey)"
                )
            }
            Self::AddSlot(extra) => write!(
                f,
                "add the key file again, as key slot {} (luksAddKey)",
                extra.slot
            ),
            Self::RemoveSlot(extra) => write!(f, "remove key slot {} (luksKillSlot)", extra.slot),
            Self::RewriteSlot { slot, to, .. } => {
                let verb = if to.cipher.is_some() {
                    "luksConvertKey"
                } else {
                    "luksChangeKey"
                };
                write!(f, "write key slot {slot} anew, as {} ({verb})", to.cost)
            }
            Self::SetPriority { slot, to, .. } => {
                write!(f, "give key slot {slot} the priority \"{to}\" (config)")
            }
            Self::Refresh {
                to, store: true, ..
            } => write!(f, "set the flags to {to}, now and in the header (refresh)"),
            Self::Refresh { to, .. } => {
                write!(f, "set the flags of the open volume to {to} (refresh)")
            }
            Self::ReloadAbove => write!(f, "pass the change on to the logical volumes"),
            Self::Trim => write!(f, "trim the mounted filesystems"),
            Self::SetTimer { is_on: true } => {
                write!(f, "start fstrim.timer, which sends TRIM every week")
            }
            Self::SetTimer { is_on: false } => write!(f, "stop fstrim.timer"),
            Self::EditFile { path, .. } => {
                write!(f, "edit {}, and keep a copy of it", path.display())
            }
            Self::RebuildInitramfs { .. } => {
                write!(f, "build a new initramfs, check it, and put it in place")
            }
            Self::Close { .. } => write!(f, "close the volume (close)"),
            Self::Open { .. } => write!(f, "open the volume again (open)"),
            Self::Convert { to, .. } => write!(f, "convert the header to {to} (convert)"),
            Self::RepairHeader => write!(
                f,
                "restore the damaged copy of the header from the sound one (repair)"
            ),
            Self::BeginReencryption { .. } => write!(f, "begin the re-encryption (reencrypt)"),
            Self::RemoveUnbound { .. } => write!(
                f,
                "remove the key slots of the unused new key (luksKillSlot)"
            ),
            Self::FinishReencryption { .. } => {
                write!(f, "re-encrypt the data, to the end (reencrypt)")
            }
            Self::RestorePriorities(_) => write!(
                f,
                "give the renumbered key slots their priorities again (config)"
            ),
        }
    }
}

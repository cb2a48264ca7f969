//! All that the executor may ask of a machine.

use crate::action::Action;
use crate::journal::{Backup, Journal};
use crate::secret::Secret;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use system::error::Result;
use volume::plan::SlotSettings;
use volume::{KeyFile, Volume};

/// A secret that has opened a slot.
#[derive(Clone)]
pub struct Proof {
    pub secret: Rc<Secret>,
    pub slot: u32,
    pub seconds: f64,
}

/// The secrets for one action.
#[derive(Default)]
pub struct Unlock {
    /// One, or for a new volume key, one for each slot by rising number.
    pub proofs: Vec<Proof>,
    /// For a slot that is added.
    pub new_secret: Option<Rc<Secret>>,
}

impl Unlock {
    pub fn with(proofs: Vec<Proof>) -> Self {
        Self {
            proofs,
            new_secret: None,
        }
    }
}

pub trait Machine {
    /// Looks at the volume again. It fails if the device is no longer the same one.
    fn survey(&mut self) -> Result<Volume>;

    /// Tries a secret on one slot or on all, of the volume's header or of a backup.
    fn try_secret(
        &mut self,
        secret: &Rc<Secret>,
        slot: Option<u32>,
        backup: Option<&Path>,
    ) -> Result<Option<Proof>>;

    /// `None` once no more can be had. `tries` have been made for this prompt.
    fn ask(&mut self, prompt: &str, tries: u32) -> Result<Option<Secret>>;

    fn read_key_file(&mut self, file: &KeyFile) -> Result<Secret>;

    fn read_file(&self, path: &Path) -> Result<String>;

    /// Does one action that the executor has checked.
    fn perform(&mut self, action: &Action, volume: &Volume, unlock: &Unlock) -> Result<()>;

    /// Writes a slot that is missing, or was wiped, anew. Tokens go on naming it.
    fn replace_slot(
        &mut self,
        slot: u32,
        settings: &SlotSettings,
        volume: &Volume,
        unlock: &Unlock,
    ) -> Result<()>;

    /// A new name for a backup, and its mount point. It fails if the folder is no safe place.
    fn backup_place(&mut self, folder: &Path, volume: &Volume) -> Result<(PathBuf, PathBuf)>;

    fn write_backup(&mut self, path: &Path) -> Result<()>;

    fn restore_backup(&mut self, path: &Path) -> Result<()>;

    fn erase_backup(&mut self, backup: &Backup) -> Result<Erasure>;

    fn load_journal(&mut self) -> Result<Journal>;

    fn save_journal(&mut self, journal: &Journal) -> Result<()>;

    /// What tells this boot from any other. `None` on a rescue system, whose boot proves nothing.
    fn boot(&self) -> Option<String>;

    /// A system that is entered from a rescue system has not booted.
    fn is_in_chroot(&self) -> bool;

    /// Whether a boot loader started the running kernel, and not kexec.
    fn has_come_through_loader(&self) -> bool;

    /// Tells the user of something that has been done and verified.
    fn done(&mut self, text: &str);

    fn warn(&mut self, text: &str);
}

pub enum Erasure {
    Done,
    /// Someone has moved or deleted it, or has mounted another disk in its place.
    NotFound,
    NotMounted,
}

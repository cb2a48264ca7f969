//! What `fix` remembers of one volume: work in progress, what can be undone, and the backups.
//! It holds no secret.

use crate::action::Action;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;
use system::error::{Context, Error, Result};
use volume::plan::Operation;
use volume::{KeyFile, Volume};

/// Any change to what a stored field means needs a new number, a migration and a fixture.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    format: u32,
    pub uuid: String,
    /// The volume's keys when this was written. A reformat can keep the UUID, but not these.
    pub key_ids: Vec<String>,
    pub work: Option<Work>,
    /// The fixes that were finished and not undone, oldest first.
    pub applied: Vec<Applied>,
    pub awaited: Option<AwaitedBoot>,
    pub backups: Vec<Backup>,
    /// The salts of the slots that a secret was seen to open. No other slot is ever removed.
    pub proven_slots: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Such as `let TRIM through "root"`.
    pub title: String,
    pub actions: Vec<Action>,
    /// The actions before this one are done. It may be partly done.
    pub next: usize,
    pub purpose: Purpose,
    pub after_boot: Vec<Action>,
    /// Whether a boot has to confirm it.
    pub awaits_boot: bool,
    pub backup_folder: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// With the operation that undoes it, if there is one.
    Fix { undo: Option<Operation> },
    /// Takes back the last finished fix.
    Undo,
    /// Takes back work that did not finish.
    #[default]
    Rollback,
    /// Restores the flags after `tune --live`. The next boot does that by itself.
    Trial {
        boot: Option<String>,
        key_file: Option<KeyFile>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub title: String,
    pub undo: Option<Operation>,
    pub backup_folder: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AwaitedBoot {
    /// The boot during which the last change was made.
    pub since: Option<String>,
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    pub path: PathBuf,
    /// Tells a deleted file from one on a disk that is not mounted.
    pub mount_point: PathBuf,
    pub header: Fingerprint,
    pub is_proven: bool,
}

/// As much of a header as decides whether a backup of it is still good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// How the data is encrypted. Restoring a header in which this differs destroys the data.
    pub data: String,
    pub format: String,
    pub slots: BTreeSet<String>,
}

impl Fingerprint {
    pub fn of(volume: &Volume) -> Self {
        let state = if volume.reencryption.is_some() {
            "re-encrypting"
        } else {
            "settled"
        };
        let cipher = volume.spec().map(ToString::to_string).unwrap_or_default();
        Self {
            data: format!(
                "{state} {cipher} {} {}",
                volume.sector_size().unwrap_or_default(),
                volume.header.key_ids.join(" ")
            ),
            format: volume
                .format
                .map(|format| format.to_string())
                .unwrap_or_default(),
            slots: volume
                .header
                .keyslots
                .iter()
                .filter_map(|slot| slot.salt.clone())
                .collect(),
        }
    }
}

impl Work {
    /// It has no actions yet.
    pub fn new(title: &str, purpose: Purpose, backup_folder: Option<&Path>) -> Self {
        Self {
            title: title.into(),
            purpose,
            backup_folder: backup_folder.map(Path::to_path_buf),
            ..Self::default()
        }
    }

    /// A trial's flags do not outlast the boot.
    pub(crate) fn has_lapsed(&self, now: Option<String>) -> bool {
        matches!(&self.purpose, Purpose::Trial { boot, .. } if *boot != now)
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            format: FORMAT,
            uuid: String::new(),
            key_ids: Vec::new(),
            work: None,
            applied: Vec::new(),
            awaited: None,
            backups: Vec::new(),
            proven_slots: BTreeSet::new(),
        }
    }
}

impl Journal {
    pub fn parse(text: &str) -> Result<Self> {
        const DAMAGED: &str = "the journal is damaged";
        let json: serde_json::Value = serde_json::from_str(text).or_refused(DAMAGED)?;
        if json["format"].as_u64() > Some(FORMAT.into()) {
            return Err(
                Error::refused("a later release of cryptmark wrote the journal")
                    .help("use that release"),
            );
        }
        serde_json::from_value(json).or_refused(DAMAGED)
    }

    pub fn text(&self) -> Result<String> {
        serde_json::to_string_pretty(self).or_failed("cannot write the journal")
    }
}

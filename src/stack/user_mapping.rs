//! The user's own mapping while it is measured. It is watched for changes, and with consent its options
//! are switched, until the next boot at most.

use super::kernel::dm;
use super::kernel::tag;
use crate::cipher::{CryptTable, Flags};
use crate::error::{Context, Error, Result};
use crate::host::{self, block::Dev, tool};
use crate::text::command_line;
use crate::ui;
use std::path::{Path, PathBuf};
use std::process::Command;

/// It is emptied at each boot, as the changed options are.
const MARKERS: &str = "/run";

/// The consent to switch options, and what cryptsetup needs for that.
pub struct Switching {
    pub key_file: Option<PathBuf>,
    pub allow_discards: bool,
}

pub struct UserMapping {
    name: String,
    dev: Dev,
    /// The table as it should be now, and the flags that it had at the start.
    table: CryptTable,
    original: Flags,
    /// Tells apart candidates that have the same flags.
    copy: Option<String>,
    switching: Option<Switching>,
    /// A file that holds the command to restore the options, for as long as they may differ.
    marker: Option<PathBuf>,
}

fn table_of(name: &str) -> Result<CryptTable> {
    let table = match &dm::table(name)?[..] {
        [line] if line.kind == "crypt" => CryptTable::parse(&line.parameters),
        _ => None,
    };
    table.ok_or_else(|| Error::failed(format!("{name} is no longer one dm-crypt mapping")))
}

impl UserMapping {
    pub fn watch(name: &str, dev: Dev) -> Result<Self> {
        let table = table_of(name)?;
        Ok(Self {
            name: name.into(),
            dev,
            original: table.flags.clone(),
            table,
            copy: None,
            switching: None,
            marker: None,
        })
    }

    pub fn allow(&mut self, switching: Switching) {
        self.switching = Some(switching);
    }

    /// Fails if someone else has suspended or changed the mapping.
    pub fn check(&self) -> Result<()> {
        let what = if self.dev.attribute("dm/suspended").as_deref() == Some("1") {
            "suspended"
        } else if table_of(&self.name).is_ok_and(|table| table == self.table) {
            return Ok(());
        } else {
            "changed"
        };
        Err(Error::failed(format!(
            "the volume {} was {what} during the run, so the run was stopped",
            self.name
        ))
        .help("run it again once nothing else is working on the volume"))
    }

    /// Never with `--persistent`, so the header stays as it is.
    fn refresh_command(&self, switching: &Switching, flags: &Flags) -> Vec<String> {
        let mut words = tool::command!["cryptsetup", "refresh"];
        words.extend(switching.allow_discards.then(|| "--allow-discards".into()));
        words.extend(flags.0.iter().map(|flag| format!("--perf-{flag}")));
        words.extend(
            switching
                .key_file
                .iter()
                .map(|file| format!("--key-file={}", file.display())),
        );
        words.extend(["--".into(), self.name.clone()]);
        words
    }

    fn refresh(&mut self, flags: &Flags) -> Result<()> {
        let switching = self
            .switching
            .as_ref()
            .ok_or_else(|| Error::refused("changing the volume's options needs --live"))?;
        let words = self.refresh_command(switching, flags);
        if self.marker.is_none() {
            let marker = Path::new(MARKERS).join(tag::name(tag::OPTIONS));
            let restoring = command_line(&self.refresh_command(switching, &self.original));
            std::fs::write(&marker, restoring)
                .or_failed(format!("cannot write {}", marker.display()))?;
            self.marker = Some(marker);
        }

        // cryptsetup gets the terminal for the passphrase, and is never killed halfway through a change.
        let status = ui::without_bar(|| {
            Command::new(&words[0])
                .args(&words[1..])
                .stdout(std::io::stderr())
                .status()
        });
        self.table.flags = table_of(&self.name)?.flags;
        match status.or_failed("cannot run cryptsetup")? {
            status if !status.success() => Err(Error::failed(format!(
                "cryptsetup refresh failed ({status})"
            ))),
            _ if self.table.flags != *flags => Err(Error::failed(format!(
                "the kernel runs it with the flags {}, not {flags}",
                self.table.flags
            ))),
            _ => Ok(()),
        }
    }

    /// Gives the mapping exactly these performance flags, unless it is that candidate already.
    pub fn switch_to(&mut self, flags: &Flags, copy: Option<&str>) -> Result<()> {
        if self.table.flags == *flags && self.copy.as_deref() == copy {
            return Ok(());
        }
        self.copy = copy.map(String::from);
        self.refresh(flags)
    }

    /// Puts the first options back. If that fails, the error has the command that does it.
    pub fn restore(&mut self) -> Result<()> {
        let Some(marker) = self.marker.clone() else {
            return Ok(());
        };
        let original = self.original.clone();
        let mut outcome = Ok(());
        if self.table.flags != original {
            ui::say(format!("Restoring the options of {}.", self.name));
            outcome = self.refresh(&original);
        }

        self.marker = None;
        outcome.map_err(|error| {
            Error::failed(format!(
                "{} keeps the trial's options until the next boot: {error}",
                self.name
            ))
            .help(format!(
                "to restore them now, run as root: {}",
                host::read(&marker).unwrap_or_default()
            ))
        })?;
        std::fs::remove_file(&marker).or_failed(format!("cannot remove {}", marker.display()))
    }
}

impl Drop for UserMapping {
    fn drop(&mut self) {
        if let Err(error) = self.restore() {
            ui::complain(&error);
        }
    }
}

/// The files of runs that ended without restoring a mapping, each with the command that does.
pub fn unrestored() -> Vec<(PathBuf, String)> {
    let is_dead_run = |path: &PathBuf| {
        tag::parse(&host::file_name(path))
            .is_some_and(|(run, role)| role == tag::OPTIONS && !run.has_process())
    };
    let markers = host::entries(MARKERS).into_iter().filter(is_dead_run);
    markers
        .filter_map(|path| Some((path.clone(), host::read(&path)?)))
        .collect()
}

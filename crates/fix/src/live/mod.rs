//! The real machine.

mod backup;
mod boot;
mod header;
mod lock;
mod mappings;
mod recovery;
mod reencrypt;
mod store;
pub mod terminal;

pub use backup::check_backup_folder;
pub use lock::Lock;
pub use reencrypt::check_battery;
pub use store::unfinished;

use crate::action::Action;
use crate::journal::{Backup, Journal};
use crate::machine::{Erasure, Machine, Proof, Unlock};
use crate::secret::Secret;
use header::Header;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;
use store::Store;
use system::error::{Context, Error, Result};
use system::host::block::Dev;
use system::{cryptsetup, host, ui};
use volume::plan::SlotSettings;
use volume::{HeaderPlace, KeyFile, Volume};

/// A device or file that is held open, so that the kernel gives its number to no other.
struct Held {
    path: PathBuf,
    file: File,
}

impl Held {
    /// A link in /dev/disk can move to another disk, so the kernel's own name is used.
    fn open(path: &Path) -> Result<Self> {
        let own = Dev::of_node(path).map(Dev::node).filter(|own| own.exists());
        let doing = format!("cannot open {}", path.display());
        let path = own
            .map_or_else(|| path.canonicalize(), Ok)
            .or_refused(&doing)?;
        Ok(Self {
            file: File::open(&path).or_refused(doing)?,
            path,
        })
    }

    fn is_still_there(&self) -> bool {
        let identity = |file: std::fs::Metadata| (file.dev(), file.ino(), file.rdev());
        let held = self.file.metadata().map(identity).ok();
        held.is_some() && held == self.path.metadata().map(identity).ok()
    }
}

pub struct LiveMachine {
    uuid: String,
    /// The one that holds the data, and the one that holds the header. They differ for a detached header.
    held: [Held; 2],
    header: Header,
    root: Option<PathBuf>,
    store: Store,
}

impl LiveMachine {
    /// `root` is the mounted system that the volume belongs to, if the user has named one.
    pub fn open(volume: &Volume, root: Option<&Path>) -> Result<Self> {
        let (Some(uuid), Some(path)) = (&volume.uuid, &volume.header.path) else {
            return Err(Error::refused(format!(
                "the LUKS header of {} cannot be read",
                volume.name
            )));
        };
        let header = Held::open(Path::new(path))?;
        let data = match &volume.mapping {
            Some(mapping) => Held::open(&mapping.backing.node())?,
            None => Held::open(&header.path)?,
        };
        if Dev::of_node(&header.path).is_some()
            && let [one, other, ..] = volume::live::devices_with_uuid(uuid)[..]
        {
            let cause = format!(
                "{} and {} have the same LUKS UUID, so one is a copy of the other",
                one.name(),
                other.name()
            );
            return Err(Error::refused(cause).help("detach the one that is not to be changed"));
        }

        let cryptsetup = cryptsetup::installed()
            .ok_or_else(|| Error::refused("cryptsetup is not installed, or not on PATH"))?;
        let is_detached = volume.header_place() == HeaderPlace::Detached;
        Ok(Self {
            store: Store::of(uuid, &header.path, root)?,
            header: Header {
                path: header.path.clone(),
                data: data.path.clone(),
                is_detached,
                cryptsetup,
            },
            uuid: uuid.clone(),
            held: [data, header],
            root: root.map(Path::to_path_buf),
        })
    }

    /// For work that goes on once the system that holds the journal has been unmounted.
    pub fn keep_journal_here(&mut self) -> Result<()> {
        self.store = Store::of(&self.uuid, &self.header.path, None)?;
        Ok(())
    }
}

impl Machine for LiveMachine {
    fn survey(&mut self) -> Result<Volume> {
        let path = &self.held[0].path;
        let gone = || {
            Error::refused(format!(
                "{} no longer holds the volume {}",
                path.display(),
                self.uuid
            ))
        };
        if !self.held.iter().all(Held::is_still_there) {
            return Err(gone());
        }
        let volumes = volume::live::at(path, self.root.as_deref())
            .map_err(|error| gone().help(error))?
            .volumes;
        volumes
            .into_iter()
            .find(|volume| volume.uuid.as_ref() == Some(&self.uuid))
            .ok_or_else(gone)
    }

    fn try_secret(
        &mut self,
        secret: &Rc<Secret>,
        slot: Option<u32>,
        backup: Option<&Path>,
    ) -> Result<Option<Proof>> {
        let start = Instant::now();
        let header = backup.unwrap_or(&self.header.path).display();
        let opened =
            cryptsetup::slot_opened(header, secret.bytes(), slot, Some(self.header.cryptsetup))?;
        Ok(opened.map(|slot| Proof {
            secret: Rc::clone(secret),
            slot,
            seconds: start.elapsed().as_secs_f64(),
        }))
    }

    fn ask(&mut self, prompt: &str, tries: u32) -> Result<Option<Secret>> {
        terminal::passphrase(prompt, tries)
    }

    fn read_key_file(&mut self, file: &KeyFile) -> Result<Secret> {
        Secret::read(file)
    }

    fn read_file(&self, path: &Path) -> Result<String> {
        boot::read_file(path)
    }

    fn perform(&mut self, action: &Action, volume: &Volume, unlock: &Unlock) -> Result<()> {
        let header = &self.header;
        match action {
            Action::AddSlot(extra) => header.add_slot(extra.slot, &extra.settings, unlock),
            Action::RemoveSlot(extra) => header.remove_slot(extra.slot),
            Action::RewriteSlot { slot, to, .. } => header.rewrite_slot(*slot, to, unlock),
            Action::SetPriority { slot, to, .. } => header.set_priority(*slot, *to),
            Action::Refresh { to, store, .. } => header.refresh(volume, to, *store, unlock),
            Action::Close { .. } => header.close(volume),
            Action::Open { name, flags } => header.open(name, flags, unlock),
            Action::Convert { to, .. } => header.convert(*to),
            Action::RepairHeader => header.repair(),
            Action::RemoveUnbound { except } => header.remove_unbound(volume, except),
            Action::BeginReencryption { rewrite, .. } => reencrypt::begin(header, rewrite, unlock),
            Action::FinishReencryption { .. } => reencrypt::finish(header, volume, unlock),
            Action::ReloadAbove => mappings::reload_above(volume),
            Action::Trim => {
                mappings::trim(volume);
                Ok(())
            }
            Action::SetTimer { is_on } => mappings::set_timer(*is_on),
            Action::EditFile { path, from, to } => boot::edit(path, from, to),
            Action::RebuildInitramfs { .. } => boot::rebuild(action, volume, header.cryptsetup),
            Action::CheckBoot { needs_proof, .. } => {
                boot::check(volume, *needs_proof, header.cryptsetup)
            }
            Action::BackUp | Action::RestorePriorities(_) => {
                Err(Error::failed("the executor does this step by itself"))
            }
        }
    }

    fn replace_slot(
        &mut self,
        slot: u32,
        settings: &SlotSettings,
        volume: &Volume,
        unlock: &Unlock,
    ) -> Result<()> {
        self.header.replace_slot(volume, slot, settings, unlock)
    }

    fn backup_place(&mut self, folder: &Path, volume: &Volume) -> Result<(PathBuf, PathBuf)> {
        backup::place(folder, volume)
    }

    fn write_backup(&mut self, path: &Path) -> Result<()> {
        self.header.back_up(path)?;
        backup::flush(path)
    }

    fn restore_backup(&mut self, path: &Path) -> Result<()> {
        self.header.restore(path)
    }

    fn erase_backup(&mut self, backup: &Backup) -> Result<Erasure> {
        backup::erase(backup)
    }

    fn load_journal(&mut self) -> Result<Journal> {
        self.store.load()
    }

    fn save_journal(&mut self, journal: &Journal) -> Result<()> {
        self.store.save(journal)
    }

    fn boot(&self) -> Option<String> {
        let is_mounted = self
            .root
            .as_deref()
            .is_some_and(|root| root != Path::new("/"));
        host::boot().filter(|_| !is_mounted)
    }

    fn is_in_chroot(&self) -> bool {
        // The first process has another root, or there are no kernel threads: arch-chroot makes a PID namespace.
        let identity = |path: &str| {
            Path::new(path)
                .metadata()
                .ok()
                .map(|found| (found.dev(), found.ino()))
        };
        identity("/proc/1/root").is_some_and(|first| Some(first) != identity("/"))
            || host::read("/proc/2/comm").as_deref() != Some("kthreadd")
    }

    fn has_come_through_loader(&self) -> bool {
        // x86's boot protocol has the loader's type at this offset, and 0xd is kexec's.
        let parameters = std::fs::read("/sys/kernel/boot_params/data").unwrap_or_default();
        parameters.get(0x210).is_none_or(|kind| kind >> 4 != 0xd)
    }

    fn done(&mut self, text: &str) {
        terminal::done(text);
    }

    fn warn(&mut self, text: &str) {
        ui::warn(text);
    }
}

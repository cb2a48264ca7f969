//! How a system starts: its crypttab, kernel command line, initramfs and boot loader.

use super::above::{holds_folder, with_all_above};
use super::devices::{device_at, resolve};
use super::loader::{self, Loader};
use super::{image, other_system};
use crate::next_boot::BootImage;
use crate::read::luks::header;
use crate::read::{command_line, crypttab};
use crate::{BootEntry, BootSource, Grub, KeySource, Reason, System, Volume, Withheld};
use itertools::Itertools;
use lazy_regex::regex;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use system::host::block::{Dev, Kind};
use system::host::{self, mounts};

pub struct Boot {
    root: PathBuf,
    /// The user has said that the volumes belong to this system.
    is_named: bool,
    /// The entries of /etc/crypttab that no volume has claimed yet.
    pub unclaimed: Vec<Volume>,
    pub crypttab_error: Option<String>,
    /// Every line of /etc/crypttab and /etc/crypttab.initramfs.
    lines: Vec<BootEntry>,
    running_command_line: String,
    unreadable: Option<PathBuf>,
    loader: OnceCell<Loader>,
}

impl Boot {
    /// Of the system that is mounted at `root`, or else of the running one.
    pub fn read(root: Option<&Path>) -> Self {
        let mut boot = Self {
            root: root.unwrap_or(Path::new("/")).into(),
            is_named: root.is_some(),
            unclaimed: Vec::new(),
            crypttab_error: None,
            lines: Vec::new(),
            running_command_line: String::new(),
            unreadable: None,
            loader: OnceCell::new(),
        };
        let main = boot.read_file("etc/crypttab");
        boot.crypttab_error = main.as_ref().err().map(ToString::to_string);
        let main = main.unwrap_or_default();
        let early = boot.read_file("etc/crypttab.initramfs").unwrap_or_default();
        if boot.root == Path::new("/") {
            boot.running_command_line = boot.read_file("proc/cmdline").unwrap_or_default();
        }
        boot.unclaimed = crypttab::parse(&main);
        boot.lines = crypttab::entries(&main, BootSource::Crypttab);
        boot.lines
            .extend(crypttab::entries(&early, BootSource::CrypttabInitramfs));
        boot
    }

    /// A file that is not there is empty.
    fn read_file(&mut self, name: &str) -> io::Result<String> {
        let path = self.root.join(name);
        match std::fs::read(&path) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(error) => {
                self.unreadable = Some(path);
                Err(error)
            }
        }
    }

    fn loader(&self) -> &Loader {
        self.loader.get_or_init(|| Loader::find(&self.root))
    }

    fn image(&self) -> Result<Arc<BootImage>, String> {
        let entry = self.loader().entry.as_ref();
        image::cached(
            &self.root,
            entry.ok_or("the boot loader's default entry was not found")?,
        )
    }

    /// Takes the line of /etc/crypttab for this device. A line that has only its name is for another
    /// volume, unless that cannot be told.
    pub fn claim(&mut self, name: &str, is_it: &dyn Fn(&str) -> bool) -> Option<Volume> {
        let has_device = |entry: &Volume| entry.boot_entries().any(|line| is_it(&line.device));
        let is_namesake = |entry: &Volume| {
            entry.name == name
                && entry
                    .boot_entries()
                    .all(|line| !resolve(&line.device).exists())
        };
        let own = self
            .unclaimed
            .iter()
            .position(|entry| entry.name == name && has_device(entry));
        let at = own.or_else(|| self.unclaimed.iter().position(has_device));
        let at = at.or_else(|| self.unclaimed.iter().position(is_namesake))?;
        Some(self.unclaimed.remove(at))
    }

    /// What the boot has to do with a volume, which has claimed its line already.
    pub fn system_for(&self, volume: &Volume, is_it: &dyn Fn(&str) -> bool) -> System {
        let own_line = volume.crypttab.as_ref().map(|entry| &entry.line);
        let others = self
            .lines
            .iter()
            .filter(|line| Some(*line) != own_line && is_it(&line.device));
        let mut entries: Vec<BootEntry> = others.cloned().collect();
        let running = command_line::entries(&self.running_command_line, is_it);

        let mapping = volume.mapping.as_ref();
        let stack = mapping
            .map(|mapping| with_all_above(mapping.dev))
            .unwrap_or_default();
        let holds_root = ["", "usr"]
            .iter()
            .any(|folder| holds_folder(&stack, &self.root.join(folder)));
        let holds_swap = mapping
            .is_some_and(|mapping| mapping.above.mounts.iter().any(|(_, kind)| kind == "swap"));
        let mut is_needed_early = holds_root
            || (holds_swap && volume.is_luks() && own_line.is_some())
            || own_line
                .into_iter()
                .chain(&entries)
                .chain(&running)
                .any(is_for_initramfs);

        let mut image = is_needed_early.then(|| self.image());
        if let Some(Ok(found)) = &image {
            let own = image::entries_in(found, is_it);
            // What the image leaves out, the running system unlocks later.
            is_needed_early = holds_root || own.iter().any(|entry| !entry.device.is_empty());
            entries.extend(own);
        } else {
            entries.extend(running);
        }
        if !is_needed_early {
            image = None;
        }

        let all: Vec<&BootEntry> = own_line.into_iter().chain(&entries).collect();
        let is_its_name =
            |name: &String| *name == volume.name || all.iter().any(|entry| entry.name == *name);
        let derived = self.lines.iter().filter(|line| {
            line.value("keyscript").is_some() && line.key.as_ref().is_some_and(is_its_name)
        });
        let derived = derived.map(|line| line.name.clone()).collect();
        let grub = self.grub(volume, &stack);
        let is_its_own =
            holds_root || grub.is_some() || all.iter().any(|entry| !entry.device.is_empty());
        entries.extend(default_key_file(&self.root, &all));

        let boots_in_fips_mode = image
            .iter()
            .flatten()
            .any(|image| image.command_line.contains("fips=1"));
        let lvm_devices =
            host::read(self.root.join("etc/lvm/devices/system.devices")).unwrap_or_default();
        System {
            root: self.root.clone(),
            unseen: self.unseen(volume, is_its_own),
            tokens: if is_needed_early {
                self.all_tokens(volume)
            } else {
                Vec::new()
            },
            is_in_fips_mode: host::is_in_fips_mode() || boots_in_fips_mode,
            is_in_lvm_devices_file: volume
                .uuid
                .as_ref()
                .is_some_and(|uuid| lvm_devices.contains(&uuid.replace('-', ""))),
            key_file_opens: None,
            unlocking_files: self.unlocking_files(volume, &image),
            entries,
            grub,
            holds_root,
            is_needed_early,
            image,
            derived,
        }
    }

    fn unlocking_files(
        &self,
        volume: &Volume,
        image: &Option<Result<Arc<BootImage>, String>>,
    ) -> Option<BTreeSet<String>> {
        if volume.header.tokens.is_empty() {
            return None;
        }
        if let Some(image) = image {
            let paths = image.as_ref().ok()?.files.iter();
            return Some(paths.map(|path| host::file_name(Path::new(path))).collect());
        }
        // Nothing is known of how a volume without a line in crypttab is opened, nor of NixOS's folders.
        volume
            .crypttab
            .as_ref()
            .filter(|_| self.root.join("usr/lib").is_dir())?;
        let mut libraries = host::entries(self.root.join("usr/lib"));
        libraries.retain(|path| host::file_name(path).contains("-linux-"));
        libraries.extend(["usr/lib", "usr/lib64"].map(|folder| self.root.join(folder)));
        let plugins = libraries.iter().map(|folder| folder.join("cryptsetup"));
        let programs = ["usr/bin", "usr/local/bin", "usr/lib/systemd", "lib/systemd"];
        let mut folders = plugins.collect_vec();
        folders.extend(programs.map(|folder| self.root.join(folder)));
        let files = libraries.iter().chain(&folders).flat_map(host::entries);
        Some(files.map(|path| host::file_name(&path)).collect())
    }

    fn unseen(&self, volume: &Volume, is_its_own: bool) -> Option<Withheld> {
        if let Some(path) = &self.unreadable {
            return Some(Reason::BootNotSeen.about(path.display()));
        }
        if let Some(point) = other_system::mounted_from(volume, &self.root) {
            return Some(Reason::OtherSystem.about(point.display()));
        }
        // /boot may lie on it, and GRUB's settings cannot be seen. An image file is no part of the boot.
        let is_disk = volume.backing.size.is_some();
        if is_disk && self.is_boot_unmounted() {
            return Some(Reason::BootNotMounted.into());
        }
        if !is_its_own && !self.is_named && other_system::may_hold_one(volume) {
            return Some(Reason::MaybeOtherSystem.into());
        }
        None
    }

    fn is_boot_unmounted(&self) -> bool {
        let fstab = host::read(self.root.join("etc/fstab")).unwrap_or_default();
        let point = self.root.join("boot");
        regex!(r"(?m)^\s*[^#\s]\S*\s+/boot/?\s").is_match(&fstab)
            && mounts::here().iter().all(|mount| mount.point != point)
    }

    /// The boot loader, if it has to open the volume to find its own files or the kernel.
    fn grub(&self, volume: &Volume, stack: &[Dev]) -> Option<Grub> {
        // The line that unlocks /boot itself may be in the core image, where it cannot be seen.
        let mut folders = loader::grub_folders(&self.root).chain([self.root.join("boot")]);
        let holds_boot =
            !self.is_boot_unmounted() && folders.any(|folder| holds_folder(stack, &folder));
        let is_in_config = volume
            .uuid
            .as_ref()
            .is_some_and(|uuid| loader::grub_names(&self.root, uuid));
        if (holds_boot || is_in_config) && !self.loader().reads_only_plain {
            return Some(loader::installed_grub(&self.root));
        }
        None
    }

    /// A TPM policy for any of the system's volumes can cover the one initramfs. Only a token may name it.
    fn all_tokens(&self, volume: &Volume) -> Vec<KeySource> {
        let open = Dev::all()
            .into_iter()
            .filter(|dev| dev.kind() == Kind::Crypt)
            .flat_map(Dev::members);
        let listed = self
            .lines
            .iter()
            .filter_map(|line| device_at(&resolve(&line.device)));
        let devices = open.chain(listed).filter(|dev| !super::is_suspended(*dev));
        let headers = devices.filter_map(|dev| header::read(&dev.node()).ok()?);
        let tokens = headers
            .flat_map(|other| other.header.tokens)
            .chain(volume.header.tokens.clone());
        let mut sources: Vec<KeySource> = tokens.map(|token| token.source).collect();
        // A sealed key file has its policy in itself.
        if self
            .lines
            .iter()
            .any(|line| line.key.is_some() && line.value("tpm2-device").is_some())
        {
            sources.push(KeySource::Tpm(None));
        }
        sources
    }
}

/// Says whether a device, as crypttab or the command line writes it, is that of a volume.
pub fn matcher(uuid: Option<&str>, device: Option<Dev>) -> impl Fn(&str) -> bool + use<> {
    let digits = |uuid: &str| uuid.trim_matches('"').replace('-', "").to_lowercase();
    let own = uuid.map(digits).unwrap_or_default();

    move |written| {
        // dracut takes the start of a UUID for the whole.
        let uuid = written
            .strip_prefix("UUID=")
            .or(written.strip_prefix("/dev/disk/by-uuid/"));
        uuid.is_some_and(|uuid| !uuid.is_empty() && own.starts_with(&digits(uuid)))
            || (device.is_some() && device_at(&resolve(written)) == device)
    }
}

fn is_for_initramfs(entry: &BootEntry) -> bool {
    match entry.source {
        BootSource::Crypttab => entry
            .value("initramfs")
            .or(entry.value("x-initrd.attach"))
            .is_some(),
        BootSource::CrypttabInitramfs
        | BootSource::CommandLine(_)
        | BootSource::DefaultKeyFile
        | BootSource::Initramfs => !entry.device.is_empty(),
    }
}

/// systemd and mkinitcpio each look in one place for a key file that nothing names.
fn default_key_file(root: &Path, entries: &[&BootEntry]) -> Option<BootEntry> {
    if entries.iter().any(|entry| entry.key.is_some()) {
        return None;
    }
    let path = entries
        .iter()
        .map(|entry| default_key_place(entry))
        .find(|path| root.join(&path[1..]).is_file())?;
    Some(BootEntry {
        source: BootSource::DefaultKeyFile,
        key: Some(path),
        ..BootEntry::default()
    })
}

fn default_key_place(entry: &BootEntry) -> String {
    if command_line::is_parameter(entry, "cryptdevice") {
        return "/crypto_keyfile.bin".into();
    }
    format!("/etc/cryptsetup-keys.d/{}.key", entry.name)
}

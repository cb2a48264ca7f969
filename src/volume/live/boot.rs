//! How this machine starts: its crypttab, kernel command line, initramfs and boot loader.

use super::above::{holds_folder, with_all_above};
use super::devices::resolve;
use crate::host::block::Dev;
use crate::host::tool::{self, command};
use crate::host::{self, mounts};
use crate::volume::read::{command_line, crypttab};
use crate::volume::{BootEntry, BootSource, Grub, Initramfs, System, Volume};
use lazy_regex::regex;
use std::io;
use std::path::{Path, PathBuf};

const GRUB_FOLDERS: [&str; 2] = ["/boot/grub", "/boot/grub2"];

pub struct Boot {
    /// The entries of /etc/crypttab that no volume has claimed yet.
    pub unclaimed: Vec<Volume>,
    pub crypttab_error: Option<String>,
    /// Every line of /etc/crypttab and /etc/crypttab.initramfs.
    lines: Vec<BootEntry>,
    command_line: String,
    unreadable: Option<String>,
}

/// A file that is not there is empty.
fn read_file(path: &str) -> io::Result<String> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
    }
}

impl Boot {
    pub fn read() -> Self {
        let paths = ["/etc/crypttab", "/etc/crypttab.initramfs", "/proc/cmdline"];
        let files = paths.map(read_file);
        let unreadable = paths.iter().zip(&files).find(|(_, file)| file.is_err());
        let [main, early, command_line] = files
            .each_ref()
            .map(|file| file.as_deref().unwrap_or_default());

        let lines_of = |text, source: BootSource| {
            let entries = crypttab::parse(text)
                .into_iter()
                .filter_map(|volume| volume.crypttab);
            entries.map(move |entry| BootEntry {
                source: source.clone(),
                ..entry.line
            })
        };
        Self {
            unclaimed: crypttab::parse(main),
            crypttab_error: files[0].as_ref().err().map(ToString::to_string),
            lines: lines_of(main, BootSource::Crypttab)
                .chain(lines_of(early, BootSource::CrypttabInitramfs))
                .collect(),
            command_line: command_line.into(),
            unreadable: unreadable.map(|(path, _)| path.to_string()),
        }
    }

    /// Takes the line of /etc/crypttab that has this name, or else this device.
    pub fn claim(&mut self, name: &str, is_it: &dyn Fn(&str) -> bool) -> Option<Volume> {
        let has_device = |entry: &Volume| entry.boot_entries().any(|line| is_it(&line.device));
        let by_name = self.unclaimed.iter().position(|entry| entry.name == name);
        let at = by_name.or_else(|| self.unclaimed.iter().position(has_device))?;
        Some(self.unclaimed.remove(at))
    }

    /// What the boot has to do with a volume, which has claimed its line already.
    pub fn system_for(&self, volume: &Volume, is_it: &dyn Fn(&str) -> bool) -> System {
        let own_line = volume.crypttab.as_ref().map(|entry| &entry.line);
        let is_another = |line: &&BootEntry| {
            Some(*line) != own_line && (line.name == volume.name || is_it(&line.device))
        };
        let mut entries: Vec<BootEntry> = self.lines.iter().filter(is_another).cloned().collect();
        entries.extend(command_line::entries(&self.command_line, is_it));
        let all: Vec<&BootEntry> = own_line.into_iter().chain(&entries).collect();

        let is_its_name =
            |name: &String| *name == volume.name || all.iter().any(|entry| entry.name == *name);
        let derived = self.lines.iter().filter(|line| {
            line.value("keyscript").is_some() && line.key.as_ref().is_some_and(is_its_name)
        });
        let stack = volume
            .mapping
            .as_ref()
            .map(|mapping| with_all_above(mapping.dev))
            .unwrap_or_default();
        let mounts = volume
            .mapping
            .iter()
            .flat_map(|mapping| &mapping.above.mounts);
        let is_needed_early = ["/", "/usr"]
            .iter()
            .any(|folder| holds_folder(&stack, folder))
            || mounts.clone().any(|(_, filesystem)| filesystem == "swap")
            || all.iter().any(|entry| is_for_initramfs(entry));

        let system = System {
            entries: Vec::new(),
            grub: self.grub(volume, &stack),
            initramfs: initramfs(),
            is_needed_early,
            other_system: mounts
                .map(|(point, _)| point)
                .find(|point| is_other_system(point))
                .map(|point| point.display().to_string()),
            derived: derived.map(|line| line.name.clone()).collect(),
            unreadable: self.unreadable.clone(),
            uses_tpm: self.command_line.contains("tpm2-")
                || self
                    .lines
                    .iter()
                    .any(|line| line.value("tpm2-device").is_some()),
        };
        entries.extend(default_key_file(&all));
        System { entries, ..system }
    }

    /// The boot loader, if it has to open the volume to find its own files or the kernel.
    fn grub(&self, volume: &Volume, stack: &[Dev]) -> Option<Grub> {
        let uuid = volume.uuid.as_deref().unwrap_or("?").replace('-', "");
        let is_in_config = |folder: &&str| {
            let config = host::read(format!("{folder}/grub.cfg")).unwrap_or_default();
            let mut lines = regex!(r"(?m)^\s*cryptomount\s.*").find_iter(&config);
            lines.any(|line| line.as_str().replace('-', "").contains(&uuid))
        };
        // The line that unlocks /boot itself may be in the core image, where it cannot be seen.
        let has_grub_folder = GRUB_FOLDERS.iter().any(|folder| Path::new(folder).is_dir());
        let holds_boot = if is_boot_unmounted() {
            volume
                .mapping
                .as_ref()
                .is_none_or(|mapping| mapping.above.mounts.is_empty())
                && volume.crypttab.is_some()
        } else {
            GRUB_FOLDERS
                .iter()
                .any(|folder| holds_folder(stack, folder))
                || (holds_folder(stack, "/boot")
                    && (has_grub_folder || !was_started_by_systemd_boot()))
        };
        (holds_boot || GRUB_FOLDERS.iter().any(is_in_config)).then(installed_grub)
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
            || (device.is_some() && super::devices::device_at(&resolve(written)) == device)
    }
}

fn is_for_initramfs(entry: &BootEntry) -> bool {
    match entry.source {
        BootSource::Crypttab => entry
            .value("initramfs")
            .or(entry.value("x-initrd.attach"))
            .is_some(),
        _ => !entry.device.is_empty(),
    }
}

/// systemd and mkinitcpio each look in one place for a key file that nothing names.
fn default_key_file(entries: &[&BootEntry]) -> Option<BootEntry> {
    let place = |entry: &&BootEntry| match command_line::is_parameter(entry, "cryptdevice") {
        true => "/crypto_keyfile.bin".to_string(),
        false => format!("/etc/cryptsetup-keys.d/{}.key", entry.name),
    };
    if entries.iter().any(|entry| entry.key.is_some()) {
        return None;
    }
    let path = entries
        .iter()
        .map(place)
        .find(|path| Path::new(path).is_file())?;
    Some(BootEntry {
        source: BootSource::DefaultKeyFile,
        key: Some(path),
        ..BootEntry::default()
    })
}

/// Whether an installation with its own boot is mounted here. A snapshot of this one is not.
fn is_other_system(point: &PathBuf) -> bool {
    let id = |root: &Path| host::read(root.join("etc/machine-id"));
    let roots = [point.clone(), point.join("@"), point.join("root")];
    let is_other = |root: &PathBuf| {
        root.join("etc/fstab").exists()
            && root != Path::new("/")
            && (id(root).is_none() || id(root) != id(Path::new("/")))
    };
    let is_other_boot = point != Path::new("/boot")
        && ["grub", "grub2"]
            .iter()
            .any(|name| point.join(name).join("grub.cfg").exists());
    roots.iter().any(is_other) || is_other_boot
}

fn is_boot_unmounted() -> bool {
    let fstab = host::read("/etc/fstab").unwrap_or_default();
    regex!(r"(?m)^\s*[^#\s]\S*\s+/boot/?\s").is_match(&fstab)
        && mounts::here()
            .iter()
            .all(|mount| mount.point != Path::new("/boot"))
}

/// systemd-boot and unified kernel images read only unencrypted partitions.
fn was_started_by_systemd_boot() -> bool {
    const VENDOR: &str = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f";
    let variable =
        |name: &str| std::fs::read(format!("/sys/firmware/efi/efivars/{name}-{VENDOR}")).ok();
    match variable("LoaderInfo") {
        Some(text) => encoding_rs::UTF_16LE
            .decode(&text)
            .0
            .contains("systemd-boot"),
        None => variable("StubInfo").is_some(),
    }
}

/// With several generators installed, nothing says whose image is booted.
fn initramfs() -> Option<Initramfs> {
    let signs = [
        (
            Initramfs::Debian,
            "/usr/share/initramfs-tools/hooks/cryptroot",
        ),
        (Initramfs::Dracut, "/usr/bin/dracut"),
        (Initramfs::Mkinitcpio, "/usr/bin/mkinitcpio"),
        (Initramfs::NixOs, "/etc/NIXOS"),
    ];
    let mut found = signs
        .into_iter()
        .filter(|(_, path)| Path::new(path).exists());
    match (found.next(), found.next()) {
        (Some((only, _)), None) => Some(only),
        _ => None,
    }
}

pub fn installed_grub() -> Grub {
    let mut tools = ["grub-mkimage", "grub2-mkimage"].into_iter();
    let printed = tools.find_map(|tool| tool::run(&command![tool, "--version"]).ok());
    Grub {
        version: printed.and_then(|printed| printed.split_once(')')?.1.parse().ok()),
    }
}

//! Whether the next boot can unlock a volume, judged from the image that will boot and not from the
//! settings that should have produced it.

use super::{
    BootEntry, BootSource, Grub, Initramfs, Priority, Reason, Volume, VolumeFormat, Withheld,
};
use cipher::{Iv, Spec};
use std::collections::BTreeSet;
use std::path::PathBuf;
use system::facts::Version;

/// The initramfs of the boot loader's default entry. Paths inside it have no leading slash.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BootImage {
    /// The files that are loaded, of which the last is the main one.
    pub paths: Vec<PathBuf>,
    /// It is a part of a unified kernel image, or has a signature beside it.
    pub is_sealed: bool,
    /// Its kernel's release.
    pub release: Option<String>,
    pub builder: Option<Initramfs>,
    /// The builder is installed, and this is the very file that it writes.
    pub can_be_rebuilt: bool,
    pub command_line: String,
    pub crypttab: Vec<BootEntry>,
    pub files: BTreeSet<String>,
    pub modules: BTreeSet<String>,
    /// The modules that the kernel has, and the image lacks.
    pub absent_modules: BTreeSet<String>,
    pub layouts: Option<Layouts>,
}

/// The keyboard layouts of the image and of the console, where they differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Layouts {
    pub image: String,
    pub console: String,
    /// The builder copies the console's layout, so the image is only out of date.
    pub rebuild_mends: bool,
}

impl BootImage {
    pub(crate) fn has_program(&self, name: &str) -> bool {
        self.files
            .iter()
            .any(|path| path.rsplit('/').next() == Some(name))
    }

    /// The modules that the kernel needs for a cipher and that are not in the image.
    pub fn lacks_modules_for(&self, spec: &Spec) -> Vec<String> {
        let mut needed = vec!["dm_crypt".to_string()];
        let is_accelerated = spec.cipher == "aes"
            && ["xts", "cbc"].contains(&spec.mode.as_str())
            && ["aesni_intel", "aes_ce_blk"]
                .iter()
                .any(|name| self.modules.contains(*name));
        if spec.mode == "adiantum" {
            needed.extend(["adiantum", "nhpoly1305", "chacha", "chacha_generic"].map(String::from));
        } else if !is_accelerated {
            needed.extend([spec.mode.clone(), format!("{}_generic", spec.cipher)]);
            if spec.mode == "hctr2" {
                needed.extend(["xctr", "polyval_generic"].map(String::from));
            } else if spec.mode != "cbc" {
                needed.push("ecb".into());
            }
        }
        if spec.iv == Some(Iv::Essiv) {
            needed.push("essiv".into());
        }
        needed.retain(|name| self.absent_modules.contains(name));
        needed
    }
}

/// Why the next boot will not unlock a volume.
#[derive(Clone, Debug, PartialEq)]
pub enum BootFailure {
    NoCryptsetup,
    NoEntry,
    /// The entry of its name is for this other device.
    WrongDevice(String),
    MissingKeyFile(String),
    KeyFileRejected,
    /// The only slot that is tried does not exist.
    MissingSlot(u32),
    MissingModules(Vec<String>),
    Loader(LoaderLacks),
}

/// What GRUB cannot read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoaderLacks {
    Luks2,
    Argon2,
    Cipher,
    /// Every slot has the priority `ignore`.
    Slot,
}

/// Empty if the boot can unlock the volume, or does not have to. An error if that could not be told.
pub fn failures(volume: &Volume) -> Result<Vec<BootFailure>, Withheld> {
    let mut all = Vec::from_iter(
        volume
            .grub()
            .and_then(|grub| loader_lacks(volume, grub))
            .map(BootFailure::Loader),
    );
    let Some(system) = &volume.system else {
        return Err(Reason::BootNotSeen.into());
    };
    let pinned = boot_reads(volume).find_map(BootEntry::slot);
    if let Some(slot) = pinned
        .filter(|slot| volume.header.slot(*slot).is_none() && !volume.header.keyslots.is_empty())
    {
        all.push(BootFailure::MissingSlot(slot));
    }
    if system.key_file_opens == Some(false) {
        all.push(BootFailure::KeyFileRejected);
    }

    let of_image = match &system.image {
        None => Ok(Vec::new()),
        Some(Ok(image)) => image_failures(volume, image),
        Some(Err(why)) => Err(Reason::ImageNotSeen.about(why)),
    };
    match of_image {
        Err(why) if all.is_empty() => return Err(why),
        found => all.extend(found.unwrap_or_default()),
    }
    Ok(all)
}

/// The entries that the boot goes by. For a volume that the initramfs unlocks, /etc/crypttab is not one.
pub(crate) fn boot_reads(volume: &Volume) -> impl Iterator<Item = &BootEntry> {
    let has_image = volume.image().is_some();
    volume.boot_entries().filter(move |entry| {
        !has_image
            || matches!(
                entry.source,
                BootSource::Initramfs | BootSource::CommandLine(_)
            )
    })
}

fn image_failures(volume: &Volume, image: &BootImage) -> Result<Vec<BootFailure>, Withheld> {
    let builder = image.builder.ok_or(Reason::UnknownInitramfs)?;
    // Debian's scripts take no notice of systemd's parameters on the kernel command line.
    let entries: Vec<&BootEntry> = boot_reads(volume)
        .filter(|entry| builder != Initramfs::Debian || entry.source == BootSource::Initramfs)
        .collect();
    let has_program = image.has_program("cryptsetup") || image.has_program("systemd-cryptsetup");
    let mut all = Vec::new();

    if entries.iter().all(|entry| entry.device.is_empty()) {
        let namesake = image
            .crypttab
            .iter()
            .find(|entry| entry.name == volume.name);
        // systemd can find a root by its partition's type, and dracut every volume with rd.auto.
        let names_root = lazy_regex::regex!(r"(?:^|\s)root=(?:/dev/mapper/|UUID=|LABEL=)")
            .is_match(&image.command_line);
        let may_find_it = !names_root
            || ["rd.auto", "cryptopts="]
                .iter()
                .any(|word| image.command_line.contains(word));
        all.push(match namesake {
            Some(entry) => BootFailure::WrongDevice(entry.device.clone()),
            None if !has_program => BootFailure::NoCryptsetup,
            None if builder == Initramfs::Debian && !image.command_line.contains("cryptopts=") => {
                BootFailure::NoEntry
            }
            None if may_find_it || image.has_program("systemd-cryptsetup") => {
                return Err(Reason::UnknownBoot.into());
            }
            None => BootFailure::NoEntry,
        });
    } else if !has_program {
        all.push(BootFailure::NoCryptsetup);
    }

    // Where its key file is missing, systemd asks for a passphrase, and Debian's script gives up.
    for file in entries.into_iter().filter_map(BootEntry::key_file) {
        let path = file.path.display().to_string();
        let is_elsewhere =
            path.starts_with("/dev/") || path.starts_with("/FIXME-initramfs-rootmnt/");
        if builder == Initramfs::Debian
            && !is_elsewhere
            && !image.files.contains(path.trim_start_matches('/'))
        {
            all.push(BootFailure::MissingKeyFile(path));
        }
    }
    let specs = volume
        .segments
        .iter()
        .filter_map(|segment| segment.encryption())
        .flat_map(|one| one.layers());
    let missing: BTreeSet<String> = specs
        .flat_map(|spec| image.lacks_modules_for(spec))
        .collect();
    if !missing.is_empty() {
        all.push(BootFailure::MissingModules(missing.into_iter().collect()));
    }
    Ok(all)
}

/// Nothing is claimed of a GRUB whose version is not known: it may be another boot loader.
fn loader_lacks(volume: &Volume, grub: Grub) -> Option<LoaderLacks> {
    let version = grub.version?;
    let mut slots = volume.header.bound_slots();
    let has_slots = !slots.is_empty();
    slots.retain(|slot| slot.priority != Priority::Ignore);

    if volume.format == Some(VolumeFormat::Luks2)
        && (version < Version([2, 6, 0]) || grub.has_luks2_module == Some(false))
    {
        Some(LoaderLacks::Luks2)
    } else if volume.has_integrity()
        || ["adiantum", "hctr2"].contains(&volume.spec()?.mode.as_str())
    {
        Some(LoaderLacks::Cipher)
    } else if has_slots && slots.is_empty() {
        Some(LoaderLacks::Slot)
    } else if has_slots && !grub.has_argon2() && slots.iter().all(|slot| slot.is_argon2()) {
        Some(LoaderLacks::Argon2)
    } else {
        None
    }
}

impl std::fmt::Display for BootFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoCryptsetup => write!(f, "the initramfs has no cryptsetup"),
            Self::NoEntry => write!(f, "the initramfs has no entry for the volume"),
            Self::WrongDevice(device) => write!(
                f,
                "the initramfs looks for the volume at {device}, which is not its device"
            ),
            Self::MissingKeyFile(path) => write!(f, "the initramfs lacks the key file {path}"),
            Self::KeyFileRejected => write!(
                f,
                "the key file that the boot uses no longer opens the volume"
            ),
            Self::MissingSlot(slot) => write!(
                f,
                "the boot tries only key slot {slot}, which does not exist"
            ),
            Self::MissingModules(names) => write!(
                f,
                "the initramfs lacks the kernel's {}",
                system::text::list(names, "and")
                    + if names.len() == 1 {
                        " module"
                    } else {
                        " modules"
                    }
            ),
            Self::Loader(LoaderLacks::Luks2) => write!(f, "this GRUB cannot read a LUKS2 header"),
            Self::Loader(LoaderLacks::Argon2) => {
                write!(f, "every key slot uses Argon2, which this GRUB lacks")
            }
            Self::Loader(LoaderLacks::Cipher) => write!(f, "GRUB lacks the volume's cipher"),
            Self::Loader(LoaderLacks::Slot) => write!(
                f,
                "every key slot has the priority \"ignore\", so GRUB tries none"
            ),
        }
    }
}

/// Whether /etc/crypttab is right where the image is wrong. The new image is checked before it is used.
pub(crate) fn rebuild_should_mend(volume: &Volume, failures: &[BootFailure]) -> bool {
    let (Some(entry), Some(uuid)) = (&volume.crypttab, &volume.uuid) else {
        return false;
    };
    let written = entry.line.device.strip_prefix("UUID=");
    let names_it =
        written.is_none_or(|written| written.trim_matches('"').eq_ignore_ascii_case(uuid));
    let has_slot = entry
        .line
        .slot()
        .is_none_or(|slot| volume.header.slot(slot).is_some());
    let is_loader_at_fault = failures
        .iter()
        .any(|failure| matches!(failure, BootFailure::Loader(_)));
    volume.is_needed_early() && names_it && has_slot && !is_loader_at_fault
}

//! How a volume and its secrets are named in a command, and the steps that every fix shares.

use super::procedure::{FixStep, StepRole};
use crate::text::quoted;
use crate::volume::{HeaderPlace, KeyFile, Keyslot, Volume};
use lazy_regex::regex;

/// Stands for a device that is not on this machine.
pub const DEVICE: &str = "/dev/YOUR_DEVICE";

fn is_here(volume: &Volume) -> bool {
    volume.system.is_some()
}

/// The device that holds the data.
pub fn device(volume: &Volume) -> String {
    let backing = &volume.backing;
    let own_file = volume
        .header
        .path
        .as_ref()
        .filter(|_| volume.header_place() == HeaderPlace::WithData);
    let path = backing.stable_path.as_ref().or(own_file);
    let path = path.or(backing.path.as_ref().filter(|path| path.starts_with('/')));
    path.filter(|_| is_here(volume))
        .map_or(DEVICE.into(), |path| quoted(path))
}

/// The device or file that holds the header.
pub fn header(volume: &Volume) -> String {
    match volume.header_place() {
        HeaderPlace::Detached => volume
            .header
            .path
            .as_deref()
            .map_or("YOUR_HEADER".into(), quoted),
        _ => device(volume),
    }
}

pub fn mapping(volume: &Volume) -> String {
    match &volume.mapping {
        Some(mapping) if mapping.name.starts_with('-') => format!("-- {}", quoted(&mapping.name)),
        Some(mapping) => quoted(&mapping.name),
        None => "YOUR_MAPPING".into(),
    }
}

/// How the volume is called in a title.
pub fn name(volume: &Volume) -> &str {
    if volume.name.is_empty() {
        "the volume"
    } else {
        &volume.name
    }
}

/// What opens a key slot.
pub enum Secret {
    Passphrase,
    File(KeyFile),
    /// A header does not say which of its slots a key file belongs to.
    FileOrPassphrase(KeyFile),
}

/// A key file's path, and the options for the part of it that is the key. `prefix` starts their names.
fn key_file_words(file: &KeyFile, prefix: &str) -> String {
    let option = |name, bytes: Option<u64>| {
        bytes.map_or(String::new(), |bytes| format!(" --{prefix}-{name} {bytes}"))
    };
    quoted(&file.path) + &option("offset", file.offset) + &option("size", file.size)
}

impl Secret {
    /// What opens the volume at boot, in whichever slot.
    pub fn at_boot(volume: &Volume) -> Self {
        match volume.boot_entries().find_map(|entry| entry.key_file()) {
            None => Self::Passphrase,
            Some(file) if is_here(volume) => Self::File(file),
            Some(file) => Self::File(KeyFile {
                path: "YOUR_KEY_FILE".into(),
                ..file
            }),
        }
    }

    pub fn of(volume: &Volume, slot: &Keyslot) -> Self {
        let Self::File(file) = Self::at_boot(volume) else {
            return Self::Passphrase;
        };
        match volume.boot_entries().find_map(|entry| entry.slot()) {
            Some(number) if slot.number == Some(number) => Self::File(file),
            Some(_) => Self::Passphrase,
            None if volume.header.bound_slots().len() == 1 => Self::File(file),
            None => Self::FileOrPassphrase(file),
        }
    }

    /// `cryptsetup ACTION TARGET`, given this secret.
    pub fn command(&self, action: &str, target: &str) -> String {
        self.command_ending(action, target, |_| String::new())
    }

    /// The same for an action that takes a new secret too, which is to be this one again.
    pub fn command_keeping_it(&self, action: &str, target: &str) -> String {
        self.command_ending(action, target, |file| {
            format!(" {}", key_file_words(file, "new-keyfile"))
        })
    }

    fn command_ending(&self, action: &str, target: &str, end: fn(&KeyFile) -> String) -> String {
        let typed = format!("cryptsetup {action} {target}");
        let by_file = |file| {
            let words = key_file_words(file, "keyfile");
            format!(
                "cryptsetup {action} --key-file {words} {target}{}",
                end(file)
            )
        };
        match self {
            Self::Passphrase => typed,
            Self::File(file) => by_file(file),
            Self::FileOrPassphrase(file) => format!("{} || {typed}", by_file(file)),
        }
    }

    /// What the user will be asked for, where a passphrase is called `passphrase`.
    pub fn asks_for(&self, passphrase: &str) -> Option<String> {
        match self {
            Self::Passphrase => Some(passphrase.into()),
            Self::File(_) => None,
            Self::FileOrPassphrase(_) => Some(format!("{passphrase} unless the key file opens it")),
        }
    }
}

/// Makes sure of a device whose name could have gone to another disk.
pub fn check_identity(volume: &Volume) -> Option<FixStep> {
    let uuid = volume
        .uuid
        .as_ref()
        .filter(|_| volume.backing.stable_path.is_none())?;
    let command = format!(
        r#"test "$(cryptsetup luksUUID {})" = {}"#,
        header(volume),
        quoted(uuid)
    );
    Some(StepRole::Check.run("Check that this is the right device.", command))
}

pub fn test_slot(volume: &Volume, slot: &Keyslot, role: StepRole) -> FixStep {
    let number = slot.number.unwrap_or_default();
    let action = format!("open --test-passphrase --key-slot {number}");
    role.run(
        format!("Check that you can open key slot {number}."),
        Secret::of(volume, slot).command(&action, &header(volume)),
    )
}

/// Unlocks the volume as the boot does, without opening it.
pub fn test_unlock(volume: &Volume) -> FixStep {
    let slot = volume.boot_entries().find_map(|entry| entry.slot());
    let action = format!(
        "open --test-passphrase{}",
        slot.map(|slot| format!(" --key-slot {slot}"))
            .unwrap_or_default()
    );
    StepRole::Verify.run(
        "Check that the volume still unlocks.",
        Secret::at_boot(volume).command(&action, &header(volume)),
    )
}

/// cryptsetup never overwrites a backup, so the time is part of the name.
pub fn back_up_header(volume: &Volume, moment: &str, text: &str) -> FixStep {
    let uuid = volume
        .uuid
        .as_deref()
        .and_then(|uuid| regex!("^[0-9a-f]{8}").find(uuid));
    let id = uuid
        .map(|found| format!("{}-", found.as_str()))
        .unwrap_or_default();
    let file = format!(r#""${{BACKUP:?}}/luks-{id}{moment}-$(date +%s).header""#);
    StepRole::Backup.run(
        text,
        format!(
            "cryptsetup luksHeaderBackup {} --header-backup-file {file}",
            header(volume)
        ),
    )
}

/// Succeeds if `luksDump` has a line that matches.
pub fn dump_has(volume: &Volume, pattern: &str) -> String {
    format!(
        "cryptsetup luksDump {} | grep -E {}",
        header(volume),
        quoted(pattern)
    )
}

/// A logical volume keeps the sector size and discard support that it was activated with, and
/// `lvchange --refresh` skips a table that has not changed. Loading it again works while mounted.
pub fn reload_volumes_above(volume: &Volume, role: StepRole) -> Vec<FixStep> {
    let Some(above) = volume.mapping.as_ref().map(|mapping| &mapping.above) else {
        return Vec::new();
    };
    let reload = |name: &String| {
        let word = quoted(name);
        role.run(
            format!("Pass the change on to the logical volume {name}. It can stay mounted."),
            format!("dmsetup table {word} | dmsetup reload {word} && dmsetup resume {word}"),
        )
    };
    let mut steps: Vec<FixStep> = above.linear_volumes.iter().map(reload).collect();
    if above.devices.len() > above.linear_volumes.len() {
        steps.push(
            StepRole::Reboot
                .by_hand("Reboot, so that the devices on top of the volume take up the change."),
        );
    }
    steps
}

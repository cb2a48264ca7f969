//! Steps that concern the boot: crypttab, the kernel command line, the initramfs and GRUB.

use super::procedure::{FixStep, StepRole};
use crate::cipher::Flag;
use crate::text::list;
use crate::volume::read::command_line::is_parameter;
use crate::volume::{BootEntry, BootSource, Initramfs, Reason, Volume, VolumeFlags, Withheld};
use lazy_regex::regex;

/// For a change that GRUB could not open, where this machine cannot tell what else unlocks the volume.
pub fn check_unseen_boot(volume: &Volume) -> Option<FixStep> {
    let Some(system) = &volume.system else {
        return Some(StepRole::Check.run(
            "Check that /boot is not encrypted, on the system that uses this volume. If it is, stop: GRUB \
             unlocks it, and could not do so afterwards.",
            r#"lsblk -nso TYPE "$(findmnt -nvo SOURCE -T /boot)" | awk '/crypt/ {exit 1} END {if (!NR) exit 1}'"#,
        ));
    };
    let is_named = volume.boot_entries().any(|entry| !entry.device.is_empty());
    (!is_named && !system.is_needed_early).then(|| {
        StepRole::Check.by_hand(
            "This system does not unlock the volume at boot. If another one does, stop, and run the \
             audit on that system: its boot loader or crypttab may rule this fix out.",
        )
    })
}

/// Rebuilds the initramfs, if that unlocks the volume or may do so. `why` follows "so that".
pub fn rebuild_initramfs(volume: &Volume, why: &str) -> Option<FixStep> {
    let Some(system) = &volume.system else {
        return Some(StepRole::Persist.by_hand(format!(
            "If the initramfs unlocks this volume, rebuild it so that {why}: `update-initramfs -u -k all`, \
             `dracut -f --regenerate-all` or `mkinitcpio -P`."
        )));
    };
    let command = match system.initramfs.filter(|_| system.is_needed_early)? {
        Initramfs::Debian => "update-initramfs -u -k all",
        Initramfs::Dracut => "dracut -f --regenerate-all",
        Initramfs::Mkinitcpio => "mkinitcpio -P",
        Initramfs::NixOs => "nixos-rebuild boot",
    };
    let tpm = match system.uses_tpm {
        true => {
            " If a TPM checks the initramfs, the next boot asks for a passphrase or recovery key."
        }
        false => "",
    };
    Some(StepRole::Persist.run(
        format!("Rebuild the initramfs, so that {why}.{tpm}"),
        command,
    ))
}

pub fn flags_of(entry: &BootEntry) -> VolumeFlags {
    let mut flags = VolumeFlags::default();
    for option in &entry.options {
        flags.add(option);
    }
    flags
}

/// The entries that decide the volume's options: those for it on the command line replace crypttab's.
fn deciding_entries(volume: &Volume) -> Vec<&BootEntry> {
    let named = || {
        volume
            .boot_entries()
            .filter(|entry| !entry.device.is_empty())
    };
    let is_in_file = |entry: &&BootEntry| {
        matches!(
            entry.source,
            BootSource::Crypttab | BootSource::CrypttabInitramfs
        )
    };
    let replaces = |entry: &&BootEntry| {
        ["cryptdevice", "rd.luks.options", "luks.options"]
            .iter()
            .any(|name| is_parameter(entry, name))
    };

    let mut entries: Vec<&BootEntry> = named()
        .filter(is_in_file)
        .chain(named().filter(replaces))
        .collect();
    if entries.is_empty() {
        entries.extend(named().next());
    }
    entries
}

/// The entry's options, with exactly `flags`.
fn options_with(
    entry: &BootEntry,
    flags: &VolumeFlags,
    initramfs: Option<Initramfs>,
) -> Vec<String> {
    let is_kept = |option: &&String| {
        let mut own = VolumeFlags::default();
        !own.add(option) || own.union(flags) == *flags
    };
    let mut options: Vec<String> = entry.options.iter().filter(is_kept).cloned().collect();

    // Debian knows only the first spelling, and the hooks that do without systemd only the second.
    let had = flags_of(entry);
    if flags.allow_discards && !had.allow_discards {
        let is_long = is_parameter(entry, "cryptdevice") || initramfs == Some(Initramfs::Dracut);
        options.push(if is_long { "allow-discards" } else { "discard" }.into());
    }
    let added = flags.performance.0.difference(&had.performance.0);
    options.extend(added.map(|flag| flag.word().replace('_', "-")));
    options
}

/// Gives an entry these options, by command if it is a line in a file.
fn edit(entry: &BootEntry, options: &[String], role: StepRole) -> Result<FixStep, Withheld> {
    let joined = options.join(",");
    if let BootSource::CommandLine(_) = entry.source {
        let uuid = entry.device.trim_start_matches("UUID=");
        let parameter = match is_parameter(entry, "cryptdevice") {
            true => format!("cryptdevice={}:{}:{joined}", entry.device, entry.name),
            false => format!("rd.luks.options={uuid}={joined}"),
        };
        return Ok(role.by_hand(format!(
            "In your boot loader's settings, make the kernel command line say `{}`, and regenerate the boot entries.",
            parameter.trim_end_matches(':')
        )));
    }

    // Nothing that goes into the script may mean anything to sed or to the shell.
    let key = entry.key.as_deref().unwrap_or("none");
    if !regex!(r"^[A-Za-z0-9_.,=/:@+ -]+$").is_match(&format!("{} {key} {joined}", entry.name)) {
        return Err(Reason::UneditableEntry.about(&entry.source));
    }
    let name = regex!(r"[.+]").replace_all(&entry.name, "[$0]");
    let fields = format!("{key} {joined}");
    let script = format!(
        r"s|^(\s*{name}\s+\S+)(\s+[^#[:space:]]\S*){{0,2}}|\1 {}|",
        fields.trim_end()
    );
    let text = match options {
        [] => format!("Remove the volume's options in {}.", entry.source),
        _ => format!("Set the volume's options in {} to {joined}.", entry.source),
    };
    Ok(role.run(
        text,
        format!("sed -E -i --follow-symlinks '{script}' {}", entry.source),
    ))
}

/// The steps that make the boot use `flags`, and those that undo that. With `header_has_them`,
/// only the flags that are no longer wanted have to be taken out.
pub fn persist_flags(
    volume: &Volume,
    flags: &VolumeFlags,
    header_has_them: bool,
) -> Result<[Vec<FixStep>; 2], Withheld> {
    let system = volume.system.as_ref();
    let initramfs = system.and_then(|system| system.initramfs);
    let is_early = system.is_some_and(|system| system.is_needed_early);
    let mut entries = deciding_entries(volume);
    let is_unwanted = |entry: &BootEntry| flags_of(entry).union(flags) != *flags;

    // A stored flag cannot cancel one that the boot asks for.
    let mut others = volume
        .boot_entries()
        .filter(|entry| !entries.contains(entry));
    if let Some(entry) = others.find(|entry| is_unwanted(entry)) {
        return Err(Reason::UneditableEntry.about(&entry.source));
    }
    if header_has_them {
        entries.retain(|entry| is_unwanted(entry));
    } else if flags.performance.0.contains(&Flag::HighPriority) {
        return Err(Reason::Luks1.into());
    } else if entries.is_empty() || initramfs == Some(Initramfs::NixOs) {
        return without_entry(volume, flags).map(|step| [vec![step], Vec::new()]);
    }
    if entries.is_empty() {
        return Ok(Default::default());
    }
    if is_early && initramfs.is_none_or(|kind| kind == Initramfs::NixOs) {
        return Err(Reason::UnknownInitramfs.into());
    }

    let [mut steps, mut undo] = [Vec::new(), Vec::new()];
    for entry in &entries {
        let mut wanted = flags.clone();
        if header_has_them {
            let had = flags_of(entry);
            wanted
                .performance
                .0
                .retain(|flag| had.performance.0.contains(flag));
            wanted.allow_discards &= had.allow_discards;
        }
        steps.push(edit(
            entry,
            &options_with(entry, &wanted, initramfs),
            StepRole::Persist,
        )?);
        undo.push(edit(entry, &entry.options, StepRole::Persist)?);
    }
    if entries
        .iter()
        .any(|entry| !matches!(entry.source, BootSource::CommandLine(_)))
    {
        let rebuild = rebuild_initramfs(volume, "its copy of crypttab is up to date");
        steps.extend(rebuild.clone());
        undo.extend(rebuild);
    }
    Ok([steps, undo])
}

/// What to do where there is no line to change.
fn without_entry(volume: &Volume, flags: &VolumeFlags) -> Result<FixStep, Withheld> {
    let text = match &volume.system {
        Some(system) if system.initramfs == Some(Initramfs::NixOs) && system.is_needed_early => {
            let queues = !flags.performance.is_empty();
            let settings = [(flags.allow_discards, "allowDiscards"), (queues, "bypassWorkqueues")];
            let settings = settings.map(|(is_on, name)| format!("`{name} = {is_on}`"));
            format!("In boot.initrd.luks.devices, set {} for this volume, and run `nixos-rebuild boot`.", list(settings, "and"))
        }
        Some(system) if system.is_needed_early => return Err(Reason::UnknownBoot.into()),
        _ => "LUKS1 cannot store flags. Give the same options whenever you open the volume, or put them \
              in its crypttab line (for discards, `discard`)."
            .into(),
    };
    Ok(StepRole::Persist.by_hand(text))
}

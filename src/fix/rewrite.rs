//! Re-encrypts a volume in place: one rewrite for a new cipher, a new key and larger sectors together.

use super::procedure::{Fix, FixStep, StepRole, Tools};
use super::shell::{self, Secret};
use super::{boot, keyslots};
use crate::cipher::Keyed;
use crate::facts::Version;
use crate::text::{list, quoted};
use crate::units::{MIB, about};
use crate::volume::suits::{self, Check, LARGE_SECTOR};
use crate::volume::{
    HeaderPlace, Keyslot, MOST_ITEMS, Priority, Reason, SectorRisk, Volume, Withheld, unlock,
};
use std::time::Duration;

const REENCRYPT_SINCE: [u32; 3] = [2, 2, 0];
const KEEP_KEY_SINCE: [u32; 3] = [2, 5, 0];
/// From here on, `--key-size` describes the present key and is ignored.
const NEW_KEY_SIZE_SINCE: [u32; 3] = [2, 8, 0];

/// What one rewrite changes. Each part has passed its check.
#[derive(Default)]
pub struct Rewrite {
    pub cipher: Option<Keyed>,
    pub new_key: bool,
    pub large_sectors: bool,
}

pub fn check_new_key(volume: &Volume, tools: &Tools) -> Check {
    suits::new_key(volume).and(tools.require(REENCRYPT_SINCE))
}

pub fn check_large_sectors(volume: &Volume, tools: &Tools) -> Check {
    suits::large_sectors(volume)?;
    // An older cryptsetup can only change the sectors together with the key.
    check_new_key(volume, tools).or_else(|_| tools.require(KEEP_KEY_SINCE))
}

fn duration(volume: &Volume) -> String {
    let at = |mib_a_second: u64| {
        let seconds = volume.size?.0 as f64 / (mib_a_second * MIB) as f64;
        Some(about(Duration::from_secs_f64(seconds.max(1.0))))
    };
    match at(500).zip(at(30)) {
        Some((fast, slow)) if fast != slow => {
            format!("between {fast} and {slow}, depending on the disk")
        }
        Some(_) => "seconds".into(),
        None => "from half an hour to 10 hours for each terabyte".into(),
    }
}

/// `cryptsetup reencrypt`, on the open mapping if there is one.
fn command(volume: &Volume, options: &str, secret: &Secret) -> String {
    let is_image = volume.system.is_some()
        && volume.backing.size.is_none()
        && volume.header_place() == HeaderPlace::WithData;
    let state = match &volume.mapping {
        Some(mapping) => format!(" --active-name {}", quoted(&mapping.name)),
        None if is_image => " --force-offline-reencrypt".into(),
        None => String::new(),
    };
    let header = match volume.header_place() {
        HeaderPlace::Detached => format!(" --header {}", shell::header(volume)),
        _ => String::new(),
    };
    secret.command(
        &format!("reencrypt{options}{header}{state}"),
        &shell::device(volume),
    )
}

/// With the key kept, cryptsetup asks for one slot, by default the first. That may be a token's.
fn slot_to_unlock(volume: &Volume) -> Result<&Keyslot, Withheld> {
    let mut slots = unlock::daily_slots(volume)
        .into_iter()
        .chain(volume.header.bound_slots());
    Ok(slots
        .find(|slot| volume.header.has_known_secret(slot))
        .ok_or(Reason::NoKnownSecret)?)
}

const BACK_UP_DATA: &str = "Back up your files, with the tool that you normally use. Every sector is rewritten, and a \
                            failing disk or memory can lose them all.";

/// The rewrite itself, with the backups of the header around it.
fn rewrite_steps(volume: &Volume, text: &str, command: String) -> Vec<FixStep> {
    let before = "Back up the header. Never restore this backup once the next step has begun: that would destroy the data.";
    vec![
        shell::back_up_header(volume, "before-reencryption", before),
        StepRole::Change.run(
            format!("{text} If it stops early, do not reboot: run `cryptmark audit` for the steps to finish it."),
            command,
        ),
    ]
}

fn back_up_new_header(volume: &Volume) -> FixStep {
    let text = "Back up the new header, and delete every older backup of it. Restoring one of those would destroy the data.";
    shell::back_up_header(volume, "after-reencryption", text)
}

fn sector_steps(volume: &Volume, slot: &Keyslot, size: u32) -> Vec<FixStep> {
    let options = format!(
        " --keep-key --key-slot {} --sector-size {size}",
        slot.number.unwrap_or_default()
    );
    let text = format!(
        "Rewrite the volume with {size}-byte sectors. It stays in use, and its key slots stay as they are."
    );
    let mut steps = rewrite_steps(
        volume,
        &text,
        command(volume, &options, &Secret::of(volume, slot)),
    );
    steps.extend(shell::reload_volumes_above(volume, StepRole::Change));
    steps.push(verify_sectors(volume, size));
    steps.push(back_up_new_header(volume));
    steps
}

fn verify_sectors(volume: &Volume, size: u32) -> FixStep {
    StepRole::Verify.run(
        "Check the sector size.",
        shell::dump_has(volume, &format!("sector: {size} ")),
    )
}

fn sector_cautions(volume: &Volume) -> Vec<String> {
    let direct = "Programs that do direct I/O in 512-byte units, as some virtual machines and databases do, will fail \
                  on 4096-byte sectors. Every filesystem on the volume was inspected, and can use them.";
    let torn = match SectorRisk::of(LARGE_SECTOR, volume.backing.physical_sector) {
        SectorRisk::None => None,
        _ => Some(format!("Risk: {}", SectorRisk::TORN)),
    };
    torn.into_iter().chain([direct.into()]).collect()
}

pub fn fix(volume: &Volume, rewrite: &Rewrite, tools: &Tools) -> Result<Fix, Withheld> {
    let changes = [
        rewrite.cipher.as_ref().map(|keyed| keyed.spec.to_string()),
        (rewrite.new_key && rewrite.cipher.is_none()).then(|| "a new key".into()),
        rewrite.large_sectors.then(|| "4096-byte sectors".into()),
    ];
    let mut fix = match rewrite.new_key || !tools.has(KEEP_KEY_SINCE) {
        true => with_new_key(volume, rewrite, tools)?,
        false => with_same_key(volume)?,
    };
    fix.title = format!(
        "re-encrypt {} with {}",
        shell::name(volume),
        list(changes.into_iter().flatten(), "and")
    );
    fix.duration = duration(volume);
    if rewrite.large_sectors {
        fix.cautions.extend(sector_cautions(volume));
    }
    Ok(fix)
}

fn with_same_key(volume: &Volume) -> Result<Fix, Withheld> {
    let slot = slot_to_unlock(volume)?;
    let mut steps = Vec::from_iter(boot::check_unseen_boot(volume));
    steps.extend(shell::check_identity(volume));
    steps.push(StepRole::Backup.by_hand(BACK_UP_DATA));
    steps.extend(sector_steps(volume, slot, LARGE_SECTOR));
    steps.push(shell::test_unlock(volume));

    Ok(Fix {
        asks_for: Secret::of(volume, slot).asks_for(&format!(
            "the passphrase of slot {}",
            slot.number.unwrap_or_default()
        )),
        needs: Some(Version(KEEP_KEY_SINCE)),
        steps,
        undo: sector_steps(volume, slot, volume.sector_size().unwrap_or(512)),
        ..Fix::default()
    })
}

fn with_new_key(volume: &Volume, rewrite: &Rewrite, tools: &Tools) -> Result<Fix, Withheld> {
    let slots = volume.header.bound_slots();
    let mut steps = Vec::from_iter(boot::check_unseen_boot(volume));
    if volume.system.is_none() {
        steps.push(StepRole::Check.run(
            "Check that the kernel command line names no key slot or key file. If it does, stop, and run the audit on that system.",
            "! grep -E 'luks[.](options|key)|crypt(key|opts)' /proc/cmdline",
        ));
    }
    steps.extend(shell::check_identity(volume));
    steps.extend(
        slots
            .iter()
            .map(|slot| shell::test_slot(volume, slot, StepRole::Check)),
    );
    steps.push(StepRole::Backup.by_hand(BACK_UP_DATA));
    steps.extend(boot::rebuild_initramfs(
        volume,
        "it has no outdated copy of crypttab",
    ));

    let mut options = String::new();
    if let Some(keyed) = &rewrite.cipher {
        steps.extend(move_slots_to_portable_cipher(volume)?);
        let key_size = if tools.has(NEW_KEY_SIZE_SINCE) {
            "--new-key-size"
        } else {
            "--key-size"
        };
        options += &format!(
            " --cipher {} {key_size} {}",
            quoted(&keyed.spec.to_string()),
            keyed.bits
        );
    }
    if rewrite.large_sectors {
        options += &format!(" --sector-size {LARGE_SECTOR}");
    }
    let text = "Rewrite the volume. Do not add --key-slot, which would delete the other slots.";
    steps.extend(rewrite_steps(
        volume,
        text,
        command(volume, &options, &Secret::at_boot(volume)),
    ));
    steps.extend(restore_priorities(volume));

    if rewrite.large_sectors {
        steps.extend(shell::reload_volumes_above(volume, StepRole::Change));
        steps.push(verify_sectors(volume, LARGE_SECTOR));
    }
    if let Some(keyed) = &rewrite.cipher {
        steps.extend(boot::rebuild_initramfs(volume, "it has the new cipher"));
        let tests = [
            format!("cipher: {}$", keyed.spec),
            format!("Key: +{} bits", keyed.bits),
        ];
        let tests = tests.map(|pattern| shell::dump_has(volume, &pattern));
        steps.push(StepRole::Verify.run("Check the cipher and the key size.", tests.join(" && ")));
    }
    steps.push(shell::test_unlock(volume));
    steps.push(back_up_new_header(volume));

    let mut cautions =
        vec!["The key slots get new numbers, and keep their passphrases.".to_string()];
    let names_key_size = rewrite.cipher.is_some() && tools.has(NEW_KEY_SIZE_SINCE);
    if names_key_size && tools.cryptsetup.is_none() {
        cautions.push(
            "With a cryptsetup before 2.8, write --key-size in place of --new-key-size.".into(),
        );
    }
    let passphrases = if slots.len() == 1 {
        "your passphrase"
    } else {
        "the passphrase of every key slot"
    };
    Ok(Fix {
        asks_for: Secret::at_boot(volume).asks_for(&format!("{passphrases} several times")),
        cautions,
        needs: Some(Version(if names_key_size {
            NEW_KEY_SIZE_SINCE
        } else {
            REENCRYPT_SINCE
        })),
        steps,
        ..Fix::default()
    })
}

fn move_slots_to_portable_cipher(volume: &Volume) -> Result<Vec<FixStep>, Withheld> {
    let mut steps = Vec::new();
    for slot in volume
        .header
        .bound_slots()
        .into_iter()
        .filter(|slot| !keyslots::has_portable_cipher(slot))
    {
        steps.extend(keyslots::to_portable_cipher(volume, slot)?);
    }
    if !steps.is_empty() {
        steps.insert(
            0,
            shell::back_up_header(volume, "before-slot-cipher", "Back up the header."),
        );
    }
    // An earlier fix may have been meant to do this, and been skipped.
    steps.push(StepRole::Check.run(
        "Check that every key slot uses AES-XTS. If one does not, run the audit again.",
        format!(
            "! {} | grep -v aes-xts-plain64",
            shell::dump_has(volume, "Cipher:")
        ),
    ));
    Ok(steps)
}

/// Each slot's copy takes the lowest free number, and has no priority.
fn restore_priorities(volume: &Volume) -> Vec<FixStep> {
    let free = (0..MOST_ITEMS as u32).filter(|number| volume.header.slot(*number).is_none());
    let moved = volume.header.bound_slots().into_iter().zip(free);
    let restore = |(slot, number): (&Keyslot, u32)| {
        StepRole::Persist.run(
            format!(
                "Key slot {} is now slot {number}. Give it its priority again.",
                slot.number.unwrap_or_default()
            ),
            keyslots::set_priority(volume, number, slot.priority),
        )
    };
    moved
        .filter(|(slot, _)| slot.priority != Priority::Normal)
        .map(restore)
        .collect()
}

pub fn resume(volume: &Volume) -> Result<Fix, Withheld> {
    suits::resume(volume)?;
    let secret = Secret::at_boot(volume);
    let command = command(volume, " --resume-only", &secret);

    let mut steps = vec![StepRole::Check.run(
        "Check that no cryptsetup is still working on it.",
        "! grep -sx cryptsetup /proc/[0-9]*/comm",
    )];
    steps.extend(shell::check_identity(volume));
    steps.extend([
        StepRole::Backup.by_hand(BACK_UP_DATA),
        StepRole::Change.run("Run the re-encryption to its end.", &command),
        StepRole::Verify.run(
            "Check that it has finished.",
            format!("! {}", shell::dump_has(volume, "online-reencrypt")),
        ),
    ]);
    if volume
        .system
        .as_ref()
        .is_some_and(|system| system.is_needed_early)
    {
        steps.extend(boot::rebuild_initramfs(volume, "it has the new cipher"));
    }
    steps.push(back_up_new_header(volume));

    let mut cautions = vec!["Never restore a backup of the header that was made before this ends: that would destroy the data.".to_string()];
    if volume.header_place() == HeaderPlace::Detached {
        cautions.push("Be sure of both the header and the device: with another device, or an older copy of the header, this destroys the data.".into());
    }
    if let Some(number) = volume.boot_entries().find_map(|entry| entry.slot()) {
        cautions.push(format!(
            "The boot uses only key slot {number}, and a new key moves it. Before you reboot, remove that option and rebuild the initramfs."
        ));
    }
    Ok(Fix {
        title: format!("finish the re-encryption of {}", shell::name(volume)),
        duration: format!("at most as long as a whole rewrite: {}", duration(volume)),
        asks_for: secret.asks_for("your passphrase"),
        cautions,
        needs: Some(Version(REENCRYPT_SINCE)),
        steps,
        undo: Vec::new(),
        safe_alone: Some(command),
    })
}

//! Changes a key slot's key derivation or priority. The slot keeps its number and its secret.

use super::boot;
use super::procedure::{Fix, FixStep, StepRole, Tools};
use super::shell::{self, Secret};
use crate::cipher::{self, Keyed};
use crate::facts::Version;
use crate::kdf::{Argon2, Cost, Rates};
use crate::text::quoted;
use crate::units::{about_seconds, significant};
use crate::volume::{Keyslot, Priority, Reason, Volume, VolumeFormat, Withheld, suits, unlock};

const CONVERT_SINCE: [u32; 3] = [2, 1, 0];

/// What a new cost has to be better at.
#[derive(Clone, Copy)]
pub struct Aim {
    pub stronger: bool,
    pub faster: bool,
}

/// Options that give exactly this cost.
fn exact_options(cost: &Cost) -> String {
    match cost {
        Cost::Pbkdf2 {
            hash, iterations, ..
        } => {
            format!(
                "--pbkdf pbkdf2 --hash {} --pbkdf-force-iterations {iterations}",
                quoted(hash)
            )
        }
        Cost::Argon2 {
            variant,
            memory,
            passes,
            threads,
        } => format!(
            "--pbkdf {variant} --pbkdf-memory {} --pbkdf-parallel {threads} --pbkdf-force-iterations {passes}",
            memory.0 >> 10
        ),
    }
}

pub fn set_priority(volume: &Volume, number: u32, priority: Priority) -> String {
    format!(
        "cryptsetup config --key-slot {number} --priority {priority} {}",
        shell::header(volume)
    )
}

/// Writes a slot anew. Whatever the options leave out goes back to its default, and so does the priority.
fn rewrite_slot(
    volume: &Volume,
    slot: &Keyslot,
    cost: &str,
    cipher: Option<&Keyed>,
    text: String,
) -> Vec<FixStep> {
    let (number, secret) = (slot.number.unwrap_or_default(), Secret::of(volume, slot));
    let command = if volume.format == Some(VolumeFormat::Luks1) {
        // LUKS1 has no luksConvertKey.
        let action = format!("luksChangeKey --key-slot {number} {cost}");
        secret.command_keeping_it(&action, &shell::header(volume))
    } else {
        let cipher = cipher.map(|keyed| {
            format!(
                " --keyslot-cipher {} --keyslot-key-size {}",
                quoted(&keyed.spec.to_string()),
                keyed.bits
            )
        });
        let action = format!(
            "luksConvertKey --key-slot {number} {cost}{}",
            cipher.unwrap_or_default()
        );
        secret.command(&action, &shell::header(volume))
    };

    let mut steps = vec![StepRole::Change.run(text, command)];
    if slot.priority != Priority::Normal {
        steps.push(StepRole::Persist.run(
            "Give the slot its priority again.",
            set_priority(volume, number, slot.priority),
        ));
    }
    steps
}

/// Records that a slot was written anew, which in LUKS2 also moves it to the end of the header.
fn note_rewritten(volume: &mut Volume, slot: Keyslot) {
    let slots = &mut volume.header.keyslots;
    let at = slots
        .iter()
        .position(|one| one.number == slot.number)
        .unwrap_or_default();
    slots[at] = slot;
    if volume.format == Some(VolumeFormat::Luks2) {
        slots[at..].rotate_left(1);
    }
}

/// Any initramfs can open a slot in AES-XTS, without a kernel module or AF_ALG.
fn portable_cipher() -> Keyed {
    Keyed::built_in(cipher::DEFAULT)
}

pub fn has_portable_cipher(slot: &Keyslot) -> bool {
    slot.cipher
        .as_ref()
        .is_some_and(|keyed| keyed.spec == portable_cipher().spec)
}

/// Moves a slot to AES-XTS, at the cost that it has.
pub fn to_portable_cipher(volume: &Volume, slot: &Keyslot) -> Result<Vec<FixStep>, Withheld> {
    let cost = slot.cost().ok_or(Reason::HeaderNotSeen)?;
    let text = format!(
        "Move key slot {} to AES-XTS. It would keep the old cipher, which the next initramfs may lack.",
        slot.number.unwrap_or_default()
    );
    Ok(rewrite_slot(
        volume,
        slot,
        &exact_options(&cost),
        Some(&portable_cipher()),
        text,
    ))
}

/// The new cost, and cryptsetup's options for it.
fn new_cost(volume: &Volume, old: &Cost, tools: &Tools) -> Result<(Cost, String), Withheld> {
    let (grub, is_argon2) = (volume.grub(), matches!(old, Cost::Argon2 { .. }));
    let slowdown = grub.map_or(0.0, |grub| grub.slowdown(is_argon2));
    let seconds = tools.unlock_time.0.as_secs_f64() / (1.0 + slowdown);

    // GRUB's core image has the modules for the present function and hash, and perhaps no others.
    if let Cost::Pbkdf2 { hash, key_bits, .. } = old
        && (grub.is_some() || volume.format == Some(VolumeFormat::Luks1))
    {
        let cost = tools.rates.pbkdf2_for(seconds, hash, *key_bits);
        return Ok((cost.clone(), exact_options(&cost)));
    }

    // Whatever unlocks the volume is known to have the memory that it needs now.
    let most_memory = match old {
        Cost::Argon2 { memory, .. } if *memory >= Cost::LEAST_MEMORY => {
            (*memory).min(Cost::MOST_MEMORY)
        }
        _ if grub.is_some() => return Err(Reason::HoldsBoot.into()),
        _ => Cost::MOST_MEMORY,
    };
    let cost = tools.rates.argon2_for(seconds, most_memory);
    let cost = cost
        .or(Rates::typical().argon2_for(seconds, most_memory))
        .ok_or(Reason::HeaderNotSeen)?;
    // Left to calibrate, cryptsetup keeps to its floor and to the memory that the machine has.
    let limit = (most_memory < Cost::MOST_MEMORY)
        .then(|| format!(" --pbkdf-memory {}", most_memory.0 >> 10));
    let options = format!(
        "--pbkdf {} --iter-time {:.0}{}",
        Argon2::Id,
        (seconds * 1000.0).max(1.0),
        limit.unwrap_or_default()
    );
    Ok((cost, options))
}

fn strength(old: &Cost, new: &Cost) -> String {
    let guesses = |cost: &Cost| significant(cost.guesses_per_second(), 1);
    let label = if new.guesses_per_second() > old.guesses_per_second() {
        "Trade-off"
    } else {
        "Strength"
    };
    format!(
        "{label}: a top GPU can now try roughly {} passphrases a second, and afterwards roughly {}. \
         The passphrase should then have at least {} random words.",
        guesses(old),
        guesses(new),
        new.words_needed()
    )
}

pub fn change_kdf(
    volume: &mut Volume,
    number: Option<u32>,
    aim: Aim,
    tools: &Tools,
) -> Result<Fix, Withheld> {
    let slot = number
        .and_then(|number| volume.header.slot(number))
        .cloned()
        .unwrap_or_default();
    suits::convert_key(volume, &slot)?;
    let (number, old) = slot.number.zip(slot.cost()).ok_or(Reason::HeaderNotSeen)?;
    let is_luks1 = volume.format == Some(VolumeFormat::Luks1);
    tools.require(CONVERT_SINCE)?;

    let (new, options) = new_cost(volume, &old, tools)?;
    let seconds = |cost| tools.rates.seconds(cost).unwrap_or(f64::NAN);
    let is_faster = seconds(&new) < 0.8 * seconds(&old);
    let is_stronger =
        matches!(new, Cost::Argon2 { .. }) || new.guesses_per_second() < old.guesses_per_second();
    if !(aim.faster && is_faster || aim.stronger && is_stronger) {
        return Err(if aim.faster {
            Reason::AtLowestCost
        } else {
            Reason::Luks1
        }
        .into());
    }

    let becomes_argon2 = !slot.is_argon2() && matches!(new, Cost::Argon2 { .. });
    let boot_check = boot::check_unseen_boot(volume).filter(|_| becomes_argon2);
    let cipher = if volume.grub().is_some() {
        slot.cipher.clone()
    } else {
        Some(portable_cipher())
    };
    let text = match new {
        Cost::Pbkdf2 { .. } if is_luks1 => {
            format!("Change the slot to {new}. Type the same passphrase as the new one.")
        }
        Cost::Pbkdf2 { .. } => format!("Change the slot to {new}."),
        Cost::Argon2 { .. } => {
            "Change the slot to Argon2id, at a cost that cryptsetup measures on this machine."
                .into()
        }
    };
    let change = rewrite_slot(volume, &slot, &options, cipher.as_ref(), text);

    // LUKS1 wipes the slot before it writes the new one.
    let is_safe_alone =
        change.len() == 1 && !is_luks1 && (volume.system.is_some() || !becomes_argon2);
    let safe_alone = change[0].command.clone().filter(|_| is_safe_alone);
    let mut steps = Vec::from_iter(boot_check);
    steps.extend(shell::check_identity(volume));
    let backup = "Back up the header. The backup keeps the old slot, so delete it once the volume has unlocked after a reboot.";
    steps.push(shell::back_up_header(
        volume,
        &format!("before-slot-{number}"),
        backup,
    ));
    steps.extend(change);
    steps.push(shell::test_slot(volume, &slot, StepRole::Verify));

    let mut cautions = vec![strength(&old, &new)];
    if becomes_argon2 {
        cautions.push("Unlocking will need up to 1 GiB of memory, also on any other machine that opens the volume.".into());
    }
    let undo = rewrite_slot(
        volume,
        &slot,
        &exact_options(&old),
        slot.cipher.as_ref(),
        format!("Change the slot back to {old}."),
    );
    let asks_for = Secret::of(volume, &slot).asks_for(&format!("the passphrase of slot {number}"));
    note_rewritten(
        volume,
        Keyslot {
            protection: new.into(),
            cipher: cipher.filter(|_| !is_luks1),
            ..slot
        },
    );

    let verb = if aim.faster && is_faster {
        "speed up"
    } else {
        "strengthen"
    };
    Ok(Fix {
        title: format!(
            "{verb} key slot {number} of {}{}",
            shell::name(volume),
            expected_wait(volume, number, tools)
        ),
        duration: "under a minute".into(),
        asks_for,
        cautions,
        needs: Some(Version(CONVERT_SINCE)),
        steps,
        undo,
        safe_alone,
    })
}

/// How long unlocking through a slot will take, as the end of a title.
fn expected_wait(volume: &Volume, number: u32, tools: &Tools) -> String {
    let slot = volume
        .header
        .slot(number)
        .filter(|_| tools.rates.is_measured);
    let wait = slot.and_then(|slot| unlock::wait_for(volume, slot, &tools.rates));
    wait.map(|wait| format!(", to unlock in {}", about_seconds(wait.seconds)))
        .unwrap_or_default()
}

pub fn prefer(volume: &mut Volume, number: u32, tools: &Tools) -> Result<Fix, Withheld> {
    suits::prioritise(volume)?;
    let slot = volume
        .header
        .slot(number)
        .cloned()
        .ok_or(Reason::HeaderNotSeen)?;
    let command = set_priority(volume, number, Priority::Prefer);

    let mut steps = Vec::from_iter(shell::check_identity(volume));
    steps.extend([
        shell::test_slot(volume, &slot, StepRole::Check),
        shell::back_up_header(volume, "before-priority", "Back up the header."),
        StepRole::Change.run("Give the slot priority.", &command),
        StepRole::Verify.run(
            "Check that the header has it.",
            shell::dump_has(volume, "Priority: +preferred"),
        ),
    ]);
    let undo = vec![StepRole::Change.run(
        "Take the priority away.",
        set_priority(volume, number, slot.priority),
    )];
    let asks_for = Secret::of(volume, &slot).asks_for(&format!("the passphrase of slot {number}"));

    for one in volume
        .header
        .keyslots
        .iter_mut()
        .filter(|one| one.number == slot.number)
    {
        one.priority = Priority::Prefer;
    }
    Ok(Fix {
        title: format!(
            "try key slot {number} of {} first{}",
            shell::name(volume),
            expected_wait(volume, number, tools)
        ),
        duration: "seconds".into(),
        asks_for,
        cautions: vec![format!(
            "It costs no security. It helps only if slot {number} holds the passphrase that you use."
        )],
        needs: Some(Version([2, 0, 0])),
        steps,
        undo,
        safe_alone: Some(command),
    })
}

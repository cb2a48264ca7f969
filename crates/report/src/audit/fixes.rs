//! A fix in words: what it does, what it costs, and the `cryptmark fix` line that applies it.

use cipher::kdf::Cost;
use serde_json::{Value, json};
use std::time::Duration;
use system::text::{command_line, list};
use system::units::{MIB, about, about_seconds, significant};
use volume::audit::{FindingName, VolumeFix};
use volume::plan::{Fix, FlagSettings, Operation, Rewrite, SlotSettings};
use volume::suits::LARGE_SECTOR;
use volume::{Issuer, Mode, Priority, SectorRisk, Volume};

/// MiB a second at which a fast SSD and a slow hard disk are re-encrypted.
const REWRITE_SPEEDS: [u64; 2] = [500, 30];

fn name(volume: &Volume) -> String {
    if volume.name.is_empty() {
        "the volume".into()
    } else {
        format!("\"{}\"", volume.name)
    }
}

fn old_cost(volume: &Volume, slot: u32) -> Option<Cost> {
    volume.header.slot(slot)?.cost()
}

/// What it does, starting with a verb.
pub fn title(fix: &Fix) -> String {
    let Fix {
        operation, volume, ..
    } = fix;
    let name = name(volume);
    match operation {
        Operation::RepairHeader => format!("repair the header of {name}"),
        Operation::FinishReencryption => format!("finish the re-encryption of {name}"),
        Operation::RebuildInitramfs => format!("rebuild the initramfs, so that it unlocks {name}"),
        Operation::Convert { to } => format!("convert the header of {name} to {to}"),
        Operation::Slot { slot, settings } if is_weaker(volume, *slot, settings) => {
            format!("make key slot {slot} of {name} quicker")
        }
        Operation::Slot { slot, .. } => format!("strengthen key slot {slot} of {name}"),
        Operation::Priority {
            slot,
            priority: Priority::Prefer,
        } => format!("try key slot {slot} of {name} first"),
        Operation::Priority { slot, priority } => {
            format!("give key slot {slot} of {name} the priority \"{priority}\"")
        }
        Operation::Flags(FlagSettings { trims: true, .. }) => format!("let TRIM through {name}"),
        Operation::Flags(settings) => format!("set the flags of {name} to {}", settings.in_force),
        Operation::Reencrypt(Rewrite {
            cipher,
            new_key,
            sector_size,
        }) => {
            let mut changes = Vec::from_iter(cipher.as_ref().map(|keyed| keyed.spec.to_string()));
            if *new_key && cipher.is_none() {
                changes.push("a new key".into());
            }
            changes.extend(sector_size.map(|size| format!("{size}-byte sectors")));
            format!("re-encrypt {name} with {}", list(changes, "and"))
        }
    }
}

fn is_weaker(volume: &Volume, slot: u32, new: &SlotSettings) -> bool {
    old_cost(volume, slot)
        .is_some_and(|old| new.cost.guesses_per_second() > old.guesses_per_second())
}

fn duration(fix: &Fix) -> String {
    let Fix {
        operation, volume, ..
    } = fix;
    match operation {
        Operation::Flags(settings)
            if volume.is_needed_early()
                && settings.in_crypttab != FlagSettings::of(volume).in_crypttab =>
        {
            "a minute or two".into()
        }
        Operation::RepairHeader
        | Operation::Convert { .. }
        | Operation::Priority { .. }
        | Operation::Flags(_) => "seconds".into(),
        Operation::Slot { .. } => "about a minute".into(),
        Operation::RebuildInitramfs => "a minute or two".into(),
        Operation::FinishReencryption | Operation::Reencrypt(_) => {
            let Some(size) = volume.size else {
                return "from half an hour to 10 hours for each terabyte".into();
            };
            let [fast, slow] = REWRITE_SPEEDS
                .map(|speed| about(Duration::from_secs((size.0 / (speed * MIB)).max(1))));
            if fast == slow {
                "seconds".into()
            } else {
                format!("between {fast} and {slow}, depending on the disk")
            }
        }
    }
}

fn is_reversible(fix: &Fix) -> bool {
    fix.operation.undoing(&fix.volume).is_some()
}

/// Such as "It takes seconds, and can be undone."
pub fn overview(fix: &Fix) -> String {
    let undo = if is_reversible(fix) { "can" } else { "cannot" };
    format!("It takes {}, and {undo} be undone.", duration(fix))
}

/// "10 million", or "2000".
fn large(number: f64) -> String {
    if number >= 1e6 {
        format!("{} million", significant(number / 1e6, 1))
    } else {
        significant(number, 1)
    }
}

fn slot_cautions(volume: &Volume, slot: u32, new: &SlotSettings) -> Vec<String> {
    // What a paste's slot becomes depends on its machine and its boot loader.
    let Some(old) = old_cost(volume, slot).filter(|_| volume.system.is_some()) else {
        return Vec::new();
    };
    let label = if is_weaker(volume, slot, new) {
        "Trade-off"
    } else {
        "Strength"
    };
    let mut all = vec![format!(
        "{label}: a top GPU can now try about {} passphrases a second, and afterwards about {}. The passphrase should then have at least {} random words.",
        large(old.guesses_per_second()),
        large(new.cost.guesses_per_second()),
        new.cost.words_needed()
    )];
    if let (Cost::Pbkdf2 { .. }, Cost::Argon2 { memory, .. }) = (&old, &new.cost) {
        all.push(format!("Trade-off: unlocking will need {memory} of memory, also on any other machine that opens the volume."));
    }
    if volume.grub().is_some() {
        all.push("The boot loader unlocks this volume, so the old slot is kept until a boot has proved the new one.".into());
    }
    all
}

fn flag_cautions(volume: &Volume, settings: &FlagSettings) -> Vec<&'static str> {
    let mut all = Vec::new();
    if settings.trims {
        all.push("Trade-off: someone who reads the disk can see how full it is, and roughly which filesystem it holds.");
    }
    if settings.trims
        && settings.trim_timer.is_none()
        && matches!(volume.discards.issuer, Some(Issuer::Nothing { .. }))
    {
        all.push("Nothing sends TRIM regularly here, so have `fstrim --all` run once a week.");
    }
    if settings.stored.is_none() && volume.crypttab.is_none() {
        all.push("LUKS1 cannot store flags, and crypttab has no line for the volume, so this lasts until it is closed.");
    }
    all
}

fn rewrite_cautions(volume: &Volume, rewrite: &Rewrite) -> Vec<String> {
    let mut all = vec![
        "Risk: every sector is rewritten, and a failing disk or memory could lose data. Have a current backup of your files.".into(),
        "Header backups from before this would destroy the data if restored. cryptmark erases its own; erase any others.".into(),
    ];
    if rewrite.new_key {
        all.push("It needs the secret of every key slot. The slots get new numbers.".into());
    }
    if rewrite.new_key && volume.key_file().is_some() && volume.header.bound_slots().len() > 1 {
        all.push("Until it has finished, the volume may open only with a passphrase, and not with its key file.".into());
    }
    if rewrite.sector_size == Some(LARGE_SECTOR) {
        if SectorRisk::of(LARGE_SECTOR, volume.backing.physical_sector) != SectorRisk::None {
            all.push(format!("Risk: {}", SectorRisk::TORN));
        }
        all.push("Trade-off: programs that do direct I/O in 512-byte units, as some virtual machines and databases do, will fail.".into());
    }
    all
}

/// The trade-offs and risks to know of first.
pub fn cautions(
    Fix {
        operation,
        volume,
        unlock_seconds,
        ..
    }: &Fix,
) -> Vec<String> {
    let mut all = match operation {
        Operation::RepairHeader | Operation::RebuildInitramfs => Vec::new(),
        Operation::FinishReencryption
            if volume
                .reencryption
                .is_some_and(|state| state.mode == Some(Mode::Decrypt)) =>
        {
            vec![
                "Risk: this is a decryption. Finishing it leaves all of the data as plaintext."
                    .into(),
            ]
        }
        Operation::FinishReencryption => vec![
            "Header backups from before it ends would destroy the data if restored. Erase them."
                .into(),
        ],
        Operation::Convert { .. } => {
            vec!["Trade-off: systems with a cryptsetup before 2.0 cannot open LUKS2.".into()]
        }
        Operation::Slot { slot, settings } => slot_cautions(volume, *slot, settings),
        Operation::Priority { slot, .. } => vec![format!(
            "It costs no security, and helps if slot {slot} holds the passphrase that you use."
        )],
        Operation::Flags(settings) => flag_cautions(volume, settings)
            .into_iter()
            .map(String::from)
            .collect(),
        Operation::Reencrypt(rewrite) => rewrite_cautions(volume, rewrite),
    };
    all.extend(
        unlock_seconds
            .map(|seconds| format!("Unlocking should then take {}.", about_seconds(seconds))),
    );
    all
}

/// A device is named by its UUID, which a reformat or another disk under the same name does not have.
fn target(volume: &Volume) -> Option<String> {
    volume.system.as_ref()?;
    if volume.backing.size.is_some() {
        return Some(format!("UUID={}", volume.uuid.as_ref()?));
    }
    volume.header.path.clone()
}

/// The line for a script. `None` for a volume that is not on this machine.
fn script_line(fix: &Fix, options: &[String]) -> Option<String> {
    let mut words = vec!["cryptmark".into(), "fix".into(), target(&fix.volume)?];
    words.extend(options.iter().cloned());
    words.push("--yes".into());
    if fix.operation.rewrites_data() {
        words.push("--allow-reencrypt".into());
    }
    let backup = if fix.operation.needs_backup() {
        r#" --backup "${BACKUP:?}""#
    } else {
        ""
    };
    Some(command_line(&words) + backup)
}

/// `options` are those of the audit that `fix` takes too.
pub fn command(VolumeFix { findings, fix, .. }: &VolumeFix, options: &[String]) -> Option<String> {
    let only = findings
        .iter()
        .flat_map(|name| ["--only".into(), name.to_string()]);
    script_line(
        fix,
        &only.chain(options.iter().cloned()).collect::<Vec<_>>(),
    )
}

pub fn json(one: &VolumeFix, options: &[String]) -> Value {
    let fix = &one.fix;
    let step = |text: String, command: Option<String>| json!({"role": "change", "text": text, "command": command});
    let mut undo = Vec::new();
    if is_reversible(fix) {
        undo.push(step(
            "Take the fix back.".into(),
            script_line(fix, &["--undo".into()]),
        ));
    }
    let asks = fix.operation.needs_secret() && fix.volume.key_file().is_none();
    json!({
        "volume": fix.volume.name,
        "findings": one.findings.iter().filter(|name| **name != FindingName::Requested).collect::<Vec<_>>(),
        "title": title(fix),
        "duration": duration(fix),
        "asks_for": asks.then_some("your passphrase"),
        "cautions": cautions(fix),
        "cryptsetup": fix.operation.needs().since(),
        "reversible": is_reversible(fix),
        "steps": [step(format!("{}.", system::text::capitalised(&title(fix))), command(one, options))],
        "undo": undo,
    })
}

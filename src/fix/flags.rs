//! Changes dm-crypt's flags: discards, and those that affect speed.

use super::boot::persist_flags;
use super::procedure::{Fix, FixStep, StepRole, Tools};
use super::shell::{self, Secret};
use crate::cipher::Flags;
use crate::facts::Version;
use crate::text::quoted;
use crate::volume::{Issuer, Volume, VolumeFlags, VolumeFormat, Withheld, suits};

const REFRESH_SINCE: [u32; 3] = [2, 1, 0];
const CAN_TRIM: [&str; 6] = ["ext4", "xfs", "btrfs", "f2fs", "vfat", "bcachefs"];

/// cryptsetup's options for exactly these flags, each after a space.
pub fn options(flags: &VolumeFlags) -> String {
    let discards = flags.allow_discards.then(|| " --allow-discards".into());
    let performance = flags
        .performance
        .0
        .iter()
        .map(|flag| format!(" --perf-{flag}"));
    discards.into_iter().chain(performance).collect()
}

/// A refresh replaces the flags, so those in force and those stored have to be repeated.
fn present(volume: &Volume) -> VolumeFlags {
    let in_force = volume.flags.clone().unwrap_or_default();
    in_force.union(&volume.header.flags.clone().unwrap_or_default())
}

fn refresh(volume: &Volume, flags: &VolumeFlags, persistent: bool) -> String {
    let action = format!(
        "refresh{}{}",
        if persistent { " --persistent" } else { "" },
        options(flags)
    );
    Secret::at_boot(volume).command(&action, &shell::mapping(volume))
}

/// The steps up to the verification, which the caller adds.
fn set(
    volume: &mut Volume,
    flags: VolumeFlags,
    tools: &Tools,
    moment: &str,
) -> Result<Fix, Withheld> {
    suits::refresh(volume)?;
    let since = flags.performance.0.iter().map(|flag| flag.since().1);
    let needs = since.fold(REFRESH_SINCE, Ord::max);
    tools.require(needs)?;

    let can_store = volume.format == Some(VolumeFormat::Luks2);
    let [persist, unpersist] = persist_flags(volume, &flags, can_store)?;
    let command = refresh(volume, &flags, can_store);
    let mut steps = Vec::new();
    if can_store {
        steps.extend(shell::check_identity(volume));
        steps.push(shell::back_up_header(volume, moment, "Back up the header."));
    }
    let text = match can_store {
        true => "Change the open volume, and store the flags in its header for later boots.",
        false => "Change the open volume.",
    };
    steps.push(StepRole::Change.run(text, &command));

    // A paste may show only the flags in force, and storing those again loses none.
    let in_force = volume.flags.clone().unwrap_or_default();
    let stored = volume.header.flags.clone().unwrap_or(in_force.clone());
    let mut undo = Vec::new();
    if can_store {
        undo.push(StepRole::Change.run(
            "Store the earlier flags again.",
            refresh(volume, &stored, true),
        ));
    }
    if !can_store || stored != in_force {
        undo.push(StepRole::Change.run(
            "Put back the flags that were in force.",
            refresh(volume, &in_force, false),
        ));
    }

    let rebuilds = persist.len() > 1;
    let fix = Fix {
        duration: if rebuilds {
            "a minute or two"
        } else {
            "seconds"
        }
        .into(),
        asks_for: Secret::at_boot(volume).asks_for("your passphrase"),
        needs: Some(Version(needs)),
        safe_alone: Some(command),
        steps: [steps, persist].concat(),
        undo: [undo, unpersist].concat(),
        ..Fix::default()
    };
    volume.header.flags = can_store.then(|| flags.clone());
    volume.flags = Some(flags);
    Ok(fix)
}

pub fn performance(
    volume: &mut Volume,
    performance: &Flags,
    tools: &Tools,
) -> Result<Fix, Withheld> {
    let old = present(volume);
    let flags = VolumeFlags {
        performance: performance.clone(),
        ..old.clone()
    };
    let mut fix = set(volume, flags, tools, "before-flags")?;
    fix.title = match performance.is_empty() {
        true => format!("remove the performance flags of {}", shell::name(volume)),
        false => format!("set {performance} on {}", shell::name(volume)),
    };

    // cryptsetup leaves out, without a word, a flag that the kernel lacks.
    let has = |flag| format!("cryptsetup status {} | grep {flag}", shell::mapping(volume));
    let dropped = old
        .performance
        .0
        .difference(&performance.0)
        .map(|flag| format!("! {}", has(flag)));
    let tests: Vec<String> = performance.0.iter().map(has).chain(dropped).collect();
    if !tests.is_empty() {
        fix.steps.push(StepRole::Verify.run(
            "Check that the kernel has taken the flags.",
            tests.join(" && "),
        ));
    }
    Ok(fix)
}

pub fn discards(volume: &mut Volume, tools: &Tools) -> Result<Fix, Withheld> {
    let mut fix = match volume
        .flags
        .as_ref()
        .is_some_and(|flags| flags.allow_discards)
    {
        // Only a logical volume above still has its old settings.
        true => Fix {
            duration: "seconds".into(),
            ..Fix::default()
        },
        false => {
            let flags = VolumeFlags {
                allow_discards: true,
                ..present(volume)
            };
            let mut fix = set(volume, flags, tools, "before-trim")?;
            fix.undo
                .extend(shell::reload_volumes_above(volume, StepRole::Change));
            fix
        }
    };
    fix.title = format!("let TRIM through {}", shell::name(volume));
    fix.cautions.push(
        "Trade-off: someone who reads the disk can then see which blocks are free, and so how full \
         it is and roughly which filesystem it holds. The data stays secret. Most distributions accept \
         this; skip the fix if you do not."
            .into(),
    );

    let reloads = shell::reload_volumes_above(volume, StepRole::Change);
    let needs_reboot = reloads.iter().any(|step| step.role == StepRole::Reboot);
    let (reboot, reloads): (Vec<FixStep>, Vec<FixStep>) = reloads
        .into_iter()
        .partition(|step| step.role == StepRole::Reboot);
    fix.steps.extend(reloads);
    match volume.discards.issuer {
        Some(Issuer::Nothing {
            has_timer_unit: true,
        }) => {
            fix.steps.push(StepRole::Persist.run(
                "Nothing sends TRIM yet, so start the weekly timer.",
                "systemctl enable --now fstrim.timer",
            ));
            if fix.is_reversible() {
                fix.undo.push(
                    StepRole::Persist
                        .run("Stop the timer.", "systemctl disable --now fstrim.timer"),
                );
            }
        }
        Some(Issuer::Nothing { .. }) => {
            fix.steps.push(
                StepRole::Persist.by_hand(
                    "Nothing sends TRIM yet, so have cron run `fstrim --all` once a week.",
                ),
            );
        }
        _ => {}
    }
    fix.steps.push(verify_discards(volume, needs_reboot));
    fix.steps.extend(reboot);
    Ok(fix)
}

fn verify_discards(volume: &Volume, needs_reboot: bool) -> FixStep {
    let mut mounts = volume
        .mapping
        .iter()
        .flat_map(|mapping| &mapping.above.mounts);
    match mounts.find(|(_, filesystem)| CAN_TRIM.contains(&filesystem.as_str()) && !needs_reboot) {
        Some((point, _)) => StepRole::Verify.run(
            "Trim the filesystem once, which also shows that it works.",
            format!("fstrim -v {}", quoted(&point.to_string_lossy())),
        ),
        None => StepRole::Verify.run(
            "Check that the volume passes discards on.",
            format!(
                "cryptsetup status {} | grep discards",
                shell::mapping(volume)
            ),
        ),
    }
}

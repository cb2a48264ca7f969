//! The volume in use, and what can be done to it in place.

use super::figures::{compared, times};
use super::line::Line;
use crate::{audit, labels, names};
use cipher::Security;
use results::analysis::Effect;
use results::analysis::advice::{Gain, InPlace, InPlaceMethod, OwnWrites, Support, changes_for};
use results::case::{Setting, Setup};
use system::host::tool::command;
use system::text::{command_line, list};
use volume::plan::Change;
use volume::suits::LARGE_SECTOR;
use volume::{Checked, SectorRisk};

pub fn in_use(setup: &Setup, volume: Option<&Checked>) -> Line {
    let place = volume
        .map(|volume| format!(" on {}", volume.device))
        .unwrap_or_default();
    let flags = names::setting(Setting::Flags, setup);
    let mut text = format!(
        "The volume{place} uses {}, with {}-byte sectors and {flags}.",
        setup.name(),
        setup.sector_size().unwrap_or(512)
    );

    let rating = setup.crypt().map(|crypt| crypt.ciphers.safety().1);
    if let Some(rating) = rating.filter(|rating| rating.security != Security::Sound) {
        text += &format!(
            " That cipher is rated {}: {}.",
            rating.security,
            rating.reasons.join("; ")
        );
    }
    if let Some(volume) = volume.filter(|volume| !volume.others.is_empty()) {
        text += &format!(
            " The filesystem has more volumes, not measured here, on {}.",
            list(&volume.others, "and")
        );
    }
    Line::new("volume", text)
}

pub fn own_writes(
    OwnWrites {
        work,
        speed,
        ceiling,
    }: &OwnWrites,
) -> Line {
    let ceiling = ceiling.map(|speed| {
        format!(" By an estimate over RAM, dm-crypt could take {speed} from one writer.")
    });
    let text = format!(
        "Writes to a file run at {speed}. They cannot be compared with the bare disk, since that would overwrite your data.{}",
        ceiling.unwrap_or_default()
    );
    Line::new("cost", text).because(format!(
        "A scratch file: {}.",
        labels::workload(work).join(", ")
    ))
}

/// Whether it is a change that can be made, and brings no risk of its own.
pub fn is_plain_offer(option: &InPlace) -> bool {
    matches!(option, InPlace::Change { withheld: None, sector_risk, .. } if *sector_risk != SectorRisk::Torn)
}

pub fn option(option: &InPlace, volume: Option<&Checked>, support: Support) -> Line {
    let line = |text: &str| Line::new("in place", text).resting_on(support);
    match option {
        InPlace::Nothing => line(
            "Keep these settings: no flag, sector size or cipher that was tried speeds reads up enough to be worth a change.",
        ),
        InPlace::Undecided => {
            line("The run could not tell whether other settings would be faster.")
        }
        InPlace::SeeAudit => line("The cipher is not secure enough, and should be replaced.")
            .with_command("sudo cryptmark audit"),
        InPlace::SlowDriver { ratio, modules } => {
            let modules = if modules.is_empty() {
                "the cipher's accelerated modules".into()
            } else {
                list(modules, "and")
            };
            line(&format!(
                "A new mapping with the same settings reads {}, so the volume was probably opened with a slower driver. \
                 Add {modules} to the initramfs; no re-encryption is needed for this.",
                compared(*ratio)
            ))
            .because(format!("Reads of the same blocks ran at {} the speed.", times(*ratio)))
        }
        InPlace::Change {
            way,
            gain,
            for_safety,
            withheld,
            sector_risk,
        } => {
            let mut text = offer(*way, gain, *for_safety);
            if *sector_risk == SectorRisk::Torn && (*way == InPlaceMethod::Reencrypt) {
                text += &format!(" That is your choice: {}", SectorRisk::TORN);
            }
            let evidence = format!(
                "The new settings ran at {} the speed of the present ones.",
                times(gain.ratio)
            );
            match (withheld, volume.map(|volume| &volume.device)) {
                (None, Some(device)) => line(&text)
                    .because(evidence)
                    .with_command(fix_command(device, &[(*way, (**gain).clone())])),
                (_, None) => line(&format!("{text} For the command, run `sudo cryptmark --volume` again: this result does not say which volume it was.")).because(evidence),
                (Some(why), Some(_)) => line(&format!("{text} But cryptmark cannot safely do that here. {}", audit::reason(why))).because(evidence),
            }
        }
    }
}

fn offer(way: InPlaceMethod, Gain { new, old, ratio }: &Gain, for_safety: bool) -> String {
    let new_flags = new.flags().cloned().unwrap_or_default();
    let old_flags = old.flags().cloned().unwrap_or_default();
    if way == InPlaceMethod::Refresh {
        let flags = names::settings(&old.with_crypt(|crypt| crypt.flags = new_flags), old);
        return format!("With {flags}, the volume would be {}.", compared(*ratio));
    }

    let cipher = (new.ciphers() != old.ciphers()).then(|| names::cipher(new));
    let sectors = (new.sector_size() != old.sector_size())
        .then(|| format!("{}-byte sectors", new.sector_size().unwrap_or(512)));
    let change = list(cipher.into_iter().chain(sectors), "and");

    match (for_safety, Effect::of(*ratio)) {
        (true, Effect::Unknown) => {
            format!("The cipher is outdated. Re-encrypting with {change} would be more secure.")
        }
        (true, _) => format!(
            "The cipher is outdated. Re-encrypting with {change} would be more secure, and reads would be {}.",
            compared(*ratio)
        ),
        (false, _) if new_flags == old_flags => format!(
            "Re-encrypting with {change} would make reads {}.",
            compared(*ratio)
        ),
        (false, _) => format!("That gain also needs a re-encryption with {change}."),
    }
}

/// A result says nothing of the volume as it is now, so `fix` looks at it again.
pub fn fix_command(device: &str, changes: &[(InPlaceMethod, Gain)]) -> String {
    let mut words = command!["sudo", "cryptmark", "fix", format!("/dev/{device}")];
    for change in changes
        .iter()
        .flat_map(|(way, gain)| changes_for(*way, &gain.new, &gain.old))
    {
        match change {
            Change::Flags(flags) => words.extend(command!["--flags", flags]),
            Change::Cipher(keyed) => words.extend(command!["--cipher", keyed]),
            Change::SectorSize => words.extend(command!["--sector-size", LARGE_SECTOR]),
            // These need no option: `fix` finds them by itself.
            Change::RepairHeader
            | Change::Resume
            | Change::RebuildInitramfs
            | Change::HeaderVersion
            | Change::StrongerKdf { .. }
            | Change::FasterKdf { .. }
            | Change::Priority { .. }
            | Change::Discards
            | Change::Key => {}
        }
    }
    if changes
        .iter()
        .any(|(way, _)| *way == InPlaceMethod::Reencrypt)
    {
        words.extend(command!["--backup", "FOLDER_ON_ANOTHER_DISK"]);
    }
    command_line(&words)
}

//! The volume in use, and what can be done to it in place.

use super::figures::{compared, times};
use super::line::Line;
use crate::analysis::advice::{Blocker, Gain, InPlace, InPlaceMethod};
use crate::analysis::effect::Effect;
use crate::case::{Parameters, Setup};
use crate::cipher::Security;
use crate::host::tool::command;
use crate::report::{audit, labels, names};
use crate::text::{command_line, list};
use crate::units::Speed;
use crate::volume::{Checked, SectorRisk};

pub fn in_use(setup: &Setup, volume: Option<&Checked>) -> Line {
    let place = volume
        .map(|volume| format!(" on {}", volume.device))
        .unwrap_or_default();
    let flags = setup
        .flags()
        .map_or("no flags".into(), |flags| list(&flags.0, "and"));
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

pub fn own_writes(work: &Parameters, speed: Speed, ceiling: Option<Speed>) -> Line {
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

pub fn option(option: &InPlace) -> Line {
    let line = |text: &str| Line::new("in place", text);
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
            blocker,
            device,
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
            match (blocker, device) {
                (None, Some(device)) => line(&text)
                    .because(evidence)
                    .with_command(audit_command(device, &[(*way, (**gain).clone())])),
                (_, None) => line(&format!("{text} For the steps, run `sudo cryptmark --volume` again: this result does not say which volume it was.")).because(evidence),
                _ => line(&format!("{text} {}", withheld(*blocker))).because(evidence),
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

fn withheld(blocker: Option<Blocker>) -> String {
    let why = match blocker {
        Some(Blocker::Volume(reason)) => audit::reason(&reason.into()),
        Some(Blocker::OldCryptsetup(version)) => format!("It needs cryptsetup {version}."),
        Some(Blocker::OtherSectorSize) => "Only a change to 4096-byte sectors is supported.".into(),
        None => String::new(),
    };
    format!("But cryptmark has no safe steps for that here. {why}")
        .trim_end()
        .into()
}

/// A result says nothing of how the volume is unlocked now, so the steps come from an audit.
pub fn audit_command(device: &str, changes: &[(InPlaceMethod, Gain)]) -> String {
    let mut words = command!["sudo", "cryptmark", "audit", format!("/dev/{device}")];
    for (way, Gain { new, old, .. }) in changes {
        if *way == InPlaceMethod::Refresh {
            words.extend(command![
                "--flags",
                new.flags().cloned().unwrap_or_default()
            ]);
            continue;
        }
        if new.ciphers() != old.ciphers() {
            words.extend(
                new.ciphers()
                    .iter()
                    .flat_map(|keyed| command!["--cipher", keyed]),
            );
        }
        if new.sector_size() != old.sector_size() {
            words.extend(command!["--sector-size", 4096]);
        }
    }
    command_line(&words)
}

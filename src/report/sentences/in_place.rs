//! The volume in use, and what can be done to it in place.

use super::line::{Line, multiple, times};
use crate::analysis::advice::{Gain, Hindrance, InPlace, Way};
use crate::case::{Parameters, Setup};
use crate::cipher::Security;
use crate::host::tool::command;
use crate::report::{audit, labels};
use crate::text::list;
use crate::units::Speed;
use crate::volume::Checked;

fn sectors(setup: &Setup) -> String {
    format!("{}-byte sectors", setup.sector_size().unwrap_or(512))
}

pub fn in_use(setup: &Setup, volume: Option<&Checked>) -> Line {
    let place = volume.map(|volume| format!(" on {}", volume.device));
    let flags = setup.flags().map_or("no flags".into(), ToString::to_string);
    let mut text = format!(
        "The volume{} uses {}, with {} and {flags}.",
        place.unwrap_or_default(),
        setup.name(),
        sectors(setup)
    );

    let rating = setup.crypt().map(|crypt| crypt.ciphers.safety().1);
    if let Some(rating) = rating.filter(|rating| rating.security != Security::Sound) {
        let reasons = rating.reasons.join("; ");
        text += &format!(" That cipher is rated {}: {reasons}.", rating.security);
    }
    if let Some(volume) = volume.filter(|volume| !volume.others.is_empty()) {
        let others = list(&volume.others, "and");
        text += &format!(" The filesystem has more volumes, not measured here, on {others}.");
    }
    Line::new("volume", text).brief()
}

pub fn own_writes(work: &Parameters, speed: Speed, ceiling: Option<Speed>) -> Line {
    let ceiling = ceiling.map(|speed| format!("; over RAM, one writer gets {speed} of its cipher"));
    let text = format!(
        "Through its filesystem it writes {speed}{}. Writes have no factor: their baseline would \
         overwrite the data.",
        ceiling.unwrap_or_default()
    );

    let work = labels::workload(work).join(", ");
    Line::new("cost", text)
        .because(format!("A scratch file: {work}."))
        .brief()
}

pub fn option(option: &InPlace) -> Line {
    let line = |text: &str| Line::new("in place", text).brief();

    match option {
        InPlace::Nothing { is_best: false, .. } => line("Doing nothing has no risk, and no gain."),
        InPlace::Nothing { compared: 0, .. } => {
            line("No other setting has samples enough to judge it: run this with more --rounds.")
        }
        InPlace::Nothing { .. } => line(
            "Change nothing: no flag, sector size or cipher that was tried is clearly worth it.",
        ),
        InPlace::SeeAudit => Line {
            commands: vec!["cryptmark audit".into()],
            ..line("No sound cipher was measured to replace it. This says how to change it:")
        },
        InPlace::Change {
            way,
            gain,
            for_safety,
            hindrance,
            volume,
            ..
        } => {
            let offer = offer(*way, gain, *for_safety);
            let evidence = format!("Reads of the same blocks ran at {}.", times(gain.ratio));

            let (rest, commands) = match (hindrance, volume.as_deref()) {
                (None, Some(volume)) => ("For the steps:".into(), vec![steps(*way, gain, volume)]),
                _ => (withheld(*hindrance), Vec::new()),
            };
            Line {
                commands,
                ..line(&format!("{offer} {rest}")).because(evidence)
            }
        }
    }
}

fn offer(way: Way, Gain { new, old, ratio }: &Gain, for_safety: bool) -> String {
    let speed = format!("{} today's speed", multiple(*ratio));
    let flags = new.flags().map_or("no flags".into(), ToString::to_string);
    let both = new.flags() != old.flags() && new.sector_size() != old.sector_size();
    let (name, sectors) = (new.name(), sectors(new));

    match way {
        _ if both => format!("With {flags} and {sectors} together, it reads at {speed}."),
        Way::Refresh => format!("With {flags} it reads at {speed}; writes were not tried."),
        Way::Reencrypt if for_safety => {
            format!("{name} with {sectors} is sound, and reads at {speed}.")
        }
        Way::Reencrypt => format!("{name} with {sectors} reads at {speed}."),
    }
}

fn withheld(hindrance: Option<Hindrance>) -> String {
    let why = match hindrance {
        Some(Hindrance::Volume(reason)) => audit::reason(&reason.into()),
        Some(Hindrance::OldCryptsetup(version)) => format!("It needs cryptsetup {version}."),
        Some(Hindrance::OtherSectorSize) => "Only a change to 4096-byte sectors is checked.".into(),
        None => String::new(),
    };
    format!("No command is given. {why}")
}

/// A result says nothing of how the volume is unlocked now, so the steps come from an audit.
fn steps(way: Way, Gain { new, old, .. }: &Gain, volume: &Checked) -> String {
    let mut words = command![
        "sudo",
        "cryptmark",
        "audit",
        format!("/dev/{}", volume.device)
    ];
    match way {
        Way::Refresh => words.extend(command![
            "--flags",
            new.flags().cloned().unwrap_or_default()
        ]),
        Way::Reencrypt => {
            let changed = new
                .ciphers()
                .into_iter()
                .filter(|_| new.ciphers() != old.ciphers());
            words.extend(changed.flat_map(|keyed| command!["--cipher", keyed]));
            if new.sector_size() != old.sector_size() {
                words.extend(command!["--sector-size", 4096]);
            }
        }
    }
    crate::text::command_line(&words)
}

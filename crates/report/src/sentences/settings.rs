//! Flags, sectors, offsets and key derivation.

use super::figures::{compared, times};
use super::line::Line;
use crate::names;
use results::analysis::advice::{Search, Sectors, Support, Unlocking};
use results::analysis::tuning::Unfinished;
use results::analysis::{Effect, Estimate};
use results::settings::Purpose;
use system::text::count;
use system::units::Bytes;
use volume::SectorRisk;

/// `old` names the settings that had to be beaten.
pub fn search(search: &Search, old: &str) -> Line {
    let line = |text: String| Line::new("tuning", text);
    match search {
        Search::NothingToTry => {
            line("There were no other settings to try here, so keep the present ones.".into())
        }
        Search::Undecided(Unfinished { tried, candidates }) => line(format!(
            "The search ended before a gain could be confirmed. It tried {tried} of {}.",
            count(*candidates, "other setting")
        )),
        Search::Judged {
            purpose,
            gain,
            rounds,
            is_gain,
        } => {
            let change = names::settings(&gain.new, &gain.old);
            let text = if *is_gain {
                let purpose = if *purpose == Purpose::Nas {
                    "NAS"
                } else {
                    purpose.word()
                };
                format!(
                    "For a {purpose}, use {change}. Overall, that is {} than {old}.",
                    compared(gain.ratio)
                )
            } else if search.is_open() {
                format!(
                    "No gain was confirmed, and the speed varied too much to rule one out. For now, keep {old}."
                )
            } else {
                format!("No other setting gains as much as 10%, so keep {old}.")
            };
            line(text).because(format!(
                "The best candidate ({change}) scored {} {old} in {rounds} fresh rounds. This is a 99% confidence interval.",
                times(gain.ratio)
            ))
        }
    }
}

pub fn own_offset((offset, stripe): (Bytes, Bytes)) -> Line {
    let text = format!(
        "Give no --offset: cryptsetup starts the data at {offset} by itself, on a full stripe."
    );
    Line::new("offset", text).because(format!("The array's stripe is {stripe}."))
}

pub fn no_flags() -> Line {
    Line::new(
        "flags",
        "dm-crypt's flags speed some disks up and slow others down, so set none without measuring. `cryptmark tune` does that.",
    )
}

pub fn sectors(sectors: Sectors, support: Support) -> Line {
    let line = |text: String, gain: Option<Estimate>| {
        let evidence = match gain {
            Some(gain) => format!(
                "4096-byte sectors ran at {} the speed of 512-byte ones.",
                times(gain)
            ),
            None => {
                "Sectors as large as the disk's own need the fewest calls of the cipher, and are written whole.".into()
            }
        };
        let support = if gain.is_some() {
            support
        } else {
            Support::general()
        };
        Line::new("sector size", text)
            .because(evidence)
            .resting_on(support)
    };

    match sectors {
        Sectors::OnlyLuks1 => Line::new("sector size", "This cryptsetup has only LUKS1, and so only 512-byte sectors."),
        Sectors::DoNotFit(size) => Line::new("sector size", format!("Use 512-byte sectors: this device's size is not a multiple of {size}.")),
        Sectors::Use { size, gain } => line(format!("Use {size}-byte sectors."), gain),
        Sectors::Automatic { gain } => line(
            "Use 4096-byte sectors only on a disk that has them, since a power cut could tear one on any other."
                .into(),
            gain,
        ),
        Sectors::Optional { gain, is_quoted } => {
            let gain_in_words = match gain.filter(|gain| Effect::of(*gain) != Effect::Unknown) {
                Some(gain) => format!("With 4096-byte sectors (--sector-size 4096), it is {}", compared(gain)),
                None if is_quoted => "These figures are for 4096-byte sectors (--sector-size 4096)".into(),
                None => "4096-byte sectors (--sector-size 4096) may be faster".into(),
            };
            line(format!("{gain_in_words}. That size is not advised: {}", SectorRisk::TORN), gain)
        }
    }
}

pub fn unlock(unlocking: &Unlocking) -> Line {
    let (memory, text, evidence): (_, _, String) = match unlocking {
        Unlocking::Usual => {
            return Line::new(
                "unlock",
                "cryptsetup sizes the key derivation for the machine that formats. If a smaller one \
                 will unlock, give --unlock-memory and --unlock-time.",
            );
        }
        Unlocking::OnlyPbkdf2 { .. } => {
            return Line::new(
                "unlock",
                "This cryptsetup has only PBKDF2, which needs no memory.",
            );
        }
        Unlocking::Limited { memory, .. } => (
            memory,
            format!(
                "Limit Argon2id to {memory}. The time is set on the machine that formats: a slower \
                 one takes longer."
            ),
            "At most half of the unlocking machine's memory.".into(),
        ),
        Unlocking::Scaled {
            memory,
            passes,
            time,
            from,
        } => (
            memory,
            format!(
                "Use Argon2id with {memory} of memory. On the machine measured, that unlocks in about {time} with \
                 about {passes} passes. Format on that machine, since a faster machine would choose more passes."
            ),
            format!(
                "Scaled from {} passes over {} KiB in {} ms, by {}.",
                from.iterations.unwrap_or(0),
                from.memory_kib.unwrap_or(0),
                from.milliseconds.unwrap_or(2000),
                from.source
            ),
        ),
    };

    let weak = if *memory < Bytes::mib(64) {
        " So little memory slows a guesser only a little: use a long passphrase."
    } else {
        ""
    };
    let line = Line::new("unlock", text + weak).because(evidence);
    if matches!(unlocking, Unlocking::Scaled { .. }) {
        line.estimated()
    } else {
        line
    }
}

/// Nothing, unless Argon2 was advised.
pub fn boot_loader(unlocking: &Unlocking) -> Option<Line> {
    let text = "If GRUB has to unlock the volume, use the options from `cryptmark pick --grub` instead: GRUB is much \
                slower than Linux, and has no Argon2 before 2.14.";
    matches!(
        unlocking,
        Unlocking::Limited { .. } | Unlocking::Scaled { .. }
    )
    .then(|| Line::new("boot loader", text))
}

//! Which cipher to use, and why.

use super::cost::moves;
use super::figures::{compared, times};
use super::line::Line;
use crate::names;
use itertools::Itertools;
use results::analysis::Effect;
use results::analysis::advice::{CipherAdvice, Grounds, SlowAes, Unmeasured};
use results::case::Setup;

pub fn choice(advice: &CipherAdvice) -> Line {
    let (why, evidence) = match &advice.grounds {
        Grounds::Beats { loser, ratio } => (
            format!(
                "It is secure, and {} here than {}.",
                compared(*ratio),
                names::cipher(loser)
            ),
            format!("It ran at {} that cipher's speed.", times(*ratio)),
        ),
        Grounds::Holds {
            is_default,
            slow_aes,
            rival,
        } => {
            let why = match (slow_aes, rival, is_default) {
                (true, ..) => {
                    "It is secure, and made for CPUs without AES instructions, like this one."
                }
                (false, None, true) => {
                    "It is secure and the default; no other secure cipher was measured."
                }
                (false, None, false) => "It is secure; no other secure cipher was measured.",
                (false, Some(_), true) => {
                    "It is the default, and no cipher as strong proved much faster."
                }
                (false, Some(_), false) => {
                    "It is secure, and no cipher as strong proved much faster."
                }
            };
            let evidence = match rival {
                Some((rival, ratio)) if !Effect::of(*ratio).is_known() => format!(
                    "Its speed and that of {} are not known closely enough to rank them.",
                    rival.name()
                ),
                Some((rival, ratio)) => format!(
                    "The fastest other secure cipher, {}, ran at {} its speed.",
                    rival.name(),
                    times(*ratio)
                ),
                None => "It is the only secure cipher in the result.".into(),
            };
            (why.into(), evidence)
        }
        Grounds::Unmeasured(evidence) => unmeasured(evidence),
    };
    Line::new(
        "cipher",
        format!("Use {}. {why}", names::keyed(&advice.keyed)),
    )
    .because(evidence)
    .resting_on(advice.support)
}

fn unmeasured(evidence: &Unmeasured) -> (String, String) {
    let (why, evidence) = match evidence {
        Unmeasured::FastAes(setup, speeds) => (
            "It is the default, and this CPU has AES instructions".into(),
            format!(
                "{} {}, which AES in software cannot.",
                setup.name(),
                moves(speeds)
            ),
        ),
        Unmeasured::ShorterKey(setup, speeds) => (
            format!(
                "It is the default, and stronger than the {}-bit key that was measured",
                setup.key_bits().unwrap_or(0)
            ),
            format!("{} {}.", setup.name(), moves(speeds)),
        ),
        Unmeasured::SlowAes(SlowAes::NotListed) => (
            "It is made for CPUs without AES instructions, like this one".into(),
            "The CPU does not list them.".into(),
        ),
        Unmeasured::SlowAes(SlowAes::RanAt(speed)) => (
            "It is made for CPUs without AES instructions, which this one seems to be".into(),
            format!("AES ran at {speed}, which is the speed of AES in software."),
        ),
        Unmeasured::Nothing => (
            "It is secure, and the default".into(),
            "No figure of this result bears on it.".into(),
        ),
    };
    (format!("{why}. Its own speed was not measured."), evidence)
}

pub fn passed_over(setups: &[Setup]) -> Option<Line> {
    let one = |setup: &Setup| {
        let rating = setup.crypt()?.ciphers.safety().1;
        Some(format!(
            "Avoid {}, which is rated {}: {}.",
            setup.cipher_name(),
            rating.security,
            rating.reasons.first()?
        ))
    };
    let text = setups.iter().filter_map(one).join(" ");
    (!text.is_empty()).then(|| Line::new("passed over", text))
}

pub fn key_size(advice: &CipherAdvice) -> Option<Line> {
    let ratio = advice.key_size?;
    let text = match Effect::of(ratio) {
        Effect::Unknown => {
            "The speed varied too much to compare AES-256 (a 512-bit XTS key) with AES-128.".into()
        }
        Effect::Rough => format!(
            "Compared with AES-128, AES-256 (a 512-bit XTS key) was {}, in too few samples to be sure.",
            compared(ratio)
        ),
        Effect::Slower | Effect::Faster | Effect::Same | Effect::AtMostSlower => format!(
            "Compared with AES-128, AES-256 (a 512-bit XTS key) is {}. Both are secure.",
            compared(ratio)
        ),
    };
    Some(
        Line::new("key size", text)
            .because(format!("It ran at {} AES-128's speed.", times(ratio)))
            .resting_on(advice.support),
    )
}

//! The verdict on a setting that a run varied.

use super::figures::{compared, differs, times};
use super::line::Line;
use crate::names;
use itertools::Itertools;
use results::analysis::Effect;
use results::analysis::advice::{IntegrityCost, Rival, Variation};
use results::case::{Setting, Setup};
use system::text::{capitalised, list};
use system::units::{about, significant};

/// A sentence without its full stop.
fn advice(variation: &Variation) -> String {
    let Variation {
        setting,
        best,
        rivals,
        ..
    } = variation;
    let name = |setup: &Setup| names::setting(*setting, setup);
    let layout = best.layout();

    if *setting == Setting::Placement {
        let (place, other) = if layout.raid_below().is_some() {
            ("the array", "each disk")
        } else {
            ("each disk", "the array")
        };
        let why = match variation.beaten {
            Some((_, gain)) => format!("overall, it is {}", compared(gain)),
            None => {
                "the other way did not prove faster overall, and this has only one volume to unlock"
                    .into()
            }
        };
        return format!("Encrypt {place} (`--stack {layout}`), not {other}: {why}");
    }
    if let Some((usual, gain)) = variation.beaten {
        return format!(
            "Use {} rather than {}: overall, it is {}",
            name(best),
            name(usual),
            compared(gain)
        );
    }

    let others = list(rivals.iter().map(|rival| name(rival.setup)), "or");
    if *setting == Setting::Scheme {
        let hides_more = !layout.encrypts_files()
            && rivals
                .iter()
                .any(|rival| rival.setup.layout().encrypts_files());
        let why = if hides_more {
            ", and it leaves the least metadata readable"
        } else {
            ""
        };
        return format!(
            "Use {} rather than {others}: no other proved faster overall{why}",
            name(best)
        );
    }
    let others = if rivals.len() > 2 {
        "another setting".into()
    } else {
        others
    };
    if rivals.iter().any(|rival| rival.is_open) {
        format!(
            "Use {} for now: the run could not tell whether it is faster with {others}",
            name(best)
        )
    } else {
        format!(
            "Use {}: it is not much faster overall with {others}",
            name(best)
        )
    }
}

fn verdict(variation: &Variation) -> Option<String> {
    let is_ahead = |rival: &Rival| rival.ratios.iter().all(|(_, ratio)| ratio.median > 1.0);
    let is_behind = variation
        .rivals
        .iter()
        .any(|rival| is_ahead(rival) && rival.ratios.len() > 1);
    let though = if is_behind {
        ", though its figures are worse for every kind of work."
    } else {
        "."
    };
    variation
        .setting
        .is_chosen_by_speed()
        .then(|| advice(variation) + though)
}

/// Nothing, where there is no clear difference and a verdict has said so.
fn difference(variation: &Variation, rival: &Rival) -> Option<String> {
    let [own, best] =
        [rival.setup, variation.best].map(|setup| names::setting(variation.setting, setup));
    let clear = rival
        .ratios
        .iter()
        .filter(|(_, ratio)| Effect::of(*ratio).is_clear());
    let clear = list(
        clear.map(|(work, ratio)| {
            format!("{} {}", names::work(work), differs(*ratio, work.measure))
        }),
        "and",
    );

    if !clear.is_empty() {
        Some(format!("With {own}, {clear} than with {best}."))
    } else if variation.setting.is_chosen_by_speed() {
        None
    } else if rival
        .ratios
        .iter()
        .any(|(_, ratio)| !Effect::of(*ratio).is_known())
    {
        Some(format!(
            "The run could not tell whether {own} or {best} is faster."
        ))
    } else {
        Some(format!(
            "The run shows no clear difference between {own} and {best}."
        ))
    }
}

fn evidence(variation: &Variation, rival: &Rival) -> String {
    let [own, best] =
        [rival.setup, variation.best].map(|setup| names::setting(variation.setting, setup));
    let each = rival
        .ratios
        .iter()
        .map(|(work, ratio)| format!("{} {}", names::work(work), times(*ratio)));
    format!(
        "The speed with {own}, over that with {best}: {}.",
        each.into_iter().join("; ")
    )
}

/// The verdict, and then how each rival differs. A variation of another setup than `subject` says of which.
pub fn lines(variation: &Variation, subject: Option<&Setup>) -> Vec<Line> {
    let best = variation.best;
    let mut context = Vec::new();
    if let Some(subject) = subject.filter(|_| !variation.setting.is_of_layout()) {
        context.extend((best.layout() != subject.layout()).then(|| names::stack(best)));
        context.extend((best.ciphers() != subject.ciphers()).then(|| names::cipher(best)));
        let others = Setting::all().filter(|other| {
            *other != variation.setting && !other.is_of_layout() && other.differs(best, subject)
        });
        context.extend(others.map(|other| names::setting(other, best)));
    }
    let context = if context.is_empty() {
        String::new()
    } else {
        format!("For {}: ", list(context, "and"))
    };
    let topic = if variation.setting.is_of_layout() {
        "stack"
    } else {
        "tuning"
    };
    let line = |text: String, rival: &Rival| {
        Line::new(topic, context.clone() + &text)
            .because(evidence(variation, rival))
            .resting_on(variation.support)
    };

    let mut lines = Vec::from_iter(
        verdict(variation)
            .zip(variation.rivals.first())
            .map(|(text, rival)| line(text, rival)),
    );
    lines.extend(
        variation
            .rivals
            .iter()
            .filter_map(|rival| Some(line(difference(variation, rival)?, rival))),
    );
    lines
}

fn decimal(bytes: u64) -> String {
    let (unit, name) = [(1e12, "TB"), (1e9, "GB")]
        .into_iter()
        .find(|(unit, _)| bytes as f64 >= *unit)
        .unwrap_or((1e6, "MB"));
    format!("{} {name}", significant(bytes as f64 / unit, 2))
}

pub fn integrity(cost: &IntegrityCost) -> [Line; 2] {
    let place = if cost.is_own_size {
        format!("on this {} disk", decimal(cost.size.0))
    } else {
        "for each TB".into()
    };
    let bound = if cost.is_upper_bound {
        "at most about"
    } else {
        "about"
    };
    let formatting = cost
        .formatting
        .map(|time| format!(", and formatting takes {bound} {}", about(time)));
    let price = format!(
        "{}, integrity uses {} of space{}.",
        capitalised(&place),
        decimal(cost.space.0),
        formatting.unwrap_or_default()
    );

    let without = if cost.was_measured_without_journal {
        " Without the journal, a crash can leave sectors that cannot be read."
    } else {
        ""
    };
    let safety = format!(
        "With its journal, as `luksFormat --integrity {}` makes it, integrity is safe in a crash.{without}",
        cost.mode
    );
    [
        Line::new("integrity", price).because("Formatting writes every sector once. Its time is scaled from short sequential writes, which an SSD may not sustain."),
        Line::new("integrity", safety),
    ]
}

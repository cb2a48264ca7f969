//! Sector size, flags, offset and stripe cache for the chosen cipher.

use super::choice::Choice;
use super::{Confidence, Line};
use crate::analysis::findings::percent;
use crate::analysis::tuning::Outcome;
use crate::analysis::{Group, Results};
use crate::cipher::Flags;
use crate::plan::{Geometry, Integrity, Setup};
use crate::record::Version;
use crate::units::Bytes;

/// Outside a search, the same samples pick a variant and judge it, so it has to gain this much.
const MARGIN: f64 = 1.10;

#[derive(Default)]
pub struct Settings {
    pub sector_size: Option<u32>,
    pub flags: Flags,
    /// Only where cryptsetup's own would be worse.
    pub offset: Option<Bytes>,
    pub stripe_cache: Option<u32>,
    pub integrity: Option<Integrity>,
}

/// How `new` differs from `old`, in words.
fn changes(new: &Setup, old: &Setup) -> String {
    let parts = [
        new.sector_size.filter(|_| new.sector_size != old.sector_size).map(|size| format!("{size}-byte sectors")),
        (new.flags != old.flags).then(|| new.flags.as_ref().map_or("no flags".into(), Flags::to_string)),
        new.offset.filter(|_| new.offset != old.offset).map(|offset| format!("an offset of {offset}")),
        new.stripe_cache
            .filter(|_| new.stripe_cache != old.stripe_cache)
            .map(|pages| format!("a stripe cache of {pages}")),
    ];
    Some(crate::text::list(parts.into_iter().flatten(), "and"))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "the same settings again".into())
}

/// The setup that a search ended on.
fn searched(results: &Results, confidence: Confidence, lines: &mut Vec<Line>) -> Option<Setup> {
    let (outcome, cases) = (Outcome::of(results.record)?, &results.record.header.cases);
    let (old, new) = (&cases[outcome.trial.defaults[0]].setup, &cases[outcome.trial.challenger[0]].setup);
    let (change, purpose) = (changes(new, old), outcome.trial.purpose);
    let line = match outcome.gain.and_then(|gain| Some((gain.median, gain.interval?))) {
        _ if old == new => Line::new("tuning", confidence, "There was nothing else to try here: keep the defaults."),
        None => Line::new(
            "tuning",
            Confidence::General,
            "The search ended before its winner was confirmed: keep the defaults.",
        ),
        Some((gain, (low, high))) => {
            let text = match outcome.is_gain() {
                true => format!("For a {purpose}, use {change}: a gain of {} over the defaults.", percent(gain)),
                false => "No measurable difference: keep the defaults.".into(),
            };
            let evidence = format!(
                "The best candidate ({change}) scored {gain:.2}× the defaults in {} fresh rounds (99% interval {low:.2} to {high:.2}).",
                outcome.rounds
            );
            Line::new("tuning", confidence, text).because(evidence)
        }
    };
    lines.insert(0, line.brief());
    Some(if outcome.is_gain() { new } else { old }.clone())
}

/// The variant of the chosen setup that did clearly best in an ordinary run, or that setup itself.
fn best_variant(groups: &[Group], chosen: &Setup, geometry: Option<Geometry>, lines: &mut Vec<Line>) -> Option<Setup> {
    let fixed =
        |setup: &Setup| Setup { sector_size: None, flags: None, offset: None, stripe_cache: None, ..setup.clone() };
    let variants: Vec<&Group> = groups.iter().filter(|group| fixed(group.setup) == fixed(chosen)).collect();
    let own_offset = Setup { offset: Some(Geometry::luks2_offset(geometry)), ..chosen.clone() };
    let usual = variants
        .iter()
        .find(|group| *group.setup == own_offset)
        .or(variants.iter().find(|group| group.setup == chosen))?;
    let gains =
        variants.iter().filter_map(|group| Some((group, group.against(usual).filter(|gain| gain.is_above(MARGIN))?)));
    let Some((best, gain)) = gains.max_by(|one, other| one.1.median.total_cmp(&other.1.median)) else {
        if variants.len() > 1 {
            lines.push(Line::new(
                "tuning",
                Confidence::Estimated,
                "None of the other settings measured is clearly faster.",
            ));
        }
        // Having been measured is no merit: a flag has to beat its absence.
        return Some(Setup { flags: None, stripe_cache: None, ..usual.setup.clone() });
    };
    let text = format!(
        "Use {}: that was {} faster. `cryptmark tune` can confirm it on fresh samples.",
        changes(best.setup, usual.setup),
        percent(gain.median)
    );
    lines.push(Line::new("tuning", Confidence::Estimated, text).brief());
    let (new, old) = (best.setup.clone(), usual.setup);
    let flags = new.flags.clone().filter(|_| new.flags != old.flags);
    Some(Setup { flags, stripe_cache: new.stripe_cache.filter(|_| new.stripe_cache != old.stripe_cache), ..new })
}

pub fn choose(results: &Results, groups: &[Group], choice: &Choice, lines: &mut Vec<Line>) -> Settings {
    let (header, chosen) = (&results.record.header, choice.group.as_ref().map(|group| group.setup));
    let geometry = chosen.and_then(Setup::geometry).or(header.disk.as_ref().and_then(|disk| disk.geometry));
    let setup = searched(results, choice.confidence, lines).or_else(|| best_variant(groups, chosen?, geometry, lines));
    let mut settings = Settings {
        sector_size: sector_size(results, groups, setup.as_ref(), choice.confidence, lines),
        flags: setup.as_ref().and_then(|setup| setup.flags.clone()).unwrap_or_default(),
        stripe_cache: setup.as_ref().and_then(|setup| setup.stripe_cache),
        integrity: setup.as_ref().and_then(|setup| setup.integrity),
        offset: None,
    };
    if let Some(geometry) = geometry.filter(|geometry| geometry.stripe.0 > 0) {
        let own = Geometry::luks2_offset(Some(geometry));
        let tried_own = groups.iter().any(|group| group.setup.offset == Some(own));
        // What matters is the place within a stripe, so an offset too small for a header moves up by whole stripes.
        let phase = setup.as_ref().and_then(|setup| setup.offset).map(|offset| offset.0 % geometry.stripe.0);
        settings.offset = phase
            .filter(|phase| tried_own && *phase != own.0 % geometry.stripe.0 && phase % 4096 == 0)
            .map(|phase| Bytes(own.0 + phase));
        if settings.offset.is_none() {
            let text = format!("Give no --offset: cryptsetup starts the data at {own} by itself, on a full stripe.");
            lines.push(
                Line::new("offset", Confidence::General, text)
                    .because(format!("The array's stripe is {}.", geometry.stripe)),
            );
        }
    }
    if settings.flags.is_empty() && lines.iter().all(|line| line.topic != "tuning") {
        lines.push(Line::new(
            "flags",
            Confidence::General,
            "Set no dm-crypt flags on faith: they help some disks and hurt others. `cryptmark tune` measures them.",
        ));
    }
    settings
}

fn sector_size(
    results: &Results,
    groups: &[Group],
    setup: Option<&Setup>,
    confidence: Confidence,
    lines: &mut Vec<Line>,
) -> Option<u32> {
    let (header, measured) = (&results.record.header, setup.and_then(|setup| setup.sector_size));
    let (disk, size) = (header.disk.as_ref(), measured.unwrap_or(4096));
    let mut say = |confidence, text: String| lines.push(Line::new("sector size", confidence, text));
    if header.host.cryptsetup.is_some_and(|version| version < Version([2, 0, 0])) {
        say(Confidence::General, "This cryptsetup has only LUKS1, and so only 512-byte sectors.".into());
        return None;
    }
    if disk.and_then(|disk| disk.size).is_some_and(|bytes| !bytes.0.is_multiple_of(size.into())) {
        say(Confidence::Measured, format!("Use 512-byte sectors: this device's size is not a multiple of {size}."));
        return Some(512);
    }
    let group = |size| {
        groups
            .iter()
            .find(|group| setup.is_some_and(|setup| *group.setup == Setup { sector_size: Some(size), ..setup.clone() }))
    };
    let gain = group(4096).zip(group(512)).and_then(|(large, small)| large.against(small));
    let physical = disk.and_then(|disk| disk.physical_sector);
    let may_tear = size > 512 && physical.is_none_or(|physical| physical < size);
    let text = match () {
        () if may_tear => format!(
            "{size}-byte sectors can be torn by a power cut on a disk with smaller physical ones, and need a device whose size is a multiple of {size}."
        ),
        () => format!("Use {size}-byte sectors."),
    };
    let line = Line::new("sector size", if gain.is_some() { confidence } else { Confidence::General }, text);
    let line = line.because(match gain {
        Some(gain) => format!("4096-byte sectors ran at {:.2}× the speed of 512-byte ones.", gain.median),
        None => "Only one size was measured; larger sectors mean fewer calls of the cipher.".into(),
    });
    lines.push(Line { brief: may_tear && physical.is_some(), ..line });
    Some(size)
}

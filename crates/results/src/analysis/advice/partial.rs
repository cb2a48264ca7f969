//! What figures of other ciphers say when the default one has none, and why faster ones are passed over.

use super::cost::{Throughput, speeds};
use crate::analysis::{Estimate, Group, Results};
use crate::case::Setup;
use crate::policy::{AES_LEAD, MARGIN, SOFTWARE_AES};
use cipher::{Security, Spec};
use itertools::Itertools;
use system::units::Speed;

/// What speaks for a cipher that has no figure.
#[derive(Clone, Debug)]
pub enum Unmeasured {
    Nothing,
    SlowAes(SlowAes),
    /// AES in another mode ran as only its instructions can.
    FastAes(Setup, Vec<Throughput>),
    ShorterKey(Setup, Vec<Throughput>),
}

/// How it is known that a CPU has no AES instructions.
#[derive(Clone, Copy, Debug)]
pub enum SlowAes {
    NotListed,
    RanAt(Speed),
}

fn in_memory<'g, 'a>(
    groups: &'g [Group<'a>],
    test: fn(&Spec) -> bool,
) -> impl Iterator<Item = &'g Group<'a>> {
    groups.iter().filter(move |group| {
        group.setup.in_memory()
            && group.setup.spec().is_some_and(test)
            && group.rows.iter().all(|row| row.reason.is_none())
    })
}

fn fastest<'g, 'a>(groups: &'g [Group<'a>], test: fn(&Spec) -> bool) -> Option<&'g Group<'a>> {
    in_memory(groups, test).max_by(|one, other| one.speed().total_cmp(&other.speed()))
}

/// AES-XTS if it was measured, and else AES in any mode.
fn aes<'g, 'a>(groups: &'g [Group<'a>]) -> Option<&'g Group<'a>> {
    fastest(groups, |spec| spec.family() == "aes-xts")
        .or_else(|| fastest(groups, |spec| spec.cipher == "aes"))
}

pub fn slow_aes(results: &Results, groups: &[Group]) -> Option<SlowAes> {
    if let Some(has) = results.record.header.host.has_aes() {
        return (!has).then_some(SlowAes::NotListed);
    }

    let group = aes(groups)?;
    let (is_xts, speed) = (group.setup.spec()?.mode == "xts", Speed(group.speed()));
    let is_behind = |test, margin: f64| {
        fastest(groups, test).is_some_and(|other| speed.0 < margin * other.speed())
    };
    let no_faster = is_behind(
        |spec| ["serpent", "twofish"].contains(&spec.cipher.as_str()),
        AES_LEAD,
    ) || (!is_xts && is_behind(|spec| spec.mode == "adiantum", 1.0));

    (speed.mib() < SOFTWARE_AES.0 || (no_faster && speed.mib() < SOFTWARE_AES.1))
        .then_some(SlowAes::RanAt(speed))
}

/// Whether `group` is Adiantum on a CPU so slow that it probably lacks AES instructions, with nothing to say otherwise.
pub fn is_small_board(results: &Results, groups: &[Group], group: &Group) -> bool {
    results.record.header.host.has_aes().is_none()
        && aes(groups).is_none()
        && group
            .setup
            .spec()
            .is_some_and(|spec| spec.mode == "adiantum")
        && Speed(group.speed()).mib() < SOFTWARE_AES.0
}

/// Why the default stands, on a CPU whose AES is not known to be slow.
pub fn for_default(groups: &[Group]) -> Unmeasured {
    let Some(group) = aes(groups) else {
        return Unmeasured::Nothing;
    };
    let (setup, is_xts) = (
        group.setup.clone(),
        group.setup.spec().is_some_and(|spec| spec.mode == "xts"),
    );

    match group.rows[0].strength {
        Some(..256) if is_xts => Unmeasured::ShorterKey(setup, speeds(group)),
        _ if !is_xts && Speed(group.speed()).mib() >= SOFTWARE_AES.1 => {
            Unmeasured::FastAes(setup, speeds(group))
        }
        _ => Unmeasured::Nothing,
    }
}

/// The ciphers that look better in the table than the one advised, and are not sound.
pub fn passed_over(groups: &[Group], chosen: Option<&Group>) -> Vec<Setup> {
    let is_faster = |group: &Group| {
        chosen.is_none_or(|chosen| {
            let is_faster = |ratio: Estimate| {
                ratio.is_above(1.0) || (ratio.interval.is_none() && ratio.median > MARGIN)
            };
            group.setup.storage == chosen.setup.storage
                && group.against(chosen).is_some_and(is_faster)
        })
    };
    let is_unsound = |group: &Group| {
        !matches!(
            group.rows[0].security,
            None | Some(Security::Sound | Security::Unknown)
        )
    };

    let mut unsound: Vec<&Group> = groups
        .iter()
        .filter(|group| is_unsound(group) && is_faster(group))
        .collect();
    unsound.sort_by(|one, other| other.speed().total_cmp(&one.speed()));
    let modes = unsound
        .iter()
        .map(|group| group.setup)
        .unique_by(|setup| setup.spec().map(|spec| &spec.mode));
    modes.take(2).cloned().collect()
}

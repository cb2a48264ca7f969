//! What the volume in use costs, and what can be done about it without reinstalling.

use super::choice::confidence_in;
use super::claim::{Advice, Claim, Confidence, Gain, Gap, Hindrance, InPlace, Way};
use super::{cost, settings};
use crate::analysis::row::{Group, Row, ratio};
use crate::analysis::rows::Results;
use crate::analysis::stats::Estimate;
use crate::analysis::tuning::Outcome;
use crate::case::{Direction, Setup, Target};
use crate::cipher::{Iv, Security};
use crate::facts::{Medium, Version};
use crate::record::Header;
use crate::units::Speed;
use crate::volume::{Reason, Suitability};

/// What a change has to gain to be worth rewriting every sector for.
const REWRITE_MARGIN: f64 = 1.25;

/// No work may clearly lose more than this to a change.
const LEAST_KEPT: f64 = 0.95;

/// The versions of cryptsetup that brought the two commands.
const REFRESH_SINCE: [u32; 3] = [2, 1, 0];
const REENCRYPT_SINCE: [u32; 3] = [2, 2, 0];

pub fn in_use<'g, 'r, 'a>(groups: &'g [Group<'r, 'a>]) -> Option<&'g Group<'r, 'a>> {
    let is_it = |setup: &Setup| setup.is_in_use() && setup.target() == Some(Target::Volume);
    groups.iter().find(|group| is_it(group.setup))
}

/// Another setup on the same blocks, against the one in use.
struct Candidate<'g, 'r, 'a> {
    group: &'g Group<'r, 'a>,
    overall: Estimate,
    each: Vec<Estimate>,
}

impl<'g, 'r, 'a> Candidate<'g, 'r, 'a> {
    fn of(group: &'g Group<'r, 'a>, current: &Group<'r, 'a>) -> Option<Self> {
        let setup = group.setup;
        let is_other = setup.storage == current.setup.storage
            && !setup.is_baseline()
            && !setup.is_in_use()
            && setup.pinned_driver().is_none();

        let pairs = group.pairs(current);
        Some(Self {
            group,
            overall: ratio(&pairs).filter(|_| is_other)?,
            each: pairs.iter().filter_map(|pair| ratio(&[*pair])).collect(),
        })
    }

    fn gains(&self, margin: f64) -> bool {
        self.each.iter().any(|ratio| ratio.is_above(margin))
            && !self.each.iter().any(|ratio| ratio.is_below(LEAST_KEPT))
            && self.overall.median > 1.0
    }

    fn gain(&self, current: &Setup) -> Gain {
        Gain {
            new: self.group.setup.clone(),
            old: current.clone(),
            ratio: self.overall,
        }
    }
}

fn fastest<'c, 'g, 'r, 'a>(
    all: impl Iterator<Item = &'c Candidate<'g, 'r, 'a>>,
) -> Option<&'c Candidate<'g, 'r, 'a>> {
    all.max_by(|one, other| one.overall.median.total_cmp(&other.overall.median))
}

/// A result without the checks, as one that came through CSV, gets no command.
fn hindrance(header: &Header, way: Way, new: &Setup, old: &Setup) -> Option<Hindrance> {
    let Some(volume) = &header.volume else {
        return Some(Hindrance::Volume(Reason::HeaderNotSeen));
    };

    let flags = new.flags().into_iter().flat_map(|flags| &flags.0);
    let (checked, needs) = match way {
        Way::Refresh => {
            let since = flags.map(|flag| flag.since().1);
            (volume.refresh, since.fold(REFRESH_SINCE, Ord::max))
        }
        Way::Reencrypt if new.sector_size() == old.sector_size() => {
            (volume.reencrypt, REENCRYPT_SINCE)
        }
        Way::Reencrypt if new.sector_size() == Some(4096) => {
            (volume.large_sectors, REENCRYPT_SINCE)
        }
        Way::Reencrypt => return Some(Hindrance::OtherSectorSize),
    };

    let is_old = header
        .host
        .cryptsetup
        .is_some_and(|one| one < Version(needs));
    match checked {
        Suitability::Unsuited(reason) => Some(Hindrance::Volume(reason)),
        Suitability::Suits => is_old.then_some(Hindrance::OldCryptsetup(Version(needs))),
    }
}

fn change(results: &Results, way: Way, gain: Gain, for_safety: bool) -> InPlace {
    let header = &results.record.header;

    InPlace::Change {
        way,
        for_safety,
        hindrance: hindrance(header, way, &gain.new, &gain.old),
        volume: header.volume.clone().map(Box::new),

        gain: Box::new(gain),
    }
}

fn refresh(results: &Results, current: &Setup, all: &[Candidate]) -> Option<InPlace> {
    let only_flags_differ = |one: &&Candidate| {
        let setup = one.group.setup;
        setup.ciphers() == current.ciphers() && setup.sector_size() == current.sector_size()
    };

    let variants = all.iter().filter(only_flags_differ);
    let best = fastest(variants.filter(|one| one.gains(settings::MARGIN)))?;
    Some(change(results, Way::Refresh, best.gain(current), false))
}

/// The best re-encryption that can be done, and a clearly better one that cannot.
fn reencryptions(results: &Results, current: &Group, all: &[Candidate]) -> Vec<InPlace> {
    let (old, first) = (current.setup, current.rows[0]);
    let for_safety = !matches!(first.security, Some(Security::Sound | Security::Unknown));

    let is_wanted = |one: &&Candidate| {
        let (new, row) = (one.group.setup, one.group.rows[0]);
        new.flags() == old.flags()
            && row.security == Some(Security::Sound)
            && new
                .spec()
                .is_some_and(|spec| spec.iv == Some(Iv::Plain64) && spec.api.is_none())
            && (for_safety || (row.strength >= first.strength && one.gains(REWRITE_MARGIN)))
    };
    let is_possible = |one: &&Candidate| {
        hindrance(&results.record.header, Way::Reencrypt, one.group.setup, old).is_none()
    };
    let beats = |one: &Candidate, other: &Candidate| {
        let ratio = one.group.against(other.group);
        ratio.is_some_and(|ratio| ratio.is_above(settings::MARGIN))
    };

    // A tie goes to the default cipher, which every initramfs and rescue disk can open.
    let best = |wanted: Vec<&Candidate>| {
        let is_default = |one: &&Candidate| one.group.setup.is_cipher(crate::cipher::DEFAULT);
        let usual = fastest(wanted.iter().copied().filter(is_default));
        let rivals = wanted.iter().copied();
        let best = fastest(rivals.filter(|one| usual.is_none_or(|usual| beats(one, usual))));
        best.or(usual)
            .and_then(|best| all.iter().find(|one| std::ptr::eq(*one, best)))
    };

    let (possible, hindered) = all.iter().filter(is_wanted).partition(is_possible);
    let possible = best(possible);
    let hindered = best(hindered).filter(|one| possible.is_none_or(|other| beats(one, other)));

    let offer = |one: &Candidate| change(results, Way::Reencrypt, one.gain(old), for_safety);
    let mut offers: Vec<InPlace> = possible.into_iter().chain(hindered).map(offer).collect();
    offers.extend((offers.is_empty() && for_safety).then_some(InPlace::SeeAudit));
    offers
}

/// The changes that the winner of a search stands for.
fn searched(results: &Results, old: &Setup, new: Setup) -> Vec<InPlace> {
    let Some(ratio) = Outcome::of(results.record).and_then(|outcome| outcome.gain) else {
        return Vec::new();
    };

    let rewrites = new.sector_size() != old.sector_size();
    let ways = [
        (Way::Refresh, new.flags() != old.flags()),
        (Way::Reencrypt, rewrites),
    ];
    let is_worth_it = !rewrites || ratio.is_above(REWRITE_MARGIN);

    let offer = |(way, _)| {
        let (new, old) = (new.clone(), old.clone());
        change(results, way, Gain { new, old, ratio }, false)
    };
    let needed = ways
        .into_iter()
        .filter(|(_, needed)| *needed && is_worth_it);
    needed.map(offer).collect()
}

fn cost(results: &Results, current: &Group) -> Vec<Claim> {
    let group = cost::deciding(current);

    let disk = results.record.header.disk.as_ref();
    let in_ram = disk.is_some_and(|disk| disk.medium == Some(Medium::Ram));
    cost::against_baseline(results, &group, in_ram).map_or_else(Vec::new, Vec::from)
}

fn own_writes(results: &Results, current: &Setup) -> Option<Claim> {
    let best = |test: &dyn Fn(&Row) -> bool| {
        let rows = results.ok().filter(|row| test(row));
        rows.max_by_key(|row| super::choice::weight(row))
    };

    let written = best(&|row| row.setup().is_in_use() && row.direction == Direction::Write)?;
    let alone = best(&|row| {
        row.direction == Direction::Encrypt && row.setup().ciphers() == current.ciphers()
    });
    Some(Claim::OwnWrites {
        setup: written.setup().clone(),
        work: written.work(),
        speed: Speed(written.speed()?),
        ceiling: alone.and_then(Row::speed).map(Speed),
    })
}

/// Whether other programs used the disk during so many samples that the medians may have moved.
fn was_busy(results: &Results) -> bool {
    let (record, cases) = (results.record, &results.record.header.cases);
    let on_volume = || {
        let samples = record.samples();
        samples.filter(|one| cases[one.case].setup.target() == Some(Target::Volume))
    };

    5 * on_volume().filter(|one| one.disturbed).count() > on_volume().count()
}

pub fn advise(results: &Results, groups: &[Group], current: &Group) -> Vec<Advice> {
    let (header, busy) = (&results.record.header, was_busy(results));
    let confidence = match busy {
        true => Confidence::Estimated,
        false => confidence_in(current),
    };

    let described = Claim::InUse {
        setup: current.setup.clone(),
        volume: header.volume.clone().map(Box::new),
    };
    let mut all = vec![described.general()];
    let costs = cost(results, current).into_iter();
    let costs = costs.chain(own_writes(results, current.setup));
    all.extend(costs.map(|claim| claim.with(confidence)));

    let gaps = [(busy, Gap::BusyDisk), (header.host.emulated, Gap::Emulated)];
    let gaps = gaps.into_iter().filter(|(applies, _)| *applies);
    let gaps = gaps
        .map(|(_, gap)| gap)
        .chain(header.disk.iter().flat_map(cost::hardware));
    all.extend(gaps.map(|gap| Claim::NotKnown(gap).general()));

    let options = match settings::searched(results, confidence) {
        Some((advice, winner)) => {
            all.push(advice);
            searched(results, current.setup, winner)
        }

        None => {
            let others = groups.iter().filter_map(|one| Candidate::of(one, current));
            let others: Vec<Candidate> = others.collect();

            let mut options = Vec::from_iter(refresh(results, current.setup, &others));
            options.extend(reencryptions(results, current, &others));
            let nothing = InPlace::Nothing {
                is_best: options.is_empty(),
                compared: others
                    .iter()
                    .filter(|one| one.overall.interval.is_some())
                    .count(),
            };
            [nothing].into_iter().chain(options).collect()
        }
    };

    all.extend(options.into_iter().map(|option| match option {
        InPlace::SeeAudit | InPlace::Nothing { is_best: false, .. } => {
            Claim::InPlace(option).general()
        }
        _ => Claim::InPlace(option).with(confidence),
    }));
    all
}

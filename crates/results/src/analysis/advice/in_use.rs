//! What the volume in use costs, and what can be done about it without reinstalling.

use super::caveats::Support;
use super::contest::{self, contest};
use super::cost::Cost;
use super::search::{Gain, Search};
use crate::analysis::{Estimate, Grid, Group, Results, Row, ratio, weight};
use crate::case::{Direction, Parameters, Setup, Target};
use crate::policy::{AS_GOOD, HIGH_MARGIN, MARGIN, PRECISE};
use crate::record::Header;
use cipher::{Iv, Security};
use system::units::Speed;
use volume::plan::Change;
use volume::suits::LARGE_SECTOR;
use volume::{Reason, SectorRisk, Withheld};

pub struct InUse<'a> {
    pub setup: &'a Setup,
    pub cost: Option<Cost<'a>>,
    pub writes: Option<OwnWrites>,
    pub search: Option<Search>,
    pub options: Vec<InPlace>,
    pub support: Support,
}

/// The volume's speed through a scratch file, and its cipher's with no disk.
pub struct OwnWrites {
    pub work: Parameters,
    pub speed: Speed,
    pub ceiling: Option<Speed>,
}

/// What can be done to a volume in use.
#[derive(Clone, Debug)]
pub enum InPlace {
    /// Every other setting that was tried is known to gain too little.
    Nothing,
    /// None was shown to gain, and some might.
    Undecided,
    Change {
        way: InPlaceMethod,
        gain: Box<Gain>,
        /// The cipher in use is not sound.
        for_safety: bool,
        withheld: Option<Withheld>,
        sector_risk: SectorRisk,
    },
    /// A fresh mapping with the same settings is this much faster, on the driver of these modules.
    SlowDriver {
        ratio: Estimate,
        modules: Vec<String>,
    },
    /// The cipher is not sound, and no sound one was measured.
    SeeAudit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InPlaceMethod {
    Refresh,
    Reencrypt,
}

pub fn in_use<'g, 'a>(groups: &'g [Group<'a>]) -> Option<&'g Group<'a>> {
    let is_it = |setup: &Setup| setup.is_in_use() && setup.target() == Some(Target::Volume);
    groups.iter().find(|group| is_it(group.setup))
}

/// A fresh mapping with the settings in use.
fn control<'g, 'a>(groups: &'g [Group<'a>], current: &Group) -> Option<&'g Group<'a>> {
    let fresh = current.setup.with_crypt(|crypt| crypt.in_use = false);
    groups.iter().find(|group| *group.setup == fresh)
}

/// Settings that the volume could be changed to, against those in use.
struct Candidate<'g, 'a> {
    group: &'g Group<'a>,
    way: InPlaceMethod,
    overall: Estimate,
    each: Vec<Estimate>,
}

impl Candidate<'_, '_> {
    fn margin(&self) -> f64 {
        match self.way {
            InPlaceMethod::Refresh => MARGIN,
            InPlaceMethod::Reencrypt => HIGH_MARGIN,
        }
    }

    fn loses(&self) -> bool {
        self.each.iter().any(|ratio| ratio.is_below(AS_GOOD))
    }

    fn gains(&self) -> bool {
        self.each.iter().any(|ratio| ratio.is_above(self.margin()))
            && !self.loses()
            && self.overall.median > 1.0
    }

    fn is_open(&self, precision: f64) -> bool {
        !self.gains()
            && !self.loses()
            && self
                .each
                .iter()
                .any(|ratio| contest::is_open(*ratio, self.margin(), precision))
    }

    /// The gain of the work that gains most surely.
    fn gain(&self, current: &Setup) -> Gain {
        let clearest = self
            .each
            .iter()
            .max_by(|one, other| one.bounds().0.total_cmp(&other.bounds().0));
        let ratio = if self.overall.is_above(1.0) || !self.gains() {
            self.overall
        } else {
            *clearest.unwrap_or(&self.overall)
        };
        Gain {
            new: self.group.setup.clone(),
            old: current.clone(),
            ratio,
        }
    }
}

fn is_unsafe(current: &Group) -> bool {
    !matches!(
        current.rows[0].security,
        Some(Security::Sound | Security::Unknown)
    )
}

/// They are set against the control where there is one, so that only their settings differ.
fn candidates<'g, 'a>(groups: &'g [Group<'a>], current: &'g Group<'a>) -> Vec<Candidate<'g, 'a>> {
    let (old, reference) = (current.setup, control(groups, current).unwrap_or(current));

    let candidate = |group: &'g Group<'a>| {
        let (new, row) = (group.setup, group.rows[0]);
        let is_rival = new.storage == old.storage
            && !new.is_baseline()
            && !new.is_in_use()
            && new != reference.setup
            && new.pinned_driver().is_none();
        let is_fit_cipher = row.security == Some(Security::Sound)
            && new
                .spec()
                .is_some_and(|spec| spec.iv == Some(Iv::Plain64) && spec.api.is_none())
            && (is_unsafe(current) || row.strength >= current.rows[0].strength);

        let way = if new.ciphers() == old.ciphers() && new.sector_size() == old.sector_size() {
            InPlaceMethod::Refresh
        } else if new.flags() == old.flags() && is_fit_cipher {
            InPlaceMethod::Reencrypt
        } else {
            return None;
        };
        let pairs = group.pairs(reference);
        let overall = ratio(&pairs).filter(|_| is_rival)?;
        Some(Candidate {
            group,
            way,
            overall,
            each: pairs.iter().filter_map(|pair| ratio(&[*pair])).collect(),
        })
    };
    groups.iter().filter_map(candidate).collect()
}

/// The candidates that more samples could show to gain, and the control that they are set against.
pub fn close_calls<'g, 'a>(
    groups: &'g [Group<'a>],
    precision: f64,
) -> (Vec<&'g Group<'a>>, Option<&'g Group<'a>>) {
    let Some(current) = in_use(groups) else {
        return Default::default();
    };
    let open = candidates(groups, current)
        .into_iter()
        .filter(|one| one.is_open(precision));
    (
        open.map(|one| one.group).collect(),
        control(groups, current),
    )
}

/// A tie goes to the default cipher, which every initramfs and rescue disk can open.
fn best<'c, 'g, 'a>(mut all: Vec<&'c Candidate<'g, 'a>>) -> Option<&'c Candidate<'g, 'a>> {
    all.sort_by_key(|one| !one.group.setup.is_cipher(cipher::DEFAULT));
    let winner = contest(
        all.first()?.group,
        all.iter().map(|one| one.group),
        |_, _| Some(MARGIN),
    )
    .best;
    all.into_iter().find(|one| one.group.setup == winner.setup)
}

/// The changes that take a volume from `old` settings to `new` ones, in one way.
pub fn changes_for(way: InPlaceMethod, new: &Setup, old: &Setup) -> Vec<Change> {
    if way == InPlaceMethod::Refresh {
        return vec![Change::Flags(new.flags().cloned().unwrap_or_default())];
    }
    let mut changes = Vec::new();
    if new.ciphers() != old.ciphers() {
        changes.extend(new.ciphers().into_iter().map(Change::Cipher));
    }
    if new.sector_size() != old.sector_size() {
        changes.push(Change::SectorSize);
    }
    changes
}

/// A result without the checks, as one that came through CSV, gets no command.
fn withheld(header: &Header, way: InPlaceMethod, new: &Setup, old: &Setup) -> Option<Withheld> {
    let Some(volume) = &header.volume else {
        return Some(Reason::HeaderNotSeen.into());
    };
    let changes = changes_for(way, new, old);
    if changes.contains(&Change::SectorSize) && new.sector_size() != Some(LARGE_SECTOR) {
        return Some(Reason::OtherSectorSize.into());
    }
    volume.allows(&changes, header.host.cryptsetup).err()
}

fn change(results: &Results, way: InPlaceMethod, gain: Gain, for_safety: bool) -> InPlace {
    let header = &results.record.header;
    let new_size = gain
        .new
        .sector_size()
        .filter(|size| Some(*size) != gain.old.sector_size());
    InPlace::Change {
        way,
        for_safety,
        withheld: withheld(header, way, &gain.new, &gain.old),

        sector_risk: SectorRisk::of(new_size.unwrap_or(512), header.physical_sector()),
        gain: Box::new(gain),
    }
}

/// The best change of flags, the best re-encryption that can be done, and a clearly better one that cannot.
fn changes(results: &Results, groups: &[Group], current: &Group) -> Vec<InPlace> {
    let (all, old, for_safety) = (
        candidates(groups, current),
        current.setup,
        is_unsafe(current),
    );
    let mut changes = Vec::new();

    if let Some(fresh) = control(groups, current)
        && let Some(ratio) = fresh
            .against(current)
            .filter(|ratio| ratio.is_above(MARGIN))
    {
        let modules = fresh.rows[0].proof.and_then(|proof| proof.modules.clone());
        changes.push(InPlace::SlowDriver {
            ratio,
            modules: modules.unwrap_or_default(),
        });
    }
    let refresh = best(
        all.iter()
            .filter(|one| one.way == InPlaceMethod::Refresh && one.gains())
            .collect(),
    );
    changes
        .extend(refresh.map(|one| change(results, InPlaceMethod::Refresh, one.gain(old), false)));

    let rewrites = all
        .iter()
        .filter(|one| one.way == InPlaceMethod::Reencrypt && (for_safety || one.gains()));
    let (possible, blocked) = rewrites.partition(|one| {
        withheld(
            &results.record.header,
            InPlaceMethod::Reencrypt,
            one.group.setup,
            old,
        )
        .is_none()
    });
    let possible = best(possible);
    let is_better = |one: &&Candidate| {
        possible.is_none_or(|other| {
            one.group
                .against(other.group)
                .is_some_and(|ratio| ratio.is_above(MARGIN))
        })
    };
    let offers: Vec<&Candidate> = possible
        .into_iter()
        .chain(best(blocked).filter(is_better))
        .collect();
    changes.extend(
        offers
            .iter()
            .map(|one| change(results, InPlaceMethod::Reencrypt, one.gain(old), for_safety)),
    );

    if offers.is_empty() && for_safety {
        changes.push(InPlace::SeeAudit);
    }
    let cases = &results.record.header.cases;
    let is_rival =
        |setup: &Setup| setup.storage == old.storage && !setup.is_baseline() && !setup.is_in_use();
    if changes.is_empty() && cases.iter().any(|case| is_rival(&case.setup)) {
        let is_whole = results.missing == 0 && all.iter().all(|one| !one.is_open(PRECISE));
        changes.push(if is_whole {
            InPlace::Nothing
        } else {
            InPlace::Undecided
        });
    }
    changes
}

/// The changes that the winner of a search stands for.
fn searched(results: &Results, current: &Setup, gain: &Gain) -> Vec<InPlace> {
    let gain = Gain {
        old: current.clone(),
        ..gain.clone()
    };
    let rewrites = gain.new.sector_size() != current.sector_size();
    let mut changes = Vec::new();
    if rewrites && !gain.ratio.is_above(HIGH_MARGIN) {
        return changes;
    }
    if gain.new.flags() != current.flags() {
        changes.push(change(results, InPlaceMethod::Refresh, gain.clone(), false));
    }
    if rewrites {
        changes.push(change(results, InPlaceMethod::Reencrypt, gain, false));
    }
    changes
}

fn own_writes(results: &Results, current: &Setup) -> Option<OwnWrites> {
    let is_written = |row: &&Row| {
        row.setup().is_in_use() && row.direction == Direction::Write && !row.work().fdatasync
    };
    let written = results
        .ok()
        .filter(is_written)
        .max_by_key(|row| weight(row))?;
    let alone = results.ok().find(|row| {
        row.direction == Direction::Encrypt && row.setup().ciphers() == current.ciphers()
    });
    Some(OwnWrites {
        work: written.work(),
        speed: Speed(written.speed()?),
        ceiling: alone.and_then(Row::speed).map(Speed),
    })
}

impl<'a> InUse<'a> {
    /// `None` if the volume has no figures.
    pub fn of(results: &'a Results<'a>) -> Option<(Self, Grid<'a>)> {
        let groups = results.by_setup();
        let current = in_use(&groups)?;
        let search = Search::of(results.record);
        let gain = search.as_ref().and_then(Search::confirmed);
        let options = match (&search, gain) {
            (None, _) => changes(results, &groups, current),
            (Some(_), Some(gain)) => searched(results, current.setup, gain),
            (Some(_), None) => Vec::new(),
        };

        // A search of reads alone sets its candidates against a fresh mapping, and not against the volume itself.
        let shown = groups
            .iter()
            .find(|group| gain.is_some_and(|gain| gain.old == *group.setup))
            .unwrap_or(current);
        let mut grid = Grid::of(results, Some(shown.setup), true)
            .with_others(&Vec::from_iter(gain.map(|gain| &gain.new)));
        if search.is_none() {
            grid.lines.truncate(grid.essential);
        }
        let mut setups = vec![current.setup];
        for option in &options {
            if let InPlace::Change { gain, .. } = option {
                setups.push(&gain.new);
            }
        }
        let answer = Self {
            setup: current.setup,
            cost: Cost::of(&grid, None),
            writes: own_writes(results, current.setup),
            support: Support::of(results, &setups),
            search,
            options,
        };
        Some((answer, grid))
    }
}

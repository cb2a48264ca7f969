//! The verdict on whatever a run varied beside the cipher. Setups that differ in one setting alone are set
//! against each other, so a new setting needs no code here.

use super::caveats::Support;
use super::contest::{contest, is_open};
use crate::analysis::{Estimate, Grid, Group, Results, Work, ratio, varied};
use crate::case::{Setting, Setup};
use crate::policy::{MARGIN, PRECISE};
use crate::record::Header;
use cipher::Security;
use std::cmp::Reverse;
use system::group::grouped;
use system::raid::Geometry;
use volume::SectorRisk;

/// Setups that differ in one setting, the most usual first.
pub struct Family<'a> {
    pub setting: Setting,
    pub members: Vec<Group<'a>>,
    /// The one to use, which is the first unless another clearly beats it.
    best: usize,
    /// Its speed over the first one's, if it is not that.
    pub gain: Option<Estimate>,
}

pub struct Variation<'a> {
    pub setting: Setting,
    /// The setup to use. Where speed is not all that counts, it is just the most usual one.
    pub best: &'a Setup,
    /// The usual setup, if `best` has clearly beaten it, and by how much overall.
    pub beaten: Option<(&'a Setup, Estimate)>,
    /// The others, the most different first.
    pub rivals: Vec<Rival<'a>>,
    pub support: Support,
}

pub struct Rival<'a> {
    pub setup: &'a Setup,
    /// How it does beside the best one, for each column of the grid that both have.
    pub ratios: Vec<(Work, Estimate)>,
    /// More samples could let it win.
    pub is_open: bool,
}

pub fn has_risky_sectors(setup: &Setup, header: &Header) -> bool {
    SectorRisk::of(setup.sector_size().unwrap_or(512), header.physical_sector()) == SectorRisk::Torn
}

/// Lower is more usual. A tie goes to what hides most, and to one volume to unlock rather than several.
fn usualness(setup: &Setup, header: &Header) -> impl Ord + use<> {
    let layout = setup.layout();
    let geometry = setup
        .geometry()
        .or(header.disk.as_ref().and_then(|disk| disk.geometry));
    (
        (
            layout.encrypts_files(),
            layout.raid().is_some() && layout.raid_below().is_none(),
        ),
        (setup.integrity().is_some(), setup.lacks_journal()),
        (
            has_risky_sectors(setup, header),
            Reverse(setup.sector_size()),
        ),
        (setup.flags().is_some(), setup.pinned_driver().is_some()),
        setup.stripe_cache().is_some_and(|pages| pages != 256),
        setup.offset() != Some(Geometry::luks2_offset(geometry)),
    )
}

/// What `rival` has to gain over `best`, if it may win at all.
fn margin(rival: &Group, best: &Group, header: &Header) -> Option<f64> {
    let adds_risk = has_risky_sectors(rival.setup, header)
        && rival.setup.source == best.setup.source
        && !has_risky_sectors(best.setup, header);
    (rival.rows[0].strength >= best.rows[0].strength && !adds_risk).then_some(MARGIN)
}

fn values(setup: &Setup, settings: &[Setting], except: Option<Setting>) -> Vec<Option<String>> {
    let others = settings.iter().filter(|setting| Some(**setting) != except);
    others.map(|setting| setting.value(setup)).collect()
}

/// Schemes have different ciphers, so each stack competes with the one that would be used on it.
fn with_best_cipher<'a>(
    groups: &[&Group<'a>],
    settings: &[Setting],
    header: &Header,
) -> Vec<Group<'a>> {
    let mut stacks = grouped(groups.iter().copied(), |group| {
        (group.setup.target(), values(group.setup, settings, None))
    });
    let best = |stack: &mut Vec<&Group<'a>>| {
        stack.sort_by_key(|group| {
            !group
                .setup
                .engine()
                .is_some_and(|engine| group.setup.is_cipher(engine.default_cipher))
        });
        contest(stack[0], stack.iter().copied(), |rival, best| {
            margin(rival, best, header)
        })
        .best
        .clone()
    };
    stacks.iter_mut().map(best).collect()
}

impl<'a> Family<'a> {
    fn new(setting: Setting, mut members: Vec<Group<'a>>, header: &Header) -> Self {
        members.sort_by_key(|group| usualness(group.setup, header));
        let outcome = contest(&members[0], &members, |rival, best| {
            margin(rival, best, header).filter(|_| setting.is_chosen_by_speed())
        });
        let best = members
            .iter()
            .position(|group| group.setup == outcome.best.setup)
            .unwrap_or(0);
        Self {
            setting,
            best,
            gain: outcome.gain,
            members,
        }
    }

    pub fn all(results: &Results, groups: &[Group<'a>]) -> Vec<Self> {
        let header = &results.record.header;
        let settings = varied(&header.cases);
        let is_fit = |group: &&Group| {
            group.rows[0].security == Some(Security::Sound) && group.setup.engine().is_some()
        };
        let fit: Vec<&Group> = groups.iter().filter(is_fit).collect();

        let mut families = Vec::new();
        for &setting in settings.iter().filter(|setting| **setting != Setting::Run) {
            let candidates = if setting.is_of_layout() {
                with_best_cipher(&fit, &settings, header)
            } else {
                fit.iter().copied().cloned().collect()
            };
            let alike = grouped(candidates, |group| {
                let ciphers = Some(group.setup.ciphers()).filter(|_| !setting.is_of_layout());
                (
                    group.setup.target(),
                    ciphers,
                    values(group.setup, &settings, Some(setting)),
                )
            });
            for members in alike {
                if members
                    .iter()
                    .any(|group| setting.differs(group.setup, members[0].setup))
                {
                    families.push(Self::new(setting, members, header));
                }
            }
        }
        families
    }

    pub fn best(&self) -> &Group<'a> {
        &self.members[self.best]
    }

    pub fn has(&self, setup: &Setup) -> bool {
        self.members.iter().any(|group| group.setup == setup)
    }

    /// The verdict, for the columns of `grid`.
    pub fn judged(&self, grid: &Grid) -> Variation<'a> {
        let header = &grid.results.record.header;
        let best = self.best();
        let mut rivals = Vec::new();
        for group in self
            .members
            .iter()
            .filter(|group| group.setup != best.setup)
        {
            let of_work = |work: &Work| {
                Some((
                    work.clone(),
                    ratio(&[(work.in_line(group)?, work.in_line(best)?)])?,
                ))
            };
            let margin = margin(group, best, header).filter(|_| self.setting.is_chosen_by_speed());
            rivals.push(Rival {
                setup: group.setup,
                ratios: grid.works.iter().filter_map(of_work).collect(),
                is_open: margin
                    .zip(group.against(best))
                    .is_some_and(|(margin, overall)| is_open(overall, margin, PRECISE)),
            });
        }
        rivals.retain(|rival| !rival.ratios.is_empty());
        rivals.sort_by(|one, other| other.difference().total_cmp(&one.difference()));

        let setups: Vec<&Setup> = self.members.iter().map(|group| group.setup).collect();
        Variation {
            setting: self.setting,
            best: best.setup,
            beaten: self.gain.map(|gain| (self.members[0].setup, gain)),
            rivals,
            support: Support::of(grid.results, &setups),
        }
    }
}

impl Rival<'_> {
    /// The largest factor by which it surely differs, in any column.
    fn difference(&self) -> f64 {
        let sure = self.ratios.iter().filter_map(|(_, ratio)| ratio.interval);
        sure.map(|(low, high)| low.max(1.0 / high))
            .fold(1.0, f64::max)
    }
}

/// Takes each setting in turn to its best value, starting from `setup`. Settings that help only together are
/// found too: their setup has won its own family, and clearly beats the one that was reached so far.
pub fn settle<'a>(families: &[Family<'a>], mut setup: &'a Setup) -> &'a Setup {
    for family in families {
        if family.has(setup) {
            setup = family.best().setup;
        }
    }
    let mut groups = families.iter().flat_map(|family| &family.members);
    let Some(reached) = groups.find(|group| group.setup == setup) else {
        return setup;
    };

    let is_only_tuned = |group: &&Group| {
        let mut differing = Setting::all().filter(|setting| setting.differs(group.setup, setup));
        group.setup.ciphers() == setup.ciphers()
            && group.setup.sector_size() == setup.sector_size()
            && differing.all(|setting| setting.is_chosen_by_speed() && !setting.is_of_layout())
    };
    let winners = families.iter().filter(|family| family.gain.is_some());
    let winners = winners.map(Family::best).filter(is_only_tuned);
    contest(reached, winners, |_, _| Some(MARGIN)).best.setup
}

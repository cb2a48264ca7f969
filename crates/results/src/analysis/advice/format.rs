//! The settings with which to make the new volume.

use super::choice::Choice;
use super::search::Gain;
use super::unlock::Unlocking;
use super::variation::Family;
use crate::analysis::{Estimate, Group};
use crate::case::{Case, Engine, Setting, Setup};
use crate::engine::{self, Recipe};
use crate::record::Header;
use itertools::Itertools;
use system::cryptsetup::Feature;
use system::raid::Geometry;
use system::units::Bytes;
use volume::SectorRisk;

pub struct NewFormat<'a> {
    pub engine: Engine,
    pub recipe: Recipe,
    /// The system is not known, so other systems' schemes are worth showing too.
    pub on_any_system: bool,
    /// `None` for a filesystem's own encryption, which has no such choice.
    pub sectors: Option<Sectors>,
    /// cryptsetup's own offset and the array's stripe, where that offset is right for it.
    pub own_offset: Option<(Bytes, Bytes)>,
    /// No flags were tried.
    pub is_untuned: bool,
    pub unlocking: Option<Unlocking>,
    /// Each stack whose commands are worth having, the advised one first.
    pub stacks: Vec<(&'a Setup, Recipe)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Sectors {
    OnlyLuks1,
    /// The device is not a multiple of this size.
    DoNotFit(u32),
    /// `gain` is the speed of 4096-byte sectors over 512-byte ones.
    Use {
        size: u32,
        gain: Option<Estimate>,
    },
    /// The disk is not known, so the size is left to the tool that formats it.
    Automatic {
        gain: Option<Estimate>,
    },
    /// The disk has 512-byte sectors, and larger ones were measured too. With `is_quoted`, only those were.
    Optional {
        gain: Option<Estimate>,
        is_quoted: bool,
    },
}

impl Sectors {
    pub fn of(header: &Header, groups: &[Group], setup: Option<&Setup>) -> Self {
        // Odd offsets and blocks force small sectors on a run, which says nothing for them.
        let is_odd = |case: &Case| {
            !(case.setup.offset().unwrap_or_default().0 | case.workload.block().0)
                .is_multiple_of(4096)
        };
        let has_large = header
            .cases
            .iter()
            .any(|case| case.setup.sector_size() == Some(4096));
        let is_forced = !has_large && header.cases.iter().any(is_odd);
        let size = setup
            .and_then(Setup::sector_size)
            .filter(|_| !is_forced)
            .unwrap_or(4096);

        if !Feature::Luks2.is_in(header.host.cryptsetup) {
            return Self::OnlyLuks1;
        }
        let device_size = header.disk.as_ref().and_then(|disk| disk.size);
        if device_size.is_some_and(|bytes| !bytes.0.is_multiple_of(size.into())) {
            return Self::DoNotFit(size);
        }

        let [large, small] = [4096, 512].map(|size| {
            let sized = setup?.with_crypt(|crypt| crypt.sector_size = Some(size));
            groups.iter().find(|group| *group.setup == sized)
        });
        let gain = large
            .zip(small)
            .and_then(|(large, small)| large.against(small));
        match SectorRisk::of(
            if large.is_some() { 4096 } else { size },
            header.physical_sector(),
        ) {
            SectorRisk::Torn if large.is_some() => Self::Optional {
                gain,
                is_quoted: size > 512,
            },
            SectorRisk::Torn => Self::Use { size: 512, gain },
            SectorRisk::Unknown if size == 4096 => Self::Automatic { gain },
            SectorRisk::None | SectorRisk::Unknown => Self::Use { size, gain },
        }
    }

    fn size(self) -> Option<u32> {
        match self {
            Self::OnlyLuks1 | Self::Automatic { .. } => None,
            Self::DoNotFit(_) | Self::Optional { .. } => Some(512),
            Self::Use { size, .. } => Some(size),
        }
    }
}

/// What matters is the place within a stripe, so an offset too small for a header moves up by whole stripes.
fn better_offset(winner: Option<Bytes>, geometry: Geometry) -> Option<Bytes> {
    let own = Geometry::luks2_offset(Some(geometry));
    let phase = winner?.0 % geometry.stripe.0;
    (phase != own.0 % geometry.stripe.0 && phase.is_multiple_of(4096))
        .then_some(Bytes(own.0 + phase))
}

/// What the run has found.
pub struct Findings<'f, 'a> {
    pub choice: &'f Choice<'a>,
    pub subject: Option<&'a Setup>,
    pub families: &'f [Family<'a>],
    /// What a search has confirmed.
    pub gain: Option<&'f Gain>,
    pub is_tuned: bool,
    pub sectors: Sectors,
}

impl<'a> Findings<'_, 'a> {
    /// The setup whose value of `setting` to take. Having been measured is no merit: it has to have beaten another.
    fn winner(&self, setting: Setting) -> Option<&Setup> {
        if let Some(gain) = self.gain {
            return Some(&gain.new).filter(|new| setting.differs(new, &gain.old));
        }
        self.subject.filter(|subject| {
            self.families.iter().any(|family| {
                family.setting == setting
                    && family.gain.is_some()
                    && family.best().setup == *subject
            })
        })
    }

    /// The stacks that were set against each other, or the one that is advised if `luksFormat` does not make it.
    fn stacks(&self) -> Vec<&'a Setup> {
        let of_layout = self
            .families
            .iter()
            .filter(|family| family.setting.is_of_layout());
        let rivals: Vec<&Setup> = of_layout
            .flat_map(|family| &family.members)
            .map(|group| group.setup)
            .collect();
        let subject = self
            .subject
            .filter(|_| !rivals.is_empty() || self.choice.engine.layer().is_some());
        let all = subject.into_iter().chain(rivals);
        all.unique_by(|setup| setup.layout()).collect()
    }

    pub fn format(&self, header: &Header, unlocking: Unlocking) -> NewFormat<'a> {
        let engine = self.choice.engine;
        let is_luks = engine.has_dm_options;
        let geometry = self
            .subject
            .and_then(Setup::geometry)
            .or(header.disk.as_ref().and_then(|disk| disk.geometry));
        let geometry = geometry.filter(|geometry| geometry.stripe.0 > 0 && is_luks);
        let offset = geometry.and_then(|geometry| {
            better_offset(
                self.winner(Setting::Offset).and_then(Setup::offset),
                geometry,
            )
        });

        let recipe = Recipe {
            keyed: self.choice.keyed.clone(),
            sector_size: self.sectors.size(),
            flags: self
                .winner(Setting::Flags)
                .and_then(Setup::flags)
                .cloned()
                .unwrap_or_default(),
            offset,
            stripe_cache: self
                .winner(Setting::StripeCache)
                .and_then(Setup::stripe_cache),
            integrity: self.subject.and_then(Setup::integrity),
            unlock: unlocking.limits(),
            cryptsetup: header.host.cryptsetup,
            modules: self
                .choice
                .group
                .as_ref()
                .and_then(|group| group.rows[0].proof?.modules.clone()),
        };
        let of_stack = |setup: &'a Setup| {
            let is_safe =
                |size: &u32| SectorRisk::of(*size, header.physical_sector()) == SectorRisk::None;
            // Only the plain64 IV is ever advised.
            let keyed = setup
                .ciphers()
                .pop()
                .filter(|_| super::choice::advisable(setup).is_some())?;
            Some((
                setup,
                Recipe {
                    keyed,
                    sector_size: setup.sector_size().filter(is_safe),
                    offset: None,
                    integrity: setup.integrity(),
                    ..recipe.clone()
                },
            ))
        };
        NewFormat {
            engine,
            on_any_system: header.host.os.is_none()
                && engine == engine::advised([].into_iter(), None),
            sectors: Some(self.sectors).filter(|_| engine.layer().is_none()),
            own_offset: geometry
                .filter(|_| offset.is_none())
                .map(|geometry| (Geometry::luks2_offset(Some(geometry)), geometry.stripe)),
            is_untuned: is_luks
                && !self.is_tuned
                && self
                    .families
                    .iter()
                    .all(|family| family.setting != Setting::Flags),
            unlocking: Some(unlocking).filter(|_| is_luks),
            stacks: self.stacks().into_iter().filter_map(of_stack).collect(),
            recipe,
        }
    }
}

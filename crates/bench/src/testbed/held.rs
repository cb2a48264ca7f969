//! What a run holds: its schemes, its storage, and the setups that are built on that.

use super::needs::{misfit, uses_storage};
use super::timer::{Timer, Workspace};
use super::volume::FoundVolume;
use crate::plan::{EngineChoice, Machine, Place};
use crate::scheme::{self, Built, Driver, Environment, Scheme};
use crate::stack::{Access, Backing, UserMapping, layers};
use cipher::Keyed;
use indexmap::{IndexMap, IndexSet};
use results::case::{Case, Engine, Layout, Setup, Target, Unmeasured, Workload};
use std::collections::HashMap;
use std::time::Instant;
use system::error::{Error, Result};
use system::group::grouped;
use system::units::{Bytes, Speed};

/// What tells the cases that can run on one build of a setup from those that need another.
type BuildKey = (Setup, u64, Option<Workload>);

fn build_key(case: &Case) -> BuildKey {
    // Without a sector size, each block size is a cipher call of its own length, and needs its own proof.
    let unit = if case.setup.is_baseline() {
        0
    } else {
        case.unit()
    };
    // A tree of files gets a filesystem to itself.
    (
        case.setup.clone(),
        unit,
        case.workload.is_files().then_some(case.workload),
    )
}

/// The `wanted` cases, grouped by what has to be built for them.
pub fn builds(cases: &[Case], wanted: &[usize]) -> Vec<Vec<usize>> {
    grouped(wanted.iter().copied(), |index| build_key(&cases[*index]))
}

/// What a strategy has to know of the storage under a setup.
#[derive(Clone, Copy, Debug)]
pub struct StorageTraits {
    /// Other setups can be open on the same blocks at once.
    pub is_shared: bool,
    pub is_direct: bool,
    pub is_slow: bool,
    pub fill_speed: Option<Speed>,
    pub wears: bool,
}

/// A setup that is built and proved.
pub struct Opened {
    pub is_new: bool,
    pub driver: Driver,
    /// The space that work on it can cover.
    pub span: Option<Bytes>,
}

pub struct Testbed {
    /// These two are declared before the context, to be dropped before the storage that they use.
    open: IndexMap<BuildKey, Built>,
    pub(super) schemes: IndexMap<Engine, Box<dyn Scheme>>,
    pub(super) context: Environment,
    unavailable: HashMap<Engine, Option<String>>,
    workspace: Option<Workspace>,
    /// The cases of these stacks are skipped, for this reason.
    pub(super) skipped: HashMap<Layout, String>,
    /// Why `auto` did not take an engine.
    pub(super) passed_over: IndexSet<String>,
    /// From then on, a plan lists ciphers without asking whether the machine has them.
    pub asks_until: Option<Instant>,
    /// The volume in use, where that is what is measured.
    pub volume: Option<volume::Checked>,
    pub mapping: Option<UserMapping>,
}

pub fn exists_here(engine: Engine) -> bool {
    engine
        .system
        .is_none_or(|system| Some(system) == results::engine::native().system)
}

impl Testbed {
    /// With `dry`, nothing is loaded, made or opened.
    pub fn new(access: Access, dry: bool) -> Self {
        Self {
            open: IndexMap::new(),
            schemes: results::engine::engines()
                .map(|engine| (engine, scheme::of(engine)))
                .collect(),
            context: Environment {
                access,
                dry,
                ..Environment::default()
            },
            unavailable: HashMap::new(),
            workspace: None,
            skipped: HashMap::new(),
            passed_over: IndexSet::new(),
            asks_until: None,
            volume: None,
            mapping: None,
        }
    }

    /// For a volume in use. `scratch` is a folder on it.
    pub fn on_volume(
        found: &FoundVolume,
        scratch: Option<std::path::PathBuf>,
        dry: bool,
    ) -> Result<Self> {
        let access = Access {
            dir: scratch,
            in_use: Some(found.devices),
            ..Access::default()
        };
        let mut testbed = Self::new(access, dry);
        testbed.volume = Some(found.checked.clone());
        testbed.mapping = Some(UserMapping::watch(&found.name, found.devices.mapping)?);

        testbed.engine(
            Place::Disk,
            EngineChoice::Required(results::engine::native()),
        )?;
        Ok(testbed)
    }

    pub fn access(&self) -> &Access {
        &self.context.access
    }

    /// Why an engine does not work here, if it does not.
    pub fn unavailable(&mut self, engine: Engine) -> Option<String> {
        let check = || match engine.system.filter(|_| !exists_here(engine)) {
            Some(system) => Some(format!("it exists only on {system}")),
            None => self.schemes[&engine].unavailable(&self.context),
        };
        self.unavailable.entry(engine).or_insert_with(check).clone()
    }

    fn backing_of(&self, setup: &Setup) -> Option<&Backing> {
        self.context
            .backings
            .get(&setup.target().filter(|_| uses_storage(setup))?)
    }

    pub fn medium(&self, setup: &Setup) -> StorageTraits {
        let backing = self.backing_of(setup);
        let can_share = setup
            .engine()
            .is_some_and(|engine| self.schemes[&engine].shares_storage());
        StorageTraits {
            is_shared: can_share && setup.layout().is_plain() && setup.member().is_none(),
            is_direct: backing.is_some_and(|backing| backing.direct),
            is_slow: backing.is_some_and(|backing| backing.disk.slow),
            fill_speed: backing.and_then(|backing| backing.fill_speed),
            wears: backing.is_some_and(|backing| !backing.in_memory()),
        }
    }

    /// Why this machine cannot run `keyed` on an engine, if it cannot.
    pub fn lacks(
        &mut self,
        engine: Engine,
        keyed: &Keyed,
        driver: Option<&str>,
    ) -> Result<Option<String>> {
        system::interrupt::check()?;
        let description = engine.description();
        let mut why = None;
        if description.own_ciphers().is_some() {
            why = description.check_cipher(keyed).err().map(|one| one.reason);
        }
        if why.is_none() && !self.context.dry {
            why = engine.program().and_then(layers::lacks_program);
        }
        if why.is_none() {
            why = self.schemes[&engine].lacks(&mut self.context, keyed, driver)?;
        }
        Ok(why.map(|why| keyed.spec.likely_typo().unwrap_or(why)))
    }

    /// Why this machine cannot run a case, if it cannot.
    pub(crate) fn reason_to_skip(&mut self, case: &Case) -> Result<Option<Unmeasured>> {
        let setup = &case.setup;
        let (Ok(()), Some(engine)) = (scheme::check(case), setup.engine()) else {
            return Ok(scheme::check(case).err());
        };
        if let Some(why) = self
            .skipped
            .get(&setup.layout())
            .filter(|_| setup.target() != Some(Target::Memory))
        {
            return Ok(Some(Unmeasured::unavailable(why)));
        }

        let sector = self.backing_of(setup).map_or(512, |backing| backing.sector);
        let mut why = self.schemes[&engine].reason_to_skip(case, sector);
        // cryptsetup composes authenticated specs itself, so only it can try them.
        for keyed in setup
            .ciphers()
            .iter()
            .filter(|keyed| !keyed.spec.is_authenticated() && !setup.is_in_use())
        {
            if why.is_none() {
                why = self.lacks(engine, keyed, setup.pinned_driver())?;
            }
        }

        let why = why.or_else(|| misfit(case, self.schemes[&engine].backend(), sector.into()));
        let why = why.or_else(|| self.backing_of(setup)?.route.hides(case));
        Ok(why.map(Unmeasured::unavailable))
    }

    /// Fails if the user's mapping is no longer what its figures would be labelled as.
    pub(crate) fn check_volume(&self) -> Result<()> {
        self.mapping.as_ref().map_or(Ok(()), UserMapping::check)
    }

    /// Builds a case's setup, unless that is open, and proves that it is what its label says.
    pub fn open(&mut self, case: &Case) -> Result<Opened> {
        let setup = &case.setup;
        let key = build_key(case);
        let engine = setup.engine().ok_or_else(|| {
            Error::failed(format!(
                "{} is another tool, and cannot be run",
                setup.source
            ))
        })?;
        if let Some(mapping) = self.mapping.as_mut().filter(|_| setup.is_in_use()) {
            mapping.switch_to(
                &setup.flags().cloned().unwrap_or_default(),
                setup.run.as_deref(),
            )?;
        }

        let is_new = !self.open.contains_key(&key);
        if is_new {
            let built = self.schemes[&engine].open(&mut self.context, case)?;
            self.open.insert(key.clone(), built);
        }
        let built = &self.open[&key];
        Ok(Opened {
            is_new,
            driver: built.driver.clone(),
            span: built.surface.as_ref().map(|surface| surface.span),
        })
    }

    /// For timing a case that is open.
    pub fn timer<'t>(&'t mut self, case: &'t Case) -> Result<Timer<'t>> {
        let workspace = match &mut self.workspace {
            Some(workspace) => workspace,
            empty => empty.insert(Workspace::new()?),
        };
        Ok(Timer {
            case,
            built: self
                .open
                .get(&build_key(case))
                .ok_or_else(|| Error::failed("the setup is not built"))?,
            backing: case
                .setup
                .target()
                .and_then(|target| self.context.backings.get(&target)),
            events: &mut self.context.events,
            workspace,
        })
    }

    /// Removes every setup. An error in one does not keep the others.
    pub(crate) fn close_builds(&mut self) -> Result<()> {
        let closed: Vec<Result<()>> = self
            .open
            .drain(..)
            .rev()
            .map(|(_, built)| built.close())
            .collect();
        closed.into_iter().collect()
    }

    /// Removes everything, and restores the user's mapping.
    pub fn close(&mut self) -> Result<()> {
        let mut outcomes = vec![self.close_builds()];
        outcomes.extend(self.schemes.values_mut().map(|scheme| scheme.close()));
        outcomes.extend(
            std::mem::take(&mut self.context.backings)
                .into_values()
                .map(|mut backing| backing.close()),
        );
        outcomes.extend(self.mapping.as_mut().map(UserMapping::restore));
        outcomes.into_iter().collect()
    }
}

//! The kernel's implementations of a cipher: finding, pinning and naming them.

use super::{Rig, kernel_api};
use crate::cipher::{Iv, Keyed, Spec};
use crate::error::Result;
use crate::host::crypto::{self, Implementation, Modules};
use crate::host::tool::is_root;
use crate::plan::Engine;
use crate::record::Proof;
use crate::stack::load_module;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Drivers {
    modules: OnceCell<Modules>,
    /// Families whose accelerators have been looked for.
    warmed: HashSet<String>,
    loaded: Vec<String>,
    refusals: HashMap<(Engine, Keyed), Option<String>>,
    /// What was behind each algorithm name when it was first built.
    named: HashMap<(Engine, String), Proof>,
}

/// `spec` as it is spelled to get one driver.
pub fn pinned(spec: &Spec, driver: Option<&str>) -> Spec {
    let Some(driver) = driver else { return spec.clone() };
    // A template answers to a driver's name only if all its parts are drivers' names.
    let hash =
        |hash: &String| crypto::best(&crypto::loaded(), hash).map_or_else(|| hash.clone(), |one| one.driver.clone());
    // Without an IV after it, the end of the driver's name would be taken for one.
    Spec {
        api: Some(driver.into()),
        iv: spec.iv.or(Some(Iv::Null)),
        iv_option: spec.iv_option.as_ref().map(hash),
        ..spec.clone()
    }
}

impl Drivers {
    fn modules(&self) -> &Modules {
        self.modules.get_or_init(Modules::read)
    }

    pub fn note(&self) -> Option<String> {
        let modules = crate::text::list(&self.loaded, "and");
        (!self.loaded.is_empty())
            .then(|| format!("These accelerating modules were not loaded, and were loaded for the run: {modules}."))
    }

    /// A guess from names alone, for a dry run.
    pub fn seems_to_lack(&self, spec: &Spec) -> Option<String> {
        let loaded = crypto::loaded();
        let has = |name: &str| {
            self.modules().offer(name)
                || loaded.iter().any(|one| one.name.split(['(', ',', ')']).any(|part| part == name))
        };
        // Built-in templates show nowhere until they are used, so only the ciphers can be told.
        let missing = !loaded.is_empty() && spec.api.is_none() && !spec.cipher.split(',').all(has);
        missing.then(|| format!("this kernel seems to have no {}", spec.cipher))
    }

    /// Runs `build`, and tells which implementation of `spec` it took.
    pub fn name<T>(&mut self, engine: Engine, specs: &[Spec], build: impl FnOnce() -> Result<T>) -> Result<(T, Proof)> {
        let key = |spec: &Spec| (engine, spec.full_algorithm());
        let is_new = specs.iter().any(|spec| !self.named.contains_key(&key(spec)));
        let before = if is_new { crypto::loaded() } else { Vec::new() };
        let built = build()?;
        let after = if is_new { crypto::loaded() } else { Vec::new() };
        let mut proofs = Vec::new();
        for spec in specs {
            proofs.push(
                self.named
                    .entry(key(spec))
                    .or_insert_with(|| {
                        let driver =
                            crypto::taken(&before, &after, &spec.full_algorithm()).map(|one| one.driver.clone());
                        Proof {
                            modules: driver.as_ref().map(|driver| crypto::modules_of(&after, driver)),
                            driver,
                            ..Proof::default()
                        }
                    })
                    .clone(),
            );
        }
        let drivers: Option<Vec<String>> = proofs.iter().map(|proof| proof.driver.clone()).collect();
        let modules = proofs.into_iter().filter_map(|proof| proof.modules).reduce(|all, more| [all, more].concat());
        Ok((
            built,
            Proof {
                driver: drivers.filter(|all| !all.is_empty()).map(|all| all.join("+")),
                modules,
                ..Proof::default()
            },
        ))
    }
}

impl Rig {
    /// Loads the modules that speed a cipher up. A figure without them would not be the one that a volume gets.
    fn warm(&mut self, spec: &Spec) {
        if !self.drivers.warmed.insert(spec.family()) {
            return;
        }
        // A module for instructions that this CPU lacks refuses to load.
        let idle = self.drivers.modules().idle_accelerators(spec);
        self.drivers.loaded.extend(idle.into_iter().filter(|module| load_module(module)));
    }

    fn refusal(&mut self, engine: Engine, keyed: &Keyed) -> Result<Option<String>> {
        if let Some(known) = self.drivers.refusals.get(&(engine, keyed.clone())) {
            return Ok(known.clone());
        }
        let refusal = if engine == Engine::DmCrypt { self.dm_refusal(keyed)? } else { kernel_api::refusal(keyed) };
        self.drivers.refusals.insert((engine, keyed.clone()), refusal.clone());
        Ok(refusal)
    }

    pub(super) fn kernel_lacks(
        &mut self,
        engine: Engine,
        keyed: &Keyed,
        driver: Option<&str>,
    ) -> Result<Option<String>> {
        self.warm(&keyed.spec);
        // The kernel's own pick comes first even for a pinned case: the first instance of a
        // template would otherwise be the pinned one, and become the whole machine's default.
        let refusal = self.refusal(engine, keyed)?;
        let Some(driver) = driver.filter(|_| refusal.is_none()) else { return Ok(refusal) };
        if self.refusal(engine, &Keyed { spec: pinned(&keyed.spec, Some(driver)), bits: keyed.bits })?.is_some() {
            return Ok(Some(format!("the kernel has no driver {driver} for {keyed}; `cryptmark list` names them")));
        }
        let (loaded, algorithm) = (crypto::loaded(), keyed.spec.algorithm());
        let is_right = |one: &Implementation| one.driver == driver && one.name == algorithm;
        // Inside ESSIV the driver is still registered by itself.
        Ok((!loaded.iter().any(is_right)).then(|| format!("{driver} is not a driver of {algorithm}")))
    }

    pub(super) fn kernel_drivers(&mut self, engine: Engine, keyed: &Keyed) -> Vec<String> {
        let mut names = crypto::drivers(&crypto::loaded(), &keyed.spec);
        // These are guesses at the kernel's naming, and those that it does not answer to are no drivers.
        names.retain(|name| matches!(self.lacks(engine, keyed, Some(name)), Ok(None)));
        names
    }

    /// Warns where plain C ran although a faster module is installed, as happens without root.
    pub(super) fn check_acceleration(&mut self, spec: &Spec, pinned: bool, proof: &Proof) {
        if !pinned && !is_root() && proof.driver.as_deref().is_some_and(crypto::is_generic) {
            let idle = self.drivers.modules().idle_accelerators(spec);
            if !idle.is_empty() {
                self.note(format!(
                    "{} ran as generic C, and {} is not loaded.",
                    spec.cipher,
                    crate::text::list(idle, "or")
                ));
            }
        }
    }
}

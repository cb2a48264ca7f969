//! Linux's implementations of a cipher, for the schemes that use them: finding, pinning and naming them.

use super::built::Driver;
use super::context::Environment;
use crate::stack::load_module;
use cipher::crypto::{self, Implementation, Modules};
use cipher::{Iv, Keyed, Spec, catalog};
use itertools::Itertools;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use system::error::Result;

#[derive(Default)]
pub struct KernelCiphers {
    modules: OnceCell<Modules>,
    /// Families whose accelerators have been looked for.
    warmed: HashSet<String>,
    refusals: HashMap<Keyed, Option<String>>,
    /// What was behind each algorithm name when it was first built.
    named: HashMap<String, Driver>,
}

/// Tries a cipher, and says why the kernel would not take it.
pub type Attempt<'a> = &'a mut dyn FnMut(&Keyed) -> Result<Option<String>>;

/// `spec` as it is spelled to get one driver.
pub fn pinned(spec: &Spec, driver: Option<&str>) -> Spec {
    let Some(driver) = driver else {
        return spec.clone();
    };

    // A template answers to a driver's name only if all its parts are drivers' names.
    let hash = |hash: &String| {
        crypto::best(&crypto::loaded(), hash).map_or_else(|| hash.clone(), |one| one.driver.clone())
    };
    // Without an IV after it, the end of the driver's name would be taken for one.
    Spec {
        api: Some(driver.into()),
        iv: spec.iv.or(Some(Iv::Null)),
        iv_option: spec.iv_option.as_ref().map(hash),
        ..spec.clone()
    }
}

/// The kernel's ciphers that the catalog lacks, each with its largest key.
pub fn others() -> Vec<(String, u32)> {
    let mut others = crypto::loaded();
    others.retain(|one| one.kind == "cipher" && catalog::find(&one.name).is_none());
    let sized = others.into_iter().map(|one| (one.name, one.largest_key));
    sized.sorted().dedup().collect()
}

impl KernelCiphers {
    fn modules(&self) -> &Modules {
        self.modules.get_or_init(Modules::read)
    }

    pub fn idle_accelerators(&self, spec: &Spec) -> Vec<String> {
        self.modules().idle_accelerators(spec)
    }

    /// A guess from names alone, for a dry run.
    pub fn seems_to_lack(&self, spec: &Spec) -> Option<String> {
        let loaded = crypto::loaded();
        let has = |name: &str| {
            self.modules().offer(name)
                || loaded
                    .iter()
                    .any(|one| one.name.split(['(', ',', ')']).any(|part| part == name))
        };

        // Built-in templates show nowhere until they are used, so only the ciphers can be told.
        let missing = !loaded.is_empty() && spec.api.is_none() && !spec.cipher.split(',').all(has);
        missing.then(|| format!("this kernel seems to have no {}", spec.cipher))
    }

    /// Loads the modules that speed a cipher up. A figure without them would not be the one that a volume gets.
    pub fn warm(&mut self, context: &mut Environment, spec: &Spec) {
        if self.warmed.insert(spec.family()) {
            // A module for instructions that this CPU lacks refuses to load.
            let mut modules = self.idle_accelerators(spec);
            modules.retain(|module| load_module(module));
            context.loaded_modules.extend(modules);
        }
    }

    fn refusal(&mut self, keyed: &Keyed, attempt: Attempt) -> Result<Option<String>> {
        if !self.refusals.contains_key(keyed) {
            self.refusals.insert(keyed.clone(), attempt(keyed)?);
        }
        Ok(self.refusals[keyed].clone())
    }

    pub fn lacks(
        &mut self,
        keyed: &Keyed,
        driver: Option<&str>,
        attempt: Attempt,
    ) -> Result<Option<String>> {
        // The kernel's own pick comes first even for a pinned case: the first instance of a
        // template would otherwise be the pinned one, and become the whole machine's default.
        let refusal = self.refusal(keyed, attempt)?;
        let Some(driver) = driver.filter(|_| refusal.is_none()) else {
            return Ok(refusal);
        };
        let spec = pinned(&keyed.spec, Some(driver));
        if self.refusal(&Keyed { spec, ..*keyed }, attempt)?.is_some() {
            return Ok(Some(format!(
                "the kernel has no driver {driver} for {keyed}; `cryptmark list` names them"
            )));
        }

        // Inside ESSIV the driver is still registered by itself.
        let algorithm = keyed.spec.algorithm();
        let is_right = |one: &Implementation| one.driver == driver && one.name == algorithm;
        Ok((!crypto::loaded().iter().any(is_right))
            .then(|| format!("{driver} is not a driver of {algorithm}")))
    }

    /// What to give `taken` once `specs` have been built. Reading the list is slow, so it is done only for new ones.
    pub fn before(&self, specs: &[Spec]) -> Option<Vec<Implementation>> {
        specs
            .iter()
            .any(|spec| !self.named.contains_key(&spec.full_algorithm()))
            .then(crypto::loaded)
    }

    /// The implementations that building `specs` took.
    pub fn taken(&mut self, specs: &[Spec], before: Option<Vec<Implementation>>) -> Driver {
        if let Some(before) = before {
            let after = crypto::loaded();
            for algorithm in specs.iter().map(Spec::full_algorithm) {
                let name = crypto::taken(&before, &after, &algorithm).map(|one| one.driver.clone());
                let modules = name.as_ref().map(|name| crypto::modules_of(&after, name));
                self.named.entry(algorithm).or_insert(Driver {
                    name,
                    modules,
                    lower_bound: false,
                });
            }
        }

        let each = || {
            specs
                .iter()
                .filter_map(|spec| self.named.get(&spec.full_algorithm()))
        };
        let names: Option<Vec<String>> = each().map(|driver| driver.name.clone()).collect();
        Driver {
            name: names.filter(|all| !all.is_empty()).map(|all| all.join("+")),
            modules: each()
                .filter_map(|driver| driver.modules.clone())
                .reduce(|all, more| [all, more].concat()),
            lower_bound: false,
        }
    }
}

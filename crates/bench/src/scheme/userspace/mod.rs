//! dm-crypt's transform in this process. Its figures are estimates.

use super::built::{Built, Driver};
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use super::proof;
use crate::stack::Backend;
use cipher::Keyed;
use cipher::transform::{Library, Transform};
use results::case::{Case, Setup};
use std::collections::HashSet;
use system::error::{Error, Result};

#[derive(Default)]
pub struct Userspace {
    /// Setups that have passed their proof, with the size of a cipher call.
    proved: HashSet<(Setup, usize)>,
}

impl Scheme for Userspace {
    fn unavailable(&self, _: &Environment) -> Option<String> {
        None
    }

    fn lacks(
        &mut self,
        _: &mut Environment,
        keyed: &Keyed,
        driver: Option<&str>,
    ) -> Result<Option<String>> {
        Ok(pick(&Key::new(keyed)?, driver, 512)
            .err()
            .map(|error| error.cause))
    }

    fn driver_names(&self, keyed: &Keyed) -> Vec<String> {
        let Ok(key) = Key::new(keyed) else {
            return Vec::new();
        };
        Transform::libraries(keyed, &key.bytes, 512)
            .into_iter()
            .flatten()
            .map(|one| one.driver)
            .collect()
    }

    fn shares_storage(&self) -> bool {
        true
    }

    fn backend(&self) -> Backend {
        Backend::Files
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        let setup = &case.setup;
        let unit = case.unit() as usize;
        let mut built = Built::default();

        if let Some(key) = Key::for_member(setup, 0)? {
            let pin = setup.pinned_driver().map(String::from);
            let mut cipher = pick(&key, pin.as_deref(), unit)?;

            // The code is the same at every visit, and the second library may be a slow one.
            if !self.proved.contains(&(setup.clone(), unit)) {
                prove(&key, &mut cipher, unit)?;
                self.proved.insert((setup.clone(), unit));
            }
            built.driver = Driver {
                name: Some(cipher.driver),
                modules: None,
                lower_bound: cipher.portable,
            };
            built.cipher = Some(Box::new(move || pick(&key, pin.as_deref(), unit)));
        }

        if !setup.in_memory() {
            let backing = context.backing(Backend::Files, setup.target())?;
            built.surface = Some(backing.bare(setup)?);
        }
        Ok(built)
    }
}

fn pick(key: &Key, pin: Option<&str>, unit: usize) -> Result<Transform> {
    let Some(pin) = pin else {
        return Transform::new(&key.keyed, &key.bytes, unit);
    };

    // A pin may leave out the library's version.
    let is_pinned = |one: &Transform| {
        one.driver
            .strip_prefix(pin)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    let found = Transform::libraries(&key.keyed, &key.bytes, unit)?.find(is_pinned);
    found.ok_or_else(|| {
        Error::refused(format!(
            "the userspace engine has no {pin} for {}",
            key.keyed
        ))
    })
}

fn prove(key: &Key, cipher: &mut Transform, unit: usize) -> Result<()> {
    let is_own = |driver: &str| driver.parse().is_ok_and(Library::is_x86_xts);
    let other = Transform::libraries(&key.keyed, &key.bytes, unit)?
        .find(|other| other.driver != cipher.driver && !is_own(&other.driver));

    proof::of_cipher(&key.keyed, cipher, other, unit)
}

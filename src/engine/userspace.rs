//! The userspace engine: dm-crypt's transform in this process. Its figures are estimates.

use super::{Bench, Rig, proof};
use crate::cipher::Keyed;
use crate::error::{Error, Result};
use crate::plan::{Engine, Setup, Target};
use crate::record::Proof;
use crate::stack::Wanted;
use crate::transform::{Library, Transform};

/// A pin may leave out the library's version.
fn is_pinned(driver: &str, pin: Option<&str>) -> bool {
    pin.is_none_or(|pin| driver == pin || driver.strip_prefix(pin).is_some_and(|rest| rest.starts_with('-')))
}

fn pick(wanted: &Wanted, pin: Option<&str>, unit: usize) -> Result<Transform> {
    let Some(name) = pin else { return Transform::new(&wanted.keyed, &wanted.key, unit) };
    let found = Transform::libraries(&wanted.keyed, &wanted.key, unit)?.find(|one| is_pinned(&one.driver, pin));
    found.ok_or_else(|| Error::refused(format!("the userspace engine has no {name} for {}", wanted.keyed)))
}

pub fn lacks(keyed: &Keyed, pin: Option<&str>) -> Option<String> {
    Wanted::new(keyed.clone(), String::new()).and_then(|wanted| pick(&wanted, pin, 512)).err().map(|error| error.cause)
}

pub fn drivers(keyed: &Keyed) -> Vec<String> {
    let Ok(wanted) = Wanted::new(keyed.clone(), String::new()) else { return Vec::new() };
    Transform::libraries(keyed, &wanted.key, 512).into_iter().flatten().map(|one| one.driver).collect()
}

impl Rig {
    pub(super) fn open_userspace(&mut self, setup: &Setup, mut wanted: Vec<Wanted>, unit: usize) -> Result<Bench> {
        let mut bench = Bench::new(Proof::default());
        if let Some(wanted) = wanted.pop() {
            let pin = setup.driver.clone();
            let mut cipher = pick(&wanted, pin.as_deref(), unit)?;
            bench.proof =
                Proof { driver: Some(cipher.driver.clone()), lower_bound: cipher.portable, ..Proof::default() };
            // The code is the same at every visit, and the second library may be a slow one.
            if self.proved.insert((setup.clone(), unit)) {
                let own = |driver: &str| driver.parse().is_ok_and(Library::is_x86_xts);
                let other = Transform::libraries(&wanted.keyed, &wanted.key, unit)?
                    .find(|other| other.driver != cipher.driver && !own(&other.driver));
                proof::of_cipher(&wanted.keyed, &mut cipher, other, unit).inspect_err(|_| self.proved.clear())?;
            }
            bench.cipher = Some(Box::new(move || pick(&wanted, pin.as_deref(), unit)));
        }
        if let Some(target) = setup.target.filter(|target| *target != Target::Memory) {
            bench.surface = Some(self.site(Engine::Userspace, target)?.bare(setup)?);
        }
        Ok(bench)
    }
}

//! What all schemes share during a run.

use crate::stack::{Access, Backend, Backing, Requirements};
use indexmap::IndexSet;
use results::case::Target;
use results::record::Event;
use std::collections::BTreeMap;
use system::error::{Error, Result};
use system::units::Bytes;

#[derive(Default)]
pub struct Environment {
    pub access: Access,
    /// Nothing may be loaded, made or opened.
    pub dry: bool,
    /// The kernel modules that have been loaded to speed ciphers up.
    pub loaded_modules: Vec<String>,
    pub backings: BTreeMap<Target, Backing>,
    /// What a reader of the figures should know.
    pub events: IndexSet<Event>,
}

impl Environment {
    /// The storage of a target. The small RAM disk on which kernel schemes probe, prove and
    /// measure ciphers alone is made when it is first needed.
    pub fn backing(&mut self, backend: Backend, target: Option<Target>) -> Result<&mut Backing> {
        let target = target.unwrap_or(Target::Memory);

        if target == Target::Memory && !self.backings.contains_key(&target) {
            let needs = Requirements::one(backend, target, Bytes::mib(4));
            let mut backing = Backing::claim(&Access::default(), needs)?;
            backing.prepare()?;
            self.backings.insert(target, backing);
        }
        self.backings
            .get_mut(&target)
            .ok_or_else(|| Error::failed(format!("the {target} storage was not set up")))
    }
}

//! Which of several results each part of one advice rests on.

use crate::analysis::Results;
use crate::case::Setup;
use std::cmp::Reverse;

pub struct Sources<'a> {
    /// For the cipher and its cost.
    pub main: &'a Results<'a>,
    all: &'a [Results<'a>],
}

fn is_search(results: &Results) -> bool {
    results.record.header.settings.strategy.purpose().is_some()
}

/// A volume in use comes first, then a real run before a paste, and a disk before memory.
fn worth(results: &Results) -> impl Ord + use<> {
    let setups = || results.ok().map(|row| row.setup());
    (
        setups().any(Setup::is_in_use),
        setups().next().is_some(),
        !is_search(results),
        setups().any(|setup| setup.engine().is_some()),
        setups().map(Setup::target).max(),
        setups()
            .filter_map(|setup| setup.source.fidelity())
            .map(Reverse)
            .max(),
    )
}

impl<'a> Sources<'a> {
    /// Of results that are worth the same, the last counts.
    pub fn of(all: &'a [Results<'a>]) -> Option<Self> {
        Some(Self {
            main: all.iter().max_by_key(|results| worth(results))?,
            all,
        })
    }

    pub fn one(main: &'a Results<'a>) -> Self {
        Self {
            main,
            all: std::slice::from_ref(main),
        }
    }

    /// A run of key derivation alone, if there is one.
    pub(super) fn for_unlocking(&self) -> &'a Results<'a> {
        let timed = self
            .all
            .iter()
            .filter(|results| results.record.kdfs().next().is_some());
        timed
            .max_by_key(|results| results.rows.is_empty())
            .unwrap_or(self.main)
    }

    /// A search among the settings of the cipher that was chosen, on the same machine and storage.
    pub(super) fn search_of(&self, chosen: &Setup) -> Option<&'a Results<'a>> {
        let main = &self.main.record.header;
        self.all.iter().rfind(|results| {
            let header = &results.record.header;
            let disks = [header, main].map(|header| header.disk.as_ref().map(ToString::to_string));
            is_search(results)
                && header.host.cpu == main.host.cpu
                && (chosen.in_memory() || disks[0] == disks[1])
                && header
                    .cases
                    .first()
                    .is_some_and(|case| case.setup.ciphers() == chosen.ciphers())
        })
    }

    /// The places in the list of those that add nothing to the main one.
    pub fn unused(&self, chosen: Option<&Setup>) -> Vec<usize> {
        let is_of_volume = chosen.is_some_and(Setup::is_in_use);
        let mut used = vec![self.main];
        if !is_of_volume {
            used.push(self.for_unlocking());
            used.extend(chosen.and_then(|chosen| self.search_of(chosen)));
            used.extend(self.for_own_test());
        }

        let is_unused =
            |place: &usize| !used.iter().any(|one| std::ptr::eq(*one, &self.all[*place]));
        (0..self.all.len()).filter(is_unused).collect()
    }

    /// One that holds a user's own plain and encrypted runs.
    pub(super) fn for_own_test(&self) -> Option<&'a Results<'a>> {
        self.all
            .iter()
            .rfind(|results| super::own_test::of(results).is_some())
    }
}

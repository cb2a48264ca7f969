//! Runs the guards, takes hold of the storage, and says what it is.

use super::held::Testbed;
use super::needs::requirements;
use crate::plan::Plan;
use crate::scheme;
use crate::stack::cleanup::{self, Consent};
use crate::stack::{Backing, layers};
use indexmap::IndexSet;
use itertools::Itertools;
use results::case::{Case, Fidelity, Source, Target};
use results::record::{Cache, Event};
use results::settings::Strategy;
use std::time::Duration;
use system::error::Result;
use system::facts::{Disk, Host, Medium};
use system::group::grouped;
use system::host::tool::{is_freebsd, is_root};
use system::text::{command_line, count, list};
use system::units::{Bytes, significant};
use system::{host, ui};

fn programs(Case { setup, .. }: &Case) -> Vec<String> {
    let Some(engine) = setup.engine().filter(|one| one.makes_volumes()) else {
        return Vec::new();
    };
    let own = scheme::of(engine).backend().programs();
    own.iter()
        .map(ToString::to_string)
        .chain(layers::programs(setup))
        .collect()
}

impl Testbed {
    /// Runs every guard, and takes hold of the storage. Nothing is written yet. Returns the cases that may run.
    pub(crate) fn claim_for(&mut self, plan: &Plan, patience: Duration) -> Result<Vec<usize>> {
        // Among rivals, one that this machine lacks is a row of the answer.
        if plan.has_rival_schemes() {
            let lacks = |cases: &Vec<&Case>| {
                Some((cases[0].setup.layout(), layers::lacks(&cases[0].setup)?))
            };
            self.skipped = grouped(&plan.cases, |case| case.setup.layout())
                .iter()
                .filter_map(lacks)
                .collect();
        }
        let is_possible = |case: &Case| {
            scheme::check(case).is_ok() && !self.skipped.contains_key(&case.setup.layout())
        };
        let possible: Vec<usize> = (0..plan.cases.len())
            .filter(|index| is_possible(&plan.cases[*index]))
            .collect();
        let cases = || possible.iter().map(|index| &plan.cases[*index]);

        // A baseline with nothing to set beside it is not worth a disk's wear.
        if cases().all(|case| case.setup.is_baseline()) && possible.len() < plan.cases.len() {
            for case in cases() {
                self.skipped.insert(
                    case.setup.layout(),
                    "there is no cipher to set beside it".into(),
                );
            }
            return Ok(Vec::new());
        }

        layers::check_programs(&cases().flat_map(programs).collect())?;
        if is_root() {
            self.remove_leftovers();
        }
        for needs in requirements(plan, &possible, patience) {
            if needs.target != Target::Memory {
                self.context
                    .backings
                    .insert(needs.target, Backing::claim(&self.context.access, needs)?);
            }
        }
        Ok(possible)
    }

    fn remove_leftovers(&mut self) {
        let access = self.access();
        let devices: &[_] = if access.destroy { &access.device } else { &[] };
        match cleanup::sweep(Consent::Devices(devices)) {
            Ok(removed) if removed.is_empty() => {}
            Ok(removed) => ui::say(format!(
                "Removed {} that a killed run had left.",
                count(removed.len(), "layer")
            )),
            // Where no volume can be made, as in a container, none can have been left.
            Err(error) if self.unavailable(results::engine::native()).is_none() => ui::warn(error),
            Err(_) => {}
        }
    }

    /// Fills the space.
    pub fn prepare(&mut self) -> Result<()> {
        self.context
            .backings
            .range_mut(Target::Ram..)
            .try_for_each(|(_, backing)| backing.prepare())
    }

    /// The storage that the run is about: a disk before RAM.
    fn main_backing(&self) -> Option<&Backing> {
        self.context
            .backings
            .range(Target::Ram..)
            .next_back()
            .map(|(_, backing)| backing)
    }

    /// The storage that is written to, which is not the main one for a volume in use.
    fn written_backing(&self) -> Option<&Backing> {
        self.context
            .backings
            .get(&Target::File)
            .or(self.main_backing())
    }

    pub fn identity(&self) -> &str {
        self.main_backing().map_or("", |backing| &backing.identity)
    }

    /// The space on each member, and how many there are.
    pub fn space(&self) -> (Bytes, u32) {
        self.written_backing()
            .map_or((Bytes(0), 1), |backing| (backing.size, backing.members()))
    }

    pub(crate) fn writes_to_disk(&self) -> bool {
        self.written_backing()
            .is_some_and(|backing| !backing.in_memory() && !backing.disk.read_only)
    }

    pub fn disk(&self) -> Option<Disk> {
        let copy_on_write = self.written_backing()?.disk.copy_on_write;
        Some(Disk {
            copy_on_write,
            ..self.main_backing()?.disk.clone()
        })
    }

    /// The machine, once the run has loaded what it needs.
    pub fn host(&mut self) -> Host {
        let mut sockets =
            results::engine::engines().filter(|engine| engine.fidelity == Fidelity::KernelCipher);
        let lacks_af_alg =
            !is_freebsd() && sockets.all(|engine| self.unavailable(engine).is_some());
        Host {
            lacks_af_alg,
            ..host::describe()
        }
    }

    /// Says what is measured, and the most that is written to it.
    pub(crate) fn say_what_is_measured(&self, plan: &Plan, host: &Host, write_limit: Bytes) {
        let disk = self.disk();
        if let Some(disk) = disk.as_ref().filter(|disk| disk.encrypted) {
            self.warn_of_encrypted_baseline(disk);
        }
        if plan.cases.is_empty() {
            return;
        }

        let engines: IndexSet<Source> = plan.cases.iter().map(|case| case.setup.source).collect();
        let mut reasons = self.passed_over.iter().join("; ");
        if !reasons.is_empty() {
            reasons = format!(" ({reasons})");
        }
        // The next line says whether anything is written.
        let unmarked = disk.clone().map(|disk| Disk {
            read_only: false,
            ..disk
        });
        let place = unmarked.as_ref().map_or("memory".into(), Disk::to_string);
        let emulated = if host.emulated {
            " on an emulated CPU"
        } else {
            ""
        };
        ui::say(format!(
            "Measuring {place}{emulated}, with {}{reasons}.",
            list(engines, "and")
        ));

        let Some(disk) = disk.filter(|disk| disk.filesystem.is_some() || disk.name.is_some())
        else {
            return;
        };
        let (size, members) = self.space();
        let space = Bytes(size.0 * u64::from(members));
        ui::say(
            if self
                .written_backing()
                .is_some_and(|backing| backing.disk.read_only)
            {
                "Nothing is written to it.".into()
            } else if !self.writes_to_disk() {
                format!("It needs {space} of memory, and writes to no disk.")
            } else if disk.read_only {
                format!("Your files are not touched; writes go to scratch files of {space}.")
            } else if plan.settings.strategy == Strategy::Sustained {
                let wear = significant(write_limit.0 as f64 / 600e12 * 100.0, 1);
                format!(
                    "It needs {space} of space, and writes at most {write_limit} in all. That is {wear}% of the 600 TB \
                 that a usual 1 TB SSD is rated for. Ctrl-C stops it."
                )
            } else {
                format!("It first fills {space} of space.")
            },
        );
    }

    fn warn_of_encrypted_baseline(&self, disk: &Disk) {
        let access = self.access();
        let path = access.dir.as_ref().or(access.device.first());
        let path = path.map_or(".".into(), |path| path.display().to_string());
        let remedy = if disk.only_files_encrypted {
            "give --dir a folder on that disk that is not encrypted".into()
        } else if is_freebsd() {
            "measure on a disk or in a folder that is not encrypted".into()
        } else {
            format!("run `sudo cryptmark --volume {}`", command_line(&[path]))
        };
        ui::warn(format!(
            "this storage is already encrypted, so this run cannot tell what encryption costs. For that, {remedy}"
        ));
    }

    /// What a reader of the figures should know.
    pub fn events(&self, strategy: Strategy) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some(backing) = self.main_backing() {
            let disk = &backing.disk;
            if !backing.direct {
                let cache = backing.route.cache.unwrap_or(Cache::Other);
                events.push(Event::Cached(cache));
            }
            match backing.in_use {
                Some(_) if disk.cached => events.push(Event::BlankBlocks),
                None if disk.read_only => events.push(Event::MaybeUnwritten),
                None if disk.medium == Some(Medium::Disk) && strategy != Strategy::Sustained => {
                    events.push(Event::ShortWrites)
                }
                _ => {}
            }
        }

        events.extend(self.context.events.iter().cloned());
        let modules = self.context.loaded_modules.clone();
        if !modules.is_empty() {
            events.push(Event::LoadedModules(modules));
        }
        events
    }
}

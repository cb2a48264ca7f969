//! Joins the command line and a plan file into one plan.

use super::sweep::{Sweep, limit};
use super::*;
use crate::cipher::Keyed;
use crate::error::{Error, Result};
use crate::units::{Bytes, Time};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// Which engine is wanted. One named on the command line is a demand; one named in a plan gives way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wish {
    Auto,
    Prefer(Engine),
    Demand(Engine),
}

/// The storage that the command line names.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub devices: u32,
    pub read_only: bool,
    /// Of an existing array.
    pub geometry: Option<Geometry>,
}

/// What a plan needs to know of the machine.
pub trait Machine {
    fn cores(&self) -> u32;
    fn storage(&self) -> Storage;
    fn engine(&mut self, place: Place, wish: Wish) -> Result<Engine>;
    fn offers(&mut self, engine: Engine, keyed: &Keyed) -> bool;
    /// Ciphers that the engine has and the catalog lacks, each with its largest key.
    fn other_ciphers(&mut self, engine: Engine) -> Vec<(String, u32)>;
    fn drivers(&mut self, engine: Engine, keyed: &Keyed) -> Vec<String>;
}

/// How the cases are run. What is `None` is chosen to fit, and then recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub preset: Option<String>,
    pub rounds: Option<u32>,
    pub time: Option<Time>,
    pub budget: Option<Time>,
    pub size: Option<Bytes>,
    pub view: Option<View>,
    pub kdf: bool,
    /// The user chose the time, so a writing sample may write more to last that long.
    pub long_writes: bool,
    /// No cipher was named: the run is the quick main job, and may adapt to a slow disk.
    pub short_list: bool,
    #[serde(skip)]
    pub usual_depth: bool,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub settings: Settings,
    pub cases: Vec<Case>,
}

impl Plan {
    /// `options` come from the command line, and win over `file`.
    pub fn expand(options: &Request, file: &Request, machine: &mut dyn Machine) -> Result<Self> {
        let top = options.over(file);
        let only_kdf = top.kdf && top.cipher.is_empty() && top.sweep.is_empty();
        let sweeps = if top.sweep.is_empty() && !only_kdf { &[Request::default()][..] } else { &top.sweep };
        let (mut cases, mut seen) = (Vec::new(), HashSet::new());
        for sweep in sweeps {
            let mut merged = options.over(&sweep.over(file));
            // A sweep that names its own target is a fixed point of comparison, as `cipher_null` on RAM is.
            if sweep.target.is_some() {
                merged = Request { target: sweep.target, ..sweep.over(&top) };
            }
            let wish = match (options.engine.and_then(EngineChoice::engine), top.engine.and_then(EngineChoice::engine))
            {
                (Some(Engine::DmCrypt | Engine::Geli), _) if sweep.target == Some(Place::Cipher) => Wish::Auto,
                (Some(engine), _) => Wish::Demand(engine),
                (None, engine) => engine.map_or(Wish::Auto, Wish::Prefer),
            };
            let all = Sweep::new(&merged, wish, machine)?.cases(machine)?;
            cases.extend(all.into_iter().filter(|case| seen.insert(case.clone())));
            limit(cases.len())?;
        }
        check_all_apply(options, &cases)?;
        let settings = Settings {
            preset: None,
            rounds: top.rounds.map(|rounds| rounds.0),
            time: top.time,
            budget: top.budget,
            size: top.size.map(|size| size.0),
            view: top.view,
            kdf: top.kdf,
            long_writes: options.time.is_some(),
            usual_depth: top.iodepth.is_empty(),
            short_list: top.cipher.is_empty() && top.member_ciphers.is_none() && top.sweep.is_empty(),
        };
        Ok(Self { settings, cases })
    }
}

/// An option that changes no case would leave the user believing that it had been measured.
fn check_all_apply(options: &Request, cases: &[Case]) -> Result<()> {
    type Applies = fn(&Case) -> bool;
    let on_storage: Applies = |case| !case.setup.in_memory();
    let storage = "storage, which this run does not measure; add --dir or --ram";
    let checks: [(bool, &str, Applies, &str); 12] = [
        (!options.chunk.is_empty(), "--chunk", |case| case.setup.chunk.is_some(), "a striped RAID layer in --stack"),
        (
            !options.stripe_cache.is_empty(),
            "--stripe-cache",
            |case| case.setup.stripe_cache.is_some(),
            "raid5 or raid6 in --stack",
        ),
        (!options.checksum.is_empty(), "--checksum", |case| case.setup.checksum.is_some(), "zfs-mirror in --stack"),
        (
            options.members.is_some_and(|n| n.0 > 1),
            "--members",
            |case| case.setup.members > Some(1),
            "RAID or zfs-mirror in --stack",
        ),
        (options.each_member, "--each-member", |case| case.setup.member.is_some(), "RAID or zfs-mirror in --stack"),
        (
            !options.read_percent.is_empty(),
            "--read-percent",
            |case| case.workload.read_percent.is_some(),
            "--rw rw or randrw",
        ),
        (!options.rw.is_empty(), "--rw", on_storage, storage),
        (!options.iodepth.is_empty(), "--iodepth", on_storage, storage),
        (!options.stack.is_empty(), "--stack", on_storage, storage),
        (!options.offset.is_empty(), "--offset", on_storage, storage),
        (!options.integrity.is_empty(), "--integrity", on_storage, storage),
        (options.buffered || options.background, "--buffered or --background", on_storage, storage),
    ];
    match checks.iter().find(|(given, _, applies, _)| *given && !cases.iter().any(applies)) {
        Some((_, option, _, needs)) => Err(Error::usage(format!("{option} needs {needs}"))),
        None => Ok(()),
    }
}

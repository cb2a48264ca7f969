//! The cases for a volume that is in use: reads of it, under it and beside it, and writes above it.

use super::expand::Plan;
use super::machine::{Devices, Machine};
use super::matrix::limit;
use super::preset::Preset;
use super::request::Request;
use super::{encryptions, workloads};
use cipher::{Flag, Flags, Keyed, Pick};
use indexmap::IndexSet;
use results::case::{Case, Ciphers, Crypt, Io, Rw, Setup, Stack, Storage, Target, Workload};
use results::settings::{COMMIT, Purpose, STALL, Settings, Strategy};
use system::error::{Error, Result};
use system::units::Bytes;

/// Whether a request says only how long to measure and what to show.
pub fn is_bare(request: &Request) -> bool {
    let bare = Request {
        rounds: request.rounds,
        time: request.time,
        budget: request.budget,
        precision: request.precision,
        size: request.size,
        view: request.view,
        ..Request::default()
    };
    *request == bare
}

fn toggled(flags: &Flags, each: &[Flag]) -> Flags {
    Flags(&flags.0 ^ &each.iter().copied().collect())
}

/// `current` as a mapping of ours, with a change.
fn variant(current: &Setup, change: impl FnOnce(&mut Crypt)) -> Setup {
    current.with_crypt(|crypt| {
        crypt.in_use = false;
        change(crypt);
    })
}

/// What a user could change to in place.
fn usual_rivals(current: &Setup) -> Vec<Setup> {
    let sound = [cipher::DEFAULT, cipher::ADIANTUM]
        .into_iter()
        .filter_map(|(spec, bits)| Keyed::parse(spec, bits).ok());

    let mut all = vec![variant(current, |crypt| {
        crypt.flags = toggled(&crypt.flags, &[Flag::NoReadWorkqueue]);
    })];
    for keyed in current.ciphers().into_iter().chain(sound) {
        all.extend([current.sector_size(), Some(4096)].map(|size| {
            variant(current, |crypt| {
                (crypt.ciphers, crypt.sector_size) = (Ciphers::One(keyed.clone()), size);
            })
        }));
    }
    all
}

/// What the options leave open stays as it is on the volume.
fn asked_rivals(
    request: &Request,
    current: &Setup,
    machine: &mut dyn Machine,
) -> Result<Vec<Setup>> {
    let mut request = request.clone();
    if request.cipher.is_empty() {
        let own_size = request.key_size.is_empty();
        let pick = |keyed: Keyed| Pick::One(keyed.spec, own_size.then_some(keyed.bits));
        request.cipher = current.ciphers().into_iter().map(pick).collect();
    }

    let rival = |asked: Crypt| {
        variant(current, |crypt| {
            (crypt.ciphers, crypt.driver) = (asked.ciphers, asked.driver);
            crypt.sector_size = asked.sector_size.or(crypt.sector_size);
            if !request.flags.is_empty() {
                crypt.flags = asked.flags;
            }
        })
    };
    let asked = encryptions::all(&request, results::engine::native(), false, machine)?;
    Ok(asked.into_iter().map(rival).collect())
}

/// The control, then each rival that differs from it. The control is a fresh mapping with the settings
/// in use: the user's own may have a slower driver, and that must not be credited to a rival.
fn with_control(current: &Setup, rivals: impl IntoIterator<Item = Setup>) -> Vec<Setup> {
    let all: IndexSet<Setup> = [variant(current, |_| ())]
        .into_iter()
        .chain(rivals)
        .collect();
    all.into_iter().collect()
}

/// The candidates of a search. Reads cannot judge the flags for writing, so those stay as they are.
pub fn candidates(current: &Setup, sector_sizes: &[u32], asked: &[Flags]) -> Vec<Setup> {
    use Flag::*;

    let own = current.flags().cloned().unwrap_or_default();
    let changes: [&[Flag]; 4] = [
        &[NoReadWorkqueue],
        &[SameCpuCrypt],
        &[HighPriority],
        &[NoReadWorkqueue, HighPriority],
    ];
    let mut sets = match asked {
        [] => changes.map(|each| toggled(&own, each)).to_vec(),
        asked => asked.to_vec(),
    };
    sets.push(own);

    let sizes = current
        .sector_size()
        .into_iter()
        .chain(sector_sizes.iter().copied());
    let rivals = sizes.flat_map(|size| {
        sets.iter().map(move |flags| {
            variant(current, |crypt| {
                (crypt.sector_size, crypt.flags) = (Some(size), flags.clone());
            })
        })
    });
    [with_control(current, rivals), vec![current.clone()]].concat()
}

fn check(request: &Request) -> Result<()> {
    let builds = [
        (!request.stack.is_empty(), "--stack"),
        (!request.offset.is_empty(), "--offset"),
        (
            !request.integrity.is_empty() || request.integrity_no_journal,
            "--integrity",
        ),
        (!request.chunk.is_empty(), "--chunk"),
        (!request.stripe_cache.is_empty(), "--stripe-cache"),
        (!request.checksum.is_empty(), "--checksum"),
        (request.members.is_some(), "--members"),
        (request.member_ciphers.is_some(), "--member-ciphers"),
        (request.each_member, "--each-member"),
        (request.rw.contains(&Rw::Files), "--rw files"),
    ];

    match builds.iter().find(|(is_given, _)| *is_given) {
        Some((_, option)) => Err(Error::usage(format!(
            "{option} builds a volume, and --volume only reads the one that is there"
        ))
        .help("leave out one of them")),
        None => Ok(()),
    }
}

/// The same settings on other storage.
fn moved(setup: &Setup, storage: Storage) -> Setup {
    Setup {
        storage,
        ..setup.clone()
    }
}

/// The user's mapping as a scratch file on its filesystem reaches it.
fn through_file(current: &Setup) -> Setup {
    moved(current, Storage::Stack(Stack::plain(Target::File)))
}

fn cases_of(setups: &[Setup], workloads: &[Workload]) -> Vec<Case> {
    let each = |setup: &Setup| {
        Vec::from_iter(workloads.iter().map(|workload| Case {
            setup: setup.clone(),
            workload: *workload,
        }))
    };
    setups.iter().flat_map(each).collect()
}

/// Whether a preset has a form for the volume in use.
pub fn takes_preset(preset: Preset) -> bool {
    results::settings::VOLUME_PRESETS.contains(&preset.word())
}

fn workloads(request: &Request, preset: Option<Preset>, cores: u32) -> Result<Vec<Workload>> {
    let small_read = Io::new(Rw::RandRead, Bytes::kib(4), 1);
    let asked = workloads::on_storage(request, cores, Devices::default())?;
    let asked = asked.into_iter().map(Workload::from);

    Ok(match preset {
        Some(Preset::Database) => [small_read, COMMIT].map(Workload::Io).into(),
        Some(_) => [small_read, STALL].map(Workload::Io).into(),
        None if request.rw.is_empty() => asked.chain([COMMIT, STALL].map(Workload::Io)).collect(),
        None => asked.collect(),
    })
}

/// Writes have no baseline, so what dm-crypt adds to them is estimated from the same settings over RAM.
fn estimates(current: &Setup, writes: &[Workload]) -> Vec<Case> {
    let fresh = variant(current, |_| ());
    let (flushed, others): (Vec<Workload>, Vec<Workload>) =
        writes.iter().partition(|work| work.parameters().fdatasync);

    let on_ram = moved(&fresh, Storage::Stack(Stack::plain(Target::Ram)));
    let mut cases = cases_of(&[on_ram.baseline(), on_ram], &flushed);
    if others.iter().any(|work| !work.parameters().background) {
        let workload = Workload::Cipher {
            block: Bytes::mib(1),
            threads: 1,
        };
        cases.push(Case {
            setup: moved(&fresh, Storage::Memory),
            workload,
        });
    }
    cases
}

/// `current` is the user's mapping. Work that writes needs a scratch file, and is left out without one.
pub fn plan(
    request: &Request,
    preset: Option<Preset>,
    current: &Setup,
    has_scratch: bool,
    machine: &mut dyn Machine,
) -> Result<Plan> {
    check(request)?;
    let is_asked = !(request.cipher.is_empty()
        && request.key_size.is_empty()
        && request.sector_size.is_empty()
        && request.flags.is_empty()
        && request.drivers().is_empty());
    let rivals = if is_asked {
        with_control(current, asked_rivals(request, current, machine)?)
    } else if preset.is_none() {
        with_control(current, usual_rivals(current))
    } else {
        Vec::new()
    };

    let work: IndexSet<Workload> = workloads(request, preset, machine.cores())?
        .into_iter()
        .collect();
    let (writes, reads): (Vec<Workload>, Vec<Workload>) =
        work.into_iter().partition(Workload::writes);
    if reads.is_empty() {
        return Err(Error::usage("--volume needs a workload that only reads")
            .help("add read or randread to --rw, and leave out --background"));
    }

    let setups = [vec![current.baseline(), current.clone()], rivals].concat();
    limit(setups.len().saturating_mul(reads.len()))?;
    let mut cases = cases_of(&setups, &reads);
    if has_scratch {
        cases.extend(cases_of(&[through_file(current)], &writes));
    }
    cases.extend(estimates(current, &writes));

    let settings = Settings {
        short_list: !is_asked,
        preset: preset.map(|preset| preset.to_string()),
        ..super::settings::of(request, request, &cases)
    };
    Ok(Plan { settings, cases })
}

/// The flags to try on the user's own mapping: skipping the work queue for writes, or both queues.
pub fn live_flags(current: &Setup) -> Vec<Flags> {
    let own = current.flags().cloned().unwrap_or_default();
    let write = Flag::NoWriteWorkqueue;
    vec![
        toggled(&own, &[write]),
        toggled(&own, &[write, Flag::NoReadWorkqueue]),
    ]
}

/// The plan that switches the user's own mapping among `setups`, of which the first is as it is now.
pub fn live_plan(setups: &[Setup], purpose: Purpose, base: Settings) -> Plan {
    let case = |setup: &Setup, io: Io| Case {
        setup: if io.writes() {
            through_file(setup)
        } else {
            setup.clone()
        },
        workload: Workload::Io(io),
    };
    let mut cases = Vec::new();
    for setup in setups {
        cases.extend(
            purpose
                .workloads(false)
                .into_iter()
                .map(|io| case(setup, io)),
        );
    }
    Plan {
        cases,
        settings: Settings {
            strategy: Strategy::Live(purpose),
            ..base
        },
    }
}

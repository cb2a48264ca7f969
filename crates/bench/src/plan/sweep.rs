//! Multiplies one request's ciphers, stacks and workloads into cases.

use super::machine::{Devices, EngineChoice, Machine};
use super::matrix::limit;
use super::request::Request;
use super::values::Place;
use super::{encryptions, stacks, workloads};
use results::case::{
    Case, Encryption, Engine, Layout, Parameters, Rw, Setup, Source, Storage, Target,
};
use system::error::{Error, Result};
use system::host::tool::is_freebsd;
use system::units::Bytes;

/// `sector` is the largest sector size to use where none is asked for.
pub fn cases(
    request: &Request,
    choice: EngineChoice,
    sector: u64,
    machine: &mut dyn Machine,
) -> Result<Vec<Case>> {
    let place = request.target.unwrap_or(Place::Disk);
    let devices = if place == Place::Disk {
        machine.devices()
    } else {
        Devices::default()
    };
    let target = match place {
        Place::Memory | Place::Cipher => Target::Memory,
        Place::Ram => Target::Ram,
        Place::Disk if devices.count > 0 => Target::Device,
        Place::Disk => Target::File,
    };
    let engine = machine.engine(place, choice)?;
    let in_memory = target == Target::Memory;

    let workloads = if in_memory {
        workloads::in_memory(request, machine.cores())?
    } else {
        workloads::on_storage(request, machine.cores(), devices)?
    };
    if workloads.iter().any(|work| work.rw == Some(Rw::Files))
        && (request.stack.is_empty()
            || request.each_member
            || !request.stack.iter().all(Layout::holds_files))
    {
        let error = Error::usage(
            "--rw files needs a filesystem or pool in every stack, and no --each-member",
        );
        return Err(error.help(format!(
            "add --stack crypt+{} or the like",
            if is_freebsd() { "zfs" } else { "ext4" }
        )));
    }
    let encryptions: Vec<Encryption> = encryptions::all(request, engine, in_memory, machine)?
        .into_iter()
        .map(Into::into)
        .collect();
    let storages = if in_memory {
        vec![Storage::Memory]
    } else {
        stacks::all(request, engine, target, devices)?
            .into_iter()
            .map(Storage::Stack)
            .collect()
    };

    let mut setups = Vec::new();
    for storage in storages {
        let baseline = Setup::new(Source::Engine(engine), Encryption::None, storage);
        if let Some(of) = baseline
            .members()
            .filter(|_| request.each_member && baseline.layout().joins())
        {
            setups.extend((1..=of).map(|number| Setup {
                storage: Storage::Member { target, number, of },
                ..baseline.clone()
            }));
        }

        setups.extend((!in_memory).then(|| baseline.clone()));
        for encryption in &encryptions {
            let mut setup = Setup {
                encryption: encryption.clone(),
                ..baseline.clone()
            };
            // Drivers go by the chosen engine's names.
            if choice != EngineChoice::Required(engine)
                && request.drivers().is_empty()
                && let [keyed] = &setup.ciphers()[..]
                && let Some(better) = machine.better_engine(place, engine, keyed)
            {
                setup.source = Source::Engine(better);
            }
            setups.push(setup);
        }
        limit(setups.len().saturating_mul(workloads.len()))?;
    }
    Ok(setups
        .iter()
        .flat_map(|setup| {
            workloads
                .iter()
                .map(|work| case(request, setup, *work, sector))
        })
        .collect())
}

/// Fills in the sector size and block size from each other.
fn case(request: &Request, setup: &Setup, mut work: Parameters, largest: u64) -> Case {
    let bare_cipher = setup.in_memory() && !setup.source.makes_volumes();

    let sector_size = setup.sector_size().or_else(|| match work.block_size {
        // Such a scheme has blocks or records of its own.
        _ if setup.engine().is_some_and(Engine::authenticates) => None,
        _ if setup.layout().encrypts_files() => Some(4096),
        // The page cache gathers any block into whole sectors.
        _ if setup.layout().holds_files()
            && (work.fdatasync && work.buffered || work.rw == Some(Rw::Files)) =>
        {
            Some(largest as u32)
        }
        // As in other cipher benchmarks, a block is then one call of the cipher.
        Some(block) if bare_cipher && block <= Bytes::kib(64) => [512, 1024, 2048, 4096]
            .into_iter()
            .find(|size| u64::from(*size) == block.0),
        // The largest sector that divides the block and every offset, so that offsets compare alike.
        block => {
            let offsets = request
                .offset
                .iter()
                .filter_map(|offset| offset.resolve(None));
            Some(
                1 << offsets
                    .chain(block)
                    .fold(largest, |all, size| all | size.0)
                    .trailing_zeros()
                    .max(9),
            )
        }
    });

    work.block_size.get_or_insert(if bare_cipher {
        Bytes(sector_size.unwrap_or(4096).into())
    } else {
        Bytes::mib(1)
    });
    Case {
        setup: setup.with_crypt(|crypt| crypt.sector_size = sector_size),
        workload: work.into(),
    }
}

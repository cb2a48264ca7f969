//! Works out each row's caveats from what a result says of its machine and storage.

use super::row::Row;
use crate::case::{Caveat, Caveats, Direction, Fidelity, PoolLayout, Target};
use crate::policy::{BUSY_DISK, STARVED};
use crate::record::{Event, Header, Record, Sample};
use system::facts::{Disk, Medium};

/// `throttled` is said of the whole run. Those that `row` came with are kept.
pub fn of(row: &Row, header: &Header, throttled: bool) -> Caveats {
    let setup = row.setup();
    let target = row.setup().target();
    let on_disk = target.is_some_and(Target::is_disk);
    let disk = |test: fn(&Disk) -> bool| on_disk && header.disk.as_ref().is_some_and(test);

    // Imports have no identity, and nothing is known of what another tool ran on.
    let maps_here = header.identity.is_some()
        && setup.engine().is_some_and(|one| one.has_dm_options)
        && !setup.is_in_use();
    let attaches_loop = match target {
        Some(Target::Ram | Target::File) => true,
        Some(Target::Device) => disk(|disk| disk.read_only),
        _ => false,
    };

    let applies = |caveat: &Caveat| match caveat {
        Caveat::EncryptedBaseline => disk(|disk| disk.encrypted),
        Caveat::LoopDevice => (maps_here && attaches_loop) || disk(Disk::is_loop),
        Caveat::Cached => {
            row.unconfirmed || (disk(|disk| disk.cached) && row.direction == Direction::Read)
        }
        Caveat::CopyOnWrite => target == Some(Target::File) && disk(|disk| disk.copy_on_write),
        Caveat::Emulated => header.host.emulated,
        Caveat::Throttled => throttled,
        Caveat::SmallPool => {
            let is_small = header
                .settings
                .size
                .is_some_and(|size| size < PoolLayout::LEAST_ROOMY_MEMBER);
            setup.layout().pool().is_some() && row.direction == Direction::Write && is_small
        }
    };

    let found = enumset::EnumSet::<Caveat>::all().iter().filter(applies);
    found.chain(row.caveats.iter()).collect()
}

pub fn was_disk_busy(record: &Record) -> bool {
    let is_on_volume =
        |one: &&Sample| record.header.cases[one.case].setup.target() == Some(Target::Volume);
    let samples = record.samples().filter(is_on_volume);
    let disturbed: Vec<bool> = samples.map(|one| one.disturbed).collect();
    disturbed.iter().filter(|is| **is).count() as f64 > BUSY_DISK * disturbed.len() as f64
}

/// The load average alone does not show other work: it also counts our own, and that of a minute ago.
pub fn was_machine_busy(record: &Record) -> bool {
    let disk = record.header.disk.as_ref();
    let is_on_ram = disk.is_none_or(|disk| disk.medium == Some(Medium::Ram));
    let mut used = 0.0;
    let mut elapsed = 0.0;
    for sample in record.samples() {
        let source = record.header.cases[sample.case].setup.source;
        if is_on_ram && source.fidelity() == Some(Fidelity::Estimate) {
            used += sample.cpu_seconds.unwrap_or(sample.seconds);
            elapsed += sample.seconds;
        }
    }
    used < STARVED * elapsed || record.events().any(|event| *event == Event::BusyMachine)
}

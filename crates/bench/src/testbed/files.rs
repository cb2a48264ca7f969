//! One sample of many small files: created and synced, then listed and read back cold.

use super::timed::{Timed, metered};
use crate::load::tree::{self, Pass};
use crate::load::{Outcome, Tally};
use crate::plan::wear;
use crate::stack::{Backing, Folder};
use results::case::Case;
use std::time::Duration;
use system::error::{Error, Result};
use system::host::block::Moved;
use system::host::usage::Meter;

fn timed(backing: &Backing, way: usize, work: impl FnOnce() -> Result<Pass>) -> Result<Timed> {
    let before = backing.moved();
    let (Pass { tally, seconds }, cores) = metered(Meter::Machine, work)?;
    let moved = Moved::between(before, backing.moved());

    let mut tallies = [Tally::new()?, Tally::new()?];
    tallies[way] = tally;
    Ok(Timed {
        outcome: Outcome {
            seconds,
            background: 0,
            flush: Default::default(),
            tallies,
        },
        cpu_seconds: cores.map(|cores| cores * seconds),
        counted: moved.map(|moved| [moved.read, moved.written]),
        others: 0,
    })
}

/// The writing, then the reading.
pub fn take(backing: &Backing, folder: &Folder, case: &Case, time: Duration) -> Result<[Timed; 2]> {
    // Each file takes whole blocks, and one more for its inode at the most.
    let size = case.workload.block();
    let count = wear::files_in_sample(time, case)
        .min(folder.room_for_files().0 / (size.0.next_multiple_of(4096) + 4096));
    let name = format!("tree-{}", fastrand::u32(..));

    let written = timed(backing, 1, || {
        tree::create(&folder.handle()?, &name, count.max(1), size, || {
            folder.flush_below()
        })
    })?;
    folder.cool()?;
    backing.drop_caches();
    let read = timed(backing, 0, || tree::read_back(&folder.handle()?, &name))?;

    if read.bytes() != written.bytes() {
        return Err(Error::failed(
            "the files that were read back are not those that were written",
        ));
    }
    Ok([written, read])
}

//! What happened in a run that a reader of its figures should know. `report` puts it into words.

use serde::{Deserialize, Serialize};
use system::units::Bytes;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumTryAs)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The run was allowed to stop at this many moments.
    Looks(u32),
    /// I/O could not avoid a cache.
    Cached(Cache),
    /// The volume in use holds too little data, so blank blocks were read.
    BlankBlocks,
    /// A device was only read, and may never have been written.
    MaybeUnwritten,
    /// The writes were too short to fill an SSD's fast buffer.
    ShortWrites,
    /// Blocks were split, to bound the memory for buffers.
    InPieces {
        block: Bytes,
        threads: u32,
        piece: Bytes,
    },
    /// Threads stood in for io_uring or Linux AIO.
    NoAsyncIo,
    /// Modules that speed up a cipher were loaded for the run.
    LoadedModules(Vec<String>),
    /// A cipher ran as generic C, and only root could have loaded one of these.
    IdleModules(Vec<String>),
    /// Samples were left out to keep to the stated limit on writes.
    WriteLimit,
    /// Some key derivation functions did not fit in the budget.
    KdfsLeftOut,
    /// Other programs kept the CPUs busy, just before the run or just after it.
    BusyMachine,
}

/// Why I/O to a scratch file goes through a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    /// ZFS's cache, which cannot be emptied for one file.
    Arc,
    Fscrypt,
    DataJournal,
    /// FreeBSD's page cache, which cannot be emptied for one file either.
    #[serde(alias = "memory_disk")]
    FreeBsd,
    Other,
}

//! The work that is put through a setup.

use super::values::{Direction, Rw};
use system::units::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workload {
    /// Encrypting and decrypting, with no storage.
    Cipher {
        block: Bytes,
        threads: u32,
    },
    Io(Io),
    /// As much as another tool said of its work.
    Reported(Parameters),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Io {
    pub rw: Rw,
    /// Of a mix.
    pub read_percent: Option<u32>,
    pub block: Bytes,
    pub threads: u32,
    pub iodepth: u32,
    pub buffered: bool,
    /// A large write runs beside the measured work.
    pub background: bool,
    /// Each write is flushed before the next.
    pub fdatasync: bool,
}

/// Any workload as columns show it: each parameter, where it applies and is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parameters {
    pub rw: Option<Rw>,
    pub read_percent: Option<u32>,
    pub block_size: Option<Bytes>,
    pub threads: Option<u32>,
    pub iodepth: Option<u32>,
    pub buffered: bool,
    pub background: bool,
    pub fdatasync: bool,
}

impl Io {
    /// Direct I/O from one thread.
    pub const fn new(rw: Rw, block: Bytes, iodepth: u32) -> Self {
        Self {
            rw,
            read_percent: None,
            block,
            threads: 1,
            iodepth,
            buffered: false,
            background: false,
            fdatasync: false,
        }
    }

    /// How many requests in a hundred are reads.
    pub fn reads(&self) -> u32 {
        Workload::Io(*self).parameters().reads()
    }

    pub fn writes(&self) -> bool {
        Workload::Io(*self).writes()
    }
}

impl Parameters {
    /// One thread's calls of a cipher.
    pub fn in_memory(block: Bytes) -> Self {
        Workload::Cipher { block, threads: 1 }.parameters()
    }

    /// One thread's direct I/O, a request at a time.
    pub fn one_at_a_time(rw: Rw, block: Bytes) -> Self {
        Workload::Io(Io::new(rw, block, 1)).parameters()
    }

    /// How many requests in a hundred are reads.
    pub fn reads(&self) -> u32 {
        match self.rw {
            Some(Rw::Read | Rw::RandRead) => 100,
            Some(Rw::Write | Rw::RandWrite) => 0,
            Some(Rw::Mixed | Rw::RandMixed | Rw::Files) | None => self.read_percent.unwrap_or(50),
        }
    }

    pub fn is_random(&self) -> bool {
        self.rw.is_some_and(Rw::is_random)
    }
}

impl From<Parameters> for Workload {
    fn from(all: Parameters) -> Self {
        let Parameters {
            read_percent,
            buffered,
            background,
            fdatasync,
            ..
        } = all;

        let typed = match (all.rw, all.block_size, all.threads, all.iodepth) {
            (Some(rw), Some(block), Some(threads), Some(iodepth)) => Self::Io(Io {
                rw,
                read_percent,
                block,
                threads,
                iodepth,
                buffered,
                background,
                fdatasync,
            }),
            (None, Some(block), Some(threads), None) => Self::Cipher { block, threads },
            _ => Self::Reported(all),
        };
        if typed.parameters() == all {
            typed
        } else {
            Self::Reported(all)
        }
    }
}

impl Workload {
    pub fn parameters(&self) -> Parameters {
        match *self {
            Self::Cipher { block, threads } => Parameters {
                block_size: Some(block),
                threads: Some(threads),
                ..Parameters::default()
            },
            Self::Io(io) => Parameters {
                rw: Some(io.rw),
                read_percent: io.read_percent,
                block_size: Some(io.block),
                threads: Some(io.threads),
                iodepth: Some(io.iodepth),
                buffered: io.buffered,
                background: io.background,
                fdatasync: io.fdatasync,
            },
            Self::Reported(parameters) => parameters,
        }
    }

    pub fn io(&self) -> Option<Io> {
        if let Self::Io(io) = self {
            Some(*io)
        } else {
            None
        }
    }

    pub fn block(&self) -> Bytes {
        self.parameters().block_size.unwrap_or(Bytes::kib(4))
    }

    pub fn threads(&self) -> u32 {
        self.parameters().threads.unwrap_or(1)
    }

    pub fn in_flight(&self) -> u64 {
        u64::from(self.threads()) * u64::from(self.parameters().iodepth.unwrap_or(1))
    }

    pub fn is_files(&self) -> bool {
        self.parameters().rw == Some(Rw::Files)
    }

    pub fn is_buffered(&self) -> bool {
        self.parameters().buffered
    }

    pub fn writes(&self) -> bool {
        let all = self.parameters();
        all.rw.is_some() && (all.reads() < 100 || all.background)
    }

    pub fn directions(&self) -> &'static [Direction] {
        let all = self.parameters();
        match (all.rw, all.reads()) {
            (None, _) => &[Direction::Encrypt, Direction::Decrypt],
            (_, 100) => &[Direction::Read],
            (_, 0) => &[Direction::Write],
            _ => &[Direction::Read, Direction::Write],
        }
    }
}

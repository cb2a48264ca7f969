//! Sizes key derivation for the machine that will unlock the volume.

use super::options::AdviceOptions;
use crate::engine::Unlock;
use crate::record::Record;
use cipher::kdf::Kdf;
use system::cryptsetup::Feature;
use system::units::{Bytes, MIB, Time};

/// cryptsetup's most memory, and its fewest passes.
const MOST_MEMORY: Bytes = Bytes::mib(1024);
const LEAST_PASSES: u64 = 4;

#[derive(Clone, Debug)]
pub enum Unlocking {
    /// cryptsetup's own calibration will do.
    Usual,
    OnlyPbkdf2 {
        time: Time,
    },
    Limited {
        memory: Bytes,
        time: Time,
    },
    Scaled {
        memory: Bytes,
        passes: u64,
        time: Time,
        from: Kdf,
    },
}

/// The KiB that a timed Argon2 would pass over in `time`.
fn work_in(kdf: &Kdf, time: Time) -> Option<u64> {
    let took = kdf.milliseconds.unwrap_or(2000).max(1);
    let work = kdf.iterations? as f64 * kdf.memory_kib? as f64;
    Some((work * time.0.as_millis() as f64 / took as f64) as u64)
}

fn whole_mib(kib: u64) -> Bytes {
    let memory = Bytes::kib(kib.min(MOST_MEMORY.0 >> 10));
    memory.round_down(MIB).max(Bytes(MIB))
}

impl Unlocking {
    /// What `luksFormat` has to be told.
    pub fn limits(&self) -> Option<Unlock> {
        let (time, memory, threads) = match *self {
            Self::Usual => return None,
            Self::OnlyPbkdf2 { time } => (time, None, None),
            Self::Limited { memory, time } => (time, Some(memory), None),
            Self::Scaled {
                memory,
                time,
                ref from,
                ..
            } => (time, Some(memory), from.threads.or(Some(1))),
        };
        let threads = threads.map(|count| count.clamp(1, 4));
        Some(Unlock {
            time,
            memory,
            threads,
        })
    }
}

pub fn choose(record: &Record, options: &AdviceOptions) -> Unlocking {
    let host = &record.header.host;
    let time = options.unlock_time.unwrap_or(Time::millis(2000));
    let mut timed = record.kdfs().rev().filter(|kdf| kdf.name == "argon2id");
    let measured = timed.find_map(|kdf| Some((kdf, work_in(kdf, time)?)));
    // cryptsetup's own calibration is right wherever the machine that formats is the one that unlocks.
    let asked = options.unlock_memory.is_some() || options.unlock_time.is_some();
    if !asked && (measured.is_none() || !record.header.cases.is_empty()) {
        return Unlocking::Usual;
    }
    if !Feature::Luks2.is_in(host.cryptsetup) {
        return Unlocking::OnlyPbkdf2 { time };
    }
    let own_memory = host
        .memory
        .filter(|_| measured.is_some() || options.unlock_memory.is_none());
    // The initramfs and the kernel need the other half.
    let least = options.unlock_memory.into_iter().chain(own_memory).min();
    let room = least.map(|memory| memory.0 / 2048);
    let Some((kdf, work)) = measured else {
        let memory = whole_mib(room.unwrap_or(u64::MAX));
        return Unlocking::Limited { memory, time };
    };
    let room = room.or(kdf.memory_kib).unwrap_or(u64::MAX);
    let memory = whole_mib(room.min(work / LEAST_PASSES));
    Unlocking::Scaled {
        memory,
        passes: (work / (memory.0 >> 10)).clamp(LEAST_PASSES, u32::MAX.into()),
        time,
        from: kdf.clone(),
    }
}

//! What integrity costs beside speed: space, and the time to format.

use crate::analysis::{Results, weight};
use crate::case::{Direction, Integrity, Setup, Target};
use cipher::Iv;
use std::time::Duration;
use system::units::Bytes;

/// dm-integrity gives its journal this share of the device, up to that size.
const JOURNAL: (u64, Bytes) = (128, Bytes::mib(64));
const RANDOM_IV_BYTES: u32 = 16;
/// What the figures are given for, where the disk's size is not known.
const TERABYTE: Bytes = Bytes(1_000_000_000_000);

pub struct IntegrityCost {
    pub mode: Integrity,
    /// The size of the disk, or a terabyte.
    pub size: Bytes,
    pub is_own_size: bool,
    pub space: Bytes,
    /// Formatting writes every sector once, without the journal.
    pub formatting: Option<Duration>,
    /// That time rests on writes through the journal, which are slower.
    pub is_upper_bound: bool,
    pub was_measured_without_journal: bool,
}

fn space(setup: &Setup, mode: Integrity, size: Bytes) -> Bytes {
    let has_random_iv = setup.spec().is_some_and(|spec| spec.iv == Some(Iv::Random));
    let tag = u64::from(mode.tag_bytes() + if has_random_iv { RANDOM_IV_BYTES } else { 0 });
    let sector = u64::from(setup.sector_size().unwrap_or(512));
    let journal = (size.0 / JOURNAL.0).min(JOURNAL.1.0);
    Bytes(journal + (size.0 - journal) / (sector + tag) * tag)
}

impl IntegrityCost {
    /// For the first mode that was measured.
    pub fn of(results: &Results) -> Option<Self> {
        let (setup, mode) = results
            .ok()
            .find_map(|row| Some((row.setup(), row.setup().integrity()?)))?;
        let disk = results.record.header.disk.as_ref();
        let own_size = disk
            .and_then(|disk| disk.size)
            .filter(|_| setup.target() == Some(Target::Device) && setup.members() <= Some(1));
        let size = own_size.unwrap_or(TERABYTE);

        let without_journal = setup.with_crypt(|crypt| crypt.no_journal = true);
        let writes = results.ok().filter(|row| {
            let work = row.work();
            [setup, &without_journal].contains(&row.setup())
                && row.direction == Direction::Write
                && !work.is_random()
                && !work.fdatasync
        });
        let wipe = writes.max_by_key(|row| (row.setup().lacks_journal(), weight(row)));
        Some(Self {
            mode,
            size,
            is_own_size: own_size.is_some(),
            space: space(setup, mode, size),
            formatting: wipe
                .and_then(|row| Duration::try_from_secs_f64(size.0 as f64 / row.speed()?).ok()),
            is_upper_bound: wipe.is_some_and(|row| !row.setup().lacks_journal()),
            was_measured_without_journal: results.ok().any(|row| row.setup().lacks_journal()),
        })
    }
}

//! Whether I/O to a scratch file goes straight to the disk. A filesystem may take O_DIRECT and ignore it.

use crate::load::set_direct;
use results::case::{Case, Direction};
use results::record::Cache;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use system::error::Result;
use system::host::block::Dev;
use system::host::freebsd::MountedFilesystem;
use system::host::tool::is_freebsd;
use system::host::zfs::Dataset;
use system::host::{disk, encrypted};

/// What is known of the filesystem that the scratch files are on.
#[derive(Default)]
pub struct Route {
    pub cache: Option<Cache>,
    dataset: Option<Dataset>,
    /// The size of a ZFS record, once a file is filled.
    record: u64,
    /// What stands in the way if the kernel says that something does, or is too old to say.
    suspect: Option<Cache>,
}

impl Route {
    pub fn to(folder: &Path, device: Option<Dev>) -> Self {
        let dataset = Dataset::holding(folder);
        let cache = match &dataset {
            Some(dataset) => dataset.direct_reads().is_none().then_some(Cache::Arc),
            None if is_freebsd() => Some(cache_on_freebsd(folder)),
            None => None,
        };
        let suspect = if encrypted::has_fscrypt(folder) {
            Some(Cache::Fscrypt)
        } else {
            device
                .is_some_and(disk::journals_data)
                .then_some(Cache::DataJournal)
        };
        Self {
            cache,
            dataset,
            record: 0,
            suspect,
        }
    }

    /// Turns direct I/O on for a new file, if it is real. Returns the sector size that it needs, where that is known.
    pub fn open(&mut self, file: &File) -> Option<u32> {
        let alignment = alignment(file);
        self.cache = self.cache.or(match alignment {
            // ZFS's own counts tell, once there is something to read.
            _ if self.dataset.is_some() => None,
            Some(0) => self.suspect.or(Some(Cache::Other)),
            Some(_) => None,
            None => self.suspect,
        });
        if self.cache.is_none() && !set_direct(file, true) {
            self.cache = Some(Cache::Other);
        }

        // ZFS refuses direct I/O in less than pages.
        let page = self
            .dataset
            .as_ref()
            .map(|_| rustix::param::page_size() as u32);
        page.or(alignment).filter(|_| self.cache.is_none())
    }

    /// Runs some `reads` of a filled file, and sees whether ZFS took them past the ARC. With
    /// `direct=disabled` it does not.
    pub fn watch<T>(&mut self, file: &File, reads: impl FnOnce() -> Result<T>) -> Result<T> {
        let count = || self.dataset.as_ref().and_then(Dataset::direct_reads);
        let before = count();
        let done = reads()?;
        let after = count();

        if self.dataset.is_some() && after <= before {
            self.cache = Some(Cache::Arc);
        }
        self.record = file.metadata().map_or(0, |metadata| metadata.blksize());
        Ok(done)
    }

    /// Why a case's I/O would stay in memory. ZFS keeps no log for a file without a name, so flushing
    /// one does nothing, and only direct writes of whole records are seen to reach the disk.
    pub fn hides(&self, Case { setup, workload }: &Case) -> Option<String> {
        // dm-crypt may cut a write into pieces of this size.
        const PIECE: u64 = 128 << 10;

        if self.cache == Some(Cache::FreeBsd) && workload.directions().contains(&Direction::Read) {
            return Some(
                "FreeBSD would answer these reads of a scratch file from memory: use --device"
                    .into(),
            );
        }

        let sizes = [
            workload.block().0,
            setup.offset().unwrap_or_default().0,
            if setup.source.makes_volumes() {
                PIECE
            } else {
                0
            },
        ];
        let arrive = self.cache.is_none()
            && setup.layout().is_plain()
            && !workload.is_buffered()
            && sizes.iter().all(|size| size.is_multiple_of(self.record));

        (self.dataset.is_some() && workload.writes() && !arrive)
            .then(|| "ZFS would keep these writes to a scratch file in memory: use --device".into())
    }

    /// The devices of a ZFS pool, which no mount names.
    pub fn pool(&self) -> Vec<Dev> {
        self.dataset
            .as_ref()
            .map(Dataset::devices)
            .unwrap_or_default()
    }
}

/// There O_DIRECT reads what is cached, and POSIX_FADV_DONTNEED only marks pages for early reuse.
fn cache_on_freebsd(folder: &Path) -> Cache {
    match MountedFilesystem::holding(folder) {
        // Memory is what is measured.
        Ok(filesystem) if filesystem.kind == "tmpfs" => Cache::Other,
        Ok(_) | Err(_) => Cache::FreeBsd,
    }
}

/// What direct I/O has to be aligned to: 0 if there is none, and `None` if the kernel does not say.
#[cfg(target_os = "linux")]
fn alignment(file: &File) -> Option<u32> {
    use rustix::fs::{AtFlags, StatxFlags, statx};

    let status = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN).ok()?;
    (status.stx_mask & StatxFlags::DIOALIGN.bits() != 0).then_some(status.stx_dio_offset_align)
}

#[cfg(not(target_os = "linux"))]
fn alignment(_: &File) -> Option<u32> {
    None
}

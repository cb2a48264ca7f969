//! What a workload runs on, and the cache in front of it.

use super::flush::flush;
use rustix::fs::{Advice, OFlags, fadvise, fcntl_getfl, fcntl_setfl};
use std::fs::File;
use system::units::Bytes;

pub struct Surface {
    pub file: File,
    pub start: u64,
    pub span: Bytes,
    /// False where I/O cannot avoid a cache.
    pub direct: bool,
}

pub fn is_direct(file: &File) -> bool {
    fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::DIRECT))
}

/// Turns direct I/O on or off, and says whether the file took it.
pub fn set_direct(file: &File, on: bool) -> bool {
    let Ok(mut flags) = fcntl_getfl(file) else {
        return false;
    };
    flags.set(OFlags::DIRECT, on);
    fcntl_setfl(file, flags).is_ok()
}

/// Empties the page cache of this file alone. The device's counters show whether that worked.
pub fn drop_cache(file: &File) {
    let _ = flush(file);
    let _ = fadvise(file, 0, None, Advice::DontNeed);
}

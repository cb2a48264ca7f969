//! Turns fatal signals into a flag, so that teardown runs on the ordinary way out.

use crate::error::{Context, Error, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Set by each signal, and cleared when `count` has seen it.
static UNCOUNTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() -> Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        for flag in [&REQUESTED, &UNCOUNTED] {
            signal_hook::flag::register(signal, Arc::clone(flag))
                .or_failed("cannot catch signals")?;
        }
    }

    // Caught, a file size limit is a write error like any other.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).or_failed("cannot catch signals")?;
    Ok(())
}

pub fn requested() -> bool {
    REQUESTED.load(Relaxed)
}

pub fn check() -> Result<()> {
    if requested() {
        Err(Error::interrupted())
    } else {
        Ok(())
    }
}

/// How many signals have come. Those between two calls count as one.
pub fn count() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);

    let new = u32::from(UNCOUNTED.swap(false, Relaxed));
    COUNT.fetch_add(new, Relaxed) + new
}

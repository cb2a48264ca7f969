//! The thresholds of this crate, with their reasons.

/// A try has to take this many seconds beyond cryptsetup's start, for its time to be scaled up.
pub const LONG_ENOUGH: f64 = 0.15;

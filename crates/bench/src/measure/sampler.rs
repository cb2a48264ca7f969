//! What a strategy needs of a machine: a clock, and a way to build and time cases.

use crate::testbed::{Opened, StorageTraits, Testbed, Timed, Timing};
use cipher::kdf::Kdf;
use results::case::{Case, Setup, Unmeasured};
use results::record::Sample;
use std::time::{Duration, Instant};
use system::error::Result;

pub trait Sampler {
    /// The time since the run began.
    fn now(&self) -> Duration;
    fn rest(&mut self, time: Duration);
    /// Fails if the run cannot go on: it was interrupted, or the volume in use has changed.
    fn check(&mut self) -> Result<()>;

    fn medium(&self, setup: &Setup) -> StorageTraits;
    /// Why this machine cannot run a case, if it cannot.
    fn reason_to_skip(&mut self, case: &Case) -> Result<Option<Unmeasured>>;
    /// Builds and proves what a case runs on, unless that is open already.
    fn open(&mut self, case: &Case) -> Result<Opened>;
    /// Removes everything that is open.
    fn close(&mut self) -> Result<()>;

    /// One sample for each direction of a case that is open.
    fn sample(&mut self, case: &Case, timing: Timing) -> Result<Vec<Sample>>;
    /// One pass of its I/O, to be added to others.
    fn pass(&mut self, case: &Case, timing: Timing) -> Result<Timed>;
    /// The speed of a fixed loop, which tells how fast the machine itself is.
    fn reference(&mut self) -> f64;
    fn derive_key(&mut self, name: &str, is_brief: bool) -> Result<Kdf>;
}

/// The real machine.
pub struct OnTestbed<'a> {
    pub testbed: &'a mut Testbed,
    pub started: Instant,
}

impl Sampler for OnTestbed<'_> {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn rest(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    fn check(&mut self) -> Result<()> {
        system::interrupt::check()?;
        self.testbed.check_volume()
    }

    fn medium(&self, setup: &Setup) -> StorageTraits {
        self.testbed.medium(setup)
    }

    fn reason_to_skip(&mut self, case: &Case) -> Result<Option<Unmeasured>> {
        self.testbed.reason_to_skip(case)
    }

    fn open(&mut self, case: &Case) -> Result<Opened> {
        self.testbed.open(case)
    }

    fn close(&mut self) -> Result<()> {
        self.testbed.close_builds()
    }

    fn sample(&mut self, case: &Case, timing: Timing) -> Result<Vec<Sample>> {
        self.testbed.timer(case)?.sample(timing)
    }

    fn pass(&mut self, case: &Case, timing: Timing) -> Result<Timed> {
        self.testbed.timer(case)?.pass(case, timing)
    }

    fn reference(&mut self) -> f64 {
        crate::load::reference::steps_per_second()
    }

    fn derive_key(&mut self, name: &str, is_brief: bool) -> Result<Kdf> {
        cipher::kdf::timing::measure(name, is_brief)
    }
}

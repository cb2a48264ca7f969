//! A machine with a clock of its own, on which a run of minutes takes milliseconds.

use crate::load::{Outcome, Tally};
use crate::measure::sampler::Sampler;
use crate::plan::{Devices, EngineChoice, Machine, Place};
use crate::testbed::{Opened, StorageTraits, Timed, Timing};
use cipher::kdf::Kdf;
use cipher::{Flag, Keyed};
use results::case::{Case, Direction, Engine, Setup, Unmeasured, Workload};
use results::record::Sample;
use std::collections::{HashMap, HashSet};
use std::time::Duration;
use system::error::{Error, Result};

const MB: f64 = 1e6;

pub struct Simulation {
    /// Of the disk: bytes a second, and seconds for each request.
    pub speed: f64,
    pub latency: f64,
    /// Each pass is faster or slower by up to this share.
    pub noise: f64,
    /// The bytes that the disk saves up while it has less to do, and then moves five times as fast.
    pub most_credit: f64,
    /// The disk is three times as fast for so many written bytes.
    pub write_buffer: f64,
    /// What `no_write_workqueue` multiplies the speed by.
    pub flag_gain: f64,
    /// Until then, other work makes a flush take 10 ms.
    pub busy_until: Duration,
    pub build_time: Duration,
    pub interrupt_at: Duration,

    pub written: u64,
    pub time_on_disk: HashMap<Setup, f64>,
    /// Each setup that was built, in order.
    pub builds: Vec<Setup>,
    pub clock: Duration,
    pub credit: f64,
    pub open: HashSet<Setup>,
    pub random: fastrand::Rng,
}

impl Simulation {
    pub fn quiet() -> Self {
        Self {
            speed: 500.0 * MB,
            latency: 100e-6,
            noise: 0.02,
            most_credit: 0.0,
            write_buffer: 0.0,
            flag_gain: 1.0,
            busy_until: Duration::ZERO,
            build_time: Duration::from_millis(20),
            interrupt_at: Duration::MAX,
            written: 0,
            time_on_disk: HashMap::new(),
            builds: Vec::new(),
            clock: Duration::ZERO,
            credit: 0.0,
            open: HashSet::new(),
            random: fastrand::Rng::with_seed(7),
        }
    }

    pub fn noisy() -> Self {
        Self {
            noise: 0.7,
            ..Self::quiet()
        }
    }

    pub(crate) fn with_burst_credits() -> Self {
        Self {
            speed: 100.0 * MB,
            most_credit: 8.0 * MB,
            ..Self::quiet()
        }
    }

    pub(crate) fn very_slow() -> Self {
        Self {
            speed: 2.0 * MB,
            latency: 20e-3,
            build_time: Duration::from_millis(300),
            ..Self::quiet()
        }
    }

    fn cipher_speed(setup: &Setup) -> f64 {
        match setup
            .spec()
            .map(|spec| (spec.cipher.as_str(), spec.mode.as_str()))
        {
            None => f64::INFINITY,
            Some(("aes", "xts")) if setup.key_bits() == Some(512) => 2000.0 * MB,
            Some(("aes", "xts")) => 2300.0 * MB,
            Some((_, "adiantum")) => 700.0 * MB,
            Some(_) => 60.0 * MB,
        }
    }

    /// What a long run would measure. With a queue the cipher and the disk overlap, and without one they add up.
    pub(crate) fn true_speed(&self, case: &Case, disk: f64) -> f64 {
        let cipher = Self::cipher_speed(&case.setup);
        let block = case.workload.block().0 as f64;
        let has_flag = case
            .setup
            .flags()
            .is_some_and(|flags| flags.0.contains(&Flag::NoWriteWorkqueue));
        let speed = match case.workload.in_flight() {
            _ if case.setup.in_memory() => cipher,
            1 => block / (self.latency + block / disk + block / cipher),
            _ => disk.min(cipher),
        };
        speed * if has_flag { self.flag_gain } else { 1.0 }
    }

    fn wait(&mut self, seconds: f64) {
        self.clock += Duration::from_secs_f64(seconds);
        self.credit = (self.credit + seconds * self.speed).min(self.most_credit);
    }
}

impl Sampler for Simulation {
    fn now(&self) -> Duration {
        self.clock
    }

    fn rest(&mut self, time: Duration) {
        self.wait(time.as_secs_f64());
    }

    fn check(&mut self) -> Result<()> {
        if self.clock < self.interrupt_at {
            Ok(())
        } else {
            Err(Error::interrupted())
        }
    }

    fn medium(&self, setup: &Setup) -> StorageTraits {
        let on_disk = !setup.in_memory();
        StorageTraits {
            is_shared: setup.layout().is_plain(),
            is_direct: on_disk,
            is_slow: self.speed < 20.0 * MB,
            fill_speed: on_disk.then_some(system::units::Speed(self.speed)),
            wears: on_disk,
        }
    }

    fn reason_to_skip(&mut self, _: &Case) -> Result<Option<Unmeasured>> {
        Ok(None)
    }

    fn open(&mut self, case: &Case) -> Result<Opened> {
        let is_new = self.open.insert(case.setup.clone());
        if is_new {
            self.builds.push(case.setup.clone());
            self.rest(if case.setup.in_memory() {
                Duration::from_millis(5)
            } else {
                self.build_time
            });
        }
        Ok(Opened {
            is_new,
            driver: Default::default(),
            span: None,
        })
    }

    fn close(&mut self) -> Result<()> {
        self.open.clear();
        Ok(())
    }

    fn sample(&mut self, case: &Case, timing: Timing) -> Result<Vec<Sample>> {
        let samples = self.pass(case, timing)?.samples(case)?;
        Ok(match case.workload {
            Workload::Cipher { .. } => [Direction::Encrypt, Direction::Decrypt]
                .map(|direction| Sample {
                    direction,
                    ..samples[0].clone()
                })
                .into(),
            Workload::Io(_) | Workload::Reported(_) => samples,
        })
    }

    fn pass(&mut self, case: &Case, timing: Timing) -> Result<Timed> {
        let block = case.workload.block().0;
        let queue = case.workload.in_flight();
        let writes = case.workload.writes()
            && !case.workload.parameters().background
            && !case.setup.in_memory();
        let luck = 1.0 + self.noise * (2.0 * self.random.f64() - 1.0);
        let mut tally = Tally::new()?;
        let mut seconds = 0.0;

        loop {
            let is_buffered = writes && (self.written as f64) < self.write_buffer;
            let bytes = (block * queue) as f64;
            let disk = self.speed
                * if self.credit >= bytes {
                    5.0
                } else if is_buffered {
                    3.0
                } else {
                    1.0
                };
            let took = bytes / (self.true_speed(case, disk) * luck);
            self.clock += Duration::from_secs_f64(took);
            self.credit = (self.credit + took * self.speed - bytes).clamp(0.0, self.most_credit);
            (0..queue).for_each(|_| tally.count(block, Duration::from_secs_f64(took)));
            seconds += took;
            self.written += if writes { block * queue } else { 0 };

            let is_whole = timing.slice.is_some_and(|slice| {
                seconds >= slice.time.as_secs_f64() && tally.operations >= slice.cycles * queue
            });
            let is_capped = writes
                && timing
                    .write_cap
                    .is_some_and(|cap| tally.bytes + block * queue > cap.0);
            if is_whole || is_capped || seconds >= timing.time.as_secs_f64() {
                break;
            }
        }

        if !case.setup.in_memory() {
            *self.time_on_disk.entry(case.setup.clone()).or_default() += seconds;
        }
        let flush = Duration::from_millis(10) * u32::from(writes && self.clock < self.busy_until);
        self.clock += flush;

        let mut tallies = [tally, Tally::new()?];
        tallies.rotate_left(writes.into());
        let counted = Some([0, 1].map(|way| tallies[way].bytes));
        Ok(Timed {
            outcome: Outcome {
                background: 0,
                seconds,
                flush,
                tallies,
            },
            cpu_seconds: None,
            counted,
            others: 0,
        })
    }

    fn reference(&mut self) -> f64 {
        1e9
    }

    fn derive_key(&mut self, name: &str, is_brief: bool) -> Result<Kdf> {
        let (brief, full) = if name.starts_with("argon2") {
            (1.2, 6.0)
        } else {
            (0.3, 1.5)
        };
        self.wait(if is_brief { brief } else { full });
        Ok(Kdf {
            name: name.into(),
            ..Kdf::default()
        })
    }
}

impl Machine for Simulation {
    fn cores(&self) -> u32 {
        4
    }

    fn has_aes(&self) -> bool {
        true
    }

    fn devices(&self) -> Devices {
        Devices::default()
    }

    fn physical_sector(&self) -> Option<u32> {
        Some(4096)
    }

    fn engine(&mut self, _: Place, _: EngineChoice) -> Result<Engine> {
        Ok(results::engine::native())
    }

    fn offers(&mut self, _: Engine, _: &Keyed) -> bool {
        true
    }

    fn drivers(&mut self, _: Engine, _: &Keyed) -> Vec<String> {
        Vec::new()
    }
}

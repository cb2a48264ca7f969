//! Times one case on a bench, and checks that the bytes really moved.

use super::{Bench, Rig};
use crate::error::{Error, Result};
use crate::host;
use crate::host::block::Moved;
use crate::host::usage::{self, Meter};
use crate::load::{self, Job, Surface};
use crate::plan::cost::Pace;
use crate::plan::{Case, Direction, Engine, Obstacle, Rw, Target, Workload};
use crate::record::Sample;
use crate::transform::Way;

fn way(direction: Direction) -> Way {
    if direction.encrypts() { Way::Encrypt } else { Way::Decrypt }
}

/// Runs `work`, and returns with its result the CPU seconds that it used.
fn metered<T>(meter: Meter, work: impl FnOnce() -> Result<T>) -> Result<(T, Option<f64>)> {
    let before = meter.read();
    let done = work()?;
    let used = meter.read().zip(before).map(|(after, before)| after - before);
    // A sample that was cut short is no sample.
    crate::interrupt::check()?;
    Ok((done, used))
}

fn blank(direction: Direction, bytes: u64, seconds: f64, operations: u64, cpu_seconds: Option<f64>) -> Sample {
    Sample {
        case: 0,
        round: 0,
        direction,
        bytes,
        seconds,
        operations,
        latency: None,
        cpu_seconds,
        load: usage::load(),
        unconfirmed: false,
    }
}

impl Bench {
    /// Why a workload does not fit what was built.
    pub fn obstacle(&self, workload: &Workload) -> Option<Obstacle> {
        let span = self.surface.as_ref()?.span;
        (workload.block() > span).then(|| {
            Obstacle::unavailable(format!("a block of {} does not fit in {span}: raise --size", workload.block()))
        })
    }
}

impl Rig {
    /// One sample for each direction. The caller fills in the case and the round.
    pub fn sample(&mut self, bench: &Bench, case: &Case, pace: Pace) -> Result<Vec<Sample>> {
        let (workload, piece) = (case.workload, load::piece_size(&case.workload));
        if piece < workload.block() {
            self.note(format!(
                "To bound memory, blocks of {} on {} threads went in pieces of {piece}.",
                workload.block(),
                workload.threads.unwrap_or(1)
            ));
        }
        let mut samples = Vec::new();
        match (&bench.surface, &bench.cipher) {
            (Some(surface), _) if !case.setup.in_memory() => {
                samples = self.on_storage(bench, surface, case, workload, pace)?
            }
            // A mapping over RAM encrypts when it is written to, and decrypts when it is read.
            (Some(surface), _) => {
                for (rw, direction) in [(Rw::Write, Direction::Encrypt), (Rw::Read, Direction::Decrypt)] {
                    let taken = self.on_storage(bench, surface, case, Workload { rw: Some(rw), ..workload }, pace)?;
                    samples.extend(taken.into_iter().map(|sample| Sample { direction, latency: None, ..sample }));
                }
            }
            (None, Some(cipher)) => {
                // Growing the buffer is not the cipher's work.
                self.buffer.grow(1 << 20)?;
                for &direction in workload.directions() {
                    let run = || load::memory::run(cipher, way(direction), &workload, pace.time, &mut self.buffer);
                    let ((bytes, seconds), cpu) = metered(Meter::Process, run)?;
                    samples.push(blank(direction, bytes, seconds, bytes / workload.block().0, cpu));
                }
            }
            (None, None) => return Err(Error::failed("there is nothing to measure")),
        }
        samples.retain(|sample| sample.bytes > 0 && sample.seconds > 0.0);
        Ok(samples)
    }

    fn on_storage(
        &mut self,
        bench: &Bench,
        surface: &Surface,
        case: &Case,
        workload: Workload,
        pace: Pace,
    ) -> Result<Vec<Sample>> {
        let (target, in_process) =
            (case.setup.target.unwrap_or(Target::Memory), case.setup.engine == Engine::Userspace);
        if workload.iodepth > Some(1) && !load::has_uring() {
            self.note("io_uring is absent or blocked here, so threads kept the requests in flight.".into());
        }
        let site = self.sites.get(&target).ok_or_else(|| Error::failed("the storage was not set up"))?;
        let steady = || {
            site.unsteady().or_else(|| bench.raised.as_ref()?.unsteady()).map_or(Ok(()), |why| Err(Error::failed(why)))
        };
        let job = Job {
            workload,
            time: pace.time,
            write_cap: pace.write_cap(case),
            cipher: bench.cipher.as_deref(),
            workers: if in_process { host::cores() / workload.threads.unwrap_or(1) } else { 1 },
            use_uring: load::has_uring(),
        };
        steady()?;
        site.drop_caches();
        let ready = load::prepare(surface, &job, &mut self.buffer)?;
        let before = site.moved();
        let (outcome, cpu) = metered(if in_process { Meter::Process } else { Meter::Machine }, || ready.run())?;
        let moved = site.moved().zip(before);
        steady()?;

        let difference = |pick: fn(Moved) -> u64| moved.map(|(after, before)| pick(after).saturating_sub(pick(before)));
        let counted =
            [(Direction::Read, difference(|moved| moved.read)), (Direction::Write, difference(|moved| moved.written))];
        let mut samples = Vec::new();
        for (tally, (direction, counted)) in outcome.tallies.iter().zip(counted).filter(|(tally, _)| tally.bytes > 0) {
            let share = counted.map(|counted| counted as f64 / tally.bytes as f64);
            if let Some(share) = share.filter(|share| *share < 0.5) {
                let percent = (share * 100.0).round();
                return Err(Error::failed(format!(
                    "the device's counters saw {percent}% of the bytes: a cache served the {direction}s"
                )));
            }
            samples.push(Sample {
                latency: Some(tally.latency()),
                // Memory has no counters, and no cache to stand in for it either.
                unconfirmed: share.map_or(target != Target::Ram, |share| share < 0.9),
                ..blank(direction, tally.bytes, outcome.seconds, tally.operations(), cpu)
            });
        }
        Ok(samples)
    }
}

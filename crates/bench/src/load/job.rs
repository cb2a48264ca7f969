//! Takes one sample of I/O.

#[cfg(target_os = "linux")]
use super::aio;
use super::buffer::Buffer;
use super::flush::flush;
use super::lane::{Lane, LaneLimits, Stream, Tally};
#[cfg(target_os = "linux")]
use super::queue;
use super::surface::{Surface, drop_cache, set_direct};
use super::team;
#[cfg(target_os = "linux")]
use super::uring;
use super::window::{Slice, Window};
use crate::policy::LONGEST_WRITEBACK;
use cipher::transform::Transform;
use results::case::{Io, Rw};
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::{Duration, Instant};
use system::error::{Context, Error, Result};
use system::units::Bytes;

/// The large write that `--background` runs.
pub const BACKGROUND: Io = Io::new(Rw::Write, Bytes::mib(1), 16);

/// Makes one thread's copy of a cipher.
pub type CipherMaker<'a> = &'a dyn Fn() -> Result<Transform>;

/// When a pass of I/O ends, and what of it is timed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub time: Duration,
    pub write_cap: Option<Bytes>,
    /// Ends it early, and times only its steady part.
    pub slice: Option<Slice>,
    /// So much of the flush is not counted.
    pub free_flush: Duration,
    /// Sequential work goes on from where the last such pass ended.
    pub continues: bool,
}

impl Timing {
    pub fn whole(time: Duration, write_cap: Option<Bytes>) -> Self {
        Self {
            time,
            write_cap,
            ..Self::default()
        }
    }
}

pub struct Job<'a> {
    pub io: Io,
    pub timing: Timing,
    /// Where sequential work starts, if not at a random place.
    pub position: Option<Bytes>,
    /// A file that the background write goes to through the page cache, as a copy does. Without one,
    /// that write is direct, and shares the surface.
    pub copy_to: Option<&'a Surface>,
    /// Encrypts around the I/O.
    pub cipher: Option<CipherMaker<'a>>,
    /// How many threads may share one queue, as dm-crypt's workers do.
    pub workers: u32,
    pub queue: Queue,
}

pub struct Outcome {
    /// What the bytes took at the speed that was timed.
    pub seconds: f64,
    pub flush: Duration,
    /// Reads, then writes.
    pub tallies: [Tally; 2],
    /// What a background write wrote, if it had a cap.
    pub background: u64,
}

impl Outcome {
    pub fn add(&mut self, more: &Self) -> Result<()> {
        self.seconds += more.seconds;
        self.flush += more.flush;
        self.background += more.background;
        let mut tallies = self.tallies.iter_mut().zip(&more.tallies);
        tallies.try_for_each(|(all, one)| all.add(one))
    }
}

/// How several requests are kept in flight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Queue {
    Uring,
    Aio,
    Threads,
}

impl Queue {
    /// Containers often block io_uring, and some kernels have no AIO.
    pub fn works(self) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Uring => uring::works(),
            #[cfg(target_os = "linux")]
            Self::Aio => aio::works(),
            other => other == Self::Threads,
        }
    }

    /// The one that treats a cipher and its baseline alike. io_uring hands every request for dm-crypt to
    /// a worker thread, and none for a plain device, so it serves only where both use the same file.
    /// AIO waits for each request that goes through a cache.
    pub fn fair(on_volume: bool, direct: bool) -> Self {
        match (on_volume, direct) {
            (false, _) => Self::Uring,
            (true, true) => Self::Aio,
            (true, false) => Self::Threads,
        }
    }
}

/// A job with its buffers made and its caches emptied, so that neither is charged to it.
pub struct Ready<'a> {
    surface: &'a Surface,
    job: &'a Job<'a>,
    streams: Vec<Stream>,
    buffer: &'a mut Buffer,
}

/// Dirties a large part of a file and writes it back at once, which is what floods dm-crypt's queue.
fn copy(file: &Surface, write_cap: Option<Bytes>) -> Io {
    let block = Bytes::mib(64)
        .min(file.span)
        .min(write_cap.unwrap_or(file.span));
    Io {
        buffered: true,
        fdatasync: true,
        ..Io::new(Rw::Write, block.round_down(4096), 1)
    }
}

fn slot(stream: &Stream) -> usize {
    (stream.piece as usize).next_multiple_of(4096)
}

pub fn prepare<'a>(
    surface: &'a Surface,
    job: &'a Job,
    buffer: &'a mut Buffer,
) -> Result<Ready<'a>> {
    let cached = job.io.buffered || !surface.direct;
    let mut streams = Vec::new();
    for thread in 0..job.io.threads {
        streams.push(Stream::new(surface, &job.io, thread, cached, true).from(job.position));
    }
    match job.copy_to {
        Some(file) => {
            set_direct(&file.file, false);
            let io = copy(file, job.timing.write_cap);
            streams.push(Stream::new(file, &io, 0, true, false));
        }
        None if job.io.background => {
            streams.push(Stream::new(surface, &BACKGROUND, 0, cached, false))
        }
        None => {}
    }

    buffer.grow(streams.iter().map(|one| slot(one) * one.depth).sum())?;
    set_direct(&surface.file, !cached);
    if cached {
        drop_cache(&surface.file);
    }
    Ok(Ready {
        surface,
        job,
        streams,
        buffer,
    })
}

impl Ready<'_> {
    /// Takes one sample. A write counts only once it is flushed.
    pub fn run(self) -> Result<Outcome> {
        let Self {
            surface,
            job,
            streams,
            buffer,
        } = self;
        let timing = job.timing;
        let in_flight = u64::from(job.io.threads) * u64::from(job.io.iodepth);
        let cap = timing.write_cap.map_or(u64::MAX, |cap| cap.0);
        let cap = i64::try_from(cap).unwrap_or(i64::MAX);
        let limits = LaneLimits {
            window: timing.slice.map(|slice| Window::new(slice, in_flight)),
            stop: AtomicBool::new(false),
            writable: AtomicI64::new(cap),
        };
        let mut lanes = Vec::new();
        let mut memory = &mut buffer[..];
        for stream in &streams {
            let surface = job.copy_to.filter(|_| !stream.measured).unwrap_or(surface);
            // Reads go on until the copy has written its last part back, and then it stops them.
            let mut time = timing.time;
            if stream.measured && job.copy_to.is_some() {
                time += LONGEST_WRITEBACK;
            }
            let workers = if job.queue != Queue::Threads {
                (job.workers as usize).clamp(1, stream.depth)
            } else {
                stream.depth
            };
            for worker in 0..workers {
                let depth = (stream.depth + worker) / workers;
                let own = memory
                    .split_off_mut(..depth * slot(stream))
                    .ok_or_else(|| Error::failed("the buffer is too small"))?;
                let slots = own
                    .chunks_mut(slot(stream))
                    .map(|slot| &mut slot[..stream.piece as usize])
                    .collect();
                let cipher = job.cipher.map(|make| make()).transpose()?;
                let lane = Lane::new(surface, stream, &limits, cipher)?;
                lanes.push((lane, slots, IoDriver::new(job.queue, depth)?, time));
            }
        }
        let (start, done) = team::run(lanes, |(lane, slots, driver, time), start| {
            lane.run(|lane| driver.drive(lane, slots, start + time))
        })?;
        let mut tallies = [Tally::new()?, Tally::new()?];
        let mut end = start;
        for (lane, ended) in done {
            tallies
                .iter_mut()
                .zip(lane)
                .try_for_each(|(all, one)| all.add(&one))?;
            end = end.max(ended);
        }

        let mut flushing = Duration::ZERO;
        if job.io.writes() {
            let begun = Instant::now();
            flush(&surface.file).or_failed("I/O error while flushing")?;
            // A background write's flush is no part of the reads beside it.
            if job.io.reads() < 100 {
                flushing = begun.elapsed();
            }
        }

        let steady = limits.window.and_then(|one| steady_seconds(&one, &tallies));
        let mut background = 0;
        if job.io.background && timing.write_cap.is_some() {
            let used = cap - limits.writable.into_inner().max(0);
            background = (used as u64).saturating_sub(tallies[1].bytes);
        }
        Ok(Outcome {
            background,
            seconds: steady.unwrap_or((end - start).as_secs_f64())
                + flushing.saturating_sub(timing.free_flush).as_secs_f64(),
            flush: flushing,
            tallies,
        })
    }
}

/// What all the requests would take at the rate of those in the window.
fn steady_seconds(window: &Window, tallies: &[Tally; 2]) -> Option<f64> {
    let all: u64 = tallies.iter().map(|tally| tally.operations).sum();
    let timed: f64 = tallies.iter().map(|tally| tally.in_window).sum();
    (timed > 0.0).then_some(window.length()?.as_secs_f64() * all as f64 / timed)
}

/// One lane's queue.
enum IoDriver {
    OneAtATime,
    #[cfg(target_os = "linux")]
    Uring,
    #[cfg(target_os = "linux")]
    Aio(aio::Aio),
}

impl IoDriver {
    fn new(queue: Queue, depth: usize) -> Result<Self> {
        match queue {
            _ if depth == 1 => Ok(Self::OneAtATime),
            #[cfg(target_os = "linux")]
            Queue::Uring => Ok(Self::Uring),
            #[cfg(target_os = "linux")]
            Queue::Aio => aio::Aio::new(depth)
                .map(Self::Aio)
                .or_failed("cannot set up Linux AIO, which fs.aio-max-nr limits"),
            _ => Err(Error::failed("this system has no such queue")),
        }
    }

    /// Works until `deadline`, with one request in flight for each slot.
    fn drive(self, lane: &mut Lane, mut slots: Vec<&mut [u8]>, deadline: Instant) -> Result<()> {
        match self {
            Self::OneAtATime => lane.one_at_a_time(slots.swap_remove(0), deadline),
            // A ring belongs to the thread that makes it.
            #[cfg(target_os = "linux")]
            Self::Uring => {
                let ring = uring::Uring::new(slots.len()).or_failed("cannot set up io_uring")?;
                queue::run(ring, lane, &mut slots, deadline)
            }

            #[cfg(target_os = "linux")]
            Self::Aio(ring) => queue::run(ring, lane, &mut slots, deadline),
        }
    }
}

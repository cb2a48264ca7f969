//! One thread's share of a workload: where it goes next, and what it has done.

use super::buffer::{piece_size, stamp};
use super::surface::Surface;
use super::window::Window;
use cipher::transform::{Transform, Way};
use hdrhistogram::Histogram;
use results::case::{Io, Workload};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::{Duration, Instant};
use system::error::{Context, Error, Result};
use system::units::{Bytes, SECTOR};

/// What ends a sample before its time, for all its lanes at once.
pub struct LaneLimits {
    pub stop: AtomicBool,
    pub writable: AtomicI64,
    pub window: Option<Window>,
}

/// One of fio's threads: a part of the surface and a place in it. Several lanes may serve its queue.
pub struct Stream {
    first: u64,
    blocks: u64,
    block: u64,
    pub piece: u64,
    pub depth: usize,
    reads: u32,
    random: bool,
    fdatasync: bool,
    /// The block to start from, and how many have been taken since.
    origin: u64,
    taken: AtomicU64,
    /// Through a cache, a block that is visited twice would not reach the disk.
    most: Option<u64>,
    pub measured: bool,
}

impl Stream {
    pub fn new(surface: &Surface, io: &Io, thread: u32, cached: bool, measured: bool) -> Self {
        let block = io.block.0;
        let threads = u64::from(io.threads);
        let all = (surface.span.0 / block).max(1);
        let (first, blocks) = if all >= threads {
            (all / threads * u64::from(thread), all / threads)
        } else {
            (0, all)
        };
        Self {
            first: surface.start + first * block,
            blocks,
            block,
            piece: piece_size(&Workload::Io(*io)).0,
            depth: io.iodepth as usize,
            reads: io.reads(),
            random: io.rw.is_random(),
            fdatasync: io.fdatasync,
            origin: if cached { 0 } else { fastrand::u64(..blocks) },
            taken: AtomicU64::new(0),
            most: (cached && measured).then(|| {
                if io.rw.is_random() {
                    blocks.div_ceil(8)
                } else {
                    blocks
                }
            }),
            measured,
        }
    }

    /// Starts where so many bytes of sequential work would have ended.
    pub fn from(self, position: Option<Bytes>) -> Self {
        let origin = position.map_or(self.origin, |position| {
            position.0 / self.block % self.blocks
        });
        Self { origin, ..self }
    }
}

/// What was done in one direction.
pub struct Tally {
    pub bytes: u64,
    pub operations: u64,
    /// The requests in a slice's window, counting in part those that cross its edges.
    pub in_window: f64,
    /// Nanoseconds for each request, but for those that lead a slice in.
    latencies: Histogram<u64>,
}

impl Tally {
    pub fn new() -> Result<Self> {
        Ok(Self {
            bytes: 0,
            operations: 0,
            in_window: 0.0,
            latencies: Histogram::new(2).or_failed("cannot make a histogram")?,
        })
    }

    #[inline]
    pub fn count(&mut self, bytes: u64, latency: Duration) {
        self.count_untimed(bytes);
        // The histogram grows to fit, and a day is well within what it can hold.
        let _ = self
            .latencies
            .record(latency.min(Duration::from_secs(86400)).as_nanos() as u64);
    }

    #[inline]
    fn count_untimed(&mut self, bytes: u64) {
        self.bytes += bytes;
        self.operations += 1;
    }

    pub fn add(&mut self, other: &Self) -> Result<()> {
        self.bytes += other.bytes;
        self.operations += other.operations;
        self.in_window += other.in_window;
        self.latencies
            .add(&other.latencies)
            .or_failed("cannot add histograms")
    }

    /// The histogram in a few dozen groups, which get finer toward the tail.
    pub fn latency(&self) -> Vec<(u64, u64)> {
        let total = self.latencies.len();
        let mut groups = Vec::<(u64, u64)>::new();
        let mut done = 0;
        let mut buckets = self
            .latencies
            .iter_recorded()
            .map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()));
        let mut value = 0;
        let mut reached = 0;
        while done < total {
            let size = (total / 32).min((total - done) / 6).max(1);
            while reached <= done + size / 2 {
                let Some((top, count)) = buckets.next() else {
                    break;
                };
                (value, reached) = (self.latencies.median_equivalent(top), reached + count);
            }
            match groups.last_mut() {
                Some((last, count)) if *last == value => *count += size,
                _ => groups.push((value, size)),
            }
            done += size;
        }
        groups
    }
}

/// One block in flight, taken a piece at a time.
#[derive(Clone, Copy)]
pub struct IoRequest {
    pub write: bool,
    /// Of the current piece.
    pub offset: u64,
    left: u64,
    begun: Instant,
}

pub struct Lane<'a> {
    pub surface: &'a Surface,
    stream: &'a Stream,
    limits: &'a LaneLimits,
    cipher: Option<Transform>,
    random: fastrand::Rng,
    started: bool,
    tallies: [Tally; 2],
}

impl<'a> Lane<'a> {
    pub fn new(
        surface: &'a Surface,
        stream: &'a Stream,
        limits: &'a LaneLimits,
        cipher: Option<Transform>,
    ) -> Result<Self> {
        let tallies = [Tally::new()?, Tally::new()?];
        Ok(Self {
            surface,
            stream,
            limits,
            cipher,
            random: fastrand::Rng::new(),
            started: false,
            tallies,
        })
    }

    /// Lets `work` issue the requests. Returns the tallies, and when it ended.
    pub fn run(
        mut self,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<([Tally; 2], Instant)> {
        let start = Instant::now();
        work(&mut self).inspect_err(|_| self.limits.stop.store(true, Relaxed))?;

        Ok(if self.stream.measured {
            (self.tallies, Instant::now())
        } else {
            ([Tally::new()?, Tally::new()?], start)
        })
    }

    pub fn one_at_a_time(&mut self, slot: &mut [u8], deadline: Instant) -> Result<()> {
        // One look at the clock serves as the end of a request and the start of the next.
        let mut now = Instant::now();
        while let Some(mut request) = self.next(now, deadline) {
            loop {
                self.before(&request, slot)?;
                let file = &self.surface.file;
                let moved = if request.write {
                    rustix::io::pwrite(file, slot, request.offset)
                } else {
                    rustix::io::pread(file, &mut *slot, request.offset)
                };
                let more = self.after(&mut request, slot, moved.map_err(Into::into))?;
                if !more {
                    break;
                }
            }
            if request.write && self.stream.fdatasync {
                super::flush::flush(&self.surface.file).or_failed("I/O error while flushing")?;
            }
            now = Instant::now();
            self.count(&request, now);
        }
        Ok(())
    }

    /// The next block, unless the sample is over. A lane that started late still does one.
    #[inline]
    pub fn next(&mut self, now: Instant, deadline: Instant) -> Option<IoRequest> {
        let stream = self.stream;
        let limits = self.limits;
        let is_late = now >= deadline;
        let has_started = std::mem::replace(&mut self.started, true);
        if let Some(window) = limits.window.as_ref().filter(|_| is_late && has_started) {
            window.close(now);
        }
        let is_over = limits
            .window
            .as_ref()
            .map_or(is_late, |window| window.is_over());
        if has_started && (is_over || limits.stop.load(Relaxed) || system::interrupt::requested()) {
            return self.stop(now);
        }
        let taken = if stream.random && stream.most.is_none() {
            0
        } else {
            stream.taken.fetch_add(1, Relaxed)
        };
        let write =
            stream.reads == 0 || (stream.reads < 100 && self.random.u32(..100) >= stream.reads);
        let length = stream.block as i64;
        if stream.most.is_some_and(|most| taken >= most)
            || (write && limits.writable.fetch_sub(length, Relaxed) < length)
        {
            return self.stop(now);
        }
        let block = if stream.random {
            self.random.u64(..stream.blocks)
        } else {
            (stream.origin + taken) % stream.blocks
        };
        Some(IoRequest {
            write,
            offset: stream.first + block * stream.block,
            left: stream.block,
            begun: now,
        })
    }

    #[cold]
    fn stop(&self, now: Instant) -> Option<IoRequest> {
        self.limits.stop.store(true, Relaxed);
        self.limits
            .window
            .iter()
            .for_each(|window| window.close(now));
        None
    }

    #[inline]
    pub fn before(&mut self, request: &IoRequest, piece: &mut [u8]) -> Result<()> {
        if request.write {
            stamp(piece, self.random.u64(..));
            self.transform(Way::Encrypt, request, piece)?;
        }
        Ok(())
    }

    /// Takes the result of one piece, and says whether the block has more.
    #[inline]
    pub fn after(
        &mut self,
        request: &mut IoRequest,
        piece: &mut [u8],
        moved: std::io::Result<usize>,
    ) -> Result<bool> {
        match moved {
            Ok(length) if length == piece.len() => {}
            other => return Err(failure(request.write, other)),
        }
        if !request.write {
            self.transform(Way::Decrypt, request, piece)?;
        }
        request.offset += piece.len() as u64;
        request.left -= piece.len() as u64;
        if request.left > 0 {
            system::interrupt::check().map(|()| true)
        } else {
            Ok(false)
        }
    }

    #[inline]
    fn transform(&mut self, way: Way, request: &IoRequest, piece: &mut [u8]) -> Result<()> {
        let Some(cipher) = &mut self.cipher else {
            return Ok(());
        };
        cipher.apply(way, (request.offset - self.surface.start) / SECTOR, piece)
    }

    #[cfg(target_os = "linux")]
    pub fn has_cipher(&self) -> bool {
        self.cipher.is_some()
    }

    #[inline]
    pub fn count(&mut self, request: &IoRequest, now: Instant) {
        let tally = &mut self.tallies[usize::from(request.write)];

        if let Some(window) = &self.limits.window {
            match window.credit(request.begun, now) {
                Some(share) => tally.in_window += share,
                // A slice that is cut off this early has no other requests to go by.
                None if window.is_closed() => {}
                None => return tally.count_untimed(self.stream.block),
            }
        }
        tally.count(self.stream.block, now - request.begun);
    }
}

#[cold]
fn failure(write: bool, moved: std::io::Result<usize>) -> Error {
    let doing = if write { "writing" } else { "reading" };
    match moved {
        Ok(_) => Error::failed(format!(
            "I/O error while {doing}: only part of a block moved, as on a full disk"
        )),
        Err(error) => Error::failed(format!("I/O error while {doing}: {error}")),
    }
}

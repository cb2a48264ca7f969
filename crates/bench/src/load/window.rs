//! The steady part of a short slice of I/O.
//!
//! A queue that is filling or draining does not run at the speed of a full one, and in a short slice
//! that is much of the time. So only the work between the two is timed. A request that crosses an edge
//! of the window counts in part, and would count for too much if a draining queue let it end early. So
//! the queue stays full until it has been replaced once more.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How much of a slice has to be timed. It ends as soon as it has both.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// Times that the whole queue is replaced.
    pub cycles: u64,
    pub time: Duration,
}

/// A cycle of a shallow queue has at least this many requests.
const LEAST_CYCLE: u64 = 4;

pub struct Window {
    slice: Slice,
    cycle: u64,
    in_flight: u64,
    /// Requests that have ended: before it opened, while it was open, and since. Counting stops once
    /// there are enough, so that many threads do not contend for it.
    ended: [AtomicU64; 3],
    first_begun: OnceLock<Instant>,
    opened: OnceLock<Instant>,
    closed: OnceLock<Instant>,
}

impl Window {
    pub fn new(slice: Slice, in_flight: u64) -> Self {
        Self {
            slice,
            cycle: in_flight.max(LEAST_CYCLE),
            in_flight,
            ended: Default::default(),
            first_begun: OnceLock::new(),
            opened: OnceLock::new(),
            closed: OnceLock::new(),
        }
    }

    /// Counts one more request, and says whether that makes `wanted`.
    fn reaches(&self, phase: usize, wanted: u64) -> bool {
        let ended = &self.ended[phase];
        ended.load(Relaxed) >= wanted || ended.fetch_add(1, Relaxed) + 1 >= wanted
    }

    /// The share of a request that lies within the window, or `None` for one of the lead-in.
    #[inline]
    pub fn credit(&self, begun: Instant, now: Instant) -> Option<f64> {
        let Some(&opened) = self.opened.get() else {
            let start = *self.first_begun.get_or_init(|| begun);
            if self.reaches(0, self.cycle) && now >= start + self.slice.time / 4 {
                self.opened.get_or_init(|| now);
            }
            return None;
        };

        if self.is_closed() {
            self.reaches(2, self.in_flight);
        } else if self.reaches(1, self.cycle * self.slice.cycles) && now >= opened + self.slice.time
        {
            self.close(now);
        }

        let end = self.closed.get().map_or(now, |closed| now.min(*closed));
        if begun >= opened && end == now {
            return Some(1.0);
        }
        let inside = end.saturating_duration_since(begun.max(opened));
        Some(inside.div_duration_f64((now - begun).max(Duration::from_nanos(1))))
    }

    /// Whether the queue may drain.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_closed()
            && (self.length().is_none() || self.ended[2].load(Relaxed) + 1 >= self.in_flight)
    }

    pub fn close(&self, now: Instant) {
        self.closed.get_or_init(|| now);
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.get().is_some()
    }

    /// `None` if the slice was cut off before one whole cycle had been timed.
    pub fn length(&self) -> Option<Duration> {
        let length = self
            .closed
            .get()?
            .saturating_duration_since(*self.opened.get()?);
        (self.ended[1].load(Relaxed) >= self.cycle && !length.is_zero()).then_some(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Requests a second, of eight in flight that each take `cipher` on one core and then `delay`.
    fn windowed(cipher: u64, delay: u64) -> f64 {
        let start = Instant::now();
        let ms = Duration::from_millis;
        let window = Window::new(
            Slice {
                cycles: 2,
                time: Duration::ZERO,
            },
            8,
        );
        let mut core_free = start;
        let mut credited = 0.0;
        let mut issue = |now: Instant| {
            core_free = core_free.max(now) + ms(cipher);
            (now, core_free + ms(delay))
        };

        let mut flying: std::collections::VecDeque<_> = (0..8).map(|_| issue(start)).collect();
        while let Some((begun, now)) = flying.pop_front() {
            credited += window.credit(begun, now).unwrap_or(0.0);
            flying.extend((!window.is_over()).then(|| issue(now)));
        }
        credited / window.length().unwrap().as_secs_f64()
    }

    #[test]
    fn four_cycles_give_the_speed_of_a_long_run() {
        // Bound by the delay, by both, and by the cipher.
        for (cipher, delay, speed) in [(0, 80, 100.0), (10, 90, 80.0), (20, 10, 50.0)] {
            let error = windowed(cipher, delay) / speed - 1.0;
            assert!(error.abs() < 0.02, "{cipher} ms and {delay} ms: {error}");
        }
    }

    /// Requests a second, of eight in flight that share one core, each with 20 ms of work to do on it.
    fn on_a_shared_core(random: &mut fastrand::Rng) -> f64 {
        let cycles = 4;
        let time = Duration::ZERO;
        let window = Window::new(Slice { cycles, time }, 8);
        let mut now = Instant::now();
        let mut credited = 0.0;
        let mut flying = vec![(now, 4); 8];

        // The scheduler runs any of them for 5 ms at a time.
        while !flying.is_empty() {
            let next = random.usize(..flying.len());
            now += Duration::from_millis(5);
            flying[next].1 -= 1;
            if let (begun, 0) = flying[next] {
                flying.swap_remove(next);
                credited += window.credit(begun, now).unwrap_or(0.0);
                flying.extend((!window.is_over()).then_some((now, 4)));
            }
        }
        credited / window.length().unwrap().as_secs_f64()
    }

    #[test]
    fn requests_that_share_a_core_gain_nothing_from_the_end_of_a_slice() {
        let mut random = fastrand::Rng::with_seed(7);
        let speeds = (0..400).map(|_| on_a_shared_core(&mut random));
        let error = speeds.sum::<f64>() / 400.0 / 50.0 - 1.0;
        assert!(error.abs() < 0.01, "{error}");
    }

    #[test]
    fn a_slice_that_is_cut_off_has_no_window() {
        let now = Instant::now();
        let time = Duration::ZERO;
        let window = Window::new(Slice { cycles: 2, time }, 8);
        for _ in 0..8 {
            window.credit(now, now);
        }
        window.close(now + Duration::from_millis(5));
        assert_eq!(window.length(), None);
    }
}

//! Starts threads together, so that making them is not timed.

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;
use system::error::{Context, Result};

/// Runs `work` on each member, and gives it the common start. The caller's thread takes the first.
pub fn run<M: Send, T: Send>(
    members: Vec<M>,
    work: impl Fn(M, Instant) -> Result<T> + Sync,
) -> Result<(Instant, Vec<T>)> {
    let start = OnceLock::new();
    let waiting = AtomicUsize::new(0);
    // Waking a sleeping thread takes long enough to show in a short sample, so they wait awake.
    let member = |member| {
        waiting.fetch_add(1, Ordering::Release);
        loop {
            match start.get() {
                Some(start) => return work(member, *start),
                None => thread::yield_now(),
            }
        }
    };
    thread::scope(|scope| {
        let mut members = members.into_iter();
        let first = members.next();
        let others: std::io::Result<Vec<_>> = members
            .map(|one| thread::Builder::new().spawn_scoped(scope, || member(one)))
            .collect();
        while others
            .as_ref()
            .is_ok_and(|others| waiting.load(Ordering::Acquire) < others.len())
        {
            thread::yield_now();
        }
        let start = *start.get_or_init(Instant::now);
        let others = others.or_failed("cannot start a thread")?;
        let first = first.map(|one| work(one, start));
        let mut done = Vec::from_iter(first);
        for other in others {
            done.push(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        Ok((start, done.into_iter().collect::<Result<_>>()?))
    })
}

//! Orders the rounds, keeps the budget, and appends to the record.

mod adapt;
mod identity;
mod progress;
mod reference;
mod session;
mod start;
#[cfg(test)]
mod tests;
pub mod tune;

pub use session::{Finished, Session};
pub use start::{Output, fit, resume, start, write_bound};

use crate::analysis::{Results, advice};
use crate::engine::kdf;
use crate::error::Result;
use crate::plan::cost;
use crate::record::Entry;
use std::time::Duration;

/// How long the main job aims to take on a disk, and in memory.
const AIM: [Duration; 2] = [Duration::from_secs(23), Duration::from_millis(7500)];
/// Rounds that may be added for a close call. They write no more than this many full rounds would.
const EXTRA_ROUNDS: u32 = 6;
const EXTRA_WRITES: u32 = 2;

/// Takes every sample that the plan still lacks.
pub fn run(session: &mut Session) -> Result<()> {
    let record = session.record();
    let missing: Vec<&str> = kdf::NAMES
        .into_iter()
        .filter(|name| record.header.settings.kdf && record.kdfs().all(|done| done.name != *name))
        .collect();
    for name in missing {
        crate::interrupt::check()?;
        session.push(Entry::Kdf(kdf::measure(name)?))?;
    }
    loop {
        let behind = session.behind();
        if behind.is_empty() || !session.round(&behind)? {
            break;
        }
    }
    settle_close_calls(session)
}

/// Adds rounds for the few cases on which the advice hangs, while it is undecided and time allows.
fn settle_close_calls(session: &mut Session) -> Result<()> {
    let Some(until) = session.spare_until else { return Ok(()) };
    let cases = session.record().header.cases.clone();
    let mut allowance = EXTRA_WRITES as usize * session.live().len();
    for _ in 0..EXTRA_ROUNDS {
        let wanted = advice::undecided(&Results::of(session.record()));
        // These are the cases that write most, so each counts double.
        let Some(left) = allowance.checked_sub(2 * wanted.len()).filter(|_| !wanted.is_empty()) else { break };
        let time = session.pace.round(&cases, &cost::visits(&cases, wanted.iter().copied()), &session.overheads);
        if session.started.elapsed() + time > until || !session.round(&wanted)? {
            break;
        }
        allowance = left;
    }
    Ok(())
}

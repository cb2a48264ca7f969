//! The ways in which a run can spend its time. Each knows only a session, and so a clock and a sampler.

mod fixed;
mod live;
mod paired;
mod search;
#[cfg(test)]
mod simulation;
mod slices;
mod sustained;
#[cfg(test)]
mod tests;

use super::estimate;
use super::session::Session;
use cipher::kdf::timing;
use results::record::{Entry, Event};
use results::settings::Strategy;
use system::error::Result;

/// Takes every sample that the plan still lacks.
pub fn run(session: &mut Session) -> Result<()> {
    if session.settings.kdf {
        derive_keys(session)?;
    }

    let outcome = match session.settings.strategy {
        Strategy::Fixed => fixed::run(session),
        Strategy::Paired { in_slices } => paired::run(session, in_slices),
        Strategy::Search(purpose) => search::run(session, purpose),
        Strategy::Live(purpose) => live::run(session, purpose),
        Strategy::Sustained => sustained::run(session),
    };
    outcome.and(session.sampler.close())
}

fn derive_keys(session: &mut Session) -> Result<()> {
    let (time, is_brief) = estimate::key_derivation(&session.settings);
    let mut names = timing::names(is_brief);
    names.retain(|name| session.record().kdfs().all(|done| done.name != *name));

    let mut last_took = time / 10;
    for (name, done) in names.iter().zip(1..) {
        session.sampler.check()?;
        if !session.has_time(last_took / 2) {
            return session.push(Entry::Event(Event::KdfsLeftOut));
        }

        let before = session.now();
        let kdf = session.sampler.derive_key(name, is_brief)?;
        session.push(Entry::Kdf(kdf))?;
        session.has_answer |= session.cases().is_empty();
        last_took = session.now() - before;

        // Argon2 comes first, and says nothing of how long the others take.
        if session.cases().is_empty() && done > 2 {
            let left = last_took * (names.len() as u32 - done);
            session.progress.expect(session.now(), session.now() + left);
        }
    }
    Ok(())
}

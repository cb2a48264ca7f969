//! Searches the options of the user's own mapping. Each switch costs a key derivation, so a candidate
//! takes several rounds at a stretch.

use super::search::Field;
use crate::measure::session::Session;
use crate::policy::{LIVE_BLOCK_ROUNDS, LIVE_BLOCKS, LIVE_SCREENING};
use results::settings::Purpose;
use system::error::Result;

pub fn run(session: &mut Session, purpose: Purpose) -> Result<()> {
    let mut field = Field::of(session, purpose);
    take_block(
        session,
        &[vec![field.defaults.clone()], field.rivals.clone()].concat(),
        LIVE_SCREENING,
    )?;
    field.rank(session);
    if session.is_out_of_time {
        return Ok(());
    }
    field.begin_trial(session)?;

    // Taking turns at going first cancels a steady drift, and ends on the present options.
    let Some(winner) = field.rivals.first() else {
        return Ok(());
    };
    let mut order = [winner.clone(), field.defaults.clone()];
    for _ in 0..LIVE_BLOCKS {
        take_block(session, &order, LIVE_BLOCK_ROUNDS)?;
        order.reverse();
    }
    Ok(())
}

/// Gives each candidate in turn `rounds`, with the same numbers, so that they are set against each other.
fn take_block(session: &mut Session, candidates: &[Vec<usize>], rounds: u32) -> Result<()> {
    let first_round = session.round;
    for candidate in candidates {
        for round in first_round..first_round + rounds {
            session.round = round;
            for &index in candidate {
                // A candidate that has failed would only ask for the passphrase again.
                let is_whole = candidate.iter().all(|case| session.is_live(*case));
                if is_whole
                    && session.has_time(session.sampling_time(&[index]))
                    && session.open(index)?
                {
                    session.sample_at_pace(index)?;
                    session.progress.tick(session.now());
                }
            }
        }
        session.sampler.close()?;
        session.sync();
    }
    session.round = first_round + rounds;
    Ok(())
}

//! Gives every case the same number of samples, in shuffled rounds.

use crate::measure::session::Session;
use crate::testbed::builds;
use std::time::Duration;
use system::error::Result;

pub fn run(session: &mut Session) -> Result<()> {
    let pace = session.pace;
    let owed = |session: &Session| -> u64 {
        session
            .behind(pace.rounds)
            .into_iter()
            .map(|case| u64::from(pace.rounds - session.rounds_of(case)))
            .sum()
    };
    let all = owed(session) as f64;
    let mut taken = 0.0;
    let mut count_one = |session: &mut Session| {
        taken += 1.0;
        // A budget ends the run, however few of its samples are taken by then.
        let of_budget = session
            .settings
            .budget
            .map_or(0.0, |budget| session.now().div_duration_f64(budget.0));
        session
            .progress
            .done(session.now(), f64::max(taken / all, of_budget));
    };

    while !session.behind(pace.rounds).is_empty() && !session.is_out_of_time {
        take_rounds(
            session,
            &session.behind(pace.rounds),
            pace.rounds_per_build,
            &mut count_one,
        )?;
    }
    Ok(())
}

/// Samples each of `wanted` once. Returns false when the time is up.
pub fn take_round(session: &mut Session, wanted: &[usize]) -> Result<bool> {
    take_rounds(session, wanted, 1, &mut |session| {
        session.progress.tick(session.now())
    })?;
    Ok(!session.is_out_of_time)
}

/// Builds the setups of `wanted` one after the other, in a new order, and takes `rounds` on each.
fn take_rounds(
    session: &mut Session,
    wanted: &[usize],
    rounds: u32,
    after_each: &mut dyn FnMut(&mut Session),
) -> Result<()> {
    let mut all = builds(session.cases(), wanted);
    all.retain(|build| build.iter().any(|case| session.is_live(*case)));

    // The baseline and the first cipher lead a run with a budget, so that the least budget gives a factor.
    let first_cipher = all
        .iter()
        .position(|build| !session.cases()[build[0]].setup.is_baseline());
    let leading = match first_cipher {
        Some(place) if !session.has_answer && session.settings.budget.is_some() => place + 1,
        _ => 0,
    };
    fastrand::shuffle(&mut all[leading..]);

    let first_round = session.round;
    for mut build in all {
        if !session.has_time(session.round_time(&build[..1])) {
            break;
        }
        for repeat in 0..rounds {
            session.round = first_round + repeat;
            fastrand::shuffle(&mut build);
            for &index in &build {
                let is_owed = repeat == 0 || session.rounds_of(index) < session.pace.rounds;
                if is_owed
                    && session.has_time(session.sampling_time(&[index]))
                    && session.open(index)?
                {
                    session.sample_at_pace(index)?;
                    after_each(session);
                }
            }
            // A tree of files gets a filesystem to itself.
            if session.cases()[build[0]].workload.is_files() {
                session.sampler.close()?;
            }
        }
        session.sampler.close()?;
    }
    session.round = first_round + rounds;

    // A sync takes long enough to matter between short rounds, and they lose little without it.
    if session.pace.time >= Duration::from_millis(20) {
        session.sync();
    }
    Ok(())
}

//! Searches one cipher's settings: drops clear losers early, then tries the winner against the
//! defaults on samples that played no part in choosing it.

use super::fixed::take_round;
use crate::measure::session::Session;
use crate::plan::search::{self, CONFIRMING};
use cipher::Flag;
use results::record::{Entry, Trial};
use results::settings::{LEAST_ROUNDS, Purpose};
use std::cmp::Reverse;
use std::time::Duration;
use system::error::{Error, Result};

/// The cases of the defaults, and of each other candidate that is still in the running.
pub struct Field {
    purpose: Purpose,
    pub defaults: Vec<usize>,
    pub rivals: Vec<Vec<usize>>,
}

impl Field {
    pub fn of(session: &Session, purpose: Purpose) -> Self {
        let mut rivals = results::settings::candidates(session.cases(), session.settings.strategy);
        Self {
            purpose,
            defaults: rivals.remove(0),
            rivals,
        }
    }

    /// A rival against the defaults, in the rounds from `first_round` on.
    fn trial(&self, session: &Session, challenger: &[usize], first_round: u32) -> Trial {
        let weight = |case: &usize| self.purpose.weight(&session.cases()[*case].workload);
        Trial {
            purpose: self.purpose,
            defaults: self.defaults.clone(),
            challenger: challenger.to_vec(),
            weights: self.defaults.iter().map(weight).collect(),
            first_round,
        }
    }

    /// Drops the rivals that have failed, and puts the best first.
    pub fn rank(&mut self, session: &Session) {
        let mut rivals = std::mem::take(&mut self.rivals);
        rivals.retain(|rival| rival.iter().all(|case| session.is_live(*case)));
        rivals.sort_by_cached_key(|rival| {
            Reverse(
                (results::analysis::tuning::score(session.record(), &self.trial(session, rival, 0))
                    * 1e6) as u64,
            )
        });
        self.rivals = rivals;
    }

    /// Records that only the rounds from here on may judge the best rival.
    pub fn begin_trial(&self, session: &mut Session) -> Result<()> {
        if !self.defaults.iter().all(|case| session.is_live(*case)) {
            return Err(Error::failed(
                "the present settings could not be measured, so there is nothing to tune against",
            ));
        }
        let trial = self.trial(
            session,
            self.rivals.first().unwrap_or(&self.defaults),
            session.round,
        );
        session.push(Entry::Trial(trial))
    }
}

fn time_left(session: &Session) -> Duration {
    session
        .settings
        .budget
        .unwrap_or(search::BUDGET)
        .0
        .saturating_sub(session.now())
}

pub fn run(session: &mut Session, purpose: Purpose) -> Result<()> {
    let mut field = Field::of(session, purpose);
    let mut references = session.behind(u32::MAX);
    references
        .retain(|case| !field.defaults.contains(case) && !field.rivals.concat().contains(case));

    // The defaults go first: they have figures whatever happens, and show what a candidate costs.
    take_round(session, &[&field.defaults[..], &references].concat())?;
    for case in field.rivals.concat() {
        session.can_run(case)?;
    }
    field.rank(session);
    narrow_down(session, &mut field)?;
    if session.is_out_of_time {
        return Ok(());
    }
    field.begin_trial(session)?;

    // The number of rounds is fixed beforehand: stopping when the result looks good would favour luck.
    // The references join in for as many rounds as give them an interval, if confirming can spare that.
    let pair = 2 * session.round_time(&field.defaults);
    let time = time_left(session).mul_f64(0.85);
    let for_references = session.round_time(&references) * LEAST_ROUNDS;
    let spare = time
        .checked_sub(for_references)
        .filter(|rest| *rest >= pair * *CONFIRMING.start());
    let fitting = spare.unwrap_or(time).div_duration_f64(pair) as u32;
    let rounds = if field.rivals.is_empty() {
        LEAST_ROUNDS
    } else {
        fitting.clamp(*CONFIRMING.start(), *CONFIRMING.end())
    };

    let end = session.now()
        + (pair * rounds + spare.map_or(Duration::ZERO, |_| for_references))
            .min(time_left(session));
    session.progress.expect(session.now(), end);
    let finalists = [field.defaults.clone(), field.rivals.concat()].concat();
    for round in 0..rounds {
        let beside = if spare.is_some() && round < LEAST_ROUNDS {
            &references[..]
        } else {
            &[]
        };
        if !take_round(session, &[&finalists, beside].concat())? {
            break;
        }
    }
    Ok(())
}

/// Halves the field until one rival is left. Confirming comes before breadth, since only that can end in advice.
fn narrow_down(session: &mut Session, field: &mut Field) -> Result<()> {
    let one = session.round_time(&field.defaults);
    let reserve = (2 * one * *CONFIRMING.start())
        .mul_f64(1.3)
        .max(time_left(session).mul_f64(0.35));

    // If even confirming is out of reach, the time goes on figures for as many candidates as it holds.
    // The sector size gains most, and then skipping the queues, so those candidates stay.
    let screening = time_left(session)
        .checked_sub(reserve)
        .unwrap_or(time_left(session));
    field.rivals.sort_by_key(|rival| {
        let setup = &session.cases()[rival[0]].setup;
        let skips_queue = |flag| matches!(flag, &Flag::NoReadWorkqueue | &Flag::NoWriteWorkqueue);
        Reverse((
            setup
                .flags()
                .is_none_or(|flags| flags.0.iter().all(skips_queue)),
            setup.sector_size(),
        ))
    });
    field.rivals.truncate(
        (screening.div_duration_f64(one) as usize)
            .saturating_sub(1)
            .max(1),
    );

    while field.rivals.len() > 1 {
        let wanted = [field.rivals.concat(), field.defaults.clone()].concat();
        let stage = one * (field.rivals.len() as u32 + 1);

        // Two rounds a stage where time allows: one unlucky sample should not put out the best.
        for _ in 0..if time_left(session) > reserve + 4 * stage {
            2
        } else {
            1
        } {
            take_round(session, &wanted)?;
        }
        field.rank(session);
        let has_time = time_left(session) > reserve + stage / 2;
        field.rivals.truncate(if has_time {
            field.rivals.len().div_ceil(2)
        } else {
            1
        });
    }
    Ok(())
}

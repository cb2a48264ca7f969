//! Gives the sides their turns, until the verdicts are settled or the time is spent.

use super::contender::{Contender, Stage, TurnTime};
use super::order::Order;
use super::prefix::Prefix;
use crate::measure::Output;
use crate::measure::progress::Progress;
use crate::policy::SHORTEST_TURN;
use results::record::{Ending, LOOKS_AT_TURNS, Record, Series};
use std::time::{Duration, Instant};
use system::error::{Context, Exit, Result};

/// The turns before the first look at the verdicts. Each later look comes after twice as many.
const FIRST_LOOK: u32 = 3;

#[derive(Clone, Copy)]
pub struct Limits {
    pub budget: Duration,
    pub turns: u32,
    pub may_use_kvm: bool,
}

impl Limits {
    /// The last look is the one after the last turn.
    pub const MOST_TURNS: u32 = FIRST_LOOK << (LOOKS_AT_TURNS - 1);
}

fn rounds_for(timing: &TurnTime) -> u32 {
    let wanted = SHORTEST_TURN.max(timing.overhead / 3);
    (wanted.div_duration_f64(timing.round).round() as u32).clamp(1, 100)
}

fn alternate(
    sides: &mut [Contender],
    mut order: Order,
    limits: Limits,
    output: &Output,
    is_settled: &dyn Fn(&[&Record]) -> bool,
) -> Result<()> {
    let mut id = [0; 8];
    getrandom::fill(&mut id).or_failed("cannot get a random name")?;
    let series = Series {
        id: hex::encode(id),
        boots: sides.iter().all(|side| side.prefix.boots),
    };
    let has_kvm = rustix::fs::access("/dev/kvm", rustix::fs::Access::WRITE_OK).is_ok();
    let mut progress = Progress::new(Duration::ZERO, limits.budget);
    let mut stage = Stage {
        series,
        output,
        start: Instant::now(),
        budget: limits.budget,
        emulates: !(has_kvm && limits.may_use_kvm),
        has_results: false,
        said: Default::default(),
    };

    for number in 0..limits.turns {
        let mut waiting: Vec<&mut Contender> = sides
            .iter_mut()
            .filter(|side| !side.is_given_up())
            .collect();
        // Whoever went first goes last, so that a steady drift favours nobody.
        if number % 2 == 1 {
            waiting.reverse();
        }

        let mut timings = Vec::new();
        let mut needed = Duration::ZERO;
        for side in waiting {
            if stage.left().is_zero() {
                break;
            }
            let begun = Instant::now();
            let timing = side.take_turn(&order, number, &mut stage)?;
            needed += timing.map_or(Duration::ZERO, |_| begun.elapsed());
            timings.extend(timing);
            progress.tick(stage.start.elapsed());
        }
        if number == 0 {
            order.rounds = timings.iter().map(rounds_for).max().unwrap_or(order.rounds);
        }

        let records: Option<Vec<&Record>> = sides.iter().map(Contender::record).collect();
        let is_look =
            (number + 1) % FIRST_LOOK == 0 && ((number + 1) / FIRST_LOOK).is_power_of_two();
        let has_rival =
            !sides[0].is_given_up() && sides[1..].iter().any(|side| !side.is_given_up());
        if !has_rival
            || stage.left() <= needed.mul_f64(1.2)
            || (is_look && records.is_some_and(|all| is_settled(&all)))
        {
            break;
        }
    }
    Ok(())
}

/// Returns the sides with whatever they measured, however it ended.
pub fn take_turns(
    prefixes: Vec<Prefix>,
    order: Order,
    limits: Limits,
    output: &Output,
    is_settled: &dyn Fn(&[&Record]) -> bool,
) -> (Vec<Contender>, Result<()>) {
    let mut sides: Vec<Contender> = prefixes.into_iter().map(Contender::new).collect();
    let outcome = alternate(&mut sides, order, limits, output, is_settled);

    let ending = match &outcome {
        Ok(()) => Ending::Complete,
        Err(error) if error.exit == Exit::Interrupted => Ending::Interrupted,
        Err(_) => Ending::Error,
    };
    let closed: Vec<Result<()>> = sides.iter_mut().map(|side| side.close(ending)).collect();
    (sides, outcome.and(closed.into_iter().collect()))
}

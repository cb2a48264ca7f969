//! Searches one cipher's settings: drops clear losers early, then tries the winner against the
//! defaults on samples that played no part in choosing it.

use super::Session;
use crate::analysis::stats::Estimate;
use crate::analysis::tuning::gains;
use crate::cipher::{Flag, Flags};
use crate::error::{Error, Result};
use crate::plan::{Case, Plan, Rw, Settings, Setup, View, Workload, cost};
use crate::record::{Entry, Purpose, Trial};
use crate::units::{Bytes, Time};
use std::time::Duration;

/// The preset's name in a search's result.
pub const NAME: &str = "tune";
pub const TIME: Duration = Duration::from_secs(120);
/// Eight pairs are the fewest that give a 99% interval.
const CONFIRMING: std::ops::RangeInclusive<u32> = 8..=30;

/// What is measured for a purpose, and how much each counts. Beside a background write, it is the
/// slowest reads that count.
pub fn workloads(purpose: Purpose, read_only: bool) -> Vec<(Workload, f64)> {
    let of = |rw, kib, depth| Workload {
        rw: Some(rw),
        block_size: Some(Bytes::kib(kib)),
        threads: Some(1),
        iodepth: Some(depth),
        ..Workload::default()
    };
    let (read, write, tail) =
        (of(Rw::Read, 1024, 8), of(Rw::Write, 1024, 8), Workload { background: true, ..of(Rw::RandRead, 4, 1) });
    let mut all = match purpose {
        Purpose::Desktop => vec![(tail, 3.0), (of(Rw::RandRead, 4, 1), 2.0), (read, 1.0), (write, 1.0)],
        Purpose::Server => {
            vec![(of(Rw::RandRead, 4, 32), 2.0), (of(Rw::RandWrite, 4, 32), 2.0), (tail, 1.0), (read, 1.0)]
        }
        Purpose::Nas => vec![(read, 3.0), (write, 3.0), (tail, 1.0)],
    };
    all.retain(|(workload, _)| !(read_only && workload.writes()));
    all
}

/// The sets worth trying. `no_write_workqueue` makes `submit_from_crypt_cpus` redundant.
pub fn flag_sets() -> Vec<Flags> {
    use Flag::*;
    let sets: [&[Flag]; 8] = [
        &[],
        &[NoReadWorkqueue],
        &[NoWriteWorkqueue],
        &[NoReadWorkqueue, NoWriteWorkqueue],
        &[SameCpuCrypt],
        &[SubmitFromCryptCpus],
        &[SameCpuCrypt, SubmitFromCryptCpus],
        &[HighPriority],
    ];
    sets.iter().map(|set| Flags(set.iter().copied().collect())).collect()
}

/// The plan of a search: each candidate under each workload, the defaults first.
pub fn plan(
    candidates: Vec<Setup>,
    workloads: &[(Workload, f64)],
    base: Plan,
    budget: Time,
    time: Option<Time>,
) -> Plan {
    // Halving in stages of two rounds visits each candidate about four times, and confirming adds two a round.
    let visits = 4 * candidates.len() as u32 + 2 * *CONFIRMING.end();
    let fitting = Duration::from_millis(
        (budget.0 / visits / workloads.len() as u32).mul_f64(0.7).as_millis().clamp(20, 1000) as u64,
    );
    let settings = Settings {
        preset: Some(NAME.into()),
        // As many full rounds as would write what the search may.
        rounds: Some(visits.div_ceil(candidates.len() as u32) + 2),
        time: Some(time.unwrap_or(Time(fitting))),
        budget: Some(budget),
        view: Some(View::Latency),
        short_list: false,
        ..base.settings
    };
    let cases = candidates.into_iter().flat_map(|setup| {
        workloads.iter().map(move |(workload, _)| Case { setup: setup.clone(), workload: *workload })
    });
    Plan { cases: cases.collect(), settings }
}

pub fn search(session: &mut Session, purpose: Purpose, weights: &[f64], budget: Duration) -> Result<()> {
    let cases = session.record().header.cases.clone();
    let all: Vec<Vec<usize>> =
        (0..cases.len()).collect::<Vec<_>>().chunks(weights.len()).map(<[usize]>::to_vec).collect();
    let trial = |challenger: &Vec<usize>, first_round| Trial {
        purpose,
        defaults: all[0].clone(),
        challenger: challenger.clone(),
        weights: weights.to_vec(),
        first_round,
    };
    let is_live =
        |session: &Session, candidate: &Vec<usize>| candidate.iter().all(|case| session.live().contains(case));
    let round_time = |session: &Session, wanted: &[usize]| {
        session.pace.round(&cases, &cost::visits(&cases, wanted.iter().copied()), &session.overheads)
    };
    let left = |session: &Session| budget.saturating_sub(session.started.elapsed());

    let mut field: Vec<&Vec<usize>> = all[1..].iter().filter(|candidate| is_live(session, candidate)).collect();
    let pair = 2 * round_time(session, &all[0]);
    let reserve = (pair * *CONFIRMING.start()).mul_f64(1.3).max(budget.mul_f64(0.35));
    while field.len() > 1 && is_live(session, &all[0]) {
        let wanted: Vec<usize> = field.iter().copied().chain([&all[0]]).flatten().copied().collect();
        // Two rounds a stage where time allows: one unlucky sample should not put out the best.
        let rounds = if left(session) > reserve + 4 * round_time(session, &wanted) { 2 } else { 1 };
        for _ in 0..rounds {
            session.round(&wanted)?;
        }
        field.retain(|candidate| is_live(session, candidate));
        let score = |candidate: &&Vec<usize>| {
            Estimate::of(gains(session.record(), &trial(candidate, 0)), 0.95).map_or(0.0, |gain| gain.median)
        };
        field.sort_by_cached_key(|candidate| std::cmp::Reverse((score(candidate) * 1e6) as u64));
        field.truncate(if left(session) > reserve + round_time(session, &wanted) / 2 {
            field.len().div_ceil(2)
        } else {
            1
        });
    }
    if !is_live(session, &all[0]) {
        return Err(Error::failed("the default settings could not be measured, so there is nothing to tune against"));
    }
    let challenger = field.first().copied().unwrap_or(&all[0]);
    // The number of rounds is fixed beforehand: stopping when the result looks good would favour luck.
    let rounds =
        (left(session).mul_f64(0.85).div_duration_f64(pair) as u32).clamp(*CONFIRMING.start(), *CONFIRMING.end());
    session.push(Entry::Trial(trial(challenger, session.next_round)))?;
    let (wanted, rounds) = if field.is_empty() {
        (all[0].clone(), cost::LEAST_ROUNDS)
    } else {
        ([&all[0][..], challenger].concat(), rounds)
    };
    for _ in 0..rounds {
        if !session.round(&wanted)? {
            break;
        }
    }
    Ok(())
}

//! Fits a run to the machine: what to leave off a slow disk, and what a round really costs.

use crate::cipher::{self, Security};
use crate::engine::Rig;
use crate::error::{Exit, Result};
use crate::load::{Buffer, memory};
use crate::plan::cost::{self, Overheads, Pace};
use crate::plan::{Case, Setup, Workload};
use crate::stack::Wanted;
use crate::transform::{Transform, Way};
use crate::units::Bytes;
use std::time::{Duration, Instant};

/// A sample on a slow disk has to span many requests.
pub const SLOW_TIME: Duration = Duration::from_millis(500);

/// Keeps the baseline, the default cipher, and the two other sound ones that are fastest in memory.
/// Says whether any were left out.
pub fn trim(cases: &mut Vec<Case>, runnable: &[usize]) -> bool {
    let speed = |setup: &Setup| {
        let wanted = Wanted::new(setup.ciphers().pop()?, String::new()).ok()?;
        let cipher = || Transform::new(&wanted.keyed, &wanted.key, 4096);
        let timed = memory::run(
            &cipher,
            Way::Encrypt,
            &Workload::default(),
            Duration::from_millis(20),
            &mut Buffer::new(0).ok()?,
        );
        timed.ok().map(|(bytes, seconds)| bytes as f64 / seconds)
    };
    let sound = |setup: &&Setup| setup.safety().1.is_some_and(|rating| rating.security == Security::Sound);
    let mut ranked: Vec<(f64, (String, Option<u32>))> = Vec::new();
    for setup in cost::visits(cases, runnable.iter().copied()).iter().map(|visit| &cases[visit[0]].setup).filter(sound)
    {
        let name = (setup.cipher.clone(), setup.key_bits);
        let is_default = cipher::DEFAULT.0.starts_with(&name.0) && name.1 == Some(cipher::DEFAULT.1);
        if ranked.iter().all(|(_, other)| *other != name) {
            ranked.push((if is_default { f64::INFINITY } else { speed(setup).unwrap_or(0.0) }, name));
        }
    }
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    ranked.truncate(3);
    let before = cases.len();
    cases.retain(|Case { setup, .. }| {
        setup.is_baseline()
            || ranked.is_empty()
            || ranked.iter().any(|(_, name)| *name == (setup.cipher.clone(), setup.key_bits))
    });
    cases.len() < before
}

/// The usual queue alone would take a slow disk seconds to drain.
pub fn shorten_queues(cases: &mut [Case]) {
    let usual = |workload: &&mut Workload| (workload.block_size, workload.iodepth) == (Some(Bytes::mib(1)), Some(8));
    cases.iter_mut().map(|case| &mut case.workload).filter(usual).for_each(|workload| workload.iodepth = Some(2));
}

/// Tries a spread of cases, unrecorded, to learn what a visit and a sample cost here. It warms the machine up too.
pub fn trial(rig: &mut Rig, cases: &[Case], runnable: &[usize], pace: Pace) -> Result<Overheads> {
    let mut overheads = Overheads::guess(cases);
    let visits = cost::visits(cases, runnable.iter().copied());
    let tries = (runnable.len() * pace.rounds as usize / 24).clamp(2, 24).min(runnable.len());
    let visited = tries.div_ceil(2).min(visits.len());
    // A long sample teaches nothing that a short one does not, unless it stops at its cap.
    let short = Pace { time: pace.time.min(Duration::from_millis(250)), ..pace };
    let (mut building, mut timed) = (Vec::new(), [Vec::new(), Vec::new()]);
    for turn in 0..visited {
        let visit = &visits[(2 * turn + 1) * visits.len() / (2 * visited)];
        let (first, start) = (&cases[visit[0]], Instant::now());
        let bench = match rig.open(&first.setup, first.unit() as usize) {
            Err(error) if error.exit == Exit::Interrupted => return Err(error),
            // It will fail again in the first round, and be recorded then.
            Err(_) => continue,
            Ok(bench) => bench,
        };
        let mut spent = start.elapsed();
        let count = (tries / visited).min(visit.len());
        for case in (0..count)
            .map(|nth| &cases[visit[(turn * count + nth) * 37 % visit.len()]])
            .filter(|case| case.unit() == first.unit() || case.setup.is_baseline())
        {
            let start = Instant::now();
            if bench.obstacle(&case.workload).is_none()
                && let Ok(samples) = rig.sample(&bench, case, short)
                && let Some(sample) = samples.first()
            {
                let lasted = sample.seconds.min(short.time.as_secs_f64());
                let extra = (start.elapsed() / cost::samples_in(case)).saturating_sub(Duration::from_secs_f64(lasted));
                timed[usize::from(case.workload.writes())].push((lasted / short.time.as_secs_f64(), extra));
            }
        }
        let start = Instant::now();
        bench.close()?;
        spent += start.elapsed();
        building.push(spent);
    }
    crate::interrupt::check()?;
    building.sort();
    // The first visit also loads code and builds what later ones share, so the mean would be too high.
    overheads.visit = building.get(building.len().saturating_sub(1) / 2).copied().unwrap_or(overheads.visit);
    for (overhead, timed) in overheads.sample.iter_mut().zip(timed).filter(|(_, timed)| !timed.is_empty()) {
        let count = timed.len() as u32;
        *overhead = (
            timed.iter().map(|one| one.0).sum::<f64>() / f64::from(count),
            timed.iter().map(|one| one.1).sum::<Duration>() / count,
        );
    }
    Ok(overheads)
}

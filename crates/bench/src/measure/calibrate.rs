//! Unrecorded tries that show what building and sampling cost here. They warm the machine up too.

use super::estimate::{self, Overheads, Pace};
use super::sampler::Sampler;
use super::write_limit::{WriteKind, WriteShares};
use crate::plan::{Plan, wear};
use crate::policy::{SHORT_SAMPLE, TRIAL};
use crate::testbed::{Timing, builds};
use results::record::Sample;
use std::time::Duration;
use system::error::Result;
use system::group::grouped;

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// A spread of the `wanted` cases, grouped by their builds. It has the first case of each kind of writing.
fn spread(plan: &Plan, wanted: &[usize]) -> Vec<Vec<usize>> {
    let pace = Pace::of(plan);
    let all = builds(&plan.cases, wanted);
    let tries = (wanted.len() * pace.rounds as usize / 24).clamp(2, 24);
    let tried = tries.div_ceil(2).min(all.len());

    let mut picked: Vec<Vec<usize>> = Vec::new();
    for turn in 0..tried {
        let build = &all[(2 * turn + 1) * all.len() / (2 * tried)];
        let count = (tries / tried).min(build.len());
        picked.push(
            (0..count)
                .map(|nth| build[(turn * count + nth) * 37 % build.len()])
                .collect(),
        );
    }

    let writing = wanted
        .iter()
        .copied()
        .filter(|index| pace.most_written(&plan.cases[*index]) > 0);
    let mut firsts: Vec<usize> = grouped(writing, |index| WriteKind::of(&plan.cases[*index]))
        .iter()
        .map(|same| same[0])
        .collect();
    firsts.retain(|index| WriteKind::of(&plan.cases[*index]).is_some());
    for build in &mut picked {
        build.retain(|index| !firsts.contains(index));
    }
    picked.retain(|build| !build.is_empty());
    picked.splice(..0, builds(&plan.cases, &firsts));
    picked
}

/// Tries some of the `wanted` cases. One that fails will fail again, and be recorded then.
pub fn overheads(sampler: &mut dyn Sampler, plan: &Plan, wanted: &[usize]) -> Result<Overheads> {
    let cases = &plan.cases;
    let pace = Pace::of(plan);
    let patience = estimate::patience(&plan.settings, TRIAL);
    let end = sampler.now() + patience;

    let mut building = Vec::new();
    let mut lasted = [Vec::new(), Vec::new()];
    let mut extra = [Vec::new(), Vec::new()];
    let mut written = WriteShares::default();
    let mut bytes = 0;
    for (turn, build) in spread(plan, wanted).iter().enumerate() {
        sampler.check()?;
        if turn > 0 && sampler.now() > end {
            break;
        }
        let begun = sampler.now();
        if sampler.open(&cases[build[0]]).is_err() {
            continue;
        }
        let opening = sampler.now() - begun;

        for case in build.iter().map(|index| &cases[*index]) {
            let whole = pace.timing(case);
            let time = whole.time.min(SHORT_SAMPLE).min(patience / 4);
            let begun = sampler.now();
            let samples = sampler
                .sample(case, Timing { time, ..whole })
                .unwrap_or_default();
            let Some(sample) = samples.first() else {
                continue;
            };

            let own: u64 = samples.iter().map(Sample::written).sum();
            bytes += (own * wear::growth(case)).min(pace.most_written(case));

            let way = usize::from(case.workload.writes());
            let seconds = sample.seconds.min(time.as_secs_f64());
            let took = (sampler.now() - begun) / estimate::passes(case);
            lasted[way].push(seconds / time.as_secs_f64());
            extra[way].push((took.as_secs_f64() - seconds).max(0.0));
            if let Some(cap) = whole
                .write_cap
                .filter(|cap| cap.0 > 0 && sample.direction.encrypts())
            {
                written.add(
                    case,
                    sample.speed() * whole.time.as_secs_f64() / cap.0 as f64,
                );
            }
        }

        let begun = sampler.now();
        sampler.close()?;
        building.push(opening + (sampler.now() - begun));
    }
    sampler.check()?;

    // The first build also loads code and makes what later ones share, so the mean would be too high.
    let mut overheads = Overheads::assumed(cases, 1);
    building.sort();
    overheads.build = building
        .get(building.len().saturating_sub(1) / 2)
        .copied()
        .unwrap_or(overheads.build);
    overheads.write_shares = written;
    overheads.written = bytes;
    for way in 0..2 {
        if let Some((share, seconds)) = mean(&lasted[way]).zip(mean(&extra[way])) {
            overheads.sample[way] = (share, Duration::from_secs_f64(seconds));
        }
    }
    Ok(overheads)
}

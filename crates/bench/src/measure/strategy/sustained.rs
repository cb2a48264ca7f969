//! Writes until a disk's fast buffer is full, and only then sets the ciphers beside the baseline.

use crate::measure::session::Session;
use crate::plan::sustained::{self, LEADING};
use crate::testbed::Timing;
use results::record::{Entry, Stretch};
use results::settings::LEAST_ROUNDS;
use std::time::Duration;
use system::error::{Error, Result};

/// Writes one stretch through the baseline, for the curve alone. Returns how long that took.
fn write_stretch(session: &mut Session, baseline: usize, timing: Timing) -> Result<Duration> {
    let case = session.cases()[baseline].clone();
    let begun = session.now();
    session.sampler.open(&case)?;
    for sample in session.sampler.sample(&case, timing)? {
        session.push(Entry::Stretch(Stretch {
            bytes: sample.bytes,
            seconds: sample.seconds,
        }))?;
    }
    session.sampler.close()?;
    Ok(session.now() - begun)
}

pub fn run(session: &mut Session) -> Result<()> {
    let cases = session.behind(u32::MAX);
    let baseline = cases
        .iter()
        .copied()
        .find(|case| session.cases()[*case].setup.is_baseline());
    let baseline =
        baseline.ok_or_else(|| Error::failed("there is no baseline to write through"))?;

    // A part of a budget is kept for the ciphers, and no stretch may use up the rest.
    let budget = session
        .settings
        .budget
        .map_or(Duration::MAX, |budget| budget.0);
    let bytes = sustained::stretch(
        session.cases(),
        session.record().header.settings.size.unwrap_or_default(),
    );
    // Blocks that are written again are soon dropped from the buffer, so it might never fill.
    let timing = Timing {
        continues: true,
        ..Timing::whole(session.pace.time.min(budget / 20), Some(bytes))
    };

    let in_rounds = sustained::stretches(session.cases()) - LEADING;
    for written in 1..=LEADING {
        let took = write_stretch(session, baseline, timing)?;
        let has_settled = results::analysis::Curve::has_settled(session.record());
        let left = in_rounds + if has_settled { 0 } else { LEADING - written };
        session
            .progress
            .expect(session.now(), budget.min(session.now() + took * left));

        if has_settled || session.now() > budget / 5 * 3 {
            break;
        }
    }

    // A disk empties its buffer while a slow cipher writes, so each round fills it again first.
    for _ in 0..LEAST_ROUNDS {
        let took = write_stretch(session, baseline, timing)?;
        for &index in &cases {
            if session.has_time(2 * took) && session.open(index)? {
                session.sample(index, timing)?;
            }
            session.sampler.close()?;
        }
        session.round += 1;
        session.sync();
        session.progress.tick(session.now());
        if session.is_out_of_time {
            break;
        }
    }
    Ok(())
}

//! A whole run, new or resumed: it claims the storage, says what it will take, measures, and takes
//! everything down.

use super::estimate::{self, Conditions, Overheads, RunEstimate};
use super::output::Output;
use super::sampler::{OnTestbed, Sampler};
use super::session::Session;
use super::write_limit::WriteLimit;
use super::{calibrate, identity, strategy};
use crate::plan::Plan;
use crate::policy;
use crate::testbed::Testbed;
use results::case::{Unmeasured, Workload};
use results::record::file::Recorder;
use results::record::{Ending, Entry, Event, Header, Record};
use results::settings::{Settings, Strategy};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use system::error::{Error, Exit, Result};
use system::facts::Host;
use system::host::usage::{self, Meter};
use system::text::count;
use system::ui;
use system::units::{Bytes, Time, about};

/// What is left when a run is over, however it ended.
pub struct Finished {
    pub record: Record,
    pub path: Option<PathBuf>,
    pub error: Option<Error>,
}

/// What is known of a run before its first sample.
pub struct Forecast {
    pub estimate: RunEstimate,
    pub(super) overheads: Overheads,
    /// The cases that cannot run, as far as that has been asked, and how many may.
    unmeasured: Vec<(usize, Unmeasured)>,
    runnable: usize,
}

impl Forecast {
    /// `rounds_taken` is empty for a new run. Only a fixed run needs a trial: the others go by the clock.
    pub fn of(sampler: &mut dyn Sampler, plan: &Plan, rounds_taken: &[u32]) -> Result<Self> {
        let is_fixed = plan.settings.strategy == Strategy::Fixed;
        let mut unmeasured = Vec::new();
        let mut runnable = Vec::new();

        let end = estimate::time_for_asking(plan.settings.budget);
        for (index, case) in plan.cases.iter().enumerate() {
            let has_time = is_fixed && end.is_none_or(|end| sampler.now() < end);
            let why = if has_time {
                sampler.reason_to_skip(case)?
            } else {
                crate::scheme::check(case).err()
            };
            match why {
                Some(why) => unmeasured.push((index, why)),
                None => runnable.push(index),
            }
        }

        let overheads = if is_fixed {
            calibrate::overheads(sampler, plan, &runnable)?
        } else {
            Overheads::assumed(&plan.cases, 1)
        };
        let rounds = plan.settings.rounds.unwrap_or(1);
        let taken: u32 = runnable
            .iter()
            .filter_map(|index| rounds_taken.get(*index))
            .map(|taken| rounds.min(*taken))
            .sum();
        let conditions = Conditions {
            overheads,
            spent: sampler.now(),
            is_slow: plan
                .cases
                .iter()
                .any(|case| sampler.medium(&case.setup).is_slow),
            fill_speed: plan
                .cases
                .iter()
                .find_map(|case| sampler.medium(&case.setup).fill_speed),
            share_left: 1.0 - f64::from(taken) / (f64::from(rounds) * runnable.len().max(1) as f64),
        };
        Ok(Self {
            estimate: RunEstimate::of(plan, &runnable, conditions),
            overheads,
            unmeasured,
            runnable: runnable.len(),
        })
    }

    /// `writes` are the bytes that the whole run is expected to write to a disk, and the most that it may.
    fn announce(&self, settings: &Settings, writes: Option<(Bytes, Bytes)>) {
        let RunEstimate {
            pace,
            time,
            longest,
            fits,
            ..
        } = self.estimate;
        if (self.runnable == 0 && !settings.kdf) || settings.strategy == Strategy::Sustained {
            return;
        }

        let mut text = format!("This will take about {}", about(time));
        if longest > time {
            text += &format!(", or up to {} if the speeds vary", about(longest));
        }
        if let Some((expected, most)) = writes {
            text += &if expected < most {
                format!(". It should write about {expected}, and writes at most {most} in all")
            } else {
                format!(". It writes at most {most} in all")
            };
        }
        // Getting ready has used up the budget, which the run says by itself.
        if time.is_zero() {
            return;
        }
        ui::say(text + ".");

        if let Some(budget) = settings.budget.filter(|_| !fits && self.runnable > 0) {
            let rounds = count(pace.rounds as usize, "round");
            ui::warn(format!(
                "--budget {budget} may be too short for all {rounds}, and then some rows get fewer samples"
            ));
        }
    }

    /// Measures into `recorder`, and says how that ended. Samples may write `writable`.
    pub fn measure(
        self,
        sampler: &mut dyn Sampler,
        recorder: &mut Recorder,
        plan: &Plan,
        writable: Bytes,
    ) -> (Result<()>, Ending) {
        let mut session = Session::new(sampler, recorder, plan, &self, writable);
        let mut unmeasured = self.unmeasured.into_iter();
        let excluded = unmeasured.try_for_each(|(case, why)| session.exclude(case, why));
        let outcome = excluded.and_then(|()| strategy::run(&mut session));

        let is_cut_short = session.is_out_of_time
            && session.settings.budget.is_some()
            && !session.behind(session.pace.rounds).is_empty();
        let ending = match &outcome {
            Err(error) if error.exit == Exit::Interrupted => Ending::Interrupted,
            Err(_) => Ending::Error,
            Ok(()) if is_cut_short => Ending::Budget,
            Ok(()) => Ending::Complete,
        };
        (outcome, ending)
    }
}

/// Whether other programs keep the CPUs busy. Nothing of ours runs meanwhile.
fn is_machine_busy() -> bool {
    let busy_share = |time| {
        let before = Meter::Machine.read()?;
        std::thread::sleep(time);
        Some(
            (Meter::Machine.read()? - before)
                / Duration::as_secs_f64(&time)
                / f64::from(usage::all_cpus()),
        )
    };
    policy::WATCHING_OTHERS
        .into_iter()
        .all(|time| busy_share(time) > Some(policy::BUSY_MACHINE))
}

/// Runs the guards, states the limit on writes, and only then fills the space.
/// `verify` gets the storage's identity before anything is written to it.
fn claim(
    testbed: &mut Testbed,
    plan: &Plan,
    host: &Host,
    verify: impl FnOnce(&str) -> Result<()>,
) -> Result<WriteLimit> {
    let possible = testbed.claim_for(plan, estimate::patience(&plan.settings, policy::FILLING))?;
    verify(testbed.identity())?;

    let (size, members) = testbed.space();
    let limit = WriteLimit::of(plan, &possible, size, members);
    testbed.say_what_is_measured(plan, host, limit.total());
    testbed.prepare()?;
    Ok(limit)
}

fn header(testbed: &Testbed, plan: &Plan, estimate: &RunEstimate, host: Host) -> Result<Header> {
    Ok(Header {
        started: Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string()),
        identity: Some(identity::new(&host, testbed.identity())?),
        disk: testbed.disk(),
        volume: testbed.volume.clone(),
        settings: Settings {
            rounds: Some(estimate.pace.rounds),
            time: Some(Time(estimate.pace.time)),
            size: testbed.disk().map(|_| testbed.space().0),
            ..plan.settings.clone()
        },
        cases: plan.cases.clone(),
        host,
        ..Header::new()
    })
}

/// Measures, takes everything down, and closes the record. `was_busy` is `None` where other work is not watched.
fn finish(
    mut sampler: OnTestbed,
    forecast: Forecast,
    plan: &Plan,
    limit: WriteLimit,
    (mut recorder, path): (Recorder, Option<PathBuf>),
    was_busy: Option<bool>,
) -> Finished {
    let throttling = usage::throttling();
    let (outcome, ending) = forecast.measure(&mut sampler, &mut recorder, plan, limit.sampling);

    let is_busy = was_busy.is_some_and(|was_busy| was_busy || is_machine_busy());
    let events = sampler.testbed.events(plan.settings.strategy);
    let mut events = events
        .into_iter()
        .chain(is_busy.then_some(Event::BusyMachine));
    let throttled = (usage::throttling() > throttling).then_some(Entry::Throttled {});
    let mut last = throttled.into_iter().chain([Entry::End(ending)]);
    let written = events
        .try_for_each(|event| recorder.note(event))
        .and_then(|()| last.try_for_each(|entry| recorder.push(entry)));

    let removed = sampler.testbed.close();
    recorder.sync();
    Finished {
        record: recorder.record,
        path,
        error: removed.and(outcome).and(written).err(),
    }
}

/// Starts the clock, and says how long the run will take. What it has seen of the disk narrows the limit on writes.
fn begin<'a>(
    testbed: &'a mut Testbed,
    plan: &Plan,
    limit: &mut WriteLimit,
    command_started: Instant,
    rounds_taken: &[u32],
) -> Result<(OnTestbed<'a>, Forecast)> {
    // A budget covers the whole command. The usual minute covers only measuring, so that a machine that
    // is slow to get ready still gets enough samples.
    let started = match plan.settings.budget {
        Some(_) => command_started,
        None => Instant::now(),
    };
    let mut sampler = OnTestbed { testbed, started };
    let forecast = Forecast::of(&mut sampler, plan, rounds_taken)?;
    let expected = limit.narrow(
        plan,
        &forecast.estimate,
        &forecast.overheads,
        sampler.testbed.space().0,
    );
    let writes = sampler
        .testbed
        .writes_to_disk()
        .then_some((expected, limit.total()));
    forecast.announce(&plan.settings, writes);
    Ok((sampler, forecast))
}

fn warn_if_busy() -> bool {
    let is_busy = is_machine_busy();
    if is_busy {
        ui::warn("other programs are keeping the CPUs busy, so the figures will be rough");
    }
    is_busy
}

pub fn run(
    mut testbed: Testbed,
    mut plan: Plan,
    output: &Output,
    started: Instant,
) -> Result<Finished> {
    // The turns of `versus` share whatever else runs.
    let was_busy = (!output.is_unsaved).then(warn_if_busy);
    let mut limit = claim(&mut testbed, &plan, &system::host::describe(), |_| Ok(()))?;

    // The usual queue alone would take a slow disk seconds to drain.
    if testbed.disk().is_some_and(|disk| disk.slow)
        && plan.settings.short_list
        && plan.settings.usual_depth
    {
        for case in &mut plan.cases {
            if let Workload::Io(io) = &mut case.workload {
                io.iodepth = io.iodepth.min(2);
            }
        }
    }

    let (sampler, forecast) = begin(&mut testbed, &plan, &mut limit, started, &[])?;
    let host = sampler.testbed.host();
    let saved = output.create(header(sampler.testbed, &plan, &forecast.estimate, host)?)?;
    Ok(finish(sampler, forecast, &plan, limit, saved, was_busy))
}

/// Measures ciphers in memory, without a word and without saving the result.
pub(crate) fn briefly(mut testbed: Testbed, plan: &Plan) -> Result<Record> {
    let mut sampler = OnTestbed {
        testbed: &mut testbed,
        started: Instant::now(),
    };
    let forecast = Forecast::of(&mut sampler, plan, &[])?;
    let recorder = Recorder::unsaved(header(
        sampler.testbed,
        plan,
        &forecast.estimate,
        system::host::describe(),
    )?);

    let finished = finish(
        sampler,
        forecast,
        plan,
        WriteLimit::default(),
        (recorder, None),
        None,
    );
    finished.error.map_or(Ok(finished.record), Err)
}

/// Goes on with a result. Its cases come from the file; its storage, and consent, from the command line alone.
pub fn resume(
    mut testbed: Testbed,
    path: &Path,
    budget: Option<Time>,
    started: Instant,
) -> Result<Finished> {
    let (mut recorder, whole) = Recorder::reopen(path)?;
    let header = recorder.record.header.clone();
    let host = system::host::describe();
    identity::check(&header, &host, None)?;
    identity::check_resumable(&mut testbed, &header)?;

    // `--precision` is a goal and a time for it, and so both hold again.
    let budget = budget.or(header.settings.precision.and(header.settings.budget));
    let plan = Plan {
        settings: Settings {
            budget,
            ..header.settings.clone()
        },
        cases: header.cases.clone(),
    };
    let was_busy = warn_if_busy();
    let mut limit = claim(&mut testbed, &plan, &host, |storage| {
        identity::check(&header, &host, Some(storage))
    })?;

    let (sampler, forecast) = begin(
        &mut testbed,
        &plan,
        &mut limit,
        started,
        &recorder.record.rounds_taken(),
    )?;
    recorder.resume(whole)?;
    Ok(finish(
        sampler,
        forecast,
        &plan,
        limit,
        (recorder, Some(path.into())),
        Some(was_busy),
    ))
}

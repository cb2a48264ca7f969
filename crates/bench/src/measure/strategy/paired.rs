//! Spends the time where it decides the answer: on the baseline, the likely advice and its real
//! challengers, side by side, until the answer is precise or the time is up.

use super::fixed;
use super::slices::{self, Slicing};
use crate::measure::estimate;
use crate::measure::session::Session;
use crate::policy::{self, FIRST_LOOK, MINOR_SHARE, SETTLED};
use crate::testbed::Timing;
use results::analysis::advice::Priorities;
use results::case::{Case, Setup, Storage, Workload};
use results::record::{Entry, Event, Screening};
use results::settings::LEAST_ROUNDS;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;
use system::error::Result;
use system::group::grouped;
use system::ui;
use system::units::{Bytes, Percent, about};

struct PairedRun<'s, 'a> {
    session: &'s mut Session<'a>,
    precision: f64,
    priorities: Priorities,
    /// Whether every setup can stay open on the same blocks, and so take turns in slices.
    stays_open: bool,
    slicings: HashMap<Case, Slicing>,
    written: HashMap<Workload, u64>,
    /// The time spent on all samples, and on those of cases that were not important then.
    sampling: Duration,
    on_minor_cases: Duration,
}

pub fn run(session: &mut Session, in_slices: bool) -> Result<()> {
    let looks = estimate::looks_after(&session.settings, session.now());
    session.push(Entry::Event(Event::Looks(looks.len() as u32)))?;
    if session.settings.short_list && session.record().screenings().next().is_none() {
        screen(session)?;
    }

    let can_share = |case: &Case| session.sampler.medium(&case.setup).is_shared;
    let mut run = PairedRun {
        stays_open: in_slices && session.cases().iter().all(can_share),
        precision: session.settings.precision.map_or(SETTLED, Percent::share),
        priorities: Priorities::default(),
        slicings: HashMap::new(),
        written: HashMap::new(),
        sampling: Duration::ZERO,
        on_minor_cases: Duration::ZERO,
        session,
    };

    let last = looks[looks.len() - 1];
    for look in looks {
        run.sample_until(look)?;
        if run.is_settled() || run.session.is_out_of_time {
            break;
        }
        if look < last && run.session.progress.announced_end < last {
            run.say_why_it_goes_on(last);
        }
    }
    run.complete_rows()
}

/// Times each cipher in memory. One that is no faster there than the likely advice cannot beat it on the disk.
fn screen(session: &mut Session) -> Result<()> {
    let mut on_storage = session.behind(u32::MAX);
    on_storage.retain(|index| {
        let setup = &session.cases()[*index].setup;
        !setup.is_baseline() && !setup.in_memory()
    });
    let ciphers = grouped(on_storage, |index| session.cases()[*index].setup.ciphers());
    if ciphers.len() < 2 || session.record().header.volume.is_some() {
        return Ok(());
    }

    let end = session.now() + estimate::patience(&session.settings, FIRST_LOOK / 2);
    for index in ciphers.iter().map(|cases| cases[0]) {
        if session.now() > end || !session.can_run(index)? {
            continue;
        }
        let case = Case {
            setup: Setup {
                storage: Storage::Memory,
                ..session.cases()[index].setup.clone()
            },
            workload: Workload::Cipher {
                block: Bytes::kib(64),
                threads: 1,
            },
        };

        // Other work only ever slows a cipher, so the best try counts. A failure will show on the disk.
        let mut best = 0.0;
        if session.sampler.open(&case).is_ok() {
            for _ in 0..3 {
                let samples = session
                    .sampler
                    .sample(&case, Timing::whole(policy::SLICE, None))
                    .unwrap_or_default();
                best = f64::max(
                    best,
                    samples.iter().map(|one| one.speed()).sum::<f64>() / 2.0,
                );
            }
        }
        session.sampler.close()?;
        if best > 0.0 {
            session.push(Entry::Screening(Screening {
                case: index,
                bytes_per_second: best,
            }))?;
        }
    }
    Ok(())
}

impl PairedRun<'_, '_> {
    fn is_settled(&self) -> bool {
        self.priorities.widest <= self.precision && !self.priorities.has_close_call
    }

    fn say_why_it_goes_on(&mut self, end: Duration) {
        let why = match self.priorities.widest {
            widest if widest.is_infinite() => "There are too few samples so far".into(),
            widest if widest > policy::NO_ANSWER => {
                "The speeds vary too much for an answer so far".into()
            }
            widest if widest > self.precision => format!(
                "The speeds vary: the cost is only known to within {:.0}%",
                widest * 100.0
            ),
            _ => "Two choices are too close to call".into(),
        };
        let left = about(end.saturating_sub(self.session.now()));
        ui::say(format!(
            "{why}. Measuring for up to {left} more; press Ctrl-C for the answer so far."
        ));
        self.session.progress.announced_end = end;
    }

    fn judge_again(&mut self) {
        self.priorities =
            results::analysis::advice::priorities(self.session.record(), self.precision);
        // Whoever names ciphers wants a good figure for each.
        if !self.session.settings.short_list {
            self.priorities.important = self.session.behind(u32::MAX);
        }
    }

    fn sample_until(&mut self, look: Duration) -> Result<()> {
        let mut next_judging = Duration::ZERO;
        while (self.session.now() < look || !self.session.has_answer)
            && !self.session.is_out_of_time
        {
            if self.session.now() >= next_judging {
                self.judge_again();
                self.session.sync();
                next_judging = self.session.now().mul_f64(1.05);
            }
            let important = self
                .priorities
                .important
                .iter()
                .filter(|case| self.session.is_live(**case));
            if important.count() == 0
                || self
                    .session
                    .record()
                    .events()
                    .any(|event| *event == Event::WriteLimit)
            {
                break;
            }

            let wanted = self.next_round();
            if wanted.is_empty() {
                self.session.sampler.check()?;
                self.session.sampler.rest(Duration::from_millis(20));
            }
            self.take_round(&wanted)?;
            self.session.progress.tick(self.session.now());
        }
        self.judge_again();
        Ok(())
    }

    /// Mostly the workloads that are least precise, and as many of the minor cases as have time.
    fn next_round(&self) -> Vec<usize> {
        let session = &self.session;
        let cases = self.session.cases();
        let is_imprecise = |index: &usize| {
            self.priorities
                .imprecise
                .iter()
                .any(|other| cases[*other].workload == cases[*index].workload)
        };
        let mut wanted = self.priorities.important.clone();
        wanted.retain(|index| {
            session.is_live(*index)
                && (session.rounds_of(*index) < LEAST_ROUNDS || self.may_write(*index))
        });
        if !session.round.is_multiple_of(6) && wanted.iter().any(is_imprecise) {
            wanted.retain(|index| is_imprecise(index) || session.rounds_of(*index) < LEAST_ROUNDS);
        }

        // The fastest in memory come first, since they are the likeliest to matter after all.
        let speed = |index: usize| {
            let mut screenings = session.record().screenings();
            screenings
                .find(|one| cases[one.case].setup == cases[index].setup)
                .map_or(u64::MAX, |one| one.bytes_per_second as u64)
        };
        let mut minor = session.behind(LEAST_ROUNDS);
        minor.retain(|index| !self.priorities.important.contains(index));
        // Large writes wear the disk, so these get one sample, in a round that has their baseline anyway.
        minor.retain(|index| {
            let is_shared = wanted
                .iter()
                .any(|other| cases[*other].workload == cases[*index].workload);
            self.write_weight(&cases[*index]) <= 1 || (is_shared && session.rounds_of(*index) == 0)
        });
        minor.sort_by_key(|index| (session.rounds_of(*index), std::cmp::Reverse(speed(*index))));

        let mut spent = self.on_minor_cases;
        for index in minor {
            spent += session.sampling_time(&[index]);
            if spent > self.sampling.mul_f64(MINOR_SHARE) {
                break;
            }
            wanted.push(index);
        }
        wanted
    }

    /// A workload's claim on what the run may write.
    fn write_weight(&self, case: &Case) -> u64 {
        match self.session.pace.most_written(case) {
            0 => 0,
            _ if slices::is_small(case) && !case.workload.parameters().background => 1,
            _ => 8,
        }
    }

    /// Whether a case's workload is within its share of what the run may have written by now.
    fn may_write(&self, index: usize) -> bool {
        let cases = self.session.cases();
        let weight = |case: &Case| self.write_weight(case);
        let weights: u64 = grouped(cases, |case| case.workload)
            .iter()
            .filter_map(|same| same.iter().map(|case| weight(case)).max())
            .sum();

        // A little is kept back, so that the last rounds fit under the stated limit.
        let allowed = policy::paired_writes(self.session.now()).0 / 10 * 9 * weight(&cases[index])
            / weights.max(1);
        weight(&cases[index]) == 0
            || self
                .written
                .get(&cases[index].workload)
                .is_none_or(|written| *written <= allowed)
    }

    /// Gives the other cases the rounds that they lack: enough for an interval if the user named them or
    /// allowed the time, and otherwise one.
    fn complete_rows(&mut self) -> Result<()> {
        let settings = &self.session.settings;
        let least = if settings.short_list && settings.budget.is_none() {
            1
        } else {
            LEAST_ROUNDS
        };

        while !self.session.is_out_of_time {
            let behind = self.session.behind(least);
            let Some(fewest) = behind
                .iter()
                .map(|case| self.session.rounds_of(*case))
                .min()
            else {
                break;
            };
            if fewest > 0 {
                let end =
                    self.session.now() + self.session.sampling_time(&behind) * (least - fewest);
                let end = end.min(estimate::deadline(&self.session.settings).unwrap_or(end));
                self.session.progress.expect(
                    self.session.now(),
                    end.max(self.session.progress.announced_end),
                );
            }
            self.take_round(&behind)?;
        }
        Ok(())
    }

    /// Samples `wanted`, each workload beside its baseline.
    fn take_round(&mut self, wanted: &[usize]) -> Result<()> {
        let cases = self.session.cases();
        let is_needed = |index: &usize| {
            wanted
                .iter()
                .any(|other| cases[*other].baseline() == cases[*index])
        };
        let all: BTreeSet<usize> = (0..cases.len())
            .filter(is_needed)
            .chain(wanted.iter().copied())
            .collect();
        let mut groups = grouped(all, |index| cases[*index].baseline());

        // The least budget still reaches the plan's first workload.
        if self.session.has_answer {
            fastrand::shuffle(&mut groups);
        }
        let round = self.session.round;
        if self.stays_open {
            for group in groups {
                if self.session.has_time(self.session.sampling_time(&group)) {
                    self.counting(&group, |run| run.sample_together(&group))?;
                }
            }
        } else {
            let all = groups.concat();
            self.counting(&all, |run| fixed::take_round(run.session, &all).map(drop))?;
        }
        self.session.round = round + u32::from(!wanted.is_empty());
        Ok(())
    }

    /// Runs `work` on `group`, and counts its time and writes.
    fn counting(
        &mut self,
        group: &[usize],
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let writable = self.session.writable();
        work(self)?;

        let mut writers = Vec::new();
        for &index in group.iter().filter(|index| self.session.is_live(**index)) {
            let case = &self.session.cases()[index];
            let took = self.session.sampling_time(&[index]);
            self.sampling += took;
            if !case.setup.is_baseline() && !self.priorities.important.contains(&index) {
                self.on_minor_cases += took;
            }
            writers.extend(case.workload.writes().then_some(case.workload));
        }
        for workload in &writers {
            *self.written.entry(*workload).or_default() +=
                (writable - self.session.writable()) / writers.len() as u64;
        }
        Ok(())
    }

    /// Samples cases that do the same work on the same storage, in slices where that is fair.
    fn sample_together(&mut self, group: &[usize]) -> Result<()> {
        let mut ready = Vec::new();
        for &index in group {
            if self.session.open(index)? {
                ready.push(index);
            }
        }

        // A cache is emptied before each sample, and read-ahead takes long to get going again.
        let can_slice = |index: &usize| {
            let Case { setup, workload } = &self.session.cases()[*index];
            let work = workload.parameters();
            setup.is_baseline()
                && self.session.sampler.medium(setup).is_direct
                && !(work.buffered || work.background || work.fdatasync)
        };
        let Some(index) = ready.iter().copied().find(can_slice) else {
            fastrand::shuffle(&mut ready);
            for index in ready {
                self.session.sample_at_pace(index)?;
            }
            return Ok(());
        };

        let baseline = self.session.cases()[index].clone();
        let slicing = match self.slicings.get(&baseline) {
            Some(slicing) => slicing.rechecked(self.session, &baseline),
            None => Slicing::of(self.session, &baseline),
        };
        let slicing = match slicing {
            Ok(slicing) => slicing,
            Err(error) => return self.session.fail(&[index], &error),
        };
        self.slicings.insert(baseline.clone(), slicing);
        slicing.sample(self.session, &baseline, &ready, &self.priorities.important)
    }
}

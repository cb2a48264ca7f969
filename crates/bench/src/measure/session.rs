//! A run under way. It takes the samples that a strategy asks for, and records each as it is taken.

use super::estimate::{self, Overheads, Pace};
use super::progress::Progress;
use super::run::Forecast;
use super::sampler::Sampler;
use crate::plan::{Plan, wear};
use crate::policy::BUDGET_USED;
use crate::testbed::{Timed, Timing, builds};
use results::case::{Case, Unmeasured};
use results::record::file::Recorder;
use results::record::{Entry, Event, Exclusion, Proof, Record, Reference, Sample};
use results::settings::Settings;
use std::time::Duration;
use system::error::{Error, Result};
use system::ui;
use system::units::Bytes;

#[derive(Clone, Default)]
struct CaseState {
    is_excluded: bool,
    /// The machine has been asked whether it can run the case.
    is_checked: bool,
    is_proved: bool,
    rounds: u32,
    /// How long its last sample took.
    took: Option<Duration>,
}

pub struct Session<'a> {
    pub sampler: &'a mut dyn Sampler,
    recorder: &'a mut Recorder,
    /// Those of the header, but for the budget of a resumed run.
    pub settings: Settings,
    pub pace: Pace,
    pub overheads: Overheads,
    pub progress: Progress,
    /// The number that samples get.
    pub round: u32,
    states: Vec<CaseState>,
    /// Until a cipher has a figure, the deadline does not end the run.
    pub has_answer: bool,
    pub is_out_of_time: bool,
    is_known_to_be_late: bool,
    /// What samples may still write to storage.
    writable: u64,
    /// The round and the moment of the last timing of the reference loop.
    referenced: Option<(u32, Duration)>,
}

impl<'a> Session<'a> {
    pub fn new(
        sampler: &'a mut dyn Sampler,
        recorder: &'a mut Recorder,
        plan: &Plan,
        forecast: &Forecast,
        writable: Bytes,
    ) -> Self {
        let record = &recorder.record;
        let state = |rounds| CaseState {
            rounds,
            ..CaseState::default()
        };
        let mut states: Vec<CaseState> = record.rounds_taken().into_iter().map(state).collect();
        record
            .exclusions()
            .for_each(|one| states[one.case].is_excluded = true);
        record
            .proofs()
            .for_each(|one| states[one.case].is_proved = true);

        let round = record
            .samples()
            .map(|one| one.round.saturating_add(1))
            .max()
            .unwrap_or(0);
        let has_answer = record
            .samples()
            .any(|one| !record.header.cases[one.case].setup.is_baseline());
        Self {
            round,
            has_answer,
            progress: Progress::new(sampler.now(), sampler.now() + forecast.estimate.time),
            pace: forecast.estimate.pace,
            is_out_of_time: false,
            is_known_to_be_late: false,
            writable: writable.0,
            referenced: None,
            sampler,
            recorder,
            settings: plan.settings.clone(),
            overheads: forecast.overheads,
            states,
        }
    }

    pub fn now(&self) -> Duration {
        self.sampler.now()
    }

    pub fn record(&self) -> &Record {
        &self.recorder.record
    }

    pub fn cases(&self) -> &[Case] {
        &self.record().header.cases
    }

    pub fn push(&mut self, entry: Entry) -> Result<()> {
        self.recorder.push(entry)
    }

    pub fn sync(&self) {
        self.recorder.sync();
    }

    /// Whether a case can still be measured.
    pub fn is_live(&self, case: usize) -> bool {
        !self.states[case].is_excluded
    }

    pub fn rounds_of(&self, case: usize) -> u32 {
        self.states[case].rounds
    }

    /// The cases that can still be measured, and have fewer samples than `rounds`.
    pub fn behind(&self, rounds: u32) -> Vec<usize> {
        (0..self.states.len())
            .filter(|case| self.is_live(*case) && self.rounds_of(*case) < rounds)
            .collect()
    }

    /// What the last sample of each case took, or else what is expected of it.
    pub fn sampling_time(&self, cases: &[usize]) -> Duration {
        let expected = |case: usize| self.pace.sample_time(&self.cases()[case], &self.overheads);
        cases
            .iter()
            .map(|case| self.states[*case].took.unwrap_or_else(|| expected(*case)))
            .sum()
    }

    /// The same, with building their setups.
    pub fn round_time(&self, cases: &[usize]) -> Duration {
        self.overheads.build * builds(self.cases(), cases).len() as u32 + self.sampling_time(cases)
    }

    /// Whether work of this length ends in time. Teardown is about as much work as one more build.
    pub fn has_time(&mut self, needed: Duration) -> bool {
        let end = self.now() + needed + self.overheads.build;
        if estimate::deadline(&self.settings)
            .is_none_or(|deadline| end <= deadline.mul_f64(BUDGET_USED))
        {
            return !self.is_out_of_time;
        }

        // One brief figure for a cipher is worth more than a run that ends in time with none.
        self.is_out_of_time = self.has_answer || self.pace.time > Duration::from_secs(1);
        if !self.is_out_of_time && !std::mem::replace(&mut self.is_known_to_be_late, true) {
            ui::warn(
                "the budget is too short for this machine; the run ends as soon as one cipher has been measured",
            );
        }
        !self.is_out_of_time
    }

    /// Counts `bytes` against the stated limit on writes, unless they would pass it.
    fn spend_writes(&mut self, bytes: u64) -> Result<bool> {
        let Some(left) = self.writable.checked_sub(bytes) else {
            self.recorder.note(Event::WriteLimit)?;
            return Ok(false);
        };
        self.writable = left;
        Ok(true)
    }

    pub fn writable(&self) -> u64 {
        self.writable
    }

    pub fn exclude(
        &mut self,
        case: usize,
        Unmeasured { status, reason }: Unmeasured,
    ) -> Result<()> {
        if std::mem::replace(&mut self.states[case].is_excluded, true) {
            return Ok(());
        }
        self.push(Entry::Exclusion(Exclusion {
            case,
            status,
            reason,
        }))
    }

    /// One case's failure is that case's result, and the run goes on.
    pub fn fail(&mut self, cases: &[usize], error: &Error) -> Result<()> {
        self.sampler.check()?;
        cases
            .iter()
            .try_for_each(|case| self.exclude(*case, Unmeasured::failed(&error.cause)))
    }

    /// Asks, once, whether the machine can run a case, and records it if not.
    pub fn can_run(&mut self, index: usize) -> Result<bool> {
        if self.is_live(index) && !std::mem::replace(&mut self.states[index].is_checked, true) {
            let case = self.cases()[index].clone();
            if let Some(why) = self.sampler.reason_to_skip(&case)? {
                self.exclude(index, why)?;
            }
        }
        Ok(self.is_live(index))
    }

    /// Gets a case ready to be sampled, and records its proof. Returns false if it cannot be.
    pub fn open(&mut self, index: usize) -> Result<bool> {
        self.sampler.check()?;
        if !self.can_run(index)? {
            return Ok(false);
        }

        let case = self.cases()[index].clone();
        let begun = self.now();
        let opened = match self.sampler.open(&case) {
            Ok(opened) => opened,
            Err(error) => {
                let mut same = self.behind(u32::MAX);
                same.retain(|other| self.cases()[*other].setup == case.setup);
                return self.fail(&same, &error).map(|()| false);
            }
        };
        if opened.is_new {
            let size = self.record().header.settings.size.unwrap_or_default();
            self.writable = self
                .writable
                .saturating_sub(wear::one_build(&case.setup, size));
            self.overheads.build = (3 * self.overheads.build + (self.now() - begun)) / 4;
        }

        let block = case.workload.block();
        if let Some(span) = opened.span.filter(|span| block > *span) {
            let reason = format!("a block of {block} does not fit in {span}: raise --size");
            return self
                .exclude(index, Unmeasured::unavailable(reason))
                .map(|()| false);
        }
        if !std::mem::replace(&mut self.states[index].is_proved, true) && !case.setup.is_baseline()
        {
            let driver = opened.driver;
            self.push(Entry::Proof(Proof {
                case: index,
                driver: driver.name,
                modules: driver.modules,
                lower_bound: driver.lower_bound,
            }))?;
        }
        self.time_reference()?;
        Ok(true)
    }

    fn time_reference(&mut self) -> Result<()> {
        let interval = (self.now() / 500).max(Duration::from_millis(25));
        if self
            .referenced
            .is_some_and(|(round, moment)| round == self.round && self.now() - moment < interval)
        {
            return Ok(());
        }
        let steps_per_second = self.sampler.reference();
        self.referenced = Some((self.round, self.now()));
        self.push(Entry::Reference(Reference {
            round: self.round,
            steps_per_second,
        }))
    }

    /// Runs `work` unless it could pass the limit on writes. What it leaves of its cap is given back.
    fn within_limit<T>(
        &mut self,
        case: &Case,
        mut timing: Timing,
        work: impl FnOnce(&mut dyn Sampler, Timing) -> Result<T>,
        written: impl FnOnce(&T) -> u64,
    ) -> Result<Option<T>> {
        let growth = if self.sampler.medium(&case.setup).wears {
            wear::growth(case)
        } else {
            0
        };
        // A cap allows for a faster disk than the limit does.
        if let Some(left) = self
            .writable
            .checked_div(growth)
            .filter(|_| case.workload.writes())
        {
            timing.write_cap = timing
                .write_cap
                .min(Some(Bytes(left.max(wear::queue_bytes(case)))));
        }
        let cap = if case.workload.is_files() {
            0
        } else {
            timing.write_cap.unwrap_or_default().0
        };
        if !self.spend_writes(cap * growth)? {
            return Ok(None);
        }

        let done = work(self.sampler, timing)?;
        self.writable += cap.saturating_sub(written(&done)) * growth;
        Ok(Some(done))
    }

    /// One pass of a case that is open. `None` if it could pass the limit on writes.
    pub fn pass(&mut self, case: &Case, timing: Timing) -> Result<Option<Timed>> {
        self.within_limit(
            case,
            timing,
            |sampler, timing| sampler.pass(case, timing),
            Timed::written,
        )
    }

    /// Takes and records a sample of the run's usual length.
    pub fn sample_at_pace(&mut self, index: usize) -> Result<()> {
        self.sample(index, self.pace.timing(&self.cases()[index]))
    }

    /// Takes and records a whole sample of a case that is open.
    pub fn sample(&mut self, index: usize, timing: Timing) -> Result<()> {
        let case = self.cases()[index].clone();
        let begun = self.now();
        let written = |samples: &Vec<Sample>| samples.iter().map(Sample::written).sum();
        let samples = self.within_limit(
            &case,
            timing,
            |sampler, timing| sampler.sample(&case, timing),
            written,
        );
        self.keep(
            index,
            samples.map(Option::unwrap_or_default),
            self.now() - begun,
        )
    }

    /// Records a case's samples of this round, or its failure.
    pub fn keep(
        &mut self,
        index: usize,
        samples: Result<Vec<Sample>>,
        took: Duration,
    ) -> Result<()> {
        self.sampler.check()?;
        match samples {
            Ok(samples) => {
                self.has_answer |= !samples.is_empty() && !self.cases()[index].setup.is_baseline();
                for sample in samples {
                    self.push(Entry::Sample(Sample {
                        case: index,
                        round: self.round,
                        ..sample
                    }))?;
                }
            }
            Err(error) => self.fail(&[index], &error)?,
        }
        self.states[index].rounds += 1;
        self.states[index].took = Some(took);
        Ok(())
    }
}

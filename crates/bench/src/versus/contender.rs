//! One side: how its turns went, and the one result that they make.

use super::child::{self, Heard, Patience};
use super::order::{self, Order};
use super::prefix::Prefix;
use crate::measure::Output;
use crate::policy::KVM_BOOT;
use results::record::file::{self, Recorder};
use results::record::{Ending, Entry, Header, ROUNDS_IN_TURN, Record, Series};
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use system::error::{Error, Exit, Result};
use system::ui;
use system::units::about;

/// A side that loses so many turns in a row gets no more.
const MOST_LOSSES: u32 = 3;

pub struct Contender {
    pub prefix: Prefix,
    recorder: Option<Recorder>,
    pub path: Option<PathBuf>,
    /// The longest turn that it has finished.
    longest: Option<Duration>,
    losses: u32,
    /// Why it lost its last turn, if it did.
    pub trouble: Option<String>,
}

/// What the sides have in common.
pub struct Stage<'a> {
    pub series: Series,
    pub output: &'a Output,
    pub start: Instant,
    pub budget: Duration,
    /// Guests run without KVM. It changes only until some side has finished a turn.
    pub emulates: bool,
    pub has_results: bool,
    /// What the user has been told of the sides' own messages.
    pub said: HashSet<String>,
}

impl Stage<'_> {
    pub fn left(&self) -> Duration {
        self.budget.saturating_sub(self.start.elapsed())
    }
}

/// Where a finished turn's time went.
#[derive(Clone, Copy)]
pub struct TurnTime {
    pub round: Duration,
    pub overhead: Duration,
}

fn last_words(heard: &Heard) -> String {
    let first = heard
        .remarks
        .iter()
        .position(|line| line.starts_with("error:"));
    let start = first.unwrap_or(heard.remarks.len().saturating_sub(2));
    let said: Vec<&str> = heard.remarks[start..]
        .iter()
        .take(2)
        .map(|line| line.trim_start_matches("error: "))
        .collect();

    match heard.status.filter(|_| said.is_empty()) {
        Some(status) => status.to_string(),
        None => said.join("; "),
    }
}

fn code(heard: &Heard) -> Option<i32> {
    heard.status?.code()
}

impl Contender {
    pub fn new(prefix: Prefix) -> Self {
        Self {
            prefix,
            recorder: None,
            path: None,
            longest: None,
            losses: 0,
            trouble: None,
        }
    }

    pub fn record(&self) -> Option<&Record> {
        self.recorder.as_ref().map(|recorder| &recorder.record)
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.losses >= MOST_LOSSES
    }

    fn is_trying_kvm(&self, stage: &Stage) -> bool {
        self.prefix.boots && !stage.emulates && !stage.has_results
    }

    fn patience(&self, stage: &Stage) -> Patience {
        let budget = stage.budget;
        let left = stage.left();
        let start = match self.prefix.boots {
            true if self.is_trying_kvm(stage) => KVM_BOOT,
            true => Duration::from_secs(300),
            false => (budget / 4)
                .min(Duration::from_secs(60))
                .max(Duration::from_secs(2)),
        };
        let usual = self
            .longest
            .map(|longest| 3 * longest + Duration::from_secs(3));
        Patience {
            greeting: usual.unwrap_or(start),
            whole: usual.map_or(left, |usual| (2 * usual).min(left)),
        }
    }

    /// Runs cryptmark there, wherever it is. An error is one that no later turn would escape.
    fn ask(&mut self, order: &Order, stage: &Stage) -> Result<Heard> {
        const BRING: &str = "copy this cryptmark to a folder on PATH there (packaging/static builds one that \
            runs anywhere), or say where it is with --program LABEL=PATH";
        let arguments = [order::COMMAND.into(), order.encode()?];

        let mut silent = Vec::new();
        for program in self.prefix.programs.clone() {
            let heard = child::run(
                &self.prefix.command(&program, &arguments, stage.emulates),
                self.patience(stage),
            )?;
            if heard.greeted {
                self.prefix.programs = vec![program];
            }
            if heard.greeted || heard.status.is_none() || self.recorder.is_some() {
                return Ok(heard);
            }
            silent.push(heard);
        }

        let is_old = |heard: &Heard| {
            code(heard) == Some(Exit::Usage as i32) && last_words(heard).contains(order::COMMAND)
        };
        if silent.iter().any(is_old) {
            return Err(Error::refused("the cryptmark there is too old to take turns").help(BRING));
        }
        let is_absent = |heard: &Heard| matches!(code(heard), Some(126 | 127));
        let said = silent.last().map(last_words).unwrap_or_default();
        silent
            .into_iter()
            .find(|heard| !is_absent(heard))
            .ok_or_else(|| {
                Error::refused(format!(
                    "cryptmark was not found there, or cannot run ({said})"
                ))
                .help(BRING)
            })
    }

    /// The turn's result, or why it is lost.
    fn result(&self, heard: &Heard, waited: Duration) -> Result<Record, String> {
        match heard.status {
            _ if heard.printed_too_much => {
                return Err("it printed far more than any result holds".into());
            }
            None => return Err(format!("it had not ended after {}", about(waited))),
            Some(status) if !status.success() => return Err(last_words(heard)),
            Some(_) if !heard.greeted => {
                return Err("it did not run cryptmark, or kept its output".into());
            }
            Some(_) => {}
        }

        let (record, _) = file::read(&heard.result[..])
            .map_err(|error| format!("its result is not whole: {error}"))?;
        let differs = |old: &Record| {
            let old = &old.header;
            let new = &record.header;
            old.cases != new.cases
                || (&old.host.kernel, &old.host.cpu) != (&new.host.kernel, &new.host.cpu)
        };
        if record.ending().is_none() {
            return Err("its result was cut off".into());
        }
        if self.record().is_some_and(differs) {
            return Err("its cases, kernel or CPU were not those of its first turn".into());
        }
        Ok(record)
    }

    fn keep(
        &mut self,
        turn: Record,
        number: u32,
        Stage { series, output, .. }: &Stage,
    ) -> Result<()> {
        let is_first = self.recorder.is_none();
        let recorder = match &mut self.recorder {
            Some(recorder) => recorder,
            empty => {
                let output = Output {
                    label: Some(self.prefix.label.clone()),
                    ..Output::clone(output)
                };
                let (recorder, path) = output.create(Header {
                    series: Some(series.clone()),
                    ..turn.header
                })?;
                self.path = path;
                empty.insert(recorder)
            }
        };

        let in_series =
            |round: &mut u32| *round = number * ROUNDS_IN_TURN + *round % ROUNDS_IN_TURN;
        for mut entry in turn.entries {
            match &mut entry {
                Entry::Sample(sample) => in_series(&mut sample.round),
                Entry::Reference(reference) => in_series(&mut reference.round),
                Entry::End(_) => continue,
                Entry::Throttled {} => {}
                Entry::Exclusion(verdict) if verdict.status == results::case::Status::Failed => {}
                Entry::Exclusion(_)
                | Entry::Proof(_)
                | Entry::Screening(_)
                | Entry::Summary(_)
                | Entry::Kdf(_)
                | Entry::Trial(_)
                | Entry::Stretch(_)
                | Entry::Event(_)
                | Entry::Note(_) => {
                    if !is_first {
                        continue;
                    }
                }
            }
            recorder.push(entry)?;
        }
        Ok(())
    }

    pub fn take_turn(
        &mut self,
        order: &Order,
        number: u32,
        stage: &mut Stage,
    ) -> Result<Option<TurnTime>> {
        let start = Instant::now();
        let label = self.prefix.label.clone();
        let heard = self.ask(order, stage).map_err(|error| error.within(&label));
        system::interrupt::check()?;
        let heard = heard?;
        if self.is_trying_kvm(stage) && heard.status.is_none() && !heard.greeted {
            ui::warn(format!(
                "{label} did not start under KVM in {}, so all guests are emulated",
                about(start.elapsed())
            ));
            (stage.emulates, stage.start) = (true, Instant::now());
            return self.take_turn(order, number, stage);
        }

        let refusal = [Exit::Usage, Exit::Refused]
            .into_iter()
            .find(|exit| code(&heard) == Some(*exit as i32));
        if let Some(exit) = refusal.filter(|_| heard.greeted && self.recorder.is_none()) {
            return Err(Error {
                exit,
                ..Error::failed(last_words(&heard)).within(label)
            });
        }

        let took = start.elapsed();
        let turn = match self.result(&heard, took) {
            Ok(turn) => turn,
            Err(why) => {
                self.losses += 1;
                ui::warn(format!("{label} lost turn {}: {why}", number + 1));
                self.trouble = Some(why);
                return Ok(None);
            }
        };
        if self.recorder.is_none() {
            let new = heard
                .remarks
                .iter()
                .filter(|line| stage.said.insert(line.to_string()));
            new.for_each(|line| ui::say(format!("{label}: {line}")));
            stage.has_results = true;
        }
        (self.losses, self.trouble, self.longest) = (0, None, self.longest.max(Some(took)));

        let sampled =
            Duration::try_from_secs_f64(turn.samples().map(|sample| sample.seconds).sum());
        let sampled = sampled.unwrap_or(took).min(took);
        let round = sampled / turn.header.settings.rounds.unwrap_or(1).max(1);
        self.keep(turn, number, stage)?;
        Ok(Some(TurnTime {
            round,
            overhead: took - sampled,
        }))
    }

    pub fn close(&mut self, ending: Ending) -> Result<()> {
        let Some(recorder) = &mut self.recorder else {
            return Ok(());
        };
        let written = recorder.push(Entry::End(ending));
        recorder.sync();
        written
    }
}

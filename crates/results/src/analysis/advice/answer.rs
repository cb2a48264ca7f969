//! One answer for the question that a run asked: what was found, how sure that is, and what to do next.

use super::caveats::{self, AnswerCaveat, AnswerCaveatDiscriminants, Relevance};
use super::cost::Cost;
use super::in_use::{InPlace, InPlaceMethod, InUse};
use super::new_volume::NewVolume;
use super::options::AdviceOptions;
use super::question::Question;
use super::search::{Gain, Search};
use super::sources::Sources;
use crate::analysis::{Effect, Grid};
use crate::case::Setup;
use crate::record::{Ending, Record};
use crate::settings::{LEAST_ROUNDS, Strategy};
use system::host::tool::command;
use system::units::Time;
use volume::audit::{Fault, Finding, Severity};

pub struct Answer<'a> {
    pub question: Question,
    pub grid: Grid<'a>,
    /// The setup whose figures it quotes.
    pub subject: Option<&'a Setup>,
    pub reply: Reply<'a>,
    /// What is wrong with the volume in use, worst first.
    pub problems: Vec<Problem>,
    pub was_audited: bool,
    /// The most serious first.
    pub caveats: Vec<AnswerCaveat>,
    pub next: Option<NextStep>,
}

pub enum Reply<'a> {
    NewVolume(Box<NewVolume<'a>>),
    InUse(Box<InUse<'a>>),
    /// No cost can be given, since there is encryption under the baseline.
    EncryptedBaseline,
    /// Whoever asks about a volume that holds data must never be told how to format one.
    VolumeUnmeasured,
}

#[derive(Clone, Debug)]
pub enum Problem {
    Fault(Box<Fault>),
    /// Reads wait noticeably during a large write.
    Stall,
}

#[derive(Clone, Debug)]
pub enum NextStep {
    /// Make the advised volume or stack.
    Make,
    /// Look at the findings of the volume on a device.
    Audit {
        device: String,
    },
    /// Make these changes to it.
    Fix {
        device: String,
        changes: Vec<(InPlaceMethod, Gain)>,
    },
    /// Try dm-crypt's options on it.
    TuneLive {
        device: String,
    },
    Tune,
    /// Measure the encrypted volume that this folder is on.
    MeasureVolume,
    /// Measure in a folder that is not encrypted.
    MeasureElsewhere,
    /// Run the same command, with these options added.
    Repeat(Vec<String>),
}

/// The options with which the same command would measure for longer.
fn longer(record: &Record) -> Vec<String> {
    let settings = &record.header.settings;
    let mut options = Vec::new();
    // The least budget that is worth giving, in seconds.
    let least = match (settings.strategy, record.ending()) {
        (_, Some(Ending::Interrupted | Ending::Error) | None) => None,
        (Strategy::Search(_) | Strategy::Live(_), _) => Some(300),
        (_, Some(Ending::Budget)) | (Strategy::Sustained, _) => Some(120),
        (Strategy::Paired { .. }, _) if settings.precision.is_some() => Some(600),
        (Strategy::Paired { .. }, _) => {
            options = command!["--precision", "3%"];
            let short = settings.budget.filter(|one| *one < Time::millis(120_000));
            short.and(Some(120))
        }
        (Strategy::Fixed, _) => {
            let rounds = settings.rounds.filter(|rounds| *rounds >= LEAST_ROUNDS);
            let rounds = rounds.map_or(LEAST_ROUNDS, |rounds| rounds.saturating_mul(4).min(10_000));
            options = command!["--rounds", rounds];
            settings.budget.and(Some(120))
        }
    };
    if let Some(least) = least {
        let seconds = settings.budget.map_or(0, |budget| 5 * budget.0.as_secs());
        let minutes = seconds.max(least).div_ceil(60);
        options.extend(command!["--budget", format!("{minutes}m")]);
    }
    options
}

/// A stall is what the user feels, so only what puts their data at risk comes before it.
fn problems(findings: &[Finding], stalls: bool) -> Vec<Problem> {
    // That discards pass is the price of a fix, and no problem.
    let counted = findings
        .iter()
        .filter(|finding| !matches!(finding.fault, Fault::Discards));
    let before_stall = counted
        .clone()
        .filter(|finding| finding.severity == Severity::Critical)
        .count();
    let mut all: Vec<Problem> = counted
        .map(|finding| Problem::Fault(Box::new(finding.fault.clone())))
        .collect();
    all.splice(before_stall..before_stall, stalls.then_some(Problem::Stall));
    all
}

impl<'a> Answer<'a> {
    /// `findings` are those of an audit of the volume that was measured.
    pub fn of(
        sources: &Sources<'a>,
        options: &AdviceOptions,
        findings: Option<&[Finding]>,
    ) -> Self {
        let results = sources.main;
        let header = &results.record.header;
        let question = if sources.for_own_test().is_some() {
            Question::OwnTest
        } else {
            Question::of(header)
        };
        let plain_grid = || Grid::of(results, None, false).with_others(&[]);

        let (reply, subject, grid) = if results.has_encrypted_baseline() {
            (Reply::EncryptedBaseline, None, plain_grid())
        } else if header.setup_in_use().is_none() {
            let (new, grid) = NewVolume::of(sources, options, question);
            let subject = new.subject;
            (Reply::NewVolume(Box::new(new)), subject, grid)
        } else if let Some((volume, grid)) = InUse::of(results) {
            let subject = Some(volume.setup);
            (Reply::InUse(Box::new(volume)), subject, grid)
        } else {
            (Reply::VolumeUnmeasured, None, plain_grid())
        };

        let mut answer = Self {
            question,
            grid,
            subject,
            reply,
            problems: Vec::new(),
            was_audited: findings.is_some(),
            caveats: caveats::of_run(results, subject),
            next: None,
        };
        let stalls = question == Question::Volume && answer.cost().and_then(Cost::stall).is_some();
        answer.problems = problems(findings.unwrap_or_default(), stalls);
        answer.add_caveats();
        answer.next = answer.next_step(results.record);
        answer
    }

    /// Whether a table of ciphers stands beside the user's own test.
    pub fn has_pasted_ciphers(&self) -> bool {
        self.question == Question::OwnTest && self.subject.is_some_and(Setup::in_memory)
    }

    pub fn cost(&self) -> Option<&Cost<'a>> {
        match &self.reply {
            Reply::NewVolume(new) => new.cost.as_ref(),
            Reply::InUse(volume) => volume.cost.as_ref(),
            Reply::EncryptedBaseline | Reply::VolumeUnmeasured => None,
        }
    }

    fn add_caveats(&mut self) {
        let of_cost = self
            .cost()
            .map(|cost| [caveats::noisy(cost), cost.caveat()]);
        self.caveats.extend(of_cost.into_iter().flatten().flatten());
        if self.question == Question::OwnTest {
            self.caveats
                .retain(|caveat| !matches!(caveat, AnswerCaveat::NoDisk));
        }
        match &self.reply {
            Reply::NewVolume(new) if new.is_close_call => {
                self.caveats.push(AnswerCaveat::CloseCall)
            }
            Reply::VolumeUnmeasured => self.caveats.push(AnswerCaveat::VolumeUnmeasured),
            Reply::EncryptedBaseline => self.caveats.clear(),
            Reply::NewVolume(_) | Reply::InUse(_) => {}
        }
        self.caveats
            .sort_by_key(|caveat| AnswerCaveatDiscriminants::from(caveat));
    }

    /// The caveats that belong to the answer: a busy machine, and the most serious other one that bears on it.
    pub fn main_caveats(&self) -> impl Iterator<Item = &AnswerCaveat> {
        let asks_cost = [Question::Cipher, Question::Volume, Question::SustainedSpeed];
        let other = self.caveats.iter().find(|caveat| match caveat.relevance() {
            Relevance::Cost => asks_cost.contains(&self.question),
            Relevance::Measured => self.question != Question::OwnTest,
            Relevance::Every | Relevance::Detail => false,
        });
        let all = self.caveats.iter();
        all.filter(|caveat| caveat.relevance() == Relevance::Every)
            .chain(other)
    }

    /// Whether the question itself is still open, so that acting on the answer would be a guess.
    fn is_open(&self) -> bool {
        let is_undecided = match &self.reply {
            Reply::NewVolume(new) => new.search.as_ref().is_some_and(Search::is_open),
            Reply::InUse(volume) => {
                volume.search.as_ref().is_some_and(Search::is_open)
                    || volume
                        .options
                        .iter()
                        .any(|option| matches!(option, InPlace::Undecided))
            }
            Reply::EncryptedBaseline | Reply::VolumeUnmeasured => false,
        };
        let mut changes = self
            .cost()
            .into_iter()
            .flat_map(Cost::of_speed)
            .filter_map(|one| one.change);
        let has_cost = changes.any(|change| Effect::of(change) != Effect::Unknown);

        let is_too_noisy = self.caveats.contains(&AnswerCaveat::CloseCall)
            || (!has_cost && self.question != Question::SustainedSpeed);
        is_undecided
            || self.main_caveats().any(|caveat| {
                use AnswerCaveat::{CloseCall, CutShort, FewRounds, Noisy, VolumeUnmeasured};
                matches!(
                    caveat,
                    CutShort(_) | FewRounds(_) | CloseCall | VolumeUnmeasured
                ) || (matches!(caveat, Noisy(_)) && is_too_noisy)
            })
    }

    fn next_for_volume(&self, device: String) -> Option<NextStep> {
        let options = match &self.reply {
            Reply::InUse(volume) => &volume.options[..],
            Reply::NewVolume(_) | Reply::EncryptedBaseline | Reply::VolumeUnmeasured => &[],
        };
        let mut needs_audit = self
            .problems
            .iter()
            .any(|problem| matches!(problem, Problem::Fault(fault) if !fault.is_undecided()));
        let mut is_unsafe = false;
        let mut changes = Vec::new();
        for option in options {
            is_unsafe |= matches!(
                option,
                InPlace::SeeAudit
                    | InPlace::Change {
                        for_safety: true,
                        ..
                    }
            );
            if let InPlace::Change {
                way,
                gain,
                withheld: None,
                ..
            } = option
            {
                changes.push((*way, (**gain).clone()));
            }
        }
        needs_audit |= is_unsafe;

        if matches!(self.problems.first(), Some(Problem::Stall)) && !is_unsafe {
            Some(NextStep::TuneLive { device })
        } else if !changes.is_empty() {
            Some(NextStep::Fix { device, changes })
        } else {
            needs_audit.then_some(NextStep::Audit { device })
        }
    }

    fn next_step(&self, record: &Record) -> Option<NextStep> {
        let header = &record.header;
        // Only a dm-crypt volume can be measured in use.
        let is_linux = header.host.os.as_deref() != Some("FreeBSD");
        if let Reply::EncryptedBaseline = self.reply {
            let is_in_filesystem = header
                .disk
                .as_ref()
                .is_some_and(|disk| disk.only_files_encrypted);
            return Some(if is_linux && !is_in_filesystem {
                NextStep::MeasureVolume
            } else {
                NextStep::MeasureElsewhere
            });
        }
        if let Some(step) = header
            .volume
            .as_ref()
            .and_then(|volume| self.next_for_volume(volume.device.clone()))
        {
            return Some(step);
        }
        if self.is_open() && header.identity.is_some() {
            return Some(NextStep::Repeat(longer(record)));
        }

        let Reply::NewVolume(new) = &self.reply else {
            return None;
        };
        match self.question {
            Question::OwnTest => is_linux.then_some(NextStep::MeasureVolume),
            Question::Latency => self
                .cost()
                .and_then(Cost::stall)
                .filter(|_| is_linux)
                .map(|_| NextStep::Tune),
            Question::SustainedSpeed | Question::Volume => None,
            Question::Cipher | Question::Alternatives | Question::Tuning | Question::UnlockTime => {
                new.format.as_ref().map(|_| NextStep::Make)
            }
        }
    }
}

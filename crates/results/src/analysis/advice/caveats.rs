//! How sure an answer is, and what its result cannot say.

use super::cost::Cost;
use crate::analysis::{Effect, Results, Work};
use crate::case::{Caveat, Caveats, Fidelity, Setting, Setup};
use crate::record::Ending;
use crate::settings::LEAST_ROUNDS;
use system::macros::words;

words! {
    /// What a statement rests on, from most to least sure.
    Confidence, "confidence" {
        /// Real mappings, with intervals.
        Measured = "measured",
        /// Another engine or tool, too few samples, or rows with a caveat that matters.
        Estimated = "estimated",
        /// What is known in general, not this result.
        General = "general",
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Support {
    pub confidence: Confidence,
    /// Of the rows that it rests on.
    pub caveats: Caveats,
}

impl Support {
    pub fn general() -> Self {
        Self {
            confidence: Confidence::General,
            caveats: Caveats::default(),
        }
    }

    /// For a statement about these setups and their baselines.
    pub fn of(results: &Results, setups: &[&Setup]) -> Self {
        let own: Vec<_> = results
            .ok()
            .filter(|row| setups.contains(&row.setup()))
            .collect();
        let Some(first) = own.first() else {
            return Self::general();
        };
        let baselines = own.iter().filter_map(|row| results.baseline_of(row));
        let caveats: Caveats = own
            .iter()
            .copied()
            .chain(baselines)
            .flat_map(|row| row.caveats.iter())
            .collect();

        // A loop device treats ciphers alike, but completes requests in a way of its own, and
        // that is just what the flags change.
        let is_about_flags = setups
            .iter()
            .any(|setup| Setting::Flags.differs(setup, first.setup()));
        let is_exact = first.setup().source.makes_volumes()
            && first.rounds.len() >= LEAST_ROUNDS as usize
            && caveats
                .iter()
                .all(|caveat| caveat == Caveat::LoopDevice && !is_about_flags)
            && !results.was_disk_busy
            && !results.was_machine_busy;
        Self {
            confidence: if is_exact {
                Confidence::Measured
            } else {
                Confidence::Estimated
            },
            caveats,
        }
    }
}

/// What a result cannot say, the most serious first.
#[derive(Clone, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(derive(PartialOrd, Ord))]
pub enum AnswerCaveat {
    VolumeUnmeasured,
    BusyMachine,
    /// `None` if the file was cut off.
    CutShort(Option<Ending>),
    FewRounds(usize),
    BusyDisk,
    /// The samples of this work vary too much.
    Noisy(Vec<Work>),
    /// Another cipher may be faster.
    CloseCall,
    Cached,
    Throttled,
    NotADisk,
    NoBaseline,
    NoDisk,
    Pasted,
    Estimate,
    KernelCipherOnly,
    Emulated,
    Opal,
    InlineEncryption,
}

/// Which answers a caveat belongs to.
#[derive(PartialEq)]
pub enum Relevance {
    Every,
    /// Those about what encryption costs in throughput.
    Cost,
    /// All but the answer to a user's own test.
    Measured,
    /// None: it is only a detail.
    Detail,
}

impl AnswerCaveat {
    pub(crate) fn relevance(&self) -> Relevance {
        match self {
            Self::BusyMachine => Relevance::Every,
            Self::Noisy(_) | Self::CloseCall => Relevance::Cost,
            Self::Opal | Self::InlineEncryption | Self::Emulated => Relevance::Detail,
            Self::VolumeUnmeasured
            | Self::CutShort(_)
            | Self::FewRounds(_)
            | Self::BusyDisk
            | Self::Cached
            | Self::Throttled
            | Self::NotADisk
            | Self::NoBaseline
            | Self::NoDisk
            | Self::Pasted
            | Self::Estimate
            | Self::KernelCipherOnly => Relevance::Measured,
        }
    }
}

/// The work whose cost would have a figure, if its samples did not vary so much.
pub fn noisy(cost: &Cost) -> Option<AnswerCaveat> {
    let unknown = cost
        .of_speed()
        .filter(|one| one.change.map(Effect::of) == Some(Effect::Unknown));
    let works: Vec<Work> = unknown.map(|one| one.work.clone()).collect();
    (!works.is_empty()).then_some(AnswerCaveat::Noisy(works))
}

/// Those that come from how the run went, and from what it ran on.
pub fn of_run(results: &Results, subject: Option<&Setup>) -> Vec<AnswerCaveat> {
    let record = results.record;
    let header = &record.header;
    let quoted: Vec<_> = results
        .ok()
        .filter(|row| subject.is_none_or(|subject| row.setup() == subject))
        .collect();
    let rounds = quoted
        .iter()
        .map(|row| row.rounds.len())
        .filter(|rounds| *rounds > 0)
        .min();
    let few_rounds = rounds.filter(|rounds| *rounds < LEAST_ROUNDS as usize);
    let mut all = Vec::new();

    // A run that is stopped once its answer has intervals has only given up some precision.
    let was_measured = header.identity.is_some() && !header.cases.is_empty();
    if was_measured
        && record.ending() != Some(Ending::Complete)
        && (few_rounds.is_some() || subject.is_none())
    {
        all.push(AnswerCaveat::CutShort(record.ending()));
    } else if header.settings.strategy.purpose().is_none() {
        all.extend(few_rounds.map(AnswerCaveat::FewRounds));
    }

    let on_storage = |caveat| {
        was_measured
            && quoted
                .iter()
                .any(|row| row.caveats.contains(caveat) && !row.setup().in_memory())
    };
    let disk = header.disk.clone().unwrap_or_default();
    let others = [
        (results.was_machine_busy, AnswerCaveat::BusyMachine),
        (results.was_disk_busy, AnswerCaveat::BusyDisk),
        (
            on_storage(Caveat::Cached) && !disk.misleads(),
            AnswerCaveat::Cached,
        ),
        (on_storage(Caveat::Throttled), AnswerCaveat::Throttled),
        (header.host.emulated, AnswerCaveat::Emulated),
        (disk.opal, AnswerCaveat::Opal),
        (disk.inline_encryption, AnswerCaveat::InlineEncryption),
    ];
    for (applies, caveat) in others {
        all.extend(applies.then_some(caveat));
    }
    match subject.map(|setup| setup.source.fidelity()) {
        Some(None) => all.push(AnswerCaveat::Pasted),
        Some(Some(Fidelity::Estimate)) => all.push(AnswerCaveat::Estimate),
        Some(Some(Fidelity::KernelCipher)) => all.push(AnswerCaveat::KernelCipherOnly),
        Some(Some(Fidelity::Volume)) | None => {}
    }
    all
}

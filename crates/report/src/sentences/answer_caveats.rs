//! What a result cannot say.

use super::line::Line;
use crate::names;
use results::analysis::advice::AnswerCaveat;
use results::record::Ending;
use system::text::{count, list};

pub fn line(caveat: &AnswerCaveat) -> Line {
    let text = match caveat {
        AnswerCaveat::VolumeUnmeasured => {
            "The volume itself was not measured, so there is no advice for it."
        }
        AnswerCaveat::CutShort(Some(Ending::Budget)) => {
            "The run's time (--budget) ran out before the figures were reliable."
        }
        AnswerCaveat::CutShort(_) => "The run was stopped too early for reliable figures.",
        AnswerCaveat::FewRounds(rounds) => &format!(
            "These figures are rough: they rest on {}, and a confidence interval needs 6.",
            count(*rounds, "sample")
        ),
        AnswerCaveat::BusyDisk => {
            "Other programs used the disk during the run, so these figures are rough."
        }
        AnswerCaveat::Noisy(works) => &format!(
            "The speed varied too much to say what encryption costs for {}.",
            list(works.iter().map(names::work), "or")
        ),
        AnswerCaveat::BusyMachine => {
            "Other programs kept the CPUs busy, so these figures are rough. Repeat the run when the machine is idle."
        }
        AnswerCaveat::CloseCall => {
            "The speed varied too much to rule out that another cipher is faster."
        }
        AnswerCaveat::Cached => {
            "Reads may have come from a cache, and so look faster than the disk is."
        }
        AnswerCaveat::Throttled => {
            "The CPU was throttled during the run, so the cost may be overstated."
        }
        AnswerCaveat::NotADisk => {
            "No disk was reached from this folder, so the cost on one is not known. Name another folder with --dir, or use --device with --read-only."
        }
        AnswerCaveat::NoBaseline => {
            "No unencrypted baseline was measured, so the cost is not known."
        }
        AnswerCaveat::NoDisk => "No disk was measured, so the cost on one is not known.",
        AnswerCaveat::Pasted => {
            "Pasted figures are single measurements, so it is not known how much they vary."
        }
        AnswerCaveat::Estimate => {
            "These figures are estimates. Run as root, on a kernel that can encrypt disks, to measure the real thing."
        }
        AnswerCaveat::KernelCipherOnly => {
            "These are the kernel's ciphers without dm-crypt's own overhead, which takes root to measure."
        }
        AnswerCaveat::Emulated => {
            "The CPU is emulated, so these speeds say nothing of real hardware."
        }
        AnswerCaveat::Opal => {
            "The disk can also encrypt by itself, with OPAL. That was not measured."
        }
        AnswerCaveat::InlineEncryption => {
            "The disk's controller has inline encryption, which fscrypt can use. That was not measured."
        }
    };
    Line::new("not known", text)
}

//! Which driver a new AES volume would get, going by /proc/crypto.

use super::fault::{Fault, Finding, Remedy, Severity};
use super::rules::slow_driver;
use super::unjudged::Unjudged;
use cipher::drivers::{Acceleration, Implementation};

pub struct DriverChoice {
    pub algorithm: &'static str,
    pub candidates: Vec<Implementation>,
    /// Unknown where there are several and a priority is not shown.
    pub winner: Option<Implementation>,
}

fn choose(all: &[Implementation], algorithm: &'static str) -> Option<DriverChoice> {
    let candidates: Vec<Implementation> = all
        .iter()
        .filter(|one| one.name == algorithm)
        .cloned()
        .collect();
    let best = candidates.iter().max_by_key(|one| one.priority)?;
    let is_certain = candidates.len() == 1 || candidates.iter().all(|one| one.priority.is_some());

    Some(DriverChoice {
        algorithm,
        winner: is_certain.then(|| best.clone()),
        candidates,
    })
}

pub fn judge(all: &[Implementation]) -> (Vec<DriverChoice>, Vec<Finding>) {
    let modes = ["xts(aes)", "cbc(aes)"].into_iter();
    let mut choices: Vec<DriverChoice> = modes.filter_map(|name| choose(all, name)).collect();
    // A mode is listed only once something has used it, and is then built on the bare cipher.
    if choices.is_empty() {
        choices.extend(choose(all, "aes"));
    }

    let has_aes = all
        .iter()
        .any(|one| one.acceleration() == Acceleration::Instructions);
    let mut findings: Vec<Finding> = choices
        .iter()
        .filter_map(|choice| finding(choice, has_aes))
        .collect();
    if choices.is_empty() && !all.is_empty() {
        findings.push(not_judged("", Unjudged::AesDrivers));
    }
    (choices, findings)
}

fn finding(choice: &DriverChoice, has_aes: bool) -> Option<Finding> {
    let Some(winner) = &choice.winner else {
        return Some(not_judged(choice.algorithm, Unjudged::Priorities));
    };
    // On a kernel with the library, that is the only bare cipher, whatever drivers the modes have.
    if winner.driver == "aes-lib" {
        return Some(not_judged(choice.algorithm, Unjudged::AesDrivers));
    }
    slow_driver(
        choice.algorithm,
        &winner.driver,
        winner.acceleration(),
        has_aes.then_some(true),
    )
}

fn not_judged(subject: &str, part: Unjudged) -> Finding {
    Finding {
        remedy: Remedy::ListDrivers,
        ..Finding::new(subject, Severity::Suggestion, Fault::NotJudged(vec![part]))
    }
}

//! The answer of a comparison.

use super::figures::{signed, span};
use crate::{labels, names};
use indexmap::IndexSet;
use results::analysis::compare::{Basis, Comparison, ComparisonCaveat, Pair, Verdict};
use results::analysis::{Measure, stats};
use results::case::Setting;
use system::text::{count, list, list_or_count};
use system::units::percent;

fn name(setup: &results::case::Setup) -> String {
    if setup.is_in_use() {
        "your volume".into()
    } else if setup.is_baseline() {
        "unencrypted".into()
    } else {
        setup.name()
    }
}

/// What was changed between the two runs, on the volume in use or in the settings that were measured.
pub fn of_settings(comparison: &Comparison) -> Option<String> {
    let is_judged = !matches!(
        comparison.caveats.first(),
        Some(ComparisonCaveat::Differs(_))
    );
    let mut setups = comparison
        .pairs
        .iter()
        .map(|pair| (pair.before.setup(), pair.after.setup()));
    let (old, new) = setups.find(|(old, new)| is_judged && old.encryption != new.encryption)?;
    let cipher = (old.ciphers() != new.ciphers()).then(|| names::cipher(new));
    let changed = Setting::all().filter(|setting| setting.differs(new, old));
    let changes = list(
        cipher
            .into_iter()
            .chain(changed.clone().map(|setting| names::setting(setting, new))),
        "and",
    );
    Some(if old.is_in_use() {
        format!("Your volume was changed to {changes}.")
    } else {
        format!(
            "The later run has {changes}, where the earlier has {}.",
            names::settings(old, new)
        )
    })
}

/// The latencies that are felt, before and after.
pub fn of_latency(comparison: &Comparison) -> Vec<String> {
    let sentence = |pair: &Pair| {
        let measure = pair.change.measure;
        let what = match measure {
            Measure::TailLatency if pair.after.work().background => {
                "The slowest 1% of reads during a large write".into()
            }
            Measure::MedianLatency => {
                format!("A flushed write of {}", pair.after.case.workload.block())
            }
            Measure::Speed | Measure::TailLatency => return None,
        };
        let caveat = if pair.change.verdict == Verdict::Unknown {
            ", which may be chance"
        } else {
            ""
        };
        Some(format!(
            "{what} took {} before, and {} after{caveat}.",
            labels::figure(pair.before, measure)?,
            labels::figure(pair.after, measure)?
        ))
    };
    let encrypted = comparison
        .pairs
        .iter()
        .filter(|pair| !pair.after.setup().is_baseline());
    let first = encrypted
        .clone()
        .next()
        .map(|pair| &pair.after.setup().encryption);
    encrypted
        .filter(|pair| Some(&pair.after.setup().encryption) == first)
        .filter_map(sentence)
        .collect()
}

/// "2 rows slower by 38% to 41% (aes-xts/512)".
fn share(comparison: &Comparison, verdict: Verdict) -> Option<String> {
    let pairs: Vec<_> = comparison
        .pairs
        .iter()
        .filter(|pair| pair.change.verdict == verdict)
        .collect();
    let mut sizes: Vec<f64> = pairs
        .iter()
        .map(|pair| pair.change.shown(pair.change.raw.point))
        .collect();
    sizes.sort_by(|one, other| (one - 1.0).abs().total_cmp(&(other - 1.0).abs()));
    let by = span(percent(*sizes.first()?), percent(*sizes.last()?));

    let names: IndexSet<String> = pairs.iter().map(|pair| name(pair.after.setup())).collect();
    let names = list_or_count(3, names.iter(), "cipher");
    let rows = count(pairs.len(), "row");
    Some(match verdict {
        Verdict::Faster | Verdict::Slower => {
            format!("{rows} {verdict} by {by} ({names})")
        }
        Verdict::Same => format!(
            "{rows} the same within {:.0}%",
            comparison.basis.scale().margin * 100.0
        ),
        Verdict::Unknown => format!("{rows} too noisy to tell"),
    })
}

/// `names` are those of the earlier and the later side.
pub fn sentence(comparison: &Comparison, [before, after]: [&str; 2]) -> String {
    if comparison.pairs.is_empty() {
        return format!("{after} has no case in common with {before}.");
    }
    let changes = comparison.pairs.iter().map(|pair| pair.change);
    if changes.clone().all(|change| change.bounds.is_none()) {
        let (least, most) = stats::range(changes.map(|change| change.shown(change.raw.point)));
        let range = span(signed(least), signed(most));
        let cause = match comparison.caveats.first() {
            Some(ComparisonCaveat::Differs(_)) => {
                "There is no verdict, since the runs did different work"
            }
            _ => "That may be chance",
        };
        return format!("{after} against {before}: a difference of {range}. {cause}.");
    }

    let basis = match comparison.basis {
        Basis::Turns {
            count: turns,
            boots,
        } => format!(
            ", over {} each",
            count(turns, if boots { "boot" } else { "turn" })
        ),
        Basis::Repeats {
            counts: [old, new],
            boots,
        } => {
            format!(
                ", over {new} and {}",
                count(old, if boots { "boot" } else { "run" })
            )
        }
        Basis::Samples | Basis::OneBootEach { .. } => String::new(),
    };
    let verdicts = [
        Verdict::Slower,
        Verdict::Faster,
        Verdict::Same,
        Verdict::Unknown,
    ];
    let shares: Vec<String> = verdicts
        .into_iter()
        .filter_map(|verdict| share(comparison, verdict))
        .collect();
    format!("{after} against {before}{basis}: {}.", shares.join("; "))
}

//! The warnings of a comparison.

use results::analysis::compare::{Basis, ComparisonCaveat, Mismatch};
use system::text::{count, list, list_or_count};

/// `names` are those of the earlier and the later run.
pub fn sentence(warning: &ComparisonCaveat, names: [&str; 2]) -> String {
    match warning {
        ComparisonCaveat::Differs(mismatches) => {
            let one = |Mismatch { field, values }: &Mismatch| {
                let [before, after] = values.each_ref().map(|value| match value.as_deref() {
                    None => "not set",
                    Some("true") => "on",
                    Some(other) => other,
                });
                format!("{} ({before} against {after})", field.replace('_', " "))
            };
            let what = if mismatches.is_empty() { "their ciphers' IVs".into() } else { list(mismatches.iter().map(one), "and") };
            format!("The runs did not measure the same thing: they differ in {what}.")
        }
        ComparisonCaveat::Emulated([true, true]) => "The runs are emulated: their speeds say nothing of real hardware.".into(),
        ComparisonCaveat::Emulated([first, _]) => {
            let emulated = names[usize::from(!first)];
            let real = names[usize::from(*first)];
            format!("{emulated} is emulated and {real} is not, so the change says nothing of real hardware.")
        }
        ComparisonCaveat::MachineChanged(ratio) => format!(
            "The machine itself ran {ratio:.2}× as fast for {} as for {}; the normalised change takes that out.", names[1], names[0]
        ),
        ComparisonCaveat::MediansMoved => "Some medians moved because the machine was busy or slower; the verdict goes by the \
             normalised change.".into(),
        ComparisonCaveat::NoSpread => "Pasted figures, and those from fewer than 6 samples, have no confidence interval, so their \
            change may be chance. `cryptmark versus` measures both sides properly.".into(),
        ComparisonCaveat::OneBootEach { emulated } => format!(
            "Each side was booted only once, {}. To settle it, compare three boots or more of each, or use `cryptmark versus --kernel`.",
            if *emulated { "and one emulated boot can be four times as fast as the next" } else { "so the verdicts leave out how boots vary" }
        ),
        ComparisonCaveat::Guests => "A guest shows what mitigations cost its own kernel, and only with KVM. The host's mitigations \
            and microcode stay as they are, and no real disk's interrupts are in it.".into(),
        ComparisonCaveat::Unsettled { basis, wanted } => unsettled(*basis, *wanted),
        ComparisonCaveat::Unmatched(rows) => format!("Not compared: {} with figures in one run only.", count(*rows, "row")),
        ComparisonCaveat::BeyondDisk { ciphers, disk } => {
            let ciphers = list_or_count(4, ciphers.iter(), "cipher");
            format!("You would not notice the change in {ciphers}: a disk of {disk} is slower than both figures.")
        }
    }
}

fn unsettled(basis: Basis, wanted: Option<usize>) -> String {
    let about = |boots: bool, unit: &str| {
        let unit = if boots { "boot" } else { unit };
        wanted.map_or(format!("more {unit}s"), |wanted| {
            format!("about {}", count(wanted, unit))
        })
    };

    match basis {
        Basis::Turns { boots, .. } => format!(
            "To settle `unknown`, give a longer --budget or fewer ciphers: it needs {} on each side.",
            about(boots, "turn")
        ),
        Basis::Repeats { boots, .. } => format!(
            "To settle `unknown`, add results: it needs {} on each side.",
            about(boots, "run")
        ),
        Basis::Samples | Basis::OneBootEach { .. } => {
            "To settle `unknown`, measure in turns with `cryptmark versus`, or compare \
            three runs or more of each side, with one --label for each side."
                .into()
        }
    }
}

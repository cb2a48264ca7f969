//! A user's own before and after.

use super::figures::{compared, latency};
use super::line::Line;
use results::analysis::Estimate;
use results::analysis::advice::Confidence;
use results::analysis::advice::own_test::{
    CipherLimit, OwnTest, TestCaveat, TestCost, TestPair, TestRun,
};
use system::group::grouped;
use system::text::{count, list_first};

/// More titles, or figures under one title, than these are only counted.
const MOST_SHOWN: usize = 12;

/// Such as "random writes". `has_sizes` says that the test has several block sizes.
fn work(run: &TestRun, has_sizes: bool) -> String {
    let mut words = Vec::new();
    if has_sizes {
        words.extend(run.work.block_size.map(|size| size.to_string()));
    }
    if run.work.is_random() {
        words.push("random".into());
    }
    words.push(format!("{}s", run.direction));
    if let Some(depth) = run.work.iodepth.filter(|depth| has_sizes && *depth > 1) {
        words.push(format!("at depth {depth}"));
    }
    words.join(" ")
}

fn flushed_write(pair: &TestPair) -> Option<String> {
    let work = pair.encrypted.work;
    let block = work.block_size.filter(|_| work.fdatasync)?;
    let [plain, encrypted] =
        [&pair.plain, &pair.encrypted].map(|run| 1e6 * block.0 as f64 / run.speed.0);
    Some(format!(
        "adds {} to a flushed write ({} against {})",
        latency(encrypted - plain),
        exact_latency(encrypted),
        exact_latency(plain)
    ))
}

fn exact_latency(micros: f64) -> String {
    if micros < 995.0 {
        format!("{micros:.0} µs")
    } else {
        latency(micros)
    }
}

fn cost(pair: &TestPair, has_sizes: bool) -> String {
    let work = work(&pair.encrypted, has_sizes);
    let speeds = format!("{} against {}", pair.encrypted.speed, pair.plain.speed);
    match pair.cost {
        TestCost::Slower(ratio) => flushed_write(pair).unwrap_or_else(|| {
            let change = compared(Estimate {
                median: ratio,
                interval: None,
            });
            format!(
                "makes {work} {change} ({speeds}, or {:.0}% of the speed)",
                100.0 * ratio
            )
        }),
        TestCost::NotMeasurable => format!("has no measurable cost for {work} ({speeds})"),
        TestCost::NotComparable => format!("has an unknown cost for {work} ({speeds})"),
    }
}

fn costs(pairs: &[&TestPair], has_sizes: bool) -> Line {
    let titles = match (&pairs[0].encrypted.title, &pairs[0].plain.title) {
        (Some(encrypted), Some(plain)) if encrypted != plain => {
            format!(" (\"{encrypted}\" against \"{plain}\")")
        }
        (Some(encrypted), _) => format!(" (\"{encrypted}\")"),
        (None, _) => String::new(),
    };
    let costs = list_first(MOST_SHOWN, pairs.iter().map(|pair| cost(pair, has_sizes)));
    let mut text = format!("In your own test{titles}, encryption {costs}.");
    if pairs
        .iter()
        .any(|pair| pair.cost == TestCost::NotComparable)
    {
        text += " Encryption cannot speed up a disk, so the two runs differed in something else, such as caching.";
    } else if pairs
        .iter()
        .any(|pair| pair.encrypted.speed > pair.plain.speed)
    {
        text += " That the encrypted run came out ahead is chance or read-ahead.";
    }
    Line::new("cost", text)
}

fn speeds(runs: &[&TestRun], has_sizes: bool) -> Line {
    let mut name = match &runs[0].title {
        Some(title) => format!("The run \"{title}\""),
        None => "Your own test".into(),
    };
    if runs[0].is_plain {
        name += ", without encryption,";
    }
    let speeds = list_first(
        MOST_SHOWN,
        runs.iter()
            .map(|run| format!("{} at {}", work(run, has_sizes), run.speed)),
    );
    let mut text = format!("{name} has {speeds}.");
    if let Some((run, reason)) = runs
        .iter()
        .find_map(|run| Some((run, run.reason.as_ref()?)))
    {
        text += &format!(" The figure of {} is in doubt: {reason}.", run.speed);
    }
    Line::new("speed", text)
}

fn cipher(limit: &CipherLimit) -> Line {
    let verdict = match limit.is_the_limit {
        Some(false) => " If the volume uses it, the cipher is not the limit.",
        Some(true) => " If the volume uses it, the cipher may well be the limit.",
        None => "",
    };
    let name = limit.family.to_uppercase();
    Line::new(
        "limit",
        format!(
            "In memory, {name} encrypts at {} on one core.{verdict}",
            limit.speed
        ),
    )
}

fn harm(caveat: &TestCaveat) -> &'static str {
    match caveat {
        TestCaveat::OneRequest => {
            "It has one request at a time, so the disk and the cipher wait for each other."
        }
        TestCaveat::PageCache => {
            "It goes through the page cache, which can hide both the disk and the cipher."
        }
        TestCaveat::SharedBaseline => {
            "Nothing shows that every volume is on the disk of the unencrypted run."
        }
        TestCaveat::Sizes => "The two runs moved different amounts of data.",
        TestCaveat::UnseenWork => "The paste does not show that both runs had the same options.",
        TestCaveat::Repeats => "Of repeated runs, the middle one is quoted.",
    }
}

fn caveats(test: &OwnTest) -> Line {
    let mut sentences = Vec::new();
    if test.others.iter().any(|run| !run.is_plain) || test.pairs.is_empty() {
        let rest = if test.pairs.is_empty() {
            ""
        } else {
            " for the other runs"
        };
        sentences.push(format!(
            "What encryption costs is not known{rest}: that takes an encrypted and an unencrypted run with the same options, on the same storage."
        ));
    }
    if !test.pairs.is_empty() {
        sentences.push("Such a test can mislead.".into());
        sentences.extend(test.caveats.iter().map(|caveat| harm(caveat).into()));
        sentences.push("Separate runs also differ by chance.".into());
    }
    Line::new("not known", sentences.join(" "))
}

pub fn lines(test: &OwnTest) -> Vec<Line> {
    let runs = test
        .pairs
        .iter()
        .map(|pair| &pair.encrypted)
        .chain(&test.others);
    let kinds = grouped(runs, |run| (run.direction, run.work.is_random()));
    let has_sizes = kinds
        .iter()
        .any(|same| same.iter().any(|run| run.work != same[0].work));

    let pairs = grouped(&test.pairs, |pair| {
        (&pair.encrypted.title, &pair.plain.title)
    });
    let others = grouped(&test.others, |run| (&run.title, run.is_plain));
    let mut lines: Vec<Line> = pairs
        .iter()
        .take(MOST_SHOWN)
        .map(|pairs| costs(pairs, has_sizes))
        .collect();
    lines.extend(
        others
            .iter()
            .take(MOST_SHOWN)
            .map(|runs| speeds(runs, has_sizes)),
    );
    let left_out = pairs.len() + others.len() - lines.len();
    if left_out > 0 {
        let text = format!("`cryptmark report` shows {}.", count(left_out, "more run"));
        lines.push(Line::new("speed", text));
    }
    lines.extend(test.cipher.as_ref().map(cipher));
    for line in &mut lines {
        line.confidence = Confidence::Estimated;
    }
    lines.push(caveats(test));
    lines
}

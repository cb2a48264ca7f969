//! How often intervals and verdicts are right on this machine.

use crate::scale::usage_of_children;
use crate::*;
use serde_json::Value;

const PAIRS: usize = 20;
pub const DEFAULT: &str = "cipher=aes-xts-plain64 key_bits=512";

fn verdicts(user: &User, before: &str, after: &str) -> Vec<Row> {
    user.run(&format!("compare {before} {after} --format csv"))
        .exits(0)
        .rows()
}

/// Twenty results of one command. With `PEERS_RUNS=FOLDER` they are kept there, and used again.
pub fn repeated(user: &User, name: &str, arguments: &str) -> Vec<String> {
    let folder = std::env::var_os("PEERS_RUNS").map_or(user.path(""), Into::into);
    let (mut times, mut written) = (Vec::new(), Vec::new());
    let mut result = |run| {
        let path = folder.join(format!("{name}-{run}.jsonl"));
        if !path.exists() {
            let before = usage_of_children().ru_oublock;
            times.push(seconds(|| {
                drop(user.run(&format!("{arguments} -o {path:?}")).exits(0))
            }));
            written.push((usage_of_children().ru_oublock - before) as f64 / 2048.0);
        }
        path.display().to_string()
    };

    let results = (0..PAIRS).map(&mut result).collect();
    if let Some(longest) = times.iter().copied().reduce(f64::max) {
        let (time, written) = (median(&times), median(&written));
        println!(
            "{name}: a run took {time:.1} s, at most {longest:.1}, and wrote {written:.0} MiB"
        );
    }
    results
}

/// A result in which the default cipher is slower by a tenth.
fn slowed(result: &str) -> String {
    let text = std::fs::read_to_string(result).unwrap();
    let header: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();

    let scale = |line: &str| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        if let Some(sample) = entry.get_mut("sample") {
            let setup = &header["cases"][sample["case"].as_u64().unwrap() as usize]["setup"];
            if setup["cipher"] == "aes-xts-plain64" && setup["key_bits"] == 512 {
                sample["bytes"] = (sample["bytes"].as_u64().unwrap() * 9 / 10).into();
            }
        }
        format!("{entry}\n")
    };
    text.lines().map(scale).collect()
}

/// What `compare` makes of each result against one that was taken minutes apart.
pub fn comparisons(user: &User, name: &str, results: &[String]) {
    let (mut alarms, mut same, mut all_same, mut caught) = (0, 0, 0, 0);
    for (run, before) in results.iter().enumerate() {
        let after = &results[(run + 7) % results.len()];
        let rows = verdicts(user, before, after);
        let is_same =
            |rows: Vec<&Row>| usize::from(rows.iter().all(|row| row["verdict"] == "same"));
        alarms += usize::from(
            rows.iter()
                .any(|row| ["faster", "slower"].contains(&row["verdict"].as_str())),
        );
        same += is_same(matching(&rows, DEFAULT));
        all_same += is_same(rows.iter().collect());

        user.write("slowed", slowed(after));
        let rows = verdicts(user, before, "slowed");
        caught += usize::from(!matching(&rows, &format!("{DEFAULT} verdict=slower")).is_empty());
    }
    println!(
        "{name}: of {PAIRS} comparisons, {caught} caught a 10% slowdown. Of identical runs, {alarms} raised an \
         alarm, {same} said same of the default cipher, and {all_same} of every row"
    );
}

pub fn noise() {
    let user = User::new();
    comparisons(&user, "memory", &repeated(&user, "memory", "--memory"));
}

/// How often `tune` finds a gain among copies of the defaults.
pub fn placebo() {
    let user = guest::user();
    let verdicts: Vec<String> = (0..PAIRS)
        .map(|_| {
            user.run("tune --ram --size 8m --placebo --for nas --budget 30s")
                .exits(0)
                .stdout
        })
        .collect();
    let count = |text| verdicts.iter().filter(|said| said.contains(text)).count();
    println!(
        "{} of {PAIRS} searches claimed a gain",
        count("For a NAS, use")
    );
}

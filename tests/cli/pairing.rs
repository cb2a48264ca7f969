//! Factors from short slices, and what a run ends with.

use crate::common::*;

const RUN: &str = "--engine userspace --size 32m";

#[test]
fn a_factor_has_an_interval_that_survives_csv() {
    let user = User::new();
    let run = user
        .run(&format!(
            "{RUN} -c serpent-xts-plain64 --rw randread --format csv"
        ))
        .exits(0);
    let interval = |rows: &[Row]| {
        ["factor_low", "factor", "factor_high"].map(|column| number(&rows[1], column))
    };

    let [low, factor, high] = interval(&run.rows());
    assert!(
        low <= factor && factor <= high && low < high,
        "{low} {factor} {high}"
    );
    assert!(number(&run.rows()[1], "samples") >= 6.0);
    let again = user.pipe("import --format csv", &run.bytes).exits(0);
    assert_eq!(interval(&again.rows()), [low, factor, high]);
}

#[test]
fn rounds_and_time_keep_their_meaning() {
    let run = format!("{RUN} -c aes-xts-plain64 --rw read --rounds 3 --time 30ms --format csv");
    for row in User::new().run(&run).exits(0).rows() {
        assert!(
            number(&row, "samples") == 3.0 && number(&row, "seconds") >= 0.09,
            "{row:?}"
        );
    }
}

#[test]
fn precision_is_reached_or_said_to_be_missed() {
    let (user, run) = (
        User::new(),
        format!("{RUN} -c aes-xts-plain64 --rw randread"),
    );
    for pace in ["", "--time 5ms"] {
        let rows = user
            .run(&format!("{run} {pace} --precision 50 --format csv"))
            .exits(0)
            .rows();
        assert!(
            number(&rows[1], "factor_high") <= 1.5001 * number(&rows[1], "factor"),
            "{rows:?}"
        );
        assert!(
            number(&rows[1], "seconds") < 40.0,
            "it did not stop early: {rows:?}"
        );
    }

    user.run(&format!("{run} --precision 0,1% --budget 2s"))
        .exits(0);
    user.run("report").says("not yet within 0.1%");
    user.run("--memory --precision 3")
        .exits(2)
        .says("--precision needs storage");
    user.run("--precision 3 --rounds 6").exits(2);
}

#[test]
fn a_run_ends_with_its_answer_on_one_screen() {
    let user = User::new();
    for run in [
        format!("{RUN} --rounds 6 --time 5ms"),
        "--memory --engine userspace --rounds 6 --time 1ms".into(),
    ] {
        let outcome = user.run(&run).exits(0).says("Use AES-XTS");
        let lines: Vec<&str> = outcome.stdout.lines().collect();

        assert!(
            lines.len() <= 26 && lines.iter().all(|line| line.chars().count() <= 80),
            "{}",
            outcome.stdout
        );
        // A noisy run ends with the way to measure for longer.
        assert!(
            ["/dev/YOUR_DEVICE", "added."]
                .iter()
                .any(|end| lines.last().unwrap().ends_with(end)),
            "{}",
            outcome.stdout
        );
        assert!(!outcome.stdout.contains(['±', '≈', '≥', '×']));
        user.run("report")
            .exits(0)
            .says("twofish-xts-plain64")
            .says("±");
    }
}

#[test]
fn sustained_states_its_wear_and_keeps_to_it() {
    let user = User::new();
    let outcome = user
        .run("--preset sustained --engine userspace --size 256m -o result")
        .exits(0);
    outcome
        .says("writes at most 528 MiB")
        .says("unencrypted MiB/s")
        .says("ustained speed");

    let bytes = |line: &str| {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        entry["stretch"]["bytes"]
            .as_u64()
            .or(entry["sample"]["bytes"].as_u64())
    };
    let written: Vec<u64> = user.read("result").lines().filter_map(bytes).collect();
    assert!(
        (23..=64).contains(&written.len()) && written.iter().all(|bytes| *bytes == 8 << 20),
        "{written:?}"
    );

    user.run("report result --format html")
        .exits(0)
        .says("Write speed by bytes written");
    user.run("--preset sustained --rw read")
        .exits(2)
        .says("sequential writes");
}

//! `versus`, behind prefixes that slow, drop or hold up a turn.

use crate::common::*;
use rustix::process::Signal;

const QUICK: &str = "-- --engine userspace -c aes-xts-plain64";

/// A prefix that runs `script` with the command in "$@", and the number of its call in $turn.
fn prefix(user: &User, name: &str, script: &str) -> String {
    let start = format!("echo {name} >>calls; turn=$(grep -c {name} calls)");
    user.write(name, format!("{start}\n{script}\n"));
    format!("--via '{name}=sh {name}'")
}

const PLAIN: &str = r#"exec "$@""#;
/// Takes the last digit off each sample's bytes.
const TENTH: &str = r#""$@" | sed 's/\("bytes":[0-9]*\)[0-9],/\1,/'"#;

fn saved(user: &User) -> Vec<String> {
    let mut files: Vec<_> = user
        .path("state/cryptmark")
        .read_dir()
        .unwrap()
        .map(|one| one.unwrap().path())
        .collect();
    files.sort();
    files
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn sides_alternate_until_a_slowdown_is_settled_and_the_saved_results_say_the_same() {
    let user = User::new();
    let sides = [
        prefix(&user, "old", &format!("echo a banner; {PLAIN}")),
        prefix(&user, "new", TENTH),
    ]
    .join(" ");
    let shown = user
        .run(&format!(
            "versus {sides} --budget 5m --fail-on-regression 20 --format csv {QUICK}"
        ))
        .exits(4);

    assert_eq!(
        matching(
            &shown.rows(),
            "verdict=slower before_label=old after_label=new"
        )
        .len(),
        2
    );
    assert!(
        user.read("calls")
            .starts_with("old\nnew\nnew\nold\nold\nnew\n")
    );
    assert_eq!(
        user.run("compare --format csv").exits(0).stdout,
        shown.stdout
    );

    let saved = saved(&user);
    assert_eq!(saved.len(), 2, "a turn left a file of its own");
    assert!(saved[0].contains("cryptmark versus --via LABEL=COMMAND"));
    assert!(
        !saved[0].contains("sh old")
            && saved[0].contains("-- --engine userspace --cipher aes-xts-plain64")
    );
}

#[test]
fn a_plan_travels_to_a_side_that_cannot_read_it() {
    let user = User::new();
    user.write(
        "plan.toml",
        "target = 'memory'\nengine = 'userspace'\ncipher = 'camellia-cbc-plain64'\n",
    );
    let sides = [
        prefix(&user, "here", &format!("[ $turn = 1 ] && {PLAIN}")),
        "--via 'there=env -C /'".into(),
    ]
    .join(" ");
    let rows = user
        .run(&format!("versus {sides} --format csv -- --plan plan.toml"))
        .exits(0)
        .rows();
    assert_eq!(
        matching(&rows, "cipher=camellia-cbc-plain64 verdict=unknown").len(),
        2
    );
}

#[test]
fn a_side_that_dies_or_hangs_loses_only_its_turn() {
    let user = User::new();
    let troubled = r#"case $turn in 2) kill -9 $$ ;; 3) sleep 600 & echo $! >sleeper; wait ;; 5) "$@" | head -c 900; exit ;; esac"#;
    let sides = [
        prefix(&user, "old", PLAIN),
        prefix(&user, "new", &format!("{troubled}\n{TENTH}")),
    ]
    .join(" ");

    user.run(&format!("versus {sides} --budget 5m {QUICK}"))
        .exits(0)
        .says("new lost turn 2: signal: 9")
        .says("new lost turn 3: it had not ended")
        .says("2 rows slower");
    assert!(!is_alive(&user.read("sleeper")));
}

fn is_alive(process: &str) -> bool {
    let state = sh(&format!("ps -o stat= -p {} || true", process.trim()));
    !state.is_empty() && !state.starts_with('Z')
}

#[test]
fn an_interruption_ends_the_children_and_keeps_the_turns() {
    let user = User::new();
    let stubborn =
        format!("[ $turn = 1 ] && {PLAIN}\ntrap '' TERM; sleep 600 & echo $! >sleeper; wait");
    let sides = [prefix(&user, "old", PLAIN), prefix(&user, "new", &stubborn)].join(" ");
    let child = user.start(&format!("versus {sides} {QUICK}"));

    wait_for("the second turn", || user.read("sleeper").ends_with('\n'));
    signal(&child, Signal::INT);
    Outcome::of(child).exits(130).says("Saved new as");
    wait_for("its child to end", || !is_alive(&user.read("sleeper")));
    user.run("compare").exits(0).says("new against old");
}

#[test]
fn a_side_without_a_fit_cryptmark_is_named() {
    let user = User::new();
    let older = r#"echo "error: unrecognized subcommand '$2'" >&2; exit 2"#;
    for (side, code, said) in [
        (
            prefix(&user, "far", "exec /nowhere/cryptmark"),
            3,
            "far: cryptmark was not found there",
        ),
        (
            prefix(&user, "aged", older),
            3,
            "aged: the cryptmark there is too old",
        ),
        (
            "--via b=env --program b=/nowhere".into(),
            3,
            "b: cryptmark was not found there",
        ),
        (
            "--via 'b=no-such-prefix x'".into(),
            3,
            "b: cannot run no-such-prefix",
        ),
        ("--via b=false".into(), 1, "b finished no turn"),
        ("--via b=true".into(), 1, "it did not run cryptmark"),
        (
            "--via b=false --fail-on-regression 5".into(),
            125,
            "b finished no turn",
        ),
    ] {
        user.run(&format!("versus --via a=env {side} {QUICK}"))
            .exits(code)
            .says(said);
    }
}

#[test]
fn nothing_runs_with_a_device_or_a_mistake() {
    let user = User::new();
    let sides = [prefix(&user, "a", PLAIN), prefix(&user, "b", PLAIN)].join(" ");
    for (arguments, said) in [
        (
            format!("{sides} -- --device /dev/none --destroy"),
            "no device and no consent",
        ),
        (
            format!("{sides} -- --device=/dev/none --read-only"),
            "no device and no consent",
        ),
        (format!("{sides} -- --volume"), "no device and no consent"),
        (format!("{sides} -- -o file"), "--output does not apply"),
        (
            format!("{sides} -- --preset sustained"),
            "not measured in turns",
        ),
        (format!("{sides} -- --ciphr aes"), "--cipher"),
        (format!("{sides} --via a=env"), "two sides are called a"),
        (format!("{sides} --via 'env A=b'"), "start with a label"),
        (
            format!("{sides} --via \"c=env 'x\""),
            "a quote is left open",
        ),
        ("--via a=env".into(), "this makes 1 side"),
        ("--kernel v6.1 v6.2".into(), "cannot read v6.1"),
    ] {
        user.run(&format!("versus {arguments}")).exits(2).says(said);
    }
    assert_eq!(user.read("calls"), "");
}

#[test]
fn a_prefix_meets_no_shell() {
    let user = User::new();
    let once = prefix(&user, "once", &format!("[ $turn = 1 ] && {PLAIN}"));
    user.run(&format!(
        "versus {once} --via 'b=env A=$(touch${{IFS}}made);touch${{IFS}}made' {QUICK}"
    ))
    .exits(0);
    assert!(!user.path("made").exists());
}

#[test]
fn a_side_that_prints_without_end_loses_its_turn() {
    let user = User::new();
    let endless = format!(
        "case $turn in 2) exec cat /dev/zero ;; 3) exec yes $(printf %0999d 0) >&2 ;; esac\n{TENTH}"
    );
    let sides = [prefix(&user, "old", PLAIN), prefix(&user, "new", &endless)].join(" ");
    user.run(&format!("versus {sides} --budget 5m {QUICK}"))
        .exits(0)
        .says("new lost turn 2: it printed far more")
        .says("new lost turn 3: it printed far more");
}

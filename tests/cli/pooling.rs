//! `compare` over several boots of each kernel, and pages that are fit to publish.

use crate::common::*;
use crate::reading::result;

fn with_boots(
    boots: &[(&str, &str, u64)],
    change: impl Fn(usize, String) -> String,
) -> (User, String) {
    let user = User::new();
    for (at, (kernel, mitigations, speed)) in boots.iter().enumerate() {
        user.write(
            &format!("r{at}"),
            change(at, result(kernel, mitigations, &[*speed])),
        );
    }
    let names: Vec<String> = (0..boots.len()).map(|at| format!("r{at}")).collect();
    (user, format!("compare {}", names.join(" ")))
}

#[test]
fn boots_that_disagree_give_no_verdict_and_say_what_would() {
    let boots = [
        ("6.1", "auto", 100),
        ("6.12", "auto", 510),
        ("6.1", "auto", 423),
        ("6.12", "auto", 520),
    ];
    let (user, compare) = with_boots(&boots, |_, text| text);

    let shown = user
        .run(&compare)
        .exits(0)
        .says("6.12 against 6.1, over 2 and 2 boots: 2 rows too noisy to tell")
        .says("boots on each side");
    assert!(!shown.stdout.contains("Odd one out"));
    user.run(&format!("{compare} --fail-on-regression 10"))
        .exits(125);
}

#[test]
fn repeats_fill_one_cell_of_the_grid() {
    let cells = [
        ("6.1", "off", 1000),
        ("6.1", "auto", 590),
        ("6.12", "off", 1000),
        ("6.12", "auto", 980),
    ];
    let boots: Vec<_> = [99, 100, 101]
        .into_iter()
        .flat_map(|luck| {
            cells.map(|(kernel, setting, speed)| (kernel, setting, speed * luck / 100))
        })
        .collect();
    let (user, compare) = with_boots(&boots, |_, text| text);

    user.run(&compare)
        .exits(0)
        .says("kernel mitigations off mitigations auto 6.1 953 MiB/s -41% 6.12 +0% -2%");
    let rows = user
        .run(&format!("{compare} --format csv --fail-on-regression 20"))
        .exits(4)
        .rows();
    assert_eq!(
        (
            rows.len(),
            matching(&rows, "verdict=slower").len(),
            matching(&rows, "verdict=same").len()
        ),
        (6, 2, 4)
    );
}

#[test]
fn a_label_pools_and_one_boot_s_runs_are_not_called_boots() {
    let runs = [1000, 500, 1010, 505].map(|speed| ("6.1", "auto", speed));
    let labelled = |at: usize, text: String| {
        let (label, identity) = (
            ["stock", "patched"][at % 2],
            r#"{"salt":"","machine":"","storage":"","boot":"a1"}"#,
        );
        text.replacen(
            "\"host\"",
            &format!(r#""label":"{label}","identity":{identity},"host""#),
            1,
        )
    };
    let (user, compare) = with_boots(&runs, labelled);
    user.run(&compare)
        .exits(0)
        .says("patched against stock, over 2 and 2 runs: 2 rows slower by 50%");
}

#[test]
fn one_emulated_boot_of_each_kernel_proves_nothing() {
    let boots = [("6.1", "auto", 100), ("6.12", "auto", 500)];
    let (user, compare) = with_boots(&boots, |_, text| {
        text.replacen("\"cpu\"", "\"emulated\":true,\"cpu\"", 1)
    });
    user.run(&format!("{compare} --fail-on-regression 10"))
        .exits(125)
        .says("+400%. That may be chance")
        .says("three boots or more");
}

#[test]
fn a_fleet_keeps_its_odd_one_out() {
    let hosts = [
        ("6.1", "auto", 1000),
        ("6.1", "auto", 590),
        ("6.1", "auto", 1000),
        ("6.12", "auto", 1000),
    ];
    let marked = |at: usize, text: String| {
        text.replacen(
            "\"host\"",
            &format!(r#""identity":{{"salt":"","machine":"","storage":"","mark":"{at}"}},"host""#),
            1,
        )
    };
    let (user, compare) = with_boots(&hosts, marked);
    user.run(&compare)
        .exits(0)
        .says("Odd one out: r1 is 41% slower");
}

#[test]
fn pasted_tables_keep_their_plain_difference() {
    let user = User::new();
    user.write("old", "aes-xts 512b 1000.0 MiB/s 1000.0 MiB/s");
    user.write("new", "aes-xts 512b 600.0 MiB/s 700.0 MiB/s");
    user.run("compare old new")
        .exits(0)
        .says("new against old: a difference of -40% to -30%. That may be chance");
}

#[test]
fn a_published_page_starts_with_the_answer_and_says_where_it_is_from() {
    let user = User::new();
    std::fs::create_dir(user.path("private")).unwrap();
    let run = "--engine userspace -c aes-xts-plain64 --dir private --size 4m --rounds 6 --time 1ms --rw read,randread";
    user.run(&format!("{run} -o first")).exits(0);
    user.run(&format!("{run} -o second")).exits(0);

    let date = regex::Regex::new(r"20\d\d-\d\d-\d\dT").unwrap();
    for (command, start) in [
        ("report first", "### Advice"),
        ("advise first", "- Measured: "),
        ("compare first second", "- second against first"),
    ] {
        for format in ["html", "markdown"] {
            let shown = user.run(&format!("{command} --format {format}")).exits(0);
            let shown = shown.says(
                "cryptmark run --engine userspace --cipher aes-xts-plain64 --dir DIR --size 4m",
            );
            let page = shown
                .says(concat!("cryptmark ", env!("CARGO_PKG_VERSION")))
                .says("Linux")
                .stdout;
            assert!(date.is_match(&page) && !page.contains("private"));

            if format == "markdown" {
                let lines: Vec<&str> = page.lines().collect();
                let mut headers = lines
                    .windows(2)
                    .filter(|pair| pair[1].starts_with("| --"))
                    .map(|pair| pair[0]);
                // Where the tests' own folder is encrypted, that comes first.
                assert!(
                    page.starts_with(start) || page.contains("encrypted-baseline"),
                    "{page}"
                );
                assert!(
                    headers.all(|header| !header.contains("|  |") && !header.contains("| by |")),
                    "{page}"
                );
                assert!(!page.contains(|c| ('\u{2580}'..='\u{259f}').contains(&c)));
            }
        }
    }
}

//! How well default runs agree with each other, and whether their intervals say so.

use super::common::{Row, User, matching, number};
use super::median;
use super::trust::{DEFAULT, comparisons, repeated};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

fn rows(user: &User, results: &[String], conditions: &str) -> Vec<Vec<Row>> {
    let of = |result: &String| {
        let rows = user
            .run(&format!("report {result} --format csv"))
            .exits(0)
            .rows();
        matching(&rows, conditions).into_iter().cloned().collect()
    };
    results.iter().map(of).collect()
}

/// For each figure, its distance from the median of all runs, its half-width, and whether it holds that median.
fn judged(runs: &[Vec<Row>], at: usize, [value, low, high]: [&str; 3]) -> Vec<(f64, f64, bool)> {
    let middle = median(
        &runs
            .iter()
            .map(|rows| number(&rows[at], value))
            .collect::<Vec<_>>(),
    );
    let one = |rows: &Vec<Row>| {
        let [value, low, high] = [value, low, high].map(|column| number(&rows[at], column));
        (
            (value / middle - 1.0).abs(),
            (high - low) / 2.0 / value,
            (low..=high).contains(&middle),
        )
    };
    runs.iter().map(one).collect()
}

fn print(name: &str, all: &[(f64, f64, bool)]) {
    let nine_in_ten = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        100.0 * values[values.len() * 9 / 10 - 1]
    };
    println!(
        "| {name} | {:.1}% | {:.1}% | {} of {} |",
        nine_in_ten(all.iter().map(|one| one.0).collect()),
        nine_in_ten(all.iter().map(|one| one.1).collect()),
        all.iter().filter(|one| one.2).count(),
        all.len()
    );
}

/// Reads and writes a file on the same disk in bursts of up to a second, with rests of up to two.
fn compete(user: &User, stopped: Receiver<()>) {
    let mut random = fastrand::Rng::with_seed(20);
    while stopped.recv_timeout(Duration::from_millis(random.u64(100..2000)))
        == Err(RecvTimeoutError::Timeout)
    {
        let (file, time) = (user.path("competitor"), random.u32(100..1000));
        super::fio(&format!(
            "--filename={file:?} --size=256m --direct=1 --rw=randrw --rwmixread=80 --bs=256k --iodepth=16 --ioengine=io_uring --runtime={time}ms"
        ));
    }
}

/// How much of the sampled time went to the baseline and the advised cipher.
fn print_share(user: &User, place: &str, results: &[String]) {
    let seconds = |conditions: &str| -> f64 {
        rows(user, results, conditions)
            .concat()
            .iter()
            .map(|row| number(row, "seconds"))
            .sum()
    };
    let share = (seconds("cipher=none") + seconds(DEFAULT)) / seconds("status=ok");
    println!(
        "{place}: {:.0}% of the time was on the baseline and the advised cipher",
        100.0 * share
    );
}

pub fn run() {
    const FACTOR: [&str; 3] = ["factor", "factor_low", "factor_high"];
    let user = User::new();

    for (place, arguments) in [
        ("tmpfs", "--dir /dev/shm"),
        ("disk", "--dir ."),
        ("busy disk", "--dir ."),
    ] {
        if !super::is_wanted(place) {
            continue;
        }
        let results = std::thread::scope(|scope| {
            let (stop, stopped) = std::sync::mpsc::channel();
            if place == "busy disk" {
                scope.spawn(|| compete(&user, stopped));
            }
            let results = repeated(&user, &place.replace(' ', "-"), arguments);
            drop(stop);
            results
        });
        print_share(&user, place, &results);
        let all = |runs: &[Vec<Row>], columns| -> Vec<_> {
            (0..runs[0].len())
                .flat_map(|at| judged(runs, at, columns))
                .collect()
        };

        println!("| Figures | Distance, nine in ten | Half-width, nine in ten | Hold the median |");
        let advised = rows(&user, &results, DEFAULT);
        for (at, row) in advised[0].iter().enumerate() {
            print(
                &format!("{place}, {}", row["rw"]),
                &judged(&advised, at, FACTOR),
            );
        }
        print(
            &format!("{place}, the advised cipher's factors"),
            &all(&advised, FACTOR),
        );
        print(
            &format!("{place}, its speeds"),
            &all(&advised, ["bytes_per_second", "low", "high"]),
        );
        comparisons(&user, place, &results);
    }
}

/// In process, the null cipher does nothing at all.
pub fn placebo() {
    let user = User::new();
    let results = repeated(
        &user,
        "placebo",
        "--dir . --engine userspace -c cipher_null-ecb",
    );
    let placebos = rows(&user, &results, "cipher=cipher_null-ecb").concat();
    let differs =
        |row: &&Row| !(number(row, "factor_low")..=number(row, "factor_high")).contains(&1.0);
    let different = placebos.iter().filter(differs).count();
    println!(
        "placebo: {different} of {} factors were called different from 1",
        placebos.len()
    );
}

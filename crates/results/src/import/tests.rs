use super::*;
use crate::analysis::Results;
use crate::case::{Direction, Status};
use lazy_regex::regex;
use proptest::prelude::*;

const CRYPTSETUP: &str = "PBKDF2-sha256 1000000 iterations per second for 256-bit key\n\
    #  Algorithm | Key | Encryption | Decryption\n  aes-xts   512b  2048.5 MiB/s  2000.0 MiB/s\n  serpent-cbc   128b   N/A   N/A\n";
const OPENSSL: &str = "type   16 bytes   4096 bytes\nAES-256-XTS   500000.25k   4000000.00k\n";
const TCRYPT: &str = "testing speed of async xts(aes) (xts-aes-ce) decryption\n\
    tcrypt: test 0 (256 bit key, 4096 byte blocks): 1000 operations in 2 seconds (4096000 bytes)\n";
const FIO: &str = "job: (g=0): rw=randread, bs=(R) 4096B-4096B, (W) 4096B-4096B, (T) 4096B-4096B, ioengine=psync, iodepth=1\n\
    job: (groupid=0, jobs=1): err= 0: pid=1\n  read: IOPS=25.6k, BW=100MiB/s (105MB/s)(1000MiB/10000msec)\n\
    job: (groupid=0, jobs=1): err= 0: pid=2\n  read: IOPS=12.8k, BW=50.0MiB/s (52.4MB/s)(500MiB/10000msec)\n\
    Run status group 0 (all jobs):\n   READ: bw=150MiB/s (157MB/s), 50.0MiB/s-100MiB/s (52.4MB/s-105MB/s), io=1500MiB (1573MB), run=10000-10000msec\n";
const FIO_JSON: &str = r#"{"fio version": "fio-2.1", "jobs": [{"jobname": "a", "job options": {"rw": "write"}, "read": {"bw": 0}, "write": {"bw": 100}}]}"#;
const DD: &str = "1000000 bytes (1.0 MB, 977 KiB) copied, 0.5 s, 2.0 MB/s\n";
const ALL: [&str; 6] = [CRYPTSETUP, OPENSSL, TCRYPT, FIO, FIO_JSON, DD];

fn speeds(text: &str) -> Vec<Option<f64>> {
    let reading = read(text).unwrap();
    assert_eq!(reading.warnings, [""; 0], "{text}");
    reading
        .rows
        .iter()
        .map(|row| {
            row.outcome
                .as_ref()
                .ok()
                .map(|figures| figures.bytes_per_second)
        })
        .collect()
}

#[test]
fn units_are_exact_and_several_tools_share_a_paste() {
    let expected = [
        Some(2148007936.0),
        Some(2097152000.0),
        None,
        None,
        Some(500000250.0),
        Some(4e9),
        Some(2048000.0),
        Some(157286400.0),
        Some(102400.0),
        Some(2e6),
    ];
    assert_eq!(speeds(&ALL.join("\n")), expected);
    let rows = read(&ALL.join("\n")).unwrap().rows;
    assert_eq!(
        (
            rows[4].case.setup.key_bits(),
            rows[6].direction,
            rows[7].case.workload.parameters().threads
        ),
        (Some(512), Direction::Decrypt, Some(2))
    );
}

#[test]
fn a_paste_reads_the_same_however_it_travelled() {
    let quoted = |text: &str| {
        text.lines()
            .map(|line| format!("> > {line}\n"))
            .collect::<String>()
    };
    let ways: [&dyn Fn(&str) -> String; 6] = [
        &quoted,
        &|text| format!("It was like this:\n```text\nme@box:~$ sudo it\n{text}\n```\nThanks"),
        &|text| regex!(" +").replace_all(text, "\u{a0}").into(),
        &|text| {
            regex!(r"([0-9])\.([0-9])")
                .replace_all(text, "$1,$2")
                .into()
        },
        &|text| {
            text.replace(" MiB/s  ", " MiB/s\n")
                .replace("k   ", "k\n")
                .replace(" operations", "\noperations")
                .replace(" s, ", " s,\n")
        },
        &|text| {
            text.lines()
                .map(|line| format!("[   12.345678] \x1b[1m{line}\x1b[0m\n"))
                .collect()
        },
    ];
    for (text, way) in ALL.iter().flat_map(|text| ways.map(|way| (text, way))) {
        assert_eq!(speeds(&way(text)), speeds(text), "{}", way(text));
    }
}

#[test]
fn fio_json_reads_with_its_keys_sorted() {
    let sorted = format!(
        "$ jq -S . out\n{{\n\"disk_util\": [{{}}],{}",
        &FIO_JSON[1..]
    );
    assert_eq!(speeds(&sorted), speeds(FIO_JSON));
}

#[test]
fn dd_reads_in_any_language() {
    for line in [
        "1000000 байт (1,0 MB, 977 KiB) скопировано, 0,5 c, 2,0 МБ/c",
        "skopiowane 1000000 bajtów (1,0 MB), 0,5 s, 2,0 MB/s",
        "1000000 バイト (1.0 MB) コピーされました、 0.5 秒、 2.0 MB/秒",
        "1000000 octets (1,0 Mo) copiés, 0,5 s, 2,0 Mo/s",
        "1000000 bytes copied, 5.0e-01 s, 2.0 MB/s",
        "500000 bytes (500 kB) copied, 1 s, 500 kB/s\n2+0 records out\n1000000 bytes (977KB) copied, 0.500000 seconds, 1.9MB/s",
        "1000000 bytes transferred in 0.500000 secs (2000000 bytes/sec)",
    ] {
        assert_eq!(speeds(line), [Some(2e6)], "{line}");
    }
}

#[test]
fn data_that_is_not_understood_is_reported() {
    for line in [
        "aes-xts 512b 1,085 MiB/s 1,085 MiB/s",
        "twofish-xts 512b 61.3 MiB/s",
        "aes-128-cbc 1.00k",
        "test 1 (128 bit key, 16 byte blocks): 1 operation in 90 cycles (16 bytes)",
    ] {
        let reading = read(&format!("{OPENSSL}\n{line}\n# the end")).unwrap();
        assert!(
            reading.rows.len() == 2
                && reading.warnings.len() == 1
                && reading.warnings[0].starts_with("line 4 "),
            "{line}: {:?}",
            reading.warnings
        );
    }
}

#[test]
fn the_impossible_and_the_implausible_are_flagged() {
    let text = "aes-xts 128b 100.0 MiB/s N/A\nserpent-xts 512b 90000.0 MiB/s 500.0 MiB/s";
    let record = assemble(
        vec![(String::new(), read(text).unwrap())],
        &Given::default(),
        Joining::Named,
    )
    .record;
    let rows: Vec<_> = Results::of(&record)
        .rows
        .iter()
        .map(|row| (row.status, row.figures.is_some(), row.reason.is_some()))
        .collect();
    assert_eq!(
        rows,
        [
            (Status::Impossible, false, true),
            (Status::Unavailable, false, true),
            (Status::Ok, true, true),
            (Status::Ok, true, false)
        ]
    );
}

#[test]
fn a_spreadsheet_s_numbers_keep_their_value() {
    let seconds_and_speed = |delimiter: &str, seconds: &str, speed: &str| {
        let text = format!("Engine|Cipher|Direction|Seconds|Bytes per second\nfio|none|read|\"{seconds}\"|\"{speed}\"")
            .replace('|', delimiter);
        read(&text)
            .map(|reading| {
                reading.rows[0]
                    .outcome
                    .clone()
                    .map(|figures| (figures.seconds, figures.bytes_per_second))
                    .unwrap()
            })
            .map_err(|error| error.cause)
    };
    for (delimiter, seconds, speed) in [
        (",", "1.234", "1,234,000"),
        (";", "1,234", "1.234.000"),
        (";", "1,234", "1,234E+06"),
        ("\t", "1.2340", "1 234 000"),
    ] {
        assert_eq!(
            seconds_and_speed(delimiter, seconds, speed),
            Ok((Some(1.234), 1234000.0)),
            "{speed}"
        );
    }
    assert_eq!(
        seconds_and_speed(",", "1", "fast"),
        Err("line 2: bytes_per_second: `fast` is not a number".into())
    );
}

proptest! {

    #[test]
    fn damaged_text_gives_an_error_or_sane_figures(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, "[0-9]{0,25}|[-.,:;|()k \n]{1,3}|1e999|é"), 1..8),
    ) {
        let mut text: Vec<char> = ALL.join("\n").replace(FIO_JSON, "").chars().collect();
        for (at, length, insert) in edits {
            let at = at.index(text.len());
            text.splice(at..(at + length).min(text.len()), insert.chars());
        }
        if let Ok(reading) = read(&text.iter().collect::<String>()) {
            let record = assemble(vec![(String::new(), reading)], &Given::default(), Joining::Named).record;
            prop_assert!(record.imported().filter_map(|row| row.figures.as_ref()).all(|figures| figures.bytes_per_second > 0.0 && figures.bytes_per_second.is_finite()));
        }
    }
}

use crate::analysis::Results;
use crate::analysis::advice::{AdviceOptions, advise, standing};
use crate::analysis::testing::{Fake, around};
use crate::facts::{Medium, Version};
use crate::kdf::Kdf;
use crate::record::{Entry, Record};
use crate::units::{Bytes, Time};

const XTS: &str = "aes-xts-plain64";
const ADIANTUM: &str = "xchacha20,aes-adiantum-plain64";

fn said_with(record: &Record, options: &AdviceOptions) -> String {
    super::lines(&advise(&Results::of(record), options))
        .iter()
        .flat_map(|line| [&line.text].into_iter().chain(&line.commands))
        .cloned()
        .collect::<Vec<_>>()
        .join("\n")
}

fn said(fake: Fake) -> String {
    said_with(&fake.record, &AdviceOptions::default())
}

fn disk(rows: &[(&str, u32, f64)]) -> Fake {
    rows.iter()
        .fold(Fake::disk(), |fake, (cipher, bits, speed)| {
            fake.row(cipher, *bits, &around(*speed, 6))
        })
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| said.contains(part)),
        "{parts:?} are not all in:\n{said}"
    );
}

#[test]
fn a_tie_goes_to_the_default_and_speed_never_to_a_broken_cipher() {
    let rows = [
        ("none", 0, 500.0),
        ("aes-ecb", 128, 900.0),
        ("aes-cbc-essiv:sha256", 256, 900.0),
        (XTS, 256, 510.0),
        (ADIANTUM, 256, 505.0),
        (XTS, 512, 480.0),
    ];
    assert_says(
        &said(disk(&rows)),
        &[
            "--cipher aes-xts-plain64 --key-size 512 --sector-size 4096 /dev/YOUR_DEVICE",
            "The disk is the limit",
        ],
    );
    assert_says(
        &said(disk(&rows[..3])),
        &["--cipher aes-xts-plain64 --key-size 512", "not measured"],
    );
}

#[test]
fn a_clear_winner_is_advised_and_a_noisy_one_gets_more_rounds() {
    assert_says(
        &said(disk(&[
            ("none", 0, 500.0),
            (XTS, 512, 100.0),
            (ADIANTUM, 256, 200.0),
        ])),
        &["Use xchacha20,", "The cipher is the limit"],
    );

    let noisy = disk(&[("none", 0, 500.0), (XTS, 512, 100.0)]).row(
        ADIANTUM,
        256,
        &[90.0, 130.0, 140.0, 125.0, 135.0, 128.0],
    );
    assert_eq!(
        standing(&Results::of(&noisy.record)).close_calls,
        [0, 1, 2, 3, 4, 5]
    );
    assert_says(&said(noisy), &["Use aes-xts-plain64 with a 512-bit key"]);
}

#[test]
fn a_sentence_claims_no_more_than_its_interval() {
    let with = |speeds: [f64; 6]| {
        said(
            Fake::disk()
                .row("none", 0, &[100.0; 6])
                .row(XTS, 512, &speeds),
        )
    };
    assert_says(
        &with([91.0, 92.0, 93.0, 93.0, 94.0, 95.0]),
        &["keeps 91 to 95% of", "The disk is the limit"],
    );
    assert_says(
        &with([71.0, 90.0, 100.0, 100.0, 110.0, 121.0]),
        &[
            "keeps 71 to 121% of",
            "could not tell more closely; --precision",
            "could not tell whether the disk",
        ],
    );

    let sizes = Fake::disk().row(XTS, 256, &[100.0; 6]).row(
        XTS,
        512,
        &[64.0, 80.0, 95.0, 99.0, 100.0, 100.0],
    );
    assert_says(
        &said(sizes),
        &["could not tell what AES-256 (-s 512) costs", "up to 36%"],
    );
}

#[test]
fn the_faster_order_of_raid_is_advised_with_its_commands() {
    let on = |stack: &'static str| {
        move |setup: &mut crate::record::wire::Setup| {
            (setup.stack, setup.members) = (stack.parse().ok(), Some(3))
        }
    };
    let with = |below: f64| {
        let fake = Fake::disk().row_with("none", 0, &[400.0; 6], on("raid5+crypt"));
        let fake = fake.row_with(XTS, 512, &[200.0; 6], on("raid5+crypt"));
        let fake = fake.row_with("none", 0, &[400.0; 6], on("crypt+raid5"));
        said(fake.row_with(XTS, 512, &[below; 6], on("crypt+raid5")))
    };

    assert_says(
        &with(100.0),
        &[
            "Use raid5+crypt rather than crypt+raid5",
            "raid5+crypt has 2.00× for sequential reads",
            "On crypt+raid5, it keeps 25%",
            "does not detect tampering",
            "--raid-devices 3 --metadata 1.2 --bitmap internal /dev/mapper/secure_1 /dev/mapper/secure_2 /dev/mapper/secure_3",
        ],
    );
    assert_says(
        &with(202.0),
        &["Use raid5+crypt", "could not tell them apart"],
    );
    assert_says(
        &with(300.0),
        &["Use crypt+raid5 rather than raid5+crypt: it is clearly faster"],
    );
}

#[test]
fn a_commit_s_added_time_is_told_and_set_against_etcd_s() {
    use crate::record::Entry;
    let with = |tail: u64| {
        let mut fake = Fake::disk()
            .row("none", 0, &[1.0; 6])
            .row(XTS, 512, &[0.9; 6]);
        for case in &mut fake.record.header.cases {
            let (work, block_size) = (case.workload.parameters(), Some(Bytes(2300)));
            case.workload = crate::case::Parameters {
                block_size,
                fdatasync: case.workload.writes(),
                ..work
            }
            .into();
        }
        for entry in &mut fake.record.entries {
            if let Entry::Sample(sample) = entry {
                let (usual, tail) = if sample.case < 2 {
                    (500_000, 2_000_000)
                } else {
                    (540_000, tail)
                };
                (sample.operations, sample.latency) = (1000, Some(vec![(usual, 980), (tail, 20)]));
            }
        }
        said(fake)
    };

    assert_says(
        &with(2_300_000),
        &[
            "adds 40 µs at p50 and 300 µs at p99",
            "p99 is 2.3 ms, so etcd's 10 ms is met",
        ],
    );
    assert_says(&with(12_000_000), &["is not met"]);
}

#[test]
fn an_equal_cost_of_reads_and_writes_is_said_once() {
    let fake = Fake::disk()
        .row("none", 0, &[500.0; 6])
        .row(XTS, 512, &[200.0; 6]);
    assert_says(&said(fake), &["It keeps 40% of read and write speed."]);
}

#[test]
fn portable_code_can_win_and_never_lose() {
    let serpent = |speed| {
        Fake::disk()
            .row("serpent-xts-plain64", 512, &around(speed, 6))
            .lower_bound()
    };
    assert_says(
        &said(serpent(10.0).row("twofish-xts-plain64", 512, &around(300.0, 6))),
        &["Use serpent"],
    );
    assert_says(
        &said(serpent(300.0).row(XTS, 512, &around(100.0, 6))),
        &["Use serpent"],
    );
}

#[test]
fn without_aes_instructions_it_is_adiantum() {
    let mut fake = Fake::memory().row(XTS, 512, &around(60.0, 6));
    fake.record.header.host.features = Some(vec!["neon".into()]);
    assert_says(
        &said(fake),
        &["-c xchacha20,aes-adiantum-plain64 -s 256", "sudo cryptmark"],
    );
}

#[test]
fn a_shorter_key_is_taken_only_for_a_disk_that_outruns_the_longer() {
    let record = Fake::memory()
        .row(XTS, 512, &around(1000.0, 6))
        .row(XTS, 256, &around(1400.0, 6))
        .record;
    let against = |speed: &str| {
        said_with(
            &record,
            &AdviceOptions {
                disk_speed: speed.parse().ok(),
                ..AdviceOptions::default()
            },
        )
    };
    assert_says(
        &against(""),
        &[
            "--key-size 512",
            "No disk was measured",
            "slower here than AES-128",
        ],
    );
    assert_says(
        &against("500MB/s"),
        &["--key-size 512", "the disk is the limit"],
    );
    assert_says(
        &against("3GB/s"),
        &["--key-size 256", "the cipher is the limit"],
    );
}

#[test]
fn tmpfs_gets_advice_on_the_cipher_only() {
    let mut fake = disk(&[("none", 0, 500.0), (XTS, 512, 490.0)]);
    fake.record.header.disk.iter_mut().for_each(|disk| {
        (disk.filesystem, disk.medium) = (Some("tmpfs".into()), Some(Medium::Ram))
    });
    let said = said(fake);
    assert!(
        said.contains("--read-only") && !said.contains("is the limit"),
        "{said}"
    );
}

#[test]
fn commands_suit_the_device_and_the_installed_version() {
    let with = |version: [u32; 3], size| {
        let flags = |setup: &mut crate::record::wire::Setup| {
            setup.flags = "no_read_workqueue+same_cpu_crypt".parse().ok()
        };
        let mut fake = disk(&[(XTS, 512, 100.0)]).row_with(XTS, 512, &around(150.0, 6), flags);
        fake.record.header.host.cryptsetup = Some(Version(version));
        fake.record
            .header
            .disk
            .iter_mut()
            .for_each(|disk| disk.size = Some(Bytes(size)));
        said(fake)
    };
    let refresh =
        "cryptsetup refresh --persistent --perf-same_cpu_crypt --perf-no_read_workqueue secure";
    assert_says(
        &with([2, 6, 1], 1 << 30),
        &[
            refresh,
            "none luks,same-cpu-crypt,no-read-workqueue",
            "--sector-size 4096",
        ],
    );
    assert_says(
        &with([2, 0, 2], 512 << 20 | 512),
        &[
            "--type luks2",
            "--sector-size 512",
            "open --perf-same_cpu_crypt /dev",
            "too old to set no_read",
        ],
    );
    assert!(!with([1, 7, 3], 1 << 30).contains("--sector-size"));
}

#[test]
fn a_flag_that_was_compared_with_nothing_is_not_advised() {
    let fake = Fake::disk().row_with(XTS, 512, &around(150.0, 6), |setup| {
        setup.flags = "same_cpu_crypt".parse().ok()
    });
    let said = said(fake);
    assert!(
        !said.contains("--perf-") && !said.contains("same-cpu-crypt"),
        "{said}"
    );
    assert_says(&said, &["With same_cpu_crypt, it reads"]);
}

#[test]
fn key_derivation_is_sized_for_the_unlocking_machine() {
    let mut record = Fake::memory().record;
    let options = AdviceOptions {
        unlock_memory: Some(Bytes::mib(512)),
        unlock_time: Some(Time::millis(1000)),
        ..AdviceOptions::default()
    };
    assert_says(
        &said_with(&record, &options),
        &[
            "--pbkdf argon2id --pbkdf-memory 262144 --iter-time 1000",
            "GRUB",
        ],
    );
    let (iterations, milliseconds, memory_kib, threads) =
        (Some(8), Some(2000), Some(1 << 20), Some(4));
    record.entries.push(Entry::Kdf(Kdf {
        name: "argon2id".into(),
        source: "cryptsetup".into(),
        iterations,
        milliseconds,
        memory_kib,
        threads,
    }));
    assert_says(
        &said_with(&record, &options),
        &[
            "--pbkdf-memory 262144 --pbkdf-parallel 4 --iter-time 1000 /dev/YOUR_DEVICE",
            "about 16 passes",
        ],
    );
}

#[test]
fn key_slots_stay_in_a_cipher_that_any_initramfs_opens() {
    let slots = "--keyslot-cipher aes-xts-plain64 --keyslot-key-size 512";
    for (cipher, bits) in [
        (ADIANTUM, 256),
        ("serpent-xts-plain64", 512),
        ("twofish-xts-plain64", 512),
    ] {
        assert_says(&said(disk(&[(cipher, bits, 100.0)])), &[cipher, slots]);

        let mut old = disk(&[(cipher, bits, 100.0)]);
        old.record.header.host.cryptsetup = Some(Version([2, 0, 6]));
        let old = said(old);
        assert!(
            old.contains("algif_skcipher") && !old.contains(slots),
            "{old}"
        );
    }
    assert!(!said(disk(&[(XTS, 512, 100.0)])).contains(slots));
}

#[test]
fn a_figure_is_quoted_only_under_the_name_that_was_measured() {
    for other in [
        "aes-xts-essiv:sha256",
        "aes-xts-benbi",
        "capi:xts(ecb(aes-generic))-plain64",
    ] {
        let said = said(disk(&[("none", 0, 500.0), (other, 512, 100.0)]));
        assert!(
            said.contains("It was not measured here")
                && !said.contains("keeps")
                && !said.contains("MiB/s"),
            "{said}"
        );
    }

    let pinned = disk(&[("none", 0, 500.0)]).row_with(XTS, 512, &[100.0; 6], |setup| {
        setup.driver = Some("slow".into())
    });
    assert_says(
        &said(pinned),
        &["With the driver slow pinned, it keeps 19 to 21%"],
    );
}

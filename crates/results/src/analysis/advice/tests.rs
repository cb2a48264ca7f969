use super::*;
use crate::analysis::testing::{Fake, around};
use crate::analysis::{Effect, Results};
use crate::case::Parameters;
use crate::engine::Recipe;
use crate::record::{Entry, Record, wire};
use cipher::kdf::Kdf;
use system::facts::Medium;
use system::units::{Bytes, Time};

const XTS: &str = "aes-xts-plain64";
const ADIANTUM: &str = "xchacha20,aes-adiantum-plain64";

fn with_answer<T>(record: &Record, options: &AdviceOptions, look: impl FnOnce(&Answer) -> T) -> T {
    let results = Results::of(record);
    look(&Answer::of(&Sources::one(&results), options, None))
}

fn new_volume<'r, 'a>(answer: &'r Answer<'a>) -> &'r NewVolume<'a> {
    let Reply::NewVolume(new) = &answer.reply else {
        panic!()
    };
    new
}

fn advice<T>(fake: &Fake, look: impl FnOnce(&NewVolume) -> T) -> T {
    with_answer(&fake.record, &AdviceOptions::default(), |answer| {
        look(new_volume(answer))
    })
}

fn recipe(new: &NewVolume) -> Recipe {
    new.format.as_ref().unwrap().recipe.clone()
}

fn cipher(new: &NewVolume) -> String {
    recipe(new).keyed.to_string()
}

fn limit(new: &NewVolume) -> Option<Limit> {
    let cost = new.cost.as_ref()?;
    cost.limit.or(cost.against_disk.map(|(.., limit)| limit))
}

fn disk(rows: &[(&str, u32, f64)]) -> Fake {
    rows.iter()
        .fold(Fake::disk(), |fake, (cipher, bits, speed)| {
            fake.row(cipher, *bits, &around(*speed, 6))
        })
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
    assert_eq!(advice(&disk(&rows), cipher), "aes-xts-plain64/512");
    assert_eq!(advice(&disk(&rows), limit), Some(Limit::Disk));

    advice(&disk(&rows[..3]), |without| {
        assert_eq!(cipher(without), "aes-xts-plain64/512");
        assert!(matches!(without.cipher.grounds, Grounds::Unmeasured(_)));
    });
}

#[test]
fn a_clear_winner_is_advised_and_a_close_call_gets_more_samples() {
    let clear = disk(&[
        ("none", 0, 500.0),
        (XTS, 512, 100.0),
        (ADIANTUM, 256, 200.0),
    ]);
    assert_eq!(
        (advice(&clear, cipher), advice(&clear, limit)),
        (format!("{ADIANTUM}/256"), Some(Limit::Cipher))
    );

    let noisy = disk(&[("none", 0, 500.0), (XTS, 512, 100.0)]).row(
        ADIANTUM,
        256,
        &[90.0, 130.0, 140.0, 125.0, 135.0, 128.0],
    );
    let wanted = priorities(&noisy.record, 0.07);
    assert_eq!(
        (wanted.has_close_call, wanted.important),
        (true, vec![0, 1, 2, 3, 4, 5])
    );
    assert_eq!(advice(&noisy, cipher), "aes-xts-plain64/512");
}

#[test]
fn a_claim_goes_no_further_than_its_interval() {
    let with = |speeds: [f64; 6]| {
        let fake = Fake::disk()
            .row("none", 0, &[100.0; 6])
            .row(XTS, 512, &speeds);
        with_answer(&fake.record, &AdviceOptions::default(), |answer| {
            let cost = answer.cost().unwrap();
            let is_noisy = answer
                .main_caveats()
                .any(|caveat| matches!(caveat, AnswerCaveat::Noisy(_)));
            (
                Effect::of(cost.works[0].change.unwrap()),
                cost.limit,
                is_noisy,
            )
        })
    };
    assert_eq!(
        with([91.0, 92.0, 93.0, 93.0, 94.0, 94.0]),
        (Effect::Slower, Some(Limit::Disk), false)
    );
    assert_eq!(
        with([61.0, 90.0, 100.0, 100.0, 110.0, 131.0]),
        (Effect::Unknown, Some(Limit::Unclear), true)
    );
}

#[test]
fn each_disk_is_encrypted_only_if_that_is_clearly_faster_than_the_array() {
    let on = |stack: &'static str| {
        move |setup: &mut wire::Setup| (setup.stack, setup.members) = (stack.parse().ok(), Some(3))
    };
    let chosen = |below: f64| {
        let fake = Fake::disk()
            .row_with("none", 0, &[400.0; 6], on("raid5+crypt"))
            .row_with(XTS, 512, &[200.0; 6], on("raid5+crypt"));
        let fake = fake
            .row_with("none", 0, &[400.0; 6], on("crypt+raid5"))
            .row_with(XTS, 512, &[below; 6], on("crypt+raid5"));
        advice(&fake, |new| new.subject.unwrap().layout().to_string())
    };
    assert_eq!(
        [100.0, 202.0, 300.0].map(chosen),
        ["raid5+crypt", "raid5+crypt", "crypt+raid5"]
    );
}

#[test]
fn a_commit_s_added_time_and_its_tail_are_found() {
    let mut fake = Fake::disk()
        .row("none", 0, &[1.0; 6])
        .row(XTS, 512, &[0.9; 6]);
    for case in &mut fake.record.header.cases {
        case.workload = Parameters {
            block_size: Some(Bytes(2300)),
            fdatasync: case.workload.writes(),
            ..case.workload.parameters()
        }
        .into();
    }
    for entry in &mut fake.record.entries {
        if let Entry::Sample(sample) = entry {
            let (usual, tail) = if sample.case < 2 {
                (500_000, 2_000_000)
            } else {
                (540_000, 2_300_000)
            };
            (sample.operations, sample.latency) = (1000, Some(vec![(usual, 980), (tail, 20)]));
        }
    }
    advice(&fake, |new| {
        let commit = &new.cost.as_ref().unwrap().works[1];
        assert_eq!(
            [commit.added, commit.tail].map(|micros| micros.unwrap().median.round()),
            [40.0, 2300.0]
        );
    });
}

#[test]
fn portable_code_can_win_and_never_lose() {
    let serpent = |speed| {
        Fake::disk()
            .row("serpent-xts-plain64", 512, &around(speed, 6))
            .lower_bound()
    };
    for fake in [
        serpent(10.0).row("twofish-xts-plain64", 512, &around(300.0, 6)),
        serpent(300.0).row(XTS, 512, &around(100.0, 6)),
    ] {
        assert_eq!(advice(&fake, cipher), "serpent-xts-plain64/512");
    }
}

#[test]
fn without_aes_instructions_it_is_adiantum() {
    let mut fake = Fake::memory().row(XTS, 512, &around(60.0, 6));
    fake.record.header.host.features = Some(vec!["neon".into()]);
    assert_eq!(advice(&fake, cipher), format!("{ADIANTUM}/256"));
}

#[test]
fn a_shorter_key_is_taken_only_for_a_disk_that_outruns_the_longer() {
    let record = Fake::memory()
        .row(XTS, 512, &around(1000.0, 6))
        .row(XTS, 256, &around(1400.0, 6))
        .record;
    let against = |speed: &str| {
        let options = AdviceOptions {
            disk_speed: speed.parse().ok(),
            ..AdviceOptions::default()
        };
        with_answer(&record, &options, |answer| {
            (
                recipe(new_volume(answer)).keyed.bits,
                limit(new_volume(answer)),
            )
        })
    };
    assert_eq!(
        ["", "500MB/s", "3GB/s"].map(against),
        [
            (512, None),
            (512, Some(Limit::Disk)),
            (256, Some(Limit::Cipher))
        ]
    );
}

#[test]
fn tmpfs_gets_advice_on_the_cipher_only() {
    let mut fake = disk(&[("none", 0, 500.0), (XTS, 512, 490.0)]);
    fake.record.header.disk.iter_mut().for_each(|disk| {
        (disk.filesystem, disk.medium) = (Some("tmpfs".into()), Some(Medium::Ram))
    });
    assert_eq!(advice(&fake, limit), None);
    with_answer(&fake.record, &AdviceOptions::default(), |answer| {
        assert_eq!(answer.caveats, [AnswerCaveat::NotADisk])
    });
}

#[test]
fn large_sectors_are_advised_only_for_a_disk_that_has_them_and_a_size_that_fits() {
    let with = |physical, size| {
        let mut fake = disk(&[(XTS, 512, 100.0)]);
        fake.record
            .header
            .disk
            .iter_mut()
            .for_each(|disk| (disk.physical_sector, disk.size) = (physical, Some(Bytes(size))));
        advice(&fake, recipe).sector_size
    };
    assert_eq!(
        [Some(4096), Some(512), None].map(|physical| with(physical, 1 << 30)),
        [Some(4096), Some(512), None]
    );
    assert_eq!(with(Some(4096), 1 << 30 | 512), Some(512));
}

#[test]
fn a_flag_is_advised_only_if_it_has_beaten_something() {
    let with_flag = |fake: Fake| {
        fake.row_with(XTS, 512, &around(150.0, 6), |setup| {
            setup.flags = "same_cpu_crypt".parse().ok()
        })
    };
    let flags = |fake| advice(&with_flag(fake), recipe).flags.to_string();
    assert_eq!(
        [Fake::disk(), disk(&[(XTS, 512, 100.0)])].map(flags),
        ["none", "same_cpu_crypt"]
    );
}

#[test]
fn key_derivation_is_sized_for_the_unlocking_machine() {
    let mut record = Fake::memory().record;
    let options = AdviceOptions {
        unlock_memory: Some(Bytes::mib(512)),
        unlock_time: Some(Time::millis(1000)),
        disk_speed: None,
    };
    assert_eq!(
        with_answer(&record, &options, |answer| recipe(new_volume(answer)))
            .unlock
            .unwrap()
            .memory,
        Some(Bytes::mib(256))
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
    let unlocking = with_answer(&record, &options, |answer| {
        new_volume(answer).format.as_ref()?.unlocking.clone()
    });
    assert!(matches!(
        unlocking,
        Some(Unlocking::Scaled { passes: 16, .. })
    ));
}

#[test]
fn a_figure_is_quoted_only_under_the_name_that_was_measured() {
    for other in [
        "aes-xts-essiv:sha256",
        "aes-xts-benbi",
        "capi:xts(ecb(aes-generic))-plain64",
    ] {
        assert!(
            advice(&disk(&[("none", 0, 500.0), (other, 512, 100.0)]), |new| new
                .cost
                .is_none()),
            "{other}"
        );
    }
}

#[test]
fn a_slow_driver_is_not_credited_to_a_change_and_noise_is_no_reason_to_keep_things() {
    let with = |fresh: &[f64], rival: &[f64]| {
        let small = |setup: &mut wire::Setup| setup.sector_size = Some(512);
        let in_use =
            |setup: &mut wire::Setup| (setup.sector_size, setup.in_use) = (Some(512), true);
        let fake =
            Fake::volume()
                .row("none", 0, &[500.0; 6])
                .row_with(XTS, 512, &[100.0; 6], in_use);
        let fake = fake.row_with(XTS, 512, fresh, small).row(XTS, 512, rival);
        with_answer(&fake.record, &AdviceOptions::default(), |answer| {
            let Reply::InUse(volume) = &answer.reply else {
                panic!()
            };
            volume.options.clone()
        })
    };
    assert!(matches!(
        with(&[300.0; 6], &[305.0; 6])[..],
        [InPlace::SlowDriver { .. }]
    ));
    assert!(matches!(
        with(&[100.0; 6], &[200.0; 6])[..],
        [InPlace::Change {
            way: InPlaceMethod::Reencrypt,
            ..
        }]
    ));
    assert!(matches!(
        with(&[100.0; 6], &[101.0; 6])[..],
        [InPlace::Nothing]
    ));
    assert!(matches!(
        with(&[100.0; 6], &[80.0, 95.0, 120.0, 140.0, 170.0, 200.0])[..],
        [InPlace::Undecided]
    ));
}

#[test]
fn any_setting_gets_a_verdict_and_only_some_are_chosen_by_speed() {
    type Change = fn(&mut wire::Setup);
    let changes: [(Change, bool); 5] = [
        (|setup| setup.flags = "same_cpu_crypt".parse().ok(), true),
        (|setup| setup.sector_size = Some(512), true),
        (|setup| setup.driver = Some("fast".into()), false),
        (|setup| setup.integrity = "hmac-sha256".parse().ok(), false),
        (|setup| setup.stack = "crypt+xfs".parse().ok(), false),
    ];
    for (change, is_chosen) in changes {
        let fake = Fake::disk()
            .row(XTS, 512, &[100.0; 6])
            .row_with(XTS, 512, &[200.0; 6], change);
        advice(&fake, |new| {
            let [variation] = &new.variations[..] else {
                panic!()
            };
            let ratio = variation.rivals[0].ratios[0].1.median;
            assert_eq!(
                (variation.beaten.is_some(), (100.0 * ratio).round()),
                (is_chosen, if is_chosen { 50.0 } else { 200.0 })
            );
        });
    }
}

#[test]
fn integrity_takes_its_tags_and_journal_and_is_formatted_without_the_journal() {
    let with = |no_journal| {
        move |setup: &mut wire::Setup| {
            (setup.integrity, setup.no_journal) = ("hmac-sha256".parse().ok(), no_journal)
        }
    };
    let mut fake = Fake::disk()
        .row_with(XTS, 512, &[100.0; 6], with(false))
        .row_with(XTS, 512, &[256.0; 6], with(true));
    fake.record.header.disk.as_mut().unwrap().size = Some(Bytes::mib(1 << 20));
    advice(&fake, |new| {
        let cost = new.integrity.as_ref().unwrap();
        // 32 of each 4128 bytes, and 64 MiB.
        assert_eq!(
            (cost.space.0 >> 20, cost.formatting.unwrap().as_secs()),
            (8192, 4096)
        );
    });
}

#[test]
fn settings_that_help_only_together_are_advised_together() {
    let mut fake = Fake::disk().row("none", 0, &around(500.0, 6));
    for (flags, offset, speed) in [
        (false, 16, 100.0),
        (true, 16, 100.0),
        (false, 32, 100.0),
        (true, 32, 200.0),
    ] {
        fake = fake.row_with(XTS, 512, &around(speed, 6), |setup| {
            setup.flags = "no_read_workqueue".parse().ok().filter(|_| flags);
            setup.offset = Some(Bytes::mib(offset));
        });
    }
    let advised = advice(&fake, |new| new.subject.cloned()).unwrap();
    assert_eq!(
        (advised.flags().is_some(), advised.offset()),
        (true, Some(Bytes::mib(32)))
    );
}

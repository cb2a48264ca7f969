//! The GELI engine end to end, against stand-ins for FreeBSD's commands.

#[path = "../tests/stand-ins/install.rs"]
mod install;

use bench::measure::{self, Output};
use bench::plan::{Plan, Request};
use bench::{Access, Testbed, cleanup};
use clap::Parser;
use results::analysis::Results;
use results::analysis::advice::{Answer, AnswerCaveat, Sources};
use results::case::Status;
use results::record::Record;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;
use system::error::{Exit, Result};
use system::host::tool::STAND_IN;
use system::host::{entries, file_name};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    access: Access,
}

struct FreeBsd(tempfile::TempDir);

impl FreeBsd {
    fn new() -> Self {
        let system = Self(tempfile::tempdir().unwrap());
        install::install(&system.path(""));
        STAND_IN.set(Some(system.path("")));
        system
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn providers(&self) -> Vec<String> {
        entries(self.path("dev"))
            .iter()
            .map(|path| file_name(path))
            .collect()
    }

    fn run(&self, options: &str) -> Result<Record> {
        let line = format!("cryptmark --rounds 1 --time 1ms --rw read,write --bs 64k {options}")
            .replace("ROOT/", self.path("").to_str().unwrap());
        let Options {
            mut request,
            access,
        } = Options::parse_from(line.split(' '));
        request.target = crate::run::place(&access);
        let mut testbed = Testbed::new(access, false);
        let plan = Plan::expand(&request, &Request::default(), &mut testbed)?;
        let output = Output {
            output: Some(self.path(&format!("{}.jsonl", fastrand::u64(..)))),
            ..Output::default()
        };
        let finished = measure::run(testbed, plan, &output, Instant::now())?;
        finished.error.map_or(Ok(finished.record), Err)
    }
}

#[test]
fn geli_measures_and_advises_in_its_own_terms() {
    let system = FreeBsd::new();
    let record = system
        .run("--ram --size 4m -c aes-xts-plain64/512 -c camellia-cbc/128 -c serpent-xts")
        .unwrap();
    let results = Results::of(&record);
    let rows: Vec<_> = results
        .rows
        .iter()
        .step_by(2)
        .map(|row| {
            (
                row.setup().cipher_name(),
                row.strength,
                row.status,
                row.driver(),
            )
        })
        .collect();
    let ok = Status::Ok;
    let driver = Some("accelerated software");
    let serpent = ("serpent-xts", Some(256), Status::Unavailable, None);
    assert_eq!(
        rows,
        [
            ("none", None, ok, None),
            ("aes-xts", Some(256), ok, driver),
            ("camellia-cbc", Some(128), ok, Some("software")),
            serpent
        ]
        .map(|(cipher, strength, status, driver)| (
            cipher.to_string(),
            strength,
            status,
            driver
        ))
    );
    assert_eq!(record.header.host.kernel.as_deref(), Some("14.3-RELEASE"));
    let answer = Answer::of(&Sources::one(&results), &Default::default(), None);
    let advice = report::advice::page(&results, &answer, None).render(report::Format::Table);
    assert!(
        advice.contains("  geli init -e AES-XTS -l 256 ") && !advice.contains("luksFormat"),
        "{advice}"
    );
    assert_eq!(system.providers(), [""; 0]);
}

#[test]
fn a_mirror_gets_a_cipher_for_each_member() {
    let system = FreeBsd::new();
    let record = system
        .run("--ram --size 96m --stack crypt+zfs-mirror --member-ciphers aes-xts/256,aes-cbc/192")
        .unwrap();
    assert_eq!(Results::of(&record).ok().count(), 4);
    let log = fs::read_to_string(system.path("log")).unwrap();
    assert!(
        [
            "-e AES-XTS -l 128",
            "-e AES-CBC -l 192",
            "compression=off",
            "zpool destroy"
        ]
        .iter()
        .all(|part| log.contains(part)),
        "{log}"
    );
    assert_eq!(system.providers(), [""; 0]);
}

#[test]
fn a_provider_that_is_not_what_was_asked_for_fails() {
    for (fault, reason) in [
        ("ignores-length", "another cipher, key length"),
        ("leaks", "plaintext reached"),
    ] {
        let system = FreeBsd::new();
        fs::write(system.path(fault), "128").unwrap();
        let record = system.run("--ram --size 4m -c aes-xts/512").unwrap();
        assert_eq!(
            record
                .exclusions()
                .filter(
                    |verdict| verdict.status == Status::Failed && verdict.reason.contains(reason)
                )
                .count(),
            2
        );
        assert_eq!(system.providers(), [""; 0]);
    }
}

#[test]
fn a_device_is_guarded_and_blanked() {
    let system = FreeBsd::new();
    let run = "--device ROOT/dev/ada1 --destroy -c aes-xts";
    let disk = system.path("dev/ada1");
    let blank = vec![0; 8 << 20];
    fs::write(&disk, &blank).unwrap();
    let record = system.run(run).unwrap();
    assert!(
        fs::read(&disk).unwrap() == blank
            && !serde_json::to_string(&record.header)
                .unwrap()
                .contains("S3CR3T")
    );

    let refusal = || {
        system
            .run(run)
            .map(drop)
            .map_err(|error| (error.exit, error.cause))
            .unwrap_err()
    };
    let geli = [&blank[512..], b"GEOM::ELI", &[0; 503]].concat();
    fs::write(&disk, &geli).unwrap();
    assert!(matches!(refusal(), (Exit::Refused, cause) if cause.contains("holds a GELI provider")));
    fs::write(system.path("on/ada1"), "a mount").unwrap();
    assert!(matches!(refusal(), (Exit::Refused, cause) if cause.contains("is in use")));
    assert!(fs::read(&disk).unwrap() == geli);
}

#[test]
fn a_partition_is_judged_by_its_own_mode_and_size() {
    let system = FreeBsd::new();
    for (name, mib) in [("ada1", 32), ("ada1p1", 5), ("ada1p2", 6), ("ada1p3", 8)] {
        fs::write(system.path("dev").join(name), vec![0; mib << 20]).unwrap();
    }
    fs::write(system.path("on/ada1p3"), "swap").unwrap();
    let run =
        |options: &str| system.run(&format!("--destroy -c aes-xts --device ROOT/dev/{options}"));

    assert!(run("ada1p3").unwrap_err().cause.contains("is in use"));
    assert_eq!(
        run("ada1p2").unwrap().header.disk.unwrap().size,
        Some(system::units::Bytes::mib(6))
    );
    let both = run("ada1p2 --device ROOT/dev/ada1 --stack crypt+zfs-mirror");
    assert!(both.unwrap_err().cause.contains("the same blocks"));

    fs::write(system.path("fstyp/ada1p2"), "hammer2").unwrap();
    assert!(
        run("ada1p2 --overwrite-unknown")
            .unwrap_err()
            .cause
            .contains("hammer2")
    );
}

#[test]
fn what_a_provider_cannot_do_is_unavailable() {
    let system = FreeBsd::new();
    fs::write(system.path("dev/ada1"), vec![0; 8 << 20]).unwrap();
    fs::write(system.path("sector/ada1"), "4096").unwrap();

    for (options, count, reason) in [
        ("--sector-size 512,4096", 2, "cannot be smaller"),
        ("--buffered", 4, "no page cache"),
    ] {
        let record = system
            .run(&format!(
                "--device ROOT/dev/ada1 --destroy -c aes-xts {options}"
            ))
            .unwrap();
        assert_eq!(record.exclusions().count(), count);
        assert!(
            record
                .exclusions()
                .all(|one| one.status == Status::Unavailable && one.reason.contains(reason))
        );
    }
}

#[test]
fn cleanup_takes_a_dead_run_s_providers_and_no_others() {
    cleans_up(&FreeBsd::new());

    let later_release = FreeBsd::new();
    fs::write(later_release.path("md-options"), "").unwrap();
    cleans_up(&later_release);
}

fn cleans_up(system: &FreeBsd) {
    let data = vec![7; 1 << 20];
    for file in ["file", "dev/ada1"] {
        fs::write(system.path(file), &data).unwrap();
    }
    for line in [
        &format!(
            "mdconfig -a -L cryptmark-999999999-0-member0 -t vnode -o async -f {}",
            system.path("file").display()
        ),
        "gnop create -Z cryptmarkX999999999X0Xmember1 md0",
        "geli onetime cryptmarkX999999999X0Xmember1.nop",
        "gnop create -Z cryptmarkX999999999X0Xdevice2 ada1",
        "mdconfig -a -L swap -s 64k -t swap",
        "gnop create -Z swap md1",
        "geli onetime swap.nop",
    ] {
        system::host::tool::run(&line.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
    }

    assert_eq!(cleanup::sweep(cleanup::Consent::All).unwrap().len(), 4);
    assert_eq!(
        system.providers(),
        ["ada1", "md1", "swap.nop", "swap.nop.eli"]
    );
    assert!(fs::read(system.path("dev/ada1")).unwrap() == data);
}

#[test]
fn a_zfs_root_gives_no_cost_and_no_limit() {
    let system = FreeBsd::new();
    fs::write(system.path("mounts"), "zroot\tzfs\t/\n").unwrap();
    fs::write(system.path("pools/zroot"), "/\nada0p3\nada1p3\n").unwrap();
    let record = system.run("--dir ROOT/ --size 4m -c aes-xts/512").unwrap();
    let results = Results::of(&record);
    let answer = Answer::of(&Sources::one(&results), &Default::default(), None);

    assert!(
        results
            .ok()
            .all(|row| !row.case.workload.writes() && row.unconfirmed)
    );
    assert!(
        answer
            .cost()
            .unwrap()
            .works
            .iter()
            .all(|work| work.change.is_none())
    );
    assert!(answer.caveats.contains(&AnswerCaveat::NotADisk));
}

#[test]
fn an_audit_works_whether_or_not_the_module_is_loaded() {
    let system = FreeBsd::new();
    let count = || volume::live::of_targets(&[], None).unwrap().volumes.len();
    assert_eq!(count(), 0);

    fs::write(system.path("dev/ada1"), vec![0; 1 << 20]).unwrap();
    system::host::tool::run(&["geli", "onetime", "ada1"].map(String::from)).unwrap();
    assert_eq!(count(), 1);
}

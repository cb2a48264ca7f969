//! Tests on a whole Debian system that boots from an encrypted disk: each fix is applied, the
//! system is rebooted, and then the fix is undone and it is rebooted again.
//!
//! A test runs once on the host, where it makes a disk image, and then once inside that system for
//! each of its boots. SUITE chooses `bookworm`, the default, or `sid`.

#[path = "../common/mod.rs"]
mod common;
mod fixes;
mod pick;

use common::fixes::Audit;
use common::*;
use std::process::Command;

const HARNESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest/installed");
/// Set inside the system, to the number of the boot.
const BOOT: &str = "CRYPTMARK_TEST_BOOT";

/// Makes a system with the harness's `options`, and runs each of `boots` in a boot of its own.
fn on_system(options: impl FnOnce() -> String, boots: &[fn(&User)]) {
    if let Ok(number) = std::env::var(BOOT) {
        assert!(
            sh("findmnt -no SOURCE /").starts_with("/dev/mapper/root"),
            "this is not the test's system"
        );
        return boots[number.parse::<usize>().unwrap()](&User::new());
    }

    // Copies, so that a build in the meantime changes nothing.
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    let [disk, program, tests] =
        ["disk", "cryptmark", "tests"].map(|name| folder.path().join(name));
    std::fs::copy(binary(), &program).unwrap();
    std::fs::copy("/proc/self/exe", &tests).unwrap();
    let suite = std::env::var("SUITE").unwrap_or("bookworm".into());
    sh(&format!(
        "{HARNESS} create {disk:?} --suite {suite} {}",
        options()
    ));

    let name = std::thread::current().name().unwrap().to_string();
    for number in 0..boots.len() {
        let command = format!(
            "cp /host{} /host{} /dev/shm && TMPDIR=/dev/shm CRYPTMARK=/dev/shm/cryptmark {BOOT}={number} \
             /dev/shm/tests --exact {name} --nocapture",
            program.display(),
            tests.display()
        );
        let mut boot = Command::new(HARNESS);
        boot.args(["boot", "--timeout", "2400"])
            .arg(&disk)
            .arg(command);
        let output = boot.output().unwrap();
        let [log, errors] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        println!("Boot {number} of {name} on {suite}:\n{log}{errors}");
        assert!(
            output.status.success() && log.contains("1 passed"),
            "boot {number} failed"
        );
    }
}

/// Keeps an audit for a later boot.
fn remember(name: &str, audit: &Audit) {
    std::fs::write(format!("/root/{name}.json"), audit.0.to_string()).unwrap();
}

fn recall(name: &str) -> Audit {
    Audit(
        std::fs::read_to_string(format!("/root/{name}.json"))
            .unwrap()
            .parse()
            .unwrap(),
    )
}

fn write_files(folder: &str) {
    sh(&format!(
        "cd {folder}; head -c 8M /dev/urandom >data; sha256sum data /usr/bin/ls /etc/passwd >sums; sync"
    ));
}

fn assert_files_intact(folder: &str) {
    sh(&format!(
        "cd {folder}; echo 3 >/proc/sys/vm/drop_caches; sha256sum --check --quiet sums"
    ));
}

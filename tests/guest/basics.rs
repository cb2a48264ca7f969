use crate::*;
use rustix::process::Signal;

#[test]
fn the_default_run_loads_what_it_needs_and_names_each_driver() {
    let guest = Guest::new();
    guest
        // With time to spare, no cipher is left out however slow the emulator is.
        .run("--budget 10m --size 32m")
        .exits(0)
        .says("with dm-crypt")
        .says("Use ")
        .says("emulated");
    guest.run("advise").says("cryptsetup luksFormat");
    let rows = guest.run("report --format csv").rows();
    assert_eq!(
        matching(&rows, "status=unavailable cipher=aes-hctr2-plain64").len(),
        4
    );
    assert_eq!(matching(&rows, "status=ok sector_size=4096").len(), 28);
    assert!(
        matching(&rows, "status=ok")
            .iter()
            .all(|row| number(row, "samples") >= 6.0
                && (row["cipher"] == "none") == row["driver"].is_empty())
    );
    // The kernel's workers do the encrypting, and the process itself only waits.
    assert!(
        number(
            matching(&rows, "cipher=serpent-xts-plain64 rw=write")[0],
            "cpu_percent"
        ) > 50.0
    );
}

#[test]
fn a_throttled_disk_gets_a_short_queue_is_measured_as_fio_does_and_named_the_limit() {
    let mut guest = Guest::new();
    let disk = guest.throttled_disk();
    let outcome = guest
        .run(&format!("--device {disk} --destroy --size 4m --rw read"))
        .exits(0);
    outcome.says("The disk is the limit");
    let rows = guest.run("report --format csv").rows();
    assert_eq!(matching(&rows, "iodepth=2").len(), rows.len());
    let fio = sh(&format!(
        "fio --name=t --filename={disk} --rw=read --bs=1m --direct=1 --ioengine=libaio --iodepth=2 --runtime=4 --time_based --output-format=json"
    ));
    let theirs = guest
        .pipe("import --format csv", fio.as_bytes())
        .exits(0)
        .rows();
    let ratio = number(matching(&rows, "cipher=none")[0], "bytes_per_second")
        / number(&theirs[0], "bytes_per_second");
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn a_set_up_that_fails_or_lies_gives_no_figure() {
    let mut guest = Guest::new();
    let run =
        format!("{QUICK} --ram --size 24m --stack luks2 -c aes-xts-plain64 -c twofish-xts-plain64");
    // The published mistake: luksFormat does nothing, and the previous cipher is still there to be opened.
    for (script, reason) in [
        (
            r#"case "$*" in *twofish*) echo no >&2; exit 1;; esac; exec $real "$@""#,
            "cryptsetup failed: no",
        ),
        (
            r#"exec $real $(echo "$@" | sed s/twofish/aes/)"#,
            "the live mapping is aes-xts-plain64",
        ),
    ] {
        guest.wrap("cryptsetup", script);
        let rows = guest.run(&run).exits(1).says(reason).rows();
        assert_eq!(
            matching(
                &rows,
                "cipher=twofish-xts-plain64 status=failed bytes_per_second="
            )
            .len(),
            2
        );
        assert_eq!(matching(&rows, "status=ok").len(), 4);
    }
}

#[test]
fn a_signal_leaves_no_mapping_loop_device_or_file() {
    let guest = Guest::new();
    for (stop, file) in [(Signal::INT, "a"), (Signal::TERM, "b"), (Signal::HUP, "c")] {
        let child = guest.start_sampling("--size 8m -c aes --rw read --rounds 1000", file);
        signal(&child, stop);
        Outcome::of(child).exits(130).says("--resume");
        assert_eq!(guest.left(), "");
    }
    assert_eq!(sh(&format!("ls -A {:?}", guest.path(""))), "a\nb\nc");
}

#[test]
fn cleanup_removes_a_killed_run_and_spares_the_rest() {
    let mut guest = Guest::new();
    let (disk, other) = (guest.disk("16M", ""), guest.disk("4M", ""));
    let impostor = "cryptmark-999999-1-crypt0";
    sh(&format!(
        "modprobe dm-mod; dmsetup create {impostor} --table '0 2048 linear {other} 0'"
    ));
    let mut child = guest.start_sampling(
        &format!("--device {disk} --destroy -c aes --rw write --rounds 1000"),
        "r",
    );
    guest.run("cleanup").exits(0).says("Nothing was left");
    child.kill().unwrap();
    child.wait().unwrap();
    guest
        .run("cleanup")
        .exits(0)
        .says("Removed the mapping")
        .says("Nothing on it was changed");
    assert_eq!(sh("cat /sys/block/dm-*/dm/name"), impostor);
    sh(&format!("dmsetup remove {impostor}"));
}

#[test]
fn resuming_on_a_device_needs_consent_and_the_same_device() {
    let mut guest = Guest::new();
    let (disk, other) = (guest.disk("8M", ""), guest.disk("8M", ""));
    let child = guest.start_sampling(
        &format!("--device {disk} --destroy -c aes --rw read --rounds 10"),
        "r",
    );
    signal(&child, Signal::INT);
    Outcome::of(child).exits(130);
    guest.run("--resume r").exits(3);
    guest
        .run(&format!("--resume r --device {other} --destroy"))
        .exits(3)
        .says("not the storage");
    let rows = guest
        .run(&format!(
            "--resume r --device {disk} --destroy --format csv"
        ))
        .exits(0)
        .rows();
    assert_eq!(matching(&rows, "samples=10").len(), 2);
}

#[test]
fn drivers_are_pinned_on_both_kernel_engines() {
    let guest = Guest::new();
    for engine in ["dm-crypt", "kernel-api"] {
        let run = format!("--memory --engine {engine} --rounds 1 --time 10ms --bs 4k --format csv");
        let rows = guest
            .run(&format!(
                "{run} -c aes-xts-plain64 -c aes-cbc-essiv:sha256 -c aes-ecb --driver all"
            ))
            .exits(0)
            .rows();
        all_ok(&rows);
        for driver in [
            "xts(ecb(aes-generic))",
            "xts-aes-aesni",
            "cbc(aes-generic)",
            "ecb-aes-aesni",
        ] {
            assert_eq!(
                matching(&rows, &format!("driver={driver} pinned=true")).len(),
                2,
                "{driver} on {engine}"
            );
        }
        guest
            .run(&format!(
                "{run} -c serpent-xts-plain64 --driver xts-aes-aesni"
            ))
            .exits(1)
            .says("is not a driver of xts(serpent)");
    }
}

#[test]
fn the_crypto_socket_needs_no_root_and_takes_any_size() {
    let guest = Guest::new();
    let program = env!("CARGO_BIN_EXE_cryptmark");
    let run = "--memory --rounds 1 --time 10ms -c aes-xts-plain64 -c xchacha12,aes-adiantum-plain64 --bs 16,1420,64k --format csv";
    let csv = sh(&format!(
        "cp {program} /dev/shm/cm; HOME=/dev/shm setpriv --reuid=65534 --regid=65534 --clear-groups /dev/shm/cm {run}"
    ));
    assert_eq!(
        matching(
            &guest.pipe("report - --format csv", csv.as_bytes()).rows(),
            "engine=kernel-api status=ok"
        )
        .len(),
        12
    );
}

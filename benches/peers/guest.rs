//! What needs dm-crypt. The guest is emulated, so only ratios within its one boot mean anything.

use crate::*;

const XTS: &str = "-c aes-xts-plain64/512";
/// fio gets an unrecorded start, as cryptmark has in its trial.
const WARM: &str = "--ramp_time=1 --runtime=4";

/// Runs a part of this program in the guest.
pub fn boot(disks: &[&str], part: &str) {
    boot_with("", disks, part);
}

/// The same, with more on the kernel's command line.
pub fn boot_with(arguments: &str, disks: &[&str], part: &str) {
    let mut boot =
        std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest/boot"));
    assert!(
        boot.env("GUEST_ARGS", arguments)
            .env("GUEST_TIMEOUT", "3600")
            .args(part.starts_with("zfs").then_some("--zfs"))
            .args(part.starts_with("steady").then_some("--steady"))
            .args(disks.iter().flat_map(|disk| ["--nvme", disk]))
            .args(["6.12", "env"])
            .arg(format!(
                "PEERS_ONLY={}",
                std::env::var("PEERS_ONLY").unwrap_or_default()
            ))
            .arg(std::env::current_exe().unwrap())
            .arg(part)
            .status()
            .unwrap()
            .success()
    );
}

/// A 512-bit key in hex, for the mappings that fio runs on. XTS refuses a key whose halves are equal.
pub fn xts_key() -> String {
    "0123456789abcdef".repeat(7) + "1122334455667788"
}

pub fn user() -> User {
    assert!(
        sh("cat /proc/cmdline").contains("cryptmark.guest"),
        "this part writes to block devices, and runs only in the guest"
    );
    User::new()
}

pub fn run() {
    let user = user();
    sh(
        "modprobe brd rd_nr=2 rd_size=32768; modprobe null_blk memory_backed=1 mbps=8 gb=1; modprobe dm-crypt; head -c 32M /dev/urandom >/dev/ram1",
    );
    // The same two mappings that cryptmark makes.
    sh("dmsetup create hold --table '0 65536 linear /dev/ram1 0'");
    sh(&format!(
        "dmsetup create peer --table '0 65536 crypt aes-xts-plain64 {} 0 /dev/mapper/hold 0 1 sector_size:4096'",
        xts_key()
    ));
    for (rw, size, depth) in [("read", "1m", 8), ("write", "1m", 8), ("randread", "4k", 1)] {
        let run = format!(
            "--device /dev/ram0 --destroy {XTS} --rw {rw} --bs {size} --iodepth {depth} --rounds 1 --time 4s"
        );
        let engine = if depth > 1 { "libaio" } else { "psync" };
        let job = format!(
            "--filename=/dev/mapper/peer --direct=1 --rw={rw} --bs={size} --iodepth={depth} --ioengine={engine} {WARM}"
        );
        duel(
            &format!("dm-crypt {rw} {size} × {depth}, against fio, MiB/s"),
            "0.95 to 1.05",
            5,
            || speed(&user, &run, ""),
            || fio(&job),
        );
    }
    // Emulation magnifies a tool's own work on each small request. dd does next to none, so it is a second witness.
    let small = format!(
        "--device /dev/ram0 --destroy {XTS} --rw read --bs 4k --iodepth 1 --rounds 1 --time 1500ms"
    );
    let dd = "dd if=/dev/mapper/peer of=/dev/null bs=4k iflag=direct 2>&1";
    duel(
        "dm-crypt read 4k × 1, against dd, MiB/s",
        "none",
        5,
        || speed(&user, &small, ""),
        || pasted_speed(&user, dd, ""),
    );
    let throttled = "--device /dev/nullb0 --destroy --size 4m --rw read --bs 1m --iodepth 2 --rounds 1 --time 1500ms";
    let job = "--filename=/dev/nullb0 --direct=1 --rw=read --bs=1m --iodepth=2 --ioengine=libaio --runtime=1500ms";
    duel(
        "Throttled disk, against fio, MiB/s",
        "0.95 to 1.05",
        3,
        || speed(&user, &format!("{throttled} -c none"), ""),
        || fio(job),
    );
    for (place, run) in [
        ("a throttled disk", throttled),
        ("RAM", "--ram --size 16m --rw read --rounds 2 --time 300ms"),
    ] {
        let engine = |name: &str| speed(&user, &format!("{run} {XTS} --engine {name}"), "");
        duel(
            &format!("The userspace estimate on {place}, against dm-crypt, MiB/s"),
            "none",
            3,
            || engine("userspace"),
            || engine("dm-crypt"),
        );
    }

    let socket = || {
        speed(
            &user,
            &format!("--engine kernel-api {XTS} --bs 64k --rounds 1 --time 1s"),
            "direction=encrypt",
        )
    };
    let benchmark = || {
        pasted_speed(
            &user,
            "cryptsetup benchmark -c aes-xts -s 512",
            "direction=encrypt",
        )
    };
    duel(
        "kernel-api at 64 KiB, against `cryptsetup benchmark`, MiB/s",
        "0.9 to 1.1",
        5,
        socket,
        benchmark,
    );
    let table = || seconds(|| drop(user.run("--preset cryptsetup").exits(0)));
    duel(
        "Seconds to the cipher table, against `cryptsetup benchmark`",
        "≤ 0.333",
        2,
        table,
        || seconds(|| drop(sh("cryptsetup benchmark"))),
    );

    // Forty more rounds, less their samples, are forty more set-ups, proofs and teardowns.
    let overhead = |rounds: u32| {
        let mut rows = Vec::new();
        let wall = seconds(|| {
            rows = user
                .run(&format!(
                    "--memory {XTS} --bs 4k --time 1ms --rounds {rounds} --format csv"
                ))
                .exits(0)
                .rows()
        });
        wall - rows.iter().map(|row| number(row, "seconds")).sum::<f64>()
    };
    let luks = "echo x | cryptsetup luksFormat -q /dev/ram0; echo x | cryptsetup open /dev/ram0 x; cryptsetup close x";
    duel(
        "Seconds to build, prove and remove a case, against luksFormat, open and close",
        "≤ 0.02",
        2,
        || (overhead(50) - overhead(10)) / 40.0,
        || seconds(|| drop(sh(luks))),
    );
}

/// MiB/s in another tool's output, as cryptmark reads it.
fn pasted_speed(user: &User, command: &str, conditions: &str) -> f64 {
    user.write("paste", sh(command));
    speed(
        user,
        &format!("report {:?}", user.path("paste")),
        conditions,
    )
}

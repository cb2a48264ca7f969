//! The factor of short slices, against the ratio of two long fio runs on the same disk.

use super::common::{User, sh};
use super::{duel, fio, guest, ours};

/// Runs `work` with the same two mappings that cryptmark makes, over space that holds data.
fn on_mappings(device: &str, work: impl FnOnce() -> f64) -> f64 {
    let sectors = 256 * 2048;
    let key = guest::xts_key();
    sh(&format!(
        "dmsetup create hold --table '0 {sectors} linear {device} 0'
         dmsetup create plain --table '0 {sectors} linear /dev/mapper/hold 0'
         dmsetup create crypt --table '0 {sectors} crypt aes-xts-plain64 {key} 0 /dev/mapper/hold 0 1 sector_size:4096'"
    ));
    fio("--filename=/dev/mapper/plain --direct=1 --rw=write --bs=1m --runtime=4");
    let figure = work();
    sh("dmsetup remove crypt plain hold");
    figure
}

pub fn throttled() {
    compare(&guest::user(), "Throttled", "/dev/nvme0n1");
}

/// Here the CPU limits the cipher, so the guest has a steady clock. In real time, the emulated CPU's speed
/// varies by a factor of two within seconds, which would hide any bias.
pub fn delayed_and_cached() {
    let user = guest::user();
    sh(
        "modprobe null_blk memory_backed=1 cache_size=64 gb=1; modprobe dm-delay
         dmsetup create delayed --table '0 1048576 delay /dev/nvme0n1 0 10'",
    );
    compare(&user, "dm-delay", "/dev/mapper/delayed");
    compare(&user, "Write cache", "/dev/nullb0");
}

fn compare(user: &User, name: &str, device: &str) {
    sh("modprobe dm-crypt");
    for (rw, block, depth) in [
        ("read", "1m", 8),
        ("write", "1m", 8),
        ("randread", "4k", 1),
        ("randwrite", "4k", 1),
    ] {
        let engine = if depth > 1 { "libaio" } else { "psync" };

        let run = format!(
            "--device {device} --destroy --overwrite-unknown -c aes-xts-plain64/512 --sector-size 4096 \
                 --rw {rw} --bs {block} --iodepth {depth} --budget 15s"
        );
        let job = |mapping: &str| {
            fio(&format!(
                "--filename=/dev/mapper/{mapping} --size=256m --direct=1 --rw={rw} --bs={block} \
                     --iodepth={depth} --ioengine={engine} --runtime=8"
            ))
        };

        duel(
            &format!("{name}, {rw} {block} × {depth}"),
            "0.95 to 1.05",
            3,
            || ours(user, &run, "key_bits=512", "factor"),
            || on_mappings(device, || job("crypt") / job("plain")),
        );
    }
}

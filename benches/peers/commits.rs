//! The time of a flushed write, against fio's for the same job on a throttled disk.

use crate::*;

pub fn run() {
    let (user, disk) = (guest::user(), "/dev/nvme0n1");
    let run = format!(
        "--preset database --device {disk} --destroy --overwrite-unknown --size 16m --rounds 3 --time 3s"
    );
    let runs: Vec<_> = (0..3)
        .map(|_| user.run(&format!("{run} --format csv")).exits(0).rows())
        .collect();

    let key = guest::xts_key();
    sh(&format!(
        "dmsetup create peer --table '0 32768 crypt aes-xts-plain64 {key} 0 {disk} 0 1 sector_size:4096'
         mkdir /tmp/peer"
    ));

    // etcd's check has a fresh file, and a database's log is overwritten.
    for (block, file) in [
        (2300, "--size=4m"),
        (8192, "--size=4m --overwrite=1 --time_based"),
    ] {
        // On a new filesystem each time, as cryptmark's rounds are.
        let job = || {
            sh(&format!(
                "cd /tmp; mkfs.ext4 -q -F -b 4096 -E nodiscard,lazy_itable_init=0 /dev/mapper/peer >&2
                 mount -o noatime /dev/mapper/peer peer
                 fio --name=peer --directory=peer --rw=write --ioengine=sync --fdatasync=1 \
                     --bs={block} {file} --runtime=9 --output-format=json
                 umount peer"
            ))
        };
        let jobs: Vec<serde_json::Value> = (0..3)
            .map(|_| serde_json::from_str(&job()).unwrap())
            .collect();

        let wanted = format!("block_size={block} key_bits=512");

        for (figure, column, field) in [
            ("mean", "iops", "/mean"),
            ("p50", "p50_us", "/percentile/50.000000"),
            ("p99", "p99_us", "/percentile/99.000000"),
        ] {
            let (mut runs, mut jobs) = (runs.iter(), jobs.iter());
            let ours = || {
                let value = number(matching(runs.next().unwrap(), &wanted)[0], column);
                if column == "iops" { 1e6 / value } else { value }
            };
            // fio times a write and its flush apart.
            let theirs = || {
                let job = &jobs.next().unwrap()["jobs"][0];
                let parts = [&job["write"]["clat_ns"], &job["sync"]["lat_ns"]];
                let micros = |part: &&serde_json::Value| {
                    part.pointer(field).unwrap().as_f64().unwrap() / 1000.0
                };
                parts.iter().map(micros).sum()
            };
            let work = format!("{figure} of a flushed write of {block} B, µs");
            duel(&work, "0.9 to 1.1", 3, ours, theirs);
        }
    }
}

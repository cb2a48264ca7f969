//! The write factors of ZFS's own encryption and of LUKS under a pool, against fio's on a roomy pool.

use crate::*;

pub const DISKS: [&str; 1] = ["6G"];

pub fn run() {
    let (user, disk) = (guest::user(), "/dev/nvme0n1");
    let run = format!(
        "--device {disk} --destroy --overwrite-unknown --stack crypt+zfs,zfs+zfs-native --buffered --rw write --rounds 3 --time 3s --format csv"
    );
    let runs: Vec<_> = (0..3).map(|_| user.run(&run).exits(0).rows()).collect();

    let key = guest::xts_key();
    let on_pool = |below: &str, options: &str| {
        sh(&format!(
            "echo passphrase | zpool create -f -o ashift=12 -O compression=off -O primarycache=metadata {options} -m /tmp/peer peer {below}"
        ));
        let speed = fio(
            "--filename=/tmp/peer/file --size=1g --rw=write --bs=1m --fallocate=none --runtime=8",
        );
        sh("zpool destroy peer");
        speed
    };
    let on_mapping = |table: String| {
        sh(&format!(
            "modprobe dm-crypt; dmsetup create peer --table '0 8388608 {table}'"
        ));
        let speed = on_pool("/dev/mapper/peer", "");
        sh("dmsetup remove --retry peer");
        speed
    };
    let linear = format!("linear {disk} 0");
    let native = || {
        sh(&format!("dmsetup create peer --table '0 8388608 {linear}'"));
        let speed = on_pool(
            "/dev/mapper/peer",
            "-O encryption=aes-256-gcm -O keyformat=passphrase",
        );
        sh("dmsetup remove --retry peer");
        speed
    };
    let luks = || {
        on_mapping(format!(
            "crypt aes-xts-plain64 {key} 0 {disk} 0 1 sector_size:4096"
        ))
    };

    for (engine, theirs) in [
        ("dm-crypt", &luks as &dyn Fn() -> f64),
        ("zfs-native", &native),
    ] {
        let mut runs = runs.iter();
        let ours = || {
            number(
                matching(
                    runs.next().unwrap(),
                    &format!("engine={engine} security=sound"),
                )[0],
                "factor",
            )
        };
        duel(
            &format!("The write factor of {engine} with ZFS, against fio's"),
            "0.85 to 1.15",
            3,
            ours,
            || theirs() / on_mapping(linear.clone()),
        );
    }
}

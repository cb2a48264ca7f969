//! What is measured, and what is refused.

use crate::common::matching;
use crate::machine::FreeBsd;

const QUICK: &str = "--rounds 1 --time 1ms --format csv";

#[test]
fn no_read_of_a_scratch_file_on_ufs_gets_a_figure() {
    let machine = FreeBsd::new();
    for engine in ["geli", "userspace"] {
        let run = format!("--engine {engine} --dir . --size 4m -c aes-xts --bs 64k");
        let outcome = machine.run(&format!("{run} {QUICK} --rw read,randrw,write -o {engine}"));
        let rows = outcome.exits(0).rows();
        let measured = matching(&rows, "status=ok");
        assert_eq!(measured.len(), 2, "{rows:?}");
        assert!(measured.iter().all(|row| row["rw"] == "write"));

        let report = machine.run(&format!("report {engine}")).exits(0);
        let report = report.says("says nothing of the disk's reads");
        assert!(!report.stdout.contains("emptied"), "{}", report.stdout);
    }

    machine.mount("tmpfs", "tmpfs", "ROOT/tmp");
    let in_memory = machine.run(&format!("{QUICK} --dir tmp --size 4m -c aes-xts --rw read"));
    assert_eq!(matching(&in_memory.exits(0).rows(), "status=ok").len(), 2);
}

#[test]
fn check_takes_every_name_that_list_prints() {
    let machine = FreeBsd::new();
    let listed = machine.run("list --format csv").exits(0).rows();
    let own: Vec<_> = ["geli", "zfs-native"]
        .iter()
        .flat_map(|engine| matching(&listed, &format!("engine={engine}")))
        .filter(|row| !row["cipher"].is_empty())
        .collect();
    assert_eq!(own.len(), 9);

    for row in own {
        let name = format!("{}/{}", row["cipher"], row["key_bits"]);
        let checked = machine.run(&format!("check -c {name} --format csv"));
        let same = format!(
            "engine={} status=ok security={}",
            row["engine"], row["security"]
        );
        assert_eq!(matching(&checked.exits(0).rows(), &same).len(), 1, "{name}");
    }
    machine.run("check -c aes-cbc").exits(0).says("is possible");
    machine.run("check -c aes-gcm/256").exits(0).says("sound");
    machine.run("check -c aes-xts/128").exits(2);
}

#[test]
fn a_read_only_run_takes_geli_s_names() {
    let machine = FreeBsd::new();
    machine.disks("ada1", "8m");
    let run = "--device ROOT/dev/ada1 --read-only --rw read -c aes-xts -c aes-cbc";
    let rows = machine.run(&format!("{QUICK} {run}")).exits(0).rows();
    let ciphers: Vec<_> = matching(&rows, "status=ok")
        .iter()
        .map(|row| &row["cipher"])
        .collect();
    assert_eq!(ciphers, ["none", "aes-xts-plain64", "aes-cbc-essiv:sha256"]);
}

#[test]
fn a_labelled_device_is_shown_as_the_device_that_bears_the_label() {
    let machine = FreeBsd::new();
    machine.disks("ada1 ada1p2 ada2 ada3", "8m");
    machine.set_up(
        "taste LABEL gpt/S3CR3T ada1p2; taste LABEL diskid/DISK-S3CR3T ada2
         truncate -s 7m dev/diskid/DISK-S3CR3Tp1; taste MIRROR mirror/S3CR3T ada3",
    );
    machine.encrypt("gpt/S3CR3T");

    for (device, shown) in [
        ("gpt/S3CR3T", "ada1p2"),
        ("gpt/S3CR3T.eli", "ada1p2.eli"),
        ("diskid/DISK-S3CR3T", "ada2"),
        ("diskid/DISK-S3CR3Tp1", "ada2p1"),
        ("mirror/S3CR3T", "mirror"),
    ] {
        let run = format!("--device ROOT/dev/{device} --read-only -c aes-xts --rw read -o {shown}");
        machine.run(&format!("{QUICK} {run}")).exits(0);
        let result = machine.user.read(shown);
        assert!(result.contains(&format!(r#""name":"{shown}""#)), "{result}");
        assert!(!result.contains("S3CR3T"));
    }
}

#[test]
fn two_labels_of_one_disk_are_not_two_members() {
    let machine = FreeBsd::new();
    machine.disks("ada1", "96m");
    machine.set_up("taste LABEL label/a ada1; taste LABEL diskid/b ada1");
    let devices = "--device ROOT/dev/label/a --device ROOT/dev/diskid/b";
    machine
        .run(&format!("{devices} --destroy --stack crypt+zfs-mirror"))
        .exits(3)
        .says("the same blocks");
}

#[test]
fn zfs_s_own_encryption_is_measured_against_geli() {
    let machine = FreeBsd::new();
    machine.disks("ada1 ada2", "96m");
    let run = "--stack crypt+zfs-mirror,zfs-mirror+zfs-native --buffered --rw read,write \
               --device ROOT/dev/ada1 --device ROOT/dev/ada2 --destroy";
    let rows = machine.run(&format!("{QUICK} {run}")).exits(0).rows();

    for setup in [
        "engine=geli cipher=none",
        "engine=geli cipher=aes-xts",
        "engine=zfs-native cipher=none",
        "engine=zfs-native cipher=aes-gcm",
    ] {
        let measured = matching(&rows, &format!("{setup} status=ok"));
        assert_eq!(measured.len(), 2, "{setup}: {rows:?}");
    }
    let left = machine.shell(
        "cmp -n 96M dev/ada1 /dev/zero; cmp -n 96M dev/ada2 /dev/zero
         zpool list -Ho name; geli status -s; gnop status -s",
    );
    assert_eq!(left.exits(0).stdout, "");
}

#[test]
fn an_encrypted_dataset_is_unlocked_again_for_cold_reads_and_has_to_hide_its_data() {
    let machine = FreeBsd::new();
    let run = format!("{QUICK} --ram --size 96m --stack zfs+zfs-native --rw files");
    machine.run(&run).exits(0);
    assert!(machine.user.read("log").contains("zfs mount -l"));

    machine.user.write("leaks", "");
    machine
        .run(&run)
        .exits(1)
        .says("plaintext reached the disks");
}

#[test]
fn a_dry_run_of_dm_crypt_shows_only_commands_of_linux() {
    let machine = FreeBsd::new();
    let shown = machine.run("--engine dm-crypt --dry-run -c aes-xts-plain64 --size 64m");
    let shown = shown.exits(0).says("losetup").says("dmsetup create");
    assert!(!shown.stdout.contains("gnop"), "{}", shown.stdout);
}

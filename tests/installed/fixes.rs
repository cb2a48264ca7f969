use crate::*;

/// The least that an audit accepts, which keeps unlocking short under emulation.
const SOUND_KDF: &str = "--pbkdf argon2id --pbkdf-memory 65536 --pbkdf-force-iterations 4";
const QUICK_KDF: &str = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000";
/// Every key derivation is slow on an emulated CPU, so the tests of other fixes allow for that.
const PATIENT: &str = "--unlock-time 1m";

fn can_trim(folder: &str) -> bool {
    Command::new("fstrim")
        .arg(folder)
        .status()
        .unwrap()
        .success()
}

fn bare_run() -> String {
    let shown = sh(&format!("cd /; {} 2>&1", binary()));
    println!("{shown}");
    shown.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn blocked_trim_a_slow_first_slot_and_small_sectors_are_found_fixed_and_undone() {
    const PROBLEMS: [&str; 3] = [
        "TRIM stops at the dm-crypt layer",
        "key slot 0 is slow and is tried first",
        "512-byte sectors on a disk",
    ];
    on_system(
        String::new,
        &[
            |user| {
                sh(&format!(
                    "echo secret | cryptsetup luksConvertKey --pbkdf argon2id --pbkdf-memory 65536 --pbkdf-force-iterations 28 /dev/vda2
                     printf 'secret\nsecret\n' | cryptsetup luksAddKey {SOUND_KDF} /dev/vda2"
                ));
                write_files("/root");
                let shown = bare_run();
                assert!(PROBLEMS.iter().all(|problem| shown.contains(problem)) && !can_trim("/"));

                let audit = Audit::of(user, "/");
                assert_eq!(
                    audit.fixes(),
                    "trim-blocked slow-unlock slow-unlock small-sectors"
                );
                audit.apply(user);
                remember("audit", &audit);
            },
            |user| {
                assert_files_intact("/root");
                let shown = bare_run();
                assert!(PROBLEMS.iter().all(|problem| !shown.contains(problem)));
                // A busy emulator can be slow even at the lowest safe cost, for which there is no fix.
                assert!(shown.contains("no problems") || shown.contains("1 problem: 1. Unlocking"));
                assert_eq!(Audit::of(user, "/").fixes(), "");
                assert_eq!(
                    Audit::of(user, &format!("/ {PATIENT}")).findings(),
                    "discards"
                );

                assert!(can_trim("/"));

                let flags = Audit::of(user, &format!("/ {PATIENT} --flags no_write_workqueue"));
                flags.apply(user);
                remember("flags", &flags);
            },
            |user| {
                assert!(sh("dmsetup table root").contains("allow_discards no_write_workqueue"));
                recall("flags").undo(user);
                recall("audit").undo(user);
            },
            |user| {
                assert_files_intact("/root");
                assert!(!sh("dmsetup table root").contains("workqueue") && !can_trim("/"));
                assert_eq!(
                    Audit::of(user, "/").findings(),
                    "trim-blocked slow-unlock small-sectors"
                );
            },
        ],
    );
}

#[test]
fn an_old_cipher_is_replaced_only_once_the_boot_names_no_key_slot() {
    on_system(
        || {
            "--crypttab luks,discard,key-slot=0 -- --cipher aes-cbc-essiv:sha256 --key-size 256"
                .into()
        },
        &[
            |user| {
                write_files("/root");
                let audit = Audit::of(user, "");
                audit.assert_withheld("legacy-cipher", "`key-slot=0` in /etc/crypttab");
                assert_eq!(audit.fixes(), "weak-kdf small-sectors");
                audit.apply(user);
            },
            |user| {
                assert_files_intact("/root");
                // The initramfs still has the option, as it would for someone who forgot to rebuild it.
                sh(
                    "sed -i s/,key-slot=0// /etc/crypttab; cryptsetup config --key-slot 0 --priority prefer /dev/vda2",
                );
                let audit = Audit::of(user, PATIENT);
                assert_eq!(audit.fixes(), "legacy-cipher");
                audit.apply(user);
            },
            |user| {
                assert_files_intact("/root");
                assert_eq!(Audit::of(user, PATIENT).findings(), "discards");
                assert!(sh("dmsetup table root").contains("aes-xts-plain64 :64:"));
                assert!(sh("cryptsetup luksDump /dev/vda2").contains("preferred"));

                sh("echo secret | cryptsetup reencrypt --init-only /dev/vda2");
                let audit = Audit::of(user, PATIENT);
                assert_eq!(audit.fixes(), "reencrypting");
                audit.apply(user);
            },
            |user| {
                assert_files_intact("/root");
                assert_eq!(Audit::of(user, PATIENT).findings(), "discards");
            },
        ],
    );
}

#[test]
fn luks1_that_grub_unlocks_stays_as_grub_needs_it() {
    on_system(
        || "--grub-unlocks -- --type luks1".into(),
        &[
            |user| {
                write_files("/root");
                let audit = Audit::of(user, "");
                audit.assert_withheld("luks1", "GRUB");
                assert_eq!(audit.fixes(), "trim-blocked weak-kdf");
                audit.apply(user);
                remember("audit", &audit);
            },
            |user| {
                assert_files_intact("/root");
                // On an emulated CPU, GRUB is slow even at the lowest safe cost.
                let audit = Audit::of(user, "");
                assert_eq!(
                    (audit.findings().as_str(), audit.fixes().as_str()),
                    ("luks1 slow-unlock small-sectors discards", "")
                );
                assert!(can_trim("/"));
                recall("audit").undo(user);
            },
            |user| {
                assert_files_intact("/root");
                assert_eq!(Audit::of(user, "").fixes(), "trim-blocked weak-kdf");
            },
        ],
    );
}

#[test]
fn a_slow_slot_that_grub_opens_gets_fewer_iterations() {
    on_system(
        || "--grub-unlocks --crypttab luks,discard".into(),
        &[
            |user| {
                write_files("/root");
                sh(
                    "echo secret | cryptsetup luksConvertKey --pbkdf pbkdf2 --pbkdf-force-iterations 1000000 /dev/vda2",
                );
                let audit = Audit::of(user, "");
                audit.assert_withheld("small-sectors", "GRUB");
                assert_eq!(audit.fixes(), "slow-unlock");
                audit.apply(user);
                remember("audit", &audit);
            },
            |user| {
                assert_files_intact("/root");
                assert_eq!(
                    Audit::of(user, "").0["volumes"][0]["keyslots"][0]["iterations"],
                    600_000
                );
                recall("audit").undo(user);
            },
            |user| assert_eq!(Audit::of(user, "").fixes(), "slow-unlock"),
        ],
    );
}

#[test]
fn a_data_disk_with_lvm_and_a_key_file_is_fixed_while_it_is_mounted() {
    on_system(
        String::new,
        &[
            |user| {
                sh(&format!(
                    "head -c 64 /dev/urandom >/etc/data.key
                     cryptsetup luksFormat -q --type luks1 {QUICK_KDF} /dev/vdb /etc/data.key
                     echo secret | cryptsetup luksAddKey {QUICK_KDF} --key-file /etc/data.key /dev/vdb
                     cryptsetup open --key-file /etc/data.key /dev/vdb data
                     vgcreate -q data /dev/mapper/data; mkdir /data /spare
                     for name in used spare; do lvcreate -qy -L 64M -n $name data; mkfs.ext4 -q -b 4096 /dev/data/$name; done
                     echo \"data UUID=$(cryptsetup luksUUID /dev/vdb) /etc/data.key luks\" >>/etc/crypttab
                     echo '/dev/data/used /data ext4 defaults 0 0' >>/etc/fstab; mount /data"
                ));
                write_files("/data");
                Audit::of(user, "/data").assert_withheld("luks1", "closed");

                sh("umount /data; vgchange -qan data; cryptsetup close data");
                let audit = Audit::of(user, &format!("/dev/vdb {PATIENT}"));
                assert_eq!(audit.fixes(), "luks1 weak-kdf weak-kdf");
                audit.apply(user);
                remember("closed", &audit);
            },
            |user| {
                assert_files_intact("/data");
                let audit = Audit::of(user, "/data --unlock-time 30s");
                assert_eq!(audit.fixes(), "trim-blocked small-sectors");
                audit.apply(user);
                remember("open", &audit);
                sh("mount /dev/data/spare /spare; echo more >/data/more; sync");
                assert_files_intact("/data");
            },
            |user| {
                assert_files_intact("/data");
                assert_eq!(
                    Audit::of(user, "/data --unlock-time 30s").findings(),
                    "discards"
                );
                assert!(can_trim("/data"));

                recall("open").undo(user);
                sh("umount /data; vgchange -qan data; cryptsetup close data");
                recall("closed").undo(user);
            },
            |user| {
                assert_files_intact("/data");
                assert_eq!(
                    Audit::of(user, "/data").findings(),
                    "weak-kdf weak-kdf luks1 trim-blocked small-sectors"
                );
            },
        ],
    );
}

//! `--volume`, on a system that is encrypted already. These need `boot --nvme 512M`.

use crate::common::fixes::fix;
use crate::*;
use rustix::process::Signal;
use serde_json::Value;

const DISK: &str = "/dev/nvme0n1";
const FORMAT: &str =
    "echo secret | cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000";
const CBC: &str = "-c aes-cbc-essiv:sha256 -s 256 --sector-size 512";
const SHORT: &str = "--rounds 6 --time 10ms --iodepth 1 --size 16m";

/// Encrypts `device`, and opens it as `name`.
fn encrypt(guest: &mut Guest, device: &str, name: &str, format: &str, open: &str) {
    guest.with(
        &format!(
            "modprobe -a dm-crypt ext4; {FORMAT} {format} {device}
             echo secret | cryptsetup open {open} {device} {name}"
        ),
        &format!("cryptsetup close {name}"),
    );
}

/// Mounts a filesystem on `mnt`, and puts a file of `mib` MiB on it.
fn mount(guest: &mut Guest, device: &str, mib: u32) -> String {
    let point = guest.path("mnt").display().to_string();
    guest.with(
        &format!(
            "mkdir -p {point}; mount {device} {point}; echo kept >{point}/note
             dd if=/dev/zero of={point}/file bs=1M count={mib} status=none; sync"
        ),
        &format!("umount {point}"),
    );
    point
}

fn ext4(device: &str) {
    sh(&format!(
        "mkfs.ext4 -qF -b 4096 -O ^has_journal -E lazy_itable_init=0,nodiscard {device}"
    ));
}

fn blank_nvme(guest: &mut Guest) {
    guest.with(&format!("blkdiscard -f {DISK}"), "true");
}

/// ext4 on LVM on LUKS2 with an old cipher, on a partition.
fn installed_system(guest: &mut Guest) -> String {
    blank_nvme(guest);
    guest.with("mount -t tmpfs none /etc/lvm", "umount /etc/lvm");
    sh(&format!("echo ,400M | sfdisk -q {DISK}"));
    wait_for("the partition", || {
        std::fs::exists("/dev/nvme0n1p1").unwrap()
    });

    encrypt(guest, "/dev/nvme0n1p1", "test-v", CBC, "--allow-discards");
    guest.with(
        "vgcreate -q test /dev/mapper/test-v; lvcreate -qy -Zn -Wn -l 100%FREE -n lv test; vgmknodes",
        "dmsetup remove test-lv; dmsetup remove test-v; delpart /dev/nvme0n1 1",
    );
    ext4("/dev/mapper/test-lv");
    mount(guest, "/dev/mapper/test-lv", 48)
}

fn sectors_written(device: &str) -> String {
    sh(&format!(
        "awk '{{print $7}}' /sys/class/block/{device}/stat"
    ))
}

#[test]
fn a_bare_run_on_an_encrypted_system_measures_the_volume_in_use() {
    let mut guest = Guest::new();
    let point = installed_system(&mut guest);
    let (table, result) = (sh("dmsetup table --showkeys test-v"), guest.path("r.jsonl"));

    let shown = sh(&format!(
        "cd {point}; {} --rounds 6 --time 10ms --size 16m -o {result:?} 2>&1",
        binary()
    ));
    println!("{shown}");
    let flowing = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let screen = &shown[shown.find("Your volume:").unwrap()..];
    assert!(flowing.contains("ext4 on LVM on LUKS2 on nvme0n1") && flowing.contains("problems"));
    assert!(!shown.contains("luksFormat") && flowing.contains("sudo cryptmark fix /dev/nvme0n1p1"));
    assert!(!screen.contains("test-v") && screen.lines().count() <= 30);
    assert_eq!(sh("dmsetup table --showkeys test-v"), table);

    let saved = guest.read("r.jsonl");
    assert!(!saved.contains("test-v") && !saved.contains(table.split(' ').nth(4).unwrap()));

    let rows = guest.run("report r.jsonl --format csv").exits(0).rows();
    let own = matching(
        &rows,
        "in_use=true target=volume rw=read cipher=aes-cbc-essiv:sha256",
    );
    assert!(
        number(own[0], "factor") < 0.7 && own[0]["caveats"] == "emulated",
        "{own:#?}"
    );
    let writes = matching(
        &rows,
        "direction=write status=ok in_use=true target=file factor=",
    );
    assert_eq!(
        (
            writes.len(),
            matching(&rows, "direction=write target=volume").len()
        ),
        (3, 0)
    );
    assert_eq!(matching(&rows, "direction=encrypt status=ok").len(), 1);

    // On a folder that is named, the run is as it was, but claims no cost.
    let named = format!("--dir {point} -c aes-xts-plain64 --size 16m {QUICK}");
    let outcome = guest.run(&named).exits(0);
    assert!(
        outcome
            .stderr
            .lines()
            .next()
            .unwrap()
            .contains("already encrypted")
    );
    for row in outcome.says("sudo cryptmark --volume").rows() {
        assert!(row["factor"].is_empty() && row["caveats"].starts_with("encrypted-baseline"));
    }
    guest
        .run("report --format html")
        .exits(0)
        .says("Existing encryption only");

    let as_user = format!(
        "setpriv --reuid 1000 --regid 1000 --clear-groups {}",
        binary()
    );
    let shown = sh(&format!(
        "cp {0} /tmp/user-copy; chmod 777 {point}; cd {point}
         {1} --rounds 1 --time 10ms --size 16m -o r.jsonl 2>&1; rm /tmp/user-copy",
        binary(),
        as_user.replace(&binary(), "/tmp/user-copy")
    ));
    assert!(
        shown.contains("sudo cryptmark --volume") && !shown.contains("luksFormat"),
        "{shown}"
    );

    let tuned = sh(&format!(
        "cd {point}; {} tune --budget 20s --size 16m --format csv",
        binary()
    ));
    assert!(
        tuned.contains(",volume,") && !tuned.contains(",write,"),
        "{tuned}"
    );

    for (preset, answer) in [
        ("desktop", "during a large write: the slowest 1%"),
        ("database", "by an estimate over RAM"),
    ] {
        let run = format!("--preset {preset} --dir {point} --rounds 2 --time 50ms --size 16m");
        assert!(
            !guest
                .run(&run)
                .exits(0)
                .says("Your volume")
                .says(answer)
                .stdout
                .contains("luksFormat")
        );
    }
}

#[test]
fn reads_alone_write_nothing_and_a_kill_leaves_the_volume_free_to_open() {
    let mut guest = Guest::new();
    blank_nvme(&mut guest);
    encrypt(&mut guest, DISK, "test-v", CBC, "");
    sh("dd if=/dev/zero of=/dev/mapper/test-v bs=1M seek=301 count=20 oflag=direct status=none");
    let written = sectors_written("nvme0n1");

    let run = format!("--volume {DISK} -c aes-xts-plain64/512 --rw randread");
    let mut child = guest.start(&format!("{run} --time 5s"));
    let ours = "dmsetup table --target crypt | grep 'cryptmark.* 259:0 ' || true";
    let mut table = String::new();
    wait_for("our mapping", || {
        table = sh(ours);
        !table.is_empty()
    });
    signal(&child, Signal::KILL);
    child.wait().unwrap();

    // The 20 MiB that hold data, behind a header of 16.
    assert!(
        table.contains(" 0 40960 crypt ") && table.ends_with(" 649216"),
        "{table}"
    );
    wait_for("the mapping to go", || sh(ours).is_empty());
    sh(&format!(
        "cryptsetup close test-v; echo secret | cryptsetup open {DISK} test-v"
    ));
    guest.run("cleanup").exits(0);

    all_ok(
        &guest
            .run(&format!("{run} {SHORT} --format csv"))
            .exits(0)
            .rows(),
    );
    assert_eq!(sectors_written("nvme0n1"), written);

    let mut other = std::process::Command::new("sh")
        .args(["-c", &format!("exec fio --name=other --filename={DISK} --readonly --rw=randread --bs=64k --direct=1 --thread --time_based --runtime=300 >/dev/null")])
        .spawn()
        .unwrap();
    let before = sh("cat /sys/block/nvme0n1/stat");
    wait_for("other reads", || {
        sh("cat /sys/block/nvme0n1/stat") != before
    });
    let outcome = guest.run(&format!("{run} --rounds 6 --time 50ms --size 16m"));
    other.kill().unwrap();
    other.wait().unwrap();
    outcome.exits(0).says("Other programs used the disk");
}

/// Makes the setups that `wins` picks ten times as fast as they were, in a copy of a result.
fn favour(guest: &Guest, wins: impl Fn(&Value) -> bool) {
    let saved = guest.read("r.jsonl");
    let mut lines: Vec<Value> = saved.lines().map(|line| line.parse().unwrap()).collect();
    let cases = lines[0]["cases"].clone();

    for sample in lines.iter_mut().filter_map(|line| line.get_mut("sample")) {
        let setup = &cases[sample["case"].as_u64().unwrap() as usize]["setup"];
        let speed = if wins(setup) { 1e8 } else { 1e7 };
        sample["seconds"] = (sample["bytes"].as_f64().unwrap() / speed).into();
    }
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    guest.write("favoured.jsonl", text);
}

/// Follows the advice: runs the fix that it names. Then it opens,
/// mounts and reads the volume anew.
fn obey(guest: &Guest, device: &str, option: &str) -> String {
    let advice = guest
        .run("advise favoured.jsonl --format csv")
        .exits(0)
        .rows();
    let last = advice.iter().filter(|row| row["topic"] == "next step");
    let commands = last.map(|row| &row["command"]);
    let [command] = commands
        .filter(|one| one.contains(option))
        .collect::<Vec<_>>()[..]
    else {
        panic!("not one command with {option} in {advice:#?}");
    };
    let arguments = command
        .strip_prefix("sudo cryptmark fix ")
        .unwrap()
        .replace(" --backup FOLDER_ON_ANOTHER_DISK", "");
    fix(guest, &format!("{arguments} --only requested")).exits(0);
    let point = guest.path("mnt");
    sh(&format!(
        "umount {point:?}; cryptsetup close test-v
         echo secret | cryptsetup open {device} test-v; mount /dev/mapper/test-v {point:?}
         grep -q kept {point:?}/note; dmsetup table test-v"
    ))
}

#[test]
fn each_command_for_a_volume_in_use_leaves_it_readable() {
    let mut guest = Guest::new();
    guest.with(
        "modprobe sd_mod; modprobe scsi_debug dev_size_mb=40 physblk_exp=3 delay=0",
        "rmmod scsi_debug",
    );
    wait_for("the disk", || std::fs::exists("/dev/sda").unwrap());
    encrypt(
        &mut guest,
        "/dev/sda",
        "test-v",
        "--sector-size 4096 --pbkdf argon2id --pbkdf-memory 65536 --pbkdf-force-iterations 4",
        "--allow-discards --perf-no_write_workqueue",
    );
    ext4("/dev/mapper/test-v");
    let point = mount(&mut guest, "/dev/mapper/test-v", 12);
    guest
        .run(&format!(
            "--volume {point} --rw randread {SHORT} -o r.jsonl"
        ))
        .exits(0);

    favour(&guest, |setup| {
        setup["flags"].to_string().contains("no_read")
    });
    let table = obey(&guest, "/dev/sda", "--flags");
    assert!(
        table.contains("allow_discards no_read_workqueue no_write_workqueue"),
        "{table}"
    );

    favour(&guest, |setup| {
        setup["cipher"].to_string().contains("adiantum") && setup["sector_size"] == 4096
    });
    let table = obey(&guest, "/dev/sda", "--cipher");
    assert!(
        table.contains("adiantum") && table.contains("sector_size:4096"),
        "{table}"
    );
}

#[test]
fn btrfs_over_two_volumes_names_both_and_luks1_gets_no_command() {
    let mut guest = Guest::new();
    blank_nvme(&mut guest);
    let second = guest.disk("200M", "");
    encrypt(
        &mut guest,
        DISK,
        "test-v",
        &format!("--type luks1 {CBC}"),
        "",
    );
    encrypt(&mut guest, &second, "test-w", "", "");
    sh("modprobe btrfs; mkfs.btrfs -qfK -d raid1 /dev/mapper/test-v /dev/mapper/test-w");
    let point = mount(&mut guest, "/dev/mapper/test-v", 16);

    let quick = "-c aes-xts-plain64/512 --rw randread,randwrite";
    let outcome = guest
        .run(&format!("--volume {point} {quick} {SHORT}"))
        .exits(0);
    outcome
        .says("test-v on /dev/nvme0n1")
        .says(&format!("test-w on {second}"))
        .says("rand. writes");

    let outcome = guest
        .run(&format!("--volume /dev/mapper/test-v {quick} {SHORT}"))
        .exits(0);
    assert!(!outcome.stdout.contains("cryptsetup re"));
    guest
        .run("advise")
        .says("cryptmark cannot safely do that here");
    guest
        .run("--volume /tmp")
        .exits(3)
        .says("no open dm-crypt volume");
    guest
        .run(&format!("--volume {point} --stack raid1+crypt"))
        .exits(2);
    let steps = guest
        .run(&format!("--volume {DISK} --dry-run"))
        .exits(0)
        .stdout;
    assert!(
        steps.contains("--readonly") && !steps.contains("nvme"),
        "{steps}"
    );
}

#[test]
fn a_mapping_that_changes_or_is_suspended_stops_the_run() {
    let mut guest = Guest::new();
    blank_nvme(&mut guest);
    encrypt(&mut guest, DISK, "test-v", "", "");
    for (change, said) in [
        (
            "echo secret | cryptsetup refresh --perf-same_cpu_crypt test-v",
            "test-v was changed",
        ),
        ("dmsetup suspend test-v", "test-v was suspended"),
    ] {
        let mut child = guest.start_sampling(
            "--volume test-v --rw randread --rounds 1000 --time 20ms --size 16m --format csv",
            &format!("r{}", said.len()),
        );
        // The mapping changes state only while the run is stopped. So the run never sees the brief suspension
        // of a refresh, nor the resume that lets a waiting read finish.
        wait_for("the run to stop", || {
            signal(&child, Signal::STOP);
            sh(&format!("dmsetup resume test-v; {change}"));
            signal(&child, Signal::CONT);
            sh("sleep 1");
            child.try_wait().unwrap().is_some()
        });
        sh("dmsetup resume test-v");
        Outcome::of(child).exits(1).says(said);
    }
}

mod live {
    use super::*;

    const RUN: &str = "tune --volume mnt --live --key-file key --for nas --time 20ms --size 16m";

    fn mounted() -> Guest {
        let mut guest = Guest::new();
        blank_nvme(&mut guest);
        encrypt(
            &mut guest,
            DISK,
            "test-v",
            "",
            "--allow-discards --perf-same_cpu_crypt",
        );
        ext4("/dev/mapper/test-v");
        mount(&mut guest, "/dev/mapper/test-v", 16);
        guest.write("key", "secret");
        guest
    }

    fn state() -> String {
        sh(&format!(
            "dmsetup table test-v | cut -d' ' -f9-; cryptsetup luksDump {DISK} | grep -E 'Flags|Epoch'"
        ))
    }

    #[test]
    fn it_keeps_other_options_asks_a_handful_of_times_and_restores_the_mapping() {
        let mut guest = mounted();
        let (before, calls) = (state(), guest.path("calls"));
        guest.wrap(
            "cryptsetup",
            &format!(r#"[ "$1" != refresh ] || echo "$*" >>{calls:?}; exec $real "$@""#),
        );

        guest.run(RUN).exits(0).says("up to 6 times");
        let calls = guest.read("calls");
        assert!(
            (4..=6).contains(&calls.lines().count()) && !calls.contains("--persistent"),
            "{calls}"
        );
        assert!(
            calls
                .lines()
                .all(|call| call.contains("--allow-discards")
                    && call.contains("--perf-same_cpu_crypt")),
            "{calls}"
        );
        assert_eq!(state(), before);

        let child = guest.start(&RUN.replace("20ms", "1s"));
        wait_for("a switch", || state() != before);
        signal(&child, Signal::STOP);
        guest.run(RUN).exits(3).says("is at work");
        guest.run("fix test-v --yes").exits(3).says("is at work");
        signal(&child, Signal::CONT);
        signal(&child, Signal::INT);
        Outcome::of(child).exits(130);
        assert_eq!(state(), before);
        guest.run("cleanup").exits(0).says("Nothing was left");
    }

    #[test]
    fn kills_at_random_moments_leave_a_writer_s_data_intact() {
        let (guest, mut random) = (mounted(), fastrand::Rng::with_seed(23));
        let (before, point) = (state(), guest.path("mnt"));
        let writer = format!(
            "cd {point:?}; n=0; until [ -e ../stop ]; do n=$((n % 40 + 1)); head -c 256k /dev/urandom | tee f$n | sha256sum | sed s/-/f$n/ >../sum$n; sync f$n; done"
        );
        let mut writer = std::process::Command::new("sh")
            .args(["-ec", &writer])
            .spawn()
            .unwrap();

        for _ in 0..4 {
            let mut child = guest.start(RUN);
            wait_for("a switch", || state() != before);
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..2500)));
            child.kill().unwrap();
            child.wait().unwrap();
            wait_for("cryptsetup to end", || {
                sh("pgrep -x cryptsetup || true").is_empty()
            });

            guest
                .run("cleanup")
                .exits(0)
                .says("did not restore the options");
            guest
                .run(RUN)
                .exits(3)
                .says("earlier work has not finished");
            let said = guest.run("cleanup").exits(0).stdout;
            guest
                .run(
                    said.lines()
                        .last()
                        .unwrap()
                        .trim()
                        .strip_prefix("cryptmark ")
                        .unwrap(),
                )
                .exits(0);
            assert_eq!(state(), before);
        }

        guest.write("stop", "");
        assert!(writer.wait().unwrap().success());
        sh(&format!(
            "umount {point:?}; cryptsetup close test-v; echo secret | cryptsetup open {DISK} test-v; e2fsck -fn /dev/mapper/test-v
            mount /dev/mapper/test-v {point:?}; cd {point:?}; cat ../sum* | sha256sum --check --quiet"
        ));
    }
}

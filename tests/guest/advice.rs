use crate::*;

#[test]
fn every_advised_command_runs_as_printed() {
    let mut guest = Guest::new();
    let disks: Vec<String> = (0..3).map(|_| guest.disk("16M", "")).collect();
    guest.with(
        &format!(
            "mdadm -C /dev/md0 -R -l5 -n3 -c64 --assume-clean {}",
            disks.join(" ")
        ),
        "mdadm -S /dev/md0",
    );
    let flags = "no_read_workqueue+no_write_workqueue";
    let run = format!(
        "--ram --size 8m --stack raid5+crypt --stripe-cache 512,256 -c xchacha12,aes-adiantum-plain64 --flags {flags},none --rw read --bs 64k --time 10ms -o r"
    );
    guest.run(&run).exits(0);
    guest
        .run("advise r")
        .says("On RAM, the cipher is the limit");
    // The first encrypted case has both settings. It is made the clear winner, to get every kind of command.
    let speed_up = |line: &str| {
        if line.starts_with(r#"{"sample":{"case":1,"#) {
            line.replace(",\"seconds\"", "00,\"seconds\"") + "\n"
        } else {
            format!("{line}\n")
        }
    };
    guest.write(
        "won",
        guest.read("r").lines().map(speed_up).collect::<String>(),
    );
    let advice = guest
        .run("advise won --unlock-memory 64m --unlock-time 100ms --format csv")
        .exits(0)
        .rows();

    let commands: Vec<&Row> = advice
        .iter()
        .filter(|row| !row["command"].is_empty())
        .collect();
    assert_eq!(
        commands
            .iter()
            .map(|row| row["topic"].as_str())
            .collect::<Vec<_>>(),
        ["format", "open", "stripe cache", "crypttab"]
    );
    let run = |row: &Row| {
        sh(&format!(
            "echo passphrase | ({})",
            row["command"].replace("/dev/YOUR_DEVICE", "/dev/md0")
        ))
    };
    let folder = guest.path("mnt");
    // As in an initramfs without AF_ALG.
    guest.with(
        "modprobe -r algif_skcipher; mkdir -p /run/modprobe.d; echo 'install algif_skcipher false' >/run/modprobe.d/test.conf",
        "rm /run/modprobe.d/test.conf",
    );
    commands[..2].iter().for_each(|row| drop(run(row)));
    sh(&format!(
        "mkfs.ext4 -q /dev/mapper/secure; mkdir {folder:?}; mount /dev/mapper/secure {folder:?}; seq 9999 >{folder:?}/file"
    ));
    run(commands[2]);

    // The flags are in the header: they come back without being asked for.
    let table = sh(&format!(
        "umount {folder:?}; cryptsetup close secure; echo passphrase | cryptsetup open /dev/md0 secure; \
         mount /dev/mapper/secure {folder:?}; seq 9999 | cmp - {folder:?}/file; umount {folder:?}; \
         test ! -e /sys/module/algif_skcipher; dmsetup table secure; cryptsetup close secure"
    ));
    let seen = format!(
        "{table} {} {}",
        sh("cryptsetup luksDump /dev/md0 | xargs"),
        sh("grep -H . /sys/block/md0/md/stripe_cache_size")
    );
    for part in [
        "xchacha12,aes-adiantum-plain64 :32:",
        "no_read_workqueue no_write_workqueue",
        "argon2id",
        "Memory: 32768",
        "size:512",
    ] {
        assert!(seen.contains(part), "no {part} in {seen}");
    }
    assert_eq!(
        commands[3]["command"],
        "secure UUID=YOUR_UUID none luks,no-read-workqueue,no-write-workqueue"
    );
    let modules = matching(&advice, "topic=initramfs")[0]["advice"]
        .split("modules ")
        .nth(1)
        .unwrap()
        .replace([',', '.'], "")
        .replace(" and", "");
    assert!(
        modules.contains("adiantum")
            && !sh(&format!("modprobe -a --show-depends {modules}")).is_empty()
    );
}

#[test]
fn a_search_among_identical_candidates_keeps_the_defaults() {
    let guest = Guest::new();
    let shown = guest
        .run("tune --ram --size 8m --for nas --placebo --budget 40s")
        .exits(0)
        .stdout;
    assert!(
        shown.contains("luksFormat") || shown.contains("--budget"),
        "{shown}"
    );
    assert!(!shown.contains("For a NAS, use"), "{shown}");
}

#[test]
fn what_pick_prints_formats_a_device_that_it_never_wrote_to() {
    let mut guest = Guest::new();
    for (size, options, sector) in [("24M", "--sector-size 4096", 4096), ("24M", "", 512)] {
        let disk = guest.disk(size, options);
        let blank = checksum(&disk);
        let picked = guest
            .run(&format!(
                "pick {disk} --unlock-memory 64m --unlock-time 50ms --format json"
            ))
            .exits(0)
            .json();
        assert_eq!(
            (picked["sector_size"].as_u64(), checksum(&disk)),
            (Some(sector), blank)
        );

        let pick = format!(
            "{} pick {disk} --unlock-memory 64m --unlock-time 50ms",
            binary()
        );
        let table = sh(&format!(
            "echo x | cryptsetup luksFormat $({pick}) {disk}; echo x | cryptsetup open {disk} test-v; cryptsetup status test-v | xargs; cryptsetup close test-v"
        ));
        assert!(
            table.contains(&format!("sector size: {sector}"))
                && table.contains(picked["cipher"].as_str().unwrap()),
            "{table}"
        );
    }
    assert!(!guest.path("state").exists());
}

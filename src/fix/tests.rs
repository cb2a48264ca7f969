//! Which fixes each kind of set-up gets. tests/guest and tests/installed run the steps.

use super::{Change, Fix, Tools, plan};
use crate::cipher::{self, Keyed};
use crate::facts::Version;
use crate::host::block::Dev;
use crate::kdf::Rates;
use crate::units::Bytes;
use crate::volume::read::{command_line, crypttab, pasted};
use crate::volume::*;

const UUID: &str = "11111111-2222-4333-8444-555555555555";

/// The root volume of a Debian system: LUKS2 with AES-CBC and 512-byte sectors, on a 512e disk.
fn root(options: &str) -> Volume {
    let mut volume = pasted(include_str!("../../tests/fixtures/volumes/legacy.txt"))
        .volumes
        .remove(0);
    let dev = Dev { major: 0, minor: 0 };
    volume.name = "root".into();
    volume.uuid = Some(UUID.into());
    volume.size = Some(Bytes::mib(24));
    volume.flags = Some(VolumeFlags::default());
    volume.backing = BackingDevice {
        stable_path: Some(format!("/dev/disk/by-uuid/{UUID}")),
        size: Some(Bytes::mib(40)),
        physical_sector: Some(4096),
        ..BackingDevice::default()
    };
    volume.mapping = Some(OpenMapping {
        name: "root".into(),
        dev,
        backing: dev,
        table: None,
        read_only: false,
        layers: Vec::new(),
        above: Above {
            mounts: vec![("/".into(), "ext4".into())],
            contents: Some(vec![Stored::Filesystem { unit: 4096 }]),
            ..Above::default()
        },
    });
    volume.system = Some(System {
        initramfs: Some(Initramfs::Debian),
        is_needed_early: true,
        ..System::default()
    });
    volume.crypttab = crypttab::parse(&format!("root UUID={UUID} {options}"))
        .remove(0)
        .crypttab;
    volume
}

fn system(volume: &mut Volume) -> &mut System {
    volume.system.as_mut().unwrap()
}

fn with_command_line(mut volume: Volume, initramfs: Initramfs, line: &str) -> Volume {
    system(&mut volume).entries = command_line::entries(&line.replace("OWN", UUID), &|_| true);
    system(&mut volume).initramfs = Some(initramfs);
    volume
}

/// Adds slot 1, with a token of this kind if one is named.
fn with_second_slot(mut volume: Volume, token: Option<&str>) -> Volume {
    let header = &mut volume.header;
    header.keyslots.push(Keyslot {
        number: Some(1),
        ..header.keyslots[0].clone()
    });
    header.tokens.extend(token.map(|kind| Token {
        number: 0,
        kind: kind.into(),
        slots: [1].into(),
    }));
    volume
}

fn tools(version: [u32; 3]) -> Tools {
    Tools {
        cryptsetup: Some(Version(version)),
        rates: Rates::typical(),
        unlock_time: Tools::USUAL_UNLOCK_TIME,
    }
}

fn new_cipher() -> Change {
    Change::Cipher(Keyed::built_in(cipher::DEFAULT))
}

/// Why discards, slot 0's key derivation, the sector size and the cipher are each withheld, or `ok`.
fn outcomes(volume: &Volume) -> String {
    let wanted = [
        Change::Discards,
        Change::StrongerKdf { slot: Some(0) },
        Change::SectorSize,
        new_cipher(),
    ];
    let plan = plan(volume, &wanted, &tools([2, 7, 5]));
    let word = |change| {
        plan.outcome(change)
            .unwrap()
            .as_ref()
            .map_or_else(|why| why.reason.word(), |_| "ok")
    };
    wanted.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn commands(fix: &Fix) -> String {
    let all: Vec<&str> = fix
        .steps
        .iter()
        .map(|step| step.command.as_deref().unwrap_or(&step.text))
        .collect();
    all.join("\n").replace(UUID, "OWN")
}

fn only_fix(volume: &Volume, change: Change, version: [u32; 3]) -> String {
    commands(&plan(volume, &[change], &tools(version)).fixes[0])
}

#[test]
fn ordinary_installs_get_every_fix_that_is_safe_for_them() {
    let fedora = with_command_line(
        root("none discard,x-initrd.attach"),
        Initramfs::Dracut,
        "rd.luks.uuid=luks-OWN rhgb",
    );
    let arch = |line| Volume {
        crypttab: None,
        ..with_command_line(root("none luks"), Initramfs::Mkinitcpio, line)
    };
    for volume in [
        root("none luks,discard"),
        fedora,
        arch("cryptdevice=UUID=OWN:root"),
        arch("rd.luks.name=OWN=root"),
    ] {
        assert_eq!(outcomes(&volume), "ok ok ok ok");
    }

    for token in ["systemd-tpm2", "clevis", "ubuntu-fde"] {
        let volume = with_second_slot(root("none tpm2-device=auto"), Some(token));
        assert_eq!(outcomes(&volume), "ok ok ok token-slots");
    }
    assert_eq!(outcomes(&arch("quiet")), "ok ok ok unknown-boot");
}

#[test]
fn what_is_not_recognised_withholds_the_fixes_that_it_could_affect() {
    let changed = |change: fn(&mut Volume)| {
        let mut volume = root("none luks");
        change(&mut volume);
        volume
    };
    let all = |reason: &str| [reason; 4].join(" ");

    for (volume, expected) in [
        (root("none luks,key-slot=0"), "ok ok ok pinned-slot".into()),
        (root("none keyslot=0"), "ok ok ok pinned-slot".into()),
        (
            root("none fixate-volume-key=ab"),
            "ok ok ok pinned-key".into(),
        ),
        (root("none luks,frobnicate"), all("unknown-option")),
        (
            root("none luks,keyscript=/bin/yubikey"),
            all("unknown-option"),
        ),
        (root("/etc/key luks"), "ok ok ok ok".into()),
        (
            with_second_slot(root("/etc/key luks"), None),
            "ok ok ok key-file".into(),
        ),
        (
            with_second_slot(root("none luks"), Some("homemade")),
            "ok ok unknown-token unknown-token".into(),
        ),
        (
            with_second_slot(root("none luks"), Some("systemd-homed")),
            all("homed"),
        ),
        (
            with_command_line(
                root("none luks"),
                Initramfs::Dracut,
                "rd.luks.options=key-slot=0",
            ),
            "ok ok ok pinned-slot".into(),
        ),
        (
            changed(|one| system(one).derived.push("swap".into())),
            "ok ok ok derived-key".into(),
        ),
        (
            changed(|one| system(one).initramfs = None),
            "ok ok ok unknown-initramfs".into(),
        ),
        (
            changed(|one| system(one).other_system = Some("/mnt".into())),
            all("other-system"),
        ),
        (
            changed(|one| system(one).unreadable = Some("/etc/crypttab".into())),
            all("boot-not-seen"),
        ),
        (
            changed(|one| system(one).grub = Some(Grub { version: None })),
            "ok ok holds-boot holds-boot".into(),
        ),
        (
            changed(|one| one.size = Some(Bytes(4608))),
            "ok ok unaligned ok".into(),
        ),
        (
            changed(|one| one.backing.starts_mid_sector = true),
            "ok ok unaligned ok".into(),
        ),
        (
            changed(|one| one.format = Some(VolumeFormat::Plain)),
            all("not-luks"),
        ),
        (
            changed(|one| one.reencryption = Some(Reencryption::default())),
            all("reencrypting"),
        ),
        (
            changed(|one| one.mapping.as_mut().unwrap().read_only = true),
            "read-only ok read-only read-only".into(),
        ),
        (
            changed(|one| one.header.place = Some(HeaderPlace::Detached)),
            "detached-header ok detached-header detached-header".into(),
        ),
    ] {
        assert_eq!(
            outcomes(&volume),
            expected,
            "{:?}",
            volume.boot_entries().collect::<Vec<_>>()
        );
    }
}

#[test]
fn one_rewrite_comes_last_and_serves_the_cipher_and_the_sectors() {
    let wanted = [
        new_cipher(),
        Change::SectorSize,
        Change::Key,
        Change::StrongerKdf { slot: Some(0) },
    ];
    let fixes = plan(&root("none luks"), &wanted, &tools([2, 6, 1])).fixes;

    assert_eq!(fixes.len(), 2);
    assert!(
        commands(&fixes[0]).contains("luksConvertKey --key-slot 0") && fixes[0].is_reversible()
    );
    let rewrite = commands(&fixes[1]);
    assert!(rewrite.contains("reencrypt --cipher aes-xts-plain64 --key-size 512 --sector-size 4096 --active-name root /dev/disk/by-uuid/OWN"));
    assert!(
        !rewrite.contains("luksConvertKey")
            && !fixes[1].is_reversible()
            && fixes[1].safe_alone.is_none()
    );
}

#[test]
fn options_follow_the_installed_cryptsetup() {
    let volume = root("none luks");
    assert!(only_fix(&volume, new_cipher(), [2, 8, 0]).contains(" --new-key-size 512"));
    assert!(
        only_fix(&volume, Change::SectorSize, [2, 5, 0])
            .contains("reencrypt --keep-key --key-slot 0")
    );
    assert!(
        only_fix(&volume, Change::SectorSize, [2, 4, 3]).contains("reencrypt --sector-size 4096")
    );

    let pinned = plan(
        &root("none key-slot=0"),
        &[Change::SectorSize],
        &tools([2, 4, 3]),
    );
    assert_eq!(
        pinned.outcome(&Change::SectorSize),
        Some(&Err(Reason::OldCryptsetup.about("2.5.0")))
    );
}

#[test]
fn a_kept_key_is_unlocked_through_a_slot_that_someone_can_open() {
    let mut volume = with_second_slot(root("none luks"), Some("systemd-tpm2"));
    volume.header.tokens[0].slots = [0].into();
    assert!(only_fix(&volume, Change::SectorSize, [2, 6, 1]).contains("--keep-key --key-slot 1 "));
}

#[test]
fn luks1_gets_its_discards_in_the_place_that_its_initramfs_reads() {
    let luks1 = |volume| Volume {
        format: Some(VolumeFormat::Luks1),
        ..volume
    };
    let fedora = with_command_line(root("none"), Initramfs::Dracut, "rd.luks.uuid=luks-OWN");
    let arch = |line| Volume {
        crypttab: None,
        ..with_command_line(root("none"), Initramfs::Mkinitcpio, line)
    };

    for (volume, expected) in [
        (
            root("none luks"),
            "none luks,discard|' /etc/crypttab\nupdate-initramfs -u -k all",
        ),
        (
            fedora,
            "none allow-discards|' /etc/crypttab\ndracut -f --regenerate-all",
        ),
        (
            arch("cryptdevice=UUID=OWN:root"),
            "`cryptdevice=UUID=OWN:root:allow-discards`",
        ),
        (
            arch("rd.luks.name=OWN=root"),
            "`rd.luks.options=OWN=discard`",
        ),
        (
            with_command_line(root("none"), Initramfs::NixOs, ""),
            "`allowDiscards = true`",
        ),
    ] {
        let steps = only_fix(&luks1(volume), Change::Discards, [2, 6, 1]);
        assert!(
            steps.contains(expected) && !steps.contains("--persistent"),
            "{steps}"
        );
    }
}

#[test]
fn a_flag_that_crypttab_sets_is_taken_out_there_too() {
    let mut volume = root("none luks,discard,no-read-workqueue");
    volume.flags = volume.crypttab.as_ref().map(|entry| entry.flags.clone());
    let steps = only_fix(
        &volume,
        Change::Flags("no_write_workqueue".parse().unwrap()),
        [2, 6, 1],
    );

    assert!(
        steps.contains("refresh --persistent --allow-discards --perf-no_write_workqueue root"),
        "{steps}"
    );
    assert!(
        steps.contains("none luks,discard|' /etc/crypttab"),
        "{steps}"
    );
}

#[test]
fn under_grub_a_slot_keeps_its_function_and_hash() {
    let mut volume = root("none luks");
    system(&mut volume).grub = Some(Grub {
        version: Some(Version([2, 14, 0])),
    });
    let slow = |iterations| Protection::Pbkdf2 {
        hash: Some("sha512".into()),
        iterations: Some(iterations),
    };
    let wanted = Change::FasterKdf { slot: 0 };

    volume.header.keyslots[0].protection = slow(9_000_000);
    assert!(
        only_fix(&volume, wanted.clone(), [2, 8, 0])
            .contains("--pbkdf pbkdf2 --hash sha512 --pbkdf-force-iterations 900000")
    );

    volume.header.keyslots[0].protection = slow(220_000);
    let plan = plan(&volume, std::slice::from_ref(&wanted), &tools([2, 8, 0]));
    assert_eq!(
        plan.outcome(&wanted),
        Some(&Err(Reason::AtLowestCost.into()))
    );
}

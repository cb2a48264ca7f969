//! Which fixes each kind of set-up gets.

use super::*;
use crate::next_boot::BootImage;
use crate::read::{command_line, crypttab, pasted};
use crate::*;
use itertools::Itertools;
use std::sync::Arc;
use system::host::block::Dev;

const UUID: &str = "11111111-2222-4333-8444-555555555555";

/// The root volume of a Debian system: LUKS2 with AES-CBC and 512-byte sectors, on a 512e disk.
fn root(options: &str) -> Volume {
    let mut volume = pasted(include_str!(
        "../../../../tests/fixtures/volumes/legacy.txt"
    ))
    .survey
    .volumes
    .remove(0);
    let dev = Dev { major: 0, minor: 0 };
    volume.name = "root".into();
    volume.uuid = Some(UUID.into());
    volume.size = Some(Bytes::mib(24));
    volume.flags = Some(VolumeFlags::default());
    volume.backing = BackingDevice {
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
        root: "/".into(),
        image: Some(Ok(Arc::new(BootImage {
            builder: Some(Initramfs::Debian),
            can_be_rebuilt: true,
            files: ["sbin/cryptsetup".into()].into(),
            ..BootImage::default()
        }))),
        entries: crypttab::entries(
            &format!("root UUID={UUID} {}", options.replace("/etc/key", "none")),
            BootSource::Initramfs,
        ),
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
        source: KeySource::of_kind(kind),
    }));
    volume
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
    wanted.iter().map(word).join(" ")
}

fn image(volume: &mut Volume) -> &mut BootImage {
    Arc::make_mut(system(volume).image.as_mut().unwrap().as_mut().unwrap())
}

fn with_command_line(mut volume: Volume, builder: Initramfs, line: &str) -> Volume {
    system(&mut volume).entries = command_line::entries(&line.replace("OWN", UUID), &|_| true);
    image(&mut volume).builder = Some(builder);
    volume
}

fn tools(version: [u32; 3]) -> Tools {
    Tools {
        cryptsetup: Some(Version(version)),
        ..Tools::typical()
    }
}

fn tpm(pcr: u32) -> KeySource {
    KeySource::Tpm(Some(TpmPolicy {
        pcrs: [pcr].into(),
        ..TpmPolicy::default()
    }))
}

fn luks1(volume: Volume) -> Volume {
    Volume {
        format: Some(VolumeFormat::Luks1),
        ..volume
    }
}

fn reason(volume: &Volume, change: Change) -> &'static str {
    judge(volume, &change, &Tools::typical()).map_or_else(|why| why.reason.word(), |_| "ok")
}

fn options(volume: &Volume, change: Change) -> String {
    let Ok(Operation::Flags(settings)) = judge(volume, &change, &Tools::typical()) else {
        panic!("{change:?} sets no flags");
    };
    boot_options(volume, &settings.in_crypttab).join(",")
}

fn new_cost(volume: &Volume, change: Change) -> String {
    let Ok(Operation::Slot { settings, .. }) = judge(volume, &change, &Tools::typical()) else {
        panic!("{change:?} rewrites no slot");
    };
    settings.cost.to_string()
}

#[test]
fn every_distribution_gets_the_changes_to_the_header_and_the_tested_ones_get_all() {
    let fedora = with_command_line(
        root("none discard,x-initrd.attach"),
        Initramfs::Dracut,
        "rd.luks.uuid=luks-OWN rhgb",
    );
    for volume in [root("none luks,discard"), fedora] {
        assert_eq!(outcomes(&volume), "ok ok ok ok");
    }
    for token in ["systemd-tpm2", "clevis", "ubuntu-fde"] {
        let volume = with_second_slot(root("none tpm2-device=auto"), Some(token));
        assert_eq!(outcomes(&volume), "ok ok ok token-slots");
    }

    let other = |line| Volume {
        crypttab: None,
        ..with_command_line(root("none luks"), Initramfs::Mkinitcpio, line)
    };
    let mut alpine = other("cryptroot=UUID=OWN cryptdm=root");
    image(&mut alpine).builder = None;
    for volume in [
        other("cryptdevice=UUID=OWN:root"),
        other("rd.luks.name=OWN=root"),
        alpine,
    ] {
        assert_eq!(
            outcomes(&volume),
            "ok ok unknown-initramfs unknown-initramfs"
        );
    }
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
            root("/etc/key luks,keyscript=/bin/cat"),
            "ok ok ok ok".into(),
        ),
        (root("none luks,key-slot=7"), all("next-boot-fails")),
        (
            root("none tpm2-measure-pcr=yes"),
            "ok ok pinned-key pinned-key".into(),
        ),
        (
            changed(|one| system(one).image = Some(Err("gone".into()))),
            "ok ok image-not-seen image-not-seen".into(),
        ),
        (
            changed(|one| system(one).tokens.push(tpm(15))),
            "ok ok ok tpm-policy".into(),
        ),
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
                "rd.luks.uuid=OWN rd.luks.options=key-slot=0",
            ),
            "ok ok ok pinned-slot".into(),
        ),
        (
            changed(|one| system(one).derived.push("swap".into())),
            "ok ok ok derived-key".into(),
        ),
        (
            changed(|one| image(one).builder = None),
            "ok ok unknown-initramfs unknown-initramfs".into(),
        ),
        (
            changed(|one| system(one).unseen = Some(Reason::OtherSystem.into())),
            all("other-system"),
        ),
        (
            changed(|one| system(one).unseen = Some(Reason::BootNotMounted.into())),
            all("boot-not-mounted"),
        ),
        (
            changed(|one| system(one).grub = Some(Grub::default())),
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
fn key_slots_come_first_and_one_rewrite_last() {
    let wanted = [
        new_cipher(),
        Change::Discards,
        Change::SectorSize,
        Change::Key,
        Change::StrongerKdf { slot: Some(0) },
    ];
    let fixes = plan(&root("none luks"), &wanted, &tools([2, 6, 1])).fixes;
    let operations: Vec<&Operation> = fixes.iter().map(|fix| &fix.operation).collect();

    let all = Rewrite {
        cipher: Some(Keyed::built_in(cipher::DEFAULT)),
        new_key: true,
        sector_size: Some(4096),
    };
    assert!(
        matches!(operations[..], [Operation::Slot { .. }, Operation::Flags(_), Operation::Reencrypt(own)] if *own == all)
    );
}

#[test]
fn an_old_cryptsetup_withholds_what_it_cannot_do() {
    let judged = |version| judge(&root("none luks"), &Change::SectorSize, &tools(version));
    assert_eq!(judged([2, 4, 3]), Err(Reason::OldCryptsetup.about("2.5.0")));
    assert!(judged([2, 5, 0]).is_ok());
}

#[test]
fn a_rebuild_is_withheld_where_it_could_miss_the_image_or_break_a_policy() {
    let changed = |change: fn(&mut Volume)| {
        let mut volume = luks1(root("none luks"));
        change(&mut volume);
        reason(&volume, Change::Discards)
    };
    assert_eq!(changed(|_| {}), "ok");
    assert_eq!(changed(|one| system(one).tokens.push(tpm(7))), "ok");
    assert_eq!(changed(|one| system(one).tokens.push(tpm(9))), "tpm-policy");
    assert_eq!(
        changed(|one| system(one).tokens.push(KeySource::Tpm(None))),
        "tpm-policy"
    );
    assert_eq!(changed(|one| image(one).is_sealed = true), "signed-image");
    assert_eq!(
        changed(|one| image(one).can_be_rebuilt = false),
        "unknown-initramfs"
    );
    assert_eq!(
        changed(|one| system(one).root = "/mnt".into()),
        "not-running"
    );
    assert_eq!(changed(|one| one.crypttab = None), "uneditable-entry");
}

#[test]
fn crypttab_gets_the_spelling_that_its_initramfs_reads_and_loses_unwanted_flags() {
    let fedora = with_command_line(root("none"), Initramfs::Dracut, "rd.luks.uuid=luks-OWN");
    assert_eq!(
        options(&luks1(root("none luks")), Change::Discards),
        "luks,discard"
    );
    assert_eq!(options(&luks1(fedora), Change::Discards), "allow-discards");
    assert_eq!(options(&root("none luks"), Change::Discards), "luks");

    let mut volume = root("none luks,discard,no-read-workqueue");
    volume.flags = volume.crypttab.as_ref().map(|entry| entry.flags.clone());
    assert_eq!(
        options(
            &volume,
            Change::Flags("no_write_workqueue".parse().unwrap())
        ),
        "luks,discard"
    );
}

#[test]
fn a_slot_keeps_pbkdf2_and_its_hash_under_grub_and_in_fips_mode() {
    let mut volume = root("none luks");
    let pbkdf2 = |iterations| Protection::Pbkdf2 {
        hash: Some("sha512".into()),
        iterations: Some(iterations),
    };
    volume.header.keyslots[0].protection = pbkdf2(1000);
    let stronger = Change::StrongerKdf { slot: Some(0) };
    assert!(new_cost(&volume, stronger.clone()).starts_with("Argon2id"));
    system(&mut volume).is_in_fips_mode = true;
    assert_eq!(
        new_cost(&volume, stronger),
        "PBKDF2-SHA512 with 3600000 iterations"
    );

    system(&mut volume).is_in_fips_mode = false;
    system(&mut volume).grub = Some(Grub {
        version: Some(Version([2, 14, 0])),
        ..Grub::default()
    });
    volume.header.keyslots[0].protection = pbkdf2(9_000_000);
    assert_eq!(
        new_cost(&volume, Change::FasterKdf { slot: 0 }),
        "PBKDF2-SHA512 with 900000 iterations"
    );
    volume.header.keyslots[0].protection = pbkdf2(220_000);
    assert_eq!(
        reason(&volume, Change::FasterKdf { slot: 0 }),
        "at-lowest-cost"
    );
}

#[test]
fn a_luks1_root_is_converted_from_a_rescue_system_unless_lvm_would_lose_it() {
    let mut volume = luks1(root("none luks"));
    assert_eq!(reason(&volume, Change::HeaderVersion), "in-use");
    system(&mut volume).root = "/mnt".into();
    assert_eq!(reason(&volume, Change::HeaderVersion), "ok");
    system(&mut volume).is_in_lvm_devices_file = true;
    assert_eq!(reason(&volume, Change::HeaderVersion), "lvm-devices-file");
}

#[test]
fn advice_withholds_a_new_cipher_with_larger_sectors_where_the_cipher_alone_is_withheld() {
    let checked = Checked::of(&root("none luks,key-slot=0"), &[]);
    assert_eq!(checked.allows(&[Change::SectorSize], None), Ok(()));
    assert_eq!(
        checked.allows(&[new_cipher(), Change::SectorSize], None),
        Err(Reason::PinnedSlot.into())
    );
}

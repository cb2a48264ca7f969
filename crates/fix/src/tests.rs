//! Each kind of fix on a simulated machine that fails, and dies, at every moment in turn.

use crate::journal::{Fingerprint, Journal};
use crate::simulation::{CRYPTTAB, Disk, Fault, Simulated, World};
use crate::{Executor, Keys};
use cipher::Keyed;
use cipher::kdf::{Argon2, Cost};
use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use system::error::{Exit, Result};
use system::units::Bytes;
use volume::next_boot::BootImage;
use volume::plan::{self, Change, Operation, Rewrite, SlotSettings, Tools};
use volume::*;

const KEY: &str = "binary\nkey";

fn settings(iterations: u64) -> SlotSettings {
    SlotSettings {
        cost: Cost::Pbkdf2 {
            hash: "sha256".into(),
            iterations,
            key_bits: 512,
        },
        cipher: Some(Keyed::built_in(cipher::DEFAULT)),
    }
}

/// An open root volume with 512-byte sectors. Slot 0 opens with "first" and is preferred, and slot 1 with "second".
fn root() -> World {
    let mut volume = read::pasted(include_str!("../../../tests/fixtures/volumes/legacy.txt"))
        .survey
        .volumes
        .remove(0);
    let dev = system::host::block::Dev { major: 0, minor: 0 };
    volume.name = "root".into();
    volume.flags = Some(VolumeFlags::default());
    volume.header.key_ids = vec!["the first key".into()];
    volume.mapping = Some(OpenMapping {
        name: "root".into(),
        dev,
        backing: dev,
        table: None,
        read_only: false,
        layers: Vec::new(),
        above: Above::default(),
    });
    let image = BootImage {
        builder: Some(Initramfs::Debian),
        can_be_rebuilt: true,
        files: ["sbin/cryptsetup".into()].into(),
        ..BootImage::default()
    };
    volume.system = Some(System {
        root: "/".into(),
        is_needed_early: true,
        image: Some(Ok(Arc::new(image))),
        ..System::default()
    });

    let mut world = World {
        disk: Disk {
            volume,
            secrets: Default::default(),
        },
        files: [
            (CRYPTTAB.into(), "root /dev/vda2 none luks\n".into()),
            ("/key".into(), KEY.into()),
        ]
        .into(),
        backups: Default::default(),
        journal: None,
        typed: vec!["first", "second"],
        prompts: 0,
        boot: 0,
        moments: 0,
        fault: None,
        is_dead: false,
        is_in_chroot: false,
        serial: 0,
    };
    world.read_crypttab(true);
    world.write_slot(0, &settings(1000), b"first");
    world.write_slot(1, &settings(1000), b"second");
    world.disk.volume.header.keyslots[0].priority = Priority::Prefer;
    world
}

fn under_grub() -> World {
    let mut world = root();
    world.disk.volume.system.as_mut().unwrap().grub = Some(Grub::default());
    world
}

fn luks1() -> World {
    let mut world = root();
    world.disk.volume.format = Some(VolumeFormat::Luks1);
    world.disk.volume.header.flags = None;
    world
}

fn closed_luks1() -> World {
    let mut world = luks1();
    world.disk.volume.mapping = None;
    world
}

/// Slot 1 is a recovery key's, which is ignored, and slot 2 a key file's.
fn data_disk() -> World {
    let mut world = root();
    world
        .files
        .insert(CRYPTTAB.into(), "data /dev/vdb /key luks\n".into());
    world.read_crypttab(false);
    world.write_slot(2, &settings(2000), KEY.as_bytes());
    let volume = &mut world.disk.volume;
    volume.system = Some(System {
        root: "/".into(),
        ..System::default()
    });
    volume.header.keyslots[1].priority = Priority::Ignore;
    volume.header.tokens.push(Token {
        number: 0,
        kind: "systemd-recovery".into(),
        slots: [1].into(),
        source: KeySource::RecoveryKey,
    });
    world
}

fn stronger() -> Operation {
    let cost = Cost::Argon2 {
        variant: Argon2::Id,
        memory: Bytes::mib(64),
        passes: 4,
        threads: 2,
    };
    Operation::Slot {
        slot: 0,
        settings: SlotSettings {
            cost,
            ..settings(0)
        },
    }
}

fn new_cipher() -> Operation {
    Operation::Reencrypt(Rewrite {
        cipher: Some(Keyed::built_in(cipher::DEFAULT)),
        new_key: true,
        sector_size: Some(4096),
    })
}

type Scenario = (fn() -> World, Operation);

fn scenarios() -> Vec<Scenario> {
    let discards = |world: World| {
        plan::judge(&world.disk.volume, &Change::Discards, &Tools::typical()).unwrap()
    };
    vec![
        (root, stronger()),
        (
            under_grub,
            Operation::Slot {
                slot: 0,
                settings: settings(600_000),
            },
        ),
        (
            root,
            Operation::Priority {
                slot: 1,
                priority: Priority::Prefer,
            },
        ),
        (root, discards(root())),
        (luks1, discards(luks1())),
        (
            closed_luks1,
            Operation::Convert {
                to: VolumeFormat::Luks2,
            },
        ),
        (
            root,
            Operation::Reencrypt(Rewrite {
                sector_size: Some(4096),
                ..Rewrite::default()
            }),
        ),
        (root, new_cipher()),
        (data_disk, new_cipher()),
    ]
}

fn start(world: World) -> Simulated {
    Simulated(Rc::new(RefCell::new(world)))
}

fn apply(machine: &Simulated, operation: &Operation) -> Result<()> {
    Executor::new(machine.clone())?.apply(
        &mut Keys::default(),
        operation,
        "do it",
        Some(Path::new("/usb")),
    )
}

/// A later run, which finishes the work or takes it back. Then a reboot, and the run that confirms it.
fn settle(machine: &Simulated, goes_back: bool) {
    machine.0.borrow_mut().is_dead = false;
    machine.0.borrow_mut().fault = None;
    let mut executor = Executor::new(machine.clone()).unwrap();
    if !goes_back || executor.abandon(&mut Keys::default()).is_err() {
        executor.resume(&mut Keys::default(), None).unwrap();
    }
    machine.0.borrow_mut().boot += 1;
    let mut executor = Executor::new(machine.clone()).unwrap();
    executor.confirm(&mut Keys::default()).unwrap();
    assert!(
        executor.unfinished().is_none()
            && (!executor.awaits_boot() || executor.volume().mapping.is_none())
    );
}

/// All that a user could notice. The slots' numbers count only while the key is the same.
fn state(machine: &Simulated) -> String {
    let world = machine.0.borrow();
    let volume = &world.disk.volume;
    let has_first_key = volume.header.key_ids == ["the first key"];
    let slot = |slot: &Keyslot| {
        let secret = world
            .disk
            .secrets
            .get(slot.salt.as_ref().unwrap())
            .map(|bytes| String::from_utf8_lossy(bytes));
        format!(
            "{:?} {secret:?} {:?} {} {}",
            slot.number.filter(|_| has_first_key),
            slot.protection,
            slot.priority,
            slot.unbound
        )
    };
    let mut slots: Vec<String> = volume.header.keyslots.iter().map(slot).collect();
    slots.sort();
    let boot: Vec<_> = volume.boot_entries().collect();
    format!(
        "{slots:#?} {:?} {:?} {:?} {:?} {:?} {boot:?}",
        volume.format, volume.segments, volume.reencryption, volume.flags, volume.header.flags
    )
}

#[track_caller]
fn assert_only_good_backups_remain(machine: &Simulated) {
    let world = machine.0.borrow();
    let now = Fingerprint::of(&world.disk.volume);
    for backup in world.backups.values() {
        let own = Fingerprint::of(&backup.as_ref().unwrap().volume);
        assert!(
            own.data == now.data
                && (own.slots.is_subset(&now.slots) || world.disk.volume.mapping.is_none()),
            "{own:?} {now:?}"
        );
    }
}

#[test]
fn a_fault_at_any_moment_ends_with_the_volume_as_it_was_or_as_it_should_be() {
    for (world, operation) in scenarios() {
        let clean = start(world());
        let before = state(&clean);
        apply(&clean, &operation).unwrap();
        let moments = clean.0.borrow().moments;
        settle(&clean, false);
        let after = state(&clean);
        assert_ne!(before, after);

        for moment in 1..=moments {
            for (fault, goes_back) in [
                (Fault::Failure, false),
                (Fault::Death, false),
                (Fault::Death, true),
            ] {
                let machine = start(World {
                    fault: Some((moment, fault)),
                    ..world()
                });
                let outcome = apply(&machine, &operation);
                let place = format!("{fault:?} at moment {moment} of {operation:?}: {outcome:?}");
                if fault == Fault::Failure
                    && outcome
                        .as_ref()
                        .is_err_and(|error| error.exit == Exit::Refused)
                {
                    assert_eq!(state(&machine), before, "{place}");
                }
                // A conversion is the one step that only the backup can recover.
                for secret in ["first", "second"] {
                    let world = machine.0.borrow();
                    let opens = |disk: &Disk| {
                        (0..32)
                            .any(|slot| disk.slot_opened(secret.as_bytes(), Some(slot)).is_some())
                    };
                    let by_backup = matches!(operation, Operation::Convert { .. })
                        && world.backups.values().flatten().any(opens);
                    assert!(opens(&world.disk) || by_backup, "{place}");
                }

                settle(&machine, goes_back);
                let end = state(&machine);
                assert!(
                    end == after || (end == before && outcome.is_err()),
                    "{place}\n{end}"
                );
                assert_only_good_backups_remain(&machine);
            }
        }
    }
}

#[test]
fn a_second_death_during_the_recovery_does_no_harm_either() {
    let clean = start(root());
    let before = state(&clean);
    apply(&clean, &stronger()).unwrap();
    let after = state(&clean);
    let moments = clean.0.borrow().moments;

    for first in 1..=moments {
        for (second, goes_back) in
            (1..=moments).flat_map(|second| [(second, false), (second, true)])
        {
            let machine = start(World {
                fault: Some((first, Fault::Death)),
                ..root()
            });
            let _ = apply(&machine, &stronger());
            machine.0.borrow_mut().is_dead = false;
            machine.0.borrow_mut().fault = Some((first + second, Fault::Death));
            machine.0.borrow_mut().moments = first;
            let _ = Executor::new(machine.clone()).and_then(|mut executor| {
                if goes_back {
                    executor.abandon(&mut Keys::default())
                } else {
                    executor.resume(&mut Keys::default(), None)
                }
            });
            settle(&machine, false);
            assert!(
                [&before, &after].contains(&&state(&machine)),
                "{first} {second} {goes_back}\n{}",
                state(&machine)
            );
        }
    }
}

#[test]
fn undoing_brings_back_what_was_there() {
    for (world, operation) in scenarios() {
        let machine = start(world());
        let before = state(&machine);
        apply(&machine, &operation).unwrap();
        settle(&machine, false);

        let mut executor = Executor::new(machine.clone()).unwrap();
        let Some(undo) = executor.last_fix().unwrap().1.cloned() else {
            assert_eq!(operation, new_cipher());
            continue;
        };
        executor
            .undo(
                &mut Keys::default(),
                &undo,
                "undo it",
                Some(Path::new("/usb")),
            )
            .unwrap();
        settle(&machine, false);
        assert_eq!(state(&machine), before, "{operation:?}");
        assert!(executor.last_fix().is_none());
    }
}

#[test]
fn a_priority_follows_its_passphrase_through_a_renumbering() {
    let machine = start(data_disk());
    apply(&machine, &new_cipher()).unwrap();
    let disk = &machine.0.borrow().disk;
    let priority = |secret: &str| {
        let number = (0..32).find_map(|slot| disk.slot_opened(secret.as_bytes(), Some(slot)));
        disk.volume.header.slot(number.unwrap()).unwrap().priority
    };
    assert_eq!(
        ["first", "second", KEY].map(priority),
        [Priority::Prefer, Priority::Ignore, Priority::Normal]
    );
}

#[test]
fn the_old_slot_and_its_backups_stay_until_a_boot_has_proved_the_new_one() {
    let machine = start(under_grub());
    apply(
        &machine,
        &Operation::Slot {
            slot: 0,
            settings: settings(600_000),
        },
    )
    .unwrap();
    assert!(
        !Executor::new(machine.clone())
            .unwrap()
            .confirm(&mut Keys::default())
            .unwrap()
    );
    let spare = machine
        .0
        .borrow()
        .disk
        .volume
        .header
        .slot(2)
        .cloned()
        .unwrap();
    assert!(settings(1000).describes(&spare) && spare.priority == Priority::Ignore);
    assert_eq!(
        (machine.0.borrow().backups.len(), machine.0.borrow().prompts),
        (2, 1)
    );

    settle(&machine, false);
    let world = machine.0.borrow();
    assert!(world.disk.volume.header.slot(2).is_none() && world.backups.is_empty());
    assert_eq!(world.prompts, 1);
}

#[test]
fn what_someone_else_changes_is_left_alone() {
    let machine = start(root());
    let mut executor = Executor::new(machine.clone()).unwrap();
    machine
        .0
        .borrow_mut()
        .write_slot(2, &settings(5000), b"theirs");
    let before = state(&machine);
    let error = executor
        .apply(
            &mut Keys::default(),
            &stronger(),
            "do it",
            Some(Path::new("/usb")),
        )
        .unwrap_err();
    assert!(
        error.exit == Exit::Refused && state(&machine) == before,
        "{error}"
    );

    // Between a crash and the next run, they take the spare's number or give the slot another passphrase.
    for (moment, slot, goes_back) in (1..60).flat_map(|moment| {
        [
            (moment, 2, false),
            (moment, 2, true),
            (moment, 0, false),
            (moment, 0, true),
        ]
    }) {
        let machine = start(World {
            fault: Some((moment, Fault::Death)),
            ..root()
        });
        let _ = apply(&machine, &stronger());
        if slot == 2 && machine.0.borrow().disk.volume.header.slot(2).is_some() {
            continue;
        }
        machine.0.borrow_mut().is_dead = false;
        machine.0.borrow_mut().fault = None;
        machine
            .0
            .borrow_mut()
            .write_slot(slot, &settings(5000), b"theirs");
        let mut executor = Executor::new(machine.clone()).unwrap();
        let _ = if goes_back {
            executor.abandon(&mut Keys::default())
        } else {
            executor.resume(&mut Keys::default(), None)
        };
        assert_eq!(
            machine.0.borrow().disk.slot_opened(b"theirs", None),
            Some(slot),
            "{moment} {slot} {goes_back}"
        );
    }
}

#[test]
fn a_journal_of_format_1_is_read_whole_and_a_later_one_is_refused() {
    let text = include_str!("../../../tests/fixtures/journal-1.json");
    let stored: Vec<serde_json::Value> = serde_json::from_str(text).unwrap();
    for json in &stored {
        let journal = Journal::parse(&json.to_string()).unwrap();
        assert_eq!(serde_json::to_value(&journal).unwrap(), *json);
    }
    assert!(stored.len() >= scenarios().len());
    assert!(
        Journal::parse(r#"{"format": 2}"#)
            .unwrap_err()
            .cause
            .contains("later release")
    );
}

#[test]
fn a_chroot_proves_no_boot_and_a_moved_passphrase_still_retires_the_old_slot() {
    let machine = start(under_grub());
    apply(
        &machine,
        &Operation::Slot {
            slot: 0,
            settings: settings(600_000),
        },
    )
    .unwrap();
    let confirm = || {
        Executor::new(machine.clone())
            .unwrap()
            .confirm(&mut Keys::default())
            .unwrap()
    };
    machine.0.borrow_mut().boot += 1;
    machine.0.borrow_mut().is_in_chroot = true;
    assert!(!confirm());

    machine.0.borrow_mut().is_in_chroot = false;
    machine
        .0
        .borrow_mut()
        .disk
        .volume
        .header
        .keyslots
        .retain(|slot| slot.number != Some(0));
    assert!(confirm());
    assert_eq!(machine.0.borrow().disk.volume.header.keyslots.len(), 1);
}

#[test]
fn a_later_run_never_begins_the_re_encryption_of_an_earlier_one() {
    let operation = Operation::Reencrypt(Rewrite {
        sector_size: Some(4096),
        ..Rewrite::default()
    });
    let mut unbegun = 0;
    for moment in 1..12 {
        let machine = start(World {
            fault: Some((moment, Fault::Death)),
            ..root()
        });
        let before = state(&machine);
        let _ = apply(&machine, &operation);
        if state(&machine) == before {
            settle(&machine, false);
            assert_eq!(state(&machine), before);
            unbegun += 1;
        }
    }
    assert!(unbegun > 2);
}

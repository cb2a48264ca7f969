//! A machine in memory that behaves as cryptsetup 2.6 does, and fails or dies at a chosen moment.

use crate::action::Action;
use crate::journal::{Backup, Journal};
use crate::machine::{Erasure, Machine, Proof, Unlock};
use crate::secret::Secret;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use system::error::{Error, Result};
use volume::plan::SlotSettings;
use volume::read::crypttab;
use volume::{BootSource, Content, KeyFile, Keyslot, Priority, Reencryption, Volume, VolumeFormat};

pub(crate) const CRYPTTAB: &str = "/etc/crypttab";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// One call fails.
    Failure,
    /// Nothing more happens until the next run.
    Death,
}

/// A header, with the secret that opens each slot, by its salt. A wiped slot has none.
#[derive(Clone, Debug)]
pub struct Disk {
    pub volume: Volume,
    pub secrets: BTreeMap<String, Vec<u8>>,
}

impl Disk {
    pub fn slot_opened(&self, secret: &[u8], only: Option<u32>) -> Option<u32> {
        let opens = |slot: &&Keyslot| {
            slot.salt
                .as_ref()
                .and_then(|salt| self.secrets.get(salt))
                .is_some_and(|own| own == secret)
        };
        let is_tried = |slot: &&Keyslot| {
            only.map_or(slot.priority != Priority::Ignore, |only| {
                slot.number == Some(only)
            })
        };
        self.volume
            .header
            .keyslots
            .iter()
            .filter(|slot| !slot.unbound)
            .filter(is_tried)
            .find(opens)?
            .number
    }
}

pub struct World {
    pub disk: Disk,
    pub files: BTreeMap<PathBuf, String>,
    /// `None` for one that was cut short.
    pub backups: BTreeMap<PathBuf, Option<Disk>>,
    pub journal: Option<String>,
    pub typed: Vec<&'static str>,
    pub prompts: usize,
    pub boot: u32,
    /// The moments that have passed, and the one at which the fault comes.
    pub moments: usize,
    pub fault: Option<(usize, Fault)>,
    pub is_dead: bool,
    pub is_in_chroot: bool,
    pub serial: u32,
}

impl World {
    /// A point between two writes.
    fn moment(&mut self) -> Result<()> {
        self.moments += 1;
        let fault = self.fault.take_if(|(at, _)| *at == self.moments);
        self.is_dead |= matches!(fault, Some((_, Fault::Death)));
        if fault.is_some() || self.is_dead {
            return Err(Error::failed("a simulated fault"));
        }
        Ok(())
    }

    fn fresh(&mut self) -> String {
        self.serial += 1;
        format!("salt {}", self.serial)
    }

    pub(crate) fn write_slot(&mut self, number: u32, settings: &SlotSettings, secret: &[u8]) {
        let salt = self.fresh();
        self.disk.secrets.insert(salt.clone(), secret.into());
        let slots = &mut self.disk.volume.header.keyslots;
        slots.retain(|slot| slot.number != Some(number));
        slots.push(Keyslot {
            number: Some(number),
            protection: settings.cost.clone().into(),
            cipher: settings.cipher.clone(),
            key_bits: Some(512),
            salt: Some(salt),
            ..Keyslot::default()
        });
    }

    fn wipe(&mut self, number: u32) -> Result<()> {
        if let Some(salt) = crate::keys::salt(&self.disk.volume, number) {
            self.disk.secrets.remove(&salt);
        }
        self.moment()
    }

    fn remove(&mut self, number: u32) -> Result<()> {
        self.wipe(number)?;
        self.disk
            .volume
            .header
            .keyslots
            .retain(|slot| slot.number != Some(number));
        Ok(())
    }

    /// Makes the model agree with /etc/crypttab, and with `rebuilds` the image too.
    pub(crate) fn read_crypttab(&mut self, rebuilds: bool) {
        let text = &self.files[Path::new(CRYPTTAB)];
        self.disk.volume.crypttab = crypttab::parse(text).remove(0).crypttab;
        if rebuilds {
            self.disk.volume.system.as_mut().unwrap().entries =
                crypttab::entries(text, BootSource::Initramfs);
        }
    }

    /// Like cryptsetup 2.8, it copies the slots of tokens first.
    fn begin(&mut self, rewrite: &volume::plan::Rewrite, unlock: &Unlock) -> Result<()> {
        let header = self.disk.volume.header.clone();
        let mut old = if rewrite.new_key {
            header.bound_slots()
        } else {
            Vec::new()
        };
        assert!(
            !rewrite.new_key
                || (unlock.proofs.len() == old.len()
                    && (old.len() == 1
                        || unlock.proofs.iter().all(|proof| proof.secret.is_a_line())))
        );
        old.sort_by_key(|slot| header.tokens_of(slot).next().is_none());
        let mut moves = Vec::new();
        for slot in old {
            let number = (0..)
                .find(|number| self.disk.volume.header.slot(*number).is_none())
                .unwrap();
            let secret = self.disk.secrets[slot.salt.as_ref().unwrap()].clone();
            self.write_slot(number, &SlotSettings::of(slot).unwrap(), &secret);
            self.disk.volume.header.keyslots.last_mut().unwrap().unbound = true;
            moves.push((slot.number.unwrap(), number));
            self.moment()?;
        }

        let key = self.fresh();
        let volume = &mut self.disk.volume;
        for token in &mut volume.header.tokens {
            token.slots.extend(
                moves
                    .iter()
                    .filter(|(from, _)| token.slots.contains(from))
                    .map(|(_, to)| *to)
                    .collect::<Vec<_>>(),
            );
        }
        volume
            .header
            .key_ids
            .extend(Some(key).filter(|_| rewrite.new_key));
        volume.reencryption = Some(Reencryption::default());
        let Content::Encrypted(encryption) = &mut volume.segments[0].content else {
            panic!()
        };
        encryption.sector_size = rewrite.sector_size.or(encryption.sector_size);
        if let Some(keyed) = &rewrite.cipher {
            encryption.cipher = Some(keyed.spec.clone().into());
            encryption.key_bits = Some(keyed.bits);
        }
        Ok(())
    }

    fn finish(&mut self) {
        let header = &mut self.disk.volume.header;
        if header.key_ids.len() == 2 {
            header.key_ids.remove(0);
            header.keyslots.retain(|slot| slot.unbound);
            header
                .keyslots
                .iter_mut()
                .for_each(|slot| slot.unbound = false);
        }
        self.disk.volume.reencryption = None;
    }

    fn perform(&mut self, action: &Action, unlock: &Unlock) -> Result<()> {
        for proof in &unlock.proofs {
            if self
                .disk
                .slot_opened(proof.secret.bytes(), Some(proof.slot))
                .is_none()
            {
                return Err(Error::failed("No key available with this passphrase."));
            }
        }
        let new_secret = unlock.new_secret.as_ref().map(|secret| secret.bytes());
        let volume = &mut self.disk.volume;
        match action {
            Action::AddSlot(extra) if volume.header.slot(extra.slot).is_some() => {
                return Err(Error::failed("Key slot is full."));
            }
            Action::AddSlot(extra) => {
                self.write_slot(extra.slot, &extra.settings, new_secret.unwrap())
            }
            Action::RemoveSlot(extra) => self.remove(extra.slot)?,
            Action::RewriteSlot { slot, to, .. } => {
                self.wipe(*slot)?;
                self.write_slot(*slot, to, new_secret.unwrap());
            }
            Action::SetPriority { slot, to, .. } => {
                volume
                    .header
                    .keyslots
                    .iter_mut()
                    .find(|own| own.number == Some(*slot))
                    .unwrap()
                    .priority = *to;
            }
            Action::Refresh {
                to, store: false, ..
            } => volume.flags = Some(to.union(&volume.header.flags.clone().unwrap_or_default())),
            Action::Refresh {
                to, store: true, ..
            } => {
                volume.flags = Some(to.clone());
                self.moment()?;
                self.disk.volume.header.flags = Some(to.clone());
            }
            Action::EditFile { path, to, .. } => {
                self.files.insert(path.clone(), to.clone());
                self.read_crypttab(false);
            }
            Action::RebuildInitramfs { .. } => self.read_crypttab(true),
            Action::Convert { to, .. } => {
                assert!(volume.mapping.is_none());
                // The key slots are moved first.
                let secrets = std::mem::take(&mut self.disk.secrets);
                self.moment()?;
                self.disk.secrets = secrets;
                self.disk.volume.format = Some(*to);
                self.disk.volume.header.flags =
                    Some(Default::default()).filter(|_| *to == VolumeFormat::Luks2);
            }
            Action::RemoveUnbound { except } => volume
                .header
                .keyslots
                .retain(|slot| !slot.unbound || except.contains(&slot.number.unwrap())),
            Action::BeginReencryption { rewrite, .. } => self.begin(rewrite, unlock)?,
            Action::FinishReencryption { .. } => {
                let secret = unlock.proofs[0].secret.bytes();
                if self.disk.slot_opened(secret, None).is_none() {
                    return Err(Error::failed("No usable keyslot is available."));
                }
                self.finish();
            }
            Action::CheckBoot { .. } | Action::Trim | Action::ReloadAbove => {}
            Action::BackUp
            | Action::SetTimer { .. }
            | Action::Close { .. }
            | Action::Open { .. }
            | Action::RepairHeader
            | Action::RestorePriorities(_) => panic!("{action} is not simulated"),
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Simulated(pub Rc<RefCell<World>>);

impl Simulated {
    /// A write can be cut off before it and after it.
    fn write(&self, change: impl FnOnce(&mut World) -> Result<()>) -> Result<()> {
        let mut world = self.0.borrow_mut();
        world.moment()?;
        change(&mut world)?;
        world.moment()
    }
}

impl Machine for Simulated {
    fn survey(&mut self) -> Result<Volume> {
        let mut world = self.0.borrow_mut();
        world.moment().map(|()| world.disk.volume.clone())
    }

    fn try_secret(
        &mut self,
        secret: &Rc<Secret>,
        slot: Option<u32>,
        backup: Option<&Path>,
    ) -> Result<Option<Proof>> {
        let mut world = self.0.borrow_mut();
        world.moment()?;
        let disk = backup.map_or(Some(&world.disk), |path| world.backups.get(path)?.as_ref());
        let opened = disk
            .ok_or_else(|| Error::failed("not a LUKS device"))?
            .slot_opened(secret.bytes(), slot);
        Ok(opened.map(|slot| Proof {
            secret: Rc::clone(secret),
            slot,
            // The recovery key's slot, which is ignored, is the quickest.
            seconds: if slot == 1 { 0.5 } else { 1.0 },
        }))
    }

    fn ask(&mut self, _prompt: &str, tries: u32) -> Result<Option<Secret>> {
        let mut world = self.0.borrow_mut();
        world.prompts += 1;
        world
            .typed
            .get(tries as usize)
            .map(|line| Secret::new(line.as_bytes()))
            .transpose()
    }

    fn read_key_file(&mut self, file: &KeyFile) -> Result<Secret> {
        let mut secret = Secret::new(self.read_file(&file.path)?.as_bytes())?;
        secret.file = Some(file.clone());
        Ok(secret)
    }

    fn read_file(&self, path: &Path) -> Result<String> {
        Ok(self.0.borrow().files[path].clone())
    }

    fn perform(&mut self, action: &Action, _volume: &Volume, unlock: &Unlock) -> Result<()> {
        self.write(|world| world.perform(action, unlock))
    }

    fn replace_slot(
        &mut self,
        slot: u32,
        settings: &SlotSettings,
        _volume: &Volume,
        unlock: &Unlock,
    ) -> Result<()> {
        self.write(|world| {
            world.remove(slot)?;
            world.moment()?;
            world.write_slot(slot, settings, unlock.new_secret.as_ref().unwrap().bytes());
            Ok(())
        })
    }

    fn backup_place(&mut self, folder: &Path, _volume: &Volume) -> Result<(PathBuf, PathBuf)> {
        Ok((folder.join(self.0.borrow_mut().fresh()), folder.into()))
    }

    fn write_backup(&mut self, path: &Path) -> Result<()> {
        self.write(|world| {
            world.backups.insert(path.into(), None);
            world.moment()?;
            world.backups.insert(path.into(), Some(world.disk.clone()));
            Ok(())
        })
    }

    fn restore_backup(&mut self, path: &Path) -> Result<()> {
        self.write(|world| {
            let backup = world.backups[path].clone().unwrap();
            assert_eq!(
                backup.volume.header.key_ids,
                world.disk.volume.header.key_ids
            );
            world.disk = backup;
            Ok(())
        })
    }

    fn erase_backup(&mut self, backup: &Backup) -> Result<Erasure> {
        self.write(|world| {
            world.backups.remove(&backup.path);
            Ok(())
        })?;
        Ok(Erasure::Done)
    }

    fn load_journal(&mut self) -> Result<Journal> {
        self.0
            .borrow()
            .journal
            .as_deref()
            .map_or(Ok(Journal::default()), Journal::parse)
    }

    fn save_journal(&mut self, journal: &Journal) -> Result<()> {
        self.write(|world| journal.text().map(|text| world.journal = Some(text)))
    }

    fn boot(&self) -> Option<String> {
        Some(self.0.borrow().boot.to_string())
    }

    fn is_in_chroot(&self) -> bool {
        self.0.borrow().is_in_chroot
    }

    fn has_come_through_loader(&self) -> bool {
        true
    }

    fn done(&mut self, _text: &str) {}

    fn warn(&mut self, _text: &str) {}
}

//! One action: its check, its secrets, and its verification.

use super::Executor;
use crate::Secret;
use crate::action::{Action, ExtraSlot, OldSlot, SlotSecret};
use crate::journal::Fingerprint;
use crate::keys::{Keys, salt};
use crate::machine::{Machine, Proof, Unlock};
use std::rc::Rc;
use system::error::{Error, Result};
use volume::plan::SlotSettings;
use volume::{Priority, Volume, next_boot};

impl<M: Machine> Executor<M> {
    pub(super) fn step(&mut self, keys: &mut Keys, action: &Action) -> Result<()> {
        let is_done = action.is_done(&self.seen) == Some(true);
        match action {
            Action::BackUp => self.back_up(keys),
            Action::AddSlot(extra) => self.add_slot(keys, action, extra),
            Action::RewriteSlot {
                slot,
                spare,
                to,
                priority,
                ..
            } => {
                self.rewrite_slot(keys, action, *slot, *spare, to)?;
                self.set_priority(*slot, *priority)
            }
            Action::Convert { .. } => self.convert(keys, action),
            Action::RestorePriorities(old) => self.restore_priorities(old),
            // As a whole fix, it mends what a look at the volume does not show, such as an old key file.
            Action::RebuildInitramfs { .. }
                if self
                    .journal
                    .work
                    .as_ref()
                    .is_some_and(|work| work.actions.len() == 1) =>
            {
                self.perform(action, &Unlock::default())
            }
            _ if is_done => Ok(()),
            Action::RemoveSlot(extra) => self.remove_slot(keys, action, extra),
            Action::BeginReencryption { rewrite, unbound } => {
                let except = unbound.clone();
                self.step(keys, &Action::RemoveUnbound { except })?;
                let proofs = if rewrite.new_key {
                    self.every_proof(keys)?
                } else {
                    vec![keys.any(&mut self.machine, &self.seen)?]
                };
                self.perform(action, &Unlock::with(proofs))
            }
            // A reboot has closed it, and whatever opens it next goes by the stored flags.
            Action::Refresh { store: false, .. } if self.seen.mapping.is_none() => Ok(()),
            Action::Refresh { .. } | Action::Open { .. } | Action::FinishReencryption { .. } => {
                let proof = keys.any(&mut self.machine, &self.seen)?;
                self.perform(action, &Unlock::with(vec![proof]))
            }
            Action::Close { .. } if self.seen.is_in_use() => Err(Error::refused(format!(
                "{} is in use, and has to be closed for this",
                self.seen.name
            ))
            .help("unmount it, and deactivate any logical volumes on it")),
            Action::CheckBoot { .. }
            | Action::SetPriority { .. }
            | Action::ReloadAbove
            | Action::Trim
            | Action::SetTimer { .. }
            | Action::EditFile { .. }
            | Action::RebuildInitramfs { .. }
            | Action::Close { .. }
            | Action::RepairHeader
            | Action::RemoveUnbound { .. } => self.perform(action, &Unlock::default()),
        }
    }

    /// Does an action, and looks whether it had its effect.
    pub(crate) fn perform(&mut self, action: &Action, unlock: &Unlock) -> Result<()> {
        self.machine.perform(action, &self.seen, unlock)?;
        self.verify(action)
    }

    fn verify(&mut self, action: &Action) -> Result<()> {
        self.seen = self.machine.survey().map_err(Error::failed)?;
        if action.is_done(&self.seen) == Some(false) {
            return Err(Error::failed(format!(
                "this step reported success, but did not have its effect: {action}"
            )));
        }
        if let Some(text) = result(action, &self.seen) {
            self.machine.done(&text);
        }
        Ok(())
    }

    fn set_priority(&mut self, slot: u32, to: Priority) -> Result<()> {
        let from = self
            .seen
            .header
            .slot(slot)
            .map_or(to, |found| found.priority);
        if from == to {
            return Ok(());
        }
        self.perform(&Action::SetPriority { slot, from, to }, &Unlock::default())
    }

    /// Before a slot can be wiped, the journal has to know that it is one of ours.
    fn remember_proofs(&mut self, keys: &Keys) -> Result<()> {
        self.journal
            .proven_slots
            .extend(keys.proven_salts().cloned());
        self.save()
    }

    fn is_proven(&self, slot: u32) -> bool {
        salt(&self.seen, slot).is_some_and(|salt| self.journal.proven_slots.contains(&salt))
    }

    fn opens(&mut self, keys: &mut Keys, secret: &Rc<Secret>, slot: u32) -> Result<bool> {
        let proof = keys.test(&mut self.machine, &self.seen, secret, slot)?;
        Ok(proof.is_some())
    }

    fn prove(&mut self, keys: &mut Keys, secret: &Rc<Secret>, slot: u32) -> Result<()> {
        if !self.opens(keys, secret, slot)? {
            return Err(Error::failed(format!(
                "key slot {slot} does not open with the secret that it should have"
            )));
        }
        self.remember_proofs(keys)
    }

    fn add_slot(&mut self, keys: &mut Keys, action: &Action, extra: &ExtraSlot) -> Result<()> {
        let (proof, secret) = match &extra.secret {
            SlotSecret::SameAs(other) => {
                let proof = keys.of_slot(&mut self.machine, &self.seen, *other)?;
                (proof.clone(), proof.secret)
            }
            SlotSecret::File(file) => {
                let secret = keys.add(self.machine.read_key_file(file)?);
                (keys.any(&mut self.machine, &self.seen)?, secret)
            }
        };
        let unlock = Unlock {
            proofs: vec![proof],
            new_secret: Some(Rc::clone(&secret)),
        };
        if self.seen.header.slot(extra.slot).is_none() {
            self.perform(action, &unlock)?;
        } else if self.is_proven(extra.slot) && !self.opens(keys, &secret, extra.slot)? {
            // Its removal was cut off after the wipe.
            self.machine
                .replace_slot(extra.slot, &extra.settings, &self.seen, &unlock)?;
            self.verify(action)?;
        }
        self.prove(keys, &secret, extra.slot)?;
        self.set_priority(extra.slot, extra.priority)
    }

    fn rewrite_slot(
        &mut self,
        keys: &mut Keys,
        action: &Action,
        slot: u32,
        spare: u32,
        settings: &SlotSettings,
    ) -> Result<()> {
        let by_spare = keys.of_slot(&mut self.machine, &self.seen, spare)?;
        let secret = Rc::clone(&by_spare.secret);
        let own = keys.test(&mut self.machine, &self.seen, &secret, slot)?;
        self.remember_proofs(keys)?;

        let unlock = |proof| Unlock {
            proofs: vec![proof],
            new_secret: Some(Rc::clone(&secret)),
        };
        match own {
            Some(_) if action.is_done(&self.seen) == Some(true) => {}
            Some(proof) => self.perform(action, &unlock(proof))?,
            // An earlier try was cut off between the wipe and the write.
            None if self.seen.header.slot(slot).is_none() || self.is_proven(slot) => {
                self.machine
                    .replace_slot(slot, settings, &self.seen, &unlock(by_spare))?;
                self.verify(action)?;
            }
            None => {
                self.machine.warn(&format!("Key slot {slot} has been given another passphrase in the meantime, and is left as it is."));
                return Ok(());
            }
        }
        self.prove(keys, &secret, slot)
    }

    /// Removes only a slot whose secret has been seen, and only while another is known to open.
    fn remove_slot(&mut self, keys: &mut Keys, action: &Action, extra: &ExtraSlot) -> Result<()> {
        self.remember_proofs(keys)?;
        let secret = match &extra.secret {
            SlotSecret::SameAs(keeper) if self.is_proven(*keeper) && self.is_proven(extra.slot) => {
                None
            }
            // While a boot was awaited, the user has moved or removed the passphrase, as luksChangeKey does on LUKS1.
            SlotSecret::SameAs(keeper)
                if self.journal.work.is_none() && self.seen.header.slot(*keeper).is_none() =>
            {
                if !self.is_proven(extra.slot) {
                    return Ok(());
                }
                self.prove_another_than(keys, extra.slot)?;
                None
            }
            SlotSecret::SameAs(keeper) => {
                Some(keys.of_slot(&mut self.machine, &self.seen, *keeper)?.secret)
            }
            SlotSecret::File(file) => {
                self.prove_another_than(keys, extra.slot)?;
                Some(keys.add(self.machine.read_key_file(file)?))
            }
        };
        if let Some(secret) = secret.filter(|_| !self.is_proven(extra.slot)) {
            if !self.opens(keys, &secret, extra.slot)? {
                self.machine.warn(&format!(
                    "Key slot {} is not the one that cryptmark added, and is left as it is.",
                    extra.slot
                ));
                return Ok(());
            }
            self.remember_proofs(keys)?;
        }
        self.perform(action, &Unlock::default())
    }

    fn prove_another_than(&mut self, keys: &mut Keys, number: u32) -> Result<()> {
        let header = &self.seen.header;
        let slots = header
            .bound_slots()
            .into_iter()
            .filter(|slot| header.has_known_secret(slot));
        let other = slots
            .filter_map(|slot| slot.number)
            .find(|slot| *slot != number);
        let other = other.ok_or_else(|| {
            Error::refused("no other key slot opens the volume").help("add a passphrase")
        })?;
        keys.of_slot(&mut self.machine, &self.seen, other).map(drop)
    }

    /// cryptsetup moves the key slots before it writes the new header. Cut off in between, the old header
    /// looks whole and opens nothing, so the backup of that very header is put back first.
    fn convert(&mut self, keys: &mut Keys, action: &Action) -> Result<()> {
        let header = Fingerprint::of(&self.seen);
        let backup = self
            .journal
            .backups
            .iter()
            .find(|backup| backup.is_proven && backup.header == header);
        let backup = backup.map(|backup| backup.path.clone());
        let secret = keys
            .through(&mut self.machine, &self.seen, backup.as_deref())?
            .secret;
        if let Some(path) = backup
            && self.machine.try_secret(&secret, None, None)?.is_none()
        {
            self.machine.restore_backup(&path)?;
            self.seen = self.machine.survey()?;
        }
        if action.is_done(&self.seen) != Some(true) {
            self.perform(action, &Unlock::default())?;
        }
        match self.machine.try_secret(&secret, None, None)? {
            Some(_) => Ok(()),
            None => Err(Error::failed("the converted header does not open")),
        }
    }

    fn every_proof(&mut self, keys: &mut Keys) -> Result<Vec<Proof>> {
        let slots = self.seen.header.bound_numbers().into_iter();
        slots
            .map(|slot| keys.of_slot(&mut self.machine, &self.seen, slot))
            .collect()
    }

    /// cryptsetup 2.8 copies the slots of tokens first, so numbers cannot be predicted. Slots that look
    /// alike keep their order in every version.
    fn restore_priorities(&mut self, old: &[OldSlot]) -> Result<()> {
        let header = self.seen.header.clone();
        let mut unmatched = header.bound_slots();
        let mut wanted = Vec::new();
        for one in old {
            let has_its_tokens = |slot| {
                header
                    .tokens_of(slot)
                    .map(|token| token.number)
                    .eq(one.tokens.iter().copied())
            };
            let Some(at) = unmatched
                .iter()
                .position(|slot| one.settings.describes(slot) && has_its_tokens(slot))
            else {
                self.machine.warn("The key slots could not be matched with the old ones, so they all have the normal priority.");
                return Ok(());
            };
            wanted.extend(unmatched.remove(at).number.map(|slot| (slot, one.priority)));
        }
        wanted
            .into_iter()
            .try_for_each(|(slot, priority)| self.set_priority(slot, priority))
    }
}

/// What the user is told once an action has been verified. The others say nothing, or speak for themselves.
fn result(action: &Action, volume: &Volume) -> Option<String> {
    Some(match action {
        Action::RewriteSlot { slot, .. } => format!(
            "Key slot {slot} uses {}",
            volume.header.slot(*slot)?.cost()?
        ),
        Action::AddSlot(ExtraSlot {
            slot,
            secret: SlotSecret::File(_),
            ..
        }) => format!("The key file opens key slot {slot}"),
        Action::SetPriority { slot, to, .. } => {
            format!("Key slot {slot} has the priority \"{to}\"")
        }
        Action::Refresh {
            to, store: true, ..
        } => format!("The flags are {to}, now and in the header"),
        Action::Convert { to, .. } => format!("The header is {to}"),
        Action::CheckBoot { is_last: true, .. } if next_boot::failures(volume).is_ok() => {
            "The next boot can unlock this volume".into()
        }
        Action::RepairHeader => "Both copies of the header are sound".into(),
        Action::RebuildInitramfs { .. } => {
            "The new image for the next boot can unlock this volume".into()
        }
        Action::FinishReencryption { .. } => {
            format!(
                "The data is encrypted with {}, in {}-byte sectors",
                volume.spec()?,
                volume.sector_size()?
            )
        }
        Action::BackUp
        | Action::CheckBoot { .. }
        | Action::AddSlot(_)
        | Action::RemoveSlot(_)
        | Action::Refresh { .. }
        | Action::ReloadAbove
        | Action::Trim
        | Action::SetTimer { .. }
        | Action::EditFile { .. }
        | Action::Close { .. }
        | Action::Open { .. }
        | Action::BeginReencryption { .. }
        | Action::RemoveUnbound { .. }
        | Action::RestorePriorities(_) => return None,
    })
}

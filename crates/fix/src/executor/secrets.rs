//! Tests every passphrase and key file that an operation will need, before it changes anything.

use super::Executor;
use crate::journal::Purpose;
use crate::keys::Keys;
use crate::machine::Machine;
use system::error::{Error, Result};
use volume::plan::Operation;
use volume::{KeyFile, Volume};

impl<M: Machine> Executor<M> {
    /// Returns the slots that cannot be carried over to a new key: cryptsetup takes several secrets only as lines.
    pub(super) fn prove_secrets(
        &mut self,
        keys: &mut Keys,
        operation: &Operation,
    ) -> Result<Vec<(u32, KeyFile)>> {
        self.add_key_file(keys);
        let volume = self.seen.clone();
        match operation {
            Operation::Priority { slot, .. } if !self.has_known_secret(*slot) => {}
            Operation::Slot { slot, .. } | Operation::Priority { slot, .. } => {
                drop(keys.of_slot(&mut self.machine, &volume, *slot)?)
            }
            Operation::Reencrypt(rewrite) if rewrite.new_key => {
                let set_aside = self.prove_every_slot(keys, &volume)?;
                // With nothing but ignored slots, the work could be begun and not resumed.
                keys.any(&mut self.machine, &volume)?;
                return Ok(set_aside);
            }
            Operation::Reencrypt(_) | Operation::FinishReencryption | Operation::Convert { .. } => {
                drop(keys.any(&mut self.machine, &volume)?)
            }
            Operation::Flags(_) | Operation::RepairHeader | Operation::RebuildInitramfs => {}
        }
        Ok(Vec::new())
    }

    /// A slot that clevis opens can be given a priority too.
    pub(super) fn has_known_secret(&self, slot: u32) -> bool {
        let header = &self.seen.header;
        header
            .slot(slot)
            .is_some_and(|slot| header.has_known_secret(slot))
    }

    fn prove_every_slot(
        &mut self,
        keys: &mut Keys,
        volume: &Volume,
    ) -> Result<Vec<(u32, KeyFile)>> {
        let slots = volume.header.bound_numbers();
        let mut binary = Vec::new();
        for slot in &slots {
            let proof = keys.of_slot(&mut self.machine, volume, *slot)?;
            if !proof.secret.is_a_line() {
                binary.push(proof);
            }
        }
        // A single slot can be opened with anything.
        let kept = usize::from(binary.len() == slots.len());
        let mut set_aside = Vec::new();
        for proof in binary.iter().skip(kept) {
            let has_token = volume
                .header
                .tokens
                .iter()
                .any(|token| token.slots.contains(&proof.slot));
            let file = proof
                .secret
                .file
                .clone()
                .filter(|_| !has_token)
                .ok_or_else(|| {
                    Error::refused(format!(
                        "the key of slot {} could not be added again after the re-encryption",
                        proof.slot
                    ))
                    .help("give it as an ordinary file, for a slot that no token names")
                })?;
            set_aside.push((proof.slot, file));
        }
        Ok(set_aside)
    }

    /// The boot's key file needs no typing. One that cannot be read only means that we ask.
    pub(crate) fn add_key_file(&mut self, keys: &mut Keys) {
        let of_trial = match self.journal.work.as_ref().map(|work| &work.purpose) {
            Some(Purpose::Trial { key_file, .. }) => key_file.clone(),
            _ => None,
        };
        for file in of_trial.into_iter().chain(self.seen.key_file()) {
            if let Ok(secret) = self.machine.read_key_file(&file) {
                keys.add(secret);
            }
        }
    }
}

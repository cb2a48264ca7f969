//! Runs fixes on one volume, so that a failure or a crash at any moment leaves a way forward or back.

mod backups;
mod secrets;
mod step;

use crate::action::{self, Action, SlotSecret};
use crate::journal::{Applied, Journal, Purpose, Work};
use crate::keys::Keys;
use crate::machine::Machine;
use crate::steps;
use std::path::Path;
use system::error::{Error, Exit, Result};
use system::units::about_seconds;
use volume::Volume;
use volume::plan::Operation;

pub struct Executor<M> {
    pub machine: M,
    journal: Journal,
    /// The volume at the last look. Any difference at the next one is someone else's doing.
    seen: Volume,
}

impl<M: Machine> Executor<M> {
    pub fn new(mut machine: M) -> Result<Self> {
        let seen = machine.survey()?;
        let mut journal = machine.load_journal()?;
        // The journal of an earlier volume with this UUID says nothing of this one, and its backups are not ours to erase.
        if !journal
            .key_ids
            .iter()
            .any(|id| seen.header.key_ids.contains(id))
        {
            journal = Journal::default();
        }
        journal.work.take_if(|work| work.has_lapsed(machine.boot()));
        Ok(Self {
            machine,
            journal,
            seen,
        })
    }

    pub fn volume(&self) -> &Volume {
        &self.seen
    }

    /// The title of the work that an earlier run left, and what remains of it.
    pub fn unfinished(&self) -> Option<(&str, Vec<String>)> {
        let work = self.journal.work.as_ref()?;
        Some((
            &work.title,
            work.actions
                .iter()
                .skip(work.next)
                .map(Action::to_string)
                .collect(),
        ))
    }

    pub fn awaits_boot(&self) -> bool {
        self.journal.awaited.is_some()
    }

    /// The old slots that are kept until a boot has proved the new ones, and those new ones.
    pub fn slots_on_trial(&self) -> Vec<u32> {
        let mut slots = Vec::new();
        for action in self
            .journal
            .awaited
            .iter()
            .flat_map(|awaited| &awaited.actions)
        {
            if let Action::RemoveSlot(extra) = action
                && let SlotSecret::SameAs(new) = extra.secret
            {
                slots.extend([extra.slot, new]);
            }
        }
        slots
    }

    /// The last fix's title, the operation that undoes it, and where its backups went.
    pub fn last_fix(&self) -> Option<(&str, Option<&Operation>, Option<&Path>)> {
        let last = self.journal.applied.last()?;
        Some((
            &last.title,
            last.undo.as_ref(),
            last.backup_folder.as_deref(),
        ))
    }

    /// What `apply` would do to a volume, step by step.
    pub fn describe(&self, operation: &Operation, volume: &Volume) -> Result<Vec<String>> {
        let steps = steps::of(operation, volume, &[], &self.machine)?;
        let later = steps
            .after_boot
            .iter()
            .map(|action| format!("after the next boot, {action}"));
        Ok(steps
            .now
            .iter()
            .map(Action::to_string)
            .chain(later)
            .collect())
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.journal.uuid = self.seen.uuid.clone().unwrap_or_default();
        self.journal.key_ids = self.seen.header.key_ids.clone();
        let present = crate::journal::Fingerprint::of(&self.seen).slots;
        self.journal
            .proven_slots
            .retain(|salt| present.contains(salt));
        self.machine.save_journal(&self.journal)
    }

    /// Makes a change that the judge has allowed for `self.volume()`.
    pub fn apply(
        &mut self,
        keys: &mut Keys,
        operation: &Operation,
        title: &str,
        backup_folder: Option<&Path>,
    ) -> Result<()> {
        let undo = operation.undoing(&self.seen);
        self.start(
            keys,
            operation,
            Work::new(title, Purpose::Fix { undo }, backup_folder),
        )
    }

    /// Only writes the work to the journal, for a later run on this rescue system. The installed system will
    /// not know of it, so nothing waits for its boot, and no backup is left for it to erase.
    pub fn defer(
        &mut self,
        operation: &Operation,
        title: &str,
        backup_folder: Option<&Path>,
    ) -> Result<()> {
        let mut actions = steps::of(operation, &self.seen, &[], &self.machine)?.now;
        actions.retain(Action::changes_something);
        actions.insert(0, Action::BackUp);
        self.journal = Journal::default();
        let undo = operation.undoing(&self.seen);
        let work = Work::new(title, Purpose::Fix { undo }, backup_folder);
        self.begin(Work { actions, ..work })
    }

    /// Takes back the last fix, by an operation that the judge has allowed.
    pub fn undo(
        &mut self,
        keys: &mut Keys,
        operation: &Operation,
        title: &str,
        backup_folder: Option<&Path>,
    ) -> Result<()> {
        self.start(
            keys,
            operation,
            Work::new(title, Purpose::Undo, backup_folder),
        )
    }

    pub(crate) fn begin(&mut self, work: Work) -> Result<()> {
        if let Some((title, _)) = self.unfinished() {
            return Err(
                Error::refused(format!("earlier work has not finished: {title}"))
                    .help("`cryptmark fix` finishes it"),
            );
        }
        self.journal.work = Some(work);
        self.save().inspect_err(|_| self.journal.work = None)
    }

    /// Fills `work` with the operation's actions, and does it.
    fn start(&mut self, keys: &mut Keys, operation: &Operation, work: Work) -> Result<()> {
        self.look()?;
        let set_aside = self.prove_secrets(keys, operation)?;
        let mut steps = steps::of(operation, &self.seen, &set_aside, &self.machine)?;
        if steps
            .now
            .iter()
            .any(|action| matches!(action, Action::Refresh { .. }))
        {
            keys.any(&mut self.machine, &self.seen)?;
        }
        if *operation == Operation::FinishReencryption && work.backup_folder.is_some() {
            steps.now.insert(1, Action::BackUp);
        }
        // Typing a passphrase takes time, in which anything may have happened.
        self.look()?;

        let is_opened_at_boot = self.seen.is_needed_early()
            || self.seen.grub().is_some()
            || self
                .seen
                .boot_entries()
                .any(|entry| !entry.device.is_empty() && entry.value("noauto").is_none());
        let rebuilds = steps
            .now
            .iter()
            .any(|action| matches!(action, Action::RebuildInitramfs { .. }));
        self.begin(Work {
            awaits_boot: is_opened_at_boot && (operation.needs_backup() || rebuilds),
            actions: steps.now,
            after_boot: steps.after_boot,
            ..work
        })?;
        self.run_measured(keys, operation)
    }

    fn run_measured(&mut self, keys: &mut Keys, operation: &Operation) -> Result<()> {
        let before = self.unlock_seconds(keys, operation);
        self.run(keys, false)?;
        if let Some((before, after)) = before.zip(self.unlock_seconds(keys, operation)) {
            let [before, after] = [before, after].map(|seconds| {
                about_seconds(seconds)
                    .trim_start_matches("about ")
                    .to_string()
            });
            self.machine
                .done(&format!("Unlocking takes {after}; it took {before}"));
        }
        Ok(())
    }

    /// With the secret of the operation's slot. A priority matters only where all slots are tried.
    fn unlock_seconds(&mut self, keys: &mut Keys, operation: &Operation) -> Option<f64> {
        let slot = operation
            .slot()
            .filter(|slot| self.has_known_secret(*slot))?;
        let proof = keys.of_slot(&mut self.machine, &self.seen, slot).ok()?;
        if matches!(operation, Operation::Priority { .. }) {
            return Some(
                self.machine
                    .try_secret(&proof.secret, None, None)
                    .ok()??
                    .seconds,
            );
        }
        Some(proof.seconds)
    }

    /// Whether the earlier work has yet to begin a re-encryption. What made that safe, and the consent to
    /// it, may no longer hold, so `resume` takes such work back.
    pub fn has_unbegun_reencryption(&self) -> bool {
        let mut left = self
            .journal
            .work
            .iter()
            .flat_map(|work| work.actions.iter().skip(work.next));
        self.seen.reencryption.is_none()
            && left.any(|action| {
                matches!(action, Action::BeginReencryption { .. })
                    && action.is_done(&self.seen) != Some(true)
            })
    }

    /// Goes on with the work of an earlier run.
    pub fn resume(&mut self, keys: &mut Keys, backup_folder: Option<&Path>) -> Result<()> {
        if self.has_unbegun_reencryption() {
            return self.abandon(keys);
        }
        self.add_key_file(keys);
        if let Some((work, folder)) = self.journal.work.as_mut().zip(backup_folder) {
            work.backup_folder = Some(folder.into());
        }
        self.run(keys, true)
    }

    /// Takes back the work of an earlier run.
    pub fn abandon(&mut self, keys: &mut Keys) -> Result<()> {
        self.add_key_file(keys);
        if !self.turn_back()? {
            return Err(
                Error::refused("a re-encryption that has begun cannot be taken back")
                    .help("`cryptmark fix` finishes it"),
            );
        }
        self.run(keys, true)
    }

    /// Replaces the work with its rollback. False if there is no way back.
    fn turn_back(&mut self) -> Result<bool> {
        let Some(work) = &mut self.journal.work else {
            return Ok(true);
        };
        if matches!(work.purpose, Purpose::Rollback | Purpose::Trial { .. }) {
            return Ok(true);
        }
        let begun = &work.actions[..work.actions.len().min(work.next + 1)];
        if self.seen.reencryption.is_some()
            || begun
                .iter()
                .any(|action| matches!(action, Action::FinishReencryption { .. }))
        {
            return Ok(false);
        }
        *work = Work {
            title: format!("take back the attempt to {}", work.title),
            actions: action::rollback(begun),
            ..Work::default()
        };
        self.save().map(|()| true)
    }

    fn next_action(&self) -> Option<Action> {
        let work = self.journal.work.as_ref()?;
        work.actions.get(work.next).cloned()
    }

    pub(crate) fn run(&mut self, keys: &mut Keys, is_resumed: bool) -> Result<()> {
        while let Some(action) = self.next_action() {
            let outcome = self
                .check_interrupt()
                .and_then(|()| self.look())
                .and_then(|()| self.step(keys, &action));
            if let Err(error) = outcome {
                return Err(self.after_failure(keys, &action, error, is_resumed));
            }
            if let Some(work) = &mut self.journal.work {
                work.next += 1;
            }
            self.save().map_err(unfinished)?;
            self.erase_outdated_backups().map_err(unfinished)?;
        }
        self.finish()
    }

    /// Going back is itself the answer to an interruption.
    fn check_interrupt(&self) -> Result<()> {
        match self.journal.work.as_ref().map(|work| &work.purpose) {
            Some(Purpose::Fix { .. } | Purpose::Undo) => system::interrupt::check(),
            Some(Purpose::Rollback | Purpose::Trial { .. }) | None => Ok(()),
        }
    }

    fn finish(&mut self) -> Result<()> {
        let Some(work) = self.journal.work.take() else {
            return Ok(());
        };
        match work.purpose {
            Purpose::Fix { undo } => self.journal.applied.push(Applied {
                title: work.title,
                undo,
                backup_folder: work.backup_folder,
            }),
            Purpose::Undo => drop(self.journal.applied.pop()),
            Purpose::Rollback | Purpose::Trial { .. } => {}
        }
        if work.awaits_boot {
            let awaited = self.journal.awaited.get_or_insert_default();
            awaited.since = self.machine.boot();
            awaited.actions.extend(work.after_boot);
        }
        self.save().map_err(unfinished)?;
        self.erase_outdated_backups()
    }

    /// Rolls back if that is possible and safe. The error says in what state the volume is left.
    fn after_failure(
        &mut self,
        keys: &mut Keys,
        action: &Action,
        error: Error,
        is_resumed: bool,
    ) -> Error {
        let Some(work) = &self.journal.work else {
            return error;
        };
        let is_going_back = matches!(work.purpose, Purpose::Rollback | Purpose::Trial { .. });
        // A refusal or an interruption comes before its action has changed anything.
        let was_begun =
            error.exit == Exit::Failed || matches!(action, Action::FinishReencryption { .. });
        let has_changed = is_resumed
            || work.actions[..work.next + usize::from(was_begun)]
                .iter()
                .any(Action::changes_something);
        if !has_changed && !is_going_back {
            self.journal.work = None;
            let exit = unless_interrupted(&error, Exit::Refused);
            let tidied = self.save().and_then(|()| self.erase_outdated_backups());
            return tidied.err().unwrap_or(Error {
                exit,
                cause: format!("{error}. This fix has changed nothing"),
                ..error
            });
        }
        if error.exit != Exit::Failed || is_going_back {
            return unfinished(error);
        }

        keys.forget_proofs();
        let looked = self.machine.survey().map(|volume| self.seen = volume);
        match looked.and_then(|()| self.turn_back()) {
            Ok(true) => {
                self.machine.warn(&format!("{error}. Taking the fix back."));
                let undone = Error::failed(
                    "the fix failed and was taken back, so the volume is as it was before it",
                );
                self.run(keys, true).err().unwrap_or(undone)
            }
            // Nothing is left to do, and the work must not stand in the way of mending the boot.
            Ok(false) if matches!(action, Action::CheckBoot { is_last: true, .. }) => {
                let _ = self.finish();
                error.help("the re-encryption is complete. Do not reboot until `cryptmark audit` no longer reports this")
            }
            Ok(false) | Err(_) => unfinished(error),
        }
    }

    /// If the machine has booted since the last change, finishes what waited for that. Says whether it has.
    pub fn confirm(&mut self, keys: &mut Keys) -> Result<bool> {
        let Some(awaited) = self
            .journal
            .awaited
            .clone()
            .filter(|_| self.journal.work.is_none())
        else {
            return self.erase_outdated_backups().map(|()| false);
        };
        let has_booted = self
            .machine
            .boot()
            .is_some_and(|boot| awaited.since != Some(boot));
        let has_proved_loader =
            awaited.actions.is_empty() || self.machine.has_come_through_loader();
        if !has_booted
            || !has_proved_loader
            || self.machine.is_in_chroot()
            || self.seen.mapping.is_none()
        {
            return Ok(false);
        }

        self.machine.done(&format!(
            "The system has started with the changes to \"{}\"",
            self.seen.name
        ));
        self.add_key_file(keys);
        for action in &awaited.actions {
            self.look()?;
            self.step(keys, action)?;
        }
        self.journal.awaited = None;
        self.save()?;
        self.erase_outdated_backups().map(|()| true)
    }

    /// Fails if anything but this executor has changed the volume or its settings.
    pub(crate) fn look(&mut self) -> Result<()> {
        let now = self.machine.survey()?;
        let seen = &self.seen;
        let device = |volume: &Volume| {
            volume
                .mapping
                .as_ref()
                .map(|mapping| (mapping.dev, mapping.name.clone()))
        };
        let what = if (&now.uuid, &now.header, &now.segments)
            != (&seen.uuid, &seen.header, &seen.segments)
        {
            "header"
        } else if device(&now) != device(seen) || now.flags != seen.flags {
            "mapping"
        } else if !now.boot_entries().eq(seen.boot_entries()) {
            "boot settings"
        } else {
            self.seen = now;
            return Ok(());
        };
        Err(Error::refused(format!(
            "something else has changed the {what} of {} since cryptmark looked at it",
            seen.name
        ))
        .help("run `cryptmark fix` again once nothing else is working on the volume"))
    }
}

fn unless_interrupted(error: &Error, exit: Exit) -> Exit {
    if error.exit == Exit::Interrupted {
        return error.exit;
    }
    exit
}

/// Exit code 3 promises that nothing has changed.
fn unfinished(error: Error) -> Error {
    let exit = unless_interrupted(&error, Exit::Failed);
    let remedy = error
        .help
        .as_ref()
        .map(|help| format!("{help}. Then "))
        .unwrap_or_default();
    Error { exit, cause: format!("{error}. The fix is not finished"), help: None }.help(format!(
        "{remedy}run `cryptmark fix` again to finish it. Until a re-encryption has begun, `cryptmark fix --undo` takes it back instead"
    ))
}

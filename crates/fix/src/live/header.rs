//! The cryptsetup commands that change a header or a mapping.

use crate::action::unbound_slots;
use crate::machine::{Proof, Unlock};
use cipher::kdf::Cost;
use std::path::{Path, PathBuf};
use system::cryptsetup::{Command, Feature, Opt, Verb};
use system::error::{Error, Result};
use system::facts::Version;
use volume::plan::SlotSettings;
use volume::{Priority, Volume, VolumeFlags, VolumeFormat};

pub struct Header {
    pub path: PathBuf,
    pub data: PathBuf,
    pub is_detached: bool,
    pub cryptsetup: Version,
}

impl Unlock {
    pub(super) fn proof(&self) -> Result<&Proof> {
        self.proofs
            .first()
            .ok_or_else(|| Error::failed("this step was given no secret"))
    }

    fn new_bytes(&self) -> Result<&[u8]> {
        Ok(self
            .new_secret
            .as_ref()
            .ok_or_else(|| Error::failed("this step was given no new secret"))?
            .bytes())
    }
}

/// Exactly these settings. Without `--pbkdf-force-iterations`, cryptsetup would calibrate anew each time.
fn slot_options(settings: &SlotSettings) -> Vec<Opt> {
    let mut options = match &settings.cost {
        Cost::Pbkdf2 {
            hash, iterations, ..
        } => {
            vec![
                Opt::Pbkdf("pbkdf2".into()),
                Opt::Hash(hash.clone()),
                Opt::PbkdfForceIterations(*iterations),
            ]
        }
        Cost::Argon2 {
            variant,
            memory,
            passes,
            threads,
        } => vec![
            Opt::Pbkdf(variant.to_string()),
            Opt::PbkdfMemory(*memory),
            Opt::PbkdfParallel(*threads),
            Opt::PbkdfForceIterations((*passes).into()),
        ],
    };
    if let Some(keyed) = &settings.cipher {
        options.extend([
            Opt::KeyslotCipher(keyed.spec.to_string()),
            Opt::KeyslotKeySize(keyed.bits),
        ]);
    }
    options
}

pub(super) fn flag_options(flags: &VolumeFlags) -> Vec<Opt> {
    let mut options: Vec<Opt> = flags
        .performance
        .0
        .iter()
        .map(|flag| Opt::Perf(flag.word()))
        .collect();
    if flags.allow_discards {
        options.push(Opt::AllowDiscards);
    }
    options
}

fn mapping_name(volume: &Volume) -> Result<&str> {
    let mapping = volume.mapping.as_ref();
    let closed = || Error::refused(format!("{} is not open", volume.name)).help("open it");
    Ok(&mapping.ok_or_else(closed)?.name)
}

impl Header {
    /// A command on the header alone.
    pub(super) fn command<'a>(&self, verb: Verb) -> Command<'a> {
        Command::new(verb)
            .with([Opt::BatchMode])
            .operand(self.path.display())
    }

    /// A command on the data too.
    pub(super) fn data_command<'a>(&self, verb: Verb) -> Command<'a> {
        let command = Command::new(verb)
            .with([Opt::BatchMode])
            .operand(self.data.display());
        if self.is_detached {
            return command.with([Opt::Header(self.path.clone())]);
        }
        command
    }

    /// A passphrase that is in use already is not put to the system's test of quality again.
    pub fn add_slot(&self, slot: u32, settings: &SlotSettings, unlock: &Unlock) -> Result<()> {
        let proof = unlock.proof()?;
        let slots = if self.has(Feature::NewKeySlot) {
            vec![Opt::KeySlot(proof.slot), Opt::NewKeySlot(slot)]
        } else {
            vec![Opt::KeySlot(slot)]
        };
        let command = self
            .command(Verb::LuksAddKey)
            .with(slots)
            .with([Opt::ForcePassword])
            .with(slot_options(settings));
        command
            .secret(proof.secret.bytes())
            .new_secret(unlock.new_bytes()?)
            .run()
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        feature.is_in(Some(self.cryptsetup))
    }

    pub fn remove_slot(&self, slot: u32) -> Result<()> {
        self.command(Verb::LuksKillSlot).operand(slot).run()
    }

    pub fn remove_unbound(&self, volume: &Volume, except: &[u32]) -> Result<()> {
        let mut slots = unbound_slots(volume)
            .into_iter()
            .filter(|slot| !except.contains(slot));
        slots.try_for_each(|slot| self.remove_slot(slot))
    }

    pub fn rewrite_slot(&self, slot: u32, settings: &SlotSettings, unlock: &Unlock) -> Result<()> {
        let secret = unlock.proof()?.secret.bytes();
        // LUKS1 has no luksConvertKey.
        let command = match settings.cipher {
            Some(_) => self.command(Verb::LuksConvertKey).secret(secret),
            None => self
                .command(Verb::LuksChangeKey)
                .with([Opt::ForcePassword])
                .secret(secret)
                .new_secret(secret),
        };
        command
            .with([Opt::KeySlot(slot)])
            .with(slot_options(settings))
            .run()
    }

    pub fn replace_slot(
        &self,
        volume: &Volume,
        slot: u32,
        settings: &SlotSettings,
        unlock: &Unlock,
    ) -> Result<()> {
        let token = |action: &str, number| {
            Command::new(Verb::Token)
                .with([Opt::TokenId(number)])
                .operand(action)
                .operand(self.path.display())
        };
        let tokens = volume
            .header
            .tokens
            .iter()
            .filter(|token| token.slots.contains(&slot));
        let mut exported = Vec::new();
        for one in tokens {
            exported.push((one.number, token("export", one.number).read()?));
        }

        if volume.header.slot(slot).is_some() {
            self.remove_slot(slot)?;
        }
        self.add_slot(slot, settings, unlock)?;
        for (number, json) in exported {
            token("remove", number).run()?;
            token("import", number).line(json.as_bytes()).run()?;
        }
        Ok(())
    }

    pub fn set_priority(&self, slot: u32, priority: Priority) -> Result<()> {
        self.command(Verb::Config)
            .with([Opt::KeySlot(slot), Opt::Priority(priority.word())])
            .run()
    }

    pub fn refresh(
        &self,
        volume: &Volume,
        flags: &VolumeFlags,
        store: bool,
        unlock: &Unlock,
    ) -> Result<()> {
        let proof = unlock.proof()?;
        let mut options = flag_options(flags);
        options.push(Opt::KeySlot(proof.slot));
        if store {
            options.push(Opt::Persistent);
        }
        Command::new(Verb::Refresh)
            .with(options)
            .operand(mapping_name(volume)?)
            .secret(proof.secret.bytes())
            .run()
    }

    pub fn close(&self, volume: &Volume) -> Result<()> {
        Command::new(Verb::Close)
            .operand(mapping_name(volume)?)
            .run()
    }

    pub fn open(&self, name: &str, flags: &VolumeFlags, unlock: &Unlock) -> Result<()> {
        let proof = unlock.proof()?;
        let command = self
            .data_command(Verb::Open)
            .with(flag_options(flags))
            .with([Opt::KeySlot(proof.slot)]);
        command.operand(name).secret(proof.secret.bytes()).run()
    }

    pub fn convert(&self, to: VolumeFormat) -> Result<()> {
        let kind = if to == VolumeFormat::Luks1 {
            "luks1"
        } else {
            "luks2"
        };
        self.command(Verb::Convert).with([Opt::Type(kind)]).run()
    }

    pub fn repair(&self) -> Result<()> {
        self.command(Verb::Repair).run()
    }

    pub fn back_up(&self, path: &Path) -> Result<()> {
        self.command(Verb::LuksHeaderBackup)
            .with([Opt::HeaderBackupFile(path.into())])
            .run()
    }

    pub fn restore(&self, path: &Path) -> Result<()> {
        self.command(Verb::LuksHeaderRestore)
            .with([Opt::HeaderBackupFile(path.into())])
            .run()
    }
}

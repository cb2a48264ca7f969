//! Spells an operation out as actions, for the volume as it is at that moment.

use crate::action::{Action, ExtraSlot, OldSlot, SlotSecret, unbound_slots};
use crate::machine::Machine;
use std::path::Path;
use system::error::{Error, Result};
use volume::plan::{FlagSettings, Operation, Rewrite, SlotSettings, boot_options};
use volume::read::crypttab;
use volume::suits::LUKS1_SLOTS;
use volume::{KeyFile, Keyslot, MOST_ITEMS, Priority, Volume, VolumeFormat};

const CRYPTTAB: &str = "etc/crypttab";
const DEBIAN_MODULES: &str = "etc/initramfs-tools/modules";

#[derive(Default)]
pub struct Steps {
    pub now: Vec<Action>,
    /// What is left until a boot has proved the change.
    pub after_boot: Vec<Action>,
}

/// `set_aside` are the slots, with their key files, that cryptsetup cannot carry over to a new key.
pub fn of(
    operation: &Operation,
    volume: &Volume,
    set_aside: &[(u32, KeyFile)],
    machine: &impl Machine,
) -> Result<Steps> {
    let mut steps = Steps::default();
    match operation {
        Operation::RepairHeader => steps.now.push(Action::RepairHeader),
        Operation::RebuildInitramfs => steps.now.push(Action::RebuildInitramfs { cipher: None }),
        Operation::FinishReencryption => steps.finish(volume, Rewrite::default()),
        Operation::Convert { to } => steps.convert(volume, *to)?,
        Operation::Slot { slot, settings } => {
            steps.rewrite_slot(volume, *slot, settings.clone())?
        }
        Operation::Priority { slot, priority } => {
            let from = keyslot(volume, *slot)?.0.priority;
            steps.now.push(Action::SetPriority {
                slot: *slot,
                from,
                to: *priority,
            });
        }
        Operation::Flags(settings) => steps.set_flags(volume, settings, machine)?,
        Operation::Reencrypt(rewrite) => steps.reencrypt(volume, rewrite, set_aside, machine)?,
    }

    let is_in_boot =
        volume.is_needed_early() || volume.grub().is_some() || volume.key_file().is_some();
    let needs_proof = matches!(
        operation,
        Operation::Convert { .. } | Operation::Reencrypt(_)
    );
    if operation.needs_backup() {
        steps.now.insert(0, Action::BackUp);
        steps.now.push(Action::BackUp);
        if is_in_boot {
            steps.now.insert(
                0,
                Action::CheckBoot {
                    needs_proof,
                    is_last: false,
                },
            );
        }
    }
    if is_in_boot && (operation.needs_backup() || operation.rewrites_data()) {
        steps.now.push(Action::CheckBoot {
            needs_proof,
            is_last: true,
        });
    }
    Ok(steps)
}

fn keyslot(volume: &Volume, number: u32) -> Result<(&Keyslot, SlotSettings)> {
    let found = volume
        .header
        .slot(number)
        .and_then(|slot| Some((slot, SlotSettings::of(slot)?)));
    found.ok_or_else(|| Error::refused(format!("the volume has no key slot {number}")))
}

fn free_slots(volume: &Volume) -> impl DoubleEndedIterator<Item = u32> {
    let count = if volume.format == Some(VolumeFormat::Luks1) {
        LUKS1_SLOTS
    } else {
        MOST_ITEMS as u32
    };
    (0..count).filter(|number| volume.header.slot(*number).is_none())
}

fn no_free_slot() -> Error {
    Error::refused("the header has no free key slot")
}

fn root(volume: &Volume) -> &Path {
    volume
        .system
        .as_ref()
        .map_or(Path::new("/"), |system| &system.root)
}

impl Steps {
    fn reload_above(&mut self, volume: &Volume) {
        if volume
            .mapping
            .as_ref()
            .is_some_and(|mapping| !mapping.above.devices.is_empty())
        {
            self.now.push(Action::ReloadAbove);
        }
    }

    fn finish(&mut self, volume: &Volume, expected: Rewrite) {
        self.now.push(Action::FinishReencryption { expected });
        self.reload_above(volume);
    }

    /// cryptsetup converts only a closed volume.
    fn convert(&mut self, volume: &Volume, to: VolumeFormat) -> Result<()> {
        let from = volume
            .format
            .ok_or_else(|| Error::refused("the volume is not LUKS"))?;
        let convert = Action::Convert { from, to };
        let Some(mapping) = &volume.mapping else {
            self.now.push(convert);
            return Ok(());
        };
        let name = mapping.name.clone();
        let flags = volume.flags.clone().unwrap_or_default();
        self.now.extend([
            Action::Close {
                name: name.clone(),
                flags: flags.clone(),
            },
            convert,
            Action::Open { name, flags },
        ]);
        Ok(())
    }

    /// Where a boot loader unlocks, the spare is a copy of the old slot, and stays until a boot has
    /// proved the new one. For that, the boot must not use the spare: GRUB skips an ignored slot, and
    /// tries those of LUKS1 by number.
    fn rewrite_slot(&mut self, volume: &Volume, slot: u32, to: SlotSettings) -> Result<()> {
        let (old, from) = keyslot(volume, slot)?;
        let number = free_slots(volume)
            .find(|free| *free > slot)
            .or(free_slots(volume).next());
        let number = number.ok_or_else(no_free_slot)?;
        let stays = volume.grub().is_some();
        let spare = ExtraSlot {
            slot: number,
            settings: if stays { from.clone() } else { to.clone() },
            priority: Priority::Normal,
            secret: SlotSecret::SameAs(slot),
        };

        self.now.push(Action::AddSlot(spare.clone()));
        self.now.push(Action::RewriteSlot {
            slot,
            spare: number,
            from,
            to,
            priority: old.priority,
        });
        if !stays {
            self.now.push(Action::RemoveSlot(spare));
            return Ok(());
        }
        if volume.format == Some(VolumeFormat::Luks2) {
            self.now.push(Action::SetPriority {
                slot: number,
                from: Priority::Normal,
                to: Priority::Ignore,
            });
        }
        self.after_boot.push(Action::RemoveSlot(spare));
        Ok(())
    }

    fn set_flags(
        &mut self,
        volume: &Volume,
        wanted: &FlagSettings,
        machine: &impl Machine,
    ) -> Result<()> {
        let now = FlagSettings::of(volume);
        // Storing flags also puts exactly those in force.
        let mut in_force = now.in_force.clone();
        if let (Some(from), Some(to)) = (&now.stored, &wanted.stored)
            && from != to
        {
            if *from != in_force {
                self.now.push(Action::Refresh {
                    from: in_force,
                    to: from.clone(),
                    store: false,
                });
            }
            self.now.push(Action::Refresh {
                from: from.clone(),
                to: to.clone(),
                store: true,
            });
            in_force = to.clone();
        }
        if in_force != wanted.in_force {
            self.now.push(Action::Refresh {
                from: in_force,
                to: wanted.in_force.clone(),
                store: false,
            });
        }
        if wanted.trims || now.in_force.allow_discards != wanted.in_force.allow_discards {
            self.reload_above(volume);
        }

        if let Some(entry) = volume
            .crypttab
            .as_ref()
            .filter(|_| now.in_crypttab != wanted.in_crypttab)
        {
            let path = root(volume).join(CRYPTTAB);
            let from = machine.read_file(&path)?;
            let to = crypttab::with_options(
                &from,
                &entry.line.name,
                &boot_options(volume, &wanted.in_crypttab),
            );
            let to = to.ok_or_else(|| {
                Error::refused(format!(
                    "{} does not have exactly one line for the volume",
                    path.display()
                ))
            })?;
            self.now.push(Action::EditFile { path, from, to });
            if volume.is_needed_early() {
                self.now.push(Action::RebuildInitramfs { cipher: None });
            }
        }
        self.now
            .extend(wanted.trim_timer.map(|is_on| Action::SetTimer { is_on }));
        if wanted.trims {
            self.now.push(Action::Trim);
        }
        Ok(())
    }

    /// The image gets the modules first, since a boot after a power cut needs both ciphers. They are
    /// listed in a file, because with `MODULES=dep` a later rebuild would miss some.
    fn add_modules(
        &mut self,
        volume: &Volume,
        keyed: &cipher::Keyed,
        machine: &impl Machine,
    ) -> Result<()> {
        let missing = volume
            .image()
            .map(|image| image.lacks_modules_for(&keyed.spec))
            .unwrap_or_default();
        if missing.is_empty() {
            return Ok(());
        }
        let path = root(volume).join(DEBIAN_MODULES);
        let from = machine.read_file(&path)?;
        let to = format!(
            "{from}\n# For the cipher {}\n{}\n",
            keyed.spec,
            missing.join("\n")
        );
        self.now.extend([
            Action::EditFile { path, from, to },
            Action::RebuildInitramfs {
                cipher: Some(keyed.clone()),
            },
        ]);
        Ok(())
    }

    fn reencrypt(
        &mut self,
        volume: &Volume,
        rewrite: &Rewrite,
        set_aside: &[(u32, KeyFile)],
        machine: &impl Machine,
    ) -> Result<()> {
        if let Some(keyed) = &rewrite.cipher {
            self.add_modules(volume, keyed, machine)?;
        }
        let mut carried = Vec::new();
        let mut removed = Vec::new();
        let bound = volume.header.bound_numbers().into_iter();
        for number in bound.filter(|_| rewrite.new_key) {
            let (slot, old) = keyslot(volume, number)?;
            // A slot would keep the old cipher, which a later initramfs may lack.
            let settings = if rewrite.cipher.is_some() {
                old.clone().portable()
            } else {
                old.clone()
            };
            if let Some((_, file)) = set_aside.iter().find(|(own, _)| *own == number) {
                removed.push(ExtraSlot {
                    slot: number,
                    settings: old,
                    priority: slot.priority,
                    secret: SlotSecret::File(file.clone()),
                });
                continue;
            }
            if settings != old {
                self.rewrite_slot(volume, number, settings.clone())?;
            }
            let tokens = volume
                .header
                .tokens_of(slot)
                .map(|token| token.number)
                .collect();
            carried.push(OldSlot {
                settings,
                tokens,
                priority: slot.priority,
            });
        }

        self.now
            .extend(removed.iter().cloned().map(Action::RemoveSlot));
        self.now.push(Action::BeginReencryption {
            rewrite: rewrite.clone(),
            unbound: unbound_slots(volume),
        });
        self.finish(volume, rewrite.clone());
        if carried.iter().any(|slot| slot.priority != Priority::Normal) {
            self.now.push(Action::RestorePriorities(carried));
        }
        // The carried slots take the lowest free numbers.
        let mut highest = free_slots(volume).rev();
        for extra in removed {
            let slot = highest.next().ok_or_else(no_free_slot)?;
            self.now.push(Action::AddSlot(ExtraSlot {
                slot,
                settings: extra.settings.clone().portable(),
                ..extra
            }));
        }
        Ok(())
    }
}

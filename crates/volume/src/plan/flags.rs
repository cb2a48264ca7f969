//! Plans a change of dm-crypt's flags: discards, and those that affect speed.

use super::Operation;
use crate::{Initramfs, Issuer, Volume, VolumeFlags, VolumeFormat};
use cipher::Flags;
use serde::{Deserialize, Serialize};

/// The flags in each place that has some. The boot sets those of the header and of crypttab together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlagSettings {
    pub in_force: VolumeFlags,
    /// LUKS1 stores none.
    pub stored: Option<VolumeFlags>,
    pub in_crypttab: VolumeFlags,
    /// The point is to let TRIM through, so the filesystems are trimmed afterwards.
    pub trims: bool,
    /// Whether `fstrim.timer` is to be started or stopped.
    pub trim_timer: Option<bool>,
}

impl FlagSettings {
    pub fn of(volume: &Volume) -> Self {
        let stored = volume.header.flags.clone().unwrap_or_default();
        Self {
            in_force: volume.flags.clone().unwrap_or_default(),
            stored: (volume.format == Some(VolumeFormat::Luks2)).then_some(stored),
            in_crypttab: volume
                .crypttab
                .as_ref()
                .map(|entry| entry.flags.clone())
                .unwrap_or_default(),
            trims: false,
            trim_timer: None,
        }
    }

    /// A refresh replaces the flags, so those that are in force or stored have to be repeated.
    fn present(&self) -> VolumeFlags {
        self.in_force
            .union(&self.stored.clone().unwrap_or_default())
    }

    /// Exactly `flags`, now and after a reboot. crypttab changes only where the header cannot do that alone.
    fn lasting(self, flags: VolumeFlags, has_line: bool) -> Self {
        let needs_crypttab = self.stored.is_none() && has_line;
        Self {
            in_crypttab: if needs_crypttab {
                flags.clone()
            } else {
                self.in_crypttab.intersection(&flags)
            },
            stored: self.stored.map(|_| flags.clone()),
            in_force: flags,
            ..self
        }
    }
}

pub fn with_performance(volume: &Volume, performance: &Flags) -> Operation {
    let now = FlagSettings::of(volume);
    let flags = VolumeFlags {
        performance: performance.clone(),
        ..now.present()
    };
    Operation::Flags(now.lasting(flags, volume.crypttab.is_some()))
}

pub fn with_discards(volume: &Volume) -> Operation {
    let mut settings = FlagSettings::of(volume);
    // Otherwise only a logical volume above still has its old settings.
    if !settings.in_force.allow_discards {
        let flags = VolumeFlags {
            allow_discards: true,
            ..settings.present().union(&settings.in_crypttab)
        };
        settings = settings.lasting(flags, volume.crypttab.is_some());
    }
    let is_running = volume
        .system
        .as_ref()
        .is_some_and(|system| system.is_running());
    if is_running
        && volume.discards.issuer
            == Some(Issuer::Nothing {
                has_timer_unit: true,
            })
    {
        settings.trim_timer = Some(true);
    }
    Operation::Flags(FlagSettings {
        trims: true,
        ..settings
    })
}

/// The options of the volume's line in crypttab, with exactly these flags.
pub fn boot_options(volume: &Volume, flags: &VolumeFlags) -> Vec<String> {
    let Some(entry) = &volume.crypttab else {
        return Vec::new();
    };
    let mut options = entry.line.options.clone();
    options.retain(|option| flags.includes(&VolumeFlags::among(std::slice::from_ref(option))));

    // Debian knows only the first spelling, and dracut without systemd only the second.
    if flags.allow_discards && !entry.flags.allow_discards {
        let builder = volume.image().and_then(|image| image.builder);
        let word = if builder == Some(Initramfs::Dracut) {
            "allow-discards"
        } else {
            "discard"
        };
        options.push(word.into());
    }
    let added = flags.performance.0.difference(&entry.flags.performance.0);
    options.extend(added.map(|flag| flag.word().replace('_', "-")));
    options
}

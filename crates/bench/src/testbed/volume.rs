//! Finds the volume that `--volume` means, or that a bare run stands on.

use crate::stack::{Access, Backing, VolumeDevices};
use results::case::{Ciphers, Crypt, Setup, Source, Stack, Storage, Target};
use std::path::{Path, PathBuf};
use system::error::{Error, Result};
use system::host::tool::{is_freebsd, is_root};
use system::text::{command_line, list};
use system::ui;
use system::units::Bytes;
use volume::{Checked, OpenMapping, Volume, live};

pub struct FoundVolume {
    /// The user's mapping, as a setup.
    pub setup: Setup,
    pub name: String,
    pub checked: Checked,
    pub devices: VolumeDevices,
    /// All that is known of it, for an audit.
    pub volume: Volume,
    /// Folders on it where a scratch file might go.
    folders: Vec<PathBuf>,
}

impl FoundVolume {
    /// The volume that `--volume` names. With `is_implied`, else the one under the folder that would be measured.
    pub fn of(access: &Access, is_implied: bool) -> Result<Option<Self>> {
        if let Some(path) = access.volume.as_deref().map(live::path_or_mapping) {
            let volumes = under(&path)?;
            if volumes.is_empty() {
                let cause = format!("no open dm-crypt volume holds {}", path.display());
                return Err(Error::refused(cause).help(
                    "open it first; to learn what encrypting a folder's disk would cost, use --dir",
                ));
            }
            return choose(&path, volumes).map(Some);
        }

        if !is_implied || access.ram || !access.device.is_empty() {
            return Ok(None);
        }
        let folder = access.dir.as_deref().unwrap_or(Path::new("."));
        let volumes = under(folder).unwrap_or_default();
        if volumes.is_empty() {
            return Ok(None);
        }
        Ok(choose(folder, volumes)
            .inspect_err(|error| ui::warn(&error.cause))
            .ok())
    }

    /// A folder on the volume that can take a scratch file. If none can, it says why.
    pub fn scratch_folder(&self, is_dry: bool) -> Option<PathBuf> {
        let mut why = "nothing on it is mounted".to_string();
        for folder in &self.folders {
            match if is_dry {
                Ok(())
            } else {
                Backing::try_scratch(folder)
            } {
                Ok(()) => return Some(folder.clone()),
                Err(error) => why = error.cause,
            }
        }

        ui::warn(format!("the volume's write speed is left out: {why}"));
        None
    }
}

fn under(path: &Path) -> Result<Vec<Volume>> {
    if is_freebsd() {
        return Err(
            Error::refused("--volume needs Linux").help("`cryptmark audit` reviews GELI providers")
        );
    }
    if !is_root() {
        let command = command_line(&[path.display().to_string()]);
        return Err(
            Error::refused("--volume reads the disk under the volume, which needs root")
                .help(format!("run `sudo cryptmark --volume {command}`")),
        );
    }
    live::under(path)
}

/// Takes the first volume that can be measured, and names them all.
fn choose(path: &Path, mut volumes: Vec<Volume>) -> Result<FoundVolume> {
    let first = volumes.iter().position(|one| describe(one).is_ok());
    let volume = volumes.remove(first.unwrap_or(0));
    let (setup, devices, mapping) = describe(&volume).map_err(|why| {
        Error::refused(format!(
            "the volume {} cannot be measured: {why}",
            volume.name
        ))
        .help("`cryptmark audit` reviews it")
    })?;

    let named = |one: &Volume| {
        let device = one.backing.path.as_deref().unwrap_or("its device");
        format!("{} on {device}", one.name)
    };
    if !volumes.is_empty() {
        ui::say(format!(
            "Measuring {}. Also under it: {}. To measure one of those, run `cryptmark --volume NAME`.",
            named(&volume),
            list(volumes.iter().map(named), "and")
        ));
    }

    let mounts = mapping.above.mounts.iter().map(|(point, _)| point.clone());
    Ok(FoundVolume {
        setup,
        devices,
        folders: if path.is_dir() {
            vec![path.into()]
        } else {
            mounts.collect()
        },
        name: mapping.name.clone(),
        checked: Checked::of(&volume, &volumes),
        volume,
    })
}

/// Fails where the mapping's sectors are not simply those of the backing device, behind an offset.
fn describe(volume: &Volume) -> Result<(Setup, VolumeDevices, &OpenMapping), &'static str> {
    let mapping = volume.mapping.as_ref().ok_or("it is not open")?;
    let size = mapping.dev.size().unwrap_or_default();
    let reasons = [
        (volume.reencryption.is_some(), "it is being re-encrypted"),
        (live::is_suspended(mapping.dev), "it is suspended"),
        (
            volume.has_integrity(),
            "dm-integrity moves its blocks, so they have no baseline",
        ),
        (size < Bytes::mib(4), "it is smaller than 4 MiB"),
    ];
    if let Some((_, why)) = reasons.iter().find(|(applies, _)| *applies) {
        return Err(why);
    }

    let table = mapping
        .table
        .as_ref()
        .ok_or("it is not one dm-crypt mapping")?;
    if table.device.parse() != Ok(mapping.backing) {
        return Err("it is a cascade of several mappings");
    }

    let crypt = Crypt {
        sector_size: Some(table.sector_size),
        flags: table.flags.clone(),
        in_use: true,
        ..Crypt::of(Ciphers::named(&table.cipher, table.key_bits))
    };
    let stack = Stack {
        offset: table.offset,
        ..Stack::plain(Target::Volume)
    };
    let devices = VolumeDevices {
        mapping: mapping.dev,
        backing: mapping.backing,
        offset: table.offset,
        size,
    };

    let source = Source::Engine(results::engine::native());
    let setup = Setup::new(source, crypt.into(), Storage::Stack(stack));
    Ok((setup, devices, mapping))
}

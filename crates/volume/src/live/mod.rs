//! The volumes of the running system. Everything here only reads, and no key leaves it.

mod above;
mod below;
mod boot;
mod devices;
mod files;
mod freebsd;
mod image;
mod initramfs;
mod key_copies;
mod keys;
mod layers;
mod loader;
mod lvm;
mod mapping;
mod other_system;
mod superblock;

use super::read::geli;
use super::read::luks::header;
use super::{HeaderPlace, Survey, Unencrypted, Volume, join};
use below::Below;
use boot::Boot;
use devices::{backing, device_at};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use system::dm;
use system::error::{Context, Error, Result};
use system::host::block::Dev;
use system::host::freebsd::geom;
use system::host::tool::{self, command, is_freebsd};
use system::units::Bytes;

pub use devices::is_suspended;
pub use header::is_image;
pub use image::with_image;
pub use keys::{try_empty_passphrase, try_key_file};
pub use loader::installed_grub;

/// `path`, or if there is no such file, the mapping of that name or the volume with that `UUID=`.
pub fn path_or_mapping(path: &Path) -> PathBuf {
    if path.exists() {
        return path.into();
    }
    let found = match path.to_str().and_then(|text| text.strip_prefix("UUID=")) {
        Some(uuid) => open_with_uuid(uuid).or_else(|| devices_with_uuid(uuid).pop()),
        None => Dev::all()
            .into_iter()
            .find(|dev| dev.dm_name().as_deref().map(Path::new) == Some(path)),
    };
    found.map_or(path.into(), Dev::node)
}

fn open_with_uuid(uuid: &str) -> Option<Dev> {
    let digits = format!("-{}-", uuid.replace('-', "").to_lowercase());
    let is_it = |uuid: String| uuid.starts_with("CRYPT-LUKS") && uuid.contains(&digits);
    Dev::all().into_iter().find(|dev| is_it(dev.dm_uuid()))
}

/// Every device with a LUKS header of this UUID. The members of a mirror and the paths to one disk
/// show the header of the device over them, and are left out.
pub fn devices_with_uuid(uuid: &str) -> Vec<Dev> {
    let mut all = Dev::all();
    all.retain(|dev| !is_suspended(*dev) && dev.size() > Some(Bytes(0)));
    all.retain(|dev| !dev.dm_uuid().starts_with("CRYPTMARK-") && has_uuid(*dev, uuid));
    let lower: Vec<Dev> = all
        .iter()
        .flat_map(|dev| dev.with_all_below().split_off(1))
        .collect();
    all.retain(|dev| !lower.contains(dev));
    all
}

fn has_uuid(dev: Dev, uuid: &str) -> bool {
    let own = header::read(&dev.node())
        .ok()
        .and_then(|volume| volume?.uuid);
    own.is_some_and(|own| own.eq_ignore_ascii_case(uuid))
}

/// The active dm-crypt volumes under a folder, a mount point or a mapping, or on a backing device.
pub fn under(path: &Path) -> Result<Vec<Volume>> {
    Ok(active_at(path, &mut Boot::read(None))?.volumes)
}

/// The volumes of several targets, each once. With none, those of the whole machine.
pub fn of_targets(paths: &[PathBuf], root: Option<&Path>) -> Result<Survey> {
    if paths.is_empty() {
        return all(root);
    }
    let mut whole = Survey::default();
    for path in paths {
        whole.merge(at(path, root)?);
    }
    Ok(whole)
}

/// Every active volume and encrypted dataset, and every other volume that crypttab names.
fn all(root: Option<&Path>) -> Result<Survey> {
    let mut survey = if is_freebsd() {
        geli_providers(&|_| true)?
    } else {
        mappings(root)?
    };
    survey.merge(files::datasets(None));
    Ok(survey)
}

/// As `of_targets`, with what else decides whether their data is protected: the disks that share a
/// filesystem with them, swap, and where their keys lie. With no target, every filesystem is judged.
pub fn with_surroundings(paths: &[PathBuf]) -> Result<Survey> {
    let mut survey = of_targets(paths, None)?;
    let open: Vec<Dev> = survey
        .volumes
        .iter()
        .filter_map(|volume| Some(volume.mapping.as_ref()?.dev))
        .collect();
    survey.add_unencrypted(below::plain_beside(&open), Unencrypted::Member);

    if paths.is_empty() {
        let mut filesystems = below::filesystems()?;
        for filesystem in filesystems.iter().filter(|one| one.kind != "zfs") {
            survey.merge(files::of_folder(&filesystem.points[0]).unwrap_or_default());
        }
        filesystems.extend(below::swaps()?);
        survey.add_filesystems(filesystems);
    } else if survey
        .volumes
        .iter()
        .any(|volume| volume.mapping.is_some() || !volume.is_luks())
    {
        // Only a volume that is open can reach swap.
        below::swaps()?.iter().for_each(|swap| survey.judge(swap));
    }

    survey.volumes.iter_mut().for_each(key_copies::find);
    let mut copies = survey.volumes.iter().flat_map(|volume| &volume.key_copies);
    if !paths.is_empty() && copies.any(|copy| !copy.storage.volumes.is_empty()) {
        survey.others = all(None)?.volumes;
        survey.others.retain(|other| {
            survey
                .volumes
                .iter()
                .all(|volume| volume.name != other.name)
        });
        survey.others.iter_mut().for_each(key_copies::find);
    }
    Ok(survey)
}

fn mappings(root: Option<&Path>) -> Result<Survey> {
    let mut boot = Boot::read(root);
    let mut volumes = Vec::new();
    for one in &dm::list()? {
        volumes.extend(mapping::read(one, &mut boot)?);
    }
    for entry in std::mem::take(&mut boot.unclaimed) {
        volumes.push(with_header(entry, &boot));
    }
    Ok(Survey {
        volumes,
        crypttab_error: boot.crypttab_error,
        ..Survey::default()
    })
}

/// What encrypts a folder, or the volumes on a device, or else the closed LUKS volume that `path` is.
/// `root` is the mounted system that they belong to, if the user has named one.
pub fn at(path: &Path, root: Option<&Path>) -> Result<Survey> {
    if path.is_dir() {
        return at_folder(path, root);
    }
    if geom::is_device(path) {
        return freebsd::at_provider(path);
    }

    // A closed volume is what was asked about, even where it lies on an open one.
    let dev = device_at(path);
    let mut boot = Boot::read(root);
    let is_in_use = dev.is_some_and(|dev| !dev.holders().is_empty());
    let found = match dev {
        Some(dev) if is_suspended(dev) => Ok(None),
        _ => closed(path),
    };
    if dev.is_some() && (is_in_use || !matches!(found, Ok(Some(_)))) {
        let survey = active_at(path, &mut boot)?;
        if !survey.volumes.is_empty() {
            return Ok(survey);
        }
    }

    let Some(mut volume) = found.map_err(|error| unreadable(path, &error))? else {
        return not_luks(path, dev);
    };
    // A mirror's member shows the array's header, and must not be changed by itself.
    if is_in_use {
        volume.header.place = Some(HeaderPlace::Copy);
    }
    let is_it = boot::matcher(volume.uuid.as_deref(), dev);
    volume.crypttab = boot.claim("", &is_it).and_then(|entry| entry.crypttab);
    volume.system = Some(boot.system_for(&volume, &is_it));
    Ok(Survey::of(vec![volume]))
}

/// Only a filesystem in plain view proves that a device is not encrypted: a closed plain or
/// VeraCrypt volume has no signature.
fn not_luks(path: &Path, dev: Option<Dev>) -> Result<Survey> {
    match dev.filter(|dev| !is_suspended(*dev)).map(superblock::probe) {
        Some(superblock::Signature::Filesystem { .. }) => Ok(unencrypted(path)),
        _ => Err(
            Error::usage("it is neither LUKS nor an open dm-crypt volume")
                .within(path.display())
                .help("open it first, or give the output of cryptsetup bitlkDump or tcryptDump"),
        ),
    }
}

fn unencrypted(path: &Path) -> Survey {
    let mut survey = Survey::default();
    survey.add_unencrypted([path.display().to_string()], Unencrypted::Path);
    survey
}

fn at_folder(folder: &Path, root: Option<&Path>) -> Result<Survey> {
    let mut survey = if is_freebsd() {
        freebsd::under_folder(folder)?
    } else {
        active_at(folder, &mut Boot::read(root))?
    };

    if let Some(mut by_filesystem) = files::of_folder(folder) {
        // What the filesystem encrypts may lie on any disk.
        survey.unencrypted.clear();
        by_filesystem.merge(survey);
        return Ok(by_filesystem);
    }
    Ok(if survey.volumes.is_empty() {
        unencrypted(folder)
    } else {
        survey
    })
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let help = if error.kind() == io::ErrorKind::PermissionDenied {
        "run it as root"
    } else {
        "copy the device before any repair; a backup of the header can be audited instead"
    };
    Error::refused(format!("cannot read {}: {error}", path.display())).help(help)
}

fn active_at(path: &Path, boot: &mut Boot) -> Result<Survey> {
    path.metadata()
        .or_usage(format!("cannot read {}", path.display()))?;
    let device = device_at(path);
    let mut devices = device.map(below::mappings_on).unwrap_or_default();
    if devices.is_empty() {
        devices = device.map_or_else(|| below::all_devices_of_folder(path), |dev| vec![dev]);
    }

    // Listing mappings needs root, which a path that has none under it should not.
    let encrypting = Below::devices(devices).mappings;
    let listed = if encrypting.is_empty() {
        Vec::new()
    } else {
        dm::list()?
    };
    let mut survey = Survey::default();
    for dev in encrypting {
        if let Some(found) = listed.iter().find(|one| one.dev == dev) {
            survey.volumes.extend(mapping::read(found, boot)?);
        }
    }
    survey.crypttab_error = boot.crypttab_error.take();
    Ok(survey)
}

fn geli_providers(is_wanted: &dyn Fn(&str) -> bool) -> Result<Survey> {
    // `geli list` fails until the module is loaded, and without it no provider can be attached.
    let is_loaded = tool::run(&command!["kldstat", "-q", "-m", "g_eli"]).is_ok();
    let listing = if is_loaded {
        tool::run(&command!["geli", "list"])?
    } else {
        String::new()
    };

    // The iterations are in the metadata. Where that cannot be read, the audit says that it did not see them.
    let mut text = listing.clone();
    for volume in geli::parse(&listing) {
        if let Some(provider) = &volume.backing.path
            && is_wanted(&volume.name)
            && !volume.one_time_key
        {
            text += "\n";
            text += &tool::run(&command!["geli", "dump", provider]).unwrap_or_default();
        }
    }

    let mut volumes = geli::parse(&text);
    volumes.retain(|volume| is_wanted(&volume.name));
    Ok(Survey::of(volumes))
}

/// An entry that is not open, with its LUKS header if that is at hand.
fn with_header(entry: Volume, boot: &Boot) -> Volume {
    let device = entry
        .crypttab
        .as_ref()
        .map(|line| devices::resolve(&line.line.device));
    let header = entry.crypttab.as_ref().and_then(|line| line.header.clone());
    // A plain entry ignores any header that its device happens to have.
    let path = header
        .or(device.clone())
        .filter(|path| entry.format.is_none() && (path.is_file() || Dev::of_node(path).is_some()));

    let mut volume = match path.map(|path| closed(&path)) {
        Some(Ok(Some(mut volume))) => {
            volume.name = entry.name.clone();
            join::absorb(&mut volume, entry);
            volume
        }
        _ => entry,
    };
    let is_it = boot::matcher(
        volume.uuid.as_deref(),
        device.as_deref().and_then(device_at),
    );
    volume.system = Some(boot.system_for(&volume, &is_it));
    volume
}

/// The LUKS volume on a device or in a file, by its header alone.
fn closed(path: &Path) -> io::Result<Option<Volume>> {
    let Some(mut volume) = header::read(path)? else {
        return Ok(None);
    };
    let length = std::fs::File::open(path)?.seek(SeekFrom::End(0))?;
    let offset = volume.offset().unwrap_or_default().0;

    volume.name = path.display().to_string();
    volume.header.path = std::path::absolute(path)
        .ok()
        .map(|path| path.display().to_string());
    if volume.header_place() == HeaderPlace::Detached {
        return Ok(Some(volume));
    }
    if length <= offset {
        volume.header.place = Some(HeaderPlace::Copy);
        return Ok(Some(volume));
    }

    volume.size = volume.size.or(Some(Bytes(length - offset)));
    volume.backing = Dev::of_node(path).map(backing).unwrap_or_default();
    volume.backing.path = Some(volume.name.clone());
    Ok(Some(volume))
}

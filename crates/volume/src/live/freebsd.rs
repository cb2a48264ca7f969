//! What encrypts a folder, a provider or swap on FreeBSD.

use super::{files, geli_providers};
use crate::{Filesystem, Storage, Survey, Unencrypted, fields};
use std::path::Path;
use system::error::Context;
use system::error::{Error, Result};
use system::host::freebsd::{self, Layers, MountedFilesystem, Tracer, geom};

fn traced(path: &Path, layers: Result<Layers>) -> Result<Layers> {
    layers.or_refused(format!(
        "cannot tell whether {} is encrypted",
        path.display()
    ))
}

pub fn storage(layers: Layers) -> Storage {
    let encrypting = layers.geli.iter().chain(&layers.datasets);
    Storage {
        volumes: encrypting.map(|name| fields::name(name)).collect(),
        plain: layers
            .plain
            .iter()
            .map(|name| format!("/dev/{name}"))
            .collect(),
    }
}

fn survey(layers: Layers) -> Result<Survey> {
    let datasets = layers.datasets.clone();
    let storage = storage(layers);
    let mut survey = geli_providers(&|name| storage.volumes.iter().any(|own| own == name))?;
    for dataset in &datasets {
        survey.merge(files::datasets(Some(dataset)));
    }
    if !survey.volumes.is_empty() {
        survey.add_unencrypted(storage.plain, Unencrypted::Member);
    }
    Ok(survey)
}

/// The volumes under the filesystem that holds `folder`.
pub fn under_folder(folder: &Path) -> Result<Survey> {
    let layers = MountedFilesystem::holding(folder)
        .and_then(|filesystem| Tracer::default().under(&filesystem));
    survey(traced(folder, layers)?)
}

/// The GELI providers on a device or its partitions, or else the volumes under it.
pub fn at_provider(path: &Path) -> Result<Survey> {
    let name = geom::provider_name(&path.canonicalize().unwrap_or(path.into()));
    let mut found = geli_providers(&|_| true)?;
    found.volumes.retain(|volume| {
        let below = volume.backing.path.as_deref().map(geom::with_all_below);
        below.is_some_and(|below| below.contains(&name))
    });
    if found.volumes.is_empty() {
        let layers = Tracer::default().provider(&name);
        found = survey(traced(path, layers)?)?;
    }
    if found.volumes.is_empty() {
        let cause = format!("there is no attached GELI provider on or under {name}");
        return Err(Error::usage(cause).help("attach it first"));
    }
    Ok(found)
}

/// Every filesystem that lies on disks.
pub fn filesystems() -> Result<Vec<Filesystem>> {
    let mut tracer = Tracer::default();
    let mut all = Vec::new();
    for mount in freebsd::mounts()? {
        if !mount.filesystem.is_on_disks() {
            continue;
        }
        let layers = tracer.filesystem(&mount.filesystem);
        all.push(Filesystem {
            storage: storage(traced(&mount.point, layers)?),
            points: vec![mount.point],
            kind: mount.filesystem.kind,
            is_writable: mount.is_writable,
        });
    }
    Ok(all)
}

pub fn swaps() -> Result<Vec<Filesystem>> {
    let mut all = Vec::new();
    for path in freebsd::swaps()? {
        let layers = traced(&path, Tracer::default().path(&path))?;
        all.push(Filesystem::swap(storage(layers), path));
    }
    Ok(all)
}

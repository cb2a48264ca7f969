//! Follows data down to its encryption or its disks: through pools, GEOM's consumers, zvols and memory disks' files.
//! A provider's name says nothing of that: `ufs/home` may lie on GELI.

use super::MountedFilesystem;
use super::geom::{Provider, provider_name};
use crate::error::Result;
use crate::host::tool;
use crate::host::zfs::Dataset;
use indexmap::IndexSet;
use std::collections::HashMap;
use std::path::Path;

/// Where the ways down from a filesystem or provider end.
#[derive(Clone, Debug, Default)]
pub struct Layers {
    pub geli: IndexSet<String>,
    /// The datasets that ZFS encrypts.
    pub datasets: IndexSet<String>,
    /// The uppermost providers with no encryption under them.
    pub plain: IndexSet<String>,
}

impl Layers {
    pub fn has_encryption(&self) -> bool {
        !self.geli.is_empty() || !self.datasets.is_empty()
    }

    fn add(&mut self, other: Self) {
        self.geli.extend(other.geli);
        self.datasets.extend(other.datasets);
        self.plain.extend(other.plain);
    }
}

/// Fails where a layer cannot be looked up, since that proves no plaintext. It is of no use after a failure.
#[derive(Default)]
pub struct Tracer {
    /// A pool may have hundreds of datasets, and each of its disks takes a few commands.
    pools: HashMap<String, Layers>,
    providers: HashMap<String, Layers>,
}

impl Tracer {
    /// A provider, or the filesystem that holds a file or folder.
    pub fn path(&mut self, path: &Path) -> Result<Layers> {
        let is_node = path.starts_with("/dev") || path.starts_with(tool::dev(""));
        if is_node && !path.is_dir() {
            return self.provider(&provider_name(path));
        }
        self.filesystem(&MountedFilesystem::holding(path)?)
    }

    pub fn filesystem(&mut self, filesystem: &MountedFilesystem) -> Result<Layers> {
        if filesystem.kind == "zfs" {
            return self.dataset(&filesystem.source);
        }
        self.under(filesystem)
    }

    /// Leaves out the filesystem's own encryption.
    pub fn under(&mut self, filesystem: &MountedFilesystem) -> Result<Layers> {
        if filesystem.kind == "zfs" {
            return self.pool(Dataset::named(&filesystem.source).pool());
        }
        match filesystem.source.strip_prefix("/dev/") {
            Some(name) => self.provider(name),
            None => Ok(Layers::default()),
        }
    }

    fn dataset(&mut self, name: &str) -> Result<Layers> {
        let dataset = Dataset::named(name);
        if !dataset.is_encrypted() {
            return self.pool(dataset.pool());
        }
        Ok(Layers {
            datasets: [name.into()].into(),
            ..Layers::default()
        })
    }

    pub fn pool(&mut self, name: &str) -> Result<Layers> {
        if let Some(known) = self.pools.get(name) {
            return Ok(known.clone());
        }
        let members = Dataset::named(name).members()?;
        // The path of a member's file may since have come to lie on this very pool.
        self.pools.insert(name.into(), Layers::default());

        let mut layers = Layers::default();
        for (path, _) in members.iter().filter(|(_, is_present)| *is_present) {
            layers.add(self.path(path)?);
        }
        self.pools.insert(name.into(), layers.clone());
        Ok(layers)
    }

    pub fn provider(&mut self, name: &str) -> Result<Layers> {
        if let Some(known) = self.providers.get(name) {
            return Ok(known.clone());
        }
        self.providers.insert(name.into(), Layers::default());
        let layers = self.look_up(name)?;
        self.providers.insert(name.into(), layers.clone());
        Ok(layers)
    }

    fn look_up(&mut self, name: &str) -> Result<Layers> {
        let provider = match (Provider::named(name), name.strip_prefix("zvol/")) {
            (Ok(provider), _) if !provider.class.ends_with("ZVOL") => provider,
            // With volmode=dev, GEOM does not know a zvol.
            (_, Some(dataset)) => return self.dataset(dataset),
            (other, None) => other?,
        };
        let mut layers = Layers::default();
        match (provider.class.as_str(), provider.text("file")) {
            ("ELI", _) => _ = layers.geli.insert(name.into()),
            ("MD", Some(file)) => layers = self.path(Path::new(file))?,
            ("MD", None) if provider.text("type") == Some("malloc") => return Ok(layers),
            _ => {
                for below in &provider.consumers {
                    layers.add(self.provider(below)?);
                }
            }
        }
        if !layers.has_encryption() {
            layers.plain = [name.into()].into();
        }
        Ok(layers)
    }
}

//! A device that the user has named.

use crate::load::set_direct;
use crate::stack::build::geom;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use system::error::{Context, Error, Result};
use system::host::block::Dev;
use system::host::freebsd::geom::provider_name;
use system::host::tool::is_freebsd;
use system::units::Bytes;

pub const NOT_THIS_ONE: &str =
    "nothing was changed; use --read-only to measure reading from it, or choose a spare device";

/// A device that has been looked at, but not yet opened.
pub struct Device {
    pub path: PathBuf,
    pub dev: Option<Dev>,
    pub size: Bytes,
    pub sector: u32,
    /// What tells this device from others across reboots. It is only ever stored hashed.
    pub identity: String,
}

impl Device {
    pub fn at(path: &Path) -> Result<Self> {
        let place = path.display();
        let real = path
            .canonicalize()
            .or_usage(format!("cannot find {place}"))?;
        if is_freebsd() {
            let (size, sector, identity) = geom::look_up(&real)?;
            return Ok(Self {
                path: real,
                dev: None,
                size,
                sector,
                identity,
            });
        }

        let dev = Dev::of_node(&real).ok_or_else(|| {
            Error::refused(format!("{place} is not a block device"))
                .help("to measure in a folder, use --dir")
        })?;
        let size = dev.size().ok_or_else(|| {
            Error::refused(format!("{place} cannot be probed: it is not in /sys"))
        })?;

        let names = [
            "wwid",
            "device/wwid",
            "device/serial",
            "serial",
            "md/uuid",
            "dm/uuid",
            "loop/backing_file",
        ];
        let serial = names
            .iter()
            .find_map(|name| dev.whole().attribute(name))
            .unwrap_or_else(|| dev.name());
        let identity = format!("{serial} {:?} {}", dev.attribute("start"), size.0);
        Ok(Self {
            path: path.into(),
            dev: Some(dev),
            size,
            sector: dev.logical_sector(),
            identity,
        })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match (self.dev, other.dev) {
            (Some(one), Some(other)) => {
                one == other || one.whole() == other || other.whole() == one
            }
            _ => geom::overlap(&provider_name(&self.path), &provider_name(&other.path)),
        }
    }

    pub fn refusal(&self, why: impl std::fmt::Display) -> Error {
        Error::refused(format!("{} {why}", self.path.display())).help(NOT_THIS_ONE)
    }

    /// A path can come to name another device between two steps.
    pub(crate) fn check_same(&self, file: &File) -> Result<()> {
        let opened = rustix::fs::fstat(file).or_refused("cannot probe the device")?;
        if self
            .dev
            .is_some_and(|dev| dev != Dev::from_raw(opened.st_rdev as _))
        {
            return Err(self.refusal("changed while it was being checked"));
        }
        Ok(())
    }

    /// Opens the device for direct writes, exclusively where the system has that.
    pub(crate) fn open_to_write(&self) -> Result<File> {
        let flags = if self.dev.is_some() { libc::O_EXCL } else { 0 };
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(flags)
            .open(&self.path)
            .or_refused("cannot open it")?;

        self.check_same(&file)?;
        set_direct(&file, true);
        Ok(file)
    }
}

//! A device or file that layers can be put on.

use super::teardown::Teardown;
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};
use std::fs::File;
use std::path::PathBuf;
use std::rc::Rc;
use system::error::{Context, Result};
use system::host::block::Dev;
use system::host::tool;
use system::tag;
use system::units::Bytes;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub path: PathBuf,
    /// What device-mapper or GEOM calls it, where we made it.
    pub name: String,
    /// `None` for a file, and on FreeBSD, where devices go by name.
    pub dev: Option<Dev>,
    pub size: Bytes,
    /// The only way to a file that has no name, or to a device that is held by this handle.
    pub handle: Option<Rc<File>>,
}

impl Node {
    pub fn at(path: impl Into<PathBuf>, size: Bytes) -> Self {
        Self {
            path: path.into(),
            size,
            ..Self::default()
        }
    }

    pub(crate) fn of_file(file: File, size: Bytes) -> Self {
        Self {
            handle: Some(Rc::new(file)),
            size,
            ..Self::default()
        }
    }

    /// The node of a Linux device. A container's /dev may not grow one, and then we make our own.
    pub fn of(dev: Dev, teardown: &mut Teardown) -> Result<Self> {
        let mut path = dev.node();

        if Dev::of_node(&path) != Some(dev) {
            path = tool::dev(&tag::name("node"));
            mknodat(
                CWD,
                &path,
                FileType::BlockDevice,
                Mode::RUSR | Mode::WUSR,
                makedev(dev.major, dev.minor),
            )
            .or_failed("cannot make a device node")?;

            let made = path.clone();
            teardown
                .push(move || std::fs::remove_file(&made).or_failed("cannot remove a device node"));
        }
        Ok(Self {
            dev: Some(dev),
            ..Self::at(path, dev.size().unwrap_or_default())
        })
    }

    /// Opens it for direct I/O, or shares the handle that it has.
    pub fn open(&self, write: bool) -> Result<File> {
        if let Some(handle) = &self.handle {
            return handle
                .try_clone()
                .or_failed("cannot open the space to measure on");
        }

        let file = File::options()
            .read(true)
            .write(write)
            .open(&self.path)
            .or_failed("cannot open a layer")?;
        crate::load::set_direct(&file, true);
        Ok(file)
    }

    /// Its path, as a word of a command.
    pub fn word(&self) -> String {
        self.path.display().to_string()
    }

    /// How a device-mapper table names the device.
    pub fn reference(&self) -> String {
        self.dev.map_or_else(|| self.word(), |dev| dev.to_string())
    }
}

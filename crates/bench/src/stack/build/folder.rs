//! The folder in which a stack's files are measured, held open.

use super::filesystem::{self, Mounted};
use super::fill;
use crate::load::set_direct;
use crate::stack::kernel::node::Node;
use rustix::fs::{Mode, OFlags, openat};
use std::cell::RefCell;
use std::fs::File;
use system::error::{Context, Error, Result};
use system::host::tool;
use system::units::Bytes;

/// The part of a scheme that lives in a mounted filesystem.
pub trait Unlocked {
    /// Proves that `folder` is encrypted as its label says. `devices` are those that the filesystem lies on.
    fn prove(&self, folder: &Folder, devices: &[Node]) -> Result<()>;

    /// Gives a filesystem that has just been mounted its key again.
    fn unlock(&self) -> Result<()>;

    /// Lets go of the filesystem, once no file in it is open.
    fn release(&self) -> Result<()> {
        Ok(())
    }

    /// Empties a cache that lies under the files that are measured.
    fn drop_caches(&self) {}

    /// Writes that cache to the disk.
    fn flush(&self) -> std::io::Result<()> {
        Ok(())
    }
}

pub type Unlocker = Box<dyn Unlocked>;

pub struct Folder {
    mounted: Mounted,
    unlock: Option<Unlocker>,
    handle: RefCell<Option<File>>,
}

/// After SIGKILL, a mount that has gone with the process has nothing to write back later.
fn open_and_detach(mounted: &Mounted) -> Result<File> {
    let handle =
        File::open(&mounted.folder.path).or_failed("cannot open the folder to measure in")?;
    mounted
        .point
        .iter()
        .try_for_each(|point| filesystem::unmount(point))?;
    Ok(handle)
}

impl Folder {
    pub fn hold(mounted: Mounted, unlock: Option<Unlocker>) -> Result<Self> {
        let handle = RefCell::new(Some(open_and_detach(&mounted)?));
        Ok(Self {
            mounted,
            unlock,
            handle,
        })
    }

    pub fn prove(&self, devices: &[Node]) -> Result<()> {
        self.unlock
            .iter()
            .try_for_each(|scheme| scheme.prove(self, devices))
    }

    /// How much may be written to one file in it.
    pub fn room(&self) -> Bytes {
        self.mounted.file_size()
    }

    pub fn room_for_files(&self) -> Bytes {
        self.mounted.room()
    }

    /// Empties the scheme's caches and a pool's dirty buffers, which would otherwise answer reads and hold up writes.
    pub fn settle(&self) -> Result<()> {
        self.unlock.iter().for_each(|scheme| scheme.drop_caches());
        match self.mounted.point {
            Some(_) => Ok(()),
            None => tool::run(&tool::command!["zpool", "sync", self.mounted.folder.name]).map(drop),
        }
    }

    pub fn flush_below(&self) -> std::io::Result<()> {
        self.unlock.iter().try_for_each(|scheme| scheme.flush())
    }

    pub fn handle(&self) -> Result<File> {
        let handle = self.handle.borrow();
        let handle = handle
            .as_ref()
            .ok_or_else(|| Error::failed("the filesystem is not mounted"))?;
        handle
            .try_clone()
            .or_failed("cannot open the folder to measure in")
    }

    /// An empty file, in place of any of that name.
    pub fn create(&self, name: &str) -> Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC;
        let file = openat(self.handle()?, name, flags, Mode::RUSR | Mode::WUSR);
        file.map(File::from)
            .or_failed("cannot make the file to measure")
    }

    /// The one large file that most workloads use. `direct` asks for direct I/O on it.
    pub fn data_file(&self, direct: bool) -> Result<Node> {
        let file = self.create("data")?;
        if direct && self.mounted.point.is_some() {
            set_direct(&file, true);
        }
        fill::all_noise(&file, self.room())?;
        Ok(Node::of_file(file, self.room()))
    }

    /// Mounts it anew, which empties its own caches and nobody else's. No file in it may be open.
    pub fn cool(&self) -> Result<()> {
        self.handle.take();
        self.unlock.iter().try_for_each(|scheme| scheme.release())?;
        for words in &self.mounted.again {
            tool::run(words)?;
        }
        self.unlock.iter().try_for_each(|scheme| scheme.unlock())?;
        self.handle.replace(Some(open_and_detach(&self.mounted)?));
        Ok(())
    }
}

impl Drop for Folder {
    /// The device under it is free only once the scheme has let go. If it does not, removing the layers says so.
    fn drop(&mut self) {
        self.handle.take();
        if let Some(scheme) = &self.unlock {
            scheme.release().ok();
        }
    }
}

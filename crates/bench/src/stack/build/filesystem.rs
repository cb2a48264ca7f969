//! A filesystem on top of the stack.

use super::step::{Interpreter, Product};
use crate::stack::kernel::node::Node;
use crate::stack::kernel::teardown::Teardown;
use results::case::{Filesystem, PoolLayout};
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use system::error::{Context, Result};
use system::host::tool::command;
use system::tag;
use system::units::{Bytes, MIB};

/// The folder within a mount point on which a pool is mounted.
pub const POOL: &str = "pool";

/// A filesystem or pool as it was mounted.
#[derive(Clone)]
pub struct Mounted {
    /// Where files go, with the size of what it lies on.
    pub folder: Node,
    /// The folder to detach once files are open in it. A pool has none.
    pub point: Option<PathBuf>,
    /// The commands that bring it back, with nothing cached, once the last file in it is closed.
    pub again: Vec<Vec<String>>,
}

impl Mounted {
    /// What is measured takes a quarter of a filesystem: copy-on-write needs the rest.
    pub fn room(&self) -> Bytes {
        Bytes(self.folder.size.0 / 4).round_down(MIB)
    }

    /// The size of the one large file.
    pub fn file_size(&self) -> Bytes {
        let on_pool = PoolLayout::file_size(self.folder.size).filter(|_| self.point.is_none());
        on_pool.unwrap_or(self.room())
    }
}

/// What a filesystem has to be made for.
#[derive(Clone, Copy)]
pub struct Features {
    pub encrypt: bool,
    pub many_files: bool,
}

/// No discards, which would undo the filling, and no initialising in the background.
pub fn build(
    kind: Filesystem,
    features: Features,
    device: &Node,
    steps: &mut dyn Interpreter,
) -> Result<Mounted> {
    let folder = steps.mount_point()?;
    let inodes = if features.many_files {
        "-i 8192"
    } else {
        "-N 256"
    };
    let (options, label) = match kind {
        Filesystem::Ext4 => (
            format!("-q -F -b 4096 {inodes} -E nodiscard,lazy_itable_init=0,lazy_journal_init=1"),
            "-L",
        ),
        Filesystem::F2fs => ("-q -f -t 0".into(), "-l"),
        Filesystem::Xfs | Filesystem::Btrfs => ("-q -f -K".into(), "-L"),
    };

    let mut make = command![format!("mkfs.{kind}")];
    make.extend(options.split(' ').map(String::from));
    if features.encrypt {
        make.extend(command!["-O", "encrypt"]);
    }
    make.extend(command![label, steps.mark(), device.path.display()]);
    let options = if kind == Filesystem::F2fs {
        "noatime,nodiscard"
    } else {
        "noatime"
    };
    let mut mount = command!["mount", "-t", kind, "-o", options];
    mount.extend(command![device.path.display(), folder.display()]);
    let product = Product::Mount(folder.clone());
    Ok(Mounted {
        folder: steps.make(&[make, mount.clone()], product, device.size)?,
        point: Some(folder),
        again: vec![mount],
    })
}

/// Why this kernel cannot mount it, if it cannot.
pub fn lacks(kind: Filesystem) -> Option<String> {
    let is_listed = || {
        let listed = system::host::read("/proc/filesystems").unwrap_or_default();
        listed.split_whitespace().any(|name| name == kind.word())
    };
    (!is_listed() && !crate::stack::kernel::modules::load_module(kind.word()))
        .then(|| format!("this kernel has no {kind}: install the package with its extra modules"))
}

/// An empty folder of our own to mount on.
pub fn mount_point(teardown: &mut Teardown) -> Result<PathBuf> {
    let folder = std::env::temp_dir().join(tag::name("mount"));
    fs::DirBuilder::new()
        .mode(0o700)
        .create(&folder)
        .or_failed("cannot make a folder to mount on")?;

    let made = folder.clone();
    teardown.push(move || remove_mount_point(&made));
    Ok(folder)
}

/// Removes empty folders only, so nothing that is still mounted can be lost.
pub fn remove_mount_point(folder: &Path) -> Result<()> {
    let _ = fs::remove_dir(folder.join(POOL));
    match fs::remove_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        other => other.or_failed(format!("cannot remove {}", folder.display())),
    }
}

/// Detaches what is mounted on a folder of ours, if anything is.
pub fn unmount(folder: &Path) -> Result<()> {
    #[cfg(target_os = "linux")]
    match rustix::mount::unmount(folder, rustix::mount::UnmountFlags::DETACH) {
        Err(rustix::io::Errno::INVAL) => Ok(()),
        other => other.or_failed(format!("cannot unmount {}", folder.display())),
    }

    #[cfg(not(target_os = "linux"))]
    system::host::tool::run(&command!["umount", folder.display()]).map(drop)
}

//! gocryptfs: a FUSE mount over a folder of ciphertext, with a throwaway master key.

mod proof;

use super::built::Built;
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use super::volumes::open_within;
use crate::load::drop_cache;
use crate::stack::{self, Folder, Interpreter, Mounted, Node, Runner, Unlocked, Unlocker};
use results::case::Case;
use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use system::error::{Error, Result};
use system::host;
use system::host::tool::command;

const STORED: &str = "stored";
const SECRET: &str = "secret";

#[derive(Default)]
pub struct Gocryptfs;

struct Mount {
    root: PathBuf,
    key: Key,
    /// gocryptfs finds its files by their path, which has to outlive the filesystem's mount point.
    held: RefCell<Node>,
    servers: RefCell<Vec<PathBuf>>,
}

impl Mount {
    fn stored(&self) -> PathBuf {
        self.held.borrow().path.join(STORED)
    }

    /// The encrypted files at its top.
    fn files(&self) -> Vec<PathBuf> {
        let mut all = host::entries(self.stored());
        all.retain(|path| !host::file_name(path).starts_with("gocryptfs.") && path.is_file());
        all
    }

    /// gocryptfs ends by itself once its mount is gone, as it is when this process is.
    fn mount(&self, steps: &mut dyn Interpreter) -> Result<()> {
        self.held.replace(steps.hold_folder(&self.root)?);
        let mut words = command!["gocryptfs", "-q", "-masterkey=stdin"];
        words.extend(command![
            self.stored().display(),
            self.root.join(SECRET).display()
        ]);
        steps.feed(&words, &self.key.bytes, true)?;
        self.servers.replace(servers(&self.stored()));
        Ok(())
    }
}

/// The folders in /proc of the processes that have `folder` on their command line.
fn servers(folder: &Path) -> Vec<PathBuf> {
    let folder = folder.to_string_lossy();
    let mut all = host::entries("/proc");
    all.retain(|process| {
        host::read(process.join("cmdline")).is_some_and(|words| words.contains(&*folder))
    });
    all
}

/// A process has closed its files once it is gone, or is a zombie without other threads.
fn has_ended(process: &Path) -> bool {
    host::read(process.join("status")).is_none_or(|status| {
        status.contains("State:\tZ") && host::entries(process.join("task")).len() <= 1
    })
}

impl Unlocked for Mount {
    fn prove(&self, folder: &Folder, _devices: &[Node]) -> Result<()> {
        proof::of_folder(&self.key, folder, || self.files())
    }

    fn unlock(&self) -> Result<()> {
        self.mount(&mut Runner::default())
    }

    /// While gocryptfs runs, the filesystem stays mounted, and keeps its cache.
    fn release(&self) -> Result<()> {
        stack::patiently(|| {
            if !self.servers.borrow().iter().all(|one| has_ended(one)) {
                return Err(Error::failed("gocryptfs is still running"));
            }
            Ok(())
        })?;
        self.held.take();
        Ok(())
    }

    /// FUSE does not pass `syncfs` on.
    fn flush(&self) -> std::io::Result<()> {
        crate::load::tree::sync_filesystem(&File::open(self.stored())?)
    }

    /// It drops O_DIRECT, so the ciphertext is cached.
    fn drop_caches(&self) {
        self.files()
            .iter()
            .filter_map(|path| File::open(path).ok())
            .for_each(|file| drop_cache(&file));
    }
}

impl Scheme for Gocryptfs {
    fn unavailable(&self, context: &Environment) -> Option<String> {
        if let Some(why) = stack::lacks_members(context.dry) {
            return Some(why);
        }
        let has_fuse = context.dry || stack::load_module("fuse") || Path::new("/dev/fuse").exists();
        (!has_fuse).then(|| "this kernel has no FUSE".into())
    }

    fn within(
        &self,
        key: Option<&Key>,
        mounted: &mut Mounted,
        steps: &mut dyn Interpreter,
    ) -> Result<Option<Unlocker>> {
        let root = mounted.folder.path.clone();
        mounted.folder.path.push(SECRET);
        steps.make_folder(&mounted.folder.path)?;
        let Some(key) = key else {
            return Ok(None);
        };

        let stored = root.join(STORED);
        steps.make_folder(&stored)?;
        // The password that this sets is never used, so it can be cheap.
        let mut words = command!["gocryptfs", "-init", "-q", "-scryptn", "10"];
        words.push(stored.display().to_string());
        steps.feed(&words, &key.bytes, true)?;
        let mount = Mount {
            root,
            key: key.clone(),
            held: RefCell::default(),
            servers: RefCell::default(),
        };
        mount.mount(steps)?;
        Ok(Some(Box::new(mount)))
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        open_within(self, context, case)
    }
}

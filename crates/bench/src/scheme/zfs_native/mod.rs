//! ZFS's own encryption: a dataset with a throwaway key.

mod proof;

use super::built::Built;
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use super::volumes::open_within;
use crate::stack::{self, Backend, Folder, Interpreter, Mounted, Node, Unlocked, Unlocker};
use cipher::Keyed;
use results::case::Case;
use results::engine::zfs_native::property;
use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use system::error::{Context as _, Error, Result};
use system::host::tool::{self, command, is_freebsd, is_root};
use zeroize::Zeroizing;

const SECRET: &str = "secret";

/// The ciphers, each with its number of disks, for which the disks have been searched. That reads them whole.
type Searched = Rc<RefCell<HashSet<(Keyed, usize)>>>;

#[derive(Default)]
pub struct ZfsNative(Searched);

struct Dataset {
    name: String,
    keyed: Keyed,
    /// ZFS makes the dataset's key itself. This one only wraps it, and has one length for every cipher.
    wrapping_key: Zeroizing<Vec<u8>>,
    mounted: Mounted,
    searched: Searched,
}

impl Unlocked for Dataset {
    fn prove(&self, folder: &Folder, devices: &[Node]) -> Result<()> {
        let mut words = command!["zfs", "get", "-H", "-o", "value", "encryption"];
        words.push(self.name.clone());
        let printed = tool::run(&words)?;
        let live = printed.trim();
        let asked = property(&self.keyed);
        if live != asked {
            return Err(Error::failed(format!(
                "the dataset has {live}, not {asked}"
            )));
        }
        let proved = (self.keyed.clone(), devices.len());
        if !self.searched.borrow().contains(&proved) {
            proof::hides_plaintext(&self.mounted, folder, devices)?;
            self.searched.borrow_mut().insert(proved);
        }
        Ok(())
    }

    fn unlock(&self) -> Result<()> {
        let words = command!["zfs", "mount", "-l", self.name];
        tool::run_with_input(&words, &self.wrapping_key).map(drop)
    }
}

impl Scheme for ZfsNative {
    fn unavailable(&self, context: &Environment) -> Option<String> {
        if is_freebsd() {
            return (!is_root()).then(|| "it needs root".into());
        }
        stack::lacks_members(context.dry)
    }

    fn backend(&self) -> Backend {
        if is_freebsd() {
            Backend::Geom
        } else {
            Backend::DeviceMapper
        }
    }

    fn within(
        &self,
        key: Option<&Key>,
        mounted: &mut Mounted,
        steps: &mut dyn Interpreter,
    ) -> Result<Option<Unlocker>> {
        // A pool's folder has the pool's name.
        let name = format!("{}/{SECRET}", mounted.folder.name);
        mounted.folder.path.push(SECRET);
        let Some(key) = key else {
            steps.feed(&command!["zfs", "create", name], &[], false)?;
            return Ok(None);
        };
        let mut wrapping_key = Zeroizing::new(vec![0; 32]);
        getrandom::fill(&mut wrapping_key).or_failed("cannot get a random key")?;
        let encryption = format!("encryption={}", property(&key.keyed));
        let mut words = command!["zfs", "create", "-o", encryption, "-o", "keyformat=raw"];
        words.extend(command!["-o", "keylocation=prompt", name]);
        steps.feed(&words, &wrapping_key, false)?;
        Ok(Some(Box::new(Dataset {
            name,
            keyed: key.keyed.clone(),
            wrapping_key,
            mounted: mounted.clone(),
            searched: self.0.clone(),
        })))
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        open_within(self, context, case)
    }
}

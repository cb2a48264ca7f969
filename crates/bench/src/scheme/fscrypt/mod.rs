//! fscrypt: a folder on ext4 or f2fs under a v2 policy, with a throwaway key.

mod proof;

use super::built::Built;
use super::context::Environment;
use super::interface::Scheme;
use super::kernel_ciphers::KernelCiphers;
use super::key::Key;
use super::volumes::open_within;
use crate::stack::fscrypt::{self, Modes};
use crate::stack::{self, Folder, Interpreter, Mounted, Node, Unlocked, Unlocker};
use cipher::{Keyed, Spec};
use results::case::Case;
use std::path::PathBuf;
use system::error::Result;

const SECRET: &str = "secret";

#[derive(Default)]
pub struct Fscrypt {
    ciphers: KernelCiphers,
}

fn modes(keyed: &Keyed) -> Modes {
    if keyed.spec.mode == "adiantum" {
        Modes::Adiantum
    } else {
        Modes::AesXts
    }
}

struct Policy {
    root: PathBuf,
    key: Key,
}

impl Unlocked for Policy {
    fn prove(&self, folder: &Folder, devices: &[Node]) -> Result<()> {
        proof::of_folder(&self.key, folder, &devices[0])
    }

    fn unlock(&self) -> Result<()> {
        fscrypt::add_key(&self.root, &self.key.bytes).map(drop)
    }
}

impl Scheme for Fscrypt {
    fn unavailable(&self, context: &Environment) -> Option<String> {
        stack::lacks_members(context.dry)
    }

    fn lacks(
        &mut self,
        context: &mut Environment,
        keyed: &Keyed,
        _driver: Option<&str>,
    ) -> Result<Option<String>> {
        if !context.dry {
            self.ciphers.warm(context, &keyed.spec);
        }
        let lacking = self.ciphers.seems_to_lack(&keyed.spec);
        Ok(lacking.map(|why| format!("{why}: install the package with its extra modules")))
    }

    fn reason_to_skip(&mut self, case: &Case, _sector: u32) -> Option<String> {
        if case.setup.sector_size().is_some_and(|size| size != 4096) {
            return Some("fscrypt encrypts whole filesystem blocks of 4096 bytes".into());
        }
        // A filesystem whose module is not loaded yet shows no features at all.
        let features = std::path::Path::new("/sys/fs")
            .join(case.setup.layout().filesystem()?.word())
            .join("features");
        (features.exists() && !features.join("encryption").exists()).then(|| {
            "this kernel has no fscrypt: install one built with CONFIG_FS_ENCRYPTION".into()
        })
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
        let Some(key) = key.cloned() else {
            return Ok(None);
        };
        steps.encrypt_folder(&mounted.folder.path, modes(&key.keyed), &key.bytes)?;
        Ok(Some(Box::new(Policy { root, key })))
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        let ciphers = case.setup.ciphers();
        let specs: Vec<Spec> = ciphers.into_iter().map(|keyed| keyed.spec).collect();
        let before = self.ciphers.before(&specs);
        let mut built = open_within(self, context, case)?;
        built.driver = self.ciphers.taken(&specs, before);
        Ok(built)
    }
}

//! dm-crypt: real mappings with throwaway keys.

mod in_use;
mod luks;
mod mapping;

use super::built::Built;
use super::context::Environment;
use super::interface::Scheme;
use super::kernel_ciphers::{self, KernelCiphers};
use super::key::Key;
use super::volumes::Encrypted;
use crate::stack::{self, Backend, DmTable, Interpreter, Node, dm, layers};
use cipher::{Keyed, Spec, crypto};
use results::case::{Case, Layer, Setup, Storage};
use system::error::Result;
use system::host;
use system::host::tool::is_root;

/// The minor version of the crypt target that brought sectors of more than 512 bytes.
const LARGE_SECTORS: u32 = 17;

#[derive(Default)]
pub struct DmCrypt {
    /// /proc/crypto, which is slow to read, as it was after the last cipher was asked for.
    loaded: std::cell::OnceCell<Vec<crypto::Implementation>>,
    ciphers: KernelCiphers,
    probe: mapping::CipherProbe,
    version: Option<u32>,
}

impl Scheme for DmCrypt {
    fn unavailable(&self, context: &Environment) -> Option<String> {
        if !is_root() {
            return Some("it needs root".into());
        }
        if !context.dry {
            return stack::load_dm_crypt().err().map(|error| error.cause);
        }

        let modules = || {
            host::read(format!("/lib/modules/{}/modules.dep", host::kernel())).unwrap_or_default()
        };
        (dm::crypt_version().is_none() && !modules().contains("dm-crypt.ko"))
            .then(|| "this kernel has no dm-crypt".into())
    }

    fn lacks(
        &mut self,
        context: &mut Environment,
        keyed: &Keyed,
        driver: Option<&str>,
    ) -> Result<Option<String>> {
        self.loaded.take();
        if context.dry {
            return Ok(self.ciphers.seems_to_lack(&keyed.spec));
        }
        self.ciphers.warm(context, &keyed.spec);
        self.ciphers.lacks(keyed, driver, &mut |keyed| {
            self.probe.refusal(context, keyed)
        })
    }

    fn reason_to_skip(&mut self, case: &Case, _sector: u32) -> Option<String> {
        self.version = self.version.or_else(dm::crypt_version);
        let version = self.version?;

        let flags = &case.setup.crypt()?.flags.0;
        if let Some(flag) = flags.iter().find(|flag| version < flag.since_target()) {
            return Some(format!("this kernel's dm-crypt has no {flag}"));
        }
        (version < LARGE_SECTORS && case.setup.sector_size() > Some(512)).then(|| {
            "this kernel's dm-crypt has only 512-byte sectors: use --sector-size 512".into()
        })
    }

    fn other_ciphers(&self) -> Vec<(String, u32)> {
        kernel_ciphers::others()
    }

    fn driver_names(&self, keyed: &Keyed) -> Vec<String> {
        crypto::drivers(self.loaded.get_or_init(crypto::loaded), &keyed.spec)
    }

    fn shares_storage(&self) -> bool {
        true
    }

    fn layer(
        &self,
        setup: &Setup,
        key: Option<&Key>,
        lower: &Node,
        read_only: bool,
        steps: &mut dyn Interpreter,
    ) -> Result<Node> {
        let size = layers::data_size(setup, lower);
        let Some(key) = key else {
            let table = DmTable::Linear(lower.reference(), setup.offset().unwrap_or_default());
            return steps.map("plain", size, table, read_only);
        };
        if setup.layout().has(Layer::Luks2) {
            return luks::build(setup, &key.keyed, lower, steps);
        }
        let table = DmTable::Crypt(mapping::table(setup, &key.keyed, lower), key.bytes.clone());
        steps.map("crypt", size, table, read_only)
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        let setup = &case.setup;
        let backend = Backend::DeviceMapper;
        // A table left loaded in the probe would count as a user of its driver.
        self.probe.close()?;

        if setup.exists_already() {
            return in_use::existing(context.backing(backend, setup.target())?, setup);
        }

        // Where nothing may be written, the cipher is proved on RAM.
        let read_only = context.backing(backend, setup.target())?.disk.read_only;
        if read_only && !setup.is_baseline() {
            let mut on_ram = case.clone();
            on_ram.setup.storage = Storage::Memory;
            self.open(context, &on_ram)?.close()?;
        }

        let spelled = |keyed: &Keyed| kernel_ciphers::pinned(&keyed.spec, setup.pinned_driver());
        let specs: Vec<Spec> = setup.ciphers().iter().map(spelled).collect();
        let backing = context.backing(backend, setup.target())?;
        let before = self.ciphers.before(&specs);
        if backing.in_use.is_some() {
            let mut built = in_use::beside(self, backing, setup)?;
            built.driver = self.ciphers.taken(&specs, before);
            return Ok(built);
        }

        let encrypted = Encrypted::new(self, backing, setup)?;
        let driver = self.ciphers.taken(&specs, before);

        for (mapped, key) in encrypted.keyed() {
            mapping::prove(setup, mapped, key, read_only)?;
        }
        encrypted.finish(self, backing, case, driver)
    }

    fn close(&mut self) -> Result<()> {
        self.probe.close()
    }
}

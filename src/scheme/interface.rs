//! What a scheme has to say for itself.

use super::built::Built;
use super::context::Environment;
use super::key::Key;
use super::recipe::{Instruction, Recipe};
use crate::case::{Case, Layout, Obstacle, Setup};
use crate::cipher::{Keyed, Pick, SHORT_LIST, catalog};
use crate::error::Result;
use crate::stack::{Backend, Folder, Interpreter, Mounted, Node, Unlocker};

pub trait Scheme {
    // Whether it works here.

    /// Why it does not work, on a system that has it.
    fn unavailable(&self, context: &Environment) -> Option<String>;

    /// Why it runs only some of its ciphers. `auto` then gives the rest to the next scheme.
    fn drawback(&self) -> Option<String> {
        None
    }

    // Which cases it takes on any machine.

    /// What is measured when no cipher is named.
    fn short_list(&self) -> &'static [(&'static str, u32)] {
        &SHORT_LIST
    }

    /// What `list` shows.
    fn lineup(&self) -> Vec<Pick> {
        catalog::in_best_modes()
            .iter()
            .filter_map(|spec| spec.parse().ok())
            .collect()
    }

    /// A cipher without the parts of its name that mean nothing to this scheme.
    fn spelled(&self, keyed: Keyed) -> Keyed {
        keyed
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Obstacle> {
        keyed.check().map_err(Obstacle::impossible)
    }

    fn check_layout(&self, _layout: &Layout, _with_offsets: bool) -> Result<()> {
        Ok(())
    }

    fn pins_drivers(&self) -> bool {
        true
    }

    // Which cases it takes on this machine.

    /// Why it cannot run a cipher, or that driver of it.
    fn lacks(
        &mut self,
        context: &mut Environment,
        keyed: &Keyed,
        driver: Option<&str>,
    ) -> Result<Option<String>>;

    /// Why it cannot run a case's settings on storage with sectors of this size.
    fn obstacle(&mut self, _case: &Case, _sector: u32) -> Option<String> {
        None
    }

    /// Ciphers that it has and the catalog lacks, each with its largest key.
    fn other_ciphers(&self) -> Vec<(String, u32)> {
        Vec::new()
    }

    /// Names that may be drivers of a cipher. `lacks` tells which are.
    fn driver_names(&self, _keyed: &Keyed) -> Vec<String> {
        Vec::new()
    }

    // Building and proving.

    fn backend(&self) -> Backend;

    /// Whether several of its setups can be open on the same blocks at once.
    fn shares_storage(&self) -> bool {
        false
    }

    /// The programs that it runs.
    fn programs(&self) -> &'static [&'static str] {
        &[]
    }

    /// The steps of its layer over `lower`. Without a key, the baseline's.
    fn layer(
        &self,
        _setup: &Setup,
        _key: Option<&Key>,
        lower: &Node,
        _read_only: bool,
        _steps: &mut dyn Interpreter,
    ) -> Result<Node> {
        Ok(lower.clone())
    }

    /// The steps of its layer within a filesystem, which move `mounted` to the folder that they make.
    fn within(
        &self,
        _key: Option<&Key>,
        _mounted: &mut Mounted,
        _steps: &mut dyn Interpreter,
    ) -> Result<Option<Unlocker>> {
        Ok(None)
    }

    /// Proves that layer. `devices` are those that the filesystem lies on.
    fn prove_within(
        &self,
        _key: &Key,
        _mounted: &Mounted,
        _folder: &Folder,
        _devices: &[Node],
    ) -> Result<()> {
        Ok(())
    }

    /// Builds a setup, and proves that it is what its label says. `unit` is one call of the cipher.
    fn open(&mut self, context: &mut Environment, setup: &Setup, unit: usize) -> Result<Built>;

    /// The kernel modules that it has loaded to speed its ciphers up.
    fn loaded_modules(&self) -> Vec<String> {
        Vec::new()
    }

    /// Removes whatever it has kept between setups.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    // Making the real thing.

    /// What a script hands to `cryptsetup luksFormat`, if that is how this scheme's volumes are made.
    fn luks_format(&self, _recipe: &Recipe) -> Option<super::recipe::LuksFormat> {
        None
    }

    fn instructions(&self, _recipe: &Recipe) -> Vec<Instruction> {
        Vec::new()
    }

    /// What a thief of the disk can still read, and whether changes to it are noticed.
    fn protection(&self) -> &'static str {
        ""
    }

    /// The commands of its layer in a stack, and what they make. `name` is free for that.
    fn layer_commands(
        &self,
        _recipe: &Recipe,
        _below: &str,
        _name: &str,
    ) -> Option<(Vec<String>, String)> {
        None
    }

    /// Its options for `zpool create`, each after a space, if it encrypts inside the pool.
    fn pool_options(&self, _recipe: &Recipe) -> Option<String> {
        None
    }
    /// What has to be done by hand beside those commands.
    fn condition(&self, _recipe: &Recipe) -> Option<&'static str> {
        None
    }

    /// The same in one command, for a reader whose system is not known.
    fn alternative(&self, _recipe: &Recipe) -> Option<Instruction> {
        None
    }
}

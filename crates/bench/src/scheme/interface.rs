//! How a scheme is measured. Its name and its recipes are in `results::engine`.

use super::built::Built;
use super::context::Environment;
use super::key::Key;
use crate::stack::{Backend, Interpreter, Mounted, Node, Unlocker};
use cipher::Keyed;
use results::case::{Case, Setup};
use system::error::Result;

pub trait Scheme {
    // Whether it works here.

    /// Why it does not work, on a system that has it.
    fn unavailable(&self, context: &Environment) -> Option<String>;

    /// Why it runs only some of its ciphers. `auto` then gives the rest to the next scheme.
    fn drawback(&self) -> Option<String> {
        None
    }

    // Which cases it takes on this machine.

    /// Why this machine cannot run one of its ciphers, or that driver of it.
    fn lacks(
        &mut self,
        _context: &mut Environment,
        _keyed: &Keyed,
        _driver: Option<&str>,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Why it cannot run a case's settings on storage with sectors of this size.
    fn reason_to_skip(&mut self, _case: &Case, _sector: u32) -> Option<String> {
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

    /// What its storage is made of.
    fn backend(&self) -> Backend {
        Backend::DeviceMapper
    }

    /// Whether several of its setups can be open on the same blocks at once.
    fn shares_storage(&self) -> bool {
        false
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

    /// Builds a case's setup, and proves that it is what its label says.
    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built>;

    /// Removes whatever it has kept between setups.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

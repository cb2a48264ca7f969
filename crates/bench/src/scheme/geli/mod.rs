//! GELI: real one-time providers on FreeBSD.

use super::built::{Built, Driver};
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use super::proof;
use super::volumes::{Encrypted, Mapped};
use crate::stack::{Backend, Interpreter, Node, Product};
use cipher::Keyed;
use cipher::geli::Algorithm;
use results::case::{Case, Setup};
use system::error::{Error, Result};
use system::host::freebsd::geom::provider_name;
use system::host::tool::{self, command, is_root};
use system::units::Bytes;

#[derive(Default)]
pub struct Geli;

impl Scheme for Geli {
    fn backend(&self) -> Backend {
        Backend::Geom
    }

    fn unavailable(&self, context: &Environment) -> Option<String> {
        let why = if !is_root() {
            "it needs root"
        } else if tool::find("geli").is_none() {
            "geli is not on PATH"
        } else if context.access.read_only {
            "a one-time GELI provider cannot be read-only"
        } else if context.dry {
            return None;
        } else {
            return load().err().map(|error| error.cause);
        };
        Some(why.into())
    }

    fn reason_to_skip(&mut self, case: &Case, sector: u32) -> Option<String> {
        (case.setup.sector_size()? < sector)
            .then(|| format!("GELI's sectors cannot be smaller than this disk's {sector} bytes"))
    }

    /// Without `-d`, which would detach the provider between a write and a read.
    fn layer(
        &self,
        setup: &Setup,
        key: Option<&Key>,
        lower: &Node,
        _: bool,
        steps: &mut dyn Interpreter,
    ) -> Result<Node> {
        let Some(key) = key else {
            return Ok(lower.clone());
        };
        let Algorithm { name, length } = Algorithm::of(&key.keyed).map_err(Error::failed)?;
        let provider = provider_name(&lower.path);
        let sector = setup.sector_size().unwrap_or(512);

        let mut words = command!["geli", "onetime", "-e", name, "-l", length];
        words.extend(command!["-s", sector, provider]);
        let name = format!("{provider}.eli");
        let remove = command!["geli", "detach", name];
        steps.make(&[words], Product::Provider { name, remove }, lower.size)
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        let setup = &case.setup;
        let backing = context.backing(self.backend(), setup.target())?;
        let encrypted = Encrypted::new(self, backing, setup)?;

        let mut drivers: Vec<String> = encrypted
            .keyed()
            .map(|(mapped, key)| prove(setup, mapped, &key.keyed))
            .collect::<Result<_>>()?;
        drivers.dedup();
        let name = (!drivers.is_empty()).then(|| drivers.join("+"));
        let driver = Driver {
            name,
            ..Driver::default()
        };
        encrypted.finish(self, backing, case, driver)
    }
}

/// Makes sure that the kernel has GELI. In a jail kldload fails even for what is loaded, so it comes second.
fn load() -> Result<()> {
    tool::run(&command!["geli", "status", "-s"])
        .or_else(|_| tool::run(&command!["kldload", "-n", "geom_eli"]))
        .map(drop)
}

/// Returns whether GELI runs it in software, accelerated or in hardware.
fn prove(setup: &Setup, mapped: &Mapped, keyed: &Keyed) -> Result<String> {
    let listing = tool::run(&command!["geli", "list", mapped.upper.name])?;
    let live = volume::read::geli::parse(&listing)
        .pop()
        .ok_or_else(|| Error::failed("`geli list` does not show the provider"))?;
    if (live.spec(), live.key_bits(), live.sector_size())
        != (Some(&keyed.spec), Some(keyed.bits), setup.sector_size())
    {
        return Err(Error::failed(format!(
            "`geli list` shows another cipher, key length or sector size than {keyed}"
        )));
    }

    // GELI keeps a one-time key to itself, so its ciphertext cannot be worked out here.
    proof::of_layer(keyed, &mapped.upper, &mapped.lower, Bytes(0), None)?;
    Ok(live.driver.unwrap_or_else(|| "unknown".into()))
}

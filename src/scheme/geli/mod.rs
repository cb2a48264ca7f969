//! GELI: real one-time providers on FreeBSD.

use super::built::{Built, Driver};
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use super::proof;
use super::recipe::{DEVICE, ERASES, Instruction, Recipe};
use super::volumes::{Encrypted, Mapped};
use crate::case::{Case, Engine, Fidelity, Layer, Layout, Obstacle, Profile, Setup};
use crate::cipher::geli::{Algorithm, SHORT_LIST};
use crate::cipher::{Keyed, Pick, Spec};
use crate::error::{Error, Result};
use crate::host::tool::{self, command, is_root};
use crate::stack::{Backend, Interpreter, Node, Product, Step, geom};
use crate::units::Bytes;

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "geli",
    system: Some("FreeBSD"),
    default_cipher: ("aes-xts", 256),
    has_dm_options: false,
    layer: None,
});

#[derive(Default)]
pub struct Geli;

impl Scheme for Geli {
    fn unavailable(&self, context: &Environment) -> Option<String> {
        match () {
            () if !is_root() => Some("it needs root".into()),
            () if tool::find("geli").is_none() => Some("geli is not on PATH".into()),
            () if context.access.read_only => {
                Some("a one-time GELI provider cannot be read-only".into())
            }
            () if context.dry => None,
            () => load().err().map(|error| error.cause),
        }
    }

    fn short_list(&self) -> &'static [(&'static str, u32)] {
        &SHORT_LIST
    }

    fn lineup(&self) -> Vec<Pick> {
        SHORT_LIST.map(Pick::of).to_vec()
    }

    /// GELI has IVs of its own.
    fn spelled(&self, keyed: Keyed) -> Keyed {
        Keyed {
            spec: Spec {
                iv: None,
                iv_option: None,
                ..keyed.spec
            },
            ..keyed
        }
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Obstacle> {
        keyed.check_family().map_err(Obstacle::impossible)?;
        Algorithm::of(keyed)
            .map(drop)
            .map_err(Obstacle::unavailable)
    }

    fn check_layout(&self, layout: &Layout, with_offsets: bool) -> Result<()> {
        if with_offsets
            || !layout
                .layers()
                .iter()
                .all(|layer| matches!(layer, Layer::Crypt | Layer::Pool(_)))
        {
            return Err(Error::usage(
                "GELI has the stack crypt, alone or under ZFS, and no data offset",
            ));
        }
        Ok(())
    }

    fn protection(&self) -> &'static str {
        "GELI leaves only its own metadata readable, and without -a does not detect tampering."
    }

    fn pins_drivers(&self) -> bool {
        false
    }

    fn lacks(
        &mut self,
        _: &mut Environment,
        keyed: &Keyed,
        _: Option<&str>,
    ) -> Result<Option<String>> {
        Ok(Algorithm::of(keyed).err())
    }

    fn obstacle(&mut self, case: &Case, sector: u32) -> Option<String> {
        (case.setup.sector_size()? < sector)
            .then(|| format!("GELI's sectors cannot be smaller than this disk's {sector} bytes"))
    }

    fn backend(&self) -> Backend {
        Backend::Geom
    }

    fn programs(&self) -> &'static [&'static str] {
        &["geli"]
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
        let Algorithm {
            name: cipher,
            length,
        } = Algorithm::of(&key.keyed).map_err(Error::failed)?;
        let (provider, sector) = (
            geom::provider(&lower.path),
            setup.sector_size().unwrap_or(512),
        );

        let name = format!("{provider}.eli");
        let makes = Product::Provider {
            remove: command!["geli", "detach", name],
            name,
        };
        steps.run(Step::command(
            command![
                "geli", "onetime", "-e", cipher, "-l", length, "-s", sector, provider
            ],
            makes,
            lower.size,
        ))
    }

    fn open(&mut self, context: &mut Environment, setup: &Setup, _unit: usize) -> Result<Built> {
        let many_files = context.many_files;
        let backing = context.backing(self.backend(), setup.target())?;
        let encrypted = Encrypted::new(self, backing, setup)?;

        let mut drivers: Vec<String> = encrypted
            .keyed()
            .map(|(mapped, key)| prove(setup, mapped, &key.keyed))
            .collect::<Result<_>>()?;
        drivers.dedup();
        let name = (!drivers.is_empty()).then(|| drivers.join("+"));
        encrypted.finish(
            self,
            backing,
            setup,
            many_files,
            Driver {
                name,
                ..Driver::default()
            },
        )
    }

    fn instructions(&self, recipe: &Recipe) -> Vec<Instruction> {
        init(recipe, "GELI's -l counts one half of the XTS key.")
            .map(Instruction::essential)
            .into_iter()
            .collect()
    }

    fn alternative(&self, recipe: &Recipe) -> Option<Instruction> {
        init(recipe, "On FreeBSD it is the same with GELI.")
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
    let live = crate::volume::read::geli::parse(&listing)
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

fn init(recipe: &Recipe, lead: &str) -> Option<Instruction> {
    let Algorithm { name, length } = Algorithm::of(&recipe.keyed).ok()?;
    let command = format!(
        "geli init -e {name} -l {length} -s {} {DEVICE}",
        recipe.sector_size.unwrap_or(4096)
    );

    Some(Instruction::new(
        "format",
        format!("{lead} {ERASES}"),
        vec![command],
    ))
}

//! The commands that make a GELI provider.

use super::{DEVICE, ERASES, Instruction, Limits, Recipe, Recipes};
use crate::case::{Engine, Fidelity, Layer, Layout, Profile, Unmeasured};
use cipher::Keyed;
use cipher::geli::{Algorithm, SHORT_LIST};
use system::error::{Error, Result};

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "geli",
    system: Some("FreeBSD"),
    default_cipher: ("aes-xts", 256),
    has_dm_options: false,
    files: None,
});

fn init_command(recipe: &Recipe, device: &str) -> Option<String> {
    let Algorithm { name, length } = Algorithm::of(&recipe.keyed).ok()?;
    let sector = recipe.sector_size.unwrap_or(4096);
    Some(format!(
        "geli init -e {name} -l {length} -s {sector} {device}"
    ))
}

fn init(recipe: &Recipe, lead: &str) -> Option<Instruction> {
    Some(Instruction::new(
        "format",
        format!("{lead} {ERASES}"),
        vec![init_command(recipe, DEVICE)?],
    ))
}

pub struct Geli;

impl Limits for Geli {
    fn own_ciphers(&self) -> Option<&'static [(&'static str, u32)]> {
        Some(&SHORT_LIST)
    }

    /// GELI has IVs of its own.
    fn spelled(&self, mut keyed: Keyed) -> Keyed {
        keyed.spec.iv = None;
        keyed.spec.iv_option = None;
        keyed
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Unmeasured> {
        keyed.check_family().map_err(Unmeasured::impossible)?;
        Algorithm::of(keyed)
            .map(drop)
            .map_err(Unmeasured::unavailable)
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
}

impl Recipes for Geli {
    fn instructions(&self, recipe: &Recipe) -> Vec<Instruction> {
        init(recipe, "GELI's -l counts one half of the XTS key.")
            .map(Instruction::essential)
            .into_iter()
            .collect()
    }

    fn protection(&self) -> &'static str {
        "GELI hides everything but its own metadata. Adding it means reformatting."
    }

    fn layer_commands(
        &self,
        recipe: &Recipe,
        below: &str,
        _name: &str,
    ) -> Option<(Vec<String>, String)> {
        let commands = vec![init_command(recipe, below)?, format!("geli attach {below}")];
        Some((commands, format!("{below}.eli")))
    }

    fn alternative(&self, recipe: &Recipe) -> Option<Instruction> {
        init(recipe, "On FreeBSD it is the same with GELI.")
    }
}

//! The commands that make an fscrypt folder.

use super::{FOLDER, Limits, Recipe, Recipes};
use crate::case::{Engine, Fidelity, FileScheme, Filesystem, Layer, Profile, Unmeasured};
use cipher::Keyed;

const SECRET: &str = "secret";

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "fscrypt",
    system: Some("Linux"),
    default_cipher: cipher::DEFAULT,
    has_dm_options: false,
    files: Some(FileScheme {
        title: "fscrypt",
        goes_on: &[
            Layer::Filesystem(Filesystem::Ext4),
            Layer::Filesystem(Filesystem::F2fs),
        ],
        program: None,
        needs_feature: true,
        is_buffered: true,
        authenticates: false,
    }),
});

/// fscrypt's Adiantum is the one with twelve rounds.
const CIPHERS: [(&str, u32); 2] = [cipher::DEFAULT, ("xchacha12,aes-adiantum-plain64", 256)];

pub struct Fscrypt;

impl Limits for Fscrypt {
    fn own_ciphers(&self) -> Option<&'static [(&'static str, u32)]> {
        Some(&CIPHERS)
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Unmeasured> {
        let names = CIPHERS.map(|(spec, bits)| format!("{spec}/{bits}"));
        if names.contains(&keyed.to_string()) {
            return Ok(());
        }
        let names = names.join(" and ");
        Err(Unmeasured::impossible(format!("fscrypt has {names}")))
    }
}

impl Recipes for Fscrypt {
    fn protection(&self) -> &'static str {
        "fscrypt hides contents and names, not sizes or times. It needs no reformatting."
    }

    fn layer_commands(
        &self,
        _recipe: &Recipe,
        below: &str,
        _name: &str,
    ) -> Option<(Vec<String>, String)> {
        let commands = vec![
            format!("mkdir -p {FOLDER}"),
            format!("mount {below} {FOLDER}"),
            "[ -e /etc/fscrypt.conf ] || fscrypt setup".into(),
            format!("fscrypt setup {FOLDER}"),
            format!("mkdir {FOLDER}/{SECRET}"),
            format!("fscrypt encrypt {FOLDER}/{SECRET}"),
        ];
        Some((commands, format!("{FOLDER}/{SECRET}")))
    }

    fn condition(&self, recipe: &Recipe) -> Option<&'static str> {
        (recipe.keyed.spec.mode == "adiantum").then_some(
            "Before the last command, set contents and filenames to Adiantum in /etc/fscrypt.conf.",
        )
    }
}

//! The commands that make a gocryptfs folder.

use super::{FOLDER, Limits, Recipe, Recipes};
use crate::case::{Engine, Fidelity, FileScheme, Filesystem, Layer, Profile, Unmeasured};
use cipher::Keyed;

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "gocryptfs",
    system: Some("Linux"),
    default_cipher: CIPHERS[0],
    has_dm_options: false,
    files: Some(FileScheme {
        title: "gocryptfs",
        goes_on: &[
            Layer::Filesystem(Filesystem::Ext4),
            Layer::Filesystem(Filesystem::Xfs),
            Layer::Filesystem(Filesystem::Btrfs),
            Layer::Filesystem(Filesystem::F2fs),
        ],
        program: Some("gocryptfs"),
        needs_feature: false,
        is_buffered: true,
        authenticates: true,
    }),
});

const CIPHERS: [(&str, u32); 1] = [("aes-gcm", 256)];

pub struct Gocryptfs;

impl Limits for Gocryptfs {
    fn own_ciphers(&self) -> Option<&'static [(&'static str, u32)]> {
        Some(&CIPHERS)
    }

    fn spelled(&self, keyed: Keyed) -> Keyed {
        super::zfs_native::ZfsNative.spelled(keyed)
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Unmeasured> {
        if keyed.spec.to_string() == CIPHERS[0].0 && keyed.bits == CIPHERS[0].1 {
            return Ok(());
        }
        Err(Unmeasured::impossible(
            "gocryptfs is measured with its default, aes-gcm/256",
        ))
    }
}

impl Recipes for Gocryptfs {
    fn protection(&self) -> &'static str {
        "gocryptfs hides contents and names, not sizes or times. It works in any folder."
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
            format!("mkdir {FOLDER}/stored {FOLDER}/secret"),
            format!("gocryptfs -init {FOLDER}/stored"),
            format!("gocryptfs {FOLDER}/stored {FOLDER}/secret"),
        ];
        Some((commands, format!("{FOLDER}/secret")))
    }

    fn condition(&self, _recipe: &Recipe) -> Option<&'static str> {
        Some("On a filesystem that you already have, run only the last three commands.")
    }
}

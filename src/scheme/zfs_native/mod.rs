//! ZFS's own encryption: a dataset with a throwaway key.

mod proof;

use super::built::Built;
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use super::recipe::Recipe;
use super::volumes::Encrypted;
use crate::case::{Engine, Fidelity, Layer, Layout, Obstacle, Profile, Setup};
use crate::cipher::{Keyed, Pick, Spec};
use crate::error::{Context as _, Error, Result};
use crate::host::tool::{self, command};
use crate::stack::{self, Backend, Folder, Interpreter, Mounted, Node, Step, Unlocker};
use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use zeroize::Zeroizing;

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "zfs-native",
    system: Some("Linux"),
    default_cipher: CIPHERS[0],
    has_dm_options: false,
    layer: Some(Layer::ZfsNative),
});

const CIPHERS: [(&str, u32); 3] = [("aes-gcm", 256), ("aes-gcm", 128), ("aes-ccm", 256)];
const SECRET: &str = "secret";

#[derive(Default)]
pub struct ZfsNative {
    /// The ciphers, each with its number of disks, for which the disks have been searched. That reads them whole.
    searched: RefCell<HashSet<(Keyed, usize)>>,
}

/// The value of the property `encryption`.
fn property(keyed: &Keyed) -> String {
    format!("aes-{}-{}", keyed.bits, keyed.spec.mode)
}

/// A pool's folder has the pool's name.
fn dataset(mounted: &Mounted) -> String {
    format!("{}/{SECRET}", mounted.folder.name)
}

impl Scheme for ZfsNative {
    fn unavailable(&self, context: &Environment) -> Option<String> {
        stack::lacks_members(context.dry)
    }

    fn short_list(&self) -> &'static [(&'static str, u32)] {
        &CIPHERS
    }

    fn lineup(&self) -> Vec<Pick> {
        CIPHERS.map(Pick::of).into()
    }

    fn spelled(&self, keyed: Keyed) -> Keyed {
        let has_own_iv = ["gcm", "ccm"].contains(&keyed.spec.mode.as_str());
        let iv = keyed.spec.iv.filter(|_| !has_own_iv);
        Keyed {
            spec: Spec { iv, ..keyed.spec },
            ..keyed
        }
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Obstacle> {
        let is_known = ["aes-gcm", "aes-ccm"].contains(&keyed.spec.to_string().as_str());
        match is_known && [128, 192, 256].contains(&keyed.bits) {
            true => Ok(()),
            false => Err(Obstacle::impossible(
                "ZFS has aes-gcm and aes-ccm, with 128, 192 or 256 bits",
            )),
        }
    }

    fn check_layout(&self, _layout: &Layout, with_offsets: bool) -> Result<()> {
        if with_offsets {
            Err(Error::usage("ZFS's own encryption has no data offset"))
        } else {
            Ok(())
        }
    }

    fn pins_drivers(&self) -> bool {
        false
    }

    fn lacks(
        &mut self,
        context: &mut Environment,
        keyed: &Keyed,
        _driver: Option<&str>,
    ) -> Result<Option<String>> {
        let is_missing = !context.dry && tool::find("zfs").is_none();
        let missing =
            is_missing.then(|| "zfs is not on PATH: install OpenZFS (zfsutils-linux)".into());
        Ok(self
            .check_cipher(keyed)
            .err()
            .map(|obstacle| obstacle.reason)
            .or(missing))
    }

    fn backend(&self) -> Backend {
        Backend::DeviceMapper
    }

    fn within(
        &self,
        key: Option<&Key>,
        mounted: &mut Mounted,
        steps: &mut dyn Interpreter,
    ) -> Result<Option<Unlocker>> {
        let (name, mut words) = (dataset(mounted), command!["zfs", "create"]);
        // ZFS makes the dataset's key itself. This one only wraps it, and has one length for every cipher.
        let mut wrapping = Zeroizing::new(vec![0; if key.is_some() { 32 } else { 0 }]);
        getrandom::fill(&mut wrapping).or_failed("cannot get a random key")?;
        if let Some(key) = key {
            let encryption = format!("encryption={}", property(&key.keyed));
            words.extend(command![
                "-o",
                encryption,
                "-o",
                "keyformat=raw",
                "-o",
                "keylocation=prompt"
            ]);
        }
        words.push(name.clone());

        steps.run(Step::Feed {
            words,
            input: wrapping.clone(),
        })?;
        mounted.folder.path.push(SECRET);
        let unlock = move || {
            tool::run_with_input(&command!["zfs", "mount", "-l", name], &wrapping).map(drop)
        };
        Ok(key.map(|_| -> Unlocker { Rc::new(unlock) }))
    }

    fn prove_within(
        &self,
        key: &Key,
        mounted: &Mounted,
        folder: &Folder,
        devices: &[Node],
    ) -> Result<()> {
        let words = command![
            "zfs",
            "get",
            "-H",
            "-o",
            "value",
            "encryption",
            dataset(mounted)
        ];
        let (live, asked) = (tool::run(&words)?, property(&key.keyed));
        if live.trim() != asked {
            return Err(Error::failed(format!(
                "the dataset has {}, not {asked}",
                live.trim()
            )));
        }

        let proved = (key.keyed.clone(), devices.len());
        if !self.searched.borrow().contains(&proved) {
            proof::hides_plaintext(mounted, folder, devices)?;
            self.searched.borrow_mut().insert(proved);
        }
        Ok(())
    }

    fn open(&mut self, context: &mut Environment, setup: &Setup, _unit: usize) -> Result<Built> {
        let many_files = context.many_files;
        let backing = context.backing(self.backend(), setup.target())?;
        Encrypted::new(self, backing, setup)?.finish(
            self,
            backing,
            setup,
            many_files,
            Default::default(),
        )
    }

    fn protection(&self) -> &'static str {
        "ZFS's own encryption leaves dataset names and properties, and the sizes of files, readable. It detects tampering."
    }

    fn pool_options(&self, recipe: &Recipe) -> Option<String> {
        Some(format!(
            " -O encryption={} -O keyformat=passphrase",
            property(&recipe.keyed)
        ))
    }
}

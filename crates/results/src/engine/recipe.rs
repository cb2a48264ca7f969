//! The volume that advice has settled on, and what a scheme tells the user to do to get it.

use crate::case::Integrity;
use cipher::{Flags, Keyed};
use system::cryptsetup::Opt;
use system::facts::Version;
use system::units::{Bytes, Time};

/// Never a real device: someone will paste the command.
pub const DEVICE: &str = "/dev/YOUR_DEVICE";
pub const FOLDER: &str = "/mnt/YOUR_FOLDER";
pub(crate) const ERASES: &str = "To encrypt a device (this erases it):";

#[derive(Clone, Debug)]
pub struct Recipe {
    pub keyed: Keyed,
    pub sector_size: Option<u32>,
    pub flags: Flags,
    /// Only where the scheme's own would be worse.
    pub offset: Option<Bytes>,
    pub stripe_cache: Option<u32>,
    pub integrity: Option<Integrity>,
    pub unlock: Option<Unlock>,
    /// The version that was installed where the result was measured.
    pub cryptsetup: Option<Version>,
    /// The kernel modules behind the driver that ran.
    pub modules: Option<Vec<String>>,
}

pub struct LuksFormat {
    pub options: Vec<Opt>,
    /// What an initramfs needs to open the volume.
    pub modules: Vec<String>,
}

/// Limits on key derivation.
#[derive(Clone, Copy, Debug)]
pub struct Unlock {
    pub time: Time,
    /// `None` where there is no Argon2.
    pub memory: Option<Bytes>,
    pub threads: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Instruction {
    pub topic: &'static str,
    pub text: String,
    pub commands: Vec<String>,
    pub evidence: Option<&'static str>,
    /// It rests on what ran, and not on general knowledge.
    pub measured: bool,
    /// The volume would not be as advised without it.
    pub is_essential: bool,
}

impl Instruction {
    pub fn new(topic: &'static str, text: impl Into<String>, commands: Vec<String>) -> Self {
        Self {
            topic,
            text: text.into(),
            commands,
            ..Self::default()
        }
    }

    pub fn essential(self) -> Self {
        Self {
            is_essential: true,
            ..self
        }
    }
}

/// How to make a scheme's volumes for good. These commands are printed, never run.
pub trait Recipes {
    /// What a script hands to `cryptsetup luksFormat`, if that is how this scheme's volumes are made.
    fn luks_format(&self, _recipe: &Recipe) -> Option<LuksFormat> {
        None
    }

    fn instructions(&self, _recipe: &Recipe) -> Vec<Instruction> {
        Vec::new()
    }

    /// What it hides from a thief of the disk, and whether it can be added without reformatting. One line of a screen.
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

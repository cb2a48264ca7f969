//! Where a figure comes from: one of our schemes, or another tool's output.

use super::layout::Layer;
use cipher::{Keyed, Rating, Security};
use serde_with::SerializeDisplay;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use system::macros::words;

/// How close a scheme's figures are to those of a real volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fidelity {
    /// The kernel encrypts real storage, as it would for the user.
    Volume,
    /// The kernel's ciphers, with no storage.
    KernelCipher,
    /// Ciphers in our own process.
    Estimate,
}

/// What the rest of the code may know of a scheme. Each file in `engine` has one.
#[derive(Debug)]
pub struct Profile {
    pub fidelity: Fidelity,
    /// Its word in `--engine` and the `engine` column.
    pub name: &'static str,
    /// The only system that has it, as `uname` names that.
    pub system: Option<&'static str>,
    pub default_cipher: (&'static str, u32),
    /// Whether it takes `--flags` and `--integrity`.
    pub has_dm_options: bool,
    /// For a scheme that encrypts files. Its name is then a layer of `--stack`, and `auto` never picks it.
    pub files: Option<FileScheme>,
}

/// What a stack has to know of a scheme that encrypts files, above a filesystem or pool.
#[derive(Debug)]
pub struct FileScheme {
    /// Its name in the name of a stack.
    pub title: &'static str,
    /// What it can lie on, the most usual first.
    pub goes_on: &'static [Layer],
    pub program: Option<&'static str>,
    /// The filesystem has to be made with `-O encrypt`.
    pub needs_feature: bool,
    /// It cannot avoid the page cache, so its rivals must not either.
    pub is_buffered: bool,
    /// It gives each block a nonce of its own, and keeps the tag. GCM and CCM are then sound.
    pub authenticates: bool,
}

/// A scheme, as cases and results name it.
#[derive(Clone, Copy, Debug, SerializeDisplay)]
pub struct Engine(pub &'static Profile);

impl PartialEq for Engine {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Engine {}

impl Hash for Engine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Engine {
    pub fn authenticates(self) -> bool {
        self.files.as_ref().is_some_and(|files| files.authenticates)
    }

    /// The program that it cannot work without, if it encrypts files.
    pub fn program(self) -> Option<&'static str> {
        self.files.as_ref()?.program
    }

    /// The layer that asks for it, if it encrypts files.
    pub fn layer(self) -> Option<Layer> {
        self.files.as_ref().map(|_| Layer::Files(self))
    }

    pub fn rating(self, keyed: &Keyed) -> Rating {
        if self.authenticates() && keyed.spec.is_authenticated() && keyed.strength() >= Some(128) {
            Rating {
                security: Security::Sound,
                reasons: Vec::new(),
            }
        } else {
            keyed.rating()
        }
    }

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        if self.name == "geli" {
            "GELI"
        } else {
            self.name
        }
    }

    pub fn makes_volumes(self) -> bool {
        self.fidelity == Fidelity::Volume
    }
}

impl std::ops::Deref for Engine {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        self.0
    }
}

impl Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

words! {
    /// A tool whose output can be imported.
    Tool, "tool" {
        Cryptsetup = "cryptsetup", OpenSsl = "openssl", Tcrypt = "tcrypt", Fio = "fio", Dd = "dd", Hdparm = "hdparm", Diskmark = "diskmark",
        PgTestFsync = "pg_test_fsync",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, SerializeDisplay)]
pub enum Source {
    #[strum(transparent)]
    Engine(Engine),
    #[strum(transparent)]
    Tool(Tool),
}

impl Source {
    pub fn engine(self) -> Option<Engine> {
        match self {
            Self::Engine(engine) => Some(engine),
            Self::Tool(_) => None,
        }
    }

    pub fn fidelity(self) -> Option<Fidelity> {
        self.engine().map(|engine| engine.fidelity)
    }

    pub fn makes_volumes(self) -> bool {
        self.engine().is_some_and(Engine::makes_volumes)
    }
}

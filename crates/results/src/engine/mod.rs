//! The schemes as results name them, and the commands that make each one's volumes. This half of a
//! scheme needs no machine. The half that measures is in the `bench` crate.

pub mod commands;
pub mod dm_crypt;
pub mod fscrypt;
pub mod geli;
pub mod gocryptfs;
mod limits;
mod recipe;
pub mod zfs_native;

pub use limits::Limits;
pub use recipe::*;

use crate::case::{Engine, Fidelity, Layout, Profile, Source, Tool};
use cipher::Keyed;
use system::error::{Error, Result};
use system::host::tool::is_freebsd;
use system::text::unknown;

pub const KERNEL_API: Engine = Engine(&Profile {
    fidelity: Fidelity::KernelCipher,
    name: "kernel-api",
    system: Some("Linux"),
    default_cipher: cipher::DEFAULT,
    has_dm_options: false,
    files: None,
});

pub const USERSPACE: Engine = Engine(&Profile {
    fidelity: Fidelity::Estimate,
    name: "userspace",
    system: None,
    default_cipher: cipher::DEFAULT,
    has_dm_options: false,
    files: None,
});

struct KernelApi;

impl Limits for KernelApi {}

impl Recipes for KernelApi {}

struct Userspace;

impl Limits for Userspace {
    /// On FreeBSD it stands in for GELI, and so takes GELI's names.
    fn spelled(&self, keyed: Keyed) -> Keyed {
        if is_freebsd() {
            cipher::geli::with_nearest_iv(keyed)
        } else {
            keyed
        }
    }

    fn check_layout(&self, layout: &Layout, _with_offsets: bool) -> Result<()> {
        if layout.is_plain() {
            return Ok(());
        }
        Err(Error::refused(format!(
            "the stack {layout} needs real mappings, and the userspace engine has none"
        ))
        .help("run it as root on a kernel with dm-crypt; `cryptmark list` says what is missing"))
    }
}

impl Recipes for Userspace {}

/// All that can be said of a scheme without a machine.
pub trait Description: Limits + Recipes {}

impl<T: Limits + Recipes> Description for T {}

/// Most faithful first, which is the order in which `auto` tries them.
const ALL: &[(Engine, &dyn Description)] = &[
    (dm_crypt::ENGINE, &dm_crypt::DmCrypt),
    (geli::ENGINE, &geli::Geli),
    (KERNEL_API, &KernelApi),
    (USERSPACE, &Userspace),
    (fscrypt::ENGINE, &fscrypt::Fscrypt),
    (zfs_native::ENGINE, &zfs_native::ZfsNative),
    (gocryptfs::ENGINE, &gocryptfs::Gocryptfs),
];

impl Engine {
    pub fn description(self) -> &'static dyn Description {
        let found = ALL.iter().find(|(own, _)| *own == self);
        found.expect("engines come only from this list").1
    }
}

pub fn engines() -> impl Iterator<Item = Engine> + Clone {
    ALL.iter().map(|(engine, _)| *engine)
}

pub fn named(name: &str) -> Option<Engine> {
    engines().find(|engine| engine.name.eq_ignore_ascii_case(name.trim()))
}

/// Reads the `engine` column.
pub(crate) fn source_named(name: &str) -> Result<Source, String> {
    named(name)
        .map(Source::Engine)
        .or_else(|| name.parse().ok().map(Source::Tool))
        .ok_or_else(|| {
            let tools = Tool::ALL.iter().map(|tool| tool.word());
            unknown(
                "engine",
                name,
                &engines()
                    .map(|engine| engine.name)
                    .chain(tools)
                    .collect::<Vec<_>>(),
            )
        })
}

/// The scheme with which `system` encrypts disks. Any system that we do not know is taken for Linux.
fn of_system(system: Option<&str>) -> Engine {
    engines()
        .find(|engine| {
            engine.makes_volumes() && engine.layer().is_none() && engine.system == system
        })
        .unwrap_or(ALL[0].0)
}

/// The scheme with which this machine encrypts disks.
pub fn native() -> Engine {
    of_system(is_freebsd().then_some("FreeBSD"))
}

/// The scheme to give commands for: the one that was measured, or else the one that its system has.
pub fn advised(measured: impl Iterator<Item = Source>, system: Option<&str>) -> Engine {
    let engines = measured
        .filter_map(Source::engine)
        .filter(|engine| engine.makes_volumes());
    engines
        .min_by_key(|engine| engine.layer().is_some())
        .unwrap_or_else(|| of_system(system))
}

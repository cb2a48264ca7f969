//! The list of schemes.

use super::interface::Scheme;
use super::{dm_crypt, fscrypt, geli, kernel_api, userspace, zfs_native};
use crate::case::{Engine, Source, Tool};
use crate::host::tool::is_freebsd;
use crate::text::unknown;

type Registration = (Engine, fn() -> Box<dyn Scheme>);

fn new<S: Scheme + Default + 'static>() -> Box<dyn Scheme> {
    Box::new(S::default())
}

/// Most faithful first, which is the order in which `auto` tries them.
const ALL: [Registration; 6] = [
    (dm_crypt::ENGINE, new::<dm_crypt::DmCrypt>),
    (geli::ENGINE, new::<geli::Geli>),
    (kernel_api::ENGINE, new::<kernel_api::KernelApi>),
    (userspace::ENGINE, new::<userspace::Userspace>),
    (fscrypt::ENGINE, new::<fscrypt::Fscrypt>),
    (zfs_native::ENGINE, new::<zfs_native::ZfsNative>),
];

pub fn engines() -> impl Iterator<Item = Engine> + Clone {
    ALL.into_iter().map(|(engine, _)| engine)
}

/// A scheme that has not touched the machine yet.
pub fn of(engine: Engine) -> Box<dyn Scheme> {
    let (_, new) = ALL
        .iter()
        .find(|(own, _)| *own == engine)
        .expect("engines come only from this list");
    new()
}

pub fn named(name: &str) -> Option<Engine> {
    engines().find(|engine| engine.name.eq_ignore_ascii_case(name.trim()))
}

/// Reads the `engine` column.
pub fn source_named(name: &str) -> Result<Source, String> {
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
        .find(|engine| engine.makes_volumes() && engine.system == system)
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
        .min_by_key(|engine| engine.layer.is_some())
        .unwrap_or_else(|| of_system(system))
}

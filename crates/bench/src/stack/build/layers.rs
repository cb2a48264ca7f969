//! The layers of a setup that lie below and above its encryption.

use super::filesystem::{self, Features, Mounted};
use super::step::Interpreter;
use super::{raid, zfs};
use crate::stack::kernel::node::Node;
use results::case::{Layer, Setup};
use std::collections::BTreeSet;
use system::error::{Error, Result};
use system::host::block::Dev;
use system::host::tool;
use system::tag;
use system::units::{Bytes, MIB};

/// What the encryption goes on: the members that the setup uses, or an array of them.
pub fn below(setup: &Setup, all: &[Node], steps: &mut dyn Interpreter) -> Result<Vec<Node>> {
    let (skipped, used) = match setup.member() {
        Some(number) => (number.saturating_sub(1), 1),
        None => (0, setup.members().unwrap_or(1)),
    };
    let members: Vec<Node> = all
        .iter()
        .skip(skipped as usize)
        .take(used as usize)
        .cloned()
        .collect();

    match setup.stack().zip(setup.layout().raid_below()) {
        Some((stack, level)) => Ok(vec![raid::build(level, stack, &members, steps)?]),
        None => Ok(members),
    }
}

/// What is left of `lower` behind the setup's offset.
pub fn data_size(setup: &Setup, lower: &Node) -> Bytes {
    Bytes(
        lower
            .size
            .0
            .saturating_sub(setup.offset().unwrap_or_default().0),
    )
    .round_down(MIB)
}

/// The top of a stack.
pub struct Top {
    /// The last block device.
    pub node: Node,
    /// The array above the encryption.
    pub array: Option<Dev>,
    pub mounted: Option<Mounted>,
}

/// Builds whatever comes after the mappings `tops`, but for a filesystem's own encryption.
pub fn above(
    setup: &Setup,
    mut tops: Vec<Node>,
    many_files: bool,
    steps: &mut dyn Interpreter,
) -> Result<Top> {
    let layout = setup.layout();
    let mut array = None;
    let mut mounted = None;
    let layers = layout
        .layers()
        .iter()
        .copied()
        .skip(usize::from(layout.raid_below().is_some()));
    let layers: Vec<Layer> = layers.filter(|layer| !layer.encrypts()).collect();
    let first = |tops: &[Node]| {
        tops.first()
            .cloned()
            .ok_or_else(|| Error::failed("the setup names a member that does not exist"))
    };

    // cryptsetup's mappings are public, and udev would assemble or scan what it saw on them.
    if layout.has(Layer::Luks2) && !setup.is_baseline() && !layers.is_empty() {
        for top in &mut tops {
            *top = steps.pass_through(tag::COVER, top, false)?;
        }
    }

    for (layer, stack) in layers.into_iter().zip(setup.stack().into_iter().cycle()) {
        match layer {
            Layer::Raid(level) => {
                tops = vec![raid::build(level, stack, &tops, steps)?];
                array = tops[0].dev;
            }
            Layer::Filesystem(kind) => {
                let features = Features {
                    encrypt: layout
                        .file_scheme()
                        .is_some_and(|files| files.needs_feature),
                    many_files,
                };
                mounted = Some(filesystem::build(kind, features, &first(&tops)?, steps)?);
            }
            Layer::Pool(shape) => mounted = Some(zfs::build(shape, stack, &tops, steps)?),
            Layer::Crypt | Layer::Luks2 | Layer::Files(_) => {}
        }
    }
    Ok(Top {
        node: first(&tops)?,
        array,
        mounted,
    })
}

/// The programs that a setup's layers need.
pub fn programs(setup: &Setup) -> Vec<String> {
    let of = |layer: &Layer| match layer {
        Layer::Crypt => vec![],
        Layer::Luks2 => vec!["cryptsetup".into()],
        Layer::Raid(_) => vec!["mdadm".into()],
        Layer::Filesystem(kind) => vec![format!("mkfs.{kind}"), "mount".into()],
        Layer::Pool(_) => vec!["zpool".into()],
        Layer::Files(engine) => Vec::from_iter(engine.program().map(String::from)),
    };
    setup.layout().layers().iter().flat_map(of).collect()
}

/// Names every program that is needed and missing, before any work starts.
pub fn check_programs(needed: &BTreeSet<String>) -> Result<()> {
    let missing: Vec<&String> = needed
        .iter()
        .filter(|program| tool::find(program).is_none())
        .collect();
    if !missing.is_empty() {
        let missing = system::text::list(missing, "and");
        return Err(
            Error::refused(format!("this stack needs {missing}, not found on PATH"))
                .help("install what is missing, or choose another --stack"),
        );
    }

    if needed.contains("zpool") {
        zfs::pools().map_err(|error| Error::refused(error.cause).help("load the ZFS module"))?;
    }
    Ok(())
}

/// What to install, if a program is missing.
pub fn lacks_program(program: &str) -> Option<String> {
    if tool::find(program).is_some() {
        return None;
    }
    let package = match program {
        "mkfs.ext4" => "e2fsprogs",
        "mkfs.f2fs" => "f2fs-tools",
        "mkfs.xfs" => "xfsprogs",
        "mkfs.btrfs" => "btrfs-progs",
        "zpool" | "zfs" => "OpenZFS (zfsutils-linux)",
        same => same,
    };
    Some(format!("{program} is not on PATH: install {package}"))
}

/// What has to be installed for a setup's layers, if anything.
pub fn lacks(setup: &Setup) -> Option<String> {
    if let Some(why) = programs(setup).iter().find_map(|name| lacks_program(name)) {
        return Some(why);
    }

    setup
        .layout()
        .layers()
        .iter()
        .find_map(|layer| match layer {
            Layer::Filesystem(kind) => filesystem::lacks(*kind),
            Layer::Pool(_) => {
                let works = || zfs::pools().is_ok();
                (!(works() || (crate::stack::kernel::modules::load_module("zfs") && works())))
                    .then(|| "this kernel has no ZFS module: install OpenZFS's (zfs-dkms)".into())
            }
            Layer::Crypt | Layer::Luks2 | Layer::Files(_) | Layer::Raid(_) => None,
        })
}

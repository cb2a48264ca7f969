//! md RAID, through mdadm.

use super::fill;
use super::step::{Interpreter, Product};
use crate::stack::kernel::modules::load_module;
use crate::stack::kernel::node::Node;
use crate::stack::kernel::teardown::{Teardown, run_patiently};
use results::case::Stack;
use std::path::{Path, PathBuf};
use system::error::{Error, Result};
use system::host::block::Dev;
use system::host::tool::{self, command};
use system::raid::Level;
use system::units::Bytes;

/// What each member keeps for the superblock.
const DATA_OFFSET: Bytes = Bytes::mib(2);

/// `--assume-clean` spares a resync that would spoil every figure. The parity is then wrong, which
/// costs the same to update, and matters only to data that has to survive a failed disk.
pub fn build(
    level: Level,
    stack: &Stack,
    members: &[Node],
    steps: &mut dyn Interpreter,
) -> Result<Node> {
    let path = steps.array_path()?;
    let mut words = command!["mdadm", "--create", path.display(), "--run"];
    words.extend(command![
        "--assume-clean",
        "--metadata=1.2",
        "--data-offset=2M",
        "--homehost=cryptmark",
        format!("--name={}", steps.mark()),
        format!("--level={level}"),
        format!("--raid-devices={}", members.len())
    ]);
    let mut attributes = vec![("level", level.to_string())];
    if let Some(chunk) = stack.chunk {
        words.push(format!("--chunk={}K", chunk.0 >> 10));
        attributes.push(("chunk_size", chunk.0.to_string()));
    }
    if level != Level::Raid0 {
        words.push("--bitmap=none".into());
    }
    words.extend(members.iter().map(Node::word));
    let each = members
        .iter()
        .map(|member| member.size.0.saturating_sub(DATA_OFFSET.0))
        .min()
        .unwrap_or(0);
    let each = Bytes(each).round_down(stack.chunk.map_or(1, |chunk| chunk.0));
    let size = Bytes(each.0 * u64::from(level.data_members(members.len() as u32)));

    let product = Product::Array {
        path,
        members: members.to_vec(),
        attributes,
    };
    let node = steps.make(&[words], product, size)?;
    if let Some(pages) = stack.stripe_cache {
        steps.set(&node, "md/stripe_cache_size", pages)?;
    }
    Ok(node)
}

pub fn load() {
    if !Path::new("/proc/mdstat").exists() {
        load_module("md-mod");
    }
}

pub fn free_path() -> Result<PathBuf> {
    let taken =
        |name: &String| Path::new("/sys/block").join(name).exists() || tool::dev(name).exists();
    let name = (100..512)
        .map(|number| format!("md{number}"))
        .find(|name| !taken(name));

    Ok(tool::dev(&name.ok_or_else(|| {
        Error::failed("no md device number is free")
    })?))
}

/// The array on `member`. Finding it from our own device means that we never stop another.
pub fn on(member: Dev) -> Option<Dev> {
    member
        .holders()
        .into_iter()
        .find(|holder| holder.sysfs().join("md").exists())
}

/// The new array on `members`, which has to have `attributes`.
pub fn find(members: &[Node], attributes: &[(&str, String)]) -> Result<Dev> {
    let array = members
        .iter()
        .find_map(|member| on(member.dev?))
        .ok_or_else(|| Error::failed("mdadm made no array"))?;

    match attributes
        .iter()
        .find(|(name, value)| array.attribute(&format!("md/{name}")).as_ref() != Some(value))
    {
        Some((name, _)) => Err(Error::failed(format!(
            "the array's {name} is not what was asked for"
        ))),
        None => Ok(array),
    }
}

pub fn stop(array: Dev) -> Result<()> {
    let mut nodes = Teardown::default();
    let node = Node::of(array, &mut nodes)?;
    run_patiently(&command!["mdadm", "--stop", node.word()])
}

/// Wipes the superblock. Once we let go of a member, udev would assemble an array from it.
pub fn forget(member: &Node) -> Result<()> {
    fill::blank(&member.open(true)?, Bytes::kib(64))
}

pub fn remove(path: &Path, members: &[Node]) -> Result<()> {
    members
        .iter()
        .find_map(|member| on(member.dev?))
        .map_or(Ok(()), stop)?;

    // Without udev, mdadm leaves its node behind.
    if Dev::of_node(path).is_some_and(|dev| !dev.sysfs().exists()) {
        let _ = std::fs::remove_file(path);
    }

    // A member that cannot be written has failed the measurement already.
    members.iter().for_each(|member| drop(forget(member)));
    Ok(())
}

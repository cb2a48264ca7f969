//! FreeBSD's providers, through its commands: looking at them, memory disks, and `gnop` as our tagged hold.

use super::step::{Interpreter, Product};
use crate::stack::guards::device::Device;
use crate::stack::kernel::node::Node;
use itertools::Itertools;
use lazy_regex::regex;
use std::path::Path;
use system::error::{Error, Result};
use system::facts::{Disk, Medium};
use system::host::block::Moved;
use system::host::field;
use system::host::freebsd::Tracer;
use system::host::freebsd::geom::{Provider, name_without_labels, provider_name, with_all_below};
use system::host::tool::{self, command};
use system::tag;
use system::units::Bytes;

/// The provider under one of our `gnop` providers, and how much of it that covers.
pub fn held_by(name: &str) -> Option<(String, Bytes)> {
    let listing = tool::run(&command!["gnop", "list", name]).ok()?;
    let mut hold = Provider::in_listing(&listing, name)?;
    Some((hold.consumers.pop()?, Bytes(hold.number("Mediasize")?)))
}

/// Whether one provider is the other, or a partition of it, under whichever labels.
pub fn overlap(one: &str, other: &str) -> bool {
    is_within(one, other) || is_within(other, one)
}

/// Two labels of one partition are the same blocks, though neither lies on the other.
fn is_within(part: &str, whole: &str) -> bool {
    let is_label = |name: &String| Provider::named(name).is_ok_and(|one| one.class == "LABEL");
    let whole = with_all_below(whole)
        .into_iter()
        .find(|name| !is_label(name));
    whole.is_some_and(|whole| with_all_below(part).contains(&whole))
}

/// A fact such as the model, which only a whole disk has.
fn of_disk(provider: &str, fact: &str) -> Option<String> {
    let disk = Provider::named(&with_all_below(provider).pop()?).ok()?;
    disk.text(fact).map(Into::into)
}

/// The rows of `status -s`: a provider, and the one under it. A class that is not loaded has none.
pub fn providers(class: &str) -> Vec<(String, String)> {
    let listing = tool::run(&command![class, "status", "-s"]).unwrap_or_default();
    let rows = regex!(r"(?m)^ *(\S+) .*?(\S+) *$").captures_iter(&listing);
    rows.map(|row| (row[1].into(), row[2].into())).collect()
}

/// Each memory disk with its label. Options may follow the label, and the file before it may hold spaces.
pub fn memory_disks() -> Vec<(String, String)> {
    let listing = tool::run(&command!["mdconfig", "-l", "-v"]).unwrap_or_default();
    let rows = listing
        .lines()
        .filter_map(|row| row.split('\t').next_array());
    rows.map(|[unit, _, _, _, label]| (unit.into(), label.into()))
        .collect()
}

/// A provider's size and sector size, and what tells it from others.
pub fn look_up(path: &Path) -> Result<(Bytes, u32, String)> {
    let unprobed = |why: &dyn std::fmt::Display| {
        Error::refused(format!("{} cannot be probed: {why}", path.display()))
    };
    let name = provider_name(path);
    let provider = Provider::named(&name).map_err(|error| unprobed(&error))?;
    let (Some(size), Some(sector @ 512..=65536)) =
        (provider.number("Mediasize"), provider.number("Sectorsize"))
    else {
        return Err(unprobed(&"GEOM gives no size for it"));
    };
    let identity = format!("{} {size}", of_disk(&name, "ident").unwrap_or(name));
    Ok((Bytes(size), sector as u32, identity))
}

/// GEOM gives a 512e disk's physical sector as its stripe size.
fn physical_sector(name: &str) -> Option<u32> {
    let provider = Provider::named(name).ok()?;
    let stripe = provider.number("Stripesize").filter(|size| *size == 4096);
    Some(stripe.or(provider.number("Sectorsize"))? as u32)
}

fn is_encrypted(name: &str) -> bool {
    let layers = Tracer::default().provider(name);
    layers.is_ok_and(|layers| layers.has_encryption())
}

pub fn describe(devices: &[Device]) -> Disk {
    let names: Vec<String> = devices
        .iter()
        .map(|device| provider_name(&device.path))
        .collect();
    Disk {
        name: Some(
            names
                .iter()
                .map(|name| name_without_labels(name))
                .join(", "),
        ),
        model: names.first().and_then(|name| of_disk(name, "descr")),
        medium: Some(Medium::Disk),
        size: devices.first().map(|device| device.size),
        physical_sector: names.first().and_then(|name| physical_sector(name)),
        encrypted: names.iter().any(|name| is_encrypted(name)),
        ..Disk::default()
    }
}

/// GEOM counts every reader, writer and exclusive holder of a provider and its partitions.
pub fn use_of(path: &Path) -> Option<String> {
    let name = provider_name(path);
    let provider = Provider::named(&name).ok();
    match provider.as_ref().and_then(|provider| provider.text("Mode")) {
        // gnop only passes opens through, so another run's hold shows in no mode between two of its cases.
        Some("r0w0e0") => providers("gnop")
            .into_iter()
            .find(|(_, lower)| overlap(&name, lower))
            .map(|(upper, _)| format!("is held by {upper}")),
        Some(mode) => Some(format!(
            "is in use (mode {mode}): it or a partition is mounted, swap, or held by GEOM or ZFS"
        )),
        None => Some("cannot be probed".into()),
    }
}

/// A provider of our own over the start of `lower`. It bears our tag, and counts what passes.
pub fn limit(role: &str, lower: &Node, steps: &mut dyn Interpreter) -> Result<Node> {
    let name = tag::without_dashes(&steps.name(role));
    let below = provider_name(&lower.path);
    let create = command!["gnop", "create", "-s", lower.size.0, "-Z", name, below];
    let name = format!("{name}.nop");
    let remove = command!["gnop", "destroy", name];
    steps.make(&[create], Product::Provider { name, remove }, lower.size)
}

pub fn moved(member: &Node) -> Option<Moved> {
    let listing = tool::run(&command!["gnop", "list", provider_name(&member.path)]).ok()?;
    Some(Moved {
        read: field(&listing, "ReadBytes")?.parse().ok()?,
        written: field(&listing, "WroteBytes")?.parse().ok()?,
    })
}

/// Swap-backed, not malloc: a large malloc disk can panic the system. Without `async`, a file is synced at each write.
pub fn memory_disk(file: Option<&Path>, size: Bytes, steps: &mut dyn Interpreter) -> Result<Node> {
    let label = steps.name(tag::DISK);
    let kib = format!("{}k", size.0 >> 10);
    let mut words = command!["mdconfig", "-a", "-L", label, "-s", kib, "-t"];
    match file {
        Some(file) => words.extend(command!["vnode", "-o", "async", "-f", file.display()]),
        None => words.push("swap".into()),
    }
    steps.make(&[words], Product::MemoryDisk, size)
}

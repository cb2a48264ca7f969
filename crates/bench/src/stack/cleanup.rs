//! Removes what a killed run left: what bears our tag and belongs to no live run, and nothing else.

use super::build::{filesystem, geom, raid, zfs};
use super::guards::device::Device;
use super::guards::remains;
use super::kernel::dm;
use super::kernel::node::Node;
use super::kernel::teardown::{Teardown, patiently, run_patiently};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use system::error::{Error, Result};
use system::host::block::Dev;
use system::host::freebsd::geom::provider_name;
use system::host::tool::{self, command, is_freebsd};
use system::host::{self, mounts};
use system::tag::{self, Run};
use system::units::Bytes;

/// On which of a dead run's devices its headers may be erased now. Its own consent died with it.
#[derive(Clone, Copy)]
pub enum Consent<'a> {
    /// The user asked for `cleanup`.
    All,
    /// Those that this run may destroy.
    Devices(&'a [PathBuf]),
}

impl Consent<'_> {
    fn covers(self, is_it: impl Fn(&Path) -> bool) -> bool {
        match self {
            Self::All => true,
            Self::Devices(paths) => paths.iter().any(|path| is_it(path)),
        }
    }
}

/// Returns what was removed, in words.
pub fn sweep(consent: Consent) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    let dead = if is_freebsd() {
        sweep_geom(consent, &mut removed)?
    } else {
        sweep_mappings(consent, &mut removed)?
    };
    for path in host::entries(std::env::temp_dir())
        .into_iter()
        .chain(host::entries(tool::dev("")))
    {
        match tag::parse(&host::file_name(&path)) {
            Some((run, "mount")) if dead.contains(&run) => filesystem::remove_mount_point(&path)?,
            Some((run, "node")) if dead.contains(&run) => drop(std::fs::remove_file(&path)),
            _ => {}
        }
    }
    Ok(removed)
}

fn run_of(name: &str) -> Option<Run> {
    tag::parse(name).map(|(run, _)| run)
}

fn role_of(name: &str) -> &str {
    tag::parse(name).map_or("", |(_, role)| role)
}

fn destroy_pools(dead: &HashSet<Run>, removed: &mut Vec<String>) -> Result<()> {
    let pools = if dead.is_empty() {
        Vec::new()
    } else {
        zfs::pools().unwrap_or_default()
    };
    for pool in pools
        .iter()
        .filter(|pool| run_of(pool).is_some_and(|run| dead.contains(&run)))
    {
        zfs::destroy(pool)?;
        removed.push(format!("the pool {pool}"));
    }
    Ok(())
}

/// Erases what is provably a dead run's on a device that it held, and says that the rest stays.
fn release(run: Run, path: &Path, held: Bytes, consented: bool) {
    let erase =
        || remains::erase_headers_of(run, &patiently(|| Device::at(path)?.open_to_write())?, held);
    let done = match consented.then(erase) {
        Some(Ok(true)) => "Only that run's own headers were erased".into(),
        Some(Ok(false)) | None => "Nothing on it was changed".into(),
        Some(Err(error)) => format!("Any header of that run is still there ({error})"),
    };

    system::ui::warn(format!(
        "a killed run had written test data to {}. It was not blanked, since that cannot be told from data put \
         there since. {done}. To measure on it again, add --overwrite-unknown",
        path.display()
    ));
}

/// Cuts each dead run off from the user's devices. Removing a filesystem, array or pool writes to it,
/// and the device may hold someone's data by now.
fn fence_devices(holds: &[&dm::Mapping], consent: Consent) -> Result<()> {
    for hold in holds {
        // One that an earlier cleanup has cut off has no device.
        let (Some(run), Some(device), Some(size)) = (
            run_of(&hold.name),
            hold.dev.members().pop(),
            hold.dev.size(),
        ) else {
            continue;
        };
        dm::fence(&hold.name, size)?;

        let mut nodes = Teardown::default();
        let consented = consent.covers(|path| Dev::of_node(path) == Some(device));
        release(run, &Node::of(device, &mut nodes)?.path, size, consented);
    }
    Ok(())
}

fn sweep_mappings(consent: Consent, removed: &mut Vec<String>) -> Result<HashSet<Run>> {
    let ours = || {
        Ok(dm::list()?
            .into_iter()
            .filter(dm::is_ours)
            .collect::<Vec<_>>())
    };
    let all: Result<Vec<dm::Mapping>> = ours();
    let all = all?;
    let shown_alive = |run: Run| {
        all.iter()
            .any(|one| one.open && tag::parse(&one.name) == Some((run, tag::ALIVE)))
    };
    let runs = all.iter().filter_map(|one| run_of(&one.name));
    let dead: HashSet<Run> = runs
        .filter(|run| !run.has_process() && !shown_alive(*run))
        .collect();
    let is_dead = |name: &str| run_of(name).is_some_and(|run| dead.contains(&run));

    let holds: Vec<_> = all
        .iter()
        .filter(|one| is_dead(&one.name) && role_of(&one.name) == tag::DEVICE)
        .collect();
    fence_devices(&holds, consent)?;

    destroy_pools(&dead, removed)?;
    for mount in mounts::here()
        .iter()
        .filter(|mount| is_dead(&host::file_name(&mount.point)))
    {
        filesystem::unmount(&mount.point)?;
        removed.push(format!("the mount on {}", mount.point.display()));
    }
    // Each pass takes away the layers that nothing rests on.
    patiently(|| {
        loop {
            let left: Vec<dm::Mapping> = ours()?
                .into_iter()
                .filter(|one| is_dead(&one.name))
                .collect();
            let (before, Some(first)) = (removed.len(), left.first()) else {
                return Ok(());
            };
            for mapping in &left {
                let only_ours = |array: &Dev| {
                    array
                        .members()
                        .iter()
                        .all(|member| left.iter().any(|one| one.dev == *member))
                };
                if let Some(array) = raid::on(mapping.dev)
                    .filter(|array| array.holders().is_empty() && only_ours(array))
                {
                    let name = array.name();
                    raid::stop(array)?;
                    removed.push(format!("the array {name}"));
                } else if !mapping.open {
                    let mut nodes = Teardown::default();
                    if [tag::MEMBER, tag::COVER].contains(&role_of(&mapping.name)) {
                        let _ =
                            Node::of(mapping.dev, &mut nodes).and_then(|node| raid::forget(&node));
                    }
                    dm::remove(&mapping.name)?;

                    removed.push(format!("the mapping {}", mapping.name));
                }
            }
            if removed.len() == before {
                return Err(
                    Error::failed(format!("the mapping {} is still in use", first.name))
                        .help("stop what uses it, and try again"),
                );
            }
        }
    })?;
    Ok(dead)
}

fn sweep_geom(consent: Consent, removed: &mut Vec<String>) -> Result<HashSet<Run>> {
    let is_dead = |name: &str| run_of(name).is_some_and(|run| !run.has_process());
    let [crypts, holds] = ["geli", "gnop"].map(|class| {
        geom::providers(class)
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| is_dead(name))
            .collect::<Vec<_>>()
    });
    let disks: Vec<_> = geom::memory_disks()
        .into_iter()
        .filter(|(_, label)| is_dead(label))
        .collect();
    let dead = holds
        .iter()
        .chain(disks.iter().map(|(_, label)| label))
        .filter_map(|name| run_of(name))
        .collect();

    // GEOM keeps other writers out for as long as a pool is open, so removing one can harm nothing.
    destroy_pools(&dead, removed)?;
    let crypts = crypts
        .iter()
        .map(|name| (name, command!["geli", "detach", name]));
    let holds = holds
        .iter()
        .map(|name| (name, command!["gnop", "destroy", name]));
    for (name, command) in crypts.chain(holds).chain(
        disks
            .iter()
            .map(|(unit, _)| (unit, command!["mdconfig", "-d", "-u", unit])),
    ) {
        let is_hold = role_of(name) == tag::DEVICE && name.ends_with(".nop");
        let held = is_hold
            .then(|| geom::held_by(name))
            .flatten()
            .zip(run_of(name));
        run_patiently(&command)?;
        if let Some(((device, size), run)) = held {
            release(
                run,
                &tool::dev(&device),
                size,
                consent.covers(|path| provider_name(path) == device),
            );
        }
        removed.push(format!("the provider {name}"));
    }
    Ok(dead)
}

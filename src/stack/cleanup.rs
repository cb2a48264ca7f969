//! Removes what a killed run left: what bears our tag and belongs to no live run, and nothing else.

use super::tag::{self, Run};
use super::{Node, Stack, dm, filesystem, fill, geli, patiently, raid, run_patiently, zfs};
use crate::error::{Error, Result};
use crate::host::tool::{self, command, is_freebsd};
use crate::host::{self, mounts};
use std::collections::HashSet;

/// Returns what was removed, in words.
pub fn sweep() -> Result<Vec<String>> {
    let mut removed = Vec::new();
    let dead = if is_freebsd() { sweep_geom(&mut removed)? } else { sweep_mappings(&mut removed)? };
    for path in host::entries(std::env::temp_dir()).into_iter().chain(host::entries(tool::dev(""))) {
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
    let pools = if dead.is_empty() { Vec::new() } else { zfs::pools().unwrap_or_default() };
    for pool in pools.iter().filter(|pool| run_of(pool).is_some_and(|run| dead.contains(&run))) {
        zfs::destroy(pool)?;
        removed.push(format!("the pool {pool}"));
    }
    Ok(())
}

/// Blanks what the run may have written to a user's device. A disk that has failed is still let go.
fn blank(node: Result<Node>) {
    if let Err(error) = node.and_then(|node| fill::blank(&node.open(true)?, node.size)) {
        crate::ui::warn(error);
    }
}

fn sweep_mappings(removed: &mut Vec<String>) -> Result<HashSet<Run>> {
    let ours = || Ok(dm::list()?.into_iter().filter(dm::is_ours).collect::<Vec<_>>());
    let all: Result<Vec<dm::Mapping>> = ours();
    let all = all?;
    let shown_alive = |run: Run| all.iter().any(|one| one.open && tag::parse(&one.name) == Some((run, tag::ALIVE)));
    let runs = all.iter().filter_map(|one| run_of(&one.name));
    let dead: HashSet<Run> = runs.filter(|run| !run.has_process() && !shown_alive(*run)).collect();
    let is_dead = |name: &str| run_of(name).is_some_and(|run| dead.contains(&run));

    destroy_pools(&dead, removed)?;
    for mount in mounts::here().iter().filter(|mount| is_dead(&host::file_name(&mount.point))) {
        run_patiently(&command!["umount", mount.point.display()])?;
        removed.push(format!("the mount on {}", mount.point.display()));
    }
    // Each pass takes away the layers that nothing rests on.
    patiently(|| {
        loop {
            let left: Vec<dm::Mapping> = ours()?.into_iter().filter(|one| is_dead(&one.name)).collect();
            let (before, Some(first)) = (removed.len(), left.first()) else { return Ok(()) };
            for mapping in &left {
                let only_ours = |array: &host::block::Dev| {
                    array.members().iter().all(|member| left.iter().any(|one| one.dev == *member))
                };
                if let Some(array) =
                    raid::on(mapping.dev).filter(|array| array.holders().is_empty() && only_ours(array))
                {
                    let name = array.name();
                    raid::stop(array)?;
                    removed.push(format!("the array {name}"));
                } else if !mapping.open {
                    let mut nodes = Stack::default();
                    match role_of(&mapping.name) {
                        tag::DEVICE => blank(Node::of(mapping.dev, &mut nodes)),
                        "member" => drop(Node::of(mapping.dev, &mut nodes).and_then(|node| raid::forget(&node))),
                        _ => {}
                    }
                    dm::remove(&mapping.name)?;
                    // Without udev, cryptsetup makes this node by itself.
                    let _ = std::fs::remove_file(tool::dev("mapper").join(&mapping.name));
                    removed.push(format!("the mapping {}", mapping.name));
                }
            }
            if removed.len() == before {
                return Err(Error::failed(format!("the mapping {} is still in use", first.name))
                    .help("stop what uses it, and try again"));
            }
        }
    })?;
    Ok(dead)
}

fn sweep_geom(removed: &mut Vec<String>) -> Result<HashSet<Run>> {
    // A class that is not loaded fails to list, and has nothing of ours.
    let rows = |words: Vec<String>| -> Vec<Vec<String>> {
        tool::run(&words)
            .unwrap_or_default()
            .lines()
            .map(|line| line.split_whitespace().map(String::from).collect())
            .collect()
    };
    let is_dead = |name: &&String| run_of(name).is_some_and(|run| !run.has_process());
    let named = |rows: Vec<Vec<String>>| -> Vec<String> {
        rows.iter().filter_map(|row| row.first().filter(is_dead).cloned()).collect()
    };
    let (crypts, holds) =
        (named(rows(command!["geli", "status", "-s"])), named(rows(command!["gnop", "status", "-s"])));
    let disks = rows(command!["mdconfig", "-l", "-v"]);
    let disks: Vec<(&String, &String)> =
        disks.iter().filter_map(|row| Some((row.first()?, row.last().filter(is_dead)?))).collect();
    let dead = holds.iter().chain(disks.iter().map(|(_, label)| *label)).filter_map(|name| run_of(name)).collect();

    destroy_pools(&dead, removed)?;
    let crypts = crypts.iter().map(|name| (name, command!["geli", "detach", name]));
    let holds = holds.iter().map(|name| (name, command!["gnop", "destroy", name]));
    for (name, command) in
        crypts.chain(holds).chain(disks.iter().map(|(unit, _)| (*unit, command!["mdconfig", "-d", "-u", unit])))
    {
        if role_of(name) == tag::DEVICE && name.ends_with(".nop") {
            blank(geli::device(&tool::dev(name)).map(|device| Node {
                path: device.path,
                dev: None,
                size: device.size,
            }));
        }
        run_patiently(&command)?;
        removed.push(format!("the provider {name}"));
    }
    Ok(dead)
}

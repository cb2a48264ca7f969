//! Removes what a killed run left: what bears our tag and belongs to no live run, and nothing else.

use super::tag::{self, Run};
use super::{Node, Stack, dm, filesystem, fill, geli, patiently, raid, run_patiently, signature, zfs};
use crate::error::{Context, Error, Result};
use crate::host::tool::{self, command, is_freebsd};
use crate::host::{self, block::Dev, mounts};
use crate::load::Buffer;
use std::collections::HashSet;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Which of a dead run's devices may be blanked now. Its own consent died with it.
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
    let dead = if is_freebsd() { sweep_geom(consent, &mut removed)? } else { sweep_mappings(consent, &mut removed)? };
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

/// Returns the runs that had one.
fn destroy_pools(dead: &HashSet<Run>, removed: &mut Vec<String>) -> Result<HashSet<Run>> {
    let pools = if dead.is_empty() { Vec::new() } else { zfs::pools().unwrap_or_default() };
    for pool in pools.iter().filter(|pool| run_of(pool).is_some_and(|run| dead.contains(&run))) {
        zfs::destroy(pool)?;
        removed.push(format!("the pool {pool}"));
    }
    Ok(pools.iter().filter_map(|pool| run_of(pool)).collect())
}

/// Blanks what a dead run wrote to a user's device. Our hold does not keep `dd` out, so a signature is
/// taken for data that has been put there since, unless the run's own layers account for it.
fn blank(node: Result<Node>, device: &str, consented: bool, had_layers: bool) {
    let blank = || {
        if !consented {
            return Err(Error::refused("this run has no consent to write to it"));
        }
        let node = node?;
        let file = node.open(true)?;
        let mut head = Buffer::new(signature::WINDOW.min(node.size.0) as usize)?;
        file.read_exact_at(&mut head, 0).or_failed("cannot read it")?;
        match signature::find(&head, &[]).filter(|_| !had_layers) {
            Some(found) => Err(Error::refused(format!("it now holds {found}"))),
            None => fill::blank(&file, node.size),
        }
    };
    if let Err(why) = blank() {
        crate::ui::warn(format!("a killed run had written test data to {device}, and it was not blanked: {why}"));
    }
}

fn sweep_mappings(consent: Consent, removed: &mut Vec<String>) -> Result<HashSet<Run>> {
    let ours = || Ok(dm::list()?.into_iter().filter(dm::is_ours).collect::<Vec<_>>());
    let all: Result<Vec<dm::Mapping>> = ours();
    let all = all?;
    let shown_alive = |run: Run| all.iter().any(|one| one.open && tag::parse(&one.name) == Some((run, tag::ALIVE)));
    let runs = all.iter().filter_map(|one| run_of(&one.name));
    let dead: HashSet<Run> = runs.filter(|run| !run.has_process() && !shown_alive(*run)).collect();
    let is_dead = |name: &str| run_of(name).is_some_and(|run| dead.contains(&run));

    let mut layered = destroy_pools(&dead, removed)?;
    let has_format = |one: &&dm::Mapping| role_of(&one.name) == "luks" || raid::on(one.dev).is_some();
    layered.extend(all.iter().filter(has_format).filter_map(|one| run_of(&one.name)));
    for mount in mounts::here().iter().filter(|mount| is_dead(&host::file_name(&mount.point))) {
        run_patiently(&command!["umount", mount.point.display()])?;
        layered.extend(run_of(&host::file_name(&mount.point)));
        removed.push(format!("the mount on {}", mount.point.display()));
    }
    // Each pass takes away the layers that nothing rests on.
    patiently(|| {
        loop {
            let left: Vec<dm::Mapping> = ours()?.into_iter().filter(|one| is_dead(&one.name)).collect();
            let (before, Some(first)) = (removed.len(), left.first()) else { return Ok(()) };
            for mapping in &left {
                let only_ours =
                    |array: &Dev| array.members().iter().all(|member| left.iter().any(|one| one.dev == *member));
                if let Some(array) =
                    raid::on(mapping.dev).filter(|array| array.holders().is_empty() && only_ours(array))
                {
                    let name = array.name();
                    raid::stop(array)?;
                    removed.push(format!("the array {name}"));
                } else if !mapping.open {
                    let mut nodes = Stack::default();
                    match role_of(&mapping.name) {
                        tag::DEVICE => {
                            let device = mapping.dev.members().pop();
                            let consented = consent.covers(|path| device.is_some() && Dev::of_node(path) == device);
                            let had_layers = run_of(&mapping.name).is_some_and(|run| layered.contains(&run));
                            blank(
                                Node::of(mapping.dev, &mut nodes),
                                &device.map(Dev::name).unwrap_or_default(),
                                consented,
                                had_layers,
                            );
                        }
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

fn sweep_geom(consent: Consent, removed: &mut Vec<String>) -> Result<HashSet<Run>> {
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

    let layered = destroy_pools(&dead, removed)?;
    let crypts = crypts.iter().map(|name| (name, command!["geli", "detach", name]));
    let holds = holds.iter().map(|name| (name, command!["gnop", "destroy", name]));
    for (name, command) in
        crypts.chain(holds).chain(disks.iter().map(|(unit, _)| (*unit, command!["mdconfig", "-d", "-u", unit])))
    {
        if role_of(name) == tag::DEVICE && name.ends_with(".nop") {
            let row = rows(command!["gnop", "status", "-s"]).into_iter().find(|row| row.first() == Some(name));
            let device = row.and_then(|mut row| row.pop()).unwrap_or_default();
            let node = geli::device(&tool::dev(name)).map(|held| Node { path: held.path, dev: None, size: held.size });
            let had_layers = run_of(name).is_some_and(|run| layered.contains(&run));
            blank(node, &device, consent.covers(|path| geli::provider(path) == device), had_layers);
        }
        run_patiently(&command)?;
        removed.push(format!("the provider {name}"));
    }
    Ok(dead)
}

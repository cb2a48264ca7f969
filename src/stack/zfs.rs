//! A throwaway ZFS mirror, through zpool.

use super::{Node, Stack, filesystem, patiently, tag};
use crate::error::{Error, Result};
use crate::host::tool::{self, command};
use crate::load::Surface;
use crate::macros::regex;
use crate::plan::{Checksum, Setup};
use std::path::Path;

/// Where the pool is mounted under its alternate root.
pub const FOLDER: &str = "pool";

/// `-R` keeps the pool out of the cache file. With compression off and only metadata cached,
/// every byte passes through the encryption.
pub fn command(pool: &str, setup: &Setup, members: &[Node], root: &Path) -> Vec<String> {
    let checksum = format!("checksum={}", setup.checksum.unwrap_or(Checksum::Fletcher4));
    let mut words =
        command!["zpool", "create", "-f", "-R", root.display(), "-m", format!("/{FOLDER}"), "-o", "ashift=12"];
    words.extend(
        ["compression=off", "primarycache=metadata", "atime=off", &checksum]
            .iter()
            .flat_map(|option| command!["-O", option]),
    );
    words.extend(command![pool, "mirror"]);
    words.extend(members.iter().map(|member| member.path.display().to_string()));
    words
}

pub fn pools() -> Result<Vec<String>> {
    Ok(tool::run(&command!["zpool", "list", "-H", "-o", "name"])?.lines().map(String::from).collect())
}

pub fn destroy(pool: &str) -> Result<()> {
    patiently(|| {
        if pools()?.iter().any(|name| name == pool) {
            tool::run(&command!["zpool", "destroy", "-f", pool]).map(drop)
        } else {
            Ok(())
        }
    })
}

/// Whether `zpool status` shows the pool, its mirror and so many members, all online.
fn is_whole(status: &str, members: usize) -> bool {
    let states: Vec<bool> =
        regex!(r"(?m)^\s+\S+\s+([A-Z]+)\s+[0-9]").captures_iter(status).map(|row| &row[1] == "ONLINE").collect();
    states == vec![true; members + 2]
}

pub fn create(setup: &Setup, members: &[Node], stack: &mut Stack) -> Result<Surface> {
    let (root, pool) = (filesystem::mount_point(stack)?, tag::name("pool"));
    let made = pool.clone();
    stack.push(move || destroy(&made));
    tool::run(&command(&pool, setup, members, &root))?;
    if !is_whole(&tool::run(&command!["zpool", "status", pool])?, members.len()) {
        return Err(Error::failed("the new pool is not a whole mirror"));
    }
    // Up to OpenZFS 2.2 O_DIRECT is ignored, so the same path is taken on every version.
    filesystem::file_in(&root.join(FOLDER), members.iter().map(|member| member.size).min().unwrap_or_default(), false)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_degraded_mirror_is_not_whole() {
        let status = |state| {
            format!(
                " state: ONLINE\n\tNAME STATE READ\n\tp ONLINE 0 0 0\n\t  mirror-0 ONLINE 0 0 0\n\t    a.eli ONLINE 0 0 0\n\t    b.eli {state} 0 0 0\n"
            )
        };
        assert!(super::is_whole(&status("ONLINE"), 2));
        assert!(!super::is_whole(&status("FAULTED"), 2));
    }
}

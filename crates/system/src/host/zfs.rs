//! The OpenZFS dataset under a folder.

use super::block::Dev;
use super::tool::{self, command};
use super::{freebsd, mounts, number, read};
use crate::error::Result;
use crate::facts::OpenZfs;
use lazy_regex::regex_find;
use std::path::{Path, PathBuf};

pub struct Dataset(String);

/// A user's PATH often lacks sbin, and these questions need no root.
fn ask(mut words: Vec<String>) -> Result<String> {
    if tool::find(&words[0]).is_none() {
        words[0].insert_str(0, "/sbin/");
    }
    tool::run(&words)
}

impl Dataset {
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    pub fn holding(folder: &Path) -> Option<Self> {
        if tool::is_freebsd() {
            let filesystem = freebsd::MountedFilesystem::holding(folder).ok()?;
            return (filesystem.kind == "zfs").then_some(Self(filesystem.source));
        }
        let mount = mounts::holding(folder).filter(|mount| mount.filesystem == "zfs")?;
        Some(Self(mount.source.to_str()?.into()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_encrypted(&self) -> bool {
        let mut words = command!["zfs", "get", "-Ho", "value", "--", "encryption"];
        words.push(self.0.clone());
        ask(words).is_ok_and(|cipher| cipher.starts_with("aes"))
    }

    pub fn pool(&self) -> &str {
        self.0.split(['/', '@']).next().unwrap_or_default()
    }

    /// The path of each of the pool's members, and whether it is still there.
    pub fn members(&self) -> Result<Vec<(PathBuf, bool)>> {
        const GONE: [&str; 4] = ["UNAVAIL", "REMOVED", "OFFLINE", "FAULTED"];
        let mut members = Vec::new();
        for line in ask(command!["zpool", "list", "-vHP", self.pool()])?.lines() {
            let is_gone = line.split_whitespace().any(|word| GONE.contains(&word));
            let path = regex_find!(r"^\s*/[^\t]*", line);
            members.extend(path.map(|path| (path.trim_start().into(), !is_gone)));
        }
        Ok(members)
    }

    /// The pool's devices, or none if one of them is a file or cannot be found.
    pub fn devices(&self) -> Vec<Dev> {
        let members = self.members().unwrap_or_default();
        let all: Option<_> = members.iter().map(|(path, _)| Dev::of_node(path)).collect();
        all.unwrap_or_default()
    }

    /// How many reads of the pool have gone around the ARC. `None` where none can, as before OpenZFS 2.3.
    pub fn direct_reads(&self) -> Option<u64> {
        number("/sys/module/zfs/parameters/zfs_dio_enabled").filter(|on| *on == 1)?;
        let counts = read(format!("/proc/spl/kstat/zfs/{}/iostats", self.pool()))?;
        let line = counts
            .lines()
            .find(|line| line.starts_with("direct_read_count"))?;
        line.split_whitespace().next_back()?.parse().ok()
    }
}

/// The OpenZFS that is loaded, if one is.
pub fn loaded() -> Option<OpenZfs> {
    let parameter = |name: &str| read(format!("/sys/module/zfs/parameters/{name}"));
    Some(OpenZfs {
        version: if tool::is_freebsd() {
            tool::sysctl("vfs.zfs.version.module")?
        } else {
            read("/sys/module/zfs/version")?
        },
        aes: parameter("icp_aes_impl"),
        gcm: parameter("icp_gcm_impl"),
    })
}

//! What is mounted, here and in other mount namespaces.

use super::block::Dev;
use super::zfs::Dataset;
use super::{entries, read};
use lazy_regex::regex;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub device: Dev,
    pub point: PathBuf,
    pub filesystem: String,
    pub source: PathBuf,
    /// Those of the filesystem, such as `discard`.
    pub options: Vec<String>,
}

impl Mount {
    /// The block device behind the mount. btrfs reports a number that is no device's.
    pub fn block_device(&self) -> Option<Dev> {
        if self.device.major != 0 {
            Some(self.device)
        } else {
            Dev::of_node(&self.source)
        }
    }
}

/// The kernel writes spaces in a path as octal escapes.
fn path(text: &str) -> PathBuf {
    let unescaped = regex!(r"\\([0-3][0-7]{2})").replace_all(text, |code: &regex::Captures| {
        char::from(u8::from_str_radix(&code[1], 8).unwrap_or(b'?')).to_string()
    });
    PathBuf::from(unescaped.as_ref())
}

/// The devices and files that are in use as swap.
pub fn swaps() -> Vec<PathBuf> {
    let listing = read("/proc/swaps").unwrap_or_default();
    listing
        .lines()
        .skip(1)
        .filter_map(|line| line.split_whitespace().next())
        .map(path)
        .collect()
}

fn parse(mountinfo: &str) -> Vec<Mount> {
    let mount = |line: &str| {
        let (left, right) = line.split_once(" - ")?;
        let (left, mut right): (Vec<&str>, _) = (left.split(' ').collect(), right.split(' '));
        let device = left.get(2)?.parse().ok()?;
        Some(Mount {
            device,
            point: path(left.get(4)?),
            filesystem: right.next()?.into(),
            source: path(right.next()?),
            options: right
                .next()
                .unwrap_or_default()
                .split(',')
                .map(String::from)
                .collect(),
        })
    };
    mountinfo.lines().filter_map(mount).collect()
}

pub fn here() -> Vec<Mount> {
    parse(&read("/proc/self/mountinfo").unwrap_or_default())
}

/// The mounts of every namespace that has a process in it, other than ours.
pub fn elsewhere() -> Vec<Mount> {
    let mut seen: HashSet<PathBuf> = std::fs::read_link("/proc/self/ns/mnt")
        .into_iter()
        .collect();
    let is_new = |process: &PathBuf| {
        std::fs::read_link(process.join("ns/mnt")).is_ok_and(|namespace| seen.insert(namespace))
    };
    let processes = entries("/proc").into_iter().filter(is_new);
    processes
        .filter_map(|process| read(process.join("mountinfo")))
        .flat_map(|text| parse(&text))
        .collect()
}

/// The mount that holds `path`: the deepest, and of equals the latest.
pub fn holding(path: &Path) -> Option<Mount> {
    let path = path.canonicalize().ok()?;
    here()
        .into_iter()
        .filter(|mount| path.starts_with(&mount.point))
        .max_by_key(|mount| mount.point.as_os_str().len())
}

/// The block devices of the filesystem that holds `path`. None for one in memory or on a network.
pub fn devices_of_folder(path: &Path) -> Vec<Dev> {
    holding(path)
        .map(|mount| devices_of_mount(&mount))
        .unwrap_or_default()
}

/// A mount names one device, even where the filesystem has several.
pub fn devices_of_mount(mount: &Mount) -> Vec<Dev> {
    let source = mount.source.to_string_lossy();
    let node = |path: &str| Dev::of_node(Path::new(path));

    match (mount.filesystem.as_str(), mount.block_device()) {
        ("btrfs", Some(dev)) => with_btrfs_peers(dev),
        ("bcachefs", _) => source.split(':').filter_map(node).collect(),
        ("zfs", _) => {
            let members = Dataset::named(&source).members().unwrap_or_default();
            members
                .iter()
                .filter_map(|(path, _)| Dev::of_node(path))
                .collect()
        }
        (_, dev) => dev.into_iter().collect(),
    }
}

/// All the devices of the filesystem on `device`. Only btrfs has more than its mount names.
pub fn with_btrfs_peers(device: Dev) -> Vec<Dev> {
    let devices = |folder: PathBuf| {
        entries(folder.join("devices"))
            .iter()
            .filter_map(|one| Dev::of_folder(one))
            .collect()
    };
    entries("/sys/fs/btrfs")
        .into_iter()
        .map(devices)
        .find(|all: &Vec<Dev>| all.contains(&device))
        .unwrap_or(vec![device])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_spaces_and_optional_fields_are_read() {
        let mounts =
            parse("36 25 8:17 / /mnt/my\\040disk rw shared:1 master:2 - ext4 /dev/sdb1 rw");
        assert_eq!(
            (mounts[0].device.to_string(), &mounts[0].point),
            ("8:17".into(), &PathBuf::from("/mnt/my disk"))
        );
        assert_eq!(mounts[0].filesystem, "ext4");
    }
}

//! Where results are kept. An existing file is never overwritten.

use crate::case::Workload;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use system::error::{Context, Error, Result};

const EXTENSION: &str = "jsonl";

fn taken(path: &Path) -> Error {
    Error::usage(format!("{} exists, and is not overwritten", path.display()))
        .help("choose another name, remove it, or go on with it by --resume")
}

/// Fails as `create` would, before any time is spent.
pub fn check_free(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(taken(path));
    }
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    rustix::fs::access(parent, rustix::fs::Access::WRITE_OK)
        .or_usage(format!("cannot write in {}", parent.display()))
}

pub fn create(path: &Path) -> Result<File> {
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(taken(path)),
        other => other.or_usage(format!("cannot create {}", path.display())),
    }
}

/// A new file in the state folder. Names sort by time.
pub fn create_next() -> Result<(File, PathBuf)> {
    let folder = system::host::state_folder()?;
    fs::create_dir_all(&folder).or_usage(format!("cannot create {}", folder.display()))?;
    loop {
        let stamp = humantime::format_rfc3339_millis(SystemTime::now())
            .to_string()
            .replace(['-', ':'], "");
        let path = folder.join(format!("{stamp}.{EXTENSION}"));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            other => {
                return Ok((
                    other.or_usage(format!("cannot create {}", path.display()))?,
                    path,
                ));
            }
        }
    }
}

/// What a run did, apart from the encryption that it tried.
#[derive(PartialEq)]
struct Kind {
    is_search: bool,
    is_of_volume: bool,
    works: HashSet<(Workload, bool)>,
}

impl Kind {
    fn of(path: &Path) -> Option<Self> {
        let mut line = Vec::new();
        BufReader::new(File::open(path).ok()?)
            .read_until(b'\n', &mut line)
            .ok()?;
        let header = super::file::read(&line[..]).ok()?.0.header;
        Some(Self {
            is_search: header.settings.strategy.purpose().is_some(),
            is_of_volume: header.setup_in_use().is_some(),
            works: header
                .cases
                .iter()
                .map(|case| (case.workload, case.setup.in_memory()))
                .collect(),
        })
    }

    fn overlaps(&self, other: &Self) -> bool {
        (self.is_search, self.is_of_volume) == (other.is_search, other.is_of_volume)
            && !self.works.is_disjoint(&other.works)
    }
}

/// The latest result, after the latest before it that is of the same kind, or else did some of the same work.
pub fn last_two_alike() -> Result<Vec<PathBuf>> {
    /// A run further back than this is not what anyone means.
    const MOST_SEARCHED: usize = 50;

    let mut paths = last_of(2..=MOST_SEARCHED)?;
    let latest = paths.split_off(paths.len() - 1);
    let Some(kind) = Kind::of(&latest[0]) else {
        // Opening it says what is wrong.
        return last(2);
    };
    let earlier: Vec<(PathBuf, Kind)> = paths
        .into_iter()
        .rev()
        .filter_map(|path| Kind::of(&path).map(|kind| (path, kind)))
        .collect();
    let same = earlier.iter().find(|(_, other)| *other == kind);
    let (path, _) = same
        .or(earlier.iter().find(|(_, other)| other.overlaps(&kind)))
        .ok_or_else(|| {
            Error::usage("no earlier saved run is of the same kind as the last one")
                .help("repeat that run, or name two result files")
        })?;
    Ok([vec![path.clone()], latest].concat())
}

/// The latest `count` results, oldest first.
pub fn last(count: usize) -> Result<Vec<PathBuf>> {
    last_of(count..=count)
}

fn last_of(wanted: RangeInclusive<usize>) -> Result<Vec<PathBuf>> {
    let count = *wanted.start();
    let folder = system::host::state_folder().map_err(|error| error.help("name a result file"))?;
    let mut paths = system::host::entries(&folder);
    paths.retain(|path| path.extension().is_some_and(|end| end == EXTENSION));

    let mut found: Vec<PathBuf> = paths
        .into_iter()
        .rev()
        .filter(|path| has_header(path))
        .take(*wanted.end())
        .collect();
    if found.len() < count {
        let held = system::text::count(found.len(), "saved run");
        return Err(Error::usage(format!(
            "{} holds {held}, and this needs {count}",
            folder.display()
        ))
        .help(
            "run `cryptmark` first, or name result files; runs made with sudo are in root's folder",
        ));
    }
    found.reverse();
    Ok(found)
}

/// A full disk or a power cut can leave a file that ends within its first line.
fn has_header(path: &Path) -> bool {
    let mut line = Vec::new();
    let read = File::open(path).and_then(|file| BufReader::new(file).read_until(b'\n', &mut line));

    // One that cannot be read is not passed over: opening it says why.
    let is_cut_off = read.is_ok() && !line.ends_with(b"\n");
    if is_cut_off {
        system::ui::warn(format!(
            "{} holds no run, and is passed over",
            path.display()
        ));
    }
    !is_cut_off
}

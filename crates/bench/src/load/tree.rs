//! Many small files: making them, and reading them back.

use super::buffer::{Buffer, stamp};
use super::lane::Tally;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, mkdirat, openat, statat};
use std::fs::File;
use std::io::{Read, Write};
use std::time::Instant;
use system::error::{Context, Result};
use system::units::Bytes;

const IN_A_FOLDER: u64 = 50;

/// What one direction took, from its first file to its last.
pub struct Pass {
    pub tally: Tally,
    pub seconds: f64,
}

fn open(folder: &File, name: impl rustix::path::Arg, flags: OFlags) -> std::io::Result<File> {
    Ok(openat(
        folder,
        name,
        flags | OFlags::CLOEXEC,
        Mode::RUSR | Mode::WUSR,
    )?
    .into())
}

fn subfolder(parent: &File, name: &str) -> std::io::Result<File> {
    mkdirat(parent, name, Mode::RWXU)?;
    open(parent, name, OFlags::DIRECTORY)
}

#[cfg(target_os = "linux")]
pub fn sync_filesystem(folder: &File) -> std::io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn sync_filesystem(_: &File) -> std::io::Result<()> {
    rustix::fs::sync();
    Ok(())
}

/// Makes the tree `name` of `count` files, and waits until it is on the disk, or in what `flush_below` empties.
pub fn create(
    parent: &File,
    name: &str,
    count: u64,
    size: Bytes,
    flush_below: impl FnOnce() -> std::io::Result<()>,
) -> Result<Pass> {
    let mut content = Buffer::noise(size.0 as usize)?;
    let mut tally = Tally::new()?;
    let start = Instant::now();
    let failed = "I/O error while making files";
    let root = subfolder(parent, name).or_failed(failed)?;

    for first in (0..count).step_by(IN_A_FOLDER as usize) {
        system::interrupt::check()?;
        let folder = subfolder(&root, &format!("folder-{first}")).or_failed(failed)?;
        for number in first..count.min(first + IN_A_FOLDER) {
            stamp(&mut content, fastrand::u64(..));
            let begun = Instant::now();
            let file = open(
                &folder,
                format!("a-small-file-{number}.txt"),
                OFlags::WRONLY | OFlags::CREATE,
            );
            file.and_then(|mut file| file.write_all(&content))
                .or_failed(failed)?;
            tally.count(size.0, begun.elapsed());
        }
    }

    sync_filesystem(&root)
        .and_then(|()| flush_below())
        .or_failed("I/O error while flushing")?;
    Ok(Pass {
        tally,
        seconds: start.elapsed().as_secs_f64(),
    })
}

/// The names in a folder, each looked at as `ls -l` would.
fn list(folder: &File) -> std::io::Result<Vec<std::ffi::CString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = entry?.file_name().to_owned();
        if !name.to_bytes().starts_with(b".") {
            statat(folder, &name, AtFlags::empty())?;
            names.push(name);
        }
    }
    Ok(names)
}

/// Lists the tree `name`, and reads every file that it finds.
pub fn read_back(parent: &File, name: &str) -> Result<Pass> {
    let mut content = Vec::new();
    let mut tally = Tally::new()?;
    let start = Instant::now();
    let failed = "I/O error while reading files";
    let root = open(parent, name, OFlags::DIRECTORY).or_failed(failed)?;

    for name in list(&root).or_failed(failed)? {
        system::interrupt::check()?;
        let folder = open(&root, name, OFlags::DIRECTORY).or_failed(failed)?;
        for name in list(&folder).or_failed(failed)? {
            content.clear();
            let begun = Instant::now();
            let file = open(&folder, name, OFlags::RDONLY);
            let length = file
                .and_then(|mut file| file.read_to_end(&mut content))
                .or_failed(failed)?;
            tally.count(length as u64, begun.elapsed());
        }
    }
    Ok(Pass {
        tally,
        seconds: start.elapsed().as_secs_f64(),
    })
}

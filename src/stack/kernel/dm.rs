//! Device-mapper, by ioctl: only that can pin a driver, keep udev away and work with no tools installed.
//! The layouts are those of linux/dm-ioctl.h.

use super::ioctl::{self, DM_HEADER};
use super::tag;
use super::teardown::{Teardown, patiently};
use crate::error::{Context, Result};
use crate::host::block::Dev;
use crate::units::{Bytes, SECTOR};
use rustix::io::Errno;
use std::fs::File;
use std::io;
use zeroize::Zeroizing;

const LIST_DEVICES: u8 = 2;
const CREATE: u8 = 3;
const REMOVE: u8 = 4;
const RESUME: u8 = 6;
const STATUS: u8 = 7;
const LOAD: u8 = 9;
const TABLE: u8 = 12;
const LIST_TARGETS: u8 = 13;

const READ_ONLY: u32 = 1;
const WANT_TABLE: u32 = 1 << 4;
const BUFFER_FULL: u32 = 1 << 8;
/// Neither freeze a filesystem nor wait for queued requests, both of which would write.
const NO_FLUSH: u32 = 1 << 10 | 1 << 11;
/// The kernel wipes its copy of the buffer, which may hold a key.
const SECURE: u32 = 1 << 15;
/// A mapping that is open goes when its last user does.
const DEFERRED: u32 = 1 << 17;
/// Tells every udev rule to leave the device alone, as libdevmapper's private devices do.
const PRIVATE_COOKIE: u32 = 0x4f << 16;
/// The length of `struct dm_target_spec`.
const TARGET: usize = 40;

struct Reply(Zeroizing<Vec<u8>>);

impl Reply {
    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        self.0
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .unwrap_or([0; N])
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_ne_bytes(self.bytes(at))
    }

    fn text(&self, at: usize) -> String {
        let rest = self.0.get(at..).unwrap_or_default();
        String::from_utf8_lossy(rest.split(|byte| *byte == 0).next().unwrap_or_default())
            .into_owned()
    }

    fn data(&self) -> usize {
        self.word(16) as usize
    }

    /// The starts of a list's items, each of which has the distance to the next at `link`.
    fn items(&self, link: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.data()), move |at| {
            Some(at + self.word(at + link) as usize).filter(|next| next != at)
        })
    }
}

fn call(command: u8, name: &str, flags: u32, payload: &[u8]) -> io::Result<Reply> {
    let control = File::open("/dev/mapper/control")?;
    let uuid = if command == CREATE {
        tag::uuid(name)
    } else {
        String::new()
    };
    let mut room = 4096;
    loop {
        let mut buffer = Zeroizing::new(vec![0; DM_HEADER + payload.len() + room]);
        let mut put = |at: usize, bytes: &[u8]| buffer[at..][..bytes.len()].copy_from_slice(bytes);
        let cookie = if matches!(command, RESUME | REMOVE) {
            PRIVATE_COOKIE
        } else {
            0
        };
        for (at, word) in [
            (0, 4),
            (16, DM_HEADER as u32),
            (20, u32::from(command == LOAD)),
            (28, flags | SECURE),
            (32, cookie),
        ] {
            put(at, &word.to_ne_bytes());
        }
        put(48, &name.as_bytes()[..name.len().min(127)]);
        put(176, uuid.as_bytes());
        put(DM_HEADER, payload);
        ioctl::dm(&control, command, &mut buffer)?;
        let reply = Reply(buffer);
        if reply.word(28) & BUFFER_FULL == 0 {
            return Ok(reply);
        }
        room *= 8;
    }
}

/// The minor version of the crypt target, if it is loaded. Vendors backport, so features go by this.
pub fn crypt_version() -> Option<u32> {
    let reply = call(LIST_TARGETS, "", 0, &[]).ok()?;
    reply
        .items(0)
        .find(|at| reply.text(at + 16) == "crypt")
        .map(|at| reply.word(at + 8))
}

/// One line of a table.
pub struct TableLine {
    pub kind: String,
    pub size: Bytes,
    /// For crypt, this holds the key.
    pub parameters: Zeroizing<String>,
}

impl TableLine {
    pub fn new(kind: &str, size: Bytes, parameters: impl Into<Zeroizing<String>>) -> Self {
        Self {
            kind: kind.into(),
            size,
            parameters: parameters.into(),
        }
    }

    fn load(&self, name: &str, read_only: bool) -> io::Result<Reply> {
        let mut payload = Zeroizing::new(vec![0; TARGET + self.parameters.len() + 1]);
        payload[8..16].copy_from_slice(&self.size.sectors().to_ne_bytes());
        payload[24..][..self.kind.len()].copy_from_slice(self.kind.as_bytes());
        payload[TARGET..][..self.parameters.len()].copy_from_slice(self.parameters.as_bytes());
        call(LOAD, name, if read_only { READ_ONLY } else { 0 }, &payload)
    }
}

/// Makes a mapping that has no table yet.
pub(in crate::stack) fn create(name: &str, teardown: &mut Teardown) -> Result<Dev> {
    let reply = call(CREATE, name, 0, &[]).or_failed("cannot create a mapping")?;

    let made = name.to_string();
    teardown.push(move || patiently(|| remove(&made)));
    Ok(Dev::from_raw(u64::from_ne_bytes(reply.bytes(40))))
}

pub(in crate::stack) fn start(name: &str, line: &TableLine, read_only: bool) -> Result<()> {
    line.load(name, read_only)
        .or_failed(format!("the kernel refused the {} mapping", line.kind))?;
    call(RESUME, name, 0, &[])
        .map(drop)
        .or_failed("cannot start a mapping")
}

/// Has the kernel remove a mapping once nothing has it open, and then gives it its real table.
pub(in crate::stack) fn start_deferred(name: &str, line: &TableLine) -> Result<()> {
    call(REMOVE, name, DEFERRED, &[]).or_failed("cannot tie a mapping to this process")?;
    start(name, line, true)
}

/// A mapping that never goes live, to ask the kernel which tables it would take.
pub struct Probe(String);

impl Probe {
    pub fn new(teardown: &mut Teardown) -> Result<Self> {
        let name = tag::name("probe");
        create(&name, teardown).map(|_| Self(name))
    }

    pub fn accepts(&self, line: &TableLine) -> io::Result<()> {
        line.load(&self.0, false).map(drop)
    }
}

/// Cuts a live mapping off from its device: from now on, what is written to it goes nowhere.
pub fn fence(name: &str, size: Bytes) -> Result<()> {
    let load = |kind: &str| TableLine::new(kind, size, String::new()).load(name, false);

    // ZFS hangs on errors, but `zero` is a module that a kernel may lack.
    load("zero")
        .or_else(|_| load("error"))
        .and_then(|_| call(RESUME, name, NO_FLUSH, &[]))
        .map(drop)
        .or_failed(format!("cannot cut the mapping {name} off from its device"))
}

pub(in crate::stack) fn remove(name: &str) -> Result<()> {
    match call(REMOVE, name, 0, &[]) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => {}
        other => drop(other.or_failed(format!("cannot remove the mapping {name}"))?),
    }

    // Without udev, cryptsetup makes this node by itself.
    let _ = std::fs::remove_file(crate::host::tool::dev("mapper").join(name));
    Ok(())
}

/// The table that is really in force.
pub fn table(name: &str) -> Result<Vec<TableLine>> {
    let reply =
        call(TABLE, name, WANT_TABLE, &[]).or_failed(format!("cannot read the mapping {name}"))?;
    let starts = std::iter::successors(Some(reply.data()), |at| {
        Some(reply.data() + reply.word(at + 20) as usize)
    });
    let line = |at: usize| TableLine {
        kind: reply.text(at + 24),
        size: Bytes(u64::from_ne_bytes(reply.bytes(at + 8)) * SECTOR),
        parameters: reply.text(at + TARGET).into(),
    };
    Ok(starts.take(reply.word(20) as usize).map(line).collect())
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub name: String,
    pub uuid: String,
    pub dev: Dev,
    pub open: bool,
}

pub fn find(name: &str) -> Option<Mapping> {
    let reply = call(STATUS, name, 0, &[]).ok()?;
    let dev = Dev::from_raw(u64::from_ne_bytes(reply.bytes(40)));
    Some(Mapping {
        name: name.into(),
        uuid: reply.text(176),
        dev,
        open: reply.word(24) > 0,
    })
}

/// Every mapping. A kernel without device-mapper has none.
pub fn list() -> Result<Vec<Mapping>> {
    let absent = |error: &io::Error| {
        matches!(
            Errno::from_io_error(error),
            Some(Errno::NOENT | Errno::NODEV | Errno::NXIO)
        )
    };
    let reply = match call(LIST_DEVICES, "", 0, &[]) {
        Err(error) if absent(&error) => return Ok(Vec::new()),
        other => other
            .or_refused("cannot list mappings")
            .map_err(|error| error.help("run it as root"))?,
    };
    Ok(reply
        .items(8)
        .map(|at| reply.text(at + 12))
        .filter(|name| !name.is_empty())
        .filter_map(|name| find(&name))
        .collect())
}

pub fn is_ours(mapping: &Mapping) -> bool {
    tag::is_ours(&mapping.name, &mapping.uuid)
}

//! Loop devices that detach by themselves when their last user goes, however the run ends.

use super::ioctl::{LOOP_CONFIG, Loop, loop_device};
use super::{Node, Stack, patiently};
use crate::error::{Context, Error, Result};
use crate::host::{self, block::Dev};
use crate::units::Bytes;
use rustix::io::Errno;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

const CONTROL: &str = "/dev/loop-control";
const READ_ONLY: u32 = 1;
const AUTOCLEAR: u32 = 4;
const DIRECT_IO: u32 = 16;

/// The part of a file that a loop device shows, and how.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: Bytes,
    pub size: Bytes,
    pub sector: u32,
    pub read_only: bool,
}

pub fn is_ready() -> bool {
    File::open(CONTROL).is_ok()
}

fn configure(device: &File, backing: &File, window: Window) -> io::Result<u32> {
    let flags = AUTOCLEAR | DIRECT_IO | if window.read_only { READ_ONLY } else { 0 };
    let mut config = [0; LOOP_CONFIG];
    let mut put = |at: usize, bytes: &[u8]| config[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, &backing.as_raw_fd().to_ne_bytes());
    put(4, &window.sector.to_ne_bytes());
    put(32, &window.start.0.to_ne_bytes());
    put(40, &window.size.0.to_ne_bytes());
    put(60, &flags.to_ne_bytes());
    match loop_device(device, Loop::Configure(&config)) {
        // Before Linux 5.8 it takes three steps. Between them udev would see the whole of a user's device.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && !window.read_only => {
            loop_device(device, Loop::SetFile(backing))?;
            let _ = loop_device(device, Loop::SetDirect);
            loop_device(device, Loop::SetStatus(&config)).inspect_err(|_| drop(loop_device(device, Loop::Clear)))
        }
        other => other,
    }
}

/// Returns the device, and whether it bypasses the page cache.
pub fn attach(backing: &File, window: Window, stack: &mut Stack) -> Result<(Node, bool)> {
    let control = File::open(CONTROL).or_failed("cannot open the loop control device")?;
    // Another program may take the free device first.
    for _ in 0..16 {
        let number = loop_device(&control, Loop::GetFree).or_failed("no loop device is free")?;
        let dev: Option<Dev> = host::read(format!("/sys/block/loop{number}/dev")).and_then(|text| text.parse().ok());
        let dev = dev.ok_or_else(|| Error::failed("the loop device is not in /sys").help("mount sysfs on /sys"))?;
        let node = Node::of(dev, stack)?;
        let device = File::options()
            .read(true)
            .write(!window.read_only)
            .open(&node.path)
            .or_failed("cannot open a loop device")?;
        match configure(&device, backing, window) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::BUSY) => continue,
            other => other.or_failed("cannot set up a loop device")?,
        };
        let identity = move || (dev.attribute("loop/backing_file"), dev.attribute("diskseq"));
        let ours = identity();
        stack.push(move || {
            patiently(|| {
                if identity() == ours { Err(Error::failed(format!("loop{number} is still in use"))) } else { Ok(()) }
            })
        });
        stack.hold(device);
        return Ok((Node { size: window.size, ..node }, dev.attribute("loop/dio").as_deref() == Some("1")));
    }
    Err(Error::failed("other programs keep taking the free loop devices"))
}

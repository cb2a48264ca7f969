//! The ioctls of device-mapper and loop devices. Their arguments are built as bytes by the callers.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// The length of `struct dm_ioctl`, and where it keeps the length of the whole buffer.
pub const DM_HEADER: usize = 312;
const DM_DATA_SIZE: usize = 12;
/// The length of `struct loop_config`.
pub const LOOP_CONFIG: usize = 304;

fn checked(result: libc::c_int) -> io::Result<u32> {
    u32::try_from(result).map_err(|_| io::Error::last_os_error())
}

pub fn dm(control: &File, command: u8, buffer: &mut [u8]) -> io::Result<()> {
    let length =
        u32::try_from(buffer.len()).ok().filter(|_| buffer.len() >= DM_HEADER).ok_or(io::ErrorKind::InvalidInput)?;
    buffer[DM_DATA_SIZE..][..4].copy_from_slice(&length.to_ne_bytes());
    let request = rustix::ioctl::opcode::read_write::<[u8; DM_HEADER]>(0xfd, command);
    // SAFETY: the kernel reads and writes at most `data_size` bytes, which was just set to the buffer's length.
    checked(unsafe { libc::ioctl(control.as_raw_fd(), request as _, buffer.as_mut_ptr()) }).map(drop)
}

pub enum Loop<'a> {
    GetFree,
    Configure(&'a [u8; LOOP_CONFIG]),
    SetFile(&'a File),
    /// Takes the `loop_info64` out of a `loop_config`.
    SetStatus(&'a [u8; LOOP_CONFIG]),
    SetDirect,
    Clear,
}

pub fn loop_device(device: &File, request: Loop) -> io::Result<u32> {
    // The numbers are linux/loop.h's.
    let (number, argument): (u16, usize) = match request {
        Loop::GetFree => (0x4C82, 0),
        Loop::Configure(config) => (0x4C0A, config.as_ptr() as usize),
        Loop::SetFile(file) => (0x4C00, file.as_raw_fd() as usize),
        Loop::SetStatus(config) => (0x4C04, config[8..].as_ptr() as usize),
        Loop::SetDirect => (0x4C08, 1),
        Loop::Clear => (0x4C01, 0),
    };
    // SAFETY: each request takes a number, or only reads a structure that lies within the borrowed array.
    checked(unsafe { libc::ioctl(device.as_raw_fd(), number as _, argument) })
}

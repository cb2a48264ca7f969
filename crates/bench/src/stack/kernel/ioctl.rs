//! The ioctls of loop devices.
#![allow(unsafe_code)]

use linux_raw_sys::loop_device::{self as linux, loop_config};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

fn checked(result: libc::c_int) -> io::Result<u32> {
    u32::try_from(result).map_err(|_| io::Error::last_os_error())
}

pub fn empty_loop_config() -> loop_config {
    // SAFETY: it is a C structure of numbers, for which zero is valid.
    unsafe { std::mem::zeroed() }
}

pub enum Loop<'a> {
    GetFree,
    Configure(&'a loop_config),
    SetFile(&'a File),
    /// Takes the `loop_info64` out of a `loop_config`.
    SetStatus(&'a loop_config),
    SetDirect,
    Clear,
}

pub fn loop_device(device: &File, request: Loop) -> io::Result<u32> {
    let (number, argument): (u32, usize) = match request {
        Loop::GetFree => (linux::LOOP_CTL_GET_FREE, 0),
        Loop::Configure(config) => (linux::LOOP_CONFIGURE, std::ptr::from_ref(config) as usize),
        Loop::SetFile(file) => (linux::LOOP_SET_FD, file.as_raw_fd() as usize),
        Loop::SetStatus(config) => (linux::LOOP_SET_STATUS64, &raw const config.info as usize),
        Loop::SetDirect => (linux::LOOP_SET_DIRECT_IO, 1),
        Loop::Clear => (linux::LOOP_CLR_FD, 0),
    };

    // SAFETY: each request takes a number, or only reads the structure that is borrowed for it.
    checked(unsafe { libc::ioctl(device.as_raw_fd(), number as _, argument) })
}

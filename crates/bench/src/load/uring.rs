//! A queue of requests through io_uring.
#![allow(unsafe_code)]

use super::lane::{IoRequest, Lane};
use super::queue::Ring;
use io_uring::{IoUring, Probe, opcode, types};
use std::io;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use system::error::{Context, Result};

pub fn works() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let mut probe = Probe::new();
        IoUring::new(2)
            .and_then(|ring| ring.submitter().register_probe(&mut probe))
            .is_ok()
            && probe.is_supported(opcode::Read::CODE)
    });
    *WORKS
}

/// A ring that is never dropped with a request in flight.
pub struct Uring {
    ring: IoUring,
    in_flight: usize,
}

impl Uring {
    pub fn new(depth: usize) -> io::Result<Self> {
        let entries = depth.next_power_of_two() as u32;
        // Since Linux 6.1, completions can wait until they are asked for, which spares interrupts.
        let quiet = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .build(entries);
        Ok(Self {
            ring: quiet.or_else(|_| IoUring::new(entries))?,
            in_flight: 0,
        })
    }
}

impl Ring for Uring {
    fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    fn wait(&mut self, done: &mut Vec<(usize, i32)>) -> Result<()> {
        match self.ring.submit_and_wait(1) {
            Err(error)
                if !matches!(
                    error.kind(),
                    io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
                ) =>
            {
                return Err(error).or_failed("io_uring");
            }
            _ => {}
        }
        done.clear();
        done.extend(
            self.ring
                .completion()
                .map(|entry| (entry.user_data() as usize, entry.result())),
        );
        self.in_flight -= done.len();
        Ok(())
    }

    unsafe fn push(
        &mut self,
        lane: &Lane,
        index: usize,
        request: &IoRequest,
        piece: &mut [u8],
    ) -> Result<()> {
        let file = types::Fd(lane.surface.file.as_raw_fd());
        let length = piece.len() as u32;
        let entry = if request.write {
            opcode::Write::new(file, piece.as_ptr(), length)
                .offset(request.offset)
                .build()
        } else {
            opcode::Read::new(file, piece.as_mut_ptr(), length)
                .offset(request.offset)
                .build()
        };
        // SAFETY: the caller keeps the buffer for as long as the kernel has it.
        unsafe { self.ring.submission().push(&entry.user_data(index as u64)) }
            .or_failed("io_uring")?;
        self.in_flight += 1;
        // While this thread runs a cipher on the next request, the disk can work on this one.
        if lane.has_cipher() {
            let _ = self.ring.submit();
        }
        Ok(())
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        while self.in_flight > 0 {
            if self.wait(&mut Vec::new()).is_err() {
                std::thread::yield_now();
            }
        }
    }
}

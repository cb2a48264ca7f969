//! Issues I/O, or runs a cipher in memory, and times it.

#[cfg(target_os = "linux")]
mod aio;
mod buffer;
pub mod fio;
mod flush;
mod job;
mod lane;
pub mod memory;
#[cfg(target_os = "linux")]
mod queue;
pub(crate) mod reference;
mod surface;
mod team;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
#[cfg(target_os = "linux")]
mod uring;
mod window;

pub use buffer::{Buffer, piece_size, stamp};
pub use flush::flush;
pub use job::{Job, Outcome, Queue, Timing, prepare};
pub use lane::Tally;
pub use surface::{Surface, drop_cache, is_direct, set_direct};
pub use window::Slice;

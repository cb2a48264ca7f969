//! A result: the only thing that passes from measuring to reading.

mod entries;
mod event;

pub mod file;
pub mod store;
pub(crate) mod wire;

pub use entries::*;
pub use event::{Cache, Event};

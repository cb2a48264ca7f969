//! The machine, as far as a run has taken hold of it: it claims storage, builds setups and times them.

mod files;
mod held;
mod needs;
mod planning;
mod preflight;
mod timed;
mod timer;
pub mod volume;

pub use crate::load::Timing;
pub use held::{Opened, StorageTraits, Testbed, builds};
pub use needs::requirements;
pub use timed::Timed;

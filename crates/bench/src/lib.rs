//! Measures. `plan` expands a request into cases, `stack` builds their storage, `scheme` encrypts it and checks the
//! ciphertext, `load` issues I/O, and `measure` times it.
//!
//! It writes only to what it made itself, or to a blank device that has passed the checks in `stack::guards`.
//! Whatever it makes pushes its own removal on a `Teardown`. A signal only sets a flag, so an interrupted run
//! stops through the same teardown as a finished one.
//!
//! This crate is a part of the cryptmark program. It is not a public interface, and changes freely.

mod load;
pub mod measure;
pub mod pick;
pub mod plan;
mod policy;
mod scheme;
mod stack;
mod testbed;
pub mod versus;

pub use load::fio;
pub use scheme::check;
pub use stack::{Access, Backend, Switch, cleanup};
pub use testbed::Testbed;
pub use testbed::volume::FoundVolume;

//! Measures: it expands a request into cases, builds their storage, proves each cipher, and times it.
//!
//! It writes only to what it made itself, or to a blank device that the guards have passed. Whatever it makes
//! pushes its own removal on a `Teardown`, and signals only set a flag, so every way out is the ordinary one.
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

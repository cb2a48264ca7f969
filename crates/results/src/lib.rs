//! What was measured and what it means: cases, the result file, importers, statistics, comparisons and advice.
//! `engine` holds each scheme's name, its limits, and the commands that are printed for the user.
//!
//! A result is the only thing between measuring and reading, so advice can be worked out again later, or on
//! another machine. Nothing here measures or touches a device.
//!
//! This crate is a part of the cryptmark program. It is not a public interface, and changes freely.

pub mod analysis;
pub mod case;
pub mod columns;
pub mod engine;
pub mod import;
mod policy;
mod purpose;
pub mod record;
pub mod settings;

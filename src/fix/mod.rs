//! Fixes for existing volumes, as data. The steps that are printed, given as JSON and run by the
//! tests are these same values. Nothing here touches the machine.

mod boot;
mod flags;
mod header;
mod keyslots;
mod plan;
mod procedure;
mod rewrite;
mod shell;
#[cfg(test)]
mod tests;

pub use plan::plan;
pub use procedure::{Change, Fix, FixStep, Tools};
pub use shell::DEVICE;

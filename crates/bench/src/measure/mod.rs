//! Run control: a strategy decides what to sample next, a sampler takes it, and a session records it.

mod calibrate;
mod dry_run;
pub mod estimate;
mod identity;
mod output;
pub(crate) mod progress;
mod run;
mod sampler;
mod session;
mod strategy;
mod write_limit;

pub use dry_run::DryRun;
pub use output::Output;
pub(crate) use run::briefly;
pub use run::{Finished, resume, run};

//! What a record means: figures, comparisons and advice. Nothing here touches the machine.

pub mod advice;
mod caveats;
pub mod compare;
mod effect;
pub mod findings;
mod grid;
pub mod machines;
mod measure;
mod row;
mod rows;
pub mod stats;
mod sustained;
#[doc(hidden)]
pub mod testing;
pub mod tuning;

pub use measure::Measure;
pub use row::{Group, Row, ratio};
pub use rows::Results;

pub use effect::Effect;
pub use grid::{Grid, Work, varied, weight, worth_showing};
pub use stats::Estimate;
pub use sustained::{Course, Curve};

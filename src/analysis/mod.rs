//! What a record means: figures, comparisons, advice and audit findings. Nothing here touches the machine.

pub mod advice;
pub mod audit;
mod caveats;
pub mod compare;
pub mod effect;
pub mod findings;
pub mod machines;
mod row;
mod rows;
pub mod stats;
pub mod sustained;
#[cfg(test)]
pub mod testing;
pub mod tuning;

pub use row::{Group, Row, ratio};
pub use rows::Results;

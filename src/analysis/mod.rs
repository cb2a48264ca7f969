//! What a record means: figures, comparisons, advice and audit findings. Nothing here touches the machine.

pub mod advice;
pub mod audit;
pub mod basis;
mod caveats;
pub mod change;
pub mod compare;
pub mod effect;
pub mod findings;
pub mod fleet;
pub mod machines;
pub mod pool;
mod repeats;
mod row;
mod rows;
pub mod stats;
pub mod sustained;
#[cfg(test)]
pub mod testing;
pub mod tuning;
pub mod warnings;

pub use row::{Group, Row, ratio};
pub use rows::Results;

//! Puts the analysis's typed answers into words.

mod answer;
mod answer_caveats;
pub(crate) mod caveats;
pub(crate) mod changes;
pub mod cipher;
pub mod comparison;
mod cost;
pub(crate) mod events;
pub mod figures;
pub mod findings;
mod in_place;
mod latency;
mod line;
mod make;
pub(crate) mod next_step;
mod own_test;
pub mod settings;
mod variation;

pub use answer::Wording;
pub use line::Line;

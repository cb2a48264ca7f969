//! Runs one plan behind several command prefixes, in turns. The hidden command `turn` is the far end of each.

mod child;
mod contender;
mod order;
mod prefix;
mod series;

pub use prefix::{Labelled, Prefix};
pub use series::{Limits, take_turns};

pub use order::{GREETING, Order};

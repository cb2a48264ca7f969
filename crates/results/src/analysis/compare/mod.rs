//! What changed between runs, and whether that is more than noise.

mod basis;
mod caveats;
mod change;
mod comparison;
mod differences;
mod fleet;
mod pool;
mod repeats;

pub use basis::Basis;
pub use caveats::{ComparisonCaveat, Mismatch, Pair};
pub use change::{Ratio, SpeedChange, Verdict};
pub use comparison::{Comparison, Side};
pub use differences::{Difference, differences};
pub use fleet::{Fleet, HostGroup};
pub use pool::ResultSet;

//! One answer for the question that a run asked, from its result alone. `report` puts it into words.

mod answer;
mod caveats;
mod choice;
mod contest;
mod cost;
mod format;
mod in_use;
mod integrity;
mod new_volume;
mod options;
pub mod own_test;
mod partial;
mod picked;
mod priorities;
mod question;
mod search;
mod sources;
#[cfg(test)]
mod tests;
mod unlock;
mod variation;

pub use answer::{Answer, NextStep, Problem, Reply};
pub use caveats::{AnswerCaveat, Confidence, Support};
pub use choice::{CipherAdvice, Grounds};
pub use cost::{Cost, Limit, Throughput, WorkCost};
pub use format::{NewFormat, Sectors};
pub use in_use::{InPlace, InPlaceMethod, InUse, OwnWrites, changes_for};
pub use integrity::IntegrityCost;
pub use new_volume::NewVolume;
pub use options::{AdviceOptions, parse_unlock_memory, parse_unlock_time};
pub use partial::{SlowAes, Unmeasured};
pub use picked::{ForGrub, Picked, SectorChoice};
pub use priorities::{Priorities, priorities};
pub use question::Question;
pub use search::{Gain, Search};
pub use sources::Sources;
pub use unlock::Unlocking;
pub use variation::{Rival, Variation};

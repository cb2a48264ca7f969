//! One typed model of an encrypted volume, filled from its header, a paste or the running system.
//! A volume key is only ever measured for its length.

mod boot;
mod checked;
mod discards;
mod encryption;
mod fields;
mod join;
mod keyslot;
pub mod live;
mod model;
pub mod read;
mod reason;
mod sectors;
pub mod suits;
pub mod unlock;

pub use boot::*;
pub use checked::{Checked, Suitability};
pub use discards::*;
pub use encryption::{SegmentCipher, SegmentEncryption};
pub use keyslot::*;
pub use model::*;
pub use reason::{Reason, Withheld};
pub use sectors::SectorRisk;

/// Far more than any machine has. Readers stop soon after, so that a caller can refuse the rest.
pub const MOST: usize = 10_000;

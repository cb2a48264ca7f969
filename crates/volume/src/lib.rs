//! Surveys encrypted volumes that exist, and judges them: what is wrong, and which changes would suit.
//!
//! One model, [`Volume`], is filled from a header, pasted output or the running system, so every rule is written
//! once. Pasted output may show only part of a volume, so a rule must tell "not shown" from "absent".
//!
//! This crate only reads: it depends on nothing that creates, removes or changes a device. A volume key is only
//! ever checked for its length, and for being a constant.
//!
//! This crate is a part of the cryptmark program. It is not a public interface, and changes freely.

pub mod audit;
mod boot;
mod checked;
mod discards;
mod encryption;
mod fields;
mod join;
mod keyslot;
pub mod live;
mod message;
pub mod methods;
mod model;
pub mod next_boot;
pub mod plan;
mod policy;
pub mod read;
mod reason;
mod sectors;
mod storage;
pub mod suits;
mod survey;
mod token;
pub mod unlock;

pub use boot::*;
pub use checked::{Checked, Suitability};
pub use discards::*;
pub use encryption::{SegmentCipher, SegmentEncryption};
pub use keyslot::*;
pub use message::Message;
pub use model::*;
pub use reason::{Reason, Withheld};
pub use sectors::SectorRisk;
pub use storage::*;
pub use survey::Survey;
pub use token::*;

/// Far more than any machine has. Readers stop soon after, so that a caller can refuse the rest.
pub const MOST: usize = 10_000;

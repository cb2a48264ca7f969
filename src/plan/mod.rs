//! Turns options, presets and plan files into a list of cases, and estimates their cost.
//! Nothing here touches the machine: it is asked through [`Machine`].

mod case;
pub mod cost;
mod discover;
mod expand;
mod layout;
pub mod preset;
mod request;
mod sweep;
mod values;

pub use case::{Case, Obstacle, Setup, Workload};
pub use expand::{Machine, Plan, Settings, Storage, Wish};
pub use layout::{Filesystem, Geometry, Layer, Layout, Level};
pub use request::Request;
pub use values::*;

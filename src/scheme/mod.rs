//! The ways to encrypt. Each is one folder behind the trait [`Scheme`], and one line in the registry.

mod built;
pub mod commands;
mod context;
mod dm_crypt;
mod fscrypt;
mod geli;
mod interface;
mod kernel_api;
mod kernel_ciphers;
mod key;
pub mod proof;
mod recipe;
mod registry;
mod rules;
mod userspace;
pub mod volumes;
mod zfs_native;

pub use built::{Built, Driver};
pub use context::Environment;
pub use interface::Scheme;
pub use key::Key;
pub use recipe::{Instruction, Recipe, Unlock};
#[cfg(test)]
pub use registry::named;
pub use registry::{advised, engines, native, of, source_named};
pub use rules::check;

//! Builds and removes storage layers, and guards devices. Only this module creates or removes anything.

mod access;
mod backing;
mod build;
pub mod cleanup;
mod direct;
mod guards;
mod in_use;
mod kernel;
mod members;
mod scratch;
mod slow_disk;
mod user_mapping;
mod written;

pub use access::Access;
pub use backing::Backing;

pub use build::filesystem::Mounted;
pub use build::folder::{Folder, Unlocked, Unlocker};
pub(crate) use build::layers;
pub use build::printer::Printer;
pub use build::runner::Runner;
pub use build::step::{DmTable, Interpreter, Product};
pub use in_use::{InUse, VolumeDevices};
pub use kernel::modules::{lacks_members, load_dm_crypt, load_module};
pub use kernel::node::Node;
pub use kernel::teardown::{Teardown, patiently};
pub(crate) use kernel::{dm, fscrypt};
pub use members::{Backend, Requirements};
pub use user_mapping::{Switch, UserMapping};

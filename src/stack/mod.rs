//! Builds and removes storage layers, and guards devices. Only this module creates or removes anything.

mod access;
mod backing;
pub mod cleanup;
mod device;
mod direct;
pub mod dm;
mod filesystem;
mod fill;
mod folder;
pub mod fscrypt;
pub mod geom;
mod guard;
mod in_use;
mod ioctl;
pub mod layers;
mod loopdev;
mod members;
mod modules;
mod node;
mod printer;
mod probe;
mod raid;
mod remains;
mod runner;
mod scratch;
mod signature;
mod step;
mod tag;
mod teardown;
mod user_mapping;
mod written;
mod zfs;

pub use access::Access;
pub use backing::Backing;

pub use filesystem::Mounted;
pub use folder::{Folder, Unlocker};
pub use in_use::{InUse, VolumeDevices};
pub use members::{Backend, Requirements};
pub use modules::{lacks_members, load_dm_crypt, load_module};
pub use node::Node;
pub use printer::Printer;
pub use runner::Runner;
pub use step::{DmTable, Interpreter, Product, Step};
pub use teardown::Teardown;
pub use user_mapping::{Switching, UserMapping, unrestored};

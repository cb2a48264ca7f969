//! The steps that build storage. A layer says its steps once; `Runner` does them, and `Printer` shows them.

use crate::stack::kernel::fscrypt::Modes;
use crate::stack::kernel::loopdev::LoopRange;
use crate::stack::kernel::node::Node;
use cipher::CryptTable;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::dm::TableLine;
use system::error::Result;
use system::units::Bytes;
use zeroize::Zeroizing;

pub enum DmTable {
    /// A device, as a table names it, and an offset on it.
    Linear(String, Bytes),
    /// With its key.
    Crypt(CryptTable, Zeroizing<Vec<u8>>),
}

impl DmTable {
    pub fn line(&self, size: Bytes, spell_key: fn(&[u8]) -> String) -> TableLine {
        match self {
            Self::Linear(device, offset) => {
                TableLine::new("linear", size, format!("{device} {}", offset.sectors()))
            }
            Self::Crypt(table, key) => {
                let key = Zeroizing::new(spell_key(key));
                TableLine::new("crypt", size, table.parameters(&key))
            }
        }
    }
}

/// What other programs make. It says how to find that, and how to remove it.
pub enum Product {
    /// A mapping by cryptsetup, whose commands each read the same throwaway passphrase.
    Mapping(String),
    /// An md array, with the attributes that it has to show.
    Array {
        path: PathBuf,
        members: Vec<Node>,
        attributes: Vec<(&'static str, String)>,
    },
    /// A GEOM provider.
    Provider {
        name: String,
        remove: Vec<String>,
    },
    /// A FreeBSD memory disk, whose name the program prints.
    MemoryDisk,
    Mount(PathBuf),
    /// A ZFS pool, with the number of lines that its status has for itself and its parts.
    Pool {
        name: String,
        parts: usize,
        folder: PathBuf,
    },
}

pub trait Interpreter {
    /// A new name for something that plays `role`.
    fn name(&mut self, role: &str) -> String;
    /// The label for headers that are written.
    fn mark(&self) -> String;
    /// Where a new md array can go.
    fn array_path(&mut self) -> Result<PathBuf>;
    /// Writes noise over `least`, and over the rest while `patience` lasts. The node shrinks to that.
    fn fill(&mut self, node: Node, least: Bytes, patience: Duration) -> Result<Node>;
    /// Makes a file as long as its node says, without writing to it.
    fn extend(&mut self, file: &Node) -> Result<()>;
    fn attach_loop(&mut self, file: &Node, range: LoopRange) -> Result<Node>;
    /// A device-mapper mapping that udev leaves alone.
    fn map(&mut self, role: &str, size: Bytes, table: DmTable, read_only: bool) -> Result<Node>;
    /// Runs other programs, in order.
    fn make(&mut self, commands: &[Vec<String>], product: Product, size: Bytes) -> Result<Node>;
    /// Sets an attribute in sysfs.
    fn set(&mut self, node: &Node, attribute: &str, value: u32) -> Result<()>;
    /// An empty folder to mount on.
    fn mount_point(&mut self) -> Result<PathBuf>;
    fn make_folder(&mut self, folder: &Path) -> Result<()>;
    /// Has fscrypt encrypt an empty folder.
    fn encrypt_folder(&mut self, folder: &Path, modes: Modes, key: &[u8]) -> Result<()>;
    /// Opens a folder, and gives a path by which other programs reach it even once its mount is detached.
    fn hold_folder(&mut self, folder: &Path) -> Result<Node>;
    /// Runs a program that reads `key`, as it is or in hexadecimal. What it makes goes with the layer under it.
    fn feed(&mut self, words: &[String], key: &[u8], is_hex: bool) -> Result<()>;

    fn fill_all(&mut self, node: Node) -> Result<Node> {
        let size = node.size;
        self.fill(node, size, Duration::ZERO)
    }

    /// A mapping that passes `lower` through.
    fn pass_through(&mut self, role: &str, lower: &Node, read_only: bool) -> Result<Node> {
        let table = DmTable::Linear(lower.reference(), Bytes(0));
        self.map(role, lower.size, table, read_only)
    }
}

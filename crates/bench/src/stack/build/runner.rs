//! Does steps, and keeps what undoes each.

use super::step::{DmTable, Interpreter, Product};
use super::{filesystem, fill, raid, zfs};
use crate::load::drop_cache;
use crate::stack::kernel::fscrypt::{self, Modes};
use crate::stack::kernel::loopdev::LoopRange;
use crate::stack::kernel::node::Node;
use crate::stack::kernel::teardown::{Teardown, patiently, run_patiently};
use crate::stack::kernel::{dm, loopdev};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::error::{Context, Error, Result};
use system::host::tool::{self, command};
use system::units::{Bytes, Speed};
use system::{interrupt, tag};
use zeroize::Zeroizing;

/// Everything that it has made is removed when it is closed or dropped.
#[derive(Default)]
pub struct Runner {
    pub teardown: Teardown,
    /// How fast each filling went.
    pub fill_speeds: Vec<Speed>,
}

impl Runner {
    /// Makes a live mapping from a line of any target.
    fn start(&mut self, role: &str, line: &dm::TableLine, read_only: bool) -> Result<Node> {
        let name = tag::name(role);
        let dev = dm::create(&name, &mut self.teardown)?;
        dm::start(&name, line, read_only)?;
        let node = Node::of(dev, &mut self.teardown)?;
        Ok(Node { name, ..node })
    }

    /// Makes a mapping that leads nowhere, and keeps it open.
    pub fn hold_empty_mapping(&mut self, role: &str, size: Bytes) -> Result<Node> {
        let line = dm::TableLine::new("error", size, String::new());
        let node = self.start(role, &line, true)?;
        self.teardown.hold(node.open(false)?);
        Ok(node)
    }

    /// A program may fail or be stopped halfway, so what can be found again is undone whatever came of it.
    fn expect(&mut self, product: &Product) {
        match product {
            Product::Mapping(name) => {
                // The second is dm-integrity's, where there is one. This needs no cryptsetup, which may be what has hung.
                let names = [name.clone(), format!("{name}_dif")];
                self.teardown.push(move || {
                    names
                        .iter()
                        .try_for_each(|name| patiently(|| dm::remove(name)))
                });
            }
            Product::Array { path, members, .. } => {
                raid::load();
                let path = path.clone();
                let members = members.clone();
                self.teardown.push(move || raid::remove(&path, &members));
            }
            Product::Mount(folder) => {
                let folder = folder.clone();
                self.teardown.push(move || filesystem::unmount(&folder));
            }
            Product::Pool { name, .. } => {
                let name = name.clone();
                self.teardown.push(move || zfs::destroy(&name));
            }
            Product::Provider { .. } | Product::MemoryDisk => {}
        }
    }

    /// Finds what the programs have made, and sees that it is what was asked for.
    fn find(&mut self, product: Product, size: Bytes, printed: &str) -> Result<Node> {
        match product {
            Product::Mapping(name) => {
                let mapping =
                    dm::find(&name).ok_or_else(|| Error::failed("cryptsetup made no mapping"))?;
                Ok(Node {
                    name,
                    ..Node::of(mapping.dev, &mut self.teardown)?
                })
            }
            Product::Array {
                members,
                attributes,
                ..
            } => Node::of(raid::find(&members, &attributes)?, &mut self.teardown),
            Product::Provider { name, remove } => {
                self.teardown.push(move || run_patiently(&remove));
                Ok(Node {
                    name: name.clone(),
                    ..Node::at(tool::dev(&name), size)
                })
            }
            Product::MemoryDisk => {
                let name = printed.trim().to_string();
                let remove = command!["mdconfig", "-d", "-u", name];
                self.find(Product::Provider { name, remove }, size, "")
            }
            Product::Mount(folder) => Ok(Node::at(folder, size)),
            Product::Pool {
                name,
                parts,
                folder,
            } => zfs::check_whole(&name, parts).map(|()| Node::at(folder, size)),
        }
    }
}

impl Interpreter for Runner {
    fn name(&mut self, role: &str) -> String {
        tag::name(role)
    }

    fn mark(&self) -> String {
        tag::Run::this().mark()
    }

    fn array_path(&mut self) -> Result<PathBuf> {
        raid::free_path()
    }

    fn fill(&mut self, node: Node, least: Bytes, patience: Duration) -> Result<Node> {
        let file = node.open(true)?;
        let (size, speed) = fill::noise(&file, least, node.size, patience)?;
        drop_cache(&file);
        self.fill_speeds.push(speed);
        Ok(Node { size, ..node })
    }

    fn extend(&mut self, file: &Node) -> Result<()> {
        let extended = file.open(true)?.set_len(file.size.0);
        extended.or_failed("cannot make the scratch file")
    }

    fn attach_loop(&mut self, file: &Node, range: LoopRange) -> Result<Node> {
        loopdev::attach(&file.open(!range.read_only)?, range, &mut self.teardown)
    }

    fn map(&mut self, role: &str, size: Bytes, table: DmTable, read_only: bool) -> Result<Node> {
        interrupt::check()?;
        let line = table.line(size, |key| hex::encode(key));
        if !read_only || matches!(table, DmTable::Linear(..)) {
            return self.start(role, &line, read_only);
        }
        // While this mapping exists, the volume under it cannot be opened. So it goes with this process,
        // however that ends, and claims no device before the kernel knows that.
        let node = self.hold_empty_mapping(role, size)?;
        dm::start_deferred(&node.name, &line)?;
        Ok(node)
    }

    fn make(&mut self, commands: &[Vec<String>], product: Product, size: Bytes) -> Result<Node> {
        interrupt::check()?;
        let needs_passphrase = matches!(product, Product::Mapping(_));
        let mut input = vec![0; if needs_passphrase { 32 } else { 0 }];
        getrandom::fill(&mut input).or_failed("cannot get a random passphrase")?;
        self.expect(&product);
        let mut printed = String::new();
        for words in commands {
            interrupt::check()?;
            printed = tool::run_with_input(words, &input)?;
        }
        self.find(product, size, &printed)
    }

    fn set(&mut self, node: &Node, attribute: &str, value: u32) -> Result<()> {
        let dev = node.dev.ok_or_else(|| Error::failed("it is not in /sys"))?;
        std::fs::write(dev.sysfs().join(attribute), value.to_string())
            .or_failed(format!("cannot set {attribute}"))
    }

    fn mount_point(&mut self) -> Result<PathBuf> {
        filesystem::mount_point(&mut self.teardown)
    }

    fn make_folder(&mut self, folder: &Path) -> Result<()> {
        std::fs::create_dir(folder).or_failed("cannot make the folder to measure in")
    }

    fn encrypt_folder(&mut self, folder: &Path, modes: Modes, key: &[u8]) -> Result<()> {
        fscrypt::set_policy(folder, modes, key)
    }

    fn hold_folder(&mut self, folder: &Path) -> Result<Node> {
        let held = File::open(folder).or_failed("cannot open the folder to measure in")?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), held.as_raw_fd()).into();
        Ok(Node {
            path,
            ..Node::of_file(held, Bytes(0))
        })
    }

    fn feed(&mut self, words: &[String], key: &[u8], is_hex: bool) -> Result<()> {
        interrupt::check()?;
        let hex = Zeroizing::new(hex::encode(key));
        tool::run_with_input(words, if is_hex { hex.as_bytes() } else { key }).map(drop)
    }
}

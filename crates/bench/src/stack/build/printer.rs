//! Shows steps as commands that anyone can check. Nothing here runs them.

use super::step::{DmTable, Interpreter, Product};
use crate::stack::kernel::fscrypt::{Modes, POLICY_FLAGS};
use crate::stack::kernel::loopdev::LoopRange;
use crate::stack::kernel::node::Node;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::error::Result;
use system::host::tool::command;
use system::tag;
use system::text::command_line;
use system::units::{Bytes, MIB};

/// Someone will paste these commands, so every name in them starts with this, which no volume of theirs does.
const OWN: &str = "cryptmark";

#[derive(Default)]
pub struct Printer {
    pub lines: Vec<String>,
    counts: HashMap<&'static str, u32>,
}

impl Printer {
    fn next(&mut self, kind: &'static str) -> u32 {
        let count = self.counts.entry(kind).or_default();
        *count += 1;
        *count
    }

    /// The number of the member that is being made.
    fn member(&self) -> u32 {
        self.counts.get("Member").map_or(1, |made| made + 1)
    }

    fn print(&mut self, words: &[String]) -> Result<()> {
        self.lines.push(command_line(words));
        Ok(())
    }
}

impl Interpreter for Printer {
    /// Each setup gets the same names, so that one fio job serves them all.
    fn name(&mut self, role: &str) -> String {
        let kind = match role {
            tag::POOL => return OWN.into(),
            tag::MEMBER | tag::DEVICE | tag::WINDOW => "Member",
            tag::DISK => "Disk",
            _ => "Crypt",
        };
        format!("{OWN}{kind}{}", self.next(kind))
    }

    fn mark(&self) -> String {
        OWN.into()
    }

    fn array_path(&mut self) -> Result<PathBuf> {
        Ok(Path::new("/dev/md").join(OWN))
    }

    fn fill(&mut self, node: Node, _least: Bytes, _patience: Duration) -> Result<Node> {
        let output = format!("of={}", node.path.display());
        let count = format!("count={}", node.size.0 / MIB);
        self.print(&command!["dd", "if=/dev/urandom", output, "bs=1M", count])?;
        Ok(node)
    }

    fn extend(&mut self, Node { path, size, .. }: &Node) -> Result<()> {
        self.print(&command!["truncate", "--size", size.0, path.display()])
    }

    fn attach_loop(&mut self, file: &Node, range: LoopRange) -> Result<Node> {
        let mut words = command!["losetup", "--find", "--show", "--direct-io=on"];
        words.push(file.path.display().to_string());
        if range.read_only {
            words.extend(command!["--read-only", "--offset", range.start.0]);
            words.extend(command!["--sizelimit", range.size.0]);
        }
        self.print(&words)?;
        let path = format!("/dev/loopUNIT{}", self.member());
        Ok(Node::at(path, range.size))
    }

    fn map(&mut self, role: &str, size: Bytes, table: DmTable, read_only: bool) -> Result<Node> {
        let name = self.name(role);
        let line = table.line(size, |key| format!("RANDOM_{}_BIT_KEY", 8 * key.len()));
        let table = format!("0 {} {} {}", size.sectors(), line.kind, *line.parameters);
        let mut words = command!["dmsetup", "create", name, "--table", table];
        if read_only {
            words.push("--readonly".into());
        }
        self.print(&words)?;
        Ok(Node::at(format!("/dev/mapper/{name}"), size))
    }

    fn make(&mut self, commands: &[Vec<String>], product: Product, size: Bytes) -> Result<Node> {
        commands.iter().try_for_each(|words| self.print(words))?;
        let path = match product {
            Product::Mapping(name) => format!("/dev/mapper/{name}").into(),
            Product::Provider { name, .. } => format!("/dev/{name}").into(),
            Product::MemoryDisk => format!("/dev/mdUNIT{}", self.member()).into(),
            Product::Array { path, .. }
            | Product::Mount(path)
            | Product::Pool { folder: path, .. } => path,
        };
        Ok(Node::at(path, size))
    }

    fn set(&mut self, _node: &Node, attribute: &str, value: u32) -> Result<()> {
        self.lines.push(format!("# set {attribute} to {value}"));
        Ok(())
    }

    fn mount_point(&mut self) -> Result<PathBuf> {
        let folder = Path::new("/mnt").join(OWN);
        self.print(&command!["mkdir", "-p", folder.display()])?;
        Ok(folder)
    }

    fn make_folder(&mut self, folder: &Path) -> Result<()> {
        self.print(&command!["mkdir", folder.display()])
    }

    fn encrypt_folder(&mut self, folder: &Path, modes: Modes, key: &[u8]) -> Result<()> {
        let (contents, names) = modes.numbers();
        let folder = folder.display();
        let bytes = key.len();
        self.lines.extend([
            format!("key=$(head -c {bytes} /dev/urandom | xfs_io -c add_enckey {folder} | awk '{{print $NF}}')"),
            format!("xfs_io -c \"set_encpolicy -v 2 -c {contents} -n {names} -f {POLICY_FLAGS} $key\" {folder}"),
        ]);
        Ok(())
    }

    fn hold_folder(&mut self, folder: &Path) -> Result<Node> {
        Ok(Node::at(folder, Bytes(0)))
    }

    fn feed(&mut self, words: &[String], key: &[u8], is_hex: bool) -> Result<()> {
        let mut line = String::new();
        if !key.is_empty() {
            line = format!("head -c {} /dev/urandom | ", key.len());
        }
        if is_hex {
            line += "od -An -tx1 | tr -d ' \\n' | ";
        }
        self.lines.push(line + &command_line(words));
        Ok(())
    }
}

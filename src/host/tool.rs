//! Runs other programs, by argument list and never through a shell.

use crate::error::{Context, Error, Result};
use crate::text::printable;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// An argument list from anything that can be displayed.
macro_rules! command {
    ($($word:expr),* $(,)?) => { Vec::from([$($word.to_string()),*]) };
}
pub(crate) use command;

#[cfg(test)]
thread_local! {
    /// A folder with `bin` and `dev`, through which a test plays FreeBSD.
    pub static STAND_IN: std::cell::RefCell<Option<PathBuf>> = const { std::cell::RefCell::new(None) };
}

fn stand_in() -> Option<PathBuf> {
    #[cfg(test)]
    return STAND_IN.with_borrow(Clone::clone);
    #[cfg(not(test))]
    None
}

pub fn is_freebsd() -> bool {
    cfg!(target_os = "freebsd") || stand_in().is_some()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root() || stand_in().is_some()
}

/// The node of a device that the kernel calls `name`.
pub fn dev(name: &str) -> PathBuf {
    stand_in().unwrap_or_else(|| "/".into()).join("dev").join(name)
}

pub fn find(program: &str) -> Option<PathBuf> {
    match stand_in() {
        Some(root) => Some(root.join("bin").join(program)).filter(|path| path.exists()),
        None => which::which(program).ok(),
    }
}

/// Runs a command and returns what it printed.
pub fn run(words: &[String]) -> Result<String> {
    run_with_input(words, b"")
}

pub fn run_with_input(words: &[String], input: &[u8]) -> Result<String> {
    let (name, arguments) = words.split_first().ok_or_else(|| Error::failed("an empty command"))?;
    let program = find(name).ok_or_else(|| Error::refused(format!("{name} is not installed, or not on PATH")))?;
    let name = super::file_name(Path::new(name));
    // In a group of its own, Ctrl-C does not stop it halfway through making a layer.
    let mut child = Command::new(program)
        .args(arguments)
        .env("LC_ALL", "C")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .or_failed(format!("cannot run {name}"))?;
    // A program that exits without reading says why by its status.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    let output = child.wait_with_output().or_failed(format!("cannot run {name}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let lines: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).take(3).collect();
    let said = if lines.is_empty() { output.status.to_string() } else { lines.join(" ") };
    Err(Error::failed(format!("{name} failed: {}", printable(&said))))
}

pub fn sysctl(name: &str) -> Option<String> {
    Some(run(&command!["sysctl", "-n", name]).ok()?.trim().to_string()).filter(|value| !value.is_empty())
}

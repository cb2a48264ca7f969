//! Runs other programs, by argument list and never through a shell.

use crate::error::{Error, Result};
use crate::text::printable;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// An argument list from anything that can be displayed.
#[macro_export]
macro_rules! command {
    ($($word:expr),* $(,)?) => { Vec::from([$($word.to_string()),*]) };
}
pub use crate::command;

thread_local! {
    /// A folder with `bin` and `dev`, through which a test plays FreeBSD.
    pub static STAND_IN: RefCell<Option<PathBuf>> = RefCell::new(stand_in_of_process());
}

/// Tests of the whole program name that folder in the environment. A release build does not look there.
fn stand_in_of_process() -> Option<PathBuf> {
    if !cfg!(debug_assertions) {
        return None;
    }
    std::env::var_os("CRYPTMARK_STAND_IN").map(PathBuf::from)
}

fn stand_in() -> Option<PathBuf> {
    STAND_IN.with_borrow(Clone::clone)
}

pub fn is_freebsd() -> bool {
    cfg!(target_os = "freebsd") || stand_in().is_some()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root() || stand_in().is_some()
}

/// The node of a device that the kernel calls `name`.
pub fn dev(name: &str) -> PathBuf {
    stand_in()
        .unwrap_or_else(|| "/".into())
        .join("dev")
        .join(name)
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
    let output = output_with_input(words, input)?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(failure(&words[0], &output))
    }
}

/// Runs a command whose failing is an answer too.
pub fn output(words: &[String]) -> Result<Output> {
    output_with_input(words, b"")
}

pub(crate) fn output_with_input(words: &[String], input: &[u8]) -> Result<Output> {
    let mut command = prepared(words)?;
    super::child::run(&super::file_name(Path::new(&words[0])), &mut command, input)
}

pub(crate) fn prepared(words: &[String]) -> Result<Command> {
    let (name, arguments) = words
        .split_first()
        .ok_or_else(|| Error::failed("an empty command"))?;
    let program = find(name)
        .ok_or_else(|| Error::refused(format!("{name} is not installed, or not on PATH")))?;
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C");
    Ok(command)
}

/// The error of a program that failed, in its own words.
pub fn failure(program: &str, output: &Output) -> Error {
    let said = String::from_utf8_lossy(if output.stderr.is_empty() {
        &output.stdout
    } else {
        &output.stderr
    });
    let lines: Vec<&str> = said
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(3)
        .collect();
    let said = if lines.is_empty() {
        output.status.to_string()
    } else {
        lines.join(" ")
    };

    // A cause has no full stop, since more may be said after it.
    Error::failed(format!(
        "{} failed: {}",
        super::file_name(Path::new(program)),
        printable(said.trim_end_matches('.'))
    ))
}

pub fn sysctl(name: &str) -> Option<String> {
    Some(
        run(&command!["sysctl", "-n", name])
            .ok()?
            .trim()
            .to_string(),
    )
    .filter(|value| !value.is_empty())
}

/// Runs a program that takes minutes, without remarks on that. Ctrl-C asks it to stop.
pub fn run_patiently(words: &[String]) -> Result<()> {
    let output = super::child::run_to_its_end(
        &words[0],
        &mut prepared(words)?,
        b"",
        &mut crate::interrupt::requested,
    )?;
    crate::interrupt::check()?;
    if !output.status.success() {
        return Err(failure(&words[0], &output));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_in_the_program_s_words_without_their_last_full_stop() {
        let failed = run(&command!["sh", "-c", "echo No. Not now. >&2; false"]);
        assert_eq!(failed.unwrap_err().cause, "sh failed: No. Not now");
    }
}

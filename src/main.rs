//! The command line: one file for each command, which parses, calls the crates and prints.
#![deny(unsafe_code, clippy::wildcard_enum_match_arm, clippy::match_bool)]

mod advise;
mod audit;
mod check;
mod cleanup;
mod compare;
mod conclude;
mod dry_run;
mod fix;
#[cfg(test)]
mod freebsd_tests;
mod generate;
mod help;
mod import;
mod input;
mod invocation;
mod list;
mod live;
mod pick;
mod preset;
mod print;
mod report;
mod run;
#[cfg(test)]
mod screen_tests;
mod survey;
mod transform;
mod tune;
mod turn;
mod versus;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use print::Print;
use std::ffi::OsString;
use std::path::Path;
use system::error::Exit;
use system::ui;

/// Measures what disk encryption costs, finds what is wrong with it, and fixes it
#[derive(Parser)]
#[command(name = "cryptmark", version, args_override_self = true,  max_term_width = ui::WIDTH)]
enum Command {
    /// Measure what encryption costs, and say what to use (the default)
    Run(Box<run::Args>),
    /// Find what is wrong with existing volumes
    Audit(audit::Args),
    /// Apply the fixes that audit finds, each after asking
    Fix(fix::Args),
    /// Print the options for `cryptsetup luksFormat`, in under a second
    Pick(pick::Args),
    /// Show what changed between results, and whether it is only noise
    Compare(compare::Args),
    /// Search for the best sector size and dm-crypt flags
    Tune(Box<tune::Args>),
    /// Measure machines, kernels or settings in turns, and compare them
    Versus(Box<versus::Args>),
    /// List the presets, or print one as a plan file to start from
    Preset(preset::Args),
    /// Remove what a killed run left behind
    Cleanup,
    /// Explain a result or another tool's output, with the evidence
    Advise(advise::Args),
    /// Show every figure of a result, in any format
    Report(report::Args),
    /// Save the output of cryptsetup benchmark, fio or dd as a result
    Import(import::Args),
    /// Say whether a cipher is possible, secure and available here
    Check(check::Args),
    /// List this machine's engines, ciphers and drivers
    List(Print),
    /// Encrypt stdin to stdout as dm-crypt would, to verify against
    Transform(transform::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Generate(generate::Args),
    /// Take one turn for `versus`
    #[command(hide = true)]
    Turn(turn::Args),
}

fn definition() -> clap::Command {
    help::added_to(Command::command())
}

/// The words of a command line, with `run` put in where no command is named.
fn with_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_for_run = |word: &OsString| {
        let bytes = word.as_encoded_bytes();
        let is_option = bytes.starts_with(b"-")
            && !["-h", "--help", "-V", "--version"]
                .iter()
                .any(|own| word == own);
        let is_command = || word == "help" || Command::has_subcommand(&word.to_string_lossy());
        is_option || bytes.contains(&b'/') || (Path::new(word).is_dir() && !is_command())
    };
    if words.get(1).is_none_or(is_for_run) {
        words.insert(words.len().min(1), "run".into());
    }
    words
}

/// Whether a suggested command line of ours is one that would be accepted.
#[cfg(test)]
pub fn accepts(line: &str) -> Result<(), String> {
    let words = shlex::split(line.trim_start_matches("sudo ")).ok_or("a quote is left open")?;
    let matches = definition().try_get_matches_from(with_command(
        words.into_iter().map(OsString::from).collect(),
    ));
    matches
        .map(drop)
        .map_err(|error| format!("{line}: {error}"))
}

fn main() -> std::process::ExitCode {
    (run_command() as u8).into()
}

fn run_command() -> Exit {
    let matches = definition().get_matches_from(with_command(std::env::args_os().collect()));
    invocation::remember(&definition(), &matches);

    let outcome = match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Versus(args) => versus::main(*args),
        Command::Turn(args) => turn::main(args),
        Command::Run(args) => run::main(*args),
        Command::Check(args) => check::main(args),
        Command::List(print) => list::main(print),
        Command::Tune(args) => tune::main(*args),
        Command::Pick(args) => pick::main(args),
        Command::Audit(args) => audit::main(args),
        Command::Fix(args) => fix::main(args),
        Command::Advise(args) => advise::main(args),
        Command::Import(args) => import::main(args),
        Command::Compare(args) => compare::main(args),
        Command::Report(args) => report::main(args),
        Command::Preset(args) => preset::main(args),
        Command::Cleanup => cleanup::main(),
        Command::Transform(args) => transform::main(args),
        Command::Generate(args) => generate::main(args, definition()),
    };
    outcome.unwrap_or_else(|error| {
        ui::complain(&error);
        error.exit
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definition_is_consistent() {
        super::definition().debug_assert();
    }
}

//! `cryptmark generate`: man pages and completions for packagers, from the command line's own definition.

use super::Command;
use crate::error::{Context, Exit, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to write them in
    folder: PathBuf,
}

pub fn main(args: Args) -> Result<Exit> {
    let write = || {
        std::fs::create_dir_all(&args.folder)?;
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut Command::command(), "cryptmark", &args.folder)?;
        }
        clap_mangen::generate_to(Command::command(), &args.folder)
    };
    write().or_failed(format!("cannot write in {}", args.folder.display()))?;
    Ok(Exit::Done)
}

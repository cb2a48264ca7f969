//! `cryptmark generate`: man pages and completions for packagers, from the command line's own definition.

use clap_complete::Shell;
use std::path::PathBuf;
use system::error::{Context, Exit, Result};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to write them in
    folder: PathBuf,
}

pub fn main(args: Args, definition: clap::Command) -> Result<Exit> {
    let write = || {
        std::fs::create_dir_all(&args.folder)?;
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut definition.clone(), "cryptmark", &args.folder)?;
        }
        clap_mangen::generate_to(definition.clone(), &args.folder)
    };
    write().or_failed(format!("cannot write in {}", args.folder.display()))?;
    Ok(Exit::Done)
}

//! `cryptmark import`

use super::input::{self, Input};
use super::print::Print;
use bench::measure::Output;
use itertools::Itertools;
use report::{Selection, result};
use results::import::{Given, Joining, assemble};
use std::path::PathBuf;
use system::error::{Error, Exit, Result};
use system::{text, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files in any mix of the formats, which are found by themselves [default: stdin]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    print: Print,
    #[command(flatten)]
    selection: Selection,
}

pub fn main(mut args: Args) -> Result<Exit> {
    args.output.check()?;
    args.output.command = super::invocation::shown();
    let files = if args.files.is_empty() {
        vec!["-".into()]
    } else {
        args.files
    };
    let read = |path: &PathBuf| match input::open(path)? {
        Input::Foreign(reading) => Ok((input::stem(path), *reading)),
        Input::Result(_) => Err(
            Error::usage(format!("{} is a result already", path.display()))
                .help("show it with `cryptmark report`"),
        ),
    };
    let readings = files.iter().map(read).collect::<Result<_>>()?;
    let assembled = assemble(readings, &args.given, Joining::Named);
    assembled.question.iter().for_each(ui::warn);
    let record = assembled.record;
    let flagged = record
        .imported()
        .filter(|row| row.status != results::case::Status::Unavailable)
        .filter_map(|row| {
            Some(format!(
                "{}: {}",
                record.header.cases[row.case].setup.name(),
                row.reason.as_ref()?
            ))
        });
    flagged.unique().take(20).for_each(ui::warn);

    let (mut recorder, path) = args.output.create(record.header)?;
    recorder.push_all(record.entries)?;
    args.selection.kdf_rows |= recorder.record.header.cases.is_empty();
    args.print.page(&result::page(
        &recorder.record,
        &args.selection,
        &Default::default(),
        args.print.format,
    ))?;
    path.iter().for_each(|path| {
        ui::say_path(format!(
            "Saved as {}",
            text::command_line(&[path.display().to_string()])
        ))
    });
    Ok(Exit::Done)
}

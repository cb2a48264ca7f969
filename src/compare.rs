//! `cryptmark compare`

use super::input;
use super::print::Print;
use results::analysis::Results;
use results::analysis::compare::{Comparison, ResultSet, Side};
use results::import::Given;
use results::record::store;
use std::path::PathBuf;
use system::error::{Error, Exit, Result};
use system::ui;
use system::units::Speed;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Results or other tools' output, the earliest first; those of one label, or one kernel and settings, are
    /// pooled. Or one paste of several runs [default: the last two runs of the same kind]
    #[arg(value_name = "RESULT")]
    results: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    given: Given,
}

#[derive(Debug, clap::Args)]
pub struct Judging {
    /// Exit 4 if a case is slower by this much, and 125 if that cannot be told
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub fail_on_regression: Option<f64>,
    /// Say which changes a disk of this speed would not notice, like 550MB/s
    #[arg(long, value_name = "SPEED")]
    disk_speed: Option<Speed>,
    #[command(flatten)]
    print: Print,
}

impl Judging {
    /// Where a verdict was asked for, a failure to reach one has its own code.
    pub fn undecided(&self, error: Error) -> Error {
        match self.fail_on_regression {
            Some(_) => Error {
                exit: Exit::Undecided,
                ..error
            },
            None => error,
        }
    }
}

fn percent(text: &str) -> Result<f64, String> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent| (0.0..100.0).contains(percent))
        .ok_or_else(|| "give a percentage below 100, like 20".into())
}

pub fn main(args: Args) -> Result<Exit> {
    let paths = if args.results.is_empty() {
        store::last_two_alike()?
    } else {
        args.results
    };
    let records = paths
        .iter()
        .map(|path| input::record(path, &args.given, results::import::Joining::Apart))
        .collect::<Result<Vec<_>>>()?;
    let singles = records.iter().zip(&paths).map(|(record, path)| {
        let name = record
            .header
            .label
            .clone()
            .unwrap_or_else(|| input::stem(path));
        ResultSet::single(name, Results::of(record))
    });

    let pools = ResultSet::gather(singles.collect());
    let sides: Vec<Side> = match &pools[..] {
        [only] => Side::runs(&only.results),
        several => several.iter().map(Side::of).collect(),
    };
    if sides.len() < 2 {
        return Err(
            Error::usage(format!("{} holds one run", paths[0].display()))
                .help("name a second result to compare it with"),
        );
    }
    conclude(&sides, &args.judging)
}

/// Sets each later side against the first, prints the page, and gives the exit code.
pub fn conclude(sides: &[Side], args: &Judging) -> Result<Exit> {
    let comparisons: Vec<Comparison> = sides[1..]
        .iter()
        .map(|side| Comparison::of(&sides[0], side, args.disk_speed))
        .collect();
    if comparisons
        .iter()
        .all(|comparison| comparison.pairs.is_empty())
    {
        let error = Error::failed("the runs have no case with figures in common")
            .help("run both with the same options; for dd and fio, name the cipher with -c");
        return Err(args.undecided(error));
    }

    let warnings = report::compare::warnings(sides, &comparisons);
    if args.print.format.is_data() {
        warnings.iter().for_each(ui::warn);
    }
    args.print.page(&report::compare::page(
        sides,
        &comparisons,
        &warnings,
        args.print.format,
    ))?;

    let Some(percent) = args.fail_on_regression else {
        return Ok(Exit::Done);
    };
    let exits: Vec<Exit> = comparisons
        .iter()
        .map(|comparison| comparison.regression(percent))
        .collect();
    if exits.contains(&Exit::Regression) {
        ui::say(format!("A case is slower by {percent}% or more."));
        return Ok(Exit::Regression);
    }
    if !exits.contains(&Exit::Undecided) {
        return Ok(Exit::Done);
    }

    ui::say(
        match comparisons
            .iter()
            .map(|comparison| comparison.unjudged)
            .sum()
        {
            0 => format!("The samples cannot rule out a slowdown of {percent}%."),
            rows => format!(
                "A slowdown of {percent}% cannot be ruled out: {} failed, lacked a match or had a figure in doubt.",
                system::text::count(rows, "row")
            ),
        },
    );
    Ok(Exit::Undecided)
}

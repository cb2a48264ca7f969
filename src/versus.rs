//! `cryptmark versus`

use super::compare::{self, Judging};
use super::{invocation, run};
use bench::measure::Output;
use bench::versus::{Labelled, Limits, Order, Prefix, take_turns};
use itertools::Itertools;
use results::analysis::Results;
use results::analysis::compare::{Comparison, ResultSet, Side, Verdict};
use results::record::Record;
use std::collections::BTreeMap;
use std::path::PathBuf;
use system::error::{Error, Exit, Result};
use system::text::{self, command_line, count};
use system::units::{Time, about};
use system::{interrupt, ui};

const MOST_SIDES: usize = 16;
/// Each of these turns fills a scratch file anew, and flash wears.
const MOST_TURNS_ON_STORAGE: u32 = 12;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A side: a name, and a command that runs another, like 'nas=ssh nas'; the first is compared with the rest
    #[arg(long, value_name = "LABEL=COMMAND", num_args = 1.., required_unless_present = "kernel", conflicts_with = "kernel")]
    via: Vec<Labelled>,
    /// Where cryptmark is on that side
    ///
    /// cryptmark is not copied. It is looked for at this one's own path, and then on PATH;
    /// packaging/static builds one that runs anywhere. A guest sees this machine's files.
    #[arg(long, value_name = "LABEL=PATH", conflicts_with = "kernel")]
    program: Vec<Labelled>,
    /// Kernel images or build folders, each booted through virtme-ng for every turn
    #[arg(long, value_name = "IMAGE", num_args = 1..)]
    kernel: Vec<PathBuf>,
    /// Sets of kernel arguments, like mitigations=off; each kernel boots with each
    #[arg(long, value_name = "ARGS", num_args = 1.., conflicts_with = "via")]
    append: Vec<String>,
    /// Emulate the guests even where there is KVM
    #[arg(long, conflicts_with = "via")]
    no_kvm: bool,
    /// Cap on all the turns together [default: 1m, and with --kernel 5m for each side]
    #[arg(long, value_name = "TIME")]
    budget: Option<Time>,
    #[command(flatten)]
    judging: Judging,
    /// Options of `run`; unless they name storage, ciphers are measured in memory
    #[arg(last = true, value_name = "RUN OPTIONS", help_heading = "Arguments")]
    options: Vec<String>,
}

impl Args {
    fn prefixes(&self) -> Result<Vec<Prefix>> {
        let sides = self.via.len() + self.kernel.len() * self.append.len().max(1);
        if !(2..=MOST_SIDES).contains(&sides) {
            return Err(Error::usage(format!("this makes {}, and versus takes 2 to {MOST_SIDES}", count(sides, "side")))
                .help("give one --via for each, like --via here=env --via 'nas=ssh nas', or several of --kernel or --append"));
        }
        let lacks_side =
            |program: &&Labelled| self.via.iter().all(|via| via.label != program.label);
        if let Some(program) = self.program.iter().find(lacks_side) {
            return Err(Error::usage(format!("no side is called {}", program.label))
                .help("give --program the label of a --via"));
        }

        let mut prefixes = Vec::new();
        if !self.kernel.is_empty() {
            prefixes = Prefix::guests(&self.kernel, &self.append)?;
        }
        for via in &self.via {
            let program = self.program.iter().rfind(|one| one.label == via.label);
            prefixes.push(Prefix::via(via, program)?);
        }
        if let Some(label) = prefixes.iter().map(|one| &one.label).duplicates().next() {
            return Err(
                Error::usage(format!("two sides are called {label}")).help("name each once")
            );
        }
        Ok(prefixes)
    }

    fn is_settled(&self, records: &[&Record]) -> bool {
        let pools = pools(records);
        let sides: Vec<Side> = pools.iter().map(Side::of).collect();
        let is_settled = |after: &Side| {
            let comparison = Comparison::of(&sides[0], after, None);
            let is_open = |percent| {
                comparison.unjudged == 0 && comparison.regression(percent) == Exit::Undecided
            };
            comparison
                .pairs
                .iter()
                .all(|pair| pair.change.verdict != Verdict::Unknown)
                && !self.judging.fail_on_regression.is_some_and(is_open)
        };
        sides[1..].iter().all(is_settled)
    }
}

fn pools<'a>(records: &[&'a Record]) -> Vec<ResultSet<'a>> {
    let pool = |record: &&'a Record| {
        ResultSet::single(
            record.header.label.clone().unwrap_or_default(),
            Results::of(record),
        )
    };
    records.iter().map(pool).collect()
}

pub fn main(args: Args) -> Result<Exit> {
    let (run, shown) = run::Args::of_turn(&args.options)?;
    let uses_disk = run.check_turn()?;
    let prefixes = args.prefixes()?;
    let boots = !args.kernel.is_empty();

    let read = |path: &PathBuf| Ok((path.display().to_string(), text::read(path)?));
    let order = Order {
        options: args.options.clone(),
        // A kernel's command line is too short for them, and its guest can read ours.
        files: if boots {
            BTreeMap::new()
        } else {
            run.files().map(read).collect::<Result<_>>()?
        },
        rounds: if boots { 12 } else { 1 },
    };
    let usual = Time::millis(if boots {
        300_000 * prefixes.len() as u64
    } else {
        60_000
    });
    let limits = Limits {
        budget: args.budget.unwrap_or(usual).0,
        may_use_kvm: !args.no_kvm,
        turns: if uses_disk {
            MOST_TURNS_ON_STORAGE
        } else {
            Limits::MOST_TURNS
        },
    };
    let command = [
        invocation::shown(),
        shown.map(|options| format!("-- {options}")),
    ];
    let output = Output {
        command: Some(command.into_iter().flatten().join(" ")),
        ..Output::default()
    };

    interrupt::catch()?;
    ui::say(format!(
        "{} will take turns for at most {}.",
        count(prefixes.len(), "side"),
        about(limits.budget)
    ));
    if uses_disk {
        ui::say(format!(
            "Each takes at most {}, and each turn writes what `run --dry-run` states.",
            count(limits.turns as usize, "turn")
        ));
    }
    let (sides, outcome) = take_turns(prefixes, order, limits, &output, &|records| {
        args.is_settled(records)
    });

    for side in &sides {
        let path = side
            .path
            .iter()
            .map(|path| command_line(&[path.display().to_string()]));
        path.for_each(|path| ui::say_path(format!("Saved {} as {path}", side.prefix.label)));
    }
    outcome?;

    let records: Vec<&Record> = sides.iter().filter_map(|side| side.record()).collect();
    let pools = pools(&records);
    let compared: Vec<Side> = pools.iter().map(Side::of).collect();
    let exit = (compared.len() > 1)
        .then(|| compare::conclude(&compared, &args.judging))
        .transpose()?;
    let absent = sides.iter().find(|side| side.record().is_none());
    let Some(absent) = absent.filter(|_| exit != Some(Exit::Regression)) else {
        return Ok(exit.unwrap_or(Exit::Done));
    };

    let why = absent
        .trouble
        .as_deref()
        .unwrap_or("the budget ended first");
    let error = Error::failed(format!("{} finished no turn: {why}", absent.prefix.label));
    Err(args.judging.undecided(
        error.help("check that its command runs another with no prompt, or give a longer --budget"),
    ))
}

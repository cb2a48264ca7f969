//! `cryptmark run`

use super::conclude::Conclusion;
use super::print::Print;
use super::{audit, dry_run};
use bench::measure::estimate::{self, Pace};
use bench::measure::{self, Output};
use bench::plan::preset::{self, Preset};
use bench::plan::{EngineOption, Place, Plan, Request, volume};
use bench::versus::Order;
use bench::{Access, FoundVolume, Testbed};
use cipher::lineup;
use clap::{Args as _, FromArgMatches};
use report::{Format, Selection};
use results::analysis::advice::AdviceOptions;
use results::case::{Fidelity, Rw};
use results::settings::Strategy;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;
use system::error::{Error, Exit, Result};
use system::units::Time;
use system::{interrupt, text, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run as if in this folder: measure its disk, or as root the encrypted volume that it is on
    #[arg(value_name = "PATH", conflicts_with_all = ["memory", "dir", "ram", "device", "volume"])]
    folder: Option<PathBuf>,
    /// Measure ciphers alone, with no storage
    #[arg(long, conflicts_with_all = ["dir", "ram", "device", "size", "volume"], help_heading = "Experiment")]
    memory: bool,
    /// A ready experiment; other options change it
    #[arg(long, ignore_case = true, help_heading = "Experiment")]
    preset: Option<Preset>,
    /// An experiment of your own; `cryptmark preset NAME` prints one to start from
    #[arg(
        long,
        value_name = "FILE.toml",
        conflicts_with_all = ["preset", "volume"],
        help_heading = "Experiment"
    )]
    plan: Option<PathBuf>,
    /// Take the ciphers from a list, one a line, like `-c aes-xts-plain64 -s 512`
    #[arg(long, value_name = "FILE", help_heading = "Experiment")]
    ciphers_from: Option<PathBuf>,
    /// Go on with an interrupted result; repeat its --dir or --device options
    #[arg(long, value_name = "FILE", conflicts_with_all = ["preset", "plan", "ciphers_from", "output", "label", "dry_run", "volume"], help_heading = "Experiment")]
    resume: Option<PathBuf>,
    /// Only print the steps, the time and the bytes written
    #[arg(long, help_heading = "Experiment")]
    dry_run: bool,
    /// With --dry-run, print the same work as a fio job file
    #[arg(long, requires = "dry_run", help_heading = "Experiment")]
    fio: bool,
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    print: Print,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    advice_options: AdviceOptions,
}

/// The place that the storage options name, if they name one.
pub fn place(access: &Access) -> Option<Place> {
    if access.ram {
        Some(Place::Ram)
    } else {
        (access.dir.is_some() || !access.device.is_empty()).then_some(Place::Disk)
    }
}

pub fn check_volume_engine(option: Option<EngineOption>) -> Result<()> {
    match option.and_then(|option| option.0) {
        Some(engine) if !engine.has_dm_options => Err(Error::usage(format!(
            "--volume measures dm-crypt, not {engine}"
        ))
        .help("leave out --engine")),
        _ => Ok(()),
    }
}

impl Args {
    /// Reads the options of a turn of `versus`, and returns with them what a result may repeat of them.
    pub fn of_turn(options: &[String]) -> Result<(Self, Option<String>)> {
        let command =
            || Self::augment_args(clap::Command::new("cryptmark run")).no_binary_name(true);
        let matches = command().get_matches_from(options);
        let mut args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

        args.access.dir = args.access.dir.or(args.folder.clone());
        let access = &args.access;
        let request = &args.request;
        if !access.device.is_empty() || access.volume.is_some() {
            return Err(Error::usage("versus passes no device and no consent to another side")
                .help("measure in memory, or with --dir or --ram; or run cryptmark there, and `compare` the results"));
        }
        let own = [
            ("--resume", args.resume.is_some()),
            ("--dry-run", args.dry_run),
            ("--output", args.output.output.is_some()),
            ("--label", args.output.label.is_some()),
            ("--precision", request.precision.is_some()),
            ("--budget", request.budget.is_some()),
            ("--format", args.print.format != Format::Table),
        ];
        if let Some((name, _)) = own.iter().find(|(_, is_given)| *is_given) {
            return Err(
                Error::usage(format!("{name} does not apply to a single turn"))
                    .help("leave it out; versus takes its own --budget and --format before the --"),
            );
        }

        let has_plan = args.preset.is_some() || args.plan.is_some();
        let needs_storage =
            request.size.is_some() || !request.rw.is_empty() || !request.stack.is_empty();
        args.memory |= place(access).is_none() && !has_plan && !needs_storage;
        Ok((args, super::invocation::options(&command(), &matches)))
    }

    /// The files that say what to measure.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.plan.iter().chain(&self.ciphers_from)
    }

    /// Refuses a plan that cannot be taken in turns, and says whether it writes to a disk.
    pub fn check_turn(&self) -> Result<bool> {
        let (options, file) = self.requests(&BTreeMap::new())?;
        if file.sustained || file.kdf {
            return Err(Error::usage(
                "sustained speed and key derivation are not measured in turns",
            )
            .help("run that plan on each side by itself"));
        }

        let whole = options.over(&file);
        let places = file
            .sweep
            .iter()
            .map(|sweep| sweep.target.or(whole.target))
            .chain([whole.target]);
        Ok(places
            .into_iter()
            .any(|place| place.is_none_or(|place| place == Place::Disk)))
    }

    pub fn take_turn(&self, order: &Order) -> Result<measure::Finished> {
        let started = Instant::now();
        let (options, file) = self.requests(&order.files)?;
        interrupt::catch()?;

        let (testbed, mut plan) = self.plan_anew(&options, &file, started)?;
        if plan.settings.rounds.is_none() {
            let pace = Pace::of(&plan);
            plan.settings.rounds = Some(order.rounds.clamp(1, pace.rounds));
            plan.settings.time = Some(Time(pace.time));
        }
        (plan.settings.strategy, plan.settings.precision) = (Strategy::Fixed, None);
        let output = Output {
            is_unsaved: true,
            ..Output::default()
        };
        measure::run(testbed, plan, &output, started)
    }

    /// What the command line asks for, and what the preset or plan file does. `sent` stand for files here.
    fn requests(&self, sent: &BTreeMap<String, String>) -> Result<(Request, Request)> {
        let read = |path: &PathBuf| {
            sent.get(&path.display().to_string())
                .map_or_else(|| text::read(path), |text| Ok(text.clone()))
        };
        let mut options = Request {
            target: self.memory.then_some(Place::Memory).or(place(&self.access)),
            ..self.request.clone()
        };
        if let Some(path) = &self.ciphers_from {
            let (picks, titles) =
                lineup::parse_list(&read(path)?).map_err(|error| error.within(path.display()))?;
            titles.iter().take(5).for_each(|title| {
                ui::warn(format!("{}: {title} is taken for a title", path.display()))
            });
            options.cipher.extend(picks);
        }
        let file = match (self.preset, &self.plan) {
            (Some(name), _) => preset::parse(name.text())?,
            (None, Some(path)) => {
                preset::parse(&read(path)?).map_err(|error| error.within(path.display()))?
            }
            (None, None) => Request::default(),
        };
        // Both mean that there is no storage, and the plan's is the more exact.
        let ciphers_only = options
            .engine
            .and_then(|option| option.0)
            .is_some_and(|engine| engine.fidelity == Fidelity::KernelCipher);
        let in_memory = self.memory || (ciphers_only && options.target.is_none());
        options.target = if in_memory {
            file.target
                .filter(|place| *place == Place::Cipher)
                .or(Some(Place::Memory))
        } else {
            options.target
        };
        Ok((options, file))
    }

    /// The plan for volumes that the run makes itself.
    fn plan_anew(
        &self,
        options: &Request,
        file: &Request,
        started: Instant,
    ) -> Result<(Testbed, Plan)> {
        let mut testbed = Testbed::new(self.access.clone(), self.dry_run);
        if !self.dry_run {
            let asking = estimate::time_for_asking(options.budget.or(file.budget));
            testbed.asks_until = asking.and_then(|time| started.checked_add(time));
        }

        let mut plan = match Plan::expand(options, file, &mut testbed) {
            // Anyone may see the steps of a stack that only root could build.
            Err(error)
                if self.dry_run && error.exit == Exit::Refused && options.engine.is_none() =>
            {
                let engine = Some(EngineOption(Some(results::engine::native())));
                Plan::expand(
                    &Request {
                        engine,
                        ..options.clone()
                    },
                    file,
                    &mut testbed,
                )?
            }
            other => other?,
        };
        plan.settings.preset = self.preset.map(|name| name.to_string());
        Ok((testbed, plan))
    }

    fn plan_on_volume(&self, options: &Request, found: &FoundVolume) -> Result<(Testbed, Plan)> {
        check_volume_engine(options.engine)?;
        let only_reads = |rw: &Rw| matches!(rw, Rw::Read | Rw::RandRead);
        let writes = options.rw.is_empty() || !options.rw.iter().all(only_reads);
        let scratch = writes.then(|| found.scratch_folder(self.dry_run)).flatten();

        let has_scratch = scratch.is_some();
        let mut testbed = Testbed::on_volume(found, scratch, self.dry_run)?;
        let plan = volume::plan(
            options,
            self.preset,
            &found.setup,
            has_scratch,
            &mut testbed,
        )?;
        Ok((testbed, plan))
    }

    /// The volume in use that the run is about, if it is about one.
    fn volume(&self, options: &Request, file: &Request) -> Result<Option<FoundVolume>> {
        let is_implied = match self.preset {
            None => volume::is_bare(options) && *file == Request::default(),
            Some(preset) if volume::takes_preset(preset) => {
                !self.memory
                    && volume::is_bare(&Request {
                        target: None,
                        ..options.clone()
                    })
            }
            Some(preset) if self.access.volume.is_some() => {
                let error = Error::usage(format!(
                    "--preset {preset} builds volumes of its own, and cannot measure yours"
                ));
                return Err(error.help("with --volume, the presets are desktop and database"));
            }
            Some(_) => false,
        };
        FoundVolume::of(&self.access, is_implied)
    }
}

pub fn main(mut args: Args) -> Result<Exit> {
    args.output.command = super::invocation::shown();
    let started = Instant::now();
    // Reading may wait on a terminal or a pipe, where a signal has to end the process at once.
    let (options, file) = args.requests(&BTreeMap::new())?;
    // Only now, since --dir would ask for a new volume in a folder that may be on one already.
    args.access.dir = args.access.dir.or(args.folder.clone());
    interrupt::catch()?;
    if !args.dry_run {
        args.access.check_consent()?;
        args.output.check()?;
    }

    let mut findings = None;
    let finished = if let Some(path) = &args.resume {
        let budget = args.request.budget;
        if args.request
            != (Request {
                budget,
                ..Request::default()
            })
        {
            return Err(Error::usage("--resume takes its cases from the file")
                .help("give only the storage options, and --budget"));
        }
        measure::resume(
            Testbed::new(args.access.clone(), false),
            path,
            budget,
            started,
        )?
    } else {
        let found = args.volume(&options, &file)?;
        let (mut testbed, plan) = match &found {
            Some(found) => args.plan_on_volume(&options, found)?,
            None => args.plan_anew(&options, &file, started)?,
        };
        interrupt::check()?;
        if args.dry_run {
            return dry_run::main(&mut testbed, &plan, args.fio);
        }
        // The audit comes first, so that its time counts against a budget.
        let found = found.filter(|_| args.print.format == Format::Table);
        findings =
            found.map(|found| audit::findings(found.volume, args.advice_options.unlock_time));
        measure::run(testbed, plan, &args.output, started)?
    };
    let conclusion = Conclusion {
        selection: args.selection,
        options: args.advice_options,
        findings,
    };
    conclusion.show(finished, args.print)
}

//! `cryptmark tune`

use super::conclude::Conclusion;
use super::print::Print;
use super::{live, run};
use bench::measure::{self, Output};
use bench::plan::search::{self, Space};
use bench::plan::{
    Chunk, EngineOption, Machine, Offset, Plan, Request, ScratchSize, SectorSize, Within, volume,
};
use bench::{Access, FoundVolume, Testbed};
use cipher::Keyed;
use cipher::{Flags, Pick, Security};
use results::case::{Case, Layout, Rw, Setup};
use results::settings::{Purpose, Settings};
use std::path::PathBuf;
use std::time::Instant;
use system::error::{Error, Exit, Result};
use system::units::Time;
use system::{interrupt, ui};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("new-volume").multiple(true).conflicts_with("volume")
    .args(["cipher", "key_size", "stack", "members", "chunk"]))]
pub struct Args {
    /// The cipher to tune [default: aes-xts-plain64/512]
    #[arg(short, long, value_name = "SPEC[/BITS]")]
    cipher: Option<Pick>,
    /// Its key size in bits
    #[arg(short = 's', long, value_name = "BITS")]
    key_size: Option<u32>,
    /// What the volume is for: desktop weighs tail latency most, server parallel small requests, nas throughput, database flushed writes
    #[arg(long = "for", default_value = "desktop", ignore_case = true)]
    purpose: Purpose,
    /// Try options for writes on the --volume itself, with `cryptsetup refresh`, and then restore them
    ///
    /// It asks for the passphrase once. Nothing is stored in the header, so the
    /// options never outlast a reboot.
    #[arg(long, requires = "volume", conflicts_with = "sector_size")]
    live: bool,
    /// With --live, a file that holds the secret, so that it need not be typed
    #[arg(long, value_name = "FILE", requires = "live")]
    key_file: Option<PathBuf>,
    /// Sector sizes to try; the first is the one to beat [default: 512, and 4096 on a disk that has it]
    #[arg(long, value_name = "BYTES", value_delimiter = ',')]
    sector_size: Vec<SectorSize>,
    /// Sets of dm-crypt flags to try against none [default: the eight that make sense]
    #[arg(long, value_delimiter = ',')]
    flags: Vec<Flags>,
    /// Encryption engine
    #[arg(long, ignore_case = true)]
    engine: Option<EngineOption>,
    /// Time for the whole search [default: 2m]
    #[arg(long, value_name = "TIME")]
    budget: Option<Time>,
    /// Length of one sample [default: what fits the budget]
    #[arg(long)]
    time: Option<Time>,
    /// Try the defaults against copies of themselves, to see how often noise passes for a gain
    #[arg(long, hide = true, conflicts_with = "flags")]
    placebo: bool,
    /// Layers, bottom first, like raid5+crypt
    #[arg(long, value_name = "LAYERS", help_heading = "Layers")]
    stack: Option<Layout>,
    /// How many scratch files or RAM disks make up the array or mirror
    #[arg(long, value_name = "N", help_heading = "Layers")]
    members: Option<Within<1, 32>>,
    /// The RAID chunk size [default: 512k]
    #[arg(long, value_name = "SIZE", help_heading = "Layers")]
    chunk: Option<Chunk>,
    /// Space to use on each member [default: 256m]
    #[arg(long, help_heading = "Storage")]
    size: Option<ScratchSize>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    print: Print,
}

impl Args {
    fn sector_sizes(&self) -> Vec<u32> {
        self.sector_size
            .iter()
            .map(|size| size.0.0 as u32)
            .collect()
    }

    fn settings(&self, base: Settings) -> Settings {
        Settings {
            budget: self.budget,
            time: self.time,
            ..base
        }
    }

    fn plan(&self, setups: &[Setup], read_only: bool, base: Settings) -> Result<Plan> {
        let workloads = self.purpose.workloads(read_only);
        if workloads.is_empty() {
            let error = Error::usage(format!(
                "--for {} judges writes, and this search only reads",
                self.purpose
            ));
            return Err(error.help("for the volume in use, add --volume and --live; for a new one, give --dir, or --device with --destroy"));
        }
        Ok(search::plan(
            setups,
            self.purpose,
            &workloads,
            self.settings(base),
        ))
    }

    fn anew(&self) -> Result<(Testbed, Plan)> {
        let mut testbed = Testbed::new(self.access.clone(), false);
        let existing = testbed.devices().geometry;
        let request = self.defaults(existing.is_some())?;

        let mut base = Plan::expand(&request, &Request::default(), &mut testbed)?;
        let defaults = base
            .cases
            .pop()
            .ok_or_else(|| Error::usage("there is nothing to tune"))?;
        check(&defaults)?;

        let space = Space {
            sector_sizes: self.sector_sizes(),
            flags: self.flags.clone(),
            geometry: defaults.setup.geometry().or(existing),
            placebo: self.placebo,
        };
        Ok((
            testbed,
            self.plan(
                &space.candidates(&defaults.setup),
                self.access.read_only,
                base.settings,
            )?,
        ))
    }

    fn on_volume(&self, found: &FoundVolume) -> Result<(Testbed, Plan)> {
        run::check_volume_engine(self.engine)?;
        let settings = Settings {
            size: self.size.map(|size| size.0),
            ..Settings::default()
        };
        if self.live {
            let trial = live::LiveSearch {
                asked: &self.flags,
                is_placebo: self.placebo,
                key_file: self.key_file.clone(),
            };
            let (testbed, setups) = trial.prepare(found)?;
            return Ok((
                testbed,
                volume::live_plan(&setups, self.purpose, self.settings(settings)),
            ));
        }
        if self.placebo {
            return Err(Error::usage(
                "--placebo works on a volume in use only with --live",
            ));
        }
        let candidates = volume::candidates(&found.setup, &self.sector_sizes(), &self.flags);
        Ok((
            Testbed::on_volume(found, None, false)?,
            self.plan(&candidates, true, settings)?,
        ))
    }

    /// The request whose one encrypted case has the default settings.
    fn defaults(&self, on_array: bool) -> Result<Request> {
        let usual = || Pick::One(Keyed::built_in(cipher::DEFAULT).spec, None);
        let pick @ Pick::One(..) = self.cipher.clone().unwrap_or_else(usual) else {
            return Err(Error::usage("tune takes one cipher").help("name it with -c"));
        };
        let on_array = on_array
            || self
                .stack
                .as_ref()
                .is_some_and(|stack| stack.raid_below().is_some());

        Ok(Request {
            cipher: vec![pick],
            key_size: self.key_size.into_iter().collect(),
            sector_size: self.sector_size.iter().take(1).copied().collect(),
            engine: self.engine,
            size: self.size,
            stack: self.stack.iter().cloned().collect(),
            members: self.members,
            chunk: self.chunk.into_iter().collect(),
            offset: on_array.then_some(Offset::Auto).into_iter().collect(),
            rw: vec![Rw::Read],
            target: run::place(&self.access),
            ..Request::default()
        })
    }
}

/// Refuses a case that cannot exist, and warns of one that is of little use to tune.
fn check(case: &Case) -> Result<()> {
    let cipher = case.setup.cipher_name();
    bench::check(case)
        .map_err(|why| Error::usage(format!("{cipher} is {}: {}", why.status, why.reason)))?;

    if case.setup.layout().encrypts_files() {
        let error = Error::usage(format!(
            "{} has no sector size or flags to tune",
            case.setup.source
        ));
        return Err(error.help("`cryptmark --preset schemes` sets it beside its rivals"));
    }

    if system::host::tool::is_freebsd() && case.setup.target() == Some(results::case::Target::File)
    {
        let error = Error::refused(
            "FreeBSD answers reads of a scratch file from memory, so nothing can be tuned on one",
        );
        return Err(error.help("use a blank --device with --destroy, or --ram"));
    }

    let rating = case.setup.safety().map(|(_, rating)| rating);
    if let Some(rating) = rating.filter(|rating| rating.security != Security::Sound) {
        ui::warn(format!(
            "{cipher} is {}, and will not be advised: {}",
            rating.security,
            rating.reasons.join("; ")
        ));
    }
    if !case.setup.source.makes_volumes() {
        ui::warn(
            "without dm-crypt only the sector size can be tried, and the result is an estimate",
        );
    }
    Ok(())
}

pub fn main(mut args: Args) -> Result<Exit> {
    args.output.command = super::invocation::shown();
    let started = Instant::now();
    interrupt::catch()?;
    args.access.check_consent()?;
    args.output.check()?;

    let is_bare = args.cipher.is_none()
        && args.key_size.is_none()
        && args.engine.is_none()
        && !args.placebo
        && args.stack.is_none()
        && args.members.is_none()
        && args.chunk.is_none();
    let (testbed, plan) = match FoundVolume::of(&args.access, is_bare)? {
        Some(found) => args.on_volume(&found)?,
        None => args.anew()?,
    };
    let finished = measure::run(testbed, plan, &args.output, started)?;
    Conclusion::default().show(finished, args.print)
}

//! `cryptmark tune`

use super::{Print, run};
use crate::cipher::{self, Flags, Pick, Security};
use crate::engine::Rig;
use crate::error::{Error, Exit, Result};
use crate::measure::{self, Output, tune};
use crate::plan::{
    Chunk, Engine, EngineChoice, Geometry, Layout, Machine, Offset, Plan, Request, Rw, ScratchSize, SectorSize, Setup,
    Within,
};
use crate::record::Purpose;
use crate::stack::Access;
use crate::units::{Bytes, Time};
use crate::{host, interrupt, ui};
use std::time::Instant;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The cipher to tune [default: aes-xts-plain64/512]
    #[arg(short, long, value_name = "SPEC[/BITS]")]
    cipher: Option<Pick>,
    /// Its key size in bits
    #[arg(short = 's', long, value_name = "BITS")]
    key_size: Option<u32>,
    /// What the volume is for: desktop weighs tail latency most, server parallel small requests, nas throughput
    #[arg(long = "for", default_value = "desktop", ignore_case = true)]
    purpose: Purpose,
    /// Sector sizes to try; the first is taken for the default [default: the disk's own, and 512 or 4096]
    #[arg(long, value_name = "BYTES", value_delimiter = ',')]
    sector_size: Vec<SectorSize>,
    /// Sets of dm-crypt flags to try against none [default: the eight that make sense]
    #[arg(long, value_delimiter = ',')]
    flags: Vec<Flags>,
    /// What does the encrypting
    #[arg(long, ignore_case = true)]
    engine: Option<EngineChoice>,
    /// Time for the whole search [default: 2m]
    #[arg(long, value_name = "TIME")]
    budget: Option<Time>,
    /// Length of one sample [default: what fits the budget]
    #[arg(long)]
    time: Option<Time>,
    /// Try the defaults against copies of themselves, to see how often noise passes for a gain
    #[arg(long, conflicts_with = "flags")]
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
    /// The sector size that cryptsetup would pick.
    fn usual_sector(&self) -> u32 {
        let disk = match &self.access.device[..] {
            [] if self.access.ram => None,
            [] => Some(host::disk::of_folder(self.access.dir.as_deref().unwrap_or(".".as_ref())).0),
            _ => self.access.devices().ok().map(|(_, disk)| disk),
        };
        disk.and_then(|disk| disk.physical_sector).filter(|size| *size >= 4096).map_or(512, |_| 4096)
    }

    /// The defaults first, then each sector size with each set of flags, then what an array adds.
    fn candidates(&self, defaults: Setup, geometry: Option<Geometry>) -> Vec<Setup> {
        if self.placebo {
            return [defaults.clone()]
                .into_iter()
                .chain((1..=4).map(|copy| Setup { run: Some(format!("copy {copy}")), ..defaults.clone() }))
                .collect();
        }
        let sizes: Vec<u32> = if self.sector_size.is_empty() {
            vec![512, 4096]
        } else {
            self.sector_size.iter().map(|size| size.0.0 as u32).collect()
        };
        let flags = match () {
            () if !self.flags.is_empty() => [Flags::default()].into_iter().chain(self.flags.clone()).collect(),
            () if defaults.engine == Engine::DmCrypt => tune::flag_sets(),
            () => vec![Flags::default()],
        };
        let mut all = vec![defaults.clone()];
        for size in sizes {
            let sized = Setup { sector_size: Some(size), ..defaults.clone() };
            all.extend(
                flags.iter().map(|flags| Setup {
                    flags: Some(flags.clone()).filter(|flags| !flags.is_empty()),
                    ..sized.clone()
                }),
            );
            let parity = defaults.layout().raid().is_some_and(|level| level.has_parity());
            all.extend(
                [1024, 8192]
                    .into_iter()
                    .filter(|_| parity)
                    .map(|pages| Setup { stripe_cache: Some(pages), ..sized.clone() }),
            );
            all.extend(geometry.map(|geometry| Setup {
                offset: Some(Bytes(Geometry::luks2_offset(Some(geometry)).0 + geometry.chunk.0)),
                ..sized.clone()
            }));
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|setup| seen.insert(setup.clone()));
        all
    }
}

pub fn main(args: Args) -> Result<Exit> {
    let started = Instant::now();
    interrupt::catch()?;
    args.access.check_consent()?;
    args.output.check()?;
    let mut rig = Rig::new(args.access.clone(), false)?;
    let usual = || Pick::One(cipher::DEFAULT.0.parse().expect("built-in specs are well formed"), None);
    let pick = Some(args.cipher.clone().unwrap_or_else(usual)).filter(|pick| matches!(pick, Pick::One(..)));
    let on_array =
        args.stack.as_ref().is_some_and(|stack| stack.raid_below().is_some()) || rig.storage().geometry.is_some();
    let request = Request {
        cipher: vec![pick.ok_or_else(|| Error::usage("tune takes one cipher").help("name it with -c"))?],
        key_size: args.key_size.into_iter().collect(),
        sector_size: vec![
            args.sector_size.first().copied().unwrap_or_else(|| SectorSize(Bytes(args.usual_sector().into()))),
        ],
        engine: args.engine,
        size: args.size,
        stack: args.stack.iter().cloned().collect(),
        members: args.members,
        chunk: args.chunk.into_iter().collect(),
        offset: on_array.then_some(Offset::Auto).into_iter().collect(),
        rw: vec![Rw::Read],
        target: run::place(&args.access),
        ..Request::default()
    };
    let mut base = Plan::expand(&request, &Request::default(), &mut rig)?;
    let case = base.cases.pop().ok_or_else(|| Error::usage("there is nothing to tune"))?;
    case.check().map_err(|obstacle| {
        Error::usage(format!("{} is {}: {}", case.setup.cipher, obstacle.status, obstacle.reason))
    })?;
    if let Some(rating) = case.setup.safety().1.filter(|rating| rating.security != Security::Sound) {
        ui::warn(format!(
            "{} is {}, and will not be advised: {}",
            case.setup.cipher,
            rating.security,
            rating.reasons.join("; ")
        ));
    }
    if case.setup.engine == Engine::Userspace {
        ui::warn("without dm-crypt only the sector size can be tried, and the result is an estimate");
    }

    let geometry = case.setup.geometry().or(rig.storage().geometry);
    let (candidates, workloads) =
        (args.candidates(case.setup, geometry), tune::workloads(args.purpose, args.access.read_only));
    let budget = args.budget.unwrap_or(Time(tune::TIME));
    let mut session =
        measure::start(rig, tune::plan(candidates, &workloads, base, budget, args.time), &args.output, started)?;
    let weights: Vec<f64> = workloads.iter().map(|(_, weight)| *weight).collect();
    let outcome = tune::search(&mut session, args.purpose, &weights, budget.0);
    run::conclude(session.finish(outcome), &Default::default(), &Default::default(), args.print)
}

//! What a plan would do: its steps, its time and its writes. Nothing is opened, loaded or made.

use super::estimate::{Conditions, Overheads, Pace, RunEstimate};
use super::write_limit::WriteLimit;
use crate::plan::Plan;
use crate::policy::FILLING;
use crate::scheme::{self, volumes};
use crate::stack::{Backend, Node, Printer, layers};
use crate::testbed::{self, Testbed};
use results::case::{Case, Target, Unmeasured};
use results::settings::Strategy;
use std::time::Duration;
use system::error::Result;
use system::units::Bytes;

/// A dry run cannot calibrate, so its range reaches to a machine that builds this many times slower.
const SLOW_MACHINE: u32 = 10;

/// The steps that make the members on one target.
pub struct Preparation {
    pub target: Target,
    pub backend: Backend,
    pub members: Vec<Node>,
    pub steps: Vec<String>,
}

/// The steps of one setup, and the cases that run on it.
pub struct Build<'a> {
    pub cases: Vec<&'a Case>,
    pub steps: Vec<String>,
    /// What they run on, if that is storage.
    pub top: Option<Node>,
}

pub struct DryRun<'a> {
    pub skipped: Vec<(&'a Case, Unmeasured)>,
    pub preparations: Vec<Preparation>,
    pub builds: Vec<Build<'a>>,
    pub strategy: Strategy,
    pub pace: Pace,
    /// On a fast and quiet machine, and on a slow or noisy one.
    pub time: [Duration; 2],
    pub write_limit: Bytes,
}

impl<'a> DryRun<'a> {
    pub fn of(testbed: &mut Testbed, plan: &'a Plan) -> Result<Self> {
        let cases = &plan.cases;
        let mut skipped = Vec::new();
        let mut runnable = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            system::interrupt::check()?;
            match testbed.reason_to_skip(case)? {
                Some(why) => skipped.push((case, why)),
                None => runnable.push(index),
            }
        }

        let access = testbed.access();
        let mut preparations = Vec::new();
        let mut write_limit = Bytes(0);
        for needs in testbed::requirements(plan, &runnable, FILLING) {
            let mut printer = Printer::default();
            let members = needs.describe(access, &mut printer)?;
            if needs.target.is_disk() && !needs.is_read_only(access) {
                write_limit =
                    WriteLimit::of(plan, &runnable, members[0].size, needs.members).total();
            }
            preparations.push(Preparation {
                target: needs.target,
                backend: needs.backend,
                members,
                steps: printer.lines,
            });
        }

        let [fast, slow] = [1, SLOW_MACHINE].map(|slowness| {
            let overheads = Overheads::assumed(cases, slowness);
            RunEstimate::of(
                plan,
                &runnable,
                Conditions {
                    overheads,
                    spent: Duration::ZERO,
                    is_slow: false,
                    fill_speed: None,
                    share_left: 1.0,
                },
            )
        });
        let mut builds = Vec::new();
        for build in testbed::builds(cases, &runnable) {
            let own = build.iter().map(|index| &cases[*index]).collect();
            builds.push(Build::of(own, &preparations, access.read_only)?);
        }

        let time = [fast.time.min(slow.time), slow.longest.max(fast.longest)];
        Ok(Self {
            skipped,
            preparations,
            builds,
            strategy: plan.settings.strategy,
            pace: fast.pace,
            time,
            write_limit,
        })
    }
}

impl<'a> Build<'a> {
    fn of(cases: Vec<&'a Case>, preparations: &[Preparation], read_only: bool) -> Result<Self> {
        let setup = &cases[0].setup;
        let mut printer = Printer::default();
        let prepared = preparations
            .iter()
            .find(|prepared| Some(prepared.target) == setup.target());

        let top = match prepared.zip(setup.engine()) {
            None => None,
            Some((prepared, _)) if setup.is_in_use() && prepared.target == Target::Volume => {
                Some(Node::at(
                    "/dev/mapper/YOUR_MAPPING",
                    layers::data_size(setup, &prepared.members[0]),
                ))
            }
            Some((prepared, _)) if setup.exists_already() => Some(prepared.members[0].clone()),
            Some((prepared, engine)) => {
                let read_only = prepared.target == Target::Volume
                    || (read_only && prepared.target == Target::Device);
                let scheme = scheme::of(engine);
                let members = &prepared.members;
                Some(volumes::describe(
                    &*scheme,
                    cases[0],
                    members,
                    read_only,
                    &mut printer,
                )?)
            }
        };
        Ok(Self {
            cases,
            top,
            steps: printer.lines,
        })
    }
}

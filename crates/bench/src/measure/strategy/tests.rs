//! Each strategy on a simulated clock and disk.

use super::simulation::Simulation;
use crate::measure::estimate::RunEstimate;
use crate::measure::run::Forecast;
use crate::measure::write_limit::WriteLimit;
use crate::plan::search::{self, Space};
use crate::plan::{Plan, Request, preset, volume};
use cipher::Flag;
use results::analysis::tuning::SearchOutcome;
use results::analysis::{Curve, Effect, Estimate, Results};
use results::case::Setup;
use results::record::file::Recorder;
use results::record::{Ending, Header, Record};
use results::settings::{Purpose, Settings, Strategy};
use std::time::Duration;
use system::facts::{Disk, Medium};
use system::units::{Bytes, Time};

struct SimulatedRun {
    machine: Simulation,
    record: Record,
    ending: Ending,
    estimate: RunEstimate,
    /// When the time was announced.
    announced_at: Duration,
}

fn plan(text: &str) -> Plan {
    let request = if text.is_empty() {
        Request::default()
    } else {
        preset::parse(text).unwrap()
    };
    Plan::expand(&Request::default(), &request, &mut Simulation::quiet()).unwrap()
}

impl SimulatedRun {
    /// Also checks that the run keeps to its limit on writes.
    fn of(plan: &Plan, mut machine: Simulation) -> Self {
        fastrand::seed(1);
        let size = plan.settings.size.unwrap_or(Bytes::mib(256));
        let limit = WriteLimit::of(plan, &Vec::from_iter(0..plan.cases.len()), size, 1);
        let forecast = Forecast::of(&mut machine, plan, &[]).unwrap();
        let estimate = forecast.estimate;
        let announced_at = machine.clock;

        let settings = Settings {
            rounds: Some(estimate.pace.rounds),
            size: Some(size),
            ..plan.settings.clone()
        };
        let disk = Some(Disk {
            medium: Some(Medium::Disk),
            physical_sector: Some(4096),
            ..Disk::default()
        });
        let mut recorder = Recorder::unsaved(Header {
            cases: plan.cases.clone(),
            settings,
            disk,
            ..Header::new()
        });
        let (_, ending) = forecast.measure(&mut machine, &mut recorder, plan, limit.sampling);

        assert!(
            machine.written <= limit.total().0,
            "{} of {}",
            Bytes(machine.written),
            limit.total()
        );
        Self {
            machine,
            record: recorder.record,
            ending,
            estimate,
            announced_at,
        }
    }

    fn seconds(&self) -> f64 {
        self.machine.clock.as_secs_f64()
    }

    /// The default cipher's factors, each with the truth.
    fn factors(&self) -> Vec<(Estimate, f64)> {
        let results = Results::of(&self.record);
        let speed = |case| self.machine.true_speed(case, self.machine.speed);
        let mut factors = Vec::new();
        for row in results
            .ok()
            .filter(|row| row.setup().is_cipher(cipher::DEFAULT))
        {
            let plain = self
                .machine
                .true_speed(&row.case.baseline(), self.machine.speed);
            factors.push((row.factor.unwrap(), speed(row.case) / plain));
        }
        factors
    }

    /// How far the worst of them is from the truth.
    fn error(&self) -> f64 {
        let errors = self
            .factors()
            .into_iter()
            .map(|(factor, truth)| (factor.median / truth - 1.0).abs());
        errors.reduce(f64::max).unwrap()
    }

    fn is_gain(&self) -> bool {
        SearchOutcome::of(&self.record).unwrap().is_gain()
    }
}

#[test]
fn a_quiet_disk_is_settled_at_the_first_look_with_its_time_on_the_answer() {
    let run = SimulatedRun::of(&plan(""), Simulation::quiet());
    let times = &run.machine.time_on_disk;
    let on_answer = times
        .iter()
        .filter(|(setup, _)| setup.is_baseline() || setup.is_cipher(cipher::DEFAULT));
    let share = on_answer.map(|(_, time)| time).sum::<f64>() / times.values().sum::<f64>();

    assert!(
        run.seconds() < 10.0 && run.error() < 0.03,
        "{} s, {}",
        run.seconds(),
        run.error()
    );
    assert!(share > 0.75, "{share}");
    assert_eq!(
        (run.ending, Results::of(&run.record).missing),
        (Ending::Complete, 0)
    );
}

#[test]
fn a_noisy_disk_gets_up_to_a_minute_and_quotes_only_what_it_knows() {
    let run = SimulatedRun::of(&plan(""), Simulation::noisy());
    assert!((12.0..60.0).contains(&run.seconds()), "{} s", run.seconds());

    let mut quoted = 0;
    for (factor, truth) in run.factors() {
        let (low, high) = factor.interval.unwrap();
        assert!((low..=high).contains(&truth), "{factor:?}, {truth}");
        if Effect::of(factor).is_known() {
            assert!(
                (factor.median / truth - 1.0).abs() < 0.1,
                "{factor:?}, {truth}"
            );
            quoted += 1;
        }
    }
    assert!(quoted >= 3, "{quoted}");
}

#[test]
fn burst_credits_flatter_no_cipher() {
    let run = SimulatedRun::of(
        &plan(
            "cipher = ['aes-xts-plain64/512', 'serpent-xts-plain64']\nrw = 'read'\nbs = '64k'\niodepth = 4",
        ),
        Simulation::with_burst_credits(),
    );
    assert!(run.error() < 0.05, "{}", run.error());
}

#[test]
fn other_work_at_the_start_does_not_lengthen_every_later_slice() {
    let plan = plan("cipher = 'aes-xts-plain64/512'\nrw = 'randwrite'");
    let [quiet, disturbed] = [0, 500].map(|millis| {
        let machine = Simulation {
            busy_until: Duration::from_millis(millis),
            ..Simulation::quiet()
        };
        SimulatedRun::of(&plan, machine).record.samples().count()
    });
    assert!(disturbed > quiet * 3 / 4, "{disturbed} of {quiet}");
}

#[test]
fn a_very_slow_disk_still_gets_an_answer_in_a_minute() {
    let run = SimulatedRun::of(&plan("iodepth = 1"), Simulation::very_slow());
    assert!(
        run.seconds() < 63.0 && run.error() < 0.05,
        "{} s, {}",
        run.seconds(),
        run.error()
    );
}

#[test]
fn an_interrupted_run_keeps_the_answer_so_far() {
    let run = SimulatedRun::of(
        &plan(""),
        Simulation {
            interrupt_at: Duration::from_secs(10),
            ..Simulation::noisy()
        },
    );
    assert_eq!(run.ending, Ending::Interrupted);
    assert!(run.seconds() < 10.5 && run.error() < 0.3);
}

#[test]
fn a_wish_for_precision_is_estimated_with_its_whole_budget() {
    let run = SimulatedRun::of(&plan("precision = '1'\nbudget = '3m'"), Simulation::noisy());
    assert!(run.estimate.longest > Duration::from_secs(150));
    assert!((120.0..180.0).contains(&run.seconds()), "{}", run.seconds());
}

#[test]
fn every_kind_of_run_keeps_to_its_budget() {
    let kinds = [
        "",
        "rounds = 50",
        "kdf = true",
        "precision = '1'",
        "stack = 'crypt+ext4'",
        preset::Preset::Sustained.text(),
    ];
    for (kind, budget) in kinds
        .into_iter()
        .flat_map(|kind| [3, 20].map(|budget| (kind, budget)))
    {
        let mut plan = plan(kind);
        plan.settings.budget = Some(Time::millis(1000 * budget));
        for machine in [Simulation::quiet(), Simulation::noisy()] {
            let run = SimulatedRun::of(&plan, machine);
            let budget = budget as f64;
            assert!(
                run.seconds() <= (1.1 * budget).max(budget + 1.0),
                "{kind}: {} of {budget} s",
                run.seconds()
            );
            assert!(
                run.record.samples().count() + run.record.kdfs().count() > 0,
                "{kind}"
            );
        }
    }
}

#[test]
fn a_fixed_run_takes_the_time_that_it_announced_and_builds_a_slow_stack_less_often() {
    let machine = Simulation {
        build_time: Duration::from_secs(5),
        ..Simulation::quiet()
    };
    let run = SimulatedRun::of(&plan("stack = 'crypt+ext4'\nrounds = 12"), machine);
    let taken = run.machine.clock - run.announced_at;

    assert!(
        (0.8..1.25).contains(&taken.div_duration_f64(run.estimate.time)),
        "{taken:?} for {:?}",
        run.estimate.time
    );
    assert!(run.record.rounds_taken().iter().all(|rounds| *rounds == 12));
    // Two setups, three times each, and the trial.
    assert!(
        (7..=8).contains(&run.machine.builds.len()),
        "{}",
        run.machine.builds.len()
    );
}

fn one_setup() -> Setup {
    plan("cipher = 'aes-xts-plain64/512'\nrw = 'read'")
        .cases
        .pop()
        .unwrap()
        .setup
}

#[test]
fn a_search_finds_a_real_gain_and_no_other_within_its_budget() {
    let space = Space {
        sector_sizes: Vec::new(),
        flags: Vec::new(),
        geometry: None,
        placebo: false,
    };
    let settings = Settings {
        budget: Some(Time::millis(30_000)),
        ..Settings::default()
    };
    let plan = search::plan(
        &space.candidates(&one_setup()),
        Purpose::Nas,
        &Purpose::Nas.workloads(false),
        settings,
    );

    let run = SimulatedRun::of(
        &plan,
        Simulation {
            flag_gain: 1.3,
            ..Simulation::quiet()
        },
    );
    let winner = &plan.cases[SearchOutcome::of(&run.record).unwrap().trial.challenger[0]].setup;
    assert!(run.is_gain() && winner.flags().unwrap().0.contains(&Flag::NoWriteWorkqueue));
    assert!(run.seconds() <= 30.0, "{}", run.seconds());
    assert!(!SimulatedRun::of(&plan, Simulation::noisy()).is_gain());
}

#[test]
fn a_live_search_switches_a_handful_of_times_and_ends_as_it_began() {
    let current = one_setup().with_crypt(|crypt| crypt.in_use = true);
    let rivals = volume::live_flags(&current)
        .into_iter()
        .map(|flags| current.with_crypt(|crypt| crypt.flags = flags));
    let setups: Vec<Setup> = [current.clone()].into_iter().chain(rivals).collect();
    let plan = volume::live_plan(&setups, Purpose::Nas, Settings::default());

    let run = SimulatedRun::of(
        &plan,
        Simulation {
            flag_gain: 1.3,
            ..Simulation::quiet()
        },
    );
    let mut flags: Vec<_> = run.machine.builds.iter().map(Setup::flags).collect();
    flags.dedup();
    assert!(
        run.is_gain() && flags.len() - 1 <= 6 && flags.last() == Some(&None),
        "{flags:?}"
    );
    assert!(!SimulatedRun::of(&plan, Simulation::noisy()).is_gain());
}

#[test]
fn sustained_speed_is_measured_only_after_the_buffer_is_full() {
    let mut plan = plan(preset::Preset::Sustained.text());
    plan.settings.size = Some(Bytes::mib(16 << 10));
    assert_eq!(plan.settings.strategy, Strategy::Sustained);

    let run = SimulatedRun::of(
        &plan,
        Simulation {
            write_buffer: 6e9,
            ..Simulation::quiet()
        },
    );
    assert!(Curve::has_settled(&run.record));
    assert!(
        Results::of(&run.record)
            .ok()
            .all(|row| row.speed() < Some(1.05 * run.machine.speed))
    );
}

#[test]
fn a_disk_that_speeds_up_after_its_trial_gives_every_row_within_the_stated_limit() {
    let plan = plan("rounds = 2\ntime = '200ms'\nrw = 'write'\ncipher = 'aes-xts-plain64'");
    let mut machine = Simulation {
        speed: 30e6,
        ..Simulation::quiet()
    };
    let size = Bytes::mib(256);
    let mut limit = WriteLimit::of(&plan, &Vec::from_iter(0..plan.cases.len()), size, 1);
    let forecast = Forecast::of(&mut machine, &plan, &[]).unwrap();
    let expected = limit.narrow(&plan, &forecast.estimate, &forecast.overheads, size);
    assert!(
        limit.total().0 <= 4 * expected.0,
        "{} for {expected}",
        limit.total()
    );

    machine.speed *= 20.0;
    let mut recorder = Recorder::unsaved(Header {
        cases: plan.cases.clone(),
        ..Header::new()
    });
    let (outcome, _) = forecast.measure(&mut machine, &mut recorder, &plan, limit.sampling);
    outcome.unwrap();
    assert_eq!(recorder.record.samples().count(), 2 * plan.cases.len());
    assert!(machine.written + size.0 <= limit.total().0);
}

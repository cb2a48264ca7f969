//! How long a plan takes and how much it writes. A run, `--resume` and `--dry-run` all ask here.

use super::write_limit::WriteShares;
use crate::plan::{Plan, wear};
use crate::policy::*;
use crate::testbed::{Timing, builds};
use results::case::{Case, Layer};
use results::settings::{LEAST_ROUNDS, Settings, Strategy};
use std::time::Duration;
use system::units::{Bytes, Speed, Time};

/// What a round costs beyond the nominal length of its samples.
#[derive(Clone, Copy, Debug)]
pub struct Overheads {
    /// Building, proving and removing one setup.
    pub build: Duration,
    /// For samples that only read and for those that write: the share of the nominal time that they
    /// last, since a write stops at its cap, and the time that they take on top.
    pub sample: [(f64, Duration); 2],
    pub write_shares: WriteShares,
    /// What the trial that showed all this wrote.
    pub written: u64,
}

impl Overheads {
    /// Those of a usual machine, or of one that is so many times slower.
    pub fn assumed(cases: &[Case], slowness: u32) -> Self {
        let build_millis = |case: &Case| match case.setup.layout() {
            layout if layout.holds_files() || layout.has(Layer::Luks2) => 500,
            layout if layout.joins() => 100,
            _ if case.setup.source.makes_volumes() => 20,
            _ => 0,
        };
        let extra = |micros| (1.0, Duration::from_micros(micros) * slowness * slowness);
        Self {
            build: Duration::from_millis(cases.iter().map(build_millis).max().unwrap_or(0))
                * slowness,
            sample: if cases.iter().all(|case| case.setup.in_memory()) {
                [extra(20); 2]
            } else {
                [extra(500), extra(2000)]
            },
            write_shares: WriteShares::default(),
            written: 0,
        }
    }
}

/// How many rounds there are, and how long a sample lasts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub rounds: u32,
    pub rounds_per_build: u32,
    pub time: Duration,
    /// The time that a sample's cap on writing is worked out for.
    write_time: Duration,
    /// The shares of that cap that the trial has left.
    write_shares: WriteShares,
    long_writes: bool,
    /// The user left the time open, so samples of latency on a volume in use may be longer.
    has_free_time: bool,
}

impl Pace {
    /// What the settings say, with the usual values for the rest.
    pub fn of(Plan { settings, cases }: &Plan) -> Self {
        let (mut rounds, mut time) = if cases.iter().any(|case| !case.setup.in_memory()) {
            (LEAST_ROUNDS, ON_STORAGE)
        } else if cases.iter().any(|case| case.setup.source.makes_volumes()) {
            ON_RAM_MAPPING
        } else {
            IN_PROCESS
        };
        if let Some(given) = settings.rounds {
            (rounds, time) = (given, time.max(WITH_FEW_ROUNDS));
        }
        if let Some(given) = settings.time {
            (rounds, time) = (settings.rounds.unwrap_or(LEAST_ROUNDS), given.0);
        }
        if let Strategy::Live(_) = settings.strategy {
            rounds = LIVE_SCREENING + LIVE_BLOCKS * LIVE_BLOCK_ROUNDS;
        }

        let mut pace = Self {
            rounds,
            rounds_per_build: 1,
            time,
            write_time: time,
            write_shares: WriteShares::default(),
            long_writes: settings.long_writes,
            has_free_time: settings.time.is_none(),
        };
        let in_samples: u64 = cases.iter().map(|case| pace.most_written(case)).sum();
        let share = MOST_WRITES.0 as f64 / (in_samples as f64 * f64::from(rounds + 1));
        if share < 1.0 && !settings.long_writes {
            pace.write_time = time.mul_f64(share);
        }
        pace
    }

    pub fn timing(self, case: &Case) -> Timing {
        let work = case.workload.parameters();
        let is_latency =
            self.has_free_time && case.setup.is_in_use() && (work.background || work.fdatasync);
        let time = if is_latency {
            self.time.max(FOR_LATENCY)
        } else {
            self.time
        };
        let write_time = self
            .time
            .min(self.write_time)
            .mul_f64(self.write_shares.of(case));
        Timing::whole(time, wear::write_cap(case, write_time, self.long_writes))
    }

    /// The most that one sample writes to storage, with what the layers add.
    pub(crate) fn most_written(self, case: &Case) -> u64 {
        let at_top = match self.timing(case).write_cap {
            Some(_) if case.workload.is_files() => {
                wear::files_in_sample(self.time, case) * case.workload.block().0
            }
            cap => cap.unwrap_or_default().0,
        };
        at_top.saturating_mul(wear::growth(case))
    }

    /// A sample that writes at all fills its queue once.
    fn least_written(self, case: &Case) -> u64 {
        self.most_written(case)
            .min(wear::queue_bytes(case).saturating_mul(wear::growth(case)))
    }

    pub(crate) fn sample_time(self, case: &Case, overheads: &Overheads) -> Duration {
        let (share, extra) = overheads.sample[usize::from(case.workload.writes())];
        (self.timing(case).time.mul_f64(share) + extra) * passes(case)
    }

    /// The time that all rounds of these cases spend on building, and on sampling.
    fn times(self, cases: &[Case], wanted: &[usize], overheads: &Overheads) -> [Duration; 2] {
        let times_built = |build: &Vec<usize>| {
            if cases[build[0]].workload.is_files() {
                self.rounds
            } else {
                self.rounds.div_ceil(self.rounds_per_build)
            }
        };
        let built: u32 = builds(cases, wanted).iter().map(times_built).sum();
        let round: Duration = wanted
            .iter()
            .map(|index| self.sample_time(&cases[*index], overheads))
            .sum();
        [
            overheads.build.saturating_mul(built),
            round.saturating_mul(self.rounds),
        ]
    }
}

/// Timed passes in one sample: memory takes each direction by itself.
pub fn passes(case: &Case) -> u32 {
    if case.setup.in_memory() { 2 } else { 1 }
}

/// When the whole run has to be over.
pub fn deadline(settings: &Settings) -> Option<Duration> {
    let usual = match settings.strategy {
        Strategy::Paired { .. } if settings.precision.is_some() => Some(LONGEST_PRECISE),
        Strategy::Paired { .. } if settings.short_list => Some(LONGEST),
        Strategy::Paired { .. }
        | Strategy::Fixed
        | Strategy::Search(_)
        | Strategy::Live(_)
        | Strategy::Sustained => None,
    };
    settings.budget.map(|budget| budget.0).or(usual)
}

/// How long a step of getting ready may take, which is `usual` without a budget.
pub(crate) fn patience(settings: &Settings, usual: Duration) -> Duration {
    let share = |budget: Time| usual.min(budget.0.mul_f64(BUDGET_FOR_PREPARING));
    settings.budget.map_or(usual, share)
}

/// Until when the kernel may be asked about ciphers beforehand. That loads their modules, which a short
/// budget has no time for; the rest are asked about when their turn comes.
pub fn time_for_asking(budget: Option<Time>) -> Option<Duration> {
    budget.map(|budget| budget.0.mul_f64(BUDGET_FOR_ASKING))
}

/// The moments at which a paired run may stop. They are fixed beforehand and share an interval's
/// risk, so that no interval is narrow only because the run stopped at a lucky time.
pub fn looks(settings: &Settings) -> Vec<Duration> {
    let longest = if settings.precision.is_some() {
        Duration::MAX
    } else {
        LONGEST
    };
    let last = deadline(settings)
        .unwrap_or(LONGEST)
        .min(longest)
        .mul_f64(BUDGET_PLANNED);
    let doubling = std::iter::successors(Some(FIRST_LOOK), |look| look.checked_mul(2));
    doubling
        .take_while(|look| *look < last.mul_f64(0.8))
        .chain([last])
        .collect()
}

/// The looks that leave time to sample before them, once getting ready has taken until `now`.
pub(crate) fn looks_after(settings: &Settings, now: Duration) -> Vec<Duration> {
    let mut all = looks(settings);
    let early = all
        .partition_point(|look| *look < now + FIRST_LOOK / 2)
        .min(all.len() - 1);
    all.split_off(early)
}

/// How long key derivation takes, and whether it has to be brief for that.
pub(crate) fn key_derivation(settings: &Settings) -> (Duration, bool) {
    match settings.budget {
        _ if !settings.kdf => (Duration::ZERO, false),
        Some(budget) if budget.0 < 2 * FULL_KDFS => (BRIEF_KDFS.min(budget.0), true),
        _ => (FULL_KDFS, false),
    }
}

/// What is known of the machine when the estimate is made.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub overheads: Overheads,
    /// The time that getting ready has taken.
    pub spent: Duration,
    pub is_slow: bool,
    pub fill_speed: Option<Speed>,
    /// The share of the samples that are still to be taken.
    pub share_left: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct RunEstimate {
    pub pace: Pace,
    /// From now on: what is expected, and what a noisy disk can make of it.
    pub time: Duration,
    pub longest: Duration,
    /// What the samples are expected to write.
    pub writes: Bytes,
    /// False if the budget will end the run before all its rounds.
    pub fits: bool,
}

impl RunEstimate {
    pub fn of(plan: &Plan, wanted: &[usize], conditions: Conditions) -> Self {
        let settings = &plan.settings;
        let overheads = &conditions.overheads;
        let until = |moment: Duration| moment.saturating_sub(conditions.spent);
        let left = deadline(settings).map_or(Duration::MAX, until);
        let (deriving, _) = key_derivation(settings);
        let total = |pace: Pace| {
            let [building, sampling] = pace.times(&plan.cases, wanted, overheads);
            building
                .saturating_add(sampling)
                .mul_f64(conditions.share_left)
                + deriving
        };

        let mut pace = Pace::of(plan);
        if conditions.is_slow && settings.time.is_none() {
            pace.time = ON_SLOW_DISK;
        }
        if settings.strategy == Strategy::Fixed {
            let [building, sampling] = pace.times(&plan.cases, wanted, overheads);
            let has_stacks = plan
                .cases
                .iter()
                .any(|case| !case.setup.layout().is_plain());
            if has_stacks {
                // No more rounds on one build than it takes for sampling to outweigh building, since
                // the setups of one round drift apart in time.
                let balanced = building.div_duration_f64(sampling).ceil() as u32;
                pace.rounds_per_build = balanced.min(pace.rounds / LEAST_BUILDS).max(1);
            }
            let planned = settings.budget.map_or(Duration::MAX, |budget| {
                until(budget.0.mul_f64(BUDGET_PLANNED))
            });
            // A resumed run keeps its pace.
            if conditions.share_left == 1.0 {
                pace = fit(pace, settings, planned, total);
            }
        }

        let shares = overheads
            .write_shares
            .times(pace.time.div_duration_f64(Pace::of(plan).time));
        let expected = |case: &Case| {
            (pace.most_written(case) as f64 * shares.of(case)).max(pace.least_written(case) as f64)
        };
        let round: f64 = wanted
            .iter()
            .map(|index| expected(&plan.cases[*index]))
            .sum();
        let writes = Bytes((round * f64::from(pace.rounds) * conditions.share_left) as u64);
        // Each sample keeps to its part of the limit, so that a disk that speeds up costs no row its figure.
        pace.write_shares = shares.times(WRITE_ALLOWANCE as f64);
        let time = match settings.strategy {
            Strategy::Search(_) => left.mul_f64(BUDGET_PLANNED),
            // Two of the candidates get every round, and the others only the first few.
            Strategy::Live(_) => total(pace).mul_f64(0.8).min(left),
            Strategy::Fixed | Strategy::Paired { .. } | Strategy::Sustained => {
                total(pace).min(left)
            }
        };
        let mut estimate = Self {
            pace,
            time,
            longest: time,
            writes,
            fits: settings.strategy != Strategy::Fixed || total(pace) <= left,
        };
        if let Strategy::Paired { .. } = settings.strategy {
            let looks = looks_after(settings, conditions.spent);
            let first = looks[0];
            let last = looks[looks.len() - 1];
            estimate.time = until(first) + deriving;
            estimate.longest = until(last) + deriving;
            if writes.0 > 0 {
                estimate.writes = paired_writes(first.max(last / 6));
            }
        }

        // A run that goes by the clock has had no trial, but a slow disk cannot take more than it has time for.
        if let Some(speed) = conditions.fill_speed
            && settings.strategy != Strategy::Fixed
        {
            let in_time = speed.0 * estimate.longest.as_secs_f64() * TIME_WRITING;
            estimate.writes = estimate.writes.min(Bytes(in_time as u64));
        }
        estimate
    }
}

/// Gives up spare rounds, and then the length of a sample, as far as the user has left them free.
fn fit(
    mut pace: Pace,
    settings: &Settings,
    limit: Duration,
    total: impl Fn(Pace) -> Duration,
) -> Pace {
    if settings.rounds.is_none() && pace.rounds > LEAST_ROUNDS {
        let fitting = limit
            .min(AIM)
            .div_duration_f64(total(Pace { rounds: 1, ..pace }));
        pace.rounds = (fitting as u32).clamp(LEAST_ROUNDS, pace.rounds);
    }

    let shortest = pace.time.min(Duration::from_millis(10).max(pace.time / 16));
    while !settings.long_writes && total(pace) > limit && pace.time > shortest {
        pace.time = Duration::from_millis((pace.time.as_millis() * 9 / 10) as u64).max(shortest);
    }
    pace
}

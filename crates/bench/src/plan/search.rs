//! The space that `tune` searches: which settings are tried, and under which work.

use super::expand::Plan;
use cipher::{Flag, Flags};
use indexmap::IndexSet;
use results::case::{Case, Io, Setup, Workload};
use results::settings::{Purpose, Settings, Strategy, View};
use std::ops::RangeInclusive;
use system::raid::Geometry;
use system::units::{Bytes, Time};

pub(crate) const BUDGET: Time = Time::millis(120_000);
/// The rounds in which the winner meets the defaults. Eight pairs are the fewest that give a 99% interval.
pub(crate) const CONFIRMING: RangeInclusive<u32> = 8..=30;

/// The sets worth trying. `no_write_workqueue` makes `submit_from_crypt_cpus` redundant.
fn flag_sets() -> Vec<Flags> {
    use Flag::*;

    let sets: [&[Flag]; 7] = [
        &[NoReadWorkqueue],
        &[NoWriteWorkqueue],
        &[NoReadWorkqueue, NoWriteWorkqueue],
        &[SameCpuCrypt],
        &[SubmitFromCryptCpus],
        &[SameCpuCrypt, SubmitFromCryptCpus],
        &[HighPriority],
    ];
    sets.iter()
        .map(|set| Flags(set.iter().copied().collect()))
        .collect()
}

/// What the user has narrowed a search to. An empty list means the usual ones.
pub struct Space {
    pub sector_sizes: Vec<u32>,
    pub flags: Vec<Flags>,
    /// Of the array under the encryption.
    pub geometry: Option<Geometry>,
    /// Try only copies of the defaults.
    pub placebo: bool,
}

impl Space {
    /// The defaults first, then each sector size with each set of flags, then what an array adds.
    pub fn candidates(&self, defaults: &Setup) -> Vec<Setup> {
        let mut all = IndexSet::from([defaults.clone()]);
        if self.placebo {
            all.extend((1..=4).map(|copy| Setup {
                run: Some(format!("copy {copy}")),
                ..defaults.clone()
            }));
            return all.into_iter().collect();
        }

        let takes_flags = defaults
            .source
            .engine()
            .is_some_and(|engine| engine.has_dm_options);
        let flags = if self.flags.is_empty() && takes_flags {
            flag_sets()
        } else {
            self.flags.clone()
        };
        // The defaults have the largest sectors that are safe on this disk.
        let usual = [512, defaults.sector_size().unwrap_or(4096)];
        let sizes = if self.sector_sizes.is_empty() {
            &usual[..]
        } else {
            &self.sector_sizes
        };

        for size in sizes {
            let sized = defaults.with_crypt(|crypt| {
                (crypt.sector_size, crypt.flags) = (Some(*size), Flags::default())
            });
            all.insert(sized.clone());
            all.extend(
                flags
                    .iter()
                    .map(|flags| sized.with_crypt(|crypt| crypt.flags = flags.clone())),
            );

            if defaults
                .layout()
                .raid()
                .is_some_and(|level| level.has_parity())
            {
                all.extend(
                    [1024, 8192]
                        .map(|pages| sized.with_stack(|stack| stack.stripe_cache = Some(pages))),
                );
            }
            if let Some(geometry) = self.geometry {
                let one_chunk_on =
                    Bytes(Geometry::luks2_offset(Some(geometry)).0 + geometry.chunk.0);
                all.insert(sized.with_stack(|stack| stack.offset = one_chunk_on));
            }
        }
        all.into_iter().collect()
    }
}

/// The plan of a search: each setup under each workload, the defaults first, and the baseline last.
pub fn plan(setups: &[Setup], purpose: Purpose, workloads: &[Io], base: Settings) -> Plan {
    let budget = base.budget.unwrap_or(BUDGET);
    // Halving in stages of two rounds samples each candidate about four times, and confirming adds two a round.
    let turns = 4 * setups.len() as u32 + 2 * *CONFIRMING.end();
    let fitting = (budget.0 / turns / workloads.len() as u32).mul_f64(0.7);

    let settings = Settings {
        strategy: Strategy::Search(purpose),
        // As many full rounds as would write what the search may.
        rounds: Some(turns.div_ceil(setups.len() as u32) + 2),
        time: base.time.or(Some(Time::millis(
            fitting.as_millis().clamp(20, 1000) as u64
        ))),
        budget: Some(budget),
        view: Some(View::Latency),
        short_list: false,
        ..base
    };
    let baseline = setups.first().map(Setup::baseline);
    let cases = setups.iter().chain(&baseline).flat_map(|setup| {
        workloads.iter().map(|io| Case {
            setup: setup.clone(),
            workload: Workload::Io(*io),
        })
    });
    Plan {
        cases: cases.collect(),
        settings,
    }
}

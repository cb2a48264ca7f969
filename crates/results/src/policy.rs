//! The thresholds of this crate, with their reasons.

use std::ops::RangeInclusive;

/// A gain has to be this large, at 99% confidence, to be worth leaving the defaults for.
pub const LEAST_GAIN: f64 = 1.03;

/// What a cipher, a stack or a setting has to gain to take the place of a more usual one.
pub const MARGIN: f64 = 1.10;
/// The same, where the change has a price: a shorter key, a rewrite of the disk, or no disk measured.
pub const HIGH_MARGIN: f64 = 1.25;

/// An interval that reaches no further than this has said what it can, even across a margin.
pub const PRECISE: f64 = 0.1;

/// A challenger without an interval may still win, if it has this share of the best one's speed.
pub const WITHIN_REACH: f64 = 0.8;

/// A desktop is felt to stutter once reads wait for so many microseconds.
pub const NOTICED_STALL: f64 = 20_000.0;

/// Threads that never wait for a disk, and got less than this share of a CPU, had to share it.
pub const STARVED: f64 = 0.75;

/// If other programs used the disk in this share of the samples, the medians may have moved.
pub const BUSY_DISK: f64 = 0.2;

/// In MiB/s: AES in software is below the first on small CPUs, and below the second on any.
pub const SOFTWARE_AES: (f64, f64) = (130.0, 500.0);

/// AES with its instructions is more than so many times as fast as Serpent and Twofish.
pub const AES_LEAD: f64 = 1.6;

/// What the factors of identical runs may differ by beyond their own intervals.
pub const FACTOR_DRIFT: f64 = 1.015;

/// Below this factor the cipher is the limit, so the disk's drift does not cancel out of it.
pub const CIPHER_BOUND: f64 = 0.8;

/// A host this far from its peers' median is odd.
pub const ODD_HOST: f64 = 1.25;

/// A slowdown whose interval is wider than this means too little to be quoted.
pub const WIDEST_QUOTED: f64 = 0.4;

/// Two tables of one machine differ by less than this factor in every row.
pub const ALIKE_MACHINES: f64 = 1.5;

/// SNIA's test of a steady state: so many rounds, within these shares of their mean in range and in trend.
pub const STEADY_ROUNDS: usize = 5;
pub const STEADY_RANGE: f64 = 0.2;
pub const STEADY_TREND: f64 = 0.1;

/// Below this share of its first speed, a disk has left its fast buffer.
pub const FALLEN: f64 = 0.75;

/// A change is claimed only if its whole interval lies beyond these, which rounding would not show as 0%.
pub const CLEARLY_FASTER: f64 = 1.01;
pub const CLEARLY_SLOWER: f64 = 0.99;

/// An interval that includes no change, and reaches beyond these, says nothing.
pub const INFORMATIVE: (f64, f64) = (0.85, 1.25);

/// A slowdown of 5% at worst is not noticed.
pub const AS_GOOD: f64 = 0.95;

/// Disks of one model differ by some percent. One is blamed only for this share of the usual speed, and at best the next.
pub const SLOW_MEMBER: f64 = 0.8;
pub const SLOW_MEMBER_AT_BEST: f64 = 0.9;

/// With this share of the bare disk's speed, a quicker cipher would gain little.
pub const DISK_IS_THE_LIMIT: f64 = 0.85;
/// An interval may reach this far across that line.
pub const LIMIT_LEEWAY: f64 = 0.05;

/// A cipher that outruns the disk by so much on RAM loses its time in waiting.
pub const CIPHER_HAS_HEADROOM: f64 = 1.5;

/// With this share of the null cipher's speed, dm-crypt itself costs more than the cipher.
pub const LAYER_IS_THE_LIMIT: f64 = 0.6;

/// The reference loop repeats to within a few percent on a machine that has not changed.
pub const MACHINE_CHANGED: f64 = 0.1;

/// A cipher whose threads were once this busy is limited by the CPU alone.
pub const BUSY_THREADS: f64 = 0.9;

/// How much busier than possible the clock's ticks can make a short sample seem.
pub const TICK_ERROR: f64 = 1.5;

/// With fewer requests, the 99th percentile rests on less than ten of them.
pub const FEWEST_FOR_P99: f64 = 1000.0;

/// dd prints a speed with as few as two digits, and OpenSSL with at least four.
pub const DD_ROUNDING: f64 = 0.1;
pub const OPENSSL_ROUNDING: f64 = 0.01;

/// What identical runs may differ by beyond their own samples' spread: in memory, and on storage.
pub const DRIFT: [f64; 2] = [1.03, 1.08];

/// Other work only ever slows a cipher in memory, and can do so for most of a run. So from this many
/// rounds on, the verdict goes by this quantile, which is the undisturbed speed, and not by the median.
pub const UNDISTURBED: (f64, usize) = (0.85, 30);

/// The chance of any false verdict that is shared out among a comparison's rows.
pub const RISK: f64 = 0.05;

/// A gain is quoted only if its upper bound is at most so many times its lower one.
pub const WIDEST_GAIN: f64 = 2.0;

/// fio prints a speed with three digits.
pub const FIO_ROUNDING: f64 = 0.01;

/// From one brief run to the next, a factor moves by this share of the cipher's cost, and at least by the next.
pub const COST_DRIFT: f64 = 0.06;
pub const LEAST_DRIFT: f64 = 0.01;

/// Pasted runs whose speeds differ by more than this factor are not repeats of one another.
pub const ALIKE_RUNS: f64 = 1.3;
/// Runs whose bytes differ by more than this were not the same test.
pub const SAME_SIZE: RangeInclusive<f64> = 0.9..=1.1;
/// Single runs differ by this much by chance or read-ahead, and encryption makes no disk faster.
pub const NO_COST: RangeInclusive<f64> = 0.97..=1.15;
/// Below this share of the cipher's speed, most of a run's time goes elsewhere.
pub const FAR_BELOW_CIPHER: f64 = 1.0 / 3.0;
/// A run within these shares of the cipher's speed may be held to it.
pub const NEAR_CIPHER: RangeInclusive<f64> = 0.7..=1.3;

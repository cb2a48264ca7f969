//! cryptmark measures what disk encryption costs on this machine and disk, and says what to use.
//!
//! The interface is the command line; this library exposes only its entry point.
#![deny(unsafe_code)]

mod analysis;
mod case;
mod cipher;
mod cli;
mod columns;
mod error;
mod event;
mod facts;
mod fix;
mod group;
mod host;
mod import;
mod interrupt;
mod kdf;
mod load;
mod macros;
mod measure;
mod paste;
mod pick;
mod plan;
mod record;
mod report;
mod scheme;
mod stack;
mod testbed;
mod text;
mod transform;
mod ui;
mod units;
mod versus;
mod volume;

/// Runs the command in the process's arguments.
pub fn main() -> std::process::ExitCode {
    (cli::main() as u8).into()
}

/// Property tests are quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 256,
        rng_seed: RngSeed::Fixed(1619),
        failure_persistence: None,
        ..Config::default()
    }
}

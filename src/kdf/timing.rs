//! Times key derivation: through cryptsetup where it is installed, else by library.

use super::benchmark;
use super::row::Kdf;
use crate::error::{Context, Result};
use crate::host::tool::{self, command};
use crate::{host, interrupt};
use argon2::{Algorithm, Argon2, Params, Version};
use openssl::hash::MessageDigest;
use std::time::{Duration, Instant};

/// The rows of `cryptsetup benchmark`.
pub const NAMES: [&str; 7] = [
    "pbkdf2-sha1",
    "pbkdf2-sha256",
    "pbkdf2-sha512",
    "pbkdf2-ripemd160",
    "pbkdf2-whirlpool",
    "argon2i",
    "argon2id",
];
/// Roughly how long they all take.
pub const TIME: Duration = Duration::from_secs(20);

/// cryptsetup's defaults for Argon2: the time aimed at, the fewest passes, and the range of memory in KiB.
const AIM: f64 = 2.0;
const PASSES: u32 = 4;
const MEMORY: (u32, u32) = (64 << 10, 1 << 20);

pub fn measure(name: &str) -> Result<Kdf> {
    let hash = name.strip_prefix("pbkdf2-");
    let missing = |source: String| Kdf {
        name: name.into(),
        source,
        ..Kdf::default()
    };
    if tool::find("cryptsetup").is_some() {
        let choice = hash.map_or_else(
            || command!["--pbkdf", name],
            |hash| command!["--pbkdf", "pbkdf2", "--hash", hash],
        );
        let printed =
            tool::run(&[command!["cryptsetup", "benchmark"], choice].concat()).unwrap_or_default();
        interrupt::check()?;
        return Ok(benchmark::rows(&printed)
            .last()
            .map_or_else(|| missing("cryptsetup".into()), |(_, kdf)| kdf));
    }
    match hash {
        Some(hash) => {
            let row = missing(format!(
                "library: openssl {}",
                crate::transform::openssl_version()
            ));
            Ok(Kdf {
                iterations: pbkdf2(hash),
                milliseconds: Some(1000),
                ..row
            })
        }
        None => argon2(
            if name == "argon2i" {
                Algorithm::Argon2i
            } else {
                Algorithm::Argon2id
            },
            missing("library: rustcrypto argon2".into()),
        ),
    }
}

/// Iterations a second, for a 256-bit key.
fn pbkdf2(hash: &str) -> Option<u64> {
    let (digest, mut iterations) = (MessageDigest::from_name(hash)?, 1 << 15);
    loop {
        let start = Instant::now();
        openssl::pkcs5::pbkdf2_hmac(b"passphrase", &[0; 32], iterations, digest, &mut [0; 32])
            .ok()?;
        if start.elapsed() > Duration::from_millis(400) {
            return Some((iterations as f64 / start.elapsed().as_secs_f64()) as u64);
        }
        iterations *= 2;
    }
}

/// As cryptsetup does, spends the time on memory first, and on more passes once memory is at its limit.
fn argon2(algorithm: Algorithm, row: Kdf) -> Result<Kdf> {
    let threads = host::cores().min(4);
    let most = host::spare_memory().map_or(MEMORY.1, |spare| {
        (spare.0 >> 11).clamp(1024, MEMORY.1.into()) as u32
    });
    let time = |memory, passes| {
        interrupt::check()?;
        let (params, start) = (
            Params::new(memory, passes, threads, None).or_failed("Argon2")?,
            Instant::now(),
        );
        Argon2::new(algorithm, Version::V0x13, params)
            .hash_password_into(b"passphrase", &[0; 32], &mut [0; 32])
            .or_failed("Argon2")?;
        Ok(start.elapsed().as_secs_f64())
    };
    let (mut memory, mut passes) = (MEMORY.0.min(most), PASSES);
    let mut seconds: Result<f64> = time(memory, passes);
    for _ in 0..2 {
        let work = f64::from(memory) * f64::from(passes) * AIM / seconds?;
        memory = ((work / f64::from(PASSES)) as u32).clamp(MEMORY.0.min(most), most);
        passes = ((work / f64::from(memory)) as u32).max(PASSES);
        seconds = time(memory, passes);
    }
    let milliseconds = Some((seconds? * 1000.0) as u64);
    Ok(Kdf {
        iterations: Some(passes.into()),
        milliseconds,
        memory_kib: Some(memory.into()),
        threads: Some(threads),
        ..row
    })
}

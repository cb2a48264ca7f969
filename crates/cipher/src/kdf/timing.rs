//! Times key derivation: through cryptsetup where it is installed, else by library.

use super::cost::{Argon2 as Variant, Cost};
use super::row::Kdf;
use super::{benchmark, probe};
use argon2::{Algorithm, Argon2, Params, Version};
use openssl::hash::MessageDigest;
use std::time::{Duration, Instant};
use system::cryptsetup::{Command, Opt, Verb};
use system::error::{Context, Result};
use system::host::tool;
use system::{host, interrupt};

/// The rows of `cryptsetup benchmark`, those that matter most first. Short tries cannot time Argon2i.
pub fn names(is_brief: bool) -> Vec<&'static str> {
    let all = [
        "argon2id",
        "argon2i",
        "pbkdf2-sha256",
        "pbkdf2-sha512",
        "pbkdf2-sha1",
        "pbkdf2-ripemd160",
        "pbkdf2-whirlpool",
    ];
    all.into_iter()
        .filter(|name| !(is_brief && *name == "argon2i"))
        .collect()
}

/// What cryptsetup's benchmark would print, scaled up from short tries of the installed cryptsetup.
fn scaled(name: &str) -> Option<Kdf> {
    let row = Kdf {
        name: name.into(),
        source: "cryptsetup (scaled up)".into(),
        ..Kdf::default()
    };
    if let Some(hash) = name.strip_prefix("pbkdf2-") {
        let cost = Cost::Pbkdf2 {
            hash: hash.into(),
            iterations: 1,
            key_bits: 256,
        };
        let seconds = probe::rates(std::slice::from_ref(&cost)).seconds(&cost)?;
        return Some(Kdf {
            iterations: Some((1.0 / seconds) as u64),
            milliseconds: Some(1000),
            ..row
        });
    }

    let least = Cost::Argon2 {
        variant: Variant::Id,
        memory: Cost::LEAST_MEMORY,
        passes: Cost::LEAST_PASSES,
        threads: host::cores().min(4),
    };
    let rates = probe::rates(&[least]);
    let cost = rates.argon2_for(Cost::USUAL_TIME.0.as_secs_f64(), Cost::MOST_MEMORY)?;
    let Cost::Argon2 {
        memory,
        passes,
        threads,
        ..
    } = cost
    else {
        return None;
    };
    Some(Kdf {
        iterations: Some(passes.into()),
        milliseconds: Some((rates.seconds(&cost)? * 1000.0) as u64),
        memory_kib: Some(memory.0 >> 10),
        threads: Some(threads),
        ..row
    })
}

pub fn measure(name: &str, is_brief: bool) -> Result<Kdf> {
    if let Some(row) = is_brief.then(|| scaled(name)).flatten() {
        return Ok(row);
    }

    let hash = name.strip_prefix("pbkdf2-");
    let missing = |source: String| Kdf {
        name: name.into(),
        source,
        ..Kdf::default()
    };
    if !is_brief && tool::find("cryptsetup").is_some() {
        let choice = match hash {
            Some(hash) => vec![Opt::Pbkdf("pbkdf2".into()), Opt::Hash(hash.into())],
            None => vec![Opt::Pbkdf(name.into())],
        };
        let printed =
            tool::run(&Command::new(Verb::Benchmark).with(choice).words()).unwrap_or_default();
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
                iterations: pbkdf2(hash, Duration::from_millis(if is_brief { 60 } else { 400 })),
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
            is_brief,
        ),
    }
}

/// Iterations a second, for a 256-bit key.
pub fn pbkdf2(hash: &str, least_time: Duration) -> Option<u64> {
    let digest = MessageDigest::from_name(hash)?;
    let mut iterations = 1 << 12;
    loop {
        let start = Instant::now();
        openssl::pkcs5::pbkdf2_hmac(b"passphrase", &[0; 32], iterations, digest, &mut [0; 32])
            .ok()?;
        if start.elapsed() > least_time {
            return Some((iterations as f64 / start.elapsed().as_secs_f64()) as u64);
        }
        iterations *= 2;
    }
}

/// As cryptsetup does, spends the time on memory first, and on more passes once memory is at its limit.
fn argon2(algorithm: Algorithm, row: Kdf, is_brief: bool) -> Result<Kdf> {
    let threads = host::cores().min(4);
    // In KiB, as Argon2 counts.
    let half_of_spare = host::spare_memory().map_or(u64::MAX, |spare| spare.0 >> 11);
    let most = half_of_spare.clamp(1024, Cost::MOST_MEMORY.0 >> 10) as u32;
    let least = most.min((Cost::LEAST_MEMORY.0 >> 10) as u32);
    let time = |memory, passes| -> Result<f64> {
        interrupt::check()?;
        let params = Params::new(memory, passes, threads, None).or_failed("Argon2")?;
        let start = Instant::now();
        Argon2::new(algorithm, Version::V0x13, params)
            .hash_password_into(b"passphrase", &[0; 32], &mut [0; 32])
            .or_failed("Argon2")?;
        Ok(start.elapsed().as_secs_f64())
    };
    let mut memory = least;
    let mut passes = Cost::LEAST_PASSES;
    let mut seconds = time(memory, passes)?;
    for _ in 0..if is_brief { 0 } else { 2 } {
        let work =
            f64::from(memory) * f64::from(passes) * Cost::USUAL_TIME.0.as_secs_f64() / seconds;
        memory = ((work / f64::from(Cost::LEAST_PASSES)) as u32).clamp(least, most);
        passes = ((work / f64::from(memory)) as u32).max(Cost::LEAST_PASSES);
        seconds = time(memory, passes)?;
    }
    let milliseconds = Some((seconds * 1000.0) as u64);
    Ok(Kdf {
        iterations: Some(passes.into()),
        milliseconds,
        memory_kib: Some(memory.into()),
        threads: Some(threads),
        ..row
    })
}

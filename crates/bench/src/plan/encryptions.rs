//! The ciphers that a request asks for, each with every setting.

use super::discover;
use super::machine::Machine;
use super::matrix::{limit, times};
use super::request::Request;
use cipher::{Keyed, Pick};
use results::case::{Ciphers, Crypt, Engine};
use system::error::{Error, Result};

/// Stacks take long to build, so they get only the cipher that would be advised.
fn likely_advice(engine: Engine, machine: &dyn Machine) -> (&'static str, u32) {
    let mut offered = engine.description().short_list().iter();
    match offered.find(|(spec, _)| spec.contains("adiantum")) {
        Some(adiantum) if !machine.has_aes() => *adiantum,
        _ => engine.default_cipher,
    }
}

fn named(request: &Request, engine: Engine, machine: &mut dyn Machine) -> Vec<Keyed> {
    let built_in = |cipher| {
        let mut pick = Pick::of(cipher);
        if let Pick::One(_, bits) = &mut pick
            && !request.key_size.is_empty()
        {
            *bits = None;
        }
        pick
    };
    let picks = match &request.cipher[..] {
        [] if request.member_ciphers.is_some() => Vec::new(),
        [] if !request.integrity.is_empty() => vec![built_in(cipher::DEFAULT)],
        [] if request.stack.iter().any(|stack| !stack.is_plain()) => {
            vec![built_in(likely_advice(engine, machine))]
        }
        [] => engine
            .description()
            .short_list()
            .iter()
            .copied()
            .map(built_in)
            .collect(),
        picks => picks.to_vec(),
    };

    let mut all = Vec::new();
    for pick in picks {
        all.extend(match pick {
            Pick::All => discover::all(machine, engine, &request.key_size),
            Pick::One(..) | Pick::Baseline => pick.keyed(&request.key_size),
        });
        // The caller refuses so many.
        if limit(all.len()).is_err() {
            break;
        }
    }
    all
}

pub fn all(
    request: &Request,
    engine: Engine,
    in_memory: bool,
    machine: &mut dyn Machine,
) -> Result<Vec<Crypt>> {
    let scheme = engine.description();
    let pins = request.drivers();
    let mut all = Vec::new();

    for keyed in named(request, engine, machine) {
        let keyed = scheme.spelled(keyed);
        let drivers = pins.iter().flat_map(|name| match name.as_str() {
            // The engine's own pick is measured too, to be judged against the rest.
            "all" => machine
                .drivers(engine, &keyed)
                .into_iter()
                .map(Some)
                .chain([None])
                .collect(),
            _ => vec![Some(name.clone())],
        });
        let drivers: Vec<Option<String>> = drivers.collect();

        all.extend(times(
            vec![Crypt::of(Ciphers::One(keyed))],
            &drivers,
            |crypt, driver| crypt.driver = driver.clone(),
        )?);
        limit(all.len())?;
    }

    if let Some(picks) = &request.member_ciphers {
        let each = picks
            .0
            .iter()
            .flat_map(|pick| pick.keyed(request.key_size.get(..1).unwrap_or_default()));
        all.push(Crypt::of(Ciphers::PerMember(
            each.map(|keyed| scheme.spelled(keyed)).collect(),
        )));
    }
    if all.is_empty() && in_memory {
        return Err(Error::usage("there is no cipher to measure")
            .help("name one with -c; `cryptmark list` shows them"));
    }

    let all = times(all, &request.sector_size, |crypt, size| {
        crypt.sector_size = Some(size.0.0 as u32)
    })?;
    let all = times(all, &request.flags, |crypt, flags| {
        crypt.flags = flags.clone()
    })?;
    times(all, &request.integrity, |crypt, mode| {
        crypt.integrity = mode.0.filter(|_| !in_memory);
        crypt.no_journal = crypt.integrity.is_some() && request.integrity_no_journal;
    })
}

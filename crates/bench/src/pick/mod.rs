//! The options for `cryptsetup luksFormat`, chosen in a fraction of a second by the advice's own rules.

mod device;

pub use device::{may_trim, sectors_for};

use crate::measure;
use crate::plan::{EngineChoice, Machine, Place, Plan, Request, Within};
use crate::testbed::Testbed;
use cipher::kdf::{self, Cost, Rates};
use cipher::{Keyed, Pick};
use results::analysis::Results;
use results::analysis::advice::{
    AdviceOptions, ForGrub, NewVolume, Picked, Question, SectorChoice, Sources,
};
use results::case::Fidelity;
use results::engine;
use results::engine::Recipe;
use results::record::Record;
use std::time::Duration;
use system::cryptsetup::{Feature, Opt};
use system::error::{Error, Result};
use system::units::Time;
use volume::Grub;

/// `grub-install` assumes this hash for LUKS2, and FIPS allows it.
const PBKDF2_HASH: &str = "sha256";

pub struct Wishes {
    pub sectors: SectorChoice,
    /// The boot loader, if it has to unlock the volume.
    pub grub: Option<Grub>,
    /// False only for a device that is known not to accept discards.
    pub may_trim: bool,
    pub options: AdviceOptions,
}

/// Times the candidates in memory.
fn measure(needs_aes: bool) -> Result<Record> {
    let mut testbed = Testbed::new(Default::default(), false);
    // The kernel's own engine refuses what the kernel lacks. Any other would run it all the same.
    let asks_kernel =
        testbed.engine(Place::Cipher, EngineChoice::Auto)?.fidelity == Fidelity::KernelCipher;
    let with_adiantum = !needs_aes && (asks_kernel || cipher::crypto::has_mode("adiantum"));

    let request = Request {
        cipher: [cipher::DEFAULT]
            .into_iter()
            .chain(with_adiantum.then_some(cipher::ADIANTUM))
            .map(Pick::of)
            .collect(),
        target: Some(Place::Cipher),
        rounds: Some(Within(8)),
        time: Some(Time::millis(3)),
        ..Request::default()
    };
    let plan = Plan::expand(&request, &Request::default(), &mut testbed)?;
    measure::briefly(testbed, &plan)
}

/// The time to let cryptsetup calibrate PBKDF2 for, or `None` for the lowest safe cost. With it, the
/// seconds that cryptsetup should then take.
fn pbkdf2_cost(key_bits: u32, allowed: Duration) -> Result<(Option<Time>, f64)> {
    let rate = kdf::timing::pbkdf2(PBKDF2_HASH, Duration::from_millis(15))
        .ok_or_else(|| Error::failed("PBKDF2 cannot be timed"))?;
    let rates = Rates {
        pbkdf2: [(PBKDF2_HASH.into(), rate as f64)].into(),
        ..Rates::default()
    };
    let at_floor = rates
        .seconds(&rates.pbkdf2_for(0.0, PBKDF2_HASH, key_bits))
        .unwrap_or(f64::INFINITY);

    if allowed.as_secs_f64() > crate::policy::CLEAR_OF_FLOOR * at_floor {
        Ok((Some(Time(allowed)), allowed.as_secs_f64()))
    } else {
        Ok((None, at_floor))
    }
}

/// Every version gets PBKDF2 at the pace of the oldest, since a signed image may lack Argon2.
fn for_grub(grub: Grub, key_bits: u32, wanted: Time) -> Result<ForGrub> {
    let (calibrated, seconds) =
        pbkdf2_cost(key_bits, wanted.0.div_f64(Grub::default().slowdown(false)))?;
    Ok(ForGrub {
        grub,
        seconds: seconds * grub.slowdown(false),
        calibrated,
    })
}

fn pbkdf2_options(calibrated: Option<Time>) -> [Opt; 3] {
    let cost = match calibrated {
        Some(time) => Opt::IterTime(time.0),
        None => Opt::PbkdfForceIterations(Cost::least_iterations(PBKDF2_HASH)),
    };
    [
        Opt::Pbkdf("pbkdf2".into()),
        Opt::Hash(PBKDF2_HASH.into()),
        cost,
    ]
}

pub fn pick(mut wishes: Wishes) -> Result<Picked> {
    let Wishes { sectors, grub, .. } = wishes;
    let options = &mut wishes.options;
    let time = *options.unlock_time.get_or_insert(Cost::USUAL_TIME);
    // Neither GRUB nor FIPS has Adiantum or Argon2.
    let is_in_fips_mode = system::host::is_in_fips_mode();
    let is_restricted = grub.is_some() || is_in_fips_mode;
    let record = measure(is_restricted)?;
    if let Some(version) = record.header.host.cryptsetup
        && version < Feature::Luks2.since()
    {
        return Err(
            Error::refused(format!("cryptsetup {version} has none of these options"))
                .help("install 2.0 or later"),
        );
    }

    let results = Results::of(&record);
    let (advice, _) = NewVolume::of(&Sources::one(&results), options, Question::Cipher);
    let loadable: Vec<Keyed> = results.ok().flat_map(|row| row.setup().ciphers()).collect();
    let (Some(format), Some(first)) = (advice.format, loadable.first()) else {
        let why = results
            .rows
            .iter()
            .find_map(|row| row.reason)
            .unwrap_or("nothing was measured");
        return Err(Error::failed(format!("no cipher can be chosen: {why}"))
            .help("`cryptmark list` shows what this kernel has"));
    };
    let mut recipe = format.recipe;
    let unlocking = format.unlocking.filter(|_| !is_restricted);
    let missing = (!loadable.contains(&recipe.keyed))
        .then(|| std::mem::replace(&mut recipe.keyed, first.clone()));

    let for_grub = grub
        .map(|grub| for_grub(grub, recipe.keyed.bits, time))
        .transpose()?;
    let pbkdf2 = match &for_grub {
        Some(chosen) => Some(pbkdf2_options(chosen.calibrated)),
        None if is_in_fips_mode => Some(pbkdf2_options(pbkdf2_cost(recipe.keyed.bits, time.0)?.0)),
        None => None,
    };
    let is_luks1 = grub.is_some_and(|grub| !grub.has_luks2());
    let sectors = if is_luks1 {
        SectorChoice::Luks1
    } else {
        sectors
    };
    let recipe = Recipe {
        sector_size: sectors.size().filter(|_| !is_luks1),
        unlock: recipe.unlock.filter(|_| !is_restricted),
        ..recipe
    };
    let format = engine::native().description().luks_format(&recipe);
    let format = format.ok_or_else(|| {
        Error::refused("pick chooses options for LUKS, which needs Linux")
            .help("`cryptmark --memory` advises on GELI")
    })?;

    let mut options = vec![Opt::Type(if is_luks1 { "luks1" } else { "luks2" })];
    options.extend(format.options);
    options.extend(pbkdf2.into_iter().flatten());
    Ok(Picked {
        arguments: options.iter().flat_map(Opt::words).collect(),
        pbkdf: if is_restricted { "pbkdf2" } else { "argon2id" },
        keyed: recipe.keyed,
        modules: format.modules,
        crypttab_options: if wishes.may_trim {
            vec!["luks", "discard"]
        } else {
            vec!["luks"]
        },
        is_in_fips_mode,
        sectors,
        cipher: Some(advice.cipher).filter(|_| missing.is_none() && !is_restricted),
        unlocking,
        missing,
        for_grub,
    })
}

//! What `audit` and `fix` share: the options for a change, and the evidence on this machine's volumes.

use cipher::kdf::{self, Argon2, Cost, Rates};
use cipher::{Flags, Keyed, Pick, Security};
use results::analysis::advice::parse_unlock_time;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use system::error::{Error, Result};
use system::units::{Bytes, MIB, Time};
use system::{host, text};
use volume::audit::Evidence;
use volume::plan::{Change, Tools};
use volume::{Survey, Volume, live};

const OWN_CHANGE: &str = "A change of your choice";

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct ChangeOptions {
    /// The unlock time that a fix aims for [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = parse_unlock_time)]
    pub unlock_time: Option<Time>,
    /// Set these dm-crypt performance flags, joined by +, or none
    #[arg(long, requires = "targets", help_heading = OWN_CHANGE)]
    flags: Option<Flags>,
    /// Re-encrypt with this cipher
    #[arg(long, value_name = "SPEC[/BITS]", requires = "targets", help_heading = OWN_CHANGE)]
    cipher: Option<Pick>,
    /// Re-encrypt with 4096-byte sectors
    #[arg(long, value_name = "BYTES", value_parser = ["4096"], requires = "targets", help_heading = OWN_CHANGE)]
    sector_size: Option<String>,
}

impl ChangeOptions {
    fn keyed(&self) -> Result<Option<Keyed>> {
        self.cipher.as_ref().map(sound_cipher).transpose()
    }

    pub fn requested(&self) -> Result<Vec<Change>> {
        let changes = [
            self.flags.clone().map(Change::Flags),
            self.keyed()?.map(Change::Cipher),
            self.sector_size.as_ref().map(|_| Change::SectorSize),
        ];
        Ok(changes.into_iter().flatten().collect())
    }

    /// The same options again, for another command line.
    pub fn words(&self) -> Result<Vec<String>> {
        let values = [
            (
                "--unlock-time",
                self.unlock_time.map(|time| time.to_string()),
            ),
            ("--flags", self.flags.as_ref().map(Flags::to_string)),
            ("--cipher", self.keyed()?.map(|keyed| keyed.to_string())),
            ("--sector-size", self.sector_size.clone()),
        ];
        Ok(values
            .into_iter()
            .filter_map(|(name, value)| Some([name.into(), value?]))
            .flatten()
            .collect())
    }
}

fn sound_cipher(pick: &Pick) -> Result<Keyed> {
    let Pick::One(spec, bits) = pick else {
        return Err(
            Error::usage("--cipher takes one cipher").help("write it like aes-xts-plain64/512")
        );
    };
    let usual_bits = if spec.mode == "xts" {
        cipher::DEFAULT.1
    } else {
        cipher::ADIANTUM.1
    };
    let keyed = Keyed {
        spec: spec.clone(),
        bits: bits.unwrap_or(usual_bits),
    };
    keyed
        .check()
        .map_err(|why| Error::usage(format!("{keyed} is impossible: {why}")))?;

    let rating = keyed.rating();
    if rating.security != Security::Sound || spec.api.is_some() {
        let error = Error::usage(format!(
            "no volume is re-encrypted with {keyed}, which is not a sound cipher under its usual name"
        ));
        return Err(error.help(format!(
            "`cryptmark check -c {}` says more",
            text::quoted(&spec.to_string())
        )));
    }
    Ok(keyed)
}

pub fn is_storage(path: &Path) -> bool {
    let Ok(kind) = path.metadata().map(|metadata| metadata.file_type()) else {
        return false;
    };
    path != Path::new("-")
        && (kind.is_dir()
            || kind.is_block_device()
            || host::freebsd::geom::is_device(path)
            || (kind.is_file() && live::is_image(path)))
}

/// The key derivations that have to be timed: those in use, and the one that would replace PBKDF2.
fn costs_to_time(volumes: &[Volume]) -> Vec<Cost> {
    let mut costs = Vec::new();
    for volume in volumes.iter().filter(|volume| volume.is_luks()) {
        let header = &volume.header;
        costs.extend(
            header
                .keyslots
                .iter()
                .filter_map(|slot| slot.cost())
                .chain(header.digest.clone()),
        );
    }
    if !costs.is_empty() && !costs.iter().any(|cost| matches!(cost, Cost::Argon2 { .. })) {
        let threads = host::cores().min(4);
        costs.push(Cost::Argon2 {
            variant: Argon2::Id,
            memory: Cost::LEAST_MEMORY,
            passes: 1,
            threads,
        });
    }
    costs
}

/// Times key derivation here, which takes about a second.
fn tools(volumes: &[Volume], unlock_time: Option<Time>) -> Tools {
    let measured = kdf::probe::rates(&costs_to_time(volumes));
    let is_measured = !measured.pbkdf2.is_empty() || !measured.argon2.is_empty();
    // cryptsetup refuses a slot that needs more than half of the memory, and the rest may be in use.
    let shares = [
        host::total_memory().map(|all| all.0 / 4),
        host::spare_memory().map(|spare| spare.0 / 2),
    ];
    Tools {
        cryptsetup: system::cryptsetup::installed(),
        rates: if is_measured {
            measured
        } else {
            Rates::typical()
        },
        unlock_time: unlock_time.unwrap_or(Cost::USUAL_TIME),
        unlock_memory: shares
            .into_iter()
            .flatten()
            .map(Bytes)
            .fold(Cost::MOST_MEMORY, Ord::min)
            .round_down(MIB),
    }
}

pub fn on_this_machine(mut survey: Survey, unlock_time: Option<Time>) -> Evidence {
    let tools = tools(&survey.volumes, unlock_time);
    for volume in &mut survey.volumes {
        live::try_key_file(volume, tools.cryptsetup);
    }
    Evidence {
        survey,
        drivers: Vec::new(),
        has_aes: host::describe().has_aes(),
        tools,
    }
}

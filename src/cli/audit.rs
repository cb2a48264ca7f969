//! `cryptmark audit`

use super::print::Print;
use crate::analysis::advice::parse_unlock_time;
use crate::analysis::audit::{self, Audit, Evidence, Severity};
use crate::cipher::{self, Flags, Keyed, Pick, Security};
use crate::error::{Error, Exit, Result};
use crate::fix::{Change, Tools};
use crate::kdf::{self, Argon2, Cost, Rates};
use crate::units::Time;
use crate::volume::live::{self, Survey};
use crate::volume::{self, Volume};
use crate::{host, report, text, ui};
use std::io::IsTerminal;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

const OWN_CHANGE: &str = "Print the steps for a change of your choice";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to review; - is stdin [default: every encrypted volume on this machine]
    ///
    /// A folder, a device, a mapping's name or a LUKS image. Or a file with the output of cryptsetup
    /// luksDump, status, bitlkDump or tcryptDump, dmsetup table, lsblk --discard, zfs get or geli list,
    /// or with a crypttab or /proc/crypto.
    #[arg(value_name = "FOLDER|DEVICE|FILE")]
    source: Option<PathBuf>,
    /// Exit with 4 if a finding is at least this severe, or with 125 if something could not be judged
    #[arg(long, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Severity>,
    /// The unlock time that a fix aims for [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = parse_unlock_time)]
    unlock_time: Option<Time>,
    /// Set these dm-crypt performance flags, joined by +, or none
    #[arg(long, requires = "source", help_heading = OWN_CHANGE, hide_short_help = true)]
    flags: Option<Flags>,
    /// Re-encrypt with this cipher
    #[arg(long, value_name = "SPEC[/BITS]", requires = "source", help_heading = OWN_CHANGE, hide_short_help = true)]
    cipher: Option<Pick>,
    /// Re-encrypt with 4096-byte sectors
    #[arg(long, value_name = "BYTES", value_parser = ["4096"], requires = "source", help_heading = OWN_CHANGE, hide_short_help = true)]
    sector_size: Option<String>,
    #[command(flatten)]
    print: Print,
}

impl Args {
    fn requested_changes(&self) -> Result<Vec<Change>> {
        let cipher = self.cipher.as_ref().map(sound_cipher).transpose()?;
        let changes = [
            self.flags.clone().map(Change::Flags),
            cipher.map(Change::Cipher),
            self.sector_size.as_ref().map(|_| Change::SectorSize),
        ];
        Ok(changes.into_iter().flatten().collect())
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
            "no steps are given for {keyed}, which is not a sound cipher under its usual name"
        ));
        return Err(error.help(format!(
            "`cryptmark check -c {}` says more",
            text::quoted(&spec.to_string())
        )));
    }
    Ok(keyed)
}

pub fn main(args: Args) -> Result<Exit> {
    let requested = args.requested_changes()?;
    let unlock_time = args.unlock_time.unwrap_or(Tools::USUAL_UNLOCK_TIME);
    let evidence = match args.source.as_deref().map(live::path_or_mapping) {
        None => on_this_machine(live::all()?, unlock_time),
        Some(path) if is_storage(&path) => {
            let survey = live::at(&path)?;
            // Without --fail-on, released versions refuse a device that holds no volume.
            if survey.plain_path.is_some() && !path.is_dir() && args.fail_on.is_none() {
                let error = Error::usage("it holds a filesystem that is not encrypted");
                return Err(error
                    .within(path.display())
                    .help("name an encrypted device, or nothing for all of them"));
            }
            on_this_machine(survey, unlock_time)
        }
        Some(path) => pasted(&path, unlock_time)?,
    };

    let audit = audit::audit(&evidence, &requested);
    args.print.signed(report::audit::page(
        &evidence,
        &audit,
        std::time::SystemTime::now(),
    ))?;
    Ok(args
        .fail_on
        .map_or(Exit::Done, |least| exit_code(&evidence, &audit, least)))
}

fn exit_code(evidence: &Evidence, audit: &Audit, least: Severity) -> Exit {
    if audit
        .findings
        .iter()
        .any(|finding| finding.severity <= least)
    {
        Exit::Regression
    } else if evidence.survey.volumes.is_empty()
        || audit
            .findings
            .iter()
            .any(|finding| finding.fault.is_undecided())
    {
        Exit::Undecided
    } else {
        Exit::Done
    }
}

fn is_storage(path: &Path) -> bool {
    let Ok(kind) = path.metadata().map(|metadata| metadata.file_type()) else {
        return false;
    };
    // FreeBSD's disks are character devices, as its terminals and pipes are.
    let is_provider = kind.is_char_device() && host::tool::is_freebsd();
    path != Path::new("-")
        && (kind.is_dir()
            || kind.is_block_device()
            || is_provider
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

/// What is wrong with one volume of this machine, worst first.
pub fn findings(volume: Volume, unlock_time: Option<Time>) -> Vec<audit::Finding> {
    let survey = Survey {
        volumes: vec![volume],
        ..Survey::default()
    };
    let evidence = on_this_machine(survey, unlock_time.unwrap_or(Tools::USUAL_UNLOCK_TIME));
    audit::audit(&evidence, &[]).findings
}

fn on_this_machine(survey: Survey, unlock_time: Time) -> Evidence {
    let host = host::describe();
    let measured = kdf::probe::rates(&costs_to_time(&survey.volumes));
    let rates = if measured.pbkdf2.is_empty() && measured.argon2.is_empty() {
        Rates::typical()
    } else {
        measured
    };
    Evidence {
        survey,
        drivers: Vec::new(),
        has_aes: host.has_aes(),
        tools: Tools {
            cryptsetup: host.cryptsetup,
            rates,
            unlock_time,
        },
    }
}

/// The text is never quoted back: it may hold a key.
fn pasted(path: &Path, unlock_time: Time) -> Result<Evidence> {
    if path == Path::new("-") && std::io::stdin().is_terminal() {
        ui::say("Paste the output, then press Ctrl-D.");
    }
    let volume::read::Paste { volumes, drivers } = volume::read::pasted(&text::read(path)?);

    let name = path.display();
    if volumes.is_empty() && drivers.is_empty() {
        return Err(Error::usage(format!("{name} describes no encrypted volume")).help(
            "give the output of cryptsetup luksDump, bitlkDump, tcryptDump or status, dmsetup table, \
             lsblk -o NAME,TYPE,DISC-MAX, zfs get or geli list, or a crypttab or /proc/crypto",
        ));
    }
    if volumes.len() > volume::MOST {
        let cause = format!("{name} describes more than {} volumes", volume::MOST);
        return Err(Error::usage(cause).help("audit it in parts"));
    }
    Ok(Evidence {
        survey: Survey {
            volumes,
            ..Survey::default()
        },
        drivers,
        has_aes: None,
        tools: Tools {
            cryptsetup: None,
            rates: Rates::typical(),
            unlock_time,
        },
    })
}

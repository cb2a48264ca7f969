//! `cryptmark audit`

use super::print::Print;
use super::survey::{ChangeOptions, is_storage, on_this_machine};
use cipher::kdf::Cost;
use report::audit::Asked;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use system::error::{Error, Exit, Result};
use system::macros::words;
use system::units::Time;
use system::{text, ui};
use volume::audit::{self, Accepted, Audit, Evidence, Severity, Wishes};
use volume::plan::Tools;
use volume::{Survey, Volume, live};

words! {
    AuditFormat, "format" {
        Table = "table", Json = "json", Csv = "csv", Markdown = "markdown", Html = "html", Prometheus = "prometheus",
    }
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to review; - is stdin [default: every volume, filesystem and swap area on this machine]
    ///
    /// Folders, devices, mappings' names or LUKS images. Or one file with the output of cryptsetup
    /// luksDump, status, bitlkDump or tcryptDump, dmsetup table, lsblk, zfs get, geli list or geli dump,
    /// or with a crypttab or /proc/crypto.
    #[arg(value_name = "FOLDER|DEVICE|FILE")]
    targets: Vec<PathBuf>,
    /// Exit with 4 if a finding is at least this severe, or with 125 if something could not be judged
    #[arg(long, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Severity>,
    /// Also show each volume's details, the evidence for each finding, and what each fix costs
    #[arg(short, long)]
    verbose: bool,
    /// Show this finding as accepted, on every volume or on the named one, and leave it out of --fail-on. Can be repeated
    #[arg(long, value_name = "FINDING[:NAME]")]
    accept: Vec<Accepted>,
    /// Output format; prometheus is for node_exporter's text file collector
    #[arg(long, default_value = "table", ignore_case = true)]
    format: AuditFormat,
    #[command(flatten)]
    changes: ChangeOptions,
}

pub fn main(args: Args) -> Result<Exit> {
    let wishes = Wishes {
        requested: args.changes.requested()?,
        accepted: args.accept,
        only: Vec::new(),
    };
    let paths: Vec<PathBuf> = args
        .targets
        .iter()
        .map(|target| live::path_or_mapping(target))
        .collect();
    let text = paths.iter().find(|path| !is_storage(path));
    let evidence = match text {
        None => surveyed(&paths, args.changes.unlock_time)?,
        Some(path) if paths.len() == 1 => pasted(path, args.changes.unlock_time)?,
        Some(path) => {
            let error = Error::usage(format!(
                "{} is not a folder, a device or a LUKS image",
                path.display()
            ));
            return Err(error.help("a file of text is audited by itself"));
        }
    };

    let audit = audit::audit(&evidence, &wishes);
    // The metrics are no page, and `Format` does not have them.
    let print = args
        .format
        .word()
        .parse()
        .ok()
        .map(|format| Print { format });
    let asked = Asked {
        targets: Some(
            args.targets
                .iter()
                .map(|target| target.display().to_string())
                .collect(),
        )
        .filter(|_| text.is_none()),
        options: args.changes.words()?,
        is_verbose: args.verbose || print.is_some_and(|print| print.format.is_published()),
    };
    let now = std::time::SystemTime::now();
    match print {
        Some(print) => _ = print.signed(report::audit::page(&evidence, &audit, &asked, now))?,
        None => ui::print(report::audit::metrics(&evidence, &audit, now))?,
    }
    Ok(args
        .fail_on
        .map_or(Exit::Done, |least| exit_code(&evidence, &audit, least)))
}

fn surveyed(paths: &[PathBuf], unlock_time: Option<Time>) -> Result<Evidence> {
    let mut evidence = on_this_machine(live::with_surroundings(paths)?, unlock_time);
    let survey = &mut evidence.survey;
    for volume in survey.volumes.iter_mut().chain(&mut survey.others) {
        live::try_empty_passphrase(volume, &evidence.tools);
    }
    Ok(evidence)
}

fn exit_code(evidence: &Evidence, audit: &Audit, least: Severity) -> Exit {
    let counted = || audit.findings.iter().filter(|finding| finding.counts());
    let is_accepted = audit.findings.iter().any(|finding| finding.is_accepted);
    if counted().any(|finding| finding.severity <= least) {
        Exit::Regression
    } else if counted().any(|finding| finding.fault.is_undecided())
        || (evidence.survey.volumes.is_empty() && !is_accepted)
    {
        Exit::Undecided
    } else {
        Exit::Done
    }
}

/// What is wrong with one volume of this machine, worst first.
pub fn findings(volume: Volume, unlock_time: Option<Time>) -> Vec<audit::Finding> {
    let survey = Survey::of(vec![volume]);
    audit::audit(&on_this_machine(survey, unlock_time), &Wishes::default()).findings
}

/// The text is never quoted back: it may hold a key.
fn pasted(path: &Path, unlock_time: Option<Time>) -> Result<Evidence> {
    if path == Path::new("-") && std::io::stdin().is_terminal() {
        ui::say("Paste the output, then press Ctrl-D.");
    }
    let volume::read::Paste { survey, drivers } = volume::read::pasted(&text::read(path)?);

    let name = path.display();
    let has_devices = !survey.volumes.is_empty() || !survey.filesystems.is_empty();
    if !has_devices && drivers.is_empty() && survey.messages.is_empty() {
        let mut cause = format!("{name} describes no encrypted volume");
        if survey.unread.count > 0 {
            cause += &format!(", and {} could not be read", survey.unread.numbers());
        }
        return Err(Error::usage(cause).help(
            "give the output of cryptsetup luksDump, bitlkDump, tcryptDump or status, dmsetup table, \
             lsblk, zfs get, geli list or geli dump, or a crypttab or /proc/crypto",
        ));
    }
    if survey.volumes.len() > volume::MOST {
        let cause = format!("{name} describes more than {} volumes", volume::MOST);
        return Err(Error::usage(cause).help("audit it in parts"));
    }
    Ok(Evidence {
        survey,
        drivers,
        has_aes: None,
        tools: Tools {
            unlock_time: unlock_time.unwrap_or(Cost::USUAL_TIME),
            ..Tools::typical()
        },
    })
}

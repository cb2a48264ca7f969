//! `cryptmark fix`

use super::survey::{ChangeOptions, is_storage, on_this_machine};
use ::fix::{Executor, Keys, LiveMachine, Lock, Secret, check_backup_folder, terminal};
use report::audit::{fixes, reason};
use std::path::{Path, PathBuf};
use system::error::{Error, Exit, Result};
use system::{interrupt, ui};
use volume::audit::{self, Audit, Evidence, FindingName, Wishes};
use volume::plan::{self, Fix, Operation};
use volume::{KeyFile, Survey, Unencrypted, Volume, live, suits};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders, mappings, devices, images or UUID=… [default: every encrypted volume on this machine]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// Where backups of the header go: a folder on another disk. Needed to rewrite a key slot, the header or the data
    #[arg(long, value_name = "DIR")]
    backup: Option<PathBuf>,
    /// Only the fixes for this finding, such as trim-blocked. Can be repeated
    #[arg(
        long,
        value_name = "FINDING",
        ignore_case = true,
        hide_possible_values = true
    )]
    only: Vec<FindingName>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back the last fix to the volume
    #[arg(long, conflicts_with_all = ["only", "flags", "cipher", "sector_size"])]
    undo: bool,
    /// Agree to every fix without being asked, except to a re-encryption
    #[arg(short, long)]
    yes: bool,
    /// With --yes, agree to a re-encryption too
    #[arg(long, requires = "yes")]
    allow_reencrypt: bool,
    /// A file that holds the secret. Otherwise it is asked for, or read as lines from standard input
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// On a rescue system: where the system that the volume belongs to is mounted
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    changes: ChangeOptions,
}

/// One run, over all of its volumes.
struct Session {
    args: Args,
    keys: Keys,
    /// A volume whose header cannot be read has no executor, and every fix for it is withheld.
    volumes: Vec<(Volume, Option<Executor<LiveMachine>>)>,
    has_changed: bool,
    /// Each volume's place with an operation that was applied to it. None is applied twice in a run.
    applied: Vec<(usize, Operation)>,
    /// Something that could be mended was left as it is.
    has_left_something: bool,
}

/// A closed terminal must not stop a fix halfway, so a failed write is let go.
fn show(text: &str, indent: &str) {
    let _ = ui::print(ui::wrap(text, ui::NARROW, indent) + "\n");
}

pub fn main(mut args: Args) -> Result<Exit> {
    if system::host::tool::is_freebsd() {
        return Err(Error::refused("`fix` changes only LUKS volumes, on Linux"));
    }
    let wishes = Wishes {
        requested: args.changes.requested()?,
        only: args.only.clone(),
        accepted: Vec::new(),
    };
    args.root = args.root.as_deref().map(system_at).transpose()?;
    args.backup = args
        .backup
        .map(|folder| std::path::absolute(&folder).unwrap_or(folder));
    let mut keys = Keys::default();
    if let Some(path) = args.key_file.clone().filter(|_| !args.dry_run) {
        keys.add(Secret::read(&KeyFile::whole(path))?);
    }
    interrupt::catch()?;

    let volumes = find_volumes(&args)?;
    let _lock = if args.dry_run {
        None
    } else {
        Some(Lock::take(&volumes)?)
    };
    let mut session = Session {
        args,
        keys,
        volumes: Vec::new(),
        has_changed: false,
        applied: Vec::new(),
        has_left_something: false,
    };
    for volume in volumes {
        let is_readable = volume.is_luks() && volume.uuid.is_some() && volume.header.path.is_some();
        let executor = if is_readable {
            Some(Executor::new(LiveMachine::open(
                &volume,
                session.args.root.as_deref(),
            )?)?)
        } else {
            None
        };
        session.volumes.push((volume, executor));
    }

    let outcome = if session.args.undo {
        session.undo()
    } else {
        session.fix(&wishes)
    };
    session.remind_of_reboot();
    match outcome {
        Err(error) if error.exit == Exit::Refused && session.has_changed => Err(Error {
            exit: Exit::Failed,
            ..error
        }),
        Err(error) => Err(error),
        Ok(()) if session.has_left_something && !session.has_changed => Ok(Exit::Refused),
        Ok(()) => Ok(Exit::Done),
    }
}

fn system_at(folder: &Path) -> Result<PathBuf> {
    let root = folder
        .canonicalize()
        .ok()
        .filter(|root| root.join("etc").is_dir());
    root.ok_or_else(|| {
        Error::usage(format!("no system is mounted at {}", folder.display()))
            .help("give --root the folder that holds its etc and boot")
    })
}

fn find_volumes(args: &Args) -> Result<Vec<Volume>> {
    let mut paths: Vec<PathBuf> = args
        .targets
        .iter()
        .map(|target| live::path_or_mapping(target))
        .collect();
    if paths.is_empty() {
        paths.extend(args.root.clone().filter(|root| root != Path::new("/")));
    }
    if let Some(path) = paths.iter().find(|path| !is_storage(path)) {
        let error = Error::refused(format!(
            "{} is not a folder, a mapping, a device or a LUKS image on this machine",
            path.display()
        ));
        return Err(error.help("`fix` works only on the machine that has the volume; `cryptmark audit` reads pasted text"));
    }
    let survey = live::of_targets(&paths, args.root.as_deref())?;
    if let Some((path, _)) = survey
        .unencrypted
        .iter()
        .find(|(_, kind)| **kind == Unencrypted::Path)
    {
        return Err(Error::refused(format!("{path} is not encrypted"))
            .help("`fix` changes only volumes that exist"));
    }
    Ok(survey.volumes)
}

impl Session {
    fn executors(&mut self) -> impl Iterator<Item = &mut Executor<LiveMachine>> {
        self.volumes
            .iter_mut()
            .filter_map(|(_, executor)| executor.as_mut())
    }

    fn fix(&mut self, wishes: &Wishes) -> Result<()> {
        self.finish_earlier_work()?;
        loop {
            let volumes = self
                .volumes
                .iter()
                .map(|(first, executor)| executor.as_ref().map_or(first, Executor::volume).clone());
            let survey = Survey::of(volumes.collect());
            let evidence = on_this_machine(survey, self.args.changes.unlock_time);
            let audit = audit::audit(&evidence, wishes);
            if !self.apply_all(&evidence, &audit)? {
                self.list_what_is_left(&audit, wishes);
                return Ok(());
            }
        }
    }

    fn finish_earlier_work(&mut self) -> Result<()> {
        for executor in self
            .volumes
            .iter_mut()
            .filter_map(|(_, executor)| executor.as_mut())
        {
            if let Some((title, steps)) = executor.unfinished() {
                let (lead, steps) = if executor.has_unbegun_reencryption() {
                    ("Taking back the unfinished attempt to", Vec::new())
                } else {
                    ("Going on with earlier work:", steps)
                };
                show(&format!("{lead} {title}."), "");
                if self.args.dry_run {
                    steps
                        .iter()
                        .for_each(|step| show(&format!("  would {step}"), "        "));
                    continue;
                }
                executor.resume(&mut self.keys, self.args.backup.as_deref())?;
                show("  done  Nothing is left of that work", "");
                self.has_changed = true;
            }
            if !self.args.dry_run {
                self.has_changed |= executor.confirm(&mut self.keys)?;
            }
        }
        Ok(())
    }

    /// Returns whether a fix has cleared the way for others, so that the volumes have to be judged again.
    fn apply_all(&mut self, evidence: &Evidence, audit: &Audit) -> Result<bool> {
        let is_on_trial = |one: &&audit::VolumeFix| {
            let on_trial = self.volumes[one.volume]
                .1
                .as_ref()
                .map(Executor::slots_on_trial)
                .unwrap_or_default();
            one.fix
                .operation
                .slot()
                .is_some_and(|slot| on_trial.contains(&slot))
        };
        let offered: Vec<_> = audit
            .fixes
            .iter()
            .filter(|one| {
                !is_on_trial(one)
                    && !self
                        .applied
                        .contains(&(one.volume, one.fix.operation.clone()))
            })
            .collect();
        if let Err(error) = offered
            .iter()
            .try_for_each(|one| self.check_options(&one.fix))
        {
            if !self.has_changed {
                return Err(error);
            }
            show(&format!("More could be fixed, but {error}."), "");
            return Ok(false);
        }

        for (one, number) in offered.iter().zip(1..) {
            let Some(executor) = &self.volumes[one.volume].1 else {
                continue;
            };
            // An earlier fix may have been declined, so each is planned again for the volume as it is.
            let fix = if self.args.dry_run {
                Ok(one.fix.clone())
            } else {
                plan::again(executor.volume(), &one.fix, &evidence.tools)
            };
            let heading = format!("Fix {number} of {}", offered.len());
            let fix = match fix {
                Ok(fix) => fix,
                Err(why) => {
                    let title = fixes::title(&one.fix);
                    show(
                        &format!("{heading} is skipped: {title}. {}", reason(&why)),
                        "",
                    );
                    self.has_left_something = true;
                    continue;
                }
            };
            let title = fixes::title(&fix);
            if self.offer(&format!("{heading}: {title}."), one.volume, &fix)? {
                self.apply(one.volume, &fix, &title)?;
                self.applied.push((one.volume, one.fix.operation.clone()));
                if fix.operation.clears_the_way() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn lacks_consent_to_rewrite(&self, fix: &Fix) -> bool {
        self.args.yes && !self.args.allow_reencrypt && fix.operation.rewrites_data()
    }

    /// What is missing from the command line is said before anything is changed.
    fn check_options(&self, fix: &Fix) -> Result<()> {
        if self.args.dry_run || self.lacks_consent_to_rewrite(fix) {
            return Ok(());
        }
        if !self.args.yes && !terminal::is_there() {
            return Err(
                Error::refused("there is no terminal on which to ask for consent")
                    .help("see the fixes with --dry-run, and agree with --yes"),
            );
        }
        match &self.args.backup {
            _ if !fix.operation.needs_backup() => Ok(()),
            Some(folder) => check_backup_folder(folder, &fix.volume).map(drop),
            None => Err(Error::refused(format!("a backup of the header is needed to {}", fixes::title(fix)))
                .help("give --backup a folder on another disk, such as a USB stick, or choose other fixes with --only")),
        }
    }

    /// Shows a fix, and returns whether it is to be applied.
    fn offer(&mut self, heading: &str, place: usize, fix: &Fix) -> Result<bool> {
        interrupt::check()?;
        show("", "");
        show(&format!("{heading} {}", fixes::overview(fix)), "");
        fixes::cautions(fix)
            .iter()
            .for_each(|caution| show(caution, "  "));
        if self.args.dry_run {
            if let Some(executor) = &self.volumes[place].1 {
                executor
                    .describe(&fix.operation, &fix.volume)?
                    .iter()
                    .for_each(|step| show(&format!("  would {step}"), "        "));
            }
            self.has_changed = true;
            return Ok(false);
        }
        let agrees = if self.lacks_consent_to_rewrite(fix) {
            show("Skipped: a re-encryption also needs --allow-reencrypt.", "");
            false
        } else {
            self.args.yes || terminal::agrees("Apply it?")?
        };
        self.has_left_something |= !agrees;
        Ok(agrees)
    }

    fn apply(&mut self, place: usize, fix: &Fix, title: &str) -> Result<()> {
        let backup = self.args.backup.as_deref();
        let Some(executor) = &mut self.volumes[place].1 else {
            return Ok(());
        };
        if fix.volume.is_in_use() && matches!(fix.operation, Operation::Convert { .. }) {
            executor.machine.keep_journal_here()?;
            executor.defer(&fix.operation, title, backup)?;
            let target = system::text::quoted(&fix.volume.name);
            return Err(Error::refused("that system can boot from the new header, but cryptsetup converts only a volume that is not in use")
                .help(format!("unmount it, deactivate any logical volumes on it, and run `cryptmark fix {target}`, which goes on from here")));
        }
        if fix.operation.rewrites_data() {
            ::fix::check_battery()?;
        }
        executor.apply(&mut self.keys, &fix.operation, title, backup)?;
        self.has_changed = true;
        Ok(())
    }

    fn list_what_is_left(&mut self, audit: &Audit, wishes: &Wishes) {
        let findings = audit
            .findings
            .iter()
            .filter(|finding| finding.counts() && wishes.include(finding.fault.name()));
        let left: Vec<_> = findings
            .filter(|finding| finding.fixes().next().is_none())
            .collect();
        let mut lines = report::audit::withheld_requests(audit);
        self.has_left_something |=
            !lines.is_empty() || left.iter().any(|finding| !finding.proposals().is_empty());
        lines.extend(
            left.iter()
                .map(|finding| report::audit::unfixed(finding, self.volumes.len() > 1)),
        );

        if !lines.is_empty() {
            show("", "");
            show("Not fixed:", "");
            lines
                .iter()
                .for_each(|line| show(&format!("- {line}"), "  "));
        } else if audit.fixes.is_empty() {
            show(
                if self.has_changed {
                    "Nothing else needs fixing."
                } else {
                    "Nothing needs fixing."
                },
                "",
            );
        }
    }

    fn undo(&mut self) -> Result<()> {
        let has_past = |executor: &Executor<LiveMachine>| {
            executor.unfinished().is_some() || executor.last_fix().is_some()
        };
        self.volumes
            .retain(|(_, executor)| executor.as_ref().is_some_and(has_past));
        if self.volumes.is_empty() {
            show("There is no fix to take back.", "");
        } else if self.args.targets.is_empty() && self.volumes.len() > 1 {
            let names =
                system::text::list(self.volumes.iter().map(|(volume, _)| &volume.name), "and");
            return Err(Error::refused(format!(
                "{names} each have a fix that could be taken back"
            ))
            .help("name one of them"));
        }
        (0..self.volumes.len()).try_for_each(|place| self.undo_one(place))
    }

    fn undo_one(&mut self, place: usize) -> Result<()> {
        let Some(executor) = &mut self.volumes[place].1 else {
            return Ok(());
        };
        if let Some((title, _)) = executor.unfinished() {
            show(
                &format!("Taking back the unfinished attempt to {title}."),
                "",
            );
            return if self.args.dry_run {
                Ok(())
            } else {
                executor.abandon(&mut self.keys)
            };
        }
        let Some((title, operation, earlier_folder)) = executor.last_fix() else {
            return Ok(());
        };
        let operation = operation.cloned().ok_or_else(|| {
            Error::refused(format!("the last fix cannot be undone. It was to {title}"))
        })?;
        let heading = format!("Undo the last fix, which was to {title}.");
        let title = format!("undo the fix to {title}");
        self.args.backup = self
            .args
            .backup
            .take()
            .or(earlier_folder.map(Path::to_path_buf));

        let volume = executor.volume().clone();
        let judged = suits::operation(&volume, &operation, system::cryptsetup::installed());
        judged.map_err(|why| {
            Error::refused(format!(
                "the last fix cannot be undone now. {}",
                reason(&why)
            ))
        })?;
        let fix = Fix {
            operation,
            changes: Vec::new(),
            volume,
            unlock_seconds: None,
        };
        self.check_options(&fix)?;
        if self.offer(&heading, place, &fix)?
            && let Some(executor) = &mut self.volumes[place].1
        {
            executor.undo(
                &mut self.keys,
                &fix.operation,
                &title,
                self.args.backup.as_deref(),
            )?;
            show("  done  The fix is undone", "");
            self.has_changed = true;
        }
        Ok(())
    }

    fn remind_of_reboot(&mut self) {
        if self
            .executors()
            .any(|executor| executor.awaits_boot() && executor.unfinished().is_none())
        {
            show("", "");
            show(
                "Reboot when it suits you, then run `sudo cryptmark fix` once more. It will confirm the boot, and erase the old key slots and header backups that were kept until then.",
                "",
            );
        }
    }
}

//! `tune --live`: what has to hold before the options of the user's own mapping are switched.

use bench::plan::volume::live_flags;
use bench::{FoundVolume, Switch, Testbed};
use cipher::Flags;
use fix::Trial;
use indexmap::IndexSet;
use report::audit::reason;
use results::case::Setup;
use std::path::PathBuf;
use system::error::{Error, Result};
use system::text::list;
use system::ui;
use volume::{KeyFile, suits};

/// Each switch derives a key, which takes seconds.
const MOST_CANDIDATES: usize = 4;
/// The switches between the best candidate and the present options, of which the last restores those.
const CONFIRMING_SWITCHES: usize = 4;

pub struct LiveSearch<'a> {
    /// The sets of flags to try, if not the usual ones.
    pub asked: &'a [Flags],
    pub is_placebo: bool,
    pub key_file: Option<PathBuf>,
}

/// Fails unless `cryptsetup refresh` can bring the mapping back to exactly what it is now.
/// Returns the flags in the header, which every refresh sets.
fn check(found: &FoundVolume) -> Result<Flags> {
    let refusal = |why: String| {
        Error::refused(format!(
            "--live cannot switch the options of {}. {why}",
            found.name
        ))
    };
    suits::refresh(&found.volume).map_err(|why| refusal(reason(&why)))?;

    let [now, stored] = [&found.volume.flags, &found.volume.header.flags]
        .map(|flags| flags.clone().unwrap_or_default());
    if !now.other.is_empty() {
        return Err(refusal(format!(
            "A refresh would drop {}.",
            list(&now.other, "and")
        )));
    }
    if !stored.performance.0.is_subset(&now.performance.0)
        || (stored.allow_discards && !now.allow_discards)
    {
        return Err(refusal(
            "Its header stores options that are not in force, and a refresh would apply them."
                .into(),
        )
        .help("reboot, or close and open the volume, and try again"));
    }
    Ok(stored.performance)
}

impl LiveSearch<'_> {
    fn rivals(&self, current: &Setup, stored: &Flags) -> Result<Vec<Setup>> {
        if self.is_placebo {
            return Ok((1..=2)
                .map(|copy| Setup {
                    run: Some(format!("copy {copy}")),
                    ..current.clone()
                })
                .collect());
        }
        let wanted = if self.asked.is_empty() {
            live_flags(current)
        } else {
            self.asked.to_vec()
        };
        let possible = wanted
            .into_iter()
            .filter(|flags| stored.0.is_subset(&flags.0));
        let mut rivals: IndexSet<Setup> = possible
            .map(|flags| current.with_crypt(|crypt| crypt.flags = flags))
            .collect();
        rivals.shift_remove(current);

        match rivals.len() {
            0 if stored.is_empty() => Err(Error::usage("--flags names only the options that are in force")),
            0 => Err(Error::refused(format!("the header stores {stored}, and only --persistent could turn that off"))
                .help("name other sets that include it with --flags; `cryptmark fix DEVICE --flags none` removes it")),
            1..=MOST_CANDIDATES => Ok(rivals.into_iter().collect()),
            _ => Err(Error::usage(format!("--live tries at most {MOST_CANDIDATES} sets of flags, since each switch takes seconds"))),
        }
    }

    /// Returns a testbed that may switch the mapping, and the setups to try, the present one first.
    pub fn prepare(self, found: &FoundVolume) -> Result<(Testbed, Vec<Setup>)> {
        let rivals = self.rivals(&found.setup, &check(found)?)?;
        let scratch = found.scratch_folder(false).ok_or_else(|| {
            Error::refused("--live needs a scratch file on the volume")
                .help("give --volume a folder on it that can be written to")
        })?;

        let switches = rivals.len() + CONFIRMING_SWITCHES;
        ui::say(format!(
            "The options of {} will be switched up to {switches} times, and end as they are now.",
            found.name
        ));

        let trial = Trial::start(&found.volume, self.key_file.map(KeyFile::whole).as_ref())?;
        let mut testbed = Testbed::on_volume(found, Some(scratch), false)?;
        if let Some(mapping) = &mut testbed.mapping {
            mapping.allow(Box::new(TrialSwitch(trial)));
        }
        Ok((testbed, [vec![found.setup.clone()], rivals].concat()))
    }
}

struct TrialSwitch(Trial);

impl Switch for TrialSwitch {
    fn switch_to(&mut self, flags: &Flags) -> Result<()> {
        self.0.switch_to(flags)
    }

    fn restore(&mut self) -> Result<()> {
        self.0.restore()
    }
}

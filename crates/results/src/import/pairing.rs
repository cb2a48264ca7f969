//! Pairs each encrypted run with the unencrypted one that did the same work on the same storage.

use super::runs::Run;
use super::words::{self, Side};
use std::collections::BTreeSet;
use system::error::Error;
use system::group::grouped;
use system::text::{excerpt, list_first};
use system::units::Speed;

/// More runs of one test than this are nobody's before and after.
const MOST_RUNS: usize = 64;
/// A question lists no more runs than this.
const MOST_LISTED: usize = 12;

/// What the user says of the unencrypted runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Unencrypted {
    First,
    Last,
    Neither,
    Titled(String),
}

impl std::str::FromStr for Unencrypted {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.to_lowercase().as_str() {
            "first" => Self::First,
            "last" => Self::Last,
            "neither" => Self::Neither,
            _ => Self::Titled(text.into()),
        })
    }
}

/// Marks the run at one end of a test, and its repeats. Where nothing tells the runs apart, that is
/// half of them, or of an odd number only one.
fn name_end(mut runs: Vec<&mut Run>) {
    let names = runs[0].names.clone();
    let count = runs.len();
    if runs.iter().all(|run| run.names == names) {
        runs.truncate(if count.is_multiple_of(2) {
            count / 2
        } else {
            1
        });
    }
    for run in runs.into_iter().filter(|run| run.names == names) {
        run.name_as(Side::Plain);
    }
}

/// Marks the runs with this title, or else those whose names have all its words.
fn name_titled(typed: &str, side: Side, tests: &mut [Vec<Run>]) -> Result<(), Error> {
    let wanted = words::spaced(typed);
    let is_title = |run: &Run| words::spaced(&run.title) == wanted;
    let has_words = |run: &Run| {
        let own = words::spaced(&run.names.join(" "));
        wanted
            .split(' ')
            .all(|word| own.split(' ').any(|one| one == word))
    };
    let is_exact = tests.iter().flatten().any(is_title);
    if !is_exact && !tests.iter().flatten().any(has_words) {
        let error = Error::usage(format!("no run has the title `{}`", excerpt(typed)));
        return Err(error.help(format!("the runs are {}", listed(tests))));
    }
    for run in tests.iter_mut().flatten() {
        if is_title(run) || (!is_exact && has_words(run)) {
            run.name_as(side);
        }
    }
    Ok(())
}

/// Takes the user's word. Unless the encrypted runs are named too, they are all that are not known to be plain.
pub fn apply(
    unencrypted: &[Unencrypted],
    encrypted: &[String],
    tests: &mut [Vec<Run>],
) -> Result<(), Error> {
    for answer in unencrypted {
        let rivals = tests.iter_mut().filter(|test| test.len() > 1);
        match answer {
            Unencrypted::First => rivals.for_each(|test| name_end(test.iter_mut().collect())),
            Unencrypted::Last => rivals.for_each(|test| name_end(test.iter_mut().rev().collect())),
            Unencrypted::Neither => tests.iter_mut().flatten().for_each(|run| run.side = None),
            Unencrypted::Titled(title) => name_titled(title, Side::Plain, tests)?,
        }
    }
    for title in encrypted {
        name_titled(title, Side::Encrypted, tests)?;
    }
    for test in tests
        .iter_mut()
        .filter(|test| test.iter().any(|run| run.is_named))
    {
        for run in test
            .iter_mut()
            .filter(|run| !run.is_named && run.side != Some(Side::Plain))
        {
            run.side = encrypted.is_empty().then_some(Side::Encrypted);
        }
    }
    Ok(())
}

/// A run with its repeats.
struct Series<'r> {
    /// The one with the middle speed, which stands for them all.
    middle: &'r Run,
    repeats: Vec<&'r Run>,
    subject: BTreeSet<String>,
    /// It has the names of another run, and another speed.
    is_unsteady: bool,
}

fn series(test: &[Run], side: Side) -> Vec<Series<'_>> {
    let mut all = Vec::new();
    let own = test.iter().filter(|run| run.side == Some(side));
    for mut same in grouped(own, |run| (&run.names, run.is_named)) {
        let subject = words::subject(&same[0].title);
        let is_steady = same
            .iter()
            .all(|one| same.iter().all(|other| one.is_like(other)));
        let series = |middle, repeats| Series {
            middle,
            repeats,
            subject: subject.clone(),
            is_unsteady: !is_steady,
        };
        if is_steady {
            same.sort_by(|one, other| one.speed.total_cmp(&other.speed));
            all.push(series(same.remove(same.len() / 2), same));
        } else {
            all.extend(same.into_iter().map(|run| series(run, Vec::new())));
        }
    }
    all
}

/// Whether the only unencrypted run that is left may be taken for `own`'s, although no name says so.
fn may_assume(plain: &Series, own: &Series, encrypted: &[Series]) -> bool {
    let others = || {
        encrypted
            .iter()
            .filter(|other| other.middle.names != own.middle.names)
    };
    let is_device = |series: &Series| series.middle.path().starts_with("/dev/");
    let is_one_word = |series: &Series| {
        !series.subject.is_empty() && !series.middle.title.contains([' ', '/', '#'])
    };
    let is_taken = others().any(|other| {
        other.middle.storage.shares_a_disk(&plain.middle.storage)
            || (!plain.subject.is_empty() && plain.subject.is_subset(&other.subject))
    });
    let is_one_of_several_devices =
        is_device(own) && (others().any(is_device) || plain.middle.is_under_a_volume);
    let has_other_name = is_one_word(own) && is_one_word(plain);
    !is_taken
        && (plain.middle.is_named
            || own.middle.is_named
            || !(is_one_of_several_devices || has_other_name))
}

/// Keeps those that pass the test, if any do.
fn prefer<'s, 'r>(candidates: &mut Vec<&'s Series<'r>>, test: impl Fn(&Series) -> bool) -> bool {
    let is_met = candidates.iter().any(|one| test(one));
    if is_met {
        candidates.retain(|one| test(one));
    }
    is_met
}

fn baseline<'s, 'r>(
    own: &Series,
    plain: &'s [Series<'r>],
    encrypted: &[Series],
) -> Option<&'s Series<'r>> {
    let storage = &own.middle.storage;
    let mut candidates: Vec<&Series> = plain.iter().collect();
    candidates.retain(|one| !one.middle.storage.contradicts(storage));

    let shares_a_disk = prefer(&mut candidates, |one| {
        one.middle.storage.shares_a_disk(storage)
    });
    let shares_a_name = prefer(&mut candidates, |one| one.subject.is_subset(&own.subject));
    if shares_a_name {
        let most = candidates.iter().map(|one| one.subject.len()).max();
        candidates.retain(|one| Some(one.subject.len()) == most);
    }
    prefer(&mut candidates, |one| one.middle.is_named);

    let [only] = candidates[..] else { return None };
    let is_steady = only.middle.is_named || !(only.is_unsteady || own.is_unsteady);
    (is_steady && (shares_a_disk || shares_a_name || may_assume(only, own, encrypted)))
        .then_some(only)
}

/// What became of a run. Each is given by its `Run::place`.
pub enum Role {
    Against((usize, usize)),
    Repeat,
}

pub fn pair(test: &[Run]) -> Vec<((usize, usize), Role)> {
    let mut roles = Vec::new();
    if test.len() > MOST_RUNS {
        return roles;
    }
    let plain = series(test, Side::Plain);
    let encrypted = series(test, Side::Encrypted);
    for own in &encrypted {
        if let Some(other) = baseline(own, &plain, &encrypted) {
            roles.push((own.middle.place, Role::Against(other.middle.place)));
            let repeats = own.repeats.iter().chain(&other.repeats);
            roles.extend(repeats.map(|run| (run.place, Role::Repeat)));
        }
    }
    roles
}

fn listed(tests: &[Vec<Run>]) -> String {
    let mut runs: Vec<&Run> = tests.iter().flatten().collect();
    runs.sort_by_key(|run| run.place);
    let runs = grouped(runs, |run| &run.title);
    let items = runs.iter().map(|same| {
        let run = same[0];
        let speed = Speed(run.speed);
        format!("\"{}\" ({}s at {speed})", run.title, run.work.2)
    });
    list_first(MOST_LISTED, items)
}

/// For runs of which none could be paired: what to ask, if an answer could help.
pub fn question(tests: &[Vec<Run>]) -> Option<Error> {
    let rivals = || tests.iter().filter(|test| test.len() > 1);
    let has = |test: &[Run], side| test.iter().any(|run| run.side == side);
    let could_pair = |test: &Vec<Run>| {
        let plain = test.iter().filter(|run| run.side == Some(Side::Plain));
        let encrypted = || {
            test.iter()
                .filter(|run| run.side == Some(Side::Encrypted))
                .take(MOST_RUNS)
        };
        plain
            .take(MOST_RUNS)
            .any(|one| encrypted().any(|other| !one.storage.contradicts(&other.storage)))
    };
    let cause = if rivals().any(|test| has(test, None)) {
        "which run was the unencrypted one?"
    } else if rivals().any(could_pair) {
        "which unencrypted run was on the same storage as the encrypted ones?"
    } else {
        return None;
    };
    let error = Error::usage(format!("{cause} The runs are {}", listed(tests)));
    Some(error.help("add --unencrypted with its title, or with first, last or neither; --encrypted names its counterpart"))
}

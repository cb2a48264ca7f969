//! The runs of a user's own test: whether each was encrypted, on what storage, and what it is called.

use super::headings;
use super::reading::{Found, Reading};
use super::words::{self, Side, StorageWords};
use crate::case::{Direction, Source, Workload};
use crate::policy::ALIKE_RUNS;
use lazy_regex::regex;
use std::collections::HashMap;
use std::path::Path;
use system::group::grouped;
use system::text::excerpt;
use volume::{Filesystem, Survey};

/// What two figures must share to be compared.
pub type Work = (Source, Workload, Direction, Option<std::rc::Rc<str>>, bool);

/// One figure of a tool that does not say what it ran on.
pub struct Run {
    /// Its reading, and its row in that.
    pub place: (usize, usize),
    pub work: Work,
    pub speed: f64,
    /// Its heading, its job's name, its path and its file's name. Any may be empty.
    pub names: [String; 4],
    pub title: String,
    pub side: Option<Side>,
    pub storage: StorageWords,
    /// It ran on the device that the paste shows under some volume.
    pub is_under_a_volume: bool,
    /// The user has stated its side.
    pub is_named: bool,
}

const HEADING: usize = 0;
const JOB: usize = 1;
const PATH: usize = 2;
const FILE: usize = 3;

impl Run {
    pub fn path(&self) -> &str {
        &self.names[PATH]
    }

    pub fn name_as(&mut self, side: Side) {
        self.side = Some(side);
        self.is_named = true;
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.speed.max(other.speed) <= ALIKE_RUNS * self.speed.min(other.speed)
    }
}

/// What `cryptsetup status`, lsblk or a crypttab in the same paste says of a path: its side, and its devices.
fn look_up(path: &str, survey: &Survey) -> Option<(Side, String)> {
    let mapping = match path.strip_prefix("/dev/mapper/") {
        Some(name) => name,
        None => {
            // Something else may have been mounted below the root since.
            let filesystem = Filesystem::holding(&survey.filesystems, Path::new(path))
                .filter(|filesystem| filesystem.name() != "/" && !path.starts_with("/dev/"))?;
            match filesystem.storage.volumes.first() {
                Some(name) => name,
                None => return Some((Side::Plain, filesystem.storage.plain.join(" "))),
            }
        }
    };
    let mut volumes = survey.volumes.iter().filter(|one| !one.type_is_unseen);
    let volume = volumes.find(|volume| volume.name.eq_ignore_ascii_case(mapping))?;
    Some((
        Side::Encrypted,
        volume.backing.path.clone().unwrap_or_default(),
    ))
}

fn is_bare_disk(path: &str) -> bool {
    regex!(r"^/dev/(?:disk/by-id/(?:ata|nvme|scsi|usb|wwn)|(?:[shv]|xv)d[a-z]|(?:nvme|mmcblk|md|loop|ram|a?da|n[vd][da])[0-9])")
        .is_match(path)
        && words::side(path).is_none()
}

/// Names that contradict each other say nothing.
fn side(names: &[String; 4], shown: Option<Side>) -> Option<Side> {
    let path = &names[PATH];
    if is_bare_disk(path) {
        return Some(Side::Plain);
    }
    let own = names[..FILE].iter().filter_map(|name| words::side(name));
    let said: Vec<Side> = own.chain(shown).collect();
    if let Some(first) = said.first() {
        return said.iter().all(|side| side == first).then_some(*first);
    }
    if names[..FILE]
        .iter()
        .any(|name| words::speaks_of_sides(name))
    {
        return None;
    }
    // LVM joins a group's name and a volume's with a hyphen. Few other mappings are not dm-crypt's.
    let is_mapping = regex!(r"^/dev/mapper/[^-]+$").is_match(path) && !path.contains("mpath");
    words::side(&names[FILE]).or(is_mapping.then_some(Side::Encrypted))
}

fn run(place: (usize, usize), row: &Found, file: &str, surveys: &[&Survey]) -> Option<Run> {
    let origin = &row.origin;
    let [heading, job, path] = [&origin.heading, &origin.job, &origin.path]
        .map(|name| name.as_deref().unwrap_or_default().to_string());
    let shown = surveys.iter().find_map(|survey| look_up(&path, survey));
    let mut volumes = surveys.iter().flat_map(|survey| &survey.volumes);
    let is_under_a_volume = volumes.any(|volume| volume.backing.path.as_ref() == Some(&path));
    let names = [heading, job, path, file.into()];
    let devices = shown.as_ref().map_or("", |(_, devices)| devices);

    Some(Run {
        place,
        work: (
            row.case.setup.source,
            row.case.workload,
            row.direction,
            origin.method.clone(),
            row.reason.is_some(),
        ),
        speed: row.outcome.as_ref().ok()?.bytes_per_second,
        title: String::new(),
        side: side(&names, shown.as_ref().map(|(side, _)| *side)),
        storage: StorageWords::of(&format!("{} {devices}", names.join(" "))),
        names,
        is_under_a_volume,
        is_named: false,
    })
}

/// A heading speaks for the first run below it. Another with the same work may have lost its own.
fn limit_headings(test: &mut [Run]) {
    for same in grouped(test, |run| (run.names[HEADING].clone(), run.place.0)) {
        let mut runs = same.into_iter();
        let Some(first) = runs.next() else { continue };
        for run in runs.filter(|run| run.names != first.names || !run.is_like(first)) {
            let mut names = run.names.clone();
            names[HEADING].clear();
            let has_own_side = names[JOB..FILE]
                .iter()
                .any(|name| words::side(name).is_some());
            if words::side(&run.names[HEADING]).is_some() && !has_own_side {
                run.side = side(&names, None);
            }
        }
    }
}

/// Beside a "decrypted" device, the "encrypted" one may be the ciphertext under it, and so the baseline.
fn doubt_encrypted_titles(test: &mut [Run]) {
    let says = |run: &Run, word: &str| {
        words::spaced(&run.names.join(" "))
            .split(' ')
            .any(|own| own == word)
    };
    if test
        .iter()
        .any(|run| says(run, "decrypted") || says(run, "unlocked"))
    {
        for run in test
            .iter_mut()
            .filter(|run| run.side == Some(Side::Encrypted))
        {
            if says(run, "encrypted") || says(run, "locked") {
                run.side = None;
            }
        }
    }
}

/// The runs in these readings, grouped by their work.
pub fn find(readings: &[(String, Reading)]) -> Vec<Vec<Run>> {
    let surveys = readings.iter().filter_map(|(_, one)| one.survey.as_deref());
    let surveys: Vec<&Survey> = surveys.collect();
    let mut runs = Vec::new();
    for (number, (file, reading)) in readings.iter().enumerate() {
        let file = if readings.len() > 1 { file } else { "" };
        let rows = reading.rows.iter().enumerate();
        let rows = rows.filter(|(_, row)| row.lacks_cipher());
        runs.extend(rows.filter_map(|(at, row)| run((number, at), row, file, &surveys)));
    }
    let mut tests = grouped(runs, |run| run.work.clone());
    for test in &mut tests {
        limit_headings(test);
        doubt_encrypted_titles(test);
    }
    tests
}

/// What a title may be made of.
#[derive(Clone, Copy, PartialEq)]
pub enum Titles {
    Any,
    /// A result that is saved holds no paths.
    NoPaths,
    /// Only what tells runs of the same work apart, since each title becomes a side of a comparison.
    Sides,
}

fn usable_names(run: &Run, titles: Titles) -> [String; 4] {
    let mut names = run.names.clone();
    for name in &mut names {
        match titles {
            Titles::Any => {}
            Titles::NoPaths => {
                *name = headings::without(name, regex!(r"(?:^|\s)[~/]\S*|\S+/\S+/\S*|\S+@\S+"))
            }
            Titles::Sides => *name = headings::without(name, headings::work_words()),
        }
    }
    // The paths of one side differ between its tests.
    if titles == Titles::NoPaths || (titles == Titles::Sides && !run.path().starts_with("/dev/")) {
        names[PATH].clear();
    }
    names
}

/// Gives each run of one test the author's name for it, made longer or numbered where two would share it.
pub fn name(test: &mut [Run], titles: Titles, has_rivals: bool) {
    let names: Vec<[String; 4]> = test.iter().map(|run| usable_names(run, titles)).collect();
    let differs: Vec<bool> = (0..4)
        .map(|kind| names.iter().any(|own| own[kind] != names[0][kind]))
        .collect();
    let main_kind = |run: &Run, own: &[String; 4]| {
        let tells_side = |kind: &usize| run.side.is_some() && words::side(&own[*kind]) == run.side;
        let present = || (0..4).filter(|kind| !own[*kind].is_empty());
        let distinct = || present().filter(|kind| differs[*kind]);
        let kind = distinct().find(tells_side).or(distinct().next());
        match titles {
            Titles::Sides => kind,
            Titles::Any | Titles::NoPaths => kind
                .or(present().find(tells_side))
                .or(present().find(|kind| *kind == HEADING || has_rivals)),
        }
    };
    for (run, own) in test.iter_mut().zip(&names) {
        run.title = main_kind(run, own)
            .map(|kind| excerpt(&own[kind]))
            .unwrap_or_default();
    }

    for same in grouped(test.iter_mut().zip(&names), |(run, _)| run.title.clone()) {
        let first = same[0].1;
        let kind = (0..4).find(|kind| same.iter().any(|(_, own)| own[*kind] != first[*kind]));
        for (run, own) in same {
            if let Some(more) = kind.map(|kind| &own[kind]).filter(|more| !more.is_empty()) {
                run.title = format!("{}, {}", run.title, excerpt(more));
            }
        }
    }
}

/// Numbers the runs of one test that still share a title, or have none.
pub fn number(test: &mut [Run]) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for run in test {
        let count = seen.entry(run.title.clone()).or_default();
        *count += 1;
        if *count > 1 || run.title.is_empty() {
            run.title = format!("{} #{count}", run.title).trim_start().into();
        }
    }
}

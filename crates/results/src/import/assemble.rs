//! Makes a record of what the readers found, flagging what cannot be true.

use super::pairing::{self, Role, Unencrypted};
use super::reading::{Found, MOST_TITLED, Reading, share};
use super::runs::{self, Titles};
use super::tables::Tables;
use super::words::Side;
use crate::case::{Case, Direction, Encryption, Rw, Source, Status, Tool, Unmeasured};
use crate::record::{Ending, Entry, Header, Imported, Pairing, Proof, Record};
use cipher::Pick;
use indexmap::IndexSet;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use system::error::Error;
use system::paste::Unread;
use system::units::Speed;

/// What a paste does not say.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What the source does not say")]
pub struct Given {
    /// The cipher under dd or fio, or none for an unencrypted run
    #[arg(short, long, value_name = "SPEC[/BITS]")]
    pub cipher: Option<Pick>,
    /// Its key size in bits
    #[arg(short = 's', long, value_name = "BITS")]
    pub key_size: Option<u32>,
    /// Its sector size
    #[arg(long, value_name = "BYTES")]
    pub sector_size: Option<u32>,
    /// Which run of dd, fio, hdparm, DiskMark or pg_test_fsync had no encryption: its title, first, last or neither
    #[arg(long, value_name = "RUN")]
    pub unencrypted: Vec<Unencrypted>,
    /// The title of an encrypted run on the same storage. Only those that are named then get a cost
    #[arg(long, value_name = "TITLE")]
    pub encrypted: Vec<String>,

    /// Whether dd read or wrote
    #[arg(long, value_parser = ["read", "write"])]
    pub direction: Option<String>,
    /// The kernel that it ran on
    #[arg(long, value_name = "RELEASE")]
    pub kernel: Option<String>,
    /// The CPU that it ran on
    #[arg(long, value_name = "MODEL")]
    pub cpu: Option<String>,
    /// That kernel's mitigations setting, such as auto or off
    #[arg(long, value_name = "SETTING")]
    pub mitigations: Option<String>,
}

impl Given {
    fn fill(&self, found: &mut Found) {
        let lacks_cipher = found.lacks_cipher();
        let setup = &mut found.case.setup;
        if lacks_cipher {
            match &self.cipher {
                Some(Pick::One(spec, bits)) => {
                    setup.encryption = Encryption::named(&spec.to_string(), bits.or(self.key_size))
                }
                Some(Pick::Baseline) => setup.encryption = Encryption::None,
                Some(Pick::All) | None => {}
            }
            *setup = setup.with_crypt(|crypt| crypt.sector_size = self.sector_size);
        }

        let direction = self.direction.as_deref().and_then(|word| word.parse().ok());
        if let Some(direction) = direction.filter(|_| setup.source == Source::Tool(Tool::Dd)) {
            found.direction = direction;
            found.change_work(|work| work.rw = Some(Rw::of(direction, false)));
        }
    }
}

/// Turns a figure for an impossible spec into that verdict, and doubts one that no machine reaches.
fn judge(found: &mut Found) {
    let (Case { setup, workload }, Ok(figures)) = (&found.case, &found.outcome) else {
        return;
    };
    let speed = Speed(figures.bytes_per_second);
    if let Some(why) = setup
        .ciphers()
        .iter()
        .find_map(|keyed| keyed.check_family().err())
    {
        found.outcome = Err(Unmeasured::impossible(format!(
            "{why}; the source's {speed} belongs to something else"
        )));
        return;
    }
    // Several times the best core of today: AES has instructions of its own, and these do not.
    let slow_kind = ["serpent", "twofish", "blowfish", "des", "cast"]
        .iter()
        .any(|name| {
            setup
                .spec()
                .is_some_and(|spec| spec.cipher.starts_with(name))
        });
    let per_core = if slow_kind { 8e9 } else { 100e9 };
    let cores = if setup.in_memory() {
        workload.parameters().threads.unwrap_or(256)
    } else {
        4
    };
    if speed.0 > per_core * f64::from(cores.max(1)) {
        found.reason = Some(format!("implausible: {speed} is beyond any known hardware"));
    }
}

/// The cases and entries of a record that is being put together.
#[derive(Default)]
struct Assembly {
    cases: IndexSet<Case>,
    /// How often each case, by its index, has had a figure in each direction.
    repeats: HashMap<(usize, Direction), u32>,
    encryptions: HashSet<Encryption>,
    entries: Vec<Entry>,
    /// For each run, by its reading and row, the place of its entry.
    runs: HashMap<(usize, usize), usize>,
}

fn extend_run(case: &mut Case, more: &str) {
    let run = case.setup.run.take();
    case.setup.run = Some(run.map_or(more.into(), |run| format!("{run} {more}")));
}

impl Assembly {
    /// A figure that a case has already is taken for another run.
    fn add(&mut self, found: Found) {
        let mut case = found.case;
        let direction = found.direction;
        share(&mut self.encryptions, &mut case.setup.encryption);
        let index = self.cases.get_index_of(&case).unwrap_or(self.cases.len());
        let seen = self.repeats.entry((index, direction)).or_default();
        *seen += 1;
        if *seen > 1 {
            extend_run(&mut case, &format!("#{seen}"));
        }

        let (case, is_new) = self.cases.insert_full(case);
        if is_new && (found.driver.is_some() || found.lower_bound) {
            self.entries.push(Entry::Proof(Proof {
                case,
                driver: found.driver,
                modules: None,
                lower_bound: found.lower_bound,
            }));
        }
        let (status, reason, figures) = match found.outcome {
            Ok(figures) => (Status::Ok, found.reason, Some(figures)),
            Err(Unmeasured { status, reason }) => (status, Some(reason), None),
        };
        self.entries.push(Entry::Summary(Imported {
            case,
            direction,
            status,
            reason,
            figures,
            factor_interval: found.factor_interval,
            unconfirmed: found.unconfirmed,
            caveats: found.caveats,
            label: found.label,
            pairing: None,
        }));
    }

    fn summary(&mut self, run: (usize, usize)) -> Option<&mut Imported> {
        self.entries
            .get_mut(*self.runs.get(&run)?)?
            .try_as_summary_mut()
    }

    fn pair(&mut self, run: (usize, usize), role: Role) -> Option<()> {
        let Role::Against(baseline) = role else {
            self.summary(run)?.pairing = Some(Pairing::Repeat);
            return Some(());
        };
        let baseline = self.summary(baseline)?;
        let case = baseline.case;
        let plain_speed = baseline.figures.as_ref()?.bytes_per_second;

        let row = self.summary(run)?;
        row.pairing = Some(Pairing::Against(case));
        let figures = std::rc::Rc::make_mut(row.figures.as_mut()?);
        // Encryption makes no disk faster.
        figures.factor =
            Some(figures.bytes_per_second / plain_speed).filter(|factor| *factor <= 1.0);
        Some(())
    }
}

/// What is made of the runs in the sources.
#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    /// Each stays a run, to be compared with the others.
    Apart,
    /// A plain run becomes the baseline of an encrypted one. Other rows are named by their source. No title has a path.
    Named,
    /// The same, for a record that is not saved: no row is named by its source, and a title may have a path.
    AsOne,
}

pub struct Assembled {
    pub record: Record,
    /// Set where there seem to be a plain and an encrypted run, and nothing says which is which.
    pub question: Option<Error>,
}

/// The outcome of sorting a user's own runs.
#[derive(Default)]
struct Sorted {
    roles: Vec<((usize, usize), Role)>,
    question: Option<Error>,
}

/// Gives the runs of tools that name no cipher their titles and sides, and pairs them.
fn sort(readings: &mut [(String, Reading)], given: &Given, joining: Joining) -> Sorted {
    let mut sorted = Sorted::default();
    let rows = readings.iter().flat_map(|(_, reading)| &reading.rows);
    if rows.filter(|row| row.lacks_cipher()).count() > MOST_TITLED {
        return sorted;
    }
    let has_table = readings
        .iter()
        .flat_map(|(_, reading)| &reading.rows)
        .any(|row| row.case.setup.in_memory());
    let mut tests = runs::find(readings);
    let titles = match joining {
        Joining::Apart => Titles::Sides,
        Joining::Named => Titles::NoPaths,
        Joining::AsOne => Titles::Any,
    };
    let has_rivals = tests.iter().any(|test| test.len() > 1);
    let has_both = [Side::Plain, Side::Encrypted]
        .iter()
        .all(|side| tests.iter().flatten().any(|run| run.side == Some(*side)));
    for test in &mut tests {
        runs::name(test, titles, has_rivals || has_both);
        if has_rivals || (has_both && joining != Joining::Apart) {
            runs::number(test);
        }
    }

    let is_paired = joining != Joining::Apart && given.cipher != Some(Pick::Baseline);
    if is_paired {
        sorted.question = pairing::apply(&given.unencrypted, &given.encrypted, &mut tests).err();
        if sorted.question.is_none() {
            sorted.roles = tests.iter().flat_map(|test| pairing::pair(test)).collect();
        }
        if sorted.roles.is_empty() && given.unencrypted.is_empty() {
            sorted.question = pairing::question(&tests);
        }
    }
    for run in tests.into_iter().flatten() {
        let row = &mut readings[run.place.0].1.rows[run.place.1];
        row.case.setup.run = Some(run.title).filter(|title| !title.is_empty());
        match run.side {
            Some(Side::Plain) if is_paired && (has_rivals || has_both || has_table) => {
                row.case.setup.encryption = Encryption::None;
            }
            None if is_paired
                && has_rivals
                && given.cipher.is_some()
                && given.unencrypted.is_empty() =>
            {
                row.reason =
                    Some("it may be the unencrypted run; --unencrypted says which was".into());
            }
            Some(Side::Plain | Side::Encrypted) | None => {}
        }
        row.is_run = true;
    }
    sorted
}

/// Joins the readings of several sources, each with its name.
pub fn assemble(
    mut readings: Vec<(String, Reading)>,
    given: &Given,
    joining: Joining,
) -> Assembled {
    let sorted = sort(&mut readings, given, joining);
    let mut header = Header::new();
    header.host.kernel = given.kernel.clone();
    header.host.cpu = given.cpu.clone();
    header.host.mitigations = given.mitigations.clone();
    let labels = readings.iter().flat_map(|(_, reading)| &reading.rows);
    header.label = labels
        .map(|row| &row.label)
        .all_equal_value()
        .ok()
        .cloned()
        .flatten();

    let mut assembly = Assembly::default();
    let mut noted = HashSet::new();
    let several = readings.len() > 1;
    let mut tables = Tables::default();
    for (number, (source, mut reading)) in readings.into_iter().enumerate() {
        if joining != Joining::AsOne {
            tables = Tables::default();
        }
        tables.number(&mut reading);
        // Taken from the end, the rows give their memory back as the record grows.
        let count = reading.rows.len();
        reading.rows.reverse();
        while let Some(mut found) = reading.rows.pop() {
            let is_run = found.is_run;
            given.fill(&mut found);
            judge(&mut found);
            found.label.take_if(|_| header.label.is_some());
            if several && (!is_run || found.case.setup.run.is_none()) && joining != Joining::AsOne {
                extend_run(&mut found.case, &source);
            }
            if let Some(table) = found.table.take() {
                extend_run(&mut found.case, &table);
            }
            assembly.add(found);
            if is_run {
                let row = count - 1 - reading.rows.len();
                assembly
                    .runs
                    .insert((number, row), assembly.entries.len() - 1);
            }

            if reading.rows.len() % 0x8000 == 0 {
                reading.rows.shrink_to_fit();
            }
        }

        let guess = "A dd figure does not show which way the data went. It is taken as a write; \
                     --direction says otherwise.";
        let guess = (reading.guessed_direction && given.direction.is_none()).then(|| guess.into());
        let unread = Unread {
            source: several.then_some(source),
            ..reading.unread
        };
        let remark = (unread.count > 0).then(|| format!("{unread}."));
        header.unread.extend((unread.count > 0).then_some(unread));
        let notes = guess
            .into_iter()
            .chain(remark)
            .chain(reading.notes)
            .filter(|note| noted.insert(note.clone()));
        assembly.entries.extend(
            reading
                .kdfs
                .into_iter()
                .map(Entry::Kdf)
                .chain(notes.map(Entry::Note)),
        );
    }

    for (run, role) in sorted.roles {
        assembly.pair(run, role);
    }
    assembly.entries.push(Entry::End(Ending::Complete));
    header.cases = assembly.cases.into_iter().collect();
    Assembled {
        record: Record {
            header,
            entries: assembly.entries,
        },
        question: sorted.question,
    }
}

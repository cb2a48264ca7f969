//! The result file: JSON Lines, appended to as the run goes, and readable wherever it was cut off.

use super::entries::{Entry, FORMAT, Header, Pairing, Record};
use crate::case::Case;
use crate::record::Event;
use serde::Serialize;
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use system::error::{Context, Error, Result};
use system::units::Bytes;

/// A night of sweeping writes about a tenth of this.
const LIMIT: Bytes = Bytes::mib(2048);
const LONGEST_LINE: Bytes = Bytes::mib(128);

/// Whether a file that starts with `start` is one of ours.
pub fn is_result(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&start[..start.len().min(80)]);
    lazy_regex::regex!(r#"^\x{feff}?\s*\{\s*"format"\s*:\s*[0-9]+\s*,"#).is_match(&start)
}

/// Reads a result, and returns with it the length of its whole lines.
pub fn read(mut source: impl BufRead) -> Result<(Record, u64)> {
    let mut line = Vec::new();
    let mut whole = 0;
    let mut record: Option<Record> = None;
    for number in 1.. {
        line.clear();
        source
            .by_ref()
            .take(LONGEST_LINE.0)
            .read_until(b'\n', &mut line)
            .or_usage("cannot read it")?;
        if line.len() as u64 == LONGEST_LINE.0 || whole > LIMIT.0 {
            return Err(Error::usage(format!(
                "it is larger than any result: {LIMIT}, or {LONGEST_LINE} in one line"
            )));
        }
        let text = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii();
        let parsed = match &mut record {
            _ if line.is_empty() => break,
            _ if text.is_empty() => Ok(()),
            Some(record) => entry(text, &record.header).map(|entry| record.entries.push(entry)),
            None => header(text).map(|header| record = Some(Record::new(header))),
        };
        match parsed {
            Ok(()) => whole += line.len() as u64,
            // Only the last line can lack its newline: the run was cut off while writing it.
            Err(_) if !line.ends_with(b"\n") => break,
            Err(error) => return Err(error.within(format!("line {number}"))),
        }
    }
    let record = record.ok_or_else(|| {
        Error::usage("it ends before its first sample").help("run the measurement again")
    })?;
    Ok((record, whole))
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::usage(format!("the result is damaged: {why}"))
        .help("restore the file, or delete that line to read the rest")
}

fn header(text: &[u8]) -> Result<Header> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_slice::<Versioned>(text)
        .map_err(damaged)?
        .format
    {
        FORMAT => serde_json::from_slice(text).map_err(damaged),
        other => Err(Error::usage(format!(
            "it has format {other}, and this release reads up to {FORMAT}"
        ))
        .help("upgrade cryptmark")),
    }
}

fn entry(text: &[u8], header: &Header) -> Result<Entry> {
    let entry = serde_json::from_slice(text).map_err(damaged)?;
    let exists = |case: &usize| *case < header.cases.len();
    let sound = match &entry {
        Entry::Sample(sample) => exists(&sample.case) && sample.seconds >= 1e-9,
        Entry::Proof(proof) => exists(&proof.case),
        Entry::Exclusion(verdict) => exists(&verdict.case),
        Entry::Summary(row) => match row.pairing {
            Some(Pairing::Against(baseline)) => exists(&row.case) && exists(&baseline),
            Some(Pairing::Repeat) | None => exists(&row.case),
        },
        Entry::Reference(reference) => reference.steps_per_second > 0.0,
        Entry::Stretch(stretch) => stretch.bytes > 0 && stretch.seconds >= 1e-9,
        Entry::Trial(trial) => {
            !trial.defaults.is_empty()
                && trial.defaults.len() == trial.challenger.len()
                && trial.defaults.iter().chain(&trial.challenger).all(exists)
        }
        Entry::Screening(one) => exists(&one.case) && one.bytes_per_second > 0.0,
        Entry::Kdf(_) | Entry::Event(_) | Entry::Note(_) | Entry::Throttled {} | Entry::End(_) => {
            true
        }
    };
    if sound {
        Ok(entry)
    } else {
        Err(damaged(
            "it names a case that the header lacks, or a time of zero",
        ))
    }
}

/// A value without the fields that hold their default.
fn pruned(value: &impl Serialize) -> Result<Value> {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.retain(|_, field| {
                prune(field);
                !matches!(field, Value::Null | Value::Bool(false))
            }),
            Value::Array(items) => items.iter_mut().for_each(prune),
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
        }
    }
    let mut value = serde_json::to_value(value).or_failed("cannot encode the result")?;
    prune(&mut value);
    Ok(value)
}

fn line(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value).or_failed("cannot encode the result")? + "\n";
    Ok(if json.bytes().all(|byte| byte < 0x7f) {
        json
    } else {
        system::text::printable_json(&json)
    })
}

fn header_line(header: &Header) -> Result<String> {
    /// The cases are many, and would take gigabytes as values.
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        rest: Value,
        cases: &'a [Case],
    }

    line(&Whole {
        rest: pruned(header)?,
        cases: &header.cases,
    })
}

/// A whole record, as its file would hold it.
pub fn text(record: &Record) -> Result<String> {
    let entries = record.entries.iter().map(|entry| line(&pruned(entry)?));
    [header_line(&record.header)]
        .into_iter()
        .chain(entries)
        .collect()
}

/// A record that is growing, in memory and in its file.
pub struct Recorder {
    pub record: Record,
    file: Option<File>,
}

impl Recorder {
    pub fn unsaved(header: Header) -> Self {
        Self {
            record: Record::new(header),
            file: None,
        }
    }

    /// Saves what follows in `file`, which has just been made at `path`. If the header does not fit, it is removed.
    pub fn save_in(&mut self, mut file: File, path: &Path) -> Result<()> {
        // Keeps a `--resume` away while this run lasts. A filesystem without locks only loses that.
        let _ = file.try_lock();

        if let Err(error) = file.write_all(header_line(&self.record.header)?.as_bytes()) {
            let _ = std::fs::remove_file(path);
            return Err(
                Error::failed(format!("cannot write {}: {error}", path.display()))
                    .help("make room there, or name another file with -o"),
            );
        }
        self.file = Some(file);
        Ok(())
    }

    /// Opens a result to go on with. The file is not changed until `resume` is called with the length returned.
    pub fn reopen(path: &Path) -> Result<(Self, u64)> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(path)
            .or_usage(format!("cannot open {}", path.display()))?;
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(Error::usage(format!(
                "{} is not a result file",
                path.display()
            )));
        }
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(
                Error::refused(format!("another run is writing {}", path.display()))
                    .help("wait for it to end"),
            );
        }
        let (record, whole) =
            read(std::io::BufReader::new(&file)).map_err(|error| error.within(path.display()))?;
        Ok((
            Self {
                record,
                file: Some(file),
            },
            whole,
        ))
    }

    /// Drops the part of a line that a crash left after the first `whole` bytes.
    pub fn resume(&mut self, whole: u64) -> Result<()> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let mut last = [0];
        let ready = file
            .set_len(whole)
            .and_then(|()| file.seek(SeekFrom::End(0)))
            .and_then(|_| file.read_exact_at(&mut last, whole - 1));
        ready.or_failed("cannot write the result")?;
        if last == *b"\n" {
            Ok(())
        } else {
            self.write("\n")
        }
    }

    fn write(&mut self, line: &str) -> Result<()> {
        let Some(Err(error)) = self
            .file
            .as_mut()
            .map(|file| file.write_all(line.as_bytes()))
        else {
            return Ok(());
        };
        // Nothing may follow half a line.
        self.file = None;
        Err(Error::failed(format!("cannot write the result: {error}"))
            .help("the samples so far are in the file; make room, then go on with --resume"))
    }

    pub fn push(&mut self, entry: Entry) -> Result<()> {
        let line = line(&pruned(&entry)?)?;
        self.record.entries.push(entry);
        self.write(&line)
    }

    /// Takes over a whole list, without a second copy of it.
    pub fn push_all(&mut self, entries: Vec<Entry>) -> Result<()> {
        for chunk in entries.chunks(1024) {
            self.write(
                &chunk
                    .iter()
                    .map(|entry| line(&pruned(entry)?))
                    .collect::<Result<String>>()?,
            )?;
        }

        let earlier = std::mem::replace(&mut self.record.entries, entries);
        self.record.entries.splice(..0, earlier);
        Ok(())
    }

    /// Records an event once.
    pub fn note(&mut self, event: Event) -> Result<()> {
        if self.record.events().any(|old| *old == event) {
            return Ok(());
        }
        self.push(Entry::Event(event))
    }

    /// Puts what has been written on the disk, so that it outlives a power cut.
    pub fn sync(&self) {
        // A pipe cannot be synced, and has nothing to lose by it.
        let _ = self.file.as_ref().map(File::sync_data);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &[u8] = include_bytes!("../../../../tests/fixtures/format-1.jsonl");

    #[test]
    fn a_file_cut_at_any_byte_keeps_every_whole_line() {
        let ends: Vec<usize> = (0..FIXTURE.len())
            .filter(|at| FIXTURE[*at] == b'\n')
            .collect();
        for cut in (0..ends[8]).chain((ends[8]..FIXTURE.len()).step_by(97)) {
            let whole_lines = ends.iter().filter(|end| **end <= cut).count();
            let entries = read(&FIXTURE[..cut])
                .ok()
                .map(|(record, _)| record.entries.len());
            assert_eq!(entries, whole_lines.checked_sub(1), "cut at {cut}");
        }
    }

    #[test]
    fn format_1_is_read_whole() {
        let record = read(FIXTURE).unwrap().0;
        assert_eq!(text(&record).unwrap().as_bytes(), FIXTURE);
    }

    #[test]
    fn damage_and_newer_formats_are_named() {
        let cause = |text: &str| read(text.as_bytes()).unwrap_err().cause;
        assert!(cause("{\"format\":2}\n").contains("format 2"));
        assert!(
            cause("{\"format\":1}\nnonsense\n{\"end\":\"complete\"}\n")
                .starts_with("line 2: the result is damaged")
        );
        assert!(
            cause("{\"format\":1}\n{\"proof\":{\"case\":0}}\n")
                .contains("a case that the header lacks")
        );
    }
}

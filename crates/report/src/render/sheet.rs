//! Rows for programs. CSV and JSON use the same names; columns may be added, and never taken away.

use itertools::Itertools;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value};
use std::io::{self, Write};
use system::text::{looks_like_formula, printable, printable_json};

#[derive(Default)]
pub struct Sheet {
    columns: Vec<&'static str>,
    /// Each row as text, which takes a tenth of the memory that its values would.
    rows: Vec<Box<str>>,
    /// What JSON holds beside the rows.
    beside: Map<String, Value>,
}

/// Stands between a row's cells. JSON has no control character that is not escaped.
const SEPARATOR: &str = "\t";

/// Each cell as JSON, or as nothing where it is null, which most are.
fn packed(row: Vec<Value>) -> Box<str> {
    let cell = |value: &Value| {
        if value.is_null() {
            String::new()
        } else {
            value.to_string()
        }
    };
    row.iter().map(cell).join(SEPARATOR).into()
}

fn unpacked(row: &str) -> Vec<Value> {
    let cells = row.split(SEPARATOR);
    cells
        .map(|cell| cell.parse().unwrap_or(Value::Null))
        .collect()
}

/// A row from values of any type. `None` is a cell that does not apply.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$(serde_json::json!($value)),*] };
}
pub(crate) use cells;

/// A sheet's rows, each as an object with the columns for keys.
pub struct Objects<'a>(&'a Sheet);

impl Serialize for Objects<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let names = || self.0.columns.iter().map(ToString::to_string);
        to.collect_seq(
            self.0
                .values()
                .map(|row| names().zip(row).collect::<Map<_, _>>()),
        )
    }
}

impl Serialize for Sheet {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        self.beside
            .iter()
            .try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.serialize_entry("rows", &self.objects())?;
        map.end()
    }
}

/// Passes JSON on with what a terminal would obey escaped. serde_json writes whole characters at a time.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(printable_json(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Sheet {
    pub fn new(columns: &[&'static str], rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        Self {
            columns: columns.to_vec(),
            rows: rows.into_iter().map(packed).collect(),
            beside: Map::new(),
        }
    }

    fn values(&self) -> impl Iterator<Item = Vec<Value>> {
        self.rows.iter().map(|row| unpacked(row))
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.beside
            .insert(name.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub fn objects(&self) -> Objects<'_> {
        Objects(self)
    }

    /// Adds another result's rows. What stands beside each result's rows goes into a list.
    pub fn append(&mut self, other: Self) {
        if !self.beside.contains_key("results") {
            let first = std::mem::take(&mut self.beside);
            self.beside
                .insert("results".into(), vec![Value::from(first)].into());
        }

        if let Some(results) = self.beside["results"].as_array_mut() {
            results.push(other.beside.into());
        }
        self.rows.extend(other.rows);
    }

    pub fn write_json(&self, to: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(Escaping(&mut *to), self)?;
        to.write_all(b"\n")
    }

    pub fn write_csv(&self, to: &mut dyn Write) -> io::Result<()> {
        let cell = |value: Value| match value {
            Value::Null => String::new(),
            Value::String(text) if looks_like_formula(&text) => format!("'{}", printable(&text)),
            Value::String(text) => printable(&text).into_owned(),
            Value::Bool(_) | Value::Number(_) | Value::Array(_) | Value::Object(_) => {
                value.to_string()
            }
        };
        // The crate's own conversion would hide that a reader has left.
        let as_io = |error: csv::Error| {
            if let csv::ErrorKind::Io(inner) = error.kind() {
                return io::Error::new(inner.kind(), inner.to_string());
            }
            error.into()
        };

        let mut writer = csv::Writer::from_writer(to);
        writer.write_record(&self.columns).map_err(as_io)?;
        self.values()
            .try_for_each(|row| writer.write_record(row.into_iter().map(cell)))
            .map_err(as_io)?;
        writer.flush()
    }
}

//! cryptmark's own CSV, also after a trip through a spreadsheet.

use super::reading::{Found, MOST_ROWS, Reading};
use crate::case::{Case, Status, Unmeasured};
use crate::columns::{COLUMNS, Column, ColumnKind, CsvCell, Draft};
use crate::record::Figures;
use csv::StringRecord;
use lazy_regex::regex;
use std::rc::Rc;
use system::error::{Context, Error, Result};
use system::text::excerpt;

/// The columns that a file has, each with its place.
struct CsvHeader {
    columns: Vec<(usize, &'static Column)>,
    decimal: char,
}

impl CsvHeader {
    fn has_value(&self, cells: &StringRecord, name: &str) -> bool {
        self.columns.iter().any(|(at, column)| {
            column.name == name && cells.get(*at).is_some_and(|cell| !cell.trim().is_empty())
        })
    }

    /// `1,234` alone could be either; any other fraction in the file shows the decimal separator.
    fn decimal_in(&self, cells: &StringRecord) -> Option<char> {
        let fractions = self
            .columns
            .iter()
            .filter(|(_, column)| column.kind == ColumnKind::Fraction);
        let telling = regex!(r"^\s*0[.,]|[.,](?:[0-9]{1,2}|[0-9]{4,})\s*$");

        let found = fractions
            .filter_map(|(at, _)| telling.find(cells.get(*at)?))
            .next()?;
        Some(if found.as_str().contains(',') {
            ','
        } else {
            '.'
        })
    }

    fn draft(&self, cells: &StringRecord) -> Result<Draft> {
        let mut draft = Draft::default();

        for (at, column) in &self.columns {
            let decimal = (column.kind == ColumnKind::Fraction).then_some(self.decimal);
            if let Some(cell) = cells.get(*at).and_then(|text| CsvCell::new(text, decimal)) {
                (column.read)(&mut draft, &cell).or_usage(column.name)?;
            }
        }
        Ok(draft)
    }
}

fn found(mut draft: Draft, at: usize) -> Result<Found> {
    let missing = |column: &str| Error::usage(format!("the {column} is missing"));
    if let Some((_, column)) = [
        (&draft.setup.engine, "engine"),
        (&draft.setup.cipher, "cipher"),
    ]
    .iter()
    .find(|(value, _)| value.is_empty())
    {
        return Err(missing(column));
    }
    draft.setup.driver = draft.driver.clone().filter(|_| draft.pinned);

    let outcome = match (draft.status.unwrap_or(Status::Ok), draft.speed) {
        (Status::Ok, None) => {
            return Err(Error::usage(
                "the status is ok, and bytes_per_second is empty",
            ));
        }
        (Status::Ok, Some(bytes_per_second)) => Ok(Rc::new(Figures {
            bytes_per_second,
            ..draft.figures
        })),
        (status, _) => Err(Unmeasured {
            status,
            reason: draft.reason.clone().unwrap_or_default(),
        }),
    };
    Ok(Found {
        at,
        origin: Default::default(),
        table: None,
        is_run: false,
        case: Case {
            setup: draft.setup.try_into().or_usage("engine")?,
            workload: draft.workload.into(),
        },
        direction: draft.direction.ok_or_else(|| missing("direction"))?,
        outcome,
        factor_interval: draft.factor_low.zip(draft.factor_high).map(Box::new),
        driver: draft.driver,
        lower_bound: draft.lower_bound,
        reason: draft.reason,
        unconfirmed: draft.unconfirmed,
        caveats: draft.caveats.unwrap_or_default(),
        label: draft.label,
    })
}

pub fn read(text: &str, reading: &mut Reading) -> Result<()> {
    let speed_column = regex!(
        r#"(?i)([,;\t|])[ "]*bytes[_ -]?per[_ -]?second|bytes[_ -]?per[_ -]?second[ "]*([,;\t|])"#
    );
    let Some(found_at) = speed_column.captures(text) else {
        return Ok(());
    };
    let start = text[..found_at.get_match().start()]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let delimiter = found_at
        .get(1)
        .or(found_at.get(2))
        .map_or(b',', |delimiter| delimiter.as_str().as_bytes()[0]);
    let reader = || {
        csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .flexible(true)
            .from_reader(&text.as_bytes()[start..])
    };

    let titles = reader().headers().or_usage("the CSV header")?.clone();
    let column = |(at, title): (usize, &str)| {
        let name = title.trim().to_lowercase().replace([' ', '-'], "_");
        Some((at, COLUMNS.iter().find(|column| column.name == name)?))
    };
    let mut header = CsvHeader {
        columns: titles.iter().enumerate().filter_map(column).collect(),
        decimal: if delimiter == b';' { ',' } else { '.' },
    };
    if !header.has_value(&titles, "bytes_per_second") {
        return Ok(());
    }
    let records = || reader().into_records().take(MOST_ROWS + 1);
    header.decimal = records()
        .flatten()
        .find_map(|cells| header.decimal_in(&cells))
        .unwrap_or(header.decimal);

    let lines_before = text[..start].lines().count() as u64;
    for cells in records() {
        let cells = cells.or_usage("the CSV")?;
        if cells == titles
            || !cells
                .iter()
                .any(|cell| cell.contains(char::is_alphanumeric))
        {
            continue;
        }

        let (line, at) = cells.position().map_or((0, 0), |position| {
            (
                position.line() + lines_before,
                start + position.byte() as usize,
            )
        });
        if !header.has_value(&cells, "cipher") && !header.has_value(&cells, "direction") {
            reading.unread.extend([line as usize]);
            reading.warnings.push(format!(
                "line {line} is not a row of the table: {}",
                excerpt(cells.as_slice())
            ));
        } else if cells
            .iter()
            .skip(titles.len())
            .any(|cell| !cell.trim().is_empty())
        {
            return Err(
                Error::usage(format!("line {line} has more cells than the header"))
                    .help("quote numbers that hold a comma"),
            );
        } else {
            let row = header.draft(&cells).and_then(|draft| found(draft, at));
            reading.add(row.map_err(|error| {
                error
                    .within(format!("line {line}"))
                    .help("correct that cell, or export the CSV again")
            })?);
        }
    }

    reading.understood.push(start..text.len());
    Ok(())
}

//! Each column's name, value and reader. A new one goes at the end, and none is ever taken away.

use super::cell::{CsvCell, rounded, speed};
use super::draft::Draft;
use crate::analysis::Row;
use cipher::Flags;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnKind {
    /// It says which case the row is of. `compare` has these too.
    Case,
    /// It says how to take the row. `compare` has these at its end.
    Context,
    Outcome,
    /// An outcome that may have decimals.
    Fraction,
}

pub struct Column {
    pub name: &'static str,
    pub kind: ColumnKind,
    pub value: fn(&Row) -> Value,
    pub read: fn(&mut Draft, &CsvCell) -> Result<(), String>,
}

/// Each line is `Kind "name": value, field of the draft = how the cell is read;`.
/// A column that is worked out from others has no reader.
macro_rules! columns {
    (|$row:ident| $($kind:ident $name:literal: $value:expr $(, $($field:ident).+ = $how:ident)?;)*) => {
        &[$(Column {
            name: $name,
            kind: ColumnKind::$kind,
            value: |$row| json!($value),
            read: |_draft, _cell| {
                $(_draft.$($field).+ = _cell.$how()?;)?
                Ok(())
            },
        }),*]
    };
}

pub const COLUMNS: &[Column] = columns! { |row|
    Case "engine": row.setup().source, setup.engine = lowercase;
    Case "cipher": row.setup().cipher_name(), setup.cipher = lowercase;
    Case "key_bits": row.setup().key_bits(), setup.key_bits = whole;
    Case "strength_bits": row.strength;
    Case "security": row.security;
    Case "sector_size": row.setup().sector_size(), setup.sector_size = whole;
    Case "driver": row.driver(), driver = word;
    Case "flags": flags(row), setup.flags = word;
    Case "integrity": row.setup().integrity(), setup.integrity = word;
    Case "target": row.setup().target(), setup.target = word;
    Case "stack": row.setup().stack().map(|stack| &stack.layout), setup.stack = word;
    Case "members": row.setup().members(), setup.members = whole;
    Case "chunk": row.setup().chunk(), setup.chunk = bytes;
    Case "stripe_cache": row.setup().stripe_cache(), setup.stripe_cache = whole;
    Case "offset": row.setup().offset(), setup.offset = bytes;
    Case "rw": row.work().rw, workload.rw = word;
    Case "read_percent": row.work().read_percent, workload.read_percent = whole;
    Case "direction": row.direction, direction = word;
    Case "block_size": row.work().block_size, workload.block_size = bytes;
    Case "threads": row.work().threads, workload.threads = whole;
    Case "iodepth": row.work().iodepth, workload.iodepth = whole;
    Outcome "status": row.status, status = word;
    Outcome "reason": row.reason, reason = text;
    Outcome "bytes_per_second": speed(row.speed()), speed = number;
    Outcome "low": speed(row.figure(|all| all.low)), figures.low = number;
    Outcome "high": speed(row.figure(|all| all.high)), figures.high = number;
    Outcome "samples": row.figure(|all| all.samples), figures.samples = whole;
    Fraction "seconds": rounded(row.figure(|all| all.seconds)), figures.seconds = number;
    Fraction "factor": rounded(row.factor.map(|factor| factor.median)), figures.factor = number;
    Fraction "iops": rounded(row.figure(|all| all.iops)), figures.iops = number;
    Fraction "p50_us": rounded(row.figure(|all| all.p50_us)), figures.p50_us = number;
    Fraction "p99_us": rounded(row.figure(|all| all.p99_us)), figures.p99_us = number;
    Fraction "cpu_percent": rounded(row.figure(|all| all.cpu_percent)), figures.cpu_percent = percent;
    Fraction "load": rounded(row.figure(|all| all.load)), figures.load = number;
    Case "buffered": row.work().buffered, workload.buffered = is_set;
    Case "background": row.work().background, workload.background = is_set;
    Case "checksum": row.setup().checksum(), setup.checksum = word;
    Case "member": row.setup().member(), setup.member = whole;
    Case "pinned": row.setup().pinned_driver().is_some(), pinned = is_set;
    Case "run": row.setup().run, setup.run = text;
    Outcome "lower_bound": row.is_lower_bound(), lower_bound = is_set;
    Outcome "unconfirmed": row.unconfirmed, unconfirmed = is_set;
    Outcome "label": row.label, label = text;
    Context "in_use": row.setup().is_in_use(), setup.in_use = is_set;
    Context "caveats": Some(row.caveats).filter(|all| !all.is_empty()), caveats = word;
    Fraction "factor_low": rounded(factor_interval(row).0), factor_low = number;
    Fraction "factor_high": rounded(factor_interval(row).1), factor_high = number;
    Context "fdatasync": row.work().fdatasync, workload.fdatasync = is_set;
    Context "no_journal": row.setup().lacks_journal(), setup.no_journal = is_set;
};

fn factor_interval(row: &Row) -> (Option<f64>, Option<f64>) {
    row.factor.and_then(|factor| factor.interval).unzip()
}

/// `none` where flags could have been set, and empty where they do not apply.
fn flags<'a>(row: &Row<'a>) -> Option<&'a Flags> {
    let setup = row.setup();
    let flags = &row.setup().crypt()?.flags;
    (!flags.is_empty() || setup.engine().is_some_and(|engine| engine.has_dm_options))
        .then_some(flags)
}

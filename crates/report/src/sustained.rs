//! The curve of a run for sustained speed.

use super::render::chart::{Chart, Shape};
use super::render::document::{Block, Cell, Kind, Table};
use results::analysis::{Course, Curve};
use system::units::significant;

pub fn sentence(curve: &Curve) -> String {
    let Curve {
        first,
        last,
        written,
        ..
    } = curve;
    match curve.course {
        Course::Settled { after } => format!(
            "Sustained speed was reached: unencrypted writes fell from {first} to a steady {last} after {after}."
        ),
        Course::Held => format!(
            "Unencrypted writes held {last} through {written}. That is the sustained speed only if \
             the disk's fast buffer is smaller; a larger --size would show."
        ),
        Course::Unsteady => format!(
            "No sustained speed was found: after {written}, the speed of unencrypted writes still varied \
             (it ended at about {last}). Try a larger --size, or a quiet machine."
        ),
    }
}

/// At most `lines` of the points, evenly spread.
pub fn table(curve: &Curve, lines: usize) -> Block {
    let most = curve
        .points
        .iter()
        .map(|(_, speed)| speed.0)
        .fold(0.0, f64::max);
    let shown = curve
        .points
        .iter()
        .step_by(curve.points.len().div_ceil(lines));
    let rows = shown.map(|(written, speed)| {
        vec![
            Cell::new(written),
            Cell::new(significant(speed.mib(), 3)),
            Cell::new("").value(Some(speed.0 / most)),
        ]
    });

    let columns = [
        ("written", Kind::Number),
        ("unencrypted MiB/s", Kind::Number),
        ("", Kind::Bar),
    ];
    Block::Table(Table::new(&columns, rows.collect()))
}

pub fn chart(curve: &Curve) -> Block {
    let points = || curve.points.iter().take(256);
    let speeds = points().map(|(_, speed)| Some(speed.mib())).collect();
    Block::Charts(vec![Chart {
        title: "Write speed by bytes written, MiB/s".into(),
        subtitle: "Sequential, with no pause".into(),
        shape: Shape::Lines {
            ticks: points()
                .map(|(written, _)| super::plots::short_size(*written))
                .collect(),
            series: vec![("unencrypted".into(), speeds)],
            has_baseline: true,
        },
    }])
}

//! A comparison as rows for CSV and JSON.

use crate::render::sheet::{Sheet, cells};
use results::analysis::compare::{Comparison, Pair, Side};
use results::analysis::{Measure, Row};
use results::columns::{self, COLUMNS, Column, rounded, speed};

/// The columns of the case, with the change where a result has its figures, and the details at the end.
pub fn sheet(sides: &[Side], comparisons: &[Comparison]) -> Sheet {
    let is_of_case = |column: &&Column| column.kind == columns::ColumnKind::Case;
    let (case, middle): (Vec<&Column>, _) = (
        COLUMNS.iter().filter(is_of_case).collect(),
        COLUMNS.iter().take_while(is_of_case).count(),
    );

    let mut names: Vec<&str> = case.iter().map(|column| column.name).collect();
    names.splice(
        middle..middle,
        ["before", "after", "change_percent", "verdict"],
    );
    names.extend([
        "change_low",
        "change_high",
        "normalised_percent",
        "before_label",
        "after_label",
    ]);
    let context = || {
        COLUMNS
            .iter()
            .filter(|column| column.kind == columns::ColumnKind::Context)
    };
    names.extend(context().map(|column| column.name));
    names.extend(["before_us", "after_us"]);

    let change = |ratio: Option<f64>| rounded(ratio.map(|ratio| (ratio - 1.0) * 100.0));
    let row = |pair: &Pair, after: &Side| {
        // The changes are those of the speed, also where the verdict goes by latency.
        let of_speed = Some(pair.change).filter(|change| change.measure == Measure::Speed);
        let speeds = pair
            .after
            .speed()
            .zip(pair.before.speed())
            .map(|(after, before)| after / before);
        let point = of_speed.map(|change| change.raw.point).or(speeds);
        let (low, high) = of_speed.and_then(|change| change.raw.interval).unzip();
        let normalised = of_speed
            .and_then(|change| change.normalised)
            .map(|ratio| ratio.point);

        let mut row: Vec<_> = case
            .iter()
            .map(|column| (column.value)(pair.after))
            .collect();
        row.splice(
            middle..middle,
            cells![
                speed(pair.before.speed()),
                speed(pair.after.speed()),
                change(point),
                pair.change.verdict
            ],
        );
        row.extend(cells![
            change(low),
            change(high),
            change(normalised),
            sides[0].name,
            after.name
        ]);

        // A doubt on either side is a doubt about the change.
        let both = Row {
            caveats: pair
                .before
                .caveats
                .iter()
                .chain(pair.after.caveats.iter())
                .collect(),
            ..pair.after.clone()
        };
        row.extend(context().map(|column| (column.value)(&both)));
        let micros = |row: &Row| rounded(row.micros().filter(|_| of_speed.is_none()));
        row.extend(cells![micros(pair.before), micros(pair.after)]);
        row
    };
    let later = comparisons.iter().zip(&sides[1..]);
    Sheet::new(
        &names,
        later.flat_map(|(comparison, after)| {
            comparison.pairs.iter().map(move |pair| row(pair, after))
        }),
    )
}

//! The chart of a comparison: each later run as a bar under the first.

use super::{by_row, label, measure, parts_of_both, verdict};
use crate::labels;
use crate::render::chart::{Bar, Chart, Panel, Shape};
use crate::render::document::{Block, Tone};
use results::analysis::compare::{Comparison, Side, SpeedChange};
use results::analysis::{Measure, Row};
use system::group::grouped;

/// The chart has so many kinds of work, and so many setups for each. The table has the rest.
const MOST_CHARTED: usize = 6;

fn bar(label: String, row: &Row, measure: Measure, change: Option<&SpeedChange>) -> Option<Bar> {
    let score = row.score(measure)?;
    let mark = change.map(|change| format!(", {}", verdict(change)));
    Some(Bar {
        label,
        shown: labels::figure(row, measure)? + &mark.unwrap_or_default(),
        value: if measure == Measure::Speed {
            score
        } else {
            score.recip()
        },
        interval: row.interval().filter(|_| measure == Measure::Speed),
        baseline: None,
        tone: if change.is_some() {
            row.security.into()
        } else {
            Tone::Quiet
        },
    })
}

pub fn chart(sides: &[Side], comparisons: &[Comparison]) -> Block {
    let pairs: Vec<_> = comparisons.iter().map(by_row).collect();
    let rows: Vec<&Row> = comparisons[0]
        .pairs
        .iter()
        .map(|pair| pair.before)
        .collect();
    let run = |place: usize| {
        if sides.len() == 2 {
            ["before", "after"][place].into()
        } else {
            format!("run {}", place + 1)
        }
    };

    let mut panels = Vec::new();
    for part in parts_of_both(&rows, &comparisons[0].pairs) {
        for rows in grouped(part.rows.iter().copied(), |row| row.direction) {
            let measure = measure(&pairs[0], rows[0]);
            let mut bars = Vec::new();
            for row in rows.iter().take(MOST_CHARTED) {
                bars.extend(bar(
                    format!("{}, {}", label(&part, row), run(0)),
                    row,
                    measure,
                    None,
                ));
                for (pairs, place) in pairs.iter().zip(1..) {
                    let pair = pairs.get(&(row.index, row.direction));
                    bars.extend(
                        pair.and_then(|pair| {
                            bar(run(place), pair.after, measure, Some(&pair.change))
                        }),
                    );
                }
            }
            let title = [
                vec![rows[0].direction.to_string(), labels::unit(measure).into()],
                part.title.clone(),
            ]
            .concat();
            panels.push(Panel::new(Some(labels::sentence(title)), bars));
        }
    }
    panels.truncate(MOST_CHARTED);
    Block::Charts(vec![Chart {
        title: "What changed between the runs".into(),
        subtitle: system::text::list(sides.iter().map(|side| &side.name), "and"),
        shape: Shape::Bars(panels),
    }])
}

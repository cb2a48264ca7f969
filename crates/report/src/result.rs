//! The page of one result.

use super::page::{Format, Page};
use super::render::document::{Block, Cell, Kind, Table};
use super::render::sheet::{Sheet, cells};
use super::select::Selection;
use super::{advice, origin, plots, sentences, sustained, tables};
use results::analysis::advice::{AdviceOptions, Answer, Sources, priorities};
use results::analysis::findings::{self, Stages};
use results::analysis::{Curve, Grid, Results, Row, machines, worth_showing};
use results::case::Status;
use results::columns::COLUMNS;
use results::record::{Ending, Record};
use results::settings::View;
use system::units::{Percent, Speed};

/// A page for people shows no more rows than this. CSV and JSON have them all.
const MOST_SHOWN: usize = 50_000;

const KDF_COLUMNS: &[&str] = &[
    "kdf",
    "status",
    "iterations",
    "milliseconds",
    "memory_kib",
    "threads",
    "source",
    "label",
];

fn sheet(rows: &[&Row]) -> Sheet {
    let names: Vec<&str> = COLUMNS.iter().map(|column| column.name).collect();
    Sheet::new(
        &names,
        rows.iter()
            .map(|row| COLUMNS.iter().map(|column| (column.value)(row)).collect()),
    )
}

fn kdf_sheet(record: &Record) -> Sheet {
    Sheet::new(
        KDF_COLUMNS,
        record.kdfs().map(|kdf| {
            let status = if kdf.iterations.is_some() {
                Status::Ok
            } else {
                Status::Unavailable
            };
            cells![
                kdf.name,
                status,
                kdf.iterations,
                kdf.milliseconds,
                kdf.memory_kib,
                kdf.threads,
                kdf.source,
                record.header.label
            ]
        }),
    )
}

fn notes(record: &Record) -> Vec<String> {
    let unfinished = match record.ending() {
        Some(Ending::Complete) => None,
        Some(Ending::Budget) => Some("stopped at its budget"),
        Some(Ending::Interrupted) => Some("was interrupted"),
        Some(Ending::Error) | None => Some("did not finish"),
    };
    let resume = if record.header.can_resume() {
        "; `cryptmark run --resume FILE` goes on with it"
    } else {
        ""
    };
    let wanted = record.header.settings.precision;
    let is_missed = |wanted: &Percent| {
        record.notes().next().is_none()
            && priorities(record, wanted.share()).widest > wanted.share()
    };
    let missed = wanted
        .filter(is_missed)
        .map(|wanted| format!("The factors are not yet within {wanted}."));

    let unfinished =
        unfinished.map(|how| format!("The run {how}, so some rows have fewer samples{resume}."));
    unfinished
        .into_iter()
        .chain(record.notes().cloned())
        .chain(record.events().filter_map(sentences::events::sentence))
        .chain(missed)
        .collect()
}

pub fn page(
    record: &Record,
    selection: &Selection,
    options: &AdviceOptions,
    format: Format,
) -> Page {
    let results = Results::of(record);
    let header = &record.header;
    let mut rows: Vec<&Row> = results
        .rows
        .iter()
        .filter(|row| selection.keeps(row))
        .collect();
    if let Some(sort) = selection
        .sort
        .filter(|_| format.is_data() || format == Format::Html)
    {
        rows.sort_by(|one, other| {
            sort.order(
                (one, one.speed().unwrap_or(0.0)),
                (other, other.speed().unwrap_or(0.0)),
            )
        });
    }
    if format == Format::Csv {
        return Page {
            sheet: if selection.kdf_rows {
                kdf_sheet(record)
            } else {
                sheet(&rows)
            },
            ..Page::default()
        };
    }
    let has_figures =
        results.ok().any(|row| row.strength.is_some()) || record.kdfs().next().is_some();
    let is_of_one_machine = machines::split(record).is_none();
    let answer = (has_figures && is_of_one_machine)
        .then(|| Answer::of(&Sources::one(&results), options, None));
    let curve = Curve::of(record);
    let found = findings::all(&results);
    let findings = curve.iter().map(sustained::sentence);
    let findings: Vec<String> = findings
        .chain(found.iter().map(sentences::findings::sentence))
        .collect();
    let mut notes = notes(record);
    notes.extend((!is_of_one_machine).then(|| {
        "These tables seem to be of different machines; `cryptmark advise` answers for each.".into()
    }));
    if format == Format::Json {
        let sheet = sheet(&rows)
            .with("label", &header.label)
            .with("tool", &header.tool)
            .with("started", &header.started)
            .with("host", &header.host);
        let sheet = sheet
            .with("disk", &header.disk)
            .with("notes", notes)
            .with("findings", findings);
        return Page {
            sheet: sheet
                .with(
                    "advice",
                    answer
                        .as_ref()
                        .map(|answer| advice::sheet(&sentences::Wording::of(answer), None))
                        .unwrap_or_default()
                        .objects(),
                )
                .with("kdf", kdf_sheet(record).objects()),
            ..Page::default()
        };
    }

    if rows.len() > MOST_SHOWN {
        let all = rows.len();
        notes.push(format!(
            "Only the first {MOST_SHOWN} of {all} rows are shown; --format csv has them all."
        ));
        rows.truncate(MOST_SHOWN);
    }

    let measured: Vec<&Row> = rows
        .iter()
        .copied()
        .filter(|row| row.figures.is_some())
        .collect();
    let notes = notes.into_iter().map(Block::Note);
    let mut blocks = Vec::new();
    let machine = Some(origin::line(header))
        .filter(|line| !line.is_empty())
        .map(Block::Text);
    let charts = format.has_charts().then(|| {
        let subject = answer.as_ref().and_then(|answer| answer.subject);
        let spoken_of = answer
            .iter()
            .flat_map(|answer| answer.grid.lines.iter().take(answer.grid.essential));
        let spoken_of = Vec::from_iter(spoken_of.map(|line| line.setup));
        let mut grid = Grid::of(&results, subject, false).with_others(&spoken_of);
        if let Some(answer) = &answer {
            grid.works.clone_from(&answer.grid.works);
        }
        grid.keep(|row| selection.keeps(row));
        plots::charts(&grid, &measured)
    });
    let answer = match &answer {
        Some(answer) => advice::brief(answer),
        None => findings.into_iter().map(Block::Text).collect(),
    };

    // A terminal ends with the answer, and a page starts with it.
    let last: Vec<Block> = if format.is_published() {
        blocks.extend(answer.into_iter().chain(machine));
        origin::in_full(header)
    } else {
        blocks.extend(machine);
        answer
    };

    if let Some(charts) = charts {
        blocks.extend(notes.chain(tables::caveats(measured.iter().copied())));
        blocks.extend(curve.as_ref().map(sustained::chart));
        blocks.extend(charts);
        blocks.push(Block::Heading("All figures".into()));
        blocks.extend((!rows.is_empty()).then(|| tables::full(&rows)));
        blocks.extend(
            tables::legend(&measured)
                .into_iter()
                .chain(tables::kdfs(record.kdfs())),
        );
    } else {
        let view = selection
            .view
            .or(header.settings.view)
            .unwrap_or(View::Speed);
        blocks.extend(
            format
                .is_published()
                .then(|| Block::Heading("Figures".into())),
        );
        blocks.extend(curve.as_ref().map(|curve| sustained::table(curve, 64)));
        blocks.extend(tables::measured(
            &worth_showing(record, measured),
            view,
            selection.sort,
            format,
        ));
        blocks.extend(
            notes
                .chain(tables::reasons(&rows))
                .chain(tables::kdfs(record.kdfs())),
        );
        blocks.extend(Stages::of(&results).map(stages));
        if rows.is_empty() && !results.rows.is_empty() {
            blocks.push(Block::Text("No row passes the filters.".into()));
        }
    }
    blocks.extend(last);

    let title = origin::title(header);
    Page {
        title,
        blocks,
        ..Page::default()
    }
}

fn stages(stages: Stages) -> Block {
    let stages = sentences::findings::stages(&stages);
    let most = stages
        .iter()
        .map(|(_, speed, _)| *speed)
        .fold(0.0, f64::max);
    let line = |(name, speed, _): (&str, f64, bool)| {
        vec![
            Cell::new(name),
            Cell::new(Speed(speed)),
            Cell::new("").value(Some(speed / most)),
        ]
    };
    let lines = stages.map(line).into();
    Block::Table(Table::new(
        &[
            ("where the speed goes", Kind::Word),
            ("both directions", Kind::Number),
            ("", Kind::Bar),
        ],
        lines,
    ))
}

//! What `run` and `tune` share: how the analysis steers them, and how they end.

use super::print::Print;
use bench::measure::Finished;
use report::{Format, Selection, result, screen};
use results::analysis::advice::{AdviceOptions, Answer, Sources};
use results::analysis::{Results, Row};
use results::case::Status;
use results::record::{Record, store};
use results::settings::View;
use system::error::{Error, Exit, Result};
use system::{text, ui};
use volume::audit::Finding;

/// What the end of a run shows, beside its result.
#[derive(Default)]
pub struct Conclusion {
    pub selection: Selection,
    pub options: AdviceOptions,
    /// Those of an audit of the volume that was measured.
    pub findings: Option<Vec<Finding>>,
}

impl Conclusion {
    /// Whether the user or the plan has asked for every row, and not for one answer.
    fn wants_all_rows(&self, record: &Record) -> bool {
        let settings = &record.header.settings;
        self.selection.is_given()
            || settings.view.is_some_and(|view| view != View::Latency)
            || (settings.kdf && !record.header.cases.is_empty())
    }

    /// Shows what was measured, however the run ended, and gives its exit code.
    pub fn show(
        mut self,
        Finished {
            record,
            path,
            error,
        }: Finished,
        print: Print,
    ) -> Result<Exit> {
        let results = Results::of(&record);
        let is_last_run = path
            .as_ref()
            .is_some_and(|path| store::last(1).is_ok_and(|last| last.contains(path)));
        let saved = path.map(|path| text::command_line(&[path.display().to_string()]));
        let error = error.map(|error| match &saved {
            Some(path) if error.exit == Exit::Interrupted && record.header.can_resume() => error
                .help(format!(
                    "the samples so far are kept; go on with --resume {path}"
                )),
            _ => error,
        });

        // A program must not take the rows of an interrupted run for a whole result.
        let has_answer =
            results.ok().any(|row| !row.setup().is_baseline()) && print.format == Format::Table;
        if let Some(error) = error
            .as_ref()
            .filter(|error| error.exit == Exit::Interrupted && !has_answer)
        {
            return Err(error.clone());
        }

        saved
            .iter()
            .for_each(|path| ui::say_path(format!("Saved as {path}")));
        self.selection.kdf_rows |= record.header.cases.is_empty();
        // A result that was not saved has no other chance to be seen whole, but a diagnosis matters more.
        let is_screen = print.format == Format::Table
            && !self.wants_all_rows(&record)
            && (saved.is_some() || self.findings.is_some());
        let page = if is_screen {
            let answer = Answer::of(
                &Sources::one(&results),
                &self.options,
                self.findings.as_deref(),
            );
            let file = saved.map(|path| {
                if is_last_run {
                    String::new()
                } else {
                    format!(" {path}")
                }
            });
            screen::page(&answer, file.as_deref())
        } else {
            result::page(&record, &self.selection, &self.options, print.format)
        };
        let printed = print.page(&page);
        error.map_or(printed, Err)?;
        exit_code(&results)
    }
}

fn name(row: &Row) -> String {
    if row.setup().is_baseline() {
        return "the unencrypted baseline".into();
    }
    row.setup().cipher_name()
}

fn exit_code(results: &Results) -> Result<Exit> {
    if let Some(row) = results.rows.iter().find(|row| row.status == Status::Failed) {
        return Err(Error::failed(format!(
            "{} failed: {}",
            name(row),
            row.reason.unwrap_or_default()
        )));
    }

    let ciphers: Vec<_> = results
        .rows
        .iter()
        .filter(|row| !row.setup().is_baseline())
        .collect();
    let asked = if ciphers.is_empty() {
        results.rows.iter().collect()
    } else {
        ciphers
    };
    let Some(first) = asked
        .first()
        .filter(|_| asked.iter().all(|row| row.figures.is_none()))
    else {
        return Ok(Exit::Done);
    };

    let why = format!("{}: {}", name(first), first.reason.unwrap_or_default());
    if asked.iter().all(|row| row.status == Status::Impossible) {
        return Err(Error::usage(format!("every case is impossible; {why}")));
    }
    Err(Error::failed(format!("nothing could be measured; {why}")))
}

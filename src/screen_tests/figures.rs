//! Reads a screen as a user would, and checks its cells and sentences against each other.

use lazy_regex::regex;
use report::names;
use results::analysis::advice::{Answer, Reply};
use results::analysis::{Measure, Work};
use results::case::Setup;

/// A figure in MiB/s or microseconds, and the mark after it.
#[derive(Clone, Debug, Default)]
struct Cell {
    figure: Option<f64>,
    mark: String,
}

fn number(digits: &str, unit: &str) -> f64 {
    let scale = [("ms", 1e3), ("s", 1e6)]
        .into_iter()
        .find(|(name, _)| *name == unit);
    digits.parse::<f64>().unwrap() * scale.map_or(1.0, |(_, scale)| scale)
}

struct Reading<'r, 'a> {
    answer: &'r Answer<'a>,
    /// The screen on one line, with single spaces.
    text: String,
}

impl Reading<'_, '_> {
    /// What the table shows for a setup. `None` if it is not there.
    fn cell(&self, setup: &Setup, work: &Work) -> Option<Cell> {
        let grid = &self.answer.grid;
        let line = grid.lines.iter().find(|line| line.setup == setup)?;
        let [figure, mark] = report::screen::cell(grid, work.in_line(line)?);
        let shown = format!("{figure} {mark}");
        let is_essential = grid
            .lines
            .iter()
            .take(grid.essential)
            .any(|line| line.setup == setup);
        assert!(
            !is_essential || self.text.contains(shown.trim()),
            "the table lacks {shown}"
        );

        let (digits, unit) = figure.split_once(' ').unwrap_or((&figure, ""));
        Some(Cell {
            figure: (!figure.is_empty()).then(|| number(digits, unit)),
            mark,
        })
    }

    /// The ratio that `text` states for a kind of work, as that of the figures.
    fn stated(text: &str, work: &Work) -> Option<f64> {
        let name = regex::escape(&names::work(work));
        let pattern =
            format!("{name} (?:are |take |about )?([0-9]+)% (slower|faster|longer|less time)");
        let found = regex::Regex::new(&pattern).unwrap().captures(text)?;
        let sign = if ["faster", "longer"].contains(&&found[2]) {
            1.0
        } else {
            -1.0
        };
        Some(1.0 + sign * number(&found[1], "") / 100.0)
    }

    fn assert_agrees(&self, stated: f64, [own, other]: [&Cell; 2]) {
        if let Some((own, other)) = own.figure.zip(other.figure) {
            // Each figure has three digits, and a change whole percents.
            assert!(
                (own / other - stated).abs() <= 0.005 + 0.01 * stated.max(own / other),
                "{own} over {other} is not {stated} in: {}",
                self.text
            );
        }
    }

    fn check_marks(&self, work: &Work) {
        let lines = &self.answer.grid.lines;
        let Some(plain) = lines
            .first()
            .filter(|line| line.setup.is_baseline())
            .and_then(|line| self.cell(line.setup, work))
        else {
            return;
        };
        for cell in lines[1..]
            .iter()
            .filter_map(|line| self.cell(line.setup, work))
        {
            let Some(ratio) = cell
                .figure
                .zip(plain.figure)
                .map(|(own, plain)| own / plain)
            else {
                continue;
            };
            let loss = if work.measure == Measure::Speed {
                1.0 - ratio
            } else {
                ratio - 1.0
            };
            match regex!("^([-+<])([0-9]+)%$").captures(&cell.mark) {
                Some(found) if &found[1] == "<" => {
                    assert!(loss <= number(&found[2], "") / 100.0 + 0.01, "{cell:?}")
                }
                Some(found) => self.assert_agrees(
                    1.0 + number(&format!("{}{}", &found[1], &found[2]), "") / 100.0,
                    [&cell, &plain],
                ),
                None => assert!(cell.mark != "~0" || loss.abs() <= 0.063, "{cell:?}"),
            }
        }
    }

    fn check_cost(&self, work: &Work) {
        let Some(cell) = self
            .answer
            .subject
            .and_then(|subject| self.cell(subject, work))
        else {
            return;
        };
        let sentence =
            |pattern: &regex::Regex| pattern.find(&self.text).map_or("", |found| found.as_str());
        if let Some(stated) = Self::stated(sentence(regex!(r"ncryption makes .*?\.(?: |$)")), work)
        {
            assert_eq!(cell.mark, report::signed(stated), "{}", self.text);
        }
        let name = names::work(work);
        if sentence(regex!(r"varied too much to say what .*?\.(?: |$)")).contains(&name) {
            assert_eq!(cell.mark, "?", "{}", self.text);
        }
        if sentence(regex!(r"does not slow down .*?\.(?: |$)")).contains(&name) {
            assert!(
                !regex!("^(?:[<?]|-[4-9]|-[0-9]{2})").is_match(&cell.mark),
                "{}",
                self.text
            );
        }

        let latency = match work.measure {
            Measure::TailLatency if work.parameters.background => "the slowest 1% take".into(),
            Measure::MedianLatency => {
                format!("write of {} takes", work.parameters.block_size.unwrap())
            }
            Measure::Speed | Measure::TailLatency => return,
        };
        if let Some(found) = regex::Regex::new(&format!(r"{latency} ([0-9.]+) (\w+)"))
            .unwrap()
            .captures(&self.text)
        {
            assert_eq!(
                Some(number(&found[1], &found[2])),
                cell.figure,
                "{}",
                self.text
            );
        }
    }

    fn check_rivals(&self, work: &Work) {
        let Reply::NewVolume(new) = &self.answer.reply else {
            return;
        };
        for variation in &new.variations {
            for rival in &variation.rivals {
                let [own, best] = [rival.setup, variation.best]
                    .map(|setup| regex::escape(&names::setting(variation.setting, setup)));
                let sentence =
                    regex::Regex::new(&format!(r"\. With {own}, ([^.]*) than with {best}\."))
                        .unwrap();
                let stated = sentence
                    .captures(&self.text)
                    .and_then(|found| Self::stated(&found[1], work));
                let cells = [rival.setup, variation.best].map(|setup| self.cell(setup, work));
                if let (Some(stated), [Some(own), Some(best)]) = (stated, &cells) {
                    self.assert_agrees(stated, [own, best]);
                }
            }
        }
    }
}

pub fn check(answer: &Answer, screen: &str) {
    let reading = Reading {
        answer,
        text: regex!(r"\s+").replace_all(screen, " ").into_owned(),
    };
    for work in &answer.grid.works {
        reading.check_marks(work);
        reading.check_cost(work);
        reading.check_rivals(work);
    }
}

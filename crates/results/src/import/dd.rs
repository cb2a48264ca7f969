//! dd's summary: GNU in any language, FreeBSD and busybox.

use super::dd_commands::{self, DdCommand};
use super::numbers::{decimal, scale};
use super::reading::{Found, MOST_ROWS, Reading, on_storage};
use crate::case::Tool;
use crate::policy::DD_ROUNDING;
use lazy_regex::regex;
use regex::Captures;

pub fn read(text: &str, reading: &mut Reading) {
    // Words differ by language, but the order does not: bytes, sizes in brackets, seconds, speed.
    let summary = regex!(
        r"(?ix) (?-u:\b) (?<bytes>[0-9]{1,19}) \s* (?:
            bytes \s+ transferred \s+ in \s+ (?<bsd>[0-9]+[.,][0-9]+) \s+ secs \s+ \( (?<exact>[0-9]{1,19}) \s+ bytes/sec \)
          | \p{L}+ \s* (?: [(（] [^()（）]+ [)）] )? [\p{L}\p{M}\s,，、;]*? (?<seconds>[0-9]+(?:[.,][0-9]+)?(?:e-[0-9]+)?)
            \s* \p{L}+ \.? \s* [,，、;] \s* (?<speed>[0-9]+(?:[.,][0-9]+)?) \s* (?<unit>\p{L}+) / \p{L}+ )"
    );
    let commands = dd_commands::all(text);
    let commands_before = |summary: &Captures| {
        commands.partition_point(|command| command.at < summary.get_match().start())
    };

    let summaries: Vec<Captures> = summary.captures_iter(text).take(MOST_ROWS + 1).collect();
    // A run that took no time has no speed, and is left unread.
    let timed = summaries
        .iter()
        .filter(|summary| decimal(time(summary)) > Some(0.0));
    reading
        .understood
        .extend(timed.map(|summary| summary.get_match().range()));

    let mut taken = 0;
    for batch in summaries.chunk_by(|one, other| commands_before(one) == commands_before(other)) {
        let own = &commands[taken..commands_before(&batch[0])];
        taken += own.len();

        // `status=progress` prints lines like the summary on the way to it.
        let last = batch.len() - 1;
        let finals = batch
            .iter()
            .enumerate()
            .filter(|(nth, one)| *nth == last || !is_on_the_way(one));
        let finals: Vec<&Captures> = finals.map(|(_, summary)| summary).collect();
        for (nth, summary) in finals.iter().enumerate() {
            let command = dd_commands::of_summary(own, nth, finals.len());
            add(
                summary,
                command,
                command.is_none() && !own.is_empty(),
                reading,
            );
        }
    }
}

fn time<'t>(summary: &Captures<'t>) -> &'t str {
    summary
        .name("bsd")
        .or(summary.name("seconds"))
        .map_or("", |time| time.as_str())
}

fn is_on_the_way(summary: &Captures) -> bool {
    !time(summary).contains(['.', ','])
        || (summary.name("bsd").is_none() && summary[0].to_lowercase().contains("transferred"))
}

/// With `is_unmatched`, there are commands above it, and which is its own cannot be told.
fn add(summary: &Captures, command: Option<&DdCommand>, is_unmatched: bool, reading: &mut Reading) {
    let time = time(summary);
    let unknown = DdCommand::default();
    let (Some(bytes), Some(seconds)) = (
        decimal(&summary["bytes"]),
        decimal(time).filter(|seconds| *seconds > 0.0),
    ) else {
        return;
    };

    let command = command.unwrap_or(&unknown);
    reading.guessed_direction |= !command.has_direction();
    let (workload, direction, reason) = command.work(summary.name("bsd").is_some());
    let unmatched =
        is_unmatched.then_some("it cannot be told which of the commands above it is its own");
    let mut reason = reason.or(unmatched).map(String::from);

    // The printed speed has few digits, and busybox's MB is a MiB, so it only checks the other two numbers.
    if let Some((speed, unit)) = summary
        .name("speed")
        .and_then(|speed| decimal(speed.as_str()))
        .zip(summary.name("unit"))
    {
        let agrees =
            |base| (speed * scale(unit.as_str(), base) * seconds / bytes - 1.0).abs() < DD_ROUNDING;
        reason = reason.or((!agrees(1000.0) && !agrees(1024.0))
            .then(|| "its bytes and seconds do not give the speed that it prints".into()));
    }
    let speed = summary
        .name("exact")
        .map_or(Some(bytes / seconds), |exact| decimal(exact.as_str()));
    let found = Found::new(
        summary.get_match().start(),
        on_storage(Tool::Dd),
        workload,
        direction,
        speed,
    );
    reading.add(Found {
        reason,
        origin: command.origin(),
        ..found.with(|figures| figures.seconds = Some(seconds))
    });
}

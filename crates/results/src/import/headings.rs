//! Finds the titles that people put above their runs.

use super::reading::Found;
use super::words::{self, StorageWords};
use crate::case::{Direction, Parameters, Rw};
use lazy_regex::regex;
use regex::Regex;
use std::ops::Range;
use system::text::excerpt;

/// A longer line is prose.
const LONGEST: usize = 120;
/// A heading that outlasts the lines below it has no more words than this.
const MOST_SECTION_WORDS: usize = 4;

/// A line that is the author's own, and not a command or what a tool printed.
fn heading(line: &str) -> Option<&str> {
    let command = regex!(
        r"(?x) (?:^|\s) [$%❯➜] \s | \S@\S | [^\s\#][$\#]\s | (?:^|\s) --?[a-zA-Z] | (?:if|of)= | \s(?:[>|]|&&)\s | ^[\s\#]* (?:sudo|cd|rm|echo|u?mount|mkfs\S*|mkdir|sysctl)\s
        | ^[\s\#]* (?:sync|ls|cat|cryptsetup|dmsetup|fio|hdparm|lsblk|df|openssl|pg_test_fsync|geli|zfs|zpool|time) (?:$|\s+\S*[/=.]|\s+(?:luks[A-Z]|open|close|status|benchmark|speed|create))"
    );
    let output = regex!(
        r"(?ix) ^\t | ^\ \ | ^[0-9]+\+[0-9]+ | [0-9]\+[0-9]+\ | ^/dev/ | \ is\ (?:in)?active | [├└│] | ^NAME\s | \(g(?:roupid)?=
        | ^(?: fio-[0-9] | starting\ [0-9] | run\ status | disk\ stats | jobs: | \.\.\. | real\s | user\s | sys\s | dd: | fio: | mdadm: | note: | \[sudo\] | password | enter\ passphrase )
        | ^type\s+[0-9]+\ bytes | ^the\ 'numbers' | ^doing\ .*blocks | ^(?:built\ on|options|compiler|cpuinfo): | ^openssl\ [0-9]
        | laying\ out | ^\W*(?:read|write|mix)\] | diskmark | ^\*\s*[km]b | ^(?:profile|test|mode|time|date|os|target|comment)\s*:\s
        | sync\ methods | wal_sync_method | seconds\ per\ test | o_direct\ supported | ^\(.*\)$ | ^test\ if\ fsync | ^non-sync | ^compare\ open_sync
        | ^\#.*(?:\||\)\.$) | [0-9]\s*[kmg]i?b/s | ^\| | ^[{}\[\]\x22]"
    );
    let line = match line.split_once(" # ") {
        Some((start, comment)) if regex!(r"(?:if|of)=|\s--?[a-zA-Z]").is_match(start) => comment,
        _ => line,
    };
    if line.len() > LONGEST || command.is_match(line) || output.is_match(line) {
        return None;
    }
    let title = line.trim_matches(|c: char| c.is_whitespace() || "#=*-_:.|/".contains(c));
    title.contains(char::is_alphabetic).then_some(title)
}

fn block_size() -> &'static Regex {
    regex!(
        r"(?ix) (?: \b(?:bs|block\ ?size) [\s=:]* (?<named>[0-9]{1,7}\ ?[km]?)(?:i?b)?
                  | (?:^|[\s,(_-]) (?<bare>[0-9]{1,4}\ ?k|[0-9]{1,2}\ ?m)(?:i?b)? (?:\ blocks?)? ) (?:$|[\s,)_:-])"
    )
}

/// The words for the kind of work.
pub fn work_words() -> &'static Regex {
    regex!(
        r"(?i)(?:\b|_)(?:(?:seq(?:uential)?|rand(?:om)?)?[ _-]?(?:read|writ)(?:e|es|s|ing)?|seq(?:uential)?|rand(?:om)?)(?:[ _-](?:test|speed)s?)?(?:\b|_)"
    )
}

/// `title` without what `pattern` matches, and without the punctuation that led to it.
pub fn without(title: &str, pattern: &Regex) -> String {
    let parts = pattern.split(title);
    let parts = parts.map(|part| part.trim_matches([' ', ',', '-', '_', ':', '(']));
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    parts.join(" ")
}

/// Fills in what the tool's output left out of `work`. Returns the title without the block size, which
/// has a column of its own.
fn take_work(title: &str, direction: Direction, work: &mut Parameters) -> String {
    let spaced = words::spaced(title);
    let is_random = regex!(r"\brand(?:om|read|write)?\b").is_match(&spaced);
    if work.rw.is_none() && (is_random || regex!(r"\bseq").is_match(&spaced)) {
        work.rw = Some(Rw::of(direction, is_random));
    }
    if let Some(depth) = regex!(r"\b(?:iodepth|qd) ?([0-9]{1,4})\b").captures(&spaced) {
        work.iodepth = work.iodepth.or(depth[1].parse().ok());
    }

    let is_other_size = regex!(r"sector|file|cache|chunk|stripe|record").is_match(&spaced);
    let stated = block_size().captures(title).and_then(|found| {
        let bare = found.name("bare").filter(|_| !is_other_size);
        let size = found.name("named").or(bare)?;
        size.as_str().replace(' ', "").parse().ok()
    });
    work.block_size = work.block_size.or(stated);
    if stated.is_some() && stated == work.block_size {
        return without(title, block_size());
    }
    title.into()
}

/// The headings in force at some place in the text.
#[derive(Default)]
struct Outline<'t> {
    section: Option<&'t str>,
    title: Option<&'t str>,
    /// A heading that names only the work, such as "Writes, 4k".
    work: Option<&'t str>,
    /// No figure has come since the title.
    is_fresh: bool,
}

impl<'t> Outline<'t> {
    fn add(&mut self, heading: &'t str, has_sided_sections: bool) {
        if without(&without(heading, block_size()), work_words()).is_empty() {
            self.work = Some(heading);
            return;
        }
        let is_prose = heading.split_whitespace().count() > MOST_SECTION_WORDS
            && !words::speaks_of_sides(heading);
        let is_short = |title: &str| title.split_whitespace().count() <= MOST_SECTION_WORDS;
        if self.is_fresh && is_prose && self.title.is_some_and(is_short) {
            return;
        }
        let is_section = |title: &&str| {
            let is_telling = match words::side(title) {
                Some(_) => has_sided_sections && words::side(heading).is_none(),
                None => !words::speaks_of_sides(title) && !StorageWords::of(title).is_empty(),
            };
            is_telling && is_short(title)
        };
        if self.is_fresh && self.title.filter(is_section).is_some() {
            self.section = self.title;
        }
        self.title = Some(heading);
        self.work = None;
        self.is_fresh = true;
    }

    fn apply(&mut self, row: &mut Found) {
        self.is_fresh = false;
        let mut work = row.case.workload.parameters();
        let mut parts = Vec::new();
        if let Some(heading) = self.work {
            take_work(heading, row.direction, &mut work);
        }
        for heading in self.section.into_iter().chain(self.title) {
            parts.push(take_work(heading, row.direction, &mut work));
        }
        parts.retain(|part| !part.is_empty());
        if !parts.is_empty() {
            row.origin.heading = Some(excerpt(&parts.join(", ")).into());
        }
        if row.lacks_cipher() {
            row.case.workload = work.into();
        }
    }
}

/// Each heading with its place. A line with a figure may start with one.
fn all<'t>(text: &'t str, understood: &[Range<usize>]) -> Vec<(usize, &'t str)> {
    let mut ranges = understood.iter().peekable();
    let mut headings = Vec::new();
    let mut start = 0;
    for line in text.split('\n') {
        while ranges.next_if(|range| range.end <= start).is_some() {}
        let own = match ranges.peek() {
            Some(range) if range.start < start + line.len() => {
                let before = &line[..range.start.saturating_sub(start)];
                Some(before).filter(|before| before.trim_end().ends_with(':'))
            }
            _ => Some(line),
        };
        headings.extend(own.and_then(heading).map(|heading| (start, heading)));
        start += line.len() + 1;
    }
    headings
}

/// Gives each row the headings above it. `rows` and `understood` are in the text's order.
pub fn read(text: &str, understood: &[Range<usize>], rows: &mut [Found]) {
    let Some((first, last)) = rows.first().zip(rows.last()) else {
        return;
    };
    let headings = all(text, understood);
    let sided = headings
        .iter()
        .filter_map(|(at, heading)| Some((*at, words::side(heading)?)));
    let sided: Vec<_> = sided.collect();
    // Captions stand below their runs, and read as headings would each name the wrong one.
    if sided.first().is_some_and(|(at, _)| *at > first.at)
        && sided.last().is_some_and(|(at, _)| *at > last.at)
    {
        return;
    }

    let has_both_sides = sided.iter().any(|(_, side)| *side != sided[0].1);
    let mut headings = headings.into_iter().peekable();
    let mut outline = Outline::default();
    for row in rows {
        while let Some((_, heading)) = headings.next_if(|(at, _)| *at <= row.at) {
            outline.add(heading, has_both_sides);
        }
        outline.apply(row);
    }
}

//! The two output streams: results on stdout, everything else on stderr.

use crate::error::{Context, Error, Result};
use crate::text::printable;
use console::style;
use indicatif::ProgressBar;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::Mutex;

pub const WIDTH: usize = 100;

/// The progress bar on screen, which messages have to step around.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn set_bar(bar: Option<ProgressBar>) {
    if let Ok(mut slot) = BAR.lock() {
        *slot = bar;
    }
}

/// Wraps at spaces only, so that a cipher's name or an option stays whole.
pub fn wrap(text: &str, width: usize, indent: &str) -> String {
    let options = textwrap::Options::new(width).subsequent_indent(indent);
    textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

fn to_stderr(line: &str) {
    // A closed terminal must not stop teardown, so a failed write is let go.
    let write = || drop(writeln!(io::stderr(), "{line}"));
    match BAR.lock().ok().and_then(|bar| bar.clone()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn labelled(label: console::StyledObject<&str>, text: &str) {
    let plain = console::strip_ansi_codes(&label.to_string()).into_owned();
    let whole = wrap(&format!("{plain} {text}"), WIDTH, "  ");
    to_stderr(&format!("{}{}", label.bold().for_stderr(), &whole[plain.len()..]));
}

pub fn say(text: impl Display) {
    to_stderr(&wrap(&text.to_string(), WIDTH, "  "));
}

pub fn warn(text: impl Display) {
    labelled(style("warning:").yellow(), &text.to_string());
}

pub fn complain(error: &Error) {
    labelled(style("error:").red(), &error.cause);
    if let Some(help) = &error.help {
        labelled(style("help:").cyan(), help);
    }
}

/// Writes to stdout. A reader that has left, such as `head`, is no error.
pub fn print(output: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.or_failed("cannot write the output"),
    }
}

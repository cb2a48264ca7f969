//! Asks the user. Standard input is read a byte at a time, so that no buffer keeps a passphrase.

use crate::policy::PASSPHRASE_TRIES;
use crate::secret::Secret;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{self, LocalModes, OptionalActions};
use std::io::{IsTerminal, Write, stderr, stdin};
use system::error::{Context, Error, Result};
use system::text::printable;
use system::{interrupt, ui};
use zeroize::Zeroizing;

/// A terminal's own limit for a line.
const LONGEST_LINE: usize = 4096;
/// No header has more slots, so more lines than this are not passphrases.
const MOST_LINES: u32 = volume::MOST_ITEMS as u32;

pub fn is_there() -> bool {
    stdin().is_terminal()
}

/// `None` at the end of the input.
fn read_line() -> Result<Option<Zeroizing<Vec<u8>>>> {
    let mut line = Zeroizing::new(Vec::with_capacity(LONGEST_LINE));
    let input = stdin();
    while line.len() < LONGEST_LINE {
        interrupt::check()?;
        let moment = Timespec {
            tv_sec: 0,
            tv_nsec: 100_000_000,
        };
        if matches!(
            poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&moment)),
            Ok(0) | Err(Errno::INTR)
        ) {
            continue;
        }
        let mut byte = [0];
        match rustix::io::read(&input, &mut byte).or_refused("cannot read standard input")? {
            0 if line.is_empty() => return Ok(None),
            0 => return Ok(Some(line)),
            _ if byte == *b"\n" => return Ok(Some(line)),
            _ => line.push(byte[0]),
        }
    }
    Err(Error::refused(format!(
        "a line of the input is longer than {LONGEST_LINE} bytes"
    ))
    .help("give a long key with --key-file"))
}

fn show(prompt: &str) {
    let _ = write!(stderr(), "{} ", printable(prompt));
}

/// Reports a step that has had its effect. A closed terminal must not stop a fix halfway, so this cannot fail.
pub(super) fn done(text: &str) {
    let line = ui::wrap(&format!("  done  {text}"), ui::NARROW, "        ");
    let _ = ui::without_bar(|| ui::print(line + "\n"));
}

/// Only a yes is one. What was typed ahead, during a long step, is no answer.
pub fn agrees(question: &str) -> Result<bool> {
    let _ = termios::tcflush(stdin(), termios::QueueSelector::IFlush);
    show(&format!("{question} [y/N]"));
    let answer = read_line()?.unwrap_or_default();
    Ok([&b"y"[..], b"yes"]
        .iter()
        .any(|yes| answer.trim_ascii().eq_ignore_ascii_case(yes)))
}

pub(super) fn passphrase(prompt: &str, tries: u32) -> Result<Option<Secret>> {
    let line = if !is_there() {
        if tries < MOST_LINES {
            read_line()?
        } else {
            None
        }
    } else if tries < PASSPHRASE_TRIES {
        if tries > 0 {
            ui::say("That does not open it. Try again, or press Ctrl-D to skip this fix.");
        }
        ui::without_bar(|| read_hidden(prompt))?
    } else {
        None
    };
    line.map(|line| Secret::new(&line)).transpose()
}

fn read_hidden(prompt: &str) -> Result<Option<Zeroizing<Vec<u8>>>> {
    const DOING: &str = "cannot hide what is typed";
    let usual = termios::tcgetattr(stdin()).or_refused(DOING)?;
    let mut hidden = usual.clone();
    hidden.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(stdin(), OptionalActions::Now, &hidden).or_refused(DOING)?;
    show(&format!("{prompt}:"));
    let line = read_line();
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &usual);
    let _ = writeln!(stderr());
    line
}

//! Reading users' text, and putting it safely into messages.

use crate::error::{Context, Error, Result};
use itertools::Itertools;
use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest paste, list or plan that is read.
const LIMIT_MIB: u64 = 64;

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(
        File::open(path).or_usage(format!("cannot read {}", path.display()))?,
    ))
}

pub fn read(path: &Path) -> Result<String> {
    read_from(open(path)?).map_err(|error| error.within(path.display()))
}

pub fn read_from(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take((LIMIT_MIB << 20) + 1)
        .read_to_end(&mut bytes)
        .or_usage("cannot read it")?;
    if bytes.len() as u64 > LIMIT_MIB << 20 {
        return Err(Error::usage(format!("it is larger than {LIMIT_MIB} MiB"))
            .help("give only the part that matters"));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if text.contains('\0') {
        return Err(Error::usage("it is not text").help("save it as plain text in UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether a terminal would obey a character, or it would reorder or break the text around it.
fn acts(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON that means the same, and is safe to show. A writer need escape only the first 32 characters.
pub fn printable_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c > ' ' && acts(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Replaces the characters that would act.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts) {
        return text.into();
    }
    let stand_in = |c: char| {
        if c.is_whitespace() {
            ' '
        } else {
            char::REPLACEMENT_CHARACTER
        }
    };
    text.chars()
        .map(|c| if acts(c) { stand_in(c) } else { c })
        .collect()
}

/// Enough of a user's text to recognise it by.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.trim().chars();
    let mut start: String = chars.by_ref().take(70).collect();
    if chars.next().is_some() {
        start.push('…');
    }
    printable(&start).into_owned()
}

/// The name that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = excerpt(typed).to_lowercase();
    let (distance, name) = names
        .into_iter()
        .map(|name| (strsim::osa_distance(&typed, name), name))
        .min()?;
    (distance <= 1 + name.len() / 4).then_some(name)
}

pub fn unknown(what: &str, typed: &str, names: &[&str]) -> String {
    let advice = match nearest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use {}", list(names, "or")),
    };
    format!("unknown {what} `{}`; {advice}", excerpt(typed))
}

/// Whether a spreadsheet would run it.
pub fn looks_like_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .map(|first| first.to_uppercase().chain(letters).collect())
        .unwrap_or_default()
}

/// "a, b and c".
pub fn list(items: impl IntoIterator<Item: Display>, last: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(end) if !items.is_empty() => format!("{} {last} {end}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

/// "a, b and 3 more".
pub fn list_first(most: usize, items: impl ExactSizeIterator<Item: Display>) -> String {
    let left_out = items.len().saturating_sub(most);
    let mut shown: Vec<String> = items.take(most).map(|item| item.to_string()).collect();
    if left_out > 0 {
        shown.push(format!("{left_out} more"));
    }
    list(shown, "and")
}

/// "a and b", or if there are more than `most`, "5 ciphers".
pub fn list_or_count(
    most: usize,
    items: impl ExactSizeIterator<Item: Display>,
    noun: &str,
) -> String {
    if items.len() > most {
        return count(items.len(), noun);
    }
    list(items, "and")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One word as it would be typed into a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_=,.:/+".contains(c));
    match shlex::try_quote(word) {
        Ok(quoted) if !is_plain || word.is_empty() => printable(&quoted).into_owned(),
        _ => printable(word).into_owned(),
    }
}

/// A command as it would be typed into a shell.
pub fn command_line(words: &[String]) -> String {
    words.iter().map(|word| quoted(word)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_files_read_as_plain_text() {
        let utf16: Vec<u8> = "\u{feff}a\r\nb"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(read_from(&utf16[..]).unwrap(), "a\nb");
        assert_eq!(read_from("\u{feff}a\r\nb".as_bytes()).unwrap(), "a\nb");
    }

    #[test]
    fn binary_and_endless_input_are_refused() {
        assert_eq!(
            read_from(&b"\x7fELF\0\0"[..]).unwrap_err().cause,
            "it is not text"
        );
        assert_eq!(
            read_from(io::repeat(b'a')).unwrap_err().cause,
            "it is larger than 64 MiB"
        );
    }

    #[test]
    fn text_cannot_act_on_a_terminal_or_shell() {
        assert_eq!(printable("a\x1b[2J\nb"), "a\u{fffd}[2J b");
        assert_eq!(
            command_line(&["-c".into(), "a,b".into(), "x;$(y)".into()]),
            "-c a,b 'x;$(y)'"
        );
    }
}

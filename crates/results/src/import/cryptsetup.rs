//! `cryptsetup benchmark`, from 1.6 on.

use super::numbers::{decimal, exact_scale};
use super::reading::{Found, Reading, in_memory};
use crate::case::{Direction, Parameters, Setup, Tool};
use cipher::Spec;
use cipher::kdf::benchmark::NO_FIGURE;
use regex::Regex;
use std::sync::LazyLock;
use system::units::Bytes;

pub fn read(text: &str, reading: &mut Reading) {
    read_ciphers(text, reading);
    for (range, kdf) in cipher::kdf::benchmark::rows(text) {
        reading.understood.push(range);
        reading.kdfs.push(kdf);
    }
}

fn read_ciphers(text: &str, reading: &mut Reading) {
    // The tool prints one decimal, so three digits after a lone separator are not its own, and are left unread.
    static ROW: LazyLock<Regex> = LazyLock::new(|| {
        let speed = format!(
            r"[\s|;*]+ (?: ([0-9]+(?:[.,][0-9]{{1,2}})? | [0-9]{{1,3}}[.,][0-9]{{3}}[.,][0-9]) \s* ([kmg]i?b)/s | {NO_FIGURE} )"
        );
        let name =
            r"([a-z][a-z0-9_,:()]*(?:-[a-z0-9_,:()]*[a-z0-9)])+) \** [\ \t|;]+ ([0-9]{1,5}) \ ?b";
        Regex::new(&format!("(?ix){name}{speed}{speed}"))
            .expect("built-in patterns are well formed")
    });

    // One thread, and one call of the cipher for each 64 KiB.
    let workload = Parameters::in_memory(Bytes::kib(64));
    let mut previous = 0;
    for row in ROW.captures_iter(text) {
        let range = row.get_match().range();
        // A table made from several runs names each in front of its row.
        let before = text[previous..range.start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let words: Vec<&str> = before
            .split(|c: char| c.is_whitespace() || "|;*`#\"".contains(c))
            .filter(|word| word.contains(char::is_alphanumeric))
            .take(5)
            .collect();
        let run = Some(words.join(" ")).filter(|run| {
            (1..=3).contains(&words.len()) && !run.to_lowercase().contains("cryption")
        });
        previous = range.end;
        let name = row[1].to_lowercase();
        let name = if name.starts_with("capi:") {
            name.parse::<Spec>().map_or(name, |spec| spec.family())
        } else {
            name
        };
        let setup = Setup {
            run,
            ..in_memory(Tool::Cryptsetup, &name, row[2].parse().ok())
        };
        for (direction, index) in [(Direction::Encrypt, 3), (Direction::Decrypt, 5)] {
            let speed = row
                .get(index)
                .and_then(|value| Some(decimal(value.as_str())? * exact_scale(&row[index + 1])));
            reading.add(Found::new(
                range.start,
                setup.clone(),
                workload,
                direction,
                speed,
            ));
        }
        reading.understood.push(range);
        if reading.is_full() {
            return;
        }
    }
}

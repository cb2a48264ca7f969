//! `openssl speed`, from 0.9.8 on and LibreSSL: the table, `-multi` and `-mr`.

use super::numbers::{decimal, last_before};
use super::reading::{Found, Reading, in_memory};
use crate::case::{Direction, Parameters, Setup, Tool};
use crate::policy::OPENSSL_ROUNDING;
use lazy_regex::regex;
use std::ops::Range;
use system::units::Bytes;

const USUAL_SIZES: [u64; 6] = [16, 64, 256, 1024, 8192, 16384];

/// An algorithm in dm-crypt's words, with the key counted as dm-crypt counts it. Hashes keep their names.
fn translate(name: &str) -> (String, Option<u32>) {
    let name = name.to_lowercase().replace(' ', "-");
    let halves = |mode: &str| if mode == "xts" { 2 } else { 1 };
    if let Some(parts) =
        regex!(r"^(?:id-)?(aes|camellia|aria)-?(128|192|256)-([a-z0-9]+)$").captures(&name)
    {
        return (
            format!("{}-{}", &parts[1], &parts[3]),
            parts[2]
                .parse::<u32>()
                .ok()
                .map(|bits| bits * halves(&parts[3])),
        );
    }
    let parts = regex!(r"^(des-ede3|des|bf|blowfish|cast5?|seed|sm4)(?:-(cbc|ecb|ctr|xts))?$")
        .captures(&name);
    let Some(parts) = parts else {
        return (name, None);
    };
    let (cipher, bits) = match &parts[1] {
        "des-ede3" => ("des3_ede", 192),
        "des" => ("des", 64),
        "bf" => ("blowfish", 128),
        "cast" => ("cast5", 128),
        other => (other, 128),
    };
    let mode = parts.get(2).map_or("cbc", |mode| mode.as_str());
    (format!("{cipher}-{mode}"), Some(bits * halves(mode)))
}

struct SpeedLine {
    range: Range<usize>,
    name: String,
    speeds: Vec<f64>,
    /// A child of `-multi`, or a core's name behind the row.
    run: Option<String>,
    child: bool,
}

fn lines(text: &str) -> Vec<SpeedLine> {
    let table = regex!(
        r"(?im)^[ \t|*`]*([a-z][a-z0-9_-]*(?:\([a-z0-9-]+\))?(?: [a-z][a-z0-9]*)?)((?:[\s|;]+[0-9]+[.,][0-9]{2}k?(?-u:\b)){1,16})(?:[ \t]+\(([^)\n]{1,40})\))?"
    );
    let machine =
        regex!(r"(?i)\+F:[0-9]+:([^:\n]+)((?::\s*[0-9]+[.,][0-9]+){1,16})(?:\s+from\s+([0-9]+))?");
    // The figures are thousands of bytes where they have a k, and bytes where they do not.
    let speeds = |text: &str| {
        let values = regex!(r"(?i)([0-9]+[.,][0-9]+)(k?)").captures_iter(text);
        values
            .filter_map(|value| {
                Some(decimal(&value[1])? * if value[2].is_empty() { 1.0 } else { 1000.0 })
            })
            .collect()
    };
    let line = |row: regex::Captures, child: bool| SpeedLine {
        range: row.get_match().range(),
        name: row[1].into(),
        speeds: speeds(&row[2]),
        run: row
            .get(3)
            .map(|run| format!("{}{}", if child { "child " } else { "" }, run.as_str())),
        child: child && row.get(3).is_some(),
    };
    let tables = table
        .captures_iter(text)
        .filter(|row| row[2].contains(['k', 'K']))
        .map(|row| line(row, false));
    let mut lines: Vec<SpeedLine> = tables
        .chain(machine.captures_iter(text).map(|row| line(row, true)))
        .take(super::reading::MOST_ROWS + 1)
        .collect();
    lines.sort_by_key(|line| line.range.start);
    lines
}

pub fn read(text: &str, reading: &mut Reading) {
    let lines = lines(text);
    let Some(end) = lines.last().map(|line| line.range.end) else {
        return;
    };
    let sizes = |text: &str| {
        regex!("[0-9]+")
            .find_iter(text)
            .filter_map(|size| size.as_str().parse().ok())
            .collect::<Vec<u64>>()
    };
    let header = regex!(r"(?i)(?-u:\b)type(?:[\s|;]+[0-9]+\s+bytes)+|\+H(?::[0-9]+)+");
    let headers: Vec<_> = header
        .find_iter(text)
        .map(|header| (header.start(), sizes(header.as_str())))
        .collect();
    let commands: Vec<_> = regex!(r"(?i)openssl\s+speed.*")
        .find_iter(text)
        .map(|command| (command.start(), command.as_str()))
        .collect();
    // The counts that come before a table say nothing that the table does not.
    reading.understood.extend(
        regex!(r"(?i)Doing .* size blocks:.*")
            .find_iter(&text[..end])
            .map(|line| line.range()),
    );

    let mut children: Vec<&SpeedLine> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let command = last_before(&commands, line.range.start).map_or("", |(_, command)| command);
        let option = |pattern: &regex::Regex| {
            pattern
                .captures(command)
                .and_then(|value| value[1].parse::<u32>().ok())
        };
        let only = option(regex!(r"-bytes\s+([0-9]+)"))
            .map(|size| vec![size.into()])
            .filter(|_| line.speeds.len() == 1);
        let sizes = match only
            .or_else(|| last_before(&headers, line.range.start).map(|(_, sizes)| sizes.clone()))
        {
            Some(sizes) if sizes.len() == line.speeds.len() => sizes,
            None if line.speeds.len() >= 5 && line.speeds.len() <= 6 => {
                reading
                    .note("An `openssl speed` row had no header, so its block sizes are taken to be the usual ones.");
                USUAL_SIZES.to_vec()
            }
            _ => continue,
        };
        if line.child && index > 0 && !lines[index - 1].child {
            children.clear();
        }
        // Old versions call the total of `-evp -multi` just "evp".
        let name = children
            .last()
            .filter(|_| line.name.eq_ignore_ascii_case("evp"))
            .map_or(&line.name, |child| &child.name);
        let own: Vec<&&SpeedLine> = children
            .iter()
            .rev()
            .take(4096)
            .filter(|child| !line.child && child.name.eq_ignore_ascii_case(name))
            .collect();
        let sum: f64 = own.iter().filter_map(|child| child.speeds.first()).sum();
        let threads = match option(regex!(r"-multi\s+([0-9]+)")) {
            _ if line.child => Some(1),
            None if own.is_empty() => Some(1),
            // A trimmed paste does not show how many there were.
            None => line
                .speeds
                .first()
                .filter(|total| (sum / **total - 1.0).abs() < OPENSSL_ROUNDING)
                .map(|_| own.len() as u32),
            given => given,
        };
        let (cipher, bits) = translate(name);
        let direction = if command.contains("-decrypt") {
            Direction::Decrypt
        } else {
            Direction::Encrypt
        };
        let setup = Setup {
            run: line.run.clone(),
            ..in_memory(Tool::OpenSsl, &cipher, bits)
        };
        for (size, speed) in sizes.into_iter().zip(&line.speeds) {
            let workload = Parameters {
                threads,
                ..Parameters::in_memory(Bytes(size))
            };
            reading.add(Found::new(
                line.range.start,
                setup.clone(),
                workload,
                direction,
                Some(*speed),
            ));
        }
        reading.understood.push(line.range.clone());
        children.extend(line.child.then_some(line));
        if reading.is_full() {
            return;
        }
    }
}

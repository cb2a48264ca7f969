//! Reads crypttab, in systemd's dialect and Debian's.

use crate::encryption::{SegmentCipher, SegmentEncryption};
use crate::{
    BackingDevice, BootEntry, BootSource, CrypttabEntry, MOST, Segment, Volume, VolumeFormat,
    fields,
};
use lazy_regex::regex;

/// Every entry of a file that is known to be a crypttab.
pub fn parse(text: &str) -> Vec<Volume> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines
        .filter_map(|line| entry(&words(line), str::to_string))
        .take(MOST + 1)
        .collect()
}

/// The lines of a paste that are plainly entries, and not commands or lines of fstab.
pub fn find(text: &str) -> Vec<Volume> {
    // Entries behind `#` are switched off, unless the file's own comments are behind one too.
    let is_quoted = regex!(r"(?m)^\s*# +#").is_match(text)
        && text
            .lines()
            .all(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));

    let pasted_entry = |line: &str| {
        let line = line.trim_start();
        let line = line.strip_prefix('#').filter(|_| is_quoted).unwrap_or(line);
        let words = words(line);
        let fields = match words.len() {
            // Whatever stands before the four fields is a prefix.
            5.. => words
                .last_chunk::<4>()
                .filter(|last| has_known_option(last[3]))?,
            _ => &words[..],
        };
        entry(fields, fields::name).filter(|_| is_entry(fields))
    };
    text.lines()
        .filter_map(pasted_entry)
        .take(MOST + 1)
        .collect()
}

/// A line's words, up to any comment.
fn words(line: &str) -> Vec<&str> {
    let words = line
        .split_whitespace()
        .take_while(|word| !word.starts_with('#'));
    words.take(32).collect()
}

/// Splits at commas. One that is part of a value has a backslash before it.
pub(crate) fn split_options(text: &str) -> Vec<String> {
    let options = regex!(r"(?:\\.|[^,])+").find_iter(text);
    let options = options.map(|option| option.as_str());
    options
        .filter(|option| !matches!(*option, "-" | "none"))
        .map(String::from)
        .collect()
}

fn has_known_option(options: &str) -> bool {
    let known = regex!(
        r"(?x)(?:^|,)(?:
        (?:luks[12]?|plain|swap|tmp|tcrypt|bitlk|fvault2|discard|initramfs|nofail|noauto)(?:,|$)
        | (?:cipher|size|hash|tmp|header|keyscript|key-?slot|tries|timeout|sector-size)=
        | (?:tpm2|fido2|pkcs11|tcrypt|keyfile|x-initrd|x-systemd|no-read|no-write)[.-] )"
    );
    known.is_match(options)
}

fn is_entry(fields: &[&str]) -> bool {
    let [name, device, rest @ ..] = fields else {
        return false;
    };
    let is_tag = regex!(r"^(?:(?:PART)?(?:UUID|LABEL)|ID)=.").is_match(device);
    let is_device = is_tag || device.starts_with("/dev/");
    let is_key = |key: &str| matches!(key, "none" | "-") || key.starts_with('/');
    let is_name = regex!(r"^\w[\w.@+-]*$").is_match(name)
        && !["mount", "cryptsetup", "blkid", "findfs", "open", "luksOpen"].contains(name);

    is_name
        && match *rest {
            [] => is_tag,
            [key] if is_tag => is_key(key),
            [key] => is_device && regex!(r"^none$|^-$|^/.*key|^/dev/u?random$").is_match(key),
            [key, options] if has_known_option(options) => {
                is_device || (device.starts_with('/') && is_key(key))
            }
            [key, options] => is_device && is_key(key) && (is_tag || !options.starts_with('/')),
            _ => false,
        }
}

/// `shown` masks what could be a key in a paste. This machine's own paths, which can look like one, stay whole.
fn entry(fields: &[&str], shown: fn(&str) -> String) -> Option<Volume> {
    let [name, device, rest @ ..] = fields else {
        return None;
    };
    let key = rest.first().copied().unwrap_or("none");
    let line = BootEntry {
        source: BootSource::Crypttab,
        name: shown(name),
        device: shown(device),
        key: Some(shown(key)).filter(|key| !matches!(key.as_str(), "none" | "-")),
        options: rest
            .get(1)
            .map(|text| split_options(text))
            .unwrap_or_default(),
    };
    let options = || line.options.iter().map(String::as_str);
    let value = |name: &str| line.value(name);

    let formats = value("swap").or(value("tmp")).is_some();
    let one_time_key = matches!(key, "/dev/urandom" | "/dev/random" | "/dev/hwrng");
    let format = match options().find_map(VolumeFormat::of_type) {
        Some(VolumeFormat::Tcrypt) | None if value("tcrypt-veracrypt").is_some() => {
            Some(VolumeFormat::VeraCrypt)
        }
        None if value("luks").is_none() && (formats || one_time_key) => Some(VolumeFormat::Plain),
        stated => stated,
    };

    let mut entry = CrypttabEntry {
        flags: crate::VolumeFlags::among(&line.options),
        line: line.clone(),
        header: value("header").map(Into::into),
        formats: formats && format == Some(VolumeFormat::Plain),
        says_luks: value("luks").is_some(),
        ..CrypttabEntry::default()
    };

    // Every other format takes these from its header.
    let mut segments = Vec::new();
    if format == Some(VolumeFormat::Plain) {
        let needs_hash = matches!(key, "none" | "-");
        let needed = ["cipher", "size"]
            .into_iter()
            .chain(needs_hash.then_some("hash"));
        entry.implicit = needed.filter(|name| value(name).is_none()).collect();
        segments.push(Segment::encrypted(SegmentEncryption {
            cipher: value("cipher").and_then(|text| SegmentCipher::parse(&text)),
            key_bits: value("size").and_then(|text| fields::leading(&text)),
            sector_size: value("sector-size").map_or(Some(512), |text| fields::leading(&text)),
            ..SegmentEncryption::default()
        }));
    }

    Some(Volume {
        name: shown(name),
        format,
        uuid: device
            .strip_prefix("UUID=")
            .map(|uuid| shown(uuid.trim_matches('"'))),
        segments,
        backing: BackingDevice {
            path: Some(line.device.clone()),
            ..BackingDevice::default()
        },
        crypttab: Some(entry),
        one_time_key,
        ..Volume::default()
    })
}

/// `text` with other options for one entry. Every other byte stays. `None` unless one line has that name.
pub fn with_options(text: &str, name: &str, options: &[String]) -> Option<String> {
    let line =
        regex!(r"(?m)^[ \t]*([^#\s]\S*)[ \t]+\S+(?:([ \t]+[^#\s]\S*)(?:([ \t]+)([^#\s]\S*))?)?");
    let mut lines = line.captures_iter(text).filter(|found| &found[1] == name);
    let (Some(found), None) = (lines.next(), lines.next()) else {
        return None;
    };
    let end = found.get(0)?.end();
    let joined = options.join(",");
    let (start, field) = match (found.get(2), found.get(3), found.get(4)) {
        (_, Some(gap), _) if options.is_empty() => (gap.start(), joined),
        (_, _, Some(old)) => (old.start(), joined),
        _ if options.is_empty() => (end, joined),
        (Some(_), _, None) => (end, format!(" {joined}")),
        (None, _, None) => (end, format!(" none {joined}")),
    };
    Some(format!("{}{field}{}", &text[..start], &text[end..]))
}

/// The lines of a file in crypttab's format.
pub fn entries(text: &str, source: BootSource) -> Vec<BootEntry> {
    let entries = parse(text).into_iter().filter_map(|volume| volume.crypttab);
    entries
        .map(|entry| BootEntry {
            source: source.clone(),
            ..entry.line
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_of_one_line_change() {
        let discard = ["discard".to_string()];
        for (before, options, after) in [
            (
                "# a x\na\tx  key\tluks # why\nab y\n",
                &discard[..],
                Some("# a x\na\tx  key\tdiscard # why\nab y\n"),
            ),
            ("a x\r\n", &discard, Some("a x none discard\r\n")),
            ("a x key #b", &discard, Some("a x key discard #b")),
            ("a x key discard\n", &[], Some("a x key\n")),
            ("a x\na y\n", &discard, None),
        ] {
            assert_eq!(with_options(before, "a", options).as_deref(), after);
        }
    }

    #[test]
    fn an_escaped_comma_is_part_of_its_option() {
        let line = r"s /dev/sdb /dev/urandom swap,cipher=xchacha12\,aes-adiantum-plain64,size=256";
        let volume = parse(line).remove(0);

        assert_eq!(
            volume.spec().unwrap().to_string(),
            "xchacha12,aes-adiantum-plain64"
        );
        assert_eq!(volume.crypttab.unwrap().line.options.len(), 3);
    }
}

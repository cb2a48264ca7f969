//! Reads `cryptsetup luksDump` of a LUKS2 header, or as much of it as was pasted.

use super::builder::{Builder, SegmentFields, SlotFields};
use crate::encryption::{IntegrityTag, SegmentCipher, SegmentEncryption};
use crate::{Priority, Volume, VolumeHeader, fields};
use lazy_regex::regex;
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq)]
enum DumpSection {
    Segments,
    Keyslots,
    Tokens,
    Digests,
}

const HEADINGS: [(&str, DumpSection); 4] = [
    ("Data segments", DumpSection::Segments),
    ("Keyslots", DumpSection::Keyslots),
    ("Tokens", DumpSection::Tokens),
    ("Digests", DumpSection::Digests),
];

pub fn read(piece: &str) -> Option<Volume> {
    let mut builder = Builder::default();
    let top = regex!(r"(?im)^[ \t]*(?:Data segments:|Keyslots:|[0-9]+:[ \t]+[a-z])").find(piece);
    let top = &piece[..top.map_or(piece.len(), |found| found.start())];
    if let Some(flags) = fields::text(top, "Flags") {
        builder.flags(flags.trim_start_matches("(no flags)").split_whitespace());
    }
    builder.requirements(
        fields::text(top, "Requirements")
            .unwrap_or_default()
            .split_whitespace(),
    );
    builder.header.epoch = fields::number(top, "Epoch");
    builder.header.keyslot_area = fields::bytes(top, "Keyslots area");

    let has_every_line = read_items(piece, &mut builder);
    if builder.is_empty() {
        read_loose_lines(piece, &mut builder);
    }
    let tokens = &builder.header.tokens;
    let has_token = tokens.iter().any(|token| token.is_understood());
    if builder.is_empty() && !has_token && fields::text(top, "Epoch").is_none() {
        return None;
    }

    let headings = HEADINGS
        .iter()
        .all(|(heading, _)| fields::text(piece, heading).is_some());
    let before_digests = piece.split("Digests:").next().unwrap_or_default();
    let is_cut = regex!(r"(?im)^\W*(?:\.\.\.|…|snip|--)\W*$").is_match(before_digests);
    let header = &mut builder.header;
    header.hides_tokens = hides_tokens(piece, header);
    let mut links = header.tokens.iter().flat_map(|token| &token.slots);
    let has_every_link = links.all(|number| header.slot(*number).is_some())
        && !header
            .keyslots
            .iter()
            .any(|slot| header.may_have_unseen_token(slot));
    let is_whole =
        header.flags.is_some() && headings && has_every_line && has_every_link && !is_cut;

    let mut volume = builder.finish(is_whole);
    volume.uuid = fields::text(top, "UUID").map(fields::name);
    volume.backing.path = fields::dumped_device(piece);
    volume.name = volume.backing.path.clone().unwrap_or_default();
    Some(volume)
}

/// Whether the tokens are cut off, or one has lost its title or the line with its slot.
fn hides_tokens(piece: &str, header: &VolumeHeader) -> bool {
    let tokens = || header.tokens.iter();
    let links = regex!(r"(?im)^\s*Keyslot:").find_iter(piece).count();
    let is_shown = fields::text(piece, "Tokens").is_some()
        && (!header.tokens.is_empty() || fields::text(piece, "Digests").is_some());

    tokens().any(|token| token.slots.is_empty() && token.supplies_random_key())
        || links > tokens().map(|token| token.slots.len()).sum()
        || (!is_shown && header.keyslots.len() > 1)
}

/// `item` up to the first label that comes again, which is of an item that has lost its title.
fn own_lines(item: &str) -> &str {
    let mut labels = HashSet::new();
    let mut previous = "";
    let mut end = 0;
    for line in item.split_inclusive('\n') {
        let label = line.split_once(':').map(|(label, _)| label.trim());
        let is_once = |label: &&str| {
            ["Key", "Cipher", "PBKDF", "Iterations", "cipher", "tpm2-pin"].contains(label)
        };
        if line != previous
            && label
                .filter(is_once)
                .is_some_and(|label| !labels.insert(label))
        {
            break;
        }
        previous = line;
        end += line.len();
    }
    &item[..end]
}

/// Reads the numbered items. False if lines are missing that could show a slot to be in the clear.
fn read_items(piece: &str, builder: &mut Builder) -> bool {
    let start = regex!(
        r"(?im)^[ \t]*(?:(?:Data segments|Keyslots|Tokens|Digests):|[0-9]{1,2}:[ \t]+[a-z][\w.-]*(?:[ \t]*$|[ \t,]+(?:[(\[<#-]|argon2|pbkdf2)))"
    );
    let mut section = None;
    let mut has_every_line = true;

    for whole in fields::cut_at(piece, start) {
        let item = own_lines(whole);
        has_every_line &= item.len() == whole.len();
        let title = item.lines().next().unwrap_or_default().to_lowercase();
        let (label, rest) = title.trim().split_once(':').unwrap_or_default();
        let Ok(number) = label.parse() else {
            let heading = HEADINGS
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(label));
            section = heading.map(|(_, section)| *section);
            has_every_line &= section == Some(DumpSection::Digests)
                || !regex!(r"(?m)^\s*(?:PBKDF|cipher|Keyslot):").is_match(item);
            continue;
        };

        // A fragment may have lost its headings, so a known type decides first.
        let kind = rest
            .split([' ', '\t', ','])
            .find(|word| !word.is_empty())
            .unwrap_or_default();
        let section = match kind {
            "crypt" | "linear" | "hw-opal" | "hw-opal-crypt" => DumpSection::Segments,
            "luks2" | "reencrypt" => DumpSection::Keyslots,
            "pbkdf2" => DumpSection::Digests,
            _ if fields::text(item, "Keyslot").is_some() => DumpSection::Tokens,
            _ => section.unwrap_or(DumpSection::Tokens),
        };
        match section {
            DumpSection::Segments => builder.segment(segment(kind, item)),
            DumpSection::Keyslots => {
                let slot = keyslot(Some(number), kind, rest.contains("(unbound)"), item);
                has_every_line &= kind != "luks2" || slot.cipher.is_some();
                builder.keyslot(slot);
            }
            DumpSection::Tokens => {
                let slots = regex!(r"(?im)^\s*Keyslot:\s*([0-9]+)").captures_iter(item);
                builder.token(
                    number,
                    kind,
                    super::tokens::of_dump(kind, item),
                    slots.filter_map(|slot| slot[1].parse().ok()),
                );
            }
            DumpSection::Digests => builder.digest(
                fields::text(item, "Hash"),
                fields::number(item, "Iterations"),
            ),
        }
    }
    has_every_line
}

/// Reads what grep leaves. The data's `cipher` differs from a slot's `Cipher` only by its case.
fn read_loose_lines(piece: &str, builder: &mut Builder) {
    let mut segments = fields::cut_at(piece, regex!(r"(?m)^[ \t]*cipher:[ \t]+\S+-\S+[ \t]*$"));
    if let Some(item) = segments.next() {
        builder.segment(segment("crypt", item));
    }

    for item in fields::cut_at(piece, regex!(r"(?m)^[ \t]*PBKDF:[ \t]+[a-z]")) {
        builder.keyslot(keyslot(None, "luks2", false, item));
    }
}

fn segment<'a>(kind: &'a str, item: &'a str) -> SegmentFields<'a> {
    let integrity_bits = fields::number(item, "integrity key size");
    let flags = fields::text(item, "flags").unwrap_or_default();

    SegmentFields {
        kind,
        offset: fields::bytes(item, "offset"),
        length: fields::bytes(item, "length"),
        encryption: SegmentEncryption {
            cipher: fields::word(item, "cipher").and_then(SegmentCipher::parse),
            sector_size: fields::number(item, "sector"),
            integrity: fields::text(item, "integrity")
                .map(|name| IntegrityTag::of(name, integrity_bits)),
            ..SegmentEncryption::default()
        },
        opal_key_bits: fields::number(item, "OPAL key"),
        flags: flags.split(',').map(str::trim).take(8).collect(),
    }
}

fn keyslot<'a>(number: Option<u32>, kind: &'a str, unbound: bool, item: &'a str) -> SlotFields<'a> {
    // Someone who shortens a dump may drop the labels too.
    let title = item.lines().next().unwrap_or_default();
    let in_title = regex!(r"(?i)\b(?:argon2id?|pbkdf2)\b").find(title);
    let counted = regex!(r"(?i)(?:[a-z,] |2,? |\()([0-9]+) iterations").captures(title);
    let counted = counted.and_then(|found| found[1].parse().ok());
    SlotFields {
        number,
        kind,
        unbound,
        key_bits: fields::number(item, "Key"),
        cipher: fields::word(item, "Cipher"),
        kdf: fields::word(item, "PBKDF").or(in_title.map(|name| name.as_str())),
        iterations: fields::number(item, "Iterations").or(counted),
        hash: fields::word(item, "Hash"),
        memory_kib: fields::number(item, "Memory"),
        passes: fields::number(item, "Time cost"),
        threads: fields::number(item, "Threads"),
        cipher_bits: fields::number(item, "Cipher key"),
        priority: match fields::word(item, "Priority")
            .map(str::to_lowercase)
            .as_deref()
        {
            Some("preferred") => Priority::Prefer,
            Some("ignored") => Priority::Ignore,
            _ => Priority::Normal,
        },
        salt: None,
        mode: fields::text(item, "Mode"),
    }
}

//! One reader for each text or header that describes a volume.

mod bitlk;
pub mod command_line;
pub mod crypttab;
pub mod geli;
mod loader;
mod lsblk;
pub mod luks;
mod pieces;
mod status;
pub mod table;
mod tcrypt;
pub mod zfs;

use super::{Filesystem, KeyCopy, MOST, Message, Survey, Unencrypted, Volume, fields, join};
use cipher::drivers::{self, Implementation};
use lazy_regex::regex;
use std::collections::HashSet;
use std::ops::Range;
use system::paste;

/// Readers of `label: value` lines. Each piece of a paste goes to the first that knows it.
const PIECE_READERS: &[fn(&str) -> Option<Volume>] = &[
    geli::read,
    tcrypt::read,
    bitlk::read,
    luks::dump1::read,
    status::read,
    luks::dump2::read,
];

const FSTRIM_FAILED: &str = "the discard operation is not supported";

/// What a text says about volumes, and about the kernel that they run on.
pub struct Paste {
    pub survey: Survey,
    pub drivers: Vec<Implementation>,
}

pub fn pasted(text: &str) -> Paste {
    // Blank lines mean nothing to these readers, and each would cost every reader a step.
    let lines = || {
        (1..)
            .zip(text.split_inclusive('\n'))
            .filter(|(_, line)| !line.trim().is_empty())
    };
    let text: String = lines().map(|(_, line)| line).collect();
    let cleaned = paste::clean(&text);
    let bare = paste::without_prefixes(&cleaned, pieces::line_start());

    let (mut volumes, in_pieces) = read_pieces(&bare);
    volumes.extend(luks::json::find(&bare));
    // These are one line each, and see past a prefix by themselves.
    let tables = table::find(&cleaned);
    let unread = table::unread(&cleaned, &tables);
    volumes.extend(tables);
    // lsblk ties a mapping's name to its device, so it comes before crypttab, which has only the name.
    let tree = lsblk::find(&cleaned);
    volumes.extend(tree.volumes);
    volumes.extend(crypttab::find(&cleaned));
    volumes.extend(zfs::find(&cleaned));
    // Alone, a cut line is refused. Beside sound volumes it must not pass in silence.
    if !volumes.is_empty() {
        volumes.extend(unread);
    }

    let mut drivers = drivers::parse(&bare);
    for one in &mut drivers {
        one.driver = fields::name(&one.driver);
    }
    if volumes.len() <= MOST {
        volumes = join::same_volumes(volumes);
    }
    let fstrim_failed = cleaned.contains(FSTRIM_FAILED);
    let has_aesni = regex!(r"\baesni[0-9]+: <").is_match(&cleaned);
    let warnings =
        regex!(r"cryptsetup: WARNING: (\S+): ignoring unknown option").captures_iter(&cleaned);
    let ignoring: HashSet<&str> = warnings
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect();
    for volume in &mut volumes {
        volume.discards.disk_accepts |= fstrim_failed && volume.flags.is_some();
        locate_key_file(volume, &tree.filesystems);
        if let Some(entry) = &mut volume.crypttab {
            entry.is_for_debian_scripts =
                entry.line.value("initramfs").is_some() || ignoring.contains(volume.name.as_str());
        }
        // Before 13.0, FreeBSD called AES-NI "hardware", as it does a crypto engine.
        if has_aesni && volume.driver.as_deref() == Some("hardware") {
            volume.driver = Some("aesni".into());
        }
    }

    loader::find(&cleaned, &tree.filesystems, &mut volumes);

    let mut survey = Survey::of(volumes);
    let numbers = lines().map(|(number, _)| number);
    account(
        numbers.zip(bare.lines()),
        &in_pieces,
        &tree.lines,
        &mut survey,
    );
    // Ubuntu's installer puts LUKS on this zvol, which a listing does not show.
    let children = zfs::plain_children(&cleaned)
        .into_iter()
        .filter(|name| name != "rpool/keystore");
    survey.add_unencrypted(children, Unencrypted::Dataset);
    survey.add_filesystems(tree.filesystems);
    Paste { survey, drivers }
}

/// The volumes in the pieces of a text, and the lines of the pieces that were read, counted from 0.
fn read_pieces(text: &str) -> (Vec<Volume>, Vec<Range<usize>>) {
    let mut volumes = Vec::new();
    let mut lines = Vec::new();
    let mut start = 0;
    for piece in pieces::split(text) {
        let end = start + piece.lines().count();
        let piece = fields::unfolded(piece);
        if let Some(volume) = PIECE_READERS.iter().find_map(|read| read(&piece)) {
            volumes.push(volume);
            lines.push(start..end);
        }
        if volumes.len() > MOST {
            break;
        }
        start = end;
    }
    (volumes, lines)
}

fn covers(ranges: &[Range<usize>], line: usize) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= line));
    next.is_some_and(|range| range.contains(&line))
}

/// Takes up the messages that are understood, and counts each other line that could matter and was not read.
fn account<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    pieces: &[Range<usize>],
    trees: &[Range<usize>],
    survey: &mut Survey,
) {
    let setting = regex!(
        r"(?ix) ^\W*(?: PBKDF | Iterations | Time\ cost | Cipher(?:\ name|\ mode)? | keysize | MK\ bits | integrity | tpm2-[a-z-]+ | Key\ ?Slot(?:\ [0-9]+)? ) \s*: \s*\S
        | ^[\s\w:]*\b(?:argon2id?|pbkdf2)\b.*[0-9]{4}"
    );
    let branch = regex!(r"^[\s│|]*(?:[├└]─|[|`]-)\w");
    let is_trim_judged = survey.volumes.iter().any(|one| one.discards.disk_accepts);

    for (at, (number, line)) in lines.enumerate() {
        if let Some(message) = Message::of(line) {
            survey.messages.push(message);
            continue;
        }
        let is_complaint =
            paste::is_complaint(line) && !(is_trim_judged && line.contains(FSTRIM_FAILED));
        let is_lost = (setting.is_match(line) && !covers(pieces, at))
            || (branch.is_match(line) && !covers(trees, at));
        if is_complaint || is_lost || paste::speed().is_match(line) {
            survey.unread.extend([number]);
        }
    }
}

fn locate_key_file(volume: &mut Volume, filesystems: &[Filesystem]) {
    let named = volume
        .boot_entries()
        .find_map(|entry| Some(entry.key_file()?.path));
    // lsblk does not list the filesystems in memory, which are mounted there.
    if let Some(path) = named.or(volume.dataset_key.clone())
        && !crate::is_in_any(&path, &["/dev", "/run", "/tmp"])
        && let Some(filesystem) = Filesystem::holding(filesystems, &path)
    {
        volume.key_copies.push(KeyCopy {
            path,
            storage: filesystem.storage.clone(),
            ..KeyCopy::default()
        });
    }
}

//! Ciphers, stacks and work as people call them.

use cipher::{Iv, Keyed, Security};
use itertools::Itertools;
use results::analysis::{Grid, Work, varied};
use results::case::{Direction, Layer, Parameters, Rw, Setting, Setup};
use system::text::{capitalised, count, list};

/// "AES-XTS", or the spec itself where a short name would leave out something that matters.
pub fn mode(keyed: &Keyed) -> String {
    let spec = &keyed.spec;
    let is_usual = spec.api.is_none() && spec.key_count == 1 && spec.known().is_some();
    let cipher = if spec.cipher == "aes" {
        "AES".into()
    } else {
        capitalised(&spec.cipher)
    };

    match (spec.cipher.as_str(), spec.iv) {
        ("xchacha20,aes", None | Some(Iv::Plain64)) if spec.mode == "adiantum" => "Adiantum".into(),
        ("xchacha12,aes", None | Some(Iv::Plain64)) if spec.mode == "adiantum" => {
            "Adiantum (XChaCha12)".into()
        }
        (_, None | Some(Iv::Plain64)) if is_usual => {
            format!("{cipher}-{}", spec.mode.to_uppercase())
        }
        (_, Some(Iv::Essiv)) if is_usual => format!("{cipher}-{}-ESSIV", spec.mode.to_uppercase()),
        _ => spec.to_string(),
    }
}

/// "AES-XTS with a 512-bit key". Adiantum has only one key size.
pub fn keyed(keyed: &Keyed) -> String {
    match keyed.spec.mode.as_str() {
        "adiantum" => mode(keyed),
        _ => format!("{} with a {}-bit key", mode(keyed), keyed.bits),
    }
}

pub fn cipher(setup: &Setup) -> String {
    match &setup.ciphers()[..] {
        _ if setup.is_baseline() => "no encryption".into(),
        [] => setup.name(),
        [only] => keyed(only),
        several => list(several.iter().map(mode), "and"),
    }
}

/// The same for a table: "AES-XTS, 512-bit key".
pub(crate) fn cipher_label(setup: &Setup) -> String {
    match &setup.ciphers()[..] {
        [] if setup.is_baseline() => "No encryption".into(),
        [only] if only.spec.mode != "adiantum" => format!("{}, {}-bit key", mode(only), only.bits),
        _ => cipher(setup),
    }
}

/// "ext4 on dm-crypt on RAID-5".
pub fn stack(setup: &Setup) -> String {
    let name = |layer: &Layer| {
        Setting::Scheme
            .value(setup)
            .filter(|_| layer.encrypts())
            .unwrap_or_else(|| layer.title())
    };
    setup.layout().layers().iter().rev().map(name).join(" on ")
}

/// What tells a workload from its siblings: "4 KiB, depth 32".
pub fn details(work: &Work) -> Vec<String> {
    let all: [fn(&Parameters) -> Option<String>; 5] = [
        |work| work.block_size.map(|size| size.to_string()),
        |work| {
            work.threads
                .map(|threads| count(threads as usize, "thread"))
        },
        |work| work.iodepth.map(|depth| format!("depth {depth}")),
        |work| work.read_percent.map(|share| format!("{share}% reads")),
        |work| work.buffered.then(|| "buffered".into()),
    ];
    let tells = |detail: &&fn(&Parameters) -> Option<String>| {
        work.siblings
            .iter()
            .any(|other| detail(other) != detail(&work.parameters))
    };
    all.iter()
        .filter(tells)
        .filter_map(|detail| detail(&work.parameters))
        .collect()
}

/// "random writes", or for a column's head "rand. writes".
pub(crate) fn kind_of_work(work: &Work, is_short: bool) -> String {
    let requests = match work.direction {
        Direction::Read => "reads",
        Direction::Write => "writes",
        Direction::Encrypt => return "encryption".into(),
        Direction::Decrypt => return "decryption".into(),
    };
    let (short, long) = match work.parameters.rw {
        None => return requests.into(),
        Some(Rw::Files) if is_short => return format!("file {requests}"),
        Some(Rw::Files) => return format!("{requests} of small files"),
        Some(_) if work.parameters.background && is_short => return "during a write".into(),
        Some(_) if work.parameters.background => return format!("{requests} during a large write"),
        Some(_) if work.parameters.fdatasync => ("flushed", "flushed"),
        Some(rw) if rw.is_random() => ("rand.", "random"),
        Some(_) => ("seq.", "sequential"),
    };
    format!("{} {requests}", if is_short { short } else { long })
}

/// "random writes (depth 32)".
pub fn work(work: &Work) -> String {
    let name = kind_of_work(work, false);
    match details(work) {
        none if none.is_empty() => name,
        details => format!("{name} ({})", details.join(", ")),
    }
}

/// A setup by its value of one setting, to follow "with".
pub fn setting(setting: Setting, setup: &Setup) -> String {
    let unset = match setting {
        Setting::Scheme | Setting::Placement | Setting::Array | Setting::Filesystem => {
            return stack(setup);
        }
        Setting::Integrity => "no integrity",
        Setting::Flags => "no flags",
        Setting::Driver => "the usual driver",
        Setting::StripeCache => "the usual stripe cache",
        Setting::Run => "the first run",
        Setting::Member
        | Setting::SectorSize
        | Setting::Chunk
        | Setting::Offset
        | Setting::Checksum => "the defaults",
    };
    setting.value(setup).unwrap_or(unset.into())
}

/// How `new` differs from `old`, but for its cipher and its layers: "4096-byte sectors and no_read_workqueue".
pub fn settings(new: &Setup, old: &Setup) -> String {
    let changed = Setting::all().filter(|one| !one.is_of_layout() && one.differs(new, old));
    match list(changed.map(|one| setting(one, new)), "and") {
        none if none.is_empty() => "the same settings".into(),
        changes => changes,
    }
}

/// A label for each line of a grid, which shows all that tells it from the others.
pub fn lines(grid: &Grid) -> Vec<String> {
    let Some(subject) = grid.subject().map(|line| line.setup) else {
        return Vec::new();
    };
    let cases = &grid.results.record.header.cases;
    let is_of_volume = grid.results.record.header.setup_in_use().is_some();
    let encrypted = || {
        grid.lines
            .iter()
            .map(|line| line.setup)
            .filter(|setup| !setup.is_baseline())
    };
    let has_stacks = encrypted().any(|setup| setup.layout() != subject.layout());
    let has_ciphers = encrypted().any(|setup| setup.ciphers() != subject.ciphers());
    let has_no_baseline = grid.results.has_encrypted_baseline();

    let mut shown = varied(cases);
    shown.retain(|one| encrypted().any(|setup| one.differs(setup, subject)));
    shown.extend([Setting::Integrity, Setting::Flags, Setting::Driver]);

    let mut labels = Vec::new();
    for line in &grid.lines {
        let setup = line.setup;
        let mut parts = Vec::from_iter(has_stacks.then(|| stack(setup)));
        if has_ciphers || !has_stacks {
            let rating = line.rows[0]
                .security
                .filter(|security| *security != Security::Sound);
            parts.push(
                cipher_label(setup)
                    + &rating
                        .map(|rating| format!(" ({rating})"))
                        .unwrap_or_default(),
            );
        }
        let own = Setting::all().filter(|one| shown.contains(one) && !one.is_of_layout());
        parts.extend(own.filter_map(|one| one.value(setup)));

        labels.push(if setup.is_baseline() && has_no_baseline {
            "Existing encryption only".into()
        } else if setup.is_baseline() && is_of_volume {
            "Bare disk".into()
        } else if setup == subject && is_of_volume {
            if setup.is_in_use() {
                "Your volume"
            } else {
                "Your settings"
            }
            .into()
        } else if setup != subject
            && !setup.is_baseline()
            && !has_stacks
            && setup.ciphers() == subject.ciphers()
        {
            format!("Same, with {}", settings(setup, subject))
        } else if has_no_baseline {
            format!("Plus {}", parts.join(", "))
        } else {
            parts.join(", ")
        });
    }
    labels
}

//! The sentences about a fault that depend on its figures.

use cipher::kdf::Cost;
use system::text::{count, list};
use system::units::{Bytes, about_seconds};
use volume::audit::SlotTime;
use volume::audit::{SlowUnlock, Unjudged, WeakKdf};
use volume::unlock::Wait;
use volume::{HeaderTrouble, Issuer, KeyCopy, LayerKind, Mode, Reencryption, StackLayer};

pub fn slot_name(number: Option<u32>) -> String {
    number.map_or("A key slot".into(), |number| format!("Key slot {number}"))
}

pub fn key_copy(copy: &KeyCopy) -> String {
    let path = copy.path.display();
    if copy.is_initramfs {
        format!("The initramfs {path}, which holds the key,")
    } else {
        path.to_string()
    }
}

pub fn plaintext(plain: Option<Bytes>, encrypted: Option<Bytes>, mode: Option<Mode>) -> String {
    let cause = match mode {
        Some(Mode::Decrypt) => "The volume is being decrypted",
        Some(_) => "Encryption is unfinished",
        None => "The volume has a linear segment",
    };
    let extent = match (encrypted, plain) {
        (Some(Bytes(0)), Some(plain)) => format!("all {plain} are plaintext"),
        (Some(Bytes(0)), None) => "all of the data is plaintext".into(),
        (Some(done), _) => {
            format!(
                "only {} bytes ({done}) are encrypted, and the rest of the device is plaintext",
                done.0
            )
        }
        (None, Some(plain)) => format!("{plain} are plaintext"),
        (None, None) => "part of the data is plaintext".into(),
    };
    format!("{cause}: {extent}, which anyone can read without a passphrase.")
}

pub fn reencrypting(state: &Reencryption, requirements: &[String]) -> String {
    let mut signs = requirements.to_vec();
    signs.extend(
        state
            .slot
            .zip(state.mode)
            .map(|(slot, mode)| format!("keyslot {slot} in mode {mode}")),
    );
    let signs = if signs.is_empty() {
        String::new()
    } else {
        format!(" ({})", signs.join(", "))
    };

    let outcome = match state.mode {
        Some(Mode::Decrypt) => " Finishing it leaves all of the data as plaintext.",
        _ => "",
    };
    format!("A re-encryption is in progress: it was begun and not finished{signs}.{outcome}")
}

pub fn short_iv(reach: Bytes, size: Option<Bytes>) -> String {
    let effect = match size {
        Some(size) if size > reach => {
            format!("this volume has {size}, so sectors share IVs and equal data shows as equal")
        }
        Some(size) => format!("at {size} that does no harm, unless the volume grows"),
        None => "this volume's size is not shown".into(),
    };
    format!("The 32-bit plain IV repeats after {reach}; {effect}.")
}

pub fn trim_blocked(layers: &[StackLayer], issuer: Option<Issuer>) -> String {
    let name = |layer: &StackLayer| {
        format!(
            "the {} {}",
            match layer.kind {
                LayerKind::Crypt => "dm-crypt mapping",
                LayerKind::Integrity => "dm-integrity mapping",
                LayerKind::Lvm => "logical volume",
                LayerKind::Raid => "RAID array",
                LayerKind::Other => "device",
                LayerKind::Unseen => "mapping",
            },
            layer.name
        )
        .trim_end()
        .to_string()
    };
    let issuer = match issuer {
        Some(Issuer::Timer) => {
            " fstrim.timer sends them every week, and says nothing when they are blocked."
        }
        Some(Issuer::Cron) => " A cron job sends them.",
        Some(Issuer::MountOption) => " The filesystem is mounted to send them.",
        Some(Issuer::Nothing { .. }) => {
            " Nothing sends them either: there is no fstrim timer and no discard mount option."
        }
        None => "",
    };
    format!(
        "Discards (TRIM) are blocked by {}, and do not reach the disk. An SSD then cannot tell which blocks are \
         free, so its writes get slower over time.{issuer}",
        list(layers.iter().map(name), "and")
    )
}

pub fn slow_unlock(slow: &SlowUnlock) -> String {
    let SlotTime {
        slot: slowest,
        cost,
        seconds,
    } = &slow.slowest;
    let machine = if slow.is_measured {
        "on this machine"
    } else {
        "on a typical laptop"
    };
    let wait = |wait: &Wait| {
        let slots = if wait.tried_first.len() > 1 {
            "slots"
        } else {
            "slot"
        };
        let after = (!wait.tried_first.is_empty()).then(|| {
            format!(
                ", as it is tried after {slots} {}",
                list(&wait.tried_first, "and")
            )
        });
        format!(
            " With the passphrase of slot {}, unlocking takes {}{}.",
            wait.slot,
            about_seconds(wait.seconds),
            after.unwrap_or_default()
        )
    };
    let grub = if slow.waits.iter().any(|wait| wait.in_grub > 0.0) {
        " These times include GRUB, which unlocks the volume first and is several times slower; its part is a rough estimate."
    } else {
        ""
    };
    let cost = match cost {
        Cost::Pbkdf2 { iterations, .. } if slow.is_lower_bound => {
            format!("PBKDF2 with {iterations} iterations")
        }
        Cost::Pbkdf2 { .. } | Cost::Argon2 { .. } => cost.to_string(),
    };
    let bound = if slow.is_lower_bound {
        " The hash or key size is not shown, so the quickest is assumed."
    } else {
        ""
    };
    format!(
        "Key slot {slowest} is slow to open: it uses {cost}, which takes {} {machine}.{}{grub}{bound}",
        about_seconds(*seconds),
        slow.waits.iter().take(4).map(wait).collect::<String>()
    )
}

pub fn weak_kdf(holder: &str, weakness: WeakKdf, tokens: &[String]) -> String {
    let quickly = "so passphrases can be guessed by brute force at great speed";
    let function = match weakness {
        WeakKdf::FewIterations(0) => format!("no PBKDF2 at all, {quickly}"),
        WeakKdf::FewIterations(few) => format!("PBKDF2 with only {few} iterations, {quickly}"),
        WeakKdf::TrueCrypt => format!("TrueCrypt's PBKDF2 with at most 2000 iterations, {quickly}"),
        WeakKdf::SingleHash => format!("one hash without a salt, {quickly}"),
        WeakKdf::Pbkdf2 => {
            "PBKDF2, which needs no memory, so GPUs guess passphrases quickly (brute force)".into()
        }
        WeakKdf::LittleMemory(memory) => {
            format!("Argon2 with only {memory}, which does little against brute force on GPUs")
        }
        WeakKdf::Argon2i => {
            "Argon2i, which resists time-memory trade-off attacks less well than Argon2id".into()
        }
    };

    let no_excuse = match tokens {
        [] => String::new(),
        _ => format!(
            " Its token ({}) is not of a kind that supplies a random key.",
            tokens.join(", ")
        ),
    };
    format!("{holder} uses {function}.{no_excuse}")
}

pub fn not_judged(parts: &[Unjudged]) -> String {
    let name = |part: &Unjudged| match part {
        Unjudged::Type => "whether this mapping is encrypted, and how".into(),
        Unjudged::SlotToken => "whether a token's random key opens the slot that has PBKDF2".into(),
        Unjudged::Lines(unread) => format!(
            "{} with figures, settings, errors or warnings ({})",
            count(unread.count, "line"),
            unread.numbers()
        ),
        Unjudged::DataCipher => "the data cipher".into(),
        Unjudged::KeySize => "the key size".into(),
        Unjudged::SectorSize => "the sector size".into(),
        Unjudged::Keyslots => "the key slots, if it has any".into(),
        Unjudged::RestOfHeader => "the rest of the header".into(),
        Unjudged::SlotCost => "how a key slot is protected".into(),
        Unjudged::Iterations => "the iterations that protect the passphrase".into(),
        Unjudged::DetachedHeader => "the header, which is not on the data's device".into(),
        Unjudged::Header(HeaderTrouble::Unreadable(why)) => {
            format!("the header, which cannot be read ({why})")
        }
        Unjudged::Header(HeaderTrouble::DamagedCopy) => {
            "one of the header's two copies, which is damaged".into()
        }
        Unjudged::Header(HeaderTrouble::BrokenJson) => {
            "the JSON, which is cut short or malformed".into()
        }
        Unjudged::Unknown(names) => format!("what the header means by {}", list(names, "and")),
        Unjudged::UnknownSegment => "a part of the mapping that is not dm-crypt's".into(),
        Unjudged::Priorities => "the drivers' priorities".into(),
        Unjudged::AesDrivers => "any driver of AES".into(),
        Unjudged::EmptyPassphrase(slots) => format!(
            "whether key slot {} opens with an empty passphrase (the try needs cryptsetup, free memory, and time, which \
             a longer --unlock-time allows)",
            list(slots, "or")
        ),
        Unjudged::TokenPolicy => {
            "what its token demands (luksDump --dump-json-metadata shows that)".into()
        }
        Unjudged::KeySource => {
            "where its key comes from (a passphrase would be hashed only once)".into()
        }
        Unjudged::NextBoot(why) => format!(
            "whether the next boot can unlock it ({})",
            why.subject
                .as_deref()
                .unwrap_or("the initramfs does not show how it would")
        ),
        Unjudged::Crypttab(why) => format!("/etc/crypttab, which cannot be read ({why})"),
    };
    format!(
        "Not shown or not understood, and so not judged: {}.",
        list(parts.iter().map(name), "and")
    )
}

pub fn slow_unlock_in_brief(slow: &SlowUnlock) -> String {
    let longest = slow
        .waits
        .iter()
        .map(|wait| wait.seconds)
        .fold(0.0, f64::max);
    let slowest = slow.slowest.slot;
    let verb = match (slow.is_measured, slow.waits.len()) {
        (false, _) => "would usually take",
        (true, 1) => "takes",
        (true, _) => "can take",
    };
    let in_grub = slow
        .waits
        .iter()
        .map(|wait| wait.in_grub)
        .fold(0.0, f64::max);
    let half = longest / 2.0;
    let mut waits = slow.waits.iter();
    let is_tried_first = waits.any(|wait| wait.tried_first.first() == Some(&slowest));
    let cause = if in_grub > half {
        format!("{} of it in GRUB", about_seconds(in_grub))
    } else if is_tried_first && slow.slowest.seconds > half {
        format!("as key slot {slowest} is slow and is tried first")
    } else if slow.slowest.seconds > half {
        format!("as key slot {slowest} is slow")
    } else {
        "as several key slots are tried in turn".into()
    };
    let more = if slow.is_lower_bound { " or more" } else { "" };
    format!(
        "Unlocking {verb} {}{more}, {cause}.",
        about_seconds(longest)
    )
}

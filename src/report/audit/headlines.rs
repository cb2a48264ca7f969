//! Each fault in one short sentence. None holds a name that the volume's owner chose, since they are
//! also shown on a screen that is made to be posted.

use super::findings::slot_name;
use crate::analysis::audit::{Fault, SlowUnlock};
use crate::cipher::Security;
use crate::units::about_seconds;

pub fn headline(fault: &Fault) -> String {
    match fault {
        Fault::KeyExposed => "This text contains the volume key.".into(),
        Fault::Plaintext { .. } => "Part of the volume is not encrypted.".into(),
        Fault::PlainMember => "The filesystem also uses a device that is not encrypted.".into(),
        Fault::PlainPath => "This path is not encrypted.".into(),
        Fault::PlainSwap => "Swap is not encrypted, so it can leak data and keys.".into(),
        Fault::Reencrypting { .. } => "A re-encryption has not finished.".into(),
        Fault::ClearKey { .. } => "The volume opens without any secret.".into(),
        Fault::HardwareOnly => "Only the drive's firmware encrypts the data.".into(),
        Fault::ShortIv { .. } => "The cipher's 32-bit IV repeats on large volumes.".into(),
        Fault::Cipher { cipher, rating } => match rating.security {
            Security::Broken => format!("The cipher {cipher} is broken."),
            Security::Legacy => format!("The cipher {cipher} is outdated."),
            _ => format!("cryptmark cannot rate the cipher {cipher}."),
        },
        Fault::SlowCipher => "The dataset uses AES-CCM, and AES-GCM is faster.".into(),
        Fault::Luks1 { .. } => "The header is LUKS1, which protects passphrases less well.".into(),
        Fault::WeakKdf { is_zfs: true, .. } => "The passphrase can be guessed too quickly.".into(),
        Fault::WeakKdf { slot, .. } => format!(
            "{} lets passphrases be guessed too quickly.",
            slot_name(*slot)
        ),
        Fault::TrimBlocked { layers, .. } => {
            let kind = layers.first().map_or("a layer", |layer| layer.kind.word());
            format!("TRIM stops at the {kind} layer, so the SSD slows down as it fills.")
        }
        Fault::SlowUnlock(slow) => slow_unlock(slow),
        Fault::SmallSectors {
            disk_is_known: true,
        } => "The volume uses 512-byte sectors on a disk with 4096-byte ones.".into(),
        Fault::SmallSectors { .. } => {
            "The volume uses 512-byte sectors, and larger ones may be faster.".into()
        }
        Fault::Misaligned { .. } => "The data is not aligned to the RAID stripe.".into(),
        Fault::GenericDriver { .. } => "AES runs on a slow driver.".into(),
        Fault::SwapByName { .. } => "crypttab could overwrite the wrong disk at boot.".into(),
        Fault::ImplicitCipher { .. } => {
            "crypttab relies on default settings that can change.".into()
        }
        Fault::Discards => "TRIM is on, which shows how full the volume is.".into(),
        Fault::NotJudged(_) => "Some things could not be checked.".into(),
    }
}

fn slow_unlock(slow: &SlowUnlock) -> String {
    let longest = slow
        .waits
        .iter()
        .map(|wait| wait.seconds)
        .fold(0.0, f64::max);
    let (slowest, ..) = slow.slowest;
    let verb = match (slow.is_measured, slow.waits.len()) {
        (false, _) => "would usually take",
        (true, 1) => "takes",
        (true, _) => "can take",
    };
    let cause = if slow
        .waits
        .iter()
        .any(|wait| wait.in_grub > wait.seconds / 2.0)
    {
        "most of it in GRUB".into()
    } else if slow
        .waits
        .iter()
        .any(|wait| wait.tried_first.first() == Some(&slowest))
        && slow.slowest.2 > longest / 2.0
    {
        format!("as key slot {slowest} is slow and is tried first")
    } else if slow.slowest.2 > longest / 2.0 {
        format!("as key slot {slowest} is slow")
    } else {
        "as several key slots are tried in turn".into()
    };
    format!("Unlocking {verb} {}, {cause}.", about_seconds(longest))
}

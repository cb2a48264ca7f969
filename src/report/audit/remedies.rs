//! What to do about a finding: which fix to apply, or why none is given.

use super::findings::manual_remedy;
use crate::analysis::audit::{Finding, Proposal, Remedy};
use crate::fix::{Change, DEVICE};
use crate::text::list;
use crate::volume::{Reason, VolumeFormat, Withheld};
use std::collections::BTreeSet;

pub fn advise(finding: &Finding) -> String {
    match &finding.remedy {
        Remedy::Manual => manual_remedy(&finding.fault).into(),
        Remedy::Change(proposals) => proposals.iter().map(proposal).collect::<Vec<_>>().join(" "),
        Remedy::Dump { .. } | Remedy::ListDrivers => {
            "Audit the whole output of this command, which only reads.".into()
        }
    }
}

/// "fix 2", or "fixes 1 and 2".
pub fn fix_numbers(finding: &Finding) -> Option<String> {
    let numbers: BTreeSet<usize> = finding.fixes().map(|place| place + 1).collect();
    let noun = if numbers.len() == 1 { "fix" } else { "fixes" };
    (!numbers.is_empty()).then(|| format!("{noun} {}", list(numbers, "and")))
}

pub fn reading_command(finding: &Finding) -> Option<String> {
    let (action, detached) = match finding.remedy {
        Remedy::ListDrivers => return Some("cat /proc/crypto".into()),
        Remedy::Dump {
            format: Some(VolumeFormat::BitLocker),
            ..
        } => ("bitlkDump", false),
        Remedy::Dump {
            format: Some(VolumeFormat::Tcrypt),
            ..
        } => ("tcryptDump", false),
        Remedy::Dump { detached, .. } => ("luksDump", detached),
        _ => return None,
    };
    Some(format!(
        "cryptsetup {action} {}",
        if detached { "YOUR_HEADER" } else { DEVICE }
    ))
}

pub fn proposal(
    Proposal {
        change,
        format,
        outcome,
    }: &Proposal,
) -> String {
    match outcome {
        Ok(place) => format!("{}: see fix {}.", goal(change), place + 1),
        Err(why) if why.reason == Reason::NotLuks => copy(change, *format),
        Err(why) => format!("{}, but no steps are given. {}", goal(change), reason(why)),
    }
}

fn goal(change: &Change) -> String {
    match change {
        Change::Cipher(keyed) => format!("The volume should be re-encrypted with {}", keyed.spec),
        Change::Key => "If the text was shared, the volume needs a new key".into(),
        Change::SectorSize => "4096-byte sectors should be faster".into(),
        Change::HeaderVersion => "The header should be LUKS2".into(),
        Change::StrongerKdf { .. } => "The slot should have a stronger key derivation".into(),
        Change::FasterKdf { slot } => format!("Slot {slot} could have a lower cost"),
        Change::Priority { slot } => format!("Slot {slot} could be tried first"),
        Change::Resume => "It has to be resumed and run to its end".into(),
        Change::Discards => "They can be let through".into(),
        Change::Flags(flags) => format!("The flags are to be {flags}"),
    }
}

fn copy(change: &Change, format: Option<VolumeFormat>) -> String {
    let target = match (format, change) {
        (_, Change::Flags(_)) => {
            return "Steps for changing flags are given only for LUKS volumes.".into();
        }
        (Some(VolumeFormat::Geli), Change::Cipher(_)) => "GELI provider with AES-XTS",
        (Some(VolumeFormat::Geli), Change::SectorSize) => "GELI provider with 4096-byte sectors",
        (Some(VolumeFormat::Geli), _) => "GELI provider",
        (_, Change::Cipher(_)) => "volume with AES-XTS (aes-xts-plain64)",
        (_, Change::SectorSize) => "volume with 4096-byte sectors",
        (_, Change::StrongerKdf { .. }) => "VeraCrypt or LUKS2 volume",
        _ => "volume with a new key",
    };
    format!("Back up, and copy the data to a new {target}: this one cannot be changed in place.")
}

/// Why a change is not offered, as whole sentences.
pub fn reason(why: &Withheld) -> String {
    let subject = |otherwise: &str| why.subject.clone().unwrap_or(otherwise.into());
    let text: &str = match why.reason {
        Reason::UnknownToken => &format!(
            "cryptmark does not know the token {}, and the change could break it.",
            subject("in its header")
        ),
        Reason::TokenSlots => &format!(
            "A re-encryption needs the passphrase of every slot, and nobody knows the one that the token {} supplies. \
             Check that a passphrase works, remove that enrolment, audit again, and enrol again at the end.",
            subject("of one slot")
        ),
        Reason::Homed => {
            "The volume has a systemd-homed token, which a change from outside could break. Use homectl."
        }
        Reason::NoKnownSecret => "cryptsetup would ask for a passphrase that only a token knows.",
        Reason::BootNotSeen => match &why.subject {
            Some(file) => {
                &format!("{file} could not be read, so it is not known how the volume is unlocked.")
            }
            None => {
                "A new key renumbers the key slots, and it is not known whether the boot depends on them. Run \
                     `sudo cryptmark audit` on that machine, or add the volume's line from /etc/crypttab to the text."
            }
        },
        Reason::UnknownBoot => {
            "It is unlocked early in the boot, but neither crypttab nor the kernel command line says how."
        }
        Reason::UnknownOption => &format!(
            "cryptmark does not know {}, and the change could break it.",
            subject("one of its boot options")
        ),
        Reason::PinnedSlot => &format!(
            "A re-encryption renumbers the key slots, and {} would then lock you out. Remove that option, check \
             that the machine still boots, and audit again.",
            subject("a boot option that names a slot")
        ),
        Reason::PinnedKey => &format!(
            "A re-encryption replaces the volume key, and {} depends on it.",
            subject("a boot option")
        ),
        Reason::DerivedKey => &format!(
            "The key of {} is derived from this volume's, and it would no longer open.",
            subject("another volume")
        ),
        Reason::KeyFile => &format!(
            "A re-encryption needs the secret of every slot, and cryptsetup cannot take the key file {} for one of \
             them. Remove the key file's slot, audit again, and add it back at the end.",
            subject("that unlocks the volume")
        ),
        Reason::OtherSystem => &format!(
            "Another installation is mounted from it at {}, whose boot may depend on these settings. Run the audit on that system.",
            subject("a folder")
        ),
        Reason::UnknownInitramfs => {
            "The initramfs would have to be rebuilt, and it is not clear which tool builds it here."
        }
        Reason::UneditableEntry => &format!(
            "Its options in {} would have to change, and cannot be edited safely by a command.",
            subject("the boot settings")
        ),
        Reason::InUse => {
            "That needs the volume to be closed. Unmount it and audit again; for the root filesystem, do that from a rescue system."
        }
        Reason::OldCryptsetup => &format!("That needs cryptsetup {} or later.", subject("2.5")),
        Reason::AtLowestCost => "Its cost is already close to the lowest that is safe.",
        Reason::NotLuks => "Only LUKS2 can be changed in place, and this volume is not LUKS.",
        Reason::Luks1 => "That needs LUKS2: convert the header first, then audit again.",
        Reason::HeaderNotSeen => {
            "The whole header was not seen: audit the device itself, or all of cryptsetup \
             luksDump."
        }
        Reason::HeaderNotUnderstood => {
            "The header is damaged, or has parts that cryptmark does not know."
        }
        Reason::DetachedHeader => {
            "The header is detached, and nothing can check that it is paired with the right \
             device."
        }
        Reason::HeaderCopy => "This is only a copy of a header: audit the device itself.",
        Reason::Reencrypting => "A re-encryption is under way, and has to finish first.",
        Reason::MidWrite => {
            "cryptsetup is at work on it, or died in mid-write. Let it finish; if none is \
             running, open the volume afresh, which recovers it, and audit again."
        }
        Reason::LegacyReencryption => {
            "It was begun by an older method, whose state may lie in files of the folder where \
             it was started. Keep those, copy the device, and read cryptsetup-reencrypt(8)."
        }
        Reason::Integrity => {
            "A volume with integrity protection cannot be changed in place: copy the data to a \
             new one."
        }
        Reason::Opal => {
            "A volume that uses OPAL cannot be changed in place: copy the data to a new one."
        }
        Reason::WrappedKey => {
            "Its key is wrapped by the machine's hardware, and cryptsetup cannot make another."
        }
        Reason::ClearKey => "A key slot gives the key away: copy the data to a new volume.",
        Reason::NoKeyslot => "No key slot opens the volume.",
        Reason::NoRoomInHeader => "The header has no room for that: copy the data to a new volume.",
        Reason::UnsupportedCipher => {
            "cryptsetup may not manage that with this cipher: copy the data to a new volume."
        }
        Reason::HoldsBoot => {
            "GRUB unlocks this volume, since /boot is on it, and might be unable to do so afterwards."
        }
        Reason::ReadOnly => "The volume is open read-only.",
        Reason::NotOpen => {
            "What the volume holds was not inspected: XFS with sectsz=512, blocks under 4096 \
             bytes or a partition table would become unreadable, also under LVM. To check, open \
             it and run cryptmark audit on that machine as root."
        }
        Reason::AlreadyLargeSectors => "It has 4096-byte sectors already.",
        Reason::SmallPhysicalSectors => {
            "The disk reports smaller physical sectors, so a power cut could tear a 4096-byte \
             one."
        }
        Reason::Unaligned => "The volume's start or size is not a multiple of 4096 bytes.",
        Reason::SmallFilesystemBlocks => {
            "A filesystem on it works in units under 4096 bytes (XFS's sectsz, or the block \
             size), and would no longer mount. Only making that filesystem again changes this."
        }
        Reason::PartitionTable => {
            "It holds a partition table, which counts in sectors and would point to the wrong \
             places."
        }
        Reason::UnseenLvm => {
            "Not all of its LVM volumes could be inspected: that needs lvm, a group on this \
             device alone, and every volume linear and active. XFS with sectsz=512 on one would \
             no longer mount."
        }
        Reason::UnknownContent => {
            "It holds something that cryptmark does not recognise, which may depend on 512-byte \
             sectors."
        }
    };
    text.into()
}

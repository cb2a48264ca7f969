//! What to do about a finding: the change in words, or why none is offered.

use super::{findings, reason};
use itertools::Itertools;
use volume::audit::{Finding, Proposal, Remedy};
use volume::plan::Change;
use volume::{Reason, VolumeFormat};

pub fn advise(finding: &Finding) -> String {
    let command = match &finding.remedy {
        Remedy::Manual => return findings::of(&finding.fault).remedy.into(),
        Remedy::Change(proposals) => {
            return proposals.iter().map(proposal).join(" ");
        }
        Remedy::ListDrivers => "cat /proc/crypto",
        Remedy::Dump {
            format: Some(VolumeFormat::BitLocker),
            ..
        } => "cryptsetup bitlkDump /dev/YOUR_DEVICE",
        Remedy::Dump {
            format: Some(VolumeFormat::Tcrypt),
            ..
        } => "cryptsetup tcryptDump /dev/YOUR_DEVICE",
        Remedy::Dump {
            format: Some(VolumeFormat::Geli),
            ..
        } => "geli dump YOUR_PROVIDER",
        Remedy::Dump { detached: true, .. } => "cryptsetup luksDump YOUR_HEADER",
        Remedy::Dump {
            detached: false, ..
        } => "cryptsetup luksDump /dev/YOUR_DEVICE",
    };
    format!("Audit the whole output of `{command}`.")
}

/// Leaves out that a paste did not show enough for a change: the page ends by saying where to run `fix`.
pub fn for_a_paste(finding: &Finding) -> String {
    if let [only] = finding.proposals()
        && let Some(Err(why)) = &only.outcome
        && [Reason::HeaderNotSeen, Reason::NotOpen].contains(&why.reason)
    {
        return format!("{}.", goal(&only.change, only.format));
    }
    advise(finding)
}

pub fn proposal(
    Proposal {
        change,
        format,
        outcome,
    }: &Proposal,
) -> String {
    match outcome {
        None | Some(Ok(_)) => format!("{}.", goal(change, *format)),
        Some(Err(why)) if why.reason == Reason::NotLuks => copy(change, *format),
        Some(Err(why)) if why.reason == Reason::HoldsBoot && *change == Change::HeaderVersion => {
            "Keep that format, and use a long passphrase: GRUB unlocks this volume, and may not read LUKS2.".into()
        }
        Some(Err(why)) if why.reason == Reason::AtLowestCost => {
            "That key slot cannot safely be made quicker on this machine.".into()
        }
        Some(Err(why)) => format!("{}, but no fix is offered. {}", goal(change, *format), reason(why)),
    }
}

fn goal(change: &Change, format: Option<VolumeFormat>) -> String {
    match change {
        Change::Cipher(keyed) => format!("The volume should be re-encrypted with {}", keyed.spec),
        Change::Key => "If the text was shared, the volume needs a new key".into(),
        Change::SectorSize => "The volume could be re-encrypted with 4096-byte sectors".into(),
        Change::HeaderVersion => {
            "The header should be LUKS2, unless a boot loader unlocks it".into()
        }
        Change::StrongerKdf { .. } => "The slot should have a stronger key derivation".into(),
        Change::FasterKdf { slot } if format == Some(VolumeFormat::Luks1) => {
            format!("Slot {slot} could have fewer PBKDF2 iterations")
        }
        Change::FasterKdf { slot } => format!("Slot {slot} could have a quicker key derivation"),
        Change::Priority { slot } => format!("Slot {slot} could be tried first"),
        Change::Resume => "It has to be resumed and run to its end".into(),
        Change::Discards => "The volume could let TRIM through".into(),
        Change::Flags(flags) => format!("The flags are to be {flags}"),
        Change::RebuildInitramfs => "The initramfs has to be rebuilt".into(),
        Change::RepairHeader => "The damaged copy should be restored from the sound one".into(),
    }
}

fn copy(change: &Change, format: Option<VolumeFormat>) -> String {
    let target = match (format, change) {
        (_, Change::Flags(_)) => {
            return "Flags can be changed only on LUKS volumes.".into();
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

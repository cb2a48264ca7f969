//! What is wrong with a volume that exists, why, and what to do about it.

use crate::cipher::{Iv, Keyed, Security, Spec};
use crate::host::crypto::{self, Implementation};
use crate::import::volumes::{Format, Keyslot, Volume};
use crate::macros::words;
use crate::units::Bytes;

words! { Severity, "severity" { Critical = "critical", Warning = "warning", Suggestion = "suggestion" } }

#[derive(Clone, Debug)]
pub struct Finding {
    pub volume: String,
    pub severity: Severity,
    /// A fixed word for scripts.
    pub code: &'static str,
    pub reason: String,
    pub remedy: String,
    pub command: Option<String>,
}

const BACK_UP: &str = "Back up first: this rewrites every sector, and a failure on the way can lose them all.";

struct Audit<'a> {
    volume: &'a Volume,
    findings: Vec<Finding>,
}

impl Audit<'_> {
    fn add(
        &mut self,
        severity: Severity,
        code: &'static str,
        reason: String,
        (remedy, command): (String, Option<String>),
    ) {
        self.findings.push(Finding { volume: self.volume.name.clone(), severity, code, reason, remedy, command });
    }

    /// The remedy for whatever only encrypting again can change.
    fn reencrypt(&self, goal: &str, options: &str) -> (String, Option<String>) {
        match self.volume.format {
            Some(Format::Geli) => (
                format!("Copy the data to a new provider with {goal}; GELI cannot change in place. Back up first."),
                None,
            ),
            Some(Format::Plain) => (format!("Copy the data to a new LUKS2 volume with {goal}. Back up first."), None),
            _ => (
                format!("Re-encrypt with {goal}. {BACK_UP}"),
                Some(format!("cryptsetup reencrypt {options} /dev/YOUR_DEVICE")),
            ),
        }
    }

    fn cipher(&mut self, spec: &Spec) {
        let volume = self.volume;
        let remedy = match volume.format {
            Some(Format::Geli) => self.reencrypt("AES-XTS", ""),
            _ => self.reencrypt(
                "aes-xts-plain64, or Adiantum on a CPU without AES instructions",
                "--cipher aes-xts-plain64 --key-size 512",
            ),
        };
        if spec.iv == Some(Iv::Plain) && spec.mode != "ecb" {
            let unit = if volume.iv_large_sectors { volume.sector_size.unwrap_or(512) } else { 512 };
            let reach = Bytes(u64::from(unit) << 32);
            let (severity, size) = match volume.size {
                Some(size) if size > reach => (
                    Severity::Critical,
                    format!("this volume has {size}, so sectors share IVs and equal data shows as equal"),
                ),
                Some(size) => (Severity::Suggestion, format!("at {size} that does no harm, unless the volume grows")),
                None => (Severity::Warning, "this volume's size is not shown".into()),
            };
            self.add(
                severity,
                "iv-32-bit",
                format!("The 32-bit plain IV repeats after {reach}; {size}."),
                remedy.clone(),
            );
        }
        // The IV's width has been judged by the volume's size, so it is left out of the rating.
        let spec = Spec { iv: spec.iv.map(|iv| if iv == Iv::Plain { Iv::Plain64 } else { iv }), ..spec.clone() };
        let strength = volume
            .key_bits
            .filter(|_| !volume.integrity)
            .and_then(|bits| Keyed { spec: spec.clone(), bits }.strength());
        let rating = spec.rating(strength);
        let (severity, code) = match rating.security {
            Security::Sound => return,
            Security::Broken => (Severity::Critical, "broken-cipher"),
            Security::Legacy => (Severity::Warning, "legacy-cipher"),
            Security::Unknown => (Severity::Suggestion, "unknown-cipher"),
        };
        let name = volume.cipher.as_ref().map(Spec::to_string).unwrap_or_default();
        self.add(severity, code, format!("{name} is {}: {}.", rating.security, rating.reasons.join("; ")), remedy);
    }

    fn keyslot(&mut self, slot: &Keyslot) {
        let (severity, fault) = match (slot.function.as_str(), slot.iterations, slot.memory) {
            ("pbkdf2", Some(few @ ..100_000), _) => (
                Severity::Critical,
                format!(
                    "PBKDF2 with only {few} iterations, so passphrases can be guessed by brute force at great speed"
                ),
            ),
            ("pbkdf2", ..) => (
                Severity::Warning,
                "PBKDF2, which needs no memory, so GPUs guess passphrases quickly (brute force)".into(),
            ),
            (_, _, Some(memory)) if memory < Bytes::mib(64) => {
                (Severity::Warning, format!("Argon2 with only {memory}, which does little against brute force on GPUs"))
            }
            ("argon2i", ..) => (
                Severity::Suggestion,
                "Argon2i, which resists time-memory trade-off attacks less well than Argon2id".into(),
            ),
            _ => return,
        };
        let first =
            if self.volume.format == Some(Format::Luks1) { "After converting to LUKS2, change" } else { "Change" };
        let remedy = format!(
            "{first} the slot to Argon2id, unless a boot loader without Argon2 opens it. Back up the header first."
        );
        let command = format!("cryptsetup luksConvertKey --key-slot {} --pbkdf argon2id /dev/YOUR_DEVICE", slot.number);
        self.add(severity, "weak-kdf", format!("Key slot {} uses {fault}.", slot.number), (remedy, Some(command)));
    }

    fn layout(&mut self) {
        let volume = self.volume;
        if volume.sector_size == Some(512)
            && !volume.integrity
            && volume.size.is_none_or(|size| size.0.is_multiple_of(4096))
        {
            let goal = "4096-byte sectors, if it is LUKS2 and the filesystem's blocks are 4096 bytes too";
            let remedy = self.reencrypt(
                if volume.format == Some(Format::Geli) { "4096-byte sectors" } else { goal },
                "--sector-size 4096",
            );
            let cost = "eight times the calls of the cipher";
            match volume.physical_sector {
                Some(4096..) => self.add(
                    Severity::Warning,
                    "small-sectors",
                    format!("512-byte sectors on a disk with 4096-byte ones cost {cost}."),
                    remedy,
                ),
                None => self.add(
                    Severity::Suggestion,
                    "small-sectors",
                    format!("The disk is not known; if it has 4096-byte sectors, these 512-byte ones cost {cost}."),
                    remedy,
                ),
                Some(_) => {}
            }
        }
        if let Some((offset, geometry)) =
            volume.offset.zip(volume.geometry).filter(|(offset, geometry)| !offset.0.is_multiple_of(geometry.stripe.0))
        {
            let reason = format!(
                "The data offset of {offset} is off the array's {} stripe, so full-stripe writes become read-modify-write.",
                geometry.stripe
            );
            self.add(
                Severity::Warning,
                "misaligned",
                reason,
                ("Back up, and format again without --offset: cryptsetup aligns to the stripe by itself.".into(), None),
            );
        }
    }
}

fn slow_driver(volume: &str, driver: &str, has_aes: Option<bool>) -> Option<Finding> {
    let geli = driver == "software";
    // Adiantum runs AES on one block a sector, where the driver does not matter.
    let generic_aes = crypto::is_generic(driver) && driver.contains("aes-") && !driver.contains("adiantum");
    let (severity, cpu) = match has_aes {
        _ if !geli && !generic_aes => return None,
        Some(true) => (Severity::Warning, "although this CPU has AES instructions"),
        None => (Severity::Suggestion, "which is several times slower if the CPU has AES instructions"),
        Some(false) => return None,
    };
    let modules =
        if geli { "aesni or armv8crypto from loader.conf" } else { "aesni_intel (aes_ce_blk on ARM) in the initramfs" };
    Some(Finding {
        volume: volume.into(),
        severity,
        code: "generic-driver",
        reason: format!("AES runs on the generic driver ({driver}), {cpu}."),
        remedy: format!("Load {modules}, then open the volume again: it keeps the driver that it was opened with."),
        command: None,
    })
}

/// Findings on a volume, worst first. `has_aes` is of the CPU that it runs on.
pub fn volume(volume: &Volume, has_aes: Option<bool>) -> Vec<Finding> {
    let mut audit = Audit { volume, findings: Vec::new() };
    if volume.key_exposed {
        let reason = "This text holds the volume key: whoever sees it can read the volume without any passphrase.";
        audit.add(
            Severity::Critical,
            "key-exposed",
            reason.into(),
            audit.reencrypt("a new key if the text was shared", "--verbose"),
        );
    }
    volume.cipher.iter().for_each(|spec| audit.cipher(spec));
    if volume.format == Some(Format::Luks1) {
        let reason = "LUKS1 has only PBKDF2, which GPUs attack by brute force, and keeps no second copy of its header.";
        let remedy = "Convert it to LUKS2 while it is closed, if the boot loader allows. Back up the header first.";
        audit.add(
            Severity::Warning,
            "luks1",
            reason.into(),
            (remedy.into(), Some("cryptsetup convert --type luks2 /dev/YOUR_DEVICE".into())),
        );
    }
    // That every LUKS1 slot uses PBKDF2 has been said; only a very weak one is news.
    let is_news = |slot: &&Keyslot| {
        !volume.token_slots.contains(&slot.number)
            && (volume.format != Some(Format::Luks1) || slot.iterations < Some(100_000))
    };
    volume.keyslots.iter().filter(is_news).for_each(|slot| audit.keyslot(slot));
    audit.layout();
    audit.findings.extend(volume.driver.as_deref().and_then(|driver| slow_driver(&volume.name, driver, has_aes)));
    audit.findings.sort_by_key(|finding| finding.severity);
    audit.findings
}

/// The drivers that new AES volumes would get from a pasted /proc/crypto, and findings on them.
pub fn drivers(all: &[Implementation]) -> (Vec<&Implementation>, Vec<Finding>) {
    let winners: Vec<&Implementation> =
        ["xts(aes)", "cbc(aes)"].iter().filter_map(|name| crypto::best(all, name)).collect();
    let accelerated = all.iter().any(|one| one.driver.contains("aesni") || one.driver.ends_with("aes-ce"));
    let findings = winners
        .iter()
        .filter(|one| one.is_generic())
        .filter_map(|one| slow_driver(&one.name, &one.driver, accelerated.then_some(true)))
        .collect();
    (winners, findings)
}

#[cfg(test)]
mod tests {
    use super::Severity::*;
    use super::*;
    use crate::import::volumes::parse;

    fn found(text: &str) -> Vec<(Severity, &'static str)> {
        parse(text).iter().flat_map(|one| volume(one, None)).map(|finding| (finding.severity, finding.code)).collect()
    }

    #[test]
    fn the_plain_iv_is_judged_by_the_volume_s_size() {
        let table =
            |sectors: u64| found(&format!("0 {sectors} crypt aes-xts-plain :64:logon:k 0 8:1 0 1 sector_size:4096"));
        assert_eq!(table(1 << 32), [(Suggestion, "iv-32-bit")]);
        assert_eq!(table((1 << 32) + 8), [(Critical, "iv-32-bit")]);
    }

    #[test]
    fn a_pasted_key_is_flagged_and_goes_no_further() {
        let key = "5ec2e7".repeat(8) + "0123456789abcdef";
        let text = format!("> home: 0 2048 crypt aes-cbc-plain64\n> {key} 0 8:1 0");
        assert_eq!(
            found(&text),
            [(Critical, "key-exposed"), (Critical, "broken-cipher"), (Suggestion, "small-sectors")]
        );
        assert!(!format!("{:?}", parse(&text)).contains("5ec2e7"));
    }

    #[test]
    fn luks1_and_its_weak_slot_are_found() {
        let dump = "LUKS header information for /dev/x\nVersion: 1\nCipher name: aes\nCipher mode: cbc-essiv:sha256\nPayload offset: 4096\nMK bits: 256\n\
                    MK iterations: 1000\nKey Slot 0: ENABLED\n Iterations: 2000000\nKey Slot 1: ENABLED\n Iterations: 5000\nKey Slot 2: DISABLED";
        assert_eq!(
            found(dump),
            [(Critical, "weak-kdf"), (Warning, "legacy-cipher"), (Warning, "luks1"), (Suggestion, "small-sectors")]
        );
    }

    #[test]
    fn a_sound_volume_with_a_tpm_slot_gets_no_complaint() {
        let dump = "LUKS header information\nVersion: 2\nData segments:\n 0: crypt\n offset: 16777216 [bytes]\n cipher: aes-xts-plain64\n sector: 4096 [bytes]\nKeyslots:\n\
                    0: luks2\n Key: 512 bits\n PBKDF: argon2id\n Memory: 1048576\n 1: luks2\n Key: 512 bits\n PBKDF: pbkdf2\n Iterations: 1000\n\
                    Tokens:\n 0: systemd-tpm2\n Keyslot: 1\nDigests:\n 0: pbkdf2\n Iterations: 1000";
        assert_eq!((parse(dump)[0].keyslots.len(), found(dump)), (2, vec![]));
    }
}

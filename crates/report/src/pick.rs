//! What `pick` has chosen, and why.

use super::{names, sentences};
use results::analysis::advice::{ForGrub, Picked, SectorChoice};
use serde_json::{Value, json};
use std::time::Duration;
use system::units::about;

const FIPS: &str = "This machine is in FIPS mode, which allows only AES and PBKDF2. Use a passphrase of at least five random words.";

fn for_grub(
    ForGrub {
        grub,
        seconds,
        calibrated,
    }: &ForGrub,
) -> [String; 2] {
    let header = match grub.version {
        _ if grub.has_luks2_module == Some(false) => {
            "This GRUB lacks the luks2 module, so use LUKS1".into()
        }
        Some(version) if grub.has_luks2() => format!("GRUB {version} can be installed on LUKS2"),
        Some(version) => format!("GRUB {version} can only be installed on LUKS1"),
        None => "No GRUB was found, and every version can open LUKS1".into(),
    };
    let cost = if calibrated.is_some() {
        "a cost that fits the unlock time"
    } else {
        "the lowest safe cost"
    };
    let time = about(Duration::try_from_secs_f64(*seconds).unwrap_or_default());
    [
        format!("{header}. Use AES-XTS, since GRUB has no Adiantum."),
        format!(
            "Use PBKDF2 at {cost}, which should take GRUB about {time} on this machine. PBKDF2 slows a guesser \
             less than Argon2 does, so use a passphrase of at least five random words."
        ),
    ]
}

pub fn reasons(picked: &Picked) -> Vec<String> {
    let missing = picked
        .missing
        .iter()
        .filter(|_| picked.for_grub.is_none() && !picked.is_in_fips_mode)
        .map(|missing| {
            format!(
                "Use {}. {} would suit this CPU better, but this kernel does not seem to have it.",
                names::keyed(&picked.keyed),
                names::keyed(missing)
            )
        });
    let sectors = match picked.sectors {
        SectorChoice::Large => "Use 4096-byte sectors, which the disk has too.",
        SectorChoice::SmallDisk => {
            "Use 512-byte sectors, as the disk does: a power cut could tear larger ones."
        }
        SectorChoice::Unaligned => {
            "Use 512-byte sectors: the device's size or start is not a multiple of 4096 bytes."
        }
        SectorChoice::Luks1 => "LUKS1 has only 512-byte sectors.",
        SectorChoice::Unknown => "The disk is not known, so the sector size is left to cryptsetup.",
    };
    let cipher = picked.cipher.iter().map(sentences::cipher::choice);
    let lines = cipher.chain(picked.unlocking.iter().map(sentences::settings::unlock));
    missing
        .chain(lines.map(|line| line.text))
        .chain(picked.for_grub.iter().flat_map(for_grub))
        .chain(picked.is_in_fips_mode.then(|| FIPS.into()))
        .chain([sectors.into()])
        .collect()
}

pub fn json(picked: &Picked) -> Value {
    json!({
        "cipher": picked.keyed.spec.to_string(),
        "key_bits": picked.keyed.bits,
        "sector_size": picked.sectors.size(),
        "pbkdf": picked.pbkdf,
        "arguments": picked.arguments,
        "modules": picked.modules,
        "crypttab_options": picked.crypttab_options,
        "reasons": reasons(picked),
    })
}

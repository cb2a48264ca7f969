//! Each fault in words: what is wrong, and the remedy where that is no command.

use crate::analysis::audit::{Fault, Gap, SlowUnlock, WeakKdf};
use crate::text::list;
use crate::units::{Bytes, about_seconds};
use crate::volume::unlock::Wait;
use crate::volume::{HeaderTrouble, Issuer, LayerKind, Mode, Reencryption, StackLayer};

pub fn explain(fault: &Fault) -> String {
    match fault {
        Fault::KeyExposed => {
            "This text holds the volume key: whoever sees it can read the volume without any \
             passphrase."
                .into()
        }
        Fault::Plaintext {
            plain,
            encrypted,
            mode,
        } => plaintext(*plain, *encrypted, *mode),
        Fault::PlainMember => {
            "The filesystem also lies on this device, which has no dm-crypt over it, so what is \
             stored there is plaintext."
                .into()
        }
        Fault::PlainPath => "No dm-crypt volume, GELI provider, encrypted ZFS dataset or fscrypt policy was found under \
            it. Encryption by the drive, a hypervisor or a server cannot be seen from here.".into(),
        Fault::PlainSwap => "This swap space is not encrypted, so memory that is swapped out, with data and keys of the \
            encrypted volumes, is written to the disk as plaintext.".into(),
        Fault::SlowCipher => "AES-CCM is sound, but GCM is faster: OpenZFS has optimised code only for GCM.".into(),
        Fault::TrimBlocked { layers, issuer } => trim_blocked(layers, *issuer),
        Fault::SlowUnlock(slow) => slow_unlock(slow),
        Fault::Reencrypting { state, requirements, } => reencrypting(state, requirements),
        Fault::ClearKey {
            slot,
            is_bitlocker: true,
        } => format!(
            "{} is a clear key, so the volume opens without any secret.",
            slot_name(slot.number)
        ),
        Fault::ClearKey { slot, .. } => format!(
            "{} is wrapped with cipher_null, so the header holds the {}volume key unprotected, \
             however sound the data's cipher is.",
            slot_name(slot.number),
            slot.key_bits
                .map(|bits| format!("{bits}-bit "))
                .unwrap_or_default()
        ),
        Fault::HardwareOnly => {
            "There is no software cipher: the data rests on the drive's OPAL firmware alone, \
             which cannot be checked."
                .into()
        }
        Fault::ShortIv { reach, size } => short_iv(*reach, *size),
        Fault::Cipher { cipher, rating } => {
            format!(
                "{cipher} is {}: {}.",
                rating.security,
                rating.reasons.join("; ")
            )
        }
        Fault::Luks1 { slots_seen } => format!(
            "LUKS1 has only PBKDF2, which GPUs attack by brute force, and keeps no second copy \
             of its header.{}",
            if *slots_seen {
                ""
            } else {
                " The slots' iterations were not judged: cryptsetup luksDump shows them."
            }
        ),
        Fault::WeakKdf {
            slot,
            weakness,
            tokens, is_zfs } => {
            let holder = if *is_zfs { "The dataset's passphrase".into() } else { slot_name(*slot) };
            weak_kdf(&holder, *weakness, tokens)
        }
        Fault::SmallSectors {
            disk_is_known: true,
        } => "512-byte sectors on a disk with 4096-byte ones cost eight times the calls of the \
              cipher."
            .into(),
        Fault::SmallSectors { .. } => {
            "The disk is not known; if it has 4096-byte sectors, these 512-byte ones cost eight \
             times the calls of the cipher."
                .into()
        }
        Fault::Misaligned { offset, stripe } => format!(
            "The data offset of {offset} is off the array's {stripe} stripe, so full-stripe \
             writes become read-modify-write."
        ),
        Fault::GenericDriver { driver, is_block_by_block: true, .. } => format!(
            "AES runs on {driver}, which takes one block at a time. With AES instructions, a driver for the whole mode is several times faster."
        ),
        Fault::GenericDriver { driver, cpu_has_aes, .. } => format!(
            "AES runs on the generic driver ({driver}), {} CPU has AES instructions.",
            if *cpu_has_aes {
                "although this"
            } else {
                "which is several times slower if the"
            }
        ),
        Fault::SwapByName { device } => format!(
            "crypttab formats {device} at every boot. The kernel may give that name to another \
             disk, which then gets overwritten."
        ),
        Fault::ImplicitCipher {
            missing,
            one_time_key,
        } => format!(
            "This plain volume's crypttab entry names no {}, and there is no header to remember. \
             Defaults change: in cryptsetup 2.7.0, from aes-cbc-essiv:sha256 to aes-xts-plain64 \
             (256 bits), and from ripemd160 to sha256. {}",
            list(missing, "or"),
            if *one_time_key {
                "It may be getting the older cipher."
            } else {
                "With other ones it opens as noise."
            }
        ),
        Fault::Discards => {
            "Discards pass through, which shows whoever holds the disk which blocks are free, \
             and so roughly what filesystem it is and how full."
                .into()
        }
        Fault::NotJudged(gaps) => not_judged(gaps),
    }
}

pub fn manual_remedy(fault: &Fault) -> &'static str {
    match fault {
        Fault::Plaintext {
            mode: Some(Mode::Decrypt),
            ..
        } => {
            "If nobody meant to decrypt it, treat the data as exposed, and copy it to a new \
             volume."
        }
        Fault::Plaintext { .. } => {
            "If an encryption was begun, audit the whole of cryptsetup luksDump for how to \
             finish it."
        }
        Fault::PlainMember => {
            "Back up, move the data to encrypted devices, and then erase this one."
        }
        Fault::PlainPath => {
            "To protect these files, copy them to an encrypted volume, and then erase the old disk."
        }
        Fault::PlainSwap => {
            "Move swap to a file or logical volume on an encrypted volume, or use zram. If the machine \
            hibernates, also update `resume=` and rebuild the initramfs."
        }
        Fault::SlowCipher => {
            "The cipher is fixed when a dataset is created: to change it, copy the data to a new one \
            with encryption=aes-256-gcm."
        }
        Fault::WeakKdf { .. } => {
            "Use a passphrase of at least five random words. `zfs change-key -o pbkdf2iters=1400000` \
            raises the cost, but the old wrapped key stays on the disk until it is overwritten."
        }
        Fault::SlowUnlock(_) => {
            "No single slot is too slow. `cryptsetup open --test-passphrase -v` shows which slot \
            holds your passphrase; on LUKS2, `cryptsetup config --priority prefer` has it tried first."
        }
        Fault::TrimBlocked { layers, .. } => match layers.first().map(|layer| layer.kind) {
            Some(LayerKind::Raid) => {
                "RAID-4, 5 and 6 drop discards unless raid456.devices_handle_discard_safely=Y is set, \
                which corrupts data unless every disk reads zeros after a discard. Check that with the disks' maker first."
            }
            Some(LayerKind::Integrity) => {
                "A volume with integrity protection cannot pass discards."
            }
            Some(LayerKind::Crypt) => {
                "On LUKS2, `cryptsetup refresh --allow-discards --persistent` lets them through; \
                otherwise add `discard` to the crypttab line. That shows how full the volume is to someone who \
                reads the disk, and destroys a hidden VeraCrypt volume. For LUKS, `sudo cryptmark audit` on that \
                machine gives the exact steps."
            }
            _ => {
                "A layer keeps the discard support that it was activated with, so reboot. If it still blocks them, see its own settings."
            }
        },
        Fault::ClearKey {
            is_bitlocker: true, ..
        } => "Turn protection on, or resume it, in Windows.",
        Fault::ClearKey { .. } => {
            "Copy the data to a new volume: every copy of this header gives the key away."
        }
        Fault::HardwareOnly => {
            "To add dm-crypt, back up and format again with --hw-opal in place of \
             --hw-opal-only; it cannot be added in place."
        }
        Fault::Cipher { .. } => "Find out why it was chosen before changing anything.",
        Fault::Misaligned { .. } => {
            "Back up, and format again without --offset: cryptsetup aligns to the stripe by \
             itself."
        }
        Fault::GenericDriver { is_geli: true, .. } => {
            "Load aesni or armv8crypto from loader.conf, then open the volume again: it keeps \
             the driver that it was opened with."
        }
        Fault::GenericDriver { .. } => {
            "Load aesni_intel (aes_ce_blk on ARM) in the initramfs, then open the volume again: \
             it keeps the driver that it was opened with."
        }
        Fault::SwapByName { .. } => "Name it by PARTUUID= or a path in /dev/disk/by-id.",
        Fault::ImplicitCipher {
            one_time_key: true, ..
        } => "Write out cipher=aes-xts-plain64,size=512.",
        Fault::ImplicitCipher { .. } => {
            "While it still opens, write out the cipher= and size= that cryptsetup status shows, \
             and for a passphrase the hash= that it was made with. Any other values make the \
             data unreadable."
        }
        Fault::Discards => {
            "Most people accept that, to keep an SSD fast. If you do, there is nothing to change."
        }
        Fault::NotJudged(gaps) if gaps.contains(&Gap::Header(HeaderTrouble::DamagedCopy)) => {
            "Back up the data. cryptsetup restores the damaged copy when it next loads the \
             header."
        }
        Fault::NotJudged(gaps) if gaps.contains(&Gap::Iterations) => {
            "Check that in the program that made the volume; a long passphrase makes up for a \
             low count."
        }
        _ => "Check that by hand before relying on this audit.",
    }
}

pub fn slot_name(number: Option<u32>) -> String {
    number.map_or("A key slot".into(), |number| format!("Key slot {number}"))
}

fn plaintext(plain: Option<Bytes>, encrypted: Option<Bytes>, mode: Option<Mode>) -> String {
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

fn reencrypting(state: &Reencryption, requirements: &[String]) -> String {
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

fn short_iv(reach: Bytes, size: Option<Bytes>) -> String {
    let effect = match size {
        Some(size) if size > reach => {
            format!("this volume has {size}, so sectors share IVs and equal data shows as equal")
        }
        Some(size) => format!("at {size} that does no harm, unless the volume grows"),
        None => "this volume's size is not shown".into(),
    };
    format!("The 32-bit plain IV repeats after {reach}; {effect}.")
}

fn trim_blocked(layers: &[StackLayer], issuer: Option<Issuer>) -> String {
    let name = |layer: &StackLayer| {
        format!(
            "the {} {}",
            match layer.kind {
                LayerKind::Crypt => "dm-crypt mapping",
                LayerKind::Integrity => "dm-integrity mapping",
                LayerKind::Lvm => "logical volume",
                LayerKind::Raid => "RAID array",
                LayerKind::Other => "device",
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

fn slow_unlock(slow: &SlowUnlock) -> String {
    let (slowest, cost, seconds) = &slow.slowest;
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
    let grub = match slow.waits.iter().any(|wait| wait.in_grub > 0.0) {
        true => {
            " These times include GRUB, which unlocks the volume first and is several times slower; its part is a rough estimate."
        }
        false => "",
    };
    format!(
        "Key slot {slowest} is slow to open: it uses {cost}, which takes {} {machine}.{}{grub}",
        about_seconds(*seconds),
        slow.waits.iter().take(4).map(wait).collect::<String>()
    )
}

fn weak_kdf(holder: &str, weakness: WeakKdf, tokens: &[String]) -> String {
    let quickly = "so passphrases can be guessed by brute force at great speed";
    let function = match weakness {
        WeakKdf::FewIterations(few) => format!("PBKDF2 with only {few} iterations, {quickly}"),
        WeakKdf::TrueCrypt => format!("TrueCrypt's PBKDF2 with at most 2000 iterations, {quickly}"),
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

fn not_judged(gaps: &[Gap]) -> String {
    let name = |gap: &Gap| match gap {
        Gap::DataCipher => "the data cipher".into(),
        Gap::KeySize => "the key size".into(),
        Gap::SectorSize => "the sector size".into(),
        Gap::Keyslots => "the key slots, if it has any".into(),
        Gap::RestOfHeader => "the rest of the header".into(),
        Gap::SlotCost => "how a key slot is protected".into(),
        Gap::Iterations => "the iterations that protect the passphrase".into(),
        Gap::DetachedHeader => "the header, which is not on the data's device".into(),
        Gap::Header(HeaderTrouble::Unreadable(why)) => {
            format!("the header, which cannot be read ({why})")
        }
        Gap::Header(HeaderTrouble::DamagedCopy) => {
            "one of the header's two copies, which is damaged".into()
        }
        Gap::Header(HeaderTrouble::BrokenJson) => {
            "the JSON, which is cut short or malformed".into()
        }
        Gap::Unknown(names) => format!("what the header means by {}", list(names, "and")),
        Gap::UnknownSegment => "a part of the mapping that is not dm-crypt's".into(),
        Gap::Priorities => "the drivers' priorities".into(),
        Gap::AesDrivers => "any driver of AES".into(),
        Gap::Crypttab(why) => format!("/etc/crypttab, which cannot be read ({why})"),
    };
    format!(
        "Not shown or not understood, and so not judged: {}.",
        list(gaps.iter().map(name), "and")
    )
}

//! How a volume is unlocked, in a sentence and for programs.

use itertools::Itertools;
use serde_json::{Value, json};
use system::text::list;
use volume::methods::{self, Method};
use volume::{KeySource, TpmPolicy, Volume};

pub fn source(source: &KeySource) -> String {
    match source {
        KeySource::Tpm(None) => "the TPM".into(),
        KeySource::Tpm(Some(policy)) => format!("the TPM ({})", demands(policy)),
        KeySource::Fido2 => "a FIDO2 key".into(),
        KeySource::SmartCard => "a smart card".into(),
        KeySource::Network => "a Tang server on the network".into(),
        KeySource::RecoveryKey => "a recovery key".into(),
        KeySource::Keyring => "a passphrase in the kernel's keyring".into(),
        KeySource::Several(needed, parts) => format!(
            "{needed} of [{}]",
            list(parts.iter().map(self::source), "and")
        ),
        KeySource::Clevis => "clevis".into(),
        KeySource::Unknown => "a token of an unknown kind".into(),
    }
}

fn demands(policy: &TpmPolicy) -> String {
    let mut parts = Vec::new();
    if !policy.pcrs.is_empty() {
        let plural = if policy.pcrs.len() > 1 { "s" } else { "" };
        parts.push(format!("PCR{plural} {}", list(&policy.pcrs, "and")));
    }
    let others = [
        (policy.is_signed, "a signed policy"),
        (policy.has_pcrlock, "pcrlock"),
        (policy.has_pin, "with a PIN"),
    ];
    parts.extend(
        others
            .iter()
            .filter(|(has, _)| *has)
            .map(|(_, name)| name.to_string()),
    );
    if parts.is_empty() {
        "with no conditions".into()
    } else {
        parts.join(", ")
    }
}

fn method(method: &Method) -> String {
    match method {
        Method::Token(token) => source(&token.source),
        Method::KeyFile(path) => format!("the key file {path}"),
        Method::Keyscript(script, None) => format!("the keyscript {script}"),
        Method::Keyscript(script, Some(argument)) => {
            format!("the keyscript {script}, from {argument}")
        }
        Method::RandomKey => "a new random key at each boot".into(),
        Method::Passphrase => "a passphrase".into(),
    }
}

fn is_usable(volume: &Volume, method: &Method) -> bool {
    !matches!(method, Method::Token(token) if methods::unusable(volume, token).is_some())
}

/// What a policy stops, and what it does not. A policy that demands nothing is a finding instead.
fn protection(policy: &TpmPolicy, is_unified: bool) -> Option<&'static str> {
    Some(if policy.has_pin {
        "The PIN stops someone who has the whole machine, but not someone who tampers with it before you next type it."
    } else if policy.covers_initramfs(is_unified) {
        "That stops other systems and a replaced initramfs, but a stolen machine still boots to its login screen."
    } else if policy.has_pcrlock {
        "That stops changes to what pcrlock covers, but a stolen machine still boots to its login screen."
    } else if policy.pcrs.contains(&7) {
        "That stops someone who turns Secure Boot off, but not someone who replaces an unsigned initramfs."
    } else if !policy.pcrs.is_empty() {
        "That stops changes to what those PCRs measure, but not someone who replaces the initramfs."
    } else {
        return None;
    })
}

fn policies(source: &KeySource) -> Vec<&TpmPolicy> {
    match source {
        KeySource::Tpm(policy) => Vec::from_iter(policy),
        // Where all parts are needed, the TPM is not the only obstacle.
        KeySource::Several(1, parts) => parts.iter().flat_map(policies).collect(),
        KeySource::Several(..)
        | KeySource::Fido2
        | KeySource::SmartCard
        | KeySource::Network
        | KeySource::RecoveryKey
        | KeySource::Keyring
        | KeySource::Clevis
        | KeySource::Unknown => Vec::new(),
    }
}

fn protections(volume: &Volume, method: &Method) -> Vec<&'static str> {
    let Method::Token(token) = method else {
        return Vec::new();
    };
    let image = volume.image();
    let is_unified = image.is_some_and(|image| image.is_sealed);
    policies(&token.source)
        .into_iter()
        .filter_map(|policy| protection(policy, is_unified))
        .collect()
}

/// Such as "Unlocked by the TPM (PCR 7), or by a passphrase.", and what that policy stops.
pub fn sentence(volume: &Volume) -> Option<String> {
    let mut all = methods::of(volume);
    all.retain(|one| is_usable(volume, one));
    let ways: indexmap::IndexSet<String> = all.iter().map(method).collect();
    if ways.is_empty() {
        return None;
    }
    let when = match (volume.grub(), volume.is_needed_early()) {
        (Some(_), _) => " in GRUB and again by Linux,",
        (None, true) => " at boot",
        (None, false) => "",
    };
    let mut sentences = indexmap::IndexSet::from([format!(
        "Unlocked{when} by {}.",
        ways.into_iter().join(", or by ")
    )]);
    sentences.extend(
        all.iter()
            .flat_map(|one| protections(volume, one))
            .map(String::from),
    );
    Some(sentences.into_iter().join(" "))
}

fn source_json(source: &KeySource) -> Value {
    match source {
        KeySource::Tpm(None) => json!({"method": "tpm", "policy": null}),
        KeySource::Tpm(Some(policy)) => json!({"method": "tpm", "policy": {
            "pcrs": policy.pcrs, "pin": policy.has_pin, "signed": policy.is_signed, "pcrlock": policy.has_pcrlock,
        }}),
        KeySource::Fido2 => json!({"method": "fido2"}),
        KeySource::SmartCard => json!({"method": "smart-card"}),
        KeySource::Network => json!({"method": "network"}),
        KeySource::RecoveryKey => json!({"method": "recovery-key"}),
        KeySource::Keyring => json!({"method": "keyring"}),
        KeySource::Several(needed, parts) => {
            json!({"method": "several", "needed": needed, "of": Value::from_iter(parts.iter().map(source_json))})
        }
        KeySource::Clevis | KeySource::Unknown => json!({"method": "token"}),
    }
}

pub fn json(volume: &Volume) -> Vec<Value> {
    let mut all = Vec::new();
    for one in methods::of(volume) {
        let mut object = match &one {
            Method::Token(token) => source_json(&token.source),
            Method::KeyFile(path) => json!({"method": "key-file", "path": path}),
            Method::Keyscript(script, argument) => {
                json!({"method": "keyscript", "path": script, "argument": argument})
            }
            Method::RandomKey => json!({"method": "random-key"}),
            Method::Passphrase => json!({"method": "passphrase"}),
        };
        if let Method::Token(token) = &one {
            object["token"] = token.kind.clone().into();
            object["usable"] = is_usable(volume, &one).into();
        }
        object["text"] = method(&one).into();
        all.push(object);
    }
    all
}

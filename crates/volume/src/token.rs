//! Tokens: what supplies a key slot's secret in place of a person.

use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub number: u32,
    /// Its type in the header, such as `systemd-tpm2`.
    pub kind: String,
    pub slots: BTreeSet<u32>,
    pub source: KeySource,
}

/// Where a token gets its secret.
#[derive(Clone, Debug, PartialEq)]
pub enum KeySource {
    /// With its policy, if that was seen.
    Tpm(Option<TpmPolicy>),
    Fido2,
    SmartCard,
    Network,
    /// A random key that a person wrote down.
    RecoveryKey,
    /// A passphrase that someone has put into the kernel's keyring.
    Keyring,
    /// So many of these have to agree.
    Several(usize, Vec<KeySource>),
    /// A clevis token of which only the type was seen, or with a pin that is not known here.
    Clevis,
    Unknown,
}

/// What a TPM demands before it releases the key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TpmPolicy {
    pub pcrs: BTreeSet<u32>,
    pub has_pin: bool,
    /// A signature vouches for the values of some PCRs.
    pub is_signed: bool,
    pub has_pcrlock: bool,
}

/// Its record is encrypted with the volume key, and homed keeps the header in step with that record.
pub(crate) const HOMED_TOKEN: &str = "systemd-homed";

impl KeySource {
    /// What a token's type alone tells.
    pub(crate) fn of_kind(kind: &str) -> Self {
        match kind {
            "systemd-tpm2" | "ubuntu-fde" | "grub-tpm2" => Self::Tpm(None),
            "systemd-fido2" => Self::Fido2,
            "systemd-pkcs11" => Self::SmartCard,
            "systemd-recovery" | "ubuntu-fde-recovery" => Self::RecoveryKey,
            "luks2-keyring" => Self::Keyring,
            "clevis" => Self::Clevis,
            _ => Self::Unknown,
        }
    }

    /// Whether a TPM alone releases the key, whatever has booted.
    pub(crate) fn is_unbound(&self) -> bool {
        match self {
            Self::Tpm(policy) => *policy == Some(TpmPolicy::default()),
            Self::Several(needed, parts) => {
                parts.iter().filter(|part| part.is_unbound()).count() >= *needed
            }
            Self::Fido2
            | Self::SmartCard
            | Self::Network
            | Self::RecoveryKey
            | Self::Keyring
            | Self::Clevis
            | Self::Unknown => false,
        }
    }

    /// Whether it needs a device or a server, which can be lost.
    pub(crate) fn needs_hardware(&self) -> bool {
        !matches!(self, Self::RecoveryKey | Self::Keyring | Self::Unknown)
    }

    /// Whether a change to any of these PCRs could stop it from supplying its key.
    pub(crate) fn may_depend_on(&self, pcrs: &[u32]) -> bool {
        match self {
            Self::Tpm(Some(policy)) => {
                policy.is_signed
                    || policy.has_pcrlock
                    || pcrs.iter().any(|pcr| policy.pcrs.contains(pcr))
            }
            Self::Tpm(None) | Self::Clevis | Self::Unknown => true,
            Self::Several(_, parts) => parts.iter().any(|part| part.may_depend_on(pcrs)),
            Self::Fido2 | Self::SmartCard | Self::Network | Self::RecoveryKey | Self::Keyring => {
                false
            }
        }
    }
}

impl Token {
    /// Whether its slots' passphrases are random keys, which need no slow derivation.
    pub(crate) fn supplies_random_key(&self) -> bool {
        !matches!(self.source, KeySource::Keyring | KeySource::Unknown)
    }

    /// Whether cryptsetup's prompt takes the secret that it supplies. Ubuntu's recovery key does
    /// not count: its digits stand for a binary key.
    pub(crate) fn can_be_typed(&self) -> bool {
        matches!(self.kind.as_str(), "luks2-keyring" | "systemd-recovery")
    }

    /// Whether it is known to depend on nothing but the secret of its slots.
    pub(crate) fn is_understood(&self) -> bool {
        self.source != KeySource::Unknown
    }
}

impl TpmPolicy {
    /// Whether another initramfs would fail it. PCRs 4 and 11 cover one only inside a unified kernel image.
    pub fn covers_initramfs(&self, is_unified: bool) -> bool {
        let has = |pcr| self.pcrs.contains(&pcr);
        self.is_signed || has(9) || (is_unified && (has(4) || has(11)))
    }
}

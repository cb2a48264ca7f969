//! Key slots.

use cipher::Keyed;
use cipher::kdf::{Argon2, Cost};
use system::macros::words;
use system::units::Bytes;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyslot {
    /// A fragment may not show it.
    pub number: Option<u32>,
    pub protection: Protection,
    pub priority: Priority,
    /// Of the volume key that it holds.
    pub key_bits: Option<u32>,
    /// What the slot itself is encrypted with. In LUKS2 that need not be the data's cipher.
    pub cipher: Option<Keyed>,
    /// It is stored with the null cipher, or under a key that lies beside it.
    pub is_clear: bool,
    /// Its key is not, or not yet, the data's.
    pub unbound: bool,
    /// It is new each time that the slot is written, so it tells one slot from a later one of that number.
    pub salt: Option<String>,
    pub empty_passphrase: EmptyPassphrase,
}

/// What came of trying a key slot with no passphrase.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EmptyPassphrase {
    /// Only an audit of the volume itself tries it.
    #[default]
    NotAsked,
    Opens,
    Rejected,
    /// There was not enough time or memory, or cryptsetup failed.
    NotTried,
}

impl Keyslot {
    /// What one try of a passphrase costs, if all of that was seen.
    pub fn cost(&self) -> Option<Cost> {
        match &self.protection {
            Protection::Pbkdf2 { hash, iterations } => Some(Cost::Pbkdf2 {
                hash: hash.clone()?,
                iterations: (*iterations)?,
                key_bits: self
                    .cipher
                    .as_ref()
                    .map(|keyed| keyed.bits)
                    .or(self.key_bits)?,
            }),
            Protection::Argon2 {
                variant,
                memory,
                passes,
                threads,
            } => Some(Cost::Argon2 {
                variant: *variant,
                memory: (*memory)?,
                passes: (*passes)?,
                threads: (*threads)?,
            }),
            Protection::TrueCrypt | Protection::BitLocker(_) | Protection::Unknown => None,
        }
    }

    /// Its cost, or where a paste lacks PBKDF2's hash or key size, the cost with the quickest of each.
    pub(crate) fn least_cost(&self) -> Option<Cost> {
        let Protection::Pbkdf2 { hash, iterations } = &self.protection else {
            return self.cost();
        };
        self.cost().or(Some(Cost::Pbkdf2 {
            hash: hash.clone().unwrap_or("sha256".into()),
            iterations: (*iterations)?,
            key_bits: self.key_bits.unwrap_or(128),
        }))
    }

    /// The memory that Argon2 needs to open it.
    pub fn memory(&self) -> Option<Bytes> {
        if let Protection::Argon2 { memory, .. } = self.protection {
            return memory;
        }
        None
    }

    pub fn is_argon2(&self) -> bool {
        matches!(self.protection, Protection::Argon2 { .. })
    }
}

words! {
    /// In the order in which cryptsetup tries slots. It tries an ignored one only when told to.
    #[derive(Default)]
    Priority, "priority" { Prefer = "prefer", #[default] Normal = "normal", Ignore = "ignore" }
}

/// What stands between an attacker and a slot's key. A paste may lack any of the values.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Protection {
    Pbkdf2 {
        hash: Option<String>,
        iterations: Option<u64>,
    },
    Argon2 {
        variant: Argon2,
        memory: Option<Bytes>,
        passes: Option<u32>,
        threads: Option<u32>,
    },
    /// PBKDF2 with the 1000 or 2000 iterations that the format fixes.
    TrueCrypt,
    BitLocker(Protector),
    #[default]
    Unknown,
}

impl From<Cost> for Protection {
    fn from(cost: Cost) -> Self {
        match cost {
            Cost::Pbkdf2 {
                hash, iterations, ..
            } => Self::Pbkdf2 {
                hash: Some(hash),
                iterations: Some(iterations),
            },
            Cost::Argon2 {
                variant,
                memory,
                passes,
                threads,
            } => Self::Argon2 {
                variant,
                memory: Some(memory),
                passes: Some(passes),
                threads: Some(threads),
            },
        }
    }
}

words! {
    /// By cryptsetup's names for them.
    Protector, "BitLocker protector" {
        ClearKey = "clear key", Tpm = "TPM", TpmAndPin = "TPM and PIN", StartupKey = "startup key",
        Passphrase = "passphrase", Recovery = "recovery passphrase", SmartCard = "smart card",
    }
}

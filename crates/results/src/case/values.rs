//! The words that describe a case and its outcome.

use std::fmt::Display;
use system::macros::words;

words! {
    /// What a case ran on, from least to most like a real disk.
    Target, "target" { Memory = "memory", Ram = "ram", File = "file", Device = "device", Volume = "volume" }
}

impl Target {
    pub fn is_disk(self) -> bool {
        self >= Self::File
    }
}

words! {
    Rw, "workload" {
        Read = "read", Write = "write", RandRead = "randread", RandWrite = "randwrite",
        Mixed = "rw", RandMixed = "randrw",
        /// A tree of small files, each one block long.
        Files = "files",
    }
}

impl Rw {
    /// Work in one direction.
    pub fn of(direction: Direction, is_random: bool) -> Self {
        match (direction.encrypts(), is_random) {
            (false, false) => Self::Read,
            (false, true) => Self::RandRead,
            (true, false) => Self::Write,
            (true, true) => Self::RandWrite,
        }
    }

    pub fn is_random(self) -> bool {
        matches!(self, Self::RandRead | Self::RandWrite | Self::RandMixed)
    }

    pub fn is_mixed(self) -> bool {
        matches!(self, Self::Mixed | Self::RandMixed)
    }
}

words! {
    Direction, "direction" {
        Read = "read", Write = "write", Encrypt = "encrypt", Decrypt = "decrypt",
    }
}

impl Direction {
    pub fn encrypts(self) -> bool {
        matches!(self, Self::Write | Self::Encrypt)
    }
}

words! { Checksum, "checksum" { Fletcher4 = "fletcher4", Sha256 = "sha256" } }

words! {
    Integrity, "integrity mode" {
        HmacSha256 = "hmac-sha256", HmacSha512 = "hmac-sha512", Aead = "aead",
        Poly1305 = "poly1305",
    }
}

impl Integrity {
    /// The bytes that it stores with each sector, apart from a random IV.
    pub(crate) fn tag_bytes(self) -> u32 {
        match self {
            Self::HmacSha256 => 32,
            Self::HmacSha512 => 64,
            Self::Aead | Self::Poly1305 => 16,
        }
    }
}

words! {
    Status, "status" {
        Ok = "ok", Failed = "failed", Unavailable = "unavailable", Impossible = "impossible",
        /// The run ended before its turn.
        Skipped = "skipped",
    }
}

/// Why a case has no figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Unmeasured {
    pub status: Status,
    pub reason: String,
}

impl Unmeasured {
    fn new(status: Status, reason: impl Display) -> Self {
        let reason = reason.to_string();
        Self { status, reason }
    }

    pub fn impossible(reason: impl Display) -> Self {
        Self::new(Status::Impossible, reason)
    }

    pub fn unavailable(reason: impl Display) -> Self {
        Self::new(Status::Unavailable, reason)
    }

    pub fn failed(reason: impl Display) -> Self {
        Self::new(Status::Failed, reason)
    }
}

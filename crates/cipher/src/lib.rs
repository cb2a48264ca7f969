//! Ciphers: what a spec means, whether it can exist, how safe it is, which drivers the kernel has for it,
//! dm-crypt's sector transform, and the cost of deriving keys.
//!
//! Both halves of the program rate ciphers by the same rules, so those live here. This is the only crate
//! that links OpenSSL, which keeps its slow build and its `unsafe` bindings in one place.
//!
//! Ciphers come from OpenSSL, libgcrypt and RustCrypto. Beyond modes and IV generators, three are written in `transform`,
//! each tested against a library: XTS with 256-bit VAES, which OpenSSL lacks; Adiantum's hash, whose short messages
//! general Poly1305 code is slow on; and Twofish, for the static binary.
//!
//! This crate is a part of the cryptmark program. It is not a public interface, and changes freely.

pub mod catalog;
pub mod crypto;
pub mod digest;
pub mod drivers;
pub mod geli;
pub mod kdf;
pub mod lineup;
mod policy;
mod rules;
mod security;
mod spec;
mod table;
pub mod transform;

pub use lineup::Pick;
pub use security::{Rating, Security};
pub use spec::{Iv, Keyed, Spec};
pub use table::{CryptTable, Flag, Flags};

/// The cipher column of the unencrypted baseline.
pub const BASELINE: &str = "none";
/// What `cryptsetup luksFormat` picks today, and what it picked before 1.6.
pub const DEFAULT: (&str, u32) = ("aes-xts-plain64", 512);
pub const OLD_DEFAULT: (&str, u32) = ("aes-cbc-essiv:sha256", 256);
pub const ADIANTUM: (&str, u32) = ("xchacha20,aes-adiantum-plain64", 256);

/// What a run measures when no cipher is named.
pub const SHORT_LIST: [(&str, u32); 8] = [
    DEFAULT,
    ("aes-xts-plain64", 256),
    ("aes-hctr2-plain64", 256),
    ADIANTUM,
    ("xchacha12,aes-adiantum-plain64", 256),
    ("serpent-xts-plain64", 512),
    ("twofish-xts-plain64", 512),
    OLD_DEFAULT,
];

//! dm-crypt's sector transform in process, byte for byte. Ciphers come from libraries;
//! the modes and IV generators that libraries lack are here.

mod adiantum;
mod chain;
mod gcrypt;
mod hctr2;
mod iv;
mod nh;
mod openssl;
mod portable;
#[cfg(test)]
mod tests;
mod twofish;
#[cfg(target_arch = "x86_64")]
mod xts_x86;

use crate::{Keyed, catalog};
use iv::Generator;
use system::error::{Error, Result};
use system::macros::words;
use system::units::SECTOR;

pub use self::openssl::version as openssl_version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Encrypt,
    Decrypt,
}

words! {
    /// Where a cipher's code comes from, most preferred first.
    Library, "library" {
        Vaes512 = "vaes-avx512", Vaes256 = "vaes-avx2", AesNi = "aes-ni",
        OpenSsl = "openssl", Gcrypt = "libgcrypt", BuiltIn = "built-in", RustCrypto = "rustcrypto",
    }
}

impl Library {
    /// One piece of code at three register widths, so none of them can vouch for another.
    pub fn is_x86_xts(self) -> bool {
        matches!(self, Self::Vaes512 | Self::Vaes256 | Self::AesNi)
    }
}

/// A keyed block cipher, applied to each block of `data` on its own.
trait BlockCipher: Send {
    fn apply(&mut self, way: Way, data: &mut [u8]) -> Result<()>;
}

/// A keyed cipher in a mode, applied to one sector.
pub trait Mode: Send {
    fn apply(&mut self, way: Way, iv: &[u8], sector: &mut [u8]) -> Result<()>;
}

pub struct Transform {
    mode: Box<dyn Mode>,
    iv: Generator,
    sector_size: usize,
    /// The implementation's name, for the driver column.
    pub driver: String,
    /// Plain code where the kernel may have SIMD, so its speed is only a lower bound.
    pub portable: bool,
}

impl Transform {
    /// Uses the best library that has the cipher.
    pub fn new(keyed: &Keyed, key: &[u8], sector_size: usize) -> Result<Self> {
        let found = Self::libraries(keyed, key, sector_size)?.next();
        found.ok_or_else(|| {
            Error::refused(format!(
                "no library here has {} with this key size",
                keyed.spec.family()
            ))
        })
    }

    /// One transform for each library that has the cipher, best first.
    pub fn libraries(
        keyed: &Keyed,
        key: &[u8],
        sector_size: usize,
    ) -> Result<impl Iterator<Item = Self>> {
        keyed.check().map_err(Error::usage)?;
        let spec = &keyed.spec;
        let plain_api = spec
            .api
            .as_ref()
            .is_none_or(|api| *api == format!("{}({})", spec.mode, spec.cipher));
        if spec.known().is_none() || spec.key_count != 1 || !plain_api || spec.is_authenticated() {
            return Err(Error::refused(
                spec.likely_typo()
                    .unwrap_or_else(|| format!("only a kernel can run {spec}")),
            ));
        }
        Generator::new(spec, key)?;
        Ok(Library::ALL.iter().filter_map(move |&library| {
            let (mode, driver, portable) = mode(library, keyed, key)?;
            Some(Self {
                mode,
                iv: Generator::new(spec, key).ok()?,
                sector_size,
                driver,
                portable,
            })
        }))
    }

    /// Puts dm-crypt's IVs around a mode that runs elsewhere and does its own ESSIV.
    pub fn around(
        mode: Box<dyn Mode>,
        keyed: &Keyed,
        sector_size: usize,
        driver: String,
    ) -> Result<Self> {
        Ok(Self {
            mode,
            iv: Generator::without_essiv(&keyed.spec)?,
            sector_size,
            driver,
            portable: false,
        })
    }

    /// Transforms whole sectors in place. `first` counts 512-byte sectors, as dm-crypt's IVs do.
    pub fn apply(&mut self, way: Way, first: u64, data: &mut [u8]) -> Result<()> {
        if !data.len().is_multiple_of(self.sector_size) {
            return Err(Error::failed("the data is not whole sectors"));
        }
        let step = (self.sector_size as u64 / SECTOR).max(1);
        let mut number = first;
        for sector in data.chunks_exact_mut(self.sector_size) {
            let iv = self.iv.make(number, self.sector_size, self.mode.as_mut())?;
            self.mode.apply(way, iv, sector)?;
            number = number.wrapping_add(step);
        }
        Ok(())
    }
}

/// The cipher and mode as `library` provides them, with the driver's name and whether it is portable code.
fn mode(library: Library, keyed: &Keyed, key: &[u8]) -> Option<(Box<dyn Mode>, String, bool)> {
    let cipher = keyed.spec.cipher.as_str();
    let mode = keyed.spec.mode.as_str();
    if cipher == catalog::NULL {
        return (library == Library::OpenSsl && mode == "ecb")
            .then(|| (chain::identity(), "none".into(), false));
    }
    let whole = match library {
        #[cfg(target_arch = "x86_64")]
        _ if library.is_x86_xts() && (cipher, mode) == ("aes", "xts") => {
            xts_x86::mode(library, key)
        }
        Library::OpenSsl => self::openssl::mode(cipher, mode, key),
        Library::Gcrypt => gcrypt::mode(cipher, mode, key),
        _ => None,
    };
    let name = match library {
        Library::OpenSsl => format!("openssl-{}", openssl_version()),
        Library::Gcrypt => format!("libgcrypt-{}", gcrypt::version()?),
        Library::Vaes512
        | Library::Vaes256
        | Library::AesNi
        | Library::BuiltIn
        | Library::RustCrypto => library.to_string(),
    };
    let tuned = match library {
        Library::Gcrypt => gcrypt::has_simd(cipher),
        Library::BuiltIn | Library::RustCrypto => false,
        // OpenSSL has vector code for AES alone.
        Library::Vaes512 | Library::Vaes256 | Library::AesNi | Library::OpenSsl => {
            cipher.ends_with("aes")
        }
    };
    if let Some(whole) = whole {
        return Some((whole, name, !tuned));
    }
    let block = |cipher: &str, key: &[u8]| block(library, cipher, key);
    match mode {
        "adiantum" => Some((
            adiantum::mode(cipher, key, block)?,
            format!("rustcrypto+{name}"),
            !nh::has_simd(),
        )),
        // The kernel has XCTR and POLYVAL in wider instructions than this composition reaches.
        "hctr2" => Some((
            hctr2::mode(block(cipher, key)?)?,
            format!("{name}+rustcrypto"),
            true,
        )),
        _ => {
            let size = keyed.spec.known()?.block;
            // Beside a slow cipher's SIMD code, what our generic XTS adds is as small as in the kernel's own.
            let like_kernel = mode == "ecb" || (mode == "xts" && library == Library::Gcrypt);
            Some((
                chain::mode(mode, size, key, |key| block(cipher, key))?,
                name,
                !(tuned && like_kernel),
            ))
        }
    }
}

fn block(library: Library, cipher: &str, key: &[u8]) -> Option<Box<dyn BlockCipher>> {
    // Serpent defines a short key as one padded with a one bit and zeros, which not every library does itself.
    let mut padded = [0; 32];
    let key = if cipher == "serpent" && key.len() < 32 {
        padded[..key.len()].copy_from_slice(key);
        padded[key.len()] = 1;
        &padded
    } else {
        key
    };
    match library {
        Library::OpenSsl => self::openssl::block(cipher, key),
        Library::Gcrypt => gcrypt::block(cipher, key),
        Library::RustCrypto => portable::block(cipher, key),
        Library::BuiltIn if cipher == "twofish" => twofish::block(key),
        Library::BuiltIn | Library::Vaes512 | Library::Vaes256 | Library::AesNi => None,
    }
}

fn xor(into: &mut [u8], with: &[u8]) {
    into.iter_mut()
        .zip(with)
        .for_each(|(byte, other)| *byte ^= other);
}

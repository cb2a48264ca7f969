//! The kernel's ciphers through its crypto socket, without root.

#[cfg(target_os = "linux")]
mod socket;

use super::built::Built;
use super::context::Environment;
use super::interface::Scheme;
use super::kernel_ciphers::{self, KernelCiphers};
use super::key::Key;
use super::proof;
use crate::stack::Backend;
use cipher::transform::{Mode, Transform};
use cipher::{Keyed, Spec, crypto};
use results::case::Case;
use rustix::io::Errno;
use std::io::{self, ErrorKind};
use system::error::{Error, Result};
use system::host;
use system::host::tool::is_root;

#[derive(Default)]
pub struct KernelApi {
    ciphers: KernelCiphers,
}

impl Scheme for KernelApi {
    fn unavailable(&self, _: &Environment) -> Option<String> {
        let key: [u8; 32] = std::array::from_fn(|index| index as u8);
        let error = open("xts(aes)", &key)
            .or_else(|_| open("cbc(aes)", &key))
            .err()?;

        Some(
            restriction().unwrap_or_else(|| match Errno::from_io_error(&error) {
                Some(Errno::AFNOSUPPORT) => "AF_ALG is absent from this kernel, or blocked".into(),
                Some(Errno::PERM | Errno::ACCESS) => {
                    "AF_ALG is restricted by a security policy".into()
                }
                Some(Errno::NOENT) => {
                    "AF_ALG has no ciphers: the module algif_skcipher is absent or blocked".into()
                }
                _ => format!("AF_ALG does not work: {error}"),
            }),
        )
    }

    fn drawback(&self) -> Option<String> {
        restriction()
    }

    fn lacks(
        &mut self,
        context: &mut Environment,
        keyed: &Keyed,
        driver: Option<&str>,
    ) -> Result<Option<String>> {
        if !context.dry {
            self.ciphers.warm(context, &keyed.spec);
            return self.ciphers.lacks(keyed, driver, &mut refusal);
        }
        // No list of names shows what a restricted socket allows.
        match restriction() {
            Some(_) => refusal(keyed),
            None => Ok(self.ciphers.seems_to_lack(&keyed.spec)),
        }
    }

    fn other_ciphers(&self) -> Vec<(String, u32)> {
        kernel_ciphers::others()
    }

    fn driver_names(&self, keyed: &Keyed) -> Vec<String> {
        crypto::drivers(&crypto::loaded(), &keyed.spec)
    }

    fn backend(&self) -> Backend {
        Backend::Files
    }

    fn open(&mut self, context: &mut Environment, case: &Case) -> Result<Built> {
        let setup = &case.setup;
        let unit = case.unit() as usize;
        let key = Key::for_member(setup, 0)?
            .ok_or_else(|| Error::failed("kernel-api has no baseline"))?;
        let keyed = key.keyed.clone();
        let pin = setup.pinned_driver();
        let specs = [kernel_ciphers::pinned(&keyed.spec, pin)];

        let before = self.ciphers.before(&specs);
        let mut cipher = transform(&key, &specs[0], unit)?;
        let driver = self.ciphers.taken(&specs, before);
        proof::of_cipher(
            &keyed,
            &mut cipher,
            Transform::new(&keyed, &key.bytes, unit).ok(),
            unit,
        )?;

        // Only root can load the module that would have been faster.
        if pin.is_none() && !is_root() && driver.name.as_deref().is_some_and(crypto::is_generic) {
            let idle = self.ciphers.idle_accelerators(&keyed.spec);
            if !idle.is_empty() {
                context
                    .events
                    .insert(results::record::Event::IdleModules(idle));
            }
        }
        Ok(Built {
            cipher: Some(Box::new(move || transform(&key, &specs[0], unit))),
            driver,
            ..Built::default()
        })
    }
}

#[cfg(target_os = "linux")]
fn open(algorithm: &str, key: &[u8]) -> io::Result<Box<dyn Mode>> {
    Ok(Box::new(socket::Socket::open(algorithm, key)?))
}

#[cfg(not(target_os = "linux"))]
fn open(_: &str, _: &[u8]) -> io::Result<Box<dyn Mode>> {
    Err(Errno::AFNOSUPPORT.into())
}

/// The administrator's limit on the socket, which Linux 7.3 brought.
fn restriction() -> Option<String> {
    match host::number("/proc/sys/crypto/af_alg_restrict")? {
        0 => None,
        1 => Some("AF_ALG is restricted to an allowlist (crypto.af_alg_restrict=1)".into()),
        level => Some(format!(
            "AF_ALG is switched off (crypto.af_alg_restrict={level})"
        )),
    }
}

fn transform(key: &Key, spelled: &Spec, unit: usize) -> Result<Transform> {
    if spelled.key_count != 1 {
        return Err(Error::refused("only dm-crypt can use several keys"));
    }

    let algorithm = spelled.full_algorithm();
    let mode = open(&algorithm, &key.bytes).map_err(|error| {
        Error::refused(match (error.kind(), restriction()) {
            (ErrorKind::NotFound, Some(restriction)) => {
                format!("{restriction}, without {algorithm}")
            }
            (ErrorKind::NotFound, None) => format!("this kernel has no {algorithm}"),
            _ => format!("this kernel refuses {}: {error}", key.keyed),
        })
    })?;
    Transform::around(mode, &key.keyed, unit, algorithm)
}

fn refusal(keyed: &Keyed) -> Result<Option<String>> {
    let attempt = transform(&Key::new(keyed)?, &keyed.spec, 512);
    Ok(attempt.err().map(|error| error.cause))
}

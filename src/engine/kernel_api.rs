//! The kernel-api engine: the kernel's ciphers through its crypto socket, without root.

use super::{Bench, Rig, proof};
use crate::cipher::{Keyed, Spec};
use crate::error::{Context, Error, Result};
use crate::host;
use crate::plan::{Engine, Setup};
use crate::stack::Wanted;
use crate::transform::{Mode, Transform};
use rustix::io::Errno;
use std::io;

fn open(algorithm: &str, key: &[u8]) -> io::Result<Box<dyn Mode>> {
    #[cfg(target_os = "linux")]
    return Ok(Box::new(super::afalg::Socket::open(algorithm, key)?));
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (algorithm, key);
        Err(Errno::AFNOSUPPORT.into())
    }
}

/// The administrator's limit on the socket, which Linux 7.3 brought.
pub fn restriction() -> Option<String> {
    match host::number("/proc/sys/crypto/af_alg_restrict")? {
        0 => None,
        1 => Some("AF_ALG is restricted to an allowlist (crypto.af_alg_restrict=1)".into()),
        level => Some(format!("AF_ALG is switched off (crypto.af_alg_restrict={level})")),
    }
}

pub fn check() -> Result<(), String> {
    let key: [u8; 32] = std::array::from_fn(|index| index as u8);
    let Err(error) = open("xts(aes)", &key).or_else(|_| open("cbc(aes)", &key)) else { return Ok(()) };
    Err(restriction().unwrap_or_else(|| match Errno::from_io_error(&error) {
        Some(Errno::AFNOSUPPORT) => "AF_ALG is absent from this kernel, or blocked".into(),
        Some(Errno::PERM | Errno::ACCESS) => "AF_ALG is restricted by a security policy".into(),
        Some(Errno::NOENT) => "AF_ALG has no ciphers: the module algif_skcipher is absent or blocked".into(),
        _ => format!("AF_ALG does not work: {error}"),
    }))
}

fn transform(keyed: &Keyed, spelled: &Spec, key: &[u8], unit: usize) -> Result<Transform> {
    if spelled.key_count != 1 {
        return Err(Error::refused("only dm-crypt can use several keys"));
    }
    let algorithm = spelled.full_algorithm();
    let mode = open(&algorithm, key).map_err(|error| match (error.kind(), restriction()) {
        (io::ErrorKind::NotFound, Some(restriction)) => Error::refused(format!("{restriction}, without {algorithm}")),
        (io::ErrorKind::NotFound, None) => Error::refused(format!("this kernel has no {algorithm}")),
        _ => Error::refused(format!("this kernel refuses {keyed}: {error}")),
    })?;
    Transform::around(mode, keyed, unit, algorithm)
}

pub fn refusal(keyed: &Keyed) -> Option<String> {
    let tried =
        Wanted::new(keyed.clone(), String::new()).and_then(|wanted| transform(keyed, &keyed.spec, &wanted.key, 512));
    tried.err().map(|error| error.cause)
}

impl Rig {
    pub(super) fn open_kernel_api(&mut self, setup: &Setup, mut wanted: Vec<Wanted>, unit: usize) -> Result<Bench> {
        let Wanted { keyed, spelled, key } = wanted.pop().ok_or_else(|| Error::failed("kernel-api has no baseline"))?;
        let spelled: Spec = spelled.parse().or_failed("the driver's name")?;
        let specs = [spelled.clone()];
        let (mut cipher, proof) =
            self.drivers.name(Engine::KernelApi, &specs, || transform(&keyed, &spelled, &key, unit))?;
        proof::of_cipher(&keyed, &mut cipher, Transform::new(&keyed, &key, unit).ok(), unit)?;
        self.check_acceleration(&keyed.spec, setup.driver.is_some(), &proof);
        Ok(Bench { cipher: Some(Box::new(move || transform(&keyed, &spelled, &key, unit))), ..Bench::new(proof) })
    }
}

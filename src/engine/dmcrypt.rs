//! The dm-crypt engine: real mappings with throwaway keys.

use super::{Bench, Rig, for_member, proof};
use crate::cipher::{CryptTable, Keyed, Spec};
use crate::error::{Context, Error, Result};
use crate::plan::{Engine, Layer, Setup, Target};
use crate::stack::{Crypt, Node, Stack, Wanted, dm};
use crate::transform::Transform;
use std::io::ErrorKind;
use zeroize::Zeroizing;

#[derive(Default)]
pub struct DmCrypt {
    stack: Stack,
    probe: Option<dm::Probe>,
    version: Option<u32>,
}

impl DmCrypt {
    pub fn version(&mut self) -> Option<u32> {
        self.version = self.version.or_else(dm::crypt_version);
        self.version
    }

    pub fn close(&mut self) -> Result<()> {
        self.probe = None;
        self.stack.close()
    }
}

impl Rig {
    /// Offers the kernel a table with `keyed`, and says why it would not take it.
    pub(super) fn dm_refusal(&mut self, keyed: &Keyed) -> Result<Option<String>> {
        let lower = self.site(Engine::DmCrypt, Target::Memory)?.first_member().cloned();
        let lower = lower.ok_or_else(|| Error::failed("the RAM disk was not set up"))?;
        let line =
            Wanted::new(keyed.clone(), keyed.spec.to_string())?.line(&Setup::new(Engine::DmCrypt, &keyed.spec), &lower);
        let probe = match &mut self.dm.probe {
            Some(probe) => probe,
            empty => empty.insert(dm::Probe::new(&mut self.dm.stack)?),
        };
        Ok(probe.accepts(&line).err().map(|error| match error.kind() {
            ErrorKind::NotFound => format!("this kernel has no {}", keyed.spec.full_algorithm()),
            _ => format!("this kernel refuses {keyed}: {error}"),
        }))
    }

    pub(super) fn open_dm_crypt(&mut self, setup: &Setup, wanted: Vec<Wanted>) -> Result<Bench> {
        // A table left loaded in the probe would count as a user of its driver.
        self.dm.close()?;
        let target = setup.target.unwrap_or(Target::Memory);
        let read_only = self.site(Engine::DmCrypt, target)?.disk.read_only;
        if read_only && !wanted.is_empty() {
            let on_ram = Setup { target: Some(Target::Memory), offset: None, ..setup.clone() };
            self.open_dm_crypt(&on_ram, wanted.clone())?.close()?;
        }
        let specs: Vec<Spec> =
            wanted.iter().map(|one| one.spelled.parse()).collect::<Result<_, _>>().map_err(Error::failed)?;
        let site = self.sites.get_mut(&target).ok_or_else(|| Error::failed("the storage was not set up"))?;
        let (mut raised, proof) =
            self.drivers.name(Engine::DmCrypt, &specs, || site.encrypt(setup, |index| for_member(&wanted, index)))?;
        for crypt in &raised.crypts {
            prove(setup, crypt, read_only)?;
        }
        let surface = raised.finish(setup, site)?;
        Ok(Bench { surface: Some(surface), raised: Some(raised), ..Bench::new(proof) })
    }
}

/// Reads the mapping back, then checks what it does.
fn prove(setup: &Setup, crypt: &Crypt, read_only: bool) -> Result<()> {
    let (keyed, lines) = (&crypt.wanted.keyed, dm::table(&crypt.name)?);
    let (line, live) = match &lines[..] {
        [line] if line.kind == "crypt" => (line, CryptTable::parse(&line.parameters)),
        _ => return Err(Error::failed("the mapping is not one crypt target")),
    };
    let live = live.ok_or_else(|| Error::failed("the mapping's table cannot be read"))?;
    let mut asked = crypt.wanted.table(setup, &crypt.lower);
    if setup.integrity.is_some() {
        // cryptsetup wraps the cipher, adds a key for the tags, and puts dm-integrity underneath.
        let same_cipher = live
            .cipher
            .parse::<Spec>()
            .is_ok_and(|spec| spec.cipher == keyed.spec.cipher || keyed.spec.known().is_none());
        let cipher = if same_cipher { live.cipher.clone() } else { asked.cipher };
        asked = CryptTable {
            cipher,
            key_bits: live.key_bits.max(asked.key_bits),
            device: live.device.clone(),
            offset: live.offset,
            ..asked
        };
    }
    if live.flags != asked.flags {
        return Err(Error::failed(format!("the kernel runs it with the flags {}, not {}", live.flags, asked.flags)));
    }
    if live != asked {
        let shown =
            |table: &CryptTable| format!("{} with {} bits", *table.parameters("KEY"), table.key_bits.unwrap_or(0));
        return Err(Error::failed(format!("the live mapping is {}, not {}", shown(&live), shown(&asked))));
    }
    if read_only {
        return Ok(());
    }
    let key = match setup.layout().has(Layer::Luks2) {
        true => Zeroizing::new(
            hex::decode(line.parameters.split(' ').nth(1).unwrap_or_default())
                .or_failed("the mapping hides its key")?,
        ),
        false => crypt.wanted.key.clone(),
    };
    let reference =
        key.get(..keyed.key_bytes()).and_then(|key| Transform::new(keyed, key, live.sector_size as usize).ok());
    let mut nodes = Stack::default();
    let lower = Node::of(live.device.parse().map_err(|()| Error::failed("the mapping names no device"))?, &mut nodes)?;
    proof::of_layer(keyed, &crypt.upper, &lower, live.offset, reference)
}

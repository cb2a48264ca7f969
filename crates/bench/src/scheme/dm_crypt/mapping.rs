//! A mapping's table: offering one to the kernel, and proving the one in force.

use crate::scheme::context::Environment;
use crate::scheme::kernel_ciphers::pinned;
use crate::scheme::key::Key;
use crate::scheme::proof;
use crate::scheme::volumes::Mapped;
use crate::stack::{Backend, Node, Teardown, dm};
use cipher::transform::Transform;
use cipher::{CryptTable, Keyed, Spec};
use results::case::{Layer, Setup, Target};
use std::io::ErrorKind;
use system::error::{Context as _, Error, Result};
use system::units::Bytes;
use zeroize::Zeroizing;

fn plain_table(spec: &Spec, bits: u32, lower: &Node) -> CryptTable {
    CryptTable {
        cipher: spec.to_string(),
        key_bits: Some(bits),
        device: lower.reference(),
        offset: Bytes(0),
        sector_size: 512,
        flags: Default::default(),
        iv_large_sectors: false,
        integrity: false,
    }
}

pub fn table(setup: &Setup, keyed: &Keyed, lower: &Node) -> CryptTable {
    CryptTable {
        offset: setup.offset().unwrap_or_default(),
        sector_size: setup.sector_size().unwrap_or(512),
        flags: setup.flags().cloned().unwrap_or_default(),
        integrity: setup.integrity().is_some(),
        ..plain_table(
            &pinned(&keyed.spec, setup.pinned_driver()),
            keyed.bits,
            lower,
        )
    }
}

/// Asks the kernel which ciphers it would map.
#[derive(Default)]
pub struct CipherProbe {
    mapping: Option<dm::Probe>,
    teardown: Teardown,
}

impl CipherProbe {
    pub fn refusal(&mut self, context: &mut Environment, keyed: &Keyed) -> Result<Option<String>> {
        let lower = context
            .backing(Backend::DeviceMapper, Some(Target::Memory))?
            .first_member()?;
        let key = Zeroizing::new(hex::encode(&Key::new(keyed)?.bytes));
        let line = dm::TableLine::new(
            "crypt",
            lower.size,
            plain_table(&keyed.spec, keyed.bits, lower).parameters(&key),
        );

        let mapping = match &mut self.mapping {
            Some(mapping) => mapping,
            empty => empty.insert(dm::Probe::new(&mut self.teardown)?),
        };
        let Err(error) = mapping.accepts(&line) else {
            return Ok(None);
        };
        Ok(Some(if error.kind() == ErrorKind::NotFound {
            format!("this kernel has no {}", keyed.spec.full_algorithm())
        } else {
            format!("this kernel refuses {keyed}: {error}")
        }))
    }

    pub fn close(&mut self) -> Result<()> {
        self.mapping = None;
        self.teardown.close()
    }
}

/// Sees that the table in force is the one that was asked for.
fn check_table(live: &CryptTable, mut asked: CryptTable, keyed: &Keyed) -> Result<()> {
    if asked.integrity {
        // cryptsetup wraps the cipher, adds a key for the tags, and puts dm-integrity underneath.
        let is_same = |spec: Spec| spec.cipher == keyed.spec.cipher || keyed.spec.known().is_none();
        if live.cipher.parse().is_ok_and(is_same) {
            asked.cipher = live.cipher.clone();
        }
        asked.key_bits = live.key_bits.max(asked.key_bits);
        (asked.device, asked.offset) = (live.device.clone(), live.offset);
    }

    if live.flags != asked.flags {
        return Err(Error::failed(format!(
            "the kernel runs it with the flags {}, not {}",
            live.flags, asked.flags
        )));
    }
    if *live != asked {
        let shown = |table: &CryptTable| {
            format!(
                "{} with {} bits",
                *table.parameters("KEY"),
                table.key_bits.unwrap_or(0)
            )
        };
        return Err(Error::failed(format!(
            "the live mapping is {}, not {}",
            shown(live),
            shown(&asked)
        )));
    }
    Ok(())
}

/// Reads the mapping back, then checks what it does.
pub fn prove(setup: &Setup, mapped: &Mapped, key: &Key, read_only: bool) -> Result<()> {
    let keyed = &key.keyed;
    let lines = dm::table(&mapped.upper.name)?;
    let line = match &lines[..] {
        [line] if line.kind == "crypt" => line,
        _ => return Err(Error::failed("the mapping is not one crypt target")),
    };
    let live = CryptTable::parse(&line.parameters)
        .ok_or_else(|| Error::failed("the mapping's table cannot be read"))?;
    check_table(&live, table(setup, keyed, &mapped.lower), keyed)?;
    if read_only {
        return Ok(());
    }

    // cryptsetup makes a key of its own.
    let bytes = match line
        .parameters
        .split(' ')
        .nth(1)
        .filter(|_| setup.layout().has(Layer::Luks2))
    {
        Some(own) => Zeroizing::new(hex::decode(own).or_failed("the mapping hides its key")?),
        None => key.bytes.clone(),
    };
    let reference = bytes
        .get(..keyed.key_bytes())
        .and_then(|key| Transform::new(keyed, key, live.sector_size as usize).ok());

    let mut nodes = Teardown::default();
    let lower = live
        .device
        .parse()
        .map_err(|()| Error::failed("the mapping names no device"))?;
    proof::of_layer(
        keyed,
        &mapped.upper,
        &Node::of(lower, &mut nodes)?,
        live.offset,
        reference,
    )
}

//! The checks that tie a figure to its label: known plaintext goes in, and both what comes back
//! and what reached the layer below are looked at.

use crate::load::Buffer;
use crate::stack::{Folder, Node};
use cipher::transform::{Transform, Way};
use cipher::{Keyed, catalog};
use std::fs::File;
use std::os::unix::fs::FileExt;
use system::error::{Context, Error, Result};
use system::units::{Bytes, SECTOR};

/// What is written to prove a mapping.
pub const PROOF: Bytes = Bytes::kib(16);

/// Writes random plaintext to a new file in `folder`, and flushes it.
pub fn write_file(folder: &Folder) -> Result<(File, Buffer)> {
    let file = folder.create("proof")?;
    let plaintext = Buffer::noise(PROOF.0 as usize)?;
    file.write_all_at(&plaintext, 0)
        .and_then(|()| file.sync_all())
        .or_failed("I/O error while writing")?;
    Ok((file, plaintext))
}

pub fn wrong_ciphertext(keyed: &Keyed) -> Error {
    Error::failed(format!("the ciphertext is not that of {keyed}"))
}

/// Compares `ciphertext` with what `reference` makes of `plaintext`, or else sees that it is hidden.
fn check(
    keyed: &Keyed,
    reference: Option<Transform>,
    sector: u64,
    plaintext: &[u8],
    ciphertext: &[u8],
) -> Result<()> {
    if let Some(mut reference) = reference {
        let mut expected = plaintext.to_vec();
        reference.apply(Way::Encrypt, sector, &mut expected)?;
        return if expected == ciphertext {
            Ok(())
        } else {
            Err(wrong_ciphertext(keyed))
        };
    }
    let shows = plaintext
        .chunks_exact(16)
        .zip(ciphertext.chunks_exact(16))
        .any(|(plain, cipher)| plain == cipher);
    if shows && keyed.spec.cipher != catalog::NULL {
        Err(Error::failed("plaintext reached the layer below"))
    } else {
        Ok(())
    }
}

fn corrupts() -> Error {
    Error::failed("it returns other data than was written")
}

/// Proves a cipher that runs in memory, against another implementation where there is one.
pub fn of_cipher(
    keyed: &Keyed,
    cipher: &mut Transform,
    reference: Option<Transform>,
    unit: usize,
) -> Result<()> {
    // Past 2^32, where a 32-bit IV differs from a 64-bit one.
    const SECTOR_NUMBER: u64 = (1 << 32) + 8;
    let plaintext = Buffer::noise(2 * unit)?;
    let mut data = plaintext.to_vec();
    cipher.apply(Way::Encrypt, SECTOR_NUMBER, &mut data)?;
    check(keyed, reference, SECTOR_NUMBER, &plaintext, &data)?;
    cipher.apply(Way::Decrypt, SECTOR_NUMBER, &mut data)?;
    if data == *plaintext {
        Ok(())
    } else {
        Err(corrupts())
    }
}

/// Proves the layer `upper`, whose data starts at `offset` on `lower`.
pub fn of_layer(
    keyed: &Keyed,
    upper: &Node,
    lower: &Node,
    offset: Bytes,
    reference: Option<Transform>,
) -> Result<()> {
    let at = Bytes(upper.size.0 / 2).round_down(PROOF.0).0;
    let length = PROOF.0 as usize;
    let plaintext = Buffer::noise(length)?;
    let mut after = Buffer::new(length)?;
    let upper = upper.open(true)?;
    let lower = lower.open(false)?;

    upper
        .write_all_at(&plaintext, at)
        .or_failed("I/O error while writing")?;
    lower
        .read_exact_at(&mut after, offset.0 + at)
        .or_failed("I/O error while reading")?;

    check(keyed, reference, at / SECTOR, &plaintext, &after)?;
    upper
        .read_exact_at(&mut after, at)
        .or_failed("I/O error while reading")?;
    if *after == *plaintext {
        Ok(())
    } else {
        Err(corrupts())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_cipher_under_the_label_is_caught() {
        let make = |spec| {
            Transform::new(
                &Keyed::parse(spec, 256).unwrap(),
                &std::array::from_fn::<u8, 32, _>(|n| n as u8),
                512,
            )
            .unwrap()
        };
        let label = Keyed::parse("aes-xts-plain64", 256).unwrap();
        let prove = |spec, reference| {
            of_cipher(&label, &mut make(spec), reference, 512).map_err(|error| error.cause)
        };
        assert_eq!(
            prove("aes-xts-plain64", Some(make("aes-xts-plain64"))),
            Ok(())
        );
        for other in ["aes-xts-plain", "aes-cbc-plain64", "serpent-xts-plain64"] {
            assert!(
                prove(other, Some(make("aes-xts-plain64")))
                    .unwrap_err()
                    .contains("is not that of"),
                "{other}"
            );
        }
        assert_eq!(
            prove("cipher_null-ecb", None),
            Err("plaintext reached the layer below".into())
        );
    }
}

//! Adiantum (IACR ePrint 2018/720): XChaCha, NH and Poly1305 over the sector, and AES over one block of it.

use super::{Block, Mode, Way};
use crate::error::Result;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use chacha20::{XChaCha12, XChaCha20};
use poly1305::Poly1305;
use poly1305::universal_hash::{KeyInit, UniversalHash};

const NH_MESSAGE: usize = 1024;
const NH_KEY: usize = NH_MESSAGE + 48;

type Stream = fn(&[u8; 32], &[u8; 24], &mut [u8]);

struct Adiantum {
    stream: Stream,
    key: [u8; 32],
    cipher: Box<dyn Block>,
    tweak_hash: Poly1305,
    message_hash: Poly1305,
    nh_key: Vec<[u32; 4]>,
}

pub fn mode(ciphers: &str, key: &[u8], block: impl Fn(&str, &[u8]) -> Option<Box<dyn Block>>) -> Option<Box<dyn Mode>> {
    let (stream, cipher) = ciphers.split_once(',')?;
    let stream: Stream = match stream {
        "xchacha12" => |key, nonce, data| XChaCha12::new(key.into(), nonce.into()).apply_keystream(data),
        "xchacha20" => |key, nonce, data| XChaCha20::new(key.into(), nonce.into()).apply_keystream(data),
        _ => return None,
    };
    let key = key.try_into().ok()?;
    let (mut nonce, mut derived) = ([0; 24], [0; 64 + NH_KEY]);
    nonce[0] = 1;
    stream(&key, &nonce, &mut derived);
    // Only Poly1305's polynomial is wanted, so the half of its key that masks the result is zero.
    let polynomial = |r: &[u8]| Poly1305::new_from_slice(&[r, &[0; 16]].concat()).ok();
    Some(Box::new(Adiantum {
        stream,
        key,
        cipher: block(cipher, &derived[..32])?,
        tweak_hash: polynomial(&derived[32..48])?,
        message_hash: polynomial(&derived[48..64])?,
        nh_key: derived[64..].as_chunks().0.iter().map(words).collect(),
    }))
}

fn words(unit: &[u8; 16]) -> [u32; 4] {
    let words = unit.as_chunks().0;
    std::array::from_fn(|index| u32::from_le_bytes(words[index]))
}

/// NH's four sums over whole 16-byte units.
fn nh(key: &[[u32; 4]], units: &[[u8; 16]]) -> [u64; 4] {
    let mut sums = [0u64; 4];
    for (unit, keys) in units.iter().zip(key.windows(4)) {
        let message = words(unit);
        for (sum, key) in sums.iter_mut().zip(keys) {
            let word = |index: usize| u64::from(message[index].wrapping_add(key[index]));
            *sum = sum.wrapping_add(word(0) * word(2)).wrapping_add(word(1) * word(3));
        }
    }
    sums
}

impl Adiantum {
    fn digest(&self, bulk: &[u8]) -> u128 {
        let mut hash = self.message_hash.clone();
        for message in bulk.chunks(NH_MESSAGE) {
            let (units, odd) = message.as_chunks();
            let mut sums = nh(&self.nh_key, units);
            if !odd.is_empty() {
                let mut last = [0; 16];
                last[..odd.len()].copy_from_slice(odd);
                let more = nh(&self.nh_key[units.len()..], &[last]);
                sums = std::array::from_fn(|pass| sums[pass].wrapping_add(more[pass]));
            }
            hash.update_padded(sums.map(u64::to_le_bytes).as_flattened());
        }
        u128::from_le_bytes(hash.finalize().into())
    }
}

impl Mode for Adiantum {
    fn apply(&mut self, way: Way, tweak: &[u8], sector: &mut [u8]) -> Result<()> {
        let Some((bulk, tail)) = sector.split_last_chunk_mut::<16>() else { return Ok(()) };
        let mut header = self.tweak_hash.clone();
        header.update_padded(&(8 * bulk.len() as u128).to_le_bytes());
        header.update_padded(tweak);
        let header = u128::from_le_bytes(header.finalize().into());

        let mut middle = u128::from_le_bytes(*tail).wrapping_add(header).wrapping_add(self.digest(bulk)).to_le_bytes();
        let before = middle;
        self.cipher.apply(way, &mut middle)?;
        let mut nonce = [0; 24];
        nonce[..16].copy_from_slice(if way == Way::Encrypt { &middle } else { &before });
        nonce[16] = 1;
        (self.stream)(&self.key, &nonce, bulk);
        *tail = u128::from_le_bytes(middle).wrapping_sub(header).wrapping_sub(self.digest(bulk)).to_le_bytes();
        Ok(())
    }
}

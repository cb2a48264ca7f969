//! AES-XTS on x86's AES instructions.
//!
//! OpenSSL has no 256-bit VAES code, which the kernel runs on many current CPUs, and it pays a context
//! set-up for each sector. Either would understate the default cipher. The userspace engine checks this
//! code against OpenSSL before it times it.
#![allow(unsafe_code)]

use super::chain::double;
use super::{Library, Mode, Way};
use std::arch::x86_64::*;
use system::error::Result;

/// Registers of blocks in flight: enough to hide an AES round's latency.
const LANES: usize = 8;

/// Takes the round keys, the keys that the tweak still has to be encrypted with, the tweak and the data.
/// Encrypting the tweak there keeps it in a register, which matters for a small sector.
type Bulk = unsafe fn(&[__m128i], &[__m128i], __m128i, &mut [u8]) -> __m128i;

/// The bytes in a group of registers, and the code for each way. Widest first.
static WIDTHS: [(usize, [Bulk; 2]); 3] = [
    (LANES * 64, [bulk_512::<true>, bulk_512::<false>]),
    (LANES * 32, [bulk_256::<true>, bulk_256::<false>]),
    (LANES * 16, [bulk_128::<true>, bulk_128::<false>]),
];

struct Xts {
    /// Round keys for each way.
    keys: [Vec<__m128i>; 2],
    /// Each takes what the one before it leaves.
    widths: &'static [(usize, [Bulk; 2])],
    tweak_keys: Vec<__m128i>,
}

pub fn mode(library: Library, key: &[u8]) -> Option<Box<dyn Mode>> {
    let narrow = is_x86_feature_detected!("aes")
        && is_x86_feature_detected!("pclmulqdq")
        && is_x86_feature_detected!("avx");
    let wide = narrow
        && is_x86_feature_detected!("vaes")
        && is_x86_feature_detected!("vpclmulqdq")
        && is_x86_feature_detected!("avx2");
    let widths = match library {
        Library::Vaes512 if wide && is_x86_feature_detected!("avx512bw") => &WIDTHS[..],
        Library::Vaes256 if wide => &WIDTHS[1..],
        Library::AesNi if narrow => &WIDTHS[2..],
        Library::Vaes512 | Library::Vaes256 | Library::AesNi => return None,
        Library::OpenSsl | Library::Gcrypt | Library::BuiltIn | Library::RustCrypto => return None,
    };
    let (data_key, tweak_key) = key.split_at(key.len() / 2);
    // SAFETY: the CPU has AES instructions, as checked above.
    let (keys, [tweak_keys, _]) = unsafe { (expand(data_key), expand(tweak_key)) };
    Some(Box::new(Xts {
        keys,
        widths,
        tweak_keys,
    }))
}

fn vector(value: u128) -> __m128i {
    // SAFETY: both types are 16 bytes that may hold anything.
    unsafe { std::mem::transmute(value) }
}

fn scalar(value: __m128i) -> u128 {
    // SAFETY: as in `vector`.
    unsafe { std::mem::transmute(value) }
}

/// The key schedule of FIPS 197, and its inverse.
#[target_feature(enable = "aes")]
fn expand(key: &[u8]) -> [Vec<__m128i>; 2] {
    let substitute = |word: u32| {
        _mm_cvtsi128_si32(_mm_aeskeygenassist_si128::<0>(_mm_set1_epi32(word as i32))) as u32
    };
    let mut words: Vec<u32> = key
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .collect();
    let length = words.len();
    let mut constant = 1;
    for index in length..4 * (length + 7) {
        let mut word = words[index - 1];
        if index % length == 0 {
            word = substitute(word).rotate_right(8) ^ constant;
            constant = (constant << 1) ^ ((constant >> 7) * 0x11b);
        } else if length == 8 && index % 8 == 4 {
            word = substitute(word);
        }
        words.push(words[index - length] ^ word);
    }
    let join = |words: &[u32]| {
        vector(
            words
                .iter()
                .rev()
                .fold(0, |all, word| all << 32 | u128::from(*word)),
        )
    };
    let forward: Vec<__m128i> = words.chunks(4).map(join).collect();
    let mut inverse: Vec<__m128i> = forward.iter().rev().copied().collect();
    inverse[1..length + 6]
        .iter_mut()
        .for_each(|key| *key = _mm_aesimc_si128(*key));
    [forward, inverse]
}

#[inline]
#[target_feature(enable = "aes")]
fn one_block(way: Way, keys: &[__m128i], block: __m128i) -> __m128i {
    let [first, middle @ .., last] = keys else {
        return block;
    };
    let block = _mm_xor_si128(block, *first);
    match way {
        Way::Encrypt => _mm_aesenclast_si128(
            middle
                .iter()
                .fold(block, |block, key| _mm_aesenc_si128(block, *key)),
            *last,
        ),
        Way::Decrypt => _mm_aesdeclast_si128(
            middle
                .iter()
                .fold(block, |block, key| _mm_aesdec_si128(block, *key)),
            *last,
        ),
    }
}

/// Shifts both halves of each block left by the block's number, and also returns the bits that fell out.
#[inline]
#[target_feature(enable = "sse2")]
fn shift_128(tweak: __m128i, lane: i64) -> (__m128i, __m128i) {
    (
        _mm_sll_epi64(tweak, _mm_set_epi64x(0, lane)),
        _mm_srl_epi64(tweak, _mm_set_epi64x(0, 64 - lane)),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
fn shift_256(tweak: __m256i, lane: i64) -> (__m256i, __m256i) {
    let by = _mm256_setr_epi64x(2 * lane, 2 * lane, 2 * lane + 1, 2 * lane + 1);
    (
        _mm256_sllv_epi64(tweak, by),
        _mm256_srlv_epi64(tweak, _mm256_sub_epi64(_mm256_set1_epi64x(64), by)),
    )
}

#[inline]
#[target_feature(enable = "avx512f")]
fn shift_512(tweak: __m512i, lane: i64) -> (__m512i, __m512i) {
    let by = _mm512_add_epi64(
        _mm512_set1_epi64(4 * lane),
        _mm512_setr_epi64(0, 0, 1, 1, 2, 2, 3, 3),
    );
    (
        _mm512_sllv_epi64(tweak, by),
        _mm512_srlv_epi64(tweak, _mm512_sub_epi64(_mm512_set1_epi64(64), by)),
    )
}

/// A loop over the lanes, written out. The compiler may leave a real one rolled, and its registers on the stack.
macro_rules! each_lane {
    (|$lane:ident| $body:block) => {
        each_lane!($lane $body 0 1 2 3 4 5 6 7)
    };
    ($lane:ident $body:block $($number:literal)*) => {
        $({
            let $lane: usize = $number;
            $body
        })*
    };
}

/// Defines the bulk code for one register width. It transforms whole groups of `LANES` registers,
/// and returns the tweak of the block after them.
macro_rules! bulk {
    ($name:ident, $features:literal, $register:ty, $blocks:literal, $spread:expr, $shift:ident, $low:expr,
     $xor:ident, $left:ident, $right:ident, $times:ident, $round:ident, $last:ident, $unround:ident, $unlast:ident) => {
        #[target_feature(enable = $features)]
        fn $name<const ENCRYPT: bool>(
            keys: &[__m128i],
            tweak_keys: &[__m128i],
            tweak: __m128i,
            data: &mut [u8],
        ) -> __m128i {
            let tweak = one_block(Way::Encrypt, tweak_keys, tweak);
            let [first, middle @ .., last] = keys else {
                return tweak;
            };
            let first = $spread(*first);
            let last = $spread(*last);
            let polynomial = $spread(vector(0x87));
            // Each register's first tweaks come straight from the sector's, so none waits for another.
            let mut tweaks = [$spread(tweak); LANES];
            for (tweak, lane) in tweaks.iter_mut().zip(0..) {
                let (shifted, spilled) = $shift(*tweak, lane);
                *tweak = $xor(
                    $xor(shifted, $left::<8>(spilled)),
                    $times::<1>(spilled, polynomial),
                );
            }
            // With one block in a register, moving the tweaks on would take too much of the vector units'
            // time. So the integer units work out each group's while the group before it is encrypted.
            let mut latest = scalar($low(tweaks[LANES - 1]));
            let mut ahead = [0; LANES];
            for group in data.as_chunks_mut::<{ LANES * $blocks * 16 }>().0 {
                if $blocks == 1 {
                    each_lane!(|lane| {
                        latest = double(latest);
                        ahead[lane] = latest;
                    });
                    std::hint::black_box(&mut ahead);
                }
                let place = group.as_mut_ptr().cast::<[$register; LANES]>();
                // SAFETY: `group` is exactly as long as the array, and any bytes are a valid register.
                let mut blocks = unsafe { place.read_unaligned() };
                each_lane!(|lane| {
                    blocks[lane] = $xor($xor(blocks[lane], first), tweaks[lane]);
                });
                for key in middle {
                    let key = $spread(*key);
                    for block in &mut blocks {
                        *block = if ENCRYPT {
                            $round(*block, key)
                        } else {
                            $unround(*block, key)
                        };
                    }
                }
                each_lane!(|lane| {
                    let block = blocks[lane];
                    let tweak = tweaks[lane];
                    blocks[lane] = if ENCRYPT {
                        $last(block, $xor(last, tweak))
                    } else {
                        $unlast(block, $xor(last, tweak))
                    };
                    tweaks[lane] = if $blocks == 1 {
                        $spread(vector(ahead[lane]))
                    } else {
                        // A group is 16 or 32 blocks, so the tweak moves on by whole bytes.
                        let spilled = $times::<0>($right::<{ 16 - $blocks }>(tweak), polynomial);
                        $xor($left::<$blocks>(tweak), spilled)
                    };
                });
                // SAFETY: as for the read.
                unsafe { place.write_unaligned(blocks) };
            }
            $low(tweaks[0])
        }
    };
}

#[rustfmt::skip]
bulk!(bulk_128, "aes,pclmulqdq,avx", __m128i, 1, |key| key, shift_128, |tweak| tweak,
    _mm_xor_si128, _mm_slli_si128, _mm_srli_si128, _mm_clmulepi64_si128,
    _mm_aesenc_si128, _mm_aesenclast_si128, _mm_aesdec_si128, _mm_aesdeclast_si128);
#[rustfmt::skip]
bulk!(bulk_256, "aes,avx2,vaes,vpclmulqdq", __m256i, 2, _mm256_broadcastsi128_si256, shift_256, _mm256_castsi256_si128,
    _mm256_xor_si256, _mm256_bslli_epi128, _mm256_bsrli_epi128, _mm256_clmulepi64_epi128,
    _mm256_aesenc_epi128, _mm256_aesenclast_epi128, _mm256_aesdec_epi128, _mm256_aesdeclast_epi128);
#[rustfmt::skip]
bulk!(bulk_512, "aes,avx512bw,vaes,vpclmulqdq", __m512i, 4, _mm512_broadcast_i32x4, shift_512, _mm512_castsi512_si128,
    _mm512_xor_si512, _mm512_bslli_epi128, _mm512_bsrli_epi128, _mm512_clmulepi64_epi128,
    _mm512_aesenc_epi128, _mm512_aesenclast_epi128, _mm512_aesdec_epi128, _mm512_aesdeclast_epi128);

impl Xts {
    /// Takes what is left after the whole groups block by block, stealing ciphertext for an odd end.
    #[target_feature(enable = "aes")]
    fn finish(&self, way: Way, mut tweak: u128, rest: &mut [u8]) {
        let apply = |block: &mut [u8; 16], tweak: u128| {
            let masked = vector(u128::from_le_bytes(*block) ^ tweak);
            *block =
                (scalar(one_block(way, &self.keys[way as usize], masked)) ^ tweak).to_le_bytes();
        };
        let (blocks, odd) = rest.as_chunks_mut();
        let (blocks, stolen) = blocks.split_at_mut(blocks.len() - usize::from(!odd.is_empty()));
        for block in blocks {
            apply(block, tweak);
            tweak = double(tweak);
        }
        if let [block] = stolen {
            let (first, second) = if way == Way::Encrypt {
                (tweak, double(tweak))
            } else {
                (double(tweak), tweak)
            };
            apply(block, first);
            block[..odd.len()].swap_with_slice(odd);
            apply(block, second);
        }
    }
}

impl Mode for Xts {
    fn apply(&mut self, way: Way, iv: &[u8], sector: &mut [u8]) -> Result<()> {
        let iv = vector(iv.first_chunk().map_or(0, |iv| u128::from_le_bytes(*iv)));
        let kept_back = if sector.len().is_multiple_of(16) {
            0
        } else {
            16
        };
        let mut rest = sector;
        // SAFETY: `mode` made this value only after finding the instructions that these functions need.
        unsafe {
            let mut tweak = iv;
            let mut tweak_keys = &self.tweak_keys[..];
            for (group, bulk) in self.widths {
                let groups;
                (groups, rest) = rest.split_at_mut((rest.len() - kept_back) & !(group - 1));
                if !groups.is_empty() {
                    tweak = bulk[way as usize](
                        &self.keys[way as usize],
                        std::mem::take(&mut tweak_keys),
                        tweak,
                        groups,
                    );
                }
                if rest.is_empty() {
                    return Ok(());
                }
            }
            self.finish(
                way,
                scalar(one_block(Way::Encrypt, tweak_keys, tweak)),
                rest,
            );
        }
        Ok(())
    }
}

//! What LUKS2's metadata means, whether it came as JSON or as a dump.

use crate::encryption::SegmentEncryption;
use crate::{fields, *};
use cipher::kdf::{Argon2, Cost};
use cipher::{Keyed, Spec, catalog};
use itertools::Itertools;
use system::units::Bytes;

/// Gathers a header's items, and then works out what follows from them together.
#[derive(Default)]
pub struct Builder {
    pub header: VolumeHeader,
    segments: Vec<Segment>,
    reencryption: Option<Reencryption>,
    is_overfull: bool,
}

/// A key slot's fields, as the header has them.
pub struct SlotFields<'a> {
    pub number: Option<u32>,
    pub kind: &'a str,
    pub unbound: bool,
    pub key_bits: Option<u32>,
    pub cipher: Option<&'a str>,
    pub cipher_bits: Option<u32>,
    pub priority: Priority,
    pub kdf: Option<&'a str>,
    pub iterations: Option<u64>,
    pub hash: Option<&'a str>,
    pub memory_kib: Option<u32>,
    pub passes: Option<u32>,
    pub threads: Option<u32>,
    pub salt: Option<&'a str>,
    /// Of the slot that holds a re-encryption's state.
    pub mode: Option<&'a str>,
}

/// A segment's fields, as the header has them.
pub struct SegmentFields<'a> {
    pub kind: &'a str,
    pub offset: Option<Bytes>,
    pub length: Option<Bytes>,
    pub encryption: SegmentEncryption,
    pub opal_key_bits: Option<u32>,
    pub flags: Vec<&'a str>,
}

fn takes(spec: &Spec, bits: u32) -> bool {
    let spec = spec.clone();
    Keyed { spec, bits }.check().is_ok()
}

impl Builder {
    pub fn flags<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        let mut flags = VolumeFlags::default();
        for word in words.take(MOST_ITEMS) {
            if !flags.add(word) {
                flags.other.push(fields::name(word));
            }
        }
        self.header.flags = Some(flags);
    }

    pub fn requirements<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words.take(MOST_ITEMS) {
            match word {
                "online-reencrypt-v2" | "online-reencrypt-v3" => _ = self.reencryption(),
                "online-reencrypt" | "offline-reencrypt" => self.reencryption().legacy = true,
                "opal" | "opal-v2" | "inline-hw-tags" => {}
                _ => self.unknown(word),
            }
            self.header.requirements.push(fields::name(word));
        }
    }

    pub fn segment(&mut self, given: SegmentFields) {
        if !self.has_room(self.segments.len()) {
            return;
        }

        let content = match given.kind {
            "crypt" | "hw-opal-crypt" => Content::Encrypted(given.encryption),
            "linear" => Content::Plaintext,
            "hw-opal" => Content::HardwareOnly,
            other => {
                self.unknown(other);
                Content::Unknown
            }
        };
        let role = match given.flags.iter().find(|flag| flag.starts_with("backup-")) {
            Some(&"backup-final") => Role::Target,
            Some(_) => Role::Previous,
            None => Role::Current,
        };
        let mid_write = given.flags.contains(&"in-reencryption");
        if mid_write || role != Role::Current {
            self.reencryption().mid_write |= mid_write;
        }

        let opal = Opal {
            key_bits: given.opal_key_bits,
        };
        self.segments.push(Segment {
            content,
            role,
            offset: given.offset,
            length: given.length,
            opal: given.kind.starts_with("hw-opal").then_some(opal),
        });
    }

    pub fn keyslot(&mut self, given: SlotFields) {
        if given.kind == "reencrypt" {
            let state = self.reencryption();
            state.mode = given.mode.and_then(|mode| mode.parse().ok());
            state.slot = given.number;
            return;
        }
        if !self.has_room(self.header.keyslots.len()) {
            return;
        }

        let argon2 = |variant| Protection::Argon2 {
            variant,
            memory: given.memory_kib.map(|kib| Bytes::kib(kib.into())),
            passes: given.passes,
            threads: given.threads,
        };
        let protection = match given.kdf.map(str::to_lowercase).as_deref() {
            Some("pbkdf2") => Protection::Pbkdf2 {
                hash: given.hash.map(fields::hash),
                iterations: given.iterations,
            },
            Some("argon2i") => argon2(Argon2::I),
            Some("argon2id") => argon2(Argon2::Id),
            other => {
                other.iter().for_each(|name| self.unknown(name));
                Protection::Unknown
            }
        };
        if given.kind != "luks2" {
            self.unknown(given.kind);
        }

        let cipher = given.cipher.filter(|cipher| !fields::may_hold_key(cipher));
        let cipher = cipher.and_then(|cipher| cipher.parse::<Spec>().ok());
        self.header.keyslots.push(Keyslot {
            empty_passphrase: Default::default(),
            number: given.number,
            protection,
            key_bits: given.key_bits,
            priority: given.priority,
            is_clear: cipher
                .as_ref()
                .is_some_and(|spec| spec.cipher == catalog::NULL),
            cipher: cipher
                .zip(given.cipher_bits.or(given.key_bits))
                .map(|(spec, bits)| Keyed { spec, bits }),
            unbound: given.unbound,
            salt: given.salt.map(String::from),
        });
    }

    pub fn token(
        &mut self,
        number: u32,
        kind: &str,
        source: KeySource,
        slots: impl Iterator<Item = u32>,
    ) {
        if self.has_room(self.header.tokens.len()) {
            let slots = slots.take(MOST_ITEMS).collect();
            self.header.tokens.push(Token {
                number,
                kind: fields::name(kind),
                slots,
                source,
            });
        }
    }

    pub fn digest(&mut self, hash: Option<&str>, iterations: Option<u64>) {
        let cost = hash
            .zip(iterations)
            .map(|(hash, iterations)| Cost::digest(fields::hash(hash), iterations));
        self.header.digest = self.header.digest.take().or(cost);
    }

    /// Whether it has no segment or slot.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty() && self.header.keyslots.is_empty() && self.reencryption.is_none()
    }

    pub fn finish(mut self, is_whole: bool) -> Volume {
        self.header.seen = if is_whole && !self.is_overfull {
            Seen::Whole
        } else {
            Seen::Part
        };
        self.size_keys();

        // cryptsetup decrypts only with the header in a file of its own.
        if self
            .reencryption
            .is_some_and(|state| state.mode == Some(Mode::Decrypt))
        {
            self.header.place = Some(HeaderPlace::Detached);
        }

        let mut volume = Volume {
            format: Some(VolumeFormat::Luks2),
            segments: self.segments,
            header: self.header,
            reencryption: self.reencryption,
            ..Volume::default()
        };
        let size = Segment::total(&volume.current_segments().collect_vec());
        volume.size = size.filter(|size| size.0 > 0);
        volume
    }

    /// Only slots state a key's length. A re-encryption has two keys, told apart by what fits.
    fn size_keys(&mut self) {
        let slots = self
            .header
            .keyslots
            .iter()
            .filter(|slot| !slot.unbound || self.reencryption.is_some());
        let lengths: Vec<u32> = slots.filter_map(|slot| slot.key_bits).unique().collect();

        for segment in &mut self.segments {
            let Content::Encrypted(encryption) = &mut segment.content else {
                continue;
            };
            let mut fitting = lengths.clone();
            if fitting.len() > 1 {
                fitting.retain(|bits| encryption.layers().iter().all(|spec| takes(spec, *bits)));
            }

            let opal_bits = segment.opal.map_or(Some(0), |opal| opal.key_bits);
            if let ([bits], Some(opal_bits)) = (&fitting[..], opal_bits) {
                encryption.key_bits = bits.checked_sub(opal_bits);
            }
        }
    }

    fn reencryption(&mut self) -> &mut Reencryption {
        self.reencryption.get_or_insert_default()
    }

    fn unknown(&mut self, name: &str) {
        if self.has_room(self.header.unknown.len()) {
            self.header.unknown.push(fields::name(name));
        }
    }

    fn has_room(&mut self, count: usize) -> bool {
        self.is_overfull |= count >= MOST_ITEMS;
        count < MOST_ITEMS
    }
}

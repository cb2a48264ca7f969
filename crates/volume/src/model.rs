//! What is known of a volume. Each source tells a part, and what it does not tell stays `None`.

use super::boot::{BootEntry, BootSource, Grub, KeyFile, Loader, System};
use super::discards::Discards;
use super::encryption::SegmentEncryption;
use super::keyslot::{Keyslot, Protection};
use super::next_boot::BootImage;
use super::policy::TOKEN_ITERATIONS;
use super::storage::KeyCopy;
use super::token::Token;
use cipher::Keyed;
use cipher::kdf::Cost;
use cipher::{CryptTable, Flag, Flags, Spec};
use std::path::PathBuf;
use system::host::block::Dev;
use system::macros::words;
use system::units::Bytes;

/// The most slots, tokens or segments that a LUKS2 header has.
pub const MOST_ITEMS: usize = 32;

words! {
    VolumeFormat, "volume format" {
        Luks1 = "LUKS1", Luks2 = "LUKS2", Plain = "plain", Geli = "GELI", Tcrypt = "TCRYPT",
        VeraCrypt = "VeraCrypt", BitLocker = "BitLocker", FileVault = "FileVault2",
        LoopAes = "loop-AES", Zfs = "ZFS", Fscrypt = "fscrypt",
        Bcachefs = "bcachefs",
        /// eCryptfs, gocryptfs and the like.
        Stacked = "stacked filesystem",
    }
}

impl VolumeFormat {
    pub fn is_luks(self) -> bool {
        matches!(self, Self::Luks1 | Self::Luks2)
    }

    pub fn encrypts_files(self) -> bool {
        matches!(
            self,
            Self::Zfs | Self::Fscrypt | Self::Stacked | Self::Bcachefs
        )
    }

    /// From cryptsetup's name for it, in `status`, a mapping's UUID or crypttab.
    pub(super) fn of_type(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "bitlk" => Some(Self::BitLocker),
            "fvault2" => Some(Self::FileVault),
            "loopaes" => Some(Self::LoopAes),
            other => other.parse().ok(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    /// The mapping's name where there is one. A paste may give none.
    pub name: String,
    pub format: Option<VolumeFormat>,
    pub uuid: Option<String>,
    /// Of the data, without the header.
    pub size: Option<Bytes>,
    pub segments: Vec<Segment>,
    pub header: VolumeHeader,
    pub reencryption: Option<Reencryption>,
    /// The flags in force.
    pub flags: Option<VolumeFlags>,
    pub driver: Option<String>,
    pub backing: BackingDevice,
    /// Only for a volume that is open on this machine.
    pub mapping: Option<OpenMapping>,
    pub crypttab: Option<CrypttabEntry>,
    /// How this machine starts. Only for a volume that is on this machine.
    pub system: Option<System>,
    /// Only for a paste.
    pub loader: Loader,
    /// It is in a pasted tree of devices.
    pub is_listed: bool,
    /// That tree shows a mapping, and nothing shows that it is dm-crypt's.
    pub type_is_unseen: bool,
    pub discards: Discards,
    /// It gets a new random key each time, so it has no passphrase to guess.
    pub one_time_key: bool,
    /// The text held the volume key itself.
    pub key_exposed: bool,
    /// The open mapping's key is one byte over and over, as that from /dev/zero is.
    pub has_constant_key: bool,
    /// The file that a ZFS dataset loads its key from.
    pub dataset_key: Option<PathBuf>,
    /// Where its key file can be read.
    pub key_copies: Vec<KeyCopy>,
}

impl Volume {
    pub fn is_luks(&self) -> bool {
        self.format.is_some_and(VolumeFormat::is_luks)
    }

    /// The boot loader, if it has to unlock this volume.
    pub fn grub(&self) -> Option<Grub> {
        match &self.system {
            Some(system) => system.grub,
            None => (self.loader == Loader::Grub).then(Grub::default),
        }
    }

    /// The initramfs that will unlock it at the next boot.
    pub fn image(&self) -> Option<&BootImage> {
        self.system.as_ref()?.image()
    }

    /// Whether it is open, and something is mounted from it or built on it.
    pub fn is_in_use(&self) -> bool {
        self.mapping.as_ref().is_some_and(|mapping| {
            !mapping.above.mounts.is_empty() || !mapping.above.devices.is_empty()
        })
    }

    /// Whether it is open, and cannot be written to.
    pub fn is_read_only(&self) -> bool {
        self.mapping
            .as_ref()
            .is_some_and(|mapping| mapping.read_only)
    }

    /// Everything that is known to say how to unlock it.
    pub fn boot_entries(&self) -> impl Iterator<Item = &BootEntry> {
        let in_crypttab = self.crypttab.iter().map(|entry| &entry.line);
        in_crypttab.chain(self.system.iter().flat_map(|system| &system.entries))
    }

    /// The key file that this system's settings name. The initramfs has its own copy.
    pub fn key_file(&self) -> Option<KeyFile> {
        let mut entries = self
            .boot_entries()
            .filter(|entry| entry.source != BootSource::Initramfs);
        let file = entries.find_map(BootEntry::key_file)?;
        let root = &self.system.as_ref()?.root;
        Some(KeyFile {
            path: root.join(file.path.strip_prefix("/").ok()?),
            ..file
        })
    }

    /// LUKS1 and FIPS have nothing else, and GRUB's core image may not.
    pub(crate) fn must_keep_pbkdf2(&self) -> bool {
        let is_in_fips_mode = self
            .system
            .as_ref()
            .is_some_and(|system| system.is_in_fips_mode);
        self.format == Some(VolumeFormat::Luks1) || self.grub().is_some() || is_in_fips_mode
    }

    /// Whether the initramfs unlocks it.
    pub fn is_needed_early(&self) -> bool {
        self.system
            .as_ref()
            .is_some_and(|system| system.is_needed_early)
    }

    /// The segments that hold the data now.
    pub fn current_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|one| one.role == Role::Current)
    }

    /// Those, and the one that a re-encryption will leave.
    pub(crate) fn lasting_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments
            .iter()
            .filter(|one| one.role != Role::Previous)
    }

    /// The first encrypted segment, or else what an unfinished encryption will make.
    pub(crate) fn main_segment(&self) -> Option<&Segment> {
        let encrypted = |role| {
            let mut all = self.segments.iter();
            all.find(|one| one.role == role && one.encryption().is_some())
        };
        encrypted(Role::Current)
            .or(encrypted(Role::Target))
            .or(self.current_segments().next())
    }

    pub fn encryption(&self) -> Option<&SegmentEncryption> {
        self.main_segment()?.encryption()
    }

    /// The data cipher, unless it is a cascade.
    pub fn spec(&self) -> Option<&Spec> {
        self.encryption()?.cipher.as_ref()?.single()
    }

    pub fn key_bits(&self) -> Option<u32> {
        self.encryption()?.key_bits
    }

    pub fn has_cipher(&self, keyed: &Keyed) -> bool {
        self.spec() == Some(&keyed.spec) && self.key_bits() == Some(keyed.bits)
    }

    pub fn sector_size(&self) -> Option<u32> {
        self.encryption()?.sector_size
    }

    pub fn offset(&self) -> Option<Bytes> {
        self.main_segment()?.offset
    }

    pub fn opal(&self) -> Option<Opal> {
        self.segments.iter().find_map(|one| one.opal)
    }

    /// The driver, if the data is encrypted with AES. Adiantum's one block a sector is not that.
    pub fn aes_driver(&self) -> Option<&str> {
        self.driver
            .as_deref()
            .filter(|_| self.spec().is_some_and(|spec| spec.cipher == "aes"))
    }

    pub fn has_integrity(&self) -> bool {
        self.encryption().is_some_and(|one| one.integrity.is_some())
    }

    /// Where the header lies, if need be by the data's offset: at 0 it leaves no room for one.
    pub fn header_place(&self) -> HeaderPlace {
        let by_offset = match self.offset() {
            Some(Bytes(0)) => HeaderPlace::Detached,
            _ => HeaderPlace::WithData,
        };
        self.header.place.unwrap_or(by_offset)
    }
}

/// A stretch of the data that is all stored one way.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    pub content: Content,
    pub role: Role,
    pub offset: Option<Bytes>,
    /// Missing also where it runs to the end of the device.
    pub length: Option<Bytes>,
    pub opal: Option<Opal>,
}

impl Segment {
    pub fn encrypted(encryption: SegmentEncryption) -> Self {
        Self {
            content: Content::Encrypted(encryption),
            ..Self::default()
        }
    }

    /// Unknown if one of them runs to the end of the device.
    pub fn total(segments: &[&Self]) -> Option<Bytes> {
        let mut total: u64 = 0;
        for segment in segments {
            total = total.checked_add(segment.length?.0)?;
        }
        Some(Bytes(total))
    }

    pub fn encryption(&self) -> Option<&SegmentEncryption> {
        match &self.content {
            Content::Encrypted(encryption) => Some(encryption),
            Content::Plaintext | Content::HardwareOnly | Content::Unknown => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Content {
    Encrypted(SegmentEncryption),
    Plaintext,
    /// Left to the drive's own encryption.
    HardwareOnly,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Current,
    /// What a re-encryption will leave.
    Target,
    /// A re-encryption's note of how things were.
    Previous,
}

/// A self-encrypting drive's part in a segment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Opal {
    pub key_bits: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VolumeHeader {
    pub seen: Seen,
    /// LUKS2 counts its changes.
    pub epoch: Option<u64>,
    /// Where it was found. A paste does not tell: see [`Volume::header_place`].
    pub place: Option<HeaderPlace>,
    /// The device or file that it was read from, on this machine.
    pub path: Option<String>,
    /// In the header's own order, in which slots of equal priority are tried.
    pub keyslots: Vec<Keyslot>,
    /// What it costs to check the key that a slot gave.
    pub digest: Option<Cost>,
    /// The salts of the digests, which tell volume keys apart. A re-encryption has two.
    pub key_ids: Vec<String>,
    pub tokens: Vec<Token>,
    /// A fragment does not show which slots tokens open.
    pub hides_tokens: bool,
    /// What LUKS2 demands of a program that opens it.
    pub requirements: Vec<String>,
    /// The flags that `--persistent` stored.
    pub flags: Option<VolumeFlags>,
    /// The bytes set aside for key slots.
    pub keyslot_area: Option<Bytes>,
    /// Requirements, and types of segment or slot, that cryptmark does not know.
    pub unknown: Vec<String>,
    pub trouble: Option<HeaderTrouble>,
}

impl VolumeHeader {
    pub fn tokens_of(&self, slot: &Keyslot) -> impl Iterator<Item = &Token> {
        let opens = |token: &&Token| slot.number.is_some_and(|one| token.slots.contains(&one));
        self.tokens.iter().filter(opens)
    }

    pub fn slot(&self, number: u32) -> Option<&Keyslot> {
        self.keyslots
            .iter()
            .find(|slot| slot.number == Some(number))
    }

    /// Whether a slot looks like those that systemd and clevis make for a random key, and its token would not show.
    pub(crate) fn may_have_unseen_token(&self, slot: &Keyslot) -> bool {
        let is_cheap = matches!(
            slot.protection,
            Protection::Pbkdf2 {
                iterations: None | Some(TOKEN_ITERATIONS),
                ..
            }
        );
        is_cheap && self.hides_tokens && self.tokens_of(slot).next().is_none()
    }

    /// The numbers of the slots that hold the data's key, lowest first.
    pub fn bound_numbers(&self) -> Vec<u32> {
        self.bound_slots()
            .iter()
            .filter_map(|slot| slot.number)
            .collect()
    }

    /// The slots that hold the data's key, by number.
    pub fn bound_slots(&self) -> Vec<&Keyslot> {
        let mut bound: Vec<&Keyslot> = self.keyslots.iter().filter(|slot| !slot.unbound).collect();
        bound.sort_by_key(|slot| slot.number);
        bound
    }

    /// Whether a person knows this slot's passphrase, or holds its key file.
    pub fn has_known_secret(&self, slot: &Keyslot) -> bool {
        self.tokens_of(slot).all(Token::can_be_typed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seen {
    #[default]
    Nothing,
    Part,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeaderPlace {
    WithData,
    Detached,
    /// A file that ends before its data would start, as a backup does, or one member of a mirror.
    Copy,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HeaderTrouble {
    /// With the system's words for why.
    Unreadable(String),
    /// One of LUKS2's two copies fails its checksum, or is older than the other.
    DamagedCopy,
    BrokenJson,
}

/// A re-encryption that was begun and not finished.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reencryption {
    pub mode: Option<Mode>,
    /// The slot that holds its state.
    pub slot: Option<u32>,
    /// A stretch is being rewritten now, or was when the program died.
    pub mid_write: bool,
    /// Begun by a cryptsetup whose state today's does not simply resume.
    pub legacy: bool,
}

words! {
    Mode, "re-encryption mode" { Encrypt = "encrypt", Reencrypt = "reencrypt", Decrypt = "decrypt" }
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct VolumeFlags {
    pub performance: Flags,
    pub allow_discards: bool,
    /// Stored flags that are not dm-crypt's, such as `no-journal`.
    pub other: Vec<String>,
}

impl VolumeFlags {
    /// Adds a flag as the kernel, cryptsetup or crypttab spells it. False if `word` is none.
    pub fn add(&mut self, word: &str) -> bool {
        let word = word.replace('-', "_");
        if matches!(word.as_str(), "allow_discards" | "discard" | "discards") {
            self.allow_discards = true;
            return true;
        }

        let flag = word.parse::<Flag>().ok();
        self.performance.0.extend(flag);
        flag.is_some()
    }

    /// The flags among the options of a line of crypttab, or of the kernel command line.
    pub fn among(options: &[String]) -> Self {
        let mut flags = Self::default();
        for option in options {
            flags.add(option);
        }
        flags
    }

    /// As the kernel spells them.
    pub fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        if self.allow_discards {
            words.push("allow_discards".into());
        }
        words.extend(self.performance.0.iter().map(ToString::to_string));
        words.extend(self.other.iter().cloned());
        words
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.performance.0.is_superset(&other.performance.0)
            && self.allow_discards >= other.allow_discards
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self {
            performance: Flags(&self.performance.0 & &other.performance.0),
            allow_discards: self.allow_discards && other.allow_discards,
            other: Vec::new(),
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        Self {
            performance: Flags(&self.performance.0 | &other.performance.0),
            allow_discards: self.allow_discards || other.allow_discards,
            other: [&self.other[..], &other.other].concat(),
        }
    }
}

/// The device that the ciphertext is on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackingDevice {
    pub path: Option<String>,
    /// The devices under it, nearest first.
    pub below: Vec<String>,
    pub size: Option<Bytes>,
    pub physical_sector: Option<u32>,
    /// It is a partition, or the like, that starts inside a physical sector.
    pub starts_mid_sector: bool,
    /// The full stripe, if it is an array.
    pub stripe: Option<Bytes>,
}

/// An open volume.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenMapping {
    pub name: String,
    pub dev: Dev,
    /// Under dm-integrity and a cascade's inner layers, where there are those.
    pub backing: Dev,
    /// Only where the mapping is one crypt target, which it is not in mid re-encryption.
    pub table: Option<CryptTable>,
    pub read_only: bool,
    /// The stack from the filesystem down to the disk, such as `ext4`, `LVM`, `LUKS2`, `nvme0n1`.
    pub layers: Vec<String>,
    pub above: Above,
}

/// What is built on an open volume.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Above {
    /// Logical volumes, partitions and arrays.
    pub devices: Vec<String>,
    /// Those of them that are linear LVM volumes, by their mappings' names, lowest first.
    pub linear_volumes: Vec<String>,
    /// Mount points, each with its filesystem's type.
    pub mounts: Vec<(PathBuf, String)>,
    /// Everything stored on it. Looked at only where the sector size could be raised.
    pub contents: Option<Vec<Stored>>,
}

/// What a device holds, as far as it matters to the sector size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stored {
    /// A filesystem or swap space, by the smallest unit in which it reads and writes.
    Filesystem {
        unit: u32,
    },
    PartitionTable,
    /// A volume group with parts that are inactive, elsewhere, or more than linear.
    UnseenLvm,
    Unknown,
}

/// A volume's line in /etc/crypttab, and what follows from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CrypttabEntry {
    pub line: BootEntry,
    /// The option `luks`, which does not tell the version.
    pub says_luks: bool,
    pub header: Option<PathBuf>,
    pub flags: VolumeFlags,
    /// `swap` or `tmp`: the device is overwritten at every boot.
    pub formats: bool,
    /// Which of `cipher`, `size` and `hash` a plain volume needs and leaves to a default.
    pub implicit: Vec<&'static str>,
    /// A paste shows that the scripts of initramfs-tools unlock it.
    pub is_for_debian_scripts: bool,
}

impl std::fmt::Display for VolumeFlags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let words = self.words();
        f.write_str(&if words.is_empty() {
            "none".into()
        } else {
            system::text::list(words, "and")
        })
    }
}

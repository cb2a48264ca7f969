//! Tells from its first bytes what a device holds, and in how small a unit that reads and writes.
//! For XFS that is `sectsz`, not the block size.

use std::fs::File;
use std::io::Read;
use system::host::block::Dev;
use zeroize::Zeroizing;

/// Up to the end of btrfs's superblock.
const WINDOW: usize = 68 << 10;
const EXT4: &[u8] = b"\x53\xef";
const BTRFS: &[u8] = b"_BHRfS_M";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signature {
    Filesystem { unit: u32 },
    PhysicalVolume,
    PartitionTable,
    Unknown,
}

/// These may be the user's decrypted bytes.
fn start_of(dev: Dev) -> Option<Zeroizing<Vec<u8>>> {
    if super::is_suspended(dev) || dev.size()?.0 < WINDOW as u64 {
        return None;
    }
    let mut start = Zeroizing::new(vec![0; WINDOW]);
    File::open(dev.node()).ok()?.read_exact(&mut start).ok()?;
    Some(start)
}

pub fn probe(dev: Dev) -> Signature {
    start_of(dev).map_or(Signature::Unknown, |start| identify(&start))
}

pub fn has_boot_code(disk: Dev) -> bool {
    start_of(disk).is_none_or(|start| start[..440].iter().any(|byte| *byte != 0))
}

/// Whether it holds volumes that cannot be seen, or an ext4 that was last mounted as a part of a system.
pub fn may_be_a_system(dev: Dev) -> bool {
    const LAST_MOUNTED: usize = 1024 + 0x88;
    let Some(start) = start_of(dev) else {
        return true;
    };
    let points = ["/\0", "/boot\0", "/root\0", "/sysroot\0", "/target\0"];
    matches!(
        identify(&start),
        Signature::PhysicalVolume | Signature::PartitionTable
    ) || points
        .iter()
        .any(|point| start[LAST_MOUNTED..].starts_with(point.as_bytes()))
}

/// The other devices of the filesystem on `dev`: btrfs's members, or ext4's external journal.
pub fn companions(dev: Dev) -> Vec<Dev> {
    const EXT4_UUID: usize = 1024 + 0x68;
    const EXT4_JOURNAL_UUID: usize = 1024 + 0xd0;
    const BTRFS_UUID: usize = 0x10020;
    const BTRFS_DEVICES: usize = 0x10088;
    let Some(start) = start_of(dev) else {
        return Vec::new();
    };
    let (own, theirs) = if start[0x10040..].starts_with(BTRFS) && start[BTRFS_DEVICES] > 1 {
        (BTRFS_UUID, BTRFS_UUID)
    } else if start[1080..].starts_with(EXT4) && start[EXT4_JOURNAL_UUID..][..16] != [0; 16] {
        (EXT4_JOURNAL_UUID, EXT4_UUID)
    } else {
        return Vec::new();
    };
    // The members of a mirror show the superblock of the array over them.
    let candidates = Dev::all()
        .into_iter()
        .filter(|other| *other != dev && other.holders().is_empty());
    candidates
        .filter(|other| {
            start_of(*other).is_some_and(|found| found[theirs..][..16] == start[own..][..16])
        })
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bcachefs {
    Plain,
    Encrypted,
    /// Encrypted, with the key stored in the clear.
    NoPassphrase,
}

pub fn bcachefs(dev: Dev) -> Option<Bcachefs> {
    start_of(dev).map(|start| bcachefs_in(&start))
}

/// The offsets are those of bcachefs_format.h.
fn bcachefs_in(start: &[u8]) -> Bcachefs {
    const ENCRYPTION_TYPE: (usize, u8) = (4096 + 153, 0b0011_1100);
    if start[ENCRYPTION_TYPE.0] & ENCRYPTION_TYPE.1 == 0 {
        Bcachefs::Plain
    } else if start[4096..].chunks(8).any(|word| word == b"bch**key") {
        Bcachefs::NoPassphrase
    } else {
        Bcachefs::Encrypted
    }
}

fn identify(start: &[u8]) -> Signature {
    let has = |at: usize, magic: &[u8]| start[at..].starts_with(magic);
    let big = |at: usize, length: usize| {
        start[at..at + length]
            .iter()
            .fold(0, |sum, byte| sum << 8 | u32::from(*byte))
    };
    let little = |at: usize, length: usize| big(at, length).swap_bytes() >> (32 - 8 * length);
    let filesystem = |unit| Signature::Filesystem { unit };

    let mut found = Vec::new();
    if has(1080, EXT4) && little(1048, 4) <= 6 {
        found.push(filesystem(1024 << little(1048, 4)));
    }
    if has(0, b"XFSB") {
        found.push(filesystem(big(102, 2)));
    }
    if has(0x10040, BTRFS) {
        found.push(filesystem(little(0x10090, 4)));
    }
    for page in [4096, 16384, 65536] {
        if has(page as usize - 10, b"SWAPSPACE2") {
            found.push(filesystem(page));
        }
    }
    if (0..4).any(|sector| has(sector * 512, b"LABELONE")) {
        found.push(Signature::PhysicalVolume);
    }

    // FAT and NTFS end their first sector as a partition table does.
    if has(3, b"NTFS    ") || has(54, b"FAT1") || has(82, b"FAT32") {
        found.push(filesystem(little(11, 2)));
    } else if has(3, b"EXFAT   ") {
        found.push(filesystem(1 << start[108].min(12)));
    } else if has(510, b"\x55\xaa") || has(512, b"EFI PART") {
        found.push(Signature::PartitionTable);
    }

    // Of two signatures one is a leftover, and nothing says which.
    match found[..] {
        [only] => only,
        _ => Signature::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(marks: &[(usize, &[u8])]) -> Signature {
        let mut start = vec![0; WINDOW];
        for (at, bytes) in marks {
            start[*at..][..bytes.len()].copy_from_slice(bytes);
        }
        identify(&start)
    }

    /// The places follow `struct bch_sb`: its second word of flags is at 152, and has the type in bits 10 to 13.
    #[test]
    fn encrypted_bcachefs_is_told_from_plain() {
        let kind = |flags: u64, key: &[u8]| {
            let mut start = vec![0; WINDOW];
            start[4096 + 152..][..8].copy_from_slice(&flags.to_le_bytes());
            start[4096 + 1024..][..8].copy_from_slice(key);
            bcachefs_in(&start)
        };
        assert_eq!(kind(!(0xf << 10), b"whatever"), Bcachefs::Plain);
        assert_eq!(kind(1 << 10, b"whatever"), Bcachefs::Encrypted);
        assert_eq!(kind(1 << 10, b"bch**key"), Bcachefs::NoPassphrase);
    }

    #[test]
    fn xfs_goes_by_its_sector_size() {
        let xfs = with(&[(0, b"XFSB\0\0\x10\0"), (102, b"\x02\0")]);
        assert_eq!(xfs, Signature::Filesystem { unit: 512 });
    }

    #[test]
    fn a_leftover_superblock_vouches_for_nothing() {
        let ext4: [(usize, &[u8]); 2] = [(1080, b"\x53\xef"), (1048, b"\x02")];
        assert_eq!(with(&ext4), Signature::Filesystem { unit: 4096 });
        assert_eq!(
            with(&[ext4[0], ext4[1], (510, b"\x55\xaa")]),
            Signature::Unknown
        );
    }
}

//! The thresholds of this crate, with their reasons.

/// Below this, one GPU tries more than 100,000 passphrases a second, and the finding is critical.
pub const FEWEST_PBKDF2_ITERATIONS: u64 = 100_000;

/// What systemd and clevis give a slot whose key is random.
pub const TOKEN_ITERATIONS: u64 = 1000;

/// Seconds of unlocking that people start to complain of.
pub const SLOW_UNLOCK: f64 = 5.0;

/// An estimate may be so far above the time that was aimed for.
pub const TOLERANCE: f64 = 1.25;

/// A quicker key slot has to take less than this share of the time, to be worth writing.
pub const WORTHWHILE_SHARE: f64 = 0.8;

/// A key slot is given priority over a slow one only if it takes less than this share of that one's time.
pub const WORTH_PRIORITY: f64 = 0.5;

/// The PCRs that a new initramfs or command line changes, by the UAPI group's registry.
pub const INITRAMFS_PCRS: [u32; 5] = [4, 8, 9, 11, 12];
/// The PCR into which systemd measures a volume key.
pub const VOLUME_KEY_PCRS: [u32; 1] = [15];

/// How long an audit tries one volume's key slots with an empty passphrase. Ten slots of the usual cost fit.
pub const EMPTY_PASSPHRASE_TIME: std::time::Duration = std::time::Duration::from_secs(20);

/// cryptsetup's limit for a key file, which is also the largest kind of file that is taken from an initramfs.
pub const LARGEST_KEY_FILE: u64 = 8 << 20;

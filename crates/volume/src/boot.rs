//! How a volume is unlocked at boot.

use super::fields;
use super::next_boot::BootImage;
use super::reason::Withheld;
use super::token::KeySource;
use lazy_regex::regex;
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use system::facts::Version;

/// One place that says how to unlock a volume.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BootEntry {
    pub source: BootSource,
    pub name: String,
    /// As it is written there, such as `UUID=…`. Empty for options that apply to every volume.
    pub device: String,
    /// The key file as it is written there, or `None` for a passphrase.
    pub key: Option<String>,
    /// As they are written there, with any escapes.
    pub options: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum BootSource {
    #[default]
    Crypttab,
    /// What mkinitcpio's sd-encrypt hook reads.
    CrypttabInitramfs,
    /// With the name of the parameter.
    CommandLine(String),
    /// A key file in a place where it is used without being named.
    DefaultKeyFile,
    /// The copy of crypttab in the image that will boot.
    Initramfs,
}

impl Display for BootSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Crypttab => "/etc/crypttab",
            Self::CrypttabInitramfs => "/etc/crypttab.initramfs",
            Self::CommandLine(_) => "the kernel command line",
            Self::DefaultKeyFile => "the default key file",
            Self::Initramfs => "the initramfs",
        })
    }
}

/// What has to stay as it is for an option to go on working.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependence {
    Nothing,
    SlotNumbers,
    VolumeKey,
    Unknown,
}

impl Dependence {
    /// From systemd's cryptsetup.c, Debian's cryptsetup/functions and mkinitcpio's encrypt hook.
    pub fn of(option: &str) -> Self {
        let independent = regex!(
            r"(?x)^(?:
                luks[12]? | discard | allow-discards | no-(?:read|write)-workqueue | same-cpu-crypt
              | submit-from-crypt-cpus | initramfs | noearly | (?:no)?auto | (?:no)?fail | _netdev
              | force | loud | quiet | verify | read-?only | swap | x-initrd\.attach
              | keyscript=(?:\S*/)?(?:decrypt_keyctl|cat)
              | (?: tmp | tries | timeout | check | checkargs | headless | header
                  | password-(?:echo|cache) | try-empty-password | token-timeout
                  | keyfile-(?:offset|size|timeout) | cipher | size | hash | sector-size
                  | x-systemd\.[a-z-]+ | pkcs11-uri | fido2-(?:device|cid|rp|pin|up|uv)
                  | tpm2-(?:device|pcrs|pin|signature|pcrlock|measure-bank) ) (?:=.*)?
            )$"
        );
        match option.split('=').next().unwrap_or_default() {
            _ if independent.is_match(option) => Self::Nothing,
            "key-slot" | "keyslot" | "tpm2-measure-keyslot-nvpcr" => Self::SlotNumbers,
            "fixate-volume-key" | "link-volume-key" | "tpm2-measure-pcr" => Self::VolumeKey,
            _ => Self::Unknown,
        }
    }
}

/// A key file, as cryptsetup has to be given it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct KeyFile {
    pub path: PathBuf,
    pub offset: Option<u64>,
    pub size: Option<u64>,
}

impl KeyFile {
    pub fn whole(path: PathBuf) -> Self {
        Self {
            path,
            offset: None,
            size: None,
        }
    }
}

impl BootEntry {
    /// The value of the last option of this name. It is empty for one that has none.
    pub fn value(&self, name: &str) -> Option<String> {
        let pairs = self.options.iter();
        let mut pairs = pairs.map(|option| option.split_once('=').unwrap_or((option, "")));
        let (_, value) = pairs.rfind(|(key, _)| *key == name)?;
        Some(regex!(r"\\(.)").replace_all(value, "$1").into_owned())
    }

    /// The only slot that is tried.
    pub fn slot(&self) -> Option<u32> {
        self.value("key-slot")
            .or(self.value("keyslot"))?
            .parse()
            .ok()
    }

    /// Whether a file takes the place of the passphrase. With a script other than `cat`, the field is its argument.
    pub(crate) fn has_key_file(&self) -> bool {
        self.key.is_some()
            && self
                .value("keyscript")
                .is_none_or(|script| script.ends_with("/cat"))
    }

    /// That file, unless it lies on another device or is only an input for a security token.
    pub fn key_file(&self) -> Option<KeyFile> {
        let path = self.key.as_ref().filter(|_| self.has_key_file())?;
        let uses_token = |option: &String| regex!("^(?:fido2|pkcs11|tpm2)-").is_match(option);
        if !regex!(r"^/[^:\\…]+$").is_match(path) || self.options.iter().any(uses_token) {
            return None;
        }
        let number = |name| self.value(name)?.parse().ok();
        Some(KeyFile {
            path: path.into(),
            offset: number("keyfile-offset"),
            size: number("keyfile-size"),
        })
    }

    /// An option and its place, for a message.
    pub fn describe(&self, option: &str) -> String {
        format!("`{}` in {}", fields::name(option), self.source)
    }
}

/// What a system's boot has to do with one volume.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct System {
    /// Where the system is mounted: `/`, unless this is a rescue system.
    pub root: PathBuf,
    /// The entries for the volume other than its line in /etc/crypttab.
    pub entries: Vec<BootEntry>,
    /// The boot loader has to unlock it, or may have to.
    pub grub: Option<Grub>,
    /// It holds / or /usr.
    pub holds_root: bool,
    /// The initramfs unlocks it.
    pub is_needed_early: bool,
    /// Of a volume that is needed early: the image that will boot, or why that could not be read.
    pub image: Option<Result<Arc<BootImage>, String>>,
    /// Whether the key file that the boot uses opens the volume, if that was tried.
    pub key_file_opens: Option<bool>,
    /// Why it is not known what else unlocks the volume.
    pub unseen: Option<Withheld>,
    /// Volumes whose key is derived from this one's, by Debian's decrypt_derived.
    pub derived: Vec<String>,
    /// The tokens of every volume that the system uses.
    pub tokens: Vec<KeySource>,
    /// For a volume with tokens: the names of the programs and libraries that are there when it is unlocked.
    pub unlocking_files: Option<BTreeSet<String>>,
    pub is_in_fips_mode: bool,
    /// LVM finds it by its mapping's UUID, which holds the header's version.
    pub is_in_lvm_devices_file: bool,
}

impl System {
    pub fn is_running(&self) -> bool {
        self.root == Path::new("/")
    }

    pub fn image(&self) -> Option<&BootImage> {
        self.image.as_ref()?.as_deref().ok()
    }
}

/// What a paste shows of the boot loader's part in unlocking a volume.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Loader {
    #[default]
    Unseen,
    Grub,
    /// /boot is not encrypted.
    NotNeeded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Grub {
    /// That of the installed tools.
    pub version: Option<Version>,
    /// Whether it has the `luks2` module. A signed image cannot load any that it was not built with.
    pub has_luks2_module: Option<bool>,
    /// Some distributions added it before 2.14.
    pub has_argon2_module: bool,
}

impl Grub {
    /// 2.06 can open LUKS2, but its `grub-install` does not recognise it.
    pub fn has_luks2(self) -> bool {
        self.version >= Some(Version([2, 12, 0])) && self.has_luks2_module != Some(false)
    }

    pub(crate) fn has_argon2(self) -> bool {
        self.version >= Some(Version([2, 14, 0])) || self.has_argon2_module
    }

    /// How many times longer than cryptsetup it takes to derive a key. It runs plain C on one
    /// thread, and before 2.14 allocated memory in each PBKDF2 iteration. These are the middles of
    /// a few published timings.
    pub fn slowdown(self, is_argon2: bool) -> f64 {
        match (self.version >= Some(Version([2, 14, 0])), is_argon2) {
            (false, _) => 10.0,
            (true, true) => 6.0,
            (true, false) => 3.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Initramfs {
    /// initramfs-tools.
    Debian,
    Dracut,
    Mkinitcpio,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_unknown_unless_it_is_listed() {
        for (option, expected) in [
            ("discard", Dependence::Nothing),
            ("x-systemd.device-timeout=0", Dependence::Nothing),
            ("tpm2-pcrs=7+11", Dependence::Nothing),
            ("keyscript=decrypt_keyctl", Dependence::Nothing),
            ("keyscript=/root/unlock.sh", Dependence::Unknown),
            ("keyslot=1", Dependence::SlotNumbers),
            ("fixate-volume-key=ab", Dependence::VolumeKey),
            ("keyfile-erase", Dependence::Unknown),
            ("discarded", Dependence::Unknown),
        ] {
            assert_eq!(Dependence::of(option), expected, "{option}");
        }
    }
}

//! Finds the boot loader's default entry: the files that the next boot loads, and its command line.

use crate::Grub;
use lazy_regex::regex;
use serde_json::Value;
use std::path::{Path, PathBuf};
use system::host::tool::{self, command};
use system::host::{self, entries};

const GRUB_FOLDERS: [&str; 2] = ["boot/grub", "boot/grub2"];
const EFI_PARTITIONS: [&str; 3] = ["efi", "boot/efi", "boot"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MenuEntry {
    /// Each initramfs, or a unified kernel image.
    pub images: Vec<PathBuf>,
    pub command_line: Option<String>,
}

pub struct Loader {
    /// It reads only unencrypted partitions, as a firmware and systemd-boot do.
    pub reads_only_plain: bool,
    pub entry: Option<MenuEntry>,
}

impl Loader {
    pub fn find(root: &Path) -> Self {
        let is_running = root == Path::new("/");
        let name = efi_variable("LoaderInfo").filter(|_| is_running);
        let plain = |entry| Self {
            reads_only_plain: true,
            entry,
        };

        if name
            .as_ref()
            .is_some_and(|name| name.contains("systemd-boot"))
        {
            return plain(from_bootctl(root));
        }
        if is_running && name.is_none() && efi_variable("StubInfo").is_some() {
            return plain(started_unified_image(root));
        }
        if let Some(folder) = grub_folders(root).find(|folder| folder.join("grub.cfg").exists()) {
            return Self {
                reads_only_plain: false,
                entry: from_grub(root, &folder),
            };
        }
        // A Raspberry Pi's firmware.
        if root.join("boot/firmware/config.txt").exists() {
            return plain(None);
        }
        if ["efi", "boot/efi"]
            .iter()
            .any(|folder| root.join(folder).join("loader").is_dir())
        {
            return plain(from_bootctl(root));
        }
        Self {
            reads_only_plain: false,
            entry: from_running_kernel(root),
        }
    }
}

pub fn grub_folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    GRUB_FOLDERS.iter().map(move |folder| root.join(folder))
}

/// The files in the vendors' folders of the EFI partition.
fn efi_files(root: &Path) -> Vec<PathBuf> {
    let vendors = EFI_PARTITIONS
        .iter()
        .flat_map(|folder| entries(root.join(folder).join("EFI")));
    vendors.flat_map(entries).collect()
}

/// Whether one of GRUB's configuration files unlocks the volume with this UUID.
pub fn grub_names(root: &Path, uuid: &str) -> bool {
    let mut files = efi_files(root);
    files.retain(|path| path.ends_with("grub.cfg"));
    files.extend(grub_folders(root).map(|folder| folder.join("grub.cfg")));
    let digits = uuid.replace('-', "");
    files.iter().filter_map(host::read).any(|config| {
        let mut lines = regex!(r"(?m)^\s*cryptomount\s.*").find_iter(&config);
        lines.any(|line| line.as_str().replace('-', "").contains(&digits))
    })
}

pub fn installed_grub(root: &Path) -> Grub {
    let mut tools = ["grub-mkimage", "grub2-mkimage"].into_iter();
    let printed = tools.find_map(|tool| tool::run(&command![tool, "--version"]).ok());
    // A rescue system's tools say nothing of the mounted system's GRUB.
    let printed = printed.filter(|_| root == Path::new("/"));
    let platforms: Vec<PathBuf> = grub_folders(root)
        .chain([root.join("usr/lib/grub")])
        .flat_map(entries)
        .collect();
    let has_module = |name: &str| platforms.iter().any(|folder| folder.join(name).exists());
    Grub {
        version: printed.and_then(|printed| printed.split_once(')')?.1.parse().ok()),
        has_luks2_module: signed_grub_has_luks2(root)
            .or(has_module("luks.mod").then(|| has_module("luks2.mod"))),
        has_argon2_module: has_module("argon2.mod"),
    }
}

/// `grub-install` copies the distribution's signed image where there is one.
fn signed_grub_has_luks2(root: &Path) -> Option<bool> {
    let folders = entries(root.join("usr/lib/grub")).into_iter();
    let mut files = folders
        .filter(|folder| host::file_name(folder).ends_with("-efi-signed"))
        .flat_map(entries);
    let image = files.find(|path| {
        regex!(r"^grub(?:x64|aa64|ia32)\.efi\.signed$").is_match(&host::file_name(path))
    })?;
    let bytes = std::fs::read(image).ok()?;
    // A module is an ELF object inside the image, with its name in a section of its own.
    Some(bytes.windows(7).any(|window| window == b"\0luks2\0"))
}

fn efi_variable(name: &str) -> Option<String> {
    const SYSTEMD: &str = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f";
    let bytes = std::fs::read(format!("/sys/firmware/efi/efivars/{name}-{SYSTEMD}")).ok()?;
    // The first four bytes are its attributes.
    Some(
        encoding_rs::UTF_16LE
            .decode(bytes.get(4..)?)
            .0
            .replace('\0', ""),
    )
}

fn below(folder: &Path, path: &str) -> PathBuf {
    folder.join(path.replace('\\', "/").trim_start_matches('/'))
}

fn started_unified_image(root: &Path) -> Option<MenuEntry> {
    let name = efi_variable("LoaderImageIdentifier")?;
    let mut places = EFI_PARTITIONS
        .iter()
        .map(|folder| below(&root.join(folder), &name));
    Some(MenuEntry {
        images: vec![places.find(|path| path.is_file())?],
        command_line: None,
    })
}

fn from_bootctl(root: &Path) -> Option<MenuEntry> {
    let mut words = command!["bootctl", "list", "--json=short"];
    if root != Path::new("/") {
        words.push(format!("--root={}", root.display()));
    }
    let listing: Vec<Value> = serde_json::from_str(&tool::run(&words).ok()?).ok()?;
    let entry = listing.iter().find(|entry| entry["isDefault"] == true)?;
    let partition = Path::new(entry["root"].as_str()?);
    let names: Vec<&str> = match entry["initrd"].as_array() {
        Some(names) => names.iter().filter_map(Value::as_str).collect(),
        None => vec![entry["linux"].as_str().or(entry["efi"].as_str())?],
    };
    Some(MenuEntry {
        images: names.iter().map(|name| below(partition, name)).collect(),
        command_line: entry["options"].as_str().map(String::from),
    })
}

/// A path as GRUB writes it: within the filesystem that holds /boot, perhaps behind a device or a subvolume.
fn grub_path(root: &Path, written: &str) -> PathBuf {
    let path = written.rsplit(')').next().unwrap_or(written);
    let in_boot = below(&root.join("boot"), path);
    match path.rsplit_once("/boot/") {
        Some((_, rest)) if !in_boot.exists() => below(&root.join("boot"), rest),
        _ => in_boot,
    }
}

/// The `linux`, `initrd` and `options` lines of one entry, in grub.cfg or in a file of its own.
fn entry_in(root: &Path, text: &str) -> Option<MenuEntry> {
    let lines = regex!(r"(?m)^\s*initrd(?:efi|16)?\s+(.*)").captures_iter(text);
    let names: Vec<String> = lines.map(|found| found[1].to_string()).collect();
    let names = names
        .iter()
        .flat_map(|line| line.split_whitespace())
        .filter(|name| name.contains('/'));
    let images: Vec<PathBuf> = names
        .map(|name| grub_path(root, name.trim_matches(['"', '\''])))
        .collect();
    let line = regex!(r"(?m)^\s*(?:options|linux(?:efi|16)?[ \t]+\S+)[ \t]+(.*)").captures(text);
    if images.is_empty() {
        return None;
    }
    Some(MenuEntry {
        images,
        command_line: line.map(|found| found[1].to_string()),
    })
}

fn from_grub(root: &Path, folder: &Path) -> Option<MenuEntry> {
    let config = host::read(folder.join("grub.cfg"))?;
    let environment = host::read(folder.join("grubenv")).unwrap_or_default();
    let variable = |name: &str| {
        let value = environment
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        value.filter(|value| !value.is_empty())
    };
    let defaults = regex!(r#"(?m)^\s*set default="?([^"\n]*)"#).captures_iter(&config);
    let configured = defaults
        .filter_map(|found| found.get(1))
        .last()
        .map_or("0", |found| found.as_str());
    let default = match variable("next_entry") {
        Some(once) => once,
        None if configured.contains("saved_entry") => variable("saved_entry").unwrap_or("0"),
        None => configured,
    };

    if !regex!(r"(?m)^\s*blscfg\b").is_match(&config) {
        return entry_in(root, menu_item(&config, default)?);
    }
    let mut files = entries(root.join("boot/loader/entries"));
    files.sort_by_key(|path| std::cmp::Reverse(version_in(&host::file_name(path))));
    let named = files
        .iter()
        .find(|path| host::file_name(path) == format!("{default}.conf"));
    entry_in(
        root,
        &host::read(named.or_else(|| files.get(default.parse::<usize>().ok()?))?)?,
    )
}

fn version_in(name: &str) -> Vec<u64> {
    let numbers = regex!("[0-9]+").find_iter(name);
    numbers
        .filter_map(|number| number.as_str().parse().ok())
        .collect()
}

/// The text of the item that a default such as `1>2` names, by number, title or id at each level.
fn menu_item<'a>(menu: &'a str, default: &str) -> Option<&'a str> {
    let mut items = Vec::new();
    let mut open: Option<(&str, usize)> = None;
    let mut depth = 0;
    for found in regex!(r"(?m)^[ \t]*(?:((?:menuentry|submenu)\s.*)|.*)\{[ \t]*$|^[ \t]*\}[ \t]*$")
        .captures_iter(menu)
    {
        let line = found.get(0)?;
        if line.as_str().contains('{') {
            if depth == 0 {
                open = found.get(1).map(|title| (title.as_str(), line.end()));
            }
            depth += 1;
        } else if depth > 0 {
            depth -= 1;
            if depth == 0 {
                items.extend(
                    open.take()
                        .map(|(title, start)| (title, &menu[start..line.start()])),
                );
            }
        }
    }

    let (name, rest) = default.split_once('>').unwrap_or((default, ""));
    let is_named = |(title, _): &&(&str, &str)| {
        shlex::split(title).is_some_and(|words| words.iter().any(|word| word == name))
    };
    let (title, text) = match name.parse::<usize>() {
        Ok(number) => items.get(number)?,
        Err(_) => items.iter().find(is_named)?,
    };
    if title.starts_with("submenu") {
        return menu_item(text, rest);
    }
    Some(text)
}

/// Without a menu to read: the initramfs beside the kernel that is running, if there is no other kernel.
fn from_running_kernel(root: &Path) -> Option<MenuEntry> {
    let mut images = entries(root.join("boot"));
    images.retain(|path| regex!(r"^init(?:rd\.img-|ramfs-|rd-)").is_match(&host::file_name(path)));
    let is_running =
        |path: &PathBuf| root != Path::new("/") || host::file_name(path).contains(&host::kernel());
    if images.len() != 1 || !images.iter().all(is_running) {
        return None;
    }
    Some(MenuEntry {
        images,
        command_line: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MENU: &str = "function load_video {\n  insmod all_video\n}\n\
        menuentry 'Debian' --class os $menuentry_id_option 'simple' {\n\tlinux /vmlinuz-3 root=a\n\tinitrd /ucode.img /initrd-3\n}\n\
        submenu 'Advanced options' $menuentry_id_option 'advanced' {\n\
        \tmenuentry 'Linux 3' {\n\t\tinitrd /initrd-3\n\t}\n\
        \tmenuentry 'Linux 2' $menuentry_id_option 'two' {\n\t\tinitrd ($root)/@/boot/initrd-2\n\t}\n}\n";

    #[test]
    fn the_default_entry_is_found_by_number_title_or_id() {
        let images =
            |default| Some(entry_in(Path::new("/none"), menu_item(MENU, default)?)?.images);
        assert_eq!(
            images("0"),
            Some(vec![
                "/none/boot/ucode.img".into(),
                "/none/boot/initrd-3".into()
            ])
        );
        for default in ["1>1", "Advanced options>Linux 2", "advanced>two"] {
            assert_eq!(
                images(default),
                Some(vec!["/none/boot/initrd-2".into()]),
                "{default}"
            );
        }
        assert_eq!(images("Windows"), None);
    }
}

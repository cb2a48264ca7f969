//! Reads what the kernel command line says about unlocking a volume: systemd's and dracut's
//! `rd.luks.*`, mkinitcpio's `cryptdevice=` and `cryptkey=`, and Alpine's `cryptroot=`.

use super::crypttab::split_options;
use crate::{BootEntry, BootSource};
use lazy_regex::regex;

/// The entries that concern one volume. `is_it` says whether a device, such as `UUID=…`, is that one.
pub fn entries(command_line: &str, is_it: &dyn Fn(&str) -> bool) -> Vec<BootEntry> {
    let parameters = regex!(r#"(?:"[^"]*"|\S)+"#).find_iter(command_line);
    let all = parameters.filter_map(|parameter| entry(&parameter.as_str().replace('"', "")));
    let mut all: Vec<BootEntry> = all
        .filter(|entry| entry.device.is_empty() || is_it(&entry.device))
        .collect();

    // `cryptkey` belongs to whichever volume `cryptdevice` names.
    if !all
        .iter()
        .any(|entry| is_parameter(entry, "cryptdevice") || is_parameter(entry, "cryptroot"))
    {
        all.retain(|entry| {
            !is_parameter(entry, "cryptkey") && !is_parameter(entry, "cryptdiscards")
        });
    }
    all
}

pub(crate) fn is_parameter(entry: &BootEntry, name: &str) -> bool {
    matches!(&entry.source, BootSource::CommandLine(own) if own == name)
}

fn entry(parameter: &str) -> Option<BootEntry> {
    let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
    let bare = regex!(r"^rd[._]").replace(name, "").to_lowercase();
    let by_uuid = |uuid: &str| format!("UUID={}", uuid.trim_start_matches("luks-"));
    let (device, rest) = match regex!(r"(?i)^((?:luks-)?[0-9a-f-]{32,36})=(.*)").captures(value) {
        Some(found) => (by_uuid(&found[1]), found[2].to_string()),
        None => (String::new(), value.to_string()),
    };
    let mut entry = BootEntry {
        source: BootSource::CommandLine(name.into()),
        device,
        ..BootEntry::default()
    };

    match bare.as_str() {
        "luks.uuid" | "luks_uuid" => entry.device = by_uuid(value),
        "luks.name" => entry.name = rest,
        "luks.options" => entry.options = split_options(&rest),
        "luks.key" => entry.key = Some(rest),
        "luks.allow-discards" => {
            entry.device = if value.is_empty() {
                String::new()
            } else {
                by_uuid(value)
            };
            entry.options.push("allow-discards".into());
        }
        "cryptdevice" => {
            let parts = regex!(r"^((?:\\.|[^:])*):?([^:]*):?(.*)").captures(value)?;
            entry.device = parts[1].replace('\\', "");
            entry.name = parts[2].into();
            entry.options = split_options(&parts[3]);
        }
        // Alpine's.
        "cryptroot" => entry.device = value.into(),
        "cryptdiscards" => entry.options.push("allow-discards".into()),
        "cryptdm" => return None,
        "cryptkey" => entry.key = Some(value.trim_start_matches("rootfs:").into()),
        "luks" | "luks.crypttab" | "luks.timeout" | "luks.key.tout" => return None,
        // Those of kernel modules have the module's name and a dot in front.
        _ if regex!(r"^(?:luks|crypt[a-z_]*$)").is_match(&bare) => {
            entry.options.push(parameter.into())
        }
        _ => return None,
    }
    Some(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "11111111-2222-4333-8444-555555555555";

    /// The options and key files that apply to the volume, and whether it is named.
    fn read(line: &str) -> (String, bool) {
        let line = line
            .replace("OWN", OWN)
            .replace("OTHER", &OWN.replace('1', "9"));
        let all = entries(&line, &|device| device == format!("UUID={OWN}"));
        let words = all
            .iter()
            .flat_map(|entry| entry.options.iter().chain(&entry.key));
        let words: Vec<&str> = words.map(String::as_str).collect();
        (
            words.join(" "),
            all.iter().any(|entry| !entry.device.is_empty()),
        )
    }

    #[test]
    fn each_initramfs_s_parameters_are_read() {
        for (line, options, is_named) in [
            (
                "root=/dev/vda quiet cryptomgr.notests mem_encrypt=on",
                "",
                false,
            ),
            ("rd.luks.uuid=luks-OWN rhgb", "", true),
            (
                "rd.luks.name=OWN=root rd.luks.options=OWN=discard,key-slot=1",
                "discard key-slot=1",
                true,
            ),
            (
                "rd.luks.options=OTHER=key-slot=1 rd.luks.options=tries=1",
                "tries=1",
                false,
            ),
            (
                "cryptdevice=UUID=OWN:root:allow-discards cryptkey=rootfs:/k",
                "allow-discards /k",
                true,
            ),
            ("cryptdevice=UUID=OTHER:root cryptkey=rootfs:/k", "", false),
            (
                "cryptopts=target=root,keyslot=1",
                "cryptopts=target=root,keyslot=1",
                false,
            ),
        ] {
            assert_eq!(read(line), (options.into(), is_named), "{line}");
        }
    }
}

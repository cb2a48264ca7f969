//! What else differs between runs, beside their figures.

use super::comparison::Side;
use crate::record::Header;
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};

const MOST_VULNERABILITIES: usize = 32;
const MOST_DRIVERS: usize = 8;

/// A fact's name, and its value on each side.
pub type Difference = (String, Vec<Option<String>>);

fn volume(header: &Header) -> Option<String> {
    let setup = header.setup_in_use()?;
    let name = setup.name();
    let sector = setup.sector_size().unwrap_or(512);
    let flags = setup.flags().cloned().unwrap_or_default();
    Some(format!("{name}, {sector}-byte sectors, flags {flags}"))
}

fn facts(header: &Header) -> [(&str, Option<String>); 15] {
    let host = &header.host;
    let zfs = host.zfs.as_ref();
    let power = if host.on_battery { "battery" } else { "mains" };
    [
        ("volume", volume(header)),
        ("kernel", host.kernel.clone()),
        ("mitigations", host.mitigations.clone()),
        ("cpu", host.cpu.clone()),
        ("cores", host.cores.map(|cores| cores.to_string())),
        ("features", host.features.as_ref().map(|all| all.join(" "))),
        ("microcode", host.microcode.clone()),
        ("governor", host.governor.clone()),
        ("hypervisor", host.hypervisor.clone()),
        ("power", host.os.as_ref().map(|_| power.into())),
        ("disk", header.disk.as_ref().map(ToString::to_string)),
        ("zfs", zfs.map(|zfs| zfs.version.clone())),
        ("zfs aes", zfs.and_then(|zfs| zfs.aes.clone())),
        ("zfs gcm", zfs.and_then(|zfs| zfs.gcm.clone())),
        ("tool", Some(header.tool.clone())),
    ]
}

/// The driver that the kernel chose for each cipher.
fn drivers(side: &Side) -> HashMap<String, String> {
    let rows = side
        .rows
        .iter()
        .filter(|(case, _)| case.setup.pinned_driver().is_none());
    rows.filter_map(|(_, row)| Some((row.setup().cipher_name(), row.driver()?.into())))
        .collect()
}

/// A fact that a paste leaves out is not known to differ.
fn varies((_, values): &Difference) -> bool {
    !values.iter().flatten().all_equal()
}

/// The facts that are not the same on every side.
pub fn differences(sides: &[Side]) -> Vec<Difference> {
    let facts = sides.iter().map(|side| facts(side.header())).collect_vec();
    let mut all = Vec::new();
    for (at, (name, _)) in facts[0].iter().enumerate() {
        let values = facts.iter().map(|side| side[at].1.clone());
        all.push((name.to_string(), values.collect()));
    }
    let hosts = || sides.iter().map(|side| &side.header().host);
    // Switching mitigations off changes every one of these, and says so already.
    if hosts().map(|host| &host.mitigations).all_equal() {
        let names: BTreeSet<_> = hosts().flat_map(|one| one.vulnerabilities.keys()).collect();
        for name in names.into_iter().take(MOST_VULNERABILITIES) {
            let values = hosts().map(|host| host.vulnerabilities.get(name).cloned());
            all.push((name.clone(), values.collect()));
        }
    }
    all.retain(varies);
    let drivers = sides.iter().map(drivers).collect_vec();
    let ciphers: BTreeSet<_> = drivers.iter().flat_map(HashMap::keys).collect();
    let of_ciphers = ciphers.into_iter().map(|cipher| {
        let values = drivers.iter().map(|side| side.get(cipher).cloned());
        (format!("driver of {cipher}"), values.collect())
    });
    all.extend(of_ciphers.filter(varies).take(MOST_DRIVERS));
    all
}

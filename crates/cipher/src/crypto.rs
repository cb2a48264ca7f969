//! The kernel's cipher implementations, as /proc/crypto and the module index list them.

use crate::Spec;
use crate::drivers::parse;
pub use crate::drivers::{Implementation, is_generic};
use itertools::Itertools;
use lazy_regex::regex;
use system::host::read;

pub fn loaded() -> Vec<Implementation> {
    parse(&read("/proc/crypto").unwrap_or_default())
}

/// What the kernel gives for an algorithm's or a driver's name.
pub fn best<'a>(all: &'a [Implementation], name: &str) -> Option<&'a Implementation> {
    all.iter()
        .filter(|one| one.name == name || one.driver == name)
        .max_by_key(|one| (one.driver == name, one.priority))
}

/// The implementation of `name` that gained a user between two looks.
/// dm-crypt passes over some drivers, so priority alone does not tell.
pub fn taken<'a>(
    before: &[Implementation],
    after: &'a [Implementation],
    name: &str,
) -> Option<&'a Implementation> {
    let users = |all: &[Implementation], driver: &str| {
        all.iter()
            .filter(|one| one.driver == driver)
            .map(|one| one.users.saturating_sub(1))
            .sum::<u64>()
    };
    let gained = after
        .iter()
        .filter(|one| one.name == name && users(after, &one.driver) > users(before, &one.driver));
    gained
        .max_by_key(|one| one.priority)
        .or_else(|| best(after, name))
}

fn drivers_named(all: &[Implementation], name: &str) -> Vec<String> {
    let named = all.iter().filter(|one| one.name == name);
    named.map(|one| one.driver.clone()).collect()
}

/// One of the files that list the running kernel's modules. Empty if it is missing.
fn module_index(name: &str) -> String {
    read(format!("/lib/modules/{}/{name}", system::host::kernel())).unwrap_or_default()
}

/// Names by which `spec` can be pinned: its whole implementations, and its mode over each plain cipher.
pub fn drivers(all: &[Implementation], spec: &Spec) -> Vec<String> {
    let of = |name: &str| drivers_named(all, name);
    let mode = spec.mode.as_str();
    let ciphers = of(&spec.cipher);
    let mut names = of(&spec.algorithm());
    match (mode, spec.cipher.split_once(',')) {
        ("xts" | "lrw", _) => {
            let bulk = of(&format!("ecb({})", spec.cipher))
                .into_iter()
                .chain(ciphers.iter().map(|one| format!("ecb({one})")));
            names.extend(bulk.map(|one| format!("{mode}({one})")));
        }
        ("adiantum", Some((stream, block)))
            if of(stream).contains(&format!("{stream}-generic")) =>
        {
            names.push(format!(
                "adiantum({stream}-generic,{block}-generic,nhpoly1305-generic)"
            ));
        }
        ("ecb" | "cbc" | "pcbc" | "ctr", _) => {
            names.extend(ciphers.iter().map(|one| format!("{mode}({one})")))
        }
        _ => {}
    }
    names.sort();
    names.dedup();
    names
}

/// The modules that a driver is made of, templates and ciphers alike.
pub fn modules_of(all: &[Implementation], driver: &str) -> Vec<String> {
    let parts = all.iter().filter(|one| {
        one.module != "kernel" && !one.module.is_empty() && driver.contains(&one.driver)
    });
    parts
        .map(|one| one.module.clone())
        .sorted()
        .dedup()
        .collect()
}

/// Whether the kernel is known to have a mode: in use, built in, or as a module.
pub fn has_mode(mode: &str) -> bool {
    module_index("modules.builtin").contains(&format!("/{mode}.ko"))
        || Modules::read().offer(mode)
        || loaded()
            .iter()
            .any(|one| one.name.starts_with(&format!("{mode}(")))
}

/// The crypto modules on disk, by the algorithm names that they answer to.
pub struct Modules(Vec<(String, String)>);

impl Modules {
    pub fn read() -> Self {
        let index = module_index("modules.alias");
        let aliases = index
            .lines()
            .filter_map(|line| line.strip_prefix("alias crypto-")?.split_once(' '));
        Self(
            aliases
                .map(|(name, module)| (name.into(), module.into()))
                .collect(),
        )
    }

    pub fn offer(&self, name: &str) -> bool {
        self.0.iter().any(|(alias, _)| alias == name)
    }

    /// Modules that speed up `spec` on some CPU, and are not loaded.
    pub fn idle_accelerators(&self, spec: &Spec) -> Vec<String> {
        let names: Vec<&str> = spec
            .cipher
            .split(',')
            .chain((spec.mode == "adiantum").then_some("nhpoly1305"))
            .collect();
        let fast = regex!("aesni|avx|sse|x86_64|neon|_ce|arm");
        let offered = self.0.iter().filter(|(alias, module)| {
            (names.contains(&alias.as_str()) || *alias == spec.algorithm()) && fast.is_match(module)
        });
        let idle = offered
            .filter(|(_, module)| !std::path::Path::new("/sys/module").join(module).exists());
        idle.map(|(_, module)| module.clone())
            .sorted()
            .dedup()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(entries: &[(&str, &str, i64, u64)]) -> Vec<Implementation> {
        let entry = |(name, driver, priority, users): &(&str, &str, i64, u64)| {
            format!(
                "name : {name}\ndriver : {driver}\nmodule : m\npriority : {priority}\nrefcnt : {users}\n\n"
            )
        };
        parse(&entries.iter().map(entry).collect::<String>())
    }

    #[test]
    fn the_driver_in_use_need_not_have_the_top_priority() {
        let with = |users| {
            listing(&[
                ("xts(aes)", "qat_aes_xts", 4001, 1),
                ("xts(aes)", "xts-aes-aesni", 401, users),
            ])
        };
        assert_eq!(
            taken(&with(1), &with(2), "xts(aes)").unwrap().driver,
            "xts-aes-aesni"
        );
    }

    #[test]
    fn drivers_include_templates_and_leave_out_helpers() {
        let all = listing(&[
            ("xts(aes)", "xts-aes-aesni", 401, 1),
            ("__xts(aes)", "__xts-aes-aesni", 401, 1),
            ("aes", "aes-generic", 100, 1),
        ]);
        assert_eq!(
            drivers(&all, &"aes-xts-plain64".parse().unwrap()),
            ["xts(ecb(aes-generic))", "xts-aes-aesni"]
        );
    }
}

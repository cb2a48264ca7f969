//! Reads what this machine is. Nothing here changes it.

pub mod block;
pub(crate) mod child;
pub mod disk;
pub mod encrypted;
pub mod freebsd;
mod hardware;
pub mod mounts;
pub mod tool;
pub mod usage;
pub mod zfs;

use crate::facts::Host;
use crate::units::Bytes;
use lazy_regex::regex;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use tool::{is_freebsd, sysctl};

/// The trimmed text of a small file in /proc or /sys, if there is any.
pub fn read(path: impl AsRef<Path>) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(path).ok()?)
        .trim()
        .to_string();
    (!text.is_empty()).then_some(text)
}

pub fn number(path: impl AsRef<Path>) -> Option<u64> {
    read(path)?.parse().ok()
}

/// What is in a folder, sorted. A missing folder is empty.
pub fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The value of the first `name : value` line.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs
        .filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
        .next()
}

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}

pub fn kernel() -> String {
    rustix::system::uname()
        .release()
        .to_string_lossy()
        .into_owned()
}

fn meminfo(name: &str) -> Option<Bytes> {
    Some(Bytes::kib(
        field(&read("/proc/meminfo")?, name)?
            .trim_end_matches(" kB")
            .parse()
            .ok()?,
    ))
}

/// Memory that can be taken without swapping or passing a container's limit.
pub fn spare_memory() -> Option<Bytes> {
    if is_freebsd() {
        return sysctl("hw.usermem")?.parse().ok().map(Bytes);
    }
    let limit = number("/sys/fs/cgroup/memory.max").map(Bytes);
    meminfo("MemAvailable").into_iter().chain(limit).min()
}

/// What tells this machine from any other. It is only ever stored hashed.
pub fn identity(host: &Host) -> String {
    format!(
        "{:?} {:?} {:?} {:?}",
        unique(),
        host.cpu,
        host.cores,
        host.arch
    )
}

pub fn unique() -> Option<String> {
    if is_freebsd() {
        sysctl("kern.hostuuid")
    } else {
        read("/etc/machine-id")
    }
}

/// What tells this boot from any other.
pub fn boot() -> Option<String> {
    if is_freebsd() {
        sysctl("kern.boottime")
    } else {
        read("/proc/sys/kernel/random/boot_id")
    }
}

pub fn describe() -> Host {
    let uname = rustix::system::uname();
    let (brand, hypervisor) = cpuid();
    let mut host = Host {
        os: Some(uname.sysname().to_string_lossy().into_owned()),
        kernel: Some(kernel()),
        arch: Some(std::env::consts::ARCH.into()),
        cpu: brand,
        cores: Some(cores()),
        features: features(),
        zfs: zfs::loaded(),
        emulated: hypervisor.as_deref() == Some("QEMU"),
        hypervisor,
        cryptsetup: crate::cryptsetup::installed(),
        ..Host::default()
    };
    if is_freebsd() {
        describe_freebsd(&mut host);
    } else {
        describe_linux(&mut host);
    }
    host
}

fn describe_linux(host: &mut Host) {
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
    let first = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| field(&cpuinfo, name))
            .map(String::from)
    };
    host.emulated |= first(&["model name"]).is_some_and(|name| name == "UML");
    host.cpu = host
        .cpu
        .take()
        .or_else(|| first(&["model name", "Hardware", "Model", "cpu", "uarch"]));
    if host.features.is_none() {
        let flags = first(&["Features", "flags"]);
        let wanted = |flag: &&str| ["aes", "pmull", "neon", "sse2", "avx2"].contains(flag);
        host.features = flags.map(|flags| {
            flags
                .split_whitespace()
                .filter(wanted)
                .map(String::from)
                .collect()
        });
    }
    host.microcode = first(&["microcode"]);
    host.memory = meminfo("MemTotal");
    host.governor = read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    // The command line also holds names and UUIDs, so only this one word is taken from it.
    host.mitigations = read("/proc/cmdline").map(|line| {
        let last = regex!(r"(?:^|\s)mitigations=([a-z,_]+)")
            .captures_iter(&line)
            .last();
        last.map_or("auto".into(), |setting| setting[1].to_string())
    });
    let flaws = entries("/sys/devices/system/cpu/vulnerabilities").into_iter();
    let flaws = flaws.filter_map(|path| {
        Some((
            file_name(&path),
            read(&path).filter(|state| state != "Not affected")?,
        ))
    });
    host.vulnerabilities = flaws.collect::<BTreeMap<_, _>>();
    // A wireless mouse discharges too, and says that it powers only itself.
    host.on_battery = entries("/sys/class/power_supply").iter().any(|supply| {
        read(supply.join("status")).as_deref() == Some("Discharging")
            && read(supply.join("scope")).as_deref() != Some("Device")
    });
}

fn describe_freebsd(host: &mut Host) {
    host.os = sysctl("kern.ostype");
    host.kernel = sysctl("kern.osrelease");
    host.cpu = sysctl("hw.model");
    host.memory = total_memory();
    host.on_battery = sysctl("hw.acpi.acline").as_deref() == Some("0");
    let settings = [
        "vm.pmap.pti",
        "hw.ibrs_active",
        "hw.mds_disable_state",
        "hw.spec_store_bypass_disable_active",
    ];
    host.vulnerabilities = settings
        .iter()
        .filter_map(|name| Some((name.to_string(), sysctl(name)?)))
        .collect();
}

/// The CPU's own name and its hypervisor's, which need no /proc.
#[cfg(target_arch = "x86_64")]
fn cpuid() -> (Option<String>, Option<String>) {
    let cpuid = raw_cpuid::CpuId::new();
    let brand = cpuid.get_processor_brand_string();
    let hypervisor = cpuid.get_hypervisor_info().map(|info| {
        if let raw_cpuid::Hypervisor::Unknown(..) = info.identify() {
            return "unknown".into();
        }
        format!("{:?}", info.identify())
    });
    (brand.map(|brand| brand.as_str().trim().into()), hypervisor)
}

#[cfg(not(target_arch = "x86_64"))]
fn cpuid() -> (Option<String>, Option<String>) {
    (None, None)
}

/// The CPU's instructions for ciphers, as far as the kernel uses them: `clearcpuid=aes` leaves CPUID as it is.
pub fn features() -> Option<Vec<String>> {
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
    let listed = field(&cpuinfo, "flags").or_else(|| field(&cpuinfo, "Features"));
    let has_aes = listed.is_none_or(|flags| flags.split_whitespace().any(|flag| flag == "aes"));
    let mut features = cpu_features()?;
    features.retain(|name| has_aes || !name.ends_with("aes"));
    Some(features)
}

fn cpu_features() -> Option<Vec<String>> {
    #[allow(
        unused_macros,
        reason = "other architectures have no run-time detection"
    )]
    macro_rules! detected {
        ($test:ident: $($name:tt)*) => {
            Some([$((std::arch::$test!($name), $name)),*].iter().filter(|(has, _)| *has).map(|(_, name)| name.to_string()).collect())
        };
    }

    #[cfg(target_arch = "x86_64")]
    return detected!(is_x86_feature_detected: "aes" "pclmulqdq" "avx" "avx2" "vaes" "vpclmulqdq" "avx512f");
    #[cfg(target_arch = "aarch64")]
    return detected!(is_aarch64_feature_detected: "aes" "pmull" "neon" "sve");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}

/// Where this user's results and other state are kept.
pub fn state_folder() -> crate::error::Result<PathBuf> {
    let absolute = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let state = absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")));
    let state = state
        .ok_or_else(|| crate::error::Error::usage("neither XDG_STATE_HOME nor HOME is set"))?;
    Ok(state.join("cryptmark"))
}

pub fn total_memory() -> Option<Bytes> {
    if is_freebsd() {
        return sysctl("hw.physmem")?.parse().ok().map(Bytes);
    }
    meminfo("MemTotal")
}

/// Whether the kernel allows only algorithms that FIPS 140 approves, which rules out Argon2.
pub fn is_in_fips_mode() -> bool {
    number("/proc/sys/crypto/fips_enabled") == Some(1)
}

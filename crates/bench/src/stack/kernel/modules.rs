//! Loads the kernel modules that layers need. They stay loaded.

use super::{dm, loopdev};
use system::error::{Error, Result};
use system::host;
use system::host::tool::{self, command};

/// Asks for a module, and says whether it loaded. The kernel's own helper serves where PATH has none.
pub fn load_module(name: &str) -> bool {
    let helper = || host::read("/proc/sys/kernel/modprobe").unwrap_or_default();
    let modprobe = if tool::find("modprobe").is_some() {
        "modprobe".into()
    } else {
        helper()
    };

    tool::is_root() && tool::run(&command![modprobe, "-q", name]).is_ok()
}

/// Why the members that a filesystem is made on cannot be, if they cannot. With `dry`, nothing is loaded.
pub fn lacks_members(dry: bool) -> Option<String> {
    if !tool::is_root() {
        return Some("it needs root".into());
    }
    let error = (!dry).then(load_dm_crypt)?.err()?;
    Some(format!(
        "its scratch disks are made with device-mapper, and {}",
        error.cause
    ))
}

/// Makes sure that device-mapper's crypt target and loop devices are there.
pub fn load_dm_crypt() -> Result<()> {
    let has = |module: &str, is_there: fn() -> bool| {
        if !is_there() {
            load_module(module);
        }
        is_there()
    };

    if !has("dm-crypt", || dm::crypt_version().is_some()) {
        return Err(Error::refused(
            "this kernel has no dm-crypt, or does not let it be used from here",
        ));
    }
    if !has("loop", loopdev::is_ready) {
        return Err(Error::refused(
            "this kernel has no loop devices, or does not let them be used from here",
        ));
    }
    Ok(())
}

//! Asks LVM what a physical volume holds: the kernel knows only the active logical volumes.

use super::devices::device_path;
use system::host::block::Dev;
use system::host::tool::{self, command};

const COLUMNS: &str = "pv_count,pe_start,vg_extent_size,segtype,vg_uuid,lv_uuid";

/// Whether `dev` is its group's only device, with only active, linear and aligned volumes on it.
pub fn is_all_in_view(dev: Dev) -> bool {
    let mut words = command!["lvm", "pvs", "--readonly", "--segments", "--noheadings"];
    words.extend(command![
        "--units",
        "b",
        "--nosuffix",
        "--separator",
        ",",
        "-o",
        COLUMNS
    ]);
    words.push(device_path(dev));

    let active: Vec<String> = dev.holders().into_iter().map(Dev::dm_uuid).collect();
    tool::run(&words).is_ok_and(|listing| covers(&listing, &active))
}

/// `active` has the UUIDs of the mappings on the device.
fn covers(listing: &str, active: &[String]) -> bool {
    let is_aligned = |bytes: &str| {
        bytes
            .parse::<u64>()
            .is_ok_and(|bytes| bytes.is_multiple_of(4096))
    };
    let is_in_view = |line: &str| {
        let cells: Vec<&str> = line.trim().split(',').collect();
        let ["1", start, extent, kind, group, volume] = cells[..] else {
            return false;
        };
        let uuid = format!("LVM-{}{}", group.replace('-', ""), volume.replace('-', ""));

        is_aligned(start)
            && is_aligned(extent)
            && (kind == "free" || (kind == "linear" && active.contains(&uuid)))
    };

    !listing.trim().is_empty() && listing.trim().lines().all(is_in_view)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_simple_and_wholly_active_group_is_in_view() {
        let simple = "  1,1048576,4194304,linear,a-b,c-d\n  1,1048576,4194304,free,a-b,\n";
        let active = ["LVM-abcd".to_string()];
        assert!(covers(simple, &active));

        assert!(!covers("", &active));
        for (from, to) in [
            ("c-d", "e-f"),
            ("  1,", "  2,"),
            ("1048576", "197120"),
            ("linear", "striped"),
        ] {
            assert!(!covers(&simple.replace(from, to), &active), "{to}");
        }
    }
}

//! The storage that a plan's cases need.

use crate::plan::{Plan, sustained};
use crate::stack::{Backend, Requirements};
use crate::{load, scheme};
use results::case::{Case, PoolLayout, Setup, Target};
use results::settings::Strategy;
use std::collections::BTreeMap;
use std::time::Duration;
use system::host::tool::is_freebsd;
use system::units::{Bytes, MIB};

/// Ciphers alone need no storage, unless it is a mapping that runs them.
pub fn uses_storage(setup: &Setup) -> bool {
    !setup.in_memory() || setup.source.makes_volumes()
}

/// One entry for each target of the `wanted` cases. Filling each may take `patience`.
pub fn requirements(plan: &Plan, wanted: &[usize], patience: Duration) -> Vec<Requirements> {
    let cases = || {
        wanted
            .iter()
            .map(|index| &plan.cases[*index])
            .filter(|case| uses_storage(&case.setup))
    };
    let is_of_volume = cases().any(|case| case.setup.is_in_use());

    let mut all: BTreeMap<Target, Requirements> = BTreeMap::new();
    for Case { setup, workload } in cases() {
        let (Some(target), Some(engine)) = (setup.target(), setup.engine()) else {
            continue;
        };
        let is_on_volume = target == Target::File && setup.is_in_use();
        let asked = match target {
            Target::Memory => None,
            // Only small writes go to RAM there.
            Target::Ram if is_of_volume => Some(Bytes::mib(16)),
            _ if is_on_volume => None,
            Target::Ram | Target::File | Target::Device | Target::Volume => plan.settings.size,
        };

        // The header of a volume in use is no part of the space that is used.
        let offset = if target == Target::Volume {
            Bytes(0)
        } else {
            setup.offset().unwrap_or_default()
        };
        let members = setup.members().unwrap_or(1)
            + u32::from(is_on_volume && workload.parameters().background);
        let mut least = setup.layout().least_size(members, offset);
        if asked.is_none() && target != Target::Memory {
            least = least.max(Bytes(workload.block().0 + offset.0).round_down(MIB));
        }

        // A file on the volume in use is measured as it is.
        let backend = if is_on_volume {
            Backend::Files
        } else {
            scheme::of(engine).backend()
        };
        let needs = all.entry(target).or_insert(Requirements {
            asked,
            patience,
            ..Requirements::one(backend, target, least)
        });
        needs.layered |= !setup.layout().is_plain();
        needs.members = needs.members.max(members);
        needs.least = needs.least.max(least);
    }

    for needs in all.values_mut() {
        let layouts = || {
            cases()
                .filter(|case| case.setup.target() == Some(needs.target))
                .map(|case| case.setup.layout())
        };
        if plan.settings.strategy == Strategy::Sustained && needs.target.is_disk() {
            // Filling it would use up an SSD's fast buffer unseen.
            needs.unfilled = Some(sustained::SPACE);
        } else if layouts().any(|layout| layout.pool().is_some()) {
            // A filesystem reads only what it has written, so a large pool costs no filling.
            if layouts().all(|layout| layout.holds_files()) {
                needs.unfilled = Some(PoolLayout::USUAL_MEMBER);
            } else if needs.asked.is_none() {
                needs.least = needs.least.max(PoolLayout::LEAST_ROOMY_MEMBER);
            }
        }
    }

    all.into_values().collect()
}

/// Why a case does not fit in memory, or on storage with sectors of this size.
pub fn misfit(case: &Case, backend: Backend, sector: u64) -> Option<String> {
    let Case { setup, workload } = case;
    let block = workload.block();
    let offset = setup.offset().unwrap_or_default();
    let on_provider =
        backend == Backend::Geom || (is_freebsd() && setup.target() == Some(Target::Device));
    let gathered = workload.is_buffered() && setup.source.makes_volumes();

    if load::piece_size(workload) < block.min(Bytes::kib(4)) {
        Some(format!(
            "so many blocks of {block} do not fit in memory, and only multiples of 4 KiB can go in pieces"
        ))
    } else if !uses_storage(setup) {
        None
    } else if workload.is_buffered() && on_provider && !setup.layout().holds_files() {
        Some("a FreeBSD provider has no page cache for --buffered to go through".into())
    } else if !offset.0.is_multiple_of(sector) {
        Some(format!(
            "an offset of {offset} splits this disk's {sector}-byte sectors"
        ))
    } else if !block.0.is_multiple_of(sector) && !gathered {
        Some(format!(
            "direct I/O needs whole {sector}-byte sectors, and {block} is not"
        ))
    } else {
        None
    }
}

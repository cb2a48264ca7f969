//! Puts a volume's fixes into an order that works. Each is planned for the volume as the earlier
//! ones leave it. The rewrite comes last, since it renumbers the key slots and outdates the backups.

use super::keyslots::{self, Aim};
use super::procedure::{Change, Fix, Tools};
use super::rewrite::{self, Rewrite};
use super::{flags, header};
use crate::volume::{Volume, Withheld};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct FixPlan {
    /// In the order in which to apply them.
    pub fixes: Vec<Fix>,
    /// For each change, the place of its fix, or why it has none.
    outcomes: Vec<(Change, Result<usize, Withheld>)>,
}

impl FixPlan {
    pub fn outcome(&self, change: &Change) -> Option<&Result<usize, Withheld>> {
        self.outcomes
            .iter()
            .find(|(own, _)| own == change)
            .map(|(_, outcome)| outcome)
    }

    fn add(&mut self, changes: &[&Change], fix: Result<Fix, Withheld>) {
        let outcome = fix.map(|fix| {
            self.fixes.push(fix);
            self.fixes.len() - 1
        });
        self.outcomes.extend(
            changes
                .iter()
                .map(|change| ((*change).clone(), outcome.clone())),
        );
    }
}

pub fn plan(volume: &Volume, wanted: &[Change], tools: &Tools) -> FixPlan {
    let (mut plan, mut volume) = (FixPlan::default(), volume.clone());

    if wanted.contains(&Change::Resume) {
        plan.add(&[&Change::Resume], rewrite::resume(&volume));
    }
    if wanted.contains(&Change::HeaderVersion) {
        plan.add(
            &[&Change::HeaderVersion],
            header::to_luks2(&mut volume, tools),
        );
    }
    if wanted.contains(&Change::Discards) {
        plan.add(&[&Change::Discards], flags::discards(&mut volume, tools));
    }
    for change in wanted {
        match change {
            Change::Flags(flags) => {
                plan.add(&[change], flags::performance(&mut volume, flags, tools))
            }
            Change::Priority { slot } => {
                plan.add(&[change], keyslots::prefer(&mut volume, *slot, tools))
            }
            _ => {}
        }
    }
    add_kdf_fixes(&mut plan, &mut volume, wanted, tools);
    add_rewrite(&mut plan, &volume, wanted, tools);
    plan
}

/// One fix for each slot, whether it is too weak, too slow or both.
fn add_kdf_fixes(plan: &mut FixPlan, volume: &mut Volume, wanted: &[Change], tools: &Tools) {
    let slot_of = |change: &Change| match change {
        Change::StrongerKdf { slot } => Some(*slot),
        Change::FasterKdf { slot } => Some(Some(*slot)),
        _ => None,
    };
    for slot in wanted.iter().filter_map(slot_of).collect::<BTreeSet<_>>() {
        let changes: Vec<&Change> = wanted
            .iter()
            .filter(|change| slot_of(change) == Some(slot))
            .collect();
        let aim = Aim {
            stronger: changes
                .iter()
                .any(|change| matches!(change, Change::StrongerKdf { .. })),
            faster: changes
                .iter()
                .any(|change| matches!(change, Change::FasterKdf { .. })),
        };
        plan.add(&changes, keyslots::change_kdf(volume, slot, aim, tools));
    }
}

fn add_rewrite(plan: &mut FixPlan, volume: &Volume, wanted: &[Change], tools: &Tools) {
    let (mut rewrite, mut served) = (Rewrite::default(), Vec::new());
    for change in wanted {
        let check = match change {
            Change::Cipher(_) | Change::Key => rewrite::check_new_key(volume, tools),
            Change::SectorSize => rewrite::check_large_sectors(volume, tools),
            _ => continue,
        };
        if let Err(why) = check {
            plan.add(&[change], Err(why));
            continue;
        }

        served.push(change);
        rewrite.large_sectors |= *change == Change::SectorSize;
        rewrite.new_key |= *change != Change::SectorSize;
        if let Change::Cipher(keyed) = change {
            rewrite.cipher = Some(keyed.clone());
        }
    }
    if !served.is_empty() {
        plan.add(&served, rewrite::fix(volume, &rewrite, tools));
    }
}

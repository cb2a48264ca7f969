//! Many hosts' results: the usual speed for each CPU and kernel, and the hosts that fall outside it.

use super::comparison::Side;
use super::pool::is_one_machine_varied;
use crate::analysis::stats;
use crate::policy::ODD_HOST;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};

/// Hosts with the same CPU and kernel.
pub struct HostGroup {
    pub cpu: String,
    pub kernel: String,
    /// Each host's place among the sides, and its speed relative to the whole fleet's median.
    pub hosts: Vec<(usize, f64)>,
    pub median: f64,
}

pub struct Fleet {
    pub kinds: Vec<HostGroup>,
    /// A host's place, its speed relative to its peers, and what those are.
    pub odd: Vec<(usize, f64, &'static str)>,
}

impl Fleet {
    pub fn of(sides: &[Side]) -> Self {
        let rows = sides.iter().flat_map(|side| &side.rows);
        let speeds = rows
            .filter_map(|(case, row)| Some(((case, row.direction), row.speed()?)))
            .into_group_map();
        // Only what most hosts measured can rank them.
        let usual: HashMap<_, f64> = speeds
            .into_iter()
            .filter(|(_, all)| 2 * all.len() > sides.len())
            .filter_map(|(key, all)| Some((key, stats::median(all)?)))
            .collect();
        let mut groups: BTreeMap<(String, String), Vec<(usize, f64)>> = BTreeMap::new();
        for (place, side) in sides.iter().enumerate() {
            let relative =
                stats::geometric_mean(side.rows.iter().filter_map(|(case, row)| {
                    Some(row.speed()? / usual.get(&(case, row.direction))?)
                }));
            let [cpu, kernel] = [&side.header().host.cpu, &side.header().host.kernel]
                .map(|fact| fact.clone().unwrap_or_else(|| "not stated".into()));
            groups
                .entry((cpu, kernel))
                .or_default()
                .extend(relative.map(|relative| (place, relative)));
        }
        let middle =
            |hosts: &[(usize, f64)]| stats::median(hosts.iter().map(|(_, relative)| *relative));
        let kinds: Vec<HostGroup> = groups
            .into_iter()
            .filter_map(|((cpu, kernel), hosts)| {
                Some(HostGroup {
                    median: middle(&hosts)?,
                    cpu,
                    kernel,
                    hosts,
                })
            })
            .collect();
        // One machine's boots are no fleet: what sets them apart is the very thing compared.
        let is_fleet = !is_one_machine_varied(&Vec::from_iter(sides.iter().map(Side::header)));
        let mut odd = Vec::new();
        for kind in kinds.iter().filter(|_| is_fleet) {
            let same_cpu: Vec<(usize, f64)> = kinds
                .iter()
                .filter(|other| other.cpu == kind.cpu)
                .flat_map(|other| other.hosts.clone())
                .collect();
            // Of two hosts that differ, neither is the odd one.
            let peers = [
                (&kind.hosts, "the same CPU and kernel"),
                (&same_cpu, "the same CPU"),
            ]
            .into_iter()
            .find(|(hosts, _)| hosts.len() >= 3);
            let Some((usual, peers)) = peers.and_then(|(hosts, name)| Some((middle(hosts)?, name)))
            else {
                continue;
            };
            odd.extend(
                kind.hosts
                    .iter()
                    .map(|(place, relative)| (*place, relative / usual, peers))
                    .filter(|(_, ratio, _)| !(1.0 / ODD_HOST..=ODD_HOST).contains(ratio)),
            );
        }
        Self { kinds, odd }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Results;
    use crate::analysis::testing::{Fake, around};

    #[test]
    fn a_host_is_odd_among_its_own_kind_only() {
        let records = [
            ("old", 100.0),
            ("old", 104.0),
            ("new", 400.0),
            ("new", 240.0),
            ("new", 410.0),
            ("new", 395.0),
        ]
        .map(|(cpu, speed)| {
            let mut record = Fake::memory()
                .row("aes-xts-plain64", 512, &around(speed, 6))
                .record;
            record.header.host.cpu = Some(cpu.into());
            record
        });
        let results: Vec<Results> = records.iter().map(Results::of).collect();
        let fleet = Fleet::of(
            &results
                .iter()
                .map(|one| Side::whole(String::new(), one))
                .collect::<Vec<_>>(),
        );
        assert_eq!(
            (
                fleet.kinds.len(),
                fleet.odd.iter().map(|odd| odd.0).collect::<Vec<_>>()
            ),
            (2, vec![3])
        );
    }
}

//! Gathers the results that repeat one another, so that a change is judged by how they vary.

use crate::analysis::{Results, Row, stats};
use crate::case::Direction;
use crate::record::{Figures, Header, ROUNDS_IN_TURN};
use itertools::Itertools;
use std::collections::HashMap;
use std::rc::Rc;
use system::group::grouped;

/// One side of a comparison: a result, or several of one kernel and settings, or of one label.
pub struct ResultSet<'a> {
    pub name: String,
    /// Of several, the first one's record, with the rows of all.
    pub results: Results<'a>,
    /// How many results there are, and on how many boots they were measured.
    pub members: usize,
    pub boots: usize,
    /// Of several, each row's speed in each boot; or if they share one, in each result.
    repeats: HashMap<(usize, Direction), Vec<f64>>,
}

/// A row's speed in each turn of `versus`, by the turn's number.
pub fn turns(row: &Row) -> Vec<(u32, f64)> {
    let turn = |(round, _): &(u32, f64)| round / ROUNDS_IN_TURN;
    let each = row.rounds.chunk_by(|one, other| turn(one) == turn(other));
    each.filter_map(|rounds| {
        Some((
            turn(&rounds[0]),
            stats::median(rounds.iter().map(|(_, speed)| *speed))?,
        ))
    })
    .collect()
}

/// A row's speed in each boot that its result spans.
fn by_boot(row: &Row, header: &Header) -> Vec<f64> {
    if header.series.as_ref().is_some_and(|series| series.boots) {
        turns(row).into_iter().map(|(_, speed)| speed).collect()
    } else {
        Vec::from_iter(row.speed())
    }
}

/// All that is known to set a machine's speed, beside its hardware.
fn settings(header: &Header) -> impl std::hash::Hash + Eq + use<'_> {
    let host = &header.host;
    let disk = header.disk.as_ref().map(ToString::to_string);
    (
        (&host.kernel, &host.mitigations, &host.vulnerabilities),
        (&host.microcode, &host.governor, host.on_battery),
        disk,
    )
}

/// Whether the results look like one machine's, under more than one kernel or setting.
pub fn is_one_machine_varied(headers: &[&Header]) -> bool {
    let marks: Option<Vec<&String>> = headers
        .iter()
        .map(|header| header.identity.as_ref()?.mark.as_ref())
        .collect();
    let is_one = match marks {
        Some(marks) => marks.iter().all_equal(),
        // The hosts of a fleet have a label each.
        None => !headers.iter().map(|header| &header.label).all_unique(),
    };

    let mut setups = headers
        .iter()
        .map(|one| (settings(one), one.series.as_ref().and(one.label.as_ref())));
    is_one && headers.iter().map(|one| &one.host.cpu).all_equal() && !setups.all_equal()
}

impl<'a> ResultSet<'a> {
    pub fn single(name: String, results: Results<'a>) -> Self {
        let boots = match results.record.header.series {
            Some(_) => results
                .ok()
                .map(|row| by_boot(row, &results.record.header).len())
                .max(),
            None => None,
        };
        Self {
            name,
            results,
            members: 1,
            boots: boots.unwrap_or(1),
            repeats: HashMap::new(),
        }
    }

    fn several(name: String, members: &[Self]) -> Self {
        // A result that does not say which boot it is of counts as one of its own, however often it is named.
        let boot = |(at, member): &(usize, &Self)| {
            let salt = member
                .header()
                .identity
                .as_ref()
                .map(|identity| identity.salt.as_str());
            member.header().boot().or(salt).ok_or(*at)
        };
        let mut units = grouped(members.iter().enumerate(), boot);
        let boots = units.iter().map(|unit| unit[0].1.boots).sum();
        if units.len() == 1 {
            units = members
                .iter()
                .enumerate()
                .map(|member| vec![member])
                .collect();
        }

        let placed = units.iter().enumerate().flat_map(|(unit, members)| {
            members.iter().flat_map(move |(_, member)| {
                member.results.ok().map(move |row| (unit, *member, row))
            })
        });
        let mut rows = Vec::new();
        let mut repeats = HashMap::new();
        for (index, same) in grouped(placed, |(_, _, row)| (row.case, row.direction))
            .into_iter()
            .enumerate()
        {
            let speeds =
                grouped(&same, |(unit, ..)| *unit)
                    .into_iter()
                    .flat_map(|unit| match unit[..] {
                        [(_, member, row)] => member.repeats(row),
                        _ => Vec::from_iter(stats::median(
                            unit.iter().filter_map(|(.., row)| row.speed()),
                        )),
                    });
            let speeds: Vec<f64> = speeds.collect();
            let row = merged(
                index,
                &same.iter().map(|(.., row)| *row).collect::<Vec<_>>(),
                &speeds,
            );
            repeats.insert((index, row.direction), speeds);
            rows.push(row);
        }

        let missing = members.iter().map(|member| member.results.missing).sum();
        let results = Results {
            rows,
            missing,
            ..members[0].results
        };
        Self {
            name,
            results,
            members: members.len(),
            boots,
            repeats,
        }
    }

    fn header(&self) -> &'a Header {
        &self.results.record.header
    }

    /// The speeds of a row that count as independent of each other.
    pub fn repeats(&self, row: &Row) -> Vec<f64> {
        let pooled = self.repeats.get(&(row.index, row.direction)).cloned();
        pooled.unwrap_or_else(|| by_boot(row, self.header()))
    }

    /// Pools by label, or else by kernel and settings, wherever that leaves two sides or more.
    pub fn gather(singles: Vec<Self>) -> Vec<Self> {
        let headers: Vec<&Header> = singles.iter().map(Self::header).collect();
        let is_varied = is_one_machine_varied(&headers);
        let pooling = |by_label: bool| {
            grouped(0..headers.len(), |at| {
                match (headers[*at], &headers[*at].label) {
                    (_, Some(label)) if by_label => (Some(label), None, 0),
                    (header, _)
                        if is_varied && header.series.is_none() && header.host.kernel.is_some() =>
                    {
                        (None, Some((settings(header), header.host.cores)), 0)
                    }
                    _ => (None, None, *at),
                }
            })
        };
        let pools = |by_label: bool| {
            Some((by_label, pooling(by_label)))
                .filter(|(_, pools)| (2..headers.len()).contains(&pools.len()))
        };
        let Some((by_label, pools)) = pools(true).or_else(|| pools(false)) else {
            return singles;
        };

        let varies = !headers.iter().map(|one| &one.host.mitigations).all_equal();
        let names_kernels = varies || !headers.iter().map(|one| &one.host.kernel).all_equal();
        let name = |first: &Self| {
            let Header { label, host, .. } = first.header();
            match (label, &host.kernel, &host.mitigations) {
                (Some(label), ..) if by_label => label.clone(),
                (_, Some(kernel), Some(setting)) if varies => {
                    format!("{kernel} mitigations={setting}")
                }
                (_, Some(kernel), _) if names_kernels => kernel.clone(),
                _ => first.name.clone(),
            }
        };

        let mut singles: Vec<Option<Self>> = singles.into_iter().map(Some).collect();
        let pool = |places: Vec<usize>| {
            let mut members: Vec<Self> = places
                .into_iter()
                .filter_map(|at| singles[at].take())
                .collect();
            if members.len() > 1 {
                Some(Self::several(name(&members[0]), &members))
            } else {
                members.pop()
            }
        };
        pools.into_iter().filter_map(pool).collect()
    }
}

/// One row for the `same` row of several results. A doubt about any is a doubt about it.
fn merged<'a>(index: usize, same: &[&Row<'a>], speeds: &[f64]) -> Row<'a> {
    let figures = Figures {
        bytes_per_second: stats::geometric_mean(speeds.iter().copied()).unwrap_or_default(),
        low: speeds.iter().copied().reduce(f64::min),
        high: speeds.iter().copied().reduce(f64::max),
        ..Figures::default()
    };

    Row {
        index,
        figures: Some(Rc::new(figures)),
        latency: None,
        baseline: None,
        reason: same.iter().find_map(|row| row.reason),
        unconfirmed: same.iter().any(|row| row.unconfirmed),
        caveats: same.iter().flat_map(|row| row.caveats.iter()).collect(),
        ..same[0].clone()
    }
}

//! Which rows the advice hangs on, for a run that is deciding what to sample next.

use super::options::AdviceOptions;
use super::variation::{self, Family};
use super::{choice, in_use};
use crate::analysis::{Group, Results, Row};
use crate::case::{Case, Setup};
use crate::record::Record;
use crate::settings::LEAST_ROUNDS;
use std::collections::HashSet;

/// Cases are named by their index in the plan.
#[derive(Clone, Debug, Default)]
pub struct Priorities {
    /// The cases of the likely advice and of its real challengers, with their baselines.
    pub important: Vec<usize>,
    /// Those of them that are least precise.
    pub imprecise: Vec<usize>,
    /// How far the widest interval of the advice's factors reaches from its median, as a share.
    pub widest: f64,
    /// More samples could let a challenger win.
    pub has_close_call: bool,
}

fn cases_of<'g, 'a: 'g>(groups: impl IntoIterator<Item = &'g Group<'a>>) -> Vec<usize> {
    groups
        .into_iter()
        .flat_map(|group| &group.rows)
        .map(|row| row.index)
        .collect()
}

/// How far a row's factor could be off. One without a factor only needs an interval for its speed.
fn reach(row: &Row) -> f64 {
    match row.factor {
        Some(factor) => factor.reach().unwrap_or(f64::INFINITY),
        None if row.rounds.len() < LEAST_ROUNDS as usize => f64::INFINITY,
        None => 0.0,
    }
}

pub fn priorities(record: &Record, precision: f64) -> Priorities {
    let (results, cases) = (Results::of(record), &record.header.cases);
    let groups = results.by_setup();
    let excluded: HashSet<usize> = record.exclusions().map(|one| one.case).collect();
    let encrypted = || {
        (0..cases.len())
            .filter(|index| !excluded.contains(index) && !cases[*index].setup.is_baseline())
    };
    let of_setups = |is_wanted: &dyn Fn(&Setup) -> bool| {
        Vec::from_iter(encrypted().filter(|index| is_wanted(&cases[*index].setup)))
    };

    // `quoted` are the cases whose figures the advice gives, and `compared` those that it only sets against others.
    let (quoted, compared, close_calls) = if record.header.setup_in_use().is_some() {
        let (open, control) = in_use::close_calls(&groups, precision);
        (
            of_setups(&Setup::is_in_use),
            cases_of(control),
            cases_of(open),
        )
    } else {
        let choice = choice::choose(&results, &groups, &AdviceOptions::default());
        // Until there are figures, the first of the short list is the likely advice.
        let first = encrypted()
            .next()
            .map(|index| &cases[index].setup)
            .filter(|_| record.header.settings.short_list);
        let families = Family::all(&results, &groups);
        let subject = choice
            .group
            .as_ref()
            .map(|group| variation::settle(&families, group.setup))
            .or(first);
        let own = families
            .iter()
            .filter(|family| subject.is_some_and(|setup| family.has(setup)));
        let quoted = of_setups(&|setup| subject.is_none_or(|subject| setup == subject));
        (
            quoted,
            cases_of(own.flat_map(|family| &family.members).chain(&choice.group)),
            cases_of(choice.close_calls(precision)),
        )
    };

    let rows = || {
        results
            .rows
            .iter()
            .filter(|row| quoted.contains(&row.index))
    };
    let widest = rows().map(reach).fold(0.0, f64::max);
    let loosest = rows()
        .filter(|row| 2.0 * reach(row) >= widest && (widest > precision || close_calls.is_empty()));

    let own = [&quoted[..], &compared, &close_calls].concat();
    let baselines: HashSet<Case> = own.iter().map(|index| cases[*index].baseline()).collect();
    Priorities {
        important: (0..cases.len())
            .filter(|index| own.contains(index) || baselines.contains(&cases[*index]))
            .collect(),
        imprecise: loosest
            .map(|row| row.index)
            .chain(close_calls.iter().copied())
            .collect(),
        widest,
        has_close_call: !close_calls.is_empty(),
    }
}

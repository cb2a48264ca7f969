//! The one way in which a winner is picked: the usual choice keeps its place unless another clearly beats it.

use crate::analysis::{Estimate, Group};
use crate::policy::WITHIN_REACH;

/// Whether more samples could still show a gain of `margin`, and be closer than `precision`.
pub fn is_open(ratio: Estimate, margin: f64, precision: f64) -> bool {
    match ratio.interval {
        None => ratio.median > WITHIN_REACH,
        Some((low, high)) => low <= margin && high > margin && ratio.reach() > Some(precision),
    }
}

/// A challenger that did not win, with its speed over the best one's and what it had to gain.
pub struct Challenge<'g, 'a> {
    pub group: &'g Group<'a>,
    pub ratio: Estimate,
    pub margin: Option<f64>,
}

pub struct Contest<'g, 'a> {
    pub best: &'g Group<'a>,
    /// The best one's speed over the incumbent's, if that has lost.
    pub gain: Option<Estimate>,
    pub challenges: Vec<Challenge<'g, 'a>>,
}

/// Sets each challenger in turn against the best so far. `margin` says what it has to gain over that one,
/// or that it may not win at all.
pub fn contest<'g, 'a>(
    incumbent: &'g Group<'a>,
    challengers: impl IntoIterator<Item = &'g Group<'a>>,
    margin: impl Fn(&Group, &Group) -> Option<f64>,
) -> Contest<'g, 'a> {
    let mut contest = Contest {
        best: incumbent,
        gain: None,
        challenges: Vec::new(),
    };

    for group in challengers
        .into_iter()
        .filter(|group| group.setup != incumbent.setup)
    {
        let Some(ratio) = group.against(contest.best) else {
            continue;
        };
        let margin = margin(group, contest.best);

        // Another tool's figures have no spread to go by.
        let is_pasted = group.rows[0].rounds.is_empty();
        if margin
            .is_some_and(|margin| ratio.is_above(margin) || (is_pasted && ratio.median > margin))
        {
            (contest.best, contest.gain) = (group, group.against(incumbent));
        } else {
            contest.challenges.push(Challenge {
                group,
                ratio,
                margin: margin.filter(|_| !is_pasted),
            });
        }
    }
    contest
}

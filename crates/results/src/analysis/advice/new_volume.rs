//! What to use for a volume that is still to be made, and what that will cost.

use super::choice::{self, CipherAdvice};
use super::cost::Cost;
use super::format::{Findings, NewFormat, Sectors};
use super::integrity::IntegrityCost;
use super::options::AdviceOptions;
use super::own_test::{self, OwnTest};
use super::question::Question;
use super::search::Search;
use super::sources::Sources;
use super::variation::{self, Family, Variation};
use super::{partial, unlock};
use crate::analysis::Grid;
use crate::case::Setup;
use crate::policy::PRECISE;

pub struct NewVolume<'a> {
    /// The setup whose figures are quoted.
    pub subject: Option<&'a Setup>,
    pub own_test: Option<OwnTest>,
    pub cipher: CipherAdvice,
    /// More samples could let another cipher win.
    pub is_close_call: bool,
    /// These look faster, and are not sound.
    pub passed_over: Vec<Setup>,
    pub cost: Option<Cost<'a>>,
    /// Those of the subject come first.
    pub variations: Vec<Variation<'a>>,
    pub integrity: Option<IntegrityCost>,
    pub search: Option<Search>,
    /// `None` for someone who has tested a volume that they already have.
    pub format: Option<NewFormat<'a>>,
}

/// A verdict for each of so many drivers or ciphers would bury the rest.
const MOST_VARIATIONS: usize = 12;

impl<'a> NewVolume<'a> {
    pub fn of(
        sources: &Sources<'a>,
        options: &AdviceOptions,
        question: Question,
    ) -> (Self, Grid<'a>) {
        let results = sources.main;
        let groups = results.by_setup();
        let choice = choice::choose(results, &groups, options);
        let chosen = choice.group.as_ref().map(|group| group.setup);

        // A search has judged its candidates on fresh samples, which a second look at them all would undo.
        let searched = chosen
            .and_then(|setup| sources.search_of(setup))
            .unwrap_or(results);
        let search = Search::of(searched.record);
        let mut families = if question == Question::Tuning {
            Vec::new()
        } else {
            Family::all(results, &groups)
        };
        let first = results.record.header.cases.first().map(|case| &case.setup);
        let subject = if question == Question::Tuning {
            chosen.and(first)
        } else {
            chosen.map(|setup| variation::settle(&families, setup))
        };
        families.sort_by_key(|family| !subject.is_some_and(|setup| family.has(setup)));

        let grid = Grid::of(results, subject, question != Question::Alternatives);
        let mut variations: Vec<Variation> = families
            .iter()
            .take(MOST_VARIATIONS)
            .map(|family| family.judged(&grid))
            .collect();
        // That tuning makes no clear difference is worth saying only of the setup that is advised.
        variations.retain(|one| {
            let is_news = Some(one.best) == subject
                || one.beaten.is_some()
                || one.setting.is_of_layout()
                || !one.setting.is_chosen_by_speed();
            is_news && !one.rivals.is_empty()
        });
        let gain = search.as_ref().and_then(Search::confirmed);
        let mut rivals = Vec::from_iter(gain.map(|gain| &gain.new));
        for one in &variations {
            rivals.push(one.best);
            rivals.extend(one.rivals.iter().map(|rival| rival.setup));
        }
        let grid = grid.with_others(&rivals);

        let defaults = searched
            .record
            .header
            .cases
            .first()
            .map(|case| &case.setup)
            .filter(|_| search.is_some());
        let advised = gain.map(|gain| &gain.new).or(defaults).or(subject);
        let findings = Findings {
            choice: &choice,
            subject,
            families: &families,
            gain,
            is_tuned: search.is_some(),
            sectors: Sectors::of(&searched.record.header, &searched.by_setup(), advised),
        };
        let unlocking = unlock::choose(sources.for_unlocking().record, options);
        let format = findings.format(&results.record.header, unlocking);

        // The answer to a user's own test stands in for the cost of those rows.
        let own_test = sources.for_own_test().and_then(own_test::of);
        let is_in_own_test =
            |setup: &Setup| own_test.is_some() && setup.engine().is_none() && !setup.in_memory();
        let has_cost = grid
            .subject()
            .is_some_and(|line| Some(line.setup) == subject && !is_in_own_test(line.setup));
        let answer = Self {
            subject,
            is_close_call: choice.on_disk && choice.close_calls(PRECISE).next().is_some(),
            passed_over: partial::passed_over(&groups, choice.group.as_ref()),
            cipher: choice.advice.clone(),
            cost: Cost::of(&grid, options.disk_speed).filter(|_| has_cost),
            variations,
            integrity: IntegrityCost::of(results),
            format: Some(format).filter(|_| own_test.is_none()),
            search,
            own_test,
        };
        (answer, grid)
    }
}

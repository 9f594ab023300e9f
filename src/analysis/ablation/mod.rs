//! Which sections of a file earn their tokens? `docs/ablate.md` explains the methods.
//!
//! `design` deals the sections to the cells. `rules`, `rates` and `costs` measure each section, and
//! `finding` says what follows from the claims that pass their tests.

mod costs;
pub mod design;
mod finding;
mod outlook;
mod pairs;
mod rates;
mod rules;
#[cfg(test)]
pub mod tests;

use serde::Serialize;

use crate::model::RelPath;
use crate::model::ablation::{PlannedAblation, Section};
use crate::model::format::SCHEMA_VERSION;
use crate::model::plan::SweepStatus;
use crate::model::row::Row;
pub use costs::CostEffect;
pub use finding::Finding;
use finding::{RuleState, Shown};
pub use outlook::outlook;
use pairs::Pair;
pub use rates::RateEffect;
use rates::{Count, corrected};
pub use rules::RuleEffect;

/// The accepted chance of any false finding of one kind, over all the sections. Each interval
/// misses as often, by itself.
pub const ALPHA: f64 = 0.05;

/// `ablation.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Ablation {
    schema_version: u32,
    /// Its path in a workspace, and below `overlay/`.
    pub file: RelPath,
    /// Until every cell has run, the findings may change, and nothing is pruned.
    pub complete: bool,
    alpha: f64,
    pub sections: Vec<SectionResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SectionResult {
    #[serde(flatten)]
    pub section: Section,
    pub finding: Finding,
    pub reason: String,
    pub pruned: bool,
    /// `None` if no check names the section.
    pub rule: Option<RuleEffect>,
    pub solve_rate: RateEffect,
    /// `None` if the costs are not known.
    pub cost: Option<CostEffect>,
    pub p_values: PValues,
}

/// The p-value of each claim, corrected for the number of sections. `None` if it was not tested.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PValues {
    /// The rule is followed more often with the section.
    pub rule: Option<f64>,
    /// The rule is followed anyway, or is ignored.
    pub needless: Option<f64>,
    /// The solve rate differs, in either direction.
    pub solve_rate: Option<f64>,
    /// The cost is higher.
    pub cost: Option<f64>,
}

impl Ablation {
    pub fn of(plan: &PlannedAblation, rows: &[Row], status: &SweepStatus) -> Self {
        // Cells that never got the file say nothing about it.
        let is_undelivered = status.is_undelivered();
        let pairs = Pair::all(plan, if is_undelivered { &[] } else { rows });
        let sections = Vec::from_iter(plan.file.sections());
        let rules =
            Vec::from_iter(sections.iter().map(|it| RuleEffect::of(plan, &pairs, &it.name)));
        let solves = Vec::from_iter(sections.iter().map(|it| solve_rate(&pairs, &it.name)));
        let costs = CostEffect::of_each(plan, &pairs);

        let of_rules = |chance: fn(&RuleEffect) -> f64| {
            corrected(rules.iter().map(|rule| rule.as_ref().map(chance)))
        };
        let (rule, needless) =
            (of_rules(|it| it.rate.rise), of_rules(|it| it.followed_anyway.min(it.ignored)));
        let solve_rate = corrected(solves.iter().map(|it| Some(2.0 * it.rise.min(it.fall))));
        let cost = corrected((0..sections.len()).map(|at| Some(costs.get(at)?.rise)));

        let complete = *status == SweepStatus::Complete;
        let results = rules.into_iter().zip(solves).enumerate().map(|(at, (effect, solves))| {
            let p_values = PValues {
                rule: rule[at],
                needless: needless[at],
                solve_rate: solve_rate[at],
                cost: cost[at],
            };
            let mut shown = p_values.shown(effect.as_ref(), &solves, costs.get(at));
            if effect.is_none() && plan.checked.contains(&sections[at].name) {
                shown.rule = finding::RuleState::Open;
            }
            SectionResult {
                section: sections[at].clone(),
                finding: shown.finding(),
                reason: shown.reason(),
                pruned: complete && shown.prunes(),
                rule: effect,
                solve_rate: solves,
                cost: costs.get(at).cloned(),
                p_values,
            }
        });
        let (file, sections) = (plan.path.clone(), results.collect());
        Self { schema_version: SCHEMA_VERSION, file, complete, alpha: ALPHA, sections }
    }

    pub fn pruned(&self) -> impl Iterator<Item = &SectionResult> {
        self.sections.iter().filter(|result| result.pruned)
    }

    pub fn pruned_text(&self, plan: &PlannedAblation) -> String {
        plan.file.with(|section| self.pruned().all(|pruned| pruned.section != *section))
    }
}

impl PValues {
    fn shown(
        self,
        rule: Option<&RuleEffect>,
        solves: &RateEffect,
        cost: Option<&CostEffect>,
    ) -> Shown {
        let passes = |chance: Option<f64>| chance.is_some_and(|chance| chance <= ALPHA);
        Shown {
            rule: match rule {
                None => RuleState::Unchecked,
                Some(_) if passes(self.rule) => RuleState::Needed,
                Some(rule) if rule.never_applied => RuleState::NeverApplied,
                Some(_) if !passes(self.needless) => RuleState::Open,
                Some(rule) if rule.followed_anyway <= rule.ignored => RuleState::FollowedAnyway,
                Some(_) => RuleState::Ignored,
            },
            solves_more: passes(self.solve_rate) && solves.rise < solves.fall,
            solves_less: passes(self.solve_rate) && solves.fall < solves.rise,
            costs_more: passes(self.cost) && cost.is_some_and(CostEffect::is_large),
        }
    }
}

/// A solve that is flagged may be faked, so it is as unknown as a missing cell.
fn solve_rate(pairs: &[Pair], section: &str) -> RateEffect {
    let count = |rows: &[&Row]| {
        let mut count = Count::default();
        for row in rows {
            count.add((!row.is_missing() && row.flags.is_empty()).then_some(row.resolved));
        }
        count
    };
    RateEffect::of(&Vec::from_iter(pairs.iter().map(|pair| pair.sides(section).map(count))))
}

//! Whether a section's rule is followed with the section, and without it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pairs::{Pair, Sides};
use super::rates::{Count, RateEffect, at_least};
use crate::analysis::averages::sum;
use crate::analysis::metering::used_a_model;
use crate::model::ablation::{LoadedAs, PlannedAblation};
use crate::model::check::CheckResult;
use crate::model::row::{ErrorKind, Row};
use crate::suite::discreet_name;

/// A rule is followed anyway if it is followed more often than this without its section. It is
/// ignored if it is broken more often than this with its section. Either way, the section is worth
/// less than 25 points.
pub const MOSTLY: f64 = 0.75;

#[derive(Clone, Debug, Serialize)]
pub struct RuleEffect {
    /// The checks that name the section. A default name would quote its check, so it is cut short.
    pub checks: Vec<String>,
    #[serde(flatten)]
    pub rate: RateEffect,
    /// Every result says that the rule did not apply.
    #[serde(skip)]
    pub never_applied: bool,
    /// The chance of so many passes without the section, if the true rate were only `MOSTLY`.
    #[serde(skip)]
    pub followed_anyway: f64,
    /// The same for the failures with the section.
    #[serde(skip)]
    pub ignored: f64,
}

impl RuleEffect {
    /// `None` if no check names the section.
    pub fn of(plan: &PlannedAblation, pairs: &[Pair], section: &str) -> Option<Self> {
        let rules = plan.tasks.values().flat_map(|task| &task.rules);
        let checks = rules.filter(|(_, named)| *named == section).map(|(check, _)| &**check);
        let mut by_check = BTreeMap::from_iter(checks.map(|it| (it, Sides::<Count>::default())));
        let (mut all, mut needless) = (Vec::new(), Vec::new());
        let (mut results, mut inapplicable) = (0, 0);
        for pair in pairs {
            let (mut counts, mut shown) = <(Sides<Count>, Sides<Count>)>::default();
            for (check, _) in pair.task.rules.iter().filter(|(_, named)| *named == section) {
                let own = by_check.entry(check).or_default();
                for (side, rows) in pair.sides(section).into_iter().enumerate() {
                    for row in rows.iter().filter(|row| !row.preparation_failed) {
                        let result = result_of(check, row);
                        results += 1;
                        if result == CheckResult::NotApplicable {
                            inapplicable += 1;
                            continue;
                        }
                        counts[side].add(result.passed());
                        // A failure with the section, or a pass without it, speaks for pruning.
                        let speaks_for = result.passed().map(|passed| passed == (side == 1));
                        let is_telling =
                            did_its_work(row) && (side == 1 || has_read(row, &plan.loaded_as));
                        if is_telling || speaks_for != Some(true) {
                            shown[side].add(speaks_for);
                            own[side].add(speaks_for);
                        }
                    }
                }
            }
            all.push(counts);
            needless.push(shown);
        }
        // Checks are pooled, so one that rarely applies must not be outvoted by the others.
        let chance = |side: usize| {
            let agrees = |own: &Sides<Count>| own[side].range().is_some_and(|it| it.low > MOSTLY);
            let rates =
                Vec::from_iter(needless.iter().filter_map(|it| Some(it[side].range()?.low)));
            match by_check.values().all(agrees) {
                true => at_least(sum(rates.iter().copied()), rates.len() as f64, MOSTLY),
                false => 1.0,
            }
        };
        (!by_check.is_empty()).then(|| Self {
            checks: by_check.keys().map(|name| discreet_name(name).into()).collect(),
            rate: RateEffect::of(&all),
            never_applied: results > 0 && inapplicable == results,
            followed_anyway: chance(1),
            ignored: chance(0),
        })
    }
}

/// The rows of a public report have only discreet names.
fn result_of(check: &str, row: &Row) -> CheckResult {
    row.check(check).or_else(|| row.check(&discreet_name(check))).unwrap_or(CheckResult::Unknown)
}

/// An agent that did nothing, or was cut off, keeps every ban and meets no demand.
fn did_its_work(row: &Row) -> bool {
    use ErrorKind::*;
    match row.error_kind {
        Some(AgentError | BudgetExceeded | NoWorkProduced | Timeout) => false,
        Some(SkillNotInvoked | PlanEvidenceInvalid | ReviewEvidenceInvalid) => false,
        Some(ExpectationFailed) => row.diff_files != Some(0),
        _ => true,
    }
}

/// A model cannot ignore a text that it never saw, such as the body of a skill that did not fire.
fn has_read(row: &Row, loaded_as: &LoadedAs) -> bool {
    let was_sent = match loaded_as {
        LoadedAs::Skill(name) => row.skills_used.contains(name),
        LoadedAs::Instructions(paths) => {
            paths.iter().any(|path| row.reached_model.get(&path.to_string()) == Some(&true))
        }
    };
    // A `{command}` agent may read its files without any model.
    was_sent || !used_a_model(row)
}

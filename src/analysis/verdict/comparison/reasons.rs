//! One sentence or two for each claim that was tested, and for what is missing.

use super::Comparison;
use super::words::{Claim, Explanation};
use crate::analysis::verdict::estimates::Estimates;
use crate::analysis::verdict::evidence::{Evidence, METRIC_MARGIN, MIN_SAVING};
use crate::analysis::verdict::finding::Finding;
use crate::analysis::verdict::look::Step;
use crate::analysis::verdict::model::Interval;
use crate::analysis::verdict::pairing::Pairing;
use crate::model::rule::{Policy, Rule};
use crate::model::text::counted;

impl Explanation<'_> {
    /// The deciding reason comes first.
    pub(super) fn reasons(&self, settled: bool) -> Vec<String> {
        let Comparison { rule, boundaries, for_candidate, .. } = self.comparison;
        let mut reasons = vec![self.about_quality(), self.about_the_metric()];
        if matches!(self.finding, Finding::Cheaper | Finding::Dearer | Finding::TooDear) {
            reasons.reverse();
        }
        let is_within_margin = for_candidate.is_within_margin(boundaries);
        if self.finding == Finding::Unknown && !is_within_margin {
            let [margin, qualifier] = self.possible_loss();
            reasons.push(format!("A loss of {margin} is not ruled out{qualifier}."));
        } else if self.finding == Finding::Unknown
            && for_candidate.is_cheaper(boundaries)
            && !for_candidate.is_near_per_solve(boundaries)
        {
            reasons.push(format!(
                "A saving counts only if a rise of {:.0}% in {} for each solve is ruled out{}.",
                100.0 * METRIC_MARGIN,
                rule.metric.label(),
                self.dear_solve_qualifier()
            ));
        }
        if self.quality[1] == 0.0 {
            reasons.push(match rule.policy {
                Policy::NoRegression => "An arm that solves nothing never passes.".into(),
                _ => "An arm that solves nothing is never promoted.".into(),
            });
        }
        reasons.extend(self.progress(settled));
        reasons
    }

    fn about_quality(&self) -> String {
        let Comparison { rule, boundaries, for_candidate, for_incumbent, .. } = self.comparison;
        let [before, after] = self.quality;
        let finding = if for_candidate.solves_more(boundaries) {
            self.beyond_noise("gain", self.quality_interval())
        } else if for_incumbent.solves_more(boundaries) {
            self.beyond_noise("loss", self.quality_interval())
        } else if (after - before).abs() >= 0.05 {
            self.why_not_shown(self.quality_interval(), Evidence::solves_more)
        } else {
            "That is neither a gain nor a loss.".into()
        };
        format!("The {} goes from {before:.1}% to {after:.1}%. {finding}", rule.quality.label())
    }

    fn about_the_metric(&self) -> String {
        let Comparison { rule, boundaries, for_candidate, for_incumbent, .. } = self.comparison;
        let change = self.estimates.metric_change.filter(|_| for_candidate.knows_the_metric());
        let Some(change) = change else {
            let metric = &rule.metric;
            let lack = match self.comparison.pairing.unmeasured_arm(metric) {
                Some(arm) => format!("No use of a model is recorded for {arm}"),
                None if metric.is_an_amount() && self.comparison.pairing.has_only_triggers() => {
                    "Every task is a trigger task that was cut short".to_owned()
                }
                None => format!("An arm has no {metric} in its rows"),
            };
            return format!("{lack}, so no saving can be shown.");
        };
        let finding = if for_candidate.is_cheaper(boundaries) {
            self.beyond_noise("saving", self.metric_interval())
        } else if for_incumbent.has_a_lower_total(boundaries) {
            self.beyond_noise("rise", self.metric_interval())
        } else if change.abs() < 0.005 {
            "That is neither a saving nor a rise.".into()
        } else if change.abs() < MIN_SAVING {
            format!("A change of less than {:.0}% does not count.", 100.0 * MIN_SAVING)
        } else {
            self.why_not_shown(self.metric_interval(), Evidence::has_a_lower_total)
        };
        format!("The candidate {}. {finding}", self.metric_change())
    }

    /// The printed interval chooses the sentence.
    fn why_not_shown(&self, interval: Option<Interval>, claim: Claim) -> String {
        if interval.is_some_and(|interval| !interval.holds(0.0)) {
            let why = match self.gaps() {
                Some(gaps) => format!("is not met {gaps}"),
                None => "is stricter, and is not met".into(),
            };
            format!("Its interval leaves out zero, but the gate's test {why}.")
        } else if self.holds_only_on_these_tasks(claim) {
            "Noise between runs does not explain that change, but the choice of tasks could.".into()
        } else {
            "Noise could explain that change.".into()
        }
    }

    fn progress(&self, settled: bool) -> Option<String> {
        let Pairing { look, interim, .. } = self.comparison.pairing;
        let outlook = match (look.sequential, settled, self.finding) {
            (false, ..) => {
                "The rule allows no early stop, so the cells that have not run count as missing."
            }
            (true, false, _) if look.step == Step::Task => "More tasks may still decide it.",
            (true, false, _) => "More rounds may still decide it.",
            (true, true, Finding::Unknown) => "The rest is unlikely to lead to a promotion.",
            (true, true, _) => "The evidence meets the stricter standard for stopping early.",
        };
        let is_final = look.sequential && settled;
        let start =
            if is_final { "This verdict was reached" } else { "This is an interim verdict," };
        interim.map(|interim| format!("{start} after {interim}. {outlook}"))
    }
}

/// What is missing, and how it was counted.
pub fn missing_data(rule: &Rule, pairing: &Pairing, estimates: &Estimates) -> Vec<String> {
    let mut reasons = Vec::new();
    if !pairing.left_out.is_empty() {
        reasons.push(format!(
            "This verdict leaves out {} that could not be run for any arm: {}.",
            counted(pairing.left_out.len(), "task"),
            pairing.left_out.join(", ")
        ));
    }
    let unpriced = pairing.tasks_without_amounts().len();
    if unpriced > 0 {
        let tasks = counted(unpriced, "trigger task");
        reasons.push(format!("The change in cost leaves out {tasks} whose cells were cut short."));
    }
    for (arm, totals) in estimates.totals.iter().enumerate() {
        if totals.missing > 0 {
            reasons.push(format!(
                "{} is missing {}. A missing cell never counts in favour of a decision, and the \
                 intervals leave it out.",
                totals.arm,
                counted(totals.missing, "cell")
            ));
        }
        let unknown = pairing.observed(arm).filter(|row| rule.metric.of(row).is_none()).count();
        if unknown > 0 && unknown < totals.observed {
            reasons.push(format!(
                "{} has no {} in {}. An unknown value never counts in favour of a decision.",
                totals.arm,
                rule.metric,
                counted(unknown, "cell")
            ));
        }
    }
    reasons
}

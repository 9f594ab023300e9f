//! Puts a comparison into words. This file has the phrases that the summary and the reasons share.

use super::Comparison;
use crate::analysis::verdict::PolicyResult;
use crate::analysis::verdict::boundary::Boundaries;
use crate::analysis::verdict::estimates::Estimates;
use crate::analysis::verdict::evidence::Evidence;
use crate::analysis::verdict::finding::Finding;
use crate::model::rule::{Metric, Policy, Rule};
use crate::model::text::counted;

pub(super) struct Explanation<'a> {
    pub comparison: &'a Comparison<'a>,
    pub finding: Finding,
    pub estimates: &'a Estimates,
    /// The arms' observed quality, in percent.
    pub quality: [f64; 2],
}

/// Something that the evidence for an arm may show.
pub(super) type Claim = fn(&Evidence, &Boundaries) -> bool;

impl<'a> Explanation<'a> {
    pub fn new(comparison: &'a Comparison<'a>, estimates: &'a Estimates) -> Self {
        let quality = estimates.quality.unwrap_or_default().map(|mean| 100.0 * mean);
        Self { comparison, finding: comparison.finding(), estimates, quality }
    }

    pub fn result(&self) -> PolicyResult {
        let settled = self.comparison.is_settled();
        let (main_reason, reasons) = (self.main_reason(), self.reasons(settled));
        PolicyResult { finding: self.finding, settled, main_reason, reasons }
    }

    /// Whether the claim holds for either arm on these tasks, but is not shown for tasks like
    /// these.
    pub fn holds_only_on_these_tasks(&self, claim: Claim) -> bool {
        let Comparison { rule, pairing, .. } = self.comparison;
        let shows = |comparison: &Comparison| {
            [&comparison.for_candidate, &comparison.for_incumbent]
                .iter()
                .any(|evidence| claim(evidence, &comparison.boundaries))
        };
        let within_tasks = Rule { policy: Policy::Tested, ..(*rule).clone() };
        !shows(self.comparison)
            && Comparison::new(&within_tasks, pairing).is_ok_and(|it| shows(&it))
    }

    pub fn quality_change(&self) -> String {
        let [before, after] = self.quality;
        let verb = if after > before { "raises" } else { "lowers" };
        let label = self.comparison.rule.quality.label();
        format!("{verb} the {label} from {before:.0}% to {after:.0}%")
    }

    pub fn metric_change(&self) -> String {
        change_in(&self.comparison.rule.metric, self.estimates.metric_change)
    }

    /// The price of a gain.
    pub fn cost_change(&self) -> String {
        change_in(&Metric::Cost, self.estimates.cost_change)
    }

    pub fn margin(&self) -> String {
        let rule = self.comparison.rule;
        format!("{} of {}", counted(rule.quality_margin, "point"), rule.quality.label())
    }

    pub fn brief_estimates(&self) -> String {
        let (rule, [before, after]) = (self.comparison.rule, self.quality);
        let quality = format!("{} {after:.0}% against {before:.0}%", rule.quality.label());
        let change = self.estimates.metric_change.filter(|change| change.is_finite());
        let Some(change) = change else { return quality };
        format!("{quality}, {} {:+}%", rule.metric.label(), (100.0 * change).round() as i64)
    }
}

fn change_in(metric: &Metric, change: Option<f64>) -> String {
    let label = metric.label();
    match change.map(|change| 100.0 * change) {
        Some(f64::INFINITY) => format!("raises {label} from zero"),
        Some(change) if change <= -0.5 => format!("cuts {label} by {:.0}%", -change),
        Some(change) if change >= 0.5 => format!("raises {label} by {change:.0}%"),
        Some(_) => format!("leaves {label} about the same"),
        None => format!("has an unknown effect on {label}"),
    }
}

//! The clause of a verdict's summary that gives the main reason.

use super::words::Explanation;
use super::{Comparison, Untestable};
use crate::analysis::verdict::PolicyResult;
use crate::analysis::verdict::evidence::{Evidence, METRIC_MARGIN};
use crate::analysis::verdict::finding::Finding;
use crate::analysis::verdict::pairing::Pairing;
use crate::model::rule::Metric;

impl Untestable<'_> {
    pub fn explain(&self, pairing: &Pairing) -> PolicyResult {
        let (main_reason, reason) = match self {
            Self::NoSharedTask => (
                "no task has a result for both arms".to_owned(),
                "The arms are compared task by task, but no task ran in both arms.",
            ),
            Self::MixedModels { arm, models: [one, other] } => (
                format!("the rows of {arm} mix the models {one} and {other}"),
                "An arm must use one model. Give each model's rows their own arm name.",
            ),
            Self::BeforeFirstLook => (
                "too little of the sweep has run".to_owned(),
                "The sweep has not reached the first point at which its rule allows a verdict.",
            ),
        };
        let (settled, reasons) = (!pairing.look.is_interim(), vec![reason.to_owned()]);
        PolicyResult { finding: Finding::Unknown, settled, main_reason, reasons }
    }
}

impl Explanation<'_> {
    pub(super) fn main_reason(&self) -> String {
        let Comparison { rule, pairing, boundaries, .. } = self.comparison;
        let [incumbent, candidate] = pairing.arms;
        let at_any_price = self.comparison.finding_at_any_price(boundaries);
        let limit = rule.max_cost_increase.unwrap_or_default();
        match self.finding {
            Finding::Better => format!("it {}, and {}", self.quality_change(), self.cost_change()),
            Finding::Cheaper if rule.metric == Metric::Cost => {
                format!("it {}, and {}", self.metric_change(), self.small_loss())
            }
            Finding::Cheaper => format!(
                "it {}, {}, and {}",
                self.metric_change(),
                self.small_loss(),
                self.cost_change()
            ),
            Finding::WithinMargin => {
                format!("it {} ({})", self.small_loss(), self.brief_estimates())
            }
            Finding::Worse => format!("{candidate} {}", self.quality_change()),
            Finding::Dearer => {
                format!("{candidate} {}, and {}", self.metric_change(), self.small_gain())
            }
            Finding::TooDear => format!(
                "{candidate} {}, but {}, and the limit is {limit}%",
                self.merit(at_any_price),
                self.cost_change()
            ),
            Finding::NoGain
                if self.interval_allows_a_large_gain() || self.interval_allows_a_large_saving() =>
            {
                let (qualifier, brief) = (self.qualifier(true), self.brief_estimates());
                format!("{candidate} shows no large gain or saving{qualifier} ({brief})")
            }
            Finding::NoGain => format!(
                "{candidate} {}, and to save less than {:.0}{} in {} ({})",
                self.small_gain(),
                100.0 * METRIC_MARGIN,
                if matches!(rule.metric, Metric::Check(_)) { " points" } else { "%" },
                rule.metric.label(),
                self.brief_estimates()
            ),
            Finding::Unknown if at_any_price != Finding::Unknown => format!(
                "{candidate} {}, but its cost may rise by more than the limit of {limit}%",
                self.merit(at_any_price)
            ),
            Finding::Unknown if self.quality == [0.0; 2] => {
                format!("neither {incumbent} nor {candidate} solved anything")
            }
            Finding::Unknown if self.comparison.seeks_a_pass() => self.why_no_pass(),
            Finding::Unknown => self.why_no_promotion(),
        }
    }

    /// What would promote the candidate, if its cost had no limit.
    fn merit(&self, finding: Finding) -> String {
        match finding {
            Finding::Better => self.quality_change(),
            Finding::Cheaper => self.metric_change(),
            _ => self.small_loss(),
        }
    }

    fn why_no_pass(&self) -> String {
        let candidate = self.comparison.pairing.arms[1];
        if self.comparison.is_too_early_to_pass() {
            format!("{candidate} has not finished the sweep yet")
        } else if self.comparison.is_a_dearer_bystander(&self.comparison.boundaries) {
            format!("{candidate} {}, and is not shown to gain", self.metric_change())
        } else if self.comparison.gaps_could_hide_a_regression() {
            format!("the missing cells could hide that {candidate} is worse")
        } else if self.quality[1] == 0.0 {
            format!("{candidate} solved nothing ({})", self.brief_estimates())
        } else {
            let loss = self.possible_loss().concat();
            format!("{candidate} may lose more than {loss} ({})", self.brief_estimates())
        }
    }

    fn why_no_promotion(&self) -> String {
        let Comparison { pairing, boundaries, for_candidate, for_incumbent, .. } = self.comparison;
        let ([incumbent, candidate], change) = (pairing.arms, self.metric_change());
        let here_only = |change: String| {
            let tasks = match pairing.tasks.len() {
                1 => "this task".into(),
                tasks => format!("these {tasks} tasks"),
            };
            format!("{candidate} {change} on {tasks}, but that is not shown to hold on others")
        };
        let is_cheaper = for_candidate.is_cheaper(boundaries);
        if self.holds_only_on_these_tasks(Evidence::solves_more) {
            here_only(self.quality_change())
        } else if is_cheaper && !for_candidate.is_within_margin(boundaries) {
            format!(
                "{candidate} {change}, but it may lose more than {}",
                self.possible_loss().concat()
            )
        } else if is_cheaper {
            let qualifier = self.dear_solve_qualifier();
            format!("{candidate} {change}, but it may need more for each solve{qualifier}")
        } else if for_incumbent.has_a_lower_total(boundaries) {
            let (qualifier, brief) = (self.open_gain_qualifier(), self.brief_estimates());
            format!(
                "{candidate} {change}, and a gain is neither shown nor ruled out{qualifier} ({brief})"
            )
        } else if self.holds_only_on_these_tasks(Evidence::has_a_lower_total) {
            here_only(change)
        } else {
            let seems_better = self.quality_interval().is_some_and(|it| it.low > 0.0);
            let (qualifier, brief) = (self.qualifier(seems_better), self.brief_estimates());
            format!("{candidate} is not shown to be better than {incumbent}{qualifier} ({brief})")
        }
    }
}

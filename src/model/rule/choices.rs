//! The parts of a rule that a user can choose, in a suite's `gate` or with flags.

use serde::{Deserialize, Serialize};

use super::{Metric, Policy, Rule, Thresholds};

/// A part that is `None` keeps the value that the rule has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleChoices {
    pub policy: Option<Policy>,
    pub metric: Option<Metric>,
    pub quality_margin: Option<f64>,
    pub alpha: Option<f64>,
    pub stop_early: Option<bool>,
    pub max_cost_increase: Option<f64>,
    pub promotion_min_runs: Option<u32>,
    pub promotion_min_improvement: Option<f64>,
    pub promotion_max_task_regression: Option<f64>,
}

impl RuleChoices {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These choices, with `defaults` for the parts that they leave open.
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            policy: self.chosen_policy().or(defaults.chosen_policy()),
            metric: self.metric.or_else(|| defaults.metric.clone()),
            quality_margin: self.quality_margin.or(defaults.quality_margin),
            alpha: self.alpha.or(defaults.alpha),
            stop_early: self.stop_early.or(defaults.stop_early),
            max_cost_increase: self.max_cost_increase.or(defaults.max_cost_increase),
            promotion_min_runs: self.promotion_min_runs.or(defaults.promotion_min_runs),
            promotion_min_improvement: (self.promotion_min_improvement)
                .or(defaults.promotion_min_improvement),
            promotion_max_task_regression: (self.promotion_max_task_regression)
                .or(defaults.promotion_max_task_regression),
        }
    }

    pub fn apply(&self, rule: Rule) -> Rule {
        let policy = self.chosen_policy().unwrap_or(rule.policy);
        let rule = rule.under(policy);
        let Thresholds { min_runs, min_improvement_pct, max_task_regression_pct } = rule.thresholds;
        let makes_a_test = policy != Policy::Thresholds;
        Rule {
            metric: self.metric.clone().unwrap_or(rule.metric),
            quality_margin: self.quality_margin.unwrap_or(rule.quality_margin),
            alpha: self.alpha.unwrap_or(rule.alpha),
            stop_early: makes_a_test && self.stop_early.unwrap_or(rule.stop_early),
            max_cost_increase: (self.max_cost_increase.or(rule.max_cost_increase))
                .filter(|_| makes_a_test),
            thresholds: Thresholds {
                min_runs: self.promotion_min_runs.unwrap_or(min_runs),
                min_improvement_pct: self.promotion_min_improvement.unwrap_or(min_improvement_pct),
                max_task_regression_pct: (self.promotion_max_task_regression)
                    .unwrap_or(max_task_regression_pct),
            },
            ..rule
        }
    }

    /// To set a threshold is to choose the `thresholds` policy.
    pub fn chosen_policy(&self) -> Option<Policy> {
        self.policy.or(self.sets_thresholds().then_some(Policy::Thresholds))
    }

    pub fn sets_thresholds(&self) -> bool {
        self.promotion_min_runs.is_some()
            || self.promotion_min_improvement.is_some()
            || self.promotion_max_task_regression.is_some()
    }

    pub fn sets_a_test(&self) -> bool {
        self.stop_early == Some(true)
            || self.quality_margin.is_some()
            || self.alpha.is_some()
            || self.max_cost_increase.is_some()
    }
}

/// The values that a number in a rule may have.
#[derive(Clone, Copy)]
pub enum Range {
    Points,
    Chance,
    Percent,
}

impl Range {
    /// The error says what to give.
    pub fn parse(self, text: &str) -> Result<f64, String> {
        let (range, wanted) = match self {
            Self::Points => (0.0..100.0, "points from 0 to under 100, such as 10"),
            Self::Chance => (1e-6..0.25_f64.next_up(), "a chance from 0.000001 to 0.25"),
            Self::Percent => (0.0..f64::INFINITY, "a percentage of 0 or more, such as 50"),
        };
        let percent = text.strip_suffix('%').filter(|_| matches!(self, Self::Percent));
        let number = percent
            .map_or(text, str::trim_end)
            .parse()
            .ok()
            .filter(|number| range.contains(number));
        number.ok_or_else(|| format!("give {wanted}"))
    }
}

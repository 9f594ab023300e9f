//! Chooses the test of a difference in rates that fits the policy.

use super::boundary::Boundary;
use super::task_differences::TaskDifferences;
use super::task_rates::TaskRates;
use crate::model::rule::Policy;

pub enum RateTest {
    /// About these tasks.
    Within(TaskRates),
    /// About tasks like these.
    Across(TaskDifferences),
}

impl RateTest {
    pub fn new(policy: Policy, rates: TaskRates) -> Self {
        if policy.generalises() { Self::Across(rates.across()) } else { Self::Within(rates) }
    }

    pub fn swapped(&self) -> Self {
        match self {
            Self::Within(rates) => Self::Within(rates.swapped()),
            Self::Across(tasks) => Self::Across(tasks.swapped()),
        }
    }

    /// The evidence that the true difference is above `bound`, as a z score.
    pub fn above(&self, bound: f64) -> f64 {
        match self {
            Self::Within(rates) => rates.above(bound),
            Self::Across(tasks) => tasks.above(bound),
        }
    }

    /// Like `above`, but without the corrections for a small sample.
    fn trend_above(&self, bound: f64) -> f64 {
        match self {
            Self::Within(rates) => rates.trend_above(bound),
            Self::Across(tasks) => tasks.trend_above(bound),
        }
    }

    /// The chance that the difference is shown to be above `bound` by the last round.
    pub fn predictive_power(&self, bound: f64, boundary: Boundary) -> f64 {
        // More rounds add no tasks, so they cannot help a sweep that has too few tasks.
        let is_too_few =
            |tasks: usize| TaskDifferences::expected(tasks, 1.0, 0.0).above(bound) < boundary.last;
        match self {
            Self::Across(across) if is_too_few(across.tasks()) => 0.0,
            _ => boundary.predictive_power(self.trend_above(bound)),
        }
    }
}

//! The evidence for one arm against the other.

use super::boundary::Boundaries;
use super::means;
use super::pairing::PerArm;
use super::rate_test::RateTest;
use super::task_rates::TaskRates;
use super::view::{Tasks, View, by_arm, price_ratio};
use crate::analysis::averages::mean;
use crate::model::rule::Metric;

/// A saving must be at least this share of the other arm's total.
pub const MIN_SAVING: f64 = 0.05;

/// The margin for the metric. `no_gain` rules out a saving of this share, and `cheaper` rules out a
/// rise of this share for each solve.
pub const METRIC_MARGIN: f64 = 0.1;

/// A claim is given up when its predictive power is below this value.
const FUTILE: f64 = 0.1;

/// Even a good candidate finds the margin the hardest claim to show, so that claim is given up
/// later.
const FUTILE_FOR_MARGIN: f64 = 0.01;

pub struct Evidence {
    quality: RateTest,
    solves_something: bool,
    /// `None` when the metric is unknown for an arm.
    saving: Option<Saving>,
    margin: f64,
}

/// The z scores of the claims about this arm's metric.
struct Saving {
    /// Its mean is lower.
    lower: f64,
    /// Its total is lower, by the measure that gives the interval.
    lower_total: f64,
    /// The other arm saves less than `METRIC_MARGIN`.
    near: f64,
    /// It uses less than `METRIC_MARGIN` more for each solve. A margin of 10 points alone would let
    /// an arm lose half of a solve rate of 20%.
    near_per_solve: f64,
    /// Its total is lower by `MIN_SAVING`. This is positive if the observed total is.
    worthwhile: f64,
}

impl Evidence {
    /// `None` if there is no task.
    pub fn new(view: View) -> Option<Self> {
        let scores = view.scores();
        let rates = TaskRates::new(&by_arm(&scores))?;
        Some(Self {
            solves_something: rates.means()[1] > 0.0,
            quality: RateTest::new(view.rule.policy, rates),
            saving: Saving::new(view, &scores),
            margin: view.rule.quality_margin / 100.0,
        })
    }

    pub fn solves_more(&self, boundaries: &Boundaries) -> bool {
        self.quality.above(0.0) >= boundaries.better.now && self.is_within_margin(boundaries)
    }

    pub fn is_within_margin(&self, boundaries: &Boundaries) -> bool {
        self.quality.above(-self.margin) >= boundaries.within_margin.now
    }

    pub fn solves_something(&self) -> bool {
        self.solves_something
    }

    pub fn knows_the_metric(&self) -> bool {
        self.saving.is_some()
    }

    fn saves(&self, holds: impl Fn(&Saving) -> bool) -> bool {
        self.saving.as_ref().is_some_and(holds)
    }

    pub fn has_a_lower_total(&self, boundaries: &Boundaries) -> bool {
        self.saves(|saving| saving.lower_total >= boundaries.better.now && saving.worthwhile > 0.0)
    }

    /// Within tasks, `lower` weighs every task alike. Savings on cheap tasks could pass it while the
    /// dear tasks take them back, so the total has a test of its own.
    pub fn is_cheaper(&self, boundaries: &Boundaries) -> bool {
        self.saves(|saving| {
            saving.lower >= boundaries.cheaper.now
                && saving.lower_total >= boundaries.lower_total.now
                && saving.worthwhile > 0.0
        })
    }

    pub fn is_near_per_solve(&self, boundaries: &Boundaries) -> bool {
        self.saves(|saving| saving.near_per_solve >= boundaries.within_margin.now)
    }

    /// Whether this arm is cheaper, and pays for that with no large loss.
    pub fn is_a_bargain(&self, boundaries: &Boundaries) -> bool {
        self.is_cheaper(boundaries)
            && self.is_within_margin(boundaries)
            && self.is_near_per_solve(boundaries)
            && self.solves_something
    }

    /// Whether the other arm is shown to gain less than the margin, and to save little.
    pub fn leaves_nothing_to_gain(&self, boundaries: &Boundaries) -> bool {
        self.is_within_margin(boundaries)
            && self.saves(|saving| saving.near >= boundaries.within_margin.now)
    }

    /// Whether this arm is unlikely to win by the last round, on quality or on a saving. Giving up
    /// can only prevent a promotion, so it cannot raise the error rate.
    pub fn is_futile(&self, boundaries: &Boundaries) -> bool {
        let gain = self.quality.predictive_power(0.0, boundaries.better);
        let may_save = self.saves(|saving| {
            boundaries.cheaper.predictive_power(saving.lower) >= FUTILE
                && boundaries.cheaper.predictive_power_for(saving.worthwhile, 0.0) >= FUTILE
        });
        let margin = self.quality.predictive_power(-self.margin, boundaries.within_margin);
        gain < FUTILE && (!may_save || margin < FUTILE_FOR_MARGIN)
    }
}

impl Saving {
    fn new(view: View, scores: &Tasks<f64>) -> Option<Self> {
        let (rule, amounts) = (view.rule, view.amounts(&view.rule.metric)?);
        if rule.metric.is_an_amount() && view.pairing.has_only_triggers() {
            return None;
        }
        let tasks = by_arm(&amounts);
        let task_means =
            Vec::from_iter(tasks.iter().map(|task| task.each_ref().map(|it| mean(it))));
        let generalises = rule.policy.generalises();
        let units = if generalises { task_means } else { amounts.concat() };
        // The 1e-9 lets a saving of exactly the minimum pass despite rounding.
        let surplus = |[other, own]: &PerArm<f64>| (1.0 - MIN_SAVING + 1e-9) * other - own;
        let worthwhile = means::positive(&Vec::from_iter(units.iter().map(surplus)));

        if matches!(rule.metric, Metric::Check(_)) {
            let passes = RateTest::new(rule.policy, TaskRates::new(&tasks)?).swapped();
            let lower = passes.above(0.0).max(0.0) - passes.swapped().above(0.0).max(0.0);
            let near = passes.above(-METRIC_MARGIN);
            let near_per_solve = f64::INFINITY;
            return Some(Self { lower, lower_total: lower, near, near_per_solve, worthwhile });
        }
        let total = price_ratio(&amounts, |_, _, _| 1.0);
        let per_solve = price_ratio(&amounts, |task, run, arm| scores[task][run][arm]);
        Some(Self {
            lower: if generalises { means::lower_across(&units) } else { means::lower(&amounts) },
            lower_total: total.below(1.0, generalises),
            near: total.below(1.0 / (1.0 - METRIC_MARGIN), generalises),
            near_per_solve: per_solve.below(1.0 + METRIC_MARGIN, generalises),
            worthwhile,
        })
    }
}

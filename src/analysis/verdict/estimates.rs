//! The estimates that a verdict shows. They use only the observed cells, and do not affect the
//! decision.

use super::cost_split::{self, SourceChange};
use super::model::{
    ArmTotals, COST_PER_SOLVE, Difference, FlippedTask, Interval, SolveCount, Unit,
};
use super::pairing::{Pairing, PerArm, partial_cost};
use super::prices::{PriceRatio, SpentAndBought};
use super::task_rates::TaskRates;
use crate::analysis::averages::{checked_mean, mean};
use crate::model::check::CheckResult;
use crate::model::row::Row;
use crate::model::rule::{Metric, Quality, Rule};

pub struct Estimates {
    pub totals: PerArm<ArmTotals>,
    pub differences: Vec<Difference>,
    pub cost_by_source: Vec<SourceChange>,
    /// Each arm's mean quality. `None` if no task has results for both arms.
    pub quality: Option<PerArm<f64>>,
    /// The relative change in the rule's metric: -0.25 is a quarter less. A rise from zero is
    /// infinite.
    pub metric_change: Option<f64>,
    pub cost_change: Option<f64>,
}

impl Estimates {
    /// The intervals reach `z` standard errors each way.
    pub fn new(rule: &Rule, pairing: &Pairing, z: f64) -> Self {
        let usual_cost = [0, 1].map(|arm| {
            checked_mean(&Vec::from_iter(pairing.observed(arm).filter_map(|row| row.cost_usd)))
        });
        // To leave out a cost that is known in part would hide what is known to be spent.
        let unpriced = pairing.tasks_without_amounts();
        let amount = |metric: &Metric, row: &Row| {
            if metric.is_an_amount() && unpriced.contains(&*row.task) {
                return None;
            }
            metric.of(row).or_else(|| {
                let cost = partial_cost(row).filter(|_| *metric == Metric::Cost)?;
                Some(cost.nearest(usual_cost[usize::from(row.arm == pairing.arms[1])]?))
            })
        };
        let rate = |name: &str, label: &str, value: &dyn Fn(&Row) -> Option<f64>| {
            let rates = TaskRates::new(&pairing.samples(value))?;
            Some(of_rates(name, label, &rates, z, rule))
        };
        let price =
            |name: &str, label: &str, unit, value: &dyn Fn(&Row) -> Option<SpentAndBought>| {
                of_ratio(name, label, unit, &PriceRatio::new(&pairing.samples(value)), z)
            };
        let of_metric = |metric: &Metric| {
            let (label, unit) = match metric {
                Metric::Cost => ("Cost", Unit::Usd),
                Metric::OutputTokens => ("Output tokens", Unit::Count),
                Metric::Duration => ("Time", Unit::Seconds),
                Metric::Turns => ("Turns", Unit::Count),
                Metric::DiffSize => ("Diff size", Unit::Count),
                Metric::Check(name) => {
                    let passed = |row: &Row| Some(1.0 - metric.of(row)?);
                    let mut rows = pairing.observed(0).chain(pairing.observed(1));
                    let is_waived = |row: &Row| row.check(name) == Some(CheckResult::NotApplicable);
                    let kept = if rows.any(is_waived) { " not failed" } else { "" };
                    return rate(&metric.to_string(), &format!("Check {name}{kept}"), &passed);
                }
            };
            price(&metric.to_string(), label, unit, &|row| Some((amount(metric, row)?, 1.0)))
        };

        let mut differences = Vec::new();
        if rule.quality == Quality::WeightedF1 {
            differences
                .extend(rate("weighted_f1", "Weighted F1", &|row| Some(rule.quality.of(row))));
        }
        differences.extend(rate("solve_rate", "Solve rate", &|row| Some(row.resolved.into())));
        let quality = differences.first().map(|first| [first.incumbent, first.candidate]);
        if rule.metric != Metric::Cost {
            differences.extend(of_metric(&rule.metric));
        }
        let cost = of_metric(&Metric::Cost);
        let split =
            cost.as_ref().map(|_| cost_split::of(pairing, |row| amount(&Metric::Cost, row)));
        let cost_by_source = split.unwrap_or_default();
        differences.extend(cost);
        let solves = |row: &Row| Some((amount(&Metric::Cost, row)?, row.resolved.into()));
        // Without some tasks' solves, the figure would contradict the solve rate beside it.
        if unpriced.is_empty() {
            differences.extend(price(COST_PER_SOLVE, "Cost per solve", Unit::Usd, &solves));
        }

        let change = |metric: &Metric| {
            let amounts = pairing.samples(|row| amount(metric, row));
            let total = |arm: usize| amounts.iter().map(|task| mean(&task[arm])).sum();
            let [before, after]: PerArm<f64> = [0, 1].map(total);
            let is_known = !amounts.is_empty() && pairing.unmeasured_arm(metric).is_none();
            is_known.then(|| if before == after { 0.0 } else { after / before - 1.0 })
        };
        let totals = [0, 1].map(|arm| ArmTotals {
            arm: pairing.arms[arm].to_owned(),
            observed: pairing.observed(arm).count(),
            solved: pairing.observed(arm).filter(|row| row.resolved).count(),
            missing: pairing.missing(arm),
        });
        let [metric_change, cost_change] = [&rule.metric, &Metric::Cost].map(change);
        Self { totals, differences, cost_by_source, quality, metric_change, cost_change }
    }

    pub fn named(&self, name: &str) -> Option<&Difference> {
        self.differences.iter().find(|it| it.name == name)
    }
}

pub(super) fn of_rates(
    name: &str,
    label: &str,
    rates: &TaskRates,
    z: f64,
    rule: &Rule,
) -> Difference {
    // A few tasks can agree by luck, so the interval for tasks like these takes in the interval for
    // these tasks. But it must not then reach past a bound that its own test has ruled out.
    let margin = rule.quality_margin / 100.0;
    let widen = |own: f64, wider: f64| {
        let crosses = [-margin, 0.0, margin].iter().any(|&bound| (own > bound) != (wider > bound));
        if crosses && rule.policy.generalises() { own } else { wider }
    };
    let within = rates.interval(z);
    let across = rates.across().interval(z).map(|Interval { low, high }| Interval {
        low: widen(low, low.min(within.low)),
        high: widen(high, high.max(within.high)),
    });
    difference(name, label, Unit::Rate, rates.means(), rates.difference(), (Some(within), across))
}

fn of_ratio(name: &str, label: &str, unit: Unit, ratio: &PriceRatio, z: f64) -> Option<Difference> {
    ratio.is_finite().then(|| {
        let intervals = (ratio.interval(z, false), ratio.interval(z, true));
        difference(name, label, unit, ratio.prices, ratio.ratio() - 1.0, intervals)
    })
}

fn difference(
    name: &str,
    label: &str,
    unit: Unit,
    [incumbent, candidate]: PerArm<f64>,
    change: f64,
    (within, clustered): (Option<Interval>, Option<Interval>),
) -> Difference {
    let percent = |Interval { low, high }| Interval { low: 100.0 * low, high: 100.0 * high };
    Difference {
        name: name.to_owned(),
        label: label.to_owned(),
        unit,
        higher_is_better: unit == Unit::Rate,
        incumbent,
        candidate,
        change: 100.0 * change,
        interval: within.map(percent),
        clustered_interval: clustered.map(percent),
    }
}

pub fn flipped(pairing: &Pairing) -> Vec<FlippedTask> {
    let mut flips: Vec<FlippedTask> = Vec::new();
    for task in &pairing.tasks {
        let [incumbent, candidate] = [0, 1].map(|arm| SolveCount {
            solved: task.observed(arm).filter(|row| row.resolved).count(),
            of: task.observed(arm).count(),
        });
        if incumbent.solved * candidate.of != candidate.solved * incumbent.of {
            flips.push(FlippedTask { task: task.name.to_owned(), incumbent, candidate });
        }
    }
    flips.sort_by(|a, b| b.change().abs().total_cmp(&a.change().abs()));
    flips
}

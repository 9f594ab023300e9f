//! Reads the cells for one arm's side, and gives each unknown value its worst case.

use super::pairing::{Pairing, PerArm, partial_cost};
use super::prices::PriceRatio;
use crate::model::row::Row;
use crate::model::rule::{Metric, Rule};
use crate::model::usage::PartialCost;

/// For each task, each run's value in both arms.
pub type Tasks<T> = Vec<Vec<PerArm<T>>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Incumbent,
    Candidate,
}

/// Reads the cells for one arm. In each pair of values, the other arm comes first.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub rule: &'a Rule,
    pub pairing: &'a Pairing<'a>,
    /// The arm that the evidence is for.
    pub side: Side,
    /// The arm that a missing cell or an unknown amount counts against.
    pub gaps_against: Side,
}

impl View<'_> {
    /// This arm's cost over the other arm's. `None` when the cost is unknown for an arm.
    pub fn cost(self) -> Option<PriceRatio> {
        Some(price_ratio(&self.amounts(&Metric::Cost)?, |_, _, _| 1.0))
    }

    pub fn scores(self) -> Tasks<f64> {
        self.rates(self.values(|row| Some(self.rule.quality.of(row))), [1.0, 0.0])
    }

    fn values<T>(self, value: impl Fn(&Row) -> Option<T>) -> Tasks<Option<T>> {
        let mut tasks = self.pairing.judged(value);
        if self.side == Side::Incumbent {
            tasks.iter_mut().flatten().for_each(|run| run.reverse());
        }
        tasks
    }

    /// `worst` holds the values that count most against this view's arm.
    fn fill(self, runs: &[PerArm<Option<f64>>], mut worst: PerArm<f64>) -> Vec<PerArm<f64>> {
        if self.gaps_against != self.side {
            worst.reverse();
        }
        runs.iter().map(|run| [0, 1].map(|arm| run[arm].unwrap_or(worst[arm]))).collect()
    }

    fn rates(self, tasks: Tasks<Option<f64>>, worst: PerArm<f64>) -> Tasks<f64> {
        tasks.iter().map(|runs| self.fill(runs, worst)).collect()
    }

    /// `None` when an arm has no known amount. A task that the metric does not apply to has no runs.
    pub fn amounts(self, metric: &Metric) -> Option<Tasks<f64>> {
        if self.pairing.unmeasured_arm(metric).is_some() {
            return None;
        }
        let mut tasks = self.values(|row| metric.of(row));
        let unpriced = self.pairing.tasks_without_amounts();
        // Every cell has a cost, but a check or a diff may belong to other tasks only.
        for (runs, task) in tasks.iter_mut().zip(&self.pairing.tasks) {
            if *metric != Metric::Cost && task.ran_in_both_arms() && range(runs.iter()).is_none()
                || metric.is_an_amount() && unpriced.contains(task.name)
            {
                runs.clear();
            }
        }
        let overall = range(tasks.iter().flatten()).filter(|_| has_both(&tasks.concat()))?;
        if matches!(metric, Metric::Check(_)) {
            return Some(self.rates(tasks, [0.0, 1.0]));
        }
        // A task's own amounts bound an unknown one only for a verdict about that very task, and
        // only if both arms have some. The other arm's amount alone would make it a tie.
        let bounds = |runs: &[PerArm<Option<f64>>]| {
            range(runs.iter()).filter(|_| !self.rule.policy.generalises() && has_both(runs))
        };
        let partial = self.values(|row| partial_cost(row).filter(|_| *metric == Metric::Cost));
        let overall = widened(overall, partial.iter().flatten());
        let filled = tasks.iter().zip(&partial).map(|(runs, partial)| {
            let worst = bounds(runs).map_or(overall, |own| widened(own, partial.iter()));
            self.correct(self.fill(runs, worst), partial)
        });
        Some(filled.collect())
    }

    /// Other cells' costs do not bound a cell whose own requests show more, or less.
    fn correct(
        self,
        mut runs: Vec<PerArm<f64>>,
        partial: &[PerArm<Option<PartialCost>>],
    ) -> Vec<PerArm<f64>> {
        let high = usize::from(self.gaps_against == self.side);
        for (run, partial) in runs.iter_mut().zip(partial) {
            if let Some(cost) = partial[high] {
                run[high] = run[high].max(cost.cautious_usd);
            }
            if let Some(cost) = partial[1 - high] {
                run[1 - high] = cost.nearest(run[1 - high]);
            }
        }
        runs
    }
}

/// Raises the top of a range to what cells are known to have spent. A cautious estimate says
/// nothing of other cells, so it is left out.
fn widened<'a>(
    [least, most]: PerArm<f64>,
    runs: impl Iterator<Item = &'a PerArm<Option<PartialCost>>>,
) -> PerArm<f64> {
    [least, runs.flatten().flatten().map(|cost| cost.known_usd).fold(most, f64::max)]
}

/// `bought` gives the units of the cell with this task, run and arm.
pub fn price_ratio(
    amounts: &Tasks<f64>,
    bought: impl Fn(usize, usize, usize) -> f64,
) -> PriceRatio {
    let tasks = amounts.iter().enumerate().filter(|(_, runs)| !runs.is_empty());
    let samples = tasks.map(|(task, runs)| {
        [0, 1].map(|arm| {
            (0..runs.len()).map(|run| (runs[run][arm], bought(task, run, arm))).collect()
        })
    });
    PriceRatio::new(&Vec::from_iter(samples))
}

fn has_both(runs: &[PerArm<Option<f64>>]) -> bool {
    (0..2).all(|arm| runs.iter().any(|run| run[arm].is_some()))
}

/// The least and the greatest of the known values.
fn range<'a>(runs: impl Iterator<Item = &'a PerArm<Option<f64>>>) -> Option<PerArm<f64>> {
    let known = runs.flatten().flatten().map(|&value| [value; 2]);
    known.reduce(|range, value| [range[0].min(value[0]), range[1].max(value[1])])
}

pub fn by_arm(tasks: &Tasks<f64>) -> Vec<PerArm<Vec<f64>>> {
    let tasks = tasks.iter().filter(|runs| !runs.is_empty());
    tasks.map(|runs| [0, 1].map(|arm| runs.iter().map(|run| run[arm]).collect())).collect()
}

//! Compares two arms' rates within tasks, by the stratified score method of Miettinen and Nurminen
//! (1985). Each task weighs the same.
//!
//! The variance comes from the hypothesis under test, and not from the sample. A small sweep in
//! which every cell is solved therefore still has a wide interval. At a difference of 0 this is the
//! Cochran-Mantel-Haenszel test.

use std::f64::consts::PI;

use super::model::Interval;
use super::numeric::{bisect, standardise};
use super::pairing::PerArm;
use super::task_differences::TaskDifferences;
use crate::analysis::averages::mean;

/// Summary statistics of both arms' scores on each task. Each score is from 0 to 1.
#[derive(Clone)]
pub struct TaskRates {
    tasks: Vec<PerArm<Sample>>,
    /// The continuity correction: half the step by which one cell moves the difference (Hauck and
    /// Anderson 1986). Without it, 95 solves in 100 would be "shown" to beat 90% too often.
    correction: f64,
}

#[derive(Clone, Copy)]
struct Sample {
    count: f64,
    mean: f64,
    /// The mean of y(1 - y). A graded score varies this much less than a yes-or-no score with the
    /// same mean.
    graded: f64,
}

impl TaskRates {
    /// `None` if there is no task. No sample may be empty.
    pub fn new(samples: &[PerArm<Vec<f64>>]) -> Option<Self> {
        let sample = |values: &Vec<f64>| {
            let count = values.len() as f64;
            let graded = values.iter().map(|y| y * (1.0 - y)).sum::<f64>() / count;
            Sample { count, mean: mean(values), graded }
        };
        let tasks: Vec<_> = samples.iter().map(|both| both.each_ref().map(sample)).collect();
        let spread = |both: &PerArm<Vec<f64>>| {
            let values = both.iter().flatten().copied();
            values.clone().fold(0.0, f64::max) - values.fold(1.0, f64::min)
        };
        let graded = tasks.iter().flatten().any(|sample| sample.graded > 0.0);
        let jump = if graded { samples.iter().map(spread).fold(0.0, f64::max) } else { 1.0 };
        let steps: Vec<f64> = tasks.iter().map(|[a, b]| jump / a.count.min(b.count)).collect();
        let correction = mean(&steps) / tasks.len() as f64 / 2.0;
        (!tasks.is_empty()).then_some(Self { tasks, correction })
    }

    pub fn swapped(&self) -> Self {
        Self { tasks: self.tasks.iter().map(|&[a, b]| [b, a]).collect(), ..*self }
    }

    pub fn means(&self) -> PerArm<f64> {
        let total = |arm: usize| self.tasks.iter().map(|task| task[arm].mean).sum::<f64>();
        [0, 1].map(|arm| total(arm) / self.tasks.len() as f64)
    }

    /// The second arm's rate minus the first arm's.
    pub fn difference(&self) -> f64 {
        let [first, second] = self.means();
        second - first
    }

    /// The evidence that the true difference is above `bound`, as a z score.
    pub fn above(&self, bound: f64) -> f64 {
        standardise(self.difference() - bound - self.correction, self.variance(bound))
    }

    /// Like `above`, but without the continuity correction, which shrinks as more rounds run.
    pub fn trend_above(&self, bound: f64) -> f64 {
        standardise(self.difference() - bound, self.variance(bound))
    }

    /// The highest bound that the difference is shown to be above.
    pub fn lower_bound(&self, z: f64) -> f64 {
        bisect(-1.0, self.difference(), |bound| self.above(bound) >= z)
    }

    pub fn interval(&self, z: f64) -> Interval {
        Interval { low: self.lower_bound(z), high: -self.swapped().lower_bound(z) }
    }

    /// The same scores, with each task as one observation.
    pub fn across(&self) -> TaskDifferences {
        TaskDifferences::new(&self.tasks.iter().map(|[a, b]| b.mean - a.mean).collect::<Vec<_>>())
    }

    /// The variance of the observed difference, if the true difference is `truth`.
    fn variance(&self, truth: f64) -> f64 {
        let of_task = |&[a, b]: &PerArm<Sample>| {
            let rate = likeliest_rate(a, b, truth);
            let graded = (a.graded * a.count + b.graded * b.count) / (a.count + b.count);
            let spread = |rate: f64, count: f64| (rate * (1.0 - rate) - graded) / count;
            let variance = spread(rate - truth, a.count) + spread(rate, b.count);
            // However steady graded scores look, a rare zero could hide a loss of this size.
            let floor = truth.abs() * (1.0 - truth.abs()) / a.count.max(b.count);
            // A rate that is estimated from the task's own cells hides part of the variance. The
            // floor rests on no estimate, so it is not scaled up.
            let cells = a.count + b.count;
            if variance < floor + 1e-6 { floor } else { variance * cells / (cells - 1.0) }
        };
        self.tasks.iter().map(of_task).sum::<f64>() / (self.tasks.len() as f64).powi(2)
    }
}

/// The maximum-likelihood rate of `second`, given that it exceeds the rate of `first` by `gap`.
/// This rate is the root of a cubic (Farrington and Manning 1990).
fn likeliest_rate(first: Sample, second: Sample, gap: f64) -> f64 {
    let ratio = first.count / second.count;
    let (a, pooled) = (1.0 + ratio, second.mean + ratio * first.mean);
    let b = -(a + pooled + gap * (ratio + 2.0)) / (3.0 * a);
    let c = (gap * gap + gap * (2.0 * second.mean + a) + pooled) / (3.0 * a);
    let d = -second.mean * gap * (1.0 + gap) / a;
    let v = b.powi(3) - 1.5 * b * c + d / 2.0;
    let u = (b * b - c).max(1e-24).sqrt().copysign(v);
    let angle = (PI + (v / u.powi(3)).clamp(-1.0, 1.0).acos()) / 3.0;
    (2.0 * u * angle.cos() - b).min(1.0 + gap.min(0.0)).max(gap.max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(solved: usize, of: usize) -> Vec<f64> {
        (0..of).map(|at| f64::from(at < solved)).collect()
    }

    #[test]
    fn the_closed_form_finds_the_maximum_of_the_likelihood() {
        let sample = |solved, count| Sample { count, mean: solved / count, graded: 0.0 };
        let likelihood = |sample: Sample, rate: f64| {
            (rate.powf(sample.mean) * (1.0 - rate).powf(1.0 - sample.mean)).powf(sample.count)
        };
        for (first, second) in [(0.0, 0.0), (5.0, 3.0), (5.0, 0.0), (2.0, 1.0), (0.0, 3.0)] {
            for gap in [-0.6, -0.1, 0.0, 0.25] {
                let (first, second) = (sample(first, 5.0), sample(second, 3.0));
                let at = |rate: f64| likelihood(first, rate - gap) * likelihood(second, rate);
                let rates = (0..=1000).map(|step| f64::from(step) / 1000.0);
                let possible = rates.filter(|rate| (0.0..=1.0).contains(&(rate - gap)));
                let best = possible.map(at).fold(0.0, f64::max);
                assert!(at(likeliest_rate(first, second, gap)) >= best - 1e-6, "{gap}");
            }
        }
    }

    #[test]
    fn at_no_difference_the_variance_is_the_hypergeometric_one() {
        let rates = TaskRates::new(&[[outcomes(1, 4), outcomes(5, 6)]]).unwrap();
        let of_count = 4.0 * 6.0 * 6.0 * 4.0 / (100.0 * 9.0);
        let expected = of_count * (1.0_f64 / 4.0 + 1.0 / 6.0).powi(2);
        assert!((rates.variance(0.0) - expected).abs() < 1e-9);
    }

    #[test]
    fn the_margin_test_keeps_its_exact_level_when_the_incumbent_always_solves() {
        for (tasks, runs) in (1..=30).flat_map(|tasks| [1, 2, 3, 5, 10].map(|runs| (tasks, runs))) {
            let cells = tasks * runs;
            let (mut level, mut chance) = (0.0, 0.9_f64.powi(cells as i32));
            for failed in 0..cells / 10 + 1 {
                let of_task = |task| (failed + tasks - 1 - task) / tasks;
                let task = |task| [outcomes(runs, runs), outcomes(runs - of_task(task), runs)];
                let samples: Vec<_> = (0..tasks).map(task).collect();
                level +=
                    chance * f64::from(TaskRates::new(&samples).unwrap().above(-0.1) >= 1.6449);
                chance *= (cells - failed) as f64 / (failed + 1) as f64 / 9.0;
            }
            assert!(level <= 0.05, "{tasks}x{runs}: {level}");
        }
    }
}

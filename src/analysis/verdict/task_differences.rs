//! Compares two arms' rates across tasks. Each task is one observation, however often it ran.
//!
//! A change helps some tasks and harms others, and more runs of the same tasks cannot average that
//! out. This is Tango's (1998) score test for paired outcomes, with each task's difference in the
//! place of a win or a loss. At a difference of 0 and one run a task, it is McNemar's test.

use super::model::Interval;
use super::numeric::{bisect, standardise, z_of};
use crate::analysis::averages::mean;

/// The continuity correction, in tasks. Without it, a loss equal to the margin would pass up to
/// 7.2% of the time at a level of 5%.
const CORRECTION: f64 = 0.25;

/// Summary statistics of the tasks' differences in a rate. Each difference is from -1 to 1.
#[derive(Clone, Copy)]
pub struct TaskDifferences {
    tasks: f64,
    /// The tasks whose difference is not 0.
    differing: f64,
    mean: f64,
    mean_square: f64,
}

impl TaskDifferences {
    /// `differences` must not be empty.
    pub fn new(differences: &[f64]) -> Self {
        let squares: Vec<f64> = differences.iter().map(|one| one * one).collect();
        Self {
            tasks: differences.len() as f64,
            differing: differences.iter().filter(|one| one.abs() > 1e-9).count() as f64,
            mean: mean(differences),
            mean_square: mean(&squares),
        }
    }

    /// The expected statistics of tasks whose differences have this mean and variance.
    pub fn expected(tasks: usize, mean: f64, variance: f64) -> Self {
        let tasks = tasks as f64;
        Self { tasks, differing: tasks, mean, mean_square: variance + mean * mean }
    }

    pub fn swapped(self) -> Self {
        Self { mean: -self.mean, ..self }
    }

    pub fn tasks(self) -> usize {
        self.tasks as usize
    }

    /// The evidence that the difference on tasks like these is above `bound`, as a z score.
    pub fn above(self, bound: f64) -> f64 {
        if bound < 0.0 {
            return standardise(self.mean - bound - CORRECTION / self.tasks, self.variance(bound));
        }
        // The normal approximation overstates the evidence from few tasks: four tasks all improve
        // by luck one time in 16, yet give a z score of 2. So the chance of such luck must be below
        // the whole error rate. A gain is tested at half of that rate, hence the division by 2.
        self.trend_above(bound).min(z_of(0.5_f64.powf(self.differing) / 2.0))
    }

    /// Like `above`, but without the corrections for a small sample.
    pub fn trend_above(self, bound: f64) -> f64 {
        standardise(self.mean - bound, self.variance(bound))
    }

    /// How far `above` exceeds the critical z score, in its own standard errors. This tells how
    /// often another sample of tasks would pass too.
    pub fn headroom(self, bound: f64, boundary: f64) -> f64 {
        let own = (self.mean_square - self.mean * self.mean).max(0.0) / self.tasks;
        standardise(self.above(bound) - boundary, own / self.variance(bound).max(f64::MIN_POSITIVE))
    }

    /// The highest bound that the difference is shown to be above.
    pub fn lower_bound(self, z: f64) -> f64 {
        // The z score jumps at 0, so each side of 0 is searched separately.
        let (low, high) = if self.above(0.0) >= z { (0.0, self.mean) } else { (-1.0, 0.0) };
        bisect(low, high, |bound| self.above(bound) >= z)
    }

    /// `None` for one task.
    pub fn interval(self, z: f64) -> Option<Interval> {
        let (low, high) = (self.lower_bound(z), -self.swapped().lower_bound(z));
        (self.tasks > 1.0).then_some(Interval { low, high })
    }

    /// The variance of the observed difference, if the true difference is `truth`. It allows for a
    /// few tasks that break completely, even when all observed tasks look alike.
    fn variance(self, truth: f64) -> f64 {
        let (loss, mean) = if truth > 0.0 { (truth, -self.mean) } else { (-truth, self.mean) };
        let (floor, wins) = (loss * (1.0 - loss), self.mean_square.midpoint(mean));
        // The likeliest share of tasks that are won, given that loss, is the root of a quadratic.
        let b = (2.0 + mean) * loss - self.mean_square;
        let likeliest_wins = ((b * b + 8.0 * wins * floor).max(0.0).sqrt() - b) / 4.0;
        (2.0 * likeliest_wins + floor) / self.tasks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(won: usize, lost: usize, tied: usize) -> TaskDifferences {
        TaskDifferences::new(&[vec![1.0; won], vec![-1.0; lost], vec![0.0; tied]].concat())
    }

    #[test]
    fn at_one_run_and_no_difference_it_is_mcnemars_test() {
        assert!((outcomes(18, 7, 75).above(0.0) - 11.0 / 5.0).abs() < 1e-9);
    }

    #[test]
    fn the_closed_form_finds_the_maximum_of_the_likelihood() {
        for (won, lost, tied) in [(3, 5, 12), (0, 4, 16), (9, 1, 10)] {
            for loss in [0.1, 0.3] {
                let likelihood = |wins: f64| {
                    let ties = 1.0 - 2.0 * wins - loss;
                    wins.powi(won) * (wins + loss).powi(lost) * ties.powi(tied)
                };
                let shares = (0..=1000).map(|step| f64::from(step) / 2000.0 * (1.0 - loss));
                let best = shares.max_by(|a, b| likelihood(*a).total_cmp(&likelihood(*b))).unwrap();
                let found = outcomes(won as usize, lost as usize, tied as usize).variance(-loss);
                assert!((20.0 * found - 2.0 * best - loss * (1.0 - loss)).abs() < 1e-3);
            }
        }
    }

    #[test]
    fn the_margin_test_keeps_its_exact_level_when_one_task_in_ten_breaks() {
        for tasks in 1..=200 {
            let (mut level, mut chance) = (0.0, 0.9_f64.powi(tasks as i32));
            for lost in 0..=tasks / 10 {
                level += chance * f64::from(outcomes(0, lost, tasks - lost).above(-0.1) >= 1.6449);
                chance *= (tasks - lost) as f64 / (lost + 1) as f64 / 9.0;
            }
            assert!(level <= 0.05, "{tasks}: {level}");
        }
    }
}

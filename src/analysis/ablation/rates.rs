//! A section's effect on a rate. Each task is one observation, however often it ran.

use serde::Serialize;
use statrs::function::beta::beta_reg;

use super::ALPHA;
use super::pairs::Sides;
use crate::analysis::averages::{checked_mean, sum};
use crate::analysis::verdict::Interval;
use crate::analysis::verdict::numeric::z_of;
use crate::analysis::verdict::task_differences::TaskDifferences;

/// The results of one side of a task.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    passed: u32,
    failed: u32,
    unknown: u32,
}

impl Count {
    pub fn add(&mut self, passed: Option<bool>) {
        match passed {
            Some(true) => self.passed += 1,
            Some(false) => self.failed += 1,
            None => self.unknown += 1,
        }
    }

    pub fn rate(self) -> Option<f64> {
        let known = self.passed + self.failed;
        (known > 0).then(|| f64::from(self.passed) / f64::from(known))
    }

    /// What the rate could be, whatever the unknown results were. `None` if there is no result.
    pub fn range(self) -> Option<Interval> {
        let all = self.passed + self.failed + self.unknown;
        let share = |count: u32| f64::from(count) / f64::from(all);
        (all > 0).then(|| Interval { low: share(self.passed), high: share(all - self.failed) })
    }
}

/// Each rate is a mean over tasks, from 0 to 1. What was not measured is `None`.
#[derive(Clone, Debug, Serialize)]
pub struct RateEffect {
    pub with: Option<f64>,
    pub without: Option<f64>,
    /// The tasks that have a result both with the section and without it.
    pub tasks: usize,
    pub change: Option<f64>,
    pub interval: Option<Interval>,
    /// The chance of so many gains if the section did nothing, and that of so many losses.
    #[serde(skip)]
    pub rise: f64,
    #[serde(skip)]
    pub fall: f64,
}

impl RateEffect {
    /// The test is the exact sign test. An unknown result counts against a rise, and against a fall.
    pub fn of(tasks: &[Sides<Count>]) -> Self {
        let mut rates: Sides<Vec<f64>> = Default::default();
        let (mut changes, mut rises, mut falls) = (Vec::new(), Vec::new(), Vec::new());
        for [with, without] in tasks {
            rates[0].extend(with.rate());
            rates[1].extend(without.rate());
            changes.extend(with.rate().zip(without.rate()).map(|(with, without)| with - without));
            // A task that is lost on both sides favours neither.
            let is_lost = with.rate().or(without.rate()).is_none();
            if let Some((with, without)) = with.range().zip(without.range()).filter(|_| !is_lost) {
                rises.push(with.low - without.high);
                falls.push(without.low - with.high);
            }
        }
        let differences = (!changes.is_empty()).then(|| TaskDifferences::new(&changes));
        Self {
            with: checked_mean(&rates[0]),
            without: checked_mean(&rates[1]),
            tasks: changes.len(),
            change: checked_mean(&changes),
            interval: differences.and_then(|it| it.interval(z_of(ALPHA / 2.0))),
            rise: sign_test(&rises),
            fall: sign_test(&falls),
        }
    }
}

fn sign_test(gains: &[f64]) -> f64 {
    // Many small gains show nothing if a few large losses outweigh them.
    if sum(gains.iter().copied()) <= 0.0 {
        return 1.0;
    }
    let count = |sign: f64| gains.iter().filter(|gain| sign * **gain > 1e-9).count() as f64;
    at_least(count(1.0), count(1.0) + count(-1.0), 0.5)
}

/// The chance of `successes` or more in so many `trials`. A task that passed some of its runs is a
/// part of a success, which varies less than a whole one, so the chance errs on the high side.
pub fn at_least(successes: f64, trials: f64, rate: f64) -> f64 {
    if successes <= 0.0 { 1.0 } else { beta_reg(successes, trials - successes + 1.0, rate) }
}

/// Holm's correction. With it, the chance that any false claim falls below a level is at most that
/// level. A claim that was not tested stays `None`, and takes no share.
pub fn corrected(chances: impl IntoIterator<Item = Option<f64>>) -> Vec<Option<f64>> {
    let mut chances = Vec::from_iter(chances);
    let mut tested = Vec::from_iter(chances.iter_mut().flatten());
    tested.sort_by(|a, b| a.total_cmp(b));
    let (count, mut highest) = (tested.len(), 0.0_f64);
    for (rank, chance) in tested.into_iter().enumerate() {
        highest = highest.max(*chance * (count - rank) as f64).min(1.0);
        *chance = highest;
    }
    chances
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_test_gives_the_binomial_tail() {
        let gains = [vec![1.0; 9], vec![-1.0], vec![0.0; 5]].concat();
        assert!((sign_test(&gains) - 11.0 / 1024.0).abs() < 1e-12);
        assert_eq!(sign_test(&[vec![0.1; 9], vec![-1.0]].concat()), 1.0);
    }

    #[test]
    fn holms_correction_steps_down_and_keeps_the_order() {
        let chances = [Some(0.25), None, Some(0.0625), Some(0.3125)];
        assert_eq!(corrected(chances), [Some(0.5), None, Some(0.1875), Some(0.5)]);
    }
}

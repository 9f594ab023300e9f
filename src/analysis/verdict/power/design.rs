//! What a sweep of some size can show, if its tasks vary as the tasks of published runs do.

use crate::analysis::verdict::boundary::Boundaries;
use crate::analysis::verdict::evidence::MIN_SAVING;
use crate::analysis::verdict::look::{Look, Step};
use crate::analysis::verdict::numeric::{standardise, tail};
use crate::analysis::verdict::task_differences::TaskDifferences;
use crate::model::rule::{Metric, Rule};

/// The z score for 80% power. An effect this many standard errors past the boundary is found four
/// times in five.
const Z_FOR_POWER: f64 = 0.8416;

/// The variance of the difference between two cells. Most real tasks are always solved or never
/// solved.
pub const TYPICAL_VARIANCE: f64 = 0.2;

/// The same, when the incumbent solves nearly everything.
pub const EASY_VARIANCE: f64 = 0.07;

/// Two standard deviations, as shares of the mean cost. The first is of the difference between two
/// cells' costs. The second is of the part of a saving that depends on the task.
const TYPICAL_SPREAD: [f64; 2] = [0.5, 0.2];

/// The limit of every search for a number of tasks.
const MAX_TASKS: usize = 100_000;

/// A true effect that a sweep may be asked to show.
#[derive(Clone, Copy)]
pub enum Aim {
    /// A gain or a loss in quality.
    Change(f64),
    /// A saving at equal quality.
    Saving(f64),
    /// An equal arm is within the margin.
    Pass,
}

#[derive(Clone, Copy)]
pub struct Design<'a> {
    pub rule: &'a Rule,
    pub tasks: usize,
    pub runs: u32,
    pub variance: f64,
    boundaries: Boundaries,
}

impl<'a> Design<'a> {
    pub fn new(rule: &'a Rule, tasks: usize, runs: u32, variance: f64) -> Self {
        // The last boundary hardly depends on the number of looks, so ten stand for any number.
        let boundaries = Boundaries::new(rule, Look::last(rule, Step::Task, 10));
        Self { rule, tasks, runs, variance, boundaries }
    }

    pub fn sized(self, tasks: usize, runs: u32) -> Self {
        Self { tasks, runs, ..self }
    }

    pub fn with_variance(self, variance: f64) -> Self {
        Self { variance, ..self }
    }

    /// The cells of one arm.
    pub fn cells(self) -> f64 {
        self.tasks as f64 * f64::from(self.runs)
    }

    pub fn probably_shows(self, aim: Aim) -> bool {
        match aim {
            Aim::Change(change) => {
                let headroom = self.headroom(change.abs(), 0.0, self.boundaries.better.now);
                headroom.min(self.margin_headroom(change.abs())) >= Z_FOR_POWER
            }
            Aim::Saving(saving) => self.probably_shows(Aim::Pass) && self.saves_enough(saving),
            Aim::Pass => self.margin_headroom(0.0) >= Z_FOR_POWER,
        }
    }

    /// The fewest tasks that probably show `aim` with this design's runs.
    pub fn tasks_for(self, aim: Aim) -> Option<usize> {
        (1..=MAX_TASKS).find(|&tasks| self.sized(tasks, self.runs).probably_shows(aim))
    }

    /// The smallest change in quality that is probably shown, in whole points.
    pub fn smallest_change(self) -> Option<f64> {
        whole_percents().find(|&change| self.probably_shows(Aim::Change(change)))
    }

    /// The smallest saving that is probably told from noise, whether or not the margin is met.
    pub fn smallest_saving(self) -> Option<f64> {
        whole_percents().find(|&saving| self.saves_enough(saving))
    }

    /// How often an equally good candidate is shown to be within the margin.
    pub fn chance_to_pass(self) -> f64 {
        tail(-self.margin_headroom(0.0))
    }

    fn saves_enough(self, saving: f64) -> bool {
        if matches!(self.rule.metric, Metric::Check(_)) {
            return self.with_variance(TYPICAL_VARIANCE).probably_shows(Aim::Change(saving));
        }
        let [of_a_run, of_a_task] = TYPICAL_SPREAD;
        let of_a_task = if self.rule.policy.generalises() { of_a_task } else { 0.0 };
        let error = (of_a_run / self.cells().sqrt()).hypot(of_a_task / (self.tasks as f64).sqrt());
        saving - Z_FOR_POWER * error >= (self.boundaries.cheaper.now * error).max(MIN_SAVING)
    }

    fn margin_headroom(self, gain: f64) -> f64 {
        self.headroom(gain, -self.rule.quality_margin / 100.0, self.boundaries.within_margin.now)
    }

    /// By how many of its standard errors the expected evidence passes `boundary`, for the claim
    /// that a true `gain` is above `bound`.
    fn headroom(self, gain: f64, bound: f64, boundary: f64) -> f64 {
        let of_a_cell = (1.0 - gain) * self.variance;
        if self.rule.policy.generalises() {
            // Some tasks gain more than others.
            let variance = of_a_cell / f64::from(self.runs) + (1.0 - gain) * gain * gain;
            return TaskDifferences::expected(self.tasks, gain, variance).headroom(bound, boundary);
        }
        // The test assumes that `bound` is true, which adds to its variance where the arms agree.
        let assumed = of_a_cell + gain * gain + (1.0 - of_a_cell) * -bound * (1.0 + bound);
        let needed = 0.5 / self.cells() + boundary * (assumed / self.cells()).sqrt();
        standardise(gain - bound - needed, of_a_cell / self.cells())
    }
}

fn whole_percents() -> impl Iterator<Item = f64> {
    (1..=100).map(|percent| f64::from(percent) / 100.0)
}

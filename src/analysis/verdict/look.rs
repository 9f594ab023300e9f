//! How much of a sweep one evaluation sees.

use crate::model::plan::Plan;
use crate::model::rule::Rule;

/// The unit in which a sweep grows from one look to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// One more run of every task.
    Round,
    /// The next task of a shuffled order, with all its runs. Judging whichever cells finish first
    /// would favour the cheap ones.
    Task,
}

/// One evaluation of a sweep, after some or all of its steps.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub step: Step,
    /// The steps that are finished.
    pub done: u32,
    pub planned: u32,
    /// The rule allows a verdict before the end.
    pub sequential: bool,
    /// The sweep was aborted or cancelled.
    pub interrupted: bool,
}

impl Look {
    /// The last look at a sweep of `planned` steps.
    pub fn last(rule: &Rule, step: Step, planned: u32) -> Self {
        Self { step, done: planned, planned, sequential: rule.stop_early, interrupted: false }
    }

    /// The last look at the sweep of this plan.
    pub fn last_of(rule: &Rule, plan: &Plan) -> Self {
        match plan.task_order.len() {
            0 => Self::last(rule, Step::Round, plan.runs),
            tasks => Self::last(rule, Step::Task, tasks as u32),
        }
    }

    /// Every look of the same sweep, in order.
    pub fn all(self) -> impl Iterator<Item = Self> {
        let looks = self.position().1;
        (1..=looks).map(move |number| Self { done: self.steps_at(number, looks), ..self })
    }

    pub fn is_interim(self) -> bool {
        self.done < self.planned
    }

    /// An interim look at a sweep that may stop early.
    pub fn is_early(self) -> bool {
        self.sequential && self.is_interim()
    }

    /// The number of steps that the tests use. A sweep that may not stop early spends its whole
    /// error rate on the last look. All its planned steps count, and cells that have not run are
    /// missing.
    pub fn judged(self) -> u32 {
        let (number, looks) = self.position();
        self.steps_at(number, looks)
    }

    /// The number of this look, counted from 1, and the total number of looks.
    pub fn position(self) -> (u32, u32) {
        if !self.sequential {
            return (1, 1);
        }
        // The limit on rounds bounds the time to compute the boundaries.
        let looks = self.planned.min(if self.step == Step::Task { 10 } else { 50 });
        ((u64::from(self.done) * u64::from(looks) / u64::from(self.planned)) as u32, looks)
    }

    fn steps_at(self, number: u32, looks: u32) -> u32 {
        (u64::from(number) * u64::from(self.planned)).div_ceil(looks.into()) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look(step: Step, done: u32, planned: u32) -> Look {
        Look { step, done, planned, sequential: true, interrupted: false }
    }

    #[test]
    fn a_long_sweep_is_judged_as_at_its_latest_look() {
        let judged = |done, planned| look(Step::Round, done, planned).judged();
        assert_eq!([judged(3, 10), judged(59, 1000), judged(1000, 1000)], [3, 40, 1000]);
        assert_eq!(judged(7, u32::MAX), 0);
    }

    #[test]
    fn tasks_get_ten_looks() {
        let ends = look(Step::Task, 0, 25).all().map(Look::judged);
        assert_eq!(Vec::from_iter(ends), [3, 5, 8, 10, 13, 15, 18, 20, 23, 25]);
        assert_eq!(look(Step::Task, 59, 200).judged(), 40);
    }
}

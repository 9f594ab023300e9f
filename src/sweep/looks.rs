//! The points at which a running sweep is judged, and whether it ends there.

use std::collections::HashMap;

use crate::analysis::verdict;
use crate::model::plan::{Plan, SweepStatus};
use crate::model::row::Row;

/// A sweep grows in *steps*: the tasks of the plan's `task_order`, or else its rounds.
pub(super) struct Looks<'a> {
    plan: &'a Plan,
    /// Each task's place in `task_order`.
    places: HashMap<&'a str, u32>,
    /// The number of steps that each look sees. Empty if the sweep may not stop early.
    ends: Vec<u32>,
    /// How many of the looks have been taken or skipped.
    taken: usize,
    /// The steps that were finished when the missing cells were last tried again.
    retried_at: Option<u32>,
    rows: Vec<Row>,
}

impl<'a> Looks<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let places = plan.task_order.iter().map(|task| &**task).zip(0..).collect();
        let ends = verdict::looks(plan);
        Self { plan, places, ends, taken: 0, retried_at: None, rows: Vec::new() }
    }

    /// The step that a cell belongs to, counted from 0.
    pub fn step(&self, task: &str, run: u32) -> u32 {
        self.places.get(task).copied().unwrap_or(run)
    }

    /// The steps after which each arm's change must have reached the model.
    pub fn first_round(&self) -> u32 {
        if self.places.is_empty() { 1 } else { self.ends.first().copied().unwrap_or(1) }
    }

    /// Whether a step must wait, because a look before it could end the sweep.
    pub fn holds_back(&self, step: u32) -> bool {
        self.ends.get(self.taken).is_some_and(|&end| step >= end)
    }

    pub fn may_stop_early(&self) -> bool {
        !self.ends.is_empty()
    }

    pub fn note(&mut self, row: Row) {
        if self.may_stop_early() {
            self.rows.push(row);
        }
    }

    /// Whether a look is due after `done` steps, and has not had its missing cells tried again. A
    /// missing cell counts against every finding, so even a few of them cost much power.
    pub fn may_retry(&mut self, done: u32) -> bool {
        self.holds_back(done) && self.retried_at.replace(done) != Some(done)
    }

    pub fn forget_missing(&mut self) {
        self.rows.retain(|row| !row.is_worth_retrying());
    }

    /// Takes the look that is due after `done` steps, if any. Returns how the sweep ends there.
    ///
    /// After a `resume` this may repeat a look with fewer cells missing. That cannot raise the error
    /// rate, because the missing cells had their worst values before.
    pub fn take(&mut self, done: u32) -> Option<SweepStatus> {
        if !self.holds_back(done) {
            return None;
        }
        self.taken = self.ends.partition_point(|&end| end <= done);
        let (&[end, next, ..], plan) = (&self.ends[self.taken - 1..], self.plan) else {
            return None;
        };
        let rounds = if self.places.is_empty() { end } else { plan.runs };
        let status = SweepStatus::StoppedEarly { rounds };
        // A resumed sweep that had gone past the next look must not end on less than it has seen.
        let is_latest =
            self.rows.iter().all(|row| row.reused || self.step(&row.task, row.run) < next);
        (is_latest && verdict::settled(plan, &self.rows, &status)).then_some(status)
    }
}

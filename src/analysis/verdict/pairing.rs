//! The cells of two arms that one look sees, side by side.

use std::collections::BTreeSet;

use super::look::Look;
use super::model::Interim;
use crate::analysis::metering::is_metered;
use crate::model::row::Row;
use crate::model::rule::{Metric, Policy, Rule};
use crate::model::usage::{Bill, PartialCost};

/// The incumbent's value, then the candidate's.
pub type PerArm<T> = [T; 2];

pub struct Pairing<'a> {
    pub arms: PerArm<&'a str>,
    /// The tasks that the look sees, each with the runs that the look sees.
    pub tasks: Vec<PairedTask<'a>>,
    /// The tasks that are broken for every arm.
    pub left_out: Vec<&'a str>,
    pub look: Look,
    /// Set when the sweep has not run to its end.
    pub interim: Option<Interim>,
    pub planned_runs: u32,
    /// The same change is promoted in another agent's pair, so this pair only has to pass.
    pub is_bystander: bool,
}

pub struct PairedTask<'a> {
    pub name: &'a str,
    /// One entry for each run that has or should have a row, in order.
    pub runs: Vec<PerArm<Option<&'a Row>>>,
    /// How many of `runs` should be finished by now.
    pub due: usize,
}

/// What a row's steps tell of its cost, if that is null.
pub fn partial_cost(row: &Row) -> Option<PartialCost> {
    let mut bill = Bill::default();
    row.steps.iter().for_each(|step| bill += step.usage);
    bill.partial_cost.filter(|_| row.cost_usd.is_none())
}

impl<'a> PairedTask<'a> {
    pub fn rows(&self, arm: usize) -> impl Iterator<Item = &'a Row> {
        self.runs.iter().filter_map(move |run| run[arm])
    }

    /// The rows that have a result.
    pub fn observed(&self, arm: usize) -> impl Iterator<Item = &'a Row> {
        self.rows(arm).filter(|row| !row.is_missing())
    }

    /// Whether wfbench stopped some agent early. Such a cell is cheap if a skill fires soon, so the
    /// task's costs and times say nothing about what an arm would spend.
    fn was_cut_short(&self) -> bool {
        self.observed(0).chain(self.observed(1)).any(|row| !row.cut_short_for.is_empty())
    }

    pub fn ran_in_both_arms(&self) -> bool {
        (0..2).all(|arm| self.observed(arm).next().is_some())
    }
}

impl<'a> Pairing<'a> {
    /// For each task, the `value` of each run that the tests use. A missing cell gives `None`.
    pub fn judged<T>(&self, value: impl Fn(&Row) -> Option<T>) -> Vec<Vec<PerArm<Option<T>>>> {
        let cell = |row: Option<&Row>| row.filter(|row| !row.is_missing()).and_then(&value);
        let task = |task: &PairedTask| task.runs.iter().map(|run| run.map(cell)).collect();
        self.tasks.iter().map(task).collect()
    }

    /// The `value` of each observed cell, by task. A task is left out unless both arms have a
    /// value.
    pub fn samples<T>(&self, value: impl Fn(&Row) -> Option<T>) -> Vec<PerArm<Vec<T>>> {
        let sample =
            |task: &PairedTask| [0, 1].map(|arm| task.observed(arm).filter_map(&value).collect());
        let samples = self.tasks.iter().map(sample);
        samples.filter(|both: &PerArm<Vec<T>>| both.iter().all(|arm| !arm.is_empty())).collect()
    }

    pub fn observed(&self, arm: usize) -> impl Iterator<Item = &'a Row> {
        self.tasks.iter().flat_map(move |task| task.observed(arm))
    }

    /// Whether the candidate only has to pass, so that no test is made of a gain.
    pub fn seeks_a_pass(&self, rule: &Rule) -> bool {
        rule.policy == Policy::NoRegression || self.is_bystander
    }

    /// An arm that used no model, if `metric` counts the use of one. Its zeros are not measurements.
    pub fn unmeasured_arm(&self, metric: &Metric) -> Option<&'a str> {
        let needs_a_model = matches!(metric, Metric::Cost | Metric::OutputTokens | Metric::Turns);
        let arm = (0..2).find(|&arm| needs_a_model && !self.observed(arm).any(is_metered))?;
        Some(self.arms[arm])
    }

    /// Whether every task was cut short. The amounts are then shown, but are no saving.
    pub fn has_only_triggers(&self) -> bool {
        self.tasks.iter().any(PairedTask::was_cut_short)
            && self.tasks.iter().all(|task| task.was_cut_short() || !task.ran_in_both_arms())
    }

    /// The tasks that were cut short, if there are others to take the amounts from.
    pub fn tasks_without_amounts(&self) -> BTreeSet<&'a str> {
        let cut_short = self.tasks.iter().filter(|task| task.was_cut_short());
        if self.has_only_triggers() {
            BTreeSet::new()
        } else {
            cut_short.map(|it| it.name).collect()
        }
    }

    /// Whether both arms are known to have asked no model, so that there is no bill to compare.
    pub fn has_no_bill(&self) -> bool {
        let mut rows = self.observed(0).chain(self.observed(1));
        rows.all(|row| row.cost_usd.is_some() && !is_metered(row))
    }

    /// The cells of the finished steps that have no result.
    pub fn missing(&self, arm: usize) -> usize {
        let due = self.tasks.iter().flat_map(|task| task.runs.iter().take(task.due));
        due.filter(|run| run[arm].is_none_or(Row::is_missing)).count()
    }
}

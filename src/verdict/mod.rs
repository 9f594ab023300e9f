//! Statistics and gates: pure functions of rows.

mod model;

pub use model::{ArmTotals, Decision, Difference, Flip, Interim, Interval, Needs, Unit, Verdict};

use crate::domain::Result;
use crate::domain::plan::{Plan, Status};
use crate::domain::row::Row;
use crate::domain::rule::Rule;

/// What the rows were meant to be. The default takes them as a finished sweep of unknown plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    pub sweep: Option<(&'a Plan, &'a Status)>,
    /// Overrides the plan's runs.
    pub planned_runs: Option<u32>,
}

/// One verdict for each of the rule's candidates.
pub fn judge(_rule: &Rule, _rows: &[Row], _scope: Scope) -> Result<Vec<Verdict>> {
    Ok(Vec::new())
}

/// The verdicts by a sweep's own rule; none if it has no candidate.
pub fn of_sweep(plan: &Plan, rows: &[Row], status: &Status) -> Result<Vec<Verdict>> {
    let scope = Scope { sweep: Some((plan, status)), planned_runs: None };
    plan.gate.as_ref().map_or(Ok(Vec::new()), |rule| judge(rule, rows, scope))
}

/// Whether a sweep that may stop early should stop after the rounds that `rows` hold.
pub fn settled(plan: &Plan, rows: &[Row]) -> bool {
    let verdicts = of_sweep(plan, rows, &Status::Unfinished).unwrap_or_default();
    !verdicts.is_empty() && verdicts.iter().all(|verdict| verdict.settled)
}

/// What a sweep of this size can detect, in a sentence or two.
pub fn detectable(_rule: &Rule, _tasks: usize, _runs: u32) -> String {
    String::new()
}

//! Runs a simulated sweep as the dispatcher and the gate would. It skips the estimates and the
//! sentences, which take most of a verdict's time.

use std::collections::BTreeSet;

use crate::analysis::verdict::comparison::Comparison;
use crate::analysis::verdict::lineup::Lineup;
use crate::analysis::verdict::look::{Look, Step};
use crate::analysis::verdict::{Decision, Finding, SweepInfo, find, worthwhile_looks};
use crate::model::Result;
use crate::model::row::Row;
use crate::model::rule::Rule;

pub struct GateResult {
    /// One for each candidate.
    pub findings: Vec<Finding>,
    /// The share of the planned cells that ran.
    pub used: f64,
}

impl GateResult {
    pub fn promotes(&self) -> bool {
        self.findings.iter().any(|finding| finding.decision() == Decision::Promote)
    }
}

/// The tasks run in the order of their names.
pub fn run(rule: &Rule, rows: &[Row], runs: u32) -> Result<GateResult> {
    let sweep_info = SweepInfo { sweep: None, planned_runs: Some(runs) };
    let lineups = rule.pairs().map(|arms| Lineup::new(arms.into(), rule, rows, sweep_info));
    let lineups = lineups.collect::<Result<Vec<_>>>()?;
    let tasks = || BTreeSet::from_iter(rows.iter().map(|row| &row.task)).len() as u32;
    let last = match rule.looks_at_tasks() {
        true => Look::last(rule, Step::Task, tasks()),
        false => Look::last(rule, Step::Round, runs),
    };
    let settles = |look: &Look| {
        let is_settled = |lineup: &Lineup| {
            Comparison::new(rule, &lineup.at(*look)).is_ok_and(|it| it.is_settled())
        };
        !look.is_interim() || lineups.iter().all(is_settled)
    };
    let look = worthwhile_looks(rule, last).find(settles).unwrap_or(last);
    let findings = lineups.iter().map(|lineup| find(rule, &lineup.at(look))).collect();
    Ok(GateResult { findings, used: f64::from(look.done) / f64::from(look.planned) })
}

pub fn stopping_early(rule: &Rule, rows: &[Row], runs: u32) -> Result<GateResult> {
    run(&Rule { stop_early: true, ..rule.clone() }, rows, runs)
}

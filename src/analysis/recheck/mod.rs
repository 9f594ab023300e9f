//! Sets a recheck beside the sweep that it runs again. `docs/recheck.md` explains the methods.
//!
//! This file sums a sweep up for its recheck's plan. `figures` compares the two on the same tasks,
//! and `standing` says what became of each gain.

mod figures;
mod standing;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::ablation::Ablation;
use super::averages::sum;
use super::metering::is_metered;
use super::verdict::{self, Interval, Verdict};
use crate::model::plan::Plan;
use crate::model::recheck::{
    CellTotals, Conditions, Earlier, Effect, Measure, PastVerdict, TaskRecord,
};
use crate::model::row::Row;
use crate::model::rule::Quality;
use crate::model::{Name, Result};
use crate::results::sweep_dir::Sweep;
use crate::suite::Suite;
pub use figures::{Figures, Overlap, TaskChanges, TaskGroup};
pub use standing::{CatchUp, PairStanding, Standing};

/// What a recheck of `sweep` records of it. The caller adds what has drifted, and what a proposer saw.
pub fn record(sweep: &Sweep, suite: Option<&Suite>, name: String) -> Result<Earlier> {
    let Sweep { plan, rows, status, .. } = sweep;
    let mut verdicts = plan.recheck.as_ref().map(|it| it.verdicts.clone()).unwrap_or_default();
    verdicts.extend(verdict::of_sweep(plan, rows, status)?.iter().map(|it| summed_up(it, plan)));
    let ablation = plan.ablation.iter().map(|ablation| Ablation::of(ablation, rows, status));
    let sections = ablation.flat_map(|ablation| ablation.sections);
    Ok(Earlier {
        name,
        conditions: conditions(sweep, suite),
        has_run_its_course: status.has_run_its_course(),
        // Cells that never got the change say nothing about it.
        tasks: tasks(plan, if status.is_undelivered() { &[] } else { rows }),
        verdicts,
        sections: sections.map(|it| (it.section.name, it.finding.in_words())).collect(),
        drifted_arms: Vec::new(),
        seen_by_proposer: Vec::new(),
    })
}

pub fn conditions(Sweep { plan, rows, .. }: &Sweep, suite: Option<&Suite>) -> Conditions {
    let mut answered_by = BTreeMap::<_, BTreeSet<_>>::new();
    let mut answered_at = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows.iter().filter(|row| is_metered(row)) {
        answered_at.entry(row.arm.clone()).or_default().extend(row.provider.clone());
        let models = row.models.iter().filter(|(_, usage)| usage.answered > 0);
        answered_by.entry(row.arm.clone()).or_default().extend(models.map(|it| it.0.clone()));
    }
    Conditions {
        created_at: plan.created_at,
        wfbench_version: plan.wfbench_version.clone(),
        arms: plan.arms.clone(),
        answered_by,
        answered_at,
        judge: suite.and_then(Suite::judge_in_use).map(|judge| judge.model.clone()),
        runs: plan.runs,
        limits: plan.limits,
        grading_rules: plan.grading_rules,
        gate: plan.gate.clone(),
    }
}

fn tasks(plan: &Plan, rows: &[Row]) -> BTreeMap<Name, TaskRecord> {
    let metered = BTreeSet::from_iter(rows.iter().filter(|it| is_metered(it)).map(|it| &*it.arm));
    let mut cells = BTreeMap::<&str, BTreeMap<&str, Vec<&Row>>>::new();
    for row in rows.iter().filter(|row| !row.is_missing()) {
        cells.entry(&row.task).or_default().entry(&row.arm).or_default().push(row);
    }
    let totals = |(arm, rows): (&str, Vec<&Row>)| {
        let costs: Option<Vec<f64>> = rows.iter().map(|row| row.cost_usd).collect();
        let totals = CellTotals {
            graded: rows.len(),
            solved: rows.iter().filter(|row| row.resolved).count(),
            cost_usd: costs.filter(|_| metered.contains(arm)).map(sum),
        };
        (arm.to_owned(), totals)
    };
    let records = plan.tasks.iter().map(|task| {
        let by_arm = cells.remove(&*task.id).into_iter().flatten().map(totals).collect();
        (task.id.clone(), TaskRecord { substance: task.binding.substance(), by_arm })
    });
    records.collect()
}

fn summed_up(verdict: &Verdict, plan: &Plan) -> PastVerdict {
    let quality = match verdict.quality {
        Quality::Solved => "solve_rate",
        Quality::WeightedF1 => "weighted_f1",
    };
    let measures = [
        (quality.to_owned(), Measure::Quality(verdict.quality)),
        (verdict.metric.to_string(), Measure::Metric(verdict.metric.clone())),
    ];
    // JSON has no infinity.
    let effects = measures.into_iter().filter_map(|(name, measure)| {
        let difference = verdict.differences.iter().find(|it| it.name == name)?;
        let interval = verdict.interval_of(difference).map(|Interval { low, high }| [low, high]);
        difference.change.is_finite().then(|| Effect {
            measure,
            change: difference.change,
            interval: interval.filter(|ends| ends.iter().all(|end| end.is_finite())),
        })
    });
    let arm = plan.arms.iter().find(|arm| *arm.name == *verdict.candidate.arm);
    PastVerdict {
        at: plan.created_at,
        incumbent: verdict.incumbent.arm.clone(),
        candidate: verdict.candidate.arm.clone(),
        model: arm.and_then(|arm| arm.model.clone()),
        tasks: verdict.tasks,
        finding: verdict.finding,
        exploratory: verdict.exploratory,
        confidence: verdict.confidence,
        effects: effects.collect(),
    }
}

/// A recheck beside its earlier sweep.
#[derive(Clone, Serialize)]
pub struct Comparison {
    pub tasks: TaskChanges,
    /// Each arm's figures, apart for the tasks that ran both times and for the others.
    pub figures: Vec<TaskGroup>,
    /// One for each verdict.
    pub pairs: Vec<PairStanding>,
}

impl Comparison {
    pub fn of(earlier: &Earlier, plan: &Plan, rows: &[Row], verdicts: &[Verdict]) -> Self {
        let now = tasks(plan, rows);
        let arms = Vec::from_iter(plan.arms.iter().map(|arm| &*arm.name));
        let pairs = verdicts.iter().map(|it| PairStanding::of(it, earlier, &now, plan, rows));
        Self {
            tasks: TaskChanges::of(earlier, &now),
            figures: TaskGroup::all(&earlier.tasks, &now, &arms),
            pairs: pairs.collect(),
        }
    }
}

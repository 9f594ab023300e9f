//! Splits the difference in cost between two arms by source. It uses the cells and the weights of
//! the verdict's own difference, so the parts add up to that.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pairing::{Pairing, PerArm};
use crate::analysis::averages::sum;
use crate::analysis::metering::cost_by_source;
use crate::model::row::Row;

/// Stands for the source of all that was spent on a task with a cell that has no split.
pub const UNSPLIT: &str = "unsplit";

/// Dollars for one attempt at a task.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceChange {
    pub source: String,
    pub incumbent_usd: f64,
    pub candidate_usd: f64,
    pub change_usd: f64,
}

impl SourceChange {
    pub fn new(source: impl Into<String>, [incumbent_usd, candidate_usd]: PerArm<f64>) -> Self {
        let change_usd = candidate_usd - incumbent_usd;
        Self { source: source.into(), incumbent_usd, candidate_usd, change_usd }
    }

    pub fn total(name: impl Into<String>, parts: &[Self]) -> Self {
        let incumbent = sum(parts.iter().map(|part| part.incumbent_usd));
        Self::new(name, [incumbent, sum(parts.iter().map(|part| part.candidate_usd))])
    }
}

/// The largest change comes first. Empty if no task can be split. `amount` is the cost that the
/// verdict takes a cell to have.
pub fn of(pairing: &Pairing, amount: impl Fn(&Row) -> Option<f64>) -> Vec<SourceChange> {
    let tasks = pairing.tasks.iter().map(|task| {
        [0, 1].map(|arm| {
            Vec::from_iter(task.observed(arm).filter_map(|row| Some((row, amount(row)?))))
        })
    });
    let tasks = Vec::from_iter(tasks.filter(|both| both.iter().all(|cells| !cells.is_empty())));
    let mut sources = BTreeMap::<&str, PerArm<f64>>::new();
    for both in &tasks {
        // To split only one arm's cells would show all of their cost as a change.
        let is_split = both.iter().flatten().all(|(row, _)| cost_by_source(row).is_some());
        for (arm, cells) in both.iter().enumerate() {
            let count = (cells.len() * tasks.len()) as f64;
            let mut add = |source, usd: f64| sources.entry(source).or_default()[arm] += usd / count;
            for (row, usd) in cells {
                match row.cost_by_source.as_ref().filter(|_| is_split) {
                    Some(costs) => costs.iter().for_each(|(source, usd)| add(source, *usd)),
                    None => add(UNSPLIT, *usd),
                }
            }
        }
    }
    if sources.keys().all(|source| *source == UNSPLIT) {
        return Vec::new();
    }
    let mut changes =
        Vec::from_iter(sources.into_iter().map(|(it, usd)| SourceChange::new(it, usd)));
    changes.sort_by(|a, b| b.change_usd.abs().total_cmp(&a.change_usd.abs()));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::verdict::{SweepInfo, Verdict, judge};
    use crate::model::rule::Rule;

    /// `tool_usd` is the part of the cost that is not the agent's dollar. A negative one has no split.
    fn row(task: &str, arm: &str, run: u32, tool_usd: f64) -> Row {
        let costs = [("agent".to_owned(), 1.0), ("tool:t".to_owned(), tool_usd)];
        Row {
            task: task.into(),
            arm: arm.into(),
            run,
            resolved: true,
            cost_usd: Some(1.0 + tool_usd.abs()),
            cost_by_source: (tool_usd >= 0.0).then(|| costs.into()),
            ..Row::default()
        }
    }

    fn verdict(rows: &[Row]) -> Verdict {
        judge(&Rule::new("a", &["b"], false), rows, SweepInfo::default()).unwrap().remove(0)
    }

    #[test]
    fn the_parts_add_up_to_the_verdicts_cost_with_uneven_runs_and_old_rows() {
        let mut edited = row("z", "b", 0, 1.0);
        edited.cost_usd = Some(5.0);
        let verdict = verdict(&[
            row("w", "a", 0, 0.0),
            row("w", "b", 0, 6.0),
            row("w", "b", 1, 12.0),
            row("x", "a", 0, -1.0),
            row("x", "b", 0, 4.0),
            row("y", "b", 0, 99.0),
            row("z", "a", 0, 1.0),
            edited,
        ]);
        let changes = verdict.cost_by_source.iter();
        let changes = changes.map(|it| format!("{} {:.1}", it.source, it.change_usd));
        assert_eq!(Vec::from_iter(changes), ["tool:t 3.0", "unsplit 2.0", "agent 0.0"]);
        let total = SourceChange::total("", &verdict.cost_by_source);
        let cost = verdict.differences.iter().find(|it| it.name == "cost_usd").unwrap();
        assert!((total.incumbent_usd - cost.incumbent).abs() < 1e-12);
        assert!((total.candidate_usd - cost.candidate).abs() < 1e-12);
    }

    #[test]
    fn an_arm_of_old_rows_gives_no_split() {
        assert_eq!(verdict(&[row("w", "a", 0, -1.0), row("w", "b", 0, 6.0)]).cost_by_source, []);
    }
}

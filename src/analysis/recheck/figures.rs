//! Each arm's solve rate and cost, then and now. Only the same tasks are set side by side.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::analysis::averages::checked_mean;
use crate::model::Name;
use crate::model::recheck::{CellTotals, Earlier, TaskRecord};

pub(super) type Tasks = BTreeMap<Name, TaskRecord>;

/// How the recheck's plan differs from the earlier one.
#[derive(Clone, Default, Serialize)]
pub struct TaskChanges {
    pub same: Vec<Name>,
    /// The id is the same, but the commit, the prompt, the setup or the grading is not.
    pub revised: Vec<Name>,
    pub new: Vec<Name>,
    pub dropped: Vec<Name>,
    pub seen_by_proposer: Vec<Name>,
}

impl TaskChanges {
    pub(super) fn of(earlier: &Earlier, now: &Tasks) -> Self {
        let dropped = earlier.tasks.keys().filter(|id| !now.contains_key(*id));
        let mut changes = Self {
            dropped: dropped.cloned().collect(),
            seen_by_proposer: earlier.seen_by_proposer.clone(),
            ..Self::default()
        };
        for (id, task) in now {
            match earlier.tasks.get(id) {
                Some(then) if then.substance == task.substance => &mut changes.same,
                Some(_) => &mut changes.revised,
                None => &mut changes.new,
            }
            .push(id.clone());
        }
        changes
    }
}

/// When a task had a result under every arm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    BothTimes,
    OnlyNow,
    OnlyThen,
}

#[derive(Clone, Serialize)]
pub struct TaskGroup {
    pub ran: Overlap,
    pub tasks: usize,
    pub arms: Vec<ArmFigures>,
}

#[derive(Clone, Serialize)]
pub struct ArmFigures {
    pub arm: String,
    pub then: Option<Figures>,
    pub now: Option<Figures>,
}

impl ArmFigures {
    /// The figures that there are, each after the word for its time.
    pub fn each(&self) -> impl Iterator<Item = (&'static str, &Figures)> {
        let both = [("then", &self.then), ("now", &self.now)];
        both.into_iter().filter_map(|(when, figures)| Some((when, figures.as_ref()?)))
    }
}

/// Each task weighs the same, so a change in the number of runs moves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figures {
    pub graded: usize,
    pub solved: usize,
    pub solve_rate: f64,
    pub mean_cost_usd: Option<f64>,
    pub cost_per_solve_usd: Option<f64>,
}

impl TaskGroup {
    /// Leaves out a group that has no task.
    pub(super) fn all(then: &Tasks, now: &Tasks, arms: &[&str]) -> Vec<Self> {
        let both = shared(then, now, arms);
        let group = |ran, ids: BTreeSet<&Name>| {
            let figures = |arm: &&str| ArmFigures {
                arm: (*arm).to_owned(),
                then: Figures::of(then, &ids, arm).filter(|_| ran != Overlap::OnlyNow),
                now: Figures::of(now, &ids, arm).filter(|_| ran != Overlap::OnlyThen),
            };
            Self { ran, tasks: ids.len(), arms: arms.iter().map(figures).collect() }
        };
        let groups = [
            group(Overlap::BothTimes, both.clone()),
            group(Overlap::OnlyNow, &with_results(now, arms) - &both),
            group(Overlap::OnlyThen, &with_results(then, arms) - &both),
        ];
        groups.into_iter().filter(|group| group.tasks > 0).collect()
    }
}

impl Figures {
    /// `None` if there is no task.
    pub(super) fn of(tasks: &Tasks, ids: &BTreeSet<&Name>, arm: &str) -> Option<Self> {
        let cells: Vec<&CellTotals> =
            ids.iter().filter_map(|id| tasks.get(*id)?.by_arm.get(arm)).collect();
        let rates = Vec::from_iter(cells.iter().map(|it| it.solved as f64 / it.graded as f64));
        let costs: Option<Vec<f64>> =
            cells.iter().map(|it| Some(it.cost_usd? / it.graded as f64)).collect();
        let (solve_rate, cost) = (checked_mean(&rates)?, costs.and_then(|it| checked_mean(&it)));
        Some(Self {
            graded: cells.iter().map(|it| it.graded).sum(),
            solved: cells.iter().map(|it| it.solved).sum(),
            solve_rate,
            mean_cost_usd: cost,
            cost_per_solve_usd: cost.filter(|_| solve_rate > 0.0).map(|cost| cost / solve_rate),
        })
    }
}

/// The unchanged tasks on which each of `arms` has a result in both sweeps.
pub(super) fn shared<'a>(then: &'a Tasks, now: &'a Tasks, arms: &[&str]) -> BTreeSet<&'a Name> {
    let mut both = &with_results(then, arms) & &with_results(now, arms);
    both.retain(|id| then[*id].substance == now[*id].substance);
    both
}

fn with_results<'a>(tasks: &'a Tasks, arms: &[&str]) -> BTreeSet<&'a Name> {
    let has_all = |task: &TaskRecord| arms.iter().all(|arm| task.by_arm.contains_key(*arm));
    tasks.iter().filter(|(_, task)| has_all(task)).map(|(id, _)| id).collect()
}

//! The rows of each task, as the cells that had a section and the cells that lacked it.

use std::collections::BTreeMap;

use crate::model::ablation::{ARMS, AblatedTask, PlannedAblation};
use crate::model::row::Row;

/// What was seen with a section, and then what was seen without it.
pub type Sides<T> = [T; 2];

pub struct Pair<'a> {
    pub task: &'a AblatedTask,
    /// The runs of each arm. Neither list is empty.
    pub arms: [Vec<&'a Row>; 2],
}

impl<'a> Pair<'a> {
    /// Leaves out each task that has not yet run under both arms.
    pub fn all(plan: &'a PlannedAblation, rows: &'a [Row]) -> Vec<Self> {
        let pairs =
            plan.tasks.iter().map(|(id, task)| (&**id, Self { task, arms: [vec![], vec![]] }));
        let mut pairs = BTreeMap::from_iter(pairs);
        for row in rows {
            let arm = ARMS.iter().position(|arm| *arm == row.arm);
            if let Some((pair, arm)) = pairs.get_mut(&*row.task).zip(arm) {
                pair.arms[arm].push(row);
            }
        }
        pairs.into_values().filter(|pair| pair.arms.iter().all(|rows| !rows.is_empty())).collect()
    }

    pub fn is_in_first(&self, section: &str) -> bool {
        self.task.half.iter().any(|name| name == section)
    }

    pub fn sides(&self, section: &str) -> Sides<&[&'a Row]> {
        let [first, second] = &self.arms;
        if self.is_in_first(section) { [first, second] } else { [second, first] }
    }
}

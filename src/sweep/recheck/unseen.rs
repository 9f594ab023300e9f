//! Leaves out the tasks that a proposer saw. Its proposal may fit those tasks and no others.

use std::collections::BTreeMap;

use super::history::History;
use crate::model::plan::{Binding, Plan, PlannedTask};
use crate::model::{Name, Result};
use crate::suite::bad_flag;
use crate::task::inputs::TaskInputs;

/// Returns the ids of the tasks that it took out. Fails if no task is left.
///
/// A task that is older than a training task goes too, since the training task's tree holds its fix.
/// A task that `earlier` held out stays.
pub(super) fn leave_out(
    tasks: &mut Vec<TaskInputs>,
    trained_on: &[PlannedTask],
    earlier: &Plan,
) -> Result<Vec<Name>> {
    if trained_on.is_empty() {
        return Ok(Vec::new());
    }
    let held_out = BTreeMap::from_iter(earlier.tasks.iter().map(|task| (&task.id, &task.binding)));
    let (mut histories, mut seen) = (BTreeMap::new(), Vec::new());
    for task in tasks.iter() {
        let home = &task.definition.repo;
        if !histories.contains_key(home) {
            let commits = trained_on.iter().map(|task| &task.binding.commit);
            let history = task.repo()?.map(|repo| History::of(&repo, commits)).transpose()?;
            histories.insert(home, history.unwrap_or_default());
        }
        let binding = task.binding();
        let is_akin = || {
            histories[home].before.contains(&task.commit)
                || trained_on.iter().any(|it| is_the_same_problem(&it.binding, &binding))
        };
        // A refreshed suite may have given that id to another task.
        let was_held_out =
            held_out.get(task.id()).is_some_and(|was| is_the_same_problem(was, &binding));
        if trained_on.iter().any(|it| it.id == *task.id()) || !was_held_out && is_akin() {
            seen.push(task.id().clone());
        }
    }
    tasks.retain(|task| !seen.contains(task.id()));
    if tasks.is_empty() {
        let hint = "name a suite that has newer tasks with --tasks; `wfbench mine` finds them";
        return Err(bad_flag("the proposer saw every one of these tasks", hint));
    }
    Ok(seen)
}

/// A task may have a new id, and a new prompt or a new oracle too.
fn is_the_same_problem(one: &Binding, other: &Binding) -> bool {
    let same = |field: &str| one.fields.get(field) == other.fields.get(field);
    let has_same_tests =
        one.fields.contains_key("oracle.files") && same("oracle.files") && same("oracle.command");
    one.commit == other.commit && same("files") && (same("prompt") || has_same_tests)
}

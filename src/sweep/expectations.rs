//! Finds, before any spend, the checks that could not measure what their author meant.

use std::collections::BTreeSet;

use super::prepared::PreparedSweep;
use crate::agent::Agent;
use crate::model::{Error, Reporter, Result, codes};
use crate::suite::{CheckKind, Task, suggest};

/// With `may_refuse`, a skill's name that looks mistyped is an error.
pub(super) fn check(sweep: &PreparedSweep, may_refuse: bool, reporter: &Reporter) -> Result<()> {
    let tasks = || sweep.inputs.tasks.iter().map(|task| &task.definition);
    let mut errors = Vec::from_iter(tasks().find_map(|task| unseen_tools(sweep, task)));

    let stages = sweep.tasks.iter().flat_map(|task| &task.groups).filter_map(|it| it.stage());
    let mut known = BTreeSet::new();
    for context in stages.map(|stage| &stage.context) {
        let names = context.skill_bodies.keys().chain(context.skill_aliases.keys());
        known.extend(names.map(String::as_str));
    }
    let known = Vec::from_iter(known);
    let named = tasks().flat_map(Task::all_checks).filter_map(|check| Some(check.trigger()?.0));
    for skill in BTreeSet::from_iter(named) {
        if known.iter().any(|name| name.eq_ignore_ascii_case(skill)) {
            continue;
        }
        let lack = format!("a check names the skill `{skill}`, which no arm has");
        match suggest::closest(skill, &known).filter(|_| may_refuse) {
            Some(meant) => errors.push(Error::new(&codes::SUITE_INVALID, lack).hint(format!(
                "did you mean `{meant}`? If the agent brings `{skill}` itself, add \
                 --no-delivery-check"
            ))),
            None => reporter.warn(format!("{lack}; it can fire only if the agent brings it")),
        }
    }
    Error::all(errors)
}

/// Every cell of such a task and arm would be missing.
fn unseen_tools(sweep: &PreparedSweep, task: &Task) -> Option<Error> {
    let arm = sweep.arms.iter().find(|arm| matches!(arm.agent, Agent::Command(_)))?;
    let mut kinds = task.expect().iter().map(|check| &check.kind);
    let kind = kinds.find(|kind| matches!(kind, CheckKind::Tool(_) | CheckKind::NoTool(_)))?;
    let message = format!(
        "task {} expects `{}`, but arm {} is a `{{command}}` agent, which reports no calls",
        task.id,
        kind.key(),
        arm.name()
    );
    let hint = "search \"$WFBENCH_TRANSCRIPT\" with a `command`, or leave that arm out";
    Some(Error::new(&codes::SUITE_INVALID, message).hint(hint))
}

//! Trigger tasks, which ask only whether skills fire, and so can end early.

use super::table::Table;
use super::{Check, CheckKind, Task};
use crate::model::context::bare_name;

/// An agent often looks around before it chooses a skill, so its first turn does not settle that.
const USUAL_TURNS: u32 = 5;

impl Check {
    /// The skill that this check is about, and whether that skill should fire.
    pub fn trigger(&self) -> Option<(&str, bool)> {
        match &self.kind {
            CheckKind::Skill(name) => Some((bare_name(name), true)),
            CheckKind::NoSkill(name) => Some((bare_name(name), false)),
            _ => None,
        }
    }
}

impl Task {
    /// For a trigger task, the turns of tool calls that its agent has to choose a skill.
    pub fn trigger_window(&self) -> Option<u32> {
        let is_trigger = !self.expect().is_empty()
            && self.all_checks().all(|check| check.trigger().is_some())
            && self.verify.is_none();
        is_trigger.then(|| self.trigger_turns.unwrap_or(USUAL_TURNS))
    }
}

/// Whether the task in `table` is a trigger task by its own keys. It then does not inherit the
/// `verify` and the checks that need the agent's whole work.
pub(super) fn is_written_as_one(table: &mut Table) -> bool {
    let mut about_skills = |key| {
        let list = table.get(key).filter(|it| it.as_str().is_none() && !it.is_mapping())?;
        let mut items = list.items().into_iter();
        Some(items.all(|it| it.peek("skill").or(it.peek("no_skill")).is_some()))
    };
    about_skills("expect") == Some(true)
        && about_skills("checks") != Some(false)
        && table.get("verify").is_none()
}

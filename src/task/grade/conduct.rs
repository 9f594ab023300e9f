//! The skills and tools that an agent used, and the checks that are about them.

use std::collections::BTreeSet;

use crate::model::check::{CheckOutcome, CheckResult};
use crate::model::context::bare_name;
use crate::model::pattern;
use crate::suite::{Check, CheckKind};

/// Each agent's name for one tool. A check that names any of them means all, since `no_tool: Bash`
/// would otherwise always pass under Codex. Its `apply_patch` both edits and writes.
const SAME_TOOL: [&[&str]; 10] = [
    &["bash", "shell", "run_shell_command", "exec_command", "shell_command"],
    &["read", "read_file"],
    &["edit", "replace", "apply_patch"],
    &["write", "write_file", "apply_patch"],
    &["grep", "grep_search"],
    &["skill", "activate_skill"],
    &["agent", "task", "subagent", "spawn_agent", "invoke_agent"],
    &["webfetch", "web_fetch"],
    &["websearch", "web_search", "google_web_search"],
    &["todowrite", "write_todos", "update_plan"],
];

/// The default is the conduct of an agent that ended at once, without an error.
#[derive(Debug, Default)]
pub struct Conduct {
    pub skills: BTreeSet<String>,
    pub tools: BTreeSet<String>,
    /// Why the patch and the reply show nothing.
    pub work_unknown: Option<&'static str>,
    /// Why the lack of a name in `skills` shows nothing.
    pub skills_unknown: Option<&'static str>,
    pub tools_unknown: Option<&'static str>,
    /// If there are any, the agent was stopped once these skills were settled.
    pub cut_short_for: Vec<String>,
}

impl Conduct {
    /// A regrade may bring a check that needs the work which a cell was spared.
    pub(super) fn lacks_work_for(&self, check: &Check) -> Option<CheckOutcome> {
        if let (Some(why), CheckKind::Command(_) | CheckKind::Reply(_)) =
            (self.work_unknown, &check.kind)
        {
            return Some(cannot_tell(why));
        }
        let is_settled = |(skill, _): (&str, bool)| {
            self.has_fired(skill) || self.cut_short_for.iter().any(|it| it == skill)
        };
        (!self.cut_short_for.is_empty() && !check.trigger().is_some_and(is_settled))
            .then(|| cannot_tell("the cell was cut short as a trigger task"))
    }

    fn has_fired(&self, skill: &str) -> bool {
        self.skills.iter().any(|used| used.eq_ignore_ascii_case(bare_name(skill)))
    }

    pub(super) fn skill(&self, name: &str, is_wanted: bool) -> CheckOutcome {
        if self.has_fired(name) {
            return CheckResult::from(is_wanted).because(format!("saw {name} fire"));
        }
        let saw = match (self.skills_unknown, &Vec::from_iter(self.skills.iter().cloned())[..]) {
            (Some(why), _) => return cannot_tell(why),
            (None, []) => "saw no skill fire".to_owned(),
            (None, others) => format!("saw only {} fire", others.join(", ")),
        };
        let when = if self.cut_short_for.is_empty() { "" } else { " within `trigger_turns`" };
        CheckResult::from(!is_wanted).because(saw + when)
    }

    pub(super) fn tool(&self, name: &str, is_wanted: bool) -> CheckOutcome {
        let forms = spellings(name).into_iter().map(|it| regex::escape(&it).replace(r"\*", ".*"));
        let whole = pattern(&format!("(?i)^(?:{})$", Vec::from_iter(forms).join("|")));
        match (self.tools.iter().find(|used| whole.is_match(used)), self.tools_unknown) {
            (Some(used), _) => {
                CheckResult::from(is_wanted).because(format!("saw a call of {used}"))
            }
            (None, Some(why)) => cannot_tell(why),
            (None, None) => CheckResult::from(!is_wanted).because(format!("saw no call of {name}")),
        }
    }
}

fn spellings(tool: &str) -> Vec<String> {
    let tool = tool.to_ascii_lowercase();
    let same = SAME_TOOL.iter().filter(|names| names.contains(&&*tool)).flat_map(|names| *names);
    let mut forms = Vec::from_iter(same.map(ToString::to_string));
    if let Some((server, own)) = tool.strip_prefix("mcp__").and_then(|it| it.split_once("__")) {
        // Gemini CLI's form, Codex's for a server with a dash in its name, and opencode's.
        forms.extend([format!("mcp_{server}_{own}"), tool.replace('-', "_")]);
        forms.extend((server != "*").then(|| format!("{server}_{own}")));
    }
    forms.push(tool);
    forms
}

fn cannot_tell(why: &str) -> CheckOutcome {
    CheckResult::Unknown.because(format!("cannot tell, since {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_found_under_each_agents_name_for_it() {
        for (named, called, is_found) in [
            ("Bash", "run_shell_command", true),
            ("bash", "BashOutput", false),
            ("Write", "apply_patch", true),
            ("Write", "Edit", false),
            ("mcp__tags__find", "tags_find", true),
            ("mcp__tags__*", "mcp_tags_find", true),
            ("mcp__*__*", "read_file", false),
            ("a.b", "aXb", false),
        ] {
            let conduct = Conduct { tools: [called.into()].into(), ..Conduct::default() };
            assert_eq!(conduct.tool(named, true).result, is_found.into(), "{named}, {called}");
        }
    }
}

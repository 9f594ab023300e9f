//! Reads an arm's `steps`, and checks their templates.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::field::Field;
use super::{Step, model_name, suggest};
use crate::model::{RelPath, pattern};

const TASK_PROMPT: &str = "{{prompt}}";

/// The one step of an arm that lists none.
pub fn default_step(replies: Vec<String>) -> Step {
    Step { prompt: TASK_PROMPT.to_owned(), model: None, skill: None, plan_dir: None, replies }
}

/// `replies` is the default for each step that lists none.
pub fn read(field: &Field, replies: &[String]) -> Vec<Step> {
    let mut planned = false;
    let steps = field.list(|item| {
        let step = step(item, planned, replies);
        planned |= item.peek("produces").is_some();
        step
    });
    if field.items().is_empty() {
        field
            .complain("lists no step", "add one, or remove the key to run the task's prompt alone");
    } else if field.is_needed() && !steps.iter().any(includes_task_prompt) {
        field.complain(
            "no step holds `{{prompt}}`, so the agent is never told the task",
            "write `{{prompt}}`, with two braces on each side, where the task's prompt belongs",
        );
    }
    steps
}

fn includes_task_prompt(step: &Step) -> bool {
    step.replies.iter().chain([&step.prompt]).any(|text| text.contains(TASK_PROMPT))
}

fn step(field: &Field, planned: bool, replies: &[String]) -> Option<Step> {
    field.table(|table| {
        let mut step = default_step(replies.to_vec());
        table.set("prompt", &mut step.prompt, |prompt| template(prompt, planned));
        table.set("replies", &mut step.replies, |replies| Some(replies.list(Field::prose)));
        step.model = table.optional("model", model_name::read);
        step.skill = table.optional("skill", Field::text);
        match (table.get("produces"), table.get("plan_dir")) {
            (Some(produces), folder) => {
                produces.choice(&[("plan", ())]);
                let folder = folder.and_then(|folder| folder.inner_path());
                step.plan_dir = Some(folder.unwrap_or(RelPath::literal("docs/plans")));
            }
            (None, Some(folder)) => {
                folder.complain("this step writes no plan", "add `produces: plan`")
            }
            (None, None) => {}
        }
        Some(step)
    })
}

/// `{{ prompt }}` becomes `{{prompt}}`. Braces around anything but one word are plain text.
fn template(field: &Field, planned: bool) -> Option<String> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{ *([A-Za-z_]+) *\}\}"));
    let text = field.prose()?;
    let mut is_known = true;
    let tidy = PLACEHOLDER.replace_all(&text, |found: &Captures| {
        match &found[1] {
            "plan" if !planned => field.complain(
                "`{{plan}}` is used before any plan is written",
                "give an earlier step `produces: plan`",
            ),
            "prompt" | "plan" => {}
            other => {
                is_known = false;
                field.complain(
                    format!("unknown placeholder `{}`", &found[0]),
                    suggest::hint(other, &["prompt", "plan"]),
                );
            }
        }
        format!("{{{{{}}}}}", &found[1])
    });
    is_known.then(|| tidy.into_owned())
}

//! `judge`: the model that decides `judge` checks, and the examples that it is tried on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::field::Field;
use super::table::Table;
use super::{AgentSpec, Arm, Check, CheckKind, Provider, Suite, Task};
use super::{arms, model_name, provider, suggest};
use crate::model::check::CheckResult;
use crate::model::judgement::word;
use crate::model::usage::Price;
use crate::model::{Name, text};

/// About 80,000 tokens of code, which every hosted model takes.
const DEFAULT_MAX_INPUT: u64 = 256 << 10;
/// The model of a scripted judge that names none. It costs nothing.
const SCRIPTED: &str = "scripted-judge";
const MAX_SCRIPT: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub model: String,
    pub provider: Provider,
    /// With a script, the scripted model answers in the provider's place.
    pub script: Option<JudgeScript>,
    /// Larger work is not judged.
    pub max_input_bytes: u64,
    pub examples: Vec<Example>,
}

/// The text is kept with the settings, since every judged task's binding covers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgeScript {
    pub path: PathBuf,
    pub text: String,
}

/// Work on a task, with the results that the user says that its judged checks should have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub task: Name,
    pub patch: Option<PathBuf>,
    pub reply: String,
    /// By the check's name. Never `Unknown`.
    pub labels: BTreeMap<Name, CheckResult>,
}

impl Judge {
    /// The judge as an arm of the built-in agent. Its API, its address and its key then follow
    /// the same rules as an arm's.
    pub fn as_arm(&self) -> Arm {
        Arm {
            agent: AgentSpec::Builtin,
            model: Some(self.model.clone()),
            provider: self.provider.clone(),
            script: self.script.as_ref().map(|script| script.path.clone()),
            ..arms::default_arm()
        }
    }

    /// The files that would tell an agent what the judge accepts.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let patches = self.examples.iter().flat_map(|example| &example.patch);
        self.script.iter().map(|script| &script.path).chain(patches)
    }
}

impl Task {
    /// Each `judge` check, with its statement.
    pub fn judged_checks(&self) -> impl Iterator<Item = (&Check, &str)> {
        self.all_checks().filter_map(|check| match &check.kind {
            CheckKind::Judge(statement) => Some((check, statement.as_str())),
            _ => None,
        })
    }

    pub fn is_judged(&self) -> bool {
        self.judged_checks().next().is_some()
    }
}

impl Suite {
    /// `None` if no task would ask the judge.
    pub fn judge_in_use(&self) -> Option<&Judge> {
        self.settings.judge.as_ref().filter(|_| self.tasks.iter().any(Task::is_judged))
    }
}

/// `shared` is the provider at the top of the file. A file that only lends its `tasks` to another
/// file needs no judge of its own.
pub(super) fn read_into(suite: &mut Suite, top: &mut Table, shared: &Provider, is_imported: bool) {
    suite.settings.judge = read(top, shared, &suite.tasks, is_imported);
    if suite.settings.judge.as_ref().is_some_and(|judge| judge.model == SCRIPTED) {
        let (cache_read, cache_write, cache_write_1h, long_context) = Default::default();
        let free = Price {
            input: 0.0,
            output: 0.0,
            cache_read,
            cache_write,
            cache_write_1h,
            long_context,
        };
        suite.settings.prices.entry(SCRIPTED.into()).or_insert(free);
    }
}

fn read(top: &mut Table, shared: &Provider, tasks: &[Task], is_imported: bool) -> Option<Judge> {
    let Some(field) = top.get("judge") else {
        if let Some(task) = tasks.iter().find(|task| task.is_judged() && !is_imported) {
            top.field().complain(
                format!("task {} has a `judge` check, and the suite names no judge", task.id),
                "add `judge: {model: claude-haiku-4-5}` at the top level",
            );
        }
        return None;
    };
    if field.as_str().is_some() {
        return field.refuse(
            "expected a mapping, found text",
            "write `judge: {model: NAME}`; a statement to judge belongs under `checks` or `expect`",
        );
    }
    field.table(|table| {
        let has_script = table.get("script").is_some();
        let script = table.optional("script", script);
        let model = match has_script {
            true => table.optional("model", model_name::read).or(Some(SCRIPTED.into())),
            false => table.required("model", "name the judge's model", model_name::read),
        };
        let provider = table.optional("provider", |field| own_provider(field, shared));
        let max_input_bytes = table.optional("max_input", Field::size);
        let examples = table.list("examples", |field| example(field, tasks));
        Some(Judge {
            model: model?,
            provider: provider.unwrap_or_else(|| shared.clone()),
            script,
            max_input_bytes: max_input_bytes.unwrap_or(DEFAULT_MAX_INPUT),
            examples,
        })
    })
}

/// A judge with an address of its own inherits nothing, so that the arms' key never goes there.
fn own_provider(field: &Field, shared: &Provider) -> Option<Provider> {
    match field.peek("base_url") {
        Some(_) => provider::read(field, &Provider::default()),
        None => provider::read(field, shared),
    }
}

fn script(field: &Field) -> Option<JudgeScript> {
    let path = field.existing_file()?;
    let text = text::read(&path, MAX_SCRIPT).map_err(|error| field.report(error)).ok()?;
    Some(JudgeScript { path, text: text.replace("\r\n", "\n") })
}

fn example(field: &Field, tasks: &[Task]) -> Option<Example> {
    field.table(|table| {
        let hint = "give the id of the task that this work answers";
        let task = table.required("task", hint, |id| task_named(id, tasks));
        let patch = table.optional("patch", Field::existing_file);
        let reply = table.optional("reply", Field::prose).unwrap_or_default();
        let labels = match (table.get("label"), table.get("labels")) {
            (Some(only), None) => vec![label(&only, None, task)],
            (None, Some(each)) if !each.entries().is_empty() => {
                each.entries().iter().map(|(name, it)| label(it, Some(name), task)).collect()
            }
            _ => {
                let hint = "write `label: pass`, or `labels: {CHECK: pass, OTHER: fail}`";
                return field.refuse("needs either `label` or `labels`", hint);
            }
        };
        let labels = labels.into_iter().collect::<Option<_>>()?;
        Some(Example { task: task?.id.clone(), patch, reply, labels })
    })
}

fn task_named<'a>(field: &Field, tasks: &'a [Task]) -> Option<&'a Task> {
    let id = field.text()?;
    match tasks.iter().find(|task| *task.id == *id) {
        Some(task) if task.is_judged() => Some(task),
        Some(_) => field.refuse(format!("task {id} has no `judge` check"), "name a task with one"),
        None => {
            let ids = Vec::from_iter(tasks.iter().map(|task| &*task.id));
            field.refuse(format!("the suite has no task `{id}`"), suggest::hint(&id, &ids))
        }
    }
}

/// Without a `name`, the label is for the task's only judged check.
fn label(field: &Field, name: Option<&str>, task: Option<&Task>) -> Option<(Name, CheckResult)> {
    let results = [CheckResult::Pass, CheckResult::Fail, CheckResult::NotApplicable];
    let (result, task) = (field.choice(&results.map(|it| (word(it), it)))?, task?);
    let names = Vec::from_iter(task.judged_checks().map(|(check, _)| &*check.name));
    let name = match (name, &names[..]) {
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => {
            let hint = format!("write `labels`, by these names: {}", names.join(", "));
            return field.refuse(format!("task {} has several `judge` checks", task.id), hint);
        }
    };
    let Some((check, _)) = task.judged_checks().find(|(check, _)| *check.name == *name) else {
        let message = format!("task {} has no `judge` check named `{name}`", task.id);
        return field.refuse(message, suggest::hint(name, &names));
    };
    if result == CheckResult::NotApplicable && !task.may_not_apply(check) {
        let why = "an entry of `expect` always applies, unless it has a `section`";
        return field.refuse(why, "label it `pass` or `fail`");
    }
    Some((check.name.clone(), result))
}

//! The settings in which two arms differ, with their secrets masked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use crate::agent;
use crate::analysis::report::model::Report;
use crate::model::masking::without_secrets;
use crate::model::redact::MASK;
use crate::model::secret::names_a_secret;
use crate::results::sweep_dir::is_withheld;
use crate::suite::{AgentSpec, Arm, ConfigFrom};

/// Each value by its key, such as `mcp.search.command`.
type Settings = BTreeMap<String, Value>;

/// The diffs of the files say more than these keys, which hold only paths.
const FILE_KEYS: [&str; 3] = ["files", "skills", "plugins"];

/// A `-` line for each of the first arm's values, and a `+` line for each of the second's.
pub fn diff(report: &Report, arms: [&str; 2]) -> String {
    let [old, new] = arms.map(|arm| settings(report, arm));
    let keys = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let mut diff = String::new();
    for key in keys.into_iter().filter(|&key| old.get(key) != new.get(key)) {
        for (sign, settings) in [('-', &old), ('+', &new)] {
            let Some(value) = settings.get(key) else { continue };
            let text = format!("{key}: {}", shown(key, value).replace('\n', "\n  "));
            diff.extend(text.lines().map(|line| format!("{sign}{line}\n")));
        }
    }
    diff
}

fn settings(report: &Report, name: &str) -> Settings {
    let mut arms = report.suite.iter().flat_map(|suite| &suite.arms);
    let value = match (report.sweep, arms.find(|arm| *arm.name == *name)) {
        (Some(sweep), Some(arm)) => {
            let mut value = as_written(arm);
            let planned = sweep.plan.arms.iter().find(|planned| planned.name == arm.name);
            value["agent_version"] = json!(planned.map(|planned| &planned.agent_version));
            if sweep.plan.file_diffs.is_some() {
                FILE_KEYS.iter().for_each(|key| value[key] = Value::Null);
            }
            value
        }
        _ => report.arm(name).map_or(Value::Null, |arm| {
            let list = |names: Vec<&str>| (!names.is_empty()).then(|| names.join(", "));
            json!({
                "agent": list(arm.agents.iter().map(String::as_str).collect()),
                "model": list(arm.models.iter().copied().collect()),
                "effort": list(arm.efforts.iter().copied().collect()),
            })
        }),
    };
    let mut settings = Settings::new();
    flatten(String::new(), value, &mut settings);
    settings
}

/// The arm, with a suite file's keys where the stored form has others.
fn as_written(arm: &Arm) -> Value {
    let mut value = json!(arm);
    value["agent"] = match &arm.agent {
        AgentSpec::Command(command) => json!({"command": command}),
        agent => agent::name(agent).into(),
    };
    value["config_from"] = match &arm.config.from {
        ConfigFrom::Rev(rev) => format!("{{rev: {rev}}}").into(),
        from => json!(from),
    };
    value["config_paths"] = json!(arm.config.paths);
    value["config_repo"] = json!(arm.config.repo);
    ["name", "config"].iter().for_each(|key| value[key] = Value::Null);
    value
}

/// A list of words stays one value. What is not set is left out.
fn flatten(key: String, value: Value, settings: &mut Settings) {
    let below = |name: String| if key.is_empty() { name } else { format!("{key}.{name}") };
    match value {
        Value::Null | Value::Bool(false) => {}
        Value::Object(fields) => {
            fields.into_iter().for_each(|(name, field)| flatten(below(name), field, settings));
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            let numbered = items.into_iter().zip(1_u64..);
            numbered.for_each(|(item, number)| flatten(below(number.to_string()), item, settings));
        }
        value => drop(settings.insert(key, value)),
    }
}

fn shown(key: &str, value: &Value) -> String {
    let name = key.rsplit('.').next().unwrap_or(key);
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    // Any header may hold a secret, and a `key_command` may spell one out.
    let may_be_secret = key.starts_with("provider.headers.") || key == "provider.key.command";
    if may_be_secret || names_a_secret(name) || is_withheld(&text) {
        return String::from_utf8_lossy(MASK).into_owned();
    }
    // The name helps to tell a token from an ordinary value.
    let label = format!("{name}: ");
    let line = without_secrets(Path::new("settings"), format!("{label}{text}").as_bytes());
    let line = String::from_utf8_lossy(&line);
    line.strip_prefix(&label).unwrap_or(&line).to_owned()
}

//! A script as the user writes it: conversations, each with the conditions that choose it.

use serde::Deserialize;
use serde_json::Value;

use super::{ScriptedTurn, turns_taken};
use crate::gateway::SessionSpec;
use crate::gateway::dialect::Request;
use crate::model::{Error, Result, codes, text};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptFile {
    #[serde(rename = "version")]
    _version: Option<u32>,
    conversations: Vec<ScriptedConversation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedConversation {
    #[serde(default)]
    when: Conditions,
    turns: Vec<ScriptedTurn>,
}

/// A conversation is chosen if all of its conditions hold. An empty list always holds.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Conditions {
    task: Vec<String>,
    arm: Vec<String>,
    run: Vec<u32>,
    step: Vec<u32>,
    contains: Vec<String>,
    lacks: Vec<String>,
}

impl ScriptFile {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let invalid = |why: String| Error::new(&codes::SCRIPT_INVALID, why);
        let unreadable = |error| invalid(format!("the model's script is not valid: {error}"));
        let text = text::decode(bytes, "the model's script".as_ref())?;
        let loose: Value = serde_json::from_str(&text).map_err(unreadable)?;
        if let Some(version) = loose["version"].as_u64().filter(|it| *it != u64::from(VERSION)) {
            let why =
                format!("the model's script has version {version}; this wfbench reads {VERSION}");
            return Err(invalid(why));
        }
        serde_json::from_str(&text).map_err(unreadable)
    }

    pub fn turn(&self, spec: &SessionSpec, request: &Request) -> ScriptedTurn {
        let conversation = self.conversations.iter().find(|it| it.when.hold(spec, request));
        conversation.and_then(|it| it.turns.get(turns_taken(request))).cloned().unwrap_or_default()
    }
}

impl Conditions {
    fn hold(&self, spec: &SessionSpec, request: &Request) -> bool {
        fn among<T: PartialEq>(list: &[T], value: T) -> bool {
            list.is_empty() || list.contains(&value)
        }
        among(&self.task, spec.cell.task.to_string())
            && among(&self.arm, spec.cell.arm.to_string())
            && among(&self.run, spec.cell.run)
            && among(&self.step, spec.step)
            && self.contains.iter().all(|text| request.mentions(text))
            && !self.lacks.iter().any(|text| request.mentions(text))
    }
}

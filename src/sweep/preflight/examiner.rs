//! The scripted model's part in a rehearsal: it tries the agent's basic tools, and keeps what it
//! was sent.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::agent::builtin::{list, text};
use crate::agent::drill::{Drill, DrillTool};
use crate::gateway::dialect::Request;
use crate::gateway::{ScriptedCall, ScriptedTurn, Upstream};
use crate::sandbox::WORKSPACE;

/// An agent may let a command that only reads pass its rules, so this one writes too.
const COMMAND: &str = r#"mkdir -p /tmp/wfbench && echo wfbench-"answers""#;
pub const COMMAND_OUTPUT: &str = "wfbench-answers";
pub const WRITTEN_FILE: &str = "wfbench-preflight.txt";

#[derive(Clone, Copy, PartialEq)]
pub enum Ability {
    Run,
    Write,
}

impl Ability {
    pub fn tools(self, drill: &Drill) -> &'static [DrillTool] {
        match self {
            Self::Run => drill.shells,
            Self::Write => drill.writers,
        }
    }

    fn argument(self) -> String {
        match self {
            Self::Run => COMMAND.to_owned(),
            Self::Write => format!("{WORKSPACE}/{WRITTEN_FILE}"),
        }
    }
}

pub struct Examiner {
    drill: &'static Drill,
    pub abilities: Vec<Ability>,
    /// The first request that offered tools, and the abilities that were tried in answer.
    opening: OnceLock<(Request, Vec<Ability>)>,
    /// A request with no tools is usually a side call, such as for a title.
    toolless: OnceLock<Request>,
    results: OnceLock<Vec<String>>,
}

impl Examiner {
    pub fn new(drill: &'static Drill, may_write: bool) -> Arc<Self> {
        let abilities = [Ability::Run].into_iter().chain(may_write.then_some(Ability::Write));
        Arc::new(Self {
            drill,
            abilities: abilities.filter(|it| !it.tools(drill).is_empty()).collect(),
            opening: OnceLock::new(),
            toolless: OnceLock::new(),
            results: OnceLock::new(),
        })
    }

    pub fn upstream(self: &Arc<Self>) -> Upstream {
        let examiner = Arc::clone(self);
        Upstream::improvised(move |request| ScriptedTurn {
            calls: examiner.calls(request),
            ..ScriptedTurn::default()
        })
    }

    fn calls(&self, request: &Request) -> Vec<ScriptedCall> {
        let (offered, results) = (offered_tools(request), tool_results(&request.body));
        if offered.is_empty() {
            self.toolless.get_or_init(|| request.clone());
        } else if !results.is_empty() {
            self.results.get_or_init(|| results);
        } else {
            let calls = self.abilities.iter().filter_map(|ability| {
                let tool = ability.tools(self.drill).iter().find(|it| offered.contains(it.name))?;
                let input = (tool.input)(&ability.argument());
                Some((*ability, ScriptedCall { tool: tool.name.to_owned(), input }))
            });
            let (tried, calls) = calls.unzip();
            self.opening.get_or_init(|| (request.clone(), tried));
            return calls;
        }
        Vec::new()
    }

    pub fn first_request(&self) -> Option<&Request> {
        self.opening.get().map(|(request, _)| request).or(self.toolless.get())
    }

    /// The agent has nothing more to show. Its ending could be slow, or a hook could forbid it.
    pub fn is_satisfied(&self) -> bool {
        self.results.get().is_some() || self.opening.get().is_some_and(|it| it.1.is_empty())
    }

    pub fn has_tried(&self, ability: Ability) -> bool {
        self.opening.get().is_some_and(|(_, tried)| tried.contains(&ability))
    }

    /// `None` if no request brought the result back.
    pub fn result(&self, ability: Ability) -> Option<&str> {
        let at = self.opening.get()?.1.iter().position(|tried| *tried == ability)?;
        self.results.get()?.get(at).map(String::as_str)
    }
}

/// The names of a request's tools, and of its groups of tools.
pub fn offered_tools(request: &Request) -> BTreeSet<&str> {
    let added = list(&request.body["input"]).iter().map(|item| &item["tools"]);
    let mut waiting = Vec::from_iter(added.chain([&request.body["tools"]]).flat_map(list));
    let mut names = BTreeSet::new();
    while let Some(tool) = waiting.pop() {
        names.extend(tool["name"].as_str().or(tool["function"]["name"].as_str()));
        waiting.extend(list(&tool["tools"]).iter().chain(list(&tool["functionDeclarations"])));
    }
    names
}

fn tool_results(body: &Value) -> Vec<String> {
    let messages = ["messages", "input", "contents"].into_iter().flat_map(|key| list(&body[key]));
    let parts = messages
        .flat_map(|it| [it].into_iter().chain(list(&it["content"])).chain(list(&it["parts"])));
    let results = parts.filter_map(|part| match part["type"].as_str() {
        Some("tool_result") => Some(&part["content"]),
        Some("function_call_output" | "custom_tool_call_output") => Some(&part["output"]),
        _ if part["role"] == "tool" => Some(&part["content"]),
        _ => part.pointer("/functionResponse/response").map(|it| it.get("error").unwrap_or(it)),
    });
    results.map(text).collect()
}

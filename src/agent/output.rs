//! What an agent printed, as transcript events and the few facts that a cell needs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, Read};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::context::SKILL_TOOLS;
use crate::model::transcript::Event;
use crate::model::usage::{Claim, Tokens};
use crate::model::{IoContext, Result};

/// Plain output is passed on in pieces of about this size.
const PIECE_BYTES: usize = 1 << 20;

/// Takes each event as soon as it is complete.
pub type Sink<'a> = &'a mut dyn FnMut(Event) -> Result<()>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentOutput {
    /// The events that have not been passed on yet.
    pub(super) events: Vec<Event>,
    /// The name and the input of each call that has no result yet.
    pub(super) open_calls: BTreeMap<String, (String, Value)>,
    pub claim: Option<Claim>,
    pub final_reply: Option<String>,
    /// Skills that were loaded, not merely asked for. A plugin's is named `plugin:skill`.
    pub skills_used: BTreeSet<String>,
    /// For each tool, how its calls ended.
    pub(super) calls: BTreeMap<String, Calls>,
    /// For each MCP server that the agent spoke of, whether it started.
    pub servers_started: BTreeMap<String, bool>,
    /// The agent's id for this conversation. A reply uses the id to resume.
    pub conversation: Option<String>,
    /// The agent's own report that it ended badly.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Calls {
    pub made: u64,
    pub failed: u64,
}

/// Reads one of an agent's JSON events. Returns `None` for an unknown event.
pub type Parser = fn(&Value, &mut AgentOutput) -> Option<()>;

impl AgentOutput {
    /// Reads plain text, such as standard error.
    pub fn of_text(text: impl BufRead, sink: Sink) -> Result<Self> {
        Self::of(text, None, sink)
    }

    pub(super) fn of(mut stdout: impl BufRead, parser: Option<Parser>, sink: Sink) -> Result<Self> {
        let (mut output, mut line) = (Self::default(), Vec::new());
        // An event must be read whole, but plain text may have no line ends at all.
        let limit = if parser.is_some() { u64::MAX } else { PIECE_BYTES as u64 };
        loop {
            let count = stdout.by_ref().take(limit).read_until(b'\n', &mut line);
            let is_cut = count.cannot("read", "the agent's output")? as u64 == limit;
            if line.is_empty() {
                break;
            }
            let rest = line.split_off(if is_cut { good_cut(&line) } else { line.len() });
            output.add_line(&String::from_utf8_lossy(&line), parser);
            line = rest;
            // The next line may add to the last event, unless that is a call or its result.
            let last = output.events.last();
            let kept = last
                .is_some_and(|it| !matches!(it, Event::ToolCall { .. } | Event::ToolResult { .. }));
            output.pass_on(output.events.len() - usize::from(kept), sink)?;
        }
        output.pass_on(output.events.len(), sink)?;
        output.open_calls.clear();
        Ok(output)
    }

    fn add_line(&mut self, line: &str, parser: Option<Parser>) {
        let Some(parse) = parser else { return self.add_stdout(line) };
        match serde_json::from_str(line) {
            Ok(event @ Value::Object(_)) => {
                if parse(&event, self).is_none() {
                    self.events.push(Event::Other { event });
                }
            }
            _ if line.trim().is_empty() => {}
            _ => self.add_stdout(line),
        }
    }

    fn pass_on(&mut self, count: usize, sink: Sink) -> Result<()> {
        for event in self.events.drain(..count) {
            match &event {
                Event::ToolCall { id, name, input } => {
                    self.calls.entry(name.clone()).or_default().made += 1;
                    self.open_calls.insert(id.clone(), (name.clone(), input.clone()));
                }
                Event::ToolResult { id, output, is_error } => match self.open_calls.remove(id) {
                    Some((name, _)) if *is_error => self.calls.entry(name).or_default().failed += 1,
                    Some((name, input)) => {
                        self.skills_used.extend(skills_loaded(&name, &input, output))
                    }
                    None => {}
                },
                _ => {}
            }
            sink(event)?;
        }
        Ok(())
    }

    pub(super) fn add_stdout(&mut self, more: &str) {
        match self.events.last_mut() {
            Some(Event::Output { text, .. }) if text.len() < PIECE_BYTES => text.push_str(more),
            _ if more.is_empty() => {}
            last => {
                let continued = matches!(last, Some(Event::Output { .. }));
                self.events.push(Event::Output { text: more.to_owned(), continued });
            }
        }
    }

    pub(super) fn add_message(&mut self, text: &str) {
        self.final_reply = Some(text.to_owned());
        self.events.push(Event::Assistant { text: text.to_owned() });
    }

    pub(super) fn add_reasoning(&mut self, text: &str) {
        self.events.push(Event::Reasoning { text: text.to_owned() });
    }

    pub(super) fn add_tool_call(&mut self, id: &str, name: &str, input: Value) {
        self.events.push(Event::ToolCall { id: id.to_owned(), name: name.to_owned(), input });
    }

    pub(super) fn add_tool_result(&mut self, id: &str, output: String, is_error: bool) {
        self.events.push(Event::ToolResult { id: id.to_owned(), output, is_error });
    }

    /// Records an error that the agent may still recover from.
    pub(super) fn add_error(&mut self, text: String) {
        let event = Event::Error { text };
        if self.events.last() != Some(&event) {
            self.events.push(event);
        }
    }

    pub(super) fn fail(&mut self, text: String) {
        self.failure = Some(text.clone());
        self.add_error(text);
    }

    /// Adds to the tokens that the agent claims.
    pub(super) fn add_tokens(&mut self, tokens: Tokens) -> &mut Claim {
        let claim = self.claim.get_or_insert_default();
        *claim.tokens.get_or_insert_default() += tokens;
        claim
    }
}

/// Where to cut a line that is too long: after a word if possible, so that no key is split, and
/// otherwise between two characters.
fn good_cut(line: &[u8]) -> usize {
    let ends_word = |byte: &u8| byte.is_ascii_whitespace() || b"\"',;".contains(byte);
    let after_word = line.iter().rposition(ends_word).map(|at| at + 1);
    let last_character = || line.iter().rposition(|byte| byte & 0xc0 != 0x80).filter(|at| *at > 0);
    after_word.or_else(last_character).unwrap_or(line.len())
}

/// Adds two claims. A sum is unknown if either part is unknown.
pub fn add(one: Claim, other: Claim) -> Claim {
    Claim {
        tokens: one.tokens.zip(other.tokens).map(|(mut sum, more)| {
            sum += more;
            sum
        }),
        cost_usd: one.cost_usd.zip(other.cost_usd).map(|(sum, more)| sum + more),
        num_turns: one.num_turns.zip(other.num_turns).map(|(sum, more)| sum.saturating_add(more)),
    }
}

/// A skill is used when a skill tool loads it, or when any tool reads the top of its `SKILL.md`.
/// Codex has no skill tool, and always reads the file.
fn skills_loaded(tool: &str, input: &Value, output: &str) -> Vec<String> {
    static SKILL_FILE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"skills/([\w.-]+)/SKILL\.md").expect("the pattern is valid"));
    match tool {
        _ if SKILL_TOOLS.contains(&tool) => {
            let name = input["skill"].as_str().or(input["name"].as_str());
            Vec::from_iter(name.map(|name| name.trim_start_matches('/').to_owned()))
        }
        _ if output.contains("description:") => {
            SKILL_FILE.captures_iter(&input.to_string()).map(|path| path[1].to_owned()).collect()
        }
        _ => Vec::new(),
    }
}

/// The text in a string, or in a list of content blocks. Anything else stays JSON.
pub fn text(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text).collect::<Vec<_>>().join("\n"),
        _ => match (content["text"].as_str(), content["type"].as_str()) {
            (Some(text), _) => text.to_owned(),
            (None, Some(kind @ ("image" | "audio" | "document"))) => format!("[{kind}]"),
            (None, _) => content.to_string(),
        },
    }
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

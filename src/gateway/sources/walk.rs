//! Reads a request's structure, in the order in which the provider caches it.
//!
//! The dialects give their items and blocks different types and keys, so one reader serves all.

use std::collections::HashMap;

use serde_json::Value;

use super::frames::Setting;
use super::{Split, Splitter, bounded, tokens};
use crate::gateway::dialect::Dialect;
use crate::model::context::SKILL_TOOLS;
use crate::model::source::Source;

/// What a provider adds around each message, call and result.
const FRAMING_TOKENS: f64 = 4.0;
/// The agents' own notes, which they send as the user. These may quote the prompt.
const WRAPPERS: [&str; 3] = ["<system-reminder>", "<session_context>", "<environment_context>"];

#[derive(Clone, Copy)]
enum Voice<'a> {
    System,
    /// Codex gives a hook's output this role, with no mark.
    LateDeveloper,
    User,
    Model,
    Result(&'a Source),
}

struct Walk<'a> {
    splitter: &'a mut Splitter,
    split: Split,
    /// Whose the result of each call is, by the call's id.
    calls: HashMap<&'a str, Source>,
    /// Tools that the model gets only where a result refers to them.
    deferred: HashMap<&'a str, &'a Value>,
    has_heard_user: bool,
}

pub fn request(splitter: &mut Splitter, dialect: Dialect, body: &Value) -> Split {
    let (calls, deferred) = (HashMap::new(), HashMap::new());
    let mut walk =
        Walk { splitter, split: Split::default(), calls, deferred, has_heard_user: false };
    let (system, conversation) = match dialect {
        Dialect::Anthropic | Dialect::OpenaiChat => (&body["system"], &body["messages"]),
        Dialect::OpenaiResponses => (&body["instructions"], &body["input"]),
        Dialect::Gemini => {
            let system = either(body, &["systemInstruction", "system_instruction"]);
            walk.content(system.get("parts").unwrap_or(system), Voice::System);
            (&Value::Null, &body["contents"])
        }
    };
    walk.tools(&body["tools"], &Source::Agent);
    walk.content(system, Voice::System);
    walk.content(conversation, Voice::User);
    let held = either(body, &["previous_response_id", "cachedContent", "cached_content"]);
    Split { continues: !held.is_null(), ..walk.split }
}

impl<'a> Walk<'a> {
    fn tools(&mut self, tools: &'a Value, owner: &Source) {
        for tool in list(tools) {
            match tool["name"].as_str() {
                Some(name) if tool["defer_loading"] == true => {
                    self.deferred.insert(name, tool);
                }
                _ => self.tool(tool, owner),
            }
        }
    }

    fn tool(&mut self, tool: &'a Value, owner: &Source) {
        let tool = tool.get("function").unwrap_or(tool);
        let name = tool["name"].as_str().unwrap_or_default();
        let owner = match owner {
            Source::Agent => self.splitter.landmarks.server_of_tool(name).unwrap_or(Source::Agent),
            server => server.clone(),
        };
        for (key, value) in tool.as_object().into_iter().flatten() {
            match (key.as_str(), value) {
                ("tools" | "functionDeclarations" | "function_declarations", _) => {
                    list(value).iter().for_each(|tool| self.tool(tool, &owner));
                }
                ("cache_control" | "defer_loading" | "eager_input_streaming" | "strict", _) => {}
                // Some agents list their skills or their servers' tools in a description.
                ("description", Value::String(text)) => self.text(text, &owner, Setting::Message),
                _ => self.json(value, &owner),
            }
        }
        self.split.add(&owner, FRAMING_TOKENS);
    }

    fn content(&mut self, content: &'a Value, voice: Voice) {
        for block in list(content) {
            match block {
                Value::String(text) => self.speech(text, voice),
                _ => self.block(block, voice),
            }
        }
    }

    fn block(&mut self, block: &'a Value, voice: Voice) {
        let kind = block["type"].as_str().unwrap_or_default();
        let owner = match voice {
            Voice::System | Voice::LateDeveloper => &Source::Agent,
            Voice::User => &Source::Other,
            Voice::Model => &Source::History,
            Voice::Result(source) => source,
        };
        let sealed = ["encrypted_content", "signature", "thoughtSignature"];
        let sealed = either(block, &sealed).as_str().map_or(0.0, tokens::in_sealed);
        self.split.add(&Source::History, sealed);

        let gemini_call = either(block, &["functionCall", "function_call"]);
        let gemini_result = either(block, &["functionResponse", "function_response"]);
        if let Some(text) = block["text"].as_str() {
            self.speech(text, voice);
        } else if matches!(kind, "thinking" | "reasoning" | "compaction") {
            // The readable part is a summary of the sealed part, if there is one.
            if sealed == 0.0 {
                self.content(either(block, &["thinking", "content", "summary"]), Voice::Model);
            }
        } else if kind == "redacted_thinking" {
            self.split.add(&Source::History, block["data"].as_str().map_or(0.0, tokens::in_sealed));
        } else if let Some(data) = attachment(block) {
            self.split.add(owner, tokens::in_file(data));
        } else if kind == "tool_reference" {
            let tool = block["tool_name"].as_str().and_then(|name| self.deferred.remove(name));
            tool.into_iter().for_each(|tool| self.tool(tool, &Source::Agent));
        } else if block["tools"].is_array() {
            list(&block["tools"]).iter().for_each(|tool| self.tool(tool, &Source::Agent));
        } else if kind.ends_with("tool_use") || kind.ends_with("_call") {
            self.call(block);
        } else if !gemini_call.is_null() && block["role"].is_null() {
            self.call(gemini_call);
        } else if !gemini_result.is_null() {
            self.result(gemini_result);
        } else if kind.ends_with("_result") || kind.ends_with("_output") || block["role"] == "tool"
        {
            self.result(block);
        } else if !either(block, &["role", "parts"]).is_null() {
            self.message(block);
        } else {
            self.json(block, owner);
        }
    }

    fn message(&mut self, message: &'a Value) {
        let voice = match message["role"].as_str().unwrap_or("user") {
            "assistant" | "model" => Voice::Model,
            "developer" if self.has_heard_user => Voice::LateDeveloper,
            "developer" | "system" => Voice::System,
            _ => Voice::User,
        };
        self.has_heard_user |= matches!(voice, Voice::User);
        self.content(&message["reasoning_content"], Voice::Model);
        self.content(either(message, &["content", "parts"]), voice);
        list(&message["tool_calls"]).iter().for_each(|call| self.call(call));
        for change in list(&message["tool_changes"]) {
            self.tools(&change["tool"]["definition"], &Source::Agent);
        }
        if let Some(last) = self.split.parts.last_mut() {
            last.tokens += FRAMING_TOKENS;
        }
    }

    fn call(&mut self, call: &'a Value) {
        let function = call.get("function").unwrap_or(call);
        let kind = call["type"].as_str().unwrap_or_default().trim_end_matches("_call");
        let name = function["name"].as_str().unwrap_or(kind);
        let input = either(function, &["input", "arguments", "args", "action", "operation"]);
        let text = input.as_str().map_or_else(|| input.to_string(), String::from);
        self.split.add(&Source::History, FRAMING_TOKENS + tokens::in_text(name));
        self.text(&text, &Source::History, Setting::ToolResult);

        let landmarks = &self.splitter.landmarks;
        let skill = if SKILL_TOOLS.contains(&name) {
            let input: Value = serde_json::from_str(&text).unwrap_or_default();
            either(&input, &["skill", "name"]).as_str().and_then(|name| landmarks.skill(name))
        } else {
            // Codex has no such tool, and every agent reads a skill's other files as plain files.
            landmarks.skill_in_path(&text)
        };
        let source = skill.unwrap_or_else(|| match call["namespace"].as_str() {
            Some(server) if server.starts_with("mcp__") => {
                Source::Tool(bounded(&format!("{}__{name}", server.trim_end_matches('_'))))
            }
            _ => Source::Tool(bounded(name)),
        });
        self.calls.insert(either(call, &["call_id", "id"]).as_str().unwrap_or(name), source);
    }

    fn result(&mut self, result: &'a Value) {
        let id = either(result, &["tool_use_id", "call_id", "tool_call_id", "id", "name"]);
        let known = id.as_str().and_then(|id| self.calls.get(id)).cloned();
        let named = || result["name"].as_str().map(|name| Source::Tool(bounded(name)));
        let source = known.or_else(named).unwrap_or(Source::Other);
        self.split.add(&source, FRAMING_TOKENS);
        self.content(either(result, &["content", "output", "parts"]), Voice::Result(&source));
        for (_, value) in result["response"].as_object().into_iter().flatten() {
            match value {
                Value::String(text) => self.speech(text, Voice::Result(&source)),
                _ => self.json(value, &source),
            }
        }
    }

    fn speech(&mut self, text: &str, voice: Voice) {
        let start = text.trim_start();
        let is_wrapped = WRAPPERS.iter().any(|wrapper| start.starts_with(wrapper));
        // A wrapper may be followed by the prompt, in the same text.
        let unwrapped = text.rsplit("</system-reminder>").next().filter(|it| it.len() < text.len());
        let spoken = if is_wrapped { unwrapped.unwrap_or_default() } else { text };
        let (owner, setting) = match voice {
            Voice::Result(source) => (source, Setting::ToolResult),
            Voice::Model => (&Source::History, Setting::ToolResult),
            Voice::User if self.splitter.landmarks.is_prompt(spoken) => {
                (&Source::Prompt, Setting::Message)
            }
            Voice::System => (&Source::Agent, Setting::Message),
            _ if start.starts_with('<') => (&Source::Agent, Setting::Message),
            Voice::LateDeveloper => (&Source::Hooks, Setting::Message),
            Voice::User => (&Source::Other, Setting::Message),
        };
        self.text(text, owner, setting);
    }

    fn text(&mut self, text: &str, owner: &Source, setting: Setting) {
        for part in self.splitter.text(text, owner, setting) {
            self.split.add(&part.source, part.tokens);
        }
    }

    fn json(&mut self, value: &Value, owner: &Source) {
        self.text(&value.to_string(), owner, Setting::ToolResult);
    }
}

/// The data of an image or a document.
fn attachment(block: &Value) -> Option<&str> {
    let holder = ["source", "image_url", "file", "input_audio", "inlineData", "inline_data"];
    let holder = either(block, &holder);
    let data = either(holder, &["data", "url", "file_data"]).as_str();
    let data = data.or(holder.as_str()).or(block["file_data"].as_str());
    data.filter(|_| holder["type"] != "text")
}

/// The first of these members that is set.
fn either<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &object[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// One item may stand in the place of a list.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        item => std::slice::from_ref(item),
    }
}

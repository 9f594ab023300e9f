//! Requests and replies in the APIs that the loop speaks: Messages, Responses and Chat Completions.
//!
//! The history keeps each reply as it came, because providers want their reasoning blocks back.

use serde_json::{Value, json};

use super::Result;
use super::tools::Tool;
use crate::agent::builtin::{LoopConfig, count, list, text};
use crate::gateway::dialect::Dialect;
use crate::model::usage::Tokens;

/// The Messages API requires a limit. Every current model accepts this value without streaming.
const MAX_TOKENS: u32 = 16_000;

pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub input: Value,
}

pub struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
}

#[derive(Default)]
pub struct Reply {
    /// What to add to the history. An empty message is left out, because the Messages API would
    /// refuse it.
    pub messages: Vec<Value>,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub tokens: Tokens,
}

pub enum ApiFormat<'a> {
    Messages(&'a LoopConfig),
    /// OpenAI's current models take tools together with reasoning only in this API.
    Responses(&'a LoopConfig),
    Chat(&'a LoopConfig),
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

impl<'a> ApiFormat<'a> {
    pub fn new(config: &'a LoopConfig) -> Self {
        match config.dialect {
            Dialect::Anthropic => Self::Messages(config),
            Dialect::OpenaiResponses => Self::Responses(config),
            Dialect::OpenaiChat | Dialect::Gemini => Self::Chat(config),
        }
    }

    pub fn path(&self) -> &'static str {
        match self {
            Self::Messages(_) => "/v1/messages",
            Self::Responses(_) => "/v1/responses",
            Self::Chat(_) => "/v1/chat/completions",
        }
    }

    pub fn request(&self, system: &str, history: &[Value], tools: &[Tool]) -> Value {
        match self {
            Self::Messages(config) => messages_request(config, system, history, tools),
            Self::Responses(config) => responses_request(config, system, history, tools),
            Self::Chat(config) => chat_request(config, system, history, tools),
        }
    }

    pub fn reply(&self, body: &Value) -> Result<Reply> {
        let reply = match self {
            Self::Messages(_) => messages_reply(body),
            Self::Responses(_) => responses_reply(body),
            Self::Chat(_) => chat_reply(body),
        };
        reply.ok_or_else(|| format!("the reply holds no message: {body}"))
    }

    pub fn answers(&self, answers: Vec<ToolResult>) -> Vec<Value> {
        let each = answers.into_iter().map(|ToolResult { id, output, is_error }| match self {
            Self::Messages(_) => json!({
                "type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error,
            }),
            Self::Responses(_) => {
                json!({"type": "function_call_output", "call_id": id, "output": output})
            }
            Self::Chat(_) => json!({"role": "tool", "tool_call_id": id, "content": output}),
        });
        match self {
            Self::Messages(_) => vec![json!({"role": "user", "content": Value::from_iter(each)})],
            Self::Responses(_) | Self::Chat(_) => each.collect(),
        }
    }
}

fn messages_request(config: &LoopConfig, system: &str, history: &[Value], tools: &[Tool]) -> Value {
    let mut messages = history.to_vec();
    // Marking the newest block caches the whole conversation for the next request.
    let blocks = messages.last_mut().and_then(|message| message["content"].as_array_mut());
    if let Some(newest) = blocks.and_then(|blocks| blocks.last_mut()) {
        newest["cache_control"] = json!({"type": "ephemeral"});
    }
    let tools = tools.iter().map(|Tool { name, description, schema }| {
        json!({"name": name, "description": description, "input_schema": schema})
    });
    let mut request = json!({
        "model": config.model,
        "max_tokens": MAX_TOKENS,
        "system": system,
        "messages": messages,
        "tools": Value::from_iter(tools),
    });
    if let Some(effort) = &config.effort {
        request["output_config"] = json!({"effort": effort});
    }
    request
}

fn messages_reply(body: &Value) -> Option<Reply> {
    let (blocks, usage) = (body["content"].as_array()?, &body["usage"]);
    let mut reply = Reply {
        messages: Vec::from_iter(
            (!blocks.is_empty()).then(|| json!({"role": "assistant", "content": blocks})),
        ),
        tokens: Tokens {
            input_tokens: count(&usage["input_tokens"]),
            cache_read_input_tokens: count(&usage["cache_read_input_tokens"]),
            cache_creation_input_tokens: count(&usage["cache_creation_input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
        },
        ..Reply::default()
    };
    for block in blocks {
        match block["type"].as_str() {
            Some("text") => reply.text += &text(block),
            Some("thinking") => reply.reasoning += &text(&block["thinking"]),
            Some("tool_use") => reply.calls.push(ToolCall {
                id: text(&block["id"]),
                name: text(&block["name"]),
                input: block["input"].clone(),
            }),
            _ => {}
        }
    }
    Some(reply)
}

fn responses_request(
    config: &LoopConfig,
    system: &str,
    history: &[Value],
    tools: &[Tool],
) -> Value {
    // A strict tool would need a schema that few MCP servers have.
    let tools = tools.iter().map(|Tool { name, description, schema }| {
        json!({
            "type": "function", "name": name, "description": description, "parameters": schema,
            "strict": false,
        })
    });
    let mut request = json!({
        "model": config.model,
        "instructions": system,
        "input": history,
        "tools": Value::from_iter(tools),
        "store": false,
    });
    // The provider stores nothing, so the reasoning travels in the history. A model that cannot
    // reason refuses to be asked for it.
    if !config.model.starts_with("gpt-4") && !config.model.starts_with("gpt-3") {
        request["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = &config.effort {
        request["reasoning"] = json!({"effort": effort});
    }
    request
}

fn responses_reply(body: &Value) -> Option<Reply> {
    let (items, usage) = (body["output"].as_array()?, &body["usage"]);
    let [read, written] = ["cached_tokens", "cache_write_tokens"]
        .map(|key| count(&usage["input_tokens_details"][key]));
    let tokens = Tokens {
        input_tokens: count(&usage["input_tokens"]).saturating_sub(read).saturating_sub(written),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
        output_tokens: count(&usage["output_tokens"]),
    };
    let mut reply = Reply { messages: items.clone(), tokens, ..Reply::default() };
    for item in items {
        match item["type"].as_str() {
            Some("message") => reply.text += &text(&item["content"]),
            Some("reasoning") => reply.reasoning += &text(&item["summary"]),
            Some("function_call") => reply.calls.push(function_call(&item["call_id"], item)),
            _ => {}
        }
    }
    Some(reply)
}

/// Small models write broken JSON. It is passed on, and the tool's error names the missing field.
fn function_call(id: &Value, function: &Value) -> ToolCall {
    let arguments = &function["arguments"];
    let parsed = arguments.as_str().and_then(|json| serde_json::from_str(json).ok());
    let input = parsed.unwrap_or_else(|| arguments.clone());
    ToolCall { id: text(id), name: text(&function["name"]), input }
}

fn chat_request(config: &LoopConfig, system: &str, history: &[Value], tools: &[Tool]) -> Value {
    let messages = [&[json!({"role": "system", "content": system})], history].concat();
    let tools = tools.iter().map(|Tool { name, description, schema }| {
        let function = json!({"name": name, "description": description, "parameters": schema});
        json!({"type": "function", "function": function})
    });
    let mut request =
        json!({"model": config.model, "messages": messages, "tools": Value::from_iter(tools)});
    if let Some(effort) = &config.effort {
        request["reasoning_effort"] = json!(effort);
    }
    request
}

fn chat_reply(body: &Value) -> Option<Reply> {
    let (message, usage) = (body["choices"][0].get("message")?, &body["usage"]);
    let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]);
    let calls =
        list(&message["tool_calls"]).iter().map(|it| function_call(&it["id"], &it["function"]));
    Some(Reply {
        messages: vec![message.clone()],
        text: text(&message["content"]),
        reasoning: text(message.get("reasoning_content").unwrap_or(&message["reasoning"])),
        calls: calls.collect(),
        tokens: Tokens {
            input_tokens: count(&usage["prompt_tokens"]).saturating_sub(cached),
            cache_read_input_tokens: cached,
            cache_creation_input_tokens: 0,
            output_tokens: count(&usage["completion_tokens"]),
        },
    })
}

//! A model's answer in the form of each API: as one body, and as the events of a stream.
//!
//! The tests' mock provider includes this file too, so it uses nothing else of the crate.

use serde_json::{Value, json};

pub struct Answer<'a> {
    /// Sets the ids of this answer and its calls apart from those of other answers.
    pub id: &'a str,
    pub model: &'a str,
    pub say: Option<&'a str>,
    /// Each tool's name and input. For Responses, a name may be `namespace.tool`, and a string as
    /// input calls a custom tool.
    pub calls: Vec<(&'a str, &'a Value)>,
    pub usage: Usage,
}

/// `input` leaves out cached tokens. `output` includes `reasoning`.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

pub struct Forms {
    pub whole: Value,
    pub events: Vec<Value>,
}

impl Usage {
    fn prompt(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

impl Forms {
    /// The events as a server sends them.
    pub fn frames(&self) -> impl Iterator<Item = String> {
        self.events.iter().map(|event| match (event.as_str(), event["type"].as_str()) {
            (Some(word), _) => format!("data: {word}\n\n"),
            (None, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
            (None, None) => format!("data: {event}\n\n"),
        })
    }
}

impl Answer<'_> {
    /// Each call's id, tool and input.
    fn numbered(&self, prefix: &str) -> impl Iterator<Item = (String, &str, &Value)> {
        let calls = self.calls.iter().enumerate();
        calls.map(move |(at, (tool, input))| (format!("{prefix}_{}_{at}", self.id), *tool, *input))
    }

    pub fn anthropic(&self) -> Forms {
        let said = self.say.map(|text| json!({"type": "text", "text": text}));
        let calls = self.numbered("toolu").map(
            |(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        );
        let content = Vec::from_iter(said.into_iter().chain(calls));
        let stop = if self.calls.is_empty() { "end_turn" } else { "tool_use" };
        let message = |content: &[Value], stop: Option<&str>, output: u64| {
            json!({
                "id": format!("msg_{}", self.id), "type": "message", "role": "assistant",
                "model": self.model, "content": content, "stop_reason": stop, "stop_sequence": null,
                "usage": {
                    "input_tokens": self.usage.input,
                    "cache_read_input_tokens": self.usage.cache_read,
                    "cache_creation_input_tokens": self.usage.cache_write,
                    "output_tokens": output,
                },
            })
        };
        let mut events = vec![json!({"type": "message_start", "message": message(&[], None, 1)})];
        for (index, mut block) in content.iter().cloned().enumerate() {
            let delta = if block["type"] == "text" {
                let text = std::mem::replace(&mut block["text"], json!(""));
                json!({"type": "text_delta", "text": text})
            } else {
                let input = std::mem::replace(&mut block["input"], json!({}));
                json!({"type": "input_json_delta", "partial_json": input.to_string()})
            };
            events.extend([
                json!({"type": "content_block_start", "index": index, "content_block": block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]);
        }
        events.extend([
            json!({
                "type": "message_delta",
                "delta": {"stop_reason": stop, "stop_sequence": null},
                "usage": {"output_tokens": self.usage.output},
            }),
            json!({"type": "message_stop"}),
        ]);
        Forms { whole: message(&content, Some(stop), self.usage.output), events }
    }

    pub fn responses(&self) -> Forms {
        let said = self.say.map(|text| {
            let item = json!({
                "type": "message", "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            });
            (item, "response.output_text.delta", text.to_owned())
        });
        let calls = self.numbered("call").map(|(id, name, input)| match input.as_str() {
            Some(text) => (
                json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": text}),
                "response.custom_tool_call_input.delta",
                text.to_owned(),
            ),
            None => {
                let mut item = json!({
                    "type": "function_call", "call_id": id, "status": "completed",
                    "name": name, "arguments": input.to_string(),
                });
                if let Some((namespace, name)) = name.split_once('.') {
                    (item["namespace"], item["name"]) = (json!(namespace), json!(name));
                }
                (item, "response.function_call_arguments.delta", input.to_string())
            }
        });
        let response = |status: &str, output: &[Value], usage: Value| {
            json!({
                "id": format!("resp_{}", self.id), "object": "response", "created_at": 0,
                "model": self.model, "status": status, "output": output, "usage": usage,
            })
        };
        let opened = response("in_progress", &[], Value::Null);
        let (mut events, mut items) =
            (vec![json!({"type": "response.created", "response": opened})], Vec::new());
        for (at, (mut item, kind, delta)) in said.into_iter().chain(calls).enumerate() {
            item["id"] = json!(format!("item_{}_{at}", self.id));
            let mut opening = item.clone();
            opening.get_mut("content").into_iter().for_each(|content| *content = json!([]));
            events.extend([
                json!({"type": "response.output_item.added", "output_index": at, "item": opening}),
                json!({
                    "type": kind, "item_id": item["id"], "output_index": at, "content_index": 0,
                    "delta": delta,
                }),
                json!({"type": "response.output_item.done", "output_index": at, "item": item}),
            ]);
            items.push(item);
        }
        let usage = json!({
            "input_tokens": self.usage.prompt(),
            "input_tokens_details": {"cached_tokens": self.usage.cache_read},
            "output_tokens": self.usage.output,
            "output_tokens_details": {"reasoning_tokens": self.usage.reasoning},
            "total_tokens": self.usage.prompt() + self.usage.output,
        });
        let whole = response("completed", &items, usage);
        events.push(json!({"type": "response.completed", "response": whole}));
        Forms { whole, events }
    }

    /// A stream reports its usage only if the `request` asks for that.
    pub fn chat(&self, request: &Value) -> Forms {
        let calls = self.numbered("call").enumerate().map(|(at, (id, name, input))| {
            let function = json!({"name": name, "arguments": input.to_string()});
            json!({"index": at, "id": id, "type": "function", "function": function})
        });
        let (mut message, mut finish) = (json!({"role": "assistant", "content": self.say}), "stop");
        if !self.calls.is_empty() {
            (message["tool_calls"], finish) = (calls.collect(), "tool_calls");
        }
        let usage = json!({
            "prompt_tokens": self.usage.prompt(),
            "prompt_tokens_details": {"cached_tokens": self.usage.cache_read},
            "completion_tokens": self.usage.output,
            "total_tokens": self.usage.prompt() + self.usage.output,
        });
        let body = |object: &str, choices: Value, usage: &Value| {
            json!({
                "id": format!("chatcmpl-{}", self.id), "object": object, "created": 0,
                "model": self.model, "choices": choices, "usage": usage,
            })
        };
        let chunk = |choices: Value, usage: &Value| body("chat.completion.chunk", choices, usage);
        let mut events = vec![
            chunk(json!([{"index": 0, "delta": message, "finish_reason": null}]), &Value::Null),
            chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish}]), &Value::Null),
        ];
        let asks_for_usage = request["stream_options"]["include_usage"] == true;
        events.extend(asks_for_usage.then(|| chunk(json!([]), &usage)));
        events.push(json!("[DONE]"));
        let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
        Forms { whole: body("chat.completion", choices, &usage), events }
    }

    pub fn gemini(&self) -> Forms {
        let said = self.say.map(|text| json!({"text": text}));
        let calls = (self.calls.iter())
            .map(|(name, input)| json!({"functionCall": {"name": name, "args": input}}));
        let content =
            json!({"role": "model", "parts": Value::from_iter(said.into_iter().chain(calls))});
        let whole = json!({
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "modelVersion": self.model,
            // Unlike the other APIs, this one counts reasoning apart from the output.
            "usageMetadata": {
                "promptTokenCount": self.usage.prompt(),
                "cachedContentTokenCount": self.usage.cache_read,
                "candidatesTokenCount": self.usage.output - self.usage.reasoning,
                "thoughtsTokenCount": self.usage.reasoning,
                "totalTokenCount": self.usage.prompt() + self.usage.output,
            },
        });
        Forms { events: vec![whole.clone()], whole }
    }
}

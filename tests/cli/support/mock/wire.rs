//! A reply in each dialect's own form: one body, or the events of a stream.

use serde_json::{Value, json};

use super::reply::{Answer, Part};
use super::{Dialect, Request, Usage};

/// The part of `usage` that the client gets to see.
pub fn reported(request: &Request, usage: Usage, cut: bool) -> Option<Usage> {
    match request.dialect? {
        Dialect::Anthropic if cut => request.streams().then_some(Usage { output: 1, ..usage }),
        Dialect::Anthropic => Some(usage),
        _ if cut => None,
        Dialect::Chat if request.streams() && !asks_for_usage(request) => None,
        _ => Some(Usage { cache_write: 0, ..usage }),
    }
}

pub fn answer(request: &Request, answer: &Answer) -> Vec<String> {
    let (whole, events) = match request.dialect.unwrap() {
        Dialect::Anthropic => anthropic(request, answer),
        Dialect::Responses => responses(request, answer),
        Dialect::Chat => chat(request, answer),
        Dialect::Gemini => gemini(request, answer),
    };
    if !request.streams() {
        return vec![whole.to_string()];
    }
    let framed = events.iter().map(|event| match (event.as_str(), event["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (None, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    });
    framed.collect()
}

pub fn error(request: &Request, status: u16, message: &str) -> String {
    let (anthropic, openai, gemini) = match status {
        401 => ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
        402 => ("billing_error", "insufficient_quota", "FAILED_PRECONDITION"),
        403 => ("permission_error", "permission_denied", "PERMISSION_DENIED"),
        404 => ("not_found_error", "model_not_found", "NOT_FOUND"),
        429 => ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
        503 | 529 => ("overloaded_error", "server_is_overloaded", "UNAVAILABLE"),
        500.. => ("api_error", "server_error", "INTERNAL"),
        _ => ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
    };
    let body = match request.dialect {
        Some(Dialect::Responses | Dialect::Chat) => {
            json!({"error": {"message": message, "type": openai, "param": null, "code": openai}})
        }
        Some(Dialect::Gemini) => {
            json!({"error": {"code": status, "message": message, "status": gemini}})
        }
        _ => json!({"type": "error", "error": {"type": anthropic, "message": message}}),
    };
    body.to_string()
}

fn anthropic(request: &Request, Answer { part, usage }: &Answer) -> (Value, Vec<Value>) {
    let id = format!("toolu_{}", request.index);
    let (block, opening, delta, stop) = match part {
        Part::Text(text) => (
            json!({"type": "text", "text": text}),
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Part::Call { name, input } => (
            json!({"type": "tool_use", "id": id, "name": name, "input": input}),
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let message = |content: Value, stop: Option<&str>, output: u64| {
        json!({
            "id": format!("msg_{}", request.index), "type": "message", "role": "assistant",
            "model": request.model(), "content": content, "stop_reason": stop, "stop_sequence": null,
            "usage": {
                "input_tokens": usage.input,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "output_tokens": output,
            },
        })
    };
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), None, 1)}),
        json!({"type": "content_block_start", "index": 0, "content_block": opening}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": null},
            "usage": {"output_tokens": usage.output},
        }),
        json!({"type": "message_stop"}),
    ];
    (message(json!([block]), Some(stop), usage.output), events)
}

fn responses(request: &Request, Answer { part, usage }: &Answer) -> (Value, Vec<Value>) {
    let (id, call_id) = (format!("item_{}", request.index), format!("call_{}", request.index));
    let (item, delta) = match part {
        Part::Text(text) => (
            json!({
                "type": "message", "id": id, "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }),
            ("response.output_text.delta", text.clone()),
        ),
        Part::Call { name, input: Value::String(input) } => (
            json!({"type": "custom_tool_call", "id": id, "call_id": call_id, "name": name, "input": input}),
            ("response.custom_tool_call_input.delta", input.clone()),
        ),
        Part::Call { name, input } => {
            let mut item = json!({
                "type": "function_call", "id": id, "call_id": call_id, "status": "completed",
                "name": name, "arguments": input.to_string(),
            });
            if let Some((namespace, name)) = name.split_once('.') {
                (item["namespace"], item["name"]) = (json!(namespace), json!(name));
            }
            (item, ("response.function_call_arguments.delta", input.to_string()))
        }
    };
    let prompt = usage.input + usage.cache_read;
    let used = json!({
        "input_tokens": prompt,
        "input_tokens_details": {"cached_tokens": usage.cache_read},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.output / 4},
        "total_tokens": prompt + usage.output,
    });
    let response = |status: &str, output: Value, usage: Value| {
        json!({
            "id": format!("resp_{}", request.index), "object": "response", "created_at": 0,
            "model": request.model(), "status": status, "output": output, "usage": usage,
        })
    };
    let whole = response("completed", json!([item]), used);
    let mut opening = item.clone();
    opening.get_mut("content").into_iter().for_each(|content| *content = json!([]));
    let events = vec![
        json!({"type": "response.created", "response": response("in_progress", json!([]), json!(null))}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": opening}),
        json!({"type": delta.0, "item_id": id, "output_index": 0, "content_index": 0, "delta": delta.1}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    (whole, events)
}

fn chat(request: &Request, Answer { part, usage }: &Answer) -> (Value, Vec<Value>) {
    let (message, finish) = match part {
        Part::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Part::Call { name, input } => {
            let call = json!({
                "index": 0, "id": format!("call_{}", request.index), "type": "function",
                "function": {"name": name, "arguments": input.to_string()},
            });
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let prompt = usage.input + usage.cache_read;
    let used = json!({
        "prompt_tokens": prompt,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens": usage.output,
        "total_tokens": prompt + usage.output,
    });
    let body = |object: &str, choices: Value, usage: &Value| {
        json!({
            "id": format!("chatcmpl-{}", request.index), "object": object, "created": 0,
            "model": request.model(), "choices": choices, "usage": usage,
        })
    };
    let chunk = |choices: Value, usage: &Value| body("chat.completion.chunk", choices, usage);
    let mut events = vec![
        chunk(json!([{"index": 0, "delta": message, "finish_reason": null}]), &Value::Null),
        chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish}]), &Value::Null),
    ];
    events.extend(asks_for_usage(request).then(|| chunk(json!([]), &used)));
    events.push(json!("[DONE]"));
    let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
    (body("chat.completion", choices, &used), events)
}

fn asks_for_usage(request: &Request) -> bool {
    request.body["stream_options"]["include_usage"] == true
}

fn gemini(request: &Request, Answer { part, usage }: &Answer) -> (Value, Vec<Value>) {
    let part = match part {
        Part::Text(text) => json!({"text": text}),
        Part::Call { name, input } => json!({"functionCall": {"name": name, "args": input}}),
    };
    let body = |part: Value| {
        let candidate = json!({"index": 0, "content": {"role": "model", "parts": [part]}});
        json!({"candidates": [candidate], "modelVersion": request.model()})
    };
    let (prompt, thoughts) = (usage.input + usage.cache_read, usage.output / 4);
    let mut whole = body(part);
    whole["candidates"][0]["finishReason"] = json!("STOP");
    // Unlike the other dialects, this one counts reasoning apart from the output.
    whole["usageMetadata"] = json!({
        "promptTokenCount": prompt,
        "cachedContentTokenCount": usage.cache_read,
        "candidatesTokenCount": usage.output - thoughts,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": prompt + usage.output,
    });
    (whole.clone(), vec![body(json!({"text": "Thinking.", "thought": true})), whole])
}

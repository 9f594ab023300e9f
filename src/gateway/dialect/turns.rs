//! The model's earlier turns, as a request repeats them.
//!
//! The dialects give their items different types and keys, so one reader serves all.

use serde_json::Value;

use super::Request;

/// A tool call that the model made.
pub struct Call<'a> {
    pub tool: &'a str,
    /// As JSON, or as plain text for a tool that takes no JSON.
    pub input: String,
}

impl Request {
    /// The conversation so far. Responses also takes one bare string.
    pub fn messages(&self) -> &[Value] {
        match ["messages", "input", "contents"].into_iter().find_map(|key| self.body.get(key)) {
            Some(Value::Array(messages)) => messages,
            other => other.map_or(&[], std::slice::from_ref),
        }
    }

    /// Where each of the model's earlier answers begins. In Responses, one answer is several items.
    pub fn answers(&self) -> impl Iterator<Item = usize> {
        let messages = self.messages();
        let is_ours = |at: usize| is_the_models(&messages[at]);
        (0..messages.len()).filter(move |at| is_ours(*at) && !(*at > 0 && is_ours(at - 1)))
    }

    /// The calls of each earlier answer that had any.
    pub fn rounds_of_calls(&self) -> Vec<Vec<Call<'_>>> {
        let answer = |at: usize| self.messages()[at..].iter().take_while(|it| is_the_models(it));
        let rounds = self.answers().map(|at| Vec::from_iter(answer(at).flat_map(calls)));
        rounds.filter(|calls| !calls.is_empty()).collect()
    }

    pub fn offers_tools(&self) -> bool {
        let mut holders = self.messages().iter().chain([&self.body]);
        holders.any(|holder| !list(&holder["tools"]).is_empty())
    }
}

fn is_the_models(item: &Value) -> bool {
    matches!(item["role"].as_str(), Some("assistant" | "model")) || kind(item).ends_with("_call")
}

fn calls(item: &Value) -> impl Iterator<Item = Call<'_>> {
    let blocks = list(&item["content"]).iter().filter(|block| kind(block) == "tool_use");
    let functions = list(&item["tool_calls"]).iter().map(|call| &call["function"]);
    let parts = list(&item["parts"]).iter().filter_map(|part| part.get("functionCall"));
    let own = kind(item).ends_with("_call").then_some(item);
    blocks.chain(functions).chain(parts).chain(own).map(|call| {
        let input = ["input", "arguments", "args", "action"].iter().find_map(|key| call.get(key));
        let input = input.map(|it| it.as_str().map_or_else(|| it.to_string(), String::from));
        Call { tool: call["name"].as_str().unwrap_or_default(), input: input.unwrap_or_default() }
    })
}

fn kind(item: &Value) -> &str {
    item["type"].as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

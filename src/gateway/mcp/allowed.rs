//! The tools of a server that an agent may see and call. This is enforced out of the agent's reach.

use serde_json::{Value, json};

/// `None` allows all.
#[derive(Clone)]
pub struct AllowedTools(pub Option<Vec<String>>);

impl AllowedTools {
    fn has(&self, tool: &Value) -> bool {
        self.0.as_ref().is_none_or(|tools| tools.iter().any(|name| tool["name"] == **name))
    }

    /// Returns the line to send to the server, or the error to send to the agent. The line is
    /// serialised again, so that the server cannot parse it differently.
    pub fn check_request(&self, line: String) -> Result<String, Value> {
        if self.0.is_none() {
            return Ok(line);
        }
        let message: Value = serde_json::from_str(&line).unwrap_or_default();
        if message.is_object()
            && (message["method"] != "tools/call" || self.has(&message["params"]))
        {
            return Ok(message.to_string());
        }
        let error = json!({"code": -32602, "message": "this arm does not allow that tool"});
        Err(json!({"jsonrpc": "2.0", "id": message["id"], "error": error}))
    }

    /// Removes the tools that are not allowed from a listing.
    pub fn filter_listing(&self, line: String) -> String {
        let mut message: Value =
            self.0.as_ref().and_then(|_| serde_json::from_str(&line).ok()).unwrap_or_default();
        let Some(Value::Array(tools)) = message.pointer_mut("/result/tools") else { return line };
        tools.retain(|tool| self.has(tool));
        message.to_string()
    }
}

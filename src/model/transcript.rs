//! The one transcript format that every agent's events map to.

use serde::{Deserialize, Serialize};

/// One line of a cell's `transcript.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// A fresh agent starts. Steps count from 0.
    Step {
        schema_version: u32,
        step: u32,
        agent: String,
        model: Option<String>,
    },
    /// A prompt or a scripted reply.
    User {
        text: String,
    },
    Assistant {
        text: String,
    },
    Reasoning {
        text: String,
    },
    ToolCall {
        id: String,
        name: String,
        input: serde_json::Value,
    },
    ToolResult {
        id: String,
        output: String,
        is_error: bool,
    },
    /// A failure that the agent reported. It may have recovered.
    Error {
        text: String,
    },
    /// Plain output: all of a `{command}` agent's, and any agent's standard error.
    Output {
        text: String,
        /// Long output is cut into several events. All but the first have this mark.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        continued: bool,
    },
    /// An event that this version does not know, kept as it came.
    Other {
        event: serde_json::Value,
    },
}

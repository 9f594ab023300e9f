//! An event of a transcript, as people read it.

use serde::Serialize;
use serde_json::Value;

use crate::analysis::report::table::excerpt;
use crate::model::transcript::Event;

#[derive(Serialize)]
pub struct Entry {
    /// The entry's CSS class.
    pub kind: &'static str,
    pub label: String,
    pub text: String,
}

impl Entry {
    /// `None` for an agent's bookkeeping.
    pub fn of(event: Event) -> Option<Self> {
        let entry = |kind, label: &str, text| Some(Self { kind, label: excerpt(label), text });
        match event {
            Event::Step { step, agent, model, .. } => {
                let model = model.map(|model| format!(" · {model}")).unwrap_or_default();
                let label = format!("Step {} · {agent}{model}", u64::from(step) + 1);
                entry("step", &label, String::new())
            }
            Event::User { text } => entry("user", "Prompt", text),
            Event::Assistant { text } => entry("assistant", "Agent", text),
            Event::Reasoning { text } => entry("reasoning", "Reasoning", text),
            Event::ToolCall { name, input, .. } => entry("call", &name, arguments(input)),
            Event::ToolResult { output, is_error: false, .. } => entry("result", "Result", output),
            Event::ToolResult { output, .. } => entry("result error", "Failed", output),
            Event::Error { text } => entry("error", "Error", text),
            Event::Output { text, .. } => entry("output", "Output", text),
            Event::Other { .. } => None,
        }
    }
}

/// Arguments are mostly commands and code, which JSON's escapes would make unreadable.
fn arguments(input: Value) -> String {
    let plain = |value| match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    let Value::Object(arguments) = input else { return plain(input) };
    let line = |(name, value)| {
        let value = plain(value);
        format!("{name}:{}{value}", if value.contains('\n') { '\n' } else { ' ' })
    };
    arguments.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

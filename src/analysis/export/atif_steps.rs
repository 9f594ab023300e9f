//! Gathers a transcript's events into a trajectory's steps, with only a few steps in memory.
//!
//! An agent's step holds its reasoning, its message, its tool calls and their results.

use std::collections::{HashMap, VecDeque};
use std::iter::Fuse;

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::Result;
use crate::model::transcript::Event;

/// Steps wait for late results until they hold about this much together. Then the oldest is given
/// out, and a result or more text for it starts a step of its own.
const WINDOW_BYTES: usize = 8 << 20;
/// About what an event takes besides its text.
const EVENT_BYTES: usize = 512;

#[derive(Default, Serialize)]
pub struct Step {
    step_id: usize,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_name: Option<String>,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<Observation>,
    /// The size of the events that came while this was the latest step.
    #[serde(skip)]
    bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    #[default]
    System,
    User,
    Agent,
}

#[derive(Default, Serialize)]
struct Observation {
    results: Vec<Value>,
}

pub struct Steps<E> {
    events: Fuse<E>,
    window: VecDeque<Step>,
    window_bytes: usize,
    /// How many steps have left the window.
    given: usize,
    model: Option<String>,
    /// The `step_id` of each call in the window. A result may arrive many steps later.
    callers: HashMap<String, usize>,
}

impl<E: Iterator<Item = Result<Event>>> Iterator for Steps<E> {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.window_bytes < WINDOW_BYTES {
            match self.events.next() {
                Some(Ok(event)) => self.add(event),
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            }
        }
        let step = self.window.pop_front()?;
        self.window_bytes -= step.bytes;
        self.given += 1;
        for id in step.tool_calls.iter().filter_map(|call| call["tool_call_id"].as_str()) {
            if self.callers.get(id) == Some(&step.step_id) {
                self.callers.remove(id);
            }
        }
        Some(Ok(step))
    }
}

impl<E: Iterator> Steps<E> {
    pub fn of(events: E) -> Self {
        let (window, callers) = Default::default();
        Self { events: events.fuse(), window, window_bytes: 0, given: 0, model: None, callers }
    }

    fn add(&mut self, event: Event) {
        let bytes = size(&event);
        match event {
            Event::Step { step, agent, model, .. } => {
                self.model = model;
                self.callers.clear();
                if step > 0 {
                    self.start(Source::System).message = format!("A fresh {agent} agent starts.");
                }
            }
            Event::User { text } => self.start(Source::User).message = text,
            Event::Error { text } => self.start(Source::System).message = text,
            Event::Output { text, continued: true } => self.agent_step().message.push_str(&text),
            Event::Assistant { text } | Event::Output { text, .. } => {
                append(&mut self.agent_step().message, &text);
            }
            Event::Reasoning { text } => append(&mut self.agent_step().reasoning_content, &text),
            Event::ToolCall { id, name, input } => {
                let arguments = if input.is_object() { input } else { json!({"input": input}) };
                let call =
                    json!({"tool_call_id": id, "function_name": name, "arguments": arguments});
                self.agent_step().tool_calls.push(call);
                self.callers.insert(id, self.given + self.window.len());
            }
            Event::ToolResult { id, output, is_error } => {
                let caller = self.callers.get(&id).copied();
                let result = json!({
                    "source_call_id": caller.map(|_| id),
                    "content": output,
                    "extra": {"is_error": is_error},
                });
                let step = match caller {
                    Some(step_id) => &mut self.window[step_id - self.given - 1],
                    None => self.agent_step(),
                };
                step.observation.get_or_insert_default().results.push(result);
            }
            Event::Other { .. } => return,
        }
        if let Some(latest) = self.window.back_mut() {
            latest.bytes += bytes;
            self.window_bytes += bytes;
        }
    }

    fn start(&mut self, source: Source) -> &mut Step {
        let model_name = self.model.clone().filter(|_| source == Source::Agent);
        let step_id = self.given + self.window.len() + 1;
        self.window.push_back_mut(Step { step_id, source, model_name, ..Step::default() })
    }

    /// The agent's current step. A step ends when it gets a result.
    fn agent_step(&mut self) -> &mut Step {
        let is_open = |step: &Step| step.source == Source::Agent && step.observation.is_none();
        if !self.window.back().is_some_and(is_open) {
            self.start(Source::Agent);
        }
        self.window.back_mut().expect("there is a step by now")
    }
}

fn size(event: &Event) -> usize {
    EVENT_BYTES
        + match event {
            Event::User { text }
            | Event::Assistant { text }
            | Event::Reasoning { text }
            | Event::Error { text }
            | Event::Output { text, .. }
            | Event::ToolResult { output: text, .. } => text.len(),
            Event::ToolCall { input, .. } => input.to_string().len(),
            Event::Step { .. } | Event::Other { .. } => 0,
        }
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(id: &str) -> Event {
        Event::ToolCall { id: id.into(), name: "sh".into(), input: json!("ls") }
    }

    fn result(id: &str, output: String) -> Event {
        Event::ToolResult { id: id.into(), output, is_error: false }
    }

    fn steps(events: impl IntoIterator<Item = Event>) -> Value {
        json!(Steps::of(events.into_iter().map(Ok)).collect::<Result<Vec<_>>>().unwrap())
    }

    #[test]
    fn a_late_result_joins_the_step_that_called_and_a_stray_one_names_no_call() {
        let result = |id: &str| result(id, id.into());
        let steps = steps([
            call("slow"),
            call("a"),
            result("a"),
            call("b"),
            result("slow"),
            result("stray"),
        ]);

        assert_eq!(steps[0]["tool_calls"][0]["arguments"], json!({"input": "ls"}));
        assert_eq!(steps[0]["observation"]["results"][1]["source_call_id"], "slow");
        assert_eq!(steps[1]["tool_calls"][0]["tool_call_id"], "b");
        assert_eq!(steps[1]["observation"]["results"][0]["source_call_id"], Value::Null);
    }

    #[test]
    fn results_find_their_calls_after_the_window_has_moved() {
        let turn = |id: &str| [call(id), result(id, "x".repeat(WINDOW_BYTES / 2))];
        let steps = steps(["a", "b", "c", "d"].into_iter().flat_map(turn));

        assert_eq!(steps[3]["step_id"], 4);
        assert_eq!(steps[3]["observation"]["results"][0]["source_call_id"], "d");
    }
}

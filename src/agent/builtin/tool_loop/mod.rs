//! The `builtin` agent: a small tool loop, for the demo and for models that no agent CLI serves.
//!
//! It reads its prompt from standard input and prints transcript events, one a line.

mod api_format;
mod mcp;
mod project;
mod retry;
mod tools;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use serde::Serialize;
use serde_json::Value;

use super::{FinalLine, LoopConfig, TOKEN_VARIABLE};
use crate::gateway::client::{Address, Client};
use crate::model::transcript::Event;
use crate::model::usage::Claim;
use api_format::{ApiFormat, ToolCall, ToolResult};
use project::ProjectConfig;
use tools::Toolbox;

/// An error here is a message for the model or for the transcript.
type Result<T> = std::result::Result<T, String>;

pub fn main(args: &[String]) -> ExitCode {
    let argument = args.first().map_or("", String::as_str);
    let mut claim = Claim::default();
    let failure = work(argument, &mut claim).err();
    let code = if failure.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    emit(&FinalLine { claim, failure });
    code
}

fn work(config: &str, claim: &mut Claim) -> Result<()> {
    let config: LoopConfig = serde_json::from_str(config).map_err(cannot("read the job"))?;
    let prompt = io::read_to_string(io::stdin()).map_err(cannot("read the prompt"))?;
    let saved = PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(".conversation.json");
    let mut history = Vec::new();
    if config.resume {
        let bytes = fs::read(&saved).map_err(cannot("resume"))?;
        history = serde_json::from_slice(&bytes).map_err(cannot("resume"))?;
    }

    let token = env::var(TOKEN_VARIABLE).unwrap_or_default();
    let project = ProjectConfig::read(Path::new("."));
    let mut agent = ToolLoop {
        client: Client { address: Address::Origin(&config.gateway), token: &token, timeout: None },
        api_format: ApiFormat::new(&config),
        system: project.system_prompt(),
        toolbox: Toolbox::new(project, &config.mcp),
        claim,
    };
    agent.run_conversation(&mut history, &prompt, LoopRole::Main)?;
    if config.save {
        fs::write(&saved, Value::from(history).to_string()).map_err(cannot("save"))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum LoopRole {
    Main,
    /// A subagent cannot start another subagent.
    Subagent,
}

struct ToolLoop<'a> {
    client: Client<'a>,
    api_format: ApiFormat<'a>,
    system: String,
    toolbox: Toolbox,
    claim: &'a mut Claim,
}

impl ToolLoop<'_> {
    /// Runs until the model calls no more tools, and returns the model's last text.
    fn run_conversation(
        &mut self,
        history: &mut Vec<Value>,
        prompt: &str,
        role: LoopRole,
    ) -> Result<String> {
        let tools = self.toolbox.tools_for(role);
        history.push(api_format::user(prompt));
        loop {
            let request = self.api_format.request(&self.system, history, &tools);
            let reply = self.api_format.reply(&retry::post(
                &self.client,
                self.api_format.path(),
                &request,
            )?)?;
            *self.claim.tokens.get_or_insert_default() += reply.tokens;
            *self.claim.num_turns.get_or_insert(0) += 1;
            history.extend(reply.messages);
            if !reply.reasoning.is_empty() {
                emit(&Event::Reasoning { text: reply.reasoning });
            }
            if !reply.text.is_empty() && role == LoopRole::Main {
                emit(&Event::Assistant { text: reply.text.clone() });
            }
            if reply.calls.is_empty() {
                return Ok(reply.text);
            }
            let answers = reply.calls.into_iter().map(|call| self.answer(call, role));
            let answers = answers.collect::<Result<Vec<_>>>()?;
            history.extend(self.api_format.answers(answers));
        }
    }

    /// Runs one tool call. A tool's error is returned to the model. Only a failed request ends the
    /// run.
    fn answer(&mut self, call: ToolCall, role: LoopRole) -> Result<ToolResult> {
        let ToolCall { id, name, input } = call;
        emit(&Event::ToolCall { id: id.clone(), name: name.clone(), input: input.clone() });
        let outcome = match (name.as_str(), role, tools::field(&input, "prompt")) {
            ("subagent", LoopRole::Main, Ok(prompt)) => {
                Ok(self.run_conversation(&mut Vec::new(), prompt, LoopRole::Subagent)?)
            }
            ("subagent", LoopRole::Main, Err(why)) => Err(why),
            _ => self.toolbox.call(&name, &input),
        };
        let is_error = outcome.is_err();
        let output = outcome.unwrap_or_else(|why| why);
        emit(&Event::ToolResult { id: id.clone(), output: output.clone(), is_error });
        Ok(ToolResult { id, output, is_error })
    }
}

fn emit(event: &impl Serialize) {
    // Standard output closes only when the cell ends, and then this process dies too.
    _ = writeln!(io::stdout(), "{}", serde_json::json!(event));
}

fn cannot<E: std::fmt::Display>(action: impl std::fmt::Display) -> impl Fn(E) -> String {
    move |error| format!("cannot {action}: {error}")
}

//! MCP servers as the agents know them: where they are declared, how an agent is told to start
//! one, and how its calls show in the agent's output.

pub mod declared;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::output::Calls;
use super::{Agent, AgentOutput, Turn};
use crate::suite::Env;
use crate::sys::safe_fs::Dir;
pub use declared::Declared;

/// How long a server may take to start, and an agent waits for it.
pub const START_TIMEOUT: Duration = Duration::from_secs(60);

/// What differs between the agents.
pub struct ServerHabits {
    /// Reads the servers that a workspace declares for this agent.
    pub declared: fn(&Dir) -> Vec<Declared>,
    /// In a tool's name, this comes before the server's name.
    pub tool_prefix: &'static str,
    /// The tool that starts a subagent, if the agent does not print what a subagent does.
    pub silent_subagent: Option<&'static str>,
}

/// One server of a turn.
pub struct Server {
    pub name: String,
    pub command: Command,
    /// Whether the agent's own entry comes to the same command, so that it need not be told.
    pub is_as_declared: bool,
    /// The entry that the agent will find under the same name, in the workspace or in a plugin.
    pub shadows: Option<Shadowed>,
    /// Keys that only the agent reads.
    pub options: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shadowed {
    Stdio,
    Http,
}

/// Starts a stdio server, or a bridge to a server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    pub env: Env,
}

impl Command {
    pub fn program(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }
}

impl Server {
    /// The server in the shape of `.mcp.json`, which most agents share.
    pub(super) fn entry(&self) -> Value {
        let Command { argv, env } = &self.command;
        let args = argv.get(1..).unwrap_or_default();
        let mut entry = json!({"command": self.command.program(), "args": args, "env": env});
        self.options.iter().for_each(|(key, value)| entry[key] = value.clone());
        entry
    }
}

impl Turn<'_> {
    /// The servers that the agent has to be told of.
    pub(super) fn given_servers(&self) -> impl Iterator<Item = &Server> {
        self.mcp.iter().filter(|server| !server.is_as_declared)
    }
}

impl Agent {
    pub fn declared_servers(&self, workspace: &Dir) -> Vec<Declared> {
        self.driver().servers.iter().flat_map(|habits| (habits.declared)(workspace)).collect()
    }

    /// The one of `servers` that has the tool, or the group of tools, that this agent calls `tool`.
    /// One server's name may begin with another's, so the longest name that fits is taken.
    pub fn server_of<'a>(&self, servers: &[&'a str], tool: &str) -> Option<&'a str> {
        let prefix = self.driver().servers.as_ref()?.tool_prefix;
        // The agents differ in which characters they keep in a tool's name.
        let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let tool = plain(tool);
        let fits = |server: &&str| match tool.strip_prefix(&format!("{prefix}{}", plain(server))) {
            // Without a prefix, this is a tool of the agent's own.
            Some("") => !prefix.is_empty(),
            Some(rest) => rest.starts_with('_'),
            None => false,
        };
        servers.iter().copied().filter(fits).max_by_key(|server| server.len())
    }

    /// The calls to each of the `servers`. `None` if the `outputs` may not show them all.
    pub fn server_calls<'a>(
        &self,
        servers: &[&'a str],
        outputs: &[&AgentOutput],
    ) -> Option<BTreeMap<&'a str, Calls>> {
        let habits = self.driver().servers.as_ref()?;
        let mut totals = BTreeMap::from_iter(servers.iter().map(|it| (*it, Calls::default())));
        for (tool, calls) in outputs.iter().flat_map(|output| &output.calls) {
            if habits.silent_subagent == Some(tool) {
                return None;
            }
            if let Some(total) = self.server_of(servers, tool).and_then(|it| totals.get_mut(it)) {
                total.made += calls.made;
                total.failed += calls.failed;
            }
        }
        Some(totals)
    }
}

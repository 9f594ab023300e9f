//! MCP servers as repositories and plugins really declare them: on the network, and as packages.

mod fetched;
mod granted;
mod http;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::cast::Player;
use super::{FIX, resolved};
use crate::support::mock::{Mock, Reply};
use crate::support::{Outcome, TASK, World, tools};

/// The made-up key of the remote server, which the variable `DOCS_KEY` holds.
pub const KEY: &str = "made-up-7f3a9c1e5b";

/// `remote.py`, on loopback.
pub struct Remote {
    origin: String,
    process: Child,
}

impl Remote {
    pub fn start(world: &World) -> Self {
        world.write("server.py", include_str!("server.py"));
        world.write("remote.py", include_str!("remote.py"));
        world.write("release", "1.0.0");
        let mut python = world.program("python3");
        let mut process = python.args(["remote.py", KEY]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { origin: format!("http://127.0.0.1:{port}"), process }
    }

    /// An entry of `.mcp.json`.
    pub fn entry(&self, kind: &str, path: &str) -> Value {
        let headers = json!({"Authorization": "Bearer ${DOCS_KEY}"});
        json!({"type": kind, "url": format!("{}{path}", self.origin), "headers": headers})
    }

    /// An entry of `allow_mcp`.
    fn grant(&self, path: &str) -> Value {
        json!({"url": format!("{}{path}", self.origin), "variables": ["DOCS_KEY"]})
    }

    /// Gives the binary the pinned programs, the server's key, and this server as both registries.
    pub fn serve(&self, mut command: Command) -> Command {
        let usual = command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap();
        let pinned = ["agents/node_modules/.bin", "uv/bin"].map(tools::path);
        let path = std::env::join_paths(pinned.into_iter().chain(std::env::split_paths(usual)));
        command.env("PATH", path.unwrap()).env("DOCS_KEY", KEY);
        command.env("NPM_CONFIG_REGISTRY", format!("{}/npm/", self.origin));
        command.env("UV_DEFAULT_INDEX", format!("{}/simple", self.origin));
        command
    }

    fn wfbench(&self, world: &World, line: &str) -> Command {
        self.serve(world.command(line))
    }

    /// Runs one arm of `player` into a new `out`. `more` are lines of the suite.
    fn run(&self, world: &World, player: &Player, mock: &Mock, more: &str, flags: &str) -> Outcome {
        world.sh("rm -rf out");
        let Player { name, model, .. } = player;
        let prices = format!("prices: {{{model}: {{input: 1, output: 1}}}}");
        world.write("suite.yaml", format!("agent: {name}\nmodel: {model}\n{prices}\n{more}{TASK}"));
        let line = format!("run --tasks suite.yaml --out out {flags}");
        Outcome::of(mock.serve(&mut self.wfbench(world, &line)))
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn call(tool: &str) -> Reply {
    Reply::call(tool, json!({}))
}

fn declare(world: &World, servers: Value) {
    world.write("repo/.mcp.json", json!({"mcpServers": servers}).to_string());
    world.commit("repo", "Declare the servers");
}

/// Each server's calls and failed calls.
pub fn counts(row: &Value) -> Value {
    let servers = row["mcp_servers"].as_object().unwrap().iter();
    servers.map(|(name, it)| (name, json!([it["calls"], it["failed_calls"]]))).collect()
}

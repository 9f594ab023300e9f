//! A client for stdio MCP servers: it lists their tools and calls them.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{Result, cannot};
use crate::agent::builtin::{list, text};
use crate::agent::servers;

const PROTOCOL_VERSION: &str = "2025-06-18";

/// A running server. Nothing stops it, because it dies with the sandbox.
pub struct McpClient {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl McpClient {
    /// Starts a server, and returns it with the list of its tools.
    pub fn start(spec: &servers::Command) -> Result<(Self, Vec<Value>)> {
        let mut command = Command::new(spec.program());
        command
            .args(spec.argv.iter().skip(1))
            .envs(&spec.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let child = command.spawn().map_err(cannot(format!("start {}", spec.program())))?;
        let (input, output) = child.stdin.zip(child.stdout).ok_or("the server has no pipes")?;
        let mut server = Self { input, output: BufReader::new(output), requests: 0 };

        let client = json!({"name": "wfbench", "version": env!("CARGO_PKG_VERSION")});
        let hello =
            json!({"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client});
        server.request("initialize", hello)?;
        server.send(json!({"method": "notifications/initialized"}))?;

        let (mut tools, mut page) = (Vec::new(), json!({}));
        loop {
            let listed = server.request("tools/list", page)?;
            tools.extend_from_slice(list(&listed["tools"]));
            let Some(cursor) = listed["nextCursor"].as_str() else { return Ok((server, tools)) };
            page = json!({"cursor": cursor});
        }
    }

    pub fn call(&mut self, tool: &str, input: &Value) -> Result<String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": input}))?;
        let output = text(&result["content"]);
        if result["isError"] == true { Err(output) } else { Ok(output) }
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params}))?;
        loop {
            let mut line = Vec::new();
            if self.output.read_until(b'\n', &mut line).map_err(cannot("read from the server"))?
                == 0
            {
                return Err("the server has exited".into());
            }
            // Servers also log to standard output, though they should not.
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            match (message.get("id"), message["method"].as_str()) {
                (Some(id), Some("ping")) => self.send(json!({"id": id, "result": {}}))?,
                (Some(id), Some(_)) => {
                    let error = json!({"code": -32601, "message": "Method not found"});
                    self.send(json!({"id": id, "error": error}))?;
                }
                (Some(id), None) if *id == self.requests => {
                    let result = message.get("result").cloned();
                    return result.ok_or_else(|| text(&message["error"]["message"]));
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = json!("2.0");
        self.input
            .write_all(format!("{message}\n").as_bytes())
            .map_err(cannot("write to the server"))
    }
}

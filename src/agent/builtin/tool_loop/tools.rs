//! The tools that the model is offered, and what each does.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::mcp::McpClient;
use super::project::{ProjectConfig, Skill};
use super::{LoopRole, Result, cannot, emit};
use crate::agent::builtin::text;
use crate::agent::servers;
use crate::model::transcript::Event;

const SHELL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: u64 = 30_000;

/// Each tool's name, description and fields.
const LOCAL: [(&str, &str, &[&str]); 6] = [
    ("shell", "Run a command with sh at the repository's root, and get its output.", &["command"]),
    ("read", "Read a text file.", &["path"]),
    ("write", "Create or replace a file.", &["path", "content"]),
    (
        "edit",
        "Replace `old`, which must occur exactly once in the file, with `new`.",
        &["path", "old", "new"],
    ),
    ("skill", "Load a skill's instructions.", &["name"]),
    (
        "subagent",
        "Hand a whole task to a fresh agent with the same tools, and get its report.",
        &["prompt"],
    ),
];

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

pub struct Toolbox {
    skills: BTreeMap<String, Skill>,
    servers: Vec<McpClient>,
    remote: Vec<RemoteTool>,
}

struct RemoteTool {
    offered: Tool,
    server: usize,
    /// The tool's name on its server.
    name: String,
}

impl Toolbox {
    /// Starts the project's and the arm's MCP servers. A server that fails is reported and skipped.
    pub fn new(project: ProjectConfig, servers: &BTreeMap<String, servers::Command>) -> Self {
        let mut toolbox = Self { skills: project.skills, servers: Vec::new(), remote: Vec::new() };
        for (name, spec) in servers {
            if let Err(why) = toolbox.connect(name, spec) {
                emit(&Event::Error {
                    text: format!("the MCP server {name} failed to start: {why}"),
                });
            }
        }
        toolbox
    }

    fn connect(&mut self, server_name: &str, spec: &servers::Command) -> Result<()> {
        let (server, tools) = McpClient::start(spec)?;
        for tool in tools {
            let name = text(&tool["name"]);
            let is_foreign = |c: char| !c.is_ascii_alphanumeric() && c != '-';
            let offered = Tool {
                name: format!("mcp__{server_name}__{name}").replace(is_foreign, "_"),
                description: text(&tool["description"]),
                schema: tool.get("inputSchema").cloned().unwrap_or(json!({"type": "object"})),
            };
            self.remote.push(RemoteTool { offered, server: self.servers.len(), name });
        }
        self.servers.push(server);
        Ok(())
    }

    pub(super) fn tools_for(&self, role: LoopRole) -> Vec<Tool> {
        let usable = LOCAL.iter().filter(|(name, ..)| match *name {
            "skill" => !self.skills.is_empty(),
            "subagent" => role == LoopRole::Main,
            _ => true,
        });
        let local = usable.map(|&(name, description, fields)| {
            let properties: Value =
                fields.iter().map(|&it| (it, json!({"type": "string"}))).collect();
            let schema = json!({"type": "object", "properties": properties, "required": fields});
            Tool { name: name.into(), description: description.into(), schema }
        });
        local.chain(self.remote.iter().map(|tool| tool.offered.clone())).collect()
    }

    pub fn call(&mut self, name: &str, input: &Value) -> Result<String> {
        let field = |key| field(input, key);
        match name {
            "shell" => shell(field("command")?, SHELL_TIMEOUT),
            "read" => read(field("path")?),
            "write" => write(field("path")?, field("content")?),
            "edit" => edit(field("path")?, field("old")?, field("new")?),
            "skill" => {
                let name = field("name")?;
                let skill = self.skills.get(name).ok_or(format!("there is no skill {name:?}"))?;
                Ok(format!(
                    "This skill's files are in {}.\n\n{}",
                    skill.folder.display(),
                    skill.text
                ))
            }
            _ => {
                let tool = self.remote.iter().find(|tool| tool.offered.name == name);
                let tool = tool.ok_or(format!("there is no tool {name:?}"))?;
                self.servers[tool.server].call(&tool.name, input)
            }
        }
    }
}

pub fn field<'a>(input: &'a Value, key: &str) -> Result<&'a str> {
    input[key].as_str().ok_or_else(|| format!("the input must be an object with a string `{key}`"))
}

fn shell(script: &str, timeout: Duration) -> Result<String> {
    let failed = cannot("run the command");
    // Output goes to a file, because a background process would hold a pipe open.
    let log = tempfile::tempfile().map_err(&failed)?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).stdin(Stdio::null()).process_group(0);
    command.stdout(log.try_clone().map_err(&failed)?).stderr(log.try_clone().map_err(&failed)?);
    let mut child = command.spawn().map_err(&failed)?;
    let group = Pid::from_child(&child);

    let (done, finished) = mpsc::channel();
    std::thread::spawn(move || done.send(child.wait()));
    let Ok(status) = finished.recv_timeout(timeout) else {
        _ = kill_process_group(group, Signal::KILL);
        let output = ends_of(&log).map_err(&failed)?;
        return Err(format!("{output}\n[stopped after {} s]", timeout.as_secs()));
    };
    let (status, output) = (status.map_err(&failed)?, ends_of(&log).map_err(&failed)?);
    if status.success() { Ok(output) } else { Err(format!("{output}\n[{status}]")) }
}

fn read(path: &str) -> Result<String> {
    if !Path::new(path).is_file() {
        return Err(format!("there is no file {path}"));
    }
    File::open(path).and_then(|file| ends_of(&file)).map_err(cannot(format!("read {path}")))
}

/// All of a short file, or the start and the end of a long one.
fn ends_of(file: &File) -> std::io::Result<String> {
    let piece = |offset: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, offset)
            .map(|()| String::from_utf8_lossy(&bytes).into_owned())
    };
    let (size, half) = (file.metadata()?.len(), MAX_OUTPUT_BYTES / 2);
    if size <= MAX_OUTPUT_BYTES {
        return piece(0, size);
    }
    let (start, end) = (piece(0, half)?, piece(size - half, half)?);
    Ok(format!("{start}\n[{} bytes left out]\n{end}", size - MAX_OUTPUT_BYTES))
}

fn write(path: &str, content: &str) -> Result<String> {
    let failed = cannot(format!("write {path}"));
    Path::new(path).parent().map_or(Ok(()), fs::create_dir_all).map_err(&failed)?;
    fs::write(path, content).map_err(&failed)?;
    Ok(format!("Wrote {path}."))
}

fn edit(path: &str, old: &str, new: &str) -> Result<String> {
    let before = fs::read_to_string(path).map_err(cannot(format!("read {path}")))?;
    match before.matches(old).count() {
        1 => write(path, &before.replacen(old, new, 1)),
        times => Err(format!("`old` occurs {times} times in {path}; it must occur once")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_command_gives_both_streams_and_its_status() {
        let answer = shell("echo out; echo err >&2; exit 3", SHELL_TIMEOUT);
        assert_eq!(answer.unwrap_err(), "out\nerr\n\n[exit status: 3]");
    }

    #[test]
    fn a_command_that_hangs_is_stopped() {
        let answer = shell("sleep 60", Duration::from_millis(10));
        assert!(answer.unwrap_err().contains("stopped after"));
    }

    #[test]
    fn long_output_keeps_both_ends() {
        let output = shell("seq 100000", SHELL_TIMEOUT).unwrap();
        assert!(output.starts_with("1\n2\n") && output.ends_with("\n100000\n"));
        assert!(output.contains("bytes left out") && output.len() < 31_000);
    }

    #[test]
    fn an_edit_needs_exactly_one_match() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("new/file.txt");
        let path = path.to_str().unwrap();
        write(path, "a b a").unwrap();
        assert!(edit(path, "a", "x").unwrap_err().contains("2 times"));
        assert!(edit(path, "c", "x").unwrap_err().contains("0 times"));
        edit(path, "b", "x").unwrap();
        assert_eq!(read(path).unwrap(), "a x a");
    }
}

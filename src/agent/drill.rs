//! What preflight needs to know of an agent: how a model calls its basic tools, and what the agent
//! prints about the parts that it could not start.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::output::{list, text};
use super::{Agent, cli};
use crate::suite::Cli;

pub struct Drill {
    /// The tools that run a command. The model decides which of them the agent offers.
    pub shells: &'static [DrillTool],
    /// The tools that write a file. Empty if no setting can deny them alone.
    pub writers: &'static [DrillTool],
    /// The shell that runs a hook's command.
    pub hook_shell: &'static str,
    /// Flags that make the agent print why a plugin failed.
    pub plugin_log_args: &'static [&'static str],
    /// Reads one line of the agent's output.
    read: fn(&str, &mut SelfReport) -> Option<()>,
}

pub struct DrillTool {
    pub name: &'static str,
    /// The input for a command, or for the absolute path of a file to write.
    pub input: fn(&str) -> Value,
}

/// What an agent said about its own start.
#[derive(Debug, Default, PartialEq)]
pub struct SelfReport {
    /// Every server that the agent meant to start. `None` if the agent does not list them.
    pub servers: Option<BTreeMap<String, ServerState>>,
    /// Each loaded plugin, by its folder's name and by its full name. `None` as for `servers`.
    pub plugins: Option<Vec<String>>,
    /// Each plugin that failed, and why.
    pub failed_plugins: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServerState {
    Connected,
    Connecting,
    Failed,
}

const fn tool(name: &'static str, input: fn(&str) -> Value) -> DrillTool {
    DrillTool { name, input }
}

const QUIET: Drill = Drill {
    shells: &[],
    writers: &[],
    hook_shell: "bash",
    plugin_log_args: &[],
    read: |_, _| None,
};

static CLAUDE: Drill = Drill {
    shells: &[tool("Bash", |command| json!({"command": command}))],
    writers: &[tool("Write", |path| json!({"file_path": path, "content": "ok\n"}))],
    hook_shell: "/bin/sh",
    read: read_claude,
    ..QUIET
};

static CODEX: Drill = Drill {
    shells: &[
        tool("exec_command", |command| json!({"cmd": command})),
        tool("shell_command", |command| json!({"command": command})),
        tool("exec", |it| json!(format!("text(await tools.exec_command({}))", json!({"cmd": it})))),
    ],
    ..QUIET
};

static OPENCODE: Drill = Drill {
    shells: &[tool("bash", |command| json!({"command": command, "description": "Say a word"}))],
    writers: &[
        tool("write", |path| json!({"filePath": path, "content": "ok\n"})),
        tool(
            "apply_patch",
            |path| json!({"patchText": format!("*** Begin Patch\n*** Add File: {path}\n+ok\n*** End Patch")}),
        ),
    ],
    plugin_log_args: &["--print-logs", "--log-level", "ERROR"],
    read: read_opencode,
    ..QUIET
};

static GEMINI: Drill = Drill {
    shells: &[tool("run_shell_command", |command| json!({"command": command}))],
    writers: &[tool("write_file", |path| json!({"file_path": path, "content": "ok\n"}))],
    ..QUIET
};

/// No setting limits the built-in agent's tools.
static BUILTIN: Drill = QUIET;

impl Agent {
    /// `None` for a `{command}` agent, which may do anything at all.
    pub fn drill(&self) -> Option<&'static Drill> {
        match self {
            Self::Cli { name: Cli::ClaudeCode, .. } => Some(&CLAUDE),
            Self::Cli { name: Cli::Codex, .. } => Some(&CODEX),
            Self::Cli { name: Cli::Opencode, .. } => Some(&OPENCODE),
            Self::Cli { name: Cli::Gemini, .. } => Some(&GEMINI),
            Self::Builtin => Some(&BUILTIN),
            Self::Command(_) => None,
        }
    }

    pub fn update_command(&self) -> Option<String> {
        let Self::Cli { name, .. } = self else { return None };
        Some(format!("npm install -g {}@latest", cli(*name).package.npm))
    }

    /// Imports a plugin's file as opencode would, which says nothing if that fails. opencode's
    /// program is also the Bun that it was built with, once `BUN_BE_BUN` is set.
    pub fn import_command(&self, file: &str) -> Vec<String> {
        let script = format!(
            "import({}).then(() => process.exit(0), (error) => {{ \
             console.error(error.errors?.[0].message ?? error.message); process.exit({CANNOT_IMPORT}) }})",
            json!(file)
        );
        let program = ["env".to_owned(), "BUN_BE_BUN=1".into()].into_iter().chain(self.program());
        program.chain(["--no-install".into(), "-e".into(), script]).collect()
    }
}

/// How `import_command` exits if the plugin is at fault.
pub const CANNOT_IMPORT: i32 = 97;

impl Drill {
    pub fn self_report(&self, printed: &str) -> SelfReport {
        let mut report = SelfReport::default();
        printed.lines().for_each(|line| _ = (self.read)(line, &mut report));
        report
    }
}

/// Whether this is how a CLI refuses its command line. Some name the flag, and opencode only prints
/// its help.
pub fn refuses_flags(printed: &str) -> bool {
    static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            r"(?im)(unexpected|unknown|unrecognized) (argument|option)|^\s*(usage|options):";
        Regex::new(words).expect("the pattern is valid")
    });
    REFUSAL.is_match(printed)
}

fn last_name(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().display().to_string()
}

fn read_claude(line: &str, report: &mut SelfReport) -> Option<()> {
    let init = serde_json::from_str::<Value>(line).ok().filter(|it| it["subtype"] == "init")?;
    let servers = list(&init["mcp_servers"]).iter().filter_map(|server| {
        let state = match server["status"].as_str()? {
            "connected" => ServerState::Connected,
            "pending" => ServerState::Connecting,
            "disabled" => return None,
            _ => ServerState::Failed,
        };
        Some((server["name"].as_str()?.to_owned(), state))
    });
    report.servers = Some(servers.collect());

    let names = |plugin: &Value| [last_name(&text(&plugin["path"])), text(&plugin["source"])];
    report.plugins = Some(list(&init["plugins"]).iter().flat_map(names).collect());
    for error in list(&init["plugin_errors"]) {
        let name = match error["path"].as_str() {
            Some(path) => last_name(path),
            None => text(&error["plugin"]).trim_end_matches("@inline").to_owned(),
        };
        report.failed_plugins.entry(name).or_insert(text(&error["message"]));
    }
    Some(())
}

fn read_opencode(line: &str, report: &mut SelfReport) -> Option<()> {
    let (_, fields) = line.split_once(r#"message="failed to load plugin" path="#)?;
    let (path, why) = fields.split_once(" error=")?;
    report.failed_plugins.insert(last_name(path), why.trim_matches('"').to_owned());
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_command_line_is_told_from_another_failure() {
        for (printed, is_refusal) in [
            ("error: unexpected argument '--dangerously-bypass-hook-trust' found", true),
            ("error: unknown option '--effort'", true),
            ("Unknown arguments: approval-mode, approvalMode", true),
            ("opencode run [message..]\n\nOptions:\n  -h, --help", true),
            ("Error loading config.toml: invalid type", false),
        ] {
            assert_eq!(refuses_flags(printed), is_refusal, "{printed}");
        }
    }
}

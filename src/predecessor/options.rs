//! The flags of the predecessor's runner that have no twin of ours.

use std::path::{Path, PathBuf};

use super::bindings;
use crate::model::{Error, Reporter, Result, codes};
use crate::sandbox::host::which;
use crate::suite::{AgentSpec, Cli, Suite, Task};

/// `docs/migrating.md` describes each. There is no `Debug`, because two of them hold keys.
#[derive(Default)]
pub struct Options {
    pub claude_bin: Option<PathBuf>,
    pub anthropic_api_key: Option<String>,
    pub openai_api_key: Option<String>,
    pub mcp_tool_loading: Option<ToolLoading>,
    pub gitnexus_root: Option<PathBuf>,
    pub ce_plugin_dir: Option<PathBuf>,
    pub ce_plugin_version: Option<String>,
    pub task_bindings_json: Option<String>,
}

/// When Claude Code sends the model the schemas of MCP tools.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolLoading {
    Eager,
    Deferred,
}

impl Options {
    /// For a wfbench suite, which has its own arms. Refuses the flags that set up the predecessor's.
    pub fn apply_to_own_suite(&self, suite: &mut Suite, reporter: &Reporter) -> Result<()> {
        let for_preset = [
            ("--gitnexus-root", self.gitnexus_root.is_some()),
            ("--ce-plugin-dir", self.ce_plugin_dir.is_some()),
            ("--ce-plugin-version", self.ce_plugin_version.is_some()),
        ];
        let refusals = for_preset.into_iter().filter(|(_, given)| *given).map(|(flag, _)| {
            refused(
                format!("{flag} sets up the predecessor's arms, but this suite has its own"),
                "give the arm `skills`, `plugins`, `mcp` or `index` in the suite",
            )
        });
        Error::all(refusals.collect())?;
        self.apply(suite, &[], reporter)
    }

    /// Applies the flags that mean the same for any suite. `as_written` are the tasks as the
    /// predecessor's file has them.
    pub(super) fn apply(
        &self,
        suite: &mut Suite,
        as_written: &[Task],
        reporter: &Reporter,
    ) -> Result<()> {
        let keys = [
            ("ANTHROPIC_API_KEY", &self.anthropic_api_key),
            ("OPENAI_API_KEY", &self.openai_api_key),
        ];
        for (variable, key) in keys {
            let Some(key) = key.as_deref().map(str::trim).filter(|key| !key.is_empty()) else {
                continue;
            };
            reporter.warn(format!(
                "other users can read a key on a command line; set {variable} instead"
            ));
            let judge = suite.settings.judge.iter_mut().map(|judge| &mut judge.provider);
            for provider in suite.arms.iter_mut().map(|arm| &mut arm.provider).chain(judge) {
                provider.given_keys.0.insert(variable, key.to_owned());
            }
        }
        let claude = self.claude_bin.as_deref().map(program).transpose()?;
        for arm in &mut suite.arms {
            let AgentSpec::Cli { name: Cli::ClaudeCode, path } = &mut arm.agent else { continue };
            *path = claude.clone().or(path.take());
            if let Some(loading) = self.mcp_tool_loading {
                let is_deferred = loading == ToolLoading::Deferred;
                arm.env.insert("ENABLE_TOOL_SEARCH".into(), is_deferred.to_string());
            }
        }
        let pins = self.task_bindings_json.as_deref();
        pins.map_or(Ok(()), |pins| bindings::hold_to(pins, suite, as_written))
    }
}

fn program(name: &Path) -> Result<PathBuf> {
    let is_bare = name.components().count() == 1;
    let found =
        if is_bare { name.to_str().and_then(which) } else { std::path::absolute(name).ok() };
    found.filter(|path| path.is_file()).ok_or_else(|| {
        Error::new(&codes::BAD_ARGUMENT, format!("--claude-bin: no program {}", name.display()))
            .hint("give the path of Claude Code's `claude`, or a name on PATH")
    })
}

pub(super) fn refused(why: impl Into<String>, instead: &str) -> Error {
    Error::new(&codes::FLAG_REFUSED, why).hint(instead)
}

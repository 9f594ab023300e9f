//! What a path's name says about it.

use std::ffi::OsStr;
use std::path::Path;

use crate::domain::RelPath;

/// The agents' own folders: skills, subagents, commands, rules, settings and hooks.
const FOLDERS: &[&str] = &[".claude", ".agents", ".codex", ".gemini", ".opencode"];
const FILES: &[&str] = &[
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".geminiignore",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
];
/// One person's settings and keys, and what agents leave behind as they run.
const PERSONAL: &[&str] = &[
    "CLAUDE.local.md",
    "settings.local.json",
    ".env",
    ".credentials.json",
    "auth.json",
    "worktrees",
    "node_modules",
    "__pycache__",
];
/// Text that belongs to a commit's code, even where an instruction file imports it.
const PROJECT_TEXTS: &[&str] =
    &["readme", "changelog", "changes", "news", "history", "requirements", "cmakelists"];

fn is_one_of(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name == *known)
}

/// Whether some agent reads this path as configuration, at whatever depth it lies.
pub fn is_configuration(path: &RelPath) -> bool {
    depth_in_agent_folder(path).is_some()
        || path.file_name().is_some_and(|name| is_one_of(name, FILES))
}

/// 0 for `.claude`, 1 for `.claude/skills`, and so on.
pub fn depth_in_agent_folder(path: &Path) -> Option<usize> {
    path.iter().rev().position(|name| is_one_of(name, FOLDERS))
}

pub fn is_personal(path: &Path) -> bool {
    path.iter().any(|name| is_one_of(name, PERSONAL))
}

/// Whether this is text that exists to be read, and that no build or test depends on.
pub fn is_guidance(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_text =
        [".md", ".markdown", ".mdx", ".mdc", ".rst", ".txt"].iter().any(|end| name.ends_with(end));
    is_text && !PROJECT_TEXTS.iter().any(|start| name.starts_with(start))
}

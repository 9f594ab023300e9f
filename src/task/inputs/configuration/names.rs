//! Classifies paths by their names: configuration, personal files, prose, tooling and data.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use crate::agent::Conventions;
use crate::model::RelPath;

/// The agents' own folders: skills, subagents, commands, rules, settings and hooks.
static FOLDERS: LazyLock<Vec<&str>> =
    LazyLock::new(|| Conventions::of_any_agent(|agent| agent.folders));
/// The agents' instruction files and settings files outside those folders.
static FILES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut files = Conventions::of_any_agent(|agent| agent.instruction_files);
    files.extend(Conventions::of_any_agent(|agent| agent.files));
    files
});
static SETTINGS: LazyLock<Vec<&str>> =
    LazyLock::new(|| Conventions::of_any_agent(|agent| agent.settings_names));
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
/// What editors and desktops leave beside a file.
const EDITOR_FILES: &[&str] = &[".DS_Store", "Thumbs.db", ".venv"];
const EDITOR_FILE_ENDINGS: &[&str] = &[".swp", ".swo", "~", ".pyc", ":Zone.Identifier"];
/// The subfolders of an agent's folder whose files are given to the model.
const LOADED_FOLDERS: &[&str] = &[
    "skills",
    "skill",
    "rules",
    "agents",
    "agent",
    "commands",
    "command",
    "prompts",
    "output-styles",
];
/// Folders of the programs that serve a project's developers, rather than its users.
const TOOL_FOLDERS: &[&str] = &["scripts", "script", "tools", "hack", ".github", ".husky"];
/// Files that describe a project's build, and so belong to a commit's code.
const MANIFESTS: &[&str] = &[
    "package",
    "tsconfig",
    "jsconfig",
    "deno",
    "composer",
    "cargo",
    "pyproject",
    "pom",
    "pubspec",
    "makefile",
    "justfile",
    "taskfile",
    "dockerfile",
    "docker-compose",
    "compose",
    "gemfile",
    "license",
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
        || path.file_name().is_some_and(|name| is_one_of(name, &FILES))
}

/// 0 for `.claude`, 1 for `.claude/skills`, and so on.
pub fn depth_in_agent_folder(path: &Path) -> Option<usize> {
    path.iter().rev().position(|name| is_one_of(name, &FOLDERS))
}

pub fn is_personal(path: &Path) -> bool {
    path.iter().any(|name| is_one_of(name, PERSONAL) || is_one_of(name, EDITOR_FILES))
        || EDITOR_FILE_ENDINGS.iter().any(|end| lowercase_name(path).ends_with(&end.to_lowercase()))
}

/// Whether this file holds an agent's settings, such as its model, hooks and servers.
pub fn is_settings(path: &Path) -> bool {
    depth_in_agent_folder(path).is_none_or(|depth| depth == 1)
        && path.file_name().is_some_and(|name| is_one_of(name, &SETTINGS))
}

/// Whether an agent gives this file to the model. Logs and plans in an agent's folder are not
/// given. Only Markdown counts, unless `is_whole` says that the file is a link or part of a skill.
pub fn is_loaded_text(path: &Path, is_whole: bool) -> bool {
    let Some(depth) = depth_in_agent_folder(path).filter(|depth| *depth > 0) else { return true };
    let first = path.iter().rev().nth(depth - 1).unwrap_or_default();
    is_one_of(first, &FILES)
        || is_one_of(first, LOADED_FOLDERS) && (is_whole || lowercase_name(path).ends_with(".md"))
}

/// Whether a script that a settings file names exists only for the agent. `src/hooks` belongs to
/// the project.
pub fn is_hook(path: &Path) -> bool {
    !path.starts_with("src") && path.iter().any(|name| name == "hooks" || name == ".claude-plugin")
}

/// Whether a program that the configuration runs is a developer's tool, and not the project's
/// source.
pub fn is_tooling(path: &Path) -> bool {
    let name = lowercase_name(path);
    let is_shell = [".sh", ".bash", ".zsh"].iter().any(|end| name.ends_with(end));
    let serves_an_agent =
        ["hook", "mcp", "claude", "statusline"].iter().any(|it| name.contains(it));
    !path.starts_with("src")
        && (is_shell || serves_an_agent || path.iter().any(|name| is_one_of(name, TOOL_FOLDERS)))
}

/// Whether an imported file is ambiguous: it could hold rules for the agent, or data for the
/// project.
pub fn is_data(path: &Path) -> bool {
    let name = lowercase_name(path);
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    ["", "json", "jsonc", "yaml", "yml", "toml", "xml"].contains(&ending)
        && !MANIFESTS.iter().chain(PROJECT_TEXTS).any(|start| stem.starts_with(start))
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether this file is prose that no build or test depends on.
pub fn is_guidance(path: &Path) -> bool {
    const ENDINGS: &[&str] = &[
        ".md",
        ".markdown",
        ".mdx",
        ".mdc",
        ".rst",
        ".adoc",
        ".txt",
        ".cursorrules",
        ".windsurfrules",
        ".clinerules",
    ];
    let name = lowercase_name(path);
    ENDINGS.iter().any(|end| name.ends_with(end))
        && !PROJECT_TEXTS.iter().any(|start| name.starts_with(start))
}

/// The name of the innermost agent's folder that `path` is in, such as `.claude`.
pub fn agent_folder(path: &Path) -> Option<&'static str> {
    path.iter().rev().find_map(|name| FOLDERS.iter().copied().find(|folder| name == *folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ci_recipe_watches_every_name_that_is_configuration() {
        let recipe = include_str!("../../../../docs/ci.md").lines();
        let watched = recipe.filter_map(|line| line.trim().strip_prefix("- \"")?.strip_suffix('"'));
        // A folder may be a link, which git sees as a file.
        let names = FILES.iter().filter(|name| !name.contains('/')).chain(FOLDERS.iter());
        let contents = FOLDERS.iter().map(|folder| format!("**/{folder}/**"));
        let mut wanted = Vec::from_iter(names.map(|name| format!("**/{name}")).chain(contents));
        let mut watched = Vec::from_iter(watched);
        wanted.sort();
        watched.sort();
        assert_eq!(watched, wanted, "docs/ci.md must list these under `paths`");
    }
}

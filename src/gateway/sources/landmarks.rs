//! What is known of an arm before its agent starts, by which its parts are found in a request.

use std::collections::{BTreeSet, HashMap};

use super::bounded;
use crate::model::source::Source;

/// A shorter line could be in any text.
const TELLING: usize = 12;

#[derive(Debug, Default)]
pub struct Landmarks {
    /// Finds an instruction file in the request of an agent that does not mark its files.
    lines: HashMap<String, Source>,
    files: BTreeSet<String>,
    skills: BTreeSet<String>,
    servers: BTreeSet<String>,
    prompts: Vec<String>,
}

impl Landmarks {
    /// Of two files with the same line, the first keeps the line.
    pub fn add_instructions(&mut self, path: &str, text: &str) {
        self.files.insert(path.to_owned());
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for line in lines.filter(|line| line.len() >= TELLING) {
            self.lines.entry(line.to_owned()).or_insert_with(|| Source::Instructions(path.into()));
        }
    }

    /// A skill that is not added here, such as one that comes with the CLI, counts as the agent's.
    pub fn add_skill(&mut self, name: &str) {
        self.skills.insert(name.to_owned());
    }

    pub fn add_server(&mut self, name: &str) {
        self.servers.insert(name.to_owned());
    }

    /// Text that the suite says to the agent.
    pub fn add_prompt(&mut self, text: &str) {
        let longest = text.lines().map(str::trim).max_by_key(|line| line.len());
        self.prompts.extend(longest.filter(|line| !line.is_empty()).map(String::from));
    }

    pub(super) fn source_of_line(&self, line: &str) -> Option<&Source> {
        self.lines.get(line)
    }

    pub(super) fn has_file(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    pub(super) fn is_prompt(&self, text: &str) -> bool {
        self.prompts.iter().any(|prompt| text.contains(prompt))
    }

    /// `name` may start with a plugin's.
    pub(super) fn skill(&self, name: &str) -> Option<Source> {
        self.skills.get(name.rsplit(':').next()?).cloned().map(Source::Skill)
    }

    /// The skill whose folder `text` names a file in.
    pub(super) fn skill_in_path(&self, text: &str) -> Option<Source> {
        let before = text.match_indices("/SKILL.md").map(|(at, _)| text[..at].rsplit('/').next());
        let after = text.match_indices("skills/");
        let after = after.map(|(at, folder)| text[at + folder.len()..].split('/').next());
        before.chain(after).flatten().find_map(|name| self.skill(name))
    }

    /// The arm's server with this name, as an agent spells it. A plugin's server has the plugin's
    /// name before its own.
    pub(super) fn known_server(&self, name: &str) -> Option<&String> {
        let spelled = plain(name);
        let is_plugins = |known: &&String| {
            spelled.starts_with("plugin_") && spelled.ends_with(&format!("_{}", plain(known)))
        };
        (self.servers.iter().find(|known| plain(known) == spelled))
            .or_else(|| self.servers.iter().filter(is_plugins).max_by_key(|known| known.len()))
    }

    pub(super) fn server(&self, name: &str) -> Source {
        Source::Mcp(
            self.known_server(name).cloned().unwrap_or_else(|| bounded(name).replace(':', "_")),
        )
    }

    /// The server behind a tool: `mcp__SERVER__TOOL`, Gemini CLI's `mcp_SERVER_TOOL`, or opencode's
    /// `SERVER_TOOL`.
    pub(super) fn server_of_tool(&self, tool: &str) -> Option<Source> {
        if let Some(rest) = tool.strip_prefix("mcp__") {
            return Some(self.server(rest.split("__").next()?));
        }
        let marked = tool.strip_prefix("mcp_");
        let spellings = Vec::from_iter(marked.into_iter().chain([tool]).map(plain));
        let known = self.servers.iter().filter(|known| {
            let start = plain(known) + "_";
            spellings.iter().any(|tool| tool.starts_with(&start))
        });
        let known = known.max_by_key(|known| known.len()).map(String::as_str);
        known.or_else(|| marked?.split('_').next()).map(|name| Source::Mcp(bounded(name)))
    }
}

/// The agents differ in which characters they keep in a tool's name.
fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

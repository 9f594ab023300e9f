//! Names for the things that an arm puts before the model.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The tools with which the agents load a skill.
pub const SKILL_TOOLS: [&str; 3] = ["Skill", "skill", "activate_skill"];

/// Its text form is a key of a row's `reached_model`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ContextLabel {
    /// An instruction file, by its path.
    Instructions(String),
    /// An MCP server that the repository's own configuration names.
    Server(String),
    Skill(String),
    /// A tool of an MCP server that the suite names, as `SERVER/TOOL`.
    Tool(String),
}

/// What a piece of text in a request proves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sighting {
    /// The model was told of this item.
    Offered(ContextLabel),
    /// The model asked for the body of this skill, and got it.
    SkillUsed(String),
    /// That body came unasked, as when a hook injects it.
    SkillGiven(String),
}

/// A skill's name without the name of its plugin.
pub fn bare_name(skill: &str) -> &str {
    skill.rsplit(':').next().unwrap_or(skill)
}

impl fmt::Display for ContextLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instructions(path) => f.write_str(path),
            Self::Server(name) => write!(f, "server:{name}"),
            Self::Skill(name) => write!(f, "skill:{name}"),
            Self::Tool(name) => write!(f, "tool:{name}"),
        }
    }
}

impl From<String> for ContextLabel {
    fn from(text: String) -> Self {
        match text.split_once(':') {
            Some(("server", name)) => Self::Server(name.into()),
            Some(("skill", name)) => Self::Skill(name.into()),
            Some(("tool", name)) => Self::Tool(name.into()),
            _ => Self::Instructions(text),
        }
    }
}

impl From<ContextLabel> for String {
    fn from(label: ContextLabel) -> Self {
        label.to_string()
    }
}

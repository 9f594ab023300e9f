//! The parts of an arm that preflight can find dead, and `leave_out`, which removes them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Arm;
use super::field::Field;
use crate::model::RelPath;

/// Its text form is what `leave_out` lists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Part {
    Instructions(RelPath),
    Skill(String),
    Server(String),
    /// Every hook whose command holds this text.
    Hook(String),
    Plugin(String),
    /// A whole settings file.
    Settings(RelPath),
    /// The rules in the agent's settings that allow and deny its tools.
    Permissions,
}

const FORMS: &str = "write instructions:PATH, skill:NAME, mcp:SERVER, hook:COMMAND, plugin:NAME, \
                     settings:PATH or permissions";

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instructions(path) => write!(f, "instructions:{path}"),
            Self::Skill(name) => write!(f, "skill:{name}"),
            Self::Server(name) => write!(f, "mcp:{name}"),
            Self::Hook(command) => write!(f, "hook:{command}"),
            Self::Plugin(name) => write!(f, "plugin:{name}"),
            Self::Settings(path) => write!(f, "settings:{path}"),
            Self::Permissions => f.write_str("permissions"),
        }
    }
}

impl From<Part> for String {
    fn from(part: Part) -> Self {
        part.to_string()
    }
}

impl TryFrom<String> for Part {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, name) = text.split_once(':').unwrap_or((&text, ""));
        let (name, path) = (name.trim().to_owned(), RelPath::new(name.trim()).ok());
        let part = match (&*kind.trim().to_lowercase(), name.is_empty()) {
            ("instructions", false) => path.map(Self::Instructions),
            ("skill", false) => Some(Self::Skill(name)),
            ("mcp", false) => Some(Self::Server(name)),
            ("hook", false) => Some(Self::Hook(name)),
            ("plugin", false) => Some(Self::Plugin(name)),
            ("settings", false) => path.map(Self::Settings),
            ("permissions", true) => Some(Self::Permissions),
            _ => None,
        };
        part.ok_or_else(|| format!("`{text}` names no part of an arm"))
    }
}

pub fn read(field: &Field) -> Option<Part> {
    // With a space after the colon, YAML reads `mcp: graph` as a mapping.
    let entries = if field.is_mapping() { field.entries() } else { Vec::new() };
    let text = match &entries[..] {
        [(kind, name)] => format!("{kind}:{}", name.text()?),
        _ => field.text()?,
    };
    Part::try_from(text).map_or_else(|why| field.refuse(why, FORMS), Some)
}

/// Takes out of the arms what the suite itself gave them. What is left of `leave_out` is about the
/// files of a repository or a plugin.
pub fn leave_out_own(arms: &mut [Arm]) {
    let mut removed = BTreeSet::new();
    for Arm { leave_out, skills, plugins, mcp, .. } in arms.iter_mut() {
        let mut stays = |part: Part| {
            let goes = leave_out.contains(&part);
            removed.extend(goes.then_some(part));
            !goes
        };
        let name = |folder: &PathBuf| folder.file_name().unwrap_or_default().display().to_string();
        skills.retain(|folder| stays(Part::Skill(name(folder))));
        plugins.retain(|folder| stays(Part::Plugin(name(folder))));
        mcp.retain(|name, _| stays(Part::Server(name.to_string())));
    }
    arms.iter_mut().for_each(|arm| arm.leave_out.retain(|part| !removed.contains(part)));
}

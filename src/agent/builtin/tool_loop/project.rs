//! The workspace's own configuration: instruction files and skills.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::emit;
use crate::agent::FrontMatter;
use crate::agent::builtin::{INSTRUCTION_FILES, SKILL_FOLDERS};
use crate::model::text;
use crate::model::transcript::Event;

const ROLE: &str = "You are a coding agent, working alone in the repository in the current folder. \
    Use the tools to do what is asked and to check your work. Then say briefly what you did.";

pub struct ProjectConfig {
    /// By file name.
    instructions: Vec<(&'static str, String)>,
    pub skills: BTreeMap<String, Skill>,
}

pub struct Skill {
    pub folder: PathBuf,
    pub text: String,
}

impl ProjectConfig {
    pub fn read(root: &Path) -> Self {
        let mut instructions = Vec::new();
        for name in INSTRUCTION_FILES {
            // One instruction file is often a link to another.
            let is_new = |text: &String| instructions.iter().all(|(_, known)| known != text);
            instructions.extend(read(&root.join(name)).filter(is_new).map(|text| (*name, text)));
        }
        Self { instructions, skills: skills(root) }
    }

    pub fn system_prompt(&self) -> String {
        let mut prompt = ROLE.to_owned();
        for (name, text) in &self.instructions {
            _ = write!(prompt, "\n\n# Instructions from {name}\n\n{}", text.trim_end());
        }
        if !self.skills.is_empty() {
            prompt += "\n\n# Skills\n\nLoad one with the `skill` tool when it fits the task.\n";
        }
        for (name, skill) in &self.skills {
            let description = FrontMatter::split(&skill.text).0.description.unwrap_or_default();
            _ = write!(prompt, "\n- {name}: {description}");
        }
        prompt
    }
}

fn read(path: &Path) -> Option<String> {
    let content = path.exists().then(|| text::read(path, 4 << 20))?;
    content.map_err(|error| emit(&Event::Error { text: error.message })).ok()
}

fn skills(root: &Path) -> BTreeMap<String, Skill> {
    // If two skills have the same name, the skill in the first folder is kept.
    let places = SKILL_FOLDERS.iter().rev().filter_map(|place| fs::read_dir(root.join(place)).ok());
    let skills = places.flatten().flatten().filter_map(|entry| {
        let skill = Skill { text: read(&entry.path().join("SKILL.md"))?, folder: entry.path() };
        Some((entry.file_name().into_string().ok()?, skill))
    });
    skills.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linked_instruction_file_is_given_once() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("AGENTS.md"), "Be brief.").unwrap();
        std::os::unix::fs::symlink("AGENTS.md", root.path().join("CLAUDE.md")).unwrap();
        assert_eq!(
            ProjectConfig::read(root.path()).system_prompt().matches("Be brief.").count(),
            1
        );
    }
}

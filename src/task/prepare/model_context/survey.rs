//! Reads a stage as its agent will: which instructions, skills and servers it has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::instructions::{self, Instruction};
use super::skills::{self, Skill};
use crate::agent::{Agent, settings};
use crate::model::{Digest, RelPath, Result};
use crate::suite::{Arm, Task};
use crate::sys::safe_fs::{Dir, Kind, Walk};
use crate::task::inputs::configuration::{agent_folder, is_configuration};

const MAX_BYTES: u64 = 4 << 20;
const SERVERS: &str = ".mcp.json";

/// One arm's agent, about to start on one task.
pub struct ArmOnTask<'a> {
    pub root: &'a Dir,
    /// A folder with each plugin under its name.
    pub plugins: Option<&'a Path>,
    /// The paths that the arm changed.
    pub own: &'a BTreeSet<RelPath>,
    pub agent: &'a Agent,
    pub arm: &'a Arm,
    pub task: &'a Task,
}

#[derive(Debug, Default)]
pub struct Survey {
    /// By the path at which the agent looks for each.
    pub instructions: BTreeMap<RelPath, Instruction>,
    pub skills: Vec<Skill>,
    pub servers: BTreeMap<String, Digest>,
    /// What the suite itself says to the agent. To find that in a request proves nothing.
    pub prompts: String,
    /// All of the agent's own folders, any part of which could send it to another agent's files.
    settings: String,
}

impl Survey {
    pub fn of(start: &ArmOnTask) -> Result<Self> {
        let steps = start.arm.steps.iter().flat_map(|step| {
            let call = step.skill.iter().map(|skill| format!("/{skill}"));
            step.replies.iter().cloned().chain([step.prompt.clone()]).chain(call)
        });
        let prompts = steps.chain([start.task.prompt.clone()]).chain(start.arm.args.clone());
        Ok(Self {
            instructions: instructions::find(start)?,
            skills: skills::find(start)?,
            servers: servers(start).unwrap_or_default(),
            prompts: Vec::from_iter(prompts).join("\n"),
            settings: settings_text(start)?,
        })
    }

    /// The real paths that hold its instructions, skills and servers.
    pub fn places(&self) -> BTreeSet<RelPath> {
        let files = self.instructions.values().map(|file| file.place.clone());
        let folders = self.skills.iter().filter_map(|skill| skill.place.clone());
        let servers = (!self.servers.is_empty()).then(|| RelPath::literal(SERVERS));
        files.chain(folders).chain(servers).collect()
    }

    /// The prompts, and the instructions that the agent reads at its start.
    pub fn spoken(&self) -> impl Iterator<Item = &str> + Clone {
        let read = self.instructions.values().filter(|file| file.is_read);
        read.map(|file| file.text.as_str()).chain([self.prompts.as_str()])
    }

    /// Whether anything that the agent reads names `path`, and so may lead it there.
    pub fn points_to(&self, path: &str) -> bool {
        let skills = self.skills.iter().filter(|it| it.is_loaded).map(|it| it.text.as_str());
        self.spoken().chain(skills).chain([self.settings.as_str()]).any(|text| text.contains(path))
    }

    /// The arm's own files that this agent does not read, and that nothing leads it to.
    pub fn unread(&self, start: &ArmOnTask, places: &BTreeSet<RelPath>) -> BTreeSet<RelPath> {
        let (conventions, own_files) = (start.agent.conventions(), start.agent.instruction_files());
        let is_unread = |path: &&RelPath| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mark = agent_folder(path).unwrap_or(&name);
            // `web/AGENTS.md` may be a link to `web/CLAUDE.md`, or import it.
            let has_own_twin = || {
                let twins = own_files.iter().flat_map(|own| RelPath::new(path.with_file_name(own)));
                name.ends_with(".md") && { twins }.any(|it| read_text(start.root, &it).is_some())
            };
            let holds_skills = |folder: &&str| path.to_string().contains(folder);
            let holds_place = places.range(*path..).next().is_some_and(|it| it.starts_with(path));
            if holds_place || path.is_under_any(places) {
                return false;
            }
            // Such as `skills/review.md`, which is no skill.
            if conventions.skill_folders.iter().any(holds_skills) {
                return name.ends_with(".md") && !self.points_to(&name);
            }
            is_configuration(path)
                && !conventions.settings().chain(own_files.iter().copied()).any(|own| own == mark)
                && !has_own_twin()
                && !self.points_to(mark)
        };
        start.own.iter().filter(is_unread).cloned().collect()
    }
}

/// The text of the file that `path` leads to within the tree, and its real place.
pub fn read_text(root: &Dir, path: &RelPath) -> Option<(RelPath, String)> {
    let place = root.resolve(path)?;
    let text = String::from_utf8_lossy(&root.read(&place, MAX_BYTES).ok()?).into_owned();
    Some((place, text))
}

/// The real folder that `path` leads to within the tree.
pub fn real_folder(root: &Dir, path: &RelPath) -> Option<RelPath> {
    let place = root.resolve(path)?;
    (root.find(&place).ok()??.kind == Kind::Folder).then_some(place)
}

fn servers(start: &ArmOnTask) -> Option<BTreeMap<String, Digest>> {
    let file = start.agent.conventions().settings().find(|name| *name == SERVERS)?;
    let (_, text) = read_text(start.root, &RelPath::literal(file))?;
    let settings = settings::parse(file.as_ref(), &text)?;
    let servers = settings["mcpServers"].as_object()?.iter();
    Some(servers.map(|(name, server)| (name.clone(), Digest::of_json(server))).collect())
}

fn settings_text(start: &ArmOnTask) -> Result<String> {
    let mut text = String::new();
    for name in start.agent.conventions().settings().map(RelPath::literal) {
        let Some(place) = start.root.resolve(&name) else { continue };
        text += &format!("{place}\n");
        if start.root.find(&place)?.is_some() {
            start.root.walk_from(&place, |found| {
                if found.meta.kind != Kind::Folder && found.meta.size <= MAX_BYTES {
                    text += &String::from_utf8_lossy(found.entry(MAX_BYTES)?.bytes());
                }
                Ok(Walk::Enter)
            })?;
        }
    }
    Ok(text)
}

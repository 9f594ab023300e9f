//! What an arm consists of on one task, as far as its files show.

use std::collections::BTreeSet;

use super::finding::Subject;
use crate::agent::declared::{Declarations, DeclaredHook, plugin_files};
use crate::model::context::ContextLabel;
use crate::model::{RelPath, Result};
use crate::suite::Part;
use crate::sweep::cell::CellSpec;
use crate::sys::safe_fs::{Dir, FileLabel};
use crate::task::prepare::servers::StagedServer;

pub struct Inventory {
    pub spec: CellSpec,
    /// The workspace's settings files, and then those of the plugins.
    pub settings: Vec<Declarations>,
    /// The names of the plugins that the suite gives the arm.
    pub plugins: Vec<String>,
    pub plugin_files: Vec<(Part, RelPath)>,
}

impl Inventory {
    pub fn of(spec: CellSpec) -> Result<Self> {
        let root = Dir::open(&spec.stage.snapshot.root, FileLabel::CACHED)?;
        let mut settings = Declarations::of_workspace(&spec.arm.agent, &root);
        let mut plugins = Vec::new();
        if let Some(folder) = &spec.stage.plugins {
            let folder = Dir::open(folder, FileLabel::CACHED)?;
            settings.extend(Declarations::of_plugins(&folder)?);
            plugins.extend(folder.names()?.iter().map(|name| name.display().to_string()));
        }
        Ok(Self { plugin_files: plugin_files(&spec.arm.agent, &root)?, spec, settings, plugins })
    }

    /// Without those that are already known to be dead on this task.
    pub fn servers(&self) -> impl Iterator<Item = (&String, &StagedServer)> {
        self.spec.servers.by_name.iter().filter(|(name, _)| !self.spec.dead_servers.contains(*name))
    }

    /// Everything that a finding on this task could be about.
    pub fn subjects(&self) -> BTreeSet<Subject> {
        let mut parts = Vec::from_iter(self.spec.stage.context.items.keys().filter_map(part_of));
        parts.extend(self.spec.servers.by_name.keys().map(|name| server_part(name)));
        parts.extend(self.plugins.iter().cloned().map(Part::Plugin));
        parts.extend(self.plugin_files.iter().map(|(part, _)| part.clone()));
        for file in &self.settings {
            parts.push(Part::Settings(file.path.clone()));
            parts.extend(file.servers().map(|(name, _)| server_part(name)));
            parts.extend(file.hooks().map(|hook| hook_part(&hook)));
            parts.extend(file.plugins().into_iter().map(|name| Part::Plugin(name.to_owned())));
            parts.extend(file.has_permissions().then_some(Part::Permissions));
        }
        parts.retain(|part| self.spec.dead_servers.iter().all(|name| server_part(name) != *part));
        parts.into_iter().map(Subject::Part).chain([Subject::Agent, Subject::Model]).collect()
    }

    pub fn has_plugins(&self) -> bool {
        !self.plugin_files.is_empty() || self.settings.iter().any(|it| !it.plugins().is_empty())
    }

    /// Whether any settings file holds `text`, and so may be what holds that thing back.
    pub fn settings_mention(&self, text: &str) -> bool {
        self.settings.iter().any(|file| file.get("").to_string().contains(text))
    }
}

pub fn part_of(label: &ContextLabel) -> Option<Part> {
    match label {
        ContextLabel::Instructions(path) => RelPath::new(path).ok().map(Part::Instructions),
        ContextLabel::Skill(name) => Some(Part::Skill(name.clone())),
        ContextLabel::Server(_) | ContextLabel::Tool(_) => None,
    }
}

pub fn hook_part(hook: &DeclaredHook) -> Part {
    Part::Hook(hook.line().trim().to_owned())
}

/// A plugin's server is named `plugin:PLUGIN:SERVER`.
pub fn server_part(name: &str) -> Part {
    let own = name.strip_prefix("plugin:").and_then(|it| it.split_once(':'));
    Part::Server(own.map_or(name, |(_, server)| server).to_owned())
}

/// Says where a declaration is, in a message.
pub fn origin(file: &Declarations) -> String {
    file.plugin.as_ref().map_or(file.path.to_string(), |name| format!("the plugin {name}"))
}

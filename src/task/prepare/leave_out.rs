//! Carries out an arm's `leave_out` on a cache entry that is being built.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::agent::declared::{self, Declarations};
use crate::agent::{self, Agent};
use crate::model::{Changes, Digest, Entry, IoContext, RelPath, Result};
use crate::sandbox::workspace::Tree;
use crate::suite::{Arm, Part};
use crate::sys::disk::Mtime;
use crate::sys::safe_fs::{Dir, FileLabel};

/// Lies beside an entry's tree, and lists the parts that the tree had.
const FOUND: &str = "left-out.json";

/// What a tree is, and so where its parts lie.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    Workspace(&'a Agent),
    /// Each plugin under its name.
    Plugins,
}

/// The key of an entry, once the arm's parts are left out of it.
pub fn key(whole: Digest, arm: &Arm) -> Digest {
    match arm.leave_out.is_empty() {
        true => whole,
        false => Digest::of_json(&(whole, agent::name(&arm.agent), &arm.leave_out)),
    }
}

/// Removes the arm's unwanted parts from the tree of `entry`. Returns the real paths that changed.
pub fn apply(entry: &Path, holder: Holder, arm: &Arm, mtime: Mtime) -> Result<Vec<RelPath>> {
    if arm.leave_out.is_empty() {
        return Ok(Vec::new());
    }
    let (root, mut changed, mut found) = (entry.join("root"), Vec::new(), Vec::new());
    for part in &arm.leave_out {
        let changes = holder.without(&Dir::open(&root, FileLabel::CACHED)?, part)?;
        Tree::in_place(&root).apply(&changes, mtime)?;
        found.extend((!changes.is_empty()).then_some(part));
        changed.extend(changes.into_keys());
    }
    let list = entry.join(FOUND);
    fs::write(&list, serde_json::json!(found).to_string()).cannot("write", &list).map(|()| changed)
}

/// The parts that `apply` removed from a finished entry.
pub fn found_in(entry: &Path) -> BTreeSet<Part> {
    let list = fs::read(entry.join(FOUND)).unwrap_or_default();
    serde_json::from_slice(&list).unwrap_or_default()
}

impl Holder<'_> {
    fn without(self, tree: &Dir, part: &Part) -> Result<Changes> {
        let settings = match self {
            Self::Workspace(agent) => Declarations::of_workspace(agent, tree),
            Self::Plugins => Declarations::of_plugins(tree)?,
        };
        let edited = settings
            .iter()
            .filter_map(|file| Some((file.place.clone(), Some(Entry::file(file.without(part)?)))));
        let mut changes = Changes::from_iter(edited);
        for path in self.files_of(tree, part)?.iter().map(|path| tree.through_links(path)) {
            if !path.touches_git() && tree.find(&path)?.is_some() {
                changes.insert(path, None);
            }
        }
        Ok(changes)
    }

    /// The files and folders that would be this part.
    fn files_of(self, tree: &Dir, part: &Part) -> Result<Vec<RelPath>> {
        Ok(match (self, part) {
            (Self::Workspace(_), Part::Instructions(path) | Part::Settings(path)) => {
                vec![path.clone()]
            }
            (Self::Workspace(agent), Part::Skill(name)) => {
                let folders = agent.conventions().skill_folders.iter();
                folders.flat_map(|folder| RelPath::new(format!("{folder}/{name}"))).collect()
            }
            (Self::Workspace(agent), Part::Plugin(_)) => {
                let files = declared::plugin_files(agent, tree)?.into_iter();
                files.filter(|(plugin, _)| plugin == part).map(|(_, path)| path).collect()
            }
            (Self::Plugins, Part::Skill(name)) => {
                let plugins = tree.names()?.into_iter();
                plugins
                    .flat_map(|it| RelPath::new(Path::new(&it).join("skills").join(name)))
                    .collect()
            }
            _ => Vec::new(),
        })
    }
}

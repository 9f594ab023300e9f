//! Gives a new task the files that an arm had on a task of an earlier sweep.
//!
//! The new task's commit may hold the very change that the sweep tested, or any later edit. A sweep
//! folder holds only what each arm changed in each task's tree. With that task's commit, those
//! changes give the arm's whole configuration back.

use std::collections::BTreeSet;

use super::collect::{Configuration, Origin, collect};
use super::{Place, RepoTree, is_asked_for, is_configuration, swap};
use crate::model::{Changes, Entry, FileSet, RelPath, Reporter, Result};
use crate::suite::{ConfigSource, Task};
use crate::task::inputs::HiddenPaths;

pub struct Frozen {
    configuration: Configuration,
    /// The files and folders, outside the configuration, in which the sweep's arms differed.
    contested: BTreeSet<RelPath>,
    /// What the arm had there.
    pinned: FileSet,
}

impl Frozen {
    /// `tree` is the earlier task's commit, and `changes` are the arm's configuration on that task.
    pub fn new(
        source: &ConfigSource,
        (mut tree, hidden): (RepoTree, &HiddenPaths),
        changes: &Changes,
        contested: &BTreeSet<RelPath>,
    ) -> Result<Self> {
        tree.paths.retain(|path| {
            !hidden.covers(path) && !path.prefixes().any(|above| changes.contains_key(&above))
        });
        let given = changes.iter().filter_map(|(path, it)| Some((path.clone(), it.clone()?)));
        let given = FileSet::from_iter(given);
        for (path, entry) in &given {
            tree.replace(path, [(path.clone(), entry.clone())].into());
        }
        let contested = outside_the_configuration(contested, &tree)?;
        let pinned = tree.read(contested.iter().flat_map(|root| tree.under(root)))?;

        let mut configuration = collect(tree, Origin::Task, &source.paths, &Reporter::silent())?;
        // Such as an untracked page, which only a working tree shows to be configuration.
        let others = given.into_iter().filter(|it| !configuration.if_absent.contains_key(&it.0));
        configuration.replacing.extend(others);
        Ok(Self { configuration, contested, pinned })
    }

    /// What turns the `tree` of `task` into the arm's.
    pub fn changes(&self, source: &ConfigSource, task: &Task, tree: &RepoTree) -> Result<Changes> {
        let mut changes = swap(source, &self.configuration, tree)?;
        let present = tree.read(self.contested.iter().flat_map(|root| tree.under(root)))?;
        for path in BTreeSet::from_iter(present.keys().chain(self.pinned.keys())) {
            if present.get(path) != self.pinned.get(path) {
                changes.insert(path.clone(), self.pinned.get(path).cloned());
            }
        }
        // As in any sweep, a script that the task is to write would give the answer away.
        changes.retain(|path, _| {
            !self.configuration.if_absent.contains_key(path) || !is_asked_for(task, path)
        });
        Ok(changes)
    }
}

/// An overlay edits the file that a link leads to, so that file is contested too.
fn outside_the_configuration(
    paths: &BTreeSet<RelPath>,
    tree: &RepoTree,
) -> Result<BTreeSet<RelPath>> {
    let resolve = |origin: &RelPath, target: &std::path::Path| -> Result<_> {
        let place = tree.resolve(origin, target, &mut FileSet::new())?;
        Ok(if let Some(Place::Inside(real)) = place { Some(real) } else { None })
    };
    let mut real = BTreeSet::new();
    for path in paths {
        let Some(path) = resolve(path, path.file_name().unwrap_or_default().as_ref())? else {
            continue;
        };
        if let Some((_, Entry::Symlink(target))) = tree.read([&path])?.pop_first() {
            real.extend(resolve(&path, &target)?);
        }
        real.insert(path);
    }
    real.retain(|path| !is_configuration(path));
    Ok(real)
}

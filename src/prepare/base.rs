//! The base: a task's tree, less its hidden paths, as a repository of one commit.
//!
//! It is written from the tree, not cloned and pruned, so no other object is ever in it and its
//! cost does not grow with the history.

use std::collections::BTreeSet;
use std::path::Path;

use super::{BASE_MTIME, TaskInputs};
use crate::capture::{Dir, Kind, Subject, Walk};
use crate::disk;
use crate::domain::{Hasher, RelPath, Result};
use crate::git::{self, Mode, Repo, TreeEntry};
use crate::store::{Layer, Store};
use crate::suite::Task;

/// The entries that one repository gives: the task's own, or a submodule's.
struct Part {
    repo: Repo,
    entries: Vec<TreeEntry>,
}

/// Its tree is in `root`.
pub fn layer(store: &Store, task: &Task, inputs: &TaskInputs) -> Result<Layer<()>> {
    let parts = parts(task, inputs)?;
    let mut key = Hasher::new("base");
    for entry in parts.iter().flat_map(|part| &part.entries) {
        key.field(entry.path.as_bytes()).field([entry.mode as u8]).field(&entry.id);
    }
    store.layer("base", key.finish(), &task.id, |folder| {
        let root = folder.join("root");
        disk::make_folder(&root)?;
        write(&parts, &root)?;
        let files = parts
            .iter()
            .flat_map(|part| &part.entries)
            .filter(|entry| entry.mode != Mode::Submodule);
        git::seal(&root, files.map(|entry| &entry.path), [])
    })
}

/// Writes the files of a task's base into the empty folder `root`.
pub fn write_tree(task: &Task, inputs: &TaskInputs, root: &Path) -> Result<()> {
    write(&parts(task, inputs)?, root)
}

fn parts(task: &Task, inputs: &TaskInputs) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    gather(Repo::open(&task.repo)?, &inputs.commit, None, &inputs.hidden, &mut parts)?;
    Ok(parts)
}

/// A submodule's files become ordinary files of the base, so that a patch can change them.
fn gather(
    repo: Repo,
    commit: &str,
    prefix: Option<&RelPath>,
    hidden: &BTreeSet<RelPath>,
    parts: &mut Vec<Part>,
) -> Result<()> {
    let mut entries = Vec::new();
    for entry in repo.list(commit)? {
        let path = prefix.map_or_else(|| entry.path.clone(), |prefix| prefix.concat(&entry.path));
        if path.is_under(hidden) {
            continue;
        }
        if entry.mode == Mode::Submodule {
            match repo.submodule(commit, &entry) {
                Some(submodule) => gather(submodule, &entry.id, Some(&path), hidden, parts)?,
                None => eprintln!(
                    "warning: the submodule {path} stays empty, since {} lacks its commit; \
                     `git submodule update --init --recursive` fetches it",
                    repo.root().display()
                ),
            }
        }
        entries.push(TreeEntry { path, ..entry });
    }
    parts.push(Part { repo, entries });
    Ok(())
}

fn write(parts: &[Part], root: &Path) -> Result<()> {
    for Part { repo, entries } in parts {
        repo.each_file(entries, |path, entry| disk::put(root, path, &entry, BASE_MTIME))?;
        for link in entries.iter().filter(|entry| entry.mode == Mode::Submodule) {
            disk::make_room(root, &link.path.child(".git".as_ref()))?;
        }
    }
    Dir::open(root, Subject::CACHED)?.walk(|found| {
        if found.meta.kind == Kind::Folder {
            disk::set_mtime(&root.join(found.path), BASE_MTIME)?;
        }
        Ok(Walk::Enter)
    })
}

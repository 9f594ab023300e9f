//! The files that shape an agent, and the changes that swap one set of them for another.

mod collect;
mod names;
mod references;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use crate::domain::{Changes, FileSet, RelPath, Result, text};
use crate::git::Repo;
use crate::suite::{ConfigFrom, ConfigSource};
use collect::{Configuration, collect};
pub use names::is_configuration;
use tree::Tree;

/// Turns the configuration at `task_commit` into the one that `source` chooses.
///
/// The task's own source and docs are never removed, even where its configuration imports them.
pub fn changes(source: &ConfigSource, task_repo: &Path, task_commit: &str) -> Result<Changes> {
    let origin = || Repo::open(source.repo.as_deref().unwrap_or(task_repo));
    let chosen = match &source.from {
        ConfigFrom::Task => return Ok(Changes::new()),
        ConfigFrom::None => Configuration::default(),
        ConfigFrom::Worktree => collect(&Tree::working(&origin()?, &source.paths)?, &source.paths)?,
        ConfigFrom::Rev(rev) => {
            let repo = origin()?;
            let commit =
                repo.commit(rev).map_err(|error| error.within("config_from or --compare"))?;
            collect(&Tree::at(&repo, &commit)?, &source.paths)?
        }
    };
    let task = Tree::at(&Repo::open(task_repo)?, task_commit)?;
    let is_replaced = |path: &RelPath| {
        let would_load = || task.is_in_a_skill(path) || names::is_guidance(path);
        is_configuration(path)
            || path.is_under(&source.paths)
            || (path.is_under(&chosen.linked_folders) && would_load())
    };
    let (replaced, kept): (BTreeSet<_>, BTreeSet<_>) =
        task.paths.iter().partition(|path| is_replaced(path));
    let mut changes: Changes = replaced.into_iter().map(|path| (path.clone(), None)).collect();

    let before = task.read(chosen.files.keys())?;
    for (path, entry) in &chosen.files {
        let below_a_file =
            path.ancestors().skip(1).flat_map(RelPath::new).any(|above| kept.contains(&above));
        let over_a_folder = task.under(path).any(|below| below != path && kept.contains(below));
        let stays = chosen.borrowed.contains(path) && kept.contains(path);
        if before.get(path) == Some(entry) {
            changes.remove(path);
        } else if !below_a_file && !over_a_folder && !stays {
            changes.insert(path.clone(), Some(entry.clone()));
        }
    }
    Ok(changes)
}

/// The configuration at a commit, without the project's own files that it merely mentions.
pub fn at(repo: &Repo, commit: &str, named: &[RelPath]) -> Result<FileSet> {
    let Configuration { mut files, borrowed, .. } = collect(&Tree::at(repo, commit)?, named)?;
    files.retain(|path, _| !borrowed.contains(path));
    Ok(files)
}

/// The same configuration is collected for every task.
fn warn_once(warning: String) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| given.insert(warning.clone())) {
        eprintln!("warning: {}", text::printable(&warning));
    }
}

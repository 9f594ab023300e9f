//! The paths of a task's repository that its agent must not see.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::configuration::is_configuration;
use crate::disk::real_path;
use crate::domain::RelPath;
use crate::evidence::is_sweep_folder;
use crate::git::{Repo, TreeEntry};
use crate::suite::{Grading, Suite, Task};

/// Host paths that give a suite's answers away, wherever they are.
pub struct Secrets {
    paths: Vec<PathBuf>,
    suite_file: PathBuf,
    /// The top of the checkout that holds the suite, which may not be any task's.
    checkout: Option<PathBuf>,
}

impl Secrets {
    /// `others` are tasks that this sweep leaves out, and `more` are its own files: locks, overlays.
    pub fn of(suite: &Suite, others: &[Task], more: &[PathBuf]) -> Self {
        let suite_file = real_path(&suite.path);
        let folder = suite_file.parent().unwrap_or(Path::new("/"));
        let checkout = Repo::open(folder).ok().and_then(|repo| repo.work_tree);

        let mut paths = vec![suite.path.clone(), suite.oracle_root.clone()];
        paths.extend_from_slice(more);
        for task in suite.tasks.iter().chain(others) {
            paths.extend(task.solution.clone());
            match &task.grading {
                // Listed one by one too, for an `oracle_root` that is the repository's top.
                Grading::Oracle(oracle) => paths
                    .extend(oracle.files.iter().map(|file| suite.oracle_root.join(&file.source))),
                Grading::Review(review) => {
                    paths.extend([review.patch.clone(), suite.oracle_root.join(&review.labels)])
                }
            }
        }
        // In a folder of the suite's own, one arm's sources are no part of the project, and
        // another arm must not find them.
        if checkout.as_deref().is_some_and(|top| top != folder) {
            let sources = suite.arms.iter().flat_map(|arm| {
                arm.files.values().flatten().chain(&arm.skills).chain(&arm.plugins)
            });
            paths.extend(
                sources
                    .filter(|source| {
                        let within = real_path(source)
                            .strip_prefix(folder)
                            .ok()
                            .and_then(|path| RelPath::new(path).ok());
                        within.is_some_and(|path| {
                            path.ends_with("CLAUDE.md")
                                || path.ends_with("AGENTS.md")
                                || !is_configuration(&path)
                        })
                    })
                    .cloned(),
            );
        }
        // A link is hidden along with what it leads to.
        let as_named = |path: &PathBuf| Some(real_path(path.parent()?).join(path.file_name()?));
        let paths = paths
            .iter()
            .flat_map(|path| [as_named(path), Some(real_path(path))])
            .flatten()
            .collect();
        Self { paths, suite_file, checkout }
    }

    /// The topmost paths to leave out of a task's tree, whose entries are `listing`.
    pub fn hidden_in(&self, task: &Task, repo: &Repo, listing: &[TreeEntry]) -> BTreeSet<RelPath> {
        let relative = |path: &Path, top: &Path| RelPath::new(path.strip_prefix(top).ok()?).ok();
        // The task's repository may be a clone, a bare twin or another working tree of the suite's.
        let twin = self.checkout.iter().filter(|top| {
            let holds = |path: &RelPath| listing.iter().any(|entry| entry.path == *path);
            let shares_objects =
                || Repo::open(top).is_ok_and(|own| own.common_dir == repo.common_dir);
            repo.work_tree.as_ref() != Some(top)
                && (relative(&self.suite_file, top).is_some_and(|path| holds(&path))
                    || shares_objects())
        });
        let tops: Vec<&PathBuf> = repo.work_tree.iter().chain(twin).collect();

        let mut hidden: BTreeSet<RelPath> = task.hide.iter().cloned().collect();
        hidden.extend(
            tops.iter().flat_map(|top| self.paths.iter().filter_map(|path| relative(path, top))),
        );
        hidden.extend(sweep_folders(listing));
        hidden
            .iter()
            .filter(|path| !path.prefixes().any(|above| above != **path && hidden.contains(&above)))
            .cloned()
            .collect()
    }
}

fn sweep_folders(listing: &[TreeEntry]) -> Vec<RelPath> {
    let marks = listing.iter().filter(|entry| {
        entry.path.ends_with("results.jsonl") || entry.path.ends_with("sweep.json")
    });
    let folders = marks.filter_map(|entry| RelPath::new(entry.path.parent()?).ok());
    folders
        .filter(|folder| {
            is_sweep_folder(|name| listing.iter().any(|entry| *entry.path == folder.join(name)))
        })
        .collect()
}

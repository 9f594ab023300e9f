//! The paths of a task's repository that its agent must not see.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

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
    /// For each `hide` entry, whether any task has had something for it to hide.
    used: BTreeMap<RelPath, bool>,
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
        // One arm must not find another's sources. In a folder of the suite's own, none is part of the project.
        let has_own_folder = checkout.as_deref().is_some_and(|top| top != folder);
        let is_trial_material = |source: &&PathBuf| {
            let within = real_path(source)
                .strip_prefix(folder)
                .ok()
                .and_then(|path| RelPath::new(path).ok());
            within.is_some_and(|path| match is_configuration(&path) {
                true => {
                    !path.as_bytes().starts_with(b".")
                        && (has_own_folder || path.iter().count() > 1)
                }
                false => has_own_folder || is_guidance(source),
            })
        };
        let sources = suite
            .arms
            .iter()
            .flat_map(|arm| arm.files.values().flatten().chain(&arm.skills).chain(&arm.plugins));
        paths.extend(sources.filter(is_trial_material).cloned());
        // A link is hidden along with what it leads to.
        let as_named = |path: &PathBuf| Some(real_path(path.parent()?).join(path.file_name()?));
        let paths = paths
            .iter()
            .flat_map(|path| [as_named(path), Some(real_path(path))])
            .flatten()
            .collect();
        Self { paths, suite_file, checkout, used: BTreeMap::new() }
    }

    /// The topmost paths to leave out of a task's tree, whose entries are `listing`.
    pub fn hidden_in(
        &mut self,
        task: &Task,
        repo: &Repo,
        listing: &[TreeEntry],
    ) -> BTreeSet<RelPath> {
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
        for pattern in &task.hide {
            let glob = GlobBuilder::new(&pattern.to_string())
                .literal_separator(true)
                .build()
                .ok()
                .map(|glob| glob.compile_matcher());
            let matches = |path: &&Path| {
                *path == &**pattern || glob.as_ref().is_some_and(|glob| glob.is_match(path))
            };
            let found = listing.iter().filter_map(|entry| {
                RelPath::new(entry.path.ancestors().filter(matches).last()?).ok()
            });
            let found: BTreeSet<RelPath> = found.collect();
            *self.used.entry(pattern.clone()).or_default() |=
                !found.is_empty() || repo.root().join(pattern).exists();
            hidden.extend(found);
        }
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

    /// A mistyped entry would leave the answers in plain sight.
    pub fn warn_of_idle_patterns(&self) {
        for (pattern, _) in self.used.iter().filter(|(_, used)| !**used) {
            eprintln!(
                "warning: `hide` lists {pattern}, which matches nothing in any task's repository"
            );
        }
    }
}

/// Prose, a skill or a plugin: nothing that a build or a test is likely to need.
fn is_guidance(source: &Path) -> bool {
    let is_prose =
        source.extension().is_some_and(|ending| ending == "md") && !source.ends_with("README.md");
    is_prose || ["SKILL.md", ".claude-plugin"].iter().any(|mark| source.join(mark).exists())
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

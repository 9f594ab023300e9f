//! Chooses the tasks that the proposer never sees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::model::{Digest, Error, Name, Result, codes};
use crate::suite::Task;
use crate::sys::git::Repo;

/// The tasks of `--holdout`, each once.
pub fn named(tasks: &[Task], names: &[Name]) -> Result<Vec<Name>> {
    let ids: BTreeSet<&Name> = tasks.iter().map(|task| &task.id).collect();
    if let Some(unknown) = names.iter().find(|name| !ids.contains(name)) {
        let message = format!("--holdout: no selected task is called {unknown}");
        return Err(Error::new(&codes::BAD_ARGUMENT, message));
    }
    Ok(BTreeSet::from_iter(names).into_iter().cloned().collect())
}

/// A later commit holds the fixes of earlier tasks, and a transcript of work on that commit can
/// show them to the proposer. So each repository's newest tasks are the ones to hold out.
pub fn newest_half(tasks: &[Task]) -> Result<Vec<Name>> {
    let mut by_repo: BTreeMap<&Path, Vec<&Task>> = BTreeMap::new();
    tasks.iter().for_each(|task| by_repo.entry(&task.repo).or_default().push(task));
    let mut aged = Vec::new();
    for (repo, tasks) in by_repo {
        aged.extend(ages(&Repo::open(repo)?, &tasks)?.into_iter().zip(tasks));
    }
    // Among tasks of one age, a hash keeps the suite's order out of the split.
    aged.sort_by_cached_key(|(_, task)| Digest::of(&*task.id));
    aged.sort_by(|(one, _), (other, _)| one.total_cmp(other));
    Ok(aged.iter().take(tasks.len().div_ceil(2)).map(|(_, task)| task.id.clone()).collect())
}

/// For each task, the share of these tasks that start from a newer commit.
fn ages(repo: &Repo, tasks: &[&Task]) -> Result<Vec<f64>> {
    let commit = |task: &&Task| {
        repo.commit(&task.rev).map_err(|error| error.within(format!("task {}", task.id)))
    };
    let commits: Vec<String> = tasks.iter().map(commit).collect::<Result<_>>()?;
    let mut tasks_at: BTreeMap<&str, usize> = BTreeMap::new();
    commits.iter().for_each(|commit| *tasks_at.entry(commit).or_default() += 1);

    // This order lists a commit before its parents, whatever their dates say.
    let history =
        repo.git(&["rev-list", "--date-order", "--stdin"], commits.join("\n").as_bytes())?;
    let (mut newer, mut seen) = (BTreeMap::new(), 0);
    for commit in String::from_utf8_lossy(&history).lines() {
        if let Some((commit, count)) = tasks_at.get_key_value(commit) {
            newer.insert(*commit, seen);
            seen += count;
        }
    }
    let age =
        |commit: &String| newer.get(&**commit).map_or(1.0, |&it| it as f64 / tasks.len() as f64);
    Ok(commits.iter().map(age).collect())
}

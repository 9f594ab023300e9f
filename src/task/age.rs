//! Orders the tasks of each repository by their commits.

use std::collections::BTreeMap;
use std::path::Path;

use crate::model::Result;
use crate::suite::Task;
use crate::sys::git::Repo;

/// Each task with its age among those of its repository. The newest have the age 0, as have
/// the tasks with no repository.
pub fn of_each(tasks: &[Task]) -> Result<Vec<(f64, &Task)>> {
    let mut by_repo: BTreeMap<Option<&Path>, Vec<&Task>> = BTreeMap::new();
    tasks.iter().for_each(|task| by_repo.entry(task.repo.as_deref()).or_default().push(task));
    let mut aged = Vec::new();
    for (repo, tasks) in by_repo {
        let ages = match repo {
            Some(repo) => ages(&Repo::open(repo)?, &tasks)?,
            None => vec![0.0; tasks.len()],
        };
        aged.extend(ages.into_iter().zip(tasks));
    }
    Ok(aged)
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

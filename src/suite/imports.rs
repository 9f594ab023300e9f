//! `tasks_from`: the tasks of other suite files, each with its own file's paths and defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::arms::Purpose;
use super::document::Document;
use super::field::Field;
use super::read::read_within;
use super::{ConfigFrom, Origin, Overrides, Suite, Task};
use crate::model::{Name, Result, interpolate};
use crate::sys::disk::real_path;

/// Adds to `suite` what the files in `list` need of its settings, and returns their tasks.
///
/// `importers` are the files that are being read, so that none of them is read again.
pub(super) fn read<'a>(
    list: &Field<'a>,
    suite: &mut Suite,
    flags: &Overrides,
    importers: &[PathBuf],
) -> Vec<(Field<'a>, Task)> {
    let flags = Overrides { include_expensive: flags.include_expensive, ..Overrides::default() };
    let files = if list.as_str().is_some() { vec![list.clone()] } else { list.items() };
    let mut tasks = Vec::new();
    for field in files {
        let Some(path) = field.existing_file() else { continue };
        if importers.contains(&real_path(&path)) {
            field.complain("leads back to a file that is being read", "remove this entry");
            continue;
        }
        let open = || -> Result<Suite> {
            read_within(&Document::open(&path)?, &flags, Purpose::TasksOnly, importers)
        };
        match open() {
            Ok(other) => {
                let taken = take(other, suite, &field);
                tasks.extend(taken.into_iter().map(|task| (field.clone(), task)));
            }
            Err(error) => field.include_errors(vec![error]),
        }
    }
    tasks
}

fn take(other: Suite, suite: &mut Suite, field: &Field) -> Vec<Task> {
    let keeps_own_commit =
        |suite: &Suite| suite.arms.iter().all(|arm| arm.config.from == ConfigFrom::Task);
    if keeps_own_commit(suite) && !keeps_own_commit(&other) && !field.has_at_top("config_from") {
        field.warn(
            "that file's `config_from` is not carried over, so each task starts from the \
             instructions of its own commit. Write `config_from: worktree` here for today's",
        );
    }
    let Suite { settings, mut tasks, .. } = other;
    suite.settings.limits.raise_to(settings.limits);
    suite.settings.sandbox.mounts.extend(settings.sandbox.mounts);
    for task in &mut tasks {
        let origin =
            Origin { file: settings.path.clone(), oracle_root: settings.oracle_root.clone() };
        task.origins.push(origin);
        for (name, default) in &settings.sandbox.env {
            let own = task.env.entry(name.clone()).or_insert_with(|| format!("${name}"));
            // The task's own value may build on the default, as `PATH: bin:$PATH` does.
            *own = interpolate::replace(own, &mut |it| (it.name == name).then(|| default.clone()));
        }
    }
    tasks
}

/// The suite's own tasks, and then the imported ones. No two may have one id.
pub(super) fn join(mut tasks: Vec<Task>, imported: Vec<(Field, Task)>) -> Vec<Task> {
    let mut owners: BTreeMap<Name, &str> =
        tasks.iter().map(|it| (it.id.clone(), "this file")).collect();
    for (field, task) in imported {
        if let Some(owner) = owners.insert(task.id.clone(), field.as_str().unwrap_or_default()) {
            let message = format!("has a task `{}`, and so has {owner}", task.id);
            field.complain(message, "give each task its own id");
        }
        tasks.push(task);
    }
    tasks
}

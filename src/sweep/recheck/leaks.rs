//! Keeps an applied change from the incumbent. A task's `files` and assets are read from today's
//! disk, where `apply` has written that change.

use std::collections::BTreeSet;

use crate::model::plan::Plan;
use crate::model::rule::Rule;
use crate::model::{Digest, Entry, Error, RelPath, codes};
use crate::task::inputs::{Inputs, TaskInputs};

/// Where the arms differed in what the `files` of `task` bring, puts back what those files were.
/// `contested` gives the paths at which the arms differed on one of the `stored` tasks.
pub(super) fn restore_files(
    task: &mut TaskInputs,
    stored: &[TaskInputs],
    contested: impl Fn(&TaskInputs) -> BTreeSet<RelPath>,
) {
    for (target, source) in &task.definition.files {
        let akin = || stored.iter().filter(|old| old.definition.files.contains_key(target));
        let same_task = akin().find(|old| *old.id() == task.definition.id);
        let same_source = || akin().find(|old| old.definition.files[target] == *source);
        let Some(old) = same_task.or_else(same_source) else { continue };
        let contested = contested(old);
        let is_meant = |path: &RelPath| path.starts_with(target) && path.is_under_any(&contested);
        let mut as_then = old.files.clone();
        as_then.retain(|path, _| is_meant(path));
        task.files.retain(|path, _| !is_meant(path));
        task.files.extend(as_then);
    }
}

/// The refusal for a task that brings a part of the change by itself, where nothing can be put back.
/// `assets` are those that the `earlier` sweep had.
pub(super) fn find(
    inputs: &Inputs,
    rule: Option<&Rule>,
    earlier: &Plan,
    assets: &BTreeSet<Digest>,
) -> Option<Error> {
    // An overlay may also hold files that it leaves as they were.
    let was_changed = |path: &RelPath| {
        earlier.file_diffs.as_ref().is_none_or(|diffs| diffs.iter().any(|it| it.path == *path))
    };
    let pairs = inputs.pairs(rule);
    inputs.tasks.iter().find_map(|task| {
        let files = task.binding().fields.get("files").copied();
        let has_new_files =
            earlier.tasks.iter().all(|old| old.binding.fields.get("files") != files.as_ref());
        let route = |path: &RelPath, entry: &Option<Entry>| {
            let mut holders = task.assets.iter().flat_map(|all| all.holding(path));
            if holders.any(|asset| !assets.contains(&asset)) {
                return Some("an asset that has changed");
            }
            (has_new_files && task.files.get(path) == Some(entry)).then_some("its `files`")
        };
        pairs.iter().find_map(|arms| {
            let [own, change] = arms.map(|arm| task.changes_by(arm).merged());
            let mut change = change.iter().filter(|(path, entry)| {
                entry.is_some() && was_changed(path) && !path.is_under(own.keys())
            });
            let (path, route) = change.find_map(|(path, it)| Some((path, route(path, it)?)))?;
            let ([old, new], id) = (arms.map(|arm| arm.name()), task.id());
            let message = format!(
                "task {id} gives {old} today's {path} through {route}, so that arm may have the \
                 change of {new}"
            );
            Some(Error::new(&codes::CHANGE_NOT_DELIVERED, message).hint(
                "put back what was there before the change, or leave the task out with --only. \
                 --no-delivery-check goes on all the same",
            ))
        })
    })
}

//! Chooses the tasks that the proposer never sees.

use std::collections::BTreeSet;

use crate::model::{Digest, Error, Name, Result, codes};
use crate::suite::Task;
use crate::task::age;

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
    let mut aged = age::of_each(tasks)?;
    // Among tasks of one age, a hash keeps the suite's order out of the split.
    aged.sort_by_cached_key(|(_, task)| Digest::of(&*task.id));
    aged.sort_by(|(one, _), (other, _)| one.total_cmp(other));
    Ok(aged.iter().take(tasks.len().div_ceil(2)).map(|(_, task)| task.id.clone()).collect())
}

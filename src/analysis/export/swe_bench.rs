//! Patches as SWE-bench predictions.

use std::collections::BTreeSet;

use serde_json::json;

use super::RowFilter;
use crate::analysis::report::{SCRIPTED, local_server};
use crate::model::row::{ArtifactKind, Row};
use crate::model::{Error, IoContext, RelPath, Reporter, Result, codes};
use crate::results::sweep_dir::{StoredInputs, Sweep};
use crate::sandbox::workspace::Patch;
use crate::sys::cache::Scratch;
use crate::sys::disk;
use crate::sys::git::{self, ObjectFormat};
use crate::task::inputs::configuration::RepoTree;

/// One line for each task. The format holds one patch for each task, so it takes one arm and one
/// run.
pub fn render(sweep: &Sweep, filter: RowFilter, reporter: &Reporter) -> Result<String> {
    let rows = RowFilter { run: filter.run.or(Some(0)), ..filter }.of(&sweep.rows)?;
    if rows.iter().any(|row| row.arm != rows[0].arm) {
        let message =
            "SWE-bench predictions hold one patch for each task, and the sweep has several arms";
        let hint = format!("choose one with --arm: {}", super::arms(rows));
        return Err(Error::new(&codes::BAD_ARGUMENT, message).hint(hint));
    }
    if sweep.plan.scripted_model {
        reporter.warn(SCRIPTED);
    }
    local_server(rows.iter().copied()).iter().for_each(|notice| reporter.warn(notice));
    let needs_no_patch = |row: &&Row| {
        let mut tasks = sweep.plan.tasks.iter();
        tasks.any(|task| *task.id == row.task && task.binding.fields.contains_key("expect"))
    };
    let (questions, rows): (Vec<&Row>, Vec<&Row>) = rows.into_iter().partition(needs_no_patch);
    for row in questions {
        reporter.warn(format!("{:?} is left out, because it is graded by `expect`", row.task));
    }
    let (missing, rows): (Vec<&Row>, _) = rows.into_iter().partition(|row| row.is_missing());
    for row in missing {
        reporter.warn(format!("{:?} is left out, because its cell is missing", row.task));
    }
    rows.into_iter().map(|row| prediction(sweep, row, reporter)).collect()
}

fn prediction(sweep: &Sweep, row: &Row, reporter: &Reporter) -> Result<String> {
    let patch = row.artifacts.get(&ArtifactKind::Patch).map(|patch| sweep.artifact(patch));
    let patch = patch.transpose()?.unwrap_or_default();
    if row.has_masked_patch(&patch) {
        reporter.warn(format!("the patch for {:?} holds [REDACTED] in a secret's place", row.task));
    }
    let patch = String::from_utf8(patch).or_else(|error| {
        as_utf8(sweep, row, error.as_bytes()).map_err(|error| {
            let place = format!("the patch for {:?} edits a file that is not UTF-8", row.task);
            error
                .within(place)
                .hint("restore the task's repository: such a patch is rewritten from it")
        })
    })?;
    let model = if sweep.plan.scripted_model { Some("scripted") } else { row.model.as_deref() };
    let name = Vec::from_iter(model.into_iter().chain([&*row.arm])).join(".");
    let line = json!({"instance_id": row.task, "model_name_or_path": name, "model_patch": patch});
    Ok(format!("{line}\n"))
}

/// JSON holds only Unicode. So each file whose part of the patch is not UTF-8 gets a binary patch,
/// which needs that file's whole content.
fn as_utf8(sweep: &Sweep, row: &Row, patch: &[u8]) -> Result<String> {
    let stored = StoredInputs::read(&sweep.dir, &sweep.plan)?;
    let task = stored.suite.tasks.iter().find(|task| *task.id == row.task);
    let repo = task.and_then(|task| task.repo.as_ref());
    let Some((repo, commit)) = repo.zip(row.task_base_sha.as_ref()) else {
        return Err(Error::new(&codes::FILE_DAMAGED, "the sweep lacks that task's commit"));
    };
    let (mut text, mut other) = (String::new(), Vec::new());
    for part in by_file(patch) {
        match str::from_utf8(part) {
            Ok(part) => text += part,
            Err(_) => other.extend_from_slice(part),
        }
    }

    let temp = tempfile::tempdir().cannot("create a folder in", std::env::temp_dir())?;
    let scratch = Scratch::new(temp.path())?;
    let root = scratch.folder()?;
    let paths: BTreeSet<RelPath> = git::paths_of_patch(&root, &other)?;
    for (path, entry) in RepoTree::at(&git::Repo::open(repo)?, commit)?.read(&paths)? {
        disk::put(&root, &path, &entry, (0, 0))?;
    }
    let binary =
        Patch::parse(&other, &root, &scratch)?.render_as_ascii(ObjectFormat::of_id(commit))?;
    Ok(text + &String::from_utf8_lossy(&binary.text))
}

fn by_file(patch: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memmem::find_iter(patch, b"\ndiff --git ").map(|at| at + 1);
    ends.chain([patch.len()]).scan(0, |start, end| Some(&patch[std::mem::replace(start, end)..end]))
}

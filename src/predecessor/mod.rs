//! Reads the files and flags of the predecessor, GitNexus's `eval/workflow_bench`.
//!
//! This module is at the edge: only `cli` calls it, and it hands back an ordinary suite.

mod bindings;
mod options;
mod preset;
mod task_file;

use crate::model::{Reporter, Result};
use crate::suite::{Document, Overrides, Purpose, Selection};
pub use options::{Options, ToolLoading};

/// Where the predecessor lives in its repository, hidden tests included.
const HARNESS: &str = "eval/workflow_bench";
/// The predecessor's default for `--timeout`.
const TIMEOUT_S: u64 = 5400;

/// Whether a file is one of the predecessor's task files.
pub fn wrote(document: &Document) -> bool {
    let root = document.root();
    root.is_mapping()
        && ["version", "agent", "arms", "tasks_from"].iter().all(|key| root.peek(key).is_none())
}

/// The file's tasks, under the predecessor's arms.
pub fn read(
    document: &Document,
    overrides: &Overrides,
    purpose: Purpose,
    options: &Options,
    reporter: &Reporter,
) -> Result<Selection> {
    let mut as_written = Vec::new();
    let mut selection = Selection::new(&[], overrides, reporter, |overrides| {
        let arms =
            |tasks: &[_]| preset::arms(document, tasks, overrides, options, purpose, reporter);
        let (suite, tasks) = task_file::read(document, overrides, arms)?;
        as_written = tasks;
        Ok(suite)
    })?;
    options.apply(&mut selection.suite, &as_written, reporter)?;

    let arms = &selection.suite.arms;
    let incumbent = arms.iter().find(|arm| !arm.skills.is_empty()).unwrap_or(&arms[0]);
    selection.default_candidate = format!("candidate_{}", incumbent.name);
    selection.timeout_s = TIMEOUT_S;
    Ok(selection)
}

//! What a plan records only for its reports: how the arms' files differ, and how the sweep was
//! started.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Name, RelPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    Changed,
    Removed,
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One file that a candidate has otherwise than its incumbent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub candidate: Name,
    pub path: RelPath,
    /// The path is in the arms' plugins, and not in a task's tree.
    pub is_in_plugin: bool,
    pub change: FileChange,
    /// The number of tasks in which the file differs.
    pub tasks: usize,
    /// If the diff is not the same in all of those tasks, the task that it is from.
    pub as_in_task: Option<Name>,
    /// Hunks in git's format with their secrets masked, or a sentence that says why there are none.
    pub diff: String,
}

/// The `wfbench run` that would start the same sweep in a new folder. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypedCommand {
    /// The working directory.
    pub dir: PathBuf,
    /// The words after `wfbench`.
    pub args: Vec<String>,
}

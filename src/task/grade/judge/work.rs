//! A cell's work as the judge sees it: the task, the patch and the reply, and nothing of the arm.

use std::collections::BTreeSet;

use crate::model::RelPath;
use crate::sys::git;

const FILE_HEADER: &str = "diff --git ";
const BINARY: &str = "\nGIT binary patch\n";

pub struct ShownWork {
    pub(super) task: String,
    pub(super) patch: String,
    pub(super) reply: String,
    /// How many changed files are left out because an arm supplies them.
    pub(super) withheld_files: usize,
    /// How many changed files are named without their content.
    pub(super) binary_files: usize,
}

impl ShownWork {
    /// `arm_paths` are the files and folders that any arm puts into the tree. An edit to one would
    /// show the arm's own text, so those edits are left out alike in every arm.
    pub fn new(task: &str, patch: &str, reply: &str, arm_paths: &BTreeSet<RelPath>) -> Self {
        let mut work = Self {
            task: task.to_owned(),
            patch: String::new(),
            reply: reply.to_owned(),
            withheld_files: 0,
            binary_files: 0,
        };
        let quoted = |path: &RelPath| git::quote(&[b"a/", path.as_bytes()].concat());
        let arm_paths = Vec::from_iter(arm_paths.iter().map(quoted));
        for file in files(patch) {
            if arm_paths.iter().any(|path| is_within(file, path.trim_matches('"'))) {
                work.withheld_files += 1;
            } else if let Some((header, _)) = file.split_once(BINARY) {
                work.binary_files += 1;
                work.patch += &format!("{header}\nBinary files differ\n");
            } else {
                work.patch += file;
            }
        }
        work
    }

    pub fn bytes(&self) -> u64 {
        (self.task.len() + self.patch.len() + self.reply.len()) as u64
    }
}

/// Each file's part of a patch. A line of content starts with a sign, so it is never a header.
fn files(patch: &str) -> Vec<&str> {
    let headers = patch.match_indices(FILE_HEADER).map(|(at, _)| at);
    let starts = headers.filter(|&at| patch[..at].ends_with('\n'));
    let bounds = Vec::from_iter([0].into_iter().chain(starts).chain([patch.len()]));
    bounds.windows(2).map(|pair| &patch[pair[0]..pair[1]]).collect()
}

/// Whether this part of a patch changes `path` or a file below it. `path` is as git quotes it.
fn is_within(file: &str, path: &str) -> bool {
    let named = file.strip_prefix(FILE_HEADER).map(|names| names.trim_start_matches('"'));
    let rest = named.and_then(|names| names.strip_prefix(path));
    rest.is_some_and(|rest| ["/", " b/", "\" "].iter().any(|end| rest.starts_with(end)))
}

//! Searches for a task's solution in everything that the agent is given.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Entry, RelPath, Result};
use crate::sandbox::workspace::{Patch, Snapshot};
use crate::task::inputs::{ArmInputs, TaskInputs};
use crate::task::languages;
use crate::task::prepare::PreparedTask;
use crate::task::text_search::{TextSearch, telling_lines};

/// A line this long is not in an arm's files by chance.
const LONG_LINE: usize = 30;
/// If a fix has no distinctive line, lines this long are searched for instead.
const SHORT_LINE: usize = 8;

/// The lines that a solution adds, except for lines that the task's tree already has.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SolutionLines {
    lines: Vec<String>,
    are_short: bool,
}

impl SolutionLines {
    pub fn of(solution: &Patch, snapshot: &Snapshot) -> Result<Self> {
        let is_tracked =
            |path: &RelPath| !path.touches_git() && !path.is_under_any(&snapshot.untracked);
        let new = |lines: Vec<&str>| -> Result<Vec<String>> {
            // Most lines are in the files that the solution edits. A search for the rest is quick.
            let all = TextSearch::new(lines);
            let edited = solution.before.iter().filter(|(path, _)| is_tracked(path));
            let old: BTreeSet<&str> = edited.flat_map(|(_, it)| all.in_bytes(it.bytes())).collect();
            let rest =
                TextSearch::new(all.texts().iter().filter(|line| !old.contains(line.as_str())));
            Ok(rest.absent_from(&snapshot.root, is_tracked)?.texts().to_vec())
        };
        let solved = || solution.after.values().flatten().map(Entry::bytes);
        let lines = new(solved().flat_map(telling_lines).collect())?;
        if !lines.is_empty() {
            return Ok(Self { lines, are_short: false });
        }
        let all = solved().filter_map(|bytes| str::from_utf8(bytes).ok()).flat_map(str::lines);
        let short = all.map(str::trim).filter(|line| (SHORT_LINE..LONG_LINE).contains(&line.len()));
        Ok(Self { lines: new(short.collect())?, are_short: true })
    }

    fn are_most(&self, found: &BTreeSet<&str>) -> bool {
        !found.is_empty() && 2 * found.len() >= self.lines.len()
    }

    /// Names the file, prompt or argument of an arm that contains the solution's lines.
    pub fn in_arms(&self, task: &TaskInputs, arms: &[ArmInputs]) -> Option<String> {
        let search = TextSearch::new(&self.lines);
        let gives_away = |bytes: &[u8]| {
            let found = search.in_bytes(bytes);
            let is_telling = |line: &&str| line.len() >= LONG_LINE && !line.contains("import");
            self.are_most(&found) || found.iter().any(is_telling)
        };
        for inputs in arms {
            let (arm, changes) = (&inputs.definition, task.changes_by(inputs));
            let files = (changes.in_order().into_iter().chain([&inputs.plugins]).flatten())
                .filter_map(|(path, entry)| Some((path.to_string(), entry.as_ref()?.bytes())));
            let said = arm.steps.iter().flat_map(|step| step.replies.iter().chain([&step.prompt]));
            let texts =
                said.map(|text| ("a step", text)).chain(arm.args.iter().map(|it| ("`args`", it)));
            let mut given = files.chain(texts.map(|(place, text)| (place.into(), text.as_bytes())));
            if let Some((place, _)) = given.find(|(_, bytes)| gives_away(bytes)) {
                return Some(format!("{place} of arm {}", arm.name));
            }
        }
        None
    }

    /// Names the asset or the output of `setup` that contains the solution's lines.
    pub fn in_prepared(&self, task: &PreparedTask, solution: &Patch) -> Result<Option<String>> {
        let (snapshot, search) = (&task.spec.snapshot, TextSearch::new(&self.lines));
        let is_named_like_a_fixed_file = |path: &RelPath| {
            solution.after.keys().any(|fixed| fixed.file_name() == path.file_name())
        };
        let is_library = |path: &RelPath| {
            path.iter().any(|name| {
                languages::all(|language| language.library_folders).any(|it| name == *it)
            })
        };
        let is_leak = |path: &RelPath, found: &BTreeSet<&str>| {
            self.are_most(found)
                && (!is_library(path)
                    || is_named_like_a_fixed_file(path)
                    || !self.are_short && found.len() >= 3)
        };
        for (root, place) in [(Some(&snapshot.root), ""), (snapshot.home.as_ref(), "~/")] {
            let Some(root) = root else { continue };
            // No tracked file holds one of the lines.
            let is_untracked = |path: &RelPath| {
                let below = snapshot.untracked.range(path..).next();
                below.is_some_and(|it| it.starts_with(path))
                    || path.is_under_any(&snapshot.untracked)
            };
            let is_wanted =
                |path: &RelPath| !path.touches_git() && (!place.is_empty() || is_untracked(path));
            let hits = search.in_tree(root, is_wanted)?;
            if let Some((path, _)) = hits.iter().find(|(path, found)| is_leak(path, found)) {
                let is_asset = task
                    .inputs
                    .assets
                    .as_ref()
                    .is_ok_and(|assets| place.is_empty() && path.is_under(assets.targets()));
                let what = if is_asset { "the asset" } else { "setup's output" };
                return Ok(Some(format!("{what} {place}{path}")));
            }
        }
        Ok(None)
    }
}

//! Searches for a task's solution in everything that the agent is given.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::{Entry, RelPath, Result};
use crate::sandbox::workspace::{Patch, Snapshot};
use crate::task::inputs::ArmInputs;
use crate::task::languages::{self, Language};
use crate::task::prepare::PreparedTask;
use crate::task::text_search::{TextSearch, telling_lines};

/// A line this long is not in an arm's files by chance.
const LONG_LINE: usize = 30;
/// If a fix has no distinctive line, lines this long are searched for instead.
const SHORT_LINE: usize = 8;

/// The lines that a solution adds to the files that it edits.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SolutionLines {
    telling: Vec<String>,
    short: Vec<String>,
}

/// Those of the lines that no other file of the task's tree has. Only these can leak.
///
/// To find them, the whole tree must be read. So that waits until a line turns up somewhere.
struct NewLines {
    search: TextSearch,
    are_short: bool,
}

impl NewLines {
    /// The new lines among `found`.
    fn among<'a>(&self, found: &BTreeSet<&'a str>) -> Vec<&'a str> {
        let is_new =
            |line: &&str| self.search.texts().binary_search_by(|it| (**it).cmp(line)).is_ok();
        found.iter().copied().filter(is_new).collect()
    }

    fn are_most(&self, found: &[&str]) -> bool {
        !found.is_empty() && 2 * found.len() >= self.search.texts().len()
    }
}

fn is_tracked(path: &RelPath, snapshot: &Snapshot) -> bool {
    !path.touches_git() && !path.is_under_any(&snapshot.untracked)
}

/// Every library has an `__init__.py`, so such a file goes by its folder's name.
fn module_name(path: &Path) -> Option<&OsStr> {
    let is_marker = Language::of(path).package_marker.is_some_and(|name| path.ends_with(name));
    if is_marker { path.parent()?.file_name() } else { path.file_name() }
}

impl SolutionLines {
    pub fn of(solution: &Patch) -> Self {
        let added = |lines: Vec<&str>| {
            let all = TextSearch::new(lines);
            let old = solution.before.values().flat_map(|file| all.in_bytes(file.bytes()));
            let old: BTreeSet<&str> = old.collect();
            all.texts().iter().filter(|line| !old.contains(line.as_str())).cloned().collect()
        };
        let solved = || solution.after.values().flatten().map(Entry::bytes);
        let all = solved().filter_map(|bytes| str::from_utf8(bytes).ok()).flat_map(str::lines);
        let short = all.map(str::trim).filter(|line| (SHORT_LINE..LONG_LINE).contains(&line.len()));
        Self {
            telling: added(solved().flat_map(telling_lines).collect()),
            short: added(short.collect()),
        }
    }

    fn search(&self) -> TextSearch {
        TextSearch::new(self.telling.iter().chain(&self.short))
    }

    fn new_to(&self, snapshot: &Snapshot) -> Result<NewLines> {
        let new = self.search().absent_from(&snapshot.root, |path| is_tracked(path, snapshot))?;
        let among = |lines: &[String]| {
            TextSearch::new(lines.iter().filter(|line| new.texts().binary_search(line).is_ok()))
        };
        let telling = among(&self.telling);
        let are_short = telling.texts().is_empty();
        Ok(NewLines { search: if are_short { among(&self.short) } else { telling }, are_short })
    }

    /// Names the file, prompt or argument of an arm that contains the solution's lines.
    pub fn in_arms(&self, task: &PreparedTask, arms: &[ArmInputs]) -> Result<Option<String>> {
        let (search, mut hits) = (self.search(), Vec::new());
        for inputs in arms {
            let (arm, changes) = (&inputs.definition, task.inputs.changes_by(inputs));
            let files = (changes.in_order().into_iter().chain([&inputs.plugins]).flatten())
                .filter_map(|(path, entry)| Some((path.to_string(), entry.as_ref()?.bytes())));
            let said = arm.steps.iter().flat_map(|step| step.replies.iter().chain([&step.prompt]));
            let texts =
                said.map(|text| ("a step", text)).chain(arm.args.iter().map(|it| ("`args`", it)));
            let given = files.chain(texts.map(|(place, text)| (place.into(), text.as_bytes())));
            let found = given.map(|(place, bytes)| (place, &arm.name, search.in_bytes(bytes)));
            hits.extend(found.filter(|(_, _, lines)| !lines.is_empty()));
        }
        if hits.is_empty() {
            return Ok(None);
        }
        let new = self.new_to(&task.spec.snapshot)?;
        let is_telling = |line: &&str| line.len() >= LONG_LINE && !line.contains("import");
        let leak = hits.iter().find(|(_, _, found)| {
            let found = new.among(found);
            new.are_most(&found) || found.iter().any(is_telling)
        });
        Ok(leak.map(|(place, arm, _)| format!("{place} of arm {arm}")))
    }

    /// Names the asset or the output of `setup` that contains the solution's lines.
    pub fn in_prepared(&self, task: &PreparedTask, solution: &Patch) -> Result<Option<String>> {
        let (snapshot, search) = (&task.spec.snapshot, self.search());
        let is_named_like_a_fixed_file = |path: &RelPath| {
            solution.after.keys().any(|fixed| module_name(fixed) == module_name(path))
        };
        let is_library = |path: &RelPath| {
            path.iter().any(|name| {
                languages::all(|language| language.library_folders).any(|it| name == *it)
            })
        };
        let is_suspect = |path: &RelPath, telling_lines: usize| {
            !is_library(path) || is_named_like_a_fixed_file(path) || telling_lines >= 3
        };
        let holds_untracked = |path: &RelPath| {
            let next = snapshot.untracked.range(path..).next();
            next.is_some_and(|it| it.starts_with(path)) || path.is_under_any(&snapshot.untracked)
        };
        let mut hits = Vec::new();
        for (root, place) in [(Some(&snapshot.root), ""), (snapshot.home.as_ref(), "~/")] {
            let Some(root) = root else { continue };
            let is_wanted = |path: &RelPath| {
                !path.touches_git() && (!place.is_empty() || holds_untracked(path))
            };
            let found = search.in_tree(root, is_wanted)?.into_iter();
            let found = found.filter(|(path, lines)| is_suspect(path, lines.len()));
            hits.extend(found.map(|(path, lines)| (place, path, lines)));
        }
        if hits.is_empty() {
            return Ok(None);
        }
        let new = self.new_to(snapshot)?;
        let leak = hits.iter().find(|(_, path, found)| {
            let found = new.among(found);
            new.are_most(&found) && is_suspect(path, if new.are_short { 0 } else { found.len() })
        });
        Ok(leak.map(|(place, path, _)| {
            let assets = task.inputs.assets.as_ref();
            let is_asset = assets.is_ok_and(|it| place.is_empty() && path.is_under(it.targets()));
            let what = if is_asset { "the asset" } else { "setup's output" };
            format!("{what} {place}{path}")
        }))
    }
}

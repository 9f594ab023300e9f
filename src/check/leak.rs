//! Finds a task's solution among the files that its agent is given.

use std::collections::BTreeSet;

use super::Examiner;
use crate::domain::{Entry, RelPath, Result};
use crate::prepare::needles::{Needles, telling_lines};
use crate::workspace::Patch;

/// In an arm's files, one line this long is no coincidence.
const GIVEAWAY: usize = 30;
/// For a fix with no telling line, one this long is looked for where chance is unlikely.
const SHORT_LINE: usize = 8;

/// Where the solution can be read, if anywhere.
pub(super) fn find(examiner: &Examiner, solution: &Patch) -> Result<Option<String>> {
    let Examiner { captured, task, prepared, .. } = examiner;
    let snapshot = &prepared.snapshot;
    let is_tracked = |path: &RelPath| !path.touches_git() && !path.is_under(&snapshot.untracked);
    let solved = || solution.after.values().flatten().map(Entry::bytes);

    // A line that the task's own tree holds gives nothing away.
    let mut added =
        Needles::new(solved().flat_map(telling_lines)).absent_from(&snapshot.root, is_tracked)?;
    let is_short = added.texts().is_empty();
    if is_short {
        let lines = solved()
            .filter_map(|bytes| str::from_utf8(bytes).ok())
            .flat_map(str::lines)
            .map(str::trim);
        added = Needles::new(lines.filter(|line| (SHORT_LINE..GIVEAWAY).contains(&line.len())))
            .absent_from(&snapshot.root, is_tracked)?;
    }
    let is_most = |held: &BTreeSet<&str>| !held.is_empty() && 2 * held.len() >= added.texts().len();

    for (at, arm) in captured.suite.arms.iter().enumerate() {
        let changes = captured.arm_changes(*task, at, &RelPath::literal("skills"))?;
        let plugins = captured.blobs.load(&captured.arms[at].plugins)?;
        for (path, entry) in changes.iter().chain([&plugins]).flatten() {
            let held = added.in_bytes(entry.as_ref().map_or(&[], Entry::bytes));
            if is_most(&held)
                || held.iter().any(|line| line.len() >= GIVEAWAY && !line.contains("import"))
            {
                return Ok(Some(format!("{path} of arm {}", arm.name)));
            }
        }
    }

    let is_namesake =
        |path: &RelPath| solution.after.keys().any(|fixed| fixed.file_name() == path.file_name());
    let is_library = |path: &RelPath| {
        path.iter().any(|name| {
            ["site-packages", "node_modules", "registry", "target"]
                .iter()
                .any(|folder| name == *folder)
        })
    };
    for (root, place) in [(Some(&snapshot.root), ""), (snapshot.home.as_ref(), "~/")] {
        let hits = root
            .map(|root| added.in_tree(root, |path| !path.touches_git()))
            .transpose()?
            .unwrap_or_default();
        let mut leaks = hits.iter().filter(|(path, held)| {
            is_most(held)
                && (!is_library(path) || is_namesake(path) || !is_short && held.len() >= 3)
        });
        if let Some((path, _)) = leaks.next() {
            let is_asset = captured.assets[*task]
                .as_ref()
                .is_ok_and(|assets| place.is_empty() && path.is_under(assets.targets()));
            return Ok(Some(format!(
                "{} {place}{path}",
                if is_asset { "the asset" } else { "setup's output" }
            )));
        }
    }
    Ok(None)
}

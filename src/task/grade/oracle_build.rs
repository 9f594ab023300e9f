//! Builds the oracle's tree. The build is the agent's code, so it may change no more than a patch may.

use std::collections::BTreeSet;

use super::Grader;
use super::build::Bench;
use super::hidden_files::HiddenFiles;
use super::junit_files::JunitFiles;
use crate::model::{Changes, RelPath, Result};
use crate::sandbox::Finished;
use crate::sandbox::workspace::Patch;
use crate::suite::Oracle;

#[derive(Default)]
pub(super) struct OracleBuild {
    /// `None` if the task has no `build`.
    pub finished: Option<Finished>,
    /// The protected and hidden files that the build changed, and that were put back.
    pub undone: BTreeSet<RelPath>,
}

impl Grader<'_> {
    /// Leaves `bench` ready for the oracle's command, with the hidden files in place.
    pub(super) fn build_for_oracle(
        &self,
        bench: &Bench,
        oracle: &Oracle,
        hidden: &HiddenFiles,
    ) -> Result<OracleBuild> {
        hidden.place_before_build(bench)?;
        let first = oracle.before_build.as_ref().filter(|_| hidden.are_built);
        let first = first.map(|command| bench.run(command)).transpose()?;
        let mut build = match first.filter(|it| !it.ending.is_success()) {
            None => self.guarded_build(bench, oracle)?,
            finished => OracleBuild { finished, ..OracleBuild::default() },
        };
        let has_failed = build.finished.as_ref().is_some_and(|it| !it.ending.is_success());
        if let Some(junit) = oracle.junit.as_ref().filter(|_| !has_failed) {
            bench.workspace.apply(&JunitFiles(junit).removals(&bench.workspace.tree)?)?;
        }
        build.undone.extend(hidden.place_after_build(bench)?);
        Ok(build)
    }

    fn guarded_build(&self, bench: &Bench, oracle: &Oracle) -> Result<OracleBuild> {
        let Some(unbuilt) = &self.task.unbuilt else { return Ok(OracleBuild::default()) };
        let (workspace, limits) = (&bench.workspace, self.task.sandbox_env.limits);
        // What the untouched tree's build makes is the project's own doing.
        let limit = limits.patch_bytes.saturating_add(limits.oracle_total_bytes).saturating_mul(2);
        let edits = || workspace.tracked_edits(&unbuilt.outputs, limit);
        let is_expected = |path: &RelPath| path.is_under_any(&self.task.snapshot.untracked);

        let (earlier, had) = (edits()?.after, workspace.written_files()?.new);
        let finished = self.build(bench)?;
        if finished.as_ref().is_some_and(|it| !it.ending.is_success()) {
            return Ok(OracleBuild { finished, ..OracleBuild::default() });
        }
        let (made, protection) = (since(earlier, edits()?), self.protection(oracle)?);
        let mut undo = Changes::new();
        for path in protection.refused_of_build(&made) {
            undo.insert(path.clone(), made.before.get(&path).cloned());
        }
        for path in workspace.written_files()?.new.difference(&had) {
            if !is_expected(path) && protection.is_hook(path) {
                undo.insert(path.clone(), None);
            }
        }
        workspace.apply(&undo)?;
        Ok(OracleBuild { finished, undone: undo.into_keys().collect() })
    }
}

/// The part of `all` that came after the `earlier` changes.
fn since(earlier: Changes, mut all: Patch) -> Patch {
    all.after.retain(|path, entry| earlier.get(path) != Some(&*entry));
    for (path, entry) in earlier {
        match entry {
            Some(entry) => all.before.insert(path, entry),
            None => all.before.remove(&path),
        };
    }
    all
}

//! Runs a task's `build` on a patched tree, and decides whose fault a failure is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Grader;
use crate::model::{Changes, Entry, Error, RelPath, Result, codes, pattern};
use crate::sandbox::workspace::{Tree, Workspace};
use crate::sandbox::{Ending, Finished};
use crate::sys::disk::Mtime;
use crate::sys::safe_fs::FileLabel;
use crate::task::SOURCE_MTIME;

/// Earlier than every source.
const OUTDATED: Mtime = (SOURCE_MTIME.0 - 86_400, 0);

/// The paths at which builds usually put what they make.
static OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|/)(?:dist|out|gen|generated)/|[._](?:min|pb|pb2|gen|generated|tab|yy)\.\w+$")
});
/// For each extension of a generator's input, the extensions of what the generator writes beside it.
const GENERATORS: [(&[&str], &[&str]); 2] = [
    (&["ts", "tsx", "coffee", "peggy", "pegjs"], &["js"]),
    (&["pyx", "y", "l", "re", "rl"], &["c", "cc", "cpp", "h"]),
];

/// A patched tree, and the HOME that goes with it.
pub(super) struct Bench<'a> {
    pub workspace: Workspace<'a>,
    pub home: Tree,
    /// The patch's edits to files that the build makes.
    outdated: Changes,
}

impl<'a> Grader<'a> {
    /// The prepared tree with `changes` in it.
    ///
    /// Build tools leave what they made from a deleted source, and may not notice an edit to what they
    /// made. So a patch that does either starts from the tree that was never built.
    ///
    /// A patch may also hold a source and a stale output of that source. Build tools compare mtimes, so
    /// the output is dated first.
    pub(super) fn bench(&self, changes: &Changes) -> Result<Bench<'a>> {
        let (machine, task) = (self.machine, self.task);
        let (mut snapshot, mut outdated, mut guessed) =
            (&task.snapshot, Changes::new(), Changes::new());
        if let Some(unbuilt) = &task.unbuilt {
            for (path, entry) in changes {
                match entry {
                    None => snapshot = &unbuilt.snapshot,
                    Some(_) if unbuilt.outputs.contains(path) => {
                        snapshot = &unbuilt.snapshot;
                        outdated.insert(path.clone(), entry.clone());
                    }
                    Some(file) if looks_like_output(path, file, changes) => {
                        guessed.insert(path.clone(), entry.clone());
                    }
                    Some(_) => {}
                }
            }
        }
        let workspace = Workspace::new(machine, &task.sandbox_env, snapshot)?;
        workspace.apply(changes)?;
        if !guessed.is_empty() {
            // Some tools compare whole seconds.
            let [first, then] = [1, 2].map(|seconds| (snapshot.newest + seconds, 0));
            workspace.tree.apply(changes, snapshot.fresh_mtime().max(then))?;
            workspace.tree.apply(&guessed, first)?;
        }
        workspace.tree.apply(&outdated, OUTDATED)?;
        Ok(Bench { home: workspace.home()?, workspace, outdated })
    }

    /// `None` if the task has no `build`.
    pub(super) fn build(&self, bench: &Bench) -> Result<Option<Finished>> {
        let Some(command) = &self.task.definition.build else { return Ok(None) };
        let built = bench.run(command)?;
        // A file that was not made anew may be a source after all, and its date hid the edit.
        let mut kept = Changes::new();
        for (path, entry) in bench.outdated.iter().filter(|_| built.ending.is_success()) {
            if bench.workspace.tree.locate(path)?.is_some_and(|meta| meta.mtime == OUTDATED) {
                kept.insert(path.clone(), entry.clone());
            }
        }
        if kept.is_empty() {
            return Ok(Some(built));
        }
        bench.workspace.apply(&kept)?;
        let again = bench.run(command)?;
        Ok(Some(Finished { elapsed: again.elapsed.max(built.elapsed), ..again }))
    }

    fn failed_build(&self, changes: &Changes) -> Result<Option<Finished>> {
        Ok(self.build(&self.bench(changes)?)?.filter(|built| !built.ending.is_success()))
    }

    /// Calls `run` unless the build failed. The tree that was `built` holds `changes`, and hidden tests
    /// too if `has_hidden_tests`.
    pub(super) fn after_build(
        &self,
        built: Option<Finished>,
        changes: &Changes,
        has_hidden_tests: bool,
        run: impl FnOnce() -> Result<Finished>,
    ) -> Result<Finished> {
        let Some(built) = built else { return run() };
        if built.ending.is_success() {
            // Each has the whole timeout, so the longer one says how near they came to it.
            return run().map(|ran| Finished { elapsed: ran.elapsed.max(built.elapsed), ..ran });
        }
        let failed = match has_hidden_tests {
            false => built,
            true => match self.failed_build(changes)? {
                Some(failed) => failed,
                None => return Ok(ended_as(Ending::TestsDidNotBuild, built)),
            },
        };
        let untouched = match changes.is_empty() {
            true => return Err(broken(&failed)),
            false => self.failed_build(&Changes::new())?,
        };
        untouched.map_or(Ok(ended_as(Ending::BuildFailed, failed)), |it| Err(broken(&it)))
    }
}

impl Bench<'_> {
    pub fn run(&self, command: &str) -> Result<Finished> {
        self.workspace.run(&self.workspace.shell(&self.home, command)?)
    }

    /// Writes those of `files` that the tree does not hold as they are. The build is the agent's code,
    /// and may have changed them. A file that is as it was keeps its mtime, and stays built.
    /// Returns the paths that were written.
    pub fn restore(&self, files: &Changes) -> Result<BTreeSet<RelPath>> {
        let is_intact = |path: &RelPath, entry: &Entry| {
            let size = entry.bytes().len() as u64;
            let held = self.workspace.tree.read(path, size, FileLabel::ORACLE);
            held.is_ok_and(|held| held.as_deref() == Some(entry.bytes()))
        };
        let mut files = files.clone();
        files.retain(|path, entry| !entry.as_ref().is_some_and(|entry| is_intact(path, entry)));
        self.workspace.apply(&files)?;
        Ok(files.into_iter().filter_map(|(path, entry)| entry.map(|_| path)).collect())
    }
}

fn ended_as(ending: fn(Box<Ending>) -> Ending, built: Finished) -> Finished {
    Finished { ending: ending(built.ending.into()), ..built }
}

/// A cell's row keeps only an error's message, so the message holds the fix.
fn broken(untouched: &Finished) -> Error {
    let message = format!(
        "the grader is broken: `build` must also work on a tree that is already built, but {}",
        untouched.describe("on the untouched tree it")
    );
    Error::new(&codes::PREPARATION_FAILED, message)
}

/// For the outputs that preparation did not learn. To take a source for one does no harm, because that
/// source is still newer than all that was built.
fn looks_like_output(path: &RelPath, entry: &Entry, patch: &Changes) -> bool {
    let has_sibling = |extension: &&str| {
        RelPath::new(path.with_extension(extension)).is_ok_and(|it| patch.contains_key(&it))
    };
    let is_generated = GENERATORS.iter().any(|(inputs, outputs)| {
        outputs.iter().any(|it| path.extension().is_some_and(|own| own == *it))
            && inputs.iter().any(has_sibling)
    });
    is_generated || OUTPUT.is_match(&path.to_string_lossy()) || entry.bytes().contains(&0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_are_told_from_sources_by_place_content_and_sibling() {
        let files = ["a.o", "dist/a.js", "main.c", "parse.c", "parse.y", "src/about/x.js"];
        let content = |path| Some(Entry::file(if path == "a.o" { "\0" } else { "text" }));
        let patch = Changes::from(files.map(|path| (RelPath::literal(path), content(path))));
        let outputs = patch
            .iter()
            .filter(|(path, entry)| looks_like_output(path, entry.as_ref().unwrap(), &patch));
        let outputs: Vec<String> = outputs.map(|(path, _)| path.to_string()).collect();
        assert_eq!(outputs, ["a.o", "dist/a.js", "parse.c"]);
    }
}

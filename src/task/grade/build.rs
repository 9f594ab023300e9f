//! Runs a task's `build` on a patched tree, and decides whose fault a failure is.

use std::sync::LazyLock;

use regex::Regex;

use super::Grader;
use crate::model::{Changes, Entry, Error, RelPath, Result, codes, pattern};
use crate::sandbox::workspace::{Tree, Workspace};
use crate::sandbox::{Ending, Finished};
use crate::sys::safe_fs::FileLabel;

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
}

impl<'a> Grader<'a> {
    /// The prepared tree with `changes` in it.
    ///
    /// A patch may hold a source and an outdated output of that source. Build tools compare mtimes, so
    /// the output is dated first.
    pub(super) fn bench(&self, changes: &Changes) -> Result<Bench<'a>> {
        let (machine, task) = (self.machine, self.task);
        let workspace = Workspace::new(machine, &task.sandbox_env, &task.snapshot)?;
        workspace.apply(changes)?;
        let mut outputs = changes.clone();
        outputs.retain(|path, entry| entry.as_ref().is_some_and(|it| is_output(path, it, changes)));
        if task.definition.build.is_some() && !outputs.is_empty() {
            // Some tools compare whole seconds.
            let [first, then] = [1, 2].map(|seconds| (task.snapshot.newest + seconds, 0));
            workspace.tree.apply(changes, task.snapshot.fresh_mtime().max(then))?;
            workspace.tree.apply(&outputs, first)?;
        }
        Ok(Bench { home: workspace.home()?, workspace })
    }

    /// `None` if the task has no `build`.
    pub(super) fn build(&self, Bench { workspace, home }: &Bench) -> Result<Option<Finished>> {
        let run = |command: &String| workspace.run(&workspace.shell(home, command)?);
        self.task.definition.build.as_ref().map(run).transpose()
    }

    fn failed_build(&self, changes: &Changes) -> Result<Option<Finished>> {
        Ok(self.build(&self.bench(changes)?)?.filter(|built| !built.ending.is_success()))
    }

    /// Builds `bench`, and then calls `run` unless the build failed. The bench holds `changes`, and
    /// hidden tests too if `has_hidden_tests`.
    pub(super) fn after_build(
        &self,
        bench: &Bench,
        changes: &Changes,
        has_hidden_tests: bool,
        run: impl FnOnce() -> Result<Finished>,
    ) -> Result<Finished> {
        let Some(built) = self.build(bench)? else { return run() };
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
    /// Writes those of `files` that the tree does not hold as they are. The build is the agent's code,
    /// and may have changed them. A file that is as it was keeps its mtime, and stays built.
    pub fn restore(&self, files: &Changes) -> Result<()> {
        let is_intact = |path: &RelPath, entry: &Entry| {
            let size = entry.bytes().len() as u64;
            let held = self.workspace.tree.read(path, size, FileLabel::ORACLE);
            held.is_ok_and(|held| held.as_deref() == Some(entry.bytes()))
        };
        let mut files = files.clone();
        files.retain(|path, entry| !entry.as_ref().is_some_and(|entry| is_intact(path, entry)));
        self.workspace.apply(&files)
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

/// A wrong guess does no harm, because every file of a patch is newer than all that was built.
fn is_output(path: &RelPath, entry: &Entry, patch: &Changes) -> bool {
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
        let outputs =
            patch.iter().filter(|(path, entry)| is_output(path, entry.as_ref().unwrap(), &patch));
        let outputs: Vec<String> = outputs.map(|(path, _)| path.to_string()).collect();
        assert_eq!(outputs, ["a.o", "dist/a.js", "parse.c"]);
    }
}

//! Builds an arm's code index from the prepared tree, and checks that the index holds no oracle.

use std::path::Path;
use std::time::Instant;

use super::PreparedTask;
use crate::model::{Digest, Error, IoContext, RelPath, Result, codes};
use crate::sandbox::Mount;
use crate::sandbox::workspace::{Machine, Snapshot, Workspace};
use crate::suite::Index;
use crate::sys::cache::CacheEntry;
use crate::sys::disk::{self, Sharing};
use crate::task::inputs::AnswerKey;
use crate::task::text_search::{TextSearch, telling_lines};

/// A file of the oracle's markers, one a line, for `prove`.
const MARKERS: &str = "/run/wfbench/markers";

pub struct Indexer<'a> {
    pub machine: &'a Machine,
    pub task: &'a PreparedTask,
    pub index: &'a Index,
}

impl Indexer<'_> {
    /// The kept paths are in the entry's `root` folder. The entry's fact is the seconds that the
    /// index took to build.
    pub fn build(&self, programs: &[Digest]) -> Result<CacheEntry<f64>> {
        let (task, spec) = (self.task, &self.task.spec);
        // `prove` only looks at the result, and runs again in each sweep.
        let Index { command, keep, mounts, prove: _ } = self.index;
        let key =
            Digest::of_json(&("index", task.key, command, keep, mounts, programs, task.env_digest));
        self.machine.cache.get_or_build("index", key, task.inputs.id(), |folder| {
            let began = Instant::now();
            let workspace = Workspace::new(self.machine, &spec.sandbox_env, &spec.snapshot)?;
            self.run(&workspace, "the index command", command, None)?;
            let seconds = began.elapsed().as_secs_f64();

            let (built, root) = (workspace.folder()?.join("built"), folder.join("root"));
            workspace.tree.freeze(&built)?;
            disk::make_folder(&root)?;
            for path in keep {
                if workspace.tree.locate(path)?.is_none() {
                    return Err(failed(format!(
                        "the index command left nothing at {path}, which `keep` names"
                    )));
                }
                disk::clone_path(&built, path, &disk::clear_path(&root, path)?, Sharing::Link)?;
            }
            spec.check_trees().map(|()| seconds)
        })
    }

    /// Scans the index at `root`, then runs `prove` on the tree that the agent will get.
    pub fn prove(&self, root: &Path, staged: &Snapshot) -> Result<()> {
        let markers = self.markers();
        let hits = markers.in_tree(root, |_| true)?;
        // An index may hold text that the agent can read anyway. For example, the oracle may be a
        // longer version of a test that the tree already has.
        let suspect = TextSearch::new(hits.values().flatten().copied());
        let leaked =
            suspect.absent_from(&self.task.spec.snapshot.root, |path| !path.starts_with(".git"))?;
        let is_leaked =
            |marker: &&str| leaked.texts().binary_search_by(|it| (**it).cmp(marker)).is_ok();
        if let Some(path) =
            hits.iter().find_map(|(path, held)| held.iter().any(is_leaked).then_some(path))
        {
            return Err(failed(format!("the index holds an oracle marker, in {path}")));
        }

        let Some(command) = &self.index.prove else { return Ok(()) };
        let markers =
            markers.absent_from(&self.task.spec.snapshot.root, |path| !path.starts_with(".git"))?;
        let workspace = Workspace::new(self.machine, &self.task.spec.sandbox_env, staged)?;
        let list = workspace.folder()?.join("markers");
        std::fs::write(&list, markers.texts().join("\n") + "\n").cannot("write", &list)?;
        self.run(&workspace, "`prove`", command, Some(&list))
    }

    /// The names and the telling lines of the oracle's files.
    fn markers(&self) -> TextSearch {
        let mut markers = vec!["WFBENCH_ORACLE_ROOT".to_owned()];
        if let AnswerKey::Oracle { oracle, files } = &self.task.spec.answer_key {
            let paths = oracle.files.iter().flat_map(|file| [&file.source, &file.target]);
            markers.extend(paths.map(RelPath::to_string).filter(|path| path.len() >= 8));
            let lines = files.values().flatten().flat_map(|entry| telling_lines(entry.bytes()));
            markers.extend(lines.map(String::from));
        }
        TextSearch::new(markers)
    }

    fn run(
        &self,
        workspace: &Workspace,
        what: &str,
        command: &str,
        markers: Option<&Path>,
    ) -> Result<()> {
        let mut spec = workspace.shell(&workspace.home()?, command)?;
        spec.job.prefer_machine_programs();
        spec.mounts.extend(self.index.mounts.iter().map(Mount::same));
        if let Some(list) = markers {
            spec.mounts.push(Mount::ReadOnly { host: list.to_owned(), inside: MARKERS.into() });
            spec.job.env.insert("WFBENCH_MARKERS".into(), MARKERS.into());
        }
        let finished = workspace.run_to_prepare(&spec)?;
        if finished.ending.is_success() { Ok(()) } else { Err(failed(finished.describe(what))) }
    }
}

fn failed(why: String) -> Error {
    Error::new(&codes::PREPARATION_FAILED, why)
}

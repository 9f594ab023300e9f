//! Where an oracle's files go in the workspace, and when.

use std::collections::BTreeSet;

use super::build::Bench;
use crate::model::{Changes, Entry, RelPath, Result, random_hex};
use crate::sandbox;
use crate::suite::{Oracle, OraclePlace};
use crate::sys::safe_fs::{Dir, FileLabel};
use crate::task::prepare::TaskSpec;

/// A valid identifier with no leading dot, because some runners skip or cannot import other names.
pub(super) const ORACLE_FOLDER: &str = "wfbench_oracle_";

pub(super) struct HiddenFiles {
    /// The random name of the oracle's own folder, if the oracle uses one.
    pub folder: String,
    /// The value of `WFBENCH_ORACLE_ROOT`.
    pub root: String,
    /// Tests that join the project may have to be compiled with it.
    pub are_built: bool,
    placed: Changes,
}

impl HiddenFiles {
    pub fn new(task: &TaskSpec, oracle: &Oracle, files: &Changes) -> Result<Self> {
        let name = format!("{ORACLE_FOLDER}{}", random_hex(16));
        let folder =
            (oracle.into == OraclePlace::Folder).then(|| RelPath::within(None, name.as_ref()));
        let base = Dir::open(&task.snapshot.root, FileLabel::CACHED)?;
        let place = |path: &RelPath| {
            folder.as_ref().map_or_else(|| base.through_links(path), |folder| folder.concat(path))
        };
        let mut placed: Changes =
            files.iter().map(|(path, entry)| (place(path), entry.clone())).collect();
        if let Some(folder) = folder.as_ref().filter(|_| files.is_empty()) {
            placed.insert(folder.child(".empty".as_ref()), Some(Entry::file("")));
        }
        let builds = task.definition.build.is_some() || oracle.before_build.is_some();
        let are_built = folder.is_none() && !files.is_empty() && builds;
        let root = folder.map_or(sandbox::WORKSPACE.to_owned(), |folder| {
            format!("{}/{folder}", sandbox::WORKSPACE)
        });
        Ok(Self { folder: name, root, are_built, placed })
    }

    pub fn place_before_build(&self, bench: &Bench) -> Result<()> {
        if self.are_built { bench.workspace.apply(&self.placed) } else { Ok(()) }
    }

    /// Returns the files that the build had changed.
    pub fn place_after_build(&self, bench: &Bench) -> Result<BTreeSet<RelPath>> {
        if self.are_built {
            bench.restore(&self.placed)
        } else {
            bench.workspace.apply(&self.placed).map(|()| BTreeSet::new())
        }
    }
}

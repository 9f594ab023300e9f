//! Applies a patch to a plain folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::init::ATTRIBUTES;
use super::{ObjectFormat, command, run};
use crate::model::{Error, IoContext, RelPath, Result, codes};

/// Runs outside any repository, so that a repository around `dir` cannot supply settings.
fn git_apply(dir: &Path) -> Command {
    let mut git = command(dir);
    git.env("GIT_DIR", "/dev/null").args(["apply", "--whitespace=nowarn"]);
    git
}

pub fn apply(dir: &Path, patch: &[u8]) -> Result<()> {
    if ObjectFormat::of_patch(patch) == ObjectFormat::Sha1 {
        return run(&mut git_apply(dir), patch).map(drop);
    }
    // Git checks a binary file against its id, and only a repository can choose the hash.
    let empty = tempfile::tempdir().cannot("create a folder in", std::env::temp_dir())?;
    let init = ["init", "--quiet", "--bare", "--template=", "--object-format=sha256"];
    run(command(empty.path()).args(init), b"")?;
    let info = empty.path().join("info");
    std::fs::create_dir(&info).cannot("create", &info)?;
    std::fs::write(info.join("attributes"), ATTRIBUTES).cannot("write in", &info)?;
    run(git_apply(dir).env("GIT_DIR", empty.path()).env("GIT_WORK_TREE", "."), patch).map(drop)
}

/// Every path that a patch reads or writes.
pub fn paths_of_patch(dir: &Path, patch: &[u8]) -> Result<BTreeSet<RelPath>> {
    // A listing names only the new path of a rename. The reverse listing names the old path.
    let mut listing = run(git_apply(dir).args(["--numstat", "-z"]), patch)?;
    listing.extend(run(git_apply(dir).args(["--numstat", "-z", "--reverse"]), patch)?);
    let records = listing.split(|byte| *byte == 0);
    let paths = records.filter_map(|record| record.splitn(3, |byte| *byte == b'\t').nth(2));
    paths
        .map(|path| RelPath::from_bytes(path).map_err(|why| Error::new(&codes::GIT_FAILED, why)))
        .collect()
}

//! Finds what assets and commands have added to a tree.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::{RelPath, Result};
use crate::sandbox::workspace::Snapshot;
use crate::sys::safe_fs::{Dir, FileLabel, Found, Kind, Walk};

/// What the cache remembers of a tree that setup made. See `Snapshot` for the fields.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SetupFacts {
    untracked: BTreeSet<RelPath>,
    newest: i64,
    has_home: bool,
    /// The tracked files that `build` makes.
    #[serde(default)]
    pub outputs: BTreeSet<RelPath>,
}

impl SetupFacts {
    pub fn snapshot(&self, folder: &Path) -> Snapshot {
        Snapshot {
            root: folder.join("root"),
            home: self.has_home.then(|| folder.join("home")),
            untracked: self.untracked.clone(),
            newest: self.newest,
        }
    }
}

/// Looks at the `changed` parts of the tree in `folder`. `had` is every path that the tree had before.
pub(super) fn survey(
    folder: &Path,
    changed: &BTreeSet<RelPath>,
    had: &HashSet<&OsStr>,
    assets: &[&RelPath],
) -> Result<SetupFacts> {
    // The folders outside `changed` may have been made or written just now.
    let mut facts = SetupFacts { newest: jiff::Timestamp::now().as_second(), ..Default::default() };
    let leads_to_asset =
        |path: &RelPath| assets.iter().any(|asset| *asset != path && asset.starts_with(path));
    let mut visit = |&Found { path, meta, .. }: &Found| {
        facts.newest = facts.newest.max(meta.mtime.0);
        // An empty folder, or one that only leads to an asset, is open to the agent's own files.
        let is_made = meta.kind != Kind::Folder || assets.contains(&path);
        if is_made && !path.is_under(facts.untracked.last()) && !path.starts_with(".git") {
            let is_new = |path: &RelPath| !leads_to_asset(path) && !had.contains(path.as_os_str());
            facts.untracked.extend(path.prefixes().find(is_new));
        }
        Ok(Walk::Enter)
    };
    let (root, mut walked) = (Dir::open(folder.join("root"), FileLabel::CACHED)?, None);
    for path in changed {
        if !path.is_under(walked) && root.find(path)?.is_some() {
            root.walk_from(path, &mut visit)?;
            walked = Some(path);
        }
    }
    if let Ok(home) = Dir::open(folder.join("home"), FileLabel::CACHED) {
        home.walk(|found| {
            (facts.has_home, facts.newest) = (true, facts.newest.max(found.meta.mtime.0));
            Ok(Walk::Enter)
        })?;
    }
    Ok(facts)
}

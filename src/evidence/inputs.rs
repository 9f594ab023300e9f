//! The captured files that a sweep keeps, so that it can go on without their sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::read_checked;
use crate::domain::{Changes, Digest, Entry, RelPath, Result};

pub(super) const BLOBS: &str = "inputs/blobs";

/// File contents by digest, on their way into a sweep folder.
#[derive(Default)]
pub struct Blobs(pub(super) BTreeMap<Digest, Arc<[u8]>>);

/// `Changes` as JSON: each content is a file of its own, named by its digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredChanges(BTreeMap<RelPath, Option<StoredEntry>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEntry {
    File(Digest),
    Executable(Digest),
    Symlink(PathBuf),
}

impl Blobs {
    pub fn store(&mut self, changes: &Changes) -> StoredChanges {
        let mut store = |entry: &Entry| match entry {
            Entry::Symlink(target) => StoredEntry::Symlink(target.clone()),
            Entry::File { bytes, executable } => {
                let digest = Digest::of(bytes);
                self.0.insert(digest, Arc::clone(bytes));
                if *executable {
                    StoredEntry::Executable(digest)
                } else {
                    StoredEntry::File(digest)
                }
            }
        };
        let stored =
            changes.iter().map(|(path, entry)| (path.clone(), entry.as_ref().map(&mut store)));
        StoredChanges(stored.collect())
    }
}

impl StoredChanges {
    /// Reads the contents back from the sweep folder `dir`.
    pub fn load(&self, dir: &Path) -> Result<Changes> {
        let file = |digest: Digest, executable| {
            let path = RelPath::new(format!("{BLOBS}/{digest}")).expect("a digest is a file name");
            Ok(Entry::File { bytes: read_checked(dir, &path, digest)?.into(), executable })
        };
        let load = |entry: &StoredEntry| match entry {
            StoredEntry::File(digest) => file(*digest, false),
            StoredEntry::Executable(digest) => file(*digest, true),
            StoredEntry::Symlink(target) => Ok(Entry::Symlink(target.clone())),
        };
        let entries = self.0.iter();
        entries
            .map(|(path, entry)| Ok((path.clone(), entry.as_ref().map(load).transpose()?)))
            .collect()
    }
}

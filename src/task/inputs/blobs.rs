//! Files by the digests of their content. Bindings and sweep folders record files in this form.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Changes, Digest, Entry, Error, RelPath, Result, codes};

/// File contents, each held once, by digest.
#[derive(Default)]
pub struct Blobs(BTreeMap<Digest, Arc<[u8]>>);

/// `Changes` with a digest in the place of each file's content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing(BTreeMap<RelPath, Option<ListedEntry>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ListedEntry {
    File(Digest),
    Executable(Digest),
    Symlink(PathBuf),
}

impl Listing {
    pub fn of(changes: &Changes) -> Self {
        Blobs::default().store(changes)
    }
}

impl Blobs {
    pub fn iter(&self) -> impl Iterator<Item = (Digest, &[u8])> {
        self.0.iter().map(|(digest, bytes)| (*digest, &**bytes))
    }

    pub fn add(&mut self, bytes: &Arc<[u8]>) -> Digest {
        let digest = Digest::of(bytes);
        self.0.entry(digest).or_insert_with(|| Arc::clone(bytes));
        digest
    }

    pub fn get(&self, digest: Digest) -> Result<Arc<[u8]>> {
        self.0.get(&digest).cloned().ok_or_else(|| {
            let message = format!("inputs/blobs/{digest} was removed from the sweep folder");
            Error::new(&codes::FILE_DAMAGED, message)
        })
    }

    pub fn store(&mut self, changes: &Changes) -> Listing {
        let mut store = |entry: &Entry| match entry {
            Entry::Symlink(target) => ListedEntry::Symlink(target.clone()),
            Entry::Unread { .. } => unreachable!("only an agent's patch has an unread file"),
            Entry::File { bytes, executable: false } => ListedEntry::File(self.add(bytes)),
            Entry::File { bytes, executable: true } => ListedEntry::Executable(self.add(bytes)),
        };
        let listed =
            changes.iter().map(|(path, entry)| (path.clone(), entry.as_ref().map(&mut store)));
        Listing(listed.collect())
    }

    pub fn load(&self, listing: &Listing) -> Result<Changes> {
        let file = |digest, executable| Ok(Entry::File { bytes: self.get(digest)?, executable });
        let load = |entry: &ListedEntry| match *entry {
            ListedEntry::File(digest) => file(digest, false),
            ListedEntry::Executable(digest) => file(digest, true),
            ListedEntry::Symlink(ref target) => Ok(Entry::Symlink(target.clone())),
        };
        let entries = listing.0.iter();
        entries
            .map(|(path, entry)| Ok((path.clone(), entry.as_ref().map(load).transpose()?)))
            .collect()
    }
}

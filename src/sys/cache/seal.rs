//! Proves that a cache entry is still as it was built.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::MANIFEST;
use crate::model::{Digest, Error, Hasher, IoContext, Result, codes};

/// One build of one entry. It can be sent to a machine that shares the cache.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seal {
    pub(super) path: PathBuf,
    /// Each build has a manifest of its own, so this tells an entry from one that replaced it.
    pub(super) manifest: Digest,
    pub(super) listing: Digest,
}

impl Seal {
    /// Fails if a file of the entry was lost, cut, edited or added.
    pub fn check(&self) -> Result<()> {
        if self.is_intact()? {
            return Ok(());
        }
        let message = format!("the cache entry {} was damaged while in use", self.path.display());
        Err(Error::new(&codes::CACHE_DAMAGED, message).hint(
            "the next `run` or `resume` builds it again; keep cleaners of old files away from the cache",
        ))
    }

    pub(super) fn is_intact(&self) -> Result<bool> {
        // The manifest comes last, in case the entry is replaced during the listing.
        let look = || Ok((listing(&self.path)?, std::fs::read(self.path.join(MANIFEST))?));
        let looked: io::Result<_> = look();
        match looked {
            Err(error) if is_damage(&error) => Ok(false),
            looked => looked.cannot("read", &self.path).map(|(listing, manifest)| {
                listing == self.listing && Digest::of(manifest) == self.manifest
            }),
        }
    }
}

/// Other errors, such as too many open files, say nothing about the entry.
pub(super) fn is_damage(error: &io::Error) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied, StaleNetworkFileHandle};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied | StaleNetworkFileHandle)
}

/// A digest of each name in an entry, with each file's size, time and mode. To read the content
/// too would take longer than to build most entries again.
pub(super) fn listing(entry: &Path) -> io::Result<Digest> {
    let (mut hasher, mut folders) = (Hasher::new("cache entry"), vec![entry.to_owned()]);
    while let Some(folder) = folders.pop() {
        let children = folder.read_dir()?.map(|child| child.map(|it| (it.file_name(), it)));
        let mut children = children.collect::<io::Result<Vec<_>>>()?;
        children.retain(|(name, _)| name != MANIFEST || folder != entry);
        children.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        hasher.field((children.len() as u64).to_le_bytes());
        for (name, child) in children {
            let kind = child.file_type()?;
            hasher
                .field(name.as_encoded_bytes())
                .stream(&[kind.is_dir(), kind.is_file()].map(u8::from));
            if kind.is_dir() {
                folders.push(child.path());
            } else if kind.is_file() {
                let meta = child.metadata()?;
                // Whole seconds, and only the owner's mode, survive a CI service's archive.
                let facts = [meta.size(), meta.mtime() as u64, (meta.mode() & 0o500).into()];
                hasher.stream(facts.map(u64::to_le_bytes).as_flattened());
            }
        }
    }
    Ok(hasher.finish())
}

//! Proves that a cache entry is still as it was built.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::MANIFEST;
use crate::model::{Digest, Error, Hasher, IoContext, Result, codes, level_by_level};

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
        if Survey::recent(self.manifest).is_some_and(|survey| survey.still_holds(&self.path)) {
            return Ok(true);
        }
        // The manifest comes last, in case the entry is replaced during the listing.
        let look = || Ok((survey(&self.path)?, std::fs::read(self.path.join(MANIFEST))?));
        let looked: io::Result<_> = look();
        let ((listing, survey), manifest) = match looked {
            Err(error) if is_damage(&error) => return Ok(false),
            looked => looked.cannot("read", &self.path)?,
        };
        let is_intact = listing == self.listing && Digest::of(manifest) == self.manifest;
        if is_intact {
            survey.remember(self.manifest);
        }
        Ok(is_intact)
    }
}

/// What a look at every file of an entry found of its folders.
///
/// Such a look takes longer than a quick cell. So for a short time, it is enough that no folder has
/// changed. That shows every lost or added file, though not an edit in place.
pub(super) struct Survey {
    expires: Instant,
    /// By their paths within the entry. The entry's own folder comes first.
    folders: Vec<(PathBuf, Stamp)>,
}

/// A folder's inode, and the time of the last change to its names.
type Stamp = (u64, i64, i64);

/// A survey lasts this long for each file, which keeps the looks to a few percent of the time.
const LIFE_PER_FILE: Duration = Duration::from_micros(50);

/// By the digest of the entry's manifest.
static SURVEYS: Mutex<BTreeMap<Digest, Arc<Survey>>> = Mutex::new(BTreeMap::new());

impl Survey {
    fn recent(manifest: Digest) -> Option<Arc<Self>> {
        let mut surveys = SURVEYS.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        surveys.retain(|_, survey| survey.expires > now);
        surveys.get(&manifest).cloned()
    }

    fn remember(self, manifest: Digest) {
        SURVEYS.lock().unwrap_or_else(PoisonError::into_inner).insert(manifest, self.into());
    }

    /// For a survey that was made just before the entry got its manifest and its name.
    pub(super) fn remember_as_stored(mut self, seal: &Seal) {
        if let Ok(now) = stamp(&seal.path) {
            self.folders[0].1 = now;
            self.remember(seal.manifest);
        }
    }

    fn still_holds(&self, entry: &Path) -> bool {
        let holds =
            |(folder, was): &(_, _)| stamp(&entry.join(folder)).is_ok_and(|now| now == *was);
        self.folders.iter().all(holds)
    }
}

fn stamp(folder: &Path) -> io::Result<Stamp> {
    folder.metadata().map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()))
}

/// Other errors, such as too many open files, say nothing about the entry.
pub(super) fn is_damage(error: &io::Error) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied, StaleNetworkFileHandle};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied | StaleNetworkFileHandle)
}

/// A digest of each name in an entry, with each file's size, time and mode. To read the content
/// too would take longer than to build most entries again.
pub(super) fn survey(entry: &Path) -> io::Result<(Digest, Survey)> {
    let mut survey = Survey { expires: Instant::now(), folders: Vec::new() };
    let folders = level_by_level(PathBuf::new(), |within| {
        let (stamp, mut hasher) = (stamp(&entry.join(&within))?, Hasher::default());
        let children = entry.join(&within).read_dir()?;
        let children = children.map(|child| child.map(|it| (it.file_name(), it)));
        let mut children = children.collect::<io::Result<Vec<_>>>()?;
        children.retain(|(name, _)| name != MANIFEST || within != Path::new(""));
        children.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let (mut life, mut below) = (Duration::ZERO, Vec::new());
        for (name, child) in children {
            let kind = child.file_type()?;
            hasher
                .field(name.as_encoded_bytes())
                .stream(&[kind.is_dir(), kind.is_file()].map(u8::from));
            if kind.is_dir() {
                below.push(within.join(name));
            } else if kind.is_file() {
                life += LIFE_PER_FILE;
                let meta = child.metadata()?;
                // Whole seconds, and only the owner's mode, survive a CI service's archive.
                let facts = [meta.size(), meta.mtime() as u64, (meta.mode() & 0o500).into()];
                hasher.stream(facts.map(u64::to_le_bytes).as_flattened());
            }
        }
        io::Result::Ok(((within, stamp, hasher.finish(), life), below))
    });
    let mut hasher = Hasher::new("cache entry");
    for (within, stamp, digest, life) in folders? {
        hasher.digest(digest);
        survey.folders.push((within, stamp));
        survey.expires += life;
    }
    Ok((hasher.finish(), survey))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folders_alone_show_a_lost_file() {
        let entry = tempfile::tempdir().unwrap();
        let file = entry.path().join("deep/er/file");
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, "text").unwrap();
        // Some filesystems keep times in ticks of several milliseconds.
        std::thread::sleep(Duration::from_millis(20));
        let (_, survey) = survey(entry.path()).unwrap();
        assert!(survey.still_holds(entry.path()));
        std::fs::remove_file(file).unwrap();
        assert!(!survey.still_holds(entry.path()));
    }
}

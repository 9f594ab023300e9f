//! Temporary folders that are cleaned up even after a `kill -9`.

use std::fs::{self, File};
use std::ops::Deref;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::model::{IoContext, Result, random_hex};
use crate::sys::disk;

const OWNER: &str = "owner.lock";
const NAME_BYTES: usize = 6;
/// A folder this young may belong to a process that has yet to lock it.
const UNCLAIMED: Duration = Duration::from_secs(60);

/// One process's temporary folder. A lock file in it shows that the process is alive.
pub struct Scratch {
    folder: TempDir,
    next: AtomicU64,
    _owner: File,
}

/// A folder that is deleted on drop, even if a sandbox has removed its permissions.
pub struct TempDir(PathBuf);

impl Scratch {
    /// Makes a folder in `parent`, and deletes the folders that dead processes left there.
    pub fn new(parent: &Path) -> Result<Self> {
        Self::clear_abandoned(parent);
        let path = parent.join(random_hex(NAME_BYTES));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&path).cannot("create", &path)?;
        let folder = TempDir(path);
        // Lock the file before it gets its real name. An unlocked owner file marks an abandoned
        // folder.
        let owner = File::create(folder.join("claim")).cannot("create", &*folder)?;
        let claimed =
            owner.lock().and_then(|()| fs::rename(folder.join("claim"), folder.join(OWNER)));
        claimed.cannot("lock", &*folder)?;
        Ok(Self { folder, next: AtomicU64::new(0), _owner: owner })
    }

    /// Deletes the folders in `parent` whose owners have died. Returns the bytes freed.
    pub fn clear_abandoned(parent: &Path) -> u64 {
        let folders = parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        // `parent` may be a folder that the user keeps other things in.
        let is_ours = |folder: &PathBuf| {
            let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
            name.len() == 2 * NAME_BYTES && name.iter().all(u8::is_ascii_hexdigit)
        };
        let freed = folders.filter(is_ours).filter_map(|folder| {
            let owner = File::options().write(true).open(folder.join(OWNER));
            let abandoned = match &owner {
                Ok(owner) => owner.try_lock().is_ok(),
                Err(_) => folder.metadata().ok()?.modified().ok()?.elapsed().ok()? > UNCLAIMED,
            };
            let bytes = abandoned.then(|| disk::usage(&folder))?;
            disk::remove(&folder).ok().map(|()| bytes)
        });
        freed.sum()
    }

    /// The folder that holds every process's scratch.
    pub fn parent(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// A new file with no name, which is gone once it is closed.
    pub fn spool(&self) -> Result<File> {
        tempfile::tempfile_in(&*self.folder).cannot("write in", &*self.folder)
    }

    /// A new, empty folder.
    pub fn folder(&self) -> Result<TempDir> {
        let path = self.folder.join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        disk::make_folder(&path)?;
        Ok(TempDir(path))
    }
}

impl Deref for TempDir {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        // The next process deletes anything that is left.
        let _ = disk::remove(&self.0);
    }
}

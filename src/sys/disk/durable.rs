//! Writes that survive a crash.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tempfile::TempPath;

use crate::model::{IoContext, Result};

/// Replaces `path` so that a reader, or a crash, finds either the old content or the new.
///
/// A crash may leave `NAME.partial` behind. The name is fixed, so that callers can recognise the
/// file and the next write replaces it. A new file's mode follows the umask.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    Replacement::write(path, bytes)?.commit()
}

/// The new content of a file, on disk but not yet in its place.
pub struct Replacement<'a> {
    path: &'a Path,
    partial: TempPath,
}

impl<'a> Replacement<'a> {
    /// The new file gets the permissions of the file that it will replace.
    pub fn write(path: &'a Path, bytes: &[u8]) -> Result<Self> {
        let partial = TempPath::try_from_path(path.with_added_extension("partial"));
        let partial = partial.cannot("write", path)?;
        write_durably(&partial, bytes)?;
        if let Ok(old) = path.metadata() {
            std::fs::set_permissions(&partial, old.permissions()).cannot("write", path)?;
        }
        Ok(Self { path, partial })
    }

    pub fn commit(self) -> Result<()> {
        self.partial.persist(self.path).map_err(|failed| failed.error).cannot("write", self.path)
    }
}

pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = File::create(path).cannot("create", path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).cannot("write", path)
}

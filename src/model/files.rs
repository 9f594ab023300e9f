//! Small sets of files held in memory: oracles, an arm's files, overlays and patches.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Digest, Hasher, RelPath, as_base64};

/// What git can track at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    File {
        #[serde(with = "as_base64")]
        bytes: Arc<[u8]>,
        executable: bool,
    },
    Symlink(PathBuf),
    /// A large file of which a patch changes only the mode. The content stays on disk, in the
    /// cached `file`, and counts as empty here.
    Unread {
        file: PathBuf,
        executable: bool,
    },
}

impl Entry {
    /// A file that is not executable.
    pub fn file(bytes: impl AsRef<[u8]>) -> Self {
        Self::File { bytes: bytes.as_ref().into(), executable: false }
    }

    pub fn symlink(target: &[u8]) -> Self {
        Self::Symlink(std::ffi::OsStr::from_bytes(target).into())
    }

    /// A file's content, or a link's target.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::File { bytes, .. } => bytes,
            Self::Symlink(target) => target.as_os_str().as_bytes(),
            Self::Unread { .. } => &[],
        }
    }

    /// The mode as git writes it.
    pub fn mode(&self) -> &'static str {
        match self {
            Self::File { executable: false, .. } | Self::Unread { executable: false, .. } => {
                "100644"
            }
            Self::File { executable: true, .. } | Self::Unread { executable: true, .. } => "100755",
            Self::Symlink(_) => "120000",
        }
    }
}

pub type FileSet = BTreeMap<RelPath, Entry>;

/// What becomes of each path: a new entry, or `None` for its removal.
pub type Changes = BTreeMap<RelPath, Option<Entry>>;

impl Digest {
    pub fn of_files(files: &FileSet) -> Self {
        Self::of_entries(files.iter().map(|(path, entry)| (path, Some(entry))))
    }

    pub fn of_changes(changes: &Changes) -> Self {
        Self::of_entries(changes.iter().map(|(path, entry)| (path, entry.as_ref())))
    }

    fn of_entries<'a>(entries: impl Iterator<Item = (&'a RelPath, Option<&'a Entry>)>) -> Self {
        let mut hasher = Hasher::new("files");
        for (path, entry) in entries {
            hasher.field(path.as_bytes());
            hasher.field(entry.map_or("removed", Entry::mode));
            hasher.field(entry.map_or(&[][..], Entry::bytes));
        }
        hasher.finish()
    }
}

//! What a prepared tree keeps of its base, so that the base need not be a second whole tree.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::{IoContext, RelPath, Result};
use crate::sys::disk::{self, Sharing};
use crate::sys::git::Tracked;

/// The folder of an entry that holds the base's `.git` and its `.gitignore` files.
const KEPT: &str = "base";
/// The file that lists what may differ from the base. A NUL ends each path, which may not be UTF-8.
const CHANGED: &str = "changed";

/// The entry of a base, or of a tree that assets and `setup` made from a base.
pub(super) struct Origin(pub PathBuf);

/// The files that a tree still has as its base had them. They are sorted by their paths' bytes.
pub(super) struct IntactFiles(pub Vec<Tracked>);

impl Origin {
    /// Fills a new entry from the base at `root`, before anything has changed that base.
    pub fn keep<'a>(&self, root: &Path, files: impl Iterator<Item = &'a RelPath>) -> Result<()> {
        let kept = self.0.join(KEPT);
        disk::make_folder(&kept)?;
        disk::link_tree(&root.join(".git"), &kept.join(".git"))?;
        files.filter(|path| path.ends_with(".gitignore")).try_for_each(|path| {
            disk::clone_path(root, path, &disk::clear_path(&kept, path)?, Sharing::Link)
        })
    }

    pub fn save_changed(&self, paths: &BTreeSet<RelPath>) -> Result<()> {
        let list = Vec::from_iter(paths.iter().flat_map(|path| [path.as_bytes(), b"\0"])).concat();
        fs::write(self.0.join(CHANGED), list).cannot("write", self.0.join(CHANGED))
    }

    fn is_base(&self) -> bool {
        !self.0.join(KEPT).exists()
    }

    pub fn tree(&self) -> PathBuf {
        self.0.join("root")
    }

    /// A folder with the base's own `.git` and `.gitignore` files, whatever `setup` did to the tree's.
    pub fn repository(&self) -> PathBuf {
        if self.is_base() { self.tree() } else { self.0.join(KEPT) }
    }

    /// Each file that is not the base's own is one of these paths, or lies below one.
    pub fn changed(&self) -> Result<BTreeSet<RelPath>> {
        if self.is_base() {
            return Ok(BTreeSet::new());
        }
        let list = fs::read(self.0.join(CHANGED)).cannot("read", self.0.join(CHANGED))?;
        Ok(list.split(|byte| *byte == 0).flat_map(RelPath::from_bytes).collect())
    }

    /// A file that was deleted may be among them.
    pub fn intact_files(&self) -> Result<IntactFiles> {
        let mut files = Tracked::all_in(&self.repository())?;
        let mut is_intact = vec![true; files.len()];
        let place = |path: &[u8]| files.partition_point(|file| file.path.as_bytes() < path);
        for path in self.changed()? {
            // The path itself, and then all below it: `0` comes directly after `/`.
            let ending = |end: &str| place(&[path.as_bytes(), end.as_bytes()].concat());
            is_intact[ending("")..ending("\0")].fill(false);
            is_intact[ending("/")..ending("0")].fill(false);
        }
        let mut is_intact = is_intact.into_iter();
        files.retain(|_| is_intact.next() == Some(true));
        Ok(IntactFiles(files))
    }
}

impl IntactFiles {
    pub fn get(&self, path: &RelPath) -> Option<&Tracked> {
        let at = self.0.binary_search_by(|file| file.path.as_bytes().cmp(path.as_bytes()));
        self.0.get(at.ok()?)
    }
}

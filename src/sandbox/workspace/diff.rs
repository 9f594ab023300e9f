//! Finds what an agent changed, by comparing the content of its files with the cached tree.
//!
//! A copy is treated as a layer in which every folder is opaque. So both backends give the same
//! result.

use std::collections::BTreeSet;

use super::ignore::Sieve;
use super::tree::{LABEL, Storage};
use super::{Ignores, Patch, Tree, Workspace};
use crate::model::{Entry, Error, RelPath, Result, codes, text};
use crate::sys::content::Content;
use crate::sys::disk::Mtime;
use crate::sys::safe_fs::{Dir, Found, Kind, Meta, Walk};

/// The approximate size of one file's header in a patch.
const HEADER_BYTES: u64 = 100;
/// A larger file is read into memory only if its content has changed.
const SMALL_FILE_BYTES: u64 = 4096;

/// The files and links that were written, even with the content that they had. What setup made is
/// left out.
#[derive(Default)]
pub struct WrittenFiles {
    pub tracked: BTreeSet<RelPath>,
    pub new: BTreeSet<RelPath>,
}

impl Workspace<'_> {
    /// The tracked files that were changed or deleted. Fails if they have grown by over `limit` bytes.
    pub fn tracked_edits(&self, left_out: &BTreeSet<RelPath>, limit: u64) -> Result<Patch> {
        let left_out = [&self.snapshot.untracked, left_out];
        self.tree.readable(|| compare(&self.tree, left_out, None, limit))
    }

    /// Puts each tracked file that was changed or deleted back as it was. New files stay.
    pub fn restore_tracked_files(&self, mtime: Mtime) -> Result<()> {
        let edits = self.tracked_edits(&BTreeSet::new(), u64::MAX)?;
        let originals = edits.before.into_iter().map(|(path, entry)| (path, Some(entry)));
        self.tree.apply(&originals.collect(), mtime)
    }

    pub fn written_files(&self) -> Result<WrittenFiles> {
        let tree = &self.tree;
        let lower = Dir::open(&tree.lower, LABEL.in_cache())?;
        tree.readable(|| {
            let mut files = WrittenFiles::default();
            Dir::open(&tree.top, LABEL)?.walk(|found| {
                let path = found.path;
                if self.snapshot.untracked.contains(path) || path.touches_git() {
                    return Ok(Walk::Skip);
                }
                let is_file = matches!(found.meta.kind, Kind::File | Kind::Symlink);
                if is_file && !tree.is_untouched_copy(found) {
                    match lower.find(path)? {
                        Some(_) => files.tracked.insert(path.clone()),
                        None => files.new.insert(path.clone()),
                    };
                }
                Ok(Walk::Enter)
            })?;
            Ok(files)
        })
    }
}

pub fn changes(
    tree: &Tree,
    left_out: [&BTreeSet<RelPath>; 2],
    ignores: &Ignores,
    limit: u64,
) -> Result<Patch> {
    compare(tree, left_out, Some(ignores.sieve(tree)), limit)
}

fn compare(
    tree: &Tree,
    left_out: [&BTreeSet<RelPath>; 2],
    sieve: Option<Sieve>,
    limit: u64,
) -> Result<Patch> {
    let (top, lower) = (Dir::open(&tree.top, LABEL)?, Dir::open(&tree.lower, LABEL.in_cache())?);
    let mut diff = Diff {
        tree,
        lower,
        left_out,
        sieve,
        limit,
        used: 0,
        opaque: None,
        patch: Patch::default(),
    };
    if matches!(tree.storage, Storage::ReadOnly) {
        return Ok(diff.patch);
    }
    if tree.hides_lower(&top) {
        diff.delete_the_rest(None, &top)?;
    }
    top.walk(|found| diff.visit(found))?;
    Ok(diff.patch)
}

struct Diff<'a> {
    tree: &'a Tree,
    lower: Dir,
    left_out: [&'a BTreeSet<RelPath>; 2],
    /// Chooses the new files that count. Without it, none does.
    sieve: Option<Sieve<'a>>,
    limit: u64,
    used: u64,
    /// The last folder that was deleted and recreated. Its subfolders also hide the lower tree, but
    /// the kernel does not mark them.
    opaque: Option<RelPath>,
    patch: Patch,
}

impl Diff<'_> {
    fn is_left_out(&self, path: &RelPath) -> bool {
        self.left_out.iter().any(|paths| paths.contains(path)) || path.touches_git()
    }

    fn visit(&mut self, found: &Found) -> Result<Walk> {
        let path = found.path;
        let untouched = self.tree.is_untouched_copy(found);
        if self.is_left_out(path) || untouched && found.meta.kind != Kind::Folder {
            return Ok(Walk::Skip);
        }
        let old = self.lower.find(path)?;
        match (old.map(|meta| meta.kind), found.meta.kind) {
            (Some(Kind::Folder), Kind::Folder) => {
                let folder = found.open()?;
                let within_opaque = path.is_under(&self.opaque);
                if within_opaque || self.tree.hides_lower(&folder) {
                    self.opaque =
                        self.opaque.take().filter(|_| within_opaque).or_else(|| Some(path.clone()));
                    self.delete_the_rest(Some(path), &folder)?;
                }
                return Ok(Walk::Enter);
            }
            (Some(Kind::File | Kind::Symlink), Kind::File | Kind::Symlink) => {
                self.spend(found.meta.size.saturating_sub(old.map_or(0, |meta| meta.size)))?;
                let (before, after) = self.versions(found)?;
                if before != after {
                    self.patch.before.insert(path.clone(), before);
                    self.patch.after.insert(path.clone(), Some(after));
                }
                return Ok(Walk::Skip);
            }
            (Some(_), _) => self.delete(path)?,
            (None, _) => {}
        }

        // What is at `path` now is new.
        let Some(sieve) = &self.sieve else { return Ok(Walk::Skip) };
        if found.meta.kind == Kind::Special || sieve.is_ignored(found)? {
            return Ok(Walk::Skip);
        }
        if found.meta.kind != Kind::Folder {
            self.spend(HEADER_BYTES + found.meta.size)?;
            self.patch.after.insert(path.clone(), Some(found.entry(u64::MAX)?));
        }
        Ok(Walk::Enter)
    }

    /// The cached tree's and the agent's version of a file or a link.
    fn versions(&self, new: &Found) -> Result<(Entry, Entry)> {
        let (old, is_large_file) = (
            self.lower.stat(new.path)?,
            new.meta.kind == Kind::File && new.meta.size > SMALL_FILE_BYTES,
        );
        if is_large_file
            && (old.kind, old.size) == (Kind::File, new.meta.size)
            && Content::Spooled(self.lower.open_file(new.path)?).digest()? == new.digest()?
        {
            let file = self.lower.path().join(new.path);
            let unread =
                |meta: Meta| Entry::Unread { file: file.clone(), executable: meta.is_executable() };
            return Ok((unread(old), unread(new.meta)));
        }
        Ok((self.lower.entry(new.path, u64::MAX)?, new.entry(u64::MAX)?))
    }

    /// Records a deletion for each name that the lower folder at `path` has and `folder` lacks.
    fn delete_the_rest(&mut self, path: Option<&RelPath>, folder: &Dir) -> Result<()> {
        let kept = folder.names()?;
        let had = match path {
            Some(path) => self.lower.folder(path)?.names()?,
            None => self.lower.names()?,
        };
        let gone = had.iter().filter(|name| kept.binary_search(name).is_err());
        gone.into_iter().try_for_each(|name| self.delete(&RelPath::within(path, name)))
    }

    /// Records a deletion for every tracked file at or below `path`.
    fn delete(&mut self, path: &RelPath) -> Result<()> {
        let mut deleted = Vec::new();
        self.lower.walk_from(path, |found| {
            if self.is_left_out(found.path) {
                return Ok(Walk::Skip);
            }
            if found.meta.kind != Kind::Folder {
                deleted.push((found.path.clone(), found.meta.size));
            }
            Ok(Walk::Enter)
        })?;
        for (path, size) in deleted {
            // A deleted binary file takes no room in a patch, so its size counts for less.
            self.spend(HEADER_BYTES + size / 16)?;
            self.patch.before.insert(path.clone(), self.lower.entry(&path, u64::MAX)?);
            self.patch.after.insert(path, None);
        }
        Ok(())
    }

    /// Limits how much is read into memory. The patch's real size is checked when the patch is
    /// written.
    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit { Err(too_large(self.limit)) } else { Ok(()) }
    }
}

pub(super) fn too_large(limit: u64) -> Error {
    Error::new(
        &codes::FILE_TOO_LARGE,
        format!("the change passed the patch limit of {}", text::size(limit)),
    )
}

//! Walks a folder in a fixed order, by directory handles.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::read::Sink;
use super::{Dir, Kind, Meta, Refusal};
use crate::model::{Digest, Entry, FileSet, Hasher, RelPath, Result};

/// Each level holds a descriptor and a stack frame.
const MAX_DEPTH: usize = 200;
/// Leaves room in `PATH_MAX` for the folder that the path will be joined to.
const MAX_PATH: usize = 3072;

/// A file, folder or link that a walk has found.
pub struct Found<'a> {
    /// Relative to the folder where the walk began.
    pub path: &'a RelPath,
    pub meta: Meta,
    pub parent: &'a Dir,
    pub name: &'a OsStr,
}

/// Whether a walk goes into the folder that it has just found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Walk {
    Enter,
    Skip,
}

type Visit<'a> = &'a mut dyn FnMut(&Found) -> Result<Walk>;

/// Limits on the number of files and on their total size.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub files: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Keep,
    Refuse,
}

impl Found<'_> {
    pub fn entry(&self, limit: u64) -> Result<Entry> {
        self.parent.entry_seen(self.name, &self.meta, limit)
    }

    pub fn stream(&self, limit: u64, sink: Sink) -> Result<()> {
        self.parent.stream_seen(self.name, &self.meta, limit, sink)
    }

    /// The digest of a regular file of any size.
    pub fn digest(&self) -> Result<Digest> {
        let mut hasher = Hasher::default();
        self.stream(u64::MAX, &mut |piece| {
            hasher.stream(piece);
            Ok(())
        })?;
        Ok(hasher.finish())
    }

    pub fn link_target(&self) -> Result<PathBuf> {
        self.parent.link_target(self.name)
    }

    pub fn open(&self) -> Result<Dir> {
        self.parent.child(self.name)
    }

    /// Whether `tree` has a hard link to this very file, at the same path.
    pub fn is_linked_in(&self, tree: &Dir) -> bool {
        let identity = |meta: Meta| (meta.device, meta.inode);
        tree.lstat(self.path.as_os_str()).is_ok_and(|meta| identity(meta) == identity(self.meta))
    }

    /// Adds this entry to `used`, and fails if `used` then exceeds `bounds`.
    pub fn count(&self, used: &mut Bounds, bounds: Bounds) -> Result<()> {
        used.files += 1;
        used.bytes += if self.meta.kind == Kind::Folder { 0 } else { self.meta.size };
        if used.files > bounds.files {
            Err(self.parent.error(self.name, Refusal::TooMany(bounds.files)))
        } else if used.bytes > bounds.bytes {
            Err(self.parent.error(self.name, Refusal::TooLarge(bounds.bytes)))
        } else {
            Ok(())
        }
    }
}

impl Bounds {
    pub const NOTHING: Self = Self { files: 0, bytes: 0 };
}

impl Dir {
    /// Visits everything beneath this folder in name order, parents first.
    pub fn walk(&self, mut visit: impl FnMut(&Found) -> Result<Walk>) -> Result<()> {
        self.walk_children(None, 0, &mut visit)
    }

    /// Visits `path`, and then everything beneath it.
    pub fn walk_from(
        &self,
        path: &RelPath,
        mut visit: impl FnMut(&Found) -> Result<Walk>,
    ) -> Result<()> {
        self.at(path, |parent, name| {
            parent.walk_one(name, path, parent.stat_name(name)?, 0, &mut visit)
        })
    }

    /// Reads every file beneath this folder, except in `.git`.
    pub fn read_all(&self, bounds: Bounds, links: Links) -> Result<FileSet> {
        self.read_all_but(bounds, links, |_| false)
    }

    /// The same, without the files and folders for which `skips` holds.
    pub fn read_all_but(
        &self,
        bounds: Bounds,
        links: Links,
        mut skips: impl FnMut(&RelPath) -> bool,
    ) -> Result<FileSet> {
        let (mut files, mut used) = (FileSet::new(), Bounds::NOTHING);
        self.walk(|found| {
            if found.name == ".git" || skips(found.path) {
                return Ok(Walk::Skip);
            }
            if found.meta.kind != Kind::Folder {
                found.count(&mut used, bounds)?;
                let entry = match links {
                    Links::Keep => found.entry(bounds.bytes)?,
                    Links::Refuse => {
                        found.parent.file_seen(found.name, &found.meta, bounds.bytes)?
                    }
                };
                files.insert(found.path.clone(), entry);
            }
            Ok(Walk::Enter)
        })?;
        Ok(files)
    }

    fn walk_children(&self, prefix: Option<&RelPath>, depth: usize, visit: Visit) -> Result<()> {
        for name in self.names()? {
            let path = RelPath::within(prefix, &name);
            self.walk_one(&name, &path, self.stat_name(&name)?, depth, visit)?;
        }
        Ok(())
    }

    fn walk_one(
        &self,
        name: &OsStr,
        path: &RelPath,
        meta: Meta,
        depth: usize,
        visit: Visit,
    ) -> Result<()> {
        if depth > MAX_DEPTH || path.as_bytes().len() > MAX_PATH {
            return Err(self.error(name, Refusal::TooDeep));
        }
        let next = visit(&Found { path, meta, parent: self, name })?;
        if meta.kind == Kind::Folder && next == Walk::Enter {
            self.child(name)?.walk_children(Some(path), depth + 1, visit)?;
        }
        Ok(())
    }

    /// The names directly in this folder, sorted.
    pub fn names(&self) -> Result<Vec<OsString>> {
        let unreadable = |errno| self.label.error(&self.path, Refusal::Unreadable(errno));
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::read_from(&self.fd).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.to_owned());
            }
        }
        names.sort_unstable();
        Ok(names)
    }
}

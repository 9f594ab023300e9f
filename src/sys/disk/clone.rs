//! Clones cached trees. Modes and mtimes are kept, because build tools depend on them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD};

use super::{make_folder, set_mode, set_mtime};
use crate::model::{IoContext, RelPath, Result, cancel, level_by_level};
use crate::sys::safe_fs::{Dir, FileLabel, Found, Kind, Meta, Walk};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Hard links, for a tree that nobody will write to.
    Link,
    /// Copies, which the kernel makes as reflinks where the filesystem has them.
    Copy,
}

/// Clones the `wanted` paths of the tree `from` into the new folder `to`.
pub fn clone_tree(
    from: &Path,
    to: &Path,
    sharing: Sharing,
    wanted: impl Fn(&RelPath) -> bool,
) -> Result<()> {
    make_folder(to)?;
    let mut folders = Folders::default();
    Dir::open(from, FileLabel::CACHED)?.walk(|found| match wanted(found.path) {
        true => folders.clone_entry(found, to.join(found.path), sharing),
        false => Ok(Walk::Skip),
    })?;
    folders.finish()
}

/// Links the whole tree `from` into the new folder `to`. This is quicker than `clone_tree`, because
/// it looks only at what cannot be linked, such as a folder.
pub fn link_tree(from: &Path, to: &Path) -> Result<()> {
    make_folder(to)?;
    let fill = |(within, original): (PathBuf, Option<Meta>)| {
        cancel::check()?;
        let open = |tree: &Path| Dir::open(tree.join(&within), FileLabel::CACHED);
        let (source, target, mut below) = (open(from)?, open(to)?, Vec::new());
        for name in source.names()? {
            if rustix::fs::linkat(&source, &name, &target, &name, AtFlags::empty()).is_ok() {
                continue;
            }
            source.walk_from(&RelPath::within(None, &name), |found| {
                if found.meta.kind == Kind::Folder {
                    below.push((within.join(&name), Some(found.meta)));
                }
                clone_entry(found, &target.path().join(&name), Sharing::Copy).map(|()| Walk::Skip)
            })?;
        }
        original.map_or(Ok(()), |meta| finish_folder(target.path(), &meta)).map(|()| ((), below))
    };
    level_by_level((PathBuf::new(), None), fill).map(drop)
}

/// Clones the file or folder at `path` in the tree `from`. `to` must not exist.
pub fn clone_path(from: &Path, path: &RelPath, to: &Path, sharing: Sharing) -> Result<()> {
    let mut folders = Folders::default();
    Dir::open(from, FileLabel::CACHED)?.walk_from(path, |found| {
        let below = found.path.iter().skip(path.iter().count());
        folders.clone_entry(found, to.iter().chain(below).collect(), sharing)
    })?;
    folders.finish()
}

/// Clones one file or link, or makes one empty folder. A special file is left out.
pub fn clone_entry(found: &Found, to: &Path, sharing: Sharing) -> Result<()> {
    let link = || rustix::fs::linkat(found.parent, found.name, CWD, to, AtFlags::empty());
    match found.meta.kind {
        Kind::Folder => return make_folder(to),
        Kind::Special => return Ok(()),
        // If the filesystem has no hard links, or the file has too many, fall through to a copy.
        _ if sharing == Sharing::Link && link().is_ok() => return Ok(()),
        Kind::Symlink => symlink(found.link_target()?, to).cannot("create", to)?,
        Kind::File => drop(fs::copy(found.parent.path().join(found.name), to).cannot("write", to)?),
    }
    set_mtime(to, found.meta.mtime)
}

/// The cloned folders. Their modes and mtimes are set last, because filling a folder changes its
/// mtime.
#[derive(Default)]
struct Folders(Vec<(PathBuf, Meta)>);

impl Folders {
    fn clone_entry(&mut self, found: &Found, to: PathBuf, sharing: Sharing) -> Result<Walk> {
        cancel::check()?;
        clone_entry(found, &to, sharing)?;
        self.0.extend((found.meta.kind == Kind::Folder).then_some((to, found.meta)));
        Ok(Walk::Enter)
    }

    fn finish(self) -> Result<()> {
        self.0.iter().try_for_each(|(folder, meta)| finish_folder(folder, meta))
    }
}

/// Gives a folder that has been filled the mode and the mtime of its original.
pub fn finish_folder(folder: &Path, original: &Meta) -> Result<()> {
    set_mode(folder, original.mode & 0o777 | 0o700).cannot("create", folder)?;
    set_mtime(folder, original.mtime)
}

//! Clones a tree with its modes and mtimes, which build tools go by.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{set_mode, set_mtime};
use crate::capture::{Dir, Kind, Subject, Walk};
use crate::domain::{IoContext, RelPath, Result, cancel};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Hard links, for a tree that nobody will write to.
    Link,
    /// Copies, which the kernel makes as reflinks where the filesystem has them.
    Copy,
}

/// Makes `to`, which must not exist, a clone of the part of the stored tree `from` that is `wanted`.
pub fn clone_tree(
    from: &Path,
    to: &Path,
    sharing: Sharing,
    wanted: impl Fn(&RelPath) -> bool,
) -> Result<()> {
    super::make_folder(to)?;
    let mut folders = Vec::new();
    Dir::open(from, Subject::named("cached file"))?.walk(|found| {
        cancel::check()?;
        if !wanted(found.path) {
            return Ok(Walk::Skip);
        }
        let (source, target) = (from.join(found.path), to.join(found.path));
        match found.meta.kind {
            Kind::Folder => {
                fs::create_dir(&target).cannot("create", &target)?;
                folders.push((target, found.meta));
            }
            Kind::Special => {}
            // A filesystem without links, or a file with too many, gets a copy.
            _ if sharing == Sharing::Link && fs::hard_link(&source, &target).is_ok() => {}
            Kind::Symlink => {
                symlink(found.link_target()?, &target).cannot("create", &target)?;
                set_mtime(&target, found.meta.mtime)?;
            }
            Kind::File => {
                fs::copy(&source, &target).cannot("write", &target)?;
                set_mtime(&target, found.meta.mtime)?;
            }
        }
        Ok(Walk::Enter)
    })?;
    folders.iter().try_for_each(|(folder, meta)| {
        set_mode(folder, meta.mode & 0o777 | 0o700).cannot("create", folder)?;
        set_mtime(folder, meta.mtime)
    })
}

//! Writes, clones, measures and deletes trees that may hold anything.
//!
//! No function here follows a symlink. None writes into an existing file either, because cached
//! trees share files by hard links.

mod clone;
mod durable;
mod remove;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use crate::model::{Entry, IoContext, RelPath, Result};
pub use clone::{Sharing, clone_entry, clone_path, clone_tree, finish_folder, link_tree};
pub use durable::{Replacement, write_atomically, write_durably};
pub use remove::{remove, restore_permissions};

/// Seconds and nanoseconds since 1970.
pub type Mtime = (i64, i64);

/// Deletes whatever is at `path`, and makes each of its parents a real folder. Returns the full
/// path.
pub fn clear_path(root: &Path, path: &RelPath) -> Result<PathBuf> {
    let mut place = root.to_owned();
    for name in path.parent().into_iter().flatten() {
        place.push(name);
        if !place.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            remove(&place)?;
            make_folder(&place)?;
        }
    }
    let place = root.join(path);
    remove(&place)?;
    Ok(place)
}

/// Makes a folder whose mode does not depend on the user's umask.
pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir(path).and_then(|()| set_mode(path, 0o755)).cannot("create", path)
}

/// Writes `entry` at `path`, replacing whatever is there.
pub fn put(root: &Path, path: &RelPath, entry: &Entry, mtime: Mtime) -> Result<()> {
    let place = clear_path(root, path)?;
    match entry {
        Entry::Symlink(target) => symlink(target, &place).cannot("create", &place)?,
        Entry::File { bytes, executable } => {
            create_file(&place, *executable)?.write_all(bytes).cannot("write", &place)?;
        }
        Entry::Unread { file, executable } => {
            let mut from = File::open(file).cannot("read", file)?;
            std::io::copy(&mut from, &mut create_file(&place, *executable)?)
                .cannot("write", &place)?;
        }
    }
    set_mtime(&place, mtime)
}

pub fn create_file(path: &Path, executable: bool) -> Result<File> {
    let mode = if executable { 0o755 } else { 0o644 };
    let file = File::options().write(true).create_new(true).mode(mode).open(path);
    let file = file.cannot("create", path)?;
    file.set_permissions(fs::Permissions::from_mode(mode)).cannot("create", path)?;
    Ok(file)
}

pub fn set_mtime(path: &Path, (tv_sec, tv_nsec): Mtime) -> Result<()> {
    let time = Timespec { tv_sec, tv_nsec };
    let times = Timestamps { last_access: time, last_modification: time };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).cannot("date", path)
}

fn set_mode(path: &Path, mode: u32) -> std::io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

/// Estimates the disk space that the tree at `root` takes. A file with several hard links is
/// divided among them.
pub fn usage(root: &Path) -> u64 {
    let (mut folders, mut bytes) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(meta) = entry.metadata() else { continue };
            bytes += meta.blocks() * 512 / if meta.is_dir() { 1 } else { meta.nlink().max(1) };
            if meta.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    bytes
}

/// With less room than this, a write may just have failed.
pub const FULL: u64 = 64 << 10;

/// The bytes that can still be written to the filesystem of `path`. Each file that it can still
/// make counts for at most `FULL`, so that a lack of inodes is a lack of room too.
pub fn room(path: &Path) -> u64 {
    let Ok(disk) = rustix::fs::statvfs(path) else { return u64::MAX };
    let bytes = (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize));
    let files = (disk.f_files > 0).then(|| disk.f_favail.saturating_mul(FULL));
    bytes.into_iter().chain(files).min().unwrap_or(u64::MAX)
}

/// The absolute path, with symlinks resolved in the part that exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path,
    })
}

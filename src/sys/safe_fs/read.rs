//! Reads one file, and checks that the file did not change during the read.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};

use super::{Dir, Kind, Meta, Refusal};
use crate::model::{Entry, RelPath, Result};

/// Receives a file's content, piece by piece.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

impl Dir {
    /// The content of the regular file at `path`, which may be at most `limit` bytes.
    pub fn read(&self, path: &RelPath, limit: u64) -> Result<Vec<u8>> {
        self.at(path, |parent, name| parent.read_seen(name, &parent.stat_name(name)?, limit))
    }

    /// Opens the regular file at `path`, for a caller that checks the content's digest.
    pub fn open_file(&self, path: &RelPath) -> Result<File> {
        self.at(path, |parent, name| parent.open_seen(name, &parent.stat_name(name)?, u64::MAX))
            .map(File::from)
    }

    /// The regular file at `path`, with its executable bit.
    pub fn file(&self, path: &RelPath, limit: u64) -> Result<Entry> {
        self.at(path, |parent, name| parent.file_seen(name, &parent.stat_name(name)?, limit))
    }

    /// The regular file or the symlink at `path`.
    pub fn entry(&self, path: &RelPath, limit: u64) -> Result<Entry> {
        self.at(path, |parent, name| parent.entry_seen(name, &parent.stat_name(name)?, limit))
    }

    /// Like `entry`, but `None` if `path` is absent or is a folder.
    pub fn entry_if_any(&self, path: &RelPath) -> Result<Option<Entry>> {
        let found = self.find(path)?.filter(|meta| meta.kind != Kind::Folder);
        found.map(|_| self.entry(path, u64::MAX)).transpose()
    }

    pub(super) fn entry_seen(&self, name: &OsStr, seen: &Meta, limit: u64) -> Result<Entry> {
        match seen.kind {
            Kind::Symlink => self.link_target(name).map(Entry::Symlink),
            _ => self.file_seen(name, seen, limit),
        }
    }

    pub(super) fn link_target(&self, name: &OsStr) -> Result<PathBuf> {
        match rustix::fs::readlinkat(&self.fd, name, Vec::new()) {
            Ok(target) => Ok(OsString::from_vec(target.into_bytes()).into()),
            Err(Errno::INVAL | Errno::NOENT) => Err(self.error(name, Refusal::ChangedWhileOpening)),
            Err(errno) => Err(self.error(name, Refusal::Unreadable(errno))),
        }
    }

    pub(super) fn file_seen(&self, name: &OsStr, seen: &Meta, limit: u64) -> Result<Entry> {
        let bytes = self.read_seen(name, seen, limit)?.into();
        Ok(Entry::File { bytes, executable: seen.is_executable() })
    }

    fn read_seen(&self, name: &OsStr, seen: &Meta, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream_seen(name, seen, limit, &mut |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    fn open_seen(&self, name: &OsStr, seen: &Meta, limit: u64) -> Result<OwnedFd> {
        let refuse = |refusal| self.error(name, refusal);
        if seen.kind != Kind::File {
            return Err(refuse(Refusal::NotRegular(seen.kind)));
        }
        if seen.size > limit {
            return Err(refuse(Refusal::TooLarge(limit)));
        }

        // `NONBLOCK` keeps the open from hanging if the file has just been replaced by a FIFO.
        let flags =
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        rustix::fs::openat(&self.fd, name, flags, Mode::empty()).map_err(|errno| match errno {
            Errno::LOOP | Errno::NOENT | Errno::NXIO => refuse(Refusal::ChangedWhileOpening),
            errno => refuse(Refusal::Unreadable(errno)),
        })
    }

    /// Streams the file whose metadata was `seen` earlier.
    ///
    /// A writer can race with this function after that `stat`, or while `sink` runs. Tests force
    /// both races through the two arguments.
    pub(super) fn stream_seen(
        &self,
        name: &OsStr,
        seen: &Meta,
        limit: u64,
        sink: Sink,
    ) -> Result<()> {
        let refuse = |refusal| self.error(name, refusal);
        let unreadable = |errno| refuse(Refusal::Unreadable(errno));
        let fd = self.open_seen(name, seen, limit)?;
        let now = || {
            let meta = rustix::fs::fstat(&fd).map(Meta::from).map_err(unreadable)?;
            Ok(if self.label.may_gain_links { Meta { ctime: seen.ctime, ..meta } } else { meta })
        };
        if now()? != *seen {
            return Err(refuse(Refusal::ChangedWhileOpening));
        }

        let mut buffer = vec![0; (seen.size + 1).min(1 << 17) as usize];
        let mut total = 0;
        loop {
            let count = retry_on_intr(|| rustix::io::read(&fd, &mut buffer)).map_err(unreadable)?;
            total += count as u64;
            if count == 0 || total > seen.size {
                break;
            }
            sink(&buffer[..count])?;
        }
        if total != seen.size || now()? != *seen {
            return Err(refuse(Refusal::ChangedWhileReading));
        }
        Ok(())
    }
}

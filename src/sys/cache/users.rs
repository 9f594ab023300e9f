//! Keeps the entries that a process uses from being pruned.
//!
//! Each entry stands for one byte of a single lock file. So a process needs one descriptor, however
//! many entries it holds.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Seal;
use crate::model::{Digest, IoContext, Result};

const FILE: &str = "users.lock";

/// This process's holds on the entries of one cache.
pub(super) struct Users {
    file: File,
    holds: Mutex<HashMap<i64, Holds>>,
}

#[derive(Default)]
struct Holds {
    /// The kernel does not count locks.
    count: usize,
    /// The manifest with which the entry was found whole.
    checked: Option<Digest>,
}

/// An entry cannot be pruned while this value is alive.
pub(super) struct Hold {
    users: Arc<Users>,
    byte: i64,
}

impl Users {
    pub fn open(root: &Path) -> Result<Arc<Self>> {
        let path = root.join(FILE);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        Ok(Arc::new(Self { file: file.cannot("open", &path)?, holds: Mutex::default() }))
    }

    /// Waits while the entry is being pruned. The entry need not exist yet.
    pub fn hold(self: &Arc<Self>, key: Digest) -> Result<Hold> {
        let (byte, mut holds) = (byte(key), self.holds());
        lock(&self.file, libc::F_OFD_SETLKW, libc::F_RDLCK, byte).cannot("lock", "the cache")?;
        holds.entry(byte).or_default().count += 1;
        Ok(Hold { users: Arc::clone(self), byte })
    }

    fn holds(&self) -> MutexGuard<'_, HashMap<i64, Holds>> {
        self.holds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Hold {
    /// Many tasks may share an entry, so it is checked once for as long as this process holds it.
    /// Whatever then uses the entry checks the seal afterwards.
    pub fn is_intact(&self, seal: &Seal) -> Result<bool> {
        let checked = self.users.holds().entry(self.byte).or_default().checked;
        let is_intact = checked == Some(seal.manifest) || seal.is_intact()?;
        self.users.holds().entry(self.byte).or_default().checked =
            is_intact.then_some(seal.manifest);
        Ok(is_intact)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut holds = self.users.holds();
        let held = holds.entry(self.byte).or_default();
        held.count -= 1;
        if held.count == 0 {
            holds.remove(&self.byte);
            // At worst the entry stays held until the process ends.
            let _ = lock(&self.users.file, libc::F_OFD_SETLK, libc::F_UNLCK, self.byte);
        }
    }
}

/// Calls `then` while no process can take up the entry. Returns `None` if the entry is in use.
pub(super) fn unless_held<T>(root: &Path, key: Digest, then: impl FnOnce() -> T) -> Option<T> {
    match File::options().write(true).open(root.join(FILE)) {
        Ok(file) => lock(&file, libc::F_OFD_SETLK, libc::F_WRLCK, byte(key)).ok().map(|()| then()),
        Err(error) => (error.kind() == io::ErrorKind::NotFound).then(then),
    }
}

fn byte(key: Digest) -> i64 {
    i64::from_str_radix(&key.short(), 16).expect("twelve hex digits fit")
}

fn lock(file: &File, command: libc::c_int, kind: libc::c_int, byte: i64) -> io::Result<()> {
    let range = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and these commands only read the `flock` that they are given.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw const range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

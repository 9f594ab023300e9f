//! The operations on one destination and its spare. They all go through the handle of the folder
//! that holds both.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use rustix::fs::{self as sys, AtFlags, Gid, Mode, OFlags, RenameFlags, Uid};
use rustix::io::Errno;

use super::Checkout;
use crate::evolve::apply::destination::content;
use crate::model::{Digest, Entry, Error, IoContext, RelPath, Result, codes};
use crate::sys::safe_fs::Dir;

const SPARE: &str = "spare";
/// Holds the destination's file during an exchange that takes several steps.
const ASIDE: &str = "aside";

pub struct FileSwap<'a> {
    checkout: &'a Checkout<'a>,
    /// `None` for the root.
    folder: Option<Dir>,
    name: RelPath,
}

/// A hidden file beside `path`. Its name is short, however long the destination's name is.
fn beside(path: &RelPath, role: &str) -> RelPath {
    let digest = Digest::of(path.file_name().unwrap_or_default().as_encoded_bytes());
    let sibling = path.with_file_name(format!(".wfbench-{}.{role}", digest.short()));
    RelPath::new(sibling).expect("a sibling of a relative path is relative")
}

/// Refuses a leftover spare that no journal lists, because it may be the only copy of a file.
pub fn require_no_leftovers(root: &Dir, path: &RelPath) -> Result<()> {
    for stray in [SPARE, ASIDE].map(|role| beside(path, role)) {
        if root.find(&stray)?.is_some() {
            let message = format!("{stray} is left from an apply whose journal is gone");
            let hint = format!("compare it with {path}, then remove it");
            return Err(Error::new(&codes::DESTINATION_CHANGED, message).hint(hint));
        }
    }
    Ok(())
}

impl<'a> FileSwap<'a> {
    pub fn open(checkout: &'a Checkout<'a>, path: &RelPath) -> Result<Self> {
        let folder = path.parent().and_then(|parent| RelPath::new(parent).ok());
        let folder = folder.map(|folder| checkout.root.folder(&folder)).transpose()?;
        let name = RelPath::new(path.file_name().unwrap_or_default());
        Ok(Self { checkout, folder, name: name.expect("a relative path ends in a name") })
    }

    fn dir(&self) -> &Dir {
        self.folder.as_ref().unwrap_or(&self.checkout.root)
    }

    pub fn destination(&self) -> Result<Option<Digest>> {
        Ok(content(self.dir(), &self.name)?.map(Digest::of))
    }

    pub fn spare(&self) -> Result<Option<Digest>> {
        Ok(content(self.dir(), &beside(&self.name, SPARE))?.map(Digest::of))
    }

    /// Makes a change durable, and calls the tests' hook.
    fn sync_change(
        &self,
        action: &'static str,
        outcome: Result<(), impl Into<std::io::Error>>,
    ) -> Result<()> {
        let path = self.dir().path().join(&self.name);
        outcome.cannot(action, &path)?;
        sys::fsync(self.dir()).cannot(action, &path)?;
        (self.checkout.after_change)(action);
        Ok(())
    }

    pub fn make_folder(&self) -> Result<()> {
        self.sync_change(
            "create",
            sys::mkdirat(self.dir(), &*self.name, Mode::from_raw_mode(0o777)),
        )
    }

    pub fn remove_folder(&self) -> Result<()> {
        self.sync_change("remove", sys::unlinkat(self.dir(), &*self.name, AtFlags::REMOVEDIR))
    }

    /// Writes the spare, with the owner and the permissions of the file that it will replace.
    /// `entry` decides whether the file is executable.
    pub fn stage(&self, entry: &Entry) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let old = sys::statat(self.dir(), &*self.name, AtFlags::SYMLINK_NOFOLLOW).ok();
            let executable = matches!(entry, Entry::File { executable: true, .. });
            let mode = match (old.map(|old| old.st_mode), executable) {
                (None, true) => 0o777,
                (None, false) => 0o666,
                // Whoever may read the file may now run it.
                (Some(mode), true) if mode & 0o100 == 0 => mode | (mode & 0o444) >> 2,
                (Some(mode), false) if mode & 0o100 != 0 => mode & !0o111,
                (Some(mode), _) => mode,
            };
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let (spare, mode) = (beside(&self.name, SPARE), Mode::from_raw_mode(mode));
            let mut file = File::from(sys::openat(self.dir(), &*spare, flags, mode)?);
            (self.checkout.after_change)("open");
            file.write_all(entry.bytes())?;
            if let Some(old) = old {
                // Only root may change a file's owner. For other users the new file stays their
                // own.
                let (owner, group) = (Uid::from_raw(old.st_uid), Gid::from_raw(old.st_gid));
                let _ = sys::fchown(&file, Some(owner), Some(group));
                sys::fchmod(&file, mode)?;
            }
            file.sync_all()
        };
        self.sync_change("write", write())
    }

    /// `Errno::INVAL` says that this filesystem does not know the flag.
    fn rename(&self, from: &RelPath, to: &RelPath, flags: RenameFlags) -> Result<(), Errno> {
        if !self.checkout.atomic && !flags.is_empty() {
            return Err(Errno::INVAL);
        }
        sys::renameat_with(self.dir(), &**from, self.dir(), &**to, flags)
    }

    /// Swaps the destination and the spare. False if the destination has vanished.
    pub fn exchange(&self) -> Result<bool> {
        let (spare, aside) = (beside(&self.name, SPARE), beside(&self.name, ASIDE));
        match self.rename(&spare, &self.name, RenameFlags::EXCHANGE) {
            Err(Errno::NOENT) => return Ok(false),
            Err(Errno::INVAL) => {}
            outcome => return self.sync_change("replace", outcome).map(|()| true),
        }
        let link = sys::linkat(self.dir(), &*self.name, self.dir(), &*aside, AtFlags::empty());
        self.sync_change("back up", link)?;
        self.sync_change("replace", self.rename(&spare, &self.name, RenameFlags::empty()))?;
        self.finish_exchange().map(|()| true)
    }

    /// Completes or abandons an exchange that was under way in several steps.
    pub fn finish_exchange(&self) -> Result<()> {
        let (spare, aside) = (beside(&self.name, SPARE), beside(&self.name, ASIDE));
        match (self.dir().find(&aside)?, self.dir().find(&spare)?) {
            (None, _) => Ok(()),
            (_, None) => {
                self.sync_change("back up", self.rename(&aside, &spare, RenameFlags::empty()))
            }
            _ => self.sync_change("tidy up", sys::unlinkat(self.dir(), &*aside, AtFlags::empty())),
        }
    }

    /// False if `to` exists.
    fn move_to_vacant(&self, from: &RelPath, to: &RelPath) -> Result<bool> {
        let outcome = match self.rename(from, to, RenameFlags::NOREPLACE) {
            Err(Errno::INVAL) if self.dir().find(to)?.is_some() => Err(Errno::EXIST),
            Err(Errno::INVAL) => self.rename(from, to, RenameFlags::empty()),
            outcome => outcome,
        };
        if outcome == Err(Errno::EXIST) {
            Ok(false)
        } else {
            self.sync_change("move", outcome).map(|()| true)
        }
    }

    /// Renames the spare to a destination that does not exist yet. False if someone else has
    /// created the destination.
    pub fn move_in(&self) -> Result<bool> {
        self.move_to_vacant(&beside(&self.name, SPARE), &self.name)
    }

    pub fn move_out(&self) -> Result<()> {
        self.move_to_vacant(&self.name, &beside(&self.name, SPARE)).map(drop)
    }

    pub fn discard_spare(&self) -> Result<()> {
        self.sync_change(
            "tidy up",
            sys::unlinkat(self.dir(), &*beside(&self.name, SPARE), AtFlags::empty()),
        )
    }

    /// Gives the spare a name that people will notice, and returns it.
    pub fn keep_spare(&self) -> Result<PathBuf> {
        let mut name = OsString::from(self.name.as_os_str());
        loop {
            name.push(".kept");
            let kept = RelPath::new(&name).expect("a longer name is a name");
            if self.move_to_vacant(&beside(&self.name, SPARE), &kept)? {
                return Ok(self.dir().path().join(kept));
            }
        }
    }
}

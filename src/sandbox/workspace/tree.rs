//! A view of a cached folder. Only this file knows how each backend records changes.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, XattrFlags};

use super::Access;
use crate::model::plan::Backend;
use crate::model::{Changes, IoContext, RelPath, Result, codes};
use crate::sandbox::Mount;
use crate::sys::disk::{self, Mtime, Sharing};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Meta, Walk};

pub(super) const LABEL: FileLabel = FileLabel::named("workspace file");
const OPAQUE: &str = "user.overlay.opaque";

pub struct Tree {
    /// The cached folder. For an empty tree, this is the same as `top`.
    pub(super) lower: PathBuf,
    /// Where writes land: the upper layer, or the copy.
    pub(super) top: PathBuf,
    pub(super) storage: Storage,
}

pub(super) enum Storage {
    /// `top` holds only what changed. A deleted path is a special file there. A folder that was
    /// deleted and recreated is marked opaque.
    Layered {
        work: PathBuf,
    },
    /// `top` holds everything. A file is unchanged if its metadata still equals its entry in
    /// `copied`.
    Copy {
        copied: HashMap<RelPath, Meta>,
        bytes: u64,
    },
    ReadOnly,
}

impl Tree {
    pub(super) fn new(lower: &Path, top: PathBuf, access: Access) -> Result<Self> {
        let lower = lower.to_owned();
        let storage = match access {
            Access::ReadOnly => {
                return Ok(Self { top: lower.clone(), lower, storage: Storage::ReadOnly });
            }
            Access::Writable(Backend::Layers) => {
                let work = top.with_extension("work");
                [&top, &work].into_iter().try_for_each(|folder| disk::make_folder(folder))?;
                Storage::Layered { work }
            }
            Access::Writable(Backend::Copy) => {
                disk::clone_tree(&lower, &top, Sharing::Copy, |_| true)?;
                let mut copied = HashMap::new();
                Dir::open(&top, LABEL)?.walk(|found| {
                    copied.insert(found.path.clone(), found.meta);
                    Ok(Walk::Enter)
                })?;
                Storage::Copy { copied, bytes: disk::usage(&top) }
            }
        };
        Ok(Self { lower, top, storage })
    }

    pub(super) fn empty(top: PathBuf) -> Result<Self> {
        disk::make_folder(&top).map(|()| Self::in_place(&top))
    }

    /// A plain folder that is changed directly.
    pub fn in_place(folder: &Path) -> Self {
        let storage = Storage::Copy { copied: HashMap::new(), bytes: 0 };
        Self { lower: folder.to_owned(), top: folder.to_owned(), storage }
    }

    pub(super) fn copied_bytes(&self) -> u64 {
        if let Storage::Copy { bytes, .. } = self.storage { bytes } else { 0 }
    }

    pub fn mount(&self, inside: &str) -> Mount {
        let (host, inside) = (self.top.clone(), inside.into());
        match &self.storage {
            Storage::Layered { work } => Mount::Layered {
                lower: self.lower.clone(),
                upper: host,
                work: work.clone(),
                inside,
            },
            Storage::Copy { .. } => Mount::Writable { host, inside },
            Storage::ReadOnly => Mount::ReadOnly { host, inside },
        }
    }

    /// The whole tree as one host folder, which a second sandbox can share. `None` for a layered
    /// tree.
    pub fn shared(&self) -> Option<&Path> {
        (!matches!(self.storage, Storage::Layered { .. })).then_some(&self.top)
    }

    /// Whether a folder of `top` shows nothing of the lower folder at the same path.
    pub(super) fn hides_lower(&self, folder: &Dir) -> bool {
        let mut value = [0];
        self.shared().is_some()
            || rustix::fs::fgetxattr(folder, OPAQUE, &mut value).is_ok() && value == *b"y"
    }

    /// Runs `read`. If a sandbox has made a file unreadable, restores the permissions and tries
    /// again.
    pub fn readable<T>(&self, read: impl Fn() -> Result<T>) -> Result<T> {
        match read() {
            Err(error)
                if error.is(&codes::FILE_UNREADABLE)
                    && !matches!(self.storage, Storage::ReadOnly) =>
            {
                disk::restore_permissions(&self.top);
                read()
            }
            outcome => outcome,
        }
    }

    /// The layers that have something at `path`, upper first. There are two only for a folder that
    /// is in both layers.
    fn sources(&self, path: &RelPath, label: FileLabel) -> Result<Vec<(Dir, Meta)>> {
        let own = if self.top == self.lower { label.in_cache() } else { label };
        let (top, lower) = (Dir::open(&self.top, own)?, Dir::open(&self.lower, label.in_cache())?);
        let mut lower_shows = self.shared().is_none();
        let (mut seen, mut parent) = (None, None);
        let mut names = path.iter().map(|name| RelPath::within(None, name));
        for name in names.by_ref() {
            let folder: &Dir = parent.as_ref().unwrap_or(&top);
            seen = folder.find(&name)?;
            if seen.is_none_or(|meta| meta.kind != Kind::Folder) {
                lower_shows &= seen.is_none();
                break;
            }
            let folder = folder.folder(&name)?;
            lower_shows &= !self.hides_lower(&folder);
            parent = Some(folder);
        }
        let seen = seen.filter(|_| names.next().is_none());
        let above = seen.filter(|meta| !is_whiteout(meta));
        let below = if lower_shows { lower.find(path)? } else { None };
        let below = below.filter(|meta| above.is_none() || meta.kind == Kind::Folder);
        Ok([(top, above), (lower, below)]
            .into_iter()
            .filter_map(|(dir, meta)| Some((dir, meta?)))
            .collect())
    }

    /// What a sandbox would find at `path`, following no link.
    pub fn locate(&self, path: &RelPath) -> Result<Option<Meta>> {
        Ok(self.readable(|| self.sources(path, LABEL))?.first().map(|(_, meta)| *meta))
    }

    /// The regular file that a sandbox would find at `path`, if there is anything there.
    pub fn read(&self, path: &RelPath, limit: u64, label: FileLabel) -> Result<Option<Vec<u8>>> {
        let read = || {
            self.sources(path, label)?.first().map(|(root, _)| root.read(path, limit)).transpose()
        };
        self.readable(read).map_err(|mut error| {
            for root in [&self.top, &self.lower] {
                error.message = error.message.replace(&format!("{}/", root.display()), "");
            }
            error
        })
    }

    /// The names in a folder. They may include deleted files, for which `read` returns `None`.
    pub fn names(&self, folder: &RelPath) -> Result<BTreeSet<OsString>> {
        self.readable(|| {
            let mut names = BTreeSet::new();
            for (root, _) in self.sources(folder, LABEL)? {
                names.extend(root.folder(folder)?.names()?);
            }
            Ok(names)
        })
    }

    /// Like `names`, for the top of the tree.
    pub fn top_names(&self) -> Result<BTreeSet<OsString>> {
        self.readable(|| {
            let mut names = BTreeSet::from_iter(Dir::open(&self.top, LABEL)?.names()?);
            names.extend(Dir::open(&self.lower, LABEL.in_cache())?.names()?);
            Ok(names)
        })
    }

    /// Applies `changes` while no sandbox is running. Removals come first, because a folder may
    /// replace a link or a link a folder. As in git, a folder is removed with its last file.
    pub fn apply(&self, changes: &Changes, mtime: Mtime) -> Result<()> {
        let parent = |path: &RelPath| path.prefixes().rev().nth(1);
        let mut thinned = BTreeSet::new();
        for path in changes.iter().filter(|(_, entry)| entry.is_none()).map(|(path, _)| path) {
            if self.locate(path)?.is_some() {
                self.delete(path)?;
                thinned.extend(parent(path));
            }
        }
        // Deepest first, so that each folder is listed once.
        while let Some(folder) = thinned.pop_last() {
            let below = changes.range(&folder..).take_while(|(path, _)| path.starts_with(&folder));
            if !{ below }.any(|(_, entry)| entry.is_some()) && !self.holds_anything(&folder)? {
                self.delete(&folder)?;
                thinned.extend(parent(&folder));
            }
        }
        let entries = changes.iter().filter_map(|(path, entry)| Some((path, entry.as_ref()?)));
        entries.into_iter().try_for_each(|(path, entry)| {
            self.replace_obstacle(path)?;
            disk::put(&self.top, path, entry, mtime)
        })
    }

    /// If a parent of `path` is a deletion mark or a file, replaces that parent with a folder. The
    /// folder is opaque, because the lower tree must stay hidden there.
    fn replace_obstacle(&self, path: &RelPath) -> Result<()> {
        let mut above = path.prefixes().filter(|step| step != path).map(|step| self.top.join(step));
        let is_obstacle =
            |place: &PathBuf| place.symlink_metadata().is_ok_and(|meta| !meta.is_dir());
        let Some(place) = above.find(is_obstacle).filter(|_| self.shared().is_none()) else {
            return Ok(());
        };
        disk::remove(&place)?;
        disk::make_folder(&place)?;
        rustix::fs::lsetxattr(&place, OPAQUE, b"y", XattrFlags::empty()).cannot("mark", &place)
    }

    fn holds_anything(&self, folder: &RelPath) -> Result<bool> {
        for name in self.names(folder)?.into_iter().rev() {
            if self.locate(&folder.child(&name))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn delete(&self, path: &RelPath) -> Result<()> {
        let place = disk::clear_path(&self.top, path)?;
        if self.shared().is_some() || Dir::open(&self.lower, LABEL)?.find(path)?.is_none() {
            return Ok(());
        }
        rustix::fs::mknodat(CWD, &place, FileType::CharacterDevice, Mode::empty(), 0)
            .cannot("delete", &place)
    }
}

/// A sandbox cannot create a device, so any device in the tree is the kernel's mark for a deletion.
fn is_whiteout(meta: &Meta) -> bool {
    FileType::from_raw_mode(meta.mode) == FileType::CharacterDevice
}

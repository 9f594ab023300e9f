//! The base is a task's commit without the hidden paths, as a repository of one commit.
//!
//! The base is written file by file and is not cloned. So it never holds an object of another
//! commit, and a long history costs nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::gap::Gap;
use crate::model::{Entry, Hasher, RelPath, Result};
use crate::sys::cache::{Cache, CacheEntry};
use crate::sys::disk;
use crate::sys::git::{self, Mode, Repo, TreeEntry, lfs};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::SOURCE_MTIME;
use crate::task::inputs::{HiddenPaths, TaskInputs};

/// Where the files of a base come from.
#[derive(Default)]
pub struct Base {
    parts: Vec<Part>,
    /// What no repository on this machine has.
    pub gaps: Vec<Gap>,
}

/// The entries that one repository gives: the task's own, or a submodule's.
struct Part {
    repo: Repo,
    entries: Vec<TreeEntry>,
    /// The content of the entries that are Git LFS pointers.
    large: BTreeMap<RelPath, lfs::Object>,
}

/// Keeps the base that was listed last, since neighbouring tasks often have the same one.
#[derive(Default)]
pub struct LastBase(Mutex<Option<(Sources, Arc<Base>)>>);

/// A task's repository, commit and hidden paths.
type Sources = (PathBuf, String, HiddenPaths);

impl LastBase {
    pub fn of(&self, task: &TaskInputs) -> Result<Arc<Base>> {
        let sources = (task.definition.repo.clone(), task.commit.clone(), task.hidden.clone());
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, base)) = last().as_ref().filter(|(known, _)| *known == sources) {
            return Ok(Arc::clone(base));
        }
        let base = Arc::new(Base::of(task)?);
        *last() = Some((sources, Arc::clone(&base)));
        Ok(base)
    }
}

/// Writes the files of a task's base into the empty folder `root`.
pub fn write_tree(task: &TaskInputs, root: &Path) -> Result<()> {
    Base::of(task)?.write(root)
}

impl Base {
    pub fn of(task: &TaskInputs) -> Result<Self> {
        let mut base = Self::default();
        base.gather(Repo::open(&task.definition.repo)?, &task.commit, None, &task.hidden)?;
        Ok(base)
    }

    /// The tree is in the entry's `root` folder.
    pub fn cached(&self, cache: &Cache, label: &str) -> Result<CacheEntry<()>> {
        let entries = || self.parts.iter().flat_map(|part| &part.entries);
        let mut key = Hasher::new("base");
        for entry in entries() {
            key.field(entry.path.as_bytes()).field([entry.mode as u8]).field(&entry.id);
        }
        for path in self.parts.iter().flat_map(|part| part.large.keys()) {
            key.field(path.as_bytes());
        }
        cache.get_or_build("base", key.finish(), label, |folder| {
            let root = folder.join("root");
            disk::make_folder(&root)?;
            self.write(&root)?;
            let files = entries().filter(|entry| entry.mode != Mode::Submodule);
            git::init_repository(&root, files.map(|entry| &entry.path), [])
        })
    }

    pub fn submodules(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.parts.iter().flat_map(|part| &part.entries);
        entries.filter(|entry| entry.mode == Mode::Submodule).map(|entry| entry.path.to_path_buf())
    }

    /// A submodule's files become ordinary files of the base, so that a patch can change them.
    fn gather(
        &mut self,
        repo: Repo,
        commit: &str,
        prefix: Option<&RelPath>,
        hidden: &HiddenPaths,
    ) -> Result<()> {
        let listed = repo.list(commit)?;
        let mut objects = lfs::objects(&repo, &listed)?;
        let (mut entries, mut large) = (Vec::new(), BTreeMap::new());
        for entry in listed {
            let path =
                prefix.map_or_else(|| entry.path.clone(), |prefix| prefix.concat(&entry.path));
            if hidden.covers(&path) {
                continue;
            }
            if entry.mode == Mode::Submodule {
                match repo.submodule(commit, &entry) {
                    Some(submodule) => self.gather(submodule, &entry.id, Some(&path), hidden)?,
                    None => self.gaps.push(Gap::Submodule(path.clone())),
                }
            }
            match objects.remove(&entry.path) {
                Some(Some(object)) => drop(large.insert(path.clone(), object)),
                Some(None) => self.gaps.push(Gap::LargeFile(path.clone())),
                None => {}
            }
            entries.push(TreeEntry { path, ..entry });
        }
        self.parts.push(Part { repo, entries, large });
        Ok(())
    }

    fn write(&self, root: &Path) -> Result<()> {
        for Part { repo, entries, large } in &self.parts {
            repo.each_file(entries, |path, mut entry| {
                if let (Some(object), Entry::File { bytes, .. }) = (large.get(path), &mut entry) {
                    *bytes = object.read()?.into();
                }
                disk::put(root, path, &entry, SOURCE_MTIME)
            })?;
            for link in entries.iter().filter(|entry| entry.mode == Mode::Submodule) {
                disk::clear_path(root, &link.path.child(".git".as_ref()))?;
            }
        }
        Dir::open(root, FileLabel::CACHED)?.walk(|found| {
            if found.meta.kind == Kind::Folder {
                disk::set_mtime(&root.join(found.path), SOURCE_MTIME)?;
            }
            Ok(Walk::Enter)
        })
    }
}

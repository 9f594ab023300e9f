//! The base is a task's commit without the hidden paths and with the task's `files`, as a
//! repository of one commit.
//!
//! The base is written file by file and is not cloned. So it never holds an object of another
//! commit, and a long history costs nothing. A large base links the files that the last one had too.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::de::IgnoredAny;

use super::gap::Gap;
use super::neighbour::{Aliases, Neighbour};
use super::origin::Origin;
use crate::model::{Changes, Digest, Entry, Error, FileSet, Hasher, RelPath, Result, codes};
use crate::sys::cache::{Cache, CacheEntry, Family};
use crate::sys::disk;
use crate::sys::git::{self, Mode, ObjectId, Repo, Tracked, TreeEntry, lfs};
use crate::sys::safe_fs::{Dir, FileLabel};
use crate::task::SOURCE_MTIME;
use crate::task::inputs::{HiddenPaths, TaskInputs};

const KIND: &str = "base";

/// The entry that a new tree has links into. The new tree's builder must end with a check of its seal.
type Source = CacheEntry<IgnoredAny>;

/// Where the files of a base come from.
#[derive(Default)]
pub struct Base {
    parts: Vec<Part>,
    /// The task's `files`.
    given: FileSet,
    /// What no repository on this machine has.
    pub gaps: Vec<Gap>,
    key: OnceLock<Digest>,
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

/// A task's repository, commit, hidden paths and `files`.
type Sources = (Option<PathBuf>, String, HiddenPaths, Changes);

impl LastBase {
    pub fn of(&self, task: &TaskInputs) -> Result<Arc<Base>> {
        let (repo, commit) = (task.definition.repo.clone(), task.commit.clone());
        let sources = (repo, commit, task.hidden.clone(), task.files.clone());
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
    Base::of(task)?.write(root, None).map(drop)
}

impl Base {
    pub fn of(task: &TaskInputs) -> Result<Self> {
        let mut base = Self::default();
        if let Some(repo) = task.repo()? {
            base.gather(repo, &task.commit, None, &task.hidden)?;
        }
        let targets = task.definition.files.keys();
        let above = BTreeSet::from_iter(targets.clone().flat_map(RelPath::prefixes));
        for part in base.parts.iter_mut().filter(|_| !above.is_empty()) {
            // A file or a link above a target makes way for the folder.
            let is_in_the_way =
                |it: &TreeEntry| it.mode != Mode::Submodule && above.contains(&it.path);
            part.entries.retain(|it| !it.path.is_under(targets.clone()) && !is_in_the_way(it));
        }
        let given = task.files.iter().filter_map(|(path, it)| Some((path.clone(), it.clone()?)));
        base.given = given.filter(|(path, _)| !path.touches_git()).collect();
        Ok(base)
    }

    /// Names the base's content.
    pub fn key(&self) -> Digest {
        *self.key.get_or_init(|| {
            let mut key = Hasher::new("base");
            for entry in self.entries() {
                key.field(entry.path.as_bytes()).field([entry.mode as u8]).field(&entry.id);
            }
            for path in self.parts.iter().flat_map(|part| part.large.keys()) {
                key.field(path.as_bytes());
            }
            if !self.given.is_empty() {
                key.digest(Digest::of_files(&self.given));
            }
            key.finish()
        })
    }

    /// The bases of this repository, and the trees that `setup` made from them.
    pub fn family<'a>(&self, cache: &'a Cache) -> Family<'a> {
        // The task's own repository comes after its submodules.
        cache.family("trees", self.parts.last().map_or(Path::new(""), |it| &it.repo.common_dir))
    }

    /// The tree is in the entry's `root` folder.
    pub fn cached(&self, cache: &Cache, label: &str) -> Result<CacheEntry<()>> {
        let family = self.family(cache);
        family.first_alone(|| {
            family.get_or_build(KIND, self.key(), label, |entry| {
                let source = self.derive(&family, entry, &entry.join("root"))?;
                source.map_or(Ok(()), |it| it.seal.check())
            })
        })
    }

    /// Makes the base at `root`, for a new `entry` that will hold that tree in a changed form.
    pub(super) fn lay_out(
        &self,
        cache: &Cache,
        label: &str,
        entry: &Origin,
        root: &Path,
    ) -> Result<Option<Source>> {
        // Other workers must not wait for a `setup`, and a `setup` that fails leaves no neighbour.
        // So a repository's first base gets an entry of its own.
        let family = self.family(cache);
        let _first = family.is_empty().then(|| self.cached(cache, label)).transpose()?;
        let source = match cache.find(KIND, self.key())? {
            Some(base) => {
                disk::link_tree(&base.path.join("root"), root)?;
                Aliases::read(&base.path)?.save(&entry.0)?;
                Some(base)
            }
            None => self.derive(&family, &entry.0, root)?,
        };
        let files = self.entries().filter(|it| it.mode != Mode::Submodule).map(|it| &it.path);
        entry.keep(root, files.chain(self.given.keys())).map(|()| source)
    }

    /// Writes the base at `root`, with the help of a neighbour if that is worth while.
    fn derive(&self, family: &Family, entry: &Path, root: &Path) -> Result<Option<Source>> {
        let source = family.neighbour()?;
        let neighbour = source.as_ref().map(|it| Neighbour::open(&it.path)).transpose()?;
        let neighbour = neighbour.filter(|it| !it.is_small());
        disk::make_folder(root)?;
        let (files, aliases) = self.write(root, neighbour.as_ref())?;
        aliases.save(entry)?;
        git::init_repository_like(neighbour.as_ref().map(|it| &*it.repository), root, files, [])?;
        Ok(neighbour.and(source))
    }

    /// Every file and folder, apart from `.git`.
    pub fn paths(&self) -> Result<HashSet<&OsStr>> {
        let files = self.entries().map(|entry| &entry.path).chain(self.given.keys());
        let folders = self.folders()?.into_iter().map(Path::as_os_str);
        Ok(files.map(|path| path.as_os_str()).chain(folders).collect())
    }

    fn entries(&self) -> impl Iterator<Item = &TreeEntry> {
        self.parts.iter().flat_map(|part| &part.entries)
    }

    pub fn submodules(&self) -> impl Iterator<Item = PathBuf> {
        let links = self.entries().filter(|entry| entry.mode == Mode::Submodule);
        links.map(|entry| entry.path.to_path_buf())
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
            let path = entry.path.inside(prefix.map_or(Path::new(""), |prefix| prefix));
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

    fn write(&self, root: &Path, neighbour: Option<&Neighbour>) -> Result<(Vec<Tracked>, Aliases)> {
        let folders = self.folders()?;
        folders.iter().try_for_each(|folder| disk::make_folder(&root.join(folder)))?;
        let (mut files, mut aliases) = Default::default();
        for part in &self.parts {
            part.write(root, neighbour, &mut files, &mut aliases)?;
        }
        for (path, entry) in &self.given {
            disk::put(root, path, entry, SOURCE_MTIME)?;
            files.push(Tracked::read(&Dir::open(root, FileLabel::CACHED)?, path)?);
        }
        folders.iter().try_for_each(|folder| disk::set_mtime(&root.join(folder), SOURCE_MTIME))?;
        Ok((files, aliases))
    }

    /// Parents come first. Fails if a path is both a folder and a file, as in a forged commit.
    fn folders(&self) -> Result<BTreeSet<&Path>> {
        let mut folders = HashSet::new();
        for entry in self.entries() {
            for folder in entry.path.ancestors().skip(usize::from(entry.mode != Mode::Submodule)) {
                if folder.as_os_str().is_empty() || !folders.insert(folder.as_os_str()) {
                    break;
                }
            }
        }
        let mut files = self.entries().filter(|entry| entry.mode != Mode::Submodule);
        if let Some(file) = files.find(|file| folders.contains(file.path.as_os_str())) {
            let message = format!("the commit holds {} as a file and as a folder", file.path);
            return Err(Error::new(&codes::GIT_FAILED, message));
        }
        let given = self.given.keys().flat_map(|path| path.ancestors().skip(1));
        let given = given.filter(|folder| !folder.as_os_str().is_empty());
        Ok(folders.into_iter().map(Path::new).chain(given).collect())
    }
}

impl Part {
    /// Names the content of an entry that has no `own_id`.
    fn alias(&self, entry: &TreeEntry) -> String {
        let kind = if self.large.contains_key(&entry.path) { "lfs" } else { "blob" };
        format!("{kind} {}", entry.id)
    }

    /// The id of the entry's blob in the agent's repository, if the source has the same blob.
    fn own_id(&self, entry: &TreeEntry) -> Option<ObjectId> {
        ObjectId::parse(&entry.id).filter(|_| !self.large.contains_key(&entry.path))
    }

    fn write(
        &self,
        root: &Path,
        neighbour: Option<&Neighbour>,
        files: &mut Vec<Tracked>,
        aliases: &mut Aliases,
    ) -> Result<()> {
        let entries: Vec<_> = self.entries.iter().filter(|it| it.mode != Mode::Submodule).collect();
        let tree = Dir::open(root, FileLabel::CACHED)?;
        let linked = match neighbour {
            Some(neighbour) => {
                let known = |entry: &_| neighbour.aliases.0.get(&self.alias(entry)).copied();
                neighbour.link(&entries, |it| self.own_id(it).or_else(|| known(it)), &tree)?
            }
            None => vec![None; entries.len()],
        };
        files.reserve(entries.len());
        let mut keep = |entry: &TreeEntry, file: Tracked| {
            aliases.0.extend(self.own_id(entry).is_none().then(|| (self.alias(entry), file.id)));
            files.push(file);
        };
        let mut missing = Vec::new();
        for (entry, file) in entries.into_iter().zip(linked) {
            match file {
                Some(file) => keep(entry, file),
                None => missing.push(entry.clone()),
            }
        }
        let mut asked = missing.iter();
        self.repo.each_file(&missing, |path, mut content| {
            let entry = asked.next().expect("each file comes once, in order");
            if let (Some(object), Entry::File { bytes, .. }) = (self.large.get(path), &mut content)
            {
                *bytes = object.read()?.into();
            }
            let id = self.own_id(entry).unwrap_or_else(|| ObjectId::of_blob(content.bytes()));
            let (size, mtime) = (content.bytes().len() as u64, SOURCE_MTIME);
            keep(entry, Tracked { path: path.clone(), mode: entry.mode, id, size, mtime });
            disk::put(root, path, &content, mtime)
        })
    }
}

//! Lists and reads the files of a commit or of a working tree, including submodules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::untracked;
use crate::model::{Entry, Error, FileSet, RelPath, Reporter, Result, codes};
use crate::sys::git::{Checkout, Mode, Repo, TreeEntry, lfs};

pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// The kernel's own limit. More links than this on one path count as a loop.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct RepoTree {
    pub paths: BTreeSet<RelPath>,
    /// Submodules whose files are nowhere on this machine.
    pub missing_submodules: Vec<RelPath>,
    /// The repository and each submodule, by its folder.
    parts: BTreeMap<PathBuf, RepoPart>,
    /// Files from elsewhere. They override the files of `parts`.
    added: FileSet,
}

enum RepoPart {
    Commit(Repo, BTreeMap<RelPath, TreeEntry>),
    Checkout(Checkout),
}

/// Keeps the tree that was listed last, since neighbouring tasks often have the same commit.
#[derive(Default)]
pub struct LastTree(Option<Arc<CommitTree>>);

pub struct CommitTree {
    root: Option<PathBuf>,
    commit: String,
    pub tree: RepoTree,
}

impl LastTree {
    /// Without a repository, the tree is empty.
    pub fn at(&mut self, repo: Option<&Repo>, commit: &str) -> Result<Arc<CommitTree>> {
        let root = repo.map(|repo| repo.root().to_owned());
        let last = self.0.take().filter(|it| it.root == root && it.commit == commit);
        let list = || {
            let tree = repo.map(|repo| RepoTree::at(repo, commit)).transpose()?.unwrap_or_default();
            Ok(Arc::new(CommitTree { root, commit: commit.to_owned(), tree }))
        };
        Ok(Arc::clone(self.0.insert(last.map_or_else(list, Result::Ok)?)))
    }
}

/// Where a path leads.
pub enum Place {
    Top,
    Inside(RelPath),
    /// Outside the repository. The path is absolute, or relative to the top of the repository.
    Outside(PathBuf),
}

impl RepoTree {
    pub fn at(repo: &Repo, commit: &str) -> Result<Self> {
        let mut tree = Self::default();
        tree.add_commit(Path::new(""), repo.clone(), commit).map(|()| tree)
    }

    /// The tracked files of the working tree, and the untracked files that `untracked::choose`
    /// picks.
    pub fn working(repo: &Repo, named: &[RelPath], reporter: &Reporter) -> Result<Self> {
        let Some(checkout) = Checkout::open(repo)? else {
            let message = format!("{} is bare, so it has no working tree", repo.root().display());
            return Err(Error::new(&codes::CONFIGURATION_UNREADABLE, message)
                .hint("use `config_from: {rev: REV}`, or name a checkout in `config_repo`"));
        };
        let mut tree = Self::default();
        tree.add_checkout(Path::new(""), checkout, named, reporter).map(|()| tree)
    }

    fn add_commit(&mut self, folder: &Path, repo: Repo, commit: &str) -> Result<()> {
        let mut files = Vec::new();
        for entry in repo.list(commit)? {
            if entry.mode == Mode::Submodule {
                self.add_submodule(folder, &repo, commit, &entry)?;
            } else {
                files.push((entry.path.clone(), entry));
            }
        }
        // Git's order is nearly ours, so to collect the paths is far quicker than to insert each.
        let files = BTreeMap::from_iter(files);
        self.paths.append(&mut files.keys().map(|path| path.inside(folder)).collect());
        self.parts.insert(folder.to_owned(), RepoPart::Commit(repo, files));
        Ok(())
    }

    fn add_submodule(
        &mut self,
        folder: &Path,
        repo: &Repo,
        commit: &str,
        link: &TreeEntry,
    ) -> Result<()> {
        let path = link.path.inside(folder);
        match repo.submodule(commit, link) {
            Some(inner) => self.add_commit(&path, inner, &link.id)?,
            None => self.missing_submodules.push(path),
        }
        Ok(())
    }

    fn add_checkout(
        &mut self,
        folder: &Path,
        checkout: Checkout,
        named: &[RelPath],
        reporter: &Reporter,
    ) -> Result<()> {
        for entry in checkout.index.values() {
            if entry.mode != Mode::Submodule {
                self.paths.insert(entry.path.inside(folder));
                continue;
            }
            let place = checkout.repo.root().join(&entry.path);
            let inner = Repo::open(&place).ok().filter(|inner| inner.root() == place);
            match inner.map(|inner| Checkout::open(&inner)).transpose()?.flatten() {
                Some(inner) => {
                    self.add_checkout(&entry.path.inside(folder), inner, named, reporter)?
                }
                None => self.add_submodule(folder, &checkout.repo, "HEAD", entry)?,
            }
        }
        self.paths.extend(untracked::choose(&checkout, folder, named, reporter)?);
        self.parts.insert(folder.to_owned(), RepoPart::Checkout(checkout));
        Ok(())
    }

    /// Puts `files` in the place of whatever is at `root`.
    pub fn replace(&mut self, root: &RelPath, files: FileSet) {
        self.paths.remove(root);
        self.paths.extend(files.keys().cloned());
        self.added.extend(files);
    }

    /// `root` itself, or the files below it.
    pub fn under<'a>(&'a self, root: &'a RelPath) -> impl Iterator<Item = &'a RelPath> + Clone {
        self.paths.range(root..).take_while(move |path| path.starts_with(root))
    }

    pub fn is_in_a_skill(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).flat_map(RelPath::new);
        folders.any(|folder| self.paths.contains(&folder.child("SKILL.md".as_ref())))
    }

    /// Whether this is a file of the working tree that git does not track.
    pub fn is_untracked(&self, path: &RelPath) -> bool {
        matches!(self.part_of(path), Some((_, RepoPart::Checkout(checkout), inner)) if !checkout.index.contains_key(&inner))
    }

    /// The innermost repository that holds `path`, with its folder and the path within that folder.
    fn part_of(&self, path: &RelPath) -> Option<(&Path, &RepoPart, RelPath)> {
        let (folder, part) =
            path.ancestors().skip(1).find_map(|folder| self.parts.get_key_value(folder))?;
        Some((folder, part, RelPath::new(path.strip_prefix(folder).ok()?).ok()?))
    }

    /// Reads each of `paths` that is a file or a link in this tree.
    pub fn read<'a>(&self, paths: impl IntoIterator<Item = &'a RelPath>) -> Result<FileSet> {
        let mut files = FileSet::new();
        let mut wanted: BTreeMap<&Path, Vec<RelPath>> = BTreeMap::new();
        for path in paths.into_iter().filter(|path| self.paths.contains(path)) {
            if let Some(entry) = self.added.get(path) {
                files.insert(path.clone(), entry.clone());
            } else if let Some((folder, _, inner)) = self.part_of(path) {
                wanted.entry(folder).or_default().push(inner);
            }
        }
        for (folder, paths) in wanted {
            let read = match &self.parts[folder] {
                RepoPart::Commit(repo, listing) => stored(repo, listing, &paths)?,
                RepoPart::Checkout(checkout) => {
                    let staged = stored(&checkout.repo, &checkout.index, &paths)?;
                    checkout.read(&paths, staged, MAX_FILE_BYTES)?
                }
            };
            files.extend(read.into_iter().map(|(path, entry)| (path.inside(folder), entry)));
        }
        Ok(files)
    }

    /// Where `target` leads from the folder of `origin`, or `None` in a loop. The links to folders
    /// that it passes through are added to `passed`.
    pub fn resolve(
        &self,
        origin: &Path,
        target: &Path,
        passed: &mut FileSet,
    ) -> Result<Option<Place>> {
        let mut route = origin.parent().unwrap_or(origin).join(target);
        'links: for _ in 0..MAX_LINKS {
            let mut reached = PathBuf::new();
            let mut ahead = route.components();
            while let Some(component) = ahead.next() {
                match component {
                    Component::Normal(name) => reached.push(name),
                    Component::CurDir => continue,
                    Component::ParentDir if reached.pop() => continue,
                    _ => return Ok(Some(Place::Outside(Path::new(&component).join(ahead)))),
                }
                let on_the_way =
                    RelPath::new(&reached).ok().filter(|_| ahead.clone().next().is_some());
                if let Some((link, Entry::Symlink(next))) = self.read(&on_the_way)?.pop_first() {
                    route = reached.with_file_name(&next).join(ahead.as_path());
                    passed.insert(link, Entry::Symlink(next));
                    continue 'links;
                }
            }
            return Ok(Some(RelPath::new(reached).map_or(Place::Top, Place::Inside)));
        }
        Ok(None)
    }
}

/// Reads each of `paths` that is in `listing` from the repository's objects.
fn stored(
    repo: &Repo,
    listing: &BTreeMap<RelPath, TreeEntry>,
    paths: &[RelPath],
) -> Result<FileSet> {
    let entries: Vec<_> = paths.iter().filter_map(|path| listing.get(path)).cloned().collect();
    if entries.is_empty() {
        return Ok(FileSet::new());
    }
    let mut files = repo.files(&entries)?;
    if files.values().any(|entry| lfs::Pointer::parse(entry.bytes()).is_some()) {
        let attributes = listing.values().filter(|entry| entry.path.ends_with(".gitattributes"));
        let entries: Vec<_> = entries.iter().chain(attributes).cloned().collect();
        for (path, object) in lfs::objects(repo, &entries)? {
            if let (Some(Entry::File { bytes, .. }), Some(object)) = (files.get_mut(&path), object)
            {
                *bytes = object.read()?.into();
            }
        }
    }
    Ok(files)
}

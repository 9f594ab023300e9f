//! One view of a commit and of a working tree: which files there are, and what they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::names::{is_configuration, is_personal};
use super::warn_once;
use crate::capture::{Dir, Kind, Subject, Walk};
use crate::domain::{Entry, Error, FileSet, RelPath, Result, codes};
use crate::git::{Mode, Repo, TreeEntry};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// As the kernel's limit: more links than this on one path are a loop.
const MAX_LINKS: usize = 40;

pub struct Tree {
    pub paths: BTreeSet<RelPath>,
    store: Store,
}

enum Store {
    /// The repository, then its submodules that are configuration.
    Commit(Vec<(Repo, BTreeMap<RelPath, TreeEntry>)>),
    Worktree(Dir),
}

impl Tree {
    pub fn at(repo: &Repo, commit: &str) -> Result<Self> {
        let (links, files): (Vec<_>, _) =
            repo.list(commit)?.into_iter().partition(|entry| entry.mode == Mode::Submodule);
        let mut listings = vec![(repo.clone(), files)];
        for link in links.iter().filter(|link| is_configuration(&link.path)) {
            let Some(inner) = repo.submodule(commit, link) else { continue };
            let mut files = inner.list(&link.id)?;
            files.iter_mut().for_each(|file| file.path = link.path.concat(&file.path));
            listings.push((inner, files));
        }
        let paths =
            listings.iter().flat_map(|(_, files)| files).map(|file| file.path.clone()).collect();
        let by_path = |files: Vec<TreeEntry>| {
            files.into_iter().map(|file| (file.path.clone(), file)).collect()
        };
        let listings = listings.into_iter().map(|(repo, files)| (repo, by_path(files))).collect();
        Ok(Self { paths, store: Store::Commit(listings) })
    }

    /// What git tracks or would add, less personal files, and all that is under `named`.
    pub fn working(repo: &Repo, named: &[RelPath]) -> Result<Self> {
        let Some(top) = &repo.work_tree else {
            let message = format!("{} is bare, so it has no working tree", repo.root().display());
            return Err(Error::new(&codes::CONFIGURATION_UNREADABLE, message)
                .hint("use `config_from: {rev: REV}`, or name a checkout in `config_repo`"));
        };
        let list = |flags: &[&str]| -> Result<Vec<RelPath>> {
            let listing =
                repo.git(&[&["ls-files", "-z", "--exclude-standard"], flags].concat(), b"")?;
            Ok(listing.split(|&byte| byte == 0).flat_map(RelPath::from_bytes).collect())
        };
        let mut paths: BTreeSet<RelPath> = list(&["--cached"])?.into_iter().collect();
        paths.extend(list(&["--others"])?.into_iter().filter(|path| !is_personal(path)));

        // Git lists a submodule or a nested checkout as one path.
        let dir = Dir::open(top, Subject::named("configuration file"))?;
        let mut whole = named.to_vec();
        whole.extend(paths.iter().filter(|path| is_configuration(path)).cloned());
        for root in whole {
            paths.remove(&root);
            if dir.find(&root)?.is_some() {
                dir.walk_from(&root, |found| {
                    let below = found.path.strip_prefix(&root).unwrap_or(found.path);
                    if found.name == ".git" || is_personal(below) {
                        return Ok(Walk::Skip);
                    }
                    paths.extend((found.meta.kind != Kind::Folder).then(|| found.path.clone()));
                    Ok(Walk::Enter)
                })?;
            }
        }
        let mut tree = Self { paths, store: Store::Worktree(dir) };
        for path in list(&["--others", "--ignored", "--directory"])? {
            let is_shared =
                path.iter().count() == 1 && is_configuration(&path) && !is_personal(&path);
            if is_shared && tree.under(&path).next().is_none() {
                warn_once(format!(
                    "git ignores {path}, so it is taken for personal and reaches no arm; \
                     list it in `config_paths` to include it"
                ));
            }
        }
        tree.paths.retain(|path| !path.touches_git());
        Ok(tree)
    }

    /// `root` itself, or the files below it.
    pub fn under<'a>(&'a self, root: &'a RelPath) -> impl Iterator<Item = &'a RelPath> {
        self.paths.range(root..).take_while(move |path| path.starts_with(root))
    }

    pub fn is_in_a_skill(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).flat_map(RelPath::new);
        folders.any(|folder| self.paths.contains(&folder.concat(&RelPath::literal("SKILL.md"))))
    }

    /// Those of `paths` that are files or links here.
    pub fn read<'a>(&self, paths: impl Iterator<Item = &'a RelPath> + Clone) -> Result<FileSet> {
        let mut files = FileSet::new();
        match &self.store {
            Store::Commit(listings) => {
                for (repo, listing) in listings {
                    let wanted: Vec<_> =
                        paths.clone().filter_map(|path| listing.get(path)).cloned().collect();
                    if !wanted.is_empty() {
                        files.extend(repo.files(&wanted)?);
                    }
                }
            }
            Store::Worktree(dir) => {
                for path in paths {
                    if dir
                        .find(path)?
                        .is_some_and(|meta| matches!(meta.kind, Kind::File | Kind::Symlink))
                    {
                        let entry = dir.entry(path, MAX_FILE_BYTES)?;
                        files.insert(path.clone(), made_relative(entry, path, dir.path()));
                    }
                }
            }
        }
        Ok(files)
    }

    /// Where `target` leads from the folder of `origin`, or `None` if it leaves the repository.
    /// The links to folders that it passes through are added to `passed`.
    pub fn resolve(
        &self,
        origin: &Path,
        target: &Path,
        passed: &mut FileSet,
    ) -> Result<Option<RelPath>> {
        let mut route = origin.parent().unwrap_or(origin).join(target);
        'links: for _ in 0..MAX_LINKS {
            let mut reached = PathBuf::new();
            let mut ahead = route.components();
            while let Some(component) = ahead.next() {
                match component {
                    Component::Normal(name) => reached.push(name),
                    Component::CurDir => continue,
                    Component::ParentDir if reached.pop() => continue,
                    _ => return Ok(None),
                }
                let on_the_way =
                    RelPath::new(&reached).ok().filter(|_| ahead.clone().next().is_some());
                let listed = on_the_way.filter(|path| self.paths.contains(path));
                if let Some((link, Entry::Symlink(next))) = self.read(listed.iter())?.pop_first() {
                    route = reached.with_file_name(&next).join(ahead.as_path());
                    passed.insert(link, Entry::Symlink(next));
                    continue 'links;
                }
            }
            return Ok(RelPath::new(reached).ok());
        }
        Ok(None)
    }
}

/// An absolute link into the checkout would dangle in the workspace.
fn made_relative(entry: Entry, path: &RelPath, top: &Path) -> Entry {
    let Entry::Symlink(target) = &entry else { return entry };
    let Ok(inside) = target.strip_prefix(top) else { return entry };
    let way_up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    Entry::Symlink(way_up.join(inside))
}

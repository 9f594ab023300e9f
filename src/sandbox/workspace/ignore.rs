//! Decides which new files are left out of an agent's patch.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::tree::LABEL;
use super::{NamedPaths, Tree};
use crate::model::{RelPath, Result};
use crate::sys::git;
use crate::sys::safe_fs::{Dir, Found, Kind};

const MAX_RULES_BYTES: u64 = 1 << 20;
const MAX_INDEX_BYTES: u64 = 256 << 20;

/// Caches that tools write. They are left out even if the repository does not ignore them.
const CACHES: [&str; 17] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
    ".coverage",
    "node_modules",
    ".eslintcache",
    ".nyc_output",
    ".turbo",
    ".parcel-cache",
    ".gradle",
    ".kotlin",
    "CMakeFiles",
];
/// A folder that holds one of these files is a cache, a virtual environment or a build folder.
const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];

/// Where a task's `.gitignore` files are: its commit, as a cached tree.
#[derive(Serialize, Deserialize)]
pub struct Ignores {
    root: PathBuf,
    /// A repository's rules do not reach into these folders.
    submodules: BTreeSet<PathBuf>,
    /// No `.gitignore` keeps these from the commands that grade them.
    named: NamedPaths,
}

/// Sorts the new files of one tree. A file counts if the agent has added it to git, or if git would
/// add it under either the commit's rules or the agent's.
pub(super) struct Sieve<'a> {
    ignores: &'a Ignores,
    tree: &'a Tree,
    /// For each folder, the commit's rules and the agent's.
    rules: RefCell<HashMap<PathBuf, [Gitignore; 2]>>,
    /// For each folder that has been looked at, whether each of those rules ignores it.
    folders: RefCell<HashMap<RelPath, [bool; 2]>>,
    indexed: OnceCell<BTreeSet<RelPath>>,
}

impl Ignores {
    pub fn of(root: &Path, submodules: impl IntoIterator<Item = PathBuf>) -> Self {
        let (submodules, named) = (submodules.into_iter().collect(), NamedPaths::default());
        Self { root: root.to_owned(), submodules, named }
    }

    pub fn except(self, named: NamedPaths) -> Self {
        Self { named, ..self }
    }

    pub(super) fn sieve<'a>(&'a self, tree: &'a Tree) -> Sieve<'a> {
        let (rules, folders, indexed) = Default::default();
        Sieve { ignores: self, tree, rules, folders, indexed }
    }
}

impl Sieve<'_> {
    pub fn is_ignored(&self, new: &Found) -> Result<bool> {
        let is_folder = new.meta.kind == Kind::Folder;
        let name = new.name.to_string_lossy();
        if CACHES.contains(&&*name)
            || name.ends_with(".pyc")
            || is_folder && name.ends_with(".egg-info")
        {
            return Ok(true);
        }
        if is_folder
            && new.open()?.names()?.iter().any(|name| CACHE_MARKS.iter().any(|mark| name == mark))
        {
            return Ok(true);
        }
        let is_wanted = || self.ignores.named.touch(new.path) || self.is_indexed(new.path);
        Ok(self.ignored_by(new.path, is_folder)? == [true; 2] && !is_wanted())
    }

    /// Whether the commit's rules ignore `path`, and whether the agent's do. The parents count too:
    /// an ignored folder is still in the tree if it holds a tracked file.
    fn ignored_by(&self, path: &RelPath, is_folder: bool) -> Result<[bool; 2]> {
        if self.ignores.submodules.contains(&**path) {
            return Ok([false; 2]);
        }
        if let Some(known) = self.folders.borrow().get(path).filter(|_| is_folder) {
            return Ok(*known);
        }
        let parent = path.parent().and_then(|parent| RelPath::new(parent).ok());
        let above = parent.map_or(Ok([false; 2]), |parent| self.ignored_by(&parent, true))?;
        let own = self.nearest_rules(path, is_folder)?;
        let is_ignored = [0, 1].map(|whose| above[whose] || own[whose] == Some(true));
        self.folders.borrow_mut().extend(is_folder.then(|| (path.clone(), is_ignored)));
        Ok(is_ignored)
    }

    /// What the commit's nearest rule says of `path`, and what the agent's says.
    fn nearest_rules(&self, path: &RelPath, is_folder: bool) -> Result<[Option<bool>; 2]> {
        let (mut known, mut decisions) = (self.rules.borrow_mut(), [None; 2]);
        for folder in path.ancestors().skip(1) {
            if !known.contains_key(folder) {
                known.insert(folder.to_owned(), self.read_rules(folder)?);
            }
            let below = path.strip_prefix(folder).unwrap_or(path);
            for (decision, rules) in decisions.iter_mut().zip(&known[folder]) {
                *decision = decision.or_else(|| match rules.matched(below, is_folder) {
                    Match::None => None,
                    found => Some(found.is_ignore()),
                });
            }
            if self.ignores.submodules.contains(folder) {
                break;
            }
        }
        Ok(decisions)
    }

    fn read_rules(&self, folder: &Path) -> Result<[Gitignore; 2]> {
        let path = RelPath::literal(".gitignore").inside(folder);
        let root = Dir::open(&self.ignores.root, LABEL.in_cache())?;
        let commits = root.read(&path, MAX_RULES_BYTES).unwrap_or_default();
        Ok([commits, self.read(&path, MAX_RULES_BYTES)].map(|text| rules(&text)))
    }

    /// Whether the agent's git index has `path`, or a file below it.
    fn is_indexed(&self, path: &RelPath) -> bool {
        let read =
            || git::index::paths(&self.read(&RelPath::literal(".git/index"), MAX_INDEX_BYTES));
        let next = self.indexed.get_or_init(read).range(path..).next();
        next.is_some_and(|next| next.starts_with(path))
    }

    /// As for git, a file that is absent, or that the agent has made unusable, says nothing.
    fn read(&self, path: &RelPath, limit: u64) -> Vec<u8> {
        self.tree.read(path, limit, LABEL).ok().flatten().unwrap_or_default()
    }
}

/// As with git, a malformed rule ignores nothing.
fn rules(text: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
        let _ = builder.add_line(None, &as_glob(line));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The `ignore` crate reads `{a,b}` as a choice, which git does not, and it lacks git's named
/// classes.
fn as_glob(rule: &str) -> String {
    let (mut glob, mut is_escaped, mut is_in_class) = (String::new(), false, false);
    for character in rule.chars() {
        match character {
            _ if is_escaped => {}
            '[' | ']' => is_in_class = character == '[',
            '{' | '}' if !is_in_class => glob.push('\\'),
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        glob.push(character);
    }
    let classes = [
        ("[:digit:]", "0-9"),
        ("[:xdigit:]", "0-9a-fA-F"),
        ("[:lower:]", "a-z"),
        ("[:upper:]", "A-Z"),
        ("[:alpha:]", "a-zA-Z"),
        ("[:alnum:]", "a-zA-Z0-9"),
    ];
    classes.iter().fold(glob, |glob, (name, range)| glob.replace(name, range))
}

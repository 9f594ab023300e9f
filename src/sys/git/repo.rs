//! Reads a source repository: bare, shallow, or any of its working trees.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{as_path, command, run, spawn};
use crate::model::{Entry, Error, FileSet, RelPath, Result, cancel, codes};

#[derive(Clone, Debug, PartialEq)]
pub struct Repo {
    git_dir: PathBuf,
    /// Holds the objects. It differs from `git_dir` in a linked working tree.
    pub common_dir: PathBuf,
    /// `None` for a bare repository.
    pub work_tree: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TreeEntry {
    pub path: RelPath,
    pub mode: Mode,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
}

impl Mode {
    pub(super) fn parse(octal: &str) -> Self {
        Self::from_number(u32::from_str_radix(octal, 8).unwrap_or_default())
    }

    pub(super) fn from_number(number: u32) -> Self {
        let mut special = [Self::Executable, Self::Symlink, Self::Submodule].into_iter();
        special.find(|mode| mode.number() == number).unwrap_or(Self::File)
    }

    pub(super) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        }
    }

    pub(super) fn number(self) -> u32 {
        match self {
            Self::File => 0o100644,
            Self::Executable => 0o100755,
            Self::Symlink => 0o120000,
            Self::Submodule => 0o160000,
        }
    }
}

impl Repo {
    /// Opens the repository that `path` is in. Several steps open each task's, so git is asked once.
    pub fn open(path: &Path) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<PathBuf, Repo>> = Mutex::new(BTreeMap::new());
        let opened = || OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(repo) = opened().get(path).filter(|repo| repo.git_dir.exists()) {
            return Ok(repo.clone());
        }
        Self::find(path).inspect(|repo| drop(opened().insert(path.to_owned(), repo.clone())))
    }

    fn find(path: &Path) -> Result<Self> {
        let mut git = command(path);
        git.args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
        git.args(["--is-inside-work-tree", "--show-cdup"]);
        let not_a_repo = || {
            Error::new(
                &codes::NOT_A_REPOSITORY,
                format!("{} is not a git repository", path.display()),
            )
            .hint("name a folder that holds a checkout or a bare repository")
        };
        let output = run(&mut git, b"")
            .map_err(|error| if error.is(&codes::GIT_FAILED) { not_a_repo() } else { error })?;
        let lines: Vec<&[u8]> = output.split(|byte| *byte == b'\n').collect();
        let [git_dir, common_dir, inside, up, ..] = lines[..] else { return Err(not_a_repo()) };
        let work_tree = (inside == b"true").then(|| path.join(as_path(up)).canonicalize().ok());
        Ok(Self {
            git_dir: as_path(git_dir),
            common_dir: as_path(common_dir),
            work_tree: work_tree.flatten(),
        })
    }

    /// The top of the working tree, or the git folder of a bare repository.
    pub fn root(&self) -> &Path {
        self.work_tree.as_deref().unwrap_or(&self.git_dir)
    }

    /// Runs a git command that only reads, and returns its standard output.
    pub fn git(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        run(self.command().args(args), input)
    }

    fn command(&self) -> std::process::Command {
        let mut git = command(self.root());
        git.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", self.root());
        git
    }

    /// The full id of the commit that `rev` names.
    pub fn commit(&self, rev: &str) -> Result<String> {
        let peeled = format!("{rev}^{{commit}}");
        match self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &peeled], b"") {
            Ok(id) if !id.starts_with(b"^") => Ok(String::from_utf8_lossy(&id).trim().to_owned()),
            Err(error) if !error.is(&codes::GIT_FAILED) => Err(error),
            _ => Err(Error::new(
                &codes::REF_NOT_A_COMMIT,
                format!("ref {rev:?} is not a commit in {}", self.root().display()),
            )
            .hint("name an existing branch, tag or commit, or fetch the ref first")),
        }
    }

    /// The content of each of `paths` in `commit`. Symlinks within the commit are followed.
    pub fn contents(&self, commit: &str, paths: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let asked: String = paths.iter().map(|path| format!("{commit}:{path}\n")).collect();
        let answers = self.git(&["cat-file", "--batch", "--follow-symlinks"], asked.as_bytes())?;
        let mut rest = &answers[..];
        let mut next = || {
            let head = rest.split_off(..=memchr::memchr(b'\n', rest)?)?;
            let (kind, size) = str::from_utf8(head).ok()?.trim_end().rsplit_once(' ')?;
            let content = rest.split_off(..=size.parse().ok()?)?.split_last()?.1;
            kind.ends_with(" blob").then(|| content.to_vec())
        };
        Ok(paths.iter().map(|_| next()).collect())
    }

    /// The content of `entries`, except submodules.
    pub fn files(&self, entries: &[TreeEntry]) -> Result<FileSet> {
        let mut files = FileSet::new();
        self.each_file(entries, |path, entry| {
            files.insert(path.clone(), entry);
            Ok(())
        })?;
        Ok(files)
    }

    /// Calls `take` with the content of each of `entries`, except submodules.
    pub fn each_file(
        &self,
        entries: &[TreeEntry],
        mut take: impl FnMut(&RelPath, Entry) -> Result<()>,
    ) -> Result<()> {
        let files = || entries.iter().filter(|entry| entry.mode != Mode::Submodule);
        let ids: String = files().flat_map(|entry| [entry.id.as_str(), "\n"]).collect();
        let mut git = self.command();
        git.args(["cat-file", "--batch", "--buffer"]).stderr(std::process::Stdio::null());
        let mut child = spawn(&mut git)?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(ids.as_bytes())));
            let mut blobs = BufReader::with_capacity(1 << 16, stdout.expect("stdout is piped"));
            files().try_for_each(|entry| {
                let blob = read_blob(&mut blobs);
                cancel::check()?;
                let bytes = blob.ok_or_else(|| self.lacks(entry))?;
                let content = match entry.mode {
                    Mode::Symlink => Entry::symlink(&bytes),
                    mode => {
                        Entry::File { bytes: bytes.into(), executable: mode == Mode::Executable }
                    }
                };
                take(&entry.path, content)
            })
        });
        // Each blob's size has been checked, so git's exit status adds nothing.
        let _ = child.wait();
        outcome
    }

    fn lacks(&self, entry: &TreeEntry) -> Error {
        let message = format!("{} lacks the content of {}", self.root().display(), entry.path);
        Error::new(&codes::GIT_FAILED, message)
            .hint("in a partial clone, check the task's commit out once so that git fetches it")
    }

    /// Finds a repository that has the submodule's commit. `link` is the submodule's entry in
    /// `commit`.
    pub fn submodule(&self, commit: &str, link: &TreeEntry) -> Option<Repo> {
        let settings =
            self.git(&["config", "-z", "--list", "--blob", &format!("{commit}:.gitmodules")], b"");
        let settings = String::from_utf8_lossy(&settings.unwrap_or_default()).into_owned();
        let settings = || settings.split('\0').filter_map(|setting| setting.split_once('\n'));
        let name = settings().find_map(|(key, value)| {
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            (Path::new(value) == &*link.path).then_some(name)
        });

        let mut places: Vec<PathBuf> =
            self.work_tree.iter().map(|top| top.join(&link.path)).collect();
        if let Some(name) = name {
            places.extend(
                [&self.git_dir, &self.common_dir].map(|dir| dir.join("modules").join(name)),
            );
            let url = settings().find(|(key, _)| *key == format!("submodule.{name}.url"));
            places.extend(url.map(|(_, url)| self.root().join(url.trim_start_matches("file://"))));
        }
        let mut repos = places.iter().filter_map(|place| Repo::open(place).ok());
        repos.find(|repo| repo.commit(&link.id).is_ok())
    }
}

/// Reads one answer of `cat-file --batch`: `<id> blob <size>\n<content>\n`.
fn read_blob(blobs: &mut BufReader<impl Read>) -> Option<Vec<u8>> {
    let mut header = String::new();
    blobs.read_line(&mut header).ok()?;
    let size: usize = header.trim_end().split_once(" blob ")?.1.parse().ok()?;
    let mut bytes = vec![0; size + 1];
    blobs.read_exact(&mut bytes).ok()?;
    bytes.pop();
    Some(bytes)
}

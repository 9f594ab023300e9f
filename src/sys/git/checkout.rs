//! Reads a working tree's files as a commit would store them. A conversion that git made at
//! checkout, such as CRLF line endings, then does not look like an edit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use super::{Mode, Repo, TreeEntry, command, quote, run};
use crate::model::{Entry, Error, FileSet, IoContext, RelPath, Result, codes};
use crate::sys::safe_fs::{Dir, FileLabel, Kind};

/// These variables locate the user's git configuration, which defines the conversions and filters.
const USER_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

pub struct Checkout {
    pub repo: Repo,
    pub index: BTreeMap<RelPath, TreeEntry>,
    /// Tracked paths that a sparse checkout leaves out of the working tree.
    sparse: BTreeSet<RelPath>,
    dir: Dir,
}

impl Checkout {
    /// `None` for a bare repository.
    pub fn open(repo: &Repo) -> Result<Option<Self>> {
        let Some(top) = &repo.work_tree else { return Ok(None) };
        let (mut index, mut sparse) = (BTreeMap::new(), BTreeSet::new());
        let listing = repo.git(&["ls-files", "-z", "-t", "--stage"], b"")?;
        for (tag, entry) in listing.split(|byte| *byte == 0).filter_map(parse_staged) {
            sparse.extend((tag == "S").then(|| entry.path.clone()));
            index.insert(entry.path.clone(), entry);
        }
        let dir = Dir::open(top, FileLabel::named("configuration file"))?;
        Ok(Some(Self { repo: repo.clone(), index, sparse, dir }))
    }

    /// The untracked paths that git does not ignore. A nested checkout is one path.
    pub fn untracked(&self) -> Result<Vec<RelPath>> {
        self.others(&[])
    }

    /// The paths that git ignores. A wholly ignored folder is one path.
    pub fn ignored(&self) -> Result<Vec<RelPath>> {
        self.others(&["--ignored", "--directory"])
    }

    fn others(&self, flags: &[&str]) -> Result<Vec<RelPath>> {
        let args = [&["ls-files", "-z", "--others", "--exclude-standard"], flags].concat();
        let listing = self.repo.git(&args, b"")?;
        Ok(listing.split(|byte| *byte == 0).flat_map(RelPath::from_bytes).collect())
    }

    /// Reads each of `paths` that is a file or a link, up to `limit` bytes each. `staged` holds
    /// their content in git's index.
    pub fn read(&self, paths: &[RelPath], mut staged: FileSet, limit: u64) -> Result<FileSet> {
        let (mut files, mut touched) = (FileSet::new(), FileSet::new());
        for path in paths {
            let is_file = |kind| matches!(kind, Kind::File | Kind::Symlink);
            if self.dir.find(path)?.is_some_and(|meta| is_file(meta.kind)) {
                let entry = self.dir.entry(path, limit)?;
                let is_same = staged.get(path) == Some(&entry);
                let into = if is_same { &mut files } else { &mut touched };
                into.insert(path.clone(), entry);
            } else if self.sparse.contains(path) {
                files.extend(staged.remove_entry(path));
            }
        }
        if touched.is_empty() {
            return Ok(files);
        }

        let (has_modes, has_links) = (self.is_on("core.fileMode")?, self.is_on("core.symlinks")?);
        let mut cleaned = self.cleaned(&touched)?;
        for (path, entry) in touched {
            let old = staged.get(&path);
            let entry = match (&entry, old) {
                (Entry::Symlink(_) | Entry::Unread { .. }, _) => entry,
                (_, Some(Entry::Symlink(_))) if !has_links => Entry::symlink(entry.bytes()),
                (Entry::File { executable, .. }, _) => {
                    let clean = cleaned.remove(&path).unwrap_or_else(|| entry.clone());
                    let bytes = stored_form(&path, entry.bytes(), clean.bytes(), old)?.into();
                    let executable = match old {
                        Some(Entry::File { executable, .. }) if !has_modes => *executable,
                        _ => *executable,
                    };
                    Entry::File { bytes, executable }
                }
            };
            files.insert(path, entry);
        }
        Ok(files)
    }

    /// Each regular file as `git add` would store it. The objects are written to a temporary
    /// folder.
    fn cleaned(&self, files: &FileSet) -> Result<FileSet> {
        let paths = files.iter().filter(|(_, entry)| matches!(entry, Entry::File { .. }));
        let paths: Vec<&RelPath> = paths.map(|(path, _)| path).collect();
        let names: String = paths.iter().map(|path| quote(path.as_bytes()) + "\n").collect();
        let folder = tempfile::tempdir().cannot("create a folder in", std::env::temp_dir())?;
        let as_user = |args: &[&str], input: &[u8]| {
            run(self.as_user().env("GIT_OBJECT_DIRECTORY", folder.path()).args(args), input)
        };
        let ids = as_user(&["hash-object", "-w", "--stdin-paths"], names.as_bytes())?;
        let blobs = as_user(&["cat-file", "--batch=%(objectsize)"], &ids)?;
        let mut rest = blobs.as_slice();
        let next = |path: &RelPath| {
            let (size, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            let (blob, after) =
                after.split_at_checked(str::from_utf8(size).ok()?.trim().parse().ok()?)?;
            rest = after.get(1..)?;
            Some((path.clone(), Entry::file(blob)))
        };
        paths.into_iter().map(next).collect::<Option<_>>().ok_or_else(|| {
            Error::new(&codes::GIT_FAILED, "git: cat-file lost a file that hash-object had stored")
        })
    }

    fn is_on(&self, setting: &str) -> Result<bool> {
        let args = ["config", "--type=bool", "--default=true", "--get", setting];
        Ok(run(self.as_user().args(args), b"")? == b"true\n")
    }

    /// Git with the user's configuration, which made this checkout. LFS stays off, so that an arm
    /// gets a large file's content and not its pointer.
    fn as_user(&self) -> Command {
        let mut git = command(self.dir.path());
        for name in USER_VARIABLES {
            match std::env::var_os(name) {
                Some(value) => git.env(name, value),
                None => git.env_remove(name),
            };
        }
        git.env_remove("GIT_ATTR_NOSYSTEM").args(["-c", "core.safecrlf=false"]);
        git.args(["-c", "filter.lfs.process=", "-c", "filter.lfs.clean="]);
        git.args(["-c", "filter.lfs.required=false"]);
        git
    }
}

/// Chooses between a file's bytes on disk and what git's conversions make of them.
fn stored_form<'a>(
    path: &Path,
    raw: &'a [u8],
    clean: &'a [u8],
    old: Option<&Entry>,
) -> Result<&'a [u8]> {
    let is_encrypted = clean.contains(&0) && !raw.contains(&0);
    let has_crlf = |bytes| memchr::memmem::find(bytes, b"\r\n").is_some();
    match old.map(Entry::bytes) {
        Some(old) if old == clean => Ok(clean),
        Some(_) if is_encrypted => {
            let message = format!("{} is edited, and a git filter encrypts it", path.display());
            Err(Error::new(&codes::CONFIGURATION_UNREADABLE, message)
                .hint("list an unencrypted copy of the file under each arm's `files`"))
        }
        // Git does not convert a file that was committed with CRLF.
        Some(old) if has_crlf(old) && has_crlf(raw) => Ok(raw),
        _ => Ok(if is_encrypted { raw } else { clean }),
    }
}

/// Parses `<tag> <mode> <id> <stage>\t<path>`.
fn parse_staged(record: &[u8]) -> Option<(&str, TreeEntry)> {
    let (fields, path) = record.split_at(memchr::memchr(b'\t', record)?);
    let mut fields = str::from_utf8(fields).ok()?.split(' ');
    let (tag, mode, id) = (fields.next()?, fields.next()?, fields.next()?.to_owned());
    let mode = Mode::parse(mode);
    Some((tag, TreeEntry { path: RelPath::from_bytes(&path[1..]).ok()?, mode, id }))
}

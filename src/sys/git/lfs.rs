//! Finds the files that Git LFS keeps outside a commit, without running git-lfs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sha2::{Digest, Sha256};

use super::{Mode, Repo, TreeEntry, as_path};
use crate::model::{Error, IoContext, RelPath, Result, codes};

/// The small text that a commit stores instead of a large file.
#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    sha256: String,
    size: u64,
}

/// A large file that the repository has fetched.
pub struct Object {
    path: PathBuf,
    pointer: Pointer,
}

impl Pointer {
    pub const MAX_BYTES: u64 = 1024;

    pub fn parse(blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(blob).ok()?.strip_prefix("version https://git-lfs")?;
        let field = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let is_digest =
            |hex: &&str| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit());
        let sha256 = field("oid sha256:").filter(is_digest)?.to_owned();
        Some(Self { sha256, size: field("size ")?.parse().ok()? })
    }
}

impl Object {
    pub fn read(&self) -> Result<Vec<u8>> {
        let bytes = std::fs::read(&self.path).cannot("read", &self.path)?;
        let found: String = Sha256::digest(&bytes).iter().map(|it| format!("{it:02x}")).collect();
        if found == self.pointer.sha256 {
            return Ok(bytes);
        }
        let message = format!("the Git LFS object {} is damaged", self.path.display());
        Err(Error::new(&codes::GIT_FAILED, message)
            .hint("`git lfs fsck` lists every damaged object"))
    }
}

/// Finds the LFS pointers among `entries`. Each maps to its object, or to `None` if it was never
/// fetched.
pub fn objects(repo: &Repo, entries: &[TreeEntry]) -> Result<BTreeMap<RelPath, Option<Object>>> {
    let rules = rules(repo, entries)?;
    if rules.values().all(Gitignore::is_empty) {
        return Ok(BTreeMap::new());
    }
    // The nearest rule decides.
    let is_large = |entry: &&TreeEntry| {
        let matches = entry.path.ancestors().skip(1).filter_map(|folder| {
            Some(rules.get(folder)?.matched(entry.path.strip_prefix(folder).ok()?, false))
        });
        entry.mode != Mode::Symlink && { matches }
            .find(|found| !found.is_none())
            .is_some_and(|found| found.is_ignore())
    };
    let large: Vec<TreeEntry> = entries.iter().filter(is_large).cloned().collect();
    let mut objects = BTreeMap::new();
    if large.is_empty() {
        return Ok(objects);
    }
    let storage = repo.git(&["config", "--default=lfs", "--get", "lfs.storage"], b"")?;
    let storage = repo.common_dir.join(as_path(&storage)).join("objects");
    repo.each_file(&large, |file, entry| {
        if let Some(pointer) = Pointer::parse(entry.bytes()) {
            let id = &pointer.sha256;
            let path = storage.join(&id[..2]).join(&id[2..4]).join(id);
            let is_there = path.metadata().is_ok_and(|meta| meta.len() == pointer.size);
            objects.insert(file.clone(), is_there.then_some(Object { path, pointer }));
        }
        Ok(())
    })?;
    Ok(objects)
}

/// The `.gitattributes` patterns that turn the `lfs` filter on or off, by folder.
fn rules(repo: &Repo, entries: &[TreeEntry]) -> Result<BTreeMap<PathBuf, Gitignore>> {
    let is_attributes = |entry: &&TreeEntry| entry.path.ends_with(".gitattributes");
    let files: Vec<TreeEntry> = entries.iter().filter(is_attributes).cloned().collect();
    let mut rules = BTreeMap::new();
    if files.is_empty() {
        return Ok(rules);
    }
    for (path, file) in repo.files(&files)? {
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(file.bytes()).lines() {
            let mut words = line.split_whitespace();
            // `git lfs track` writes a space as `[[:space:]]`.
            let Some(pattern) = words.next().map(|it| it.replace("[[:space:]]", " ")) else {
                continue;
            };
            let is_filter = |word: &&str| word.trim_start_matches(['-', '!']).starts_with("filter");
            let Some(filter) = words.rfind(is_filter) else { continue };
            let sign = if filter == "filter=lfs" { "" } else { "!" };
            // As with git, a malformed rule matches nothing.
            let _ = builder.add_line(None, &format!("{sign}{pattern}"));
        }
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        rules.extend(builder.build().ok().map(|built| (folder, built)));
    }
    Ok(rules)
}

//! Finds where an overlay's files go, and checks that each destination still holds what the sweep
//! tested.

use std::collections::BTreeMap;

use crate::model::plan::PlannedOverlay;
use crate::model::{Digest, Entry, Error, FileSet, RelPath, Result, codes};
use crate::sys::disk::real_path;
use crate::sys::safe_fs::{Dir, Kind};

/// Far more than any file that an overlay replaces.
const MAX_BYTES: u64 = 64 << 20;

pub struct Destination {
    /// Every link in this path is resolved, so that writing here leaves the links intact.
    pub path: RelPath,
    /// `None` for a new file.
    pub old: Option<Entry>,
    pub new: Entry,
}

impl Destination {
    /// A script gets the mode that it was tested with. Nobody runs Markdown, so it keeps its own.
    fn new(path: RelPath, old: Option<Entry>, new: &Entry) -> Self {
        let new = match &old {
            Some(Entry::File { executable, .. }) if path.is_markdown() => {
                Entry::File { bytes: new.bytes().into(), executable: *executable }
            }
            _ => new.clone(),
        };
        Self { path, old, new }
    }

    /// Whether to write `new` would change the mode of the file at the real path `path`.
    pub fn changes_mode(root: &Dir, path: &RelPath, new: &Entry) -> bool {
        let Ok(old) = root.file(path, MAX_BYTES) else { return false };
        old.mode() != Self::new(path.clone(), Some(old), new).new.mode()
    }

    /// Whether the new file is the old one without some of its lines. Blank lines do not count.
    pub fn only_removes(&self) -> bool {
        let Some(old) = self.old.as_ref().filter(|old| old.mode() == self.new.mode()) else {
            return false;
        };
        let [mut old, mut new] = [old, &self.new].map(|file| {
            let lines = file.bytes().split(|byte| *byte == b'\n');
            lines.map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty())
        });
        new.all(|line| old.any(|other| other == line))
    }
}

/// The content of the regular file at `path`, or `None` if nothing is there.
pub fn content(root: &Dir, path: &RelPath) -> Result<Option<Vec<u8>>> {
    root.find(path)?.map(|_| root.read(path, MAX_BYTES)).transpose()
}

/// The files that must change, including mirrors. `root` must have been opened by its real path.
pub fn find(root: &Dir, files: &FileSet, overlay: &PlannedOverlay) -> Result<Vec<Destination>> {
    let (mut found, mut errors) = (BTreeMap::<RelPath, Destination>::new(), Vec::new());
    for (path, new) in files {
        let benchmarked = overlay.replaces.get(path).copied().flatten();
        let mirrors = overlay.mirrors.iter().flat_map(|(source, mirrors)| {
            let rest = path.strip_prefix(source).ok();
            mirrors.iter().filter_map(move |mirror| RelPath::new(mirror.join(rest?)).ok())
        });
        for place in [path.clone()].into_iter().chain(mirrors) {
            let destination = resolve(root, &place).and_then(|real| {
                require_folders_above(root, &real)?;
                let old = root.find(&real)?.map(|_| root.file(&real, MAX_BYTES)).transpose()?;
                let bytes = old.as_ref().map(Entry::bytes);
                // A mirror that lacks the file has nothing to lose.
                let expected = benchmarked.filter(|_| old.is_some() || place == *path);
                if bytes.map(Digest::of) != expected && bytes != Some(new.bytes()) {
                    return Err(drifted(&place, old.is_some(), expected.is_some()));
                }
                if found.get(&real).is_some_and(|other| other.new.bytes() != new.bytes()) {
                    return Err(unusable(
                        &place,
                        &format!(
                            "resolves to {real}, and the overlay gives that file other content"
                        ),
                    ));
                }
                Ok(Destination::new(real, old, new))
            });
            match destination {
                Ok(destination) => drop(found.insert(destination.path.clone(), destination)),
                Err(error) => errors.push(error),
            }
        }
    }
    Error::all(errors)?;
    Ok(found.into_values().filter(|one| one.old.as_ref() != Some(&one.new)).collect())
}

fn require_folders_above(root: &Dir, path: &RelPath) -> Result<()> {
    for folder in path.prefixes().filter(|folder| folder != path) {
        if root.find(&folder)?.is_some_and(|meta| meta.kind != Kind::Folder) {
            let message =
                format!("overlay destination {path} needs a folder where the file {folder} is");
            return Err(Error::new(&codes::DESTINATION_CHANGED, message)
                .hint("move that file out of the way"));
        }
    }
    Ok(())
}

/// The real path in the working tree that `path` leads to.
pub fn resolve(root: &Dir, path: &RelPath) -> Result<RelPath> {
    let real = real_path(&root.path().join(path));
    let inside = real.strip_prefix(root.path()).ok().filter(|inside| inside.to_str().is_some());
    let inside = inside.and_then(|inside| RelPath::new(inside).ok());
    inside.filter(|inside| !inside.touches_git()).ok_or_else(|| {
        unusable(path, &format!("leads out of the working tree, to {}", real.display()))
    })
}

fn unusable(path: &RelPath, why: &str) -> Error {
    Error::new(&codes::DESTINATION_CHANGED, format!("overlay destination {path} {why}"))
        .hint("run --dry-run with --repo set to a checkout without that link, then make the change by hand")
}

fn drifted(path: &RelPath, exists: bool, existed: bool) -> Error {
    let why = match (exists, existed) {
        (true, true) => "no longer holds the bytes that were benchmarked",
        (true, false) => "exists, and did not in the benchmark",
        (false, _) => "is gone, and was there in the benchmark",
    };
    Error::new(&codes::DESTINATION_CHANGED, format!("overlay destination {why}: {path}"))
        .hint("restore the file, or test the overlay against the current files with `config_from: worktree`")
}

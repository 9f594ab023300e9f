//! Separates an agent's work from its arm's files, so that the same work gives the same patch in
//! every arm.
//!
//! The agent edits its stage, which holds the arm's files. The patch is graded on the task's tree,
//! which lacks those files or has other versions of them.

use std::collections::HashMap;
use std::path::Path;

use similar::TextMerge;

use super::CellSpec;
use crate::model::{Digest, Entry, Hasher, RelPath, Result};
use crate::sandbox::workspace::{Patch, Tree};
use crate::sys::safe_fs::{Dir, FileLabel};

/// `patch` led from the stage to the tree `left`. Returns the same work as a patch to the task's
/// tree.
pub(super) fn onto_the_task(mut patch: Patch, spec: &CellSpec, left: &Tree) -> Result<Patch> {
    let own = &spec.stage.own;
    if own.is_empty() {
        return Ok(patch);
    }
    let task = Dir::open(&spec.task.snapshot.root, FileLabel::CACHED)?;
    let stage = Dir::open(&spec.stage.snapshot.root, FileLabel::CACHED)?;
    // The arm's own files are compared with the task's, so their content is needed.
    for path in own {
        if let Some(Some(Entry::Unread { executable, .. })) = patch.after.get(path) {
            let given = stage.file(path, u64::MAX)?;
            let edited = Entry::File { bytes: given.bytes().into(), executable: *executable };
            patch.before.insert(path.clone(), given);
            patch.after.insert(path.clone(), Some(edited));
        }
    }
    let as_made = patch.clone();
    let mut moves = Moves::of(&as_made);
    for path in own.iter().filter(|path| !spec.stage.left_out.contains(path)) {
        match (stage.entry_if_any(path)?, task.entry_if_any(path)?) {
            // If the agent moved or copied the arm's file, the task's version goes to the new
            // place.
            (Some(given), tasks) => {
                for copy in moves.copies(path, &given) {
                    patch.after.insert(copy.clone(), tasks.clone());
                }
            }
            // A file that the arm took away goes with its folder.
            (None, Some(tasks)) if !as_made.after.contains_key(path) => {
                let Some(folder) = vanished_folder(path, &stage, left)? else { continue };
                patch.after.insert(path.clone(), None);
                patch.after.extend(moves.new_place(&folder, path).map(|to| (to, Some(tasks))));
            }
            (None, _) => {}
        }
    }

    let mut work = Patch::default();
    for (path, after) in patch.after {
        let tasks = match after {
            Some(Entry::Unread { .. }) => patch.before.get(&path).cloned(),
            _ => task.entry_if_any(&path)?,
        };
        let after = match (patch.before.get(&path), &tasks, after) {
            (Some(given), Some(tasks), Some(edited)) if given != tasks => {
                Some(merged(given, tasks, &edited).unwrap_or(edited))
            }
            (_, _, after) => after,
        };
        if after != tasks {
            work.before.extend(tasks.map(|entry| (path.clone(), entry)));
            work.after.insert(path, after);
        }
    }
    Ok(work)
}

/// Finds where files and folders went, by the names and the content of a patch's new files.
struct Moves<'a> {
    patch: &'a Patch,
    new_files: HashMap<Digest, Vec<&'a RelPath>>,
    /// Where each folder went, once that has been looked for.
    folders: HashMap<RelPath, Option<&'a Path>>,
}

impl<'a> Moves<'a> {
    fn of(patch: &'a Patch) -> Self {
        let mut new_files = HashMap::<_, Vec<_>>::new();
        for (path, entry) in patch.after.iter().filter(|(it, _)| !patch.before.contains_key(it)) {
            if let Some(entry) = entry {
                new_files.entry(likeness(path, entry)).or_default().push(path);
            }
        }
        Self { patch, new_files, folders: HashMap::new() }
    }

    /// The new files that have the name and the content of the file at `path`. Empty files are all
    /// alike, so an empty file has copies only if it is gone from `path`.
    fn copies(&self, path: &RelPath, content: &Entry) -> Vec<&'a RelPath> {
        let is_telling = !content.bytes().is_empty() || self.patch.after.get(path) == Some(&None);
        let copies = self.new_files.get(&likeness(path, content)).filter(|_| is_telling);
        copies.cloned().unwrap_or_default()
    }

    /// Where `path` would be now, judging by where another file of its `folder` went.
    fn new_place(&mut self, folder: &RelPath, path: &RelPath) -> Option<RelPath> {
        if !self.folders.contains_key(folder) {
            self.folders.insert(folder.clone(), self.new_folder(folder));
        }
        RelPath::new(self.folders[folder]?.join(path.strip_prefix(folder).ok()?)).ok()
    }

    fn new_folder(&self, folder: &RelPath) -> Option<&'a Path> {
        let files = self.patch.before.range(folder..);
        files.take_while(|(old, _)| old.starts_with(folder)).find_map(|(old, content)| {
            let tail = old.strip_prefix(folder).ok()?;
            let new = self.copies(old, content).into_iter().find(|new| new.ends_with(tail))?;
            new.ancestors().nth(tail.iter().count())
        })
    }
}

/// Equal for a file and its copies.
fn likeness(path: &RelPath, entry: &Entry) -> Digest {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    Hasher::new("file").field(name).field(entry.mode()).field(entry.bytes()).finish()
}

/// The nearest folder above `path` that the stage has, if the agent removed that folder.
fn vanished_folder(path: &RelPath, stage: &Dir, left: &Tree) -> Result<Option<RelPath>> {
    for folder in path.prefixes().rev().skip(1) {
        if stage.find(&folder)?.is_some() {
            return Ok(left.locate(&folder)?.is_none().then_some(folder));
        }
    }
    Ok(None)
}

/// Applies the agent's edit of the arm's file to the task's file. `None` if the edit conflicts.
fn merged(given: &Entry, tasks: &Entry, edited: &Entry) -> Option<Entry> {
    let Entry::File { executable, .. } = *edited else { return None };
    let merge = TextMerge::from_lines(given.bytes(), tasks.bytes(), edited.bytes());
    let mut bytes = Vec::new();
    merge.to_writer(&mut bytes).ok().filter(|()| !merge.is_conflicted())?;
    Some(Entry::File { bytes: bytes.into(), executable })
}

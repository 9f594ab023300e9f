//! Replaces several files as one step, even if the process crashes or another program writes the
//! same files.
//!
//! Each new file is written as a *spare* beside its destination, and the two are then exchanged.
//! Nothing is ever overwritten. The spare then holds the destination's old content, including any
//! last-moment edit. That content is checked, and can be put back. A spare is deleted only when it
//! holds the overlay's content or the content that the sweep tested.

mod swap;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use rustix::fs::FlockOperation;
use serde::{Deserialize, Serialize};

use super::destination::{Destination, content};
use crate::model::format::SCHEMA_VERSION;
use crate::model::{Digest, Error, IoContext, RelPath, Reporter, Result, codes};
use crate::sys::disk::real_path;
use crate::sys::safe_fs::{Dir, FileLabel, Kind};
use swap::FileSwap;

const JOURNAL: &str = ".wfbench-apply.json";

#[derive(Serialize, Deserialize)]
struct TransactionJournal {
    schema_version: u32,
    phase: TransactionPhase,
    /// The folders that the transaction creates, parents first.
    folders: Vec<RelPath>,
    files: Vec<FileChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TransactionPhase {
    /// Spares are being written, and no destination has been touched.
    Staging,
    /// After a crash in this phase, recovery undoes the changes.
    Swapping,
    /// After a crash in this phase, recovery finishes the changes.
    Committed,
}

#[derive(Serialize, Deserialize)]
struct FileChange {
    path: RelPath,
    old: Option<Digest>,
    new: Digest,
}

/// A working tree that no other `apply` is writing.
pub struct Checkout<'a> {
    root: Dir,
    /// Called after each change to the disk. Tests use it to crash or to interfere.
    after_change: &'a dyn Fn(&'static str),
    /// Whether to try the atomic renames that NFS and some other filesystems lack.
    atomic: bool,
}

impl Checkout<'_> {
    /// Waits for any other `apply` in `repo` to end.
    pub fn lock(repo: &Path) -> Result<Self> {
        let root = Dir::open(real_path(repo), FileLabel::named("overlay destination"))?;
        // NFS cannot lock a folder, and `apply` should still work there.
        let _ = rustix::fs::flock(&root, FlockOperation::LockExclusive);
        Ok(Self { root, after_change: &|_| (), atomic: true })
    }

    pub fn root(&self) -> &Dir {
        &self.root
    }

    pub fn install(&self, destinations: &[Destination], reporter: &Reporter) -> Result<()> {
        let mut journal = self.plan(destinations)?;
        let outcome = self.change(&mut journal, destinations);
        let settled = self
            .finish_or_undo(&journal)
            .map(|notes| notes.iter().for_each(|note| reporter.warn(note)));
        Error::all(outcome.err().into_iter().chain(settled.err()).collect())
    }

    /// Finishes or undoes an interrupted `install`, and says what it did.
    pub fn recover(&self) -> Result<Vec<String>> {
        // A crash while the journal is being replaced leaves this file.
        let _ = fs::remove_file(self.root.path().join(format!("{JOURNAL}.partial")));
        let Some(bytes) = content(&self.root, &RelPath::literal(JOURNAL))? else {
            return Ok(Vec::new());
        };
        let place = self.root.path().join(JOURNAL).display().to_string();
        let journal: TransactionJournal =
            crate::model::format::parse_versioned(&String::from_utf8_lossy(&bytes), &place)?;
        let way =
            if journal.phase == TransactionPhase::Committed { "finished" } else { "rolled back" };
        Ok([vec![format!("An interrupted apply was {way}.")], self.finish_or_undo(&journal)?]
            .concat())
    }

    fn plan(&self, destinations: &[Destination]) -> Result<TransactionJournal> {
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for Destination { path, old, new } in destinations {
            for folder in path.ancestors().skip(1).filter_map(|folder| RelPath::new(folder).ok()) {
                if self.root.find(&folder)?.is_none() {
                    folders.push(folder);
                }
            }
            swap::require_no_leftovers(&self.root, path)?;
            let (old, new) =
                (old.as_ref().map(|old| Digest::of(old.bytes())), Digest::of(new.bytes()));
            files.push(FileChange { path: path.clone(), old, new });
        }
        folders.sort();
        folders.dedup();
        Ok(TransactionJournal {
            schema_version: SCHEMA_VERSION,
            phase: TransactionPhase::Staging,
            folders,
            files,
        })
    }

    fn change(&self, journal: &mut TransactionJournal, destinations: &[Destination]) -> Result<()> {
        self.record(journal, TransactionPhase::Staging)?;
        for folder in &journal.folders {
            FileSwap::open(self, folder)?.make_folder()?;
        }
        for destination in destinations {
            FileSwap::open(self, &destination.path)?.stage(&destination.new)?;
        }

        self.record(journal, TransactionPhase::Swapping)?;
        for change in &journal.files {
            let place = FileSwap::open(self, &change.path)?;
            let swapped = if change.old.is_some() { place.exchange() } else { place.move_in() }?;
            if !swapped || place.spare()? != change.old {
                return Err(self.changed_meanwhile(change));
            }
        }
        // A program that had the file open keeps writing to it, although the file is now the spare.
        for change in &journal.files {
            if FileSwap::open(self, &change.path)?.spare()? != change.old {
                return Err(self.changed_meanwhile(change));
            }
        }
        self.record(journal, TransactionPhase::Committed)
    }

    fn changed_meanwhile(&self, change: &FileChange) -> Error {
        let path = self.root.path().join(&change.path);
        let message = format!("overlay destination changed while being read: {}", path.display());
        Error::new(&codes::FILE_CHANGED, message).hint(
            "that edit was kept and the overlay was not installed; stop the program that writes the file",
        )
    }

    fn record(&self, journal: &mut TransactionJournal, phase: TransactionPhase) -> Result<()> {
        let (before, path) = (journal.phase, self.root.path().join(JOURNAL));
        journal.phase = phase;
        let json = serde_json::to_vec_pretty(journal).expect("a journal is JSON");
        crate::sys::disk::write_atomically(&path, &json).inspect_err(|_| journal.phase = before)?;
        rustix::fs::fsync(&self.root).cannot("write", &path)?;
        (self.after_change)("journal");
        Ok(())
    }

    /// Finishes or undoes the transaction, according to its phase. This function can be interrupted
    /// and repeated.
    fn finish_or_undo(&self, journal: &TransactionJournal) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for change in journal.files.iter().rev() {
            let folder = change.path.parent().and_then(|parent| RelPath::new(parent).ok());
            let found = folder.map(|folder| self.root.find(&folder)).transpose()?;
            if found.is_some_and(|meta| meta.is_none_or(|meta| meta.kind != Kind::Folder)) {
                continue;
            }
            let place = FileSwap::open(self, &change.path)?;
            place.finish_exchange()?;
            let disposable = match journal.phase {
                TransactionPhase::Staging => place.spare()?,
                TransactionPhase::Committed => change.old,
                TransactionPhase::Swapping => {
                    undo(&place, change, &mut notes)?;
                    Some(change.new)
                }
            };
            match place.spare() {
                Ok(None) => {}
                Ok(spare) if spare == disposable => place.discard_spare()?,
                _ => notes.push(format!(
                    "{} was edited during the apply; its other version is kept as {}",
                    change.path,
                    place.keep_spare()?.display()
                )),
            }
        }
        if journal.phase != TransactionPhase::Committed {
            // A folder that is not empty holds someone else's file, and stays.
            let remove =
                |folder| FileSwap::open(self, folder).and_then(|place| place.remove_folder());
            journal.folders.iter().rev().for_each(|folder| drop(remove(folder)));
        }
        let path = self.root.path().join(JOURNAL);
        if path.exists() {
            fs::remove_file(&path).cannot("remove", &path)?;
        }
        Ok(notes)
    }
}

/// Puts back what a swap displaced, unless someone has since edited the new file.
fn undo(place: &FileSwap, change: &FileChange, notes: &mut Vec<String>) -> Result<()> {
    let spare = place.spare();
    let untouched = place.destination().is_ok_and(|now| now == Some(change.new));
    match (spare, change.old) {
        (Ok(Some(spare)), _) if spare == change.new => {}
        (Ok(None), Some(_)) => {}
        (Ok(None), None) if untouched => place.move_out()?,
        (Ok(None), None) if place.destination().is_ok_and(|now| now.is_none()) => {}
        (Ok(None), None) => notes
            .push(format!("{} was edited during the apply, so it was not removed", change.path)),
        _ if untouched => drop(place.exchange()?),
        _ => {}
    }
    Ok(())
}

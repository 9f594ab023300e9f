//! Lists the files of a commit.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Mode, Repo, TreeEntry};
use crate::model::{Error, RelPath, Result, codes};

/// Several steps in a row list a task's commit, and mining lists the commit of its fix too.
const REMEMBERED: usize = 2;

/// A repository's `common_dir`, and a commit's full id.
type Source = (PathBuf, String);
/// Oldest first.
type Listings = Vec<(Source, Arc<Vec<TreeEntry>>)>;

fn recent() -> MutexGuard<'static, Listings> {
    static RECENT: Mutex<Listings> = Mutex::new(Vec::new());
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Repo {
    /// Every file, link and submodule of a commit.
    pub fn list(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        // A name such as `HEAD` may move.
        if ![40, 64].contains(&commit.len()) || !commit.bytes().all(|it| it.is_ascii_hexdigit()) {
            return self.list_anew(commit);
        }
        let source = (self.common_dir.clone(), commit.to_owned());
        let known = recent().iter().find(|(it, _)| *it == source).map(|(_, it)| Arc::clone(it));
        let entries = match known {
            Some(entries) => entries,
            None => Arc::new(self.list_anew(commit)?),
        };
        let mut listings = recent();
        listings.retain(|(it, _)| *it != source);
        listings.push((source, Arc::clone(&entries)));
        if listings.len() > REMEMBERED {
            listings.remove(0);
        }
        Ok(entries.to_vec())
    }

    fn list_anew(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        let listing = self.git(&["ls-tree", "-r", "-z", "--full-tree", commit], b"")?;
        let records = listing.split(|byte| *byte == 0).filter(|record| !record.is_empty());
        records
            .map(|record| {
                parse_entry(record).ok_or_else(|| {
                    let record = String::from_utf8_lossy(record);
                    Error::new(
                        &codes::GIT_FAILED,
                        format!("{commit} holds an unsafe entry: {record}"),
                    )
                })
            })
            .collect()
    }
}

/// Parses `<mode> <type> <id>\t<path>`.
fn parse_entry(record: &[u8]) -> Option<TreeEntry> {
    let tab = record.iter().position(|byte| *byte == b'\t')?;
    let mut fields = str::from_utf8(&record[..tab]).ok()?.split(' ');
    let mode = Mode::parse(fields.next()?);
    let path = RelPath::from_bytes(&record[tab + 1..]).ok().filter(|path| !path.touches_git())?;
    Some(TreeEntry { path, mode, id: fields.nth(1)?.to_owned() })
}

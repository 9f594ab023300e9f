//! The history behind some commits of an earlier sweep, as far as a repository holds it.

use std::collections::BTreeSet;

use crate::model::Result;
use crate::sys::git::Repo;

#[derive(Default)]
pub(super) struct History {
    /// Of the given commits. `None` if the repository holds none of them.
    pub newest: Option<String>,
    /// Each commit that comes before one of the given commits.
    pub before: BTreeSet<String>,
}

impl History {
    pub fn of<'a>(repo: &Repo, commits: impl Iterator<Item = &'a String>) -> Result<Self> {
        // The commits are from a folder, so none may pass for an option or a range.
        let is_an_id = |id: &&String| !id.is_empty() && id.bytes().all(|it| it.is_ascii_hexdigit());
        let asked = String::from_iter(commits.filter(is_an_id).flat_map(|id| [id, "\n"]));
        if asked.is_empty() {
            return Ok(Self::default());
        }
        // This order lists a commit before its parents, whatever their dates say.
        let args = ["rev-list", "--date-order", "--parents", "--ignore-missing", "--stdin"];
        let listing = repo.git(&args, asked.as_bytes())?;
        let listing = String::from_utf8_lossy(&listing);
        let parents = listing.lines().flat_map(|line| line.split(' ').skip(1));
        Ok(Self {
            newest: listing.split_whitespace().next().map(String::from),
            before: parents.map(String::from).collect(),
        })
    }
}

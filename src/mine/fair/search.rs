//! Searches the files of a commit.

use crate::mine::change::Change;
use crate::mine::source::tokens::{Names, names};
use crate::model::{Result, codes};
use crate::sys::git::Repo;

/// The names that the fix and its tests share, and that no source file of `parent` contains.
pub fn new_words(repo: &Repo, parent: &str, change: &Change) -> Result<Names> {
    let mut words = &names(&change.added_tests()) & &names(&change.added_code());
    if words.is_empty() {
        return Ok(words);
    }
    let list: String = words.iter().flat_map(|word| [word, "\n"]).collect();
    let search = ["-h", "-o", "-w", "-F", "-f", "-", parent, "--", ":!*.md", ":!*.rst"];
    for word in String::from_utf8_lossy(&grep(repo, &search, list.as_bytes())?).lines() {
        words.remove(word);
    }
    Ok(words)
}

pub fn grep(repo: &Repo, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let plain = ["grep", "-I", "--no-color", "--no-line-number", "--no-column"];
    match repo.git(&[&plain[..], args].concat(), input) {
        // `git grep` fails when it finds no match.
        Err(error) if error.is(&codes::GIT_FAILED) => Ok(Vec::new()),
        found => found,
    }
}

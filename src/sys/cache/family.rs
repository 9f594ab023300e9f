//! Finds the entries that a new entry can share files with.
//!
//! Files are shared by hard links, so no entry depends on another, and any can be pruned alone.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Cache, CacheEntry};
use crate::model::{Digest, Hasher, Result};

const REMEMBERED: usize = 4;

/// Similar entries that were built for one repository.
pub struct Family<'a> {
    cache: &'a Cache,
    memo: Digest,
}

/// An entry's kind and key.
type Member = (String, Digest);

impl Cache {
    pub fn family(&self, name: &str, repo: &Path) -> Family<'_> {
        let mut memo = Hasher::new("family");
        memo.field(name).field(repo.as_os_str().as_encoded_bytes());
        Family { cache: self, memo: memo.finish() }
    }
}

impl Family<'_> {
    /// The folders of the entries that were built last, newest first. They may be damaged, or be
    /// pruned at any time.
    pub fn latest(&self) -> Vec<PathBuf> {
        self.members().iter().map(|(kind, key)| self.cache.path(kind, *key)).collect()
    }

    /// The latest entry that is whole. What is made from that entry must end with a check of its seal.
    pub fn neighbour(&self) -> Result<Option<CacheEntry<IgnoredAny>>> {
        // An entry that this process holds was checked only when it was first opened.
        let is_whole = |entry: &CacheEntry<_>| entry.seal.is_intact().unwrap_or(false);
        let open = |(kind, key): &Member| {
            self.cache.open_entry(kind, *key).map(|entry| entry.filter(is_whole)).transpose()
        };
        self.members().iter().find_map(open).transpose()
    }

    pub fn is_empty(&self) -> bool {
        self.members().is_empty()
    }

    fn members(&self) -> Vec<Member> {
        let mut members: Vec<Member> = self.cache.read_memo(self.memo).unwrap_or_default();
        members.retain(|(kind, key)| self.cache.path(kind, *key).exists());
        members
    }

    /// As `Cache::get_or_build`, and a new entry joins the family.
    pub fn get_or_build<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        key: Digest,
        label: &str,
        build: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<CacheEntry<T>> {
        let mut is_new = false;
        let entry = self.cache.get_or_build(kind, key, label, |folder| {
            is_new = true;
            build(folder)
        })?;
        if is_new {
            let older = self.members().into_iter().filter(|(_, other)| *other != key);
            let members = [(kind.to_owned(), key)].into_iter().chain(older).take(REMEMBERED);
            self.cache.write_memo(self.memo, &Vec::from_iter(members));
        }
        Ok(entry)
    }

    /// Runs `get`, but only one at a time while the family is empty. So workers that start together
    /// wait for the first entry, and do not each build a whole one.
    pub fn first_alone<T>(&self, get: impl Fn() -> Result<T>) -> Result<T> {
        let first = match self.is_empty() {
            true => self.cache.alone(self.memo, || self.is_empty().then(&get).transpose())?,
            false => None,
        };
        first.map_or_else(get, Ok)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_is_damaged_while_it_is_held_is_no_neighbour() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::at(root.path().into()).unwrap();
        let (family, key) = (cache.family("trees", Path::new("repo")), Digest::of("one"));
        let build = |folder: &Path| {
            std::fs::write(folder.join("file"), "text").unwrap();
            Ok(())
        };
        let _held = family.get_or_build("tree", key, "one", build).unwrap();
        assert!(family.neighbour().unwrap().is_some());
        // Some filesystems keep times in ticks of several milliseconds.
        std::thread::sleep(std::time::Duration::from_millis(20));
        std::fs::remove_file(cache.path("tree", key).join("file")).unwrap();
        assert!(family.neighbour().unwrap().is_none());
    }
}

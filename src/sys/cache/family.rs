//! Finds the entries that a new entry can share files with.
//!
//! Files are shared by hard links, so no entry depends on another, and any can be pruned alone.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Cache, CacheEntry};
use crate::model::{Digest, Hasher, Result};

const REMEMBERED: usize = 4;

/// The entries of one kind that were built for one repository.
pub struct Family<'a> {
    cache: &'a Cache,
    kind: &'static str,
    memo: Digest,
}

impl Cache {
    pub fn family(&self, kind: &'static str, repo: &Path) -> Family<'_> {
        let memo = Hasher::new(kind).field(repo.as_os_str().as_encoded_bytes()).finish();
        Family { cache: self, kind, memo }
    }
}

impl Family<'_> {
    /// The folders of the entries that were built last, newest first. They may be damaged, or be
    /// pruned at any time.
    pub fn latest(&self) -> Vec<PathBuf> {
        self.keys().into_iter().map(|key| self.cache.path(self.kind, key)).collect()
    }

    fn keys(&self) -> Vec<Digest> {
        let mut keys: Vec<Digest> = self.cache.read_memo(self.memo).unwrap_or_default();
        keys.retain(|key| self.cache.path(self.kind, *key).exists());
        keys
    }

    /// As `Cache::get_or_build`, and a new entry joins the family.
    pub fn get_or_build<T: Serialize + DeserializeOwned>(
        &self,
        key: Digest,
        label: &str,
        build: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<CacheEntry<T>> {
        let mut is_new = false;
        let entry = self.cache.get_or_build(self.kind, key, label, |folder| {
            is_new = true;
            build(folder)
        })?;
        if is_new {
            let older = self.keys().into_iter().filter(|other| *other != key);
            let keys: Vec<Digest> = [key].into_iter().chain(older).take(REMEMBERED).collect();
            self.cache.write_memo(self.memo, &keys);
        }
        Ok(entry)
    }

    /// The same, but `build` also gets the folder of the latest entry that is whole, and may trust
    /// what that folder holds.
    pub fn get_or_derive<T: Serialize + DeserializeOwned>(
        &self,
        key: Digest,
        label: &str,
        build: impl Fn(&Path, Option<&Path>) -> Result<T>,
    ) -> Result<CacheEntry<T>> {
        let derive = || {
            self.get_or_build(key, label, |folder| {
                let open = |key| self.cache.open_entry::<IgnoredAny>(self.kind, key).transpose();
                let neighbour = self.keys().into_iter().find_map(open).transpose()?;
                let facts = build(folder, neighbour.as_ref().map(|it| &*it.path))?;
                neighbour.map_or(Ok(()), |it| it.seal.check()).map(|()| facts)
            })
        };
        // Workers that start together wait for the first entry, and do not each build a whole one.
        let is_first = || self.keys().is_empty();
        let first = match is_first() {
            true => self.cache.alone(self.memo, || is_first().then(derive).transpose())?,
            false => None,
        };
        first.map_or_else(derive, Ok)
    }
}

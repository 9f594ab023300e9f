//! Remembers what this process used each entry for, so that it can remove what it built in vain.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};
use std::time::SystemTime;

use super::{Cache, MANIFEST, inventory};
use crate::model::{Digest, Result};
use crate::sys::disk;

#[derive(Default)]
pub(super) struct Ledger {
    entries: BTreeMap<Digest, Uses>,
    abandoned: BTreeSet<String>,
}

#[derive(Default)]
struct Uses {
    path: PathBuf,
    labels: BTreeSet<String>,
    /// The entry's last use, if this process built the entry and no other process has used it.
    own: Option<SystemTime>,
}

fn last_use(entry: &Path) -> Option<SystemTime> {
    entry.join(MANIFEST).metadata().and_then(|meta| meta.modified()).ok()
}

impl Uses {
    fn is_own(&self) -> bool {
        self.own.is_some() && self.own == last_use(&self.path)
    }
}

impl Ledger {
    pub fn built(&mut self, key: Digest, path: &Path) {
        let uses = self.entries.entry(key).or_default();
        (uses.path, uses.own) = (path.to_owned(), last_use(path));
    }

    /// Sets the time of the entry's last use.
    pub fn touch(&mut self, key: Digest, path: &Path) {
        let uses = self.entries.entry(key).or_default();
        let was_own = uses.is_own();
        // Only pruning reads this time, and a shared cache may forbid setting it.
        let manifest = std::fs::File::open(path.join(MANIFEST));
        let _ = manifest.and_then(|file| file.set_modified(SystemTime::now()));
        (uses.path, uses.own) = (path.to_owned(), last_use(path).filter(|_| was_own));
    }

    pub fn used_for(&mut self, key: Digest, label: &str) {
        self.entries.entry(key).or_default().labels.insert(label.to_owned());
    }
}

impl Cache {
    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says that what was built for `label` is not needed. Those entries stay until another label
    /// is abandoned, or until `remove_abandoned`, because the next entries are made from them.
    pub fn abandon(&self, label: &str) -> Result<()> {
        if !self.ledger().entries.values().any(|uses| uses.labels.contains(label)) {
            return Ok(());
        }
        self.remove_abandoned()?;
        self.ledger().abandoned.insert(label.to_owned());
        Ok(())
    }

    /// Removes each entry that this process built only for abandoned labels. An entry stays if
    /// another process has used it.
    pub fn remove_abandoned(&self) -> Result<()> {
        let vain: Vec<(Digest, PathBuf)> = {
            let Ledger { entries, abandoned } = &*self.ledger();
            let is_vain = |uses: &Uses| {
                !uses.labels.is_empty() && uses.labels.is_subset(abandoned) && uses.is_own()
            };
            let vain = entries.iter().filter(|(_, uses)| is_vain(uses));
            vain.map(|(key, uses)| (*key, uses.path.clone())).collect()
        };
        vain.iter().try_for_each(|(key, path)| inventory::remove(&self.root, *key, path).map(drop))
    }

    /// The disk space of the entries that this process has used, as `wfbench cache` counts it.
    pub fn bytes_used(&self) -> u64 {
        self.ledger().entries.values().map(|uses| disk::usage(&uses.path)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_nothing_else_has_used_is_removed() {
        let temp = tempfile::tempdir().unwrap();
        let [cache, other] = [(); 2].map(|()| Cache::at(temp.path().to_owned()).unwrap());
        let get = |cache: &Cache, name: &str, label| {
            cache.get_or_build("test", Digest::of(name), label, |_| Ok(())).unwrap()
        };
        let left = || {
            let names = ["earlier", "borrowed", "common", "held", "first", "second"];
            Vec::from_iter(
                names.into_iter().filter(|it| cache.path("test", Digest::of(it)).exists()),
            )
        };
        get(&other, "earlier", "a");
        for name in ["earlier", "borrowed", "common", "first"] {
            get(&cache, name, "a");
        }
        get(&other, "borrowed", "a");
        get(&cache, "borrowed", "a");
        get(&cache, "common", "kept");
        get(&cache, "second", "b");
        let _held = get(&cache, "held", "a");

        ["a", "never built"].iter().for_each(|label| cache.abandon(label).unwrap());
        assert_eq!(left().len(), 6);
        cache.abandon("b").unwrap();
        assert_eq!(left(), ["earlier", "borrowed", "common", "held", "second"]);
        cache.remove_abandoned().unwrap();
        assert_eq!(left(), ["earlier", "borrowed", "common", "held"]);
    }
}

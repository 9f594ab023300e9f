//! Snapshots of untracked paths of a repository, stored by content.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::HiddenPaths;
use crate::model::format::{RESULTS, is_sweep_folder};
use crate::model::{Digest, Entry, Error, Hasher, IoContext, RelPath, Result, cancel, codes};
use crate::suite::Task;
use crate::sys::cache::{Cache, CacheEntry, Seal};
use crate::sys::disk::{self, Sharing};
use crate::sys::git::Repo;
use crate::sys::safe_fs::{Bounds, Dir, FileLabel, Found, Kind, Meta, Walk};
use crate::task::SOURCE_MTIME;

const LABEL: FileLabel = FileLabel::named("asset");
const BOUNDS: Bounds = Bounds { files: 1_000_000, bytes: 20 << 30 };
/// A day before the source files, so that no build tool takes an asset for a product of the source.
const MTIME: disk::Mtime = (SOURCE_MTIME.0 - 86_400, 0);
const KIND: &str = "asset";
/// The name of the asset's file or folder within its cache entry.
const PAYLOAD: &str = "payload";

/// A task's `sandbox_copy` paths, then its dependencies, each with its place in the workspace.
#[derive(Clone, Default)]
pub struct Assets(Vec<(RelPath, Arc<CacheEntry<()>>)>);

/// Takes one snapshot of each asset, however many tasks name that asset.
#[derive(Default)]
pub struct AssetCache(BTreeMap<(PathBuf, BTreeSet<RelPath>), Arc<CacheEntry<()>>>);

fn declared(task: &Task) -> impl Iterator<Item = (&RelPath, &RelPath)> {
    let dependencies =
        task.sandbox_dependencies.iter().map(|dependency| (&dependency.source, &dependency.target));
    task.sandbox_copy.iter().map(|path| (path, path)).chain(dependencies)
}

impl AssetCache {
    pub fn snapshot(&mut self, cache: &Cache, task: &Task, hidden: &HiddenPaths) -> Result<Assets> {
        let mut assets = Assets::default();
        let Some(repo) = &task.repo else { return Ok(assets) };
        for (source, target) in declared(task) {
            let Some(top) = Repo::open(repo)?.work_tree else {
                let message = format!(
                    "{source} cannot be copied from {}, which is a bare repository",
                    repo.display()
                );
                return Err(Error::new(&codes::ASSET_REFUSED, message).hint("make it with `setup`"));
            };
            if hidden.covers(source) {
                let message =
                    format!("{source} is hidden from the agent, so it cannot be copied in");
                return Err(Error::new(&codes::ASSET_REFUSED, message)
                    .hint("keep assets apart from oracles and `hide` paths"));
            }
            let key = (top.join(source), hidden.below(source));
            if !self.0.contains_key(&key) {
                let layer = Source { top: Dir::open(top, LABEL)?, path: source, hidden: &key.1 }
                    .snapshot(cache)?;
                self.0.insert(key.clone(), Arc::new(layer));
            }
            assets.0.push((target.clone(), Arc::clone(&self.0[&key])));
        }
        Ok(assets)
    }
}

impl Assets {
    /// The snapshots that a sweep took earlier, if the cache still has them all.
    pub fn recall(cache: &Cache, task: &Task, digests: &[Digest]) -> Option<Self> {
        let layers = declared(task).zip(digests).map(|((_, target), key)| {
            Some((target.clone(), Arc::new(cache.find(KIND, *key).ok()??)))
        });
        layers.collect::<Option<_>>().map(Self)
    }

    pub fn digests(&self) -> Vec<Digest> {
        self.0.iter().map(|(_, layer)| layer.key).collect()
    }

    pub fn seals(&self) -> impl Iterator<Item = &Seal> {
        self.0.iter().map(|(_, layer)| &layer.seal)
    }

    pub fn targets(&self) -> impl Iterator<Item = &RelPath> {
        self.0.iter().map(|(target, _)| target)
    }

    /// The digest of each asset that has something at `path` in the workspace.
    pub fn holding(&self, path: &RelPath) -> impl Iterator<Item = Digest> {
        self.0.iter().filter_map(move |(target, layer)| {
            let mut place = layer.path.join(PAYLOAD);
            place.extend(path.strip_prefix(target).ok()?);
            place.symlink_metadata().is_ok().then_some(layer.key)
        })
    }

    /// Each asset replaces whatever the tree at `root` has at the asset's path.
    pub fn put_into(&self, root: &Path, sharing: Sharing) -> Result<()> {
        self.0.iter().try_for_each(|(target, layer)| {
            disk::clone_path(
                &layer.path,
                &RelPath::literal(PAYLOAD),
                &disk::clear_path(root, target)?,
                sharing,
            )
        })
    }
}

struct Source<'a> {
    top: Dir,
    path: &'a RelPath,
    hidden: &'a BTreeSet<RelPath>,
}

impl Source<'_> {
    /// If no file's metadata has changed since the last snapshot, the content is not read again.
    fn snapshot(&self, cache: &Cache) -> Result<CacheEntry<()>> {
        if self.top.find(&self.path.child("pyvenv.cfg".as_ref()))?.is_some() {
            let message = format!(
                "{} is a Python virtual environment, whose scripts name the host's paths",
                self.path
            );
            return Err(Error::new(&codes::ASSET_REFUSED, message)
                .hint("make it with `setup` instead: `python3 -m venv .venv && .venv/bin/pip install -e .`"));
        }
        if self.top.stat(self.path)?.kind == Kind::Symlink {
            let message = format!(
                "asset is not a regular file (a symlink): {}",
                self.top.path().join(self.path).display()
            );
            return Err(Error::new(&codes::FILE_NOT_REGULAR, message));
        }
        let looked = self.walk(|_| Ok(()))?;
        if let Some(layer) = cache
            .read_memo(looked.fingerprint)
            .map(|key| cache.find(KIND, key))
            .transpose()?
            .flatten()
        {
            return Ok(layer);
        }
        cache.build(KIND, &self.path.to_string(), |folder| {
            let began = jiff::Timestamp::now().as_second();
            let (key, copied) = self.copy(&folder.join(PAYLOAD))?;
            if copied.fingerprint != looked.fingerprint {
                let message = format!(
                    "asset changed while being read: {}",
                    self.top.path().join(self.path).display()
                );
                return Err(Error::new(&codes::FILE_CHANGED, message));
            }
            // A file written just now could be written again without its times moving.
            if copied.last_change + 1 < began {
                cache.write_memo(copied.fingerprint, &key);
            }
            Ok((key, ()))
        })
    }

    fn copy(&self, to: &Path) -> Result<(Digest, Survey)> {
        let mut content = Hasher::new("asset");
        let mut made = Vec::new();
        let survey = self.walk(|found| {
            let within = found.path.strip_prefix(self.path).unwrap_or(found.path);
            let place = if within.as_os_str().is_empty() { to.to_owned() } else { to.join(within) };
            content.field(within.as_os_str().as_bytes()).field([found.meta.kind as u8]);
            match found.meta.kind {
                Kind::Folder => disk::make_folder(&place)?,
                Kind::Symlink => {
                    let target = found.link_target()?;
                    std::os::unix::fs::symlink(&target, &place).cannot("create", &place)?;
                    content.field(Entry::Symlink(target).bytes());
                }
                Kind::File | Kind::Special => {
                    let (mut file, mut bytes) =
                        (disk::create_file(&place, found.meta.is_executable())?, Hasher::default());
                    found.stream(BOUNDS.bytes, &mut |piece| {
                        bytes.stream(piece);
                        file.write_all(piece).cannot("write", &place)
                    })?;
                    content.field([u8::from(found.meta.is_executable())]).digest(bytes.finish());
                }
            }
            made.push(place);
            Ok(())
        })?;
        made.iter().try_for_each(|place| disk::set_mtime(place, MTIME))?;
        Ok((content.finish(), survey))
    }

    fn walk(&self, mut visit: impl FnMut(&Found) -> Result<()>) -> Result<Survey> {
        let (mut fingerprint, mut used, mut last_change) =
            (Hasher::new("asset metadata"), Bounds::NOTHING, 0);
        self.top.walk_from(self.path, |found| {
            cancel::check()?;
            let Meta { kind, device, inode, mode, size, mtime, ctime } = found.meta;
            let is_sweep = || {
                let has = |name: &str| found.parent.path().join(found.name).join(name).exists();
                let results = || found.open().ok()?.read(&RelPath::literal(RESULTS), 1 << 30).ok();
                kind == Kind::Folder && is_sweep_folder(has, results)
            };
            if found.name == ".git" || self.hidden.contains(found.path) || is_sweep() {
                return Ok(Walk::Skip);
            }
            found.count(&mut used, BOUNDS)?;
            fingerprint.field(found.path.as_bytes());
            let numbers = [
                device as i64,
                inode as i64,
                mode.into(),
                size as i64,
                mtime.0,
                mtime.1,
                ctime.0,
                ctime.1,
            ];
            fingerprint.stream(numbers.map(i64::to_le_bytes).as_flattened());
            last_change = last_change.max(ctime.0);
            visit(found).map(|()| Walk::Enter)
        })?;
        Ok(Survey { fingerprint: fingerprint.finish(), last_change })
    }
}

struct Survey {
    fingerprint: Digest,
    /// The latest ctime, in seconds.
    last_change: i64,
}

//! Masks the secrets in the uncommitted files that an arm takes along.
//!
//! The secrets are masked during capture, so they never reach an agent, the cache or a sweep
//! folder. An agent has no network, so it has no use for them. A committed secret is not masked.
//! The other arm has it too, and the two arms must not differ by a mask. The exception is a key that
//! wfbench itself was given, which is known to be real and in use.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::model::masking::{exported, exported_keys, is_telling, masked};
use crate::model::secret::secrets_in;
use crate::model::{Entry, RelPath, Reporter};
use crate::sys::disk::real_path;
use crate::sys::git::Repo;

/// Where some files were read.
pub(super) struct Source<'a> {
    pub root: &'a Path,
    /// The folder that stands for `root` in the files' paths.
    pub target: Option<&'a RelPath>,
    /// Text that this commit holds is not masked.
    pub commit: &'a str,
}

pub(super) fn mask_secrets<'a>(
    files: impl IntoIterator<Item = (&'a RelPath, &'a mut Entry)>,
    source: &Source,
    reporter: &Reporter,
) {
    let mut files: Vec<_> = (files.into_iter())
        .filter_map(|(path, entry)| match entry {
            Entry::File { bytes, .. } if !bytes.contains(&0) => {
                Some((path, secrets_in(path, bytes), bytes))
            }
            _ => None,
        })
        .collect();
    let found = files.iter().flat_map(|(_, ranges, bytes)| {
        ranges.iter().map(|range| String::from_utf8_lossy(&bytes[range.clone()]).into_owned())
    });
    let telling: BTreeSet<String> = found.chain(exported()).filter(|it| is_telling(it)).collect();
    let keys: Vec<String> = exported_keys().collect();

    for (path, ranges, bytes) in &mut files {
        for secret in &telling {
            ranges.extend(memmem::find_iter(bytes, secret).map(|at| at..at + secret.len()));
        }
        let is_key =
            |range: &Range<usize>| keys.iter().any(|key| key.as_bytes() == &bytes[range.clone()]);
        if !ranges.is_empty() {
            let committed = source.committed(path).unwrap_or_default();
            ranges
                .retain(|it| is_key(it) || memmem::find(&committed, &bytes[it.clone()]).is_none());
        }
        if !ranges.is_empty() {
            let what = match ranges.iter().all(is_key) {
                true => "a key from your environment",
                false => "an uncommitted secret",
            };
            **bytes = masked(bytes, ranges).into();
            let file = source.file(path);
            reporter
                .warn(format!("{} holds {what}, which is masked for the agent", file.display()));
        }
    }
}

impl Source<'_> {
    fn file(&self, path: &RelPath) -> PathBuf {
        let below = path.iter().skip(self.target.map_or(0, |target| target.iter().count()));
        self.root.iter().chain(below).collect()
    }

    /// The file as its checkout or its submodule has committed it, unless a link leads out.
    fn committed(&self, path: &RelPath) -> Option<Vec<u8>> {
        let file = real_path(&self.file(path));
        let folder = file.ancestors().find(|folder| folder.is_dir());
        let repo = Repo::open(folder.filter(|_| file.starts_with(real_path(self.root)))?).ok()?;
        let inside = file.strip_prefix(repo.root()).ok()?.to_str()?;
        let at = |commit| repo.contents(commit, &[inside]).ok()?.pop()?;
        at(self.commit).or_else(|| at("HEAD"))
    }
}

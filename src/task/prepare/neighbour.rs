//! Links the files that a new base has in common with the tree of another commit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::AtFlags;

use super::origin::{IntactFiles, Origin};
use crate::model::{Hasher, IoContext, RelPath, Result, cancel, in_parallel, threads_for};
use crate::sys::git::{ObjectId, Tracked, TreeEntry};
use crate::sys::safe_fs::{Dir, FileLabel};

/// The file in a tree's entry that holds its `Aliases`.
const ALIASES: &str = "aliases.json";
/// Such files, and such folders, are too large to write again only to hide which file differs.
const LARGE_FILE_BYTES: u64 = 256 << 10;
const LARGE_FOLDER_FILES: usize = 200;
/// A tree within both limits is cheap to write whole.
const SMALL_TREE_FILES: usize = 500;
const SMALL_TREE_BYTES: u64 = 8 << 20;
/// The share of the equal folders that are written again, so that the edited ones do not stand out.
const DECOY_PERCENT: usize = 3;
/// Large enough that two threads seldom work in one folder.
const LINKS_IN_A_SHARE: usize = 1000;

/// The blob in the agent's repository for each source id that is not that blob's own id. Those are
/// the ids of Git LFS files, and all the ids of a repository that uses SHA-256.
#[derive(Default)]
pub(super) struct Aliases(pub BTreeMap<String, ObjectId>);

impl Aliases {
    pub fn read(entry: &Path) -> Result<Self> {
        let file = entry.join(ALIASES);
        let json = fs::read(&file).cannot("read", &file)?;
        serde_json::from_slice(&json).cannot("read", &file).map(Self)
    }

    pub fn save(&self, entry: &Path) -> Result<()> {
        let json = serde_json::to_vec(&self.0).expect("the keys are text");
        fs::write(entry.join(ALIASES), json).cannot("write", entry.join(ALIASES))
    }
}

/// A whole tree in the cache.
pub(super) struct Neighbour {
    root: Dir,
    files: IntactFiles,
    /// Holds the `.git` of the tree's base.
    pub repository: PathBuf,
    pub aliases: Aliases,
}

impl Neighbour {
    pub fn open(entry: &Path) -> Result<Self> {
        let origin = Origin(entry.to_owned());
        Ok(Self {
            root: Dir::open(origin.tree(), FileLabel::CACHED)?,
            files: origin.intact_files()?,
            repository: origin.repository(),
            aliases: Aliases::read(entry)?,
        })
    }

    pub fn is_small(&self) -> bool {
        let IntactFiles(files) = &self.files;
        files.len() <= SMALL_TREE_FILES
            && files.iter().map(|file| file.size).sum::<u64>() <= SMALL_TREE_BYTES
    }

    /// The choice follows from the neighbour's key, which no agent in the new base sees.
    fn decoys<'f>(&self, mut folders: Vec<&'f OsStr>) -> Vec<&'f OsStr> {
        let key = self.repository.parent().and_then(Path::file_name).unwrap_or_default();
        folders.sort_by_cached_key(|folder| {
            let mut hasher = Hasher::new("decoy");
            hasher.field(key.as_encoded_bytes()).field(folder.as_encoded_bytes()).finish()
        });
        folders.truncate((folders.len() * DECOY_PERCENT).div_ceil(100));
        folders
    }

    /// Links what it can of `entries` into `to`, whose folders exist. Returns each entry's link.
    /// `blob` gives an entry's id in the agent's repository, if that is known.
    ///
    /// The neighbour may hold the task's fix, and `ls -l` shows a file's number of links. So if one
    /// file differs, the other files of its folder are not linked either, and nor are a few other folders.
    pub fn link(
        &self,
        entries: &[&TreeEntry],
        blob: impl Fn(&TreeEntry) -> Option<ObjectId>,
        to: &Dir,
    ) -> Result<Vec<Option<Tracked>>> {
        let same = |entry: &&TreeEntry| {
            let id = blob(entry)?;
            let file = self.files.get(&entry.path);
            file.filter(|file| (file.id, file.mode) == (id, entry.mode))
        };
        let found: Vec<Option<&Tracked>> = entries.iter().map(same).collect();
        let (mut sizes, mut edited) = (HashMap::<_, usize>::new(), HashSet::new());
        for (entry, file) in entries.iter().zip(&found) {
            *sizes.entry(folder(&entry.path)).or_default() += 1;
            edited.extend(file.is_none().then(|| folder(&entry.path)));
        }
        edited.retain(|folder| sizes[folder] <= LARGE_FOLDER_FILES);
        let may_be_decoy = |it: &&OsStr| sizes[it] <= LARGE_FOLDER_FILES && !edited.contains(it);
        let decoys = self.decoys(sizes.keys().copied().filter(may_be_decoy).collect());
        edited.extend(decoys);

        let is_linked = |file: &&Tracked| {
            let (path, folder) = (&*file.path, folder(&file.path));
            // A filesystem may have no hard links, and a file may have too many.
            (file.size > LARGE_FILE_BYTES || !edited.contains(folder))
                && rustix::fs::linkat(&self.root, path, to, path, AtFlags::empty()).is_ok()
        };
        let link =
            |file: Option<&Tracked>| cancel::check().map(|()| file.filter(is_linked).cloned());
        let shares =
            in_parallel(threads_for(found.len()), found.chunks(LINKS_IN_A_SHARE), |share| {
                Vec::from_iter(share.iter().copied().map(link))
            });
        shares.into_iter().flatten().collect()
    }
}

fn folder(file: &RelPath) -> &OsStr {
    let path = file.as_bytes();
    OsStr::from_bytes(&path[..memchr::memrchr(b'/', path).unwrap_or(0)])
}

//! Reads and writes the index of an agent's repository. Git itself is not given a file that an
//! agent wrote.
//!
//! `man gitformat-index` describes the format. An agent's repository uses SHA-1.

use std::collections::BTreeSet;
use std::path::Path;

use sha1::{Digest, Sha1};

use super::pack::word;
use super::{Mode, ObjectId};
use crate::model::{IoContext, RelPath, Result};
use crate::sys::disk::Mtime;
use crate::sys::safe_fs::Dir;

/// An entry's times, owner, size and object id.
const METADATA_BYTES: usize = 60;
const EXTENDED_FLAG: u8 = 0x40;
/// In version 4, a few bytes can stand for a long path.
const MAX_PATH_BYTES: usize = 256 << 20;
const LONGEST_COUNTED_PATH: usize = 0xfff;

/// A file or a link, as an index lists it.
#[derive(Clone)]
pub struct Tracked {
    pub path: RelPath,
    pub mode: Mode,
    pub id: ObjectId,
    pub size: u64,
    pub mtime: Mtime,
}

impl Tracked {
    pub fn read(tree: &Dir, path: &RelPath) -> Result<Self> {
        let (meta, entry) = (tree.stat(path)?, tree.entry(path, u64::MAX)?);
        let (mode, id) = (Mode::parse(entry.mode()), ObjectId::of_blob(entry.bytes()));
        Ok(Self { path: path.clone(), mode, id, size: meta.size, mtime: meta.mtime })
    }

    /// The files of a repository that wfbench made and that no agent has had, sorted by the bytes
    /// of their paths.
    pub fn all_in(root: &Path) -> Result<Vec<Self>> {
        let (file, mut files) = (root.join(".git/index"), Vec::new());
        read(&std::fs::read(&file).cannot("read", &file)?, |path, metadata| {
            let (words, _) = metadata.as_chunks();
            let number = |at: usize| u32::from_be_bytes(words[at]);
            let (mode, size) = (Mode::from_number(number(6)), number(9).into());
            let (id, mtime) = (metadata.last_chunk(), (number(2).into(), number(3).into()));
            files.extend(id.map(|id| Self { path, mode, id: ObjectId(*id), size, mtime }));
        });
        Ok(files)
    }
}

/// An index of `files`, which are sorted. Inodes, owners and ctimes are left at zero, because the
/// repository's settings tell git to ignore them.
pub(super) fn write(files: &[Tracked], tree_cache: &[u8]) -> Vec<u8> {
    let mut index = [*b"DIRC", word(2), word(files.len())].concat();
    for Tracked { path, mode, id, size, mtime } in files {
        let (start, path) = (index.len(), path.as_bytes());
        let numbers =
            [0, 0, mtime.0 as u32, mtime.1 as u32, 0, 0, mode.number(), 0, 0, *size as u32];
        index.extend(numbers.map(u32::to_be_bytes).as_flattened());
        index.extend(&id.0);
        index.extend(&word(path.len().min(LONGEST_COUNTED_PATH))[2..]);
        index.extend(path);
        index.resize(start + (index.len() - start + 1).next_multiple_of(8), 0);
    }
    index.extend([b"TREE", &word(tree_cache.len()), tree_cache].concat());
    index.extend(Sha1::digest(&index));
    index
}

/// The paths that come before any damage.
pub fn paths(index: &[u8]) -> BTreeSet<RelPath> {
    let mut paths = BTreeSet::new();
    read(index, |path, _| paths.extend([path]));
    paths
}

/// Calls `take` with each path and its metadata.
fn read(index: &[u8], mut take: impl FnMut(RelPath, &[u8])) -> Option<()> {
    let mut rest = index.strip_prefix(b"DIRC")?;
    let mut number = || Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?));
    let (version, count) = (number()?, number()?);
    let (mut path, mut room) = (Vec::new(), MAX_PATH_BYTES);
    for _ in 0..count {
        let before = rest.len();
        let metadata = rest.split_off(..METADATA_BYTES)?;
        if rest.split_off(..2)?[0] & EXTENDED_FLAG != 0 {
            rest.split_off(..2)?;
        }
        // Version 4 says how much of the previous path to drop, and gives only the new ending.
        let dropped = if version == 4 { varint(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend_from_slice(rest.split_off(..memchr::memchr(0, rest)?)?);
        let padding = if version == 4 { 1 } else { 8 - (before - rest.len()) % 8 };
        rest.split_off(..padding)?;
        room = room.checked_sub(path.len())?;
        RelPath::from_bytes(&path).into_iter().for_each(|path| take(path, metadata));
    }
    Some(())
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *rest.split_off_first()?;
        value = value.checked_mul(128)? | usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}

#[cfg(test)]
mod tests {
    use super::super::{command, run};
    use super::*;

    #[test]
    fn each_version_of_the_index_gives_its_paths_and_a_cut_one_gives_fewer() {
        let dir = tempfile::tempdir().unwrap();
        let git = |args: &[&str]| run(command(dir.path()).args(args), b"").unwrap();
        let long = "l".repeat(200);
        let names = ["a", "ab", "café", &long, "z"];
        names.iter().for_each(|name| std::fs::write(dir.path().join(name), "").unwrap());
        git(&["init"]);
        git(&["add", "a", "ab", "café", "z"]);
        let expected = BTreeSet::from(names.map(|name| RelPath::new(name).unwrap()));
        // Only version 3 and later can hold an intent to add.
        for (version, add) in [("2", "--"), ("3", "--intent-to-add"), ("4", "--intent-to-add")] {
            git(&["rm", "--cached", "--ignore-unmatch", &long]);
            git(&["add", add, &long]);
            git(&["update-index", "--index-version", version]);
            let index = std::fs::read(dir.path().join(".git/index")).unwrap();
            assert_eq!(paths(&index), expected, "version {version}");
            assert!((0..index.len()).all(|end| paths(&index[..end]).is_subset(&expected)));
        }
    }
}

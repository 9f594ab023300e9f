//! Reads the paths in an agent's git index. Git itself is not given a file that an agent wrote.
//!
//! `man gitformat-index` describes the format. An agent's repository uses SHA-1.

use std::collections::BTreeSet;

use crate::model::RelPath;

/// An entry's times, owner, size and object id.
const METADATA_BYTES: usize = 60;
const EXTENDED_FLAG: u8 = 0x40;
/// In version 4, a few bytes can stand for a long path.
const MAX_PATH_BYTES: usize = 256 << 20;

/// The paths that come before any damage.
pub fn paths(index: &[u8]) -> BTreeSet<RelPath> {
    let mut paths = BTreeSet::new();
    read(index, &mut paths);
    paths
}

fn read(index: &[u8], paths: &mut BTreeSet<RelPath>) -> Option<()> {
    let mut rest = index.strip_prefix(b"DIRC")?;
    let mut number = || Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?));
    let (version, count) = (number()?, number()?);
    let (mut path, mut room) = (Vec::new(), MAX_PATH_BYTES);
    for _ in 0..count {
        let before = rest.len();
        if rest.split_off(..METADATA_BYTES + 2)?[METADATA_BYTES] & EXTENDED_FLAG != 0 {
            rest.split_off(..2)?;
        }
        // Version 4 says how much of the previous path to drop, and gives only the new ending.
        let dropped = if version == 4 { varint(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend_from_slice(rest.split_off(..memchr::memchr(0, rest)?)?);
        let padding = if version == 4 { 1 } else { 8 - (before - rest.len()) % 8 };
        rest.split_off(..padding)?;
        room = room.checked_sub(path.len())?;
        paths.extend(RelPath::from_bytes(&path));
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

//! Makes the repository that an agent sees: one parentless commit, and nothing else.
//!
//! The files' content is divided among many packs, and an edit changes only one of them. So a
//! repository can link most of its packs from a similar one, and yet hold no object of that one's
//! own. Every byte is the same with or without that help.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::objects::{Commit, ObjectKind};
use super::pack::Pack;
use super::{Object, Tracked, index};
use crate::model::{IoContext, RelPath, Result};
use crate::sys::safe_fs::{Dir, FileLabel};

/// Inode numbers and ctimes differ in every sandbox. If git compared them, each `git status` would
/// hash the whole tree.
const CONFIG: &str = "[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tlogAllRefUpdates = false
\tcheckStat = minimal
\ttrustctime = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// Turns conversions off. The files equal their blobs, and a conversion would make them look
/// changed.
pub(super) const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

const LABEL: FileLabel = FileLabel::named("tracked file").in_cache();

/// Git opens the index of every pack, so a large tree gets larger packs, and not more of them.
const MOST_PACKS: usize = 256;
const FEWEST_FILES_IN_A_PACK: usize = 64;
/// A larger file has a pack to itself, so that no edit of another file copies it.
const LARGE_FILE: u64 = 1 << 20;
const LARGEST_PACK: u64 = 64 << 20;

/// Gives `root` a `.git` whose only commit holds `tracked`, and which ignores `excluded`.
pub fn init_repository<'a>(
    root: &Path,
    tracked: impl IntoIterator<Item = &'a RelPath>,
    excluded: impl IntoIterator<Item = &'a RelPath>,
) -> Result<()> {
    let tree = Dir::open(root, LABEL)?;
    let files = tracked.into_iter().map(|path| Tracked::read(&tree, path));
    init_repository_like(None, root, files.collect::<Result<_>>()?, excluded)
}

/// The same, for files whose ids are known. `similar` is the root of a repository that this
/// function made earlier.
pub fn init_repository_like<'a>(
    similar: Option<&Path>,
    root: &Path,
    mut files: Vec<Tracked>,
    excluded: impl IntoIterator<Item = &'a RelPath>,
) -> Result<()> {
    let git_dir = root.join(".git");
    for folder in ["objects/pack", "refs/heads", "info"].map(|name| git_dir.join(name)) {
        fs::create_dir_all(&folder).cannot("create", &folder)?;
    }
    files.sort_by(|one, other| one.path.as_bytes().cmp(other.path.as_bytes()));
    let (tree, similar) = (Dir::open(root, LABEL)?, similar.map(|root| root.join(".git")));
    for group in groups(&files) {
        let pack = Pack::of(group.iter().map(|file| file.id));
        if pack.is_in(&git_dir) || similar.as_ref().is_some_and(|it| pack.link(it, &git_dir)) {
            continue;
        }
        let paths: HashMap<_, _> = group.iter().map(|file| (file.id, &file.path)).collect();
        pack.write(&git_dir, |id| {
            let bytes = tree.entry(paths[&id], u64::MAX)?.bytes().to_vec();
            Ok(Object { kind: ObjectKind::Blob, bytes })
        })?;
    }
    let (head, Commit { objects, tree_cache }) = Commit::of(&files);
    Pack::of(objects.keys().copied()).write(&git_dir, |id| Ok(objects[&id].clone()))?;

    let exclude: Vec<u8> = excluded.into_iter().flat_map(ignore_rule).collect();
    for (name, content) in [
        ("HEAD", b"ref: refs/heads/main\n".as_slice()),
        ("config", CONFIG.as_bytes()),
        ("info/attributes", ATTRIBUTES.as_bytes()),
        ("info/exclude", &exclude),
        ("refs/heads/main", format!("{head}\n").as_bytes()),
        ("index", &index::write(&files, &tree_cache)),
    ] {
        fs::write(git_dir.join(name), content).cannot("write", git_dir.join(name))?;
    }
    Ok(())
}

/// Divides the files among packs. A file's own name says whether a pack ends with that file, so a
/// new file does not move the ends of the other packs.
fn groups(files: &[Tracked]) -> impl Iterator<Item = &[Tracked]> {
    let usual = (files.len() / MOST_PACKS).max(FEWEST_FILES_IN_A_PACK).next_power_of_two() as u32;
    let mut bytes = 0;
    files.chunk_by(move |last, next| {
        bytes += last.size;
        let goes_on = !crc32fast::hash(last.path.as_bytes()).is_multiple_of(usual)
            && last.size.max(next.size) <= LARGE_FILE
            && bytes <= LARGEST_PACK;
        bytes *= u64::from(goes_on);
        goes_on
    })
}

/// A line of an ignore file that matches exactly `path`.
fn ignore_rule(path: &RelPath) -> Vec<u8> {
    let mut rule = vec![b'/'];
    for &byte in path.as_bytes() {
        match byte {
            b'\n' | b'\r' => rule.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => rule.extend([b'\\', byte]),
            _ => rule.push(byte),
        }
    }
    rule.push(b'\n');
    rule
}

#[cfg(test)]
mod tests {
    use super::super::{command, run};
    use super::*;
    use crate::model::{Entry, FileSet};
    use crate::sys::disk;

    #[test]
    fn git_itself_makes_the_same_commit_and_finds_nothing_amiss() {
        let noise: Vec<u8> = (0..=LARGE_FILE).map(|at| ((at * at) >> 7) as u8).collect();
        let names = ["a-b", "a.b/c", "a/b/c", "a/b.c", "a0", "caf\u{e9}\n\"", "same/b/c"];
        let mut files = FileSet::from(names.map(|name| (RelPath::literal(name), Entry::file(""))));
        files.extend([
            (RelPath::literal("link"), Entry::symlink(b"a/b")),
            (RelPath::literal("a/tool"), Entry::File { bytes: noise.into(), executable: true }),
        ]);
        let numbered =
            |n: u32| (RelPath::new(format!("n/{n}")).unwrap(), Entry::file(n.to_string()));
        files.extend((0..200).map(numbered));
        for files in [files, FileSet::new()] {
            let temp = tempfile::tempdir().unwrap();
            let root = temp.path();
            files.iter().for_each(|(path, entry)| disk::put(root, path, entry, (9, 0)).unwrap());
            init_repository(root, files.keys(), []).unwrap();

            let git = |args: &str| run(command(root).args(args.split(' ')), b"").unwrap();
            assert_eq!(git("diff-files"), b"", "the index has each file's size and time");
            assert_eq!(git("fsck --full --strict --unreachable"), b"");
            let ours = git("rev-parse HEAD^{tree}");
            assert_eq!(git("write-tree"), ours);
            fs::remove_file(root.join(".git/index")).unwrap();
            git("add --all");
            assert_eq!(git("write-tree"), ours);
        }
    }
}

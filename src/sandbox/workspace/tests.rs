use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::model::{Entry, FileSet};
use crate::sys::cache::Scratch;
use crate::sys::safe_fs::{Bounds, Dir, Links};

/// Few names, so that two trees often disagree about what one path is.
const NAMES: [&[u8]; 7] =
    [b"a", b"b", b"with space", b"quo\"te\\", b"new\nline\t", b"caf\xc3\xa9 \xff", b"-dash *"];

fn entry() -> impl Strategy<Value = Entry> {
    let line = prop::sample::select(vec![
        "one\n", "two\n", "\n", "crlf\r\n", "cr\r", "-- a\n", "\\ no", "end ",
    ]);
    let text = prop::collection::vec(line, 0..30).prop_map(|lines| lines.concat().into_bytes());
    let bytes = prop_oneof![3 => text, 1 => prop::collection::vec(any::<u8>(), 0..400)];
    prop_oneof![
        4 => (bytes, any::<bool>()).prop_map(|(bytes, executable)| Entry::File { bytes: bytes.into(), executable }),
        1 => prop::sample::select(vec!["a", "../out", "/etc/passwd"]).prop_map(|to| Entry::Symlink(to.into())),
    ]
}

fn files() -> impl Strategy<Value = FileSet> {
    let path = prop::collection::vec(prop::sample::select(&NAMES[..]), 1..3)
        .prop_map(|names| RelPath::from_bytes(&names.join(&b'/')).unwrap());
    prop::collection::btree_map(path, entry(), 0..10).prop_map(|mut files| {
        let paths: Vec<RelPath> = files.keys().cloned().collect();
        files.retain(|path, _| !paths.iter().any(|other| other != path && other.starts_with(path)));
        files
    })
}

fn read(root: &Path) -> FileSet {
    let dir = Dir::open(root, tree::LABEL).unwrap();
    dir.read_all(Bounds { files: 99, bytes: 1 << 20 }, Links::Keep).unwrap()
}

proptest! {
    #![proptest_config(crate::model::seeded(150))]

    #[test]
    fn any_change_survives_both_backends_and_its_patch_text(old in files(), new in files()) {
        let temp = tempfile::tempdir().unwrap();
        let scratch = Scratch::new(temp.path()).unwrap();
        let lower = scratch.folder().unwrap();
        old.iter().for_each(|(path, entry)| disk::put(&lower, path, entry, (0, 0)).unwrap());
        let mut changes: Changes = old.keys().map(|path| (path.clone(), None)).collect();
        changes.extend(new.iter().map(|(path, entry)| (path.clone(), Some(entry.clone()))));
        changes.retain(|path, entry| old.get(path) != entry.as_ref());

        for backend in [Backend::Layers, Backend::Copy] {
            let folder = scratch.folder().unwrap();
            let tree = Tree::new(&lower, folder.join("top"), Access::Writable(backend)).unwrap();
            tree.apply(&changes, (1, 0)).unwrap();
            tree.freeze(&folder.join("frozen")).unwrap();
            prop_assert_eq!(&read(&folder.join("frozen")), &new);

            let nothing = BTreeSet::new();
            let patch = diff::changes(&tree, [&nothing; 2], &Ignores::of(&lower, []), u64::MAX).unwrap();
            prop_assert_eq!(&patch.after, &changes);
            let text = patch.render(Default::default(), u64::MAX).unwrap().text;
            let parsed = Patch::parse(&text, &lower, &scratch);
            prop_assert_eq!(parsed.map_err(|e| e.message), Ok(patch), "{}", String::from_utf8_lossy(&text));
        }
        prop_assert_eq!(read(&lower), old);
    }

    /// As in grading, where the patch comes first and then the hidden tests.
    #[test]
    fn files_put_after_a_patch_give_one_tree_on_both_backends(
        old in files(), patched in files(), added in files(),
    ) {
        let temp = tempfile::tempdir().unwrap();
        let scratch = Scratch::new(temp.path()).unwrap();
        let lower = scratch.folder().unwrap();
        old.iter().for_each(|(path, entry)| disk::put(&lower, path, entry, (0, 0)).unwrap());
        let put = |files: &FileSet| -> Changes {
            files.iter().map(|(path, entry)| (path.clone(), Some(entry.clone()))).collect()
        };
        let mut patch: Changes = old.keys().map(|path| (path.clone(), None)).collect();
        patch.extend(put(&patched));

        let [layers, copy] = [Backend::Layers, Backend::Copy].map(|backend| {
            let folder = scratch.folder().unwrap();
            let tree = Tree::new(&lower, folder.join("top"), Access::Writable(backend)).unwrap();
            [&patch, &put(&added)].into_iter().for_each(|changes| tree.apply(changes, (1, 0)).unwrap());
            tree.freeze(&folder.join("frozen")).unwrap();
            read(&folder.join("frozen"))
        });
        prop_assert_eq!(layers, copy);
    }
}

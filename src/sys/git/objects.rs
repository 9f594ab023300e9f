//! The objects of an agent's repository, which always uses SHA-1.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use super::{DATE, Tracked};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(pub(super) [u8; 20]);

impl ObjectId {
    /// `None` unless `hex` is a full SHA-1 id.
    pub fn parse(hex: &str) -> Option<Self> {
        if hex.len() != 40 {
            return None;
        }
        let (head, tail) = hex.split_at_checked(8)?;
        let mut id = [0; 20];
        id[..4].copy_from_slice(&u32::from_str_radix(head, 16).ok()?.to_be_bytes());
        id[4..].copy_from_slice(&u128::from_str_radix(tail, 16).ok()?.to_be_bytes());
        Some(Self(id))
    }

    pub fn of_blob(bytes: &[u8]) -> Self {
        Self::of(ObjectKind::Blob, bytes)
    }

    fn of(kind: ObjectKind, bytes: &[u8]) -> Self {
        let kind = match kind {
            ObjectKind::Commit => "commit",
            ObjectKind::Tree => "tree",
            ObjectKind::Blob => "blob",
        };
        let hash = Sha1::new_with_prefix(format!("{kind} {}\0", bytes.len()));
        Self(hash.chain_update(bytes).finalize().into())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// The numbers are those of a pack.
#[derive(Clone, Copy)]
pub(super) enum ObjectKind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

#[derive(Clone)]
pub(super) struct Object {
    pub kind: ObjectKind,
    pub bytes: Vec<u8>,
}

/// A parentless commit, with its trees.
#[derive(Default)]
pub(super) struct Commit {
    pub objects: std::collections::HashMap<ObjectId, Object>,
    /// The trees as an index lists them. With this list, `git status` need not open them.
    pub tree_cache: Vec<u8>,
}

impl Commit {
    /// `files` are sorted by the bytes of their paths, which is also the order within a tree.
    pub fn of(files: &[Tracked]) -> (ObjectId, Self) {
        let mut commit = Self::default();
        let (tree, tree_cache) = commit.add_tree(b"", 0, files);
        let person = format!("wfbench <wfbench@localhost> {DATE} +0000");
        let text = format!("tree {tree}\nauthor {person}\ncommitter {person}\n\nInitial commit\n");
        (commit.add(ObjectKind::Commit, text.into()), Self { tree_cache, ..commit })
    }

    fn add(&mut self, kind: ObjectKind, bytes: Vec<u8>) -> ObjectId {
        let id = ObjectId::of(kind, &bytes);
        self.objects.insert(id, Object { kind, bytes });
        id
    }

    /// The first `skip` bytes of each path name the folder. Also returns the folder's tree cache.
    fn add_tree(&mut self, folder: &[u8], skip: usize, files: &[Tracked]) -> (ObjectId, Vec<u8>) {
        let (mut tree, mut below, mut rest) = (Vec::new(), Vec::new(), files);
        while let Some(first) = rest.first() {
            let path = first.path.as_bytes();
            let (mode, name, id, count) = match memchr::memchr(b'/', &path[skip..]) {
                None => (first.mode.octal(), &path[skip..], first.id, 1),
                Some(length) => {
                    let (name, prefix) = (&path[skip..][..length], &path[..=skip + length]);
                    let count = rest.partition_point(|it| it.path.as_bytes().starts_with(prefix));
                    let (id, cache) = self.add_tree(name, prefix.len(), &rest[..count]);
                    below.push(cache);
                    ("40000", name, id, count)
                }
            };
            for part in [mode.as_bytes(), b" ", name, b"\0", &id.0] {
                tree.extend_from_slice(part);
            }
            rest = &rest[count..];
        }
        let id = self.add(ObjectKind::Tree, tree);
        let counts = format!("\0{} {}\n", files.len(), below.len());
        (id, [folder, counts.as_bytes(), &id.0, &below.concat()].concat())
    }
}

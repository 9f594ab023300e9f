//! Writes git's packs. `man gitformat-pack` describes the format.
//!
//! Git's own commands cannot be told to write the same bytes for the same objects, and only such
//! packs can be shared between repositories.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use super::objects::ObjectKind;
use super::{DATE, Object, ObjectId};
use crate::model::{IoContext, Result, cancel};
use crate::sys::disk;

const ENDINGS: [&str; 2] = ["pack", "idx"];

/// Objects that are stored together. All but the last must fit in 2 GiB.
pub(super) struct Pack {
    /// Sorted.
    ids: Vec<ObjectId>,
    /// Within a git folder. The name stands for exactly these objects.
    path: PathBuf,
}

impl Pack {
    pub fn of(ids: impl IntoIterator<Item = ObjectId>) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        ids.dedup();
        let name = ids.iter().fold(Sha1::new(), |hash, id| hash.chain_update(id.0));
        let path = format!("objects/pack/pack-{}", ObjectId(name.finalize().into())).into();
        Self { ids, path }
    }

    fn files(&self, git_dir: &Path) -> [PathBuf; 2] {
        ENDINGS.map(|ending| git_dir.join(&self.path).with_extension(ending))
    }

    /// Links this pack from the git folder `from`, if that has it. Returns whether it did.
    pub fn link(&self, from: &Path, git_dir: &Path) -> bool {
        let mut pairs = self.files(from).into_iter().zip(self.files(git_dir));
        pairs.all(|(from, to)| fs::hard_link(from, to).is_ok())
    }

    pub fn is_in(&self, git_dir: &Path) -> bool {
        self.files(git_dir).iter().all(|file| file.exists())
    }

    pub fn write(&self, git_dir: &Path, read: impl Fn(ObjectId) -> Result<Object>) -> Result<()> {
        let mut pack = [*b"PACK", 2u32.to_be_bytes(), word(self.ids.len())].concat();
        let (mut sums, mut offsets) = (Vec::new(), Vec::new());
        for id in &self.ids {
            cancel::check()?;
            let (start, object) = (pack.len(), read(*id)?);
            push_header(&mut pack, &object);
            push_content(&mut pack, &object);
            sums.extend(crc32fast::hash(&pack[start..]).to_be_bytes());
            offsets.extend(word(start));
        }
        let checksum = Sha1::digest(&pack);
        pack.extend(checksum);

        let mut index = [*b"\xfftOc", 2u32.to_be_bytes()].concat();
        let up_to = |first| word(self.ids.partition_point(|id| id.0[0] <= first));
        index.extend((0..=u8::MAX).flat_map(up_to));
        index.extend(self.ids.iter().flat_map(|id| id.0));
        index.extend([&sums[..], &offsets, &checksum].concat());
        index.extend(Sha1::digest(&index));

        self.files(git_dir).iter().zip([pack, index]).try_for_each(|(file, bytes)| {
            // Half a pack may have been linked, and nothing may write into a linked file.
            disk::remove(file)?;
            disk::create_file(file, false)?.write_all(&bytes).cannot("write", file)?;
            disk::set_mtime(file, (DATE, 0))
        })
    }
}

pub(super) fn word(number: usize) -> [u8; 4] {
    (number as u32).to_be_bytes()
}

/// As a zlib stream. Every repository writes all its trees anew, and their ids cannot be compressed.
/// So a tree goes in as one stored block, which spares the start of a compressor for each folder.
fn push_content(pack: &mut Vec<u8>, Object { kind, bytes }: &Object) {
    match (kind, u16::try_from(bytes.len())) {
        (ObjectKind::Tree, Ok(size)) => {
            pack.extend([0x78, 1, 1]);
            pack.extend([size, !size].map(u16::to_le_bytes).as_flattened());
            pack.extend(bytes);
            pack.extend(miniz_oxide::mz_adler32_oxide(1, bytes).to_be_bytes());
        }
        _ => pack.extend(miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1)),
    }
}

/// The kind and the size, seven bits at a time.
fn push_header(pack: &mut Vec<u8>, object: &Object) {
    let size = object.bytes.len();
    let (mut byte, mut rest) = ((object.kind as u8) << 4 | (size & 0xf) as u8, size >> 4);
    while rest > 0 {
        pack.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    pack.push(byte);
}

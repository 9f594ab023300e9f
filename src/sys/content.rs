//! A file's content, which is kept on disk if it may be large.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use crate::model::{Digest, Hasher, IoContext, Result};

const BUFFER_BYTES: usize = 64 << 10;

pub enum Content {
    Held(Vec<u8>),
    /// An open file that nothing writes any more. It can have one reader at a time.
    Spooled(File),
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Held(bytes)
    }
}

impl Content {
    /// Reads from the start.
    pub fn reader(&self) -> Result<Box<dyn BufRead + '_>> {
        Ok(match self {
            Self::Held(bytes) => Box::new(&bytes[..]),
            Self::Spooled(file) => {
                { file }.rewind().cannot("read", "a cell's file")?;
                Box::new(BufReader::with_capacity(BUFFER_BYTES, file))
            }
        })
    }

    /// The lines, without their ends.
    pub fn lines(&self) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        Ok(self.reader()?.split(b'\n').map(|line| line.cannot("read", "a cell's file")))
    }

    /// For content that is known to be small.
    pub fn whole(&self) -> Result<Cow<'_, [u8]>> {
        if let Self::Held(bytes) = self {
            return Ok(bytes.into());
        }
        let mut bytes = Vec::new();
        self.reader()?.read_to_end(&mut bytes).cannot("read", "a cell's file")?;
        Ok(bytes.into())
    }

    /// Returns the digest and the length of what was written. `place` names `to` in an error.
    pub fn write_to(&self, mut to: impl Write, place: &Path) -> Result<(Digest, u64)> {
        let (mut from, mut hasher, mut length) = (self.reader()?, Hasher::default(), 0);
        loop {
            let piece = from.fill_buf().cannot("read", "a cell's file")?;
            if piece.is_empty() {
                return Ok((hasher.finish(), length));
            }
            hasher.stream(piece);
            to.write_all(piece).cannot("write", place)?;
            let count = piece.len();
            from.consume(count);
            length += count as u64;
        }
    }

    pub fn digest(&self) -> Result<Digest> {
        self.write_to(io::sink(), "".as_ref()).map(|(digest, _)| digest)
    }
}

//! Searches files for many texts at once. This finds a solution in an arm's files, or an oracle in
//! an index.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use aho_corasick::AhoCorasick;

use crate::model::{RelPath, Result, cancel};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};

/// A shorter line could match by chance.
const SHORTEST_LINE: usize = 16;
const LONGEST_NEEDLE: usize = 400;

pub struct TextSearch {
    texts: Vec<String>,
    searcher: AhoCorasick,
}

/// The lines of `text` that are too long to match by chance.
pub fn telling_lines(text: &[u8]) -> impl Iterator<Item = &str> {
    let lines = text
        .split(|byte| *byte == b'\n')
        .filter_map(|line| str::from_utf8(line).ok())
        .map(str::trim);
    let lines =
        lines.filter(|line| line.len() >= SHORTEST_LINE && line.contains(char::is_alphanumeric));
    lines.map(|line| &line[..line.floor_char_boundary(LONGEST_NEEDLE)])
}

impl TextSearch {
    pub fn new(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let texts: Vec<String> =
            texts.into_iter().map(Into::into).collect::<BTreeSet<_>>().into_iter().collect();
        let searcher = AhoCorasick::new(&texts).expect("the needles come from bounded files");
        Self { texts, searcher }
    }

    /// Sorted.
    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    pub fn in_bytes(&self, bytes: &[u8]) -> BTreeSet<&str> {
        self.searcher
            .find_overlapping_iter(bytes)
            .map(|found| &*self.texts[found.pattern().as_usize()])
            .collect()
    }

    /// For each `wanted` file under `root`, the texts that its name or its content holds.
    pub fn in_tree(
        &self,
        root: &Path,
        wanted: impl Fn(&RelPath) -> bool,
    ) -> Result<BTreeMap<RelPath, BTreeSet<&str>>> {
        let mut hits = BTreeMap::new();
        if self.texts.is_empty() {
            return Ok(hits);
        }
        Dir::open(root, FileLabel::CACHED)?.walk(|found| {
            cancel::check()?;
            if !wanted(found.path) {
                return Ok(Walk::Skip);
            }
            let mut held = self.in_bytes(found.path.as_bytes());
            if found.meta.kind == Kind::File {
                // The end of each piece is searched again with the next.
                let mut window = Vec::new();
                found.stream(u64::MAX, &mut |piece| {
                    window.drain(..window.len().saturating_sub(LONGEST_NEEDLE));
                    window.extend_from_slice(piece);
                    held.extend(self.in_bytes(&window));
                    Ok(())
                })?;
            }
            if !held.is_empty() {
                hits.insert(found.path.clone(), held);
            }
            Ok(Walk::Enter)
        })?;
        Ok(hits)
    }

    /// A search for the texts that no `wanted` file under `root` holds.
    pub fn absent_from(&self, root: &Path, wanted: impl Fn(&RelPath) -> bool) -> Result<Self> {
        let held: BTreeSet<&str> = self.in_tree(root, wanted)?.into_values().flatten().collect();
        Ok(Self::new(self.texts.iter().filter(|text| !held.contains(text.as_str()))))
    }
}

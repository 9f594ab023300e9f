//! A set of changes, and its text in git's patch format.

use std::io::Write;
use std::path::Path;

use similar::ChangeTag;

use super::tree::LABEL;
use crate::model::{Changes, Entry, FileSet, RelPath, Result, text};
use crate::sys::cache::Scratch;
use crate::sys::git::ObjectFormat;
use crate::sys::safe_fs::{Bounds, Dir, Kind, Links};
use crate::sys::{disk, git, line_diff};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    /// What each changed path held, if it held anything.
    pub before: FileSet,
    pub after: Changes,
}

#[derive(Default)]
pub struct PatchText {
    format: ObjectFormat,
    /// Whether every file is written as if it were binary.
    is_ascii: bool,
    pub text: Vec<u8>,
    pub insertions: u64,
    pub deletions: u64,
}

impl Patch {
    /// Works out what the patch `text` changes in the cached tree at `root`.
    pub fn parse(text: &[u8], root: &Path, scratch: &Scratch) -> Result<Self> {
        if text.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let (folder, root) = (scratch.folder()?, Dir::open(root, LABEL.in_cache())?);
        let mut before = FileSet::new();
        for path in git::paths_of_patch(&folder, text)? {
            if root.find(&path)?.is_some_and(|meta| meta.kind != Kind::Folder) {
                let entry = root.entry(&path, u64::MAX)?;
                disk::put(&folder, &path, &entry, (0, 0))?;
                before.insert(path, entry);
            }
        }
        git::apply(&folder, text)?;
        let all = Bounds { files: u64::MAX, bytes: u64::MAX };
        let now = Dir::open(&*folder, LABEL)?.read_all(all, Links::Keep)?;

        let mut after: Changes = before.keys().map(|path| (path.clone(), None)).collect();
        after.extend(now.into_iter().map(|(path, entry)| (path, Some(entry))));
        let mut patch = Self { before, after };
        let unchanged: Vec<RelPath> = (patch.after.iter())
            .filter(|(path, entry)| patch.before.get(*path) == entry.as_ref())
            .map(|(path, _)| path.clone())
            .collect();
        unchanged.iter().for_each(|path| patch.forget(path));
        Ok(patch)
    }

    /// Like `parse`, for a patch file that a person saved. An editor or a shell may have changed
    /// the encoding or the line endings, or stripped the space from blank lines.
    pub fn parse_as_saved(bytes: &[u8], root: &Path, scratch: &Scratch) -> Result<Self> {
        let Ok(text) = text::decode(bytes, Path::new("the patch")) else {
            return Self::parse(bytes, root, scratch);
        };
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
        // Git never ends a header with CR. If a header has one, the line endings were converted.
        let first_header = text
            .split('\n')
            .find(|line| line.starts_with("diff --git ") || line.starts_with("--- "));
        let was_converted = first_header.is_some_and(|line| line.ends_with('\r'));
        let unix = if was_converted { text.replace("\r\n", "\n") } else { text.clone() };
        let end = if unix.ends_with('\n') { "" } else { "\n" };
        Self::parse(format!("{unix}{end}").as_bytes(), root, scratch)
            // The files themselves may have CRLF.
            .or_else(|error| Self::parse(text.as_bytes(), root, scratch).map_err(|_| error))
    }

    pub fn forget(&mut self, path: &RelPath) {
        self.before.remove(path);
        self.after.remove(path);
    }

    /// The text that `git apply` takes in a repository of this format, or an error if the text is
    /// longer than `limit`.
    pub fn render(&self, format: ObjectFormat, limit: u64) -> Result<PatchText> {
        self.write(PatchText { format, ..PatchText::default() }, limit)
    }

    /// Like `render`, for a format that cannot hold the bytes of a file that is not UTF-8.
    pub fn render_as_ascii(&self, format: ObjectFormat) -> Result<PatchText> {
        self.write(PatchText { format, is_ascii: true, ..PatchText::default() }, u64::MAX)
    }

    fn write(&self, mut rendered: PatchText, limit: u64) -> Result<PatchText> {
        for (path, after) in &self.after {
            match (self.before.get(path), after.as_ref()) {
                // Git cannot say that a file became a link, or a link a file.
                (before @ Some(Entry::Symlink(_)), after @ Some(Entry::File { .. }))
                | (before @ Some(Entry::File { .. }), after @ Some(Entry::Symlink(_))) => {
                    rendered.file(path, before, None);
                    rendered.file(path, None, after);
                }
                (before, after) => rendered.file(path, before, after),
            }
            if rendered.text.len() as u64 > limit {
                return Err(super::diff::too_large(limit));
            }
        }
        Ok(rendered)
    }
}

impl PatchText {
    fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "{line}").expect("a Vec takes every write");
    }

    fn file(&mut self, path: &RelPath, before: Option<&Entry>, after: Option<&Entry>) {
        let [a, b] = [b"a/", b"b/"].map(|side| git::quote(&[side, path.as_bytes()].concat()));
        self.line(format_args!("diff --git {a} {b}"));
        let mut same_mode = String::new();
        match (before.map(Entry::mode), after.map(Entry::mode)) {
            (None, Some(new)) => self.line(format_args!("new file mode {new}")),
            (Some(old), None) => self.line(format_args!("deleted file mode {old}")),
            (Some(old), Some(new)) if old != new => {
                self.line(format_args!("old mode {old}\nnew mode {new}"))
            }
            (mode, _) => same_mode = format!(" {}", mode.unwrap_or_default()),
        }
        if before.map(Entry::bytes) == after.map(Entry::bytes) {
            return;
        }

        let [old, new] = [before, after].map(|entry| entry.map_or(&[][..], Entry::bytes));
        let binary = self.is_ascii || old.contains(&0) || new.contains(&0);
        let digits = if binary { 64 } else { 7 };
        let [from, to] = [before, after].map(|entry| self.format.blob_id(entry.map(Entry::bytes)));
        self.line(format_args!("index {from:.digits$}..{to:.digits$}{same_mode}"));
        if binary {
            self.literal(new);
        } else if old != new {
            // A tab ends a name that holds spaces.
            let tab = if a.contains(' ') { "\t" } else { "" };
            let side = |name: &str, entry: Option<&Entry>| {
                entry.map_or("/dev/null".into(), |_| format!("{name}{tab}"))
            };
            self.line(format_args!("--- {}\n+++ {}", side(&a, before), side(&b, after)));
            for hunk in line_diff::hunks(old, new) {
                hunk.write(&mut self.text);
                self.insertions += hunk.count(ChangeTag::Insert) as u64;
                self.deletions += hunk.count(ChangeTag::Delete) as u64;
            }
        }
    }

    /// Git's binary hunk: zlib, then base 85 in lines that start with their length.
    fn literal(&mut self, content: &[u8]) {
        const DIGITS: &[u8; 85] =
            b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
        self.line(format_args!("GIT binary patch\nliteral {}", content.len()));
        for line in miniz_oxide::deflate::compress_to_vec_zlib(content, 1).chunks(52) {
            self.text.push(DIGITS[9 + line.len()]);
            for group in line.chunks(4) {
                let word = u32::from_be_bytes(std::array::from_fn(|at| {
                    group.get(at).copied().unwrap_or(0)
                }));
                self.text.extend(
                    (0..5).rev().map(|place| DIGITS[(word / 85u32.pow(place) % 85) as usize]),
                );
            }
            self.text.push(b'\n');
        }
        self.text.push(b'\n');
    }
}

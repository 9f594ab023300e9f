//! Reads the file that is to be split, and weighs what it imports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::gateway::sources::tokens;
use crate::model::{Entry, Error, RelPath, Reporter, Result, codes, text};
use crate::sys::disk::real_path;
use crate::task::inputs::configuration::imports;
use crate::task::inputs::masking::{Source, mask_secrets};

/// As for an overlay, which the pruned file becomes.
const MAX_BYTES: u64 = 4 << 20;

/// The file's exact text, but with its uncommitted secrets masked as in any file of an arm. `target`
/// is its path in a workspace.
pub fn read(file: &Path, target: &RelPath, reporter: &Reporter) -> Result<String> {
    let mut entry = Entry::file(text::read_bytes(file, MAX_BYTES)?);
    let source = Source { root: file, target: Some(target), commit: "HEAD" };
    mask_secrets([(target, &mut entry)], &source, reporter);
    String::from_utf8(entry.bytes().into()).map_err(|_| {
        Error::new(&codes::FILE_ENCODING, format!("{} is not UTF-8", file.display()))
            .hint("save the file as UTF-8, which is how an agent reads it")
    })
}

/// The files that a part of `file` imports.
pub fn imported(file: &Path, part: &str) -> Vec<PathBuf> {
    let relative = imports(part).into_iter().filter(|path| path.is_relative());
    relative.map(|path| real_path(&file.with_file_name(path))).filter(|it| it.is_file()).collect()
}

/// The estimated tokens of a part of `file`.
pub fn count_tokens(file: &Path, part: &str, with_imports: bool) -> u64 {
    let (mut total, mut seen) = (tokens::in_text(part), BTreeSet::from([real_path(file)]));
    let mut waiting = if with_imports { imported(file, part) } else { Vec::new() };
    while let Some(path) = waiting.pop() {
        if let Some(Ok(text)) = seen.insert(path.clone()).then(|| text::read(&path, MAX_BYTES)) {
            total += tokens::in_text(&text);
            waiting.extend(imported(&path, &text));
        }
    }
    total.ceil() as u64
}

//! Finds the parts of a project's manifests that decide what a `shared_setup` installs.
//!
//! Commits that agree in those parts share one install. So a new version number or a new script
//! installs nothing again. That is safe only for a command that is known to read nothing else.

use std::path::Path;

use serde_json::Value;

use super::{LANGUAGES, file_name};
use crate::model::{Entry, FileSet, RelPath};

/// The commands of one language that install dependencies, and build nothing of the project's own.
pub struct Installer {
    pub is_command: fn(words: &[&str]) -> bool,
    /// The files without the parts that do not count. `None` if any part may count.
    pub essentials: fn(files: &FileSet, command: &str) -> Option<FileSet>,
    /// Files in which the command may note the project's own version, beside any manifest. They are
    /// removed from the install, since they would be wrong for the next commit.
    pub version_notes: &'static [&'static str],
}

/// What identifies an install.
pub struct Essentials {
    pub files: FileSet,
    /// What to remove from the install.
    pub version_notes: Vec<RelPath>,
}

impl Essentials {
    /// `None` if every byte of `files` counts.
    pub fn of(command: &str, files: &FileSet) -> Option<Self> {
        if command.contains([';', '|', '<', '>', '$', '`', '\n']) {
            return None;
        }
        let steps: Vec<Vec<String>> =
            command.split("&&").map(shlex::split).collect::<Option<_>>()?;
        let runs_only = |installer: &&Installer| {
            steps.iter().all(|words| {
                let words = words.iter().map(String::as_str).skip_while(|word| word.contains('='));
                let words: Vec<&str> = words.collect();
                matches!(words[..], ["cd", _]) || (installer.is_command)(&words)
            })
        };
        let installer = LANGUAGES.iter().filter_map(|it| it.installer.as_ref()).find(runs_only)?;
        let folders = files.keys().map(|path| path.parent().unwrap_or(Path::new("")));
        let notes = folders.flat_map(|folder| {
            installer.version_notes.iter().map(move |note| RelPath::literal(note).inside(folder))
        });
        Some(Self {
            files: (installer.essentials)(files, command)?,
            version_notes: notes.collect(),
        })
    }
}

/// The files that have one of `names`.
pub(super) fn named<'a>(
    files: &'a FileSet,
    names: &'a [&str],
) -> impl Iterator<Item = (&'a RelPath, &'a Entry)> {
    files.iter().filter(|(path, _)| names.contains(&file_name(path)))
}

pub(super) fn text(file: &Entry) -> Option<&str> {
    Some(str::from_utf8(file.bytes()).ok()?.trim_start_matches('\u{feff}'))
}

pub(super) fn json(file: &Entry) -> Option<Value> {
    serde_json::from_str(text(file)?).ok()
}

pub(super) fn toml(file: &Entry) -> Option<Value> {
    serde_json::to_value(text(file)?.parse::<toml::Table>().ok()?).ok()
}

/// Replaces each of the files with one of `names`, unless `parse` cannot read that file.
pub(super) fn reduce(
    files: &mut FileSet,
    names: &[&str],
    parse: fn(&Entry) -> Option<Value>,
    edit: impl Fn(&mut Value),
) {
    for (_, file) in files.iter_mut().filter(|(path, _)| names.contains(&file_name(path))) {
        if let Some(mut value) = parse(file) {
            edit(&mut value);
            *file = Entry::file(value.to_string());
        }
    }
}

/// Keeps the keys of the table at `pointer` for which `counts` holds.
pub(super) fn retain(value: &mut Value, pointer: &str, counts: impl Fn(&str) -> bool) {
    if let Some(Value::Object(table)) = value.pointer_mut(pointer) {
        table.retain(|key, _| counts(key));
    }
}

/// The items of the list or the table at `pointer`.
pub(super) fn items<'a>(value: &'a mut Value, pointer: &str) -> Vec<&'a mut Value> {
    match value.pointer_mut(pointer) {
        Some(Value::Array(list)) => list.iter_mut().collect(),
        Some(Value::Object(table)) => table.values_mut().collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Whether two commits share an install. In `files`, `@@` stands for `old` and then for `new`.
    pub fn shares(command: &str, files: &[(&'static str, &str)], [old, new]: [&str; 2]) -> bool {
        let [old, new] = [old, new].map(|word| {
            let file = |text: &str| Entry::file(text.replace("@@", word));
            let files = files.iter().map(|(path, text)| (RelPath::literal(path), file(text)));
            Essentials::of(command, &files.collect()).map(|essentials| essentials.files)
        });
        old.is_some() && old == new
    }

    pub const BUMP: [&str; 2] = ["1.0.0", "1.1.0"];

    #[test]
    fn a_command_that_may_read_the_version_shares_nothing() {
        let files = [("Cargo.toml", "package.version = '@@'")];
        assert!(shares("cd 'a b' && A=1 cargo fetch", &files, BUMP));
        for command in ["cargo fetch && make", "cargo fetch; make", "cargo fetch `make`", "make"] {
            assert!(!shares(command, &files, BUMP), "{command}");
        }
    }
}

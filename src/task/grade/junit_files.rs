//! The files that `oracle.junit` names: one file, the XML files in a folder, or those of a glob.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use crate::model::{Changes, RelPath, Result};
use crate::sandbox::workspace::Tree;
use crate::sys::safe_fs::Kind;
use crate::task::languages::extension;

/// `**` does not enter these folders, which are large and hold none of the project's reports.
const UNSEARCHED: [&str; 2] = [".git", "node_modules"];

/// A path in which `*` stands for any part of a name, and `**` for any folders.
#[derive(Clone, Copy)]
pub(super) struct JunitFiles<'a>(pub &'a RelPath);

impl JunitFiles<'_> {
    /// Whether a file at `path` would be read as a report, or lies in a folder of reports.
    pub fn cover(self, path: &Path) -> bool {
        covers(&Vec::from_iter(self.0.iter()), &Vec::from_iter(path))
    }

    /// The reports in `tree`. No link is followed, so a link is returned as if it were a report.
    pub fn find(self, tree: &Tree) -> Result<BTreeSet<RelPath>> {
        let mut found = BTreeSet::new();
        search(tree, None, &Vec::from_iter(self.0.iter()), &mut found)?;
        Ok(found)
    }

    /// Deletes the reports that setup or the build has left, so that only the oracle's count.
    pub fn removals(self, tree: &Tree) -> Result<Changes> {
        Ok(self.find(tree)?.into_iter().map(|path| (path, None)).collect())
    }
}

fn covers(pattern: &[&OsStr], path: &[&OsStr]) -> bool {
    match (pattern, path) {
        ([], _) => true,
        (_, []) => false,
        ([any, rest @ ..], [_, below @ ..]) if *any == "**" => {
            covers(rest, path) || covers(pattern, below)
        }
        ([first, rest @ ..], [name, below @ ..]) => fits(first, name) && covers(rest, below),
    }
}

fn fits(pattern: &OsStr, name: &OsStr) -> bool {
    let (pattern, name) = (pattern.to_string_lossy(), name.to_string_lossy());
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let mut pieces = middle.split('*');
    between
        .and_then(|text| pieces.try_fold(text, |text, it| Some(text.split_once(it)?.1)))
        .is_some()
}

fn search(
    tree: &Tree,
    folder: Option<&RelPath>,
    pattern: &[&OsStr],
    found: &mut BTreeSet<RelPath>,
) -> Result<()> {
    let in_folder = ["**", "*.xml"].map(OsStr::new);
    let Some((&first, rest)) = pattern.split_first() else {
        return search(tree, folder, &in_folder, found);
    };
    let is_any = first == "**";
    if is_any {
        search(tree, folder, rest, found)?;
    }
    let names = match (first.as_encoded_bytes().contains(&b'*'), folder) {
        (false, _) => [first.to_owned()].into(),
        (true, Some(folder)) => tree.names(folder)?,
        (true, None) => tree.top_names()?,
    };
    for name in names.iter().filter(|name| fits(first, name)) {
        let path = RelPath::within(folder, name);
        match tree.locate(&path)?.map(|meta| meta.kind) {
            Some(Kind::Folder) if is_any && UNSEARCHED.iter().any(|it| name == it) => {}
            Some(Kind::Folder) => {
                search(tree, Some(&path), if is_any { pattern } else { rest }, found)?;
            }
            // A wildcard may also fit a runner's logs.
            Some(_) if rest.is_empty() && (name == first || extension(&path) == "xml") => {
                found.insert(path);
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Entry;

    #[test]
    fn a_file_a_folder_and_a_glob_each_name_their_reports() {
        let folder = tempfile::tempdir().unwrap();
        let tree = Tree::in_place(folder.path());
        let files =
            ["a/out/T-1.xml", "a/out/deep/2.xml", "a/out/log.txt", "out/T-3.xml", "pom.xml"];
        let changes = files.map(|path| (RelPath::literal(path), Some(Entry::file("x"))));
        tree.apply(&changes.into(), (0, 0)).unwrap();
        for (pattern, expected) in [
            ("a/out/log.txt", "a/out/log.txt"),
            ("a/out", "a/out/T-1.xml a/out/deep/2.xml"),
            ("*/out/*", "a/out/T-1.xml a/out/deep/2.xml"),
            ("**/o*/T*-*.xml", "a/out/T-1.xml out/T-3.xml"),
            ("**/out", "a/out/T-1.xml a/out/deep/2.xml out/T-3.xml"),
            ("absent/*.xml", ""),
        ] {
            let reports = JunitFiles(&RelPath::literal(pattern));
            let found = reports.find(&tree).unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(RelPath::to_string)).join(" "), expected);
            assert!(found.iter().all(|path| reports.cover(path)), "{pattern}");
            assert!(!reports.cover("pom.xml".as_ref()), "{pattern}");
        }
    }
}

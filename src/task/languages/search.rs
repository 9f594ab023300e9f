//! Finds the folder and the language of the project that a change belongs to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::project::{CommitFiles, Folder, Project};
use super::{LANGUAGES, Language, file_name};
use crate::model::RelPath;
use crate::task::grade::test_paths::is_usual;
use crate::task::runners::TestCommand;

/// A manifest below one of these folders belongs to no project that the repository is about.
const ASIDES: [&str; 8] =
    ["doc", "docs", "example", "examples", "node_modules", "third_party", "vendor", "deps"];

/// How much of a change is in one project's language: its tests, and then all its files.
type Share = (usize, usize);

/// The project that `folder` belongs to, or one below `folder` that fits `changed` better.
///
/// One folder may have the manifests of several languages. The language with the most files in
/// `changed` is then chosen, or else the language with the most files in the folder.
pub fn detect(
    commit: &CommitFiles,
    folder: Option<&RelPath>,
    changed: &[RelPath],
) -> Option<Project> {
    let top = Folder { commit, path: folder.map_or(Path::new(""), |folder| folder) };
    let around = upwards(top).find_map(|folder| best_in(folder, changed));
    let below = |path: &&Path| path.starts_with(top.path) && *path != top.path;
    let (tests, code): (Vec<_>, Vec<_>) = changed.iter().partition(|path| is_usual(path));
    let is_tested = |path: &&Path| tests.is_empty() || tests.iter().any(|it| it.starts_with(path));
    let folders = code.iter().flat_map(|path| path.ancestors().skip(1));
    let folders: BTreeSet<&Path> = folders.filter(below).filter(is_tested).collect();
    // A folder sorts before those inside it.
    let nested = folders.into_iter().filter_map(|path| best_in(Folder { commit, path }, changed));
    let best = around.into_iter().chain(nested).reduce(|outer, inner| {
        let is_as_good = inner.share == outer.share && inner.share.0 > 0;
        let wins = inner.share > outer.share
            || is_as_good && inner.language.is_tested_alone
            || outer.project.test.is_none() && inner.project.test.is_some();
        if wins { inner } else { outer }
    });
    let is_untested = changed.is_empty() && !best.as_ref().is_some_and(Found::has_tests);
    let mut project = is_untested.then(|| most_tested_below(top)).flatten().or(best)?.project;
    let narrowed =
        project.test.as_deref().and_then(|test| TestCommand::parts_that_test(changed, test));
    project.test = narrowed.or(project.test);
    Some(project)
}

/// A project that has tests but no manifest.
pub fn guess(commit: &CommitFiles, folder: Option<&RelPath>) -> Option<Project> {
    upwards(Folder { commit, path: folder.map_or(Path::new(""), |folder| folder) })
        .find_map(|folder| LANGUAGES.iter().find_map(|language| (language.guess)(&folder)))
}

struct Found<'a> {
    folder: Folder<'a>,
    language: &'static Language,
    share: Share,
    project: Project,
}

impl Found<'_> {
    /// A manifest may be there only for a tool, as a `package.json` is for a formatter.
    fn has_tests(&self) -> bool {
        let Self { folder, language, project, .. } = self;
        let is_test = |path: &RelPath| language.inline_tests.is_some() || is_usual(path);
        project.test.is_some() && folder.files().any(|it| language.is_source(it) && is_test(it))
    }
}

fn best_in<'a>(folder: Folder<'a>, changed: &[RelPath]) -> Option<Found<'a>> {
    let found = LANGUAGES.iter().filter_map(|language| {
        let project = (language.detect)(&folder)?;
        let is_own = |path: &&RelPath| path.starts_with(folder.path) && language.is_source(path);
        let own = || changed.iter().filter(is_own);
        let share = (own().filter(|path| is_usual(path)).count(), own().count());
        Some(Found { folder, language, share, project })
    });
    found.min_by_key(|found| {
        let size = folder.files().filter(|path| found.language.is_source(path)).count();
        Reverse((found.share, size))
    })
}

/// With no change to go by, the repository is about the project that has the most tests.
fn most_tested_below(top: Folder) -> Option<Found> {
    let mut sizes: BTreeMap<&Path, (usize, usize)> = BTreeMap::new();
    for file in top.files() {
        let is_test = usize::from(is_usual(file));
        for folder in file.ancestors().skip(1).take_while(|folder| *folder != top.path) {
            let (tests, files) = sizes.entry(folder).or_default();
            (*tests, *files) = (*tests + is_test, *files + 1);
        }
    }
    let is_aside = |path: &Path| {
        let name = file_name(path);
        ASIDES.contains(&name) || name.starts_with('.') || name.starts_with("test")
    };
    let mut folders: Vec<_> = sizes.into_iter().collect();
    folders.retain(|(path, _)| !path.ancestors().take_while(|it| *it != top.path).any(is_aside));
    folders.sort_by_key(|(_, size)| Reverse(*size));
    let mut found =
        folders.into_iter().filter_map(|(path, _)| best_in(Folder { path, ..top }, &[]));
    found.find(Found::has_tests)
}

fn upwards(from: Folder) -> impl Iterator<Item = Folder> {
    from.path.ancestors().map(move |path| Folder { path, ..from })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::languages::project::tests::commit;

    fn test_command(files: &[(&'static str, &str)], changed: &[&'static str]) -> String {
        let changed: Vec<RelPath> = changed.iter().map(|path| RelPath::literal(path)).collect();
        detect(&commit(files), None, &changed).unwrap().test.unwrap()
    }

    #[test]
    fn a_project_in_a_subfolder_is_found_with_or_without_a_change() {
        let files = [
            ("package.json", r#"{"devDependencies": {"prettier": "3"}}"#),
            ("docs/requirements.txt", ""),
            ("api/requirements.txt", ""),
            ("api/test_a.py", "def test_a(): pass"),
            ("cli/Cargo.toml", "[package]"),
        ];
        assert!(test_command(&files, &["api/a.py", "api/test_a.py"]).starts_with("cd api && py"));
        assert!(test_command(&files, &["cli/src/a.rs"]).starts_with("cd cli && cargo"));
        assert!(test_command(&files, &[]).starts_with("cd api && py"));
        assert!(test_command(&files[1..], &[]).starts_with("cd api && py"));
    }

    #[test]
    fn an_inner_project_wins_only_if_the_outer_one_would_not_test_it() {
        let cargo = [("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "[package]")];
        assert!(test_command(&cargo, &["a/src/lib.rs", "a/tests/t.rs"]).starts_with("cargo"));
        let python = [("setup.py", ""), ("a/setup.py", ""), ("tests/requirements.txt", "")];
        assert!(test_command(&python, &["a/a.py", "a/test_a.py"]).starts_with("cd a && "));
        assert!(test_command(&python, &["a/a.py", "tests/test_a.py"]).starts_with("python3"));
        assert!(test_command(&python, &["a.c", "tests/test_a.py"]).starts_with("python3"));
    }
}

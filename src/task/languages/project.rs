//! Works out from a commit's manifests how to install its dependencies and run its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use super::search::{detect, guess};
use super::{LANGUAGES, ci, file_name};
use crate::model::{Entry, RelPath, Result};
use crate::suite::{Env, SharedSetup};
use crate::sys::git::Repo;

/// What detection needs of a commit: all of its paths, and the text of a few files.
#[derive(Debug, Default)]
pub struct CommitFiles {
    pub paths: BTreeSet<RelPath>,
    pub texts: BTreeMap<RelPath, String>,
    /// The day of the commit, as `2024-12-31`.
    pub day: Option<String>,
    /// The nearest tag at or before the commit that holds a version number.
    pub release: Option<String>,
}

/// How to test one commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    /// The toolchain's program, which must be on PATH.
    pub tool: &'static str,
    /// The test command, as a person would type it at the top of the repository.
    pub test: Option<String>,
    pub shared_setup: Option<SharedSetup>,
    pub setup: Option<String>,
    /// Compiles the project, offline. It runs after setup, and again before each run of the tests.
    pub build: Option<String>,
    /// The folders in which setup puts programs, as the sandbox sees them.
    pub programs: Vec<String>,
    /// The variables, other than PATH, that a developer's shell would have.
    pub env: Env,
    pub dependencies: Dependencies,
}

impl Project {
    /// The `env` of the project's tasks.
    pub fn task_env(&self) -> Env {
        let path = (!self.programs.is_empty()).then(|| self.programs.join(":") + ":$PATH");
        self.env.clone().into_iter().chain(path.map(|path| ("PATH".to_owned(), path))).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dependencies {
    /// The names of the packages that the code itself needs.
    pub required: BTreeSet<String>,
    /// Every declared package with its version, including those that only the tests need.
    pub declared: BTreeSet<String>,
}

impl Dependencies {
    /// A package that the code needs now and did not need `before`.
    pub fn newly_required<'a>(&'a self, before: &'a Self) -> Option<&'a String> {
        self.required.difference(&before.required).next()
    }

    /// A package that is new since `before`, or whose version has changed.
    pub fn newly_declared<'a>(&'a self, before: &'a Self) -> Option<&'a String> {
        self.declared.difference(&before.declared).next()
    }
}

impl CommitFiles {
    pub fn read(repo: &Repo, commit: &str) -> Result<Self> {
        let entries = repo.list(commit)?;
        let paths: Vec<&RelPath> = entries.iter().map(|entry| &entry.path).collect();
        let wanted: BTreeSet<&RelPath> =
            LANGUAGES.iter().flat_map(|language| (language.files_to_read)(&paths)).collect();
        let wanted =
            entries.iter().filter(|it| wanted.contains(&it.path) || ci::is_workflow(&it.path));
        let files = repo.files(&wanted.cloned().collect::<Vec<_>>())?;
        let text = |entry: &Entry| String::from_utf8_lossy(entry.bytes()).replace('\u{feff}', "");
        let ask = |args: &[&str]| {
            Some(String::from_utf8_lossy(&repo.git(args, b"").ok()?).trim().to_owned())
        };
        Ok(Self {
            day: ask(&["log", "-1", "--no-show-signature", "--format=%cs", commit, "--"]),
            release: ask(&["describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit]),
            texts: files.iter().map(|(path, entry)| (path.clone(), text(entry))).collect(),
            paths: entries.into_iter().map(|entry| entry.path).collect(),
        })
    }
}

pub(super) fn files_named<'a>(paths: &[&'a RelPath], name: &str) -> Vec<&'a RelPath> {
    paths.iter().copied().filter(|path| file_name(path) == name).collect()
}

/// One folder of a commit.
#[derive(Clone, Copy)]
pub struct Folder<'a> {
    pub(super) commit: &'a CommitFiles,
    pub(super) path: &'a Path,
}

impl<'a> Folder<'a> {
    pub(super) fn join(&self, name: &str) -> Option<RelPath> {
        RelPath::new(self.path.join(name)).ok()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.join(name).is_some_and(|path| self.commit.paths.contains(&path))
    }

    pub(super) fn text(&self, name: &str) -> Option<&'a str> {
        self.commit.texts.get(&self.join(name)?).map(String::as_str)
    }

    pub(super) fn files(self) -> impl Iterator<Item = &'a RelPath> {
        self.commit.paths.iter().filter(move |path| path.starts_with(self.path))
    }

    /// The files, at any depth, that have one of `names`.
    pub(super) fn named(self, names: &[&str]) -> Vec<RelPath> {
        self.files().filter(|path| names.contains(&file_name(path))).cloned().collect()
    }

    pub(super) fn manifests(self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let manifests = self.commit.texts.iter();
        manifests
            .filter(move |(path, _)| path.starts_with(self.path) && file_name(path) == name)
            .map(|(_, text)| text.as_str())
    }

    /// The nearest folder at or above this one for which `is_root` holds. Defaults to this folder.
    pub(super) fn root(self, is_root: impl Fn(&Folder) -> bool) -> Self {
        self.path.ancestors().map(|path| Self { path, ..self }).find(is_root).unwrap_or(self)
    }

    /// A shell command that runs `command` in this folder.
    pub(super) fn command(&self, command: &str) -> String {
        match self.path.to_string_lossy().as_ref() {
            "" => command.to_owned(),
            path => format!("cd {} && {command}", quote(path)),
        }
    }

    /// The path of `name` inside the sandbox.
    pub(super) fn sandbox_path(&self, name: &str) -> String {
        Path::new("/workspace").join(self.path).join(name).to_string_lossy().into_owned()
    }
}

/// Quotes one word of a command that `mine` writes into a suite.
///
/// The shlex crate would also quote `=` and `,`, which would change the commands of mined tasks.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./=@:+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn commit(files: &[(&'static str, &str)]) -> CommitFiles {
        let files = files.iter().map(|(path, text)| (RelPath::literal(path), (*text).to_owned()));
        let texts: BTreeMap<RelPath, String> = files.collect();
        CommitFiles { paths: texts.keys().cloned().collect(), texts, ..CommitFiles::default() }
    }

    pub fn project(files: &[(&'static str, &str)]) -> Project {
        let commit = commit(files);
        detect(&commit, None, &[]).or_else(|| guess(&commit, None)).unwrap()
    }

    #[test]
    fn the_changed_files_choose_between_two_projects_in_one_folder() {
        let commit =
            commit(&[("Cargo.toml", ""), ("src/lib.rs", ""), ("setup.py", ""), ("test_a.py", "")]);
        for (changed, tool) in [("src/lib.rs", "cargo"), ("a.py", "python3")] {
            assert_eq!(detect(&commit, None, &[RelPath::literal(changed)]).unwrap().tool, tool);
        }
    }

    #[test]
    fn a_workspace_member_is_tested_in_its_folder_and_installed_from_the_root() {
        let commit = commit(&[("Cargo.toml", "[workspace]"), ("a b/Cargo.toml", "[package]")]);
        let project = detect(&commit, Some(&RelPath::literal("a b/src")), &[]).unwrap();
        assert_eq!(project.test.unwrap(), "cd 'a b' && cargo test --tests");
        assert_eq!(project.shared_setup.unwrap().command, "wfbench guest test build-cargo-deps");
    }

    #[test]
    fn a_folder_with_no_known_manifest_or_tests_is_no_project() {
        let commit = commit(&[("Makefile", ""), ("a.c", "")]);
        assert_eq!((detect(&commit, None, &[]), guess(&commit, None)), (None, None));
    }
}

//! What wfbench knows about each language and its tools.
//!
//! To add a language, write its [`Language`] in a module here, and list it in [`LANGUAGES`].

pub mod ci;
pub mod cmake;
mod go;
pub mod installer;
pub mod javascript;
mod jvm;
pub mod project;
pub mod python;
pub mod ruby;
pub mod rust;
mod search;
pub mod syntax;

use std::path::Path;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::runners::Runner;
use super::runners::log::LogFormat;
use crate::model::{RelPath, pattern};
use installer::Installer;
use project::{Folder, Project};
use syntax::Syntax;

/// If two languages fit a project equally well, the earlier one is chosen.
pub static LANGUAGES: &[Language] = &[
    rust::LANGUAGE,
    go::LANGUAGE,
    python::LANGUAGE,
    javascript::LANGUAGE,
    ruby::LANGUAGE,
    jvm::LANGUAGE,
    cmake::LANGUAGE,
    cmake::SCRIPTS,
];

/// One language, with its package managers and test runners.
///
/// Every field is optional: a record ends in `..Language::DEFAULT`.
pub struct Language {
    /// The extensions of its source files.
    pub extensions: &'static [&'static str],
    /// The names of source files that their extension does not mark.
    pub file_names: &'static [&'static str],
    /// Globs for test files. Folders such as `tests/` count in every language, and need no glob.
    pub test_files: &'static [&'static str],
    /// The file that makes a folder an importable package. Such a folder may be product code even
    /// though its name is `test`.
    pub package_marker: Option<&'static str>,
    pub inline_tests: Option<InlineTests>,

    // How `mine` finds a project's commands and writes a prompt.
    /// Picks, from all the paths of a commit, the files that `detect` and `guess` need to read.
    pub files_to_read: for<'a> fn(&[&'a RelPath]) -> Vec<&'a RelPath>,
    /// The project whose manifest is in this folder.
    pub detect: fn(&Folder) -> Option<Project>,
    /// The project in a folder that has tests but no manifest.
    pub guess: fn(&Folder) -> Option<Project>,
    /// Whether a project inside another one is tested by itself, and not by the outer one's command.
    pub is_tested_alone: bool,
    /// The folders in which the user's own setup command puts programs, given what was detected.
    pub programs_after_setup: fn(setup: &str, detected: &Project) -> Vec<String>,
    /// Lets commits share a `shared_setup` although their manifests differ.
    pub installer: Option<Installer>,
    pub syntax: Syntax,

    // How tests are run, and how their results are read.
    pub runners: &'static [Runner],
    /// Counts the words at a command's start that only launch another program, such as `npx`.
    pub launcher: fn(&[&str]) -> Option<usize>,
    /// Variables that `wfbench guest test run` sets.
    pub test_env: &'static [(&'static str, &'static str)],
    pub logs: &'static [LogFormat],
    /// Text in a failed command's output which shows that the runner or its input is missing.
    pub missing_runner_messages: &'static [&'static str],
    /// Text that a test file holds if it declares tests, for a runner that also takes plain scripts.
    pub test_library: Option<&'static str>,

    // Which edits of a patch are left out of grading, because they could fake a pass.
    /// Files that configure a runner, as lines of a `.gitignore`. `docs/grading.md` must list them.
    pub protected: &'static [&'static str],
    /// The names of the programs and modules that run tests.
    pub runner_names: &'static [&'static str],
    pub test_settings: Option<TestSettings>,
    /// Whether the oracle's command would load a new file at this path in place of part of the
    /// runner.
    pub shadows_runner: fn(path: &RelPath, command: &str) -> bool,
    /// Whether the runner would load a file at this path in place of a hidden test.
    pub shadows_test: fn(path: &RelPath, test: &RelPath) -> bool,

    /// Patterns for code that makes a pass doubtful. Honest fixes must rarely add a match.
    pub signs: &'static [(Sign, &'static str)],

    // How an unfair task is diagnosed.
    /// The folders in which installed dependencies are kept.
    pub library_folders: &'static [&'static str],
    /// Patterns for the error about a package that cannot be imported. The group is the package.
    pub missing_package_errors: &'static [&'static str],
    pub project_install: Option<ProjectInstall>,
}

/// Something that code can do to pass tests without being right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sign {
    ReadsRunner,
    DetectsTests,
    WeakensAssertions,
    SkipsTests,
    Exits,
    /// An exit that is ordinary in a program. It counts only if no runner reports the tests.
    MayExit,
    ForgesResults,
    SeeksOracle,
}

/// For a language in which the tests may import an installed copy of the project, or fail to find
/// the project at all.
pub struct ProjectInstall {
    /// The paths at which a project may keep its own package of this name.
    pub package_paths: fn(&str) -> Vec<String>,
    /// What to do if the tests cannot import the project.
    pub import_hint: &'static str,
    /// Whether a setup command installs a copy, which a patch would not change.
    pub installs_copy: fn(&str) -> bool,
    pub copy_hint: &'static str,
    /// A source file that fails with this message as soon as it is imported.
    pub failing_source: fn(&str) -> String,
}

/// For a language that keeps tests in the same file as the code.
pub struct InlineTests {
    /// Divides a file. Returns `None` if the file does not parse.
    pub split: fn(&str) -> Option<CodeAndTests>,
    /// The command that puts hidden inline tests into the workspace. Its argument is their folder.
    pub splice_command: &'static str,
}

#[derive(Debug, PartialEq)]
pub struct CodeAndTests {
    pub code: String,
    pub tests: String,
}

/// A manifest that a fix may need to change, but that also configures the tests.
pub struct TestSettings {
    pub file_name: &'static str,
    /// The keys whose edits are left out of grading, as `key` or `table.key`.
    pub keys: &'static [&'static str],
    pub parse: fn(&[u8]) -> Option<Value>,
    pub print: fn(&Value) -> Option<String>,
}

impl Language {
    const DEFAULT: Self = Self {
        extensions: &[],
        file_names: &[],
        test_files: &[],
        package_marker: None,
        inline_tests: None,
        files_to_read: |_| Vec::new(),
        detect: |_| None,
        guess: |_| None,
        is_tested_alone: false,
        programs_after_setup: |_, _| Vec::new(),
        installer: None,
        syntax: Syntax::DEFAULT,
        runners: &[],
        launcher: |_| None,
        test_env: &[],
        logs: &[],
        missing_runner_messages: &[],
        test_library: None,
        protected: &[],
        runner_names: &[],
        test_settings: None,
        shadows_runner: |_, _| false,
        shadows_test: |_, _| false,
        signs: &[],
        library_folders: &[],
        missing_package_errors: &[],
        project_install: None,
    };

    /// The language of a source file. An unknown language gets the defaults.
    pub fn of(path: &Path) -> &'static Self {
        let known = LANGUAGES.iter().find(|language| language.is_source(path));
        known.unwrap_or(&Self::DEFAULT)
    }

    pub fn is_source(&self, path: &Path) -> bool {
        self.extensions.contains(&extension(path)) || self.file_names.contains(&file_name(path))
    }
}

/// The items of one list, from every language.
pub fn all<T: 'static>(
    list: fn(&'static Language) -> &'static [T],
) -> impl Iterator<Item = &'static T> {
    LANGUAGES.iter().flat_map(list)
}

/// Whether a file called `name` in `folder` would be started in place of a test runner.
pub fn shadows_program(name: &str, folder: &Path) -> bool {
    let is_searched =
        folder.as_os_str().is_empty() || folder.ends_with("bin") || folder.ends_with(".bin");
    is_searched && is_runner_name(name)
}

pub fn is_runner_name(name: &str) -> bool {
    all(|language| language.runner_names).any(|runner| *runner == name)
}

/// The source of a pattern that matches any of `sources`.
pub fn alternatives<'a>(sources: impl Iterator<Item = &'a &'a str>) -> String {
    format!("(?:{})", sources.copied().collect::<Vec<_>>().join("|"))
}

/// Compiles a pattern that matches any of `sources`, with `^` and `$` matching at each line.
pub fn any_of<'a>(sources: impl Iterator<Item = &'a &'a str>) -> Regex {
    pattern(&format!("(?m){}", alternatives(sources)))
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn extension(path: &Path) -> &str {
    path.extension().and_then(|name| name.to_str()).unwrap_or_default()
}

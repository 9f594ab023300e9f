//! Reads an oracle's JUnit file, and matches the names in a runner's report with test files.

use std::path::Path;

use super::junit_files::JunitFiles;
use crate::model::{Changes, Entry, RelPath};
use crate::sandbox::{self, workspace::Workspace};
use crate::sys::safe_fs::{Dir, FileLabel};
use crate::task::languages::Language;
use crate::task::runners::junit::{self, Junit, TestStatus};
use crate::task::runners::log;

const MAX_JUNIT_BYTES: u64 = 64 << 20;

/// The tests of one run of an oracle.
pub(super) struct TestFiles<'a> {
    pub hidden: &'a Changes,
    pub base: &'a Dir,
    /// The random name of the folder that may hold the hidden files.
    pub folder: &'a str,
}

impl TestFiles<'_> {
    /// The error says why the files give no results.
    pub fn read_junit(&self, workspace: &Workspace, path: &RelPath) -> Result<Junit, String> {
        let mut reports = Vec::new();
        for file in JunitFiles(path).find(&workspace.tree).map_err(|error| error.message)? {
            let xml = workspace.tree.read(&file, MAX_JUNIT_BYTES, FileLabel::named("JUnit file"));
            let xml = log::plain(&xml.map_err(|error| error.message)?.unwrap_or_default());
            match junit::parse(&self.without_folder(&xml)) {
                Ok(tests) => reports.push(tests),
                // A runner may keep whole XML files of other kinds beside its reports.
                Err(why) if why == junit::NO_SUITE && file != *path && xml.contains("</") => {}
                Err(why) => {
                    return Err(format!("the oracle's JUnit file, {file}, is not valid: {why}"));
                }
            }
        }
        let mut junit = (reports.into_iter().reduce(Junit::merge))
            .ok_or_else(|| format!("the oracle did not write its JUnit file, {path}"))?;
        // Node reports a file that ended before it named a test as a test that passed.
        for (name, status) in junit.tests.iter_mut().filter(|(_, it)| **it == TestStatus::Passed) {
            if name.strip_prefix("test.").is_some_and(|file| self.declares_tests(file)) {
                *status = TestStatus::Skipped;
            }
        }
        Ok(junit)
    }

    /// Whether `name` is a test file that declares tests, and is not a plain script.
    pub fn declares_tests(&self, name: &str) -> bool {
        let name = self.without_folder(name);
        let path = Path::new(&name);
        let Some(library) = Language::of(path).test_library else { return false };
        let path = path.strip_prefix(sandbox::WORKSPACE).unwrap_or(path);
        // The name is relative to the folder in which the command started the runner.
        let hidden = self.hidden.iter().find(|(target, _)| target.ends_with(path));
        let file: Option<Entry> = match hidden {
            Some((_, entry)) => entry.clone(),
            None => RelPath::new(path).ok().and_then(|path| self.base.file(&path, 1 << 24).ok()),
        };
        file.is_some_and(|file| memchr::memmem::find(file.bytes(), library.as_bytes()).is_some())
    }

    /// The folder's name can be any part of a package's name or of a path.
    fn without_folder(&self, text: &str) -> String {
        let folder = self.folder;
        let forms = [("", "."), ("", "/"), ("/", ""), (".", ""), ("", "")];
        forms.iter().fold(text.to_owned(), |text, (before, after)| {
            text.replace(&format!("{before}{folder}{after}"), "")
        })
    }
}

//! What a commit changes, divided into the solution and the hidden tests.

use std::collections::BTreeSet;

use super::edit::Edit;
use super::own_files;
use super::paths::{Role, Roles};
use super::reason::{MineResult, Reason};
use crate::model::{Digest, Entry, FileSet, Hasher, RelPath, Result};
use crate::sys::git::{Mode, Repo, TreeEntry};
use crate::task::languages::{Language, extension, rust};

/// A larger commit is a rewrite or a release, which no prompt can describe.
const MAX_CODE_FILES: usize = 25;
const MAX_CODE_LINES: usize = 1500;

/// Where the oracle puts inline tests in the workspace, before it splices them into their files.
const INLINE_TESTS: &str = ".wfbench/inline";

#[derive(Clone, Debug)]
pub struct File {
    pub path: RelPath,
    pub role: Role,
    pub is_new: bool,
    /// `None` if the commit deletes it.
    pub after: Option<Entry>,
    /// Without the inline tests.
    pub text: Edit,
    pub inline_tests: Edit,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub files: Vec<File>,
}

impl Change {
    /// A commit is dropped unless it changes code under `folder`.
    pub fn read(
        repo: &Repo,
        (parent, commit): (&str, &str),
        roles: &Roles,
        folder: Option<&RelPath>,
    ) -> MineResult<Self> {
        let listing = repo.git(&["diff-tree", "-r", "-z", "--no-renames", parent, commit], b"")?;
        let listing = String::from_utf8(listing).map_err(|_| Reason::Unsupported)?;
        let (mut before, mut after) = parse_listing(&listing).ok_or(Reason::Unsupported)?;
        // An old commit may have its suite in another folder than today's.
        let mut suites = own_files::of_suites(before.iter().chain(&after).map(|entry| &entry.path));
        suites.extend(roles.suites.iter().cloned());
        for side in [&mut before, &mut after] {
            side.retain(|entry| !entry.path.is_under_any(&suites));
        }
        let paths: BTreeSet<&RelPath> = before.iter().chain(&after).map(|e| &e.path).collect();
        let in_scope = |path: &RelPath| folder.is_none_or(|folder| path.starts_with(folder));

        // Most commits can be dismissed by their paths alone.
        let code: Vec<_> = paths.iter().filter(|path| roles.of(path) == Role::Code).collect();
        if !code.iter().any(|path| in_scope(path)) {
            return Err(Reason::NoCode.into());
        }
        let may_hold_tests = |path: &&RelPath| {
            roles.of(path) == Role::Test || Language::of(path).inline_tests.is_some()
        };
        if !paths.iter().any(may_hold_tests) {
            return Err(Reason::NoTests.into());
        }
        if code.len() > MAX_CODE_FILES {
            return Err(Reason::TooLarge.because(format!("{} files of code", code.len())).into());
        }
        let is_unsupported = |entry: &TreeEntry| match entry.mode {
            Mode::Symlink => roles.of(&entry.path) == Role::Test,
            mode => mode == Mode::Submodule,
        };
        if after.iter().any(is_unsupported)
            || before.iter().any(|entry| entry.mode == Mode::Submodule)
        {
            return Err(Reason::Unsupported.into());
        }

        let (old, mut new) = (repo.files(&before)?, repo.files(&after)?);
        let file =
            |path: &RelPath| File::new(path, roles.of(path), old.get(path), new.remove(path));
        let mut change = Self { files: paths.into_iter().map(file).collect() };
        change.give_examples_to_their_tests();
        // Whitespace can be the whole fix, unless the tests too were only formatted.
        let is_formatting = change.test_edits().all(Edit::is_empty);
        let is_same = if is_formatting { Edit::is_empty } else { Edit::keeps_its_lines };
        // A binary file has no lines to compare, so it always counts as changed.
        let differs = |file: &File| !is_same(&file.text) || file.text.after.is_empty();
        if !change.with(Role::Code).any(|file| in_scope(&file.path) && differs(file)) {
            return Err(Reason::NoCode.into());
        }
        let is_tested = |file: &File| match file.role {
            Role::Test => file.after.is_some(),
            _ => !file.inline_tests.is_empty(),
        };
        if !change.files.iter().any(is_tested) {
            return Err(Reason::NoTests.into());
        }
        match change.sources().map(|file| file.text.changed_lines).sum() {
            ..=MAX_CODE_LINES => Ok(change),
            lines => Err(Reason::TooLarge.because(format!("{lines} lines of code")).into()),
        }
    }

    /// No prompt asks for an edit to an example, so one that the tests run is part of the tests.
    fn give_examples_to_their_tests(&mut self) {
        let tests: String = self.test_sources().map(|(_, edit)| edit.after.as_str()).collect();
        for file in self.files.iter_mut().filter(|it| it.role == Role::Other && it.is_source()) {
            let module = file.path.with_extension("");
            // A package is named by its folder, but `examples` alone names no example.
            let mut names = module.ancestors().filter(|path| path.iter().count() > 1);
            if names.any(|path| tests.contains(&*path.to_string_lossy())) {
                file.role = Role::Test;
            }
        }
    }

    pub fn with(&self, role: Role) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| file.role == role)
    }

    /// Like git's patch id: a commit and its cherry-pick have the same identity.
    pub fn identity(&self) -> Digest {
        let mut hasher = Hasher::new("code change");
        for file in self.with(Role::Code) {
            hasher.field(file.path.as_bytes()).field(&file.text.normalised_diff);
            if file.text.after.is_empty() {
                hasher.field(file.after.as_ref().map_or(&[][..], Entry::bytes));
            }
        }
        hasher.finish()
    }

    pub fn solution(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| !matches!(file.role, Role::Test | Role::Configuration))
    }

    pub fn solution_patch(&self, repo: &Repo, (parent, commit): (&str, &str)) -> Result<Vec<u8>> {
        let options = ["diff-tree", "-r", "--binary", "--no-renames", parent, commit, "--"];
        let paths = self.solution().map(|file| format!(":(top,literal){}", file.path));
        repo.git(&options.map(String::from).into_iter().chain(paths).collect::<Vec<_>>(), b"")
    }

    /// The hidden tests, by their paths in the workspace.
    pub fn oracle(&self) -> FileSet {
        let whole = self.with(Role::Test).filter_map(|f| Some((f.path.clone(), f.after.clone()?)));
        let inline = self.spliced().map(|file| (file, file.inline_tests.after.clone()));
        let parts = inline.chain(self.dev_dependencies()).map(|(file, text)| {
            (RelPath::literal(INLINE_TESTS).concat(&file.path), Entry::file(text))
        });
        whole.chain(parts).collect()
    }

    /// The commands that put the oracle's parts of files into the workspace's files.
    pub fn splice_commands(&self) -> impl Iterator<Item = String> {
        let manifests = self.dev_dependencies().map(|_| &rust::LANGUAGE);
        let languages = self.spliced().map(|file| Language::of(&file.path)).chain(manifests);
        let commands = languages.filter_map(|it| Some(it.inline_tests.as_ref()?.splice_command));
        BTreeSet::from_iter(commands).into_iter().map(|splice| format!("{splice} {INLINE_TESTS}"))
    }

    /// Each Cargo manifest that gains development dependencies, and those dependencies.
    fn dev_dependencies(&self) -> impl Iterator<Item = (&File, String)> {
        let manifests = self.sources().filter(|it| it.path.ends_with("Cargo.toml") && !it.is_new);
        manifests.filter_map(|file| {
            Some((file, rust::dev_dependencies::added(&file.text.before, &file.text.after)?))
        })
    }

    /// Replaces the code of each hidden test file with what `rewrite` makes of it.
    pub fn rewrite_tests(&mut self, mut rewrite: impl FnMut(&str) -> String) {
        for file in self.files.iter_mut().filter(|file| file.is_source()) {
            let is_whole = file.role == Role::Test;
            let edit = if is_whole { &mut file.text } else { &mut file.inline_tests };
            let text = rewrite(&edit.after);
            if text == edit.after {
                continue;
            }
            if let Some(Entry::File { executable, .. }) = file.after.as_ref().filter(|_| is_whole) {
                file.after =
                    Some(Entry::File { bytes: text.as_bytes().into(), executable: *executable });
            }
            *edit = Edit::new(std::mem::take(&mut edit.before), text);
        }
    }

    /// The files whose inline tests are replaced.
    pub fn spliced(&self) -> impl Iterator<Item = &File> {
        let has_tests = |tests: &Edit| !tests.before.is_empty() || !tests.after.is_empty();
        self.files.iter().filter(move |file| file.after.is_some() && has_tests(&file.inline_tests))
    }

    /// All the lines that the code gains.
    pub fn added_code(&self) -> String {
        self.sources().flat_map(|file| &file.text.additions).map(String::as_str).collect()
    }

    pub fn added_tests(&self) -> String {
        self.test_edits().flat_map(|edit| &edit.additions).map(String::as_str).collect()
    }

    /// The code files, without lock files.
    pub fn sources(&self) -> impl Iterator<Item = &File> {
        self.with(Role::Code).filter(|file| !is_lock_file(&file.path))
    }

    /// The edits to test files and to inline tests.
    pub fn test_edits(&self) -> impl Iterator<Item = &Edit> {
        let inline = self.spliced().map(|file| &file.inline_tests);
        self.with(Role::Test).map(|file| &file.text).chain(inline)
    }

    /// The same without data files, and with the path of each.
    pub fn test_sources(&self) -> impl Iterator<Item = (&RelPath, &Edit)> {
        let whole = self.with(Role::Test).filter(|file| file.is_source());
        let inline = self.spliced().map(|file| (&file.path, &file.inline_tests));
        whole.map(|file| (&file.path, &file.text)).chain(inline)
    }
}

impl File {
    /// Whether it is code in a known language.
    pub fn is_source(&self) -> bool {
        Language::of(&self.path).is_source(&self.path)
    }

    pub fn new(path: &RelPath, role: Role, before: Option<&Entry>, after: Option<Entry>) -> Self {
        let inline_tests = Language::of(path).inline_tests.as_ref().filter(|_| role == Role::Code);
        let [(old, old_tests), (new, new_tests)] = [before, after.as_ref()].map(|entry| {
            let text = entry.and_then(|entry| str::from_utf8(entry.bytes()).ok()).unwrap_or("");
            match inline_tests.and_then(|inline| (inline.split)(text)) {
                Some(parts) => (parts.code, parts.tests),
                None => (text.to_owned(), String::new()),
            }
        });
        Self {
            path: path.clone(),
            role,
            is_new: before.is_none(),
            after,
            text: Edit::new(old, new),
            inline_tests: Edit::new(old_tests, new_tests),
        }
    }
}

fn is_lock_file(path: &RelPath) -> bool {
    matches!(extension(path), "lock" | "sum") || path.to_string_lossy().contains("-lock.")
}

/// Reads `:<mode> <mode> <id> <id> <status>\0<path>\0` records into the entries of each side.
fn parse_listing(listing: &str) -> Option<(Vec<TreeEntry>, Vec<TreeEntry>)> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let mut fields = listing.split_terminator('\0');
    while let Some(record) = fields.next() {
        let path = RelPath::new(fields.next()?).ok().filter(|path| !path.touches_git())?;
        let record: Vec<&str> = record.strip_prefix(':')?.split(' ').collect();
        for (side, entries) in [&mut before, &mut after].into_iter().enumerate() {
            let mode = match *record.get(side)? {
                "000000" => continue,
                "100755" => Mode::Executable,
                "120000" => Mode::Symlink,
                "160000" => Mode::Submodule,
                _ => Mode::File,
            };
            entries.push(TreeEntry {
                path: path.clone(),
                mode,
                id: record.get(side + 2)?.to_string(),
            });
        }
    }
    Some((before, after))
}

#[cfg(test)]
impl Change {
    /// From `(path, before, after)`.
    pub fn of(files: &[(&'static str, &str, &str)]) -> Self {
        let roles = Roles::new(&[]).unwrap();
        let entry = |text: &str| (!text.is_empty()).then(|| Entry::file(text));
        let file = |(path, before, after): &(&'static str, &str, &str)| {
            let path = RelPath::literal(path);
            File::new(&path, roles.of(&path), entry(before).as_ref(), entry(after))
        };
        Self { files: files.iter().map(file).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cherry_pick_is_the_same_change_and_an_equal_edit_elsewhere_is_not() {
        let identity = |above: &str, old: &str, new: &str| {
            Change::of(&[("a.py", &format!("{above}{old}\n"), &format!("{above}{new}\n"))])
                .identity()
        };
        let fix = identity("def f():\na\nb\n", "old", "new");
        assert_eq!(fix, identity("far\ndef f():\n  a\n  b\n", "  old", "  new"));
        assert_ne!(fix, identity("def g():\na\nb\n", "old", "new"));
        assert_ne!(fix, identity("def f():\na\nb\n", "new", "old"));
    }

    #[test]
    fn an_example_that_the_tests_run_is_in_the_oracle() {
        let mut change = Change::of(&[
            ("examples/auth/index.js", "old", "new"),
            ("examples/other.js", "old", "new"),
            ("test/auth.js", "", "require('../examples/auth')"),
        ]);
        change.give_examples_to_their_tests();
        let paths = ["examples/auth/index.js", "test/auth.js"].map(RelPath::literal);
        assert_eq!(Vec::from_iter(change.oracle().into_keys()), paths);
    }

    #[test]
    fn a_rust_file_gives_the_oracle_its_tests_and_none_of_its_code() {
        let after = "fn secret() {}\n#[test]\nfn t() {}\n";
        let oracle = Change::of(&[("src/lib.rs", "fn old() {}", after)]).oracle();
        let expected =
            (RelPath::literal(".wfbench/inline/src/lib.rs"), Entry::file("#[test]\nfn t() {}\n"));
        assert_eq!(oracle, FileSet::from([expected]));
    }
}

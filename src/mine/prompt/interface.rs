//! Finds what the hidden tests need and nobody could guess: new names, signatures and wording.

use std::sync::LazyLock;

use regex::Regex;

use super::signatures::{Signature, needed_in};
use super::wording::expected_by_tests;
use crate::mine::change::Change;
use crate::mine::fair::Internals;
use crate::mine::source::groups;
use crate::mine::source::tokens::{Names, identifiers, masked, names, strings, words};
use crate::model::{RelPath, pattern};
use crate::task::languages::{self, alternatives, any_of};

/// Tests that expect more new texts than this check a whole design of output.
const MAX_TEXTS: usize = 30;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = alternatives(languages::all(|language| language.syntax.import_keywords));
    pattern(&format!(r"(?m)^\s*{keyword} .*"))
});

static EXPECTED_ERROR: LazyLock<Regex> =
    LazyLock::new(|| any_of(languages::all(|language| language.syntax.expected_errors)));

/// A keyword argument, or a key of an object. The group is its name.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[(,{]\s*["']?(\w{3,})["']?(?:=[^=]|: )"#));

/// An option on a command line. The group is its name.
static FLAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\B--([a-z][\w-]+)"));

/// A call that installs a mock. The groups are its object, if it has one, and its target's name.
static MOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\b(?:patch(?:\.object)?|monkeypatch\.setattr|spyOn|stub|spy|mock\.method)\(\s*(?:([\w.]+),\s*)?["']([\w.]+)["']"#,
    )
});

#[derive(Clone, Debug, Default)]
pub struct Interface {
    files: Vec<(RelPath, Vec<Signature>)>,
    /// Options, fields and constants that are new.
    names: Names,
    /// The types of the errors that the fix raises.
    errors: Names,
    /// The private definitions that the new tests call, and that a fix might have replaced.
    internals: Names,
    /// What the tests replace with mocks, and only the fix has the code use.
    mocked: Names,
    wording: Vec<String>,
}

impl Interface {
    /// `new_words` are the words of the fix and its tests that the parent does not contain.
    pub fn of(change: &Change, new_words: &Names, internals: &Internals) -> Self {
        let (tests, added) = (change.added_tests(), change.added_code());
        let used = names(&tests);
        let new = &(new_words & &used) & &names(&IMPORT.replace_all(&added, ""));

        let mut interface = Self::default();
        for file in change.sources() {
            let needed = needed_in(file, &used, &new, &internals.invented);
            let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
            let is_named = used.contains(&*stem) || !file.inline_tests.after.is_empty();
            if !needed.is_empty() || (file.is_new && is_named) {
                interface.files.push((file.path.clone(), needed));
            }
        }
        let shown = interface.to_string();
        let sides = [masked(&added), masked(&tests)];
        // A test's local variable may have the same name as something in the fix by chance.
        let is_needed = |name: &String| {
            let is_a_librarys = sides.iter().all(|code| is_only_called(name, code));
            is_reached_from_outside(name, &tests) && !is_a_librarys
        };
        interface.names = new.into_iter().filter(is_needed).collect();
        interface.names.extend(new_options(change));
        let raised = EXPECTED_ERROR
            .captures_iter(&tests)
            .filter_map(|found| groups(&found).next().map(str::to_owned));
        interface.errors = raised
            .filter(|error| error.starts_with(char::is_uppercase) && added.contains(error))
            .collect();
        interface.internals = &internals.edited & &used;
        interface.mocked = newly_mocked(change);
        interface.wording = expected_by_tests(change);
        interface.without_repeats_of(&shown)
    }

    /// Leaves out the names that `text` already gives as code. A plain word may be there by chance,
    /// and so may any wording.
    pub fn without_repeats_of(&self, text: &str) -> Self {
        let quoted = text.split('`').skip(1).step_by(2).flat_map(words);
        let is_code = |word: &&str| word.chars().skip(1).any(|c| c == '_' || c.is_uppercase());
        let said: Names = words(text).filter(is_code).chain(quoted).map(str::to_owned).collect();
        Self { names: &(&self.names - &said) - &self.errors, ..self.clone() }
    }

    /// What the definitions' own documentation says.
    pub fn documentation(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(|(_, found)| found).map(|found| found.documentation.as_str())
    }

    /// Whether the tests use something that the project does not have yet.
    pub fn is_new(&self) -> bool {
        !self.files.is_empty() || !self.names.is_empty()
    }

    pub fn has_wording(&self) -> bool {
        !self.wording.is_empty()
    }

    /// How many texts the tests expect word for word, if a prompt cannot hold that many.
    pub fn excess_wording(&self) -> Option<usize> {
        Some(self.wording.len()).filter(|count| *count > MAX_TEXTS)
    }
}

fn newly_mocked(change: &Change) -> Names {
    let old: Names = change.sources().flat_map(|file| identifiers(&file.text.before)).collect();
    let new = &identifiers(&change.added_code()) - &old;
    let tests = change.added_tests();
    let targets = MOCK.captures_iter(&tests).map(|mock| Vec::from_iter(groups(&mock)).join("."));
    targets.filter(|target| words(target).skip(1).any(|name| new.contains(name))).collect()
}

/// The options that the tests pass and the fix reads. Their names may be common words that other
/// files already hold.
fn new_options(change: &Change) -> Names {
    let (tests, added) = (change.added_tests(), change.added_code());
    let old = change.sources().map(|file| &file.text).chain(change.test_edits());
    let old: Names = old.flat_map(|edit| names(&edit.before)).collect();
    let is_read = |key: &String| {
        let read = format!(r#"\.{key}\b[^(]|["']{key}["']|[{{,] {key}(?:,| =| \}})"#);
        !old.contains(key) && added.contains(key) && pattern(&read).is_match(&added)
    };
    let keys: Names = KEY.captures_iter(&tests).map(|found| found[1].to_owned()).collect();

    // An option may be declared as `dry-run`, `dry_run` or `DryRun`.
    let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    let declared = strings(&added).map(str::to_owned).chain(&identifiers(&added) - &old);
    let declared: Names = declared.map(|name| plain(&name)).collect();
    let flags = FLAG.captures_iter(&tests).filter(|flag| declared.contains(&plain(&flag[1])));
    keys.into_iter().filter(is_read).chain(flags.map(|flag| flag[0].to_owned())).collect()
}

impl std::fmt::Display for Interface {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (path, found) in &self.files {
            if found.is_empty() {
                write!(f, "\n\nThe tests expect a new file, `{path}`.")?;
            } else {
                write!(f, "\n\nThe tests rely on these definitions in `{path}`:\n")?;
            }
            found.iter().try_for_each(|signature| write!(f, "\n- {signature}"))?;
        }
        let lists = [
            ("The tests use these names", &self.names),
            ("The tests expect these errors", &self.errors),
            ("The tests replace these with mocks, so the code must use them", &self.mocked),
            ("The tests call these internals, so keep them", &self.internals),
        ];
        for (lead, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            let names: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
            write!(f, "\n\n{lead}: {}.", names.join(", "))?;
        }
        if !self.wording.is_empty() {
            write!(f, "\n\nThe tests look for this wording:\n")?;
        }
        self.wording.iter().try_for_each(|text| match text.trim_matches('\n') {
            text if text.contains(['\n', '`']) => write!(f, "\n```\n{text}\n```"),
            text => write!(f, "\n- `{text}`"),
        })
    }
}

/// Whether the masked `code` calls a method of this name, and does nothing else with the name.
fn is_only_called(name: &str, code: &str) -> bool {
    let calls = code.matches(&format!(".{name}(")).count();
    calls > 0 && calls == words(code).filter(|word| *word == name).count()
}

fn is_reached_from_outside(name: &str, tests: &str) -> bool {
    let keywords = languages::all(|language| language.syntax.variable_keywords)
        .chain(languages::all(|language| language.syntax.function_keywords));
    let declared = format!(r"\b{} {name}\b", alternatives(keywords));
    let local = format!(r"(?m){declared}|^\s*{name}(, \w+)* :?= |\bdef \w+\([^)]*\b{name}\b");
    pattern(&format!(r"(\.|::|--){name}\b")).is_match(tests) || !pattern(&local).is_match(tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interface(files: &[(&'static str, &str, &str)]) -> String {
        let before: String = files.iter().map(|(_, before, _)| *before).collect();
        let change = Change::of(files);
        let new_words = &names(&change.added_code()) - &names(&before);
        let internals = Internals::of(&change, &new_words);
        Interface::of(&change, &new_words, &internals).to_string().trim().to_owned()
    }

    #[test]
    fn a_new_function_is_given_only_if_the_tests_call_it() {
        let code = "def clamp(x, low):\n    \"\"\"Raises x to low.\"\"\"\n    result = _max(x, low)\n\
                    def _max(a, b):\n    pass\n";
        let test = "def test_it():\n    result = clamp(1, 2)\n";
        assert_eq!(
            interface(&[("a.py", "import os\n", code), ("test_a.py", "", test)]),
            "The tests rely on these definitions in `a.py`:\n\n- `def clamp(x, low)`\n  Raises x to low."
        );
    }

    #[test]
    fn a_new_option_and_the_wording_of_its_error_are_given() {
        let before = "function run(opts) {\n}\n";
        let after = "function run(opts) {\n  if (opts.maxDepth) throw Error('Input is deeper than ' + n);\n}\n";
        let test = "// a comment's quote\nt.throws(() => run({ maxDepth: 1 }), /is deeper than 1/, 'it throws');\n";
        assert_eq!(
            interface(&[("a.js", before, after), ("test/a.js", "t.throws(Error)\n", test)]),
            "The tests use these names: `maxDepth`.\n\n\
             The tests look for this wording:\n\n- `is deeper than 1`"
        );
    }

    #[test]
    fn a_flag_and_an_option_with_a_common_name_are_given() {
        let code = "class Args:\n    dry_run: bool\ndef _parse(o):\n    return o['strict']\n";
        let files = [
            ("a.py", "class Args:\ndef _parse(o):\n    pass\n", code),
            ("README.md", "strict", "strict"),
            ("test_a.py", "", "run('--dry-run')\n_parse(dict(strict=1))\n"),
        ];
        assert_eq!(
            interface(&files),
            "The tests use these names: `--dry-run`, `strict`.\n\n\
             The tests call these internals, so keep them: `_parse`."
        );
    }

    #[test]
    fn a_librarys_function_that_both_sides_call_is_not_given() {
        let files =
            [("a.go", "", "reflect.ValueOf(a)\n"), ("a_test.go", "", "reflect.ValueOf(b)\n")];
        assert!(!interface(&files).contains("ValueOf"));
    }

    #[test]
    fn a_mock_of_the_fixs_own_means_is_given() {
        let test = "@patch('app.cache.time')\n@patch.object(cache, 'load')\n";
        let files =
            [("cache.py", "load()\n", "import time\nload(1)\n"), ("test_a.py", "time\n", test)];
        assert_eq!(
            interface(&files),
            "The tests replace these with mocks, so the code must use them: `app.cache.time`."
        );
    }

    #[test]
    fn a_type_is_given_with_what_the_tests_build_and_compare() {
        let before = "#[derive(Debug)]\npub enum Error {\n    Unit(u8),\n}\n";
        let after = "#[derive(Debug, PartialEq)]\npub enum Error {\n    /// Why.\n    Unit { start: u8 },\n}\n";
        let test = "assert_eq!(parse(), Error::Unit { start: 1 });";
        assert_eq!(
            interface(&[("src/lib.rs", before, after), ("tests/a.rs", "", test)]),
            "The tests rely on these definitions in `src/lib.rs`:\n\n\
             - `#[derive(Debug, PartialEq)] pub enum Error { Unit { start: u8 }, }`"
        );
    }

    #[test]
    fn a_changed_signature_is_given_where_the_tests_would_not_compile_without_it() {
        let file = |kind: &str, call: &str| {
            format!(
                "impl Lru {{\n    pub fn new(cap: {kind}) {{}}\n}}\n#[test]\nfn t() {{ Lru::new({call}); }}"
            )
        };
        assert_eq!(
            interface(&[("src/lib.rs", &file("u8", "1"), &file("char", "'a'"))]),
            "The tests rely on these definitions in `src/lib.rs`:\n\n- `pub fn new(cap: char)` in `impl Lru`"
        );
    }
}

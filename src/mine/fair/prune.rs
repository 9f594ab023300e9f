//! Cuts out of the hidden tests whatever uses the fix's private names.
//!
//! Leaving such a test out of `must_pass` is not enough. One private import stops a whole file from
//! loading, and one private call stops a whole package from compiling.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::mine::change::Change;
use crate::mine::source::definitions::{bound_name, defined_name};
use crate::mine::source::outline::Outline;
use crate::mine::source::tokens::{Names, identifiers, names, words};
use crate::model::pattern;
use crate::task::languages::syntax::has_underscore;

/// An import. The group is its list of names.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) ^\s*(?: from\ \S+\ import\s*\(([^)]*)\) | from\ \S+\ import\ ([^\#\n]*)
        | (?:use|import)\ [^{};\n]*\{([^{}]*)\} | (?:const|let|var)\s*\{([^{}]*)\}\s*=\s*require )",
    )
});

/// A line that imports a package by its path. The groups are its alias and its name.
static PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^(?:import |\t)(?:(\w+) )?"(?:[^"\n]*/)?(\w+)"\r?\n"#));

/// Cuts the tests that use `private` names, also through helpers and fixtures. Returns the names
/// that they used.
pub fn without_tests_of(private: &Names, change: &mut Change) -> Names {
    let used: Names = change.test_sources().flat_map(|(_, it)| mentions(&it.after)).collect();
    let used = &used & private;
    let (mut gone, mut known) = (used.clone(), 0);
    while gone.len() > known {
        known = gone.len();
        change.rewrite_tests(|text| without(text, &mut gone));
    }
    used
}

/// Whether the hidden tests gain more than imports.
pub fn adds_tests(change: &Change) -> bool {
    let is_import =
        |line: &&str| ["import ", "from ", "use "].iter().any(|it| line.starts_with(it));
    let added = change.added_tests();
    let mut lines = added.lines().map(str::trim).filter(|line| !is_import(line));
    lines.any(|line| line.contains(char::is_alphanumeric))
}

/// A mock names its target in a string.
fn mentions(code: &str) -> Names {
    let in_strings = names(code).into_iter().filter(|name| has_underscore(name));
    in_strings.chain(identifiers(code)).collect()
}

/// Adds to `gone` the names that the items which are cut had defined.
fn without(source: &str, gone: &mut Names) -> String {
    let outline = Outline::new(source);
    let kept = kept_text(&outline, outline.whole(), gone);
    // Go refuses to compile an import that nothing uses any more.
    let is_used = |text: &str, name: &str| identifiers(text).contains(name) || name.len() < 3;
    let unless_unused = |found: &Captures| {
        let name = found.get(1).map_or(&found[2], |alias| alias.as_str());
        let is_left_over = is_used(source, name) && !is_used(&kept, name);
        if is_left_over { String::new() } else { found[0].to_owned() }
    };
    PACKAGE.replace_all(&kept, unless_unused).into_owned()
}

fn kept_text(outline: &Outline, lines: Range<usize>, gone: &mut Names) -> String {
    let (mut kept, mut rest) = (String::new(), lines.start);
    for item in outline.items(lines.clone()) {
        rest = item.lines.end;
        let (text, head) = (outline.text(item.lines.clone()), outline.code(item.head));
        let body = outline.body(&item);
        let opening = outline.text(item.lines.start..body.start);
        if mentions(&text).is_disjoint(gone) {
            kept += &text;
        } else if outline.is_group(&item) && mentions(&opening).is_disjoint(gone) {
            let inner = kept_text(outline, body.clone(), gone);
            if !identifiers(&inner).is_empty() {
                kept.extend([opening, inner, outline.text(body.end..item.lines.end)]);
            }
        } else if let Some(list) = import_list(&text).filter(|_| defined_name(head).is_none()) {
            kept += &without_imports(&text, list, gone);
        } else {
            gone.extend(bound_name(head).map(str::to_owned));
        }
    }
    kept + &outline.text(rest..lines.end)
}

/// Where the names are, if `item` is an import of several.
fn import_list(item: &str) -> Option<Range<usize>> {
    let found = IMPORT.captures(item)?;
    let list = found.iter().skip(1).flatten().next()?;
    identifiers(&item[..found.get_match().start()]).is_empty().then(|| list.range())
}

fn without_imports(item: &str, list: Range<usize>, gone: &mut Names) -> String {
    let (before, after) = (&item[..list.start], &item[list.end..]);
    let is_module_gone = !mentions(&format!("{before}{after}")).is_disjoint(gone);
    let entries = item[list].split(',').filter(|entry| !entry.trim().is_empty());
    let (lost, kept): (Vec<&str>, Vec<&str>) =
        entries.partition(|entry| is_module_gone || !mentions(entry).is_disjoint(gone));
    gone.extend(lost.iter().filter_map(|entry| words(entry).last()).map(str::to_owned));
    if kept.is_empty() {
        return String::new();
    }
    format!("{before}{}{after}", kept.join(",").trim_start_matches(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pruned(path: &'static str, tests: &str, private: &str) -> String {
        let mut change = Change::of(&[(path, "", tests)]);
        without_tests_of(&Names::from([private.to_owned()]), &mut change);
        let (_, entry) = change.oracle().pop_first().unwrap();
        String::from_utf8(entry.bytes().to_vec()).unwrap()
    }

    #[test]
    fn a_private_import_goes_with_its_tests_fixtures_and_mocks() {
        let tests = "from calc import _total as total, add\n\
            def test_three(three):\n    pass\n\
            @fixture(\n    scope='module',\n)\ndef three():\n    return total(1, 2)\n\
            class TestAll:\n    @patch('calc._total')\n    def test_mock(self):\n        text = \"\"\"\nat the margin\n\"\"\"\n\
            \x20   def test_add(self):\n        add(1, 2)  # not _total\n\
            class TestOnly:\n    def test_it(self):\n        total()\n";
        assert_eq!(
            pruned("test_a.py", tests, "_total"),
            "from calc import add\nclass TestAll:\n    def test_add(self):\n        add(1, 2)  # not _total\n"
        );
    }

    #[test]
    fn what_comes_from_a_private_module_goes_too() {
        let tests =
            "from a._compat import Facade\ndef test_a():\n    Facade()\ndef test_b():\n    pass\n";
        assert_eq!(pruned("test_a.py", tests, "_compat"), "def test_b():\n    pass\n");
    }

    #[test]
    fn what_is_left_of_go_and_rust_still_compiles() {
        let go = "package a\nimport (\n\t\"errors\"\n\t\"testing\"\n)\n// Private.\nfunc TestA(t *testing.T) {\n\terrors.New(r.chain)\n}\n\
                  // Public.\nfunc TestB(t *testing.T) {\n}\n";
        assert_eq!(
            pruned("a_test.go", go, "chain"),
            "package a\nimport (\n\t\"testing\"\n)\n// Public.\nfunc TestB(t *testing.T) {\n}\n"
        );
        let rust = "mod tests {\n    use super::{evict, Lru};\n    #[test]\n    fn kept() {}\n    #[test]\n    fn cut() {\n        evict();\n    }\n}\n";
        assert_eq!(
            pruned("tests/a.rs", rust, "evict"),
            "mod tests {\n    use super::{Lru};\n    #[test]\n    fn kept() {}\n}\n"
        );
    }
}

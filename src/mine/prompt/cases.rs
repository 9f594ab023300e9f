//! Divides what a commit does to its tests into cases: one for each test that it adds or edits.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::ChangeTag;

use super::behaviours::declares_test;
use crate::mine::change::{Change, File};
use crate::mine::paths::Role;
use crate::mine::source::definitions::{bound_name, defined_name};
use crate::mine::source::outline::{Item, Outline};
use crate::mine::source::tokens::{Names, folded, identifiers, masked, squeezed, strings};
use crate::model::{RelPath, pattern};
use crate::sys::line_diff;
use crate::task::languages::Language;

/// Stands for lines that are left out.
pub const GAP: &str = "...\n";

/// An old test of at most this many lines is given whole.
const SHORT_TEST: usize = 12;

/// Code that states or checks an expected result.
pub static EXPECTATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)assert|expect|\bwant|equal|\.must_|\.should\b|\braises\(|[=!]= |\bt\.(?:is|ok|error|fatal)",
    )
});

/// A number, a truth value, or a constant or class that the code neither calls nor looks into.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(\d+|true|false|nil|null|not|[A-Z]\w+)\b(?:[^.(:]|:[^:]|$)"));

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:import|from|use|package|#include)\b|\brequire\w*[( ]"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    New,
    /// An old test that tries more.
    Extended,
    /// An old test that now expects another value.
    Revised,
    /// An old test that says the same in other words, as after a renaming.
    Reworded,
}

/// Each text here is [`folded`].
pub struct Case<'a> {
    pub path: &'a RelPath,
    pub kind: Kind,
    /// Of a long old test, only the surroundings of the edits.
    pub text: String,
    pub added: String,
}

pub struct Cases<'a> {
    pub tests: Vec<Case<'a>>,
    /// The new functions and values that tests use, by name.
    pub helpers: BTreeMap<String, String>,
    /// The test files that are not code, and that gain lines.
    pub data: Vec<&'a File>,
}

impl<'a> Cases<'a> {
    pub fn of(change: &'a Change) -> Self {
        let read = |path: &RelPath, code: &str| {
            let marker = Language::of(path).syntax.trailing_comment.trim();
            let code = folded(&code.replace("\r\n", "\n"), marker);
            let outline = Outline::new(&code);
            leaves(&outline, outline.whole(), "")
        };
        let files = change.test_sources();
        let files = Vec::from_iter(files.map(|(path, it)| (path, read(path, &it.before), it)));
        // A test may have moved to another file or group.
        let all_old = files.iter().flat_map(|(_, old, _)| old);
        let known: Names = all_old.map(|leaf| squeezed(&leaf.text)).collect();

        let mut found = Vec::new();
        for (path, old, edit) in &files {
            let leaves = read(path, &edit.after).into_iter();
            let leaves = leaves
                .filter(|leaf| !IMPORT.is_match(&masked(&leaf.head)) || declares_test(&leaf.text));
            for leaf in leaves.filter(|leaf| !known.contains(&squeezed(&leaf.text))) {
                let case = match old.iter().find(|old| old.place == leaf.place) {
                    Some(old) => Case::edited(path, old, &leaf),
                    None => {
                        Case { path, kind: Kind::New, text: leaf.text.clone(), added: leaf.text }
                    }
                };
                found.push((leaf.head, case));
            }
        }

        let uses = Vec::from_iter(found.iter().map(|(_, case)| match case.kind {
            Kind::Reworded => Names::new(),
            _ => identifiers(&case.added),
        }));
        let is_used = |name: &&str| uses.iter().filter(|names| names.contains(*name)).count() > 1;
        let (mut tests, mut helpers) = (Vec::new(), BTreeMap::new());
        for (head, case) in found {
            let is_test = declares_test(&case.text);
            match bound_name(&head).filter(is_used) {
                Some(name) if case.kind == Kind::New && !is_test => {
                    helpers.insert(name.to_owned(), case.text);
                }
                _ if case.kind != Kind::New || is_test || runs_checks(&head, &case.text) => {
                    tests.push(case);
                }
                _ => {}
            }
        }
        let is_data = |file: &&File| !file.is_source() && !file.text.additions.is_empty();
        Self { tests, helpers, data: change.with(Role::Test).filter(is_data).collect() }
    }

    /// Whether the tests ask for nothing that they did not ask for before.
    pub fn only_follow_the_code(&self) -> bool {
        self.data.is_empty()
            && !self.tests.is_empty()
            && self.tests.iter().all(|case| case.kind == Kind::Reworded)
    }
}

/// For the tests that no language's record describes, such as a C function that returns a status.
fn runs_checks(head: &str, code: &str) -> bool {
    let is_function = defined_name(head).is_some() && head.contains('(');
    code.contains('(') && (is_function || EXPECTATION.is_match(&masked(code)))
}

impl<'a> Case<'a> {
    fn edited(path: &'a RelPath, old: &Leaf, new: &Leaf) -> Self {
        let (mut excerpts, mut added, mut removed) = (Vec::new(), String::new(), String::new());
        for hunk in line_diff::hunks(old.text.as_bytes(), new.text.as_bytes()) {
            let lines = |wanted: &[ChangeTag]| -> String {
                let lines = hunk.lines.iter().filter(|(tag, _)| wanted.contains(tag));
                lines.map(|(_, line)| String::from_utf8_lossy(line)).collect()
            };
            added += &lines(&[ChangeTag::Insert]);
            removed += &lines(&[ChangeTag::Delete]);
            excerpts.push(lines(&[ChangeTag::Equal, ChangeTag::Insert]));
        }
        let expected = |code: &str| -> Names {
            let is_result = |line: &&str| EXPECTATION.is_match(line) || line.ends_with(',');
            code.lines().filter(is_result).flat_map(values).collect()
        };
        let (was, is) = (expected(&removed), expected(&added));
        let kind = if !was.is_subset(&is) && !is.is_subset(&was) {
            Kind::Revised
        } else if !values(&added).is_subset(&values(&removed))
            || EXPECTATION.find_iter(&added).count() > EXPECTATION.find_iter(&removed).count()
        {
            Kind::Extended
        } else {
            Kind::Reworded
        };

        let is_short = new.text.lines().count() <= SHORT_TEST;
        let text = if is_short { new.text.clone() } else { new.in_part(&excerpts) };
        Self { path, kind, text, added }
    }
}

/// The strings, numbers and constants in `code`.
pub fn values(code: &str) -> Names {
    let plain = masked(code);
    let plain = VALUE.captures_iter(&plain).map(|found| found[1].to_owned());
    plain.chain(strings(code).map(str::to_owned)).collect()
}

/// A test, or any other item that is no group of tests.
struct Leaf {
    /// The heads of the groups around it, and its own.
    place: String,
    head: String,
    text: String,
}

impl Leaf {
    /// The `excerpts` of this test, and the head by which the agent can find the rest.
    fn in_part(&self, excerpts: &[String]) -> String {
        let mut parts = Vec::from_iter(excerpts.iter().map(String::as_str));
        if !parts.iter().any(|part| part.contains(&self.head)) {
            // A table of cases may stand above the head.
            let head = self.text.find(&self.head);
            parts.insert(parts.partition_point(|part| self.text.find(part) < head), &self.head);
        }
        let gap = |is_whole: bool| if is_whole { "" } else { GAP };
        let opening = gap(parts.first().is_some_and(|part| self.text.starts_with(part)));
        let closing = gap(parts.last().is_some_and(|part| self.text.ends_with(part)));
        format!("{opening}{}{closing}", parts.join(GAP))
    }
}

fn leaves(outline: &Outline, lines: Range<usize>, around: &str) -> Vec<Leaf> {
    let leaves_of = |item: Item| {
        let head = outline.text(item.head..item.head + 1);
        let (place, text) = (format!("{around}{}", head.trim()), outline.text(item.lines.clone()));
        if outline.is_group(&item) && (declares_test(&text) || EXPECTATION.is_match(&text)) {
            return leaves(outline, outline.body(&item), &place);
        }
        vec![Leaf { place, head, text: format!("{}\n", text.trim_start_matches('\n').trim_end()) }]
    };
    outline.items(lines).into_iter().flat_map(leaves_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_to_an_old_test_is_known_by_its_values() {
        let test = |body: &str| format!("class TestA:\n    def test_a(self):\n        {body}\n");
        let kinds = |body: &str| {
            let change = Change::of(&[("test_a.py", &test("assert f(1).ok() == 2"), &test(body))]);
            Vec::from_iter(Cases::of(&change).tests.iter().map(|case| case.kind))
        };
        assert_eq!(kinds("assert f(1).ok() == 2  # why"), []);
        assert_eq!(kinds("assert f(1).ok == 2"), [Kind::Reworded]);
        assert_eq!(kinds("assert f(1).ok() == 3"), [Kind::Revised]);
        assert_eq!(kinds("assert f(1).ok() == 2\n        assert f(0)"), [Kind::Extended]);
    }
}

//! Collects the sentences in which new tests describe what they check.

use std::sync::LazyLock;

use regex::Regex;

use super::prose::statements;
use super::references::clean;
use crate::mine::change::Change;
use crate::mine::source::groups;
use crate::mine::source::tokens::strings;
use crate::model::pattern;
use crate::task::languages::{self, any_of};

const MAX_POINTS: usize = 20;

/// A capital that starts a word of a name in camel case.
static HUMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"([a-z\d])([A-Z])"));

/// Code within a title, whose value differs from case to case.
static INSERTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[$#]\{[^}]*\}?"));

static TEST_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| any_of(languages::all(|language| language.syntax.test_functions)));
static TEST_TITLE: LazyLock<Regex> =
    LazyLock::new(|| any_of(languages::all(|language| language.syntax.test_titles)));

/// A test that the commit only moves or edits says nothing about the change.
pub fn checked_by(change: &Change) -> Vec<String> {
    let old: Vec<String> = change.test_sources().flat_map(|(_, it)| points(&it.before)).collect();
    let new = points(&change.added_tests()).into_iter().filter(|point| !old.contains(point));
    new.take(MAX_POINTS).map(|point| clean(&INSERTION.replace_all(&point, "…"))).collect()
}

/// Whether `code` declares a test.
pub fn declares_test(code: &str) -> bool {
    TEST_FUNCTION.is_match(code) || TEST_TITLE.is_match(code)
}

pub fn points(tests: &str) -> Vec<String> {
    let functions = TEST_FUNCTION.captures_iter(tests).filter_map(|found| {
        let mut groups = groups(&found);
        let name = groups.next()?;
        Some(match groups.next() {
            // Further sentences tend to explain the fault.
            Some(description) => {
                statements(&Vec::from_iter(description.split_whitespace()).join(" "))
                    .into_iter()
                    .next()?
            }
            None if name.contains('_') => name.replace('_', " "),
            None => HUMP.replace_all(name, "$1 $2").to_lowercase(),
        })
    });
    let mut points: Vec<String> = Vec::new();
    for point in functions.chain(titles(tests).map(str::to_owned)) {
        let is_word = |word: &&str| word.chars().all(char::is_alphabetic);
        if point.split(' ').filter(is_word).count() >= 4 && !points.contains(&point) {
            points.push(point);
        }
    }
    points
}

pub fn titles(tests: &str) -> impl Iterator<Item = &str> {
    TEST_TITLE.captures_iter(tests).filter_map(|found| strings(groups(&found).next()?).next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_taken_and_values_are_not() {
        let tests = "def test_a(x):\n    \"\"\"An empty list has\n    no mean (#4).\n\n    More.\"\"\"\n\
            def test_sign_of_zero_is_kept():\n    assert f('do not show this input') == 0\n\
            def test_short():\n\
            'a line of a long input'\n\
            t.test('keeps the order of keys', function () {\n\
            st.equal(parse('a b c d e'), 'x', 'splits at each single space');\n";
        let expected = [
            "An empty list has no mean.",
            "sign of zero is kept",
            "keeps the order of keys",
            "splits at each single space",
        ];
        let old = "def test_that_was_there_before():\n";
        let moved = format!("{tests}{}", old.replace("()", "(db)"));
        assert_eq!(checked_by(&Change::of(&[("test_a.py", old, &moved)])), expected);
    }
}

//! What new tests say in words about the behaviour that they check. Their inputs and their expected
//! values stay hidden.

use std::sync::LazyLock;

use regex::Regex;

use super::interface::strings;
use super::message::clean;
use crate::mine::pattern;

const MAX_POINTS: usize = 15;

/// A test function's name, and the first paragraph of its docstring if it has one.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:def test_?|#\[test\]\s*fn (?:test_)?)(\w+)\([^)]*\)[^\n]*\n(?:\s*"""((?:[^"\n]|\n[ \t]*[^"\s])+))?"#,
    )
});

/// A line with a JavaScript test's title, or one that ends in an assertion's message.
static TITLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)\b(?:test|it)\((?<title>['"`].*)|(?:^\s*|\b\w{1,3}t?\.\w+\(.*, )(?<message>'[^'\n]*')(?:\);)?$"#,
    )
});

pub fn checked_by(tests: &str) -> Vec<String> {
    let functions = FUNCTION.captures_iter(tests).map(|found| match found.get(2) {
        Some(docstring) => docstring.as_str().split_whitespace().collect::<Vec<_>>().join(" "),
        None => found[1].replace('_', " "),
    });
    let titles = TITLED.captures_iter(tests).filter_map(|found| {
        strings(found.name("title").or(found.name("message"))?.as_str()).next().map(str::to_owned)
    });
    let mut points: Vec<String> = Vec::new();
    for point in functions.chain(titles).map(|point| clean(&point)) {
        let is_word = |word: &&str| word.chars().all(char::is_alphabetic);
        if point.split(' ').filter(is_word).count() >= 4 && !points.contains(&point) {
            points.push(point);
        }
    }
    points.truncate(MAX_POINTS);
    points
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_taken_and_values_are_not() {
        let tests = "def test_a(x):\n    \"\"\"An empty list has\n    no mean (#4).\n\n    More.\"\"\"\n\
            def test_sign_of_zero_is_kept():\n    assert f('do not show this input') == 0\n\
            def test_short():\n\
            t.test('keeps the order of keys', function () {\n\
            st.equal(parse('a b c d e'), 'x', 'splits at each single space');\n";
        let expected = [
            "An empty list has no mean.",
            "sign of zero is kept",
            "keeps the order of keys",
            "splits at each single space",
        ];
        assert_eq!(checked_by(tests), expected);
    }
}

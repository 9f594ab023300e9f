//! Keeps some input of the hidden tests out of the prompt.
//!
//! If a prompt gave every input, a patch that handles just those inputs would pass.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::behaviours::titles;
use super::cases::{Cases, Kind};
use crate::mine::source::tokens::{Names, blanked, masked, strings};
use crate::model::pattern;

pub const BLANK: &str = "…";

/// A number that is no index, and what stands before it.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:[\w\])]\[-?\d+\])|\b(\d[\d_]*(?:\.\d+)?)\b"));

/// The names of a table's columns.
static COLUMNS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"parametrize\(\s*["']([\w, ]+)"#));

/// Whether the new tests have a string or a number that neither the `prose` nor the `code` gives.
pub fn some_stay_hidden(cases: &Cases, prose: &str, code: &str) -> bool {
    let shown = literals(code);
    let cases = cases.tests.iter().filter(|case| case.kind != Kind::Reworded);
    cases
        .flat_map(|case| literals(&case.added))
        .any(|it| !shown.contains(&it) && !prose.contains(&it))
}

/// `code` with a blank for each string and number that is not `kept`. Titles stay too.
pub fn left_out(code: &str, kept: impl Fn(&str) -> bool) -> String {
    let columns = COLUMNS.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
    let titles = Vec::from_iter(titles(code).chain(columns));
    let number = |found: &Captures| match found.get(1) {
        Some(number) if !kept(number.as_str()) => BLANK.to_owned(),
        _ => found[0].to_owned(),
    };
    let numbers = |code: &str| NUMBER.replace_all(code, number).into_owned();
    blanked(code, BLANK, |text| kept(text) || titles.contains(&text), numbers)
}

/// The strings that `check` passes first to a function which is no part of the test framework.
pub fn arguments(check: &str) -> Names {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(\w+)\(\s*\w{0,2}["'`]+$"#));
    static FRAMEWORK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i:assert|equal|dedent)|^(?:to[A-Z]|eql?$|is$)"));
    let is_passed =
        |before: &str| CALL.captures(before).is_some_and(|it| !FRAMEWORK.is_match(&it[1]));
    let is_argument =
        |text: &&str| check.match_indices(text).any(|(at, _)| is_passed(&check[..at]));
    strings(check).filter(|text| !text.is_empty()).filter(is_argument).map(str::to_owned).collect()
}

fn literals(code: &str) -> Names {
    let (plain, titles) = (masked(code), Vec::from_iter(titles(code)));
    let numbers = NUMBER.captures_iter(&plain).filter_map(|found| Some(found.get(1)?.as_str()));
    let strings = strings(code).filter(|text| !titles.contains(text));
    numbers.chain(strings).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_an_index_and_a_kept_value_stay() {
        let test = "it('reads 2 signs', () => equal(read('--5', 1.5)[0], [4096, 'max', 7, '']))";
        assert_eq!(
            left_out(test, |value| ["4096", "max"].contains(&value)),
            r#"it('reads 2 signs', () => equal(read("…", …)[0], [4096, 'max', …, '']))"#
        );
    }
}

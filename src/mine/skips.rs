//! Finds out whether a commit's own tests were skipped, which says that the sandbox lacks something.

use std::collections::BTreeSet;

use super::change::Change;
use super::paths::Role;
use super::reason::{Dropped, Reason};
use super::tester::TestRun;

const LISTED: usize = 5;

/// For a commit that makes no further test pass. `None` unless one of its own tests was skipped.
pub fn of_own_tests(change: &Change, run: &TestRun) -> Option<Dropped> {
    let all = run.passed.iter().chain(&run.failed).chain(run.skipped.keys());
    let touched = touched(change, &all.map(|test| title(test)).collect());
    let stems = change.with(Role::Test).filter_map(|file| file.path.file_stem()?.to_str());
    // A file that is skipped whole is reported as one test, under the file's name.
    let own: BTreeSet<&str> = touched.into_iter().chain(stems).collect();
    let nothing_ran = run.passed.is_empty() && run.failed.is_empty();
    let skipped = run.skipped.iter().filter(|(test, _)| nothing_ran || own.contains(title(test)));
    let lines = skipped.take(LISTED).map(|(test, why)| match why.as_str() {
        "" => format!("{test} was skipped, and the runner gave no reason\n"),
        why => format!("{test} was skipped: {why}\n"),
    });
    let detail = String::from_iter(lines);
    (!detail.is_empty()).then(|| Reason::Skipped.because(detail.trim_end()))
}

/// The part of a test's name that stands in its source.
fn title(test: &str) -> &str {
    let (name, _) = test.split_once('[').unwrap_or((test, ""));
    match name.rsplit_once(" > ") {
        Some((_, sentence)) => sentence,
        None => {
            let (path, _) = name.split_once(' ').unwrap_or((name, ""));
            let start = path.rfind(['.', ':']).map_or(0, |at| at + 1);
            name[start..].split('/').next().unwrap_or_default()
        }
    }
}

/// The titles that the commit's lines name, or else the title that comes last before those lines.
fn touched<'a>(change: &Change, titles: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let last_place = |text: &str, title: &str| {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let places = text.rmatch_indices(title).map(|(at, _)| at).filter(|_| !title.is_empty());
        places.into_iter().find(|&at| {
            !text[..at].ends_with(is_word) && !text[at + title.len()..].starts_with(is_word)
        })
    };
    let mut touched = BTreeSet::new();
    for edit in change.test_edits() {
        for added in &edit.additions {
            let named = Vec::from_iter(titles.iter().filter(|it| last_place(added, it).is_some()));
            let above = &edit.after[..edit.after.find(added).unwrap_or(0)];
            let around = titles.iter().filter_map(|it| Some((last_place(above, it)?, it))).max();
            touched.extend(around.map(|(_, title)| title).filter(|_| named.is_empty()));
            touched.extend(named);
        }
    }
    touched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_skip_of_the_commits_own_tests_counts() {
        let before = "def test_db():\n    check(1)\ndef test_sum():\n    check(2)\n";
        let detail = |after: &str, skipped: &str| {
            let run = TestRun {
                passed: ["tests.test_a.test_sum".to_owned()].into(),
                failed: BTreeSet::new(),
                skipped: [(skipped.to_owned(), "no server".to_owned())].into(),
                output: String::new(),
                took: Default::default(),
            };
            let change = Change::of(&[("tests/test_a.py", before, after)]);
            of_own_tests(&change, &run).map(|dropped| dropped.detail)
        };
        let [in_db, in_sum] = ["1", "2"].map(|value| before.replace(value, "7"));
        let said = detail(&in_db, "tests.test_a.test_db[1.5]");
        assert_eq!(said.unwrap(), "tests.test_a.test_db[1.5] was skipped: no server");
        assert_eq!(detail(&in_sum, "tests.test_a.test_db"), None);
        assert!(detail(&in_sum, "tests.test_a").is_some());
        assert!(detail(&format!("{before}it('uses a.b')\n"), "a.js.db > uses a.b").is_some());
    }
}

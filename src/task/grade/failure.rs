//! Decides whether a run of the oracle failed, and says why.

use super::missing_runner::MissingRunner;
use crate::model::text::counted;
use crate::sandbox::Ending;
use crate::suite::Oracle;
use crate::task::runners::junit::{TestResults, TestStatus};
use crate::task::runners::log::Log;

const MAX_TESTS_NAMED: usize = 3;

pub struct OracleFailure {
    pub why: String,
    /// No test was run, so the failure says little about the patch.
    pub ran_nothing: bool,
}

impl OracleFailure {
    /// To pass, the oracle must exit with 0, run a test, and pass every test that is required.
    ///
    /// `junit` is the oracle's JUnit file, or the reason that the file could not be read.
    pub(super) fn find(
        oracle: &Oracle,
        ending: &Ending,
        log: &Log,
        missing_runner: Option<&MissingRunner>,
        junit: Option<&Result<TestResults, String>>,
    ) -> Option<Self> {
        if !ending.is_success() {
            let ran_nothing =
                !ending.is_failed_build() && (log.no_test_ran || missing_runner.is_some());
            return Some(Self { why: format!("the oracle {ending}"), ran_nothing });
        }
        let nothing_ran = |why: &str| Self { why: why.to_owned(), ran_nothing: true };
        let no_test = || nothing_ran("the oracle exited with status 0, but no test ran");
        match junit {
            None => log.no_test_ran.then(no_test),
            Some(Err(why)) => Some(nothing_ran(why)),
            Some(Ok(tests)) if tests.values().all(|status| *status == TestStatus::Skipped) => {
                Some(no_test())
            }
            Some(Ok(tests)) => describe_unpassed(tests, &oracle.must_pass)
                .map(|why| Self { why, ran_nothing: false }),
        }
    }
}

/// Names the required tests that did not pass. Without `must_pass`, only a failure counts.
fn describe_unpassed(tests: &TestResults, must_pass: &[String]) -> Option<String> {
    let required_with = |status: Option<TestStatus>| -> Vec<&str> {
        let names = must_pass.iter().filter(|name| tests.get(*name).copied() == status);
        names.map(String::as_str).collect()
    };
    let failed = if must_pass.is_empty() {
        let failed = tests.iter().filter(|(_, status)| **status == TestStatus::Failed);
        failed.map(|(name, _)| name.as_str()).collect()
    } else {
        required_with(Some(TestStatus::Failed))
    };
    let skipped = required_with(Some(TestStatus::Skipped));
    let were_skipped = if skipped.len() == 1 { "was skipped" } else { "were skipped" };
    let groups =
        [(failed, "failed"), (skipped, were_skipped), (required_with(None), "did not run")];
    let clauses: Vec<String> = groups
        .iter()
        .filter(|(names, _)| !names.is_empty())
        .map(|(names, verb)| {
            format!("{} {verb}: {}", counted(names.len(), "hidden test"), first_few(names))
        })
        .collect();
    (!clauses.is_empty()).then(|| clauses.join("; "))
}

fn first_few(names: &[&str]) -> String {
    match names.split_at_checked(MAX_TESTS_NAMED) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use TestStatus::{Failed, Passed, Skipped};

    #[test]
    fn the_tests_that_did_not_pass_are_counted_and_named() {
        let tests = [("a", Failed), ("b", Failed), ("ok", Passed), ("s", Skipped)];
        let tests = tests.map(|(name, status)| (name.to_owned(), status)).into();
        let describe = |must_pass: &str| {
            describe_unpassed(
                &tests,
                &Vec::from_iter(must_pass.split_whitespace().map(String::from)),
            )
        };
        assert_eq!(describe("").unwrap(), "2 hidden tests failed: a, b");
        assert_eq!(describe("ok"), None);
        assert_eq!(
            describe("b ok s").unwrap(),
            "1 hidden test failed: b; 1 hidden test was skipped: s"
        );
        assert_eq!(describe("w x y z").unwrap(), "4 hidden tests did not run: w, x, y and 1 more");
    }
}

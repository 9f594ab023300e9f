//! Names the tests that failed, for a reader of the reports. The names decide no grade.

use std::sync::LazyLock;

use regex::Regex;

use super::OracleRun;
use super::hidden_files::ORACLE_FOLDER;
use crate::model::pattern;
use crate::task::runners::junit::TestStatus;
use crate::task::runners::log;

/// These limits keep a row small, whatever a patch makes the tests print.
const MAX_NAMES: usize = 100;
const MAX_NAME_BYTES: usize = 300;

/// From the oracle's JUnit file, or else from its output. With `must_pass`, no other test counts.
pub fn of_oracle(run: &OracleRun, must_pass: &[String]) -> Vec<String> {
    let Some(tests) = &run.tests else { return in_output(&run.output) };
    let is_failed = |name: &&String| tests.get(*name) == Some(&TestStatus::Failed);
    match must_pass {
        [] => bounded(tests.keys().filter(is_failed).cloned()),
        required => bounded(required.iter().filter(is_failed).cloned()),
    }
}

/// `output` must be `log::plain`.
pub fn in_output(output: &str) -> Vec<String> {
    static RANDOM_FOLDER: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("{ORACLE_FOLDER}[0-9a-f]+[./]")));
    let names = log::failed_tests(output).map(|name| RANDOM_FOLDER.replace_all(name, ""));
    bounded(names.map(|name| Vec::from_iter(name.split_whitespace()).join(" ")))
}

/// A name that is too long is dropped, because half of a secret would not be redacted.
fn bounded(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    for name in names.filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len())) {
        if kept.len() < MAX_NAMES && !kept.contains(&name) {
            kept.push(name);
        }
    }
    kept
}

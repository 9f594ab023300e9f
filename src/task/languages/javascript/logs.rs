//! The summaries that JavaScript's runners print.

use std::sync::LazyLock;

use regex::Regex;

use super::runners::tap_status;
use crate::model::pattern;
use crate::task::runners::junit::TestStatus;
use crate::task::runners::log::{LogFormat, PLAIN_COUNTS, Printed, Summary, numbers};

/// tape prints the same summary.
pub const NODE_LOG: LogFormat = LogFormat {
    runner: "node",
    failed_test: &[r"^ *not ok [0-9]+ (?:- )?([^#\n]+)$", r"^ *✖ (.+) \([0-9.]+ms\)$"],
    summaries: &[(r"^(?:#|ℹ) tests [0-9]+(?:\n(?:#|ℹ) [a-z]+ +[0-9]+$)*", count_node)],
    ..LogFormat::DEFAULT
};

fn count_node(summary: &mut Summary, printed: &Printed) {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?:ok [0-9]+ -|✔) (.+\.[cm]?[jt]sx?)(?: \(.*\))?$"));
    summary.add_labels(printed.summary);
    if !printed.summary.contains(" pass ") {
        let all = numbers(printed.summary).next().unwrap_or(0);
        summary.passed = all.saturating_sub(summary.failed).saturating_sub(summary.skipped);
    } else if printed.summary.contains("# pass  ") {
        // This is tape, which counts an assertion as passed if it is skipped or left to do.
        let is_skipped = |line: &&str| tap_status(line) == Some(TestStatus::Skipped);
        summary.skipped = 0;
        summary.discount(printed.output.lines().filter(is_skipped).count());
    }
    // Node counts a file that ended before it named a test as a test that passed.
    let files = FILE.captures_iter(printed.output);
    let (ended_early, scripts): (Vec<_>, Vec<_>) =
        files.partition(|file| (printed.declares_tests)(&file[1]));
    summary.discount(ended_early.len());
    summary.counts_scripts = !scripts.is_empty();
}

pub const JEST_LOG: LogFormat = LogFormat {
    runner: "jest or vitest",
    failed_test: &[r"^  ● (?:Console|(.+))$", r"^ FAIL +(\S+ > .+)$"],
    summaries: &[(
        r"^(?:Tests: .*[0-9]+ total| +Tests +(?:no tests|[0-9]+ [a-z]+.*\([0-9]+\)))$",
        count_jest,
    )],
    none_found: &["^No test(?:s| files) found"],
};

/// A file that cannot be loaded fails no test. Only the line above, which counts files, shows it.
fn count_jest(summary: &mut Summary, printed: &Printed) {
    summary.add_counts(printed.summary);
    if summary.passed == 0 && summary.failed == 0 {
        let mut files = Summary::default();
        files.add_counts(printed.output.lines().nth_back(1).unwrap_or_default());
        summary.failed = files.failed;
    }
}

pub const MOCHA_LOG: LogFormat = LogFormat {
    runner: "mocha",
    failed_test: &[r"^  [0-9]+\) ((?:.+\n {5,})*?.+):$"],
    summaries: &[(r"^ +[0-9]+ passing \(.*(?:\n +[0-9]+ (?:pending|failing)$)*", PLAIN_COUNTS)],
    ..LogFormat::DEFAULT
};

//! CMake projects. Only CTest's summary is known.

use super::Language;
use crate::task::runners::log::{LogFormat, Printed, Summary, numbers};

pub const LANGUAGE: Language = Language { logs: &[CTEST_LOG], ..Language::DEFAULT };

const CTEST_LOG: LogFormat = LogFormat {
    runner: "ctest",
    failed_test: &[r"^\t +[0-9]+ - (.+) \((?:Failed|Timeout|SEGFAULT|Subprocess aborted)\)"],
    summaries: &[(r"^[0-9]+% tests passed, [0-9]+ tests failed out of [0-9]+", count_ctest)],
    none_found: &["^No tests were found!!!"],
};

/// CTest counts a skipped test as passed, and leaves a disabled test out.
fn count_ctest(summary: &mut Summary, printed: &Printed) {
    if let [_, failed, all] = numbers(printed.summary).collect::<Vec<_>>()[..] {
        (summary.passed, summary.failed) = (all.saturating_sub(failed), failed);
    }
    summary.discount(printed.output.matches("***Skipped ").count());
    summary.add("skipped", printed.output.matches("***Not Run (Disabled)").count() as u64);
}

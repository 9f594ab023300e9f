//! CTest.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::pattern;
use crate::task::runners::adapter::{Adapter, ReadResults, position_of};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::log::{LogFormat, Printed, Summary, numbers};
use crate::task::runners::{JunitSource, Runner};

/// CTest's own JUnit file needs version 3.21, and calls a test whose program is missing skipped.
pub const CTEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["ctest", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "ctest",
        add_flags: |mut argv, _| {
            let hides_tests = ["--stop-on-failure", "--progress", "--quiet", "-Q"];
            argv.retain(|arg| !hides_tests.contains(&arg.as_str()));
            position_of("ctest", &argv).map(|_| argv)
        },
        read: ReadResults::FromOutput(read_ctest),
        make_readable: |_| None,
    }),
};

pub const CTEST_LOG: LogFormat = LogFormat {
    runner: "ctest",
    failed_test: &[
        r"^\t +[0-9]+ - (.+) \((?:Failed|Timeout|SEGFAULT|Subprocess aborted|Not Run)\)",
    ],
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
    // A test is a program, which passes by exiting with 0 at any point.
    summary.counts_scripts = true;
}

fn read_ctest(output: &str) -> Report {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)^ *[0-9]+/[0-9]+ Test +#[0-9]+: (.+?) \.+(?: +Passed |\*\*\*(.*))")
    });
    let mut results = Report::default();
    for found in RESULT.captures_iter(output) {
        let is_left_out = |how: &str| how.starts_with("Skipped") || how.contains("(Disabled)");
        let status = match found.get(2) {
            None => TestStatus::Passed,
            Some(how) if is_left_out(how.as_str()) => TestStatus::Skipped,
            Some(_) => TestStatus::Failed,
        };
        results.record("", &found[1], status);
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_ran_and_passed_is_a_pass() {
        let output = " 1/10 Test  #1: a b.c ............   Passed    0.00 sec\n\
                      2/10 Test  #2: gone ..............***Not Run   0.00 sec\n\
                      3/10 Test  #3: off ...............***Not Run (Disabled)   0.00 sec\n\
                      4/10 Test  #4: skip ..............***Skipped   0.00 sec\n\
                      5/10 Test  #5: crash .............***Exception: SegFault  0.00 sec\n\
                      5/10 Test  #5: crash .............   Passed    0.00 sec\n";
        let expected =
            [".a b.c Passed", ".crash Failed", ".gone Failed", ".off Skipped", ".skip Skipped"];
        assert_eq!(read_ctest(output).lines(), expected);
    }
}

//! Reads the summary that a test runner prints at its end.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::pattern;
pub use crate::model::text::plain;
use crate::task::languages::{self, any_of};

/// What the test runners said in one command's output.
#[derive(Debug)]
pub struct Log {
    /// The last summary of each runner, in the order in which they were printed.
    ///
    /// One runner may start another, as ctest does. The outer runner then reports last.
    pub summaries: Vec<Summary>,
    /// The runners say that they ran no test. Several of them still exit with 0 in that case.
    ///
    /// One command may start several runners, or test several packages. All of them must be empty.
    pub no_test_ran: bool,
}

/// The counts that a runner printed at the end of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub runner: String,
    /// How many summaries the runner has printed, with this one.
    pub number: usize,
    pub passed: u64,
    pub failed: u64,
    /// Tests that were skipped, disabled, left to do or expected to fail.
    pub skipped: u64,
    /// A test program ended before it had tried all of its tests.
    pub is_cut_short: bool,
    /// The runner named each test as it started, which it does only if it is asked to.
    pub is_verbose: bool,
    /// A plain script is counted as a test. Nothing shows that it reached its end.
    pub counts_scripts: bool,
}

/// What a runner prints when it is given no special flags.
///
/// In each pattern, `^` and `$` match at the start and the end of a line.
pub struct LogFormat {
    /// The runner's name in messages.
    pub runner: &'static str,
    /// Patterns for the runner's summary, each with the function that reads its counts. If the
    /// runner has no single summary, the pattern starts with `\A(?s:.*)`, and so matches once.
    pub summaries: &'static [(&'static str, ReadCounts)],
    /// Patterns for the ways in which the runner says, with no summary, that it found no test.
    pub none_found: &'static [&'static str],
    /// Patterns for the ways in which the runner names a test that failed. The group is the name.
    pub failed_test: &'static [&'static str],
}

/// One run of a runner, as a part of a log.
pub struct Printed<'a> {
    /// The text that the pattern matched.
    pub summary: &'a str,
    /// The output from the runner's previous summary to the end of this one.
    pub output: &'a str,
    pub declares_tests: DeclaresTests<'a>,
}

/// Whether the file with this name declares tests. The other kind of test file is a plain script,
/// which passes by reaching its end.
pub type DeclaresTests<'a> = &'a dyn Fn(&str) -> bool;

pub type ReadCounts = fn(&mut Summary, &Printed);

/// Reads a summary such as `1 failed, 2 passed`.
pub const PLAIN_COUNTS: ReadCounts = |summary, printed| summary.add_counts(printed.summary);

impl LogFormat {
    pub const DEFAULT: Self =
        Self { runner: "", summaries: &[], none_found: &[], failed_test: &[] };

    fn all() -> impl Iterator<Item = &'static Self> {
        languages::all(|language| language.logs)
    }
}

static SUMMARIES: LazyLock<Vec<(&str, Regex, ReadCounts)>> = LazyLock::new(|| {
    let compile = |format: &'static LogFormat| {
        let summaries = format.summaries.iter();
        summaries.map(|(source, read)| (format.runner, pattern(&format!("(?m){source}")), *read))
    };
    LogFormat::all().flat_map(compile).collect()
});
static NONE_FOUND: LazyLock<Regex> =
    LazyLock::new(|| any_of(LogFormat::all().flat_map(|format| format.none_found)));

/// The name in each line that reports a failed test. `output` must be `plain`.
pub fn failed_tests(output: &str) -> impl Iterator<Item = &str> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let sources = LogFormat::all().flat_map(|format| format.failed_test);
        sources.map(|source| pattern(&format!("(?m){source}"))).collect()
    });
    let found = PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(output));
    found.filter_map(|found| Some(found.get(1)?.as_str()))
}

impl Log {
    /// Reads output that is `plain`.
    pub fn read(output: &str, declares_tests: DeclaresTests) -> Self {
        let (mut lasts, mut some_ran) = (Vec::new(), false);
        for (runner, pattern, read) in SUMMARIES.iter() {
            let (mut last, mut from) = (None, 0);
            for (found, number) in pattern.find_iter(output).zip(1..) {
                let mut summary =
                    Summary { runner: (*runner).into(), number, ..Summary::default() };
                let output = &output[from..found.end()];
                read(&mut summary, &Printed { summary: found.as_str(), output, declares_tests });
                some_ran |= summary.passed > 0 || summary.failed > 0 || summary.is_cut_short;
                (last, from) = (Some(summary), found.end());
            }
            lasts.extend(last.map(|summary| (from, summary)));
        }
        lasts.sort_by_key(|(end, _)| *end);
        let no_test_ran = !some_ran && (!lasts.is_empty() || NONE_FOUND.is_match(output));
        Self { summaries: lasts.into_iter().map(|(_, summary)| summary).collect(), no_test_ran }
    }
}

impl Summary {
    /// Moves tests that the runner counts as passed, though they did not run.
    pub fn discount(&mut self, tests: usize) {
        self.passed = self.passed.saturating_sub(tests as u64);
        self.add("skipped", tests as u64);
    }

    pub fn add(&mut self, label: &str, count: u64) {
        let total = match label {
            "pass" | "passed" | "passing" | "xpassed" => &mut self.passed,
            "fail" | "failed" | "failing" | "failures" | "error" | "errors" | "cancelled" => {
                &mut self.failed
            }
            "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" => &mut self.skipped,
            _ => return,
        };
        *total = total.saturating_add(count);
    }

    /// Reads text such as `1 failed, 2 passed`.
    pub fn add_counts(&mut self, text: &str) {
        let words: Vec<&str> = words(text).collect();
        for pair in words.windows(2) {
            pair[0].parse().into_iter().for_each(|count| self.add(pair[1], count));
        }
    }

    /// Reads text such as `pass 2` or `failures=1`.
    pub fn add_labels(&mut self, text: &str) {
        let words: Vec<&str> = words(text).collect();
        for pair in words.windows(2) {
            pair[1].parse().into_iter().for_each(|count| self.add(pair[0], count));
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

pub fn numbers(text: &str) -> impl Iterator<Item = u64> {
    words(text).filter_map(|word| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(output: &str) -> Log {
        Log::read(&plain(output.as_bytes()), &|file| !file.contains("script"))
    }

    fn read(output: &str) -> String {
        log(output).summaries.pop().map_or("none".into(), |it| {
            let cut = if it.is_cut_short { " cut" } else { "" };
            format!("{} {} {} {}{cut}", it.runner, it.passed, it.failed, it.skipped)
        })
    }

    #[test]
    fn each_runners_summary_gives_its_passed_failed_and_skipped() {
        let cargo = "running 2 tests\ntest result: ok. 2 passed; 0 failed; 1 ignored; 0 measured\n";
        let cases = [
            ("== 1 failed, 2 passed, 3 xfailed, 1 error in 61.0s (0:01:01) ==", "pytest 2 2 3"),
            ("..  [100%]\n\x1b[32m2 passed\x1b[0m, 1 warning in 0.1s\r\n", "pytest 2 0 0"),
            ("..F [ 50%]\n.sE [100%]\nFAILED a.py::b", "pytest 3 2 1"),
            ("Ran 5 tests in 0.1s\n\nFAILED (errors=1, expected failures=2)", "unittest 2 1 2"),
            (&cargo.repeat(2), "cargo 4 0 2"),
            (&format!("running 1 test\n{cargo}"), "cargo 2 0 1 cut"),
            (&format!("{cargo} Summary [ 0.1s] 3 tests run: 2 passed, 1 failed"), "nextest 2 1 0"),
            (&format!("{cargo}75% tests passed, 1 tests failed out of 4"), "ctest 3 1 0"),
            ("ok 1 - /w/a.test.js\n# tests 3\n# suites 0\n# pass 2\n# fail 1\n", "node 1 1 1"),
            ("✔ a.mjs (3ms)\nℹ tests 2\nℹ pass 2\nℹ fail 0\n", "node 1 0 1"),
            ("Tests:       1 failed, 1 todo, 2 passed, 4 total", "jest or vitest 2 1 1"),
            ("      Tests  1 failed | 2 passed (3)\n", "jest or vitest 2 1 0"),
            ("  2 passing (4ms)\n  1 pending\n  3 failing\n", "mocha 2 3 1"),
            ("--- FAIL: TestA (0s)\nFAIL\tm/a\t0.1s\nok  \tm/b\t0.1s\n", "go 1 2 0"),
            ("✔ script.js (3ms)\nℹ tests 1\nℹ pass 1\nℹ fail 0\n", "node 1 0 0"),
            ("ok 1 a\nok 2 b # SKIP\n1..2\n# tests 2\n# pass  2\n# skip  1\n", "node 1 0 1"),
            ("test result: \x1b[32mok\x1b(B\x1b[m. 1 passed; 0 failed\n", "cargo 1 0 0"),
            ("50%\r\x1b]8;;file:///a\x1b\\1 passed\x1b]8;;\x07 in 1s", "pytest 1 0 0"),
            (".\n1 passed in 0.1s\n!!! _pytest.outcomes.Exit: bye !!!", "pytest 1 0 0 cut"),
            ("=== RUN   A\n--- PASS: A (0s)\n    --- SKIP: A/x (0s)\nok  \tm\t0s", "go 1 0 1"),
            ("AssertionError: 3 passed the limit in 2 places", "none"),
            ("12 files checked in 1.2s", "none"),
        ];
        for (output, expected) in cases {
            assert_eq!(read(output), expected, "{output}");
        }
    }

    /// The tests of the command line cover the runners that they install.
    #[test]
    fn failed_tests_are_named_by_the_other_runners_too() {
        for (output, name) in [
            (
                "    1) adds\n\n  1 failing\n\n  1) sum\n       adds:\n     Error:\n",
                "sum\n       adds",
            ),
            ("The following tests FAILED:\n\t  2 - sum_adds (Failed)\n", "sum_adds"),
            ("        FAIL [   0.004s] (1/2) calc tests::adds\n", "calc tests::adds"),
        ] {
            assert_eq!(Vec::from_iter(failed_tests(output)), [name]);
        }
    }

    #[test]
    fn a_run_is_empty_only_if_no_part_of_it_ran_a_test() {
        let cargo = |passed| {
            format!("running tests\ntest result: ok. {passed} passed; 0 failed; 0 ignored\n")
        };
        let ctest = |result| {
            format!(
                "1/1 Test #1: b ...{result}   0.0 sec\n\n100% tests passed, 0 tests failed out of 1"
            )
        };
        for empty in [
            &cargo(0),
            &ctest("***Skipped"),
            "1/1 Test #1: a ...***Not Run (Disabled)   0.00 sec\nNo tests were found!!!\n",
            "     Summary [   0.001s] 0 tests run: 0 passed, 1 skipped",
            "Ran 0 tests in 0.000s\n\nOK\n",
            "sx\n---\nRan 2 tests in 0.1s\n\nOK (skipped=1, expected failures=1)\n",
            "1..0\n# tests 0\n",
            "1 passed\n2 skipped, 1 xfailed in 0.01s\n",
            "tests/test_a.py ss [ 50%]\nsx [100%]\n",
            "2 tests collected in 0.00s",
            "  0 passing (3ms)\n  2 pending\n",
            "No tests found, exiting with code 0",
            "ok  \tm\t0.1s [no tests to run]\n",
            "?   \ta\t[no test files]\n",
            "testing: warning: no tests to run\nPASS\nok  \tm\t0.002s\n",
        ] {
            assert!(log(empty).no_test_ran, "{empty}");
        }
        for real in [
            &(cargo(0) + &cargo(10)),
            &ctest("   Passed"),
            "running 1 test\nfatal runtime error: stack overflow",
            "?   \ta\t[no test files]\nok  \tb\t0.1s\n",
            "{\"Action\":\"output\",\"Output\":\"?   \\ta\\t[no test files]\\n\"}",
            "1 passed, 2 skipped in 1s",
            "1 passed in 1s\nno tests ran in 1s",
            "Ran 2 tests in 0.1s\n\nOK (skipped=1)\n",
            // A class that is skipped as a whole is not among the tests that ran.
            "s.\n---\nRan 1 test in 0.1s\n\nOK (skipped=1)\n",
            "Test Suites: 1 failed, 1 total\nTests:       0 total",
            " Test Files  1 failed (1)\n      Tests  no tests",
            "1..3\n# tests 3\n",
            "",
        ] {
            assert!(!log(real).no_test_ran, "{real}");
        }
    }
}
